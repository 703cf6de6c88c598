//! Where the labelling stands: what is certified, and what comes next.

use super::forecast::{Ending, NextRows};
use super::session::Session;
use super::walk::RungTest;
use crate::calibrate::claim::{Conclusion, Unit};
use crate::calibrate::judges::{Elsewhere, certified_elsewhere};
use crate::calibrate::sample::SampledTable;
use crate::calibrate::{Calibration, MoreRows};
use crate::certificate::{Combiner, Method};
use crate::error::Result;
use crate::files::sha256_hex;
use crate::protocol::Score;
use crate::table::{Input, Table};
use itertools::Itertools;
use serde::Serialize;
use std::path::PathBuf;

/// The result of [`label`](super::label). Its JSON also has every field of a calibration's.
#[derive(Serialize)]
pub struct LabelRound {
    /// The threshold certified so far, in the table's own units.
    pub cutoff: Option<f64>,
    /// How many labels were given.
    pub labels: usize,
    /// The batch to fill in next.
    pub next: Option<PathBuf>,
    /// What the next batch is likely to buy, if more labels are wanted.
    pub forecast: Option<Forecast>,
    /// Why no more labels are wanted.
    pub ending: Option<Ending>,
    /// The ids of rows that were asked for in a batch that came back, and have no label.
    pub skipped: Vec<String>,
    /// Each threshold tested so far, strictest first. All but the last are certified.
    pub steps: Vec<Step>,
    /// The answer and the certificate, as `calibrate` gives them.
    #[serde(flatten)]
    pub calibration: Calibration,
    /// The batch's empty columns, and what counts as right in them.
    #[serde(skip)]
    pub(crate) label_columns: Vec<String>,
    #[serde(skip)]
    pub(crate) right: Option<String>,
    /// Whether `next` was there before this round, and not finished.
    #[serde(skip)]
    pub(crate) is_unfinished: bool,
}

/// An estimate, with no guarantee, of what the next labels will buy.
#[derive(Clone, Debug, Serialize)]
pub struct Forecast {
    /// How many rows the estimate is for.
    pub rows: usize,
    /// The cutoff that they are likely to certify, if it is a new one.
    pub cutoff: Option<f64>,
    /// The share of the pool that it approves.
    pub share_approved: Option<f64>,
    /// About how many more labels the next threshold needs, unless that is out of sight.
    pub labels_to_next: Option<usize>,
    /// How many more labels go to fitting a logistic rule, before any threshold is tested.
    pub labels_to_fit: usize,
}

/// One threshold of the walk.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// In the table's own units.
    pub cutoff: f64,
    /// The share of the pool that it approves.
    pub share_approved: f64,
    /// The labels that its test has read.
    pub labelled: usize,
    /// How many of those are wrong.
    pub wrong: usize,
    /// Whether it is certified.
    pub certified: bool,
}

impl LabelRound {
    pub(super) fn new(
        mut session: Session,
        wanted: Result<NextRows, Ending>,
        next: Option<PathBuf>,
    ) -> Result<Self> {
        let tests =
            if session.plan.awaits_fit { Vec::new() } else { session.walk.tests(&session.table.truth) };
        let thresholds =
            tests.iter().map(|test| test.threshold).chain(wanted.iter().flat_map(|next| next.likely));
        let shares = shares_approved(&session.scores, &thresholds.collect_vec());
        let forecast =
            wanted.as_ref().ok().map(|next| forecast(&mut session, next, shares.get(tests.len()).copied()));
        let step = |(test, share_approved): (&RungTest, &f64)| Step {
            cutoff: session.plan.rule.cutoff(test.threshold),
            share_approved: *share_approved,
            labelled: test.labelled,
            wrong: test.wrong,
            certified: test.passed,
        };
        let steps = tests.iter().zip(&shares).map(step).collect_vec();
        let is_skipped =
            |file: &Option<PathBuf>| file.as_ref().is_none_or(|file| session.begun.contains(file));
        let skipped =
            session.unanswered.iter().filter(|(_, file)| is_skipped(file)).map(|(row, _)| *row).collect_vec();
        let needed =
            forecast.as_ref().and_then(|forecast| forecast.labels_to_next).map(|labels| labels as u64);
        let uncertified = match wanted {
            Err(Ending::AboveAlpha | Ending::NearAlpha) => Conclusion::Stalled,
            _ => Conclusion::NeedsMoreRows(MoreRows { low: 1, likely: needed, high: None }),
        };
        let mut found = Self {
            cutoff: None,
            labels: session.labels_given(),
            is_unfinished: next.is_some() && session.unanswered.values().contains(&next),
            next,
            forecast,
            ending: wanted.err(),
            skipped: if skipped.is_empty() {
                Vec::new()
            } else {
                session.text_of(&skipped)?.ids.into_iter().sorted().collect()
            },
            steps,
            label_columns: session.plan.label_columns.clone(),
            right: session.plan.right.clone(),
            calibration: calibration(session, &tests, uncertified)?,
        };
        found.cutoff = found.calibration.summaries()[0].cutoff;
        Ok(found)
    }
}

