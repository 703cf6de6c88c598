//! `certificate.json`: a whole rule for approving rows, and the guarantee that it was given.
//!
//! A [`ScoringRule`] turns a row of judges' scores into one score. A [`Certificate`] adds the cutoffs on
//! that score, and can be stored, loaded and applied to new rows.

mod clusters;
pub(crate) mod grid;
mod logistic;
mod panels;
mod rule;

pub(crate) use clusters::one_of_each_cluster;
pub use grid::Grid;
pub(crate) use logistic::sigmoid;
pub use logistic::{Logistic, LogisticTerm};
pub use panels::{JudgeGain, JudgePanel, PanelStudy, study_panels};
pub use rule::{Combiner, Judge, ScoringRule};
pub(crate) use rule::{coarse_values, decide_at};

use crate::error::{Error, InFile, Result};
use crate::files;
use crate::job::Watch;
use crate::protocol::name::listed;
use crate::protocol::{Score, Tier, domain_name};
use crate::table::{Columns, Input, Need, Table, Truth};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The domain of rows whose group is blank.
pub(crate) const NO_DOMAIN: &str = "none";

/// A rule for approving rows with no review, and what is guaranteed of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    /// The version of this file's format: [`Certificate::FORMAT`].
    pub format: u64,
    /// The release of dvasim that wrote it.
    pub version: String,
    /// How the cutoffs were certified.
    pub method: Method,
    /// The chance that any of the cutoffs lets through more than its alpha.
    pub delta: f64,
    /// How a row becomes one score.
    pub rule: ScoringRule,
    /// One for each claim that was tried, certified or not.
    pub cutoffs: Vec<CertifiedCutoff>,
    /// What they were certified on.
    pub data: CertifiedData,
    /// What the guarantee assumes.
    pub assumptions: Vec<String>,
}

/// A way to certify a threshold. docs/proofs.md has each one's proof.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// One look at independent labelled rows.
    Ladder,
    /// A betting test on simulated runs.
    Betting,
    /// Labels asked for batch by batch, valid whenever the user stops.
    Walk,
}

/// One claim: of the rows in its scope that pass its threshold, at most alpha are wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CertifiedCutoff {
    /// The tier that it is for, if the rows have tiers.
    pub tier: Option<Tier>,
    /// The domain or group that it is for. With none, it is for each that has no cutoff of its own.
    pub domain: Option<String>,
    /// The highest error rate among approved rows.
    pub alpha: f64,
    /// The lowest score approved. With none, nothing is certified and nothing is approved.
    pub threshold: Option<Score>,
    /// The same in the table's own units.
    pub cutoff: Option<f64>,
    /// How many rows were in its scope.
    pub rows: u64,
    /// How many of those it approves.
    pub approved: u64,
    /// How many of those were found wrong. Not all of them need have had a label.
    pub wrong_approved: u64,
}

/// What a reader needs to find the certified data again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CertifiedData {
    /// The file's or scenario's name.
    pub name: String,
    /// The SHA-256 of its bytes.
    pub sha256: String,
    /// The seed, as text because it may be above 2^53.
    pub seed: String,
    /// The truth columns.
    pub label_columns: Vec<String>,
    /// What counted as right in them, if not 1, true or yes.
    pub right: Option<String>,
    /// The column of groups or domains.
    pub group_column: Option<String>,
    /// The column that names the independent unit.
    pub cluster_column: Option<String>,
}

/// Which cutoff to apply, where a certificate has several for one row.
#[derive(Clone, Copy, Debug, Default)]
pub struct CutoffChoice {
    /// The tier.
    pub tier: Option<Tier>,
    /// The alpha.
    pub alpha: Option<f64>,
}

impl CertifiedCutoff {
    /// Whether a score passes.
    pub fn approves(&self, score: Option<Score>) -> bool {
        self.threshold.is_some() && score >= self.threshold
    }
}

impl Certificate {
    /// The newest format, which is the one that this release writes.
    pub const FORMAT: u64 = 1;

