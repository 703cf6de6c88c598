//! Certifying a threshold from independent runs whose rows may depend on each other in any way.
//!
//! A run's margin is x = (alpha x approved - wrong) / (L (1 - alpha)), which is at least -1. If a
//! threshold is unsafe then x has mean at most 0, so the product of (1 + stake x) over runs reaches
//! 1/delta with probability at most delta. The pilot runs choose the stake and the start; the other
//! runs, which are independent of that choice, do the testing.

use super::grid::{ByPoint, POINTS};
use crate::sim::{Merge, merge_fields};
use crate::stats::Ratio;
use serde::{Deserialize, Serialize};

/// The boldest suits long runs. With short ones it needs an error rate far under alpha.
const STAKES: [f64; 3] = [0.9, 0.3, 0.1];
/// Logarithms are summed in fixed point, rounded down, so that threads and shards join exactly.
const UNIT: f64 = (1u64 << 30) as f64;
/// One run in this many is a pilot.
pub(super) const PILOT_ONE_IN: u64 = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Sums(Ratio, [i64; STAKES.len()]);

impl Merge for Sums {
    #[inline]
    fn merge(&mut self, other: Self) {
        self.0 += other.0;
        self.1 = std::array::from_fn(|stake| self.1[stake] + other.1[stake]);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Most(u64);

impl Merge for Most {
    fn merge(&mut self, other: Self) {
        self.0 = self.0.max(other.0);
    }
}

/// Sums over runs, stored as their change at each point, so a run costs its rows and not the grid.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RunSums {
    changes: ByPoint<Sums>,
    wrong_in_one_run: ByPoint<Most>,
}

merge_fields!(RunSums: changes, wrong_in_one_run);

#[derive(Clone, Copy)]
pub(super) struct Game {
    pub alpha: f64,
    /// L: no run has more rows.
    pub rows_max: u64,
}

impl Game {
    fn margin(self, wrong: f64, approved: f64) -> f64 {
        (self.alpha * approved - wrong) / (self.rows_max as f64 * (1.0 - self.alpha))
    }
}

impl RunSums {
    /// Adds one run, given as the strictest point that each row passes and whether it is right.
    pub(super) fn add_run(&mut self, game: Game, rows: &mut [(u16, bool)]) {
        rows.sort_unstable_by_key(|(point, _)| *point);
        let (mut wrong, mut approved, mut before) = (0, 0, Sums::default());
        for tied in rows.chunk_by(|a, b| a.0 == b.0) {
            approved += tied.len() as i64;
            wrong += tied.iter().filter(|(_, right)| !right).count() as i64;
            let margin = game.margin(wrong as f64, approved as f64);
            let now = Sums(
                Ratio::unit(wrong, approved),
                STAKES.map(|stake| libm::floor(libm::log1p(stake * margin) * UNIT) as i64),
            );
            let point = usize::from(tied[0].0);
            self.changes.0[point].merge(now);
            self.changes.0[point].merge(Sums(-before.0, before.1.map(|log| -log)));
            self.wrong_in_one_run.0[point].merge(Most(wrong as u64));
            before = now;
        }
    }

    /// For each stake, the logarithm of the product at each point, at the alpha that runs were added with.
    fn exact_logs(&self) -> [Vec<f64>; STAKES.len()] {
        let sums = self.changes.running_sums();
        std::array::from_fn(|stake| sums.iter().map(|sums| sums.1[stake] as f64 / UNIT).collect())
    }

