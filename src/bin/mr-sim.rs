fn main() -> std::process::ExitCode {
    mrkit::main("mr-sim", mrkit::built_in::ALL)
}
