//! The decision: what the pipeline made of a case. It is small, plain and allocates nothing.

use super::*;
use crate::json::{Fields, Object, Plain};
use crate::life::Life;
use crate::policy::Rulebook;
use enumset::EnumSet;

/// Where a task was sent (rules R1 to R6).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Route {
    /// The tier before any downgrade.
    pub tier: Tier,
    /// The request's intent, or the one that a signal's tier implies.
    pub intent: Intent,
}

/// The integrity gate's result (rules M1 to M6).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Integrity {
    /// The MII that stands: the second measurement, if there was a reflection.
    pub mii: Score,
    /// That MII's band.
    pub band: Band,
    /// How far the first measurement was below the healthy values.
    pub drift: Drift,
}

/// Which engines took part (rules E0 to E6).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Panel {
    /// Those that were called.
    pub asked: EnumSet<Engine>,
    /// Those whose answers counted.
    pub counted: EnumSet<Engine>,
    /// Those among them that dissented.
    pub dissenters: EnumSet<Engine>,
}

/// The numbers at the GI gate (rules G1 to G3).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scoring {
    /// The first engine of the tier that answered.
    pub primary: Engine,
    /// The engines' joint score.
    pub consensus: Score,
    /// The least of consensus, lattice GI and the sentinels' scores.
    pub gi: Score,
    /// What GI had to reach.
    pub threshold: Score,
}

/// The first safe-stop trigger that held, and its action (rules S1 and S2).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SafeStop {
    /// The trigger.
    pub trigger: Trigger,
    /// Its action at the effective tier.
    pub action: StopAction,
}

/// One decision. A stage that the procedure did not reach is `None`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// What was decided.
    pub outcome: Outcome,
    /// Why it is held.
    pub reasons: EnumSet<Reason>,
    /// What else happened on the way.
    pub flags: EnumSet<Flag>,
    /// Where it was routed.
    pub route: Option<Route>,
    /// The effective tier.
    pub tier: Option<Tier>,
    /// The integrity gate's result.
    pub integrity: Option<Integrity>,
    /// Confidence, after any agent's failure.
    pub confidence: Option<Confidence>,
    /// Which engines took part.
    pub panel: Panel,
    /// The numbers at the gate.
    pub scoring: Option<Scoring>,
    /// The recorded safe-stop.
    pub safe_stop: Option<SafeStop>,
    /// The action of the loop's ninth step.
    pub action: Action,
    /// Whether a human is told, on Telegram.
    pub notifies: bool,
    /// Where the answer goes if it is released.
    pub destinations: EnumSet<Channel>,
    /// The highest threshold of its tier at which the case would be `ok`, with the GI floor out of the way.
    pub ok_up_to: Option<Score>,
}

impl Decision {
    /// Released with no human.
    pub fn is_approved(&self) -> bool {
        self.outcome == Outcome::Ok
    }

    /// Its GI, if the procedure got that far.
    pub fn gi(&self) -> Option<Score> {
        self.scoring.map(|scoring| scoring.gi)
    }

    /// Whether the answer is released, given the human's answer (rule H3).
    pub fn released(&self, human: Option<Verdict>) -> bool {
        self.outcome.released(human)
    }

    /// Every channel that hears of it, given the human's answer (rule O2).
    pub fn channels(&self, human: Option<Verdict>) -> EnumSet<Channel> {
        let notice = if self.notifies { Channel::Telegram.into() } else { EnumSet::empty() };
        if self.released(human) { notice | self.destinations } else { notice }
    }

    /// Whether it waits in a reviewer's queue: a human was told, and can release it.
    pub fn awaits_review(&self) -> bool {
        self.notifies & !self.is_approved() & self.released(Some(Verdict::Override))
    }

    /// Whether an engine or agent that it needed was missing.
    pub fn is_degraded(&self) -> bool {
        !(self.flags - Flag::Reflected - Flag::Flagged).is_empty()
    }

    /// The decision as `dvasim decide` prints it, given the human's answer.
    pub fn to_json(&self, policy: &Rulebook, human: Option<Verdict>) -> serde_json::Value {
        crate::json::ToJson::to_value(&Fields(|object: &mut Object| self.write_fields(policy, object, human)))
    }

    /// Writes the fields of the decision's JSON form. Its channels are those reached if nothing fails.
    #[inline]
    pub fn write_fields(&self, policy: &Rulebook, object: &mut Object, human: Option<Verdict>) {
        let life = Life::undisturbed(policy, self, human);
        let stop = |stop: SafeStop| {
            Fields(move |object: &mut Object| {
                object.field("trigger", stop.trigger).field("action", stop.action);
            })
        };
        object
            .field("routed_tier", self.route.map(|route| route.tier))
            .field("tier", self.tier)
            .field("primary", self.scoring.map(|scoring| Plain(policy.engines.name(scoring.primary))))
            .field("consensus", self.scoring.map(|scoring| scoring.consensus))
            .field("gi", self.gi())
            .field("threshold", self.scoring.map(|scoring| scoring.threshold))
            .field("mii", self.integrity.map(|integrity| integrity.mii))
            .field("mii_path", self.integrity.map(|integrity| integrity.band))
            .field("confidence", self.confidence)
            .field("decision", self.outcome)
            .field("reasons", self.reasons)
            .field("flags", self.flags)
            .field("safe_stop", self.safe_stop.map(stop))
            .field("action", self.action)
            .field("channels", life.reached())
            .field("released", life.is_released());
    }
}

impl Outcome {
    /// How hard it is for such a decision to be released.
    pub fn strictness(self) -> u8 {
        match self {
            Self::Ok => 0,
            Self::NeedsHumanReview => 1,
            Self::SafeStop | Self::Blocked => 2,
            Self::Error | Self::Halted | Self::Refused => 3,
        }
    }

    /// Rule H3.
    #[inline]
    pub fn released(self, human: Option<Verdict>) -> bool {
        let by_approval = Outcome::Ok | Outcome::NeedsHumanReview;
        let released = match human {
            Some(Verdict::Override) => by_approval | Outcome::SafeStop | Outcome::Blocked,
            Some(Verdict::Approve | Verdict::Edit) => by_approval,
            Some(Verdict::Reject | Verdict::Rerun) | None => Outcome::Ok.into(),
        };
        released.contains(self)
    }
}
