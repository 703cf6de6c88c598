//! Certifying a threshold from independent rows: exact binomial tests, from strict to lax.

use super::grid::Passed;
use crate::stats::binomial_cdf;

/// The fewest rows that can pass with no error among them.
pub(super) fn rows_min(alpha: f64, delta: f64) -> f64 {
    (libm::log(delta) / libm::log(1.0 - alpha)).ceil()
}

/// The certified points, strictest first. `scale` pretends to that many times the data.
///
/// The walk gains a share of delta at each of a few starts, which depend on scores only. It keeps
/// its level while tests pass, and loses it at a failure.
pub(super) fn certified(
    curve: &[Passed],
    rows: u64,
    alpha: f64,
    delta: f64,
    scale: f64,
) -> impl Iterator<Item = usize> {
    let (first, least) = (rows as f64 * scale / 5.0, rows_min(alpha, delta));
    let thirds = std::iter::successors(Some(first), |start| Some(start / 3.0));
    let mut starts: Vec<_> = thirds.take_while(|start| *start >= 2.0 * least).collect();
    if starts.is_empty() {
        starts.push(least.max(first));
    }
    let (share, mut level) = (delta / starts.len() as f64, 0.0);
    let mut last_test = (Passed::default(), 1.0);
    (0..curve.len()).filter(move |point| {
        let passed = curve[*point];
        let approved = passed.approved as f64 * scale;
        while starts.pop_if(|start| approved >= *start).is_some() {
            level += share;
        }
        if level > 0.0 && passed != last_test.0 {
            last_test = (passed, binomial_cdf(passed.wrong as f64 * scale, approved, alpha));
        }
        if last_test.1 > level {
            level = 0.0;
        }
        level > 0.0
    })
}
