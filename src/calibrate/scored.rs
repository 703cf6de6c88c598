//! Rows with one score each, packed so that ten million of them fit in 40 MB.

use super::claim::{CaseCurve, Curve};
use crate::certificate::Grid;
use crate::protocol::Score;
use rayon::slice::ParallelSliceMut;

/// The score in billionths, plus one so that 0 is a blank, over two bits of truth.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ScoredRow(u32);

const UNLABELLED: u32 = 2;

impl ScoredRow {
    #[inline]
    pub fn new(score: Option<Score>, truth: Option<bool>) -> Self {
        Self(score.map_or(0, |score| score.nanos() as u32 + 1) << 2 | truth.map_or(UNLABELLED, u32::from))
    }

    #[inline]
    pub fn score(self) -> Option<Score> {
        (self.0 >> 2).checked_sub(1).map(Score::in_range)
    }

    #[inline]
    pub fn truth(self) -> Option<bool> {
        (self.0 & UNLABELLED == 0).then_some(self.0 & 1 == 1)
    }
}

/// Rows in order of falling score.
pub(crate) struct Ranked(Vec<ScoredRow>);

impl Ranked {
    pub fn new(mut rows: Vec<ScoredRow>) -> Self {
        rows.par_sort_unstable_by(|a, b| b.cmp(a));
        Self(rows)
    }

    pub fn rows(&self) -> &[ScoredRow] {
        &self.0
    }

    /// The wrong, the right and the unlabelled rows at each score.
    fn ties(&self) -> impl Iterator<Item = (Score, [u64; 3])> {
        self.0.chunk_by(|a, b| a.0 >> 2 == b.0 >> 2).filter_map(|tied| {
            let mut counts = [0; 3];
            tied.iter().for_each(|row| counts[row.truth().map_or(2, usize::from)] += 1);
            Some((tied[0].score()?, counts))
        })
    }

    pub fn labelled(&self, grid: Grid) -> CaseCurve {
        let counts = self.ties().map(|(score, [wrong, right, _])| (grid.floor(score), [wrong, right]));
        CaseCurve { curve: Curve::of_counts(counts), cases: self.count(|row| row.truth().is_some()) }
    }

    /// Labelled or not. Those with no label count as right.
    pub fn all(&self, grid: Grid) -> CaseCurve {
        let counts = self
            .ties()
            .map(|(score, [wrong, right, unlabelled])| (grid.floor(score), [wrong, right + unlabelled]));
        CaseCurve { curve: Curve::of_counts(counts), cases: self.0.len() as u64 }
    }

    pub fn count(&self, is_wanted: impl Fn(ScoredRow) -> bool) -> u64 {
        self.0.iter().filter(|row| is_wanted(**row)).count() as u64
    }

    /// Exact, and not by steps of a grid.
    pub fn auroc(&self) -> Option<f64> {
        crate::stats::auroc(self.ties().map(|(_, [wrong, right, _])| [wrong, right]))
    }

    /// The mean squared distance between score and truth.
    pub fn brier(&self) -> Option<f64> {
        let (mut squares, mut rows) = (0u128, 0u64);
        for (score, [wrong, right, _]) in self.ties() {
            let square = |miss: u64| u128::from(miss * miss);
            squares += u128::from(wrong) * square(score.nanos())
                + u128::from(right) * square(Score::SCALE - score.nanos());
            rows += wrong + right;
        }
        (rows > 0).then(|| squares as f64 / 1e18 / rows as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auroc_and_brier_match_hand_calculation_and_skip_blanks() {
        let rows =
            [(0.5, Some(true)), (0.9, Some(true)), (0.5, Some(false)), (0.1, Some(false)), (1.0, None)];
        let rows = rows.map(|(score, truth)| ScoredRow::new(Some(Score::clamped(score)), truth));
        let ranked = Ranked::new([&rows[..], &[ScoredRow::new(None, Some(false))]].concat());
        assert_eq!(ranked.auroc(), Some(0.875));
        assert!((ranked.brier().unwrap() - 0.13).abs() < 1e-12);
        let (labelled, all) = (ranked.labelled(Grid::Unit), ranked.all(Grid::Unit));
        assert_eq!(
            [labelled.cases, labelled.curve.all().approved, all.cases, all.curve.all().approved],
            [5, 4, 6, 5]
        );
    }
}
