//! Finds conditions whose answer is known before any task is decided.

use super::condition::{Clause, Condition, Field, Observed, OwnNames, Reading, Test};
use crate::protocol::*;
use itertools::Itertools;

impl Condition {
    /// Whether it holds for every task that could meet `given`, whatever the policy does.
    pub fn is_certain(&self, given: Option<&Self>) -> bool {
        self.fields().all(|field| self.outcomes(field, given).all(|holds| holds))
    }

    /// Whether it holds for no task that could meet `given`.
    pub fn is_impossible(&self, given: Option<&Self>) -> bool {
        self.fields().any(|field| self.outcomes(field, given).all(|holds| !holds))
    }

    /// Whether every field that it asks about is one that a step's own case sets, or can have no other value.
    pub fn only_repeats(&self, case: &CaseSpec) -> bool {
        self.fields().all(|field| field.is_set_by(case) || self.outcomes(field, None).all(|holds| holds))
    }

    /// The domains that it names.
    pub fn domains(&self) -> impl Iterator<Item = &str> {
        self.clauses.iter().filter_map(|clause| match &clause.wanted {
            Reading::Text(domain) => domain.as_deref(),
            _ => None,
        })
    }

    fn fields(&self) -> impl Iterator<Item = Field> {
        self.clauses.iter().map(|clause| clause.field).unique()
    }

    fn clauses_on(&self, field: Field) -> Vec<&Clause> {
        self.clauses.iter().filter(|clause| clause.field == field).collect()
    }

    /// For each sort of value that `given` allows the field, whether this condition accepts it.
    fn outcomes<'a>(&'a self, field: Field, given: Option<&'a Self>) -> impl Iterator<Item = bool> {
        let (own, given) =
            (self.clauses_on(field), given.map(|given| given.clauses_on(field)).unwrap_or_default());
        let values = values_to_try(field, &self.own, &[&own[..], &given[..]].concat());
        let allowed =
            values.into_iter().filter(move |value| given.iter().all(|clause| clause.accepts(value)));
        allowed.map(move |value| own.iter().all(|clause| clause.accepts(&value)))
    }
}

impl Field {
    fn is_set_by(self, case: &CaseSpec) -> bool {
        let request = case.request.as_ref();
        match self {
            Self::Kind => request.is_some_and(|request| request.kind.is_some()),
            Self::Risk => request.is_some_and(|request| request.risk.is_some()) || case.signal.is_some(),
            Self::Intent => request.is_some_and(|request| request.intent.is_some()),
            Self::Domain => request.is_some_and(|request| request.domain.is_some()),
            Self::Alerts => case.alerts.is_some(),
            Self::AgentsDown => case.agents_down.is_some(),
            Self::Truth => case.truth.is_some(),
            _ => false,
        }
    }

    fn is_always_there(self) -> bool {
        matches!(self, Self::Risk | Self::Intent | Self::State | Self::Decision | Self::Action)
    }
}

/// Values of the field that, between them, meet every combination of these clauses that any value meets.
fn values_to_try(field: Field, own: &OwnNames, clauses: &[&Clause]) -> Vec<Reading<'static>> {
    let wanted = || clauses.iter().map(|clause| clause.wanted.clone());
    match field.read(&Observed::sample()) {
        Reading::Switch(_) => vec![Reading::Switch(false), Reading::Switch(true)],
        Reading::Text(_) => wanted().chain([None, Some("\0".into())].map(Reading::Text)).collect(),
        Reading::Number(_) => {
            let limits =
                wanted().filter_map(|wanted| if let Reading::Number(limit) = wanted { limit } else { None });
            let beside = limits.flat_map(|limit| [limit.minus(Score::STEP), limit, limit.plus(Score::STEP)]);
            // `gi.at_least = 0` fails where there is no GI, but `gi.not = "none"` is the way to ask for one.
            let asks_if_there = clauses.iter().any(|clause| matches!(clause.test, Test::Is | Test::Not));
            let numbers = beside.chain([Score::ZERO, Score::ONE]).map(Some);
            numbers.chain(asks_if_there.then_some(None)).map(Reading::Number).collect()
        }
        Reading::Names { vocabulary, is_set, .. } => {
            let each = (0..vocabulary.names(own).len()).map(|bit| 1 << bit);
            let all: Vec<u64> = if is_set {
                (0..1 << vocabulary.names(own).len()).collect()
            } else {
                each.chain((!field.is_always_there()).then_some(0)).collect()
            };
            all.into_iter().map(|bits| Reading::Names { bits, vocabulary, is_set }).collect()
        }
    }
}
