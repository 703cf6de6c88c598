//! Values of a scenario that are checked as they are read.

use crate::protocol::Score;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A stretch of virtual time in milliseconds, written as "90s", "10m" or "2d 6h".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Millis(pub u64);

impl Millis {
    pub const DAY: u64 = 86_400_000;
}

impl TryFrom<String> for Millis {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let duration = text
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
        let millis = duration.ok().and_then(|duration| u64::try_from(duration.as_millis()).ok());
        (millis.filter(|millis| *millis <= 3650 * Self::DAY).map(Self)).ok_or_else(|| {
            format!("`{text}` is not a time such as \"90s\", \"10m\" or \"2d 6h\", of at most 3650d")
        })
    }
}

impl From<Millis> for String {
    fn from(time: Millis) -> Self {
        time.to_string()
    }
}

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [
            ("d", Self::DAY, u64::MAX),
            ("h", 3_600_000, 24),
            ("m", 60_000, 60),
            ("s", 1000, 60),
            ("ms", 1, 1000),
        ];
        let parts = units.map(|(unit, size, wrap)| (self.0 / size % wrap, unit));
        let text: String = parts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, unit)| format!("{count}{unit}"))
            .collect();
        f.pad(if text.is_empty() { "0s" } else { &text })
    }
}

/// A seed: a whole number, or a string of one for those that JSON and TOML cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenSeed")]
pub(crate) struct Seed(pub u64);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a seed is a whole number of 0 or more")]
enum WrittenSeed {
    Number(u64),
    Text(String),
}

impl TryFrom<WrittenSeed> for Seed {
    type Error = std::num::ParseIntError;

    fn try_from(written: WrittenSeed) -> Result<Self, Self::Error> {
        match written {
            WrittenSeed::Number(seed) => Ok(Self(seed)),
            WrittenSeed::Text(text) => text.parse().map(Self),
        }
    }
}

/// Evenly spaced quantiles of a score, from the least to the greatest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<Score>")]
pub(crate) struct Quantiles(Vec<Score>);

impl Quantiles {
    /// The score below which this share lies.
    pub fn at(&self, share: f64) -> f64 {
        let position = share * (self.0.len() - 1) as f64;
        let [below, above] =
            [0, 1].map(|next| self.0[(position as usize + next).min(self.0.len() - 1)].to_f64());
        below + (above - below) * position.fract()
    }
}

impl TryFrom<Vec<Score>> for Quantiles {
    type Error = &'static str;

    fn try_from(scores: Vec<Score>) -> Result<Self, Self::Error> {
        (!scores.is_empty() && scores.is_sorted())
            .then_some(Self(scores))
            .ok_or("quantiles need at least one score, in rising order")
    }
}

/// One value, or a list of them.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged)]
pub(crate) enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}

// Serde's own untagged enums lose the message that says what is wrong with the value.
impl<'de, T: serde::de::DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(from)?;
        let read =
            if value.is_array() { value.try_into().map(Self::Many) } else { value.try_into().map(Self::One) };
        read.map_err(|error| serde::de::Error::custom(error.message()))
    }
}
