fn main() -> std::process::ExitCode {
    mrkit::reducer(&mrkit::built_in::LOG_COUNT)
}
