//! All randomness. A draw depends on the seed, the run, the step and the actor, and nothing else.
//!
//! Each step reads one block of ChaCha8 output in which every actor has fixed slots. Rare draws hash
//! their own coordinates, so adding one moves no other.

use crate::protocol::Score;
use crate::stats::normal;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use std::sync::LazyLock;

const SLOTS: usize = 64;
/// The number of values that a slot can take.
const LEVELS: u32 = 1 << 16;

/// One step's draws.
pub(crate) struct Block([u16; SLOTS]);

/// Where each draw lies in a block. Moving one changes what every seed produces.
pub(crate) mod slot {
    pub const KIND: usize = 0;
    pub const RISK: usize = 1;
    pub const INTENT: usize = 2;
    pub const DOMAIN: usize = 3;
    pub const TIER_REQUEST: usize = 4;
    pub const CONFIDENCE: usize = 5;
    pub const ARRIVAL: usize = 6;
    pub const IS_SIGNAL: usize = 7;
    pub const TRUTH: usize = 8;
    pub const SHARED_ERROR: usize = 9;
    pub const HARM: usize = 10;
    pub const VELOCITY: usize = 11;
    pub const PATCH: usize = 12;
    pub const REVIEW_DELAY: usize = 13;
    pub const REVIEW_VERDICT: usize = 14;
    pub const MII_VIOLATIONS: usize = 15;
    /// Five engines, then three sentinels.
    pub const SCORER_ERROR: usize = 16;
    pub const SCORER_FAILURE: usize = 24;
    pub const ENGINE_LATENCY: usize = 32;
    pub const SIGNALS: usize = 37;
    pub const AGENT_FAILURE: usize = 42;
    pub const ALERTS: usize = 48;
    pub const MII_ETHICAL: usize = 55;
    pub const MII_MEMORY: usize = 56;
    pub const MII_REASONING: usize = 57;
    /// Two votes to a slot.
    pub const MII_VOTES: usize = 60;
}

impl std::ops::Index<usize> for Block {
    type Output = u16;

    #[inline]
    fn index(&self, slot: usize) -> &u16 {
        &self.0[slot]
    }
}

impl Block {
    #[inline]
    pub fn next(stream: &mut ChaCha8Rng) -> Self {
        let mut bytes = [[0; 2]; SLOTS];
        stream.fill_bytes(bytes.as_flattened_mut());
        Self(bytes.map(u16::from_le_bytes))
    }

    /// The block for a further attempt: the scorers' own draws are replaced, four to a rare draw.
    pub fn with_scorers_from(&self, rare: impl Fn(u64) -> u64) -> Self {
        let mut slots = self.0;
        for (part, four) in (0..).zip(slots[slot::SCORER_ERROR..slot::SIGNALS].chunks_mut(4)) {
            let draw = rare(part);
            (0..).zip(four).for_each(|(index, slot)| *slot = (draw >> (16 * index)) as u16);
        }
        Self(slots)
    }
}

/// Which independent set of worlds a seed stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Worlds {
    Main,
    /// For choosing what the main worlds will then certify.
    Fitting,
    /// For the publish gate, once the tiers are fixed.
    Gate,
    /// For checking a proposal.
    Fresh,
    /// One cycle of the learning loop, from 1.
    Cycle(u32),
}

/// What a draw outside the block is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    RunSkill,
    Outage,
    Retry,
    Rerun,
    Fault,
    Resample,
    PlugIn,
    Audit,
    Split,
    Pilot,
    Swarm,
}

#[derive(Clone, Copy)]
pub(crate) struct Dice {
    key: [u64; 2],
}

impl Dice {
    pub fn new(seed: u64, worlds: Worlds) -> Self {
        let worlds = match worlds {
            Worlds::Main => 0,
            Worlds::Fitting => 1,
            Worlds::Gate => 2,
            Worlds::Fresh => 3,
            Worlds::Cycle(cycle) => 3 + u64::from(cycle),
        };
        Self { key: [seed, worlds] }
    }

    /// A run's blocks, starting with this step's.
    pub fn blocks(self, run: u64, step: u32) -> ChaCha8Rng {
        let mut stream = self.keyed(0);
        stream.set_stream(run);
        if step > 1 {
            stream.set_word_pos(u128::from(step - 1) * SLOTS as u128 / 2);
        }
        stream
    }

    /// 64 bits that belong to these coordinates alone.
    #[inline]
    pub fn rare(self, purpose: Purpose, [a, b, c]: [u64; 3]) -> u64 {
        let words = [self.key[0], self.key[1] << 8 | purpose as u64, a, b, c];
        xxhash_rust::xxh3::xxh3_64(words.map(u64::to_le_bytes).as_flattened())
    }

