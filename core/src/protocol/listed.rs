//! Engines and kinds, whose names a policy gives. The rules know each only by its place.

use super::Word;
use super::name::listed;
use crate::error::{Error, Result};
use enumset::EnumSet;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::sync::Arc;

/// Something that a policy lists by name.
pub trait Listed: Copy {
    /// What a message calls one of these.
    const WHAT: &'static str;
    /// The protocol's own, in order.
    const PROTOCOL: &'static [&'static str];
    /// The most that a policy can have.
    const MOST: usize;

    /// Its place in the list, from 0.
    fn index(self) -> usize;

    /// The one at this place, which is under [`Listed::MOST`].
    fn at(index: usize) -> Self;
}

/// An engine that scores the candidate answer, known by its place in the policy's `engines`.
#[derive(Debug, Hash, PartialOrd, Ord, enum_map::Enum, enumset::EnumSetType)]
pub enum Engine {
    First,
    Second,
    Third,
    Fourth,
    Fifth,
    Sixth,
    Seventh,
    Eighth,
}

/// The places of the protocol's five, under a policy that names no engines of its own.
#[expect(non_upper_case_globals, reason = "callers write them as variants")]
impl Engine {
    pub const Claude: Self = Self::First;
    pub const Openai: Self = Self::Second;
    pub const Antigravity: Self = Self::Third;
    pub const Deepseek: Self = Self::Fourth;
    pub const Echo: Self = Self::Fifth;
}

impl Listed for Engine {
    const WHAT: &'static str = "engine";
    const PROTOCOL: &'static [&'static str] = &["claude", "openai", "antigravity", "deepseek", "echo"];
    const MOST: usize = 8;

    #[inline]
    fn index(self) -> usize {
        self as usize
    }

    #[inline]
    fn at(index: usize) -> Self {
        enum_map::Enum::from_usize(index)
    }
}

/// What a request is about. Every policy has the protocol's eight kinds, and can add its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind(u8);

#[expect(non_upper_case_globals, reason = "callers write them as variants")]
impl Kind {
    pub const General: Self = Self(0);
    pub const Architecture: Self = Self(1);
    pub const Engineering: Self = Self(2);
    pub const Frontend: Self = Self(3);
    pub const MathOptimization: Self = Self(4);
    pub const MemoryRecall: Self = Self(5);
    pub const CivicPolicy: Self = Self(6);
    pub const CriticalDecision: Self = Self(7);
}

impl Listed for Kind {
    const WHAT: &'static str = "kind";
    const PROTOCOL: &'static [&'static str] = &[
        "GENERAL",
        "ARCHITECTURE",
        "ENGINEERING",
        "FRONTEND",
        "MATH_OPTIMIZATION",
        "MEMORY_RECALL",
        "CIVIC_POLICY",
        "CRITICAL_DECISION",
    ];
    const MOST: usize = 64;

    #[inline]
    fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    fn at(index: usize) -> Self {
        Self(index as u8)
    }
}

/// Whether two names are one: in any letter case, and with `gpt` for `openai` and `gemini` for `antigravity`.
pub fn same_name(a: &str, b: &str) -> bool {
    const ALIASES: [(&str, &str); 2] = [("gpt", "openai"), ("gemini", "antigravity")];
    fn usual(name: &str) -> &str {
        let name = name.trim();
        ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map_or(name, |(_, usual)| usual)
    }
    usual(a).eq_ignore_ascii_case(usual(b))
}

/// A policy's engines, or its kinds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Word>", into = "Vec<Word>", bound = "K: Listed")]
pub struct Names<K>(Arc<[Word]>, PhantomData<K>);

impl<K: Listed> Names<K> {
    /// Each one, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + Clone + use<K> {
        (0..self.0.len()).map(K::at)
    }

    /// Every name, in order.
    pub fn words(&self) -> &[Word] {
        &self.0
    }

    #[expect(clippy::len_without_is_empty, reason = "there is always at least one")]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn name(&self, member: K) -> &str {
        &self.0[member.index()]
    }

    /// "a, b, c", or "none".
    pub fn listed(&self, members: impl IntoIterator<Item = K>) -> String {
        listed(members.into_iter().map(|member| self.name(member)))
    }

    #[inline]
    pub fn find(&self, text: &str) -> Option<K> {
        let exactly = self.0.iter().position(|name| **name == *text);
        exactly.or_else(|| self.0.iter().position(|name| same_name(name, text))).map(K::at)
    }

    /// As [`Names::find`], with an error that lists the names.
    #[inline]
    pub fn parse(&self, text: &str) -> Result<K> {
        self.find(text).ok_or_else(|| Error::unknown(K::WHAT, text, self.words()))
    }

    /// Its place among the protocol's own, if it is one of them.
    pub fn protocol_index(&self, member: K) -> Option<usize> {
        K::PROTOCOL.iter().position(|name| same_name(name, self.name(member)))
    }

    /// Whether these are the protocol's own, in its order.
    pub fn is_protocol(&self) -> bool {
        self.iter().map(|member| self.protocol_index(member)).eq((0..K::PROTOCOL.len()).map(Some))
    }
}

impl Names<Engine> {
    /// All of them.
    #[inline]
    pub fn set(&self) -> EnumSet<Engine> {
        EnumSet::from_u32_truncated((1 << self.len()) - 1)
    }
}

/// The protocol's own.
impl<K: Listed> Default for Names<K> {
    fn default() -> Self {
        Self(K::PROTOCOL.iter().map(|name| name.parse().expect("these are short")).collect(), PhantomData)
    }
}

impl<K: Listed> TryFrom<Vec<Word>> for Names<K> {
    type Error = String;

    fn try_from(names: Vec<Word>) -> Result<Self, String> {
        let what = K::WHAT;
        if !(1..=K::MOST).contains(&names.len()) {
            return Err(format!("a policy has from 1 to {} {what}s, and this has {}", K::MOST, names.len()));
        }
        for (index, name) in names.iter().enumerate() {
            // Such a name needs no escaping in JSON, and no spreadsheet takes it for a formula.
            let is_plain = name.starts_with(char::is_alphanumeric)
                && name.chars().all(|c| c.is_alphanumeric() || "-_.:/@+".contains(c));
            if !is_plain || same_name(name, "none") {
                return Err(format!(
                    "`{name}` cannot name {what}s: begin with a letter or digit, go on with those or - _ . : / @ +, and avoid `none`"
                ));
            }
            if let Some(twin) = names[..index].iter().find(|earlier| same_name(earlier, name)) {
                return Err(format!("{what} `{twin}` is given twice, the second time as `{name}`"));
            }
        }
        Ok(Self(names.into(), PhantomData))
    }
}

impl<K> From<Names<K>> for Vec<Word> {
    fn from(names: Names<K>) -> Self {
        names.0.to_vec()
    }
}
