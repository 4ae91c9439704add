fn main() -> std::process::ExitCode {
    mrkit::mapper(&index::INDEX)
}
