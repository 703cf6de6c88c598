//! How the judges' scores become one. Whatever is fitted or chosen here sees the fitting rows only.

use crate::calibrate::options::{Combine, Judging};
use crate::calibrate::sample::SampledTable;
use crate::certificate::{Combiner, Logistic, PanelStudy, ScoringRule, study_panels};
use crate::error::{Error, Result};
use crate::protocol::Tier;
use itertools::Itertools;

/// One unit in this many is set aside for fitting.
const FITTING_ONE_IN: u64 = 4;

pub(super) struct ChosenRule {
    pub rule: ScoringRule,
    /// Set if the rule is a policy's, for one of its tiers.
    pub tier: Option<Tier>,
    /// The table's score columns that the rule reads.
    pub columns: Vec<usize>,
    /// For each row, whether the rule was fitted on it. `None` if nothing was fitted.
    pub is_fitting: Option<Vec<bool>>,
    pub panels: Option<PanelStudy>,
}

impl ChosenRule {
    /// A rule that reads every score column and was fitted on none of the labels.
    pub fn fixed(rule: ScoringRule, sample: &SampledTable) -> Self {
        Self { rule, tier: None, columns: (0..sample.judges.len()).collect(), is_fitting: None, panels: None }
    }
}

pub(super) fn choose_rule(sample: &SampledTable, judging: &Judging, alpha: f64) -> Result<ChosenRule> {
    let (judges, values) = (&sample.judges, &sample.table.scores);
    check(judging, judges.len())?;
    let fixed =
        |combiner| ScoringRule::new(judges.clone(), combiner).map(|rule| ChosenRule::fixed(rule, sample));
    let Some(combine) = judging.combine else { return fixed(Combiner::Mean) };

    let is_fitting = sample.fitting_rows(FITTING_ONE_IN);
    let fitting = sample.table.labelled().filter(|(row, _)| is_fitting[*row]).collect_vec();
    // The study only advises, so a table that is too small for it still gets its threshold.
    let panels = (judges.len() > 1)
        .then(|| study_panels(judges, values, &fitting, alpha, &judging.prices).ok())
        .flatten();
    let chosen = match combine {
        Combine::Mean => fixed(Combiner::Mean)?,
        Combine::Min => fixed(Combiner::Min)?,
        Combine::Logistic => {
            let whole = Logistic::fit(judges, values, &fitting)?;
            let (columns, model) = match judging.keep.filter(|keep| *keep < judges.len()) {
                None => ((0..judges.len()).collect(), whole),
                Some(keep) => {
                    let best =
                        panels.iter().flat_map(|study| &study.best).find(|panel| panel.places.len() == keep);
                    let places = &best
                        .ok_or_else(|| {
                            Error::new(format!("panels of {keep} judges are too many to search"))
                                .fix("keep 8 or fewer")
                        })?
                        .places;
                    let members = places.iter().map(|place| judges[*place].clone()).collect_vec();
                    let their_values = places.iter().map(|place| values[*place].clone()).collect_vec();
                    (places.clone(), Logistic::fit(&members, &their_values, &fitting)?)
                }
            };
            let members = columns.iter().map(|place| judges[*place].clone()).collect();
            let rule = ScoringRule::new(members, Combiner::Logistic(model))?;
            ChosenRule { rule, tier: None, columns, is_fitting: Some(is_fitting), panels: None }
        }
    };
    Ok(ChosenRule { panels, ..chosen })
}

fn check(judging: &Judging, judges: usize) -> Result<()> {
    let refuse = |cause: &str, fix: &str| Err(Error::new(cause).fix(fix));
    let is_logistic = judging.combine == Some(Combine::Logistic);
    if judges > 1 && judging.combine.is_none() {
        return refuse(
            "there are several judges",
            "say how their scores become one, with --combine logistic, mean or min",
        );
    }
    if judges == 1 && (judging.combine.is_some() && !is_logistic || !judging.prices.is_empty()) {
        return refuse(
            "there is only one judge, so --combine and --price have no effect",
            "leave them out, or name more judges with --score",
        );
    }
    if !judging.prices.is_empty() && judging.prices.len() != judges {
        return refuse(
            &format!("there are {judges} judges, and each needs one price"),
            "give them in the order of --score",
        );
    }
    if judging.prices.iter().any(|price| !(0.0..1e15).contains(price)) {
        return refuse("a price must be a number of 0 or more", "give them in the order of --score");
    }
    if is_logistic && judging.threshold.is_some() {
        return refuse(
            "the fitted score is new, so no --threshold can be in use on it",
            "leave it out, or use --combine mean or min",
        );
    }
    match judging.keep {
        Some(_) if !is_logistic => {
            refuse("--keep chooses judges by a fitted model", "add --combine logistic")
        }
        Some(keep) if !(1..=judges).contains(&keep) => {
            refuse(&format!("--keep must be from 1 to {judges}"), "it is the number of judges to keep")
        }
        _ => Ok(()),
    }
}
