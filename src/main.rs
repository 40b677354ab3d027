fn main() -> std::process::ExitCode {
    headroom::run()
}
