//! Which rows to ask for next, what they are likely to buy, and when to give up.
//!
//! All of this is guesswork, and none of it bears on the guarantee: a bad guess only wastes labels.

use super::walk::{RungTest, Walk, sequence};
use crate::calibrate::claim::Passed;
use crate::certificate::sigmoid;
use crate::protocol::Score;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal};
use std::collections::HashSet;

/// Below this chance of passing the open rung, more labels are not asked for.
const HOPE_MIN: f64 = 0.01;
/// The look ahead covers rows enough to expect this many wrong ones at alpha, or more if as many have labels.
const HORIZON_ERRORS: f64 = 250.0;

/// The rows to label next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NextRows {
    /// Their indexes, the most needed first.
    pub rows: Vec<usize>,
    /// The laxest new threshold that they are likely to certify.
    pub likely: Option<Score>,
    /// About how many of them it takes to certify the open threshold, if they are likely to.
    pub labels_to_next: Option<usize>,
}

/// Why no more labels are asked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The laxest threshold is certified.
    AllCertified,
    /// The labels show the open threshold's error rate to be above alpha.
    AboveAlpha,
    /// Its error rate is too near alpha to be told apart from it.
    NearAlpha,
    /// The pool has too few rows that pass it.
    PoolTooSmall,
    /// As many labels were given as the user allowed for.
    BudgetSpent,
}

impl Walk {
    /// Up to `count` rows that the walk is likely to need.
    ///
    /// It walks on as if each unlabelled row were wrong by its estimated chance. So a batch goes on to the
    /// next rungs once the open one has probably passed, and does not spend itself on that one.
    pub fn next_rows(&mut self, labels: &[Option<bool>], count: usize) -> NextRows {
        let open = self.tests(labels).iter().filter(|test| test.passed).count();
        let chances = self.chances_wrong(labels);
        let (mut next, mut asked) = (NextRows::default(), HashSet::new());
        'rungs: for (index, rung) in self.rungs.iter_mut().enumerate().skip(open) {
            let mut wrong = 0.0;
            for (before, entry) in sequence(&self.stream, index).enumerate() {
                if labels[entry.row].is_none() && asked.insert(entry.row) {
                    if next.rows.len() == count {
                        return next;
                    }
                    next.rows.push(entry.row);
                }
                wrong += labels[entry.row].map_or(chances[entry.rung], |right| f64::from(!right));
                if wrong + 0.5 < rung.boundary.limit(before + 1) as f64 {
                    next.likely = Some(rung.threshold);
                    next.labels_to_next.get_or_insert(next.rows.len());
                    continue 'rungs;
                }
            }
            break;
        }
        next
    }

    /// About how many more labels the open threshold needs, unless that is out of sight.
    pub fn labels_to_next(&mut self, labels: &[Option<bool>]) -> Option<usize> {
        self.next_rows(labels, self.horizon(0)).labels_to_next
    }

    /// Why more labels will not help, if they will not.
    pub fn ending(&mut self, labels: &[Option<bool>]) -> Option<Ending> {
        let tests = self.tests(labels);
        let Some(open @ &RungTest { labelled, wrong, passed, .. }) = tests.last() else {
            return Some(Ending::PoolTooSmall);
        };
        if passed {
            return Some(Ending::AllCertified);
        }
        let horizon = self.horizon(labelled);
        let rung = &mut self.rungs[tests.len() - 1];
        let last = horizon.min(rung.rows);
        let room = rung.boundary.limit(last).saturating_sub(wrong);
        if room > 0 && chance_of_fewer(room, last - labelled, open, self.settings.alpha) >= HOPE_MIN {
            return None;
        }
        let seen = Passed { approved: labelled as u64, wrong: wrong as u64 };
        Some(if seen.is_shown_above(self.settings.alpha, self.settings.delta) {
            Ending::AboveAlpha
        } else if last < horizon && wrong as f64 <= self.settings.alpha * labelled as f64 {
            Ending::PoolTooSmall
        } else {
            Ending::NearAlpha
        })
    }

    fn horizon(&self, labelled: usize) -> usize {
        ((HORIZON_ERRORS / self.settings.alpha) as usize).max(2 * labelled)
    }

    /// For each rung, the chance that a row which first passes there is wrong. Its log-odds are taken to
    /// be a straight line in the share approved, which the labels pull away from a hopeful first guess.
    fn chances_wrong(&self, labels: &[Option<bool>]) -> Vec<f64> {
        let mut counts = vec![(0.0, 0.0); self.rungs.len()];
        for entry in &self.stream {
            if let Some(right) = labels[entry.row] {
                counts[entry.rung].0 += 1.0;
                counts[entry.rung].1 += f64::from(!right);
            }
        }
        let middle =
            |rung: usize| self.share(rung).midpoint(if rung == 0 { 0.0 } else { self.share(rung - 1) });
        let guess = LogOddsLine { level: libm::log(self.settings.alpha / 4.0), slope: 3.0 };
        let (level_variance, slope_variance) = (1.5, 9.0);
        let mut line = guess;
        // Newton's method, in steps short enough not to overshoot.
        for _ in 0..20 {
            let mut pull =
                [(guess.level - line.level) / level_variance, (guess.slope - line.slope) / slope_variance];
            let [mut levels, mut mixed, mut slopes] = [1.0 / level_variance, 0.0, 1.0 / slope_variance];
            for (rung, (labelled, wrong)) in counts.iter().enumerate() {
                let (share, chance) = (middle(rung), line.chance(middle(rung)));
                let (surprise, weight) = (wrong - labelled * chance, labelled * chance * (1.0 - chance));
                pull = [pull[0] + surprise, pull[1] + surprise * share];
                [levels, mixed, slopes] =
                    [levels + weight, mixed + weight * share, slopes + weight * share * share];
            }
            let determinant = levels * slopes - mixed * mixed;
            let level = (slopes * pull[0] - mixed * pull[1]) / determinant;
            let slope = (levels * pull[1] - mixed * pull[0]) / determinant;
            let length = level.abs().max(slope.abs() / 3.0).max(1.0);
            line = LogOddsLine { level: line.level + level / length, slope: line.slope + slope / length };
        }
        (0..self.rungs.len()).map(|rung| line.chance(middle(rung))).collect()
    }
}

#[derive(Clone, Copy)]
struct LogOddsLine {
    level: f64,
    slope: f64,
}

impl LogOddsLine {
    fn chance(self, share: f64) -> f64 {
        sigmoid(self.level + self.slope * share)
    }
}

/// Roughly the chance that fewer than `room` of `more` rows are wrong, after the rows seen so far.
fn chance_of_fewer(room: usize, more: usize, so_far: &RungTest, alpha: f64) -> f64 {
    // The arcsine makes the spread of a share depend on the number of rows alone.
    let angle = |part: f64, whole: f64| libm::asin((part / whole).min(1.0).sqrt());
    // Some imagined rows at half of alpha, so that one early error does not end the walk.
    let (wrong, seen) = (so_far.wrong as f64 + 0.5, so_far.labelled as f64 + 1.0 / alpha);
    let spread = (0.25 / seen + 0.25 / more as f64).sqrt();
    Normal::standard().cdf((angle(room as f64 - 0.5, more as f64) - angle(wrong, seen)) / spread)
}
