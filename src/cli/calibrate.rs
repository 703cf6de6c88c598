//! `dvasim calibrate`.

use super::Finished;
use super::global::{Global, probability};
use super::guarantee::{Guarantee, Sampling};
use super::table_options::{Names, TableOptions, flat, names};
use crate::calibrate::{Cases, Combine, Judging, Options, calibrate, shard};
use crate::error::{Error, Result};
use crate::report::calibration::FOLDER;
use crate::sim::shard::Shard;
use crate::table::no_score_error;
use itertools::Itertools;
use std::path::PathBuf;

const JUDGES: &str = "Judges' scores";
const TIERS: &str = "A policy's tiers";
/// Of the options for tables, these also say how to read a ledger's labels.
const FOR_LABELS: [&str; 5] = ["--labels", "--label", "--right", "--labels-id", "--id"];

#[derive(clap::Args)]
pub(super) struct Args {
    /// A table of scores and labels, a ledger, a scenario, or several scenarios that the thresholds must all hold in
    /// [default: the built-in scenario]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    guarantee: Guarantee,
    /// The report's folder or, with --shard, the shard's file [default: calibration]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Read a log of decisions through this map, as `dvasim replay` does; --score then defaults to gi
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// Break a table's results down by this column
    #[arg(long, value_name = "COL")]
    group: Option<String>,
    /// Give each domain, or each --group, a threshold of its own
    #[arg(long)]
    per_domain: bool,
    /// What one wrong approval costs, in reviews
    #[arg(long, value_name = "REVIEWS", default_value_t = 10.0, value_parser = cost)]
    wrong_cost: f64,
    /// The largest share of answers that you can afford to review; exit 1 if a threshold needs more
    #[arg(long, value_name = "SHARE", value_parser = probability)]
    review_cap: Option<f64>,

    /// The column of scores to find a threshold for; several need --combine
    #[arg(long = "score", value_name = "COL", value_parser = names, conflicts_with = "engines", help_heading = JUDGES)]
    scores: Vec<Names>,
    /// How several judges' scores become one: logistic (fits their weights), mean or min
    #[arg(long, value_name = "HOW", conflicts_with = "engines", help_heading = JUDGES)]
    combine: Option<Combine>,
    /// The threshold that you use today, in the table's own units, to check and to compare with
    #[arg(long, value_name = "T", allow_negative_numbers = true, conflicts_with = "engines", help_heading = JUDGES)]
    threshold: Option<f64>,
    /// What it costs to ask each judge, in the order of --score, to price the best panel of each size
    #[arg(long = "price", alias = "prices", value_name = "P", value_delimiter = ',', value_parser = cost, conflicts_with = "engines", help_heading = JUDGES)]
    prices: Vec<f64>,
    /// With --combine logistic, certify the best panel of this many judges
    #[arg(long, value_name = "N", conflicts_with = "engines", help_heading = JUDGES)]
    keep: Option<usize>,

    /// Also certify and change a scenario's publish gate, at this alpha
    #[arg(long, value_name = "A", value_parser = probability, help_heading = TIERS)]
    publish_alpha: Option<f64>,
    /// Fit FULL's weights and the dissent gap on one part of the data, and certify on the other
    #[arg(long, help_heading = TIERS)]
    fit_weights: bool,
    /// Simulate only this part of a scenario, for `dvasim merge`
    #[arg(long, value_name = "I/N", requires = "out", help_heading = TIERS)]
    shard: Option<Shard>,

    #[command(flatten)]
    sampling: Sampling,
    /// No cluster will ever have more rows than this; the guarantee then weights rows alike, and not clusters
    #[arg(long, value_name = "N", requires = "cluster", value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    cluster_max: Option<u64>,
    #[command(flatten)]
    table: TableOptions,
}

fn cost(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|cost| (0.0..1e12).contains(cost)).ok_or("expected a number of 0 or more")
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    let Args { per_domain, publish_alpha, fit_weights, wrong_cost, review_cap, .. } = *args;
    let options = Options {
        per_domain,
        publish_alpha,
        fit_weights,
        wrong_cost,
        review_cap,
        ..args.guarantee.options()
    };
    let cases = args.cases(global)?;
    let Some((part, file)) = args.shard.zip(args.out.as_deref()) else {
        let calibration = calibrate(&cases, &options, global.watch())?.with_command(global.repeatable());
        return Ok(Finished::job(calibration, Some(args.out.clone().unwrap_or(FOLDER.into()))));
    };
    let scenario = match &cases {
        Cases::Scenarios(scenarios) if scenarios.len() == 1 => &scenarios[0],
        _ => return Err(Error::new("--shard splits the simulation of one scenario").fix("leave it out")),
    };
    let written =
        shard(scenario, &options, part, file, &global.guard(), global.repeatable(), global.watch())?;
    Ok(Finished::job(written, None))
}

impl Args {
    fn cases(&self, global: &Global) -> Result<Cases> {
        if self.names_scores() || self.map.is_some() {
            return self.table_cases(global);
        }
        let input = self.table.input(&self.inputs, global);
        if !self.inputs.is_empty() && input.is_in_memory() {
            return Err(no_score_error(&input));
        }
        let mut cases = Cases::open(&self.inputs, &global.overlay())?;
        if let Cases::Ledger(ledger) = &mut cases {
            self.refuse_table_options(
                if self.table.labels.is_some() { &FOR_LABELS } else { &[] },
                "a ledger",
            )?;
            global.refuse_scenario_settings("a ledger's cases are not simulated")?;
            (ledger.truth, ledger.id) = (self.table.truth(global), self.table.id().columns);
        } else {
            self.refuse_table_options(&[], "a scenario")?;
        }
        Ok(cases)
    }

    fn names_scores(&self) -> bool {
        !self.scores.is_empty() || !self.table.engine_names().is_empty() || self.table.long.is_some()
    }

    fn table_cases(&self, global: &Global) -> Result<Cases> {
        if self.inputs.is_empty() {
            return Err(Error::new("there is no table to read the scores from")
                .fix("name its file, or - for standard input"));
        }
        global.refuse_scenario_settings("a table's rows are not simulated")?;
        let scores = if self.names_scores() { flat(&self.scores) } else { vec!["gi".into()] };
        let input = self.table.input(&self.inputs, global);
        let mut table = Box::new(self.sampling.table(&self.table, input, &scores, global)?);
        table.map = self.map.clone();
        (table.columns.group, table.cluster_max) = (self.group.clone(), self.cluster_max);
        let engines = self.table.engine_names().into_iter().map(String::from).collect_vec();
        let Self { combine, threshold, keep, .. } = *self;
        Ok(match engines.is_empty() {
            true => Cases::Judges(table, Judging { combine, threshold, keep, prices: self.prices.clone() }),
            false => Cases::Engines(table, engines),
        })
    }

    fn refuse_table_options(&self, allowed: &[&str], input: &str) -> Result<()> {
        let own = [
            ("--group", self.group.is_some()),
            ("--combine", self.combine.is_some()),
            ("--threshold", self.threshold.is_some()),
            ("--price", !self.prices.is_empty()),
            ("--keep", self.keep.is_some()),
        ];
        let own = own.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag));
        match own.chain(self.sampling.given()).chain(self.table.given()).find(|flag| !allowed.contains(flag)) {
            Some(flag) => Err(Error::new(format!("{flag} has no effect on {input}"))
                .fix("for a table, name its scores with --score or --engine; for a ledger, join labels with --labels")),
            None => Ok(()),
        }
    }
}
