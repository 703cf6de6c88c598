//! All randomness. A draw depends on the seed, the run, the step and the actor, and nothing else.
//!
//! Each step reads one block of ChaCha8 output in which every actor has fixed slots. Rare draws hash
//! their own coordinates, so adding one moves no other.

use crate::protocol::Score;
use crate::stats::normal;
use rand_chacha::rand_core::block::Generator;

use rand_chacha::rand_core::SeedableRng;
use rand_chacha::{ChaCha8Core, ChaCha8Rng};
use std::array::from_fn;
use std::sync::LazyLock;

const SLOTS: usize = 32;
/// One round of the cipher gives this many blocks.
pub(super) const STEPS_PER_ROUND: u32 = 4;
/// The number of values that a slot can take.
pub(super) const LEVELS: u32 = 1 << 16;

/// One step's draws.
pub(crate) type StepDraws = [u16; SLOTS];

/// Where each draw lies in a block. Moving one changes what every seed produces.
pub(crate) mod slot {
    pub const KIND: usize = 0;
    pub const RISK: usize = 1;
    pub const INTENT: usize = 2;
    pub const DOMAIN: usize = 3;
    pub const TIER_REQUEST: usize = 4;
    pub const CONFIDENCE: usize = 5;
    pub const VELOCITY: usize = 6;
    pub const REVIEW_VERDICT: usize = 7;
    pub const SHARED_ERROR: usize = 8;
    /// MII, the agents' signals, and harm.
    pub const FINDINGS: usize = 9;
    /// The arrival, the engines' latencies, and the reviewer's delay.
    pub const TIMES: usize = 10;
    /// The low bits of every chance.
    pub const FINE: usize = 11;
    /// The protocol's five engines, then three sentinels.
    pub const SCORER_ERROR: usize = 12;
    /// From here on, each byte is one chance. The scorers' failures come first.
    pub const CHANCES: usize = 20;
}

/// The block for a further attempt: the scorers' own draws are replaced, four to a rare draw.
pub(super) fn with_new_scorers(mut block: StepDraws, rare: impl Fn(u64) -> u64) -> StepDraws {
    for (part, four) in (0..).zip(block[slot::SCORER_ERROR..slot::CHANCES + 4].chunks_mut(4)) {
        let draw = rare(part);
        (0..).zip(four).for_each(|(index, slot)| *slot = (draw >> (16 * index)) as u16);
    }
    block
}

/// Which independent set of worlds a seed stands for.
#[cfg_attr(not(feature = "reports"), expect(dead_code))]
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
#[cfg_attr(not(feature = "reports"), expect(dead_code))]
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
    // The numbers seed the draws, so they never change.
    Swarm = 10,
    Spread,
    OwnEngine,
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

    /// The blocks of one round of a run, counted from 0.
    #[inline(always)]
    pub fn round(
        self,
        run: u64,
        round: u32,
        words: &mut [u32; 64],
    ) -> &[StepDraws; STEPS_PER_ROUND as usize] {
        ChaCha8Core::from_seed(self.seed(run, u64::from(round) + 1)).generate(words);
        if cfg!(target_endian = "big") {
            *words = words.map(|word| word.rotate_left(16));
        }
        bytemuck::cast_ref(words)
    }

    pub fn block(self, run: u64, step: u32) -> StepDraws {
        self.round(run, (step - 1) / STEPS_PER_ROUND, &mut [0; _])[((step - 1) % STEPS_PER_ROUND) as usize]
    }

    /// 64 bits that belong to these coordinates alone.
    #[inline]
    pub fn rare(self, purpose: Purpose, [a, b, c]: [u64; 3]) -> u64 {
        let words = [self.key[0], self.key[1] << 8 | purpose as u64, a, b, c];
        xxhash_rust::xxh3::xxh3_64(words.map(u64::to_le_bytes).as_flattened())
    }

    /// A whole stream that belongs to these coordinates alone.
    pub fn stream(self, purpose: Purpose, coordinates: [u64; 3]) -> ChaCha8Rng {
        ChaCha8Rng::from_seed(self.seed(self.rare(purpose, coordinates), 0))
    }

    #[inline(always)]
    fn seed(self, a: u64, b: u64) -> [u8; 32] {
        let words = [self.key[0], self.key[1], a, b].map(u64::to_le_bytes);
        words.as_flattened().try_into().expect("four words are 32 bytes")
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

/// A choice among values with relative shares.
pub(crate) struct Mix<T> {
    /// Each value, with the draw at which the next begins.
    values: Vec<(u32, T)>,
    /// By a draw's top bits, the value, unless the other bits matter.
    guide: Box<[Option<T>; 1024]>,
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
        let place = |draw: usize| values.partition_point(|(end, _)| *end as usize <= draw);
        let settled =
            |top: usize| (place(top << 6) == place(top << 6 | 63)).then(|| values[place(top << 6)].1);
        Self { guide: Box::new(std::array::from_fn(settled)), values }
    }

    #[inline(always)]
    pub fn pick(&self, draw: u16) -> T {
        self.guide[usize::from(draw >> 6)].unwrap_or_else(|| self.search(draw))
    }

    #[cold]
    #[inline(never)]
    fn search(&self, draw: u16) -> T {
        self.values[self.values.partition_point(|(end, _)| *end <= u32::from(draw))].1
    }
}

