//! The parts of a task that depend on nothing else about it, worked out ahead as joint tables.

use super::draws::{Distribution, EXPONENTIAL, Mix, NORMAL, Spread};
use super::integrity::{self, IntegrityMocks};
use super::scorers::{ENGINES, PROTOCOL_ENGINES};
use crate::protocol::{Components, Engine, IntegrityDomain, Listed, Score};
use crate::scenario::spec::{Mocks, Spec};
use enum_map::EnumMap;
use std::array::from_fn;

/// What the integrity engine, the agents and the sentinels find, apart from scores.
#[derive(Clone, Copy)]
pub(super) struct Findings {
    pub mii: Components,
    pub mii_after_reflection: Components,
    pub signals: EnumMap<IntegrityDomain, u8>,
    pub harm: Score,
}

/// In milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Times {
    /// Since the task before.
    pub gap: u32,
    pub review: f32,
    /// The protocol's five, then zeros: a whole vector is copied faster than a part of one.
    pub engines: [f32; ENGINES],
}

pub(super) fn findings(mocks: &Mocks, integrity: &IntegrityMocks) -> Distribution<Findings> {
    let levels = Mix::new((0..).zip(mocks.agents.signal_levels));
    Distribution::joint(|draws| {
        let (mii, rest) = (integrity.measure(draws), &draws[integrity::DRAWS..]);
        Findings {
            mii,
            mii_after_reflection: integrity.after_reflection(mii),
            harm: Score::clamped(mocks.harm.at(f64::from(rest[0]) / 65_536.0)),
            signals: EnumMap::from_fn(|domain| levels.pick(rest[1 + domain as usize])),
        }
    })
}

pub(super) fn times(Spec { workload, mocks, .. }: &Spec) -> Distribution<Times> {
    let spread = mocks.latency_spread.to_f64() as f32;
    let factors = NORMAL.map(|z| libm::expf(z * spread));
    let usual_ms: [f32; PROTOCOL_ENGINES] =
        from_fn(|index| mocks.engine(Engine::PROTOCOL[index]).latency.0 as f32);
    let wait = |mean_ms: u64, is_fixed: bool, draw: u16| {
        mean_ms as f64 * if is_fixed { 1.0 } else { f64::from(*EXPONENTIAL.at(draw)) }
    };
    Distribution::joint(|draws: &Spread| Times {
        gap: wait(workload.arrival_gap.0, workload.regular_arrivals, draws[0]) as u32,
        review: wait(mocks.reviewer.delay.0, spread == 0.0, draws[1]) as f32,
        engines: from_fn(|engine| {
            usual_ms.get(engine).map_or(0.0, |usual| usual * factors.at(draws[2 + engine]))
        }),
    })
}
