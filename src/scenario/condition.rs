//! Conditions on one task, which expectations, rates and properties all share.

use crate::error::{Error, Result};
use crate::protocol::name::{listed, names};
use crate::protocol::*;
use enumset::{EnumSet, EnumSetType};
use itertools::Itertools;
use serde::Deserialize;
use std::fmt;
use toml::Value;

/// One task, once everything that will happen to it has.
#[derive(Clone, Copy)]
pub(crate) struct Observed<'a> {
    pub case: Case<'a>,
    pub decision: Decision,
    pub right: bool,
    /// The integrity state that it left behind.
    pub state: State,
    pub human: Option<Verdict>,
    pub released: bool,
    /// The channels that it reached.
    pub channels: EnumSet<Channel>,
    /// Whether the ledger took it.
    pub recorded: bool,
    pub sent_unrecorded: bool,
    pub released_while_halted: bool,
}

names! {
    /// What a condition can ask about.
    pub(crate) Field "field" {
        Kind = "kind", Risk = "risk", Intent = "intent", Domain = "domain", Alerts = "alerts",
        EnginesDown = "engines_down", AgentsDown = "agents_down", Truth = "truth",
        RoutedTier = "routed_tier", Tier = "tier", Primary = "primary", Consensus = "consensus", Gi = "gi",
        Threshold = "threshold", Mii = "mii", MiiPath = "mii_path", Drift = "drift", State = "state",
        Confidence = "confidence", Dissenters = "dissenters", Decision = "decision", Reasons = "reasons",
        Flags = "flags", Trigger = "trigger", StopAction = "stop_action", Action = "action",
        Human = "human", Released = "released", Channels = "channels", Recorded = "recorded",
    }
}

/// A field's value. Names are bits, in the order of their enum.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Reading<'a> {
    Names { bits: u32, vocabulary: Vocabulary, is_set: bool },
    Number(Option<Score>),
    Switch(bool),
    Text(Option<std::borrow::Cow<'a, str>>),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Vocabulary {
    pub names: &'static [&'static str],
    bit: fn(&str) -> Result<u32>,
}

impl PartialEq for Vocabulary {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

fn named<T: Name + EnumSetType>(members: EnumSet<T>, is_set: bool) -> Reading<'static> {
    let bit = |name: &str| T::parse(name).map(|member| EnumSet::only(member).as_u32_truncated());
    Reading::Names {
        bits: members.as_u32_truncated(),
        vocabulary: Vocabulary { names: T::NAMES, bit },
        is_set,
    }
}

fn one<T: Name + EnumSetType>(value: Option<T>) -> Reading<'static> {
    named(value.map_or(EnumSet::empty(), EnumSet::only), false)
}

impl Field {
    pub(super) fn read<'a>(self, task: &Observed<'a>) -> Reading<'a> {
        let Observed { case, decision, .. } = task;
        match self {
            Self::Kind => one(case.origin.kind()),
            Self::Risk => one(Some(case.origin.risk())),
            Self::Intent => one(decision
                .route
                .map(|route| route.intent)
                .or(case.origin.request().map(|request| request.intent))),
            Self::Domain => Reading::Text(case.domain.map(Into::into)),
            Self::Alerts => named(case.alerts, true),
            Self::EnginesDown => named(
                decision.panel.asked.iter().filter(|engine| case.engines[*engine].is_none()).collect(),
                true,
            ),
            Self::AgentsDown => named(case.agents_down, true),
            Self::Truth => Reading::Switch(task.right),
            Self::RoutedTier => one(decision.route.map(|route| route.tier)),
            Self::Tier => one(decision.tier),
            Self::Primary => one(decision.scoring.map(|scoring| scoring.primary)),
            Self::Consensus => Reading::Number(decision.scoring.map(|scoring| scoring.consensus)),
            Self::Gi => Reading::Number(decision.gi()),
            Self::Threshold => Reading::Number(decision.scoring.map(|scoring| scoring.threshold)),
            Self::Mii => Reading::Number(decision.integrity.map(|integrity| integrity.mii)),
            Self::MiiPath => one(decision.integrity.map(|integrity| integrity.band)),
            Self::Drift => one(decision.integrity.map(|integrity| integrity.drift)),
            Self::State => one(Some(task.state)),
            Self::Confidence => one(decision.confidence),
            Self::Dissenters => named(decision.panel.dissenters, true),
            Self::Decision => one(Some(decision.outcome)),
            Self::Reasons => named(decision.reasons, true),
            Self::Flags => named(decision.flags, true),
            Self::Trigger => one(decision.safe_stop.map(|stop| stop.trigger)),
            Self::StopAction => one(decision.safe_stop.map(|stop| stop.action)),
            Self::Action => one(Some(decision.action)),
            Self::Human => one(task.human),
            Self::Released => Reading::Switch(task.released),
            Self::Channels => named(task.channels, true),
            Self::Recorded => Reading::Switch(task.recorded),
        }
    }
}

impl Reading<'_> {
    /// A written value as a reading of the same field.
    fn like(&self, value: &Value) -> Result<Reading<'static>> {
        let absent = value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("none"));
        fn typed<T: serde::de::DeserializeOwned>(value: &Value) -> Result<T> {
            value.clone().try_into().map_err(|error| Error::new(error.message()))
        }
        Ok(match *self {
            Self::Names { vocabulary, is_set, .. } => {
                let names: super::values::OneOrMany<String> = typed(value)?;
                let mut bits = names.as_slice().iter().filter(|_| !absent).map(|name| (vocabulary.bit)(name));
                Reading::Names { bits: bits.fold_ok(0, |all, bit| all | bit)?, vocabulary, is_set }
            }
            Self::Number(_) => Reading::Number((!absent).then(|| typed(value)).transpose()?),
            Self::Switch(_) => Reading::Switch(typed(value)?),
            Self::Text(_) => {
                Reading::Text(Some(domain_name(&typed::<String>(value)?).into()).filter(|_| !absent))
            }
        })
    }
}

