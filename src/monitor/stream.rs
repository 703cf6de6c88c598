//! Tables and ledgers as one thing: for each cutoff, the decisions in its scope, oldest first.

use crate::certificate::{Certificate, Combiner, Judge, ScoringRule};
use crate::error::{Error, Result};
use crate::protocol::{Score, Tier, domain_name};
use crate::table::{Input, Need, Truth, UsedColumns, has_column};
use crate::words::counted;
use itertools::Itertools;
use std::path::PathBuf;

/// The column in which `replay --sample` and `--map` give a decision's score.
pub(super) const GI: &str = "gi";

/// One decision, as one cutoff sees it.
#[derive(Clone, Copy)]
pub(super) struct Scored {
    /// Its place in the file, from 0.
    pub row: usize,
    pub score: Option<Score>,
    /// Whether it was right, if it was audited.
    pub audit: Option<bool>,
}

pub(super) struct AuditStream {
    pub name: String,
    pub sha256: String,
    pub files: Vec<PathBuf>,
    pub columns: Option<UsedColumns>,
    /// In the order of the certificate's cutoffs.
    pub by_cutoff: Vec<Vec<Scored>>,
    pub notes: Vec<String>,
}

/// What a log says of a decision beside its score.
pub(super) struct Logged {
    pub tier: Option<Tier>,
    pub domain: Option<String>,
    pub is_held: bool,
}

/// Hands each decision to the cutoffs whose scope it is in: one for each alpha.
pub(super) struct Sorter<'a> {
    certificate: &'a Certificate,
    alphas: Vec<f64>,
    has_tiers: bool,
    by_cutoff: Vec<Vec<Scored>>,
    /// Decisions that a log does not show held, and that no certified cutoff covers.
    uncovered: usize,
}

impl<'a> Sorter<'a> {
    pub fn new(certificate: &'a Certificate) -> Self {
        let cutoffs = &certificate.cutoffs;
        Self {
            certificate,
            alphas: cutoffs.iter().map(|cutoff| cutoff.alpha).unique_by(|alpha| alpha.to_bits()).collect(),
            has_tiers: cutoffs.iter().any(|cutoff| cutoff.tier.is_some()),
            by_cutoff: vec![Vec::new(); cutoffs.len()],
            uncovered: 0,
        }
    }

    pub fn has_tiers(&self) -> bool {
        self.has_tiers
    }

    /// Returns whether a certified cutoff covers the decision.
    pub fn add(&mut self, tier: Option<Tier>, domain: Option<&str>, decision: Scored) -> bool {
        let mut is_covered = false;
        for index in self.alphas.iter().filter_map(|alpha| self.certificate.cutoff_for(tier, domain, *alpha))
        {
            self.by_cutoff[index].push(decision);
            is_covered |= self.certificate.cutoffs[index].threshold.is_some();
        }
        is_covered
    }

    /// Adds a decision by its logged GI. A policy holds decisions for more than that, so a held one stays held.
    pub fn add_logged(&mut self, logged: &Logged, decision: Scored) {
        let is_policy = matches!(self.certificate.rule.combiner(), Combiner::Policy(_));
        let score = decision.score.filter(|_| !(is_policy && logged.is_held));
        self.add_decided(logged, Scored { score, ..decision });
    }

    /// Adds a logged decision whose score already allows for the policy's other rules.
    pub fn add_decided(&mut self, logged: &Logged, decision: Scored) {
        let domain = logged.domain.as_deref().map_or(crate::certificate::NO_DOMAIN.into(), domain_name);
        let is_covered = self.add(logged.tier.filter(|_| self.has_tiers), Some(&domain), decision);
        self.uncovered += usize::from(!is_covered && !logged.is_held);
    }

    pub fn finish(self, notes: &mut Vec<String>) -> Vec<Vec<Scored>> {
        if self.uncovered > 0 {
            notes.push(format!(
                "Not checked: {} in a tier or a domain for which this certificate has no threshold.",
                counted(self.uncovered, "approval")
            ));
        }
        self.by_cutoff
    }
}

/// The truth that the user named or, failing that, the one that the certificate's own table had.
pub(super) fn truth_to_read(labelled: &Input, certificate: &Certificate, given: &Truth) -> Result<Truth> {
    let data = &certificate.data;
    let is_named = !given.columns.is_empty() || given.file.is_some();
    let mut truth = Truth { need: if is_named { Need::Required } else { Need::Optional }, ..given.clone() };
    if let (true, Some(first)) = (truth.columns.is_empty(), data.label_columns.first())
        && has_column(labelled, first)?
    {
        truth.columns.clone_from(&data.label_columns);
    }
    let lower_case = |columns: &[String]| columns.iter().map(|column| column.to_lowercase()).collect_vec();
    if truth.right.is_none() && lower_case(&truth.columns) == lower_case(&data.label_columns) {
        truth.right = data.right.as_deref().map(str::parse).transpose()?;
    }
    Ok(truth)
}

/// Where the certificate's labels needed `--right`, those under another name could mean either way.
pub(super) fn require_known_meaning(used: &UsedColumns, certificate: &Certificate) -> Result<()> {
    let says_what_it_means = |column: &String| {
        column.to_lowercase().ends_with("correct") && !column.to_lowercase().ends_with("incorrect")
    };
    match (&certificate.data.right, used.labels.iter().find(|column| !says_what_it_means(column))) {
        (Some(right), Some(column)) if used.right.is_none() => Err(Error::new(format!(
            "the certificate's labels were read with --right '{right}', and it is not known whether `{column}` means the same"
        ))
        .fix("say what counts as right in it, such as --right 1")),
        _ => Ok(()),
    }
}

/// Whether a logged GI can be what the rule's thresholds are on: a policy's score, or one plain score.
pub(super) fn gi_can_stand_in(rule: &ScoringRule) -> bool {
    match (rule.combiner(), rule.judges()) {
        (Combiner::Policy(_), _) => true,
        (Combiner::Mean | Combiner::Min, [only]) => *only == Judge::new(&only.column),
        _ => false,
    }
}

pub(super) fn stand_in_note(rule: &ScoringRule) -> Option<String> {
    let is_other_score = !matches!(rule.combiner(), Combiner::Policy(_)) && rule.describe() != GI;
    is_other_score.then(|| {
        format!("Each decision's `gi` was taken for the certificate's score, `{}`.", rule.describe())
    })
}