/// The share of all rows that each threshold approves. The thresholds run from strict to lax.
fn shares_approved(scores: &[Option<Score>], thresholds: &[Score]) -> Vec<f64> {
    let mut first_passing = vec![0_u64; thresholds.len() + 1];
    for score in scores.iter().flatten() {
        first_passing[thresholds.partition_point(|threshold| threshold > score)] += 1;
    }
    let share = |index: usize| first_passing[..=index].iter().sum::<u64>() as f64 / scores.len() as f64;
    (0..thresholds.len()).map(share).collect()
}

fn forecast(session: &mut Session, next: &NextRows, share_approved: Option<f64>) -> Forecast {
    let labels_to_fit = session.fitting_rows_left().len();
    let further_on =
        || (labels_to_fit == 0).then(|| session.walk.labels_to_next(&session.table.truth)).flatten();
    Forecast {
        rows: next.rows.len(),
        labels_to_next: next.labels_to_next.or_else(further_on),
        cutoff: next.likely.map(|threshold| session.plan.rule.cutoff(threshold)),
        share_approved,
        labels_to_fit,
    }
}

fn calibration(session: Session, tests: &[RungTest], uncertified: Conclusion) -> Result<Calibration> {
    let assumptions = assumptions(&session);
    let Session { pool, options, mut table, plan, walk, batch_files, .. } = session;
    let certified = tests.iter().filter(|test| test.passed).map(|test| test.threshold).collect_vec();

    table.used.labels = plan.label_columns;
    table.used.labels_sha256 = Some(labels_hash(&table));
    table.used.labels_file = options.folder.as_ref().map(|_| "the batches".into());
    // The other labels crowd towards the top scores, and would flatter every error rate.
    let fair = if tests.is_empty() {
        Vec::new()
    } else {
        walk.even_sample(certified.len().saturating_sub(1), &table.truth)
    };
    let fair = fair.into_iter().map(|row| (row, table.truth[row])).collect_vec();
    table.truth.fill(None);
    fair.into_iter().for_each(|(row, label)| table.truth[row] = label);

    let mut sample = SampledTable::of_rows(pool.input.name(), table, pool.setting.spec.seed.0);
    sample.judges = plan.rule.judges().to_vec();
    if sample.table.cluster.is_some() {
        sample.unit = Unit::Cluster;
    }
    let conclusion = if certified.is_empty() { uncertified } else { Conclusion::Certified(certified) };
    let (alpha, delta) = (plan.walk.alpha, plan.walk.delta);
    let found = Elsewhere {
        sample,
        rule: plan.rule,
        tier: plan.tier,
        alpha,
        delta,
        conclusion,
        method: Method::Walk,
        assumptions,
    };
    let mut calibration = certified_elsewhere(found, &pool.setting)?;
    calibration.command.clone_from(&options.command);
    let tables = [&pool.input].into_iter().chain(&pool.columns.truth.file);
    calibration.inputs.extend(tables.flat_map(Input::files).chain(batch_files).chain(pool.made_from.clone()));
    Ok(calibration)
}

/// Of the ids and their labels, however the batches were saved.
fn labels_hash(table: &Table) -> String {
    let labelled = table.ids.iter().flat_map(|ids| table.labelled().map(|(row, right)| (ids[row], right)));
    sha256_hex(labelled.sorted().map(|(id, right)| format!("{id:016x} {right}\n")).join("").as_bytes())
}

fn assumptions(session: &Session) -> Vec<String> {
    let mut assumptions = vec![
        match &session.table.used.cluster {
            Some(cluster) => format!(
                "Rows with the same `{cluster}` form a cluster. Clusters are independent, and future ones are drawn as the pool's were. One row of each was used, so every cluster is weighted alike."
            ),
            None => "The pool's rows are independent, and future cases are drawn as they were.".into(),
        },
        "The labels are true, and this is the only folder of batches that was tried for this threshold."
            .into(),
    ];
    match session.plan.rule.combiner() {
        Combiner::Logistic(_) => assumptions.push("The judges' weights were fitted on rows that no test reads.".into()),
        Combiner::Policy(_) => assumptions.push(
            "Each row went through the tier as a low-risk research request, with everything but the engines' scores neutral. An engine with no column does not answer.".into(),
        ),
        Combiner::Mean | Combiner::Min => {}
    }
    assumptions
}