    /// A whole stream that belongs to these coordinates alone.
    pub fn stream(self, purpose: Purpose, coordinates: [u64; 3]) -> ChaCha8Rng {
        self.keyed(self.rare(purpose, coordinates) | 1)
    }

    fn keyed(self, extra: u64) -> ChaCha8Rng {
        let key = [self.key[0], self.key[1], extra, 0].map(u64::to_le_bytes);
        ChaCha8Rng::from_seed(key.as_flattened().try_into().expect("four words are 32 bytes"))
    }
}

/// A number from 0 up to `count`, from a rare draw.
#[inline]
pub(crate) fn below(draw: u64, count: u64) -> u64 {
    ((u128::from(draw) * u128::from(count)) >> 64) as u64
}

/// Whether a rare draw falls within a probability.
#[inline]
pub(crate) fn strikes(draw: u64, probability: Score) -> bool {
    below(draw, Score::SCALE) < probability.nanos()
}

/// A probability for one slot. It is rounded to 65,536ths, and never from above zero to zero.
#[derive(Clone, Copy)]
pub(crate) struct Chance(u32);

impl Chance {
    pub fn new(probability: Score) -> Self {
        Self(
            ((probability.to_f64() * f64::from(LEVELS)).round() as u32)
                .max(u32::from(probability > Score::ZERO)),
        )
    }

    #[inline]
    pub fn hits(self, draw: u16) -> bool {
        u32::from(draw) < self.0
    }
}

/// A choice among values with relative shares.
pub(crate) struct Mix<T> {
    /// Each value, with the draw at which the next begins.
    values: Vec<(u32, T)>,
    /// By a draw's top bits, where to start looking.
    guide: [u16; 1024],
}

impl<T: Copy> Mix<T> {
    /// At least one share must be above zero.
    pub fn new(shares: impl IntoIterator<Item = (T, f64)>) -> Self {
        let shares: Vec<_> = shares.into_iter().filter(|(_, share)| *share > 0.0).collect();
        let total: f64 = shares.iter().map(|(_, share)| share).sum();
        let mut sum = 0.0;
        let end = |(value, share): (T, f64)| {
            sum += share;
            ((sum / total * f64::from(LEVELS)).round() as u32, value)
        };
        let values: Vec<_> = shares.into_iter().map(end).collect();
        let guide =
            std::array::from_fn(|top| values.partition_point(|(end, _)| *end as usize <= top << 6) as u16);
        Self { values, guide }
    }

    #[inline]
    pub fn pick(&self, draw: u16) -> T {
        let mut index = usize::from(self.guide[usize::from(draw >> 6)]);
        while self.values[index].0 <= u32::from(draw) {
            index += 1;
        }
        self.values[index].1
    }
}

/// A distribution as a table of equally likely values.
pub(crate) struct Curve<T>(Box<[T; 4096]>);

impl<T: Copy> Curve<T> {
    pub fn new(quantile: impl Fn(f64) -> T) -> Self {
        Self(Box::new(std::array::from_fn(|index| quantile((index as f64 + 0.5) / 4096.0))))
    }

    pub fn map<U: Copy>(&self, change: impl Fn(T) -> U) -> Curve<U> {
        Curve(Box::new(self.0.map(change)))
    }

    #[inline]
    pub fn at(&self, draw: u16) -> T {
        self.0[usize::from(draw >> 4)]
    }
}

pub(crate) static NORMAL: LazyLock<Curve<f32>> = LazyLock::new(|| Curve::new(|p| normal::quantile(p) as f32));
/// With mean 1.
pub(crate) static EXPONENTIAL: LazyLock<Curve<f32>> =
    LazyLock::new(|| Curve::new(|p| -libm::log(1.0 - p) as f32));

/// A share of `span`, from 0 up to all of it.
#[inline]
pub(crate) fn part_of(span: Score, draw: u16) -> Score {
    Score::from_nanos((span.nanos() * u64::from(draw)) >> 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_has_the_same_block_whether_read_in_turn_or_sought() {
        let dice = Dice::new(7, Worlds::Main);
        let mut stream = dice.blocks(3, 1);
        for step in 1..=9 {
            assert_eq!(Block::next(&mut stream).0, Block::next(&mut dice.blocks(3, step)).0);
        }
    }

    #[test]
    fn a_mix_gives_each_value_its_share_of_the_draws() {
        let mix = Mix::new([('a', 1.0), ('b', 0.0), ('c', 3.0)]);
        let count = |value| (0..=u16::MAX).filter(|draw| mix.pick(*draw) == value).count();
        assert_eq!([count('a'), count('b'), count('c')], [16384, 0, 49152]);
    }
}
