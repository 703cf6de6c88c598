//! Some of a table's scored rows, such as one group's, and what a threshold does with them.

use crate::calibrate::claim::Passed;
use crate::calibrate::claim::{Basis, Game, Runs, Unit};
use crate::calibrate::result::{Measured, ScopeCounts, Tested};
use crate::calibrate::sample::SampledTable;
use crate::calibrate::scored::{Ranked, ScoredRow};
use crate::certificate::Grid;
use crate::policy::Bar;
use crate::stats::{Ratio, share};
use itertools::Itertools;

pub(super) struct ScoredRows {
    pub sample: SampledTable,
    /// One for each row of the table.
    pub scored: Vec<ScoredRow>,
    /// The rows that may certify, which leaves out those that the rule was fitted on.
    pub certifying: Vec<u32>,
    pub grid: Grid,
}

pub(super) struct TablePart {
    pub counts: ScopeCounts,
    pub rows: Ranked,
    /// With clusters, the labelled rows that are tested in each, and its seeded draw.
    clusters: Vec<(u64, Vec<ScoredRow>)>,
}

impl ScoredRows {
    pub fn part(&self, rows: &[u32]) -> TablePart {
        let scored = |rows: &[u32]| rows.iter().map(|row| self.scored[*row as usize]).collect_vec();
        let clusters = match self.sample.unit {
            Unit::Row => Vec::new(),
            Unit::Cluster => {
                self.sample.one_of_each_cluster(rows).into_iter().map(|row| (0, scored(&[row]))).collect()
            }
            Unit::Run { .. } => self
                .sample
                .clusters(rows)
                .iter()
                .map(|cluster| (cluster.draw, scored(&cluster.labelled)))
                .collect(),
        };
        let one_each = (self.sample.unit == Unit::Cluster)
            .then(|| Ranked::new(clusters.iter().map(|(_, rows)| rows[0]).collect()).labelled(self.grid));
        let rows = Ranked::new(scored(rows));
        let counts = ScopeCounts {
            labelled: rows.labelled(self.grid),
            wrong_cases: rows.count(|row| row.truth() == Some(false)),
            all: rows.all(self.grid),
            one_each,
        };
        TablePart { counts, rows, clusters }
    }

    /// What a claim about these rows is tested on.
    pub fn basis(&self, part: &TablePart, alpha: f64) -> Basis {
        let sample = part.counts.tested().clone();
        let Unit::Run { rows_max } = self.sample.unit else {
            return Basis::Rows { sample, seed: self.sample.seed };
        };
        let mut runs = Runs::default();
        for (draw, rows) in &part.clusters {
            let candidates =
                rows.iter().filter_map(|row| Some((self.grid.floor(row.score()?), row.truth()?)));
            runs.add(*draw, Game { alpha, rows_max }, &mut candidates.collect_vec());
        }
        Basis::Runs { samples: vec![sample], totals: vec![runs.totals()], rows_max }
    }

    /// Exact for any threshold, on the grid or off it.
    pub fn measured(&self, part: &TablePart, bar: Bar) -> Measured {
        let is_approved =
            |row: &ScoredRow| bar.score().is_some_and(|threshold| row.score() >= Some(threshold));
        let errors_of = |rows: &[ScoredRow]| {
            let truths = rows.iter().filter(|row| is_approved(row)).filter_map(|row| row.truth());
            let (wrong, approved) =
                truths.fold((0, 0), |(wrong, approved), right| (wrong + i64::from(!right), approved + 1));
            Ratio::unit(wrong, approved)
        };
        let approved = &part.rows.rows()[..part.rows.rows().partition_point(is_approved)];
        let pooled = errors_of(approved);
        let mut errors = if self.sample.unit == Unit::Row { pooled } else { Ratio::default() };
        part.clusters.iter().for_each(|(_, rows)| errors += errors_of(rows));
        let (cases, passed) = (part.counts.labelled.cases, Passed::from(&pooled));
        let share_approved = share(approved.len() as u64, part.counts.all.cases);
        Measured {
            cases,
            wrong_cases: part.counts.wrong_cases,
            passed,
            reviews: cases - passed.approved,
            share_approved,
            share_reviewed: share_approved.map(|share| 1.0 - share),
            tested: Tested { errors, unit: self.sample.unit },
        }
    }
}
