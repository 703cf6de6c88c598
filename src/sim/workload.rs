//! The generated workload: when tasks arrive and what they are.

use super::draws::{Mix, StepDraws, slot};
use crate::protocol::*;
use crate::scenario::{Scenario, spec};
use std::collections::{BTreeMap, BTreeSet};

pub(crate) struct TaskMix {
    kinds: Mix<Kind>,
    risks: Mix<Risk>,
    intents: Mix<Intent>,
    confidence: Mix<Confidence>,
    /// By kind.
    tier_requests: Vec<Mix<Option<Tier>>>,
    domains: Mix<u16>,
    /// Empty for no domain.
    domain_names: Vec<String>,
    velocity: Mix<u16>,
}

impl TaskMix {
    pub fn new(scenario: &Scenario) -> Self {
        let (spec, kinds) = (&scenario.spec.workload, &scenario.policy().kinds);
        let mut given_kinds: BTreeMap<_, _> =
            spec.kinds.known(kinds).map(|(kind, share)| (kind, *share)).collect();
        // Only a policy that was swapped in after loading can lack every kind that is given.
        if given_kinds.values().all(|share| *share == 0.0) {
            given_kinds.insert(Kind::General, 1.0);
        }
        let others = scenario.other_domains.iter().map(String::as_str);
        let named_domains = scenario.policy().domains().into_iter().chain(others).map(String::from).collect();
        let domains = blend(spec.domains.clone(), named_domains, spec.policy_share);
        let named_kinds = kinds.iter().filter(|kind| !scenario.unshared_kinds.contains(kind)).collect();
        let name = |name: &String| Some(domain_name(name)).filter(|name| name != "none").unwrap_or_default();
        let viral = spec.viral_rate.to_f64();
        Self {
            kinds: Mix::new(blend(given_kinds, named_kinds, spec.policy_share)),
            risks: Mix::new(spec.risks.iter()),
            intents: Mix::new(spec.intents.iter()),
            confidence: Mix::new(spec.confidence.iter()),
            tier_requests: kinds.words().iter().map(|kind| tier_requests(spec, kind)).collect(),
            domains: Mix::new((0..=u16::MAX).zip(domains.values().copied())),
            domain_names: domains.keys().map(name).collect(),
            velocity: Mix::new([(0, 1.0 - viral), (1200, viral / 2.0), (5000, viral / 2.0)]),
        }
    }

    /// What the task is, with all else neutral.
    #[inline(always)]
    pub fn case(&self, block: &StepDraws, is_signal: bool) -> Case<'_> {
        let (kind, risk) = (self.kinds.pick(block[slot::KIND]), self.risks.pick(block[slot::RISK]));
        let confidence = self.confidence.pick(block[slot::CONFIDENCE]);
        let tier = self.tier_requests[kind.index()].pick(block[slot::TIER_REQUEST]);
        let request = Request { kind, risk, tier, intent: self.intents.pick(block[slot::INTENT]) };
        let origin = either(
            is_signal,
            Origin::Signal(Signal { severity: risk, confidence }),
            Origin::Request(request),
        );
        let name = &*self.domain_names[usize::from(self.domains.pick(block[slot::DOMAIN]))];
        let domain = either(is_signal | name.is_empty(), None, Some(name));
        Case {
            origin,
            domain,
            confidence,
            velocity: self.velocity.pick(block[slot::VELOCITY]).into(),
            ..Case::NEUTRAL
        }
    }
}

/// The scenario's shares, with `part` of the whole spread evenly over what the policy names.
fn blend<T: Ord>(mut shares: BTreeMap<T, f64>, named: BTreeSet<T>, part: Score) -> BTreeMap<T, f64> {
    if part == Score::ZERO || named.is_empty() {
        return shares;
    }
    let (total, each) = (shares.values().sum::<f64>(), part.to_f64() / named.len() as f64);
    shares.values_mut().for_each(|share| *share *= (1.0 - part.to_f64()) / total);
    named.into_iter().for_each(|name| *shares.entry(name).or_default() += each);
    shares
}

/// A kind's own requests first. Of the rest, `tier_request_rate` ask for any tier.
fn tier_requests(spec: &spec::Workload, kind: &str) -> Mix<Option<Tier>> {
    let own: Vec<_> = spec
        .tier_requests
        .get(kind)
        .into_iter()
        .flat_map(Given::iter)
        .map(|(tier, rate)| (Some(tier), rate.to_f64()))
        .collect();
    let rest = 1.0 - own.iter().map(|(_, rate)| rate).sum::<f64>();
    let any = rest * spec.tier_request_rate.to_f64();
    let spread = Tier::ALL.iter().map(|tier| (Some(*tier), any / Tier::ALL.len() as f64));
    Mix::new(own.into_iter().chain(spread).chain([(None, rest - any)]))
}
