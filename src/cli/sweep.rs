//! `dvasim sweep`.

use super::Status;
use super::options::Global;
use super::output::{self, with_progress};
use crate::error::Result;
use crate::report::sweep as report;
use crate::research::sweep::{Axis, sweep};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario file [default: the built-in one]
    scenario: Option<PathBuf>,
    /// A value of the scenario or its policy, as KEY=LOW..HIGH:COUNT or KEY=A,B,C; once or twice
    #[arg(long = "vary", value_name = "KEY=VALUES", required = true)]
    axes: Vec<Axis>,
    /// Write a report with curves or heat maps, and the cells as CSV and Parquet
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    let scenario = global.scenario(args.scenario.as_deref())?;
    let cells = with_progress(&scenario, None, || sweep(&scenario, &args.axes))?;
    args.out.iter().try_for_each(|out| {
        report::bundle(&args.axes, &cells, &global.recipe(scenario.overrides()))?.write(out)
    })?;
    let written = args.out.as_ref().map_or("Use --out DIR for curves and heat maps.".into(), |out| {
        format!("Report: {}", out.join("report.html").display())
    });
    let text = || {
        vec![report::table(&args.axes, &cells).to_string(), output::overrides(&scenario.overrides()), written]
    };
    global
        .show(
            &serde_json::json!({"axes": args.axes, "cells": cells, "overrides": scenario.overrides()}),
            text,
        )
        .map(|()| Status::Fine)
}
