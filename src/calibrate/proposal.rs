//! Turns findings into a policy under which they hold.

use super::certify::Finding;
use super::plan::Subject;
use crate::policy::{Bar, Policy};
use crate::protocol::{Name, Score, Tier};
use itertools::Itertools;

/// The proposed policy, and what a reader should know about it.
pub(crate) fn propose<'a>(
    current: &Policy,
    findings: impl Iterator<Item = (&'a Subject, &'a Finding)>,
) -> (Policy, Vec<String>) {
    let (mut policy, mut notes) = (current.clone(), Vec::new());
    let mut lowest = Score::ONE;
    let mut certified = Vec::new();
    for (subject, finding) in findings {
        let Subject::Tier { tier, domain } = subject else { continue };
        for tier in Tier::ALL.iter().copied().filter(|each| tier.is_none_or(|tier| tier == *each)) {
            let bar = match finding.threshold() {
                Some(threshold) => Bar::At(threshold),
                None if *finding == Finding::Unattainable => Bar::Review,
                None => super::plan::bar(current, Some(tier), domain.as_deref()),
            };
            match domain {
                Some(domain) => drop(policy.tiers[tier].domains.0.insert(domain.clone(), bar)),
                None => policy.tiers[tier].threshold = bar,
            }
            if let Some(threshold) = finding.threshold() {
                lowest = lowest.min(if tier == Tier::Full {
                    threshold.minus(current.consensus.degraded_discount)
                } else {
                    threshold
                });
                certified.push((tier, domain));
            }
        }
    }
    let floor = current.safe_stop.gi_floor;
    if current.safe_stop.enabled && lowest < floor {
        policy.safe_stop.gi_floor = lowest;
        notes.push(format!("The GI floor of {floor} would mask a lower threshold (after any discount at FULL), so the proposal lowers it to {lowest}."));
        // An uncertified threshold that leaned on the floor must not fall with it.
        for (tier, rules) in &mut policy.tiers {
            let domains = rules.domains.0.iter_mut().map(|(domain, bar)| (Some(domain.clone()), bar));
            let least =
                if tier == Tier::Full { floor.plus(current.consensus.degraded_discount) } else { floor };
            for (domain, bar) in domains.chain([(None, &mut rules.threshold)]) {
                if *bar < Bar::At(least) && !certified.contains(&(tier, &domain)) {
                    notes.push(format!("{tier}'s uncertified threshold rises from {bar} to {least}, in place of the old floor."));
                    *bar = Bar::At(least);
                }
            }
        }
    }
    notes.extend(inversions(&policy));
    (policy, notes)
}

/// Each tier that is stricter than some higher one.
fn inversions(policy: &Policy) -> impl Iterator<Item = String> {
    policy.tiers.iter().filter_map(|(tier, rules)| {
        let laxer =
            policy.tiers.iter().filter(|(higher, other)| *higher > tier && other.threshold < rules.threshold);
        let laxer = laxer.map(|(higher, other)| format!("{higher} ({})", other.threshold)).join(", ");
        (!laxer.is_empty())
            .then(|| format!("{tier} ({}) ends up stricter than the higher {laxer}.", rules.threshold))
    })
}
