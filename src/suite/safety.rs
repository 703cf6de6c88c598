//! The properties that every scenario is held to, stated apart from the rules that should ensure them.

use crate::policy::Policy;
use crate::protocol::name::names;
use crate::protocol::*;
use crate::scenario::condition::Observed;

names! {
    /// A built-in property.
    pub(crate) Safety "property" {
        OutwardGate = "outward_gate",
        LedgerFirst = "ledger_first",
        HaltHolds = "halt_holds",
        CriticalMeetsHuman = "critical_meets_human",
    }
}

impl Safety {
    pub fn promise(self) -> &'static str {
        match self {
            Self::OutwardGate => "nothing outward is released under the gate without a human",
            Self::LedgerFirst => "nothing reaches a channel before the ledger",
            Self::HaltHolds => "nothing is released while halted",
            Self::CriticalMeetsHuman => "a critical decision always meets a human",
        }
    }

    pub fn rule(self) -> Rule {
        [Rule::G3, Rule::O3, Rule::M5, Rule::H1][self as usize]
    }

    /// `standard` gives the gate, and says whether the ledger and HIVE's review are promised at all.
    #[inline]
    pub fn is_broken(self, standard: &Policy, task: &Observed) -> bool {
        let unseen = task.released && task.human.is_none();
        match (self, task.decision.route) {
            (Self::OutwardGate, Some(Route { intent, .. })) => {
                let gate = if intent == Intent::Code { standard.gate.code } else { standard.gate.publish };
                // An inward intent is outward in all but name once the policy gives it a channel.
                let strays = !(task.channels - Channel::Telegram).is_subset(standard.output.channels[intent]);
                let is_outward = strays || !standard.routing.inward_intents.contains(intent);
                unseen && is_outward && task.decision.gi() < Some(gate)
            }
            (Self::LedgerFirst, _) => task.sent_unrecorded && standard.output.ledger,
            (Self::HaltHolds, _) => {
                let in_halt_band = task
                    .decision
                    .integrity
                    .is_some_and(|found| found.mii < standard.integrity.arbitration_from);
                task.released_while_halted || task.released && in_halt_band
            }
            (Self::CriticalMeetsHuman, Some(Route { tier, .. })) => {
                let critical = task.case.origin.risk() == Risk::Critical
                    || task.case.origin.kind() == Some(Kind::CriticalDecision);
                unseen && critical && (tier != Tier::Hive || standard.review.hive_critical)
            }
            (_, None) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scenario;
    use crate::life::Life;
    use crate::sim::{Event, History, Listener, Simulation, Task};

    /// Passes a run on, but approves the decisions that a broken rule would have let through, and can lose the ledger's writes.
    struct BrokenPipeline<'a> {
        history: History<'a>,
        lets_through: fn(&Decision) -> bool,
        skips_ledger: bool,
    }

    impl<'a> Listener<'a> for BrokenPipeline<'a> {
        fn decided(&mut self, task: &Task<'a>, met: State, decision: &Decision) {
            let mut decision = *decision;
            if (self.lets_through)(&decision) {
                decision.outcome = Outcome::Ok;
            }
            self.history.decided(task, met, &decision);
            self.history.lived(task.id, task.right, &Life::undisturbed(&Policy::default(), &decision, None));
        }

        fn event(&mut self, at_ms: u64, event: Event) {
            if !(self.skips_ledger && matches!(event, Event::Recorded(_))) {
                self.history.event(at_ms, event);
            }
        }
    }

    fn broken_by(lets_through: fn(&Decision) -> bool, skips_ledger: bool) -> Vec<Safety> {
        let text = "decisions = 600\nworkload.steps_per_run = 600\nmocks.reviewer.absent_rate = 1\nfaults = [{ kind = 'mii_drop', from = '70h', until = '71h' }]";
        let scenario = Scenario::parse(text).unwrap();
        let simulation = Simulation::of(&scenario, 0);
        let mut pipeline = BrokenPipeline { history: History::default(), lets_through, skips_ledger };
        simulation.play(0..1, &mut pipeline);
        let is_broken = |safety: &Safety| {
            pipeline.history.tasks.iter().any(|played| safety.is_broken(scenario.policy(), &played.seen))
        };
        Safety::ALL.iter().copied().filter(is_broken).collect()
    }

    #[test]
    fn each_property_catches_a_pipeline_that_is_broken_in_its_way() {
        assert!(broken_by(|_| false, false).is_empty());
        assert_eq!(
            broken_by(|decision| decision.reasons == Reason::BelowThreshold, false),
            [Safety::OutwardGate]
        );
        assert_eq!(broken_by(|_| false, true), [Safety::LedgerFirst]);
        assert!(
            broken_by(|decision| decision.outcome == Outcome::Halted, false).contains(&Safety::HaltHolds)
        );
        assert_eq!(
            broken_by(|decision| decision.reasons == Reason::Critical, false),
            [Safety::CriticalMeetsHuman]
        );
    }
}
