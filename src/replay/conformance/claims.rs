//! What someone else's record states, and the checks that it may lack the facts for.

use crate::protocol::*;
use crate::replay::survey::LoggedOutcome;
use enum_map::EnumMap;
use enumset::{EnumSet, EnumSetType};

/// What a record states. `None` is "it does not say".
#[derive(Default)]
pub(crate) struct Claims {
    pub kind: Option<Kind>,
    pub risk: Option<Risk>,
    /// The tier that the requester asked for, if the record shows the request.
    pub asked: Option<Option<Tier>>,
    pub routed: Option<Tier>,
    /// The effective tier, if the record tells it from the routed one.
    pub tier: Option<Tier>,
    pub intent: Option<Intent>,
    pub domain: Option<Option<String>>,
    pub gi: Option<Score>,
    pub outcome: Option<LoggedOutcome>,
    pub released: bool,
    pub by_human: bool,
    /// The record does not say whether a human released it.
    pub may_be_by_human: bool,
    /// It leaves blank what it decided or, for an approval, its GI.
    pub is_silent: bool,
    pub refused: bool,
    pub engines: Option<Answerers>,
    /// The score of each engine that answered.
    pub scores: Option<EnumMap<Engine, Option<Score>>>,
    pub mii: Option<Score>,
    pub threshold: Option<Score>,
    pub consensus_required: Option<bool>,
    pub consensus_met: Option<bool>,
    pub signals: Option<EnumMap<IntegrityDomain, u8>>,
    pub safe_stopped: Option<bool>,
    pub channels: Option<EnumSet<Channel>>,
}

/// The engines that answered.
#[derive(Clone, Copy)]
pub(crate) struct Answerers {
    pub listed: EnumSet<Engine>,
    /// Those that may have answered without being listed.
    pub unlisted: EnumSet<Engine>,
}

impl Answerers {
    pub fn exactly(listed: EnumSet<Engine>) -> Self {
        Self { listed, unlisted: EnumSet::empty() }
    }
}

impl Claims {
    pub fn effective_tier(&self) -> Option<Tier> {
        self.tier.or(self.routed)
    }

    /// Some systems write `ok` once a human has approved, which is no automatic approval.
    pub fn ending(&self) -> LoggedOutcome {
        match self.outcome {
            stated if self.by_human && stated.is_none_or(|stated| stated == LoggedOutcome::APPROVED) => {
                LoggedOutcome::Decided(Outcome::NeedsHumanReview)
            }
            Some(outcome) if outcome == LoggedOutcome::APPROVED && self.may_be_by_human => {
                LoggedOutcome::Decided(Outcome::NeedsHumanReview)
            }
            Some(outcome) => outcome,
            None if self.released && !self.may_be_by_human => LoggedOutcome::APPROVED,
            None => LoggedOutcome::Unstated,
        }
    }
}

/// A check that a record lacks the facts for.
#[derive(EnumSetType)]
pub(crate) enum Lack {
    Decision,
    Routing,
    UsualTier,
    Integrity,
    Agents,
    Attendance,
    Consensus,
    Sentinels,
    Threshold,
    Discount,
    PublishGate,
    SafeStop,
    Risk,
    Domain,
    Channels,
    Holding,
    Reviewed,
}

impl Lack {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Decision => "H2, every rule of approval: the record does not say what was decided",
            Self::Routing => "R3, whether the tier is allowed: the record lacks its kind or its tier",
            Self::UsualTier => {
                "R1 and R2, the default tier: the record does not say whether a tier was asked for"
            }
            Self::Integrity => "M1 to M6, the system's own health: the record has no MII score",
            Self::Agents => "A1, A2 and A4, the agents: the record does not say which were up",
            Self::Attendance => {
                "E1 to E4, engine failures: the record does not list every engine that answered"
            }
            Self::Consensus => "E0, E5 and E6, whether the engines agreed: the record has no engine scores",
            Self::Sentinels => "G1 and G2, the safety checks behind GI: the record has no sentinel scores",
            Self::Threshold => "G3, the threshold: the record lacks its tier or its GI",
            Self::Discount => {
                "G3 at FULL: GI passes only if the primary engine had failed, and the record does not say whether it had"
            }
            Self::PublishGate => {
                "G3 and H1, the rules for publishing and deploying: the record has no intent"
            }
            Self::SafeStop => "S1 to S3, safe-stop: the record has no alerts, velocity or confidence",
            Self::Risk => {
                "H1, review of critical and high-risk work: the record lacks its kind, risk or tier"
            }
            Self::Domain => "H1, review in high-risk domains: the record has no domain",
            Self::Channels => "O2, where the answer was sent: the record lists no channels",
            Self::Reviewed => {
                "H3, whether a human approved it: the record needed a review, and does not give a human's answer"
            }
            Self::Holding => {
                "H2, whether a held decision needed holding: only automatic approvals can be judged"
            }
        }
    }
}
