//! The policy's engines as the mocks know them. An engine's draws follow its name, not its place in
//! the policy, so adding or dropping one engine moves no other's.

use super::chances::{Hits, lane};
use super::draws::{Dice, NORMAL, Purpose, StepDraws, slot, strikes};
use super::scorers::{self, ENGINES};
use crate::protocol::{Engine, Score, set_of};
use crate::scenario::Scenario;
use enumset::EnumSet;

#[derive(Clone, Copy)]
pub(super) enum Identity {
    /// One of the protocol's five, which have slots of their own in every block.
    Protocol(usize),
    /// The hash of any other name.
    Own(u64),
}

impl Identity {
    pub fn of(scenario: &Scenario, engine: Engine) -> Self {
        let engines = &scenario.policy().engines;
        let hashed = || Self::Own(xxhash_rust::xxh3::xxh3_64(engines.name(engine).to_lowercase().as_bytes()));
        engines.protocol_index(engine).map_or_else(hashed, Self::Protocol)
    }

    /// Its coordinate in a rare draw.
    pub fn key(self) -> u64 {
        match self {
            Self::Protocol(index) => index as u64,
            Self::Own(hash) => hash,
        }
    }
}

pub(super) struct Member {
    pub engine: Engine,
    pub identity: Identity,
    pub outage_rate: Score,
    failure_rate: Score,
    latency_ms: f32,
}

pub(super) struct Cast {
    pub members: Vec<Member>,
    pub all: EnumSet<Engine>,
    is_protocol: bool,
    dice: Dice,
    latency_spread: f32,
}

/// One attempt's luck, by engine.
pub(super) struct Luck {
    pub errors: [u16; ENGINES],
    pub latency_ms: [f32; ENGINES],
    pub failed: EnumSet<Engine>,
}

impl Cast {
    pub fn new(scenario: &Scenario, dice: Dice) -> Self {
        let (engines, mocks) = (&scenario.policy().engines, &scenario.spec.mocks);
        let member = |engine| {
            let mock = mocks.engine(engines.name(engine));
            Member {
                engine,
                identity: Identity::of(scenario, engine),
                outage_rate: mock.outage_rate,
                failure_rate: mock.failure_rate,
                latency_ms: mock.latency.0 as f32,
            }
        };
        let latency_spread = mocks.latency_spread.to_f64() as f32;
        Self {
            members: engines.iter().map(member).collect(),
            all: engines.set(),
            is_protocol: engines.is_protocol(),
            dice,
            latency_spread,
        }
    }

    #[inline(always)]
    pub fn luck(&self, block: &StepDraws, hits: Hits, protocol_latency_ms: &[f32; ENGINES]) -> Luck {
        if !self.is_protocol {
            return self.own_luck(block, hits, protocol_latency_ms);
        }
        Luck {
            errors: *scorers::errors(block),
            latency_ms: *protocol_latency_ms,
            failed: hits.among(lane::SCORER_FAILURE) & self.all,
        }
    }

    fn own_luck(&self, block: &StepDraws, hits: Hits, protocol_latency_ms: &[f32]) -> Luck {
        let mut luck = Luck { errors: [0; ENGINES], latency_ms: [0.0; ENGINES], failed: EnumSet::empty() };
        for member in &self.members {
            let (error, latency_ms, fails) = match member.identity {
                Identity::Protocol(index) => (
                    block[slot::SCORER_ERROR + index],
                    protocol_latency_ms[index],
                    hits.at(lane::SCORER_FAILURE + index),
                ),
                Identity::Own(hash) => {
                    // The scorers' slots are new for each attempt, so a hash of them is too.
                    let word = |first: usize| {
                        block[first..first + 4].iter().fold(0, |word, part| word << 16 | u64::from(*part))
                    };
                    let coordinates = [hash, word(slot::SCORER_ERROR), word(slot::SCORER_ERROR + 4)];
                    let draw = self.dice.rare(Purpose::OwnEngine, coordinates);
                    let factor = libm::expf(NORMAL.at((draw >> 16) as u16) * self.latency_spread);
                    (draw as u16, member.latency_ms * factor, strikes(draw, member.failure_rate))
                }
            };
            (luck.errors[member.engine as usize], luck.latency_ms[member.engine as usize]) =
                (error, latency_ms);
            luck.failed |= set_of([(member.engine, fails)]);
        }
        luck
    }
}
