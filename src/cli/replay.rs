//! `dvasim replay`.

use super::Finished;
use super::global::{Global, Shared};
use crate::error::{Error, Result};
use crate::replay::{self, Options};
use crate::scenario::Overlay;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Ledgers and logs, or folders or archives of them; `-` is standard input
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// A TOML file that says which of a log's fields is which; without one, replay prints a starter
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// A public key that may have signed; repeat it for several, and one of them must have
    #[arg(long, value_name = "KEYFILE")]
    trust: Vec<PathBuf>,
    /// A hash held elsewhere that the chain must contain, or the Civic Ledger's info file
    #[arg(long, value_name = "HASH")]
    tip: Option<String>,
    /// Hold only records from this date or time on to the rules; chains are still checked whole
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Hold only records up to this date or time to the rules, that day included
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// Write an HTML report to sign, and the findings as CSV
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also write sample.csv: this many approvals, drawn at random, for a person to label
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    sample: Option<u32>,
    /// A file of kinds of finding that do not fail the audit, one a line, such as `fork` or `critical H1 laxer`
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
    /// Exit 1 if --policy or --set would change any decision of a dvasim ledger
    #[arg(long)]
    fail_if_changed: bool,
    /// Show one record, counted from 1
    #[arg(long, value_name = "N")]
    record: Option<u64>,
    /// With --record, give the rules that decided it
    #[arg(long, requires = "record")]
    explain: bool,
}

pub(super) fn run(args: Args, global: &Global) -> Result<Finished> {
    global.refuse_scenario_settings("replay simulates nothing")?;
    if args.sample.is_none() {
        global.refuse(&[Shared::Seed], "only --sample draws at random")?;
    }
    if args.out.is_none() {
        global.refuse(&[Shared::Force], "nothing is written without --out")?;
        if args.sample.is_some() {
            return Err(Error::new("--sample has nowhere to write its sample.csv").fix("add --out DIR"));
        }
    }
    let options = Options {
        overlay: Overlay { settings: global.settings.clone(), ..global.overlay() },
        map: args.map,
        trust: args.trust,
        tip: args.tip,
        since: args.since,
        until: args.until,
        sample: args.sample.map(|size| size as usize),
        seed: global.seed.unwrap_or(0),
        accept: args.accept,
        fail_if_changed: args.fail_if_changed,
        record: args.record,
        explain: args.explain,
        command: global.repeatable(),
    };
    Ok(Finished::job(replay::replay(&args.paths, &options, global.watch())?, args.out))
}
