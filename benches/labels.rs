//! What `label`, `monitor` and `--combine logistic` buy, on real tables that are resampled so that the
//! truth is known. `REFERENCE_DIR` names the folder that holds `data/scores`.
//!
//!     cargo bench --bench labels [-- walk monitor logistic speed]
//!
//! To compare with BARGAIN, run `labels_bargain.py` first, and name its output in `BARGAIN_RESULTS`.
//! It fails if a guarantee is broken, or if a figure falls short of its target.

use dvasim::calibrate::{self, Cases, Combine, Judging, ScoredTable, calibrate};
use dvasim::certificate::{Combiner, CutoffChoice, Judge, ScoringRule};
use dvasim::label::{self, LabelPool, Shuffle, Walk, WalkSettings};
use dvasim::monitor::Detector;
use dvasim::table::{Columns, Input, Scale, Table};
use dvasim::{JobResult, Score, Watch};
use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::Deserialize;
use std::path::PathBuf;
use std::time::Instant;

const POOL_ROWS: usize = 20_000;
const DELTA: f64 = 0.05;
const DRAWS: u64 = 200;
/// Labels are given, and coverage is noted, this many at a time.
const BATCH: usize = 25;
const LABELS_MAX: usize = 1200;
const EVEN_LABELS: [usize; 15] =
    [50, 100, 150, 200, 300, 400, 600, 800, 1200, 1600, 2400, 3200, 4800, 6400, 9600];
const WINOGRANDE_JUDGES: [&str; 5] = [
    "gpt-4-0125-preview",
    "Llama-3-70B-Instruct",
    "SOLAR-10.7B-Instruct",
    "Mixtral-8x7B-Instruct",
    "gpt-3.5-turbo-0125",
];

#[derive(Deserialize)]
struct Setting {
    name: String,
    alpha: f64,
    /// With none, scores are uniform, and wrong with chance 0.3 (1 - score).
    table: Option<String>,
    #[serde(default)]
    judges: Vec<String>,
    scale: Option<(f64, f64)>,
    /// The percentages approved at 300, 600 and 1,200 labels that the method must reach, less 3 points.
    reference: Option<[f64; 3]>,
}

/// Every score that can be drawn, best first, with its chance of being wrong.
struct Population(Vec<(Score, f64)>);

/// The mean share approved, by the number of labels.
type Coverage = Vec<(usize, f64)>;

fn main() {
    let parts: [(&str, fn()); 4] =
        [("walk", walk), ("monitor", monitor), ("logistic", logistic), ("speed", speed)];
    let wanted = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect_vec();
    for (name, part) in parts {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            part();
        }
    }
}

fn table_path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("REFERENCE_DIR").expect("set REFERENCE_DIR"))
        .join("data/scores")
        .join(name)
}

fn read(name: &str, judges: &[String], scale: Scale) -> Table {
    let columns = Columns { scores: judges.to_vec(), scales: vec![scale], ..Columns::default() };
    Table::read(&Input::path(table_path(name)), &columns, &Watch::default()).unwrap()
}

fn options(alpha: f64) -> calibrate::Options {
    calibrate::Options { alphas: vec![(None, alpha)], delta: DELTA, ..Default::default() }
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = values.into_iter().collect_vec();
    values.iter().sum::<f64>() / values.len() as f64
}

fn geometric_mean(values: &[f64]) -> f64 {
    mean(values.iter().map(|value| value.ln())).exp()
}

impl Population {
    fn uniform(chance_wrong: impl Fn(f64) -> f64) -> Self {
        let scores = (0..POOL_ROWS).rev().map(|row| (row as f64 + 0.5) / POOL_ROWS as f64);
        Self(scores.map(|score| (Score::clamped(score), chance_wrong(score))).collect())
    }

    fn of(setting: &Setting) -> Self {
        let Some(name) = &setting.table else { return Self::uniform(|score| 0.3 * (1.0 - score)) };
        let scale = setting.scale.map_or(Scale::UNIT, |(low, high)| Scale::Range { low, high });
        let table = read(name, &setting.judges, scale);
        let judges = setting.judges.iter().map(|column| Judge { scale, ..Judge::new(column) }).collect();
        let scores =
            ScoringRule::new(judges, Combiner::Mean).unwrap().score_rows(&table.scores, None).unwrap();
        let rows = table.labelled().map(|(row, right)| (scores[row].unwrap(), f64::from(!right)));
        Self(rows.sorted_by_key(|(score, _)| std::cmp::Reverse(*score)).collect())
    }

