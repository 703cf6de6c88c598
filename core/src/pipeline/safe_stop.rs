//! Rules S1 to S3: the safe-stop.

use super::trail::Observer;
use super::{Cause, Remark, Trail};
use crate::policy::{Rulebook, SafeStopRules};
use crate::protocol::*;
use enumset::EnumSet;

/// S1: the first of these that holds is recorded.
const PRECEDENCE: [Trigger; 6] = [
    Trigger::UnverifiableSources,
    Trigger::NarrativeVelocity,
    Trigger::IdentityPressure,
    Trigger::EngagementLoop,
    Trigger::ThinEvidenceHighStakes,
    Trigger::GiFloor,
];

/// The triggers that hold at a tier.
pub(super) struct Stops<'a> {
    rules: &'a SafeStopRules,
    mode: StopMode,
    confidence: Confidence,
    gi: Score,
    triggers: EnumSet<Trigger>,
}

impl<'a> Stops<'a> {
    /// S1 and S2.
    #[inline(always)]
    pub fn new(policy: &'a Rulebook, tier: Tier, case: &Case, confidence: Confidence, gi: Score) -> Self {
        let (rules, mode) = (&policy.safe_stop, policy.tiers[tier].safe_stop);
        let is_thin = ((confidence == Confidence::Low) & rules.high_stakes.contains(case.origin.risk()))
            | ((confidence != Confidence::High) & (mode == StopMode::Strict));
        let triggers = set_of([
            (Trigger::UnverifiableSources, case.alerts.contains(Alert::UnverifiableSources)),
            (Trigger::NarrativeVelocity, case.velocity > rules.velocity_max.0),
            (Trigger::IdentityPressure, case.alerts.contains(Alert::IdentityPressure)),
            (Trigger::EngagementLoop, case.alerts.contains(Alert::EngagementLoop)),
            (Trigger::ThinEvidenceHighStakes, is_thin & rules.low_confidence_high_stakes),
            (Trigger::GiFloor, under_floor(rules, gi)),
        ]);
        Self { rules, mode, confidence, gi, triggers: only_if(rules.enabled, triggers) }
    }

    #[inline]
    pub fn holds_at_any_gi(&self) -> bool {
        !(self.triggers - Trigger::GiFloor).is_empty()
    }

    /// S2.
    #[inline]
    fn stop(&self, trigger: Trigger) -> SafeStop {
        let is_manual = self.mode == StopMode::Manual;
        SafeStop {
            trigger,
            action: either(is_manual, StopAction::EscalateHuman, self.rules.actions[trigger]),
        }
    }

    /// S3. Returns the stop that is recorded.
    #[inline(always)]
    pub fn judge(&self, trail: &mut Trail<impl Observer>) -> Option<SafeStop> {
        let Self { mode, confidence, gi, triggers, .. } = *self;
        let mut recorded = None;
        let mut consider = |trigger| {
            let (holds, stop) = (triggers.contains(trigger), self.stop(trigger));
            let escalates = (stop.action == StopAction::EscalateHuman) | (mode == StopMode::Strict);
            trail.remark_if(holds, Remark::Triggered { stop, mode, confidence, gi });
            trail.hold_if(holds & escalates, Cause::SafeStop);
            trail.used_if(holds && mode != StopMode::Auto, Rule::S2);
            recorded = recorded.or(either(holds, Some(stop), None));
        };
        // All but the GI floor are rare.
        if self.holds_at_any_gi() {
            PRECEDENCE.into_iter().for_each(consider);
        } else {
            consider(Trigger::GiFloor);
        }
        recorded
    }
}

/// S1's last trigger.
#[inline]
pub fn under_floor(rules: &SafeStopRules, gi: Score) -> bool {
    rules.enabled & (gi < rules.gi_floor)
}
