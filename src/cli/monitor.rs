//! `dvasim monitor`.

use super::Finished;
use super::global::{Global, Shared, probability};
use super::table_options::{Names, TableOptions, flat, names};
use crate::certificate::{Certificate, Combiner};
use crate::error::{Error, Result};
use crate::monitor::{Audits, Options, monitor};
use crate::policy::Policy;
use crate::replay;
use crate::table::Columns;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// New decisions, oldest first: a table with the certificate's score columns, or a ledger. Label an even
    /// sample of the approved ones
    #[arg(required = true)]
    audits: Vec<PathBuf>,
    /// The certificate.json that `calibrate` or `label` wrote
    #[arg(long, value_name = "FILE")]
    certificate: PathBuf,
    /// The chance of ever raising a false alarm [default: the certificate's delta]
    #[arg(long, value_name = "D", value_parser = probability)]
    delta: Option<f64>,
    /// Exit 2 if fewer approved decisions than this have a label; give it in a scheduled job
    #[arg(long, value_name = "N", default_value_t = 0)]
    min_audits: u64,
    /// The report's folder
    #[arg(long, value_name = "DIR", default_value = "monitoring")]
    out: PathBuf,
    /// Read any decision log, by this map of its fields
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    #[command(flatten)]
    table: TableOptions,
    /// The score columns, in the certificate's order, if they have been renamed
    #[arg(long = "score", value_name = "COL", value_parser = names)]
    scores: Vec<Names>,
    /// The column that names the independent unit, if rows are not independent [default: the certificate's]
    #[arg(long, value_name = "COL")]
    cluster: Option<String>,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    global.refuse(&[Shared::Policy, Shared::Set], "the certificate holds the whole rule")?;
    global.refuse(&[Shared::Seed, Shared::Decisions], "nothing is simulated")?;
    refuse(&args.table.given(), &["--engine", "--scale"], "the certificate holds the whole rule")?;
    let certificate = Certificate::load(&args.certificate)?;
    let input = args.table.input(&args.audits, global);
    let audits = match (&args.map, &args.audits[..]) {
        (Some(map), _) => {
            let policy = match certificate.rule.combiner() {
                Combiner::Policy(policy) => policy,
                _ => &Policy::default(),
            };
            Audits::Table(replay::mapped_table(&input, map, policy, global.watch())?)
        }
        (None, [path]) if args.scores.is_empty() && replay::ledger_kind(path)?.is_some() => {
            let given =
                [args.table.given(), Vec::from_iter(args.cluster.as_ref().map(|_| "--cluster"))].concat();
            refuse(&given, &["--rows", "--long", "--no-id", "--cluster"], "this is a ledger")?;
            if args.table.labels.is_none() {
                refuse(&given, &["--label", "--right", "--id"], "a ledger's labels come from --labels")?;
            }
            Audits::Ledger(path.clone())
        }
        (None, _) => Audits::Table(input.clone()),
    };
    let options = Options {
        columns: Columns {
            cluster: args.cluster.clone(),
            ..args.table.columns(&flat(&args.scores), global)?
        },
        delta: args.delta,
        audits_min: args.min_audits,
        inputs: input
            .files()
            .into_iter()
            .chain(args.map.clone())
            .chain([Certificate::file_at(&args.certificate)])
            .collect(),
        command: Some(global.repeatable()),
    };
    Ok(Finished::job(monitor(&audits, &certificate, &options, global.watch())?, Some(args.out.clone())))
}

fn refuse(given: &[&str], useless: &[&str], because: &str) -> Result<()> {
    match given.iter().find(|flag| useless.contains(flag)) {
        Some(flag) => Err(Error::new(format!("{flag} has no effect, because {because}")).fix("leave it out")),
        None => Ok(()),
    }
}