    fn draw(&self, rows: usize, seed: u64) -> Vec<(Score, bool)> {
        let mut draws = ChaCha8Rng::seed_from_u64(seed);
        let row = |_| {
            let (score, chance_wrong) = self.0[draws.random_range(..self.0.len())];
            (score, !draws.random_bool(chance_wrong))
        };
        (0..rows).map(row).collect()
    }

    fn approved(&self, threshold: Score) -> &[(Score, f64)] {
        &self.0[..self.0.partition_point(|(score, _)| *score >= threshold)]
    }

    fn coverage(&self, threshold: Option<Score>) -> f64 {
        threshold.map_or(0.0, |threshold| self.approved(threshold).len() as f64 / self.0.len() as f64)
    }

    fn error_rate(&self, threshold: Score) -> f64 {
        mean(self.approved(threshold).iter().map(|(_, chance_wrong)| *chance_wrong))
    }

    fn best_coverage(&self, alpha: f64) -> f64 {
        let (mut rows, mut wrong, mut best) = (0.0, 0.0, 0.0);
        for tied in self.0.chunk_by(|a, b| a.0 == b.0) {
            rows += tied.len() as f64;
            wrong += tied.iter().map(|(_, chance_wrong)| chance_wrong).sum::<f64>();
            if wrong <= alpha * rows {
                best = rows;
            }
        }
        best / self.0.len() as f64
    }

    /// One user's coverage after each batch, and whether they could ever have stopped on an unsafe threshold.
    fn walk_once(&self, settings: WalkSettings, batch: usize, seed: u64) -> (Vec<f64>, bool) {
        let pool = self.draw(POOL_ROWS, seed);
        let scores = pool.iter().map(|(score, _)| Some(*score)).collect_vec();
        let shuffle = Shuffle::new((0..POOL_ROWS).zip(0..), seed, settings.alpha, 0);
        let rule = ScoringRule::new(vec![Judge::new("score")], Combiner::Mean).unwrap();
        let (mut walk, mut labels) = (Walk::new(&shuffle, &scores, &rule, settings), vec![None; POOL_ROWS]);
        let mut coverage = vec![0.0];
        while coverage.len() <= LABELS_MAX / batch && walk.ending(&labels).is_none() {
            walk.next_rows(&labels, batch).rows.into_iter().for_each(|row| labels[row] = Some(pool[row].1));
            coverage.push(self.coverage(walk.certified(&labels)));
        }
        coverage.resize(LABELS_MAX / batch + 1, self.coverage(walk.certified(&labels)));
        let is_unsafe =
            |test: &label::RungTest| test.passed && self.error_rate(test.threshold) > settings.alpha;
        (coverage, walk.tests(&labels).iter().any(is_unsafe))
    }

    /// The mean coverage, and the share of users who could have been misled.
    fn walk(&self, settings: WalkSettings, batch: usize, draws: u64) -> (Coverage, f64) {
        let runs: Vec<_> =
            (0..draws).into_par_iter().map(|seed| self.walk_once(settings, batch, seed)).collect();
        let at = |round: usize| (round * batch, mean(runs.iter().map(|(coverage, _)| coverage[round])));
        (
            (0..=LABELS_MAX / batch).map(at).collect(),
            mean(runs.iter().map(|(_, is_unsafe)| f64::from(*is_unsafe))),
        )
    }

    /// `calibrate` on labels that are drawn evenly, with one look at each size, until it reaches the goal.
    fn even(&self, alpha: f64, goal: f64) -> Coverage {
        let once = |labels: usize, seed: u64| {
            let rows = self.draw(labels, seed).into_iter().map(|(score, right)| format!("{score},{right}\n"));
            let table = Input::bytes("even", format!("score,correct\n{}", rows.format("")));
            let found =
                calibrate(&Cases::of_score(table, "score"), &options(alpha), &Watch::default()).unwrap();
            self.coverage(found.summaries()[0].threshold.map(Score::clamped))
        };
        let at = |labels| (labels, mean((0..DRAWS / 2).map(|seed| once(labels, seed))));
        let sizes = EVEN_LABELS.into_iter().map(at).take_while_inclusive(|(_, coverage)| *coverage < goal);
        [(0, 0.0)].into_iter().chain(sizes).collect()
    }
}

