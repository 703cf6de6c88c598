//! A scenario that was made from a table knows no more than the table, however long it is simulated.

use crate::calibrate::claim::{Claim, Conclusion, Doubt};
use crate::calibrate::result::ScopeResult;
use crate::calibrate::subject::ClaimSubject;
use crate::policy::Bar;

/// For each scenario that was made from a table, what the table's own rows certify. `None` if it is not at hand.
pub(crate) struct RealLimits(pub Vec<Option<Vec<ScopeResult>>>);

impl RealLimits {
    /// The claim's conclusion, among the thresholds that every table certifies too.
    pub fn conclusion(&self, subject: &ClaimSubject, claim: &Claim) -> Conclusion {
        let mut limits = Vec::new();
        for table in &self.0 {
            let Some(results) = table else { return Conclusion::Withheld(Doubt::RealRowsMissing) };
            if *subject == ClaimSubject::PublishGate {
                return Conclusion::Withheld(Doubt::BeyondRealRows);
            }
            match results.iter().find(|real| real.subject.tier() == subject.tier()) {
                Some(real) if real.conclusion.threshold().is_some() => limits.push(real),
                Some(real) => return real.conclusion.clone(),
                None => return Conclusion::NotApplicable,
            }
        }
        claim.conclusion_among(&|threshold| {
            limits.iter().all(|real| real.conclusion.covers(&real.counts.labelled.curve, threshold))
        })
    }

    /// Whether some table's own rows speak against the threshold in force.
    pub fn speak_against(&self, subject: &ClaimSubject) -> bool {
        self.of(subject).any(|real| real.is_current_shown_unsafe() || real.proposed.bar == Bar::Review)
    }

    /// The smallest alpha that both the simulation and the tables allow.
    pub fn smallest_alpha(&self, subject: &ClaimSubject, claim: &Claim) -> Option<f64> {
        if self.of(subject).count() < self.0.len() {
            return None;
        }
        self.of(subject)
            .try_fold(claim.smallest_alpha()?, |least, real| Some(least.max(real.smallest_alpha?)))
    }

    fn of(&self, subject: &ClaimSubject) -> impl Iterator<Item = &ScopeResult> {
        self.0.iter().flatten().flatten().filter(|real| real.subject.tier() == subject.tier())
    }
}
