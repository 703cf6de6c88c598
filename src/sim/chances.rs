//! Everything that either happens to a task or does not, settled by one comparison of many lanes.

use super::draws::{LEVELS, StepDraws, slot};
use crate::protocol::{Engine, Listed, Score};
use crate::scenario::spec::Spec;
use enumset::{EnumSet, EnumSetType};
use wide::i16x32;

/// Where each chance lies.
pub(super) mod lane {
    /// The protocol's five engines, then three sentinels.
    pub const SCORER_FAILURE: usize = 0;
    pub const SENTINEL_FAILURE: usize = 5;
    pub const AGENT_FAILURE: usize = 8;
    pub const ALERTS: usize = 14;
    pub const PATCH_FAILURE: usize = 21;
    pub const IS_SIGNAL: usize = 22;
    pub const IS_WRONG: usize = 23;
}

const LANES: usize = lane::IS_WRONG + 1;
/// Signed lanes compare faster than unsigned ones, and a draw is as uniform read either way.
const LOWEST: i32 = i16::MIN as i32;

/// A chance has its own high byte. Its low byte, which matters once in 256 times, is one shared slot
/// times an odd number of its own. Powers of a good generator keep those bytes unrelated.
const MULTIPLIERS: [u16; LANES] = {
    let (mut powers, mut lane) = ([1u16; LANES], 1);
    while lane < LANES {
        powers[lane] = powers[lane - 1].wrapping_mul(0x3185);
        lane += 1;
    }
    powers
};

pub(super) struct Chances {
    /// The highest draw of each lane that hits.
    limits: i16x32,
    /// The lanes that can hit at all.
    possible: u32,
}

/// The lanes that hit.
#[derive(Clone, Copy)]
pub(super) struct Hits(u32);

impl Chances {
    pub fn new(Spec { workload, mocks, .. }: &Spec) -> Self {
        let mut rates = [Score::ZERO; 32];
        rates[..lane::AGENT_FAILURE].fill(mocks.sentinels.failure_rate);
        for (index, name) in Engine::PROTOCOL.iter().enumerate() {
            rates[lane::SCORER_FAILURE + index] = mocks.engine(name).failure_rate;
        }
        rates[lane::AGENT_FAILURE..lane::ALERTS].fill(mocks.agents.failure_rate);
        rates[lane::ALERTS..lane::PATCH_FAILURE].copy_from_slice(workload.alerts.as_slice());
        rates[lane::PATCH_FAILURE] = mocks.patch_failure_rate;
        rates[lane::IS_SIGNAL] = workload.signal_rate;
        rates[lane::IS_WRONG] = workload.wrong_rate;

        // A probability is rounded to 65,536ths, and never from above zero to zero.
        let draws = |rate: Score| (rate.to_f64() * f64::from(LEVELS)).round().max(1.0) as i32;
        Self {
            limits: i16x32::from_array(rates.map(|rate| (LOWEST + draws(rate) - 1) as i16)),
            possible: (0..LANES).map(|lane| u32::from(rates[lane] > Score::ZERO) << lane).sum(),
        }
    }

    #[inline(always)]
    pub fn roll(&self, block: &StepDraws) -> Hits {
        let bytes: &[u8] = bytemuck::cast_slice(&block[slot::CHANCES..]);
        let high = |lane: usize| u16::from(bytes[lane ^ usize::from(cfg!(target_endian = "big"))]) << 8;
        let mut draws = [0; 32];
        for lane in 0..LANES {
            draws[lane] = (high(lane) | block[slot::FINE].wrapping_mul(MULTIPLIERS[lane]) >> 8).cast_signed();
        }
        Hits(self.possible & !self.limits.simd_lt(i16x32::from_array(draws)).to_bitmask())
    }
}

impl Hits {
    #[inline(always)]
    pub fn at(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    /// The members that hit, of a set whose lanes start at `first`.
    #[inline(always)]
    pub fn among<T: EnumSetType>(self, first: usize) -> EnumSet<T> {
        EnumSet::from_u32_truncated(self.0 >> first)
    }

    #[inline(always)]
    pub fn any_scorer_failed(self) -> bool {
        self.0 as u8 != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use itertools::Itertools;

    #[test]
    fn the_low_bytes_of_any_two_lanes_are_unrelated() {
        for (a, b) in MULTIPLIERS.into_iter().tuple_combinations() {
            let both =
                (0..=u16::MAX).filter(|fine| fine.wrapping_mul(a) < 16_384 && fine.wrapping_mul(b) < 16_384);
            assert!(both.count().abs_diff(4096) < 80, "{a} and {b}");
        }
    }
}