    /// A lower bound on the same, at any alpha: ln(1 + y) >= y - c y² from the least y up.
    fn bounded_logs(&self, game: Game) -> [Vec<f64>; STAKES.len()] {
        let (sums, worst) = (self.changes.running_sums(), self.wrong_in_one_run.running_sums());
        STAKES.map(|stake| {
            let at_point = |(Sums(ratio, _), Most(worst)): (&Sums, &Most)| {
                let least = (stake * game.margin(*worst as f64, *worst as f64)).min(-1e-4);
                let curvature = (least - libm::log1p(least)) / (least * least);
                let squares = ratio.squares_about(game.alpha) * (stake * game.margin(1.0, 0.0)).powi(2);
                stake * game.margin(ratio.part as f64, ratio.whole as f64) - curvature * squares
            };
            sums.iter().zip(&worst).map(at_point).collect()
        })
    }
}

/// One source's test, with the stake that its pilot chose.
pub(super) struct Bet {
    pilot_margins: Vec<f64>,
    logs: Vec<f64>,
}

impl Bet {
    /// `exact` says that the runs were added with this game's alpha.
    pub fn new([pilot, test]: &[RunSums; 2], game: Game, delta: f64, exact: bool) -> Self {
        let logs = |sums: &RunSums| if exact { sums.exact_logs() } else { sums.bounded_logs(game) };
        let margin = |Sums(ratio, _): &Sums| game.margin(ratio.part as f64, ratio.whole as f64);
        let pilot_margins: Vec<_> = pilot.changes.running_sums().iter().map(margin).collect();
        let start = strictest_best(|point| pilot_margins[point]);
        // How far the test would get with each stake, if it went as the pilot did.
        let promise = |logs: &Vec<f64>| {
            let passes = |log: &&f64| **log * (PILOT_ONE_IN - 1) as f64 >= -libm::log(delta);
            (logs[start..].iter().take_while(passes).count(), logs[start])
        };
        let promises = logs(pilot).each_ref().map(promise);
        let stake = (1..STAKES.len())
            .fold(0, |best, stake| if promises[stake] > promises[best] { stake } else { best });
        Self { pilot_margins, logs: std::mem::take(&mut logs(test)[stake]) }
    }
}

/// How many times the data it would take to pass, if more runs went as all of these did.
pub(super) fn scale_needed([pilot, test]: &[RunSums; 2], delta: f64) -> Option<f64> {
    let mut all = pilot.clone();
    all.merge(test.clone());
    let best = all.exact_logs().iter().flatten().copied().fold(0.0, f64::max);
    (best > 0.0).then(|| -libm::log(delta) / best * PILOT_ONE_IN as f64 / (PILOT_ONE_IN - 1) as f64)
}

fn strictest_best(value: impl Fn(usize) -> f64) -> usize {
    (1..POINTS).fold(0, |best, point| if value(point) > value(best) { point } else { best })
}

/// The points certified in every source. The first unsafe point of the walk is unsafe in some source,
/// whose test must pass for the walk to go on, so several sources need no split of delta.
pub(super) fn certified(bets: &[Bet], delta: f64) -> impl Iterator<Item = usize> {
    let start =
        strictest_best(|point| bets.iter().map(|bet| bet.pilot_margins[point]).fold(f64::INFINITY, f64::min));
    (start..POINTS).take_while(move |point| bets.iter().all(|bet| bet.logs[*point] >= -libm::log(delta)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sums_match_a_plain_product_and_the_bound_stays_under_it() {
        let game = Game { alpha: 0.1, rows_max: 4 };
        let runs = [vec![(3, true), (9, false), (3, true)], vec![(5, false), (5, false)], vec![(1, true); 4]];
        let mut sums = RunSums::default();
        runs.iter().for_each(|run| sums.add_run(game, &mut run.clone()));
        for point in 0..12 {
            let margin = |run: &Vec<(u16, bool)>| -> f64 {
                run.iter().filter(|row| row.0 <= point).map(|row| (0.1 - f64::from(!row.1)) / 3.6).sum()
            };
            let plain: f64 = runs.iter().map(|run| (1.0 + 0.9 * margin(run)).ln()).sum();
            assert!((sums.exact_logs()[0][point as usize] - plain).abs() < 1e-8);
            assert!(sums.bounded_logs(game)[0][point as usize] <= plain + 1e-12);
        }
    }
}
