//! A finding: one thing that is wrong with one record.

use crate::protocol::name::names;
use crate::protocol::{Name, Outcome, Reason, Rule};
use serde::Serialize;

names! {
    /// Damage to a record or a chain.
    pub(crate) Damage "finding" {
        Hash = "hash", Link = "link", Fork = "fork", Diverged = "diverged", Signature = "signature",
        Truncated = "truncated", Unreadable = "unreadable", TimeOrder = "time_order", Mismatch = "mismatch",
    }
}

names! {
    /// Whether records are as they were written.
    pub Intactness "integrity" {
        Intact = "intact", Partial = "partial", RecordsOnly = "records_only", Unverifiable = "unverifiable",
        Broken = "broken",
    }
}

impl Intactness {
    /// Over several files, the gravest stands.
    pub(crate) fn gravity(self) -> u8 {
        match self {
            Self::Intact => 0,
            Self::Partial => 1,
            Self::RecordsOnly => 2,
            Self::Unverifiable => 3,
            Self::Broken => 4,
        }
    }
}

names! {
    /// Which way a record departs from the protocol.
    pub Direction "direction" { Laxer = "laxer", Stricter = "stricter", Neither = "neither" }
}

impl Direction {
    /// `recorded` and `expected` measure strictness.
    pub(crate) fn of<T: Ord>(recorded: T, expected: T) -> Self {
        match recorded.cmp(&expected) {
            std::cmp::Ordering::Less => Self::Laxer,
            std::cmp::Ordering::Equal => Self::Neither,
            std::cmp::Ordering::Greater => Self::Stricter,
        }
    }
}

/// Every code that a finding can have.
pub(crate) fn codes() -> impl Iterator<Item = &'static str> + Clone {
    [Damage::NAMES, Reason::NAMES, Outcome::NAMES].into_iter().flatten().copied()
}

/// One thing that is wrong with one record.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The file that holds the record.
    pub file: String,
    /// The record's place, from 1, in file order.
    pub record: u64,
    /// The record's own id, if it has one.
    pub id: Option<String>,
    /// The kind of damage, such as `hash`, or the reason that a breach ignored, such as `below_threshold`.
    pub code: &'static str,
    /// What is wrong, in a sentence.
    pub message: String,
    /// How a decision departs from a rule, if that is what is wrong.
    #[serde(flatten)]
    pub breach: Option<Breach>,
    /// The best that can be said of a file with this finding.
    #[serde(skip)]
    pub(crate) leaves: Intactness,
}

/// How a decision departs from a rule.
#[derive(Clone, Debug, Serialize)]
pub struct Breach {
    /// The rule's id.
    pub rule: Rule,
    /// What the rule gives.
    pub expected: String,
    /// What the record says.
    pub recorded: String,
    /// Whether the record lets more through than the rule, or less.
    pub direction: Direction,
    /// "specification" or "ruling".
    pub basis: &'static str,
}

impl Finding {
    pub(crate) fn damage(kind: Damage, message: impl ToString) -> Self {
        Self {
            file: String::new(),
            record: 0,
            id: None,
            code: kind.name(),
            message: message.to_string(),
            breach: None,
            leaves: match kind {
                Damage::TimeOrder | Damage::Mismatch => Intactness::Intact,
                Damage::Truncated => Intactness::Partial,
                Damage::Hash
                | Damage::Link
                | Damage::Fork
                | Damage::Diverged
                | Damage::Signature
                | Damage::Unreadable => Intactness::Broken,
            },
        }
    }

    /// For a finding that says less about integrity than its code usually does.
    pub(crate) fn leaving(self, leaves: Intactness) -> Self {
        Self { leaves, ..self }
    }

    /// A value that cannot be understood, which is no sign that the record was changed.
    pub(crate) fn bad_value(message: impl ToString) -> Self {
        Self::damage(Damage::Unreadable, message).leaving(Intactness::Intact)
    }

    /// `code` is a reason, a decision, or [`Damage::Mismatch`].
    pub(crate) fn breach(
        code: impl Name,
        rule: Rule,
        direction: Direction,
        expected: impl ToString,
        recorded: impl ToString,
    ) -> Self {
        let (expected, recorded) = (expected.to_string(), recorded.to_string());
        let message = format!("expected {expected}, recorded {recorded}");
        let breach = Some(Breach {
            rule,
            expected,
            recorded,
            direction,
            basis: if rule.is_ruling() { "ruling" } else { "specification" },
        });
        Self { code: code.name(), breach, ..Self::damage(Damage::Mismatch, message) }
    }

    /// For the part of a rule that is our choice, where the rest is the specification's.
    pub(crate) fn by_ruling(mut self, is_ruling: bool) -> Self {
        self.breach.iter_mut().filter(|_| is_ruling).for_each(|breach| breach.basis = "ruling");
        self
    }

    pub(crate) fn at(self, record: u64, id: Option<&str>) -> Self {
        Self { record, id: id.map(Into::into), ..self }
    }

    pub(crate) fn kind(&self) -> FindingKind {
        FindingKind {
            code: self.code,
            rule: self.breach.as_ref().map(|breach| (breach.rule, breach.direction)),
        }
    }
}

/// What findings are grouped and accepted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FindingKind {
    pub rule: Option<(Rule, Direction)>,
    pub code: &'static str,
}

impl std::fmt::Display for FindingKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.code)?;
        self.rule.iter().try_for_each(|(rule, direction)| write!(f, " {rule} {direction}"))
    }
}
