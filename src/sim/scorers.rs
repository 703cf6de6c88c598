//! The mock engines' and sentinels' scores: a Gaussian copula with quantile tables by truth.

use super::draws::{Block, Curve, NORMAL, slot};
use crate::protocol::{Engine, Kind, Name, Score};
use crate::scenario::spec::Mocks;
use crate::scenario::values::Quantiles;
use crate::stats::{cholesky, normal};
use std::array::from_fn;
use std::sync::LazyLock;
use wide::{f32x8, i32x8};

/// Five engines, then three sentinels.
pub(crate) const SCORERS: usize = 8;
pub(crate) const ENGINES: usize = Engine::ALL.len();
pub(crate) type Lanes<T> = [T; SCORERS];

/// Tables cover latent values from -4 to 4.
const NODES: usize = 512;
const NODES_PER_UNIT: f32 = 64.0;

pub(crate) struct Scorers {
    normal: &'static Curve<f32>,
    /// By truth.
    models: [Model; 2],
    /// By kind, and last for signals.
    skill: [f32x8; Kind::ALL.len() + 1],
}

struct Model {
    /// How each scorer leans on the task's shared error, on its own, and on each other engine's.
    shared: f32x8,
    own: f32x8,
    others: Option<[f32x8; ENGINES]>,
    /// Which way skill moves a score.
    sign: f32x8,
    /// For each scorer and node: the score there, and the rise to the next.
    tables: Box<Lanes<[(i32, f32); NODES]>>,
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
            skill: from_fn(|kind| {
                f32x8::from_array(from_fn(|scorer| skill(kind, scorer).unwrap_or_default() as f32))
            }),
        }
    }

    #[inline]
    pub fn shared_error(&self, block: &Block) -> f32 {
        *self.normal.at(block[slot::SHARED_ERROR])
    }

    /// Every scorer's score. Skill moves right answers up and wrong ones down; `lift` moves either up.
    #[inline(always)]
    pub fn scores(
        &self,
        block: &Block,
        right: bool,
        kind: Option<Kind>,
        run_skill: f32,
        lift: &Lanes<f32>,
    ) -> Lanes<Score> {
        let model = &self.models[usize::from(right)];
        let skill = self.skill[kind.map_or(Kind::ALL.len(), |kind| kind as usize)] + run_skill;
        let errors: Lanes<f32> = from_fn(|scorer| *self.normal.at(block[slot::SCORER_ERROR + scorer]));
        let mut latent = model.shared * self.shared_error(block)
            + model.own * f32x8::from_array(errors)
            + model.sign * skill
            + f32x8::from_array(*lift);
        if let Some(others) = &model.others {
            others.iter().zip(errors).for_each(|(loadings, error)| latent += *loadings * error);
        }
        let position = ((latent + 4.0) * NODES_PER_UNIT)
            .fast_max(f32x8::ZERO)
            .fast_min(f32x8::splat((NODES as f32).next_down()));
        let node = position.fast_trunc_int();
        let rows: Lanes<_> = from_fn(|scorer| model.tables[scorer][node.as_array()[scorer] as usize % NODES]);
        // A rise is stored a little short, so that rounding cannot carry a score past the next node.
        let rise = f32x8::from_array(rows.map(|(_, rise)| rise)) * (position - node.round_float());
        let nanos = i32x8::from_array(rows.map(|(score, _)| score)) + rise.fast_trunc_int();
        nanos.to_array().map(|nanos| Score::in_range(nanos.cast_unsigned()))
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
            from_fn(|error| {
                f32x8::from_array(from_fn(|scorer| lower.get(scorer).map_or(0.0, |row| row[error] as f32)))
            })
        });
        let tables = from_fn(|scorer| {
            let engine = mocks.engines.as_slice().get(scorer);
            let by_truth = engine
                .map_or([&mocks.sentinels.wrong, &mocks.sentinels.right], |mock| [&mock.wrong, &mock.right]);
            table(by_truth[usize::from(right)])
        });
        Self {
            shared: shared.into(),
            own: own.into(),
            others,
            sign: f32x8::splat(if right { 1.0 } else { -1.0 }),
            tables: Box::new(tables),
        }
    }
}

fn table(quantiles: &Quantiles) -> [(i32, f32); NODES] {
    static SHARES: LazyLock<[f64; NODES + 1]> =
        LazyLock::new(|| from_fn(|node| normal::cdf(node as f64 / f64::from(NODES_PER_UNIT) - 4.0)));
    let scores = SHARES.map(|share| Score::clamped(quantiles.at(share)).nanos() as i32);
    from_fn(|node| (scores[node], ((scores[node + 1] - scores[node]) as f32).next_down().max(0.0)))
}
