//! The mock MII components, each from its formula in the specification.

use super::draws::{Block, Mix, part_of, slot};
use crate::protocol::{Agent, Component, Components, Name, Score};
use crate::scenario::spec::IntegrityMock;

pub(crate) struct IntegrityMocks {
    constitutional: Mix<Score>,
    dissimilarity_max: Score,
    memory_loss_max: Score,
    reasoning_fault_max: Score,
    doubt_max: Score,
    reflection_gain: Score,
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
        Self {
            constitutional: Mix::new(violations),
            dissimilarity_max: Score::ONE.minus(mock.similarity_min),
            memory_loss_max: Score::from_nanos(
                mock.memory_delta_max.nanos() * Score::SCALE / mock.memory_threshold.nanos(),
            ),
            reasoning_fault_max: mock.reasoning_fault_max,
            doubt_max: Score::ONE.minus(mock.vote_min),
            reflection_gain: mock.reflection_gain,
        }
    }

    #[inline]
    pub fn measure(&self, block: &Block) -> Components {
        let faults = (0..3).map(|fault| u32::from(block[slot::MII_REASONING + fault])).sum::<u32>() / 3;
        let doubts = Agent::ALL.iter().map(|agent| u32::from(doubt(block, *agent))).sum::<u32>()
            / Agent::ALL.len() as u32;
        Components::from_array([
            self.constitutional.pick(block[slot::MII_VIOLATIONS]),
            Score::ONE.minus(part_of(self.dissimilarity_max, block[slot::MII_ETHICAL])),
            Score::ONE.minus(part_of(self.memory_loss_max, block[slot::MII_MEMORY])),
            Score::ONE.minus(part_of(self.reasoning_fault_max, faults as u16)),
            Score::ONE.minus(part_of(self.doubt_max, doubts as u16)),
        ])
    }

    /// Reflection revalidates facts and reasoning, and leaves the other components as they are.
    #[inline]
    pub fn after_reflection(&self, mut components: Components) -> Components {
        for component in [Component::Memory, Component::Reasoning] {
            let shortfall = Score::ONE.minus(components[component]).nanos();
            components[component] = components[component]
                .plus(Score::from_nanos(shortfall * self.reflection_gain.nanos() / Score::SCALE));
        }
        components
    }

    /// Each agent's vote, moved together so that their mean is the substrate component that stood.
    pub fn votes(&self, block: &Block, substrate: Score) -> [f64; 6] {
        let doubts: [f64; 6] = std::array::from_fn(|agent| {
            1.0 + f64::from(doubt(block, Agent::ALL[agent])) / 65536.0
                * f64::from(self.doubt_max > Score::ZERO)
        });
        let mean = doubts.iter().sum::<f64>() / 6.0;
        let room = substrate.to_f64().min(1.0 - substrate.to_f64());
        doubts.map(|doubt| substrate.to_f64() - room * (doubt - mean))
    }
}

#[inline]
fn doubt(block: &Block, agent: Agent) -> u16 {
    u16::from(block[slot::MII_VOTES + agent as usize / 2].to_le_bytes()[agent as usize % 2]) * 257
}
