//! `dvasim learn`.

use super::Finished;
use super::global::Global;
use super::guarantee::Guarantee;
use crate::error::Result;
use crate::research::learn::{Options, learn};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario file, whose `learn` table sets the cycles [default: the built-in one]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    guarantee: Guarantee,
    /// The report's folder
    #[arg(long, value_name = "DIR", default_value = "learning")]
    out: PathBuf,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    let scenario = global.scenario(args.scenario.as_deref())?;
    if global.decisions.is_some() {
        global.refuse_settings(&["learn.runs"], "--decisions sizes a cycle")?;
    } else {
        global.refuse_settings(&["decisions"], "`learn.runs` or --decisions sizes a cycle")?;
    }
    let options = Options {
        guarantee: args.guarantee.options(),
        decisions: global.decisions,
        command: global.repeatable(),
    };
    Ok(Finished::job(learn(&scenario, &options, global.watch())?, Some(args.out.clone())))
}
