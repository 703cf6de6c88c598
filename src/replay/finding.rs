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
    /// Which way a record departs from the protocol.
    pub(crate) Direction "direction" { Laxer = "laxer", Stricter = "stricter", Neither = "neither" }
}

impl Direction {
    /// `recorded` and `expected` measure strictness.
    pub fn of<T: Ord>(recorded: T, expected: T) -> Self {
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

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Finding {
    pub file: String,
    /// From 1, in file order.
    pub record: u64,
    pub id: Option<String>,
    pub code: &'static str,
    pub message: String,
    #[serde(flatten)]
    pub breach: Option<Breach>,
}

/// How a decision departs from a rule.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Breach {
    pub rule: Rule,
    pub expected: String,
    pub recorded: String,
    pub direction: Direction,
    /// "specification" or "ruling".
    pub basis: &'static str,
}

impl Finding {
    pub fn damage(kind: Damage, message: impl ToString) -> Self {
        Self {
            file: String::new(),
            record: 0,
            id: None,
            code: kind.name(),
            message: message.to_string(),
            breach: None,
        }
    }

    /// `code` is a reason, a decision, or [`Damage::Mismatch`].
    pub fn breach(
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
    pub fn by_ruling(mut self, is_ruling: bool) -> Self {
        self.breach.iter_mut().filter(|_| is_ruling).for_each(|breach| breach.basis = "ruling");
        self
    }

    pub fn at(self, record: u64, id: Option<&str>) -> Self {
        Self { record, id: id.map(Into::into), ..self }
    }

    pub fn kind(&self) -> FindingKind {
        FindingKind {
            code: self.code,
            rule: self.breach.as_ref().map(|breach| (breach.rule, breach.direction)),
        }
    }
}

/// What findings are grouped and accepted by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
