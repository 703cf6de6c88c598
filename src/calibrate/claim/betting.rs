//! Certifying a threshold from independent runs whose rows may depend on each other in any way.
//!
//! A run's margin is x = (alpha x approved - wrong) / (L (1 - alpha)), which is at least -1. If a
//! threshold is unsafe then x has mean at most 0, so the product of (1 + stake x) over runs reaches
//! 1/delta with probability at most delta. The pilot runs choose the stake and the start; the other
//! runs, which are independent of that choice, do the testing.

use super::MoreRows;
use crate::protocol::Score;
use crate::sim::{Merge, merge_fields};
use crate::stats::Ratio;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// The boldest suits long runs. With short ones it needs an error rate far under alpha.
const STAKES: [f64; 3] = [0.9, 0.3, 0.1];
/// To show a rate above alpha, the bet is spread evenly over these.
const STAKES_AGAINST: [f64; 5] = [0.5, 0.1, 0.02, 0.004, 0.0008];
/// Logarithms are summed in fixed point, rounded down, so that threads and shards join exactly.
const UNIT: f64 = (1u64 << 30) as f64;
/// One run in this many is a pilot.
const PILOT_ONE_IN: u64 = 5;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Game {
    pub alpha: f64,
    /// L: no run has more rows.
    pub rows_max: u64,
}

impl Game {
    fn margin(self, wrong: f64, approved: f64) -> f64 {
        (self.alpha * approved - wrong) / (self.rows_max as f64 * (1.0 - self.alpha))
    }

    /// The same bet the other way: whether runs show, at level delta, that the pooled rate is above alpha.
    pub fn shows_above(self, errors: &Ratio, delta: f64) -> bool {
        let scale = self.rows_max as f64 * self.alpha;
        let sum = (errors.part as f64 - self.alpha * errors.whole as f64) / scale;
        let squares = errors.squares_about(self.alpha) / (scale * scale);
        let wealth = |stake: f64| libm::exp(stake * sum - curvature(-stake) * stake * stake * squares);
        STAKES_AGAINST.map(wealth).iter().sum::<f64>() * delta >= STAKES_AGAINST.len() as f64
    }
}

/// The c for which ln(1 + y) >= y - c y² from `least` up.
fn curvature(least: f64) -> f64 {
    (least - libm::log1p(least)) / (least * least)
}

/// Sums over runs at one threshold.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sums {
    errors: Ratio,
    logs: [i64; STAKES.len()],
    wrong_in_one_run_max: i64,
}

impl Merge for Sums {
    #[inline]
    fn merge(&mut self, other: Self) {
        self.errors += other.errors;
        self.logs = std::array::from_fn(|stake| self.logs[stake] + other.logs[stake]);
        self.wrong_in_one_run_max = self.wrong_in_one_run_max.max(other.wrong_in_one_run_max);
    }
}

impl Sums {
    /// The logarithm of the product, at the alpha that the runs were added with.
    fn exact_log(&self, stake: usize) -> f64 {
        self.logs[stake] as f64 / UNIT
    }

    /// A lower bound on the same, at any alpha.
    fn bounded_log(&self, stake: usize, game: Game) -> f64 {
        let (stake, worst) = (STAKES[stake], self.wrong_in_one_run_max as f64);
        let least = (stake * game.margin(worst, worst)).min(-1e-4);
        let squares = self.errors.squares_about(game.alpha) * (stake * game.margin(1.0, 0.0)).powi(2);
        stake * self.margin(game) - curvature(least) * squares
    }

    fn margin(&self, game: Game) -> f64 {
        game.margin(self.errors.part as f64, self.errors.whole as f64)
    }
}

/// How the sums change at each threshold, so that a run costs its rows and not the grid.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(Score, Sums)>", into = "Vec<(Score, Sums)>")]
struct Changes(hashbrown::HashMap<Score, Sums>);

