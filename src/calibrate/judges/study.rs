//! A table whose rows have been scored by one rule, and the figures of its result.

use super::choose_rule::ChosenRule;
use super::part::{ScoredRows, TablePart};
use crate::calibrate::calibration::Calibration;
use crate::calibrate::claim::Conclusion;
use crate::calibrate::options::Options;
use crate::calibrate::proposal::{Choice, lower_unsafe_gates, propose};
use crate::calibrate::result::{
    Detail, GroupResult, MeasuredBar, Provenance, Ranking, ScopeResult, chosen_alpha,
};
use crate::calibrate::sample::SampledTable;
use crate::calibrate::scored::{Ranked, ScoredRow};
use crate::calibrate::subject::{self, ClaimSubject};
use crate::certificate::{Combiner, Grid, PanelStudy, ScoringRule, coarse_values};
use crate::error::Result;
use crate::policy::{Bar, Policy};
use crate::protocol::{Score, Tier};
use crate::scenario::Scenario;
use itertools::Itertools;
use rayon::prelude::*;

pub(super) struct JudgeStudy<'a> {
    options: &'a Options,
    rule: ScoringRule,
    /// Set if the rule is a policy's, for one of its tiers.
    tier: Option<Tier>,
    pub rows: ScoredRows,
    /// Holds the thresholds in use, if the user has any.
    current: Option<Policy>,
    provenance: Provenance,
    pub joint: Ranking,
    pub are_top_scores_merged: bool,
    /// Each judge alone, if there are several.
    alone: Vec<Ranking>,
    panels: Option<PanelStudy>,
    coarse_values: Option<Vec<Score>>,
}

fn scored_rows(scores: Vec<Option<Score>>, truth: &[Option<bool>]) -> Vec<ScoredRow> {
    scores.into_iter().zip(truth).map(|(score, truth)| ScoredRow::new(score, *truth)).collect()
}

/// Whether the strictest threshold holds a twentieth of the rows, with many different values among them.
fn are_top_scores_merged(values: &[f64], scored: &[ScoredRow], grid: Grid) -> bool {
    const VALUES_MIN: usize = 10;
    let Some(top) = scored.iter().max().and_then(|best| best.score()).map(|score| grid.floor(score)) else {
        return false;
    };
    let at_top = scored.iter().zip(values).filter(|(row, _)| row.score() >= Some(top));
    at_top.clone().count() * 20 >= scored.len()
        && at_top.map(|(_, value)| value.to_bits()).unique().nth(VALUES_MIN).is_some()
}

fn ranking(rule: &ScoringRule, rows: &Ranked) -> Ranking {
    let judge = rule.judges().iter().exactly_one().ok().filter(|_| *rule.combiner() == Combiner::Mean);
    Ranking { judge: judge.cloned(), ..Ranking::of(rule.describe(), rows, rule.grid()) }
}

impl<'a> JudgeStudy<'a> {
    /// Also returns all the rows that may certify, as one part.
    pub fn new(
        mut sample: SampledTable,
        chosen: ChosenRule,
        options: &'a Options,
        current: Option<Policy>,
    ) -> Result<(Self, TablePart)> {
        let ChosenRule { rule, tier, columns, is_fitting, panels } = chosen;
        let mut provenance = sample.provenance();
        if is_fitting.is_some() {
            provenance.assumptions.push("The judges' weights were fitted on a quarter of the table, and only the other rows certify them.".into());
        }
        // Past this point only clusters need a row's content, to draw their rows by. A large table is mostly that.
        let needs_content = sample.table.cluster.is_some();
        sample.table.ids.take_if(|_| !needs_content);
        let (values, truth) = (&sample.table.scores, &sample.table.truth);
        let certifying =
            || (0..truth.len()).filter(|row| is_fitting.as_ref().is_none_or(|is_fitting| !is_fitting[*row]));

        let mut alone = Vec::new();
        for (judge, column) in sample.judges.iter().zip(values).filter(|_| values.len() > 1) {
            let own = ScoringRule::new(vec![judge.clone()], Combiner::Mean)?;
            let rows = scored_rows(own.scores(std::slice::from_ref(column)), truth);
            alone.push(ranking(&own, &Ranked::new(certifying().map(|row| rows[row]).collect())));
        }
        let kept = (columns.len() < values.len())
            .then(|| columns.iter().map(|place| values[*place].clone()).collect_vec());
        let scored = scored_rows(rule.scores_at(kept.as_ref().unwrap_or(values), tier, |_| None), truth);
        let are_top_scores_merged =
            values.len() == 1 && are_top_scores_merged(&values[0], &scored, rule.grid());
        let certifying = certifying().map(|row| row as u32).collect();
        if !needs_content {
            sample.table.scores.clear();
        }

        let rows = ScoredRows { sample, scored, certifying, grid: rule.grid() };
        let whole = rows.part(&rows.certifying);
        let (joint, coarse_values) = (
            ranking(&rule, &whole.rows),
            coarse_values(whole.rows.rows().iter().filter_map(|row| row.score())),
        );
        Ok((
            Self {
                options,
                rule,
                tier,
                rows,
                current,
                provenance,
                joint,
                are_top_scores_merged,
                alone,
                panels,
                coarse_values,
            },
            whole,
        ))
    }

