fn main() -> std::process::ExitCode {
    mrkit::main("index", &[&index::INDEX])
}
