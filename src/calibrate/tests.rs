//! The guarantee of the whole job, on tables that are drawn from worlds whose truth is known.

use super::known_truth::{ALPHA, DELTA, Draws, is_within_delta};
use super::*;
use crate::certificate::decide_at;
use crate::protocol::{Case, Name, Tier};
use crate::table::{Columns, Input};
use crate::{Guard, fit};
use rayon::prelude::*;

const ENGINES: [&str; 5] = ["claude", "openai", "antigravity", "deepseek", "echo"];

fn options() -> Options {
    Options { alphas: vec![(None, ALPHA)], delta: DELTA, ..Options::default() }
}

fn table(csv: String, scores: &[&str]) -> ScoredTable {
    let columns =
        Columns { scores: scores.iter().map(|name| (*name).into()).collect(), ..Columns::default() };
    ScoredTable::new(Input::bytes("drawn.csv", csv), columns)
}

fn threshold(table: ScoredTable) -> Option<f64> {
    let cases = Cases::Judges(Box::new(table), Judging::default());
    calibrate(&cases, &options(), &Watch::default()).unwrap().summaries()[0].threshold
}

/// One cluster in ten has 30 rows, which share a score and are never wrong. The others are single rows that are
/// wrong with chance 0.44 (1 - score). With clusters weighted alike the true rate is 0.198 (1 - t).
#[test]
fn with_uneven_clusters_the_guarantee_holds_for_clusters_weighted_alike() {
    let trials = 100;
    let thresholds = |trial| {
        let (mut draws, mut csv) = (Draws::new(trial), String::from("prompt,score,correct\n"));
        for cluster in 0..600 {
            let (score, is_large) = (draws.uniform(), draws.uniform() < 0.1);
            let right = is_large || draws.uniform() >= 0.44 * (1.0 - score);
            csv += &format!("p{cluster},{score:.4},{right}\n").repeat(if is_large { 30 } else { 1 });
        }
        let (by_rows, mut by_clusters) = (table(csv.clone(), &["score"]), table(csv, &["score"]));
        by_clusters.columns.cluster = Some("prompt".into());
        [by_clusters, by_rows].map(threshold)
    };
    let found: Vec<_> = (0..trials).into_par_iter().map(thresholds).collect();
    let certified = |method: usize| found.iter().filter_map(move |each| each[method]);
    let holds =
        |method| is_within_delta(certified(method).filter(|at| 0.198 * (1.0 - at) > ALPHA).count(), trials);
    assert!(certified(0).count() > 80);
    assert_eq!([holds(0), holds(1)], [true, false]);
}

#[test]
fn labels_with_known_chances_are_thinned_to_a_sample_on_which_the_guarantee_holds() {
    let trials = 60;
    let thresholds = |trial| {
        let (mut draws, mut csv) = (Draws::new(trial), String::from("score,chance,correct\n"));
        for _ in 0..3000 {
            let score = draws.uniform();
            let (chance, right) =
                (if score > 0.7 { 1.0 } else { 0.2 }, draws.uniform() >= 0.4 * (1.0 - score));
            let label = if draws.uniform() < chance { right.to_string() } else { String::new() };
            csv += &format!("{score:.4},{chance},{label}\n");
        }
        let as_they_are = table(csv, &["score"]);
        [ScoredTable { label_chance: Some("chance".into()), ..as_they_are.clone() }, as_they_are]
            .map(threshold)
    };
    let found: Vec<_> = (0..trials).into_par_iter().map(thresholds).collect();
    assert!(found.iter().all(|[_, as_they_are]| as_they_are.is_none()));
    let thinned = found.iter().filter_map(|[thinned, _]| *thinned);
    assert!(thinned.clone().count() > 50);
    assert!(is_within_delta(thinned.filter(|at| *at < 0.5).count(), trials));
}

/// A task for five engines, in one of three domains.
struct Task {
    domain: &'static str,
    scores: [Option<f64>; 5],
    right: bool,
}

impl Task {
    /// When three engines are down together, the answer is mostly wrong, and the other two pass it regardless.
    /// The domain `rare` is as bad, and seldom occurs.
    fn draw(draws: &mut Draws) -> Self {
        let (quality, is_outage) = (draws.uniform(), draws.uniform() < 0.04);
        let (domain, wrong_chance) = match draws.uniform() {
            ..0.001 => ("rare", 0.8),
            ..0.5 => ("law", if quality > 0.4 { 0.005 } else { 0.6 }),
            _ => ("", if quality > 0.4 { 0.005 } else { 0.5 }),
        };
        let scores = std::array::from_fn(|engine| match is_outage {
            true => (engine < 2).then_some(0.72),
            false => Some(((0.47 + 0.5 * quality + 0.03 * draws.uniform()) * 1e4).round() / 1e4),
        });
        Self { domain, scores, right: draws.uniform() >= if is_outage { 0.8 } else { wrong_chance } }
    }