/// Where the mean coverage first reaches the goal or, if it never does, the most labels that were tried.
fn labels_to_reach(coverage: &Coverage, goal: f64) -> f64 {
    match coverage.iter().tuple_windows().find(|(_, after)| after.1 >= goal) {
        Some((before, after)) => {
            before.0 as f64 + (after.0 - before.0) as f64 * (goal - before.1) / (after.1 - before.1)
        }
        None => coverage[coverage.len() - 1].0 as f64,
    }
}

fn walk() {
    let settings: Vec<Setting> = serde_json::from_str(include_str!("labels.json")).unwrap();
    let bargain: Option<Vec<Vec<f64>>> = std::env::var_os("BARGAIN_RESULTS")
        .map(|path| serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap());
    println!(
        "| Table, alpha | Best | At 300 / 600 / 1,200 labels | Violations | Labels to half the best | In batches of 100 | Evenly | BARGAIN |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let (mut of_even, mut of_bargain) = (Vec::new(), Vec::new());
    for (index, setting @ &Setting { alpha, .. }) in settings.iter().enumerate() {
        let (population, walk) =
            (Population::of(setting), WalkSettings { alpha, delta: DELTA, ..Default::default() });
        let (best, (coverage, violations)) =
            (population.best_coverage(alpha), population.walk(walk, BATCH, DRAWS));
        let percents = [300, 600, 1200].map(|labels| 100.0 * coverage[labels / BATCH].1);
        let to_half = |coverage: &Coverage| labels_to_reach(coverage, best / 2.0);
        let (ours, even) = (to_half(&coverage), to_half(&population.even(alpha, best / 2.0)));
        let theirs =
            bargain.as_ref().map(|all| to_half(&(0..).step_by(BATCH).zip(all[index].clone()).collect()));
        println!(
            "| {}, {alpha} | {:.0}% | {:.0} | {:.1}% | {ours:.0} | {:.0} | {even:.0} | {} |",
            setting.name,
            100.0 * best,
            percents.iter().format(" / "),
            100.0 * violations,
            to_half(&population.walk(walk, 100, DRAWS / 2).0),
            theirs.map_or("not run".into(), |labels| format!("{labels:.0}")),
        );
        assert!(violations <= DELTA);
        assert!(
            setting.reference.iter().flatten().zip(percents).all(|(target, found)| found >= target - 3.0)
        );
        of_even.push(ours / even);
        of_bargain.extend(theirs.map(|theirs| ours / theirs));
    }
    println!("\nThe walk needs {:.0}% of the labels of even sampling.", 100.0 * geometric_mean(&of_even));
    assert!(geometric_mean(&of_even) <= 0.4);
    if bargain.is_some() {
        println!("It needs {:.0}% of BARGAIN's.", 100.0 * geometric_mean(&of_bargain));
        assert!(geometric_mean(&of_bargain) < 1.0);
    }
    let (_, violations) =
        Population::uniform(|_| 0.1001).walk(WalkSettings { alpha: 0.1, ..Default::default() }, 100, 1000);
    println!(
        "Where every threshold is barely unsafe, {:.1}% of users can stop on one.\n",
        100.0 * violations
    );
    // Three standard errors, as the true rate is close to delta here.
    assert!(violations <= DELTA + 0.02);
}

/// The audit that raises the alarm, when the error rate changes from 4% after `break_at` audits.
fn alarm_at(break_at: u64, rate: f64, audits: u64, seed: u64) -> Option<u64> {
    let (mut draws, mut detector) = (ChaCha8Rng::seed_from_u64(seed), Detector::new(0.05, DELTA));
    (0..audits).find_map(|audit| {
        detector.observe(!draws.random_bool(if audit < break_at { 0.04 } else { rate }));
        detector.alarm_at()
    })
}

fn monitor() {
    let share_alarmed =
        |rate, audits| mean((0..2000).map(|seed| f64::from(alarm_at(0, rate, audits, seed).is_some())));
    let false_alarms = share_alarmed(0.05, 10_000);
    println!("False alarms in 10,000 audits at alpha = delta = 5%: {:.1}%.", 100.0 * false_alarms);
    assert!(false_alarms <= DELTA);
    println!(
        "| Error rate | Median delay after audit 5,250 | Caught in a first batch of 1,000 |\n|---|---|---|"
    );
    for (rate, target) in [(0.075, 1316.0), (0.1, 385.0), (0.2, 76.0)] {
        let alarms = (0..2000).map(|seed| alarm_at(5250, rate, 20_000, seed).unwrap_or(u64::MAX));
        let delays = alarms.filter_map(|audit| audit.checked_sub(5250)).sorted().collect_vec();
        let (median, caught) = (delays[delays.len() / 2], share_alarmed(rate, 1000));
        println!("| {}% | {median} | {:.1}% |", 100.0 * rate, 100.0 * caught);
        assert!(median as f64 <= 1.1 * target && (rate < 0.1 || caught > 0.98));
    }
    println!();
}

fn logistic() {
    let (path, watch) = (table_path("winogrande_5llm.csv"), Watch::default());
    let judges = WINOGRANDE_JUDGES.map(String::from).to_vec();
    let table = read("winogrande_5llm.csv", &judges, Scale::UNIT);
    // The whole table's share approved, and whether too many of those are wrong.
    let once = |combine: Combine, alpha: f64, labels: usize, seed: u64| {
        let mut draws = ChaCha8Rng::seed_from_u64(seed);
        let line = |row: usize| {
            format!(
                "{},{}\n",
                table.scores.iter().map(|column| column[row]).join(","),
                table.truth[row].unwrap()
            )
        };
        let rows = (0..labels).map(|_| line(draws.random_range(..table.len()))).join("");
        let input = Input::bytes("sample", format!("{},correct\n{rows}", judges.join(",")));
        let scored = ScoredTable::new(input, Columns { scores: judges.clone(), ..Columns::default() });
        let cases = Cases::Judges(Box::new(scored), Judging { combine: Some(combine), ..Judging::default() });
        let Some(certificate) = calibrate(&cases, &options(alpha), &watch).unwrap().certificate() else {
            return (0.0, false);
        };
        let approves = certificate.approves(&Input::path(&path), CutoffChoice::default(), &watch).unwrap();
        let errors = table.labelled().filter(|(row, _)| approves[*row]).map(|(_, right)| f64::from(!right));
        (mean(approves.iter().map(|approves| f64::from(*approves))), mean(errors) > alpha)
    };
    println!(
        "| WinoGrande's five judges | Labels | Mean | Logistic | Its violations |\n|---|---|---|---|---|"
    );
    for (alpha, labels) in [0.1, 0.05].into_iter().cartesian_product([1000, 5000]) {
        let [plain, fitted] = [Combine::Mean, Combine::Logistic]
            .map(|combine| (0..60).map(|seed| once(combine, alpha, labels, seed)).collect_vec());
        let violations = mean(fitted.iter().map(|run| f64::from(run.1)));
        let [plain, fitted] = [plain, fitted].map(|runs| 100.0 * mean(runs.iter().map(|run| run.0)));
        println!("| alpha {alpha} | {labels} | {plain:.0}% | {fitted:.0}% | {:.1}% |", 100.0 * violations);
        assert!(alpha > 0.05 || fitted >= 2.0 * plain);
    }
    println!();
}

fn speed() {
    let (folder, watch) = (tempfile::tempdir().unwrap(), Watch::default());
    let rows = Population::uniform(|score| 0.3 * (1.0 - score)).draw(1_000_000, 0);
    let write = |name: &str, truth: fn(bool) -> &'static str| {
        let lines =
            rows.iter().enumerate().map(|(id, (score, right))| format!("{id},{score},{}\n", truth(*right)));
        std::fs::write(folder.path().join(name), format!("id,score,correct\n{}", lines.format(""))).unwrap();
        Input::path(folder.path().join(name))
    };
    let (labelled, pool) =
        (write("labelled.csv", |right| if right { "1" } else { "0" }), write("pool.csv", |_| ""));
    let fastest = |job: &dyn Fn(u32) -> Box<dyn JobResult>| {
        let seconds = |attempt| {
            let start = Instant::now();
            job(attempt).files().unwrap();
            start.elapsed().as_secs_f64()
        };
        (0..5).map(seconds).fold(f64::MAX, f64::min)
    };
    let whole = fastest(&|_| {
        Box::new(calibrate(&Cases::of_score(labelled.clone(), "score"), &options(0.05), &watch).unwrap())
    });
    let round = fastest(&|attempt| {
        let options =
            label::Options { folder: Some(folder.path().join(attempt.to_string())), ..Default::default() };
        Box::new(label::label(&LabelPool::of_score(pool.clone(), "score"), &options, &watch).unwrap())
    });
    println!(
        "On a million rows `calibrate` takes {whole:.2} s, and a round of `label` {round:.2} s: {:.1}x.",
        round / whole
    );
}
