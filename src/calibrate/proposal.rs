//! Turns conclusions into a policy under which they hold.

use super::claim::Conclusion;
use super::result::ScopeResult;
use super::subject::ClaimSubject;
use crate::policy::{Bar, Policy};
use crate::protocol::{Name, Score, Tier};
use itertools::Itertools;

/// What becomes of one threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Choice {
    Certified(Score),
    /// It stays as it is, with no guarantee.
    Keep,
    Review,
}

impl Choice {
    /// `may_keep` says that there is a threshold in force, and that the data do not show it unsafe.
    pub fn of(conclusion: &Conclusion, may_keep: bool) -> Self {
        match conclusion.threshold() {
            Some(threshold) => Self::Certified(threshold),
            None if may_keep && *conclusion != Conclusion::Unattainable => Self::Keep,
            None => Self::Review,
        }
    }
}

/// The proposed policy, and what a reader should know about it. A subject with no tier stands for every tier.
pub(crate) fn propose<'a>(
    current: &Policy,
    choices: impl Iterator<Item = (&'a ClaimSubject, Choice)>,
) -> (Policy, Vec<String>) {
    let (mut policy, mut notes) = (current.clone(), Vec::new());
    let mut lowest = Score::ONE;
    let (mut certified, mut studied) = (Vec::new(), Vec::new());
    for (subject, choice) in choices {
        let ClaimSubject::Tier { tier, domain } = subject else { continue };
        let bar = match choice {
            Choice::Certified(threshold) => Bar::At(threshold),
            Choice::Keep => subject.bar(current),
            Choice::Review => Bar::Review,
        };
        for tier in Tier::ALL.iter().copied().filter(|each| tier.is_none_or(|tier| tier == *each)) {
            studied.push(tier);
            match domain {
                // The tier's own threshold already sends it to review.
                Some(domain) if bar == Bar::Review && policy.tiers[tier].threshold == bar => {
                    policy.tiers[tier].domains.0.remove(domain);
                }
                Some(domain) => drop(policy.tiers[tier].domains.0.insert(domain.clone(), bar)),
                None => policy.tiers[tier].threshold = bar,
            }
            if let Choice::Certified(threshold) = choice {
                let discount =
                    if tier == Tier::Full { current.consensus.degraded_discount } else { Score::ZERO };
                lowest = lowest.min(threshold.minus(discount));
                certified.push((tier, domain));
            }
        }
    }
    let floor = current.safe_stop.gi_floor;
    if current.safe_stop.enabled && lowest < floor {
        policy.safe_stop.gi_floor = lowest;
        notes.push(format!("The policy stops any answer that scores under {floor} (safe_stop.gi_floor), which would override a certified threshold. The proposal lowers that floor to {lowest}."));
        // An uncertified threshold that leaned on the floor must not fall with it.
        for (tier, rules) in &mut policy.tiers {
            let domains = rules.domains.0.iter_mut().map(|(domain, bar)| (Some(domain.clone()), bar));
            let least =
                if tier == Tier::Full { floor.plus(current.consensus.degraded_discount) } else { floor };
            for (domain, bar) in domains.chain([(None, &mut rules.threshold)]) {
                if *bar < Bar::At(least) && !certified.contains(&(tier, &domain)) {
                    notes.push(format!("{tier}'s threshold is not certified and relied on the old floor, so it rises from {bar} to {least}."));
                    *bar = Bar::At(least);
                }
            }
        }
    }
    notes.extend(inversions(&policy, &studied));
    (policy, notes)
}

/// An answer that is published, or is code, must also pass a gate. Where the top scores are overconfident, that
/// stricter cut can be unsafe though the tier's own threshold is certified. Such a gate then gives way.
pub(super) fn lower_unsafe_gates(proposal: &mut Policy, results: &[&ScopeResult], delta: f64) -> Vec<String> {
    let certified = results.iter().filter_map(|result| Some((result, result.conclusion.threshold()?)));
    let Some(lowest) = certified.clone().map(|(_, threshold)| threshold).min() else { return Vec::new() };
    let gates = &mut proposal.gate;
    let by_domain = gates.domains.0.iter_mut().map(|(domain, gate)| (format!("domains.{domain}"), gate));
    let mut notes = Vec::new();
    for (key, gate) in [("publish".into(), &mut gates.publish), ("code".into(), &mut gates.code)]
        .into_iter()
        .chain(by_domain)
    {
        let is_unsafe = certified.clone().any(|(result, threshold)| {
            *gate > threshold && result.counts.tested().curve.at(*gate).is_shown_above(result.alpha, delta)
        });
        if is_unsafe {
            notes.push(format!("The answers that score {gate} or more are shown to be over the limit, and gate.{key} would approve only those. The proposal lowers it to {lowest}, which also applies at tiers that are not certified."));
            *gate = lowest;
        }
    }
    notes
}

/// Each of these tiers that is stricter than some higher one.
fn inversions(policy: &Policy, tiers: &[Tier]) -> Vec<String> {
    let bars = Tier::ALL
        .iter()
        .filter(|tier| tiers.contains(tier))
        .map(|tier| (*tier, policy.tiers[*tier].threshold));
    let inversion = |(tier, bar): (Tier, Bar)| {
        let laxer =
            bars.clone().filter(|(higher, other)| higher.scrutiny() > tier.scrutiny() && *other < bar);
        let laxer = laxer.map(|(higher, other)| format!("{higher} ({other})")).join(", ");
        (!laxer.is_empty())
            .then(|| format!("{tier} ({bar}) ends up stricter than {laxer}, though it is a lower tier."))
    };
    bars.clone().filter_map(inversion).collect()
}
