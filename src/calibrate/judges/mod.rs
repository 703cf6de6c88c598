//! A threshold for judges' scores as they are, with no tiers and no other rule.

mod choose_rule;
mod part;
mod study;

use super::calibration::Calibration;
use super::claim::{Claim, Conclusion, Doubt};
use super::options::{Judging, Options, ScoredTable};
use super::result::ScopeResult;
use super::sample::SampledTable;
use super::subject::{self, ClaimSubject};
use crate::certificate::{Combiner, Grid, Method, ScoringRule};
use crate::error::{Error, Result};
use crate::job::Watch;
use crate::policy::{Bar, Policy};
use crate::protocol::Tier;
use crate::scenario::Scenario;
use choose_rule::{ChosenRule, choose_rule};
use itertools::Itertools;
use part::TablePart;
use rayon::prelude::*;
use study::JudgeStudy;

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
    let labelling = sample.labelling(options.per_domain);
    let (study, whole) = JudgeStudy::new(sample, chosen, options, current)?;
    if whole.counts.labelled.cases == 0 {
        return Err(Error::new("every labelled row was set aside for fitting").fix("label more rows"));
    }
    let (labels, wrong) = (whole.counts.labelled.cases, whole.counts.wrong_cases);
    let labelling = labelling.with_totals(labels - wrong, wrong, whole.counts.all.cases - labels);
    let scopes = study.scopes(whole)?;
    let delta_each = options.delta / (scopes.len() * alphas.len()) as f64;
    let result = |(alpha, (subject, part)): (f64, &(ClaimSubject, TablePart))| {
        let claim = Claim { basis: study.rows.basis(part, alpha), alpha, delta: delta_each };
        let (conclusion, smallest_alpha) = match part.counts.doubt(&labelling, scopes.len()) {
            Some(doubt) => (Conclusion::Withheld(doubt), None),
            None if part.counts.tested().cases == 0 => (claim.with_no_labels(), None),
            None => match claim.conclusion() {
                certified @ Conclusion::Certified(_) => (certified, claim.smallest_alpha()),
                _ if study.joint.backwards => (Conclusion::Withheld(Doubt::Backwards), None),
                Conclusion::Unattainable if study.are_top_scores_merged => {
                    (Conclusion::Withheld(Doubt::TopScoresMerged), None)
                }
                other => (other, claim.smallest_alpha()),
            },
        };
        ScopeResult { smallest_alpha, ..study.result(subject, part, alpha, conclusion) }
    };
    let results =
        alphas.iter().copied().cartesian_product(&scopes).collect_vec().into_par_iter().map(result).collect();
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
    let (study, whole) = JudgeStudy::new(found.sample, chosen, &options, None)?;
    let (subject, part) = &study.scopes(whole)?[0];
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
