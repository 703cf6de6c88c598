//! The mock engines' and sentinels' scores: a Gaussian copula with quantile tables by truth.

use super::draws::{Block, Curve, NORMAL, slot};
use crate::protocol::{Engine, Kind, Name, Score};
use crate::scenario::spec::Mocks;
use crate::scenario::values::Quantiles;
use crate::stats::{cholesky, normal};
use std::array::from_fn;
use std::sync::LazyLock;

/// Five engines, then three sentinels.
pub(crate) const SCORERS: usize = 8;
pub(crate) const ENGINES: usize = Engine::ALL.len();
pub(crate) type Lanes<T> = [T; SCORERS];

/// Tables cover latent values from -4 to 4.
const NODES: usize = 512;
const NODES_PER_UNIT: f32 = 64.0;
/// Positions between two nodes.
const BETWEEN_BITS: u32 = 12;

pub(crate) struct Scorers {
    normal: &'static Curve<f32>,
    /// By truth.
    models: [Model; 2],
    /// By kind, and last for signals.
    skill: [Lanes<f32>; Kind::ALL.len() + 1],
}

struct Model {
    /// How each scorer leans on the task's shared error, on its own, and on each other engine's.
    shared: Lanes<f32>,
    own: Lanes<f32>,
    others: Option<[Lanes<f32>; ENGINES]>,
    /// For each scorer and node: the score there, and the rise to the next.
    tables: Box<Lanes<[(u32, u32); NODES]>>,
}

impl Scorers {
    pub fn new(mocks: &Mocks) -> Self {
        let skill = |kind: usize, scorer: usize| {
            let (kind, engine) = (Kind::ALL.get(kind)?, Engine::ALL.get(scorer)?);
            mocks.engines[*engine].skill.0[*kind]
        };
        Self {
            normal: &NORMAL,
            models: [false, true].map(|right| Model::new(mocks, right)),
            skill: from_fn(|kind| from_fn(|scorer| skill(kind, scorer).unwrap_or_default() as f32)),
        }
    }

    #[inline]
    pub fn shared_error(&self, block: &Block) -> f32 {
        self.normal.at(block[slot::SHARED_ERROR])
    }

    /// Every scorer's score. Skill moves right answers up and wrong ones down; `lift` moves either up.
    #[inline]
    pub fn scores(
        &self,
        block: &Block,
        right: bool,
        kind: Option<Kind>,
        run_skill: f32,
        lift: &Lanes<f32>,
    ) -> Lanes<Score> {
        let model = &self.models[usize::from(right)];
        let skill = &self.skill[kind.map_or(Kind::ALL.len(), |kind| kind as usize)];
        let sign = [-1.0, 1.0][usize::from(right)];
        let shared = self.shared_error(block);
        let errors: Lanes<f32> = from_fn(|scorer| self.normal.at(block[slot::SCORER_ERROR + scorer]));
        let mut latent: Lanes<f32> = from_fn(|s| {
            model.shared[s] * shared + model.own[s] * errors[s] + sign * (skill[s] + run_skill) + lift[s]
        });
        for (loadings, error) in model.others.iter().flatten().zip(errors) {
            latent = from_fn(|s| latent[s] + loadings[s] * error);
        }
        from_fn(|scorer| {
            // Adding 2^23 leaves the rounded position in a float's low bits, which is cheaper than a cast.
            const LAST: f32 = ((NODES << BETWEEN_BITS) - 1) as f32;
            let position =
                ((latent[scorer] + 4.0) * NODES_PER_UNIT * (1 << BETWEEN_BITS) as f32).clamp(0.0, LAST);
            let position = (position + 8_388_608.0).to_bits();
            let (score, rise) = model.tables[scorer][(position >> BETWEEN_BITS) as usize % NODES];
            let between = u64::from(position % (1 << BETWEEN_BITS));
            Score::from_nanos(u64::from(score) + ((u64::from(rise) * between) >> BETWEEN_BITS))
        })
    }
}

impl Model {
    fn new(mocks: &Mocks, right: bool) -> Self {
        let correlation = mocks.correlation.to_f64();
        let (mut shared, mut own) =
            ([correlation.sqrt() as f32; SCORERS], [(1.0 - correlation).sqrt() as f32; SCORERS]);
        let matrix = mocks.correlations.as_ref().map(|given| if right { &given.right } else { &given.wrong });
        let others = matrix.and_then(cholesky).map(|lower| {
            shared[..ENGINES].fill(0.0);
            own[..ENGINES].fill(0.0);
            from_fn(|error| from_fn(|scorer| lower.get(scorer).map_or(0.0, |row| row[error] as f32)))
        });
        let tables = from_fn(|scorer| {
            let engine = mocks.engines.as_slice().get(scorer);
            let by_truth = engine
                .map_or([&mocks.sentinels.wrong, &mocks.sentinels.right], |mock| [&mock.wrong, &mock.right]);
            table(by_truth[usize::from(right)])
        });
        Self { shared, own, others, tables: Box::new(tables) }
    }
}

fn table(quantiles: &Quantiles) -> [(u32, u32); NODES] {
    static SHARES: LazyLock<[f64; NODES + 1]> =
        LazyLock::new(|| from_fn(|node| normal::cdf(node as f64 / f64::from(NODES_PER_UNIT) - 4.0)));
    let scores = SHARES.map(|share| Score::clamped(quantiles.at(share)).nanos() as u32);
    from_fn(|node| (scores[node], scores[node + 1].saturating_sub(scores[node])))
}
