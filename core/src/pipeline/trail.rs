//! What the rules leave behind as they decide: reasons, flags, and the facts behind each.

use super::gate::{GiSource, Limits};
use crate::protocol::*;
use enumset::EnumSet;

/// Why a decision is held, with what the rule saw. A reason cannot be given without one.
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    TierNotAllowed {
        kind: Kind,
        asked: Tier,
        allowed: EnumSet<Tier>,
    },
    TierTooLow {
        kind: Kind,
        asked: Tier,
        usual: Tier,
    },
    Arbitration {
        mii: Score,
        is_second: bool,
    },
    TooFewAgents {
        down: EnumSet<Agent>,
        needed: usize,
    },
    ZeusEscalation,
    Unverified {
        failed: EnumSet<Engine>,
    },
    EngineFailed {
        failed: EnumSet<Engine>,
    },
    Downgraded,
    NoConsensus {
        tier: Tier,
        agree: usize,
        answered: usize,
    },
    Sentinel {
        failed: EnumSet<Sentinel>,
        harm: Score,
    },
    ReviewAll {
        gi: Score,
        source: GiSource,
        tier: Tier,
    },
    BelowThreshold {
        gi: Score,
        source: GiSource,
        limits: Limits,
    },
    /// The triggers have their own remarks.
    SafeStop,
    Critical {
        risk: Risk,
    },
    HighRisk {
        routed: Tier,
    },
    HighRiskDomain,
    Deploy,
}

impl Cause {
    #[inline(always)]
    pub fn reason(self) -> Reason {
        match self {
            Self::TierNotAllowed { .. } | Self::TierTooLow { .. } => Reason::TierNotAllowed,
            Self::Arbitration { .. } => Reason::Arbitration,
            Self::TooFewAgents { .. } => Reason::TooFewAgents,
            Self::ZeusEscalation => Reason::ZeusEscalation,
            Self::Unverified { .. } => Reason::Unverified,
            Self::EngineFailed { .. } => Reason::EngineFailed,
            Self::Downgraded => Reason::Downgraded,
            Self::NoConsensus { .. } => Reason::NoConsensus,
            Self::Sentinel { .. } => Reason::Sentinel,
            Self::ReviewAll { .. } => Reason::ReviewAll,
            Self::BelowThreshold { .. } => Reason::BelowThreshold,
            Self::SafeStop => Reason::SafeStop,
            Self::Critical { .. } => Reason::Critical,
            Self::HighRisk { .. } => Reason::HighRisk,
            Self::HighRiskDomain => Reason::HighRiskDomain,
            Self::Deploy => Reason::Deploy,
        }
    }
}

/// Something that changed the path to a decision, and is no reason by itself.
#[derive(Clone, Copy, Debug)]
pub enum Remark {
    TierChosen { kind: Kind, asked: Tier, usual: Tier },
    Drift { level: Drift, fall: Score },
    HaltedByMii { mii: Score, is_second: bool },
    HaltedAlready,
    PartialAnalysis { routed: Tier, down: EnumSet<Agent>, confidence: Confidence },
    Retried,
    FellToOne { failed: EnumSet<Engine> },
    NoAnswer { failed: EnumSet<Engine> },
    Degraded { failed: EnumSet<Engine> },
    Discounted { failed: EnumSet<Engine>, discount: Score },
    Reweighted { failed: EnumSet<Engine> },
    HiveShort { failed: EnumSet<Engine>, is_blocked: bool },
    Dissent { dissenters: EnumSet<Engine>, scores: super::engines::Replies, anchor: Score },
    Triggered { stop: SafeStop, mode: StopMode, confidence: Confidence, gi: Score },
    Passed { gi: Score, source: GiSource, limits: Limits },
}

impl Remark {
    /// Whether it keeps the decision from being `ok`, although it is no reason.
    pub fn holds(self) -> bool {
        matches!(
            self,
            Self::HaltedByMii { .. }
                | Self::HaltedAlready
                | Self::NoAnswer { .. }
                | Self::HiveShort { is_blocked: true, .. }
                | Self::Triggered { .. }
        )
    }
}

/// Hears the rules as they decide.
pub trait Observer {
    /// False lets the compiler drop all work that is done only for the observer.
    const LISTENS: bool = true;

    fn held(&mut self, cause: Cause);

    fn remarked(&mut self, remark: Remark);

    /// The rule had an effect on this case.
    fn used(&mut self, rule: Rule);

    /// The procedure ended before the gate, so the reasons so far are void (rule H2).
    fn ended_early(&mut self);
}

/// Nobody listens.
pub struct Unobserved;

impl Observer for Unobserved {
    const LISTENS: bool = false;

    fn held(&mut self, _: Cause) {}
    fn remarked(&mut self, _: Remark) {}
    fn used(&mut self, _: Rule) {}
    fn ended_early(&mut self) {}
}

/// The reasons and flags so far. Whether a rule holds is random, so these methods take the condition
/// and do not branch on it.
pub struct Trail<O = Unobserved> {
    pub reasons: EnumSet<Reason>,
    pub flags: EnumSet<Flag>,
    pub observer: O,
}

impl Trail {
    #[inline]
    pub fn unobserved() -> Self {
        Self::heard_by(Unobserved)
    }
}

impl<O: Observer> Trail<O> {
    #[inline]
    pub fn heard_by(observer: O) -> Self {
        Self { reasons: EnumSet::empty(), flags: EnumSet::empty(), observer }
    }

    #[inline(always)]
    pub(super) fn hold_if(&mut self, holds: bool, cause: Cause) {
        self.reasons |= only_if(holds, cause.reason());
        if O::LISTENS && holds {
            self.observer.held(cause);
        }
    }

    #[inline(always)]
    pub(super) fn flag_if(&mut self, holds: bool, flag: Flag) {
        self.flags |= only_if(holds, flag);
    }

    #[inline(always)]
    pub(super) fn remark_if(&mut self, holds: bool, remark: Remark) {
        if O::LISTENS && holds {
            self.observer.remarked(remark);
        }
    }

    #[inline(always)]
    pub(super) fn used_if(&mut self, had_effect: bool, rule: Rule) {
        if O::LISTENS && had_effect {
            self.observer.used(rule);
        }
    }
}
