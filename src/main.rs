fn main() -> std::process::ExitCode {
    buildhpc::main()
}
