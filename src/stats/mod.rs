//! General statistics. The certifying tests themselves are in `calibrate`.

#[cfg(feature = "reports")]
mod hypergeometric;
pub(crate) mod normal;
mod ratio;

#[cfg(feature = "reports")]
pub(crate) use hypergeometric::Hypergeometric;
pub(crate) use ratio::{Interval, Ratio};

#[cfg(feature = "reports")]
use statrs::distribution::{Beta, ContinuousCDF};

/// P(at most `wrong` of `trials`), when each is wrong with probability `rate`.
#[cfg(feature = "reports")]
pub(crate) fn binomial_cdf(wrong: f64, trials: f64, rate: f64) -> f64 {
    if wrong >= trials {
        return 1.0;
    }
    // Far out in a tail the continued fraction converges slowly, and the answer is known.
    match (wrong - trials * rate) / (trials * rate * (1.0 - rate)).sqrt().max(10.0) {
        ..-40.0 => 0.0,
        40.0.. => 1.0,
        _ => Beta::new(trials - wrong, wrong + 1.0).expect("both shapes are positive").cdf(1.0 - rate),
    }
}

/// The one-sided Clopper-Pearson upper bound on a rate.
#[cfg(feature = "reports")]
pub(crate) fn upper_bound(wrong: u64, trials: u64, confidence: f64) -> Option<f64> {
    (trials > 0).then(|| {
        bisect(0.0, 1.0, 44, |rate| binomial_cdf(wrong as f64, trials as f64, rate) <= 1.0 - confidence)
    })
}

/// The exact (Clopper-Pearson) limits on a rate, each one-sided at this confidence.
#[cfg(feature = "reports")]
pub(crate) fn exact_limits(wrong: u64, trials: u64, confidence: f64) -> Option<Interval> {
    let right_at_most = upper_bound(trials - wrong, trials, confidence)?;
    Some(Interval { low: 1.0 - right_at_most, high: upper_bound(wrong, trials, confidence)? })
}

/// Wilson's interval for a share of so many cases, `z` standard errors to each side.
pub(crate) fn wilson(share: f64, cases: f64, z: f64) -> Interval {
    let spread = z * z / cases;
    let margin = (spread * share * (1.0 - share) + spread * spread / 4.0).sqrt();
    let end = |sign: f64| ((share + spread / 2.0 + sign * margin) / (1.0 + spread)).clamp(0.0, 1.0);
    Interval { low: end(-1.0).min(share), high: end(1.0).max(share) }
}

/// The least value from `low` to `high` at which a condition holds, if it holds from there up.
#[cfg(feature = "reports")]
pub(crate) fn bisect(mut low: f64, mut high: f64, halvings: u32, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..halvings {
        let middle = low.midpoint(high);
        *if holds(middle) { &mut high } else { &mut low } = middle;
    }
    high
}

/// `part / whole`, if there is a whole.
#[cfg(feature = "reports")]
pub(crate) fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// AUROC from (wrong, right) counts in order of falling score. A tie counts one half.
#[cfg(feature = "reports")]
pub(crate) fn auroc(groups: impl Iterator<Item = [u64; 2]>) -> Option<f64> {
    let (mut rights, mut wrongs, mut twice_won) = (0u128, 0u128, 0u128);
    for [wrong, right] in groups.map(|counts| counts.map(u128::from)) {
        twice_won += wrong * (2 * rights + right);
        (rights, wrongs) = (rights + right, wrongs + wrong);
    }
    (rights * wrongs > 0).then(|| twice_won as f64 / (2 * rights * wrongs) as f64)
}

/// The lower triangle L with L Lᵀ = `matrix`, if that is a correlation matrix of full rank.
pub(crate) fn cholesky<const N: usize>(matrix: &[[f64; N]; N]) -> Option<[[f64; N]; N]> {
    let mut lower = [[0.0; N]; N];
    for (row, column) in (0..N).flat_map(|row| (0..=row).map(move |column| (row, column))) {
        let rest = matrix[row][column] - (0..column).map(|k| lower[row][k] * lower[column][k]).sum::<f64>();
        let sound = matrix[row][column] == matrix[column][row]
            && (row != column || matrix[row][row] == 1.0 && rest > 0.0);
        lower[row][column] =
            sound.then(|| if row == column { rest.sqrt() } else { rest / lower[column][column] })?;
    }
    Some(lower)
}

#[cfg(all(test, feature = "reports"))]
mod tests {
    use super::*;

    #[test]
    fn bounds_and_auroc_match_hand_calculation() {
        assert!((upper_bound(0, 59, 0.95).unwrap() - (1.0 - 0.05f64.powf(1.0 / 59.0))).abs() < 1e-10);
        assert!((binomial_cdf(1.0, 4.0, 0.5) - 5.0 / 16.0).abs() < 1e-12);
        assert_eq!(auroc([[0, 1], [1, 1], [1, 0]].into_iter()), Some(0.875));
    }

    #[test]
    fn the_binomial_stays_accurate_for_millions_of_trials() {
        // 1.645 standard deviations under the mean, where the normal limit gives 0.05.
        for trials in [1e6, 1e7, 1e8] {
            let wrong = trials * 0.05 - 1.645 * (trials * 0.05f64 * 0.95).sqrt();
            assert!((binomial_cdf(wrong.floor(), trials, 0.05) - 0.05).abs() < 1e-3, "{trials}");
        }
    }
}
