//! The mock MII components, each from its formula in the specification.

use super::draws::{Mix, Spread, part_of};
#[cfg(feature = "reports")]
use super::draws::{StepDraws, slot, spread};
use crate::protocol::{Component, Components, Score};
use crate::scenario::spec::IntegrityMock;

/// Where the agents' six votes start among a measurement's draws.
const VOTES: usize = 6;
/// How many of a spread's draws a measurement takes.
pub(super) const DRAWS: usize = VOTES + 6;

pub(crate) struct IntegrityMocks {
    constitutional: Mix<Score>,
    mock: IntegrityMock,
}

impl IntegrityMocks {
    pub fn new(mock: &IntegrityMock) -> Self {
        let (checks, rate) = (u64::from(mock.checks.get()), mock.violation_rate.to_f64());
        // The number of violations is binomial; `ways` steps along a row of Pascal's triangle.
        let mut ways = 1.0;
        let violations = (0..=checks).map(|count| {
            let share = ways * libm::pow(rate, count as f64) * libm::pow(1.0 - rate, (checks - count) as f64);
            ways *= (checks - count) as f64 / (count + 1) as f64;
            (Score::from_nanos(Score::SCALE * (checks - count) / checks), share)
        });
        Self { constitutional: Mix::new(violations), mock: mock.clone() }
    }

    pub(super) fn measure(&self, draws: &Spread) -> Components {
        let mock = &self.mock;
        let memory_loss_max =
            Score::from_nanos(mock.memory_delta_max.nanos() * Score::SCALE / mock.memory_threshold.nanos());
        let mean =
            |draws: &[u16]| (draws.iter().copied().map(usize::from).sum::<usize>() / draws.len()) as u16;
        Components::from_array([
            self.constitutional.pick(draws[0]),
            Score::ONE.minus(part_of(Score::ONE.minus(mock.similarity_min), draws[1])),
            Score::ONE.minus(part_of(memory_loss_max, draws[2])),
            Score::ONE.minus(part_of(mock.reasoning_fault_max, mean(&draws[3..VOTES]))),
            Score::ONE.minus(part_of(Score::ONE.minus(mock.vote_min), mean(&draws[VOTES..DRAWS]))),
        ])
    }

    /// Reflection revalidates facts and reasoning, and leaves the other components as they are.
    pub fn after_reflection(&self, mut components: Components) -> Components {
        for component in [Component::Memory, Component::Reasoning] {
            let regained = Score::ONE.minus(components[component]).nanos()
                * self.mock.reflection_gain.nanos()
                / Score::SCALE;
            components[component] = components[component].plus(Score::from_nanos(regained));
        }
        components
    }

    /// Each agent's vote, moved together so that their mean is the substrate component that stood.
    #[cfg(feature = "reports")]
    pub fn votes(&self, block: &StepDraws, substrate: Score) -> [f64; 6] {
        let doubts: [f64; 6] = std::array::from_fn(|agent| {
            1.0 + f64::from(spread(block[slot::FINDINGS])[VOTES + agent]) / 65536.0
                * f64::from(self.mock.vote_min < Score::ONE)
        });
        let mean = doubts.iter().sum::<f64>() / 6.0;
        let room = substrate.to_f64().min(1.0 - substrate.to_f64());
        doubts.map(|doubt| substrate.to_f64() - room * (doubt - mean))
    }
}
