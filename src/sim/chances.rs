//! Everything that either happens to a task or does not, settled by one comparison of many slots.

use super::draws::{Block, LEVELS, slot};
use crate::protocol::{Name, Score};
use crate::scenario::spec::Spec;
use enumset::{EnumSet, EnumSetType};
use std::array::from_fn;
use wide::i16x32;

const FIRST: usize = slot::SCORER_FAILURE;
/// Signed lanes compare faster than unsigned ones, and a draw is as uniform read either way.
const LOWEST: i32 = i16::MIN as i32;

pub(super) struct Chances {
    /// The highest draw of each slot that hits.
    limits: i16x32,
    /// The slots that can hit at all.
    possible: u32,
}

/// The slots that hit.
#[derive(Clone, Copy)]
pub(super) struct Hits(u32);

impl Chances {
    pub fn new(Spec { workload, mocks, .. }: &Spec) -> Self {
        let mut rates = [Score::ZERO; slot::IS_WRONG + 1];
        rates[slot::SCORER_FAILURE..].fill(mocks.sentinels.failure_rate);
        for (engine, mock) in &mocks.engines {
            rates[slot::SCORER_FAILURE + engine as usize] = mock.failure_rate;
        }
        rates[slot::AGENT_FAILURE..].fill(mocks.agents.failure_rate);
        rates[slot::ALERTS..slot::PATCH_FAILURE].copy_from_slice(workload.alerts.as_slice());
        rates[slot::PATCH_FAILURE] = mocks.patch_failure_rate;
        rates[slot::IS_SIGNAL] = workload.signal_rate;
        rates[slot::IS_WRONG] = workload.wrong_rate;

        // A probability is rounded to 65,536ths, and never from above zero to zero.
        let rate = |lane: usize| rates.get(FIRST + lane).copied().unwrap_or_default();
        let draws = |lane| (rate(lane).to_f64() * f64::from(LEVELS)).round().max(1.0) as i32;
        Self {
            limits: i16x32::from_array(from_fn(|lane| (LOWEST + draws(lane) - 1) as i16)),
            possible: (0..32).map(|lane| u32::from(rate(lane) > Score::ZERO) << lane).sum(),
        }
    }

    #[inline(always)]
    pub fn roll(&self, block: &Block) -> Hits {
        let draws = i16x32::from_array(from_fn(|lane| block[FIRST + lane].cast_signed()));
        Hits(self.possible & !self.limits.simd_lt(draws).to_bitmask())
    }
}

impl Hits {
    #[inline(always)]
    pub fn at(self, slot: usize) -> bool {
        self.0 >> (slot - FIRST) & 1 == 1
    }

    /// The members that hit, of a set whose slots start at `first`.
    #[inline(always)]
    pub fn among<T: Name + EnumSetType>(self, first: usize) -> EnumSet<T> {
        EnumSet::from_u32_truncated(self.0 >> (first - FIRST))
    }

    #[inline(always)]
    pub fn any_scorer_failed(self) -> bool {
        self.0 as u8 != 0
    }
}
