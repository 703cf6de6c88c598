//! The `dvasim` command.

fn main() -> std::process::ExitCode {
    dvasim::cli::main(std::env::args_os().skip(1)).into()
}
