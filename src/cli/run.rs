//! `dvasim run`.

use super::Finished;
use super::global::{Global, Shared};
use super::ledger_options::LedgerOptions;
use crate::error::Result;
use crate::run::{self, Options, Shard};
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario file [default: the built-in one]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    ledger: LedgerOptions,
    /// Write one row for each decision
    #[arg(long, value_name = "FILE")]
    parquet: Option<PathBuf>,
    /// Show one task's eleven steps, and its run's timeline
    #[arg(long, conflicts_with_all = ["ledger", "parquet", "shard"])]
    trace: bool,
    /// The run to trace
    #[arg(long, value_name = "N", default_value = "1", requires = "trace")]
    run: NonZeroU64,
    /// The step to trace
    #[arg(long, value_name = "N", default_value = "1", requires = "trace")]
    step: NonZeroU32,
    /// Simulate only this part, for `dvasim merge`
    #[arg(long, value_name = "I/N", requires = "out", conflicts_with_all = ["ledger", "parquet"])]
    shard: Option<Shard>,
    /// The shard's file
    #[arg(long, value_name = "FILE", requires = "shard")]
    out: Option<PathBuf>,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    global.refuse_settings(&["learn"], "only `dvasim learn` reads that")?;
    global.refuse_settings(&["snapshot", "rates", "properties"], "only `dvasim test` checks a scenario")?;
    let options =
        Options { ledger: args.ledger.file(), parquet: args.parquet.clone(), guard: global.guard() };
    if options.ledger.is_none() && options.parquet.is_none() && args.out.is_none() {
        global.refuse(&[Shared::Force], "no file is written")?;
    }
    let scenario = global.scenario(args.scenario.as_deref())?;
    if args.trace {
        global.refuse_settings(&["decisions"], "--trace plays just one run")?;
        return Ok(Finished::job(run::trace(&scenario, args.run, args.step)?, None));
    }
    Ok(match args.shard.zip(args.out.as_ref()) {
        Some((part, file)) => {
            Finished::job(run::shard(&scenario, part, file, &options.guard, global.watch())?, None)
        }
        None => Finished::job(run::run(&scenario, &options, global.watch())?, None),
    })
}
