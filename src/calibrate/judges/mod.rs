//! A threshold for judges' scores as they are, with no tiers and no other rule.

mod choose_rule;
mod part;

use super::claim::{Claim, Conclusion, Doubt};
use super::options::{Judging, Options, ScoredTable};
use super::proposal::{Choice, propose};
use super::result::{
    Calibration, Detail, GroupResult, InForce, Provenance, Ranking, ScopeResult, chosen_alpha,
};
use super::sample::SampledTable;
use super::scored::{Ranked, ScoredRow};
use super::subject::{self, Subject};
use crate::certificate::{Combiner, Grid, Method, ScoringRule};
use crate::error::{Error, Result};
use crate::job::Watch;
use crate::policy::{Bar, Policy};
use crate::protocol::{Score, Tier};
use crate::scenario::Scenario;
use choose_rule::{ChosenRule, choose_rule};
use itertools::Itertools;
use part::{Part, ScoredRows};
use rayon::prelude::*;

pub(super) fn calibrate(
    given: &ScoredTable,
    judging: &Judging,
    options: &Options,
    watch: &Watch,
) -> Result<Calibration> {
    let alphas = alphas(options)?;
    let sample = SampledTable::read(given, watch)?;
    let chosen = choose_rule(&sample, judging, alphas[0]).map_err(|error| error.in_file(&sample.name))?;
    let current = current_policy(&given.setting, &chosen.rule, judging, options)?;
    let study = JudgeStudy::new(sample, chosen, options, current)?;
    let scopes = study.scopes()?;
    let delta_each = options.delta / (scopes.len() * alphas.len()) as f64;
    let label_clump = study.rows.sample.label_clump();
    let result = |(alpha, (subject, part)): (f64, &(Subject, Part))| {
        let claim = Claim { basis: study.rows.basis(part, alpha), alpha, delta: delta_each };
        let (conclusion, smallest_alpha) = match part.counts.doubt(label_clump, scopes.len()) {
            Some(doubt) => (Conclusion::Withheld(doubt), None),
            None => match claim.conclusion() {
                certified @ Conclusion::Certified(_) => (certified, claim.smallest_alpha()),
                _ if study.joint.backwards => (Conclusion::Withheld(Doubt::Backwards), None),
                other => (other, claim.smallest_alpha()),
            },
        };
        ScopeResult { smallest_alpha, ..study.result(subject, part, alpha, conclusion) }
    };
    let results =
        alphas.iter().copied().cartesian_product(&scopes).collect_vec().into_par_iter().map(result).collect();
    drop(scopes);
    Ok(study.finish(results, &given.setting, delta_each))
}

/// What a method other than the ladder found, for the same report and certificate.
pub(crate) struct Elsewhere {
    /// Its truth holds only labels that are an even sample of the rows at or over the threshold.
    pub sample: SampledTable,
    pub rule: ScoringRule,
    /// Set if the rule is a policy's.
    pub tier: Option<Tier>,
    pub alpha: f64,
    pub delta: f64,
    pub conclusion: Conclusion,
    pub method: Method,
    /// In place of the table's own.
    pub assumptions: Vec<String>,
}

/// The result for one score, or a panel, that was certified by another method.
pub(crate) fn certified_elsewhere(found: Elsewhere, setting: &Scenario) -> Result<Calibration> {
    let options = Options { alphas: vec![(None, found.alpha)], delta: found.delta, ..Options::default() };
    let chosen = ChosenRule { tier: found.tier, ..ChosenRule::fixed(found.rule, &found.sample) };
    let study = JudgeStudy::new(found.sample, chosen, &options, None)?;
    let (subject, part) = &study.scopes()?[0];
    let results = vec![study.result(subject, part, found.alpha, found.conclusion)];
    let mut calibration = study.finish(results, setting, found.delta);
    calibration.sources[0].assumptions = found.assumptions;
    Ok(Calibration { method: found.method, ..calibration })
}