    /// The whole table or, with thresholds by domain, each domain.
    pub fn scopes(&self, whole: TablePart) -> Result<Vec<(ClaimSubject, TablePart)>> {
        let subject = |domain| ClaimSubject::Tier { tier: self.tier, domain };
        if !self.options.per_domain {
            return Ok(vec![(subject(None), whole)]);
        }
        let sample = &self.rows.sample;
        let groups = sample.domains()?.into_iter().zip(sample.by_group(&self.rows.certifying));
        let domains = groups.into_group_map().into_iter().sorted().collect_vec();
        subject::require_few(domains.len())?;
        let parts = domains
            .into_par_iter()
            .map(|(domain, rows)| (subject(Some(domain)), self.rows.part(&rows.concat())));
        Ok(parts.filter(|(_, part)| part.counts.all.cases > 0).collect())
    }

    pub fn result(
        &self,
        subject: &ClaimSubject,
        part: &TablePart,
        alpha: f64,
        conclusion: Conclusion,
    ) -> ScopeResult {
        let in_force = |bar: Bar| {
            let measured = self.rows.measured(part, bar);
            MeasuredBar {
                bar,
                is_shown_unsafe: measured.tested.shows_above(alpha, self.options.delta),
                measured,
            }
        };
        let current = self.current.as_ref().map(|policy| in_force(subject.bar(policy)));
        let kept = current.filter(|current| !current.is_shown_unsafe && !self.options.per_domain);
        let proposed = match (Choice::of(&conclusion, kept.is_some()), kept) {
            (Choice::Certified(threshold), _) => in_force(Bar::At(threshold)),
            (Choice::Keep, Some(kept)) => kept,
            _ => in_force(Bar::Review),
        };
        ScopeResult {
            subject: subject.clone(),
            alpha,
            conclusion,
            smallest_alpha: None,
            counts: part.counts.clone(),
            current,
            proposed,
            approved_unfitted: None,
        }
    }

    fn groups(&self, chosen: &[&ScopeResult]) -> Vec<GroupResult> {
        let sample = &self.rows.sample;
        let Some(group) = &sample.table.group else { return Vec::new() };
        let domains = sample.domains().unwrap_or_default();
        let result = |(index, rows): (usize, Vec<u32>)| {
            let own = chosen
                .iter()
                .find(|result| result.subject.domain().is_none_or(|domain| domain == domains[index]));
            let measured =
                self.rows.measured(&self.rows.part(&rows), own.map_or(Bar::Review, |own| own.proposed.bar));
            GroupResult { name: group.names[index].clone(), tier: None, alpha: chosen[0].alpha, measured }
        };
        sample.by_group(&self.rows.certifying).into_par_iter().enumerate().map(result).collect()
    }

    /// A policy in which every tier approves what the results do, wherever GI is this score.
    fn proposal(&self, chosen: &[&ScopeResult], setting: &Scenario) -> (Policy, Vec<String>) {
        let mut base = self.current.as_ref().unwrap_or(setting.policy()).clone();
        match self.tier {
            // A request that falls to another tier is outside this one's claim.
            Some(_) => base.hardening.review_downgrade = true,
            // A discount would approve scores under the threshold.
            None => base.consensus.degraded_discount = Score::ZERO,
        }
        base.tiers.values_mut().for_each(|rules| rules.domains.0.clear());
        let everything = ClaimSubject::Tier { tier: self.tier, domain: None };
        let choices = chosen.iter().map(|result| {
            (&result.subject, Choice::of(&result.conclusion, result.proposed.bar != Bar::Review))
        });
        let (mut proposal, mut notes) =
            propose(&base, [(&everything, Choice::Review)].into_iter().chain(choices));
        notes.extend(lower_unsafe_gates(&mut proposal, chosen, self.options.delta));
        (proposal, notes)
    }

    pub fn finish(self, results: Vec<ScopeResult>, setting: &Scenario, delta_each: f64) -> Calibration {
        let alpha = chosen_alpha(&results);
        let chosen = results.iter().filter(|result| result.alpha == alpha).collect_vec();
        let groups = self.groups(&chosen);
        let (proposal, policy_notes) =
            (self.rule.grid() == Grid::Unit).then(|| self.proposal(&chosen, setting)).unzip();
        let policy_notes = policy_notes.unwrap_or_default();
        let unit = self.rows.sample.unit;
        Calibration {
            options: self.options.clone(),
            unit,
            method: unit.method(),
            delta_each,
            sources: vec![self.provenance],
            rule: self.rule,
            results,
            groups,
            rankings: [vec![self.joint], self.alone].concat(),
            proposal,
            notes: Vec::new(),
            overrides: setting.overrides(),
            command: None,
            inputs: setting.files(),
            detail: Detail::Judges { panels: self.panels, coarse_values: self.coarse_values, policy_notes },
        }
    }
}
