//! `dvasim label`.

use super::Finished;
use super::global::{Global, Shared, probability};
use super::guarantee::Direction;
use super::table_options::{Names, TableOptions, flat, names};
use crate::calibrate::{self, Combine};
use crate::error::{Error, Result};
use crate::label::{LabelPool, Options, PoolScoring, WalkSettings, label, label_with};
use crate::protocol::Tier;
use crate::replay;
use crate::table::Columns;
use std::path::PathBuf;

const OUT_DEFAULT: &str = "labelling";

#[derive(clap::Args)]
pub(super) struct Args {
    /// A table of scored rows with ids, drawn as future cases will be. It must not change between rounds
    #[arg(required = true)]
    pool: Vec<PathBuf>,
    /// The score column; several need --combine
    #[arg(long = "score", value_name = "COL", value_parser = names, conflicts_with = "engines")]
    scores: Vec<Names>,
    /// The highest share of wrong answers among those approved [default: 0.05, or the tier's usual one]
    #[arg(long, value_name = "A", value_parser = probability)]
    alpha: Option<f64>,
    /// The chance that the guarantee fails
    #[arg(long, value_name = "D", default_value_t = WalkSettings::default().delta, value_parser = probability)]
    delta: f64,
    /// How many rows to ask for at a time; it may change between rounds
    #[arg(long, value_name = "N", default_value_t = Options::default().batch)]
    batch: usize,
    /// Ask for no more than this many labels in all
    #[arg(long, value_name = "N")]
    budget: Option<usize>,
    /// The folder of the batches and the report [default: labelling]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The share of rows that the first threshold approves. Raise it if the very top scores are unreliable
    #[arg(long, value_name = "SHARE", default_value_t = WalkSettings::default().start, value_parser = probability)]
    start: f64,
    /// How several judges' scores become one: mean, min, or logistic, which is fitted to the first labels
    #[arg(long, value_name = "HOW", conflicts_with = "engines")]
    combine: Option<Combine>,
    /// With --engine, the tier whose threshold to certify
    #[arg(long, value_name = "TIER", requires = "engines")]
    tier: Option<Tier>,
    #[command(flatten)]
    direction: Direction,
    /// The column that names the independent unit, if rows are not independent
    #[arg(long, value_name = "COL")]
    cluster: Option<String>,
    /// Read any decision log, by this map of its fields; the score is then `gi`
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    #[command(flatten)]
    table: TableOptions,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    global.refuse_scenario_settings("nothing is simulated")?;
    let engines: Vec<_> = args.table.engine_names().into_iter().map(String::from).collect();
    let scoring = match args.tier {
        Some(tier) => PoolScoring::Tier { tier, engines },
        None if engines.is_empty() => PoolScoring::Judges(args.combine),
        None => {
            return Err(Error::new("each tier needs labels of its own")
                .fix("name one with --tier, such as --tier FULL"));
        }
    };
    if args.tier.is_none() && args.map.is_none() {
        global.refuse(&[Shared::Policy, Shared::Set], "a score meets no rule but its threshold")?;
    }
    if args.table.given().contains(&"--no-id") {
        return Err(Error::new("labels are matched to rows by id, so --no-id cannot be used")
            .fix("name the id column with --id"));
    }
    let (setting, mut input, mut scores) =
        (global.scenario(None)?, args.table.input(&args.pool, global), flat(&args.scores));
    let mut made_from = Vec::new();
    if let Some(map) = &args.map {
        made_from = [input.files(), vec![map.clone()]].concat();
        input = replay::mapped_table(&input, map, setting.policy(), global.watch())?;
        scores.extend((scores.is_empty() && args.tier.is_none()).then(|| "gi".into()));
    }
    let columns = Columns { cluster: args.cluster.clone(), ..args.table.columns(&scores, global)? };
    let pool =
        LabelPool { input, columns, lower_is_better: args.direction.given(), scoring, setting, made_from };
    let alpha = args.alpha.unwrap_or_else(|| calibrate::Options::default().alpha(args.tier));
    let labeller = global.caller.labeller.as_deref();
    let options = Options {
        walk: WalkSettings { alpha, delta: args.delta, start: args.start },
        batch: args.batch,
        budget: args.budget,
        folder: args.out.clone().or_else(|| labeller.is_none().then(|| OUT_DEFAULT.into())),
        command: Some(global.repeatable()),
    };
    let found = match labeller {
        Some(labeller) => label_with(&pool, &options, labeller, global.watch())?,
        None => label(&pool, &options, global.watch())?,
    };
    Ok(Finished::job(found, options.folder))
}
