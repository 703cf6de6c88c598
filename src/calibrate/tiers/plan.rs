//! What is to be claimed, fixed before any label is read: the scopes, their alphas and the unit.

use crate::calibrate::claim::Unit;
use crate::calibrate::options::Options;
use crate::calibrate::subject::{self, ClaimSubject};
use crate::certificate::NO_DOMAIN;
use crate::error::{Error, Result};
use crate::pipeline::review::is_high_risk_domain;
use crate::policy::Policy;
use crate::protocol::{Name, Tier};
use hashbrown::HashMap;
use itertools::Itertools;

/// The alpha against which the publish gate is drawn when it is not certified.
const PUBLISH_ALPHA_DEFAULT: f64 = 0.05;

/// What a supply of cases is like, as far as that can be told without its labels.
pub(crate) struct Outline {
    pub unit: Unit,
    /// The tiers at which it has cases, or just `None` for records with no tier.
    pub tiers: Vec<Option<Tier>>,
    /// The domains that its cases have. `None` if it cannot tell a case's domain.
    pub domains: Option<Vec<String>>,
    pub groups: Vec<String>,
    pub nature: Nature,
    pub seed: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nature {
    Simulated,
    /// Rows that each go through every tier.
    Table,
    /// Whole cases, which are decided again.
    Decisions,
    /// Scores that went through no pipeline.
    BareScores,
}

#[derive(Clone, Debug)]
pub(crate) struct PlannedClaim {
    pub subject: ClaimSubject,
    pub alpha: f64,
}

#[derive(Clone)]
pub(crate) struct ClaimPlan {
    pub unit: Unit,
    pub nature: Nature,
    pub seed: u64,
    /// The tiers that apply, or just `None` for records with no tier.
    pub tiers: Vec<Option<Tier>>,
    /// For each tier, one for the rest and then one a domain. The publish gate's is last.
    pub scopes: Vec<PlannedClaim>,
    pub gate_scope: Option<usize>,
    /// If so, published cases are the gate's claim and not their tier's.
    pub certifies_gate: bool,
    pub groups: Vec<String>,
    pub keeps_curves: bool,
    /// Each domain's place among a tier's scopes.
    domains: HashMap<String, usize>,
    slots: [Option<usize>; Tier::ALL.len() + 1],
}

impl ClaimPlan {
    /// The claims must hold in every supply. There is at least one.
    pub fn new(supplies: &[Outline], policy: &Policy, options: &Options) -> Result<Self> {
        let Outline { tiers, nature, seed, groups, .. } = &supplies[0];
        check_alphas(options, tiers)?;
        let domains = domains(supplies, policy, options)?;
        let scopes_of = |&tier: &Option<Tier>| {
            let named = [None].into_iter().chain(domains.iter().cloned().map(Some));
            named.map(move |domain| PlannedClaim {
                subject: ClaimSubject::Tier { tier, domain },
                alpha: options.alpha(tier),
            })
        };
        let mut scopes: Vec<_> = tiers.iter().flat_map(scopes_of).collect();
        let gate_scope = (*nature == Nature::Simulated).then_some(scopes.len());
        if gate_scope.is_some() {
            let alpha = options.publish_alpha.unwrap_or(PUBLISH_ALPHA_DEFAULT);
            scopes.push(PlannedClaim { subject: ClaimSubject::PublishGate, alpha });
        } else if options.publish_alpha.is_some() {
            return Err(Error::new("--publish-alpha needs a scenario, to draw fresh cases from"));
        }
        let rows_max = |supply: &Outline| if let Unit::Run { rows_max } = supply.unit { rows_max } else { 1 };
        let unit = match supplies {
            [only] => only.unit,
            // Only the betting test can walk several supplies together.
            several => Unit::Run { rows_max: several.iter().map(rows_max).max().unwrap_or(1) },
        };
        Ok(Self {
            unit,
            nature: *nature,
            seed: *seed,
            slots: std::array::from_fn(|index| {
                tiers.iter().position(|tier| *tier == Tier::ALL.get(index).copied())
            }),
            certifies_gate: options.publish_alpha.is_some(),
            groups: groups.clone(),
            keeps_curves: true,
            tiers: tiers.clone(),
            scopes,
            gate_scope,
            domains: domains.into_iter().zip(1..).collect(),
        })
    }

    /// The same scopes, for a pass that only measures a policy and so needs no sums for the betting test.
    pub fn for_measuring(&self) -> Self {
        Self { unit: Unit::Row, ..self.clone() }
    }

    /// For a pass that only counts what the policy in force does.
    pub fn without_curves(&self) -> Self {
        Self { keeps_curves: false, ..self.for_measuring() }
    }

    /// A plan for measuring one tier's curve alone.
    pub fn narrowed_to(&self, slot: usize) -> Self {
        Self {
            tiers: vec![self.tiers[slot]],
            scopes: vec![self.scopes[slot * (self.domains.len() + 1)].clone()],
            gate_scope: None,
            certifies_gate: false,
            domains: HashMap::new(),
            slots: self.slots.map(|own| (own == Some(slot)).then_some(0)),
            ..self.for_measuring()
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
        slot * (self.domains.len() + 1) + self.domains.get(domain.unwrap_or(NO_DOMAIN)).unwrap_or(&0)
    }
}

fn check_alphas(options: &Options, tiers: &[Option<Tier>]) -> Result<()> {
    if tiers.is_empty() {
        return Err(Error::new("no tier can approve anything with these engines")
            .fix("to certify the columns by themselves, use --score"));
    }
    let named = options.alphas.iter().map(|(tier, _)| *tier);
    if named.clone().duplicates().next().is_some() {
        return Err(Error::new("a tier has only one threshold, so it can have only one alpha")
            .fix("give each tier's as TIER=A; several alphas at once go with --score"));
    }
    match named.flatten().find(|tier| !tiers.contains(&Some(*tier))) {
        Some(tier) => Err(Error::new(format!("--alpha names {tier}, at which the input has no cases"))),
        None => Ok(()),
    }
}

/// The domains that get claims of their own, sorted.
fn domains(supplies: &[Outline], policy: &Policy, options: &Options) -> Result<Vec<String>> {
    if supplies[0].domains.is_none() {
        subject::require_no_domains(policy)?;
        if options.per_domain {
            return Err(Error::new("--per-domain needs each case's domain, and these records have none"));
        }
    }
    // A domain with a threshold of its own is not covered by its tier's.
    let in_policy = policy.tiers.values().flat_map(|rules| rules.domains.0.keys());
    let seen = supplies.iter().flat_map(|supply| supply.domains.iter().flatten());
    let asked_for = seen.filter(|domain| options.per_domain && !is_high_risk_domain(policy, domain));
    let domains = in_policy.chain(asked_for).sorted().dedup().cloned().collect_vec();
    subject::require_few(domains.len()).map(|()| domains)
}
