//! The mock engines' and sentinels' scores: a Gaussian copula with quantile tables by truth.

use super::draws::{Distribution, NORMAL, StepDraws, slot};
use crate::protocol::{Engine, Kind, Listed, Score};
use crate::scenario::spec::{EngineMock, Spec};
use crate::scenario::values::Quantiles;
use crate::stats::normal;
use std::array::from_fn;
use std::sync::LazyLock;
use wide::{f32x8, i32x8};

pub(crate) const ENGINES: usize = Engine::MOST;
pub(super) const PROTOCOL_ENGINES: usize = Engine::PROTOCOL.len();
/// A place for each engine, then the three sentinels.
pub(super) const SCORERS: usize = ENGINES + 3;
pub(super) type ByScorer<T> = [T; SCORERS];

/// A bank scores this many at once.
const LANES: usize = 8;
type Lanes<T> = [T; LANES];

/// Tables cover latent values from -4 to 4.
const NODES: usize = 512;
const NODES_PER_UNIT: f32 = 64.0;

pub(crate) struct Scorers {
    /// The protocol's five engines, then the sentinels.
    pub protocol: Bank,
    /// The policy's engines, if they are not just those five.
    own: Option<Bank>,
}

pub(crate) struct Bank {
    normal: &'static Distribution<f32>,
    /// By truth.
    models: [Model; 2],
    /// For signals, then by kind.
    skill: Vec<f32x8>,
}

/// What every scorer of one task has in common.
#[derive(Clone, Copy)]
pub(crate) struct Scored {
    pub right: bool,
    pub kind: Option<Kind>,
    /// Moves right answers up and wrong ones down.
    pub run_skill: f32,
}

struct Model {
    /// How each scorer leans on the task's shared error, on its own, and on each other engine's.
    shared: f32x8,
    own: f32x8,
    others: Vec<f32x8>,
    /// Which way skill moves a score.
    sign: f32x8,
    /// For each scorer and node: the score there, and the rise to the next.
    tables: Box<Lanes<[(i32, f32); NODES]>>,
}

impl Scorers {
    pub fn new(spec: &Spec) -> Self {
        let names: Vec<&str> = spec.policy.engines.words().iter().map(|name| &**name).collect();
        let own = (!spec.policy.engines.is_protocol()).then(|| Bank::new(spec, &names));
        Self { protocol: Bank::new(spec, Engine::PROTOCOL), own }
    }

    pub fn has_own_engines(&self) -> bool {
        self.own.is_some()
    }

    /// Every scorer's score, given each engine's own error. `lift` moves a latent score up.
    pub(super) fn scores(
        &self,
        block: &StepDraws,
        engine_errors: &[u16; ENGINES],
        subject: Scored,
        lift: &ByScorer<f32>,
    ) -> ByScorer<Score> {
        let scorer = |lane| if lane < PROTOCOL_ENGINES { lane } else { lane - PROTOCOL_ENGINES + ENGINES };
        let found = self.protocol.scores(block, errors(block), subject, &from_fn(|lane| lift[scorer(lane)]));
        let mut all = [Score::ZERO; SCORERS];
        (0..LANES).for_each(|lane| all[scorer(lane)] = found[lane]);
        if let Some(own) = &self.own {
            all[..ENGINES].copy_from_slice(&own.scores(
                block,
                engine_errors,
                subject,
                &from_fn(|lane| lift[lane]),
            ));
        }
        all
    }
}

/// The own errors of the protocol's engines and of the sentinels.
#[inline(always)]
pub(super) fn errors(block: &StepDraws) -> &Lanes<u16> {
    block[slot::SCORER_ERROR..].first_chunk().expect("a block has these slots")
}

impl Bank {
    /// These engines, with sentinels in the lanes that are left.
    fn new(spec: &Spec, names: &[&str]) -> Self {
        let engines: Vec<_> = names.iter().map(|name| spec.mocks.engine(name)).collect();
        let skill = |kind: Kind| {
            let of = |mock: &EngineMock| mock.skill.get(spec.policy.kinds.name(kind)).copied();
            f32x8::from_array(from_fn(|lane| engines.get(lane).and_then(of).unwrap_or_default() as f32))
        };
        Self {
            normal: &NORMAL,
            models: [false, true].map(|right| Model::new(spec, names, &engines, right)),
            skill: [f32x8::ZERO].into_iter().chain(spec.policy.kinds.iter().map(skill)).collect(),
        }
    }

    #[inline]
    pub fn shared_error(&self, block: &StepDraws) -> f32 {
        *self.normal.at(block[slot::SHARED_ERROR])
    }

    #[inline(always)]
    pub fn scores(
        &self,
        block: &StepDraws,
        errors: &Lanes<u16>,
        subject: Scored,
        lift: &Lanes<f32>,
    ) -> Lanes<Score> {
        let model = &self.models[usize::from(subject.right)];
        let skill = self.skill[subject.kind.map_or(0, |kind| kind.index() + 1)] + subject.run_skill;
        let errors: Lanes<f32> = from_fn(|lane| *self.normal.at(errors[lane]));
        let mut latent = model.shared * self.shared_error(block)
            + model.own * f32x8::from_array(errors)
            + model.sign * skill
            + f32x8::from_array(*lift);
        model.others.iter().zip(errors).for_each(|(loadings, error)| latent += *loadings * error);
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
    fn new(Spec { mocks, .. }: &Spec, names: &[&str], engines: &[EngineMock], right: bool) -> Self {
        let correlation = mocks.correlation.to_f64();
        let (mut shared, mut own) =
            ([correlation.sqrt() as f32; LANES], [(1.0 - correlation).sqrt() as f32; LANES]);
        let mut others = Vec::new();
        if let Some(given) = &mocks.correlations
            && let Some(lower) = given.factor(right, names)
        {
            let has_row =
                |lane: usize| names.get(lane).is_some_and(|name| given.engines.find(name).is_some());
            (0..LANES).filter(|lane| has_row(*lane)).for_each(|lane| (shared[lane], own[lane]) = (0.0, 0.0));
            let loadings =
                |error: usize| from_fn(|lane| if has_row(lane) { lower[lane][error] as f32 } else { 0.0 });
            others = (0..names.len()).map(loadings).map(f32x8::from_array).collect();
        }
        let tables = from_fn(|lane| {
            let sentinels = [&mocks.sentinels.wrong, &mocks.sentinels.right];
            table(engines.get(lane).map_or(sentinels, |mock| [&mock.wrong, &mock.right])[usize::from(right)])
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
