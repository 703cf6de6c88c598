//! Exact decimals in 0..1 with nine places (rule N1).

use crate::error::{Error, Result};
use crate::json::ToJson;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;
use std::num::NonZeroU32;

/// A score, weight or threshold: an exact decimal from 0 to 1 with nine places.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Billionths plus one, so that an `Option<Score>` takes four bytes too.
pub struct Score(NonZeroU32);

impl Default for Score {
    #[inline]
    fn default() -> Self {
        Self::ZERO
    }
}

impl Score {
    /// The lowest score.
    pub const ZERO: Self = Self::in_range(0);
    /// The highest score.
    pub const ONE: Self = Self::in_range(Self::SCALE as u32);
    /// The smallest difference between two scores.
    pub const STEP: Self = Self::in_range(1);
    pub const SCALE: u64 = 1_000_000_000;

    /// From billionths, clamped to 1.
    #[inline]
    pub const fn from_nanos(nanos: u64) -> Self {
        Self::in_range(if nanos < Self::SCALE { nanos } else { Self::SCALE } as u32)
    }

    /// From billionths that are known to be at most 1.
    #[inline]
    pub const fn in_range(nanos: u32) -> Self {
        debug_assert!(nanos as u64 <= Self::SCALE);
        // The mask shows the compiler that the sum cannot overflow.
        Self(NonZeroU32::MIN.saturating_add(nanos & i32::MAX as u32))
    }

    #[inline]
    pub const fn nanos(self) -> u64 {
        self.raw() as u64
    }

    #[inline]
    const fn raw(self) -> u32 {
        self.0.get() - 1
    }

    /// The nearest score to a computed value, clamped to 0..1.
    #[inline]
    pub fn clamped(value: f64) -> Self {
        Self::in_range(((value * 1e9 + 0.5) as u32).min(Self::ONE.raw()))
    }

    /// The score that a number means as it is written, or an error outside 0..1.
    #[inline]
    pub fn new(value: f64) -> Result<Self> {
        // Binary error matters only beside a tie, where the decimal text settles it.
        let nearest = Self::clamped(value);
        if (value * 1e9 - f64::from(nearest.raw())).abs() < 0.499 {
            Ok(nearest)
        } else {
            value.to_string().parse()
        }
    }

    /// As a float, for statistics and plots.
    #[inline]
    pub fn to_f64(self) -> f64 {
        f64::from(self.raw()) / 1e9
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        Self::from_nanos(self.nanos() + other.nanos())
    }

    #[inline]
    pub fn minus(self, other: Self) -> Self {
        Self::in_range(self.0.get().saturating_sub(other.0.get()))
    }

    #[inline]
    pub fn times(self, count: usize) -> Self {
        Self::from_nanos(self.nanos() * count as u64)
    }

    #[inline]
    pub fn distance(self, other: Self) -> Self {
        Self::in_range(self.0.get().abs_diff(other.0.get()))
    }

    /// Reads `0.95` or `1` exactly. `None` for any other form, and outside 0..1.
    #[inline]
    pub fn from_plain(text: &[u8]) -> Option<Self> {
        let (whole, fraction) = match text {
            [whole @ (b'0' | b'1')] => (whole, &[][..]),
            [whole @ (b'0' | b'1'), b'.', fraction @ ..] => (whole, fraction),
            _ => return None,
        };
        let (kept, dropped) = fraction.split_at(fraction.len().min(9));
        let digits = kept.iter().fold(u64::from(whole - b'0'), |sum, digit| sum * 10 + u64::from(digit & 15));
        let round_up = dropped.first().is_some_and(|digit| *digit >= b'5');
        let nanos = digits * 10u64.pow(9 - kept.len() as u32) + u64::from(round_up);
        (nanos <= Self::SCALE && fraction.iter().all(u8::is_ascii_digit))
            .then(|| Self::in_range(nanos as u32))
    }