    fn table(trial: u64, rows: usize) -> ScoredTable {
        let mut draws = Draws::new(trial);
        let line = |_| {
            let Self { domain, scores, right } = Self::draw(&mut draws);
            let scores = scores.map(|score| score.map(|score| score.to_string()).unwrap_or_default());
            format!("{domain},{},{right}\n", scores.join(","))
        };
        table(format!("topic,{},correct\n{}", ENGINES.join(","), (0..rows).map(line).join("")), &ENGINES)
    }

    fn case(&self) -> Case<'static> {
        let mut case =
            Case { domain: Some(self.domain).filter(|domain| !domain.is_empty()), ..Case::NEUTRAL };
        case.engines
            .values_mut()
            .zip(self.scores)
            .for_each(|(answer, score)| *answer = score.map(crate::Score::clamped));
        case
    }
}

fn population() -> Vec<Task> {
    let mut draws = Draws::new(u64::MAX);
    (0..20_000).map(|_| Task::draw(&mut draws)).collect()
}

/// Whether more than alpha is wrong among the tasks that a policy approves when they are sent to this tier.
fn is_unsafe<'a>(policy: &crate::Policy, tier: Tier, tasks: impl Iterator<Item = &'a Task>) -> bool {
    let approved = tasks.filter(|task| decide_at(policy, &task.case(), tier).is_approved()).collect_vec();
    approved.iter().filter(|task| !task.right).count() as f64 > ALPHA * approved.len() as f64
}

fn engine_names() -> Vec<String> {
    ENGINES.map(String::from).into()
}

#[test]
fn the_whole_proposed_policy_holds_for_requests_that_fall_a_tier_and_for_domains_that_were_not_seen() {
    let (trials, population) = (20, population());
    let propose = |trial| {
        let mut table = Task::table(trial, 3000);
        table.columns.group = Some("topic".into());
        let (cases, options) =
            (Cases::Engines(Box::new(table), engine_names()), Options { per_domain: true, ..options() });
        calibrate(&cases, &options, &Watch::default()).unwrap().proposal.unwrap()
    };
    let proposals: Vec<_> = (0..trials).into_par_iter().map(propose).collect();
    let fails = |policy: &&crate::Policy| {
        let mut scopes = itertools::iproduct!(Tier::ALL, ["", "law", "rare"]);
        scopes.any(|(tier, domain)| {
            is_unsafe(policy, *tier, population.iter().filter(|task| task.domain == domain))
        })
    };
    assert!(is_within_delta(proposals.par_iter().filter(fails).count(), trials));

    let sure = |domain| Task { domain, scores: [Some(0.99); 5], right: true };
    let approves = |domain| {
        proposals
            .iter()
            .filter(|policy| decide_at(policy, &sure(domain).case(), Tier::Full).is_approved())
            .count()
    };
    assert!(approves("") >= 15 && approves("law") >= 15);
    assert_eq!(approves("unseen"), 0);

    let mut with_falls = proposals.clone();
    with_falls.iter_mut().for_each(|policy| policy.hardening.review_downgrade = false);
    assert!(!is_within_delta(with_falls.par_iter().filter(fails).count(), trials));
}

#[test]
fn a_scenario_that_was_fitted_to_200_rows_certifies_no_more_than_they_do() {
    let (trials, population, watch) = (20, population(), Watch::default());
    let fails = |trial: u64| {
        let folder = tempfile::tempdir().unwrap();
        let (table, file) = (Task::table(trial, 200), folder.path().join("fitted.toml"));
        let fitting = fit::Options { engines: engine_names(), alpha: None, file: file.clone() };
        // Some draws have too few wrong answers to fit.
        fit::fit(&table, &fitting, &watch).ok()?.write(&Guard::default()).unwrap();
        let scenario = Scenario::load(&file).unwrap();
        let scenario = scenario
            .with_values([("decisions", 12_000.into()), ("workload.steps_per_run", 1.into())])
            .unwrap();
        let mut unaware = scenario.clone();
        unaware.spec.mocks.fitted = None;
        let on = |cases| calibrate(&cases, &options(), &watch).unwrap();
        let (fitted, own) =
            (on(Cases::Scenarios(vec![scenario])), on(Cases::Engines(Box::new(table), engine_names())));
        for (fitted, own) in fitted.summaries().iter().zip(own.summaries()) {
            assert!(
                fitted.threshold.is_none_or(|threshold| own.threshold.is_some_and(|own| threshold >= own))
            );
        }
        Some([fitted, on(Cases::Scenarios(vec![unaware]))].map(|found| {
            let mut certified = found.claims().filter(|result| result.conclusion.threshold().is_some());
            certified.any(|result| {
                is_unsafe(found.proposal().unwrap(), result.subject.tier().unwrap(), population.iter())
            })
        }))
    };
    let found: Vec<_> = (0..trials).into_par_iter().filter_map(fails).collect();
    let holds = |method: usize| {
        is_within_delta(found.iter().filter(|fails| fails[method]).count(), found.len() as u64)
    };
    assert_eq!([holds(0), holds(1)], [true, false], "{found:?}");
}