    /// Reads a `certificate.json`, or the one in a report's folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = Self::file_at(path.as_ref());
        Self::parse(&files::read_text(&path)?).in_file(path)
    }

    pub(crate) fn file_at(path: &Path) -> std::path::PathBuf {
        if path.is_dir() { path.join("certificate.json") } else { path.to_owned() }
    }

    /// Reads the text of one.
    pub fn parse(text: &str) -> Result<Self> {
        let certificate: Self = parse_stored(text, "a certificate", "cutoffs")?;
        let is_chance = |value: f64| value > 0.0 && value < 1.0;
        if !is_chance(certificate.delta) || !certificate.cutoffs.iter().all(|cutoff| is_chance(cutoff.alpha))
        {
            return Err(Error::new("alpha and delta must be above 0 and under 1"));
        }
        if certificate.cutoffs.iter().any(|cutoff| cutoff.approved > cutoff.rows || cutoff.rows > 1 << 53) {
            return Err(Error::new("a cutoff's counts of rows are impossible, so the file was edited"));
        }
        let in_own_units = |cutoff: &CertifiedCutoff| cutoff.threshold.map(|at| certificate.rule.cutoff(at));
        if certificate.cutoffs.iter().any(|cutoff| cutoff.cutoff != in_own_units(cutoff)) {
            return Err(Error::new("a `cutoff` does not match its `threshold`, so the file was edited")
                .fix("restore it, or certify the new cutoff with `dvasim calibrate`"));
        }
        Ok(certificate)
    }

    /// The file's text.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a certificate serialises") + "\n"
    }

    /// For each row of a table, whether it is approved. The table needs the rule's columns, and no labels.
    pub fn approves(&self, rows: &Input, choice: CutoffChoice, watch: &Watch) -> Result<Vec<bool>> {
        let CutoffChoice { tier, alpha } = self.settle(choice)?;
        if self.rule.judges().is_empty() {
            return Err(Error::new("this certificate is for a policy's own decisions, and names no columns")
                .fix("give its policy.toml to `dvasim decide`"));
        }
        let mut columns = self.columns();
        columns.truth = Truth { need: Need::Ignored, ..Truth::default() };
        columns.id.need = Need::Ignored;
        let table = Table::read(rows, &columns, watch)?;
        let domains = domains_of(&table);
        let domain_of = |row: usize| Some(domains[table.group.as_ref()?.of_row[row] as usize].as_str());
        let scores = self.rule.scores_at(&table.scores, tier, domain_of);
        let approves = |(row, score): (usize, Option<Score>)| {
            let cutoff = alpha.and_then(|alpha| self.cutoff_for(tier, domain_of(row), alpha));
            cutoff.is_some_and(|index| self.cutoffs[index].approves(score))
        };
        Ok(scores.into_iter().enumerate().map(approves).collect())
    }

    /// The columns that the rule and the cutoffs read.
    pub(crate) fn columns(&self) -> Columns {
        let is_by_domain = self.cutoffs.iter().any(|cutoff| cutoff.domain.is_some());
        Columns { group: self.data.group_column.clone().filter(|_| is_by_domain), ..self.rule.columns() }
    }

    /// The index of the cutoff that a row meets: its domain's own, or else the one for all others.
    pub(crate) fn cutoff_for(&self, tier: Option<Tier>, domain: Option<&str>, alpha: f64) -> Option<usize> {
        let find = |domain: Option<&str>| {
            self.cutoffs.iter().position(|cutoff| {
                cutoff.tier == tier && cutoff.alpha == alpha && cutoff.domain.as_deref() == domain
            })
        };
        find(domain).or_else(|| find(None))
    }

    /// Fills in what the choice leaves open, if only one value is possible.
    fn settle(&self, choice: CutoffChoice) -> Result<CutoffChoice> {
        let all = self.cutoffs.iter().map(|cutoff| (cutoff.tier, cutoff.alpha));
        let all = all.unique_by(|(tier, alpha)| (*tier, alpha.to_bits())).collect_vec();
        let fits = |(tier, alpha): &&(Option<Tier>, f64)| {
            choice.tier.is_none_or(|chosen| Some(chosen) == *tier)
                && choice.alpha.is_none_or(|chosen| chosen == *alpha)
        };
        if let Ok((tier, alpha)) = all.iter().filter(fits).exactly_one() {
            return Ok(CutoffChoice { tier: *tier, alpha: Some(*alpha) });
        }
        let name = |(tier, alpha): &(Option<Tier>, f64)| match tier {
            Some(tier) => format!("{tier} at alpha {alpha}"),
            None => format!("alpha {alpha}"),
        };
        Err(Error::new(format!("the certificate has cutoffs for {}", listed(all.iter().map(name))))
            .fix("choose one of them by its tier or its alpha"))
    }
}

/// Each group's name as a domain.
pub(crate) fn domains_of(table: &Table) -> Vec<String> {
    let domain = |name: &String| if name.is_empty() { NO_DOMAIN.into() } else { domain_name(name) };
    table.group.iter().flat_map(|group| &group.names).map(domain).collect()
}

/// Reads a stored JSON document of format 1, which is known for what it is by one of its keys.
pub(crate) fn parse_stored<T: serde::de::DeserializeOwned>(text: &str, what: &str, key: &str) -> Result<T> {
    let document: serde_json::Value = serde_json::from_str(text).map_err(|error| Error::json(&error, 1))?;
    match document["format"].as_u64() {
        Some(newer @ 2..) => {
            Err(Error::new(format!("this release reads format 1, not {newer}")).fix("upgrade dvasim"))
        }
        Some(1) if document.get(key).is_some() => {
            serde_json::from_str(text).map_err(|error| Error::json(&error, 1))
        }
        _ => Err(Error::new(format!("this is not {what} that dvasim wrote"))),
    }
}

#[cfg(test)]
mod tests;
