//! The policy's tables that are keyed by its own engines and kinds.
//!
//! Each is read with its names as written, and then lined up with the policy's list.

use crate::error::{Error, Result};
use crate::protocol::*;
use enumset::EnumSet;
use serde::{Deserialize, Serialize, Serializer};
use std::marker::PhantomData;

/// A value for each of the policy's engines, or for each of its kinds.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Named<V>", bound = "V: Deserialize<'de>")]
pub struct Keyed<K, V> {
    names: Vec<Word>,
    values: Vec<V>,
    key: PhantomData<K>,
}

impl<K: Listed, V> Keyed<K, V> {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> + Clone {
        self.values[..self.names.len()].iter().enumerate().map(|(index, value)| (K::at(index), value))
    }

    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.values[..self.names.len()].iter()
    }

    pub(super) fn written(&self) -> &[Word] {
        &self.names
    }

    /// Puts the entries in the list's order. `absent` gives those that were left out.
    pub(super) fn line_up(&mut self, names: &Names<K>, absent: impl Fn(K) -> Result<V>) -> Result<()>
    where
        V: Clone,
    {
        let written = Named(self.names.drain(..).zip(self.values.drain(..)).collect());
        written.check(names)?;
        for member in names.iter() {
            self.values.push(written.get(names.name(member)).cloned().map_or_else(|| absent(member), Ok)?);
        }
        self.names = names.words().to_vec();
        Ok(())
    }
}

impl Keyed<Engine, Score> {
    /// A value for every place, with 0 where the policy has no engine. A fixed length vectorises.
    #[inline]
    pub fn by_place(&self) -> &[Score; Engine::MOST] {
        self.values.first_chunk().expect("a loaded policy's weights are padded")
    }

    pub(super) fn pad(&mut self) {
        self.values.resize(Engine::MOST, Score::ZERO);
    }
}

impl<K, V> From<Named<V>> for Keyed<K, V> {
    fn from(written: Named<V>) -> Self {
        let (names, values) = written.0.into_iter().unzip();
        Self { names, values, key: PhantomData }
    }
}

impl<K, V: Serialize> Serialize for Keyed<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.names.iter().zip(&self.values))
    }
}

impl<K: Listed, V> std::ops::Index<K> for Keyed<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, member: K) -> &V {
        &self.values[member.index()]
    }
}

impl<K: Listed, V> std::ops::IndexMut<K> for Keyed<K, V> {
    fn index_mut(&mut self, member: K) -> &mut V {
        &mut self.values[member.index()]
    }
}

/// A tier's engines, primary first: at least one, and none twice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Word>", into = "Vec<Word>")]
pub struct Roster {
    names: Vec<Word>,
    order: Vec<Engine>,
    set: EnumSet<Engine>,
}

const ROSTER_RULE: &str = "a tier needs at least one engine, and each only once";

impl Roster {
    #[inline]
    pub fn order(&self) -> &[Engine] {
        &self.order
    }

    #[inline]
    pub fn set(&self) -> EnumSet<Engine> {
        self.set
    }

    #[inline]
    pub fn primary(&self) -> Engine {
        self.order[0]
    }

    /// A roster that was left out takes the first `usual_size` of the policy's engines.
    pub(super) fn line_up(&mut self, engines: &Names<Engine>, usual_size: usize) -> Result<()> {
        self.order = if self.names.is_empty() {
            engines.iter().take(usual_size).collect()
        } else {
            self.names.iter().map(|name| engines.parse(name)).collect::<Result<_>>()?
        };
        self.set = self.order.iter().copied().collect();
        self.names = self.order.iter().map(|engine| engines.words()[engine.index()]).collect();
        if self.set.len() < self.order.len() { Err(Error::new(ROSTER_RULE)) } else { Ok(()) }
    }
}

impl TryFrom<Vec<Word>> for Roster {
    type Error = &'static str;

    fn try_from(names: Vec<Word>) -> Result<Self, Self::Error> {
        if names.is_empty() { Err(ROSTER_RULE) } else { Ok(Self { names, ..Self::default() }) }
    }
}

impl From<Roster> for Vec<Word> {
    fn from(roster: Roster) -> Self {
        roster.names
    }
}

/// Each engine's cognitive class. HIVE wants agreement from more than one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Classes {
    names: Keyed<Engine, Word>,
    /// For each set of engines, how many classes they come from.
    #[serde(skip)]
    counts: Vec<u8>,
}

const PROTOCOL_CLASSES: [&str; 5] = ["ACI", "ENI", "SXI", "OEI", "MSI"];

impl Classes {
    pub fn name(&self, engine: Engine) -> &str {
        &self.names[engine]
    }

    /// How many classes these engines come from.
    #[inline]
    pub fn count(&self, engines: EnumSet<Engine>) -> usize {
        self.counts[engines.as_usize_truncated()].into()
    }

    /// An engine with no class is a class of its own. The protocol's five keep to the protocol's classes.
    pub(super) fn line_up(&mut self, engines: &Names<Engine>) -> Result<()> {
        self.names.line_up(engines, |engine| engines.name(engine).parse())?;
        for engine in engines.iter() {
            match PROTOCOL_CLASSES.iter().find(|known| same_name(known, &self.names[engine])) {
                Some(known) => self.names[engine] = known.parse()?,
                None if engines.is_protocol() => {
                    return Err(Error::unknown("cognitive class", &self.names[engine], PROTOCOL_CLASSES));
                }
                None => {}
            }
        }
        let first_alike =
            |name: &Word| self.names.values().position(|other| other.eq_ignore_ascii_case(name));
        let marks: Vec<u8> = self.names.values().filter_map(first_alike).map(|first| 1 << first).collect();
        let count = |set: usize| {
            let members = marks.iter().enumerate().filter(|(place, _)| set >> place & 1 == 1);
            members.fold(0u8, |classes, (_, mark)| classes | mark).count_ones() as u8
        };
        self.counts = (0..1 << Engine::MOST).map(count).collect();
        Ok(())
    }
}