/// A distribution as a table of equally likely values.
pub(crate) struct Distribution<T>(Box<[T; POINTS]>);

const POINTS: usize = 4096;
const DRAWS_PER_POINT: usize = 18;

impl<T: Copy> Distribution<T> {
    pub fn new(quantile: impl Fn(f64) -> T) -> Self {
        Self::of((0..POINTS).map(|point| quantile((point as f64 + 0.5) / POINTS as f64)))
    }

    /// A value that takes several independent draws, worked out ahead so that a task takes only one.
    pub fn joint(value: impl Fn(&Spread) -> T) -> Self {
        Self::of(SPREADS.iter().map(value))
    }

    fn of(values: impl Iterator<Item = T>) -> Self {
        Self(values.collect::<Box<_>>().try_into().ok().expect("there is a value for each point"))
    }

    pub fn map<U: Copy>(&self, change: impl Fn(T) -> U) -> Distribution<U> {
        Distribution::of(self.values().copied().map(change))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    #[inline(always)]
    pub fn at(&self, draw: u16) -> &T {
        &self.0[usize::from(draw >> 4)]
    }
}

/// The draws behind one point of a joint curve.
pub(super) type Spread = [u16; DRAWS_PER_POINT];

/// A Latin hypercube: over all points, each draw takes every level once.
static SPREADS: LazyLock<Vec<Spread>> = LazyLock::new(|| {
    let column = |column: usize| {
        let mut levels: Vec<_> = (8..=u16::MAX).step_by(16).collect();
        for last in 1..POINTS as u64 {
            let draw = Dice::new(0, Worlds::Main).rare(Purpose::Spread, [column as u64, last, 0]);
            levels.swap(last as usize, below(draw, last + 1) as usize);
        }
        levels
    };
    let columns: [_; DRAWS_PER_POINT] = from_fn(column);
    (0..POINTS).map(|point| from_fn(|column| columns[column][point])).collect()
});

/// The draws that a joint curve used for this one.
#[cfg(feature = "reports")]
pub(super) fn spread(draw: u16) -> &'static Spread {
    &SPREADS[usize::from(draw >> 4)]
}

pub(crate) static NORMAL: LazyLock<Distribution<f32>> =
    LazyLock::new(|| Distribution::new(|p| normal::quantile(p) as f32));
/// With mean 1.
pub(crate) static EXPONENTIAL: LazyLock<Distribution<f32>> =
    LazyLock::new(|| Distribution::new(|p| -libm::log(1.0 - p) as f32));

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
        assert_eq!([5, 6, 7, 8].map(|step| dice.block(3, step)), *dice.round(3, 1, &mut [0; _]));
        assert_ne!(dice.block(3, 5), dice.block(4, 5));
    }

    /// If one of these moves, so does what every seed produces.
    #[test]
    fn the_draws_have_their_golden_values() {
        let dice = Dice::new(7, Worlds::Main);
        assert_eq!(dice.block(3, 5)[..6], [30699, 61874, 31214, 2991, 43754, 7688]);
        assert_eq!(
            Dice::new(7, Worlds::Cycle(2)).block(0, 1)[26..],
            [52935, 3695, 64656, 2991, 57212, 62181]
        );
        assert_eq!(dice.rare(Purpose::Fault, [1, 2, 3]), 10404264566908253739);
        assert_eq!(rand::Rng::next_u64(&mut dice.stream(Purpose::PlugIn, [1, 2, 3])), 2503758749609395234);
        assert_eq!(
            [NORMAL.at(50_000), EXPONENTIAL.at(50_000)].map(|value| value.to_bits()),
            [1060591595, 1069043824]
        );
    }

    #[test]
    fn a_mix_gives_each_value_its_share_of_the_draws() {
        let mix = Mix::new([('a', 1.0), ('b', 0.0), ('c', 3.0)]);
        let count = |value| (0..=u16::MAX).filter(|draw| mix.pick(*draw) == value).count();
        assert_eq!([count('a'), count('b'), count('c')], [16384, 0, 49152]);
    }
}