    /// The shortest decimal text, which always has a point.
    #[inline]
    fn text(self) -> ([u8; 11], usize) {
        let mut text = [b'0'; 11];
        text[0] += (self == Self::ONE) as u8;
        text[1] = b'.';
        let fraction = self.raw() % Self::ONE.raw();
        for (slot, group) in [(2, fraction / 1_000_000), (5, fraction / 1000 % 1000), (8, fraction % 1000)] {
            text[slot..slot + 3].copy_from_slice(&THREE_DIGITS[group as usize]);
        }
        let last_eight = u64::from_be_bytes(text[3..].try_into().expect("eight bytes"));
        (text, 11 - (last_eight ^ u64::from_be_bytes([b'0'; 8])).trailing_zeros() as usize / 8)
    }
}

static THREE_DIGITS: [[u8; 3]; 1000] = {
    let mut table = [[0; 3]; 1000];
    let mut n = 0;
    while n < 1000 {
        table[n] = [b'0' + (n / 100) as u8, b'0' + (n / 10 % 10) as u8, b'0' + (n % 10) as u8];
        n += 1;
    }
    table
};

impl std::str::FromStr for Score {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        // Rust prints a float with no exponent, and adding 0 turns -0 into 0.
        let respelled = || Self::from_plain((text.parse::<f64>().ok()? + 0.0).to_string().as_bytes());
        let shown = || text.chars().take(40).collect::<String>();
        (Self::from_plain(text.as_bytes()).or_else(respelled))
            .ok_or_else(|| Error::new(format!("`{}` is not a number from 0 to 1", shown())))
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.precision().is_some() {
            return self.to_f64().fmt(f);
        }
        let (text, length) = self.text();
        f.pad(str::from_utf8(&text[..length]).expect("digits are ASCII"))
    }
}

impl fmt::Debug for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl ToJson for Score {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        // A copy of fixed length, then a cut, is cheaper than a copy of unknown length.
        let (text, length) = self.text();
        out.extend_from_slice(&text);
        out.truncate(out.len() - text.len() + length);
    }
}

impl Serialize for Score {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.to_f64())
    }
}

/// Reads a score, or one word that stands for having none.
pub struct ScoreOr(pub Option<&'static str>);

impl de::Visitor<'_> for ScoreOr {
    type Value = Option<Score>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number from 0 to 1")?;
        self.0.iter().try_for_each(|word| write!(f, ", or \"{word}\""))
    }

    #[inline]
    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self::Value, E> {
        Score::new(value).map(Some).map_err(|error| E::custom(error.cause()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self::Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self::Value, E> {
        self.visit_f64(value as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        match self.0 {
            Some(word) if text.eq_ignore_ascii_case(word) => Ok(None),
            _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }
}

impl<'de> Deserialize<'de> for Score {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(from.deserialize_f64(ScoreOr(None))?.expect("with no word, only a number is accepted"))
    }
}

impl schemars::JsonSchema for Score {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Score".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "number", "minimum": 0, "maximum": 1})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn longer_input_rounds_to_nearest_with_ties_up() {
        for (text, expected) in [
            ("0.9499999995", "0.95"),
            ("0.9499999994999", "0.949999999"),
            ("0.9499999999999998", "0.95"),
            ("5e-10", "0.000000001"),
            ("1.0000000000000002", "1.0"),
            ("-0", "0.0"),
            (".5", "0.5"),
        ] {
            assert_eq!(text.parse::<Score>().unwrap().to_string(), expected, "{text}");
            assert_eq!(Score::new(text.parse().unwrap()).unwrap().to_string(), expected, "{text}");
        }
    }

    #[test]
    fn anything_outside_zero_to_one_is_refused() {
        for text in ["1.2", "-0.1", "NaN", "inf", "", "0.5x", "1.000000001"] {
            assert!(text.parse::<Score>().is_err(), "{text}");
        }
        assert!(Score::new(f64::NAN).is_err());
    }
}