fn alphas(options: &Options) -> Result<Vec<f64>> {
    let refuse =
        |option: &str, fix: &str| Err(Error::new(format!("{option} does not apply to --score")).fix(fix));
    if options.fit_weights {
        return refuse("--fit-weights", "to weigh several judges, use --combine logistic");
    }
    if options.publish_alpha.is_some() {
        return refuse("--publish-alpha", "it needs a scenario, to draw fresh cases from");
    }
    if let Some(tier) = options.alphas.iter().find_map(|(tier, _)| *tier) {
        return Err(Error::new(format!("a score has no tiers, so --alpha cannot name {tier}"))
            .fix("give the number alone"));
    }
    let given =
        options.alphas.iter().map(|(_, alpha)| *alpha).unique_by(|alpha| alpha.to_bits()).collect_vec();
    Ok(if given.is_empty() { vec![options.alpha(None)] } else { given })
}

/// A policy that holds the thresholds in use, if the user chose any: with `--threshold`, or in their policy.
fn current_policy(
    setting: &Scenario,
    rule: &ScoringRule,
    judging: &Judging,
    options: &Options,
) -> Result<Option<Policy>> {
    let mut policy = setting.policy().clone();
    if !options.per_domain {
        subject::require_no_domains(&policy)?;
    }
    if let Some(cutoff) = judging.threshold {
        let bar = Bar::At(rule.threshold(cutoff).map_err(|error| error.at("--threshold"))?);
        for rules in policy.tiers.values_mut() {
            rules.threshold = bar;
            rules.domains.0.clear();
        }
        return Ok(Some(policy));
    }
    let is_chosen = subject::is_set_for_one_score(&policy);
    Ok((is_chosen && rule.grid() == Grid::Unit && !matches!(rule.combiner(), Combiner::Logistic(_)))
        .then_some(policy))
}

/// A table whose rows have been scored by the rule.
struct JudgeStudy<'a> {
    options: &'a Options,
    rule: ScoringRule,
    /// Set if the rule is a policy's, for one of its tiers.
    tier: Option<Tier>,
    rows: ScoredRows,
    /// The rows that may certify, which leaves out those that the rule was fitted on.
    certifying: Vec<u32>,
    current: Option<Policy>,
    provenance: Provenance,
    joint: Ranking,
    /// Each judge alone, if there are several.
    alone: Vec<Ranking>,
    detail: Detail,
}

impl<'a> JudgeStudy<'a> {
    fn new(
        mut sample: SampledTable,
        chosen: ChosenRule,
        options: &'a Options,
        current: Option<Policy>,
    ) -> Result<Self> {
        let ChosenRule { rule, tier, columns, is_fitting, panels } = chosen;
        let mut provenance = sample.provenance();
        let certifies = |row: &u32| is_fitting.as_ref().is_none_or(|is_fitting| !is_fitting[*row as usize]);
        if is_fitting.is_some() {
            provenance.assumptions.push("The judges' weights were fitted on a quarter of the table, and only the other rows certify them.".into());
        }
        if sample.table.cluster.is_none() {
            sample.table.ids = None;
        }
        let score_all = |rule: &ScoringRule, columns: &[Vec<f64>]| -> Vec<_> {
            let scores = rule.scores_at(columns, tier, |_| None).into_iter().zip(&sample.table.truth);
            scores.map(|(score, truth)| ScoredRow::new(score, *truth)).collect()
        };
        let rank = |name: String, rule: &ScoringRule, rows: &[ScoredRow]| {
            let certifying = (0..rows.len() as u32).filter(certifies).map(|row| rows[row as usize]);
            let ranked = Ranked::new(certifying.collect());
            let judge = rule
                .judges()
                .iter()
                .exactly_one()
                .ok()
                .filter(|_| *rule.combiner() == Combiner::Mean)
                .cloned();
            (Ranking { judge, ..Ranking::of(name, &ranked, rule.grid()) }, ranked)
        };
        let mut alone = Vec::new();
        for (judge, column) in
            sample.judges.iter().zip(&sample.table.scores).filter(|_| sample.judges.len() > 1)
        {
            let own = ScoringRule::new(vec![judge.clone()], Combiner::Mean)?;
            alone.push(rank(judge.column.clone(), &own, &score_all(&own, std::slice::from_ref(column))).0);
        }
        let scored = match columns.len() == sample.judges.len() {
            true => score_all(&rule, &sample.table.scores),
            false => score_all(
                &rule,
                &columns.iter().map(|place| sample.table.scores[*place].clone()).collect_vec(),
            ),
        };
        // Only clusters still need the table's content, to draw their rows by.
        if sample.table.cluster.is_none() {
            sample.table.scores.clear();
        }
        let (joint, ranked) = rank(rule.describe(), &rule, &scored);
        Ok(Self {
            options,
            certifying: (0..scored.len() as u32).filter(certifies).collect(),
            rows: ScoredRows { sample, scored, grid: rule.grid() },
            rule,
            current,
            provenance,
            joint,
            alone,
            tier,
            detail: Detail::Judges { panels, coarse_values: ranked.coarse_values() },
        })
    }

