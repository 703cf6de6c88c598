//! The command: one file for each subcommand. Only this layer reads the environment and prints.

mod ask;
mod calibrate;
mod compare;
mod conform;
mod decide;
mod explore;
mod export;
mod fit;
mod init;
mod learn;
mod merge;
mod options;
mod output;
mod replay;
mod run;
mod serve;
mod sweep;
mod test;

use crate::error::{Error, Result};
use clap::{CommandFactory, Parser, Subcommand};
use options::Global;
use std::path::PathBuf;
use std::process::ExitCode;

/// Simulate, calibrate, test and audit the Mobius DVA/MEMT protocol, deterministically.
#[derive(Parser)]
#[command(name = "dvasim", version, max_term_width = 110)]
#[command(
    after_help = "Exit codes: 0 fine, 1 it ran and found something, 2 it could not run.\n\nExample:\n  dvasim calibrate"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Certify thresholds on a scenario, a table of scores or a ledger, and write a report
    #[command(
        after_help = "Examples:\n  dvasim calibrate\n  dvasim calibrate scores.csv --score judge --label correct --alpha 0.1\n  dvasim calibrate scores.csv --engine claude=a --engine openai=b"
    )]
    Calibrate(Box<calibrate::Args>),
    /// Simulate a scenario
    #[command(
        after_help = "Examples:\n  dvasim run --decisions 1000000\n  dvasim run outage.toml --trace --step 3\n  dvasim run --ledger ledger.jsonl"
    )]
    Run(run::Args),
    /// Decide cases: JSON Lines in, JSON Lines out
    #[command(after_help = "Example:\n  dvasim decide cases.jsonl --explain")]
    Decide(decide::Args),
    /// Put one prompt through the whole flow, and tell what happened
    #[command(after_help = "Example:\n  dvasim ask \"Design a city-wide evacuation system\"")]
    Ask(ask::Args),
    /// Hold scenarios to their expectations and snapshots
    #[command(after_help = "Example:\n  dvasim test scenarios --junit results.xml")]
    Test(test::Args),
    /// Write a starter scenario, the default policy and a schema for editors
    #[command(after_help = "Example:\n  dvasim init governance")]
    Init(init::Args),
    /// Hunt for the ways in which a policy lets the wrong thing through
    #[command(after_help = "Example:\n  dvasim explore --policy policy.toml --out findings")]
    Explore(explore::Args),
    /// Audit ledgers: are they intact, do they follow the rules, and what cannot be checked
    #[command(
        after_help = "Examples:\n  dvasim replay ledger.jsonl --trust key.pub\n  dvasim replay exports/ --out audit"
    )]
    Replay(replay::Args),
    /// Write a ledger's decisions in one of the specification's shapes, or as a table
    #[command(after_help = "Example:\n  dvasim export ledger.jsonl --format event --out events.jsonl")]
    Export(export::Args),
    /// Make a key for signing ledgers: FILE, and FILE.pub
    #[command(after_help = "Example:\n  dvasim keygen key")]
    Keygen { file: PathBuf },
    /// Write a scenario whose engines behave like a table's
    #[command(
        after_help = "Example:\n  dvasim fit scores.csv --engine claude=a --engine openai=b --out fitted.toml"
    )]
    Fit(fit::Args),
    /// Compare two policies or scenarios on the same worlds
    #[command(after_help = "Example:\n  dvasim compare builtin:default policy.toml --fail-if-worse")]
    Compare(compare::Args),
    /// Vary one or two values over a grid
    #[command(
        after_help = "Example:\n  dvasim sweep --vary tiers.FULL.threshold=0.9..0.99:100 --vary mocks.correlation=0.1,0.35,0.6"
    )]
    Sweep(sweep::Args),
    /// Run the learning update as a loop over cycles
    #[command(after_help = "Example:\n  dvasim learn drift.toml --set learn.apply=true")]
    Learn(learn::Args),
    /// Join the shards of a run or a calibration
    #[command(after_help = "Example:\n  dvasim merge part-1.json part-2.json")]
    Merge(merge::Args),
    /// Serve the broker's HTTP API with mock engines
    #[command(after_help = "Example:\n  dvasim serve --port 4005 --ledger ledger.jsonl")]
    Serve(serve::Args),
    /// Probe a broker, and audit its replies
    #[command(after_help = "Example:\n  dvasim conform --url http://127.0.0.1:4005 --junit conform.xml")]
    Conform(conform::Args),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  dvasim completions bash > ~/.local/share/bash-completion/completions/dvasim"
    )]
    Completions { shell: clap_complete::Shell },
}

/// How a command that ran ended.
#[derive(Clone, Copy)]
enum Status {
    Fine,
    FoundSomething,
}

impl Status {
    fn fine_if(is_fine: bool) -> Self {
        if is_fine { Self::Fine } else { Self::FoundSomething }
    }
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    match start(&command, &global).and_then(|()| dispatch(command, &global)) {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            output::complain("error", &error);
            ExitCode::from(2)
        }
    }
}

fn start(command: &Command, global: &Global) -> Result<()> {
    if let Some(threads) = global.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global().map_err(Error::new)?;
    }
    if matches!(command, Command::Serve(_)) {
        return Ok(());
    }
    let interrupted = || {
        let _no_more_files = crate::files::discard_unfinished();
        std::process::exit(130);
    };
    ctrlc::set_handler(interrupted).map_err(Error::new)
}

fn dispatch(command: Command, global: &Global) -> Result<Status> {
    match command {
        Command::Calibrate(args) => calibrate::run(&args, global),
        Command::Run(args) => run::run(&args, global),
        Command::Decide(args) => decide::run(&args, global),
        Command::Ask(args) => ask::run(args, global),
        Command::Test(args) => test::run(&args, global),
        Command::Init(args) => init::run(&args),
        Command::Explore(args) => explore::run(&args, global),
        Command::Replay(args) => replay::run(args, global),
        Command::Export(args) => export::run(&args, global),
        Command::Fit(args) => fit::run(&args, global),
        Command::Compare(args) => compare::run(&args, global),
        Command::Sweep(args) => sweep::run(&args, global),
        Command::Learn(args) => learn::run(&args, global),
        Command::Merge(args) => merge::run(&args, global),
        Command::Serve(args) => serve::run(&args, global),
        Command::Conform(args) => conform::run(&args, global),
        Command::Keygen { file } => {
            let public = crate::ledger::generate_key(&file)?;
            let text =
                || vec![format!("Wrote {}, which is secret, and {}.", file.display(), public.display())];
            global.show(&serde_json::json!({"private_key": file.to_string_lossy(), "public_key": public.to_string_lossy()}), text).map(|()| Status::Fine)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "dvasim", &mut script);
            output::write(&script).map(|_| Status::Fine)
        }
    }
}
