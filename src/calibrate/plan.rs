//! What is to be claimed, fixed before any label is read: the scopes, their alphas and the unit.

use super::Options;
use super::source::Source;
use crate::error::{Error, Result};
use crate::pipeline::review::is_high_risk_domain;
use crate::policy::{Bar, Policy};
use crate::protocol::{Name, Tier};
use enum_map::EnumMap;

const ALPHAS: EnumMap<Tier, f64> = EnumMap::from_array([0.10, 0.07, 0.05, 0.02]);
const ALPHA_OF_ONE_SCORE: f64 = 0.05;
const DOMAINS_MAX: usize = 200;
/// A single score has no tier. It is compared with this one's threshold, which is also the publish gate.
const TIER_OF_ONE_SCORE: Tier = Tier::Full;

/// What is independent of what.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Row,
    /// A simulation's run, or a table's cluster.
    Run {
        rows_max: u64,
    },
}

impl Unit {
    pub fn of_runs(rows_max: u64) -> Self {
        if rows_max > 1 { Self::Run { rows_max } } else { Self::Row }
    }
}

/// Which threshold a claim is about.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Subject {
    /// With no tier, a single score.
    Tier {
        tier: Option<Tier>,
        domain: Option<String>,
    },
    PublishGate,
}

#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub subject: Subject,
    pub alpha: f64,
}

pub(crate) struct Plan {
    pub unit: Unit,
    /// The tiers that apply, or just `None` for a single score.
    pub tiers: Vec<Option<Tier>>,
    /// For each tier, one for the rest and then one a domain. The publish gate's is last.
    pub scopes: Vec<Scope>,
    pub gate_scope: Option<usize>,
    /// If so, published cases are the gate's claim and not their tier's.
    pub certifies_gate: bool,
    pub groups: Vec<String>,
    domains: Vec<String>,
    slots: [Option<usize>; Tier::ALL.len() + 1],
}

pub(crate) fn alpha(options: &Options, tier: Option<Tier>) -> f64 {
    let given = options.alphas.iter().rfind(|(named, _)| named.is_none() || *named == tier);
    given.map_or(tier.map_or(ALPHA_OF_ONE_SCORE, |tier| ALPHAS[tier]), |(_, alpha)| *alpha)
}

/// The threshold that a policy has for a tier, or for one of its domains.
#[inline]
pub(crate) fn bar(policy: &Policy, tier: Option<Tier>, domain: Option<&str>) -> Bar {
    let rules = &policy.tiers[tier.unwrap_or(TIER_OF_ONE_SCORE)];
    rules.domains.get(domain).unwrap_or(rules.threshold)
}

impl Plan {
    pub fn new(sources: &[&dyn Source], policy: &Policy, options: &Options) -> Result<Self> {
        let first = sources[0];
        let tiers = first.tiers(policy);
        if tiers.is_empty() {
            return Err(Error::new("no tier can approve anything with these engines")
                .fix("to certify one column alone, use --score"));
        }
        // A domain with a threshold of its own is not covered by its tier's, so it gets its own claim.
        let mut domains: Vec<_> =
            policy.tiers.values().flat_map(|rules| rules.domains.0.keys().cloned()).collect();
        if first.domains().is_none() && !(domains.is_empty() && policy.gate.domains.0.is_empty()) {
            return Err(Error::new(
                "the policy has thresholds by domain, and the rows' domains are not known",
            )
            .fix("name a table's with --group COL --per-domain, or use a policy that has none"));
        }
        if let (None, Some(tier)) = (tiers[0], options.alphas.iter().find_map(|(tier, _)| *tier)) {
            return Err(Error::new(format!("a single score has no tiers, so --alpha cannot name {tier}")));
        }
        if options.per_domain {
            let always_reviewed = |domain: &String| tiers[0].is_some() && is_high_risk_domain(policy, domain);
            domains.extend(
                sources
                    .iter()
                    .filter_map(|source| source.domains())
                    .flatten()
                    .filter(|domain| !always_reviewed(domain)),
            );
        }
        domains.sort();
        domains.dedup();
        if domains.len() > DOMAINS_MAX {
            return Err(Error::new(format!("there are more domains than the limit of {DOMAINS_MAX}")));
        }
        let scopes_of = |tier: &Option<Tier>| {
            let (tier, alpha) = (*tier, alpha(options, *tier));
            let named = [None].into_iter().chain(domains.iter().cloned().map(Some));
            named.map(move |domain| Scope { subject: Subject::Tier { tier, domain }, alpha })
        };
        let mut scopes: Vec<_> = tiers.iter().flat_map(scopes_of).collect();
        let gate_scope = first.is_simulated().then_some(scopes.len());
        if gate_scope.is_some() {
            scopes.push(Scope {
                subject: Subject::PublishGate,
                alpha: options.publish_alpha.unwrap_or(ALPHA_OF_ONE_SCORE),
            });
        } else if options.publish_alpha.is_some() {
            return Err(Error::new("--publish-alpha needs a scenario, to draw fresh cases from"));
        }
        let rows_max =
            |source: &&dyn Source| if let Unit::Run { rows_max } = source.unit() { rows_max } else { 1 };
        let longest = sources.iter().map(rows_max).max().unwrap_or(1);
        Ok(Self {
            // Only the betting test can walk several sources together.
            unit: if sources.len() > 1 { Unit::Run { rows_max: longest } } else { Unit::of_runs(longest) },
            slots: std::array::from_fn(|index| {
                tiers.iter().position(|tier| *tier == Tier::ALL.get(index).copied())
            }),
            certifies_gate: options.publish_alpha.is_some(),
            groups: first.groups(),
            tiers,
            scopes,
            gate_scope,
            domains,
        })
    }

    /// A plan for one tier's curve alone, as independent rows.
    pub fn narrowed_to(&self, slot: usize) -> Self {
        let scopes = vec![self.scopes[self.scope_of(slot, None)].clone()];
        let slots = self.slots.map(|own| (own == Some(slot)).then_some(0));
        let (tiers, groups) = (vec![self.tiers[slot]], self.groups.clone());
        Self {
            unit: Unit::Row,
            tiers,
            scopes,
            gate_scope: None,
            certifies_gate: false,
            groups,
            domains: Vec::new(),
            slots,
        }
    }

    /// A tier's place among those that apply.
    #[inline]
    pub fn slot(&self, tier: Option<Tier>) -> Option<usize> {
        self.slots[tier.map_or(Tier::ALL.len(), |tier| tier as usize)]
    }

    #[inline]
    pub fn scope_of(&self, slot: usize, domain: Option<&str>) -> usize {
        if self.domains.is_empty() {
            return slot;
        }
        let named =
            domain.and_then(|domain| self.domains.binary_search_by(|known| known.as_str().cmp(domain)).ok());
        slot * (self.domains.len() + 1) + named.map_or(0, |index| index + 1)
    }
}

impl Subject {
    pub fn tier(&self) -> Option<Tier> {
        if let Self::Tier { tier, .. } = self { *tier } else { None }
    }

    pub fn bar(&self, policy: &Policy) -> Bar {
        match self {
            Self::Tier { tier, domain } => bar(policy, *tier, domain.as_deref()),
            Self::PublishGate => Bar::At(policy.gate.publish),
        }
    }
}

impl std::fmt::Display for Subject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self::Tier { tier, domain } = self else { return f.write_str("publish") };
        f.write_str(tier.map_or("all", Tier::name))?;
        domain.iter().try_for_each(|domain| write!(f, "/{domain}"))
    }
}
