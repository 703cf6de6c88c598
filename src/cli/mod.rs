//! The command: one file for each subcommand. Only this layer reads the environment and prints.

mod ask;
mod calibrate;
mod compare;
mod conform;
mod decide;
mod explore;
mod export;
mod finished;
mod fit;
mod global;
mod guarantee;
mod init;
mod keygen;
mod learn;
mod ledger_options;
mod merge;
mod options;
mod output;
mod replay;
mod run;
mod serve;
mod sweep;
mod table_options;
mod test;

use crate::error::{Error, Result};
use clap::{CommandFactory, Parser, Subcommand};
pub use finished::Finished;
use finished::Status;
pub use global::Caller;
use global::Global;
use std::ffi::OsString;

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
    Keygen(keygen::Args),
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

/// Runs a command line, less the program's name, and prints its result. Returns the exit code.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let caller = || Caller { variables: global::variables(), prints: true, ..Caller::default() };
    let (command, global) = match parse(words, caller) {
        Ok(parsed) => parsed,
        Err(usage) => {
            drop(usage.print());
            return usage.exit_code() as u8;
        }
    };
    let finished = start(&command, &global)
        .and_then(|()| output::watching(global.watch(), || dispatch(command, &global)));
    match finished.and_then(|finished| finished.conclude(&global)) {
        Ok(status) => status as u8,
        Err(mut error) => {
            if let Some(draft) = error.take_draft() {
                drop(output::say(&[draft.trim_end().into()]));
            }
            output::complain("error", &error);
            2
        }
    }
}

/// Runs the job that a command line names, and returns its result unprinted and unsaved.
pub fn call(words: impl IntoIterator<Item = OsString>, caller: Caller) -> Result<Finished> {
    let (command, global) = parse(words, || caller).map_err(|usage| {
        let text = usage.render().to_string();
        Error::new(text.split("\n\nUsage:").next().unwrap_or_default().trim_start_matches("error: ").trim())
    })?;
    let Some(threads) = global.threads else { return dispatch(command, &global) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build().map_err(Error::new)?;
    pool.install(|| dispatch(command, &global))
}

fn parse(
    words: impl IntoIterator<Item = OsString>,
    caller: impl FnOnce() -> Caller,
) -> Result<(Command, Global), clap::Error> {
    let words: Vec<_> = words.into_iter().collect();
    let Cli { command, global } = Cli::try_parse_from(["dvasim".into()].into_iter().chain(words.clone()))?;
    let words = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    Ok((command, Global { caller: caller(), words, ..global }))
}

fn start(command: &Command, global: &Global) -> Result<()> {
    if let Some(threads) = global.threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global().map_err(Error::new)?;
    }
    // These have work to finish first: a ledger to seal, or replies to save.
    if matches!(command, Command::Serve(_) | Command::Conform(_)) {
        let watch = global.watch().clone();
        return ctrlc::set_handler(move || watch.cancel()).map_err(Error::new);
    }
    let interrupted = || {
        let _no_more_files = crate::files::discard_unfinished();
        std::process::exit(130);
    };
    ctrlc::set_handler(interrupted).map_err(Error::new)
}

fn dispatch(command: Command, global: &Global) -> Result<Finished> {
    match command {
        Command::Calibrate(args) => calibrate::run(&args, global).map(Into::into),
        Command::Run(args) => run::run(&args, global).map(Into::into),
        Command::Decide(args) => decide::run(&args, global).map(Into::into),
        Command::Ask(args) => ask::run(args, global).map(Into::into),
        Command::Test(args) => test::run(&args, global).map(Into::into),
        Command::Init(args) => init::run(&args, global).map(Into::into),
        Command::Explore(args) => explore::run(&args, global).map(Into::into),
        Command::Replay(args) => replay::run(args, global),
        Command::Export(args) => export::run(&args, global).map(Into::into),
        Command::Fit(args) => fit::run(&args, global).map(Into::into),
        Command::Compare(args) => compare::run(&args, global).map(Into::into),
        Command::Sweep(args) => sweep::run(&args, global).map(Into::into),
        Command::Learn(args) => learn::run(&args, global).map(Into::into),
        Command::Merge(args) => merge::run(&args, global).map(Into::into),
        Command::Serve(args) => serve::run(&args, global).map(Into::into),
        Command::Conform(args) => conform::run(&args, global).map(Into::into),
        Command::Keygen(args) => keygen::run(&args, global).map(Into::into),
        Command::Completions { shell } => {
            use global::Shared::*;
            global
                .refuse(&[Policy, Set, Seed, Decisions, Threads, Json, Force], "this only prints a script")?;
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "dvasim", &mut script);
            output::write(&script).map(|_| Status::Fine.into())
        }
    }
}
