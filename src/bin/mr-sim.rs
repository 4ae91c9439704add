fn main() -> std::process::ExitCode {
    mrkit::cli::main()
}
