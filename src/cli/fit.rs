//! `dvasim fit`.

use super::Status;
use super::options::{Global, TableOptions, check_apart};
use super::output;
use crate::error::{Error, InFile, Result};
use crate::report::numbers::{count, percent};
use crate::report::{Sheet, row};
use crate::research::fit::{Check, Prediction, fit};
use crate::table::Table;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A table with a truth column and one column for each engine
    table: PathBuf,
    /// The scenario file to write
    #[arg(long, value_name = "FILE", default_value = "fitted.toml")]
    out: PathBuf,
    #[command(flatten)]
    columns: TableOptions,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    let (scenario, engines) = (global.scenario(None)?, args.columns.engines()?);
    if engines.is_empty() {
        return Err(Error::new("no column is named as an engine's")
            .fix("give --engine NAME=COL for each engine")
            .in_file(&args.table));
    }
    check_apart(&args.table, Some(&args.out))?;
    let table = Table::read(
        &args.columns.input(&[&args.table], global),
        &args.columns.columns(&[], global)?,
        global.watch(),
    )?;
    let found = fit(&table, &engines, scenario.policy(), scenario.spec.seed.0).in_file(&args.table)?;
    crate::files::write_whole(&args.out, &found.scenario)?;
    let unlabelled = table.truth.len() - found.rows;
    let json = serde_json::json!({
        "file": args.out.to_string_lossy(),
        "rows": found.rows,
        "unlabelled": unlabelled,
        "held_out": found.checks,
        "overrides": scenario.overrides(),
    });
    let (rows, unlabelled) = (count(found.rows), count(unlabelled));
    let written =
        format!("Wrote {}, fitted to {rows} labelled rows ({unlabelled} had no label).", args.out.display());
    let text = || {
        vec![
            written,
            HOW_TO_READ.into(),
            held_out(&found.checks).to_string(),
            output::overrides(&scenario.overrides()),
        ]
    };
    global.show(&json, text).map(|()| Status::Fine)
}

const HOW_TO_READ: &str = "The same fit on half the rows, against the other half. Close is within their 95% interval, or 3 points.\n\
    Halves differ by chance, so try another --seed before you distrust a fit that is OFF.";

fn held_out(checks: &[Check]) -> Sheet {
    let cells = |found: &Prediction| {
        let verdict = found.close.map_or("unchecked", |close| if close { "close" } else { "OFF" });
        row![percent(found.predicted), percent(found.held_out), verdict]
    };
    let line = |check: &Check| {
        [row![check.tier, check.threshold], cells(&check.approved), cells(&check.error_rate)].concat()
    };
    let header = ["Tier", "Threshold", "Approved: fit", "held out", "", "Error rate: fit", "held out", ""];
    Sheet::new(&header, checks.iter().map(line))
}
