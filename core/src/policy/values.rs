//! Values of a policy that carry a rule of their own.

use crate::protocol::{Score, ScoreOr, domain_name};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::BTreeMap;
use std::fmt;

/// The version of a stored format. Only known ones can be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u64", into = "u64")]
pub struct Format;

impl TryFrom<u64> for Format {
    type Error = String;

    fn try_from(version: u64) -> Result<Self, String> {
        (version == 1)
            .then_some(Self)
            .ok_or(format!("this release reads format 1, not {version}: upgrade dvasim"))
    }
}

impl From<Format> for u64 {
    fn from(_: Format) -> Self {
        1
    }
}

/// A tier's threshold. `Review` is stricter than any number, since GI can be exactly 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(schema_with = "bar_schema")]
pub enum Bar {
    At(Score),
    Review,
}

const REVIEW: &str = "review";

impl Bar {
    pub fn score(self) -> Option<Score> {
        match self {
            Self::At(score) => Some(score),
            Self::Review => None,
        }
    }
}

fn bar_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [generator.subschema_for::<Score>(), {"const": REVIEW}]})
}

impl fmt::Display for Bar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(score) => score.fmt(f),
            Self::Review => f.pad(REVIEW),
        }
    }
}

impl Serialize for Bar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::At(score) => score.serialize(serializer),
            Self::Review => serializer.serialize_str(REVIEW),
        }
    }
}

impl<'de> Deserialize<'de> for Bar {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(from.deserialize_any(ScoreOr(Some(REVIEW)))?.map_or(Self::Review, Self::At))
    }
}

/// Values by domain, whose names are kept in lower case. A case with no domain has the value of `none`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<String, V>")]
pub struct ByDomain<V>(pub BTreeMap<String, V>);

impl<V: Copy> ByDomain<V> {
    #[inline]
    pub fn get(&self, domain: Option<&str>) -> Option<V> {
        if self.0.is_empty() { None } else { self.look_up(domain) }
    }

    /// Out of line, or the compiler asks first whether there is a domain, which no processor can predict.
    #[inline(never)]
    fn look_up(&self, domain: Option<&str>) -> Option<V> {
        self.0.get(domain.unwrap_or("none")).copied()
    }
}

impl<V> From<BTreeMap<String, V>> for ByDomain<V> {
    fn from(map: BTreeMap<String, V>) -> Self {
        Self(map.into_iter().map(|(name, value)| (domain_name(&name), value)).collect())
    }
}

pub(super) fn lower_case<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Ok(Vec::<String>::deserialize(from)?.iter().map(|name| domain_name(name)).collect())
}
