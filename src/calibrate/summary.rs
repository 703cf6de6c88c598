//! A calibration as plain data: each scope's summary, the JSON document and the certificate.

use super::calibration::Calibration;
use super::claim::{Certification, Conclusion, MoreRows};
use super::result::{Detail, GroupResult, MeasuredBar, ScopeResult, Stress};
use super::subject::ClaimSubject;
use crate::certificate::{Certificate, CertifiedCutoff, CertifiedData, Grid};
use crate::policy::Bar;
use crate::protocol::{Score, Tier};
use serde::Serialize;
use serde_json::{Value, json};

/// Thresholds that people reach for, the protocol's own among them.
const FAMILIAR: [f64; 6] = [0.5, 0.8, 0.9, 0.93, 0.95, 0.98];

/// What was found for one threshold.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ScopeSummary {
    /// A tier, `all` for judges' scores, or `publish`. A domain follows a slash.
    pub scope: String,
    /// Whether a threshold is certified, or why not.
    pub verdict: Certification,
    /// The labelled rows in the scope.
    pub rows: u64,
    /// The certified threshold: from 0 to 1 with higher better, or as `cutoff` if the score has no range.
    pub threshold: Option<f64>,
    /// The certified threshold in the table's own units.
    pub cutoff: Option<f64>,
    /// The labelled rows that it approves.
    pub approved: u64,
    /// How many of those were wrong.
    pub wrong_approved: u64,
    /// The share of all rows, labelled or not, that it approves.
    pub share_approved: f64,
    /// The labelled rows that were wrong.
    pub wrong: u64,
    /// The error rate that the guarantee allows.
    pub alpha: f64,
    /// The smallest alpha that this data could certify.
    pub smallest_alpha: Option<f64>,
    /// How many more labelled rows, or clusters, it would take, if the verdict is `needs_more_rows`.
    pub more_rows_range: Option<MoreRows>,
}

impl Calibration {
    /// One for each threshold that was sought.
    pub fn summaries(&self) -> Vec<ScopeSummary> {
        self.results.iter().map(|result| self.summary(result)).collect()
    }

    fn summary(&self, result: &ScopeResult) -> ScopeSummary {
        let threshold = result.conclusion.threshold();
        ScopeSummary {
            scope: result.subject.to_string(),
            verdict: result.conclusion.verdict(),
            rows: result.counts.labelled.cases,
            threshold: threshold.map(|threshold| self.threshold_number(threshold)),
            cutoff: threshold.map(|threshold| self.cutoff(threshold)),
            approved: result.certified().approved,
            wrong_approved: result.certified().wrong,
            share_approved: result.share_certified(),
            wrong: result.counts.wrong_cases,
            alpha: result.alpha,
            smallest_alpha: result.smallest_alpha,
            more_rows_range: if let Conclusion::NeedsMoreRows(more) = result.conclusion {
                Some(more)
            } else {
                None
            },
        }
    }

    /// The certified rule, to commit and to monitor. `None` if nothing is certified.
    pub fn certificate(&self) -> Option<Certificate> {
        let cutoff = |result: &ScopeResult| {
            let threshold = result.conclusion.threshold();
            CertifiedCutoff {
                tier: result.subject.tier(),
                domain: result.subject.domain().map(String::from),
                alpha: result.alpha,
                threshold: threshold.map(|threshold| self.stated(threshold)),
                cutoff: threshold.map(|threshold| self.cutoff(threshold)),
                rows: result.counts.all.cases,
                approved: threshold.map_or(0, |threshold| result.counts.all.curve.at(threshold).approved),
                wrong_approved: result.certified().wrong,
            }
        };
        let cutoffs: Vec<_> =
            self.chosen().filter(|result| result.subject != ClaimSubject::PublishGate).map(cutoff).collect();
        let (source, columns) = (&self.sources[0], self.sources[0].columns.clone().unwrap_or_default());
        cutoffs.iter().any(|cutoff| cutoff.threshold.is_some()).then(|| Certificate {
            format: Certificate::FORMAT,
            version: crate::VERSION.into(),
            method: self.method,
            delta: self.options.delta,
            rule: self.rule.clone(),
            cutoffs,
            data: CertifiedData {
                name: source.name.clone(),
                sha256: source.sha256.clone(),
                seed: source.seed.clone(),
                label_columns: columns.labels,
                right: columns.right.map(|right| right.to_string()),
                group_column: columns.group,
                cluster_column: columns.cluster,
            },
            assumptions: source.assumptions.clone(),
        })
    }

