//! The cases that are searched: every origin, crossed with three sweeps of everything else.

use crate::pipeline::routing;
use crate::policy::Policy;
use crate::protocol::*;
use enum_map::EnumMap;
use enumset::{EnumSet, EnumSetType};
use itertools::{Itertools, iproduct};

/// Every request that the policy accepts, and every signal.
pub(super) fn origins(policy: &Policy) -> Vec<Origin> {
    let tiers = [None].into_iter().chain(Tier::ALL.iter().copied().map(Some));
    let requests = iproduct!(Kind::ALL, Risk::ALL, tiers, Intent::ALL);
    let requests = requests.map(|(kind, risk, tier, intent)| {
        Origin::Request(Request { kind: *kind, risk: *risk, tier, intent: *intent })
    });
    let signals = iproduct!(Risk::ALL, Confidence::ALL).map(|(severity, confidence)| {
        Origin::Signal(Signal { severity: *severity, confidence: *confidence })
    });
    requests.chain(signals).filter(|origin| routing::route(policy, *origin).is_some()).collect()
}

fn subsets<T: EnumSetType>() -> impl Iterator<Item = EnumSet<T>> + Clone {
    (0..1 << EnumSet::<T>::variant_count()).map(EnumSet::from_u32_truncated)
}

fn on_and_under(boundaries: impl IntoIterator<Item = Score>) -> Vec<Score> {
    boundaries
        .into_iter()
        .flat_map(|boundary| [boundary, boundary.minus(Score::STEP)])
        .sorted()
        .dedup()
        .collect()
}

pub(super) struct Space<'a> {
    policy: &'a Policy,
    /// Scores on and just under each boundary of GI.
    levels: Vec<Score>,
    /// Neutral cases with one thing amiss.
    conditions: Vec<Case<'a>>,
}

impl<'a> Space<'a> {
    /// `standard` adds its gates, so that a gate that was lowered is probed where it used to be.
    pub fn new(policy: &'a Policy, standard: &Policy) -> Self {
        let thresholds = policy.tiers.values().filter_map(|rules| rules.threshold.score());
        let discounted = policy.tiers[Tier::Full]
            .threshold
            .score()
            .map(|full| full.minus(policy.consensus.degraded_discount));
        let gates = [policy, standard].into_iter().flat_map(|policy| [policy.gate.publish, policy.gate.code]);
        let mut levels =
            on_and_under(thresholds.chain(discounted).chain(gates).chain([policy.safe_stop.gi_floor]));
        levels.extend((levels.last() != Some(&Score::ONE)).then_some(Score::ONE));
        Self { policy, levels, conditions: conditions(policy, standard) }
    }

    /// Calls `visit` with each case, and with the scores that an engine that is down might have given.
    pub fn each_case(&self, origin: Origin, mut visit: impl FnMut(&Case<'a>, [Score; 2])) {
        let confidence =
            if let Origin::Signal(signal) = origin { signal.confidence } else { Confidence::High };
        let neutral = Case { origin, confidence, ..Case::NEUTRAL };
        let scored = |high: Score, low: Score, lows: EnumSet<Engine>, down: EnumSet<Engine>| {
            EnumMap::from_fn(|engine| {
                (!down.contains(engine)).then_some(if lows.contains(engine) { low } else { high })
            })
        };
        // Each engine is high, low or down.
        for high in self.levels.iter().copied() {
            let agreeing = high.minus(self.policy.consensus.dissent_gap);
            let lows = [Score::ZERO, agreeing.minus(Score::STEP), agreeing, high.minus(Score::clamped(0.03))];
            for (low, down, lows) in
                iproduct!(lows, subsets(), subsets()).filter(|(_, down, lows)| down.is_disjoint(*lows))
            {
                visit(&Case { engines: scored(high, low, lows, down), ..neutral }, [high, low]);
            }
        }
        // Any engines, agents and sentinels are down.
        for (down, agents_down, sentinels_down) in iproduct!(subsets(), subsets(), subsets::<Sentinel>()) {
            let sentinels =
                EnumMap::from_fn(|sentinel| (!sentinels_down.contains(sentinel)).then_some(Score::ONE));
            visit(
                &Case {
                    engines: scored(Score::ONE, Score::ONE, EnumSet::empty(), down),
                    agents_down,
                    sentinels,
                    ..neutral
                },
                [Score::ONE, Score::ZERO],
            );
        }
        // One other thing is amiss, and any engines are down.
        for (condition, level, down) in iproduct!(&self.conditions, &self.levels, subsets()) {
            let engines = scored(*level, *level, EnumSet::empty(), down);
            visit(
                &Case { origin, engines, confidence: confidence.min(condition.confidence), ..*condition },
                [*level, Score::ZERO],
            );
        }
    }
}

fn conditions<'a>(policy: &'a Policy, standard: &Policy) -> Vec<Case<'a>> {
    let neutral = Case::NEUTRAL;
    let bands = [policy, standard].into_iter().flat_map(|policy| {
        [policy.integrity.fast_from, policy.integrity.reflection_from, policy.integrity.arbitration_from]
    });
    let with_mii = |mii| Case {
        mii: Components::from_fn(|_| mii),
        mii_after_reflection: Components::from_fn(|_| mii),
        ..neutral
    };
    let tier_domains = policy.tiers.values().flat_map(|rules| rules.domains.0.keys());
    let domains = policy
        .review
        .high_risk_domains
        .iter()
        .take(1)
        .chain(policy.gate.domains.0.keys())
        .chain(tier_domains)
        .unique()
        .take(8);
    let mut cases = vec![
        Case { signals: EnumMap::from_fn(|_| 1), ..neutral },
        Case { signals: EnumMap::from_fn(|_| 5), ..neutral },
    ];
    cases.extend(Alert::ALL.iter().map(|alert| Case { alerts: (*alert).into(), ..neutral }));
    cases.extend([0.0, 1.0].map(|more| Case { velocity: policy.safe_stop.velocity_max.0 + more, ..neutral }));
    cases.extend([Confidence::Low, Confidence::Medium].map(|confidence| Case { confidence, ..neutral }));
    cases.extend(
        on_and_under([policy.gate.harm_review])
            .into_iter()
            .chain([policy.gate.harm_flag])
            .map(|harm| Case { harm, ..neutral }),
    );
    cases.extend(on_and_under(bands).into_iter().map(with_mii));
    cases.extend(domains.map(|domain| Case { domain: Some(domain), ..neutral }));
    cases
}
