//! Names of engines and kinds as people write them, before a policy says what they mean.

use super::{Listed, Names, same_name};
use crate::error::{Error, Result};
use arrayvec::ArrayString;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

const WORD_BYTES_MAX: usize = 60;

/// One name. It lives on the stack, since a ledger holds millions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word(ArrayString<WORD_BYTES_MAX>);

impl std::ops::Deref for Word {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for Word {
    type Err = Error;

    #[inline]
    fn from_str(text: &str) -> Result<Self> {
        ArrayString::from(text).map(Self).map_err(|_| {
            let start: String = text.chars().take(20).collect();
            Error::new(format!("the name `{start}…` is longer than the limit of {WORD_BYTES_MAX} bytes"))
        })
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl Serialize for Word {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Word {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_str(Self::default())
    }
}

impl Visitor<'_> for Word {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a name")
    }

    #[inline]
    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        text.parse().map_err(|error: Error| E::custom(error.cause()))
    }
}

impl JsonSchema for Word {
    fn schema_name() -> Cow<'static, str> {
        "Name".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

/// Values by the name of an engine or of a kind, in the order written.
#[derive(Clone, Debug, PartialEq)]
pub struct Named<V>(pub Vec<(Word, V)>);

impl<V> Named<V> {
    pub fn get(&self, name: &str) -> Option<&V> {
        self.0.iter().find(|(written, _)| same_name(written, name)).map(|(_, value)| value)
    }

    /// The entries that the policy knows, in the policy's order.
    pub fn known<'a, K: Listed>(&'a self, names: &'a Names<K>) -> impl Iterator<Item = (K, &'a V)> {
        names.iter().filter_map(|member| Some((member, self.get(names.name(member))?)))
    }

    /// Fails on a name that the policy does not know, or that is given twice.
    pub fn check<K: Listed>(&self, names: &Names<K>) -> Result<()> {
        self.try_for_each(names, |_, _| ())
    }

    /// Visits each entry in the order written, and fails as [`Named::check`] does.
    #[inline]
    pub fn try_for_each<K: Listed>(&self, names: &Names<K>, mut visit: impl FnMut(K, &V)) -> Result<()> {
        let mut seen = 0u64;
        for (name, value) in &self.0 {
            let member = names.parse(name)?;
            if seen >> member.index() & 1 == 1 {
                return Err(Error::new(format!("{} `{}` is given twice", K::WHAT, names.name(member))));
            }
            seen |= 1 << member.index();
            visit(member, value);
        }
        Ok(())
    }
}

impl<V> Default for Named<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Named<V> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Vec::with_capacity(8)))
    }
}

impl<'de, V: Deserialize<'de>> Visitor<'de> for Named<V> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table with a value for each name")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl<V: JsonSchema> JsonSchema for Named<V> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}_by_name", V::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<String, V>::json_schema(generator)
    }
}