    /// The command's `--json`, but for the sentences that the report adds.
    pub(crate) fn to_json(&self) -> Value {
        let absent = |tier: &Tier| {
            let summary = json!({"scope": tier, "verdict": Certification::NotApplicable, "rows": 0, "threshold": null, "cutoff": null,
                                 "approved": 0, "wrong_approved": 0, "alpha": self.options.alpha(Some(*tier))});
            (Some(*tier), summary)
        };
        let mut results: Vec<_> =
            self.results.iter().map(|result| (result.subject.tier(), self.result_json(result))).collect();
        results.extend(self.tiers().iter().flat_map(|detail| &detail.not_applicable).map(absent));
        results.sort_by_key(|(tier, _)| (tier.is_none(), *tier));
        let stresses = self.tiers().into_iter().flat_map(|detail| &detail.stresses);
        let (source, proposal) = (&self.sources[0], self.proposal.as_ref());
        json!({
            "results": results.into_iter().map(|(_, result)| result).collect::<Vec<_>>(),
            "delta": self.options.delta,
            "method": self.method,
            "label_column": source.columns.as_ref().and_then(|columns| columns.label_column()),
            "columns": source.columns,
            "rule": self.tiers().is_none().then_some(&self.rule),
            "sources": self.sources,
            "unlabelled": source.unlabelled,
            "real_rows": self.sources.iter().filter_map(|source| source.real_rows).min(),
            "rankings": self.rankings,
            "panels": if let Detail::Judges { panels, .. } = &self.detail { panels.as_ref() } else { None },
            "groups": self.groups.iter().map(|group| self.group_json(group)).collect::<Vec<_>>(),
            "robustness": stresses.map(|stress| self.stress_json(stress)).collect::<Vec<_>>(),
            "gi_floor": proposal.map(|policy| policy.safe_stop.gi_floor),
            "publish_gate": proposal.map(|policy| policy.gate.publish),
            "weights": proposal.map(|policy| policy.tree()["consensus"]["weights"].clone()),
            "dissent_gap": proposal.map(|policy| policy.consensus.dissent_gap),
            "version": crate::VERSION,
            "overrides": self.overrides,
        })
    }

    fn result_json(&self, result: &ScopeResult) -> Value {
        let at = |threshold: Score| {
            let passed = result.counts.labelled.curve.at(threshold);
            json!({"threshold": self.threshold_number(threshold), "approved": passed.approved, "wrong_approved": passed.wrong,
                   "cp95_upper": self.pointwise_bound(&result.counts, threshold), "cost": result.cost(passed, self.options.wrong_cost)})
        };
        let familiar = FAMILIAR
            .iter()
            .filter(|_| self.rule.grid() == Grid::Unit)
            .map(|value| at(Score::clamped(*value)));
        let is_whole_table = result.subject == ClaimSubject::Tier { tier: None, domain: None };
        let ranking = self.rankings.first().filter(|_| is_whole_table);
        let summary = self.summary(result);
        let more = json!({
            "delta": self.delta_each,
            "more_rows": summary.more_rows_range.map(|more| more.likely.unwrap_or(more.low)),
            "clusters": result.counts.one_each.as_ref().map(|kept| kept.cases),
            "auroc": ranking.and_then(|ranking| ranking.auroc),
            "brier": ranking.and_then(|ranking| ranking.brier),
            "current": result.current.as_ref().map(|current| self.in_force_json(current)),
            "proposed": self.in_force_json(&result.proposed),
            "approved_unfitted": result.approved_unfitted,
            "thresholds": familiar.collect::<Vec<_>>(),
            "cheapest": result.cheapest(self.options.wrong_cost).map(|step| at(step.threshold)),
            "meets_review_cap": self.options.review_cap.map(|cap| result.meets_cap(cap)),
        });
        with_fields(json!(summary), more)
    }

    fn in_force_json(&self, MeasuredBar { bar, measured, is_shown_unsafe }: &MeasuredBar) -> Value {
        let threshold = match bar {
            Bar::At(threshold) => json!(self.threshold_number(*threshold)),
            Bar::Review => json!(bar),
        };
        json!({"threshold": threshold, "rows": measured.cases, "approved": measured.passed.approved,
               "wrong_approved": measured.passed.wrong, "error_upper_95": self.limits(measured).map(|limits| limits.high),
               "reviews": measured.reviews, "shown_unsafe": is_shown_unsafe})
    }

    fn group_json(&self, group: &GroupResult) -> Value {
        let (measured, limits) = (&group.measured, self.limits(&group.measured));
        json!({"group": group.name, "scope": ClaimSubject::Tier { tier: group.tier, domain: None }.to_string(),
               "rows": measured.cases, "approved": measured.passed.approved, "wrong_approved": measured.passed.wrong,
               "error_lower_95": limits.map(|limits| limits.low), "error_upper_95": limits.map(|limits| limits.high),
               "shown_above_alpha": self.is_flagged(group)})
    }

    fn stress_json(&self, stress: &Stress) -> Value {
        let scopes = self.results.iter().zip(&stress.scopes).map(|(result, measured)| {
            json!({"scope": result.subject.to_string(), "error_rate": measured.passed.error_rate(),
                   "standing": measured.tested.standing(result.alpha)})
        });
        json!({"world": stress.name, "results": scopes.collect::<Vec<_>>()})
    }
}

/// A JSON object with more fields.
pub(crate) fn with_fields(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}
