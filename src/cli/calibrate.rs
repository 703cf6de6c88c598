//! `dvasim calibrate`.

use super::Status;
use super::options::{Global, Guarantee, TableOptions, probability};
use super::output::{self, complain, list, with_fields, with_progress};
use super::table_options::{Names, flat, names};
use crate::calibrate::result::Calibration;
use crate::calibrate::source::*;
use crate::calibrate::{Options, Study};
use crate::error::{Error, Result};
use crate::files;
use crate::replay::own::Ledger;
use crate::replay::{LedgerKind, ledger_kind};
use crate::report::Recipe;
use crate::report::calibration::{self, tables};
use crate::scenario::Scenario;
use crate::sim::Worlds;
use crate::sim::shard::{Job, Partial, Shard};
use crate::table::{Columns, Labels, Table};
use serde_json::json;
use std::path::{Path, PathBuf};

pub(super) const OUT_DEFAULT: &str = "calibration";

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario, several that the thresholds must all hold in, a table (CSV, Parquet, JSON Lines) or a ledger
    /// [default: the built-in scenario]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    guarantee: Guarantee,
    /// The report's folder or, with --shard, the shard's file [default: calibration]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Give each domain, or each --group, a threshold of its own
    #[arg(long)]
    per_domain: bool,
    /// Also certify and change the publish gate, at this alpha
    #[arg(long, value_name = "A", value_parser = probability)]
    publish_alpha: Option<f64>,
    /// Fit FULL's weights and the dissent gap on one part of the data, and certify on the other
    #[arg(long)]
    fit_weights: bool,
    /// What one wrong approval costs, in reviews
    #[arg(long, value_name = "REVIEWS", default_value_t = 10.0, value_parser = cost)]
    wrong_cost: f64,
    /// The largest share of cases that may go without automatic approval; exit 1 if a threshold exceeds it
    #[arg(long, value_name = "SHARE", value_parser = probability)]
    review_cap: Option<f64>,
    /// Simulate only this part, for `dvasim merge`
    #[arg(long, value_name = "I/N", requires = "out")]
    shard: Option<Shard>,
    #[command(flatten)]
    table: TableOptions,
    /// A score column to certify by itself; several need --combine
    #[arg(long = "score", value_name = "COL", value_parser = names, conflicts_with = "engines")]
    scores: Vec<Names>,
    /// How several judges' scores become one: mean or min
    #[arg(long, value_name = "HOW", conflicts_with = "engines")]
    combine: Option<Combine>,
    /// Break the results down by this column
    #[arg(long, value_name = "COL")]
    group: Option<String>,
    /// The column that names the independent unit, if rows are not independent
    #[arg(long, value_name = "COL")]
    cluster: Option<String>,
}

fn cost(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|cost| (0.0..1e12).contains(cost)).ok_or("expected a number of 0 or more")
}

/// What all of a calibration's shards must agree on, besides the scenario.
pub(super) type ShardOptions = (Options, String);

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    let Args { per_domain, publish_alpha, fit_weights, wrong_cost, review_cap, .. } = *args;
    let options = Options {
        per_domain,
        publish_alpha,
        fit_weights,
        wrong_cost,
        review_cap,
        ..args.guarantee.options()
    };
    let is_table = !args.scores.is_empty() || !args.table.engines()?.is_empty() || args.table.long.is_some();
    let recognised = args
        .inputs
        .first()
        .filter(|path| !is_table && path.exists())
        .map(|path| ledger_kind(path))
        .transpose()?
        .flatten();
    let is_ledger = recognised.is_some();
    if !is_table && (args.group.is_some() || args.cluster.is_some() || args.combine.is_some())
        || !is_ledger && !is_table && args.table.labels.is_some()
    {
        return Err(Error::new(
            "--group, --cluster and --combine go with --score or --engine, and --labels with a ledger",
        ));
    }
    match &args.inputs[..] {
        _ if !is_table && !is_ledger => from_scenarios(args, global, &options),
        [path] if args.shard.is_none() => {
            let mut scenario = global.scenario(None)?;
            let truth = args.table.truth(global);
            let labels = truth.file.as_ref().filter(|_| is_ledger);
            let labels = labels
                .map(|file| Labels::read(file, &truth, &args.table.id().columns, global.watch()))
                .transpose()?;
            let source: Box<dyn Source> = match recognised {
                Some(LedgerKind::Own) => {
                    let ledger = Ledger::open(path)?;
                    if let Ok(context) = &ledger.context {
                        scenario = Scenario::over(context.layers.clone(), &global.overlay())?;
                    }
                    Box::new(OwnRecords::new(ledger, labels)?)
                }
                Some(_) => Box::new(ForeignRecords::new(path, labels)?),
                None => Box::new(table(args, global, path, scenario.spec.seed.0, &options)?),
            };
            let mut calibration = Study::new(&[&*source], scenario.policy(), &options)?.run()?;
            let on_own_scale = calibration.results.iter().filter_map(|result| {
                let least = args.table.scales.first()?.of(result.finding.threshold()?);
                Some(format!(
                    "On the table's own scale, the threshold for {} is {least}. Do not round it down.",
                    result.subject
                ))
            });
            calibration.notes.splice(..0, on_own_scale);
            finish(&calibration, &global.recipe(scenario.overrides()), args.out.as_deref(), global)
        }
        _ => Err(Error::new(
            "a table or a ledger is calibrated by itself: name exactly one file, with no --shard",
        )),
    }
}

