//! Has a certified rule stopped holding? [`monitor`] applies a certificate to new decisions, and raises an
//! alarm once their labels show an error rate above alpha.
//!
//! It may be run again and again on a growing file. While the rule holds, the chance that it ever raises
//! the alarm is at most delta.

mod detector;
mod from_ledger;
mod from_table;
mod order;
mod result;
mod stream;

pub use detector::Detector;
pub use result::{CutoffHealth, Monitoring, ShareApproved};

use crate::calibrate::claim::{Doubt, labels_follow_score};
use crate::calibrate::scored::{Ranked, ScoredRow};
use crate::certificate::{Certificate, CertifiedCutoff, Grid, Method};
use crate::error::{Error, InFile, Result};
use crate::job::Watch;
use crate::report::numbers::percent;
use crate::table::{Columns, Input};
pub(crate) use result::Checkpoint;
use std::path::PathBuf;
use stream::Scored;

/// About this many points of each cutoff's history are kept for its figures.
const CHECKPOINTS: usize = 400;

/// New decisions, oldest first, of which some have been audited.
#[derive(Clone)]
pub enum Audits {
    /// A table with the certificate's score columns, or a sample of a ledger with `gi` and `tier`.
    Table(Input),
    /// A ledger, or another system's records.
    Ledger(PathBuf),
}

/// How to read the audits, and how sure an alarm must be.
#[derive(Clone, Default)]
pub struct Options {
    /// The truth, the ids and the clusters. What is left open is as the certificate's own table had it.
    /// Score columns are needed only if they have been renamed, and then in the certificate's order.
    pub columns: Columns,
    /// The chance of ever raising a false alarm, if not the certificate's own delta.
    pub delta: Option<f64>,
    /// Fewer audits than this are an error, so that a job whose labels have gone missing does not pass.
    pub audits_min: u64,
    /// Other files that the report must never replace, such as the certificate's own.
    pub inputs: Vec<PathBuf>,
    /// The command that repeats this, for the report.
    pub command: Option<String>,
}

/// Tests each certified cutoff on the audited decisions that it approves.
pub fn monitor(
    audits: &Audits,
    certificate: &Certificate,
    options: &Options,
    watch: &Watch,
) -> Result<Monitoring> {
    let delta = options.delta.unwrap_or(certificate.delta);
    if !(delta > 0.0 && delta < 1.0) {
        return Err(Error::new(format!("delta is {delta}, and must be above 0 and under 1")));
    }
    let watched = certificate.cutoffs.iter().filter(|cutoff| cutoff.threshold.is_some()).count();
    if watched == 0 {
        return Err(Error::new("the certificate certifies no threshold, so there is nothing to monitor")
            .fix("certify one with `dvasim calibrate` or `dvasim label`"));
    }
    if certificate.method == Method::Betting && certificate.data.cluster_column.is_some() {
        return Err(Error::new(
            "this certificate is for the rate over all the rows of clusters, which the monitor cannot test",
        )
        .fix("certify without --cluster-max, so that clusters are weighted alike"));
    }
    let decisions = match audits {
        Audits::Table(input) => from_table::read(input, certificate, &options.columns, watch)?,
        Audits::Ledger(path) => from_ledger::read(path, certificate, &options.columns, watch)?,
    };
    let mut results = Vec::new();
    for (index, scored) in decisions.by_cutoff.iter().enumerate() {
        watch.check()?;
        if certificate.cutoffs[index].threshold.is_some() {
            // One audit a cluster favours the rows of small clusters, as the certificate itself does.
            if decisions.columns.as_ref().is_none_or(|columns| columns.cluster.is_none()) {
                require_even_audits(&certificate.cutoffs[index], scored, watched).in_file(&decisions.name)?;
            }
            results.push(follow(certificate, index, scored, delta / watched as f64));
        }
    }
    let found = Monitoring::new(results, decisions, delta, options);
    if found.audits < options.audits_min && !found.alarm {
        let cause = format!(
            "{} approved decisions have a label, and --min-audits is {}",
            found.audits, options.audits_min
        );
        return Err(Error::new(cause)
            .fix("if there are more, name their column with --label")
            .in_file(&found.source));
    }
    Ok(found)
}

/// Audits that favour some scores would raise a false alarm, or hide a true one.
fn require_even_audits(cutoff: &CertifiedCutoff, decisions: &[Scored], checks: usize) -> Result<()> {
    // The newest decisions may simply not have been audited yet.
    let audited = decisions.iter().rposition(|decision| decision.audit.is_some()).map_or(0, |last| last + 1);
    let doubt = |stretch: &[Scored]| {
        let approved = stretch.iter().filter(|decision| cutoff.approves(decision.score));
        let ranked =
            Ranked::new(approved.map(|decision| ScoredRow::new(decision.score, decision.audit)).collect());
        labels_follow_score(
            &ranked.labelled(Grid::SixDigits).curve,
            &ranked.all(Grid::SixDigits).curve,
            1.0,
            checks,
        )
    };
    // The audit rate and the scores may both change over time, so the bias must show within most stretches too.
    let stretches = decisions[..audited].chunks(audited.div_ceil(3).max(1));
    let is_lasting = |_: &Doubt| stretches.filter_map(doubt).count() >= 2;
    let Some(Doubt::LabelsFollowScore { in_band, elsewhere }) =
        doubt(&decisions[..audited]).filter(is_lasting)
    else {
        return Ok(());
    };
    let cause = format!(
        "the audits are not an even sample of the approved decisions: in one band of scores {} have a label, against {} of the others",
        percent(in_band),
        percent(elsewhere)
    );
    Err(Error::new(cause).fix("keep only the labels of decisions that were picked at random, as `dvasim replay --sample` picks them"))
}

/// Takes one cutoff through the decisions in its scope.
fn follow(certificate: &Certificate, index: usize, decisions: &[Scored], delta: f64) -> CutoffHealth {
    let cutoff = &certificate.cutoffs[index];
    let mut health = CutoffHealth::new(certificate, cutoff);
    let mut detector = Detector::new(cutoff.alpha, delta);
    let stride = decisions.len().div_ceil(CHECKPOINTS);
    for (seen, decision) in (1..).zip(decisions) {
        let is_approved = cutoff.approves(decision.score);
        health.rows += 1;
        health.approved += u64::from(is_approved);
        if let Some(right) = decision.audit.filter(|_| is_approved) {
            detector.observe(right);
            health.audits += 1;
            health.wrong += u64::from(!right);
        }
        let raises_alarm = !health.alarm && detector.alarm_at().is_some();
        if raises_alarm {
            (health.alarm, health.alarm_at, health.alarm_row) =
                (true, detector.alarm_at(), Some(decision.row + 1));
        }
        if raises_alarm || seen % stride == 0 || seen == decisions.len() {
            let CutoffHealth { rows, approved, audits, wrong, .. } = health;
            health.history.push(Checkpoint { rows, approved, audits, wrong, evidence: detector.evidence() });
        }
    }
    (health.evidence, health.alarm_level) = (detector.evidence(), detector.alarm_level());
    health.share_approved = ShareApproved::of(&health, cutoff);
    health
}
