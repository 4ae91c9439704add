fn main() -> std::process::ExitCode {
    mrkit::reducer(&index::INDEX)
}