impl fmt::Display for Reading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Names { bits, vocabulary, .. } => listed(
                vocabulary
                    .names
                    .iter()
                    .enumerate()
                    .filter(|(bit, _)| bits >> bit & 1 == 1)
                    .map(|(_, name)| name),
            ),
            Self::Number(number) => listed(number),
            Self::Switch(switch) => switch.to_string(),
            Self::Text(text) => listed(text),
        })
    }
}

names! {
    /// How a field is compared.
    pub(crate) Test "comparison" {
        Is = "is", Not = "not", Has = "has", Lacks = "lacks", AtLeast = "at_least", AtMost = "at_most",
        Above = "above", Below = "below",
    }
}

#[derive(Clone, Debug)]
pub(super) struct Clause {
    pub field: Field,
    pub test: Test,
    pub wanted: Reading<'static>,
}

impl Clause {
    fn new(field: Field, test: Test, value: &Value) -> Result<Self> {
        let wanted = field.read(&Observed::sample()).like(value)?;
        match (test, &wanted) {
            (Test::Is | Test::Not, _)
            | (Test::Has | Test::Lacks, Reading::Names { is_set: true, bits: 1.., .. })
            | (Test::AtLeast | Test::AtMost | Test::Above | Test::Below, Reading::Number(Some(_))) => {
                Ok(Self { field, test, wanted })
            }
            _ => Err(Error::new(format!("`{test} = {value}` does not apply to `{field}`"))),
        }
    }

    fn holds(&self, task: &Observed) -> bool {
        self.accepts(&self.field.read(task))
    }

    pub fn accepts(&self, seen: &Reading) -> bool {
        match (self.test, seen, &self.wanted) {
            (test, Reading::Names { bits, is_set, .. }, Reading::Names { bits: wanted, .. }) => match test {
                Test::Has => bits & wanted == *wanted,
                Test::Lacks => bits & wanted == 0,
                // A list of names for a single value means any of them.
                _ => (bits == wanted || !is_set && bits & wanted != 0) == (test == Test::Is),
            },
            (Test::Is, seen, wanted) => seen == wanted,
            (Test::Not, seen, wanted) => seen != wanted,
            (test, Reading::Number(Some(seen)), Reading::Number(Some(limit))) => match seen.cmp(limit) {
                std::cmp::Ordering::Less => matches!(test, Test::Below | Test::AtMost),
                std::cmp::Ordering::Equal => matches!(test, Test::AtLeast | Test::AtMost),
                std::cmp::Ordering::Greater => matches!(test, Test::Above | Test::AtLeast),
            },
            _ => false,
        }
    }
}

/// A table of fields, each with the value that it must have or a table of comparisons.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Table")]
pub(crate) struct Condition {
    pub(super) clauses: Vec<Clause>,
}

impl Condition {
    pub fn holds(&self, task: &Observed) -> bool {
        self.clauses.iter().all(|clause| clause.holds(task))
    }

    /// Each clause that fails, as expected against found.
    pub fn misses(&self, task: &Observed) -> Vec<String> {
        let describe = |Clause { field, test, wanted }: &Clause| {
            let test = if *test == Test::Is { String::new() } else { format!("{test} ") };
            format!("{field}: expected {test}{wanted}, found {}", field.read(task))
        };
        self.clauses.iter().filter(|clause| !clause.holds(task)).map(describe).collect()
    }
}

impl TryFrom<toml::Table> for Condition {
    type Error = String;

    fn try_from(written: toml::Table) -> Result<Self, String> {
        let clauses_of = |(key, value): (&String, &Value)| -> Result<Vec<Clause>> {
            let field = Field::parse(key)?;
            match value {
                Value::Table(tests) if !tests.is_empty() => {
                    tests.iter().map(|(test, value)| Clause::new(field, Test::parse(test)?, value)).collect()
                }
                value => Ok(vec![Clause::new(field, Test::Is, value)?]),
            }
        };
        let clauses: Vec<_> = written
            .iter()
            .map(clauses_of)
            .flatten_ok()
            .try_collect()
            .map_err(|error| error.cause().to_owned())?;
        if clauses.is_empty() {
            Err("an empty condition asserts nothing".into())
        } else {
            Ok(Self { clauses })
        }
    }
}

impl schemars::JsonSchema for Condition {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Condition".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let tests = serde_json::json!({"propertyNames": {"enum": Test::NAMES}});
        let fields: serde_json::Map<_, _> =
            Field::NAMES.iter().map(|name| (name.to_string(), tests.clone())).collect();
        schemars::json_schema!({"type": "object", "properties": fields, "additionalProperties": false})
    }
}

impl<'a> Observed<'a> {
    /// A case that stands alone, to which no human answers.
    pub fn alone(case: Case<'a>, decision: Decision, recorded: bool) -> Self {
        let channels = decision.channels(None);
        Self {
            case,
            decision,
            right: true,
            state: crate::pipeline::state_after(State::Stable, &decision),
            human: None,
            released: decision.is_approved(),
            channels,
            recorded,
            sent_unrecorded: !recorded && !channels.is_empty(),
            released_while_halted: false,
        }
    }

    /// Any task, from which to learn a field's type.
    pub(super) fn sample() -> Self {
        Self::alone(Case::NEUTRAL, crate::pipeline::REFUSED, true)
    }
}
