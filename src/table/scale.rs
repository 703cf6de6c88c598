//! The range that a judge scores in.

use crate::error::{Error, Result};
use crate::protocol::Score;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The range that a judge scores in, written `1..5` or `any`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Scale {
    /// Scores have known ends, so they can be mapped onto 0..1.
    Range {
        /// The lowest score.
        low: f64,
        /// The highest score.
        high: f64,
    },
    /// Any finite number, such as a logit or a reward.
    Any,
}

impl Scale {
    /// From 0 to 1, which is the default.
    pub const UNIT: Self = Self::Range { low: 0.0, high: 1.0 };

    /// A score from 0 to 1 as the judge would have given it.
    pub fn of(self, score: Score) -> f64 {
        (self.at_share(score.to_f64()) * 1e9).round() / 1e9
    }

    /// The judge's value as a score from 0 to 1. There is none outside the range, or for [`Scale::Any`].
    #[inline]
    pub fn score(self, value: f64) -> Option<Score> {
        let Self::Range { low, high } = self else { return None };
        Score::new((self.admit(value)? - low) / (high - low)).ok()
    }

    pub(super) fn at_share(self, share: f64) -> f64 {
        match self {
            Self::Range { low, high } => low + (high - low) * share,
            Self::Any => share,
        }
    }

    /// The value, if it is on the scale. One that only rounding put past an end is moved onto that end.
    #[inline]
    pub(super) fn admit(self, value: f64) -> Option<f64> {
        // Adding 0 turns -0 into 0.
        match self {
            Self::Range { low, high } => {
                let slack = (high - low) * 4.9e-10;
                (low - slack <= value && value <= high + slack).then(|| value.max(low).min(high) + 0.0)
            }
            Self::Any => value.is_finite().then_some(value + 0.0),
        }
    }
}

impl Default for Scale {
    fn default() -> Self {
        Self::UNIT
    }
}

impl std::str::FromStr for Scale {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("any") {
            return Ok(Self::Any);
        }
        let end = |text: &str| text.trim().parse::<f64>().ok();
        match text.split_once("..").and_then(|(low, high)| end(low).zip(end(high))) {
            Some((low, high)) if low < high && (high - low).is_finite() => Ok(Self::Range { low, high }),
            _ => Err(Error::new("expected LOW..HIGH, such as 1..10, or `any`")),
        }
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range { low, high } => write!(f, "{low}..{high}"),
            Self::Any => f.write_str("any"),
        }
    }
}

impl From<Scale> for String {
    fn from(scale: Scale) -> Self {
        scale.to_string()
    }
}

impl TryFrom<String> for Scale {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