    /// The whole table or, with thresholds by domain, each domain that has a labelled row.
    fn scopes(&self) -> Result<Vec<(Subject, Part)>> {
        let subject = |domain| Subject::Tier { tier: self.tier, domain };
        if !self.options.per_domain {
            return Ok(vec![(subject(None), self.rows.part(&self.certifying))]);
        }
        let groups = self.rows.sample.domains()?.into_iter().zip(self.rows.sample.by_group(&self.certifying));
        let domains = groups.into_group_map().into_iter().sorted().collect_vec();
        subject::require_few(domains.len())?;
        let parts = domains
            .into_par_iter()
            .map(|(domain, rows)| (subject(Some(domain)), self.rows.part(&rows.concat())));
        let scopes: Vec<_> = parts.filter(|(_, part)| part.counts.labelled.cases > 0).collect();
        if scopes.is_empty() {
            return Err(Error::new("every labelled row was set aside for fitting").fix("label more rows"));
        }
        Ok(scopes)
    }

    fn result(&self, subject: &Subject, part: &Part, alpha: f64, conclusion: Conclusion) -> ScopeResult {
        let in_force = |bar: Bar| {
            let measured = self.rows.measured(part, bar);
            InForce { bar, is_shown_unsafe: measured.tested.shows_above(alpha, self.options.delta), measured }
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
        sample.by_group(&self.certifying).into_par_iter().enumerate().map(result).collect()
    }

    /// A policy in which every tier approves what the results do, wherever GI is this score.
    fn proposal(&self, chosen: &[&ScopeResult], setting: &Scenario) -> Policy {
        let mut base = setting.policy().clone();
        match self.tier {
            // A request that falls to another tier is outside this one's claim.
            Some(_) => base.hardening.review_downgrade = true,
            // A discount would approve scores under the threshold.
            None => base.consensus.degraded_discount = Score::ZERO,
        }
        base.tiers.values_mut().for_each(|rules| rules.domains.0.clear());
        let everything = Subject::Tier { tier: self.tier, domain: None };
        let choices = chosen.iter().map(|result| {
            (&result.subject, result.proposed.bar.score().map_or(Choice::Review, Choice::Certified))
        });
        propose(&base, [(&everything, Choice::Review)].into_iter().chain(choices)).0
    }

    fn finish(self, results: Vec<ScopeResult>, setting: &Scenario, delta_each: f64) -> Calibration {
        let alpha = chosen_alpha(&results);
        let chosen = results.iter().filter(|result| result.alpha == alpha).collect_vec();
        let groups = self.groups(&chosen);
        let proposal = (self.rule.grid() == Grid::Unit).then(|| self.proposal(&chosen, setting));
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
            detail: self.detail,
        }
    }
}
