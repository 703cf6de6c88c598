//! The generated workload: when tasks arrive and what they are.

use super::draws::{Block, Mix, slot};
use crate::protocol::*;
use crate::scenario::spec;
use enum_map::EnumMap;
use std::hint::select_unpredictable;

pub(crate) struct Workload {
    kinds: Mix<Kind>,
    risks: Mix<Risk>,
    intents: Mix<Intent>,
    confidence: Mix<Confidence>,
    tier_requests: EnumMap<Kind, Mix<Option<Tier>>>,
    domains: Mix<u16>,
    /// Empty for no domain.
    domain_names: Vec<String>,
    velocity: Mix<u16>,
}

impl Workload {
    pub fn new(spec: &spec::Workload) -> Self {
        let name = |name: &String| Some(domain_name(name)).filter(|name| name != "none").unwrap_or_default();
        let viral = spec.viral_rate.to_f64();
        Self {
            kinds: Mix::new(spec.kinds.iter()),
            risks: Mix::new(spec.risks.iter()),
            intents: Mix::new(spec.intents.iter()),
            confidence: Mix::new(spec.confidence.iter()),
            tier_requests: EnumMap::from_fn(|kind| tier_requests(spec, kind)),
            domains: Mix::new((0..=u16::MAX).zip(spec.domains.values().copied())),
            domain_names: spec.domains.keys().map(name).collect(),
            velocity: Mix::new([(0, 1.0 - viral), (1200, viral / 2.0), (5000, viral / 2.0)]),
        }
    }

    /// What the task is, with all else neutral.
    #[inline(always)]
    pub fn case(&self, block: &Block, is_signal: bool) -> Case<'_> {
        let (kind, risk) = (self.kinds.pick(block[slot::KIND]), self.risks.pick(block[slot::RISK]));
        let confidence = self.confidence.pick(block[slot::CONFIDENCE]);
        let tier = self.tier_requests[kind].pick(block[slot::TIER_REQUEST]);
        let request = Request { kind, risk, tier, intent: self.intents.pick(block[slot::INTENT]) };
        let origin = select_unpredictable(
            is_signal,
            Origin::Signal(Signal { severity: risk, confidence }),
            Origin::Request(request),
        );
        let name = &*self.domain_names[usize::from(self.domains.pick(block[slot::DOMAIN]))];
        let domain = select_unpredictable(is_signal | name.is_empty(), None, Some(name));
        Case {
            origin,
            domain,
            confidence,
            velocity: self.velocity.pick(block[slot::VELOCITY]).into(),
            ..Case::NEUTRAL
        }
    }
}

/// A kind's own requests first. Of the rest, `tier_request_rate` ask for any tier.
fn tier_requests(spec: &spec::Workload, kind: Kind) -> Mix<Option<Tier>> {
    let own: Vec<_> = spec.tier_requests.0[kind]
        .iter()
        .flat_map(Given::iter)
        .map(|(tier, rate)| (Some(tier), rate.to_f64()))
        .collect();
    let rest = 1.0 - own.iter().map(|(_, rate)| rate).sum::<f64>();
    let any = rest * spec.tier_request_rate.to_f64();
    let spread = Tier::ALL.iter().map(|tier| (Some(*tier), any / Tier::ALL.len() as f64));
    Mix::new(own.into_iter().chain(spread).chain([(None, rest - any)]))
}
