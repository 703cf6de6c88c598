//! The parts from which searched cases are put together. All of them come from the policy.

use crate::policy::{Bar, Policy};
use crate::protocol::*;
use enum_map::EnumMap;
use enumset::{EnumSet, EnumSetType};
use itertools::{Itertools, iproduct};
use std::collections::BTreeMap;

/// Every request, whether or not the policy accepts it, and every signal.
pub(crate) fn origins(policy: &Policy) -> Vec<Origin> {
    let tiers = [None].into_iter().chain(Tier::ALL.iter().copied().map(Some));
    let requests = iproduct!(policy.kinds.iter(), Risk::ALL, tiers, Intent::ALL)
        .map(|(kind, &risk, tier, &intent)| Origin::Request(Request { kind, risk, tier, intent }));
    let signals = iproduct!(Risk::ALL, Confidence::ALL)
        .map(|(&severity, &confidence)| Origin::Signal(Signal { severity, confidence }));
    requests.chain(signals).collect()
}

/// Every subset, the smallest first.
pub(crate) fn subsets<T: EnumSetType>(of: EnumSet<T>) -> Vec<EnumSet<T>> {
    of.iter().powerset().map(EnumSet::from_iter).collect()
}

/// A case in which nothing is amiss, and these engines all give one score.
pub(crate) fn answered_with(origin: Origin, engines: EnumSet<Engine>, score: Score) -> Case<'static> {
    let mut case = Case { origin, ..Case::NEUTRAL };
    if let Origin::Signal(signal) = origin {
        case.confidence = signal.confidence;
    }
    for engine in engines {
        case.engines[engine] = Some(score);
    }
    case
}

/// The case with one more thing amiss, for each thing that is no score: an alert, a doubt, a viral story.
pub(crate) fn mishaps<'a>(case: &Case<'a>, policies: &[&Policy]) -> Vec<Case<'a>> {
    let mut cases = vec![Case { patch: false, ..*case }];
    cases.extend(Alert::ALL.iter().map(|alert| Case { alerts: case.alerts | *alert, ..*case }));
    cases.extend([Confidence::Medium, Confidence::Low].map(|confidence| Case { confidence, ..*case }));
    let limits = policies.iter().map(|policy| policy.safe_stop.velocity_max.0).dedup();
    let velocities = limits.flat_map(|limit| [limit, limit + 1.0]);
    cases.extend(velocities.map(|velocity| Case { velocity, ..*case }));
    cases
}

/// All that a policy says about one domain. Two domains with the same settings are decided alike.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DomainSettings {
    is_high_risk: bool,
    gate: Option<Score>,
    tiers: EnumMap<Tier, Option<Bar>>,
}

impl DomainSettings {
    pub fn thresholds(&self) -> impl Iterator<Item = Score> {
        self.tiers.values().flatten().filter_map(|bar| bar.score()).chain(self.gate)
    }
}

/// Every domain that the policy names, anywhere.
pub(crate) fn domain_settings(policy: &Policy) -> BTreeMap<&str, DomainSettings> {
    let mut domains = BTreeMap::<&str, DomainSettings>::new();
    for name in &policy.review.high_risk_domains {
        domains.entry(name).or_default().is_high_risk = true;
    }
    for (name, least) in &policy.gate.domains.0 {
        domains.entry(name).or_default().gate = Some(*least);
    }
    for (tier, rules) in &policy.tiers {
        for (name, bar) in &rules.domains.0 {
            domains.entry(name).or_default().tiers[tier] = Some(*bar);
        }
    }
    domains
}
