//! `dvasim learn`.

use super::Status;
use super::options::{Global, Guarantee};
use super::output::{self, with_progress};
use crate::error::Result;
use crate::report::learn as report;
use crate::research::learn::learn;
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

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    let scenario = global.scenario(args.scenario.as_deref())?;
    let cycles =
        with_progress(&scenario, None, || learn(&scenario, &args.guarantee.options(), global.decisions))?;
    report::bundle(&cycles, &global.recipe(scenario.overrides()))?.write(&args.out)?;
    let written = format!("Report: {}", args.out.join("report.html").display());
    let text = || {
        vec![
            report::summary(&cycles).into(),
            report::table(&cycles).to_string(),
            output::overrides(&scenario.overrides()),
            written,
        ]
    };
    global
        .show(&serde_json::json!({"cycles": cycles, "overrides": scenario.overrides()}), text)
        .map(|()| Status::Fine)
}
