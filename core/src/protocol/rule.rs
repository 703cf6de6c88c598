//! The rules' ids, as explanations, findings and coverage name them.

use super::name::names;
use super::{Reason, Rule::*};

names! {
    /// A rule of `docs/rules.md`. The `X` rules are hardening switches, off by default.
    pub Rule "rule" {
        N1 = "N1",
        R1 = "R1", R2 = "R2", R3 = "R3", R4 = "R4", R5 = "R5", R6 = "R6",
        M1 = "M1", M2 = "M2", M3 = "M3", M4 = "M4", M5 = "M5", M6 = "M6",
        A1 = "A1", A2 = "A2", A3 = "A3", A4 = "A4",
        E0 = "E0", E1 = "E1", E2 = "E2", E3 = "E3", E4 = "E4", E5 = "E5", E6 = "E6",
        G1 = "G1", G2 = "G2", G3 = "G3",
        S1 = "S1", S2 = "S2", S3 = "S3",
        H1 = "H1", H2 = "H2", H3 = "H3",
        O1 = "O1", O2 = "O2", O3 = "O3",
        X1 = "X1", X2 = "X2", X3 = "X3", X4 = "X4", X5 = "X5", X6 = "X6",
    }
}

impl Rule {
    /// Whether the rule as a whole is our choice, where the specification makes none.
    pub fn is_ruling(self) -> bool {
        matches!(self, N1 | R2 | R6 | M4 | M6 | A3 | E5 | G1 | G2 | S2 | S3 | H2 | O1) || self.is_hardening()
    }

    pub fn is_hardening(self) -> bool {
        matches!(self, X1 | X2 | X3 | X4 | X5 | X6)
    }
}

impl Reason {
    /// The rule that gives this reason.
    pub fn rule(self) -> Rule {
        match self {
            Self::TierNotAllowed => R3,
            Self::Arbitration => M4,
            Self::TooFewAgents => A2,
            Self::ZeusEscalation => A4,
            Self::Unverified => E2,
            Self::NoConsensus => E6,
            Self::Sentinel => G1,
            Self::BelowThreshold | Self::ReviewAll => G3,
            Self::SafeStop => S3,
            Self::Critical | Self::Deploy | Self::HighRisk | Self::HighRiskDomain => H1,
            Self::EngineFailed => X1,
            Self::Downgraded => X2,
        }
    }
}
