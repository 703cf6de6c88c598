//! `dvasim fit`.

use super::Finished;
use super::global::{Global, probability};
use super::guarantee::Sampling;
use super::table_options::TableOptions;
use crate::error::{Error, Result};
use crate::fit::{Options, fit};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A table with a truth column and one column for each engine
    table: PathBuf,
    /// The scenario file to write; the real rows go beside it
    #[arg(long, value_name = "FILE", default_value = "fitted.toml")]
    out: PathBuf,
    /// The error rate that matters to you, by which a prediction is judged close [default: each tier's usual alpha]
    #[arg(long, value_name = "A", value_parser = probability)]
    alpha: Option<f64>,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    columns: TableOptions,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    global.refuse_scenario_settings("a fit takes its scenario from the table")?;
    let engines: Vec<_> = args.columns.engine_names().into_iter().map(String::from).collect();
    if engines.is_empty() {
        return Err(Error::new("no column is named as an engine's")
            .fix("give --engine NAME=COL for each engine")
            .in_file(&args.table));
    }
    let table =
        args.sampling.table(&args.columns, args.columns.input(&[&args.table], global), &[], global)?;
    let found = fit(&table, &Options { engines, alpha: args.alpha, file: args.out.clone() }, global.watch())?;
    found.write(&global.guard())?;
    Ok(Finished::job(found, None))
}
