//! Which threshold a claim is about.

use crate::error::{Error, Result};
use crate::policy::{Bar, Policy};
use crate::protocol::{Name, Tier};

/// A score with no tier is compared with this one's threshold, which is also the publish gate.
const TIER_OF_ONE_SCORE: Tier = Tier::Full;
const DOMAINS_MAX: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ClaimSubject {
    /// With no tier, a single score. With no domain, the domains that have no threshold of their own.
    Tier {
        tier: Option<Tier>,
        domain: Option<String>,
    },
    PublishGate,
}

/// The threshold that a policy has for a tier, or for one of its domains.
#[inline]
pub(crate) fn bar(policy: &Policy, tier: Option<Tier>, domain: Option<&str>) -> Bar {
    let rules = &policy.tiers[tier.unwrap_or(TIER_OF_ONE_SCORE)];
    rules.domains.get(domain).unwrap_or(rules.threshold)
}

/// Whether the user's policy has thresholds of their own for a score with no tier.
pub(super) fn is_set_for_one_score(policy: &Policy) -> bool {
    let (own, documented) = (&policy.tiers[TIER_OF_ONE_SCORE], &Policy::default().tiers[TIER_OF_ONE_SCORE]);
    own.threshold != documented.threshold || own.domains != documented.domains
}

/// Refuses a policy whose thresholds depend on domains, for rows whose domains are not known.
pub(super) fn require_no_domains(policy: &Policy) -> Result<()> {
    if policy.gate.domains.0.is_empty() && policy.tiers.values().all(|rules| rules.domains.0.is_empty()) {
        return Ok(());
    }
    Err(Error::new("the policy has thresholds by domain, and the rows' domains are not known")
        .fix("name a table's with --group COL --per-domain, or use a policy that has none"))
}

pub(super) fn require_few(domains: usize) -> Result<()> {
    if domains <= DOMAINS_MAX {
        return Ok(());
    }
    Err(Error::new(format!("there are more domains than the limit of {DOMAINS_MAX}")))
}

impl ClaimSubject {
    pub fn tier(&self) -> Option<Tier> {
        if let Self::Tier { tier, .. } = self { *tier } else { None }
    }

    pub fn domain(&self) -> Option<&str> {
        if let Self::Tier { domain, .. } = self { domain.as_deref() } else { None }
    }

    pub fn bar(&self, policy: &Policy) -> Bar {
        match self {
            Self::Tier { tier, domain: None } => policy.tiers[tier.unwrap_or(TIER_OF_ONE_SCORE)].threshold,
            Self::Tier { tier, domain } => bar(policy, *tier, domain.as_deref()),
            Self::PublishGate => Bar::At(policy.gate.publish),
        }
    }
}

impl std::fmt::Display for ClaimSubject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self::Tier { tier, domain } = self else { return f.write_str("publish") };
        f.write_str(tier.map_or("all", Tier::name))?;
        domain.iter().try_for_each(|domain| write!(f, "/{domain}"))
    }
}
