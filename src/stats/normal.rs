//! The standard normal distribution on `libm`, whose results are the same on every platform.

use std::f64::consts::{SQRT_2, TAU};

pub(crate) fn cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

/// The inverse of [`cdf`], for `p` strictly between 0 and 1.
pub(crate) fn quantile(p: f64) -> f64 {
    let tail = p.min(1.0 - p);
    // Newton's method on the logarithm, which is concave and so converges from below.
    let mut z = -(-2.0 * libm::log(tail)).sqrt();
    for _ in 0..5 {
        let (below, density) = (cdf(z), libm::exp(-z * z / 2.0) / TAU.sqrt());
        z -= libm::log(below / tail) * below / density;
    }
    if p > 0.5 { -z } else { z }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_quantile_inverts_the_cdf() {
        for p in [1e-12, 0.001, 0.3, 0.5, 0.975] {
            assert!((super::cdf(super::quantile(p)) / p - 1.0).abs() < 1e-9, "{p}");
        }
    }
}
