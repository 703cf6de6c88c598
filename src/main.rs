//! The `dvasim` command.

fn main() -> std::process::ExitCode {
    dvasim::cli::main()
}
