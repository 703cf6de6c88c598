//! Every name that the protocol uses. Sets that appear in a decision are declared in alphabetical
//! order, which is the order in which they are written.

use super::name::names;

names! {
    /// How much scrutiny a task gets.
    pub Tier "tier" {
        Lite = "LITE" | "DVA.LITE", One = "ONE" | "DVA.ONE", Full = "FULL" | "DVA.FULL", Hive = "HIVE" | "DVA.HIVE",
    }
}

names! {
    /// A request's risk, or a signal's severity.
    pub Risk "risk" { Low = "LOW", Medium = "MEDIUM", High = "HIGH", Critical = "CRITICAL" }
}

names! {
    /// What the requester wants done with the answer.
    pub Intent "intent" {
        Research = "research", Code = "code", Publish = "publish", Deploy = "deploy", Reflect = "reflect",
        Notify = "notify",
    }
}

names! {
    /// The agents' confidence in their evidence.
    pub Confidence "confidence" { Low = "low", Medium = "medium", High = "high" }
}

names! {
    /// An agent of the runtime loop, in the order in which they act.
    pub Agent "agent" {
        Echo = "ECHO", Zeus = "ZEUS", Hermes = "HERMES", Atlas = "ATLAS", Jade = "JADE", Eve = "EVE",
    }
}

names! {
    /// A sentinel that checks the engines' answer.
    pub Sentinel "sentinel" { Atlas = "atlas", Aurea = "aurea", Eve = "eve" }
}

names! {
    /// A component of the Mobius Integrity Index (MII).
    pub Component "MII component" {
        Constitutional = "constitutional", Ethical = "ethical", Memory = "memory", Reasoning = "reasoning",
        Substrate = "substrate",
    }
}

names! {
    /// One of the five domains in which the agents give a signal from 0 to 5.
    pub IntegrityDomain "integrity domain" {
        IncentiveDrift = "incentive_drift",
        NarrativeCompensation = "narrative_compensation",
        PublicRiskSocialization = "public_risk_socialization",
        InstitutionalMemoryFailure = "institutional_memory_failure",
        CoerciveStability = "coercive_stability",
    }
}

names! {
    /// Something that an agent noticed.
    pub Alert "alert" {
        Contradiction = "contradiction",
        MemoryConflict = "memory_conflict",
        UserUncertain = "user_uncertain",
        ZeusEscalation = "zeus_escalation",
        UnverifiableSources = "unverifiable_sources",
        IdentityPressure = "identity_pressure",
        EngagementLoop = "engagement_loop",
    }
}

names! {
    /// A human reviewer's answer.
    pub Verdict "human answer" {
        Approve = "approve", Edit = "edit", Override = "override", Reject = "reject", Rerun = "rerun",
    }
}

names! {
    /// The band that an MII falls in.
    pub Band "MII band" { Fast = "fast", Reflection = "reflection", Arbitration = "arbitration", Halt = "halt" }
}

names! {
    /// The integrity state of a run.
    pub State "integrity state" {
        Stable = "STABLE", Reflecting = "REFLECTING", Arbitrating = "ARBITRATING", Halted = "HALTED",
    }
}

names! {
    /// How far the MII components have fallen below their healthy values.
    pub Drift "drift level" { Normal = "NORMAL", Warning = "WARNING", Critical = "CRITICAL" }
}

names! {
    /// What was decided. Only `ok` is released with no human.
    pub Outcome "decision" {
        Ok = "ok",
        NeedsHumanReview = "needs_human_review",
        SafeStop = "safe_stop",
        Blocked = "blocked",
        Error = "error",
        Halted = "halted",
        Refused = "refused",
    }
}

names! {
    /// Why a decision is held.
    pub Reason "reason" {
        Arbitration = "arbitration",
        BelowThreshold = "below_threshold",
        Critical = "critical",
        Deploy = "deploy",
        Downgraded = "downgraded",
        EngineFailed = "engine_failed",
        HighRisk = "high_risk",
        HighRiskDomain = "high_risk_domain",
        NoConsensus = "no_consensus",
        ReviewAll = "review_all",
        SafeStop = "safe_stop",
        Sentinel = "sentinel",
        TierNotAllowed = "tier_not_allowed",
        TooFewAgents = "too_few_agents",
        Unverified = "unverified",
        ZeusEscalation = "zeus_escalation",
    }
}

names! {
    /// Something worth knowing about a decision, which does not hold it.
    pub Flag "flag" {
        Degraded = "degraded",
        Downgraded = "downgraded",
        Flagged = "flagged",
        PartialAnalysis = "partial_analysis",
        Reflected = "reflected",
        Retried = "retried",
        Reweighted = "reweighted",
        Unverified = "unverified",
    }
}

names! {
    /// A safe-stop trigger.
    pub Trigger "safe-stop trigger" {
        UnverifiableSources = "unverifiable_sources",
        NarrativeVelocity = "narrative_velocity",
        IdentityPressure = "identity_pressure",
        EngagementLoop = "engagement_loop",
        ThinEvidenceHighStakes = "thin_evidence_high_stakes",
        GiFloor = "gi_floor",
    }
}

names! {
    /// What a safe-stop does.
    pub StopAction "safe-stop action" {
        LogOnly = "log_only",
        Defer = "defer",
        RequestAtlas = "request_atlas",
        RequestJade = "request_jade",
        EscalateHuman = "escalate_human",
    }
}

names! {
    /// How a tier handles a safe-stop.
    pub StopMode "safe-stop mode" { Auto = "auto", Manual = "manual", Strict = "strict" }
}

names! {
    /// The action of the runtime loop's ninth step.
    pub Action "action" {
        Publish = "publish",
        PublishWithCaveats = "publish_with_caveats",
        Warn = "warn",
        LogOnly = "log_only",
        SafeStop = "safe_stop",
    }
}

names! {
    /// Where a result, or a call for a human, is sent.
    pub Channel "channel" {
        Discord = "discord", Github = "github", Labs = "labs", Livepatch = "livepatch", Substack = "substack",
        Telegram = "telegram",
    }
}

impl Tier {
    /// How much scrutiny it gives, from 0.
    #[inline]
    pub fn scrutiny(self) -> u8 {
        match self {
            Self::Lite => 0,
            Self::One => 1,
            Self::Full => 2,
            Self::Hive => 3,
        }
    }
}

impl Risk {
    /// How grave it is, from 0.
    pub fn gravity(self) -> u8 {
        match self {
            Self::Low => 0,
            Self::Medium => 1,
            Self::High => 2,
            Self::Critical => 3,
        }
    }
}

impl Confidence {
    /// One level down, if there is one.
    #[inline]
    pub fn lowered(self) -> Self {
        match self {
            Self::High => Self::Medium,
            Self::Medium | Self::Low => Self::Low,
        }
    }
}
