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
mod help;
mod init;
mod keygen;
mod label;
mod learn;
mod ledger_options;
mod merge;
mod monitor;
mod output;
mod replay;
mod run;
mod serve;
mod sweep;
mod table_options;
mod test;

use crate::error::{Error, Result};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
pub use finished::Finished;
use finished::Status;
pub use global::Caller;
use global::Global;
use std::ffi::OsString;

/// Decide when AI answers may go out with no human review: certify a threshold, test the policy around it,
/// and audit its record.
#[derive(Parser)]
#[command(name = "dvasim", version, max_term_width = 110)]
#[command(
    after_help = "Exit codes: 0 fine, 1 it ran and found something, 2 it could not run.\n\nExamples:\n  dvasim calibrate scores.csv --score judge --alpha 0.05\n  dvasim help label"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "a process has just one")]
enum Command {
    /// Find the lowest threshold that keeps errors under a limit, with a guarantee and a report
    #[command(
        after_help = "Examples:\n  dvasim calibrate\n  dvasim calibrate scores.csv --score judge --label correct --alpha 0.1\n  dvasim calibrate scores.csv --engine claude=a --engine openai=b"
    )]
    Calibrate(Box<calibrate::Args>),
    /// Pick the rows that are worth labelling, batch by batch, and certify a threshold on few labels
    #[command(
        after_help = "Run it, fill in the `correct` column of the batch that it wrote, and run the same command again.\nYou may stop after any batch: the threshold certified so far keeps its guarantee.\n\nExamples:\n  dvasim label pool.csv --score judge --alpha 0.1 --batch 100 --out labelling\n  dvasim label pool.csv --score a,b,c --combine logistic"
    )]
    Label(Box<label::Args>),
    /// Raise an alarm once new labels show that a certified rule has stopped holding
    #[command(
        after_help = "Examples:\n  dvasim monitor audits.csv --certificate calibration/certificate.json\n  dvasim monitor ledger.jsonl --labels audit/sample.csv --certificate certificate.json"
    )]
    Monitor(Box<monitor::Args>),
    /// Simulate a scenario, and count its decisions
    #[command(
        after_help = "Examples:\n  dvasim run --decisions 1000000\n  dvasim run outage.toml --trace --step 3\n  dvasim run --ledger ledger.jsonl"
    )]
    Run(run::Args),
    /// Apply the policy to cases, one JSON object a line
    #[command(after_help = "Example:\n  dvasim decide cases.jsonl --explain")]
    Decide(decide::Args),
    /// Put one prompt through the whole flow, and tell what happened
    #[command(after_help = "Example:\n  dvasim ask \"Design a city-wide evacuation system\"")]
    Ask(ask::Args),
    /// Check scenarios against their expectations and snapshots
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
    /// Write a ledger's decisions as a table, or in a format of the Mobius services
    #[command(after_help = "Example:\n  dvasim export ledger.jsonl --format event --out events.jsonl")]
    Export(export::Args),
    /// Make a key for signing ledgers: FILE, and FILE.pub
    #[command(after_help = "Example:\n  dvasim keygen key")]
    Keygen(keygen::Args),
    /// Write a scenario whose simulated engines score like the judges in a table
    #[command(
        after_help = "Example:\n  dvasim fit scores.csv --engine claude=a --engine openai=b --out fitted.toml"
    )]
    Fit(fit::Args),
    /// Show what a change of policy approves that was held before, and the reverse
    #[command(after_help = "Example:\n  dvasim compare builtin:default policy.toml --fail-if-worse")]
    Compare(compare::Args),
    /// Simulate a range of values for one or two settings
    #[command(
        after_help = "Example:\n  dvasim sweep --vary tiers.FULL.threshold=0.9..0.99:100 --vary mocks.correlation=0.1,0.35,0.6"
    )]
    Sweep(sweep::Args),
    /// Simulate cycles of auditing, monitoring and certifying again
    #[command(after_help = "Example:\n  dvasim learn drift.toml --set learn.apply=true")]
    Learn(learn::Args),
    /// Join the parts of a run or a calibration that was split over machines
    #[command(after_help = "Example:\n  dvasim merge part-1.json part-2.json")]
    Merge(merge::Args),
    /// Serve the Mobius broker's HTTP API with simulated engines
    #[command(after_help = "Example:\n  dvasim serve --port 4005 --ledger ledger.jsonl")]
    Serve(serve::Args),
    /// Send requests to a running broker, and check its replies against the rules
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
    let mut parser = help::grouped_by_user(Cli::command());
    let matches = parser.try_get_matches_from_mut(["dvasim".into()].into_iter().chain(words.clone()))?;
    let Cli { command, global } =
        Cli::from_arg_matches(&matches).map_err(|error| error.format(&mut parser))?;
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
        Command::Calibrate(args) => calibrate::run(&args, global),
        Command::Label(args) => label::run(&args, global),
        Command::Monitor(args) => monitor::run(&args, global),
        Command::Run(args) => run::run(&args, global),
        Command::Decide(args) => decide::run(&args, global),
        Command::Ask(args) => ask::run(args, global),
        Command::Test(args) => test::run(&args, global),
        Command::Init(args) => init::run(&args, global),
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
        Command::Keygen(args) => keygen::run(&args, global),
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