fn table(args: &Args, global: &Global, path: &Path, seed: u64, options: &Options) -> Result<Tabular> {
    let (group, cluster) = (args.group.clone(), args.cluster.clone());
    let columns = Columns { group, cluster, ..args.table.columns(&flat(&args.scores), global)? };
    let (table, engines) =
        (Table::read(&args.table.input(&[path], global), &columns, global.watch())?, args.table.engines()?);
    let scoring = match args.combine {
        _ if !engines.is_empty() => Scoring::Engines(engines),
        None if table.scores.len() > 1 => {
            return Err(Error::new("there are several judges")
                .fix("join them with --combine mean or --combine min")
                .in_file(path));
        }
        combine => Scoring::Judges(combine.unwrap_or(Combine::Mean)),
    };
    Tabular::new(path.display().to_string(), table, scoring, seed, options)
}

fn from_scenarios(args: &Args, global: &Global, options: &Options) -> Result<Status> {
    if let Some(path) = args.inputs.iter().find(|path| {
        path.exists()
            && ["csv", "tsv", "parquet", "jsonl", "ndjson", "txt"].contains(&&*files::extension(path))
    }) {
        return Err(crate::table::no_score_error(&args.table.input(&[path], global)));
    }
    let first = global.scenario(args.inputs.first().map(PathBuf::as_path))?;
    let mut sources = vec![Simulated::new(first.clone())];
    for path in args.inputs.iter().skip(1) {
        let mut other = global.scenario(Some(path))?;
        if other.policy() != first.policy() {
            return Err(Error::new(format!("its policy differs from that of {}", first.name))
                .fix("give both the same with --policy")
                .in_file(path));
        }
        other.progress = first.progress.clone();
        sources.push(Simulated::new(other));
    }
    let (all, recipe): (Vec<_>, _) =
        (sources.iter().map(|source| source as &dyn Source).collect(), global.recipe(first.overrides()));
    let study = with_progress(&first, None, || Study::new(&all, first.policy(), options))?;
    match (args.shard.zip(args.out.as_ref()), &sources[..]) {
        (None, _) => {
            finish(&with_progress(&first, None, || study.run())?, &recipe, args.out.as_deref(), global)
        }
        (Some((shard, out)), [source]) => {
            let evidence = with_progress(&first, None, || {
                source.gather_part(&study.plan, &study.candidate, Worlds::Main, Some(shard))
            });
            let job: Job<ShardOptions> = Job::new(&first, (options.clone(), recipe.command));
            super::merge::write_shard(&Partial::new("calibrate", shard, job, &evidence), out, global)
        }
        _ => Err(Error::new("--shard takes one scenario")),
    }
}

pub(super) fn finish(
    calibration: &Calibration,
    recipe: &Recipe,
    out: Option<&Path>,
    global: &Global,
) -> Result<Status> {
    let out = out.unwrap_or(Path::new(OUT_DEFAULT));
    calibration::bundle(calibration, recipe)?.write(out)?;
    calibration.warnings().iter().for_each(|warning| complain("warning", warning));
    let json = with_fields(
        &calibration.to_json(),
        json!({"version": crate::VERSION, "overrides": recipe.overrides}),
    );
    global.show(&json, || {
        let (weights, fitted) = tables::fitted(calibration);
        let if_any =
            |sheet: crate::report::Sheet| if sheet.is_empty() { String::new() } else { sheet.to_string() };
        vec![
            calibration::claim(calibration),
            tables::verdicts(calibration).to_string(),
            if_any(tables::current_and_proposed(calibration)),
            if_any(tables::groups(calibration)),
            if fitted.is_empty() { String::new() } else { format!("{weights}\n{fitted}") },
            calibration
                .options
                .review_cap
                .map(|_| tables::costs(calibration).to_string())
                .unwrap_or_default(),
            list("Notes:", &calibration.notes),
            list("This assumes:", &calibration.sources[0].assumptions),
            output::overrides(&recipe.overrides),
            format!(
                "Report: {}\nPolicy: {}",
                out.join("report.html").display(),
                out.join("policy.toml").display()
            ),
        ]
    })?;
    Ok(Status::fine_if(calibration.is_complete()))
}