impl From<Vec<(Score, Sums)>> for Changes {
    fn from(changes: Vec<(Score, Sums)>) -> Self {
        Self(changes.into_iter().collect())
    }
}

impl From<Changes> for Vec<(Score, Sums)> {
    fn from(changes: Changes) -> Self {
        changes.0.into_iter().sorted_unstable_by_key(|(threshold, _)| Reverse(*threshold)).collect()
    }
}

impl Merge for Changes {
    fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(threshold, sums)| self.0.entry(threshold).or_default().merge(sums));
    }
}

/// The runs of one source, as they are gathered.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Runs {
    pilot: Changes,
    test: Changes,
}

merge_fields!(Runs: pilot, test);

impl Runs {
    /// Adds one run, given as the strictest threshold of the grid that each row passes and whether it is right.
    ///
    /// `number` alone decides whether it is a pilot. Scenarios with one seed share their draws run by run,
    /// so a run must be a pilot in all of them or in none.
    pub fn add(&mut self, number: u64, game: Game, rows: &mut [(Score, bool)]) {
        let changes = if number.is_multiple_of(PILOT_ONE_IN) { &mut self.pilot } else { &mut self.test };
        rows.sort_unstable_by_key(|(threshold, _)| Reverse(*threshold));
        let (mut wrong, mut approved, mut before) = (0, 0, Sums::default());
        for tied in rows.chunk_by(|a, b| a.0 == b.0) {
            approved += tied.len() as i64;
            wrong += tied.iter().filter(|(_, right)| !right).count() as i64;
            let margin = game.margin(wrong as f64, approved as f64);
            let now = Sums {
                errors: Ratio::unit(wrong, approved),
                logs: STAKES.map(|stake| libm::floor(libm::log1p(stake * margin) * UNIT) as i64),
                wrong_in_one_run_max: wrong,
            };
            let change = changes.0.entry(tied[0].0).or_default();
            change.merge(now);
            change.merge(Sums { errors: -before.errors, logs: before.logs.map(|log| -log), ..before });
            before = now;
        }
    }

    pub fn totals(&self) -> RunTotals {
        RunTotals { pilot: SumsByThreshold::of(&self.pilot), test: SumsByThreshold::of(&self.test) }
    }
}

/// The sums at each threshold where they change, strictest first.
struct SumsByThreshold(Vec<(Score, Sums)>);

impl SumsByThreshold {
    fn of(changes: &Changes) -> Self {
        let (mut totals, mut sums) = (Vec::from(changes.clone()), Sums::default());
        for (_, change) in &mut totals {
            sums.merge(*change);
            *change = sums;
        }
        Self(totals)
    }

    fn at(&self, threshold: Score) -> Sums {
        let passing = self.0.partition_point(|(each, _)| *each >= threshold);
        self.0[..passing].last().map_or(Sums::default(), |(_, sums)| *sums)
    }

    fn thresholds(&self) -> impl Iterator<Item = Score> {
        self.0.iter().map(|(threshold, _)| *threshold)
    }
}

/// The runs of one source, ready to be tested.
pub(crate) struct RunTotals {
    pilot: SumsByThreshold,
    test: SumsByThreshold,
}

impl RunTotals {
    fn at(&self, threshold: Score) -> Sums {
        let mut all = self.pilot.at(threshold);
        all.merge(self.test.at(threshold));
        all
    }

    /// Wrong approvals among approvals, in all the runs.
    pub fn errors_at(&self, threshold: Score) -> Ratio {
        self.at(threshold).errors
    }

    /// How many more cases it would take to pass, if further runs went as well as these, or half as well.
    pub(super) fn more_rows(&self, cases: u64, delta: f64) -> MoreRows {
        let thresholds = self.pilot.thresholds().chain(self.test.thresholds());
        let best_log =
            thresholds.flat_map(|threshold| self.at(threshold).logs).max().unwrap_or(0) as f64 / UNIT;
        let tested_share = (PILOT_ONE_IN - 1) as f64 / PILOT_ONE_IN as f64;
        // The pilot can miss a threshold at which the test would have passed, so never promise less than a quarter more.
        let more = |log: f64| {
            (log > 0.0).then(|| cases as f64 * (-libm::log(delta) / (log * tested_share) - 1.0).max(0.25))
        };
        MoreRows::new(cases, more(best_log), more(best_log), more(best_log / 2.0))
    }
}

