//! How the engines' scores move together.

use super::rows::FitRow;
use crate::protocol::{Engine, Listed, Score};
use crate::sim::Worlds;
use crate::sim::draws::{Dice, NORMAL, Purpose};
use crate::stats::{bisect, cholesky, normal, share};
use itertools::Itertools;
use rayon::prelude::*;
use std::array::from_fn;

/// The protocol's thresholds.
pub(super) const NOMINAL: [f64; 4] = [0.90, 0.93, 0.95, 0.98];
const AGREEMENT_DRAWS_A_ROW: usize = 30;
const AGREEMENT_DRAWS_MAX: usize = 40_000;
/// Fewer rows than this, at each nominal threshold, say nothing of how often the engines agree.
const AGREEING_ROWS_MIN: usize = 20;
/// How far the correlations may be moved, as a share of the way to 0 or to 1.
const PULL_MAX: f64 = 0.8;

/// Correlations of normal scores, all moved together until the engines pass the nominal thresholds
/// jointly as often as they do in the rows. Real engines agree more at the top than normal scores
/// show, and the top is where a gate acts.
pub(super) fn correlations(rows: &[&FitRow]) -> Matrix {
    let column = |seat| rows.iter().map(|row| row.scores.as_slice()[seat]).collect_vec();
    let columns = (0..Engine::MOST).map(column).collect_vec();
    let latent: Vec<_> = columns.par_iter().map(|scores| normal_scores(scores)).collect();
    let raw: Matrix = from_fn(|a| from_fn(|b| pearson(&latent[a.min(b)], &latent[a.max(b)])));
    let mut shrunk = (0..=100).rev().map(|percent| blend(&raw, 0.0, 1.0 - f64::from(percent) / 100.0));
    let definite = shrunk.find(|matrix| cholesky(matrix).is_some()).expect("no correlation is definite");
    let moved =
        |pull: f64| if pull < 0.0 { blend(&definite, 0.0, -pull) } else { blend(&definite, 1.0, pull) };
    let Some(agreement) = Agreement::of(&columns) else { return definite };
    let reaches =
        |pull| cholesky(&moved(pull)).is_none_or(|lower| agreement.simulated(&lower) >= agreement.seen);
    Some(moved(bisect(-PULL_MAX, PULL_MAX, 8, reaches)))
        .filter(|matrix| cholesky(matrix).is_some())
        .unwrap_or(definite)
}

type Matrix = [[f64; Engine::MOST]; Engine::MOST];

/// Moves every correlation a share of the way to `target`, and keeps three places.
fn blend(matrix: &Matrix, target: f64, share: f64) -> Matrix {
    from_fn(|a| {
        from_fn(|b| {
            if a == b { 1.0 } else { ((matrix[a][b] + (target - matrix[a][b]) * share) * 1e3).round() / 1e3 }
        })
    })
}

/// How often every engine passes a nominal threshold at once.
struct Agreement {
    /// In the rows that have every score.
    seen: f64,
    /// For each threshold, the latent value from which each engine passes it.
    cuts: [[f64; Engine::MOST]; NOMINAL.len()],
    draws: Vec<[f64; Engine::MOST]>,
}

impl Agreement {
    /// `None` if too few rows agree for their count to say anything.
    fn of(columns: &[Vec<Option<Score>>]) -> Option<Self> {
        let present = columns.iter().filter(|scores| scores.iter().any(Option::is_some)).collect_vec();
        let least = (0..columns[0].len())
            .filter_map(|row| present.iter().map(|scores| scores[row]).min()?)
            .collect_vec();
        let passing = |scores: &mut dyn Iterator<Item = Score>, threshold| {
            scores.filter(|score| *score >= Score::clamped(threshold)).count()
        };
        let together: usize =
            NOMINAL.iter().map(|threshold| passing(&mut least.iter().copied(), *threshold)).sum();
        let cut = |scores: &Vec<Option<Score>>, threshold| {
            let share = share(
                passing(&mut scores.iter().flatten().copied(), threshold) as u64,
                scores.iter().flatten().count() as u64,
            );
            normal::quantile((1.0 - share.unwrap_or(1.0)).clamp(1e-9, 1.0 - 1e-9))
        };
        let dice = Dice::new(0, Worlds::Fitting);
        let draw = |index| {
            from_fn(|engine| {
                f64::from(*NORMAL.at(dice.rare(Purpose::Split, [index, engine as u64, 0]) as u16))
            })
        };
        (present.len() > 1 && together >= AGREEING_ROWS_MIN * NOMINAL.len()).then(|| Self {
            seen: together as f64 / least.len() as f64,
            cuts: NOMINAL.map(|threshold| from_fn(|engine| cut(&columns[engine], threshold))),
            draws: (0..AGREEMENT_DRAWS_MAX.min(AGREEMENT_DRAWS_A_ROW * least.len()) as u64)
                .map(draw)
                .collect(),
        })
    }

    fn simulated(&self, lower: &Matrix) -> f64 {
        let thresholds_passed = |errors: &[f64; Engine::MOST]| {
            let latent =
                lower.map(|row| row.iter().zip(errors).map(|(loading, error)| loading * error).sum::<f64>());
            self.cuts
                .iter()
                .filter(|cuts| latent.iter().zip(*cuts).fold(true, |all, (value, cut)| all & (value >= cut)))
                .count()
        };
        self.draws.iter().map(thresholds_passed).sum::<usize>() as f64 / self.draws.len() as f64
    }
}

/// Each score's rank as a standard normal value. Tied scores share their middle rank.
fn normal_scores(scores: &[Option<Score>]) -> Vec<Option<f64>> {
    let ranked = scores
        .iter()
        .enumerate()
        .filter_map(|(row, score)| Some(((*score)?, row)))
        .sorted_unstable()
        .collect_vec();
    let (mut latent, mut below) = (vec![None; scores.len()], 0.0);
    for tied in ranked.chunk_by(|a, b| a.0 == b.0) {
        let value = normal::quantile((below + tied.len() as f64 / 2.0) / ranked.len() as f64);
        tied.iter().for_each(|(_, row)| latent[*row] = Some(value));
        below += tied.len() as f64;
    }
    latent
}

/// Over the rows that have both. Zero if either is constant.
fn pearson(a: &[Option<f64>], b: &[Option<f64>]) -> f64 {
    use statrs::statistics::Statistics;
    let (a, b): (Vec<f64>, Vec<f64>) = a.iter().zip(b).filter_map(|(a, b)| a.zip(*b)).unzip();
    Some(a.iter().covariance(b.iter()) / (a.iter().std_dev() * b.iter().std_dev()))
        .filter(|correlation| correlation.is_finite())
        .unwrap_or(0.0)
}
