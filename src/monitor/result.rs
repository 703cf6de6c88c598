//! What the monitor found.

use super::Options;
use super::stream::AuditStream;
use crate::certificate::{Certificate, CertifiedCutoff};
use crate::protocol::{Score, Tier};
use crate::stats::{Hypergeometric, share};
use crate::table::UsedColumns;
use serde::Serialize;
use std::path::PathBuf;

/// A share approved has shifted if chance would give so large a gap less often than this.
const SHIFT_LEVEL: f64 = 0.001;

/// The result of [`monitor`](super::monitor).
#[derive(Serialize)]
pub struct Monitoring {
    /// Whether any cutoff's error rate has been shown above its alpha.
    pub alarm: bool,
    /// How many approved decisions had a label, over all the cutoffs.
    pub audits: u64,
    /// The chance of ever raising a false alarm.
    pub delta: f64,
    /// One for each certified cutoff.
    pub results: Vec<CutoffHealth>,
    /// The audits' name.
    pub source: String,
    /// Their SHA-256.
    pub sha256: String,
    /// The columns that were read.
    pub columns: Option<UsedColumns>,
    /// How the audits were read, where that was not plain.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(crate) inputs: Vec<PathBuf>,
    #[serde(skip)]
    pub(crate) command: Option<String>,
}

/// How one certified cutoff is doing.
#[derive(Default, Serialize)]
pub struct CutoffHealth {
    /// Its tier, if it has one.
    pub tier: Option<Tier>,
    /// Its domain, if it has one.
    pub domain: Option<String>,
    /// When it approves, in words.
    pub condition: String,
    /// The error rate that was certified.
    pub alpha: f64,
    /// Its threshold.
    pub threshold: Option<Score>,
    /// The same in the table's own units.
    pub cutoff: Option<f64>,
    /// The decisions in its scope.
    pub rows: u64,
    /// How many of them it approves.
    pub approved: u64,
    /// How many of those have a label.
    pub audits: u64,
    /// How many of those are wrong.
    pub wrong: u64,
    /// Whether its error rate has been shown above alpha.
    pub alarm: bool,
    /// The audit, from 1, that raised the alarm.
    pub alarm_at: Option<u64>,
    /// That audit's row or record in the file, from 1.
    pub alarm_row: Option<usize>,
    /// The evidence of a break after the last audit. It starts at 1.
    pub evidence: f64,
    /// The evidence that raises the alarm.
    pub alarm_level: f64,
    /// None if the file shows no decision that was held, as a file of audits alone does not.
    pub share_approved: Option<ShareApproved>,
    #[serde(skip)]
    pub(crate) history: Vec<Checkpoint>,
}

/// The share of decisions that a cutoff approves, which needs no labels.
#[derive(Clone, Copy, Serialize)]
pub struct ShareApproved {
    /// When it was certified.
    pub certified: f64,
    /// In the whole file.
    pub now: f64,
    /// In the file's last quarter.
    pub lately: f64,
    /// Whether either differs from the certified share by more than chance would explain.
    pub shifted: bool,
}

/// The counts so far, at one point of the file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Checkpoint {
    pub rows: u64,
    pub approved: u64,
    pub audits: u64,
    pub wrong: u64,
    pub evidence: f64,
}

impl Monitoring {
    pub(super) fn new(
        results: Vec<CutoffHealth>,
        decisions: AuditStream,
        delta: f64,
        options: &Options,
    ) -> Self {
        Self {
            alarm: results.iter().any(|result| result.alarm),
            audits: results.iter().map(|result| result.audits).sum(),
            delta,
            results,
            source: decisions.name,
            sha256: decisions.sha256,
            columns: decisions.columns,
            notes: decisions.notes,
            inputs: [decisions.files, options.inputs.clone()].concat(),
            command: options.command.clone(),
        }
    }
}

impl CutoffHealth {
    /// Before any decision.
    pub(super) fn new(certificate: &Certificate, cutoff: &CertifiedCutoff) -> Self {
        Self {
            tier: cutoff.tier,
            domain: cutoff.domain.clone(),
            condition: cutoff
                .threshold
                .map(|threshold| certificate.rule.condition(threshold))
                .unwrap_or_default(),
            alpha: cutoff.alpha,
            threshold: cutoff.threshold,
            cutoff: cutoff.cutoff,
            ..Self::default()
        }
    }
}

impl ShareApproved {
    pub(super) fn of(health: &CutoffHealth, cutoff: &CertifiedCutoff) -> Option<Self> {
        if health.approved == health.rows {
            return None;
        }
        let earlier = health
            .history
            .iter()
            .rfind(|point| 4 * point.rows <= 3 * health.rows)
            .copied()
            .unwrap_or_default();
        let (late_approved, late_rows) = (health.approved - earlier.approved, health.rows - earlier.rows);
        let differs = |approved: u64, rows: u64| {
            let both = Hypergeometric::new(rows + cutoff.rows, approved + cutoff.approved, rows);
            // Two shares are tested, each on both sides.
            4.0 * both.tail(approved) <= SHIFT_LEVEL
        };
        Some(Self {
            certified: share(cutoff.approved, cutoff.rows)?,
            now: share(health.approved, health.rows)?,
            lately: share(late_approved, late_rows)?,
            shifted: differs(health.approved, health.rows) || differs(late_approved, late_rows),
        })
    }
}
