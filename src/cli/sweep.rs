//! `dvasim sweep`.

use super::Finished;
use super::compare::UNREAD_BY_DECISIONS;
use super::global::{Global, Shared};
use crate::error::Result;
use crate::research::sweep::{Options, SweptKey, sweep};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario file [default: the built-in one]
    scenario: Option<PathBuf>,
    /// A value of the scenario or its policy, as KEY=LOW..HIGH:COUNT or KEY=A,B,C; once or twice
    #[arg(long = "vary", value_name = "KEY=VALUES", required = true)]
    axes: Vec<SweptKey>,
    /// Write a report with curves or heat maps, and the cells as CSV and Parquet
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    if args.out.is_none() {
        global.refuse(&[Shared::Force], "nothing is written without --out")?;
    }
    global.refuse_settings(&UNREAD_BY_DECISIONS, "no decision depends on it")?;
    let varied: Vec<_> = args.axes.iter().map(|axis| axis.key.as_str()).collect();
    global.refuse_settings(&varied, "--vary replaces it")?;
    let options = Options { axes: args.axes.clone(), command: global.repeatable() };
    let found = sweep(&global.scenario(args.scenario.as_deref())?, &options, global.watch())?;
    Ok(Finished::job(found, args.out.clone()))
}