/// The thresholds that are certified in every source, strictest first, for runs that were added with `played`.
///
/// The first unsafe threshold of the walk is unsafe in some source, whose test must pass for the walk to
/// go on, so several sources need no split of delta. The walk starts at a threshold that `may_start` allows.
pub(super) fn certified<'a>(
    sources: &'a [RunTotals],
    played: Game,
    alpha: f64,
    delta: f64,
    may_start: &dyn Fn(Score) -> bool,
) -> impl Iterator<Item = Score> + use<'a> {
    let (game, goal) = (Game { alpha, ..played }, -libm::log(delta));
    let log = move |sums: &Sums, stake| {
        if game == played { sums.exact_log(stake) } else { sums.bounded_log(stake, game) }
    };
    let least_margin = |threshold: Score| {
        sources.iter().map(|source| source.pilot.at(threshold).margin(game)).fold(f64::INFINITY, f64::min)
    };
    let in_pilots = sources.iter().flat_map(|source| source.pilot.thresholds());
    let start = (in_pilots.filter(|threshold| may_start(*threshold)))
        .map(|threshold| (least_margin(threshold), threshold))
        .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
        .map(|(_, threshold)| threshold);

    // Each source takes the stake with which its test would get furthest, if it went as its pilot did.
    let stake = |source: &RunTotals| {
        let ahead = source.pilot.0.iter().filter(|(threshold, _)| Some(*threshold) <= start);
        let promise = |stake: usize| {
            let logs = ahead.clone().map(|(_, sums)| log(sums, stake) * (PILOT_ONE_IN - 1) as f64);
            (logs.clone().take_while(|log| *log >= goal).count(), logs.clone().next())
        };
        let promises: [_; STAKES.len()] = std::array::from_fn(promise);
        (1..STAKES.len()).fold(0, |best, stake| if promises[stake] > promises[best] { stake } else { best })
    };
    let stakes = sources.iter().map(stake).collect_vec();
    let all = sources.iter().flat_map(|source| [source.pilot.thresholds(), source.test.thresholds()]);
    all.kmerge_by(|a, b| a > b).dedup().filter(move |threshold| Some(*threshold) <= start).take_while(
        move |threshold| {
            sources
                .iter()
                .zip(&stakes)
                .all(|(source, stake)| log(&source.test.at(*threshold), *stake) >= goal)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sums_match_a_plain_product_and_the_bound_stays_under_it() {
        let (game, score) =
            (Game { alpha: 0.1, rows_max: 4 }, |tenths: u32| Score::clamped(f64::from(tenths) / 10.0));
        let runs = [vec![(7, true), (1, false), (7, true)], vec![(5, false), (5, false)], vec![(9, true); 4]];
        let mut gathered = Runs::default();
        for run in &runs {
            gathered.add(
                1,
                game,
                &mut run.iter().map(|(tenths, right)| (score(*tenths), *right)).collect_vec(),
            );
        }
        for tenths in 0..=10 {
            let margin = |run: &Vec<(u32, bool)>| -> f64 {
                run.iter().filter(|row| row.0 >= tenths).map(|row| (0.1 - f64::from(!row.1)) / 3.6).sum()
            };
            let plain: f64 = runs.iter().map(|run| (1.0 + 0.9 * margin(run)).ln()).sum();
            let sums = gathered.totals().at(score(tenths));
            assert!((sums.exact_log(0) - plain).abs() < 1e-8);
            assert!(sums.bounded_log(0, game) <= plain + 1e-12);
        }
    }
}
