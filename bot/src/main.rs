fn main() -> std::process::ExitCode {
    undraft::main()
}
