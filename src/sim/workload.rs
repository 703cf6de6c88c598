//! The generated workload: when tasks arrive and what they are.

use super::draws::{Block, Chance, Curve, EXPONENTIAL, Mix, slot};
use crate::policy::set_of;
use crate::protocol::*;
use crate::scenario::spec;
use enum_map::EnumMap;
use enumset::EnumSet;
use std::hint::select_unpredictable;

pub(crate) struct Workload {
    gap_ms: Curve<u32>,
    kinds: Mix<Kind>,
    risks: Mix<Risk>,
    intents: Mix<Intent>,
    confidence: Mix<Confidence>,
    tier_requests: EnumMap<Kind, Mix<Option<Tier>>>,
    domains: Mix<usize>,
    domain_names: Vec<Option<String>>,
    signal: Chance,
    wrong: Chance,
    velocity: Mix<f64>,
    alerts: EnumMap<Alert, Chance>,
}

impl Workload {
    pub fn new(spec: &spec::Workload) -> Self {
        let gap_ms = |share: f32| {
            (spec.arrival_gap.0 as f64 * if spec.regular_arrivals { 1.0 } else { share.into() }) as u32
        };
        let name = |name: &String| Some(name.trim().to_lowercase()).filter(|name| name != "none");
        let viral = spec.viral_rate.to_f64();
        Self {
            gap_ms: EXPONENTIAL.map(gap_ms),
            kinds: Mix::new(spec.kinds.iter()),
            risks: Mix::new(spec.risks.iter()),
            intents: Mix::new(spec.intents.iter()),
            confidence: Mix::new(spec.confidence.iter()),
            tier_requests: EnumMap::from_fn(|kind| tier_requests(spec, kind)),
            domains: Mix::new(spec.domains.values().copied().enumerate()),
            domain_names: spec.domains.keys().map(name).collect(),
            signal: Chance::new(spec.signal_rate),
            wrong: Chance::new(spec.wrong_rate),
            velocity: Mix::new([(0.0, 1.0 - viral), (1200.0, viral / 2.0), (5000.0, viral / 2.0)]),
            alerts: spec.alerts.map(|_, rate| Chance::new(rate)),
        }
    }

    #[inline]
    pub fn gap_ms(&self, block: &Block) -> u64 {
        self.gap_ms.at(block[slot::ARRIVAL]).into()
    }

    #[inline]
    pub fn is_right(&self, block: &Block) -> bool {
        !self.wrong.hits(block[slot::TRUTH])
    }

    /// Fills in what the task is.
    #[inline]
    pub fn describe<'a>(&'a self, block: &Block, case: &mut Case<'a>) {
        let (kind, risk) = (self.kinds.pick(block[slot::KIND]), self.risks.pick(block[slot::RISK]));
        let tier = self.tier_requests[kind].pick(block[slot::TIER_REQUEST]);
        let request = Request { kind, risk, tier, intent: self.intents.pick(block[slot::INTENT]) };
        case.confidence = self.confidence.pick(block[slot::CONFIDENCE]);
        let signal = Signal { severity: risk, confidence: case.confidence };
        let is_signal = self.signal.hits(block[slot::IS_SIGNAL]);
        case.origin = select_unpredictable(is_signal, Origin::Signal(signal), Origin::Request(request));
        let domain = self.domain_names[self.domains.pick(block[slot::DOMAIN])].as_deref();
        case.domain = select_unpredictable(is_signal, None, domain);
        case.velocity = self.velocity.pick(block[slot::VELOCITY]);
        case.alerts = self.alerts(block);
    }

    #[inline]
    fn alerts(&self, block: &Block) -> EnumSet<Alert> {
        set_of(
            self.alerts
                .iter()
                .map(|(alert, chance)| (alert, chance.hits(block[slot::ALERTS + alert as usize]))),
        )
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
