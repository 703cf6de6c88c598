//! The thresholds that may be certified, fixed before any label is seen.

use crate::protocol::Score;

/// The thresholds that a scoring rule may be cut at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grid {
    /// For scores from 0 to 1: steps of 0.001, and a log-spaced tail above 0.999, where real scores bunch.
    Unit,
    /// For scores on any scale: every number with six significant digits. A [`Score`] then stands for
    /// its number's place among those, so every score is a threshold.
    SixDigits,
}

impl Grid {
    /// The strictest threshold that a score passes.
    #[inline]
    pub fn floor(self, score: Score) -> Score {
        match self {
            Self::Unit => threshold(point(score)),
            Self::SixDigits => score,
        }
    }

    /// Whether no threshold is stricter than the one that this score passes.
    pub fn is_top(self, score: Score) -> bool {
        self == Self::Unit && score == Score::ONE
    }
}

/// Billionths below 1.
const TAIL: [u64; 19] = [
    0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000, 200_000,
    500_000,
];
const STEP: u64 = 1_000_000;
/// How many thresholds [`Grid::Unit`] has. Point 0 is the strictest.
pub(crate) const POINTS: usize = TAIL.len() + 1000;

pub(crate) fn threshold(point: usize) -> Score {
    let below_one = TAIL.get(point).copied().unwrap_or_else(|| (point + 1 - TAIL.len()) as u64 * STEP);
    Score::from_nanos(Score::SCALE - below_one)
}

/// The strictest point of [`Grid::Unit`] that a score passes.
#[inline]
pub(crate) fn point(score: Score) -> usize {
    let below_one = Score::SCALE - score.nanos();
    if below_one < STEP {
        TAIL.partition_point(|gap| *gap < below_one)
    } else {
        TAIL.len() - 1 + below_one.div_ceil(STEP) as usize
    }
}

/// The six-digit numbers of one decade are 100,000 to 999,999 times a power of ten.
const DIGITS_MIN: i64 = 100_000;
const PER_DECADE: i64 = 900_000;
/// Sizes run from 1e-250 to 1e250.
const DECADES_EACH_WAY: i64 = 250;
const STEPS_MAX: i64 = 2 * DECADES_EACH_WAY * PER_DECADE;
/// The place of the number 0.
const MIDDLE: i64 = Score::SCALE as i64 / 2;
/// The powers of ten that a float holds exactly.
const EXACT_POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
    1e19, 1e20, 1e21, 1e22,
];

/// The place of the greatest six-digit number that is at most `value`.
pub(super) fn place_of(value: f64) -> Score {
    let size = value.abs().clamp(1e-250, 1e250);
    let decade = libm::log10(size).floor() as i64;
    let digits = (size / times_power_of_ten(1, decade - 5)) as i64;
    let estimate = ((decade + DECADES_EACH_WAY) * PER_DECADE + digits - DIGITS_MIN + 1).min(STEPS_MAX);
    let mut steps = if value < 0.0 { -estimate } else { estimate };
    // The estimate is a step or two off at most. Comparing with the numbers themselves makes it exact.
    while steps > -STEPS_MAX && number_at(steps) > value {
        steps -= 1;
    }
    while steps < STEPS_MAX && number_at(steps + 1) <= value {
        steps += 1;
    }
    Score::from_nanos((MIDDLE + steps) as u64)
}

/// The six-digit number at a place.
pub(super) fn number_of(place: Score) -> f64 {
    number_at((place.nanos() as i64 - MIDDLE).clamp(-STEPS_MAX, STEPS_MAX))
}

fn number_at(steps_from_zero: i64) -> f64 {
    if steps_from_zero == 0 {
        return 0.0;
    }
    let index = steps_from_zero.abs() - 1;
    let digits = (DIGITS_MIN + index % PER_DECADE) * steps_from_zero.signum();
    times_power_of_ten(digits, index / PER_DECADE - DECADES_EACH_WAY - 5)
}

/// The float nearest to the decimal, which is also what a table's reader makes of that decimal.
fn times_power_of_ten(digits: i64, exponent: i64) -> f64 {
    match EXACT_POWERS.get(exponent.unsigned_abs() as usize) {
        Some(power) if exponent < 0 => digits as f64 / power,
        Some(power) => digits as f64 * power,
        None => format!("{digits}e{exponent}").parse().expect("this is a float's syntax"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_passes_its_own_point_and_one_billionth_less_does_not() {
        for index in 0..POINTS {
            assert_eq!(point(threshold(index)), index);
            assert_eq!(point(threshold(index).minus(Score::STEP)), (index + 1).min(POINTS - 1));
        }
        assert_eq!((threshold(0), threshold(POINTS - 1)), (Score::ONE, Score::ZERO));
    }

    #[test]
    fn any_number_falls_to_the_six_digit_number_under_it() {
        for (value, under) in [
            (0.0, 0.0),
            (0.3, 0.3),
            (0.1 + 0.2, 0.3),
            (1000.0, 1000.0),
            (999.999_99, 999.999),
            (-2.345_671, -2.345_68),
            (-1.0, -1.0),
            (-0.999_999_9, -1.0),
            (-3.2e-40, -3.2e-40),
            (1e-300, 0.0),
            (f64::INFINITY, 9.999_99e249),
        ] {
            assert_eq!(number_of(place_of(value)), under, "{value}");
        }
    }

    #[test]
    fn a_number_passes_its_own_place_and_the_float_under_it_does_not() {
        for steps in (1 - STEPS_MAX..STEPS_MAX).step_by(99_991) {
            let place = Score::from_nanos((MIDDLE + steps) as u64);
            assert_eq!(place_of(number_of(place)), place);
            assert_eq!(place_of(number_of(place).next_down()), place.minus(Score::STEP));
        }
    }
}
