//! Rules S1 to S3: the safe-stop.

use crate::policy::{Policy, SafeStopRules, set_of};
use crate::protocol::*;
use enumset::EnumSet;
use std::hint::select_unpredictable;

/// The triggers that hold at a tier.
#[derive(Clone, Copy)]
pub(crate) struct Stops<'a> {
    rules: &'a SafeStopRules,
    mode: StopMode,
    pub triggers: EnumSet<Trigger>,
}

impl<'a> Stops<'a> {
    /// S1 and S2, for every trigger but the GI floor.
    #[inline]
    pub fn new(policy: &'a Policy, tier: Tier, case: &Case, confidence: Confidence) -> Self {
        let (rules, mode) = (&policy.safe_stop, policy.tiers[tier].safe_stop);
        let thin = ((confidence == Confidence::Low) & rules.high_stakes.contains(case.origin.risk()))
            | ((confidence < Confidence::High) & (mode == StopMode::Strict));
        let triggers = set_of([
            (Trigger::UnverifiableSources, case.alerts.contains(Alert::UnverifiableSources)),
            (Trigger::NarrativeVelocity, case.velocity > rules.velocity_max.0),
            (Trigger::IdentityPressure, case.alerts.contains(Alert::IdentityPressure)),
            (Trigger::EngagementLoop, case.alerts.contains(Alert::EngagementLoop)),
            (Trigger::ThinEvidenceHighStakes, thin & rules.low_confidence_high_stakes),
        ]);
        Self { rules, mode, triggers: if rules.enabled { triggers } else { EnumSet::empty() } }
    }

    #[inline]
    pub fn with_floor(self, gi: Score) -> Self {
        Self { triggers: self.triggers | set_of([(Trigger::GiFloor, under_floor(self.rules, gi))]), ..self }
    }

    /// S2.
    #[inline]
    pub fn action(&self, trigger: Trigger) -> StopAction {
        select_unpredictable(
            self.mode == StopMode::Manual,
            StopAction::EscalateHuman,
            self.rules.actions[trigger],
        )
    }

    /// S1: the first trigger that holds.
    #[inline]
    pub fn recorded(&self) -> Option<SafeStop> {
        self.triggers.iter().next().map(|trigger| SafeStop { trigger, action: self.action(trigger) })
    }

    /// S3.
    #[inline]
    pub fn reasons(&self) -> EnumSet<Reason> {
        let actions = self.rules.actions.iter();
        let escalating =
            set_of(actions.map(|(trigger, action)| (trigger, *action == StopAction::EscalateHuman)));
        let escalating = select_unpredictable(self.mode == StopMode::Auto, escalating, EnumSet::all());
        set_of([(Reason::SafeStop, !self.triggers.is_disjoint(escalating))])
    }
}

/// S1's last trigger.
#[inline]
pub(crate) fn under_floor(rules: &SafeStopRules, gi: Score) -> bool {
    rules.enabled & (gi < rules.gi_floor)
}
