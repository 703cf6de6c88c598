//! Conditions on one task, which expectations, rates and properties all share.

use crate::error::{Error, Result};
use crate::life::{Life, RunState};
use crate::policy::Policy;
use crate::protocol::name::{listed, names};
use crate::protocol::*;
use enumset::{EnumSet, EnumSetType};
use itertools::Itertools;
use serde::Deserialize;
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
    Names { bits: u64, vocabulary: Vocabulary, is_set: bool },
    Number(Option<Score>),
    Switch(bool),
    Text(Option<std::borrow::Cow<'a, str>>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Vocabulary {
    Fixed { names: &'static [&'static str], bit: fn(&str) -> Result<u64> },
    Engines,
    Kinds,
}

/// The names that come from the policy.
#[derive(Clone, Debug, Default)]
pub(super) struct OwnNames {
    engines: Names<Engine>,
    kinds: Names<Kind>,
}

impl Vocabulary {
    fn bit(self, name: &str, own: &OwnNames) -> Result<u64> {
        match self {
            Self::Fixed { bit, .. } => bit(name),
            Self::Engines => Ok(1 << own.engines.parse(name)?.index()),
            Self::Kinds => Ok(1 << own.kinds.parse(name)?.index()),
        }
    }

    pub fn names(self, own: &OwnNames) -> Vec<&str> {
        match self {
            Self::Fixed { names, .. } => names.to_vec(),
            Self::Engines => own.engines.words().iter().map(|name| &**name).collect(),
            Self::Kinds => own.kinds.words().iter().map(|name| &**name).collect(),
        }
    }
}

impl PartialEq for Vocabulary {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

fn named<T: Name + EnumSetType>(members: EnumSet<T>, is_set: bool) -> Reading<'static> {
    let bit = |name: &str| T::parse(name).map(|member| EnumSet::only(member).as_u64_truncated());
    Reading::Names {
        bits: members.as_u64_truncated(),
        vocabulary: Vocabulary::Fixed { names: T::NAMES, bit },
        is_set,
    }
}

fn one<T: Name + EnumSetType>(value: Option<T>) -> Reading<'static> {
    named(value.map_or(EnumSet::empty(), EnumSet::only), false)
}

fn engines(members: EnumSet<Engine>, is_set: bool) -> Reading<'static> {
    Reading::Names { bits: members.as_u64_truncated(), vocabulary: Vocabulary::Engines, is_set }
}

impl Field {
    pub(super) fn read<'a>(self, task: &Observed<'a>) -> Reading<'a> {
        let Observed { case, decision, .. } = task;
        match self {
            Self::Kind => Reading::Names {
                bits: case.origin.kind().map_or(0, |kind| 1 << kind.index()),
                vocabulary: Vocabulary::Kinds,
                is_set: false,
            },
            Self::Risk => one(Some(case.origin.risk())),
            Self::Intent => one(decision
                .route
                .map(|route| route.intent)
                .or(case.origin.request().map(|request| request.intent))),
            Self::Domain => Reading::Text(case.domain.map(Into::into)),
            Self::Alerts => named(case.alerts, true),
            Self::EnginesDown => engines(
                decision.panel.asked.iter().filter(|engine| case.engines[*engine].is_none()).collect(),
                true,
            ),
            Self::AgentsDown => named(case.agents_down, true),
            Self::Truth => Reading::Switch(task.right),
            Self::RoutedTier => one(decision.route.map(|route| route.tier)),
            Self::Tier => one(decision.tier),
            Self::Primary => engines(decision.scoring.iter().map(|scoring| scoring.primary).collect(), false),
            Self::Consensus => Reading::Number(decision.scoring.map(|scoring| scoring.consensus)),
            Self::Gi => Reading::Number(decision.gi()),
            Self::Threshold => Reading::Number(decision.scoring.map(|scoring| scoring.threshold)),
            Self::Mii => Reading::Number(decision.integrity.map(|integrity| integrity.mii)),
            Self::MiiPath => one(decision.integrity.map(|integrity| integrity.band)),
            Self::Drift => one(decision.integrity.map(|integrity| integrity.drift)),
            Self::State => one(Some(task.state)),
            Self::Confidence => one(decision.confidence),
            Self::Dissenters => engines(decision.panel.dissenters, true),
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
    fn like(&self, value: &Value, own: &OwnNames) -> Result<Reading<'static>> {
        let absent = value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("none"));
        fn typed<T: serde::de::DeserializeOwned>(value: &Value) -> Result<T> {
            value.clone().try_into().map_err(|error| Error::new(error.message()))
        }
        Ok(match *self {
            Self::Names { vocabulary, is_set, .. } => {
                let names: super::values::OneOrMany<String> = typed(value)?;
                let mut bits =
                    names.as_slice().iter().filter(|_| !absent).map(|name| vocabulary.bit(name, own));
                Reading::Names { bits: bits.fold_ok(0, |all, bit| all | bit)?, vocabulary, is_set }
            }
            Self::Number(_) => Reading::Number((!absent).then(|| typed(value)).transpose()?),
            Self::Switch(_) => Reading::Switch(typed(value)?),
            Self::Text(_) => {
                Reading::Text(Some(domain_name(&typed::<String>(value)?).into()).filter(|_| !absent))
            }
        })
    }

    fn text(&self, own: &OwnNames) -> String {
        match self {
            Self::Names { bits, vocabulary, .. } => {
                let names = vocabulary.names(own).into_iter().enumerate();
                listed(names.filter(|(bit, _)| bits >> bit & 1 == 1).map(|(_, name)| name))
            }
            Self::Number(number) => listed(number),
            Self::Switch(switch) => switch.to_string(),
            Self::Text(text) => listed(text),
        }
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
    fn new(field: Field, test: Test, value: &Value, own: &OwnNames) -> Result<Self> {
        let wanted = field.read(&Observed::sample()).like(value, own)?;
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
#[serde(from = "toml::Table")]
pub(crate) struct Condition {
    written: toml::Table,
    pub(super) own: OwnNames,
    /// Filled by [`Condition::bind`].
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
            format!(
                "{field}: expected {test}{}, found {}",
                wanted.text(&self.own),
                field.read(task).text(&self.own)
            )
        };
        self.clauses.iter().filter(|clause| !clause.holds(task)).map(describe).collect()
    }

    /// Reads what was written, with this policy's engines and kinds.
    pub fn bind(&mut self, policy: &Policy) -> Result<()> {
        self.own = OwnNames { engines: policy.engines.clone(), kinds: policy.kinds.clone() };
        self.clauses.clear();
        for (key, value) in &self.written {
            let field = Field::parse(key)?;
            match value {
                Value::Table(tests) if !tests.is_empty() => {
                    for (test, value) in tests {
                        self.clauses.push(Clause::new(field, Test::parse(test)?, value, &self.own)?);
                    }
                }
                value => self.clauses.push(Clause::new(field, Test::Is, value, &self.own)?),
            }
        }
        if self.clauses.is_empty() { Err(Error::new("an empty condition asserts nothing")) } else { Ok(()) }
    }
}

impl From<toml::Table> for Condition {
    fn from(written: toml::Table) -> Self {
        static PROTOCOL: std::sync::LazyLock<OwnNames> = std::sync::LazyLock::new(OwnNames::default);
        Self { written, own: PROTOCOL.clone(), clauses: Vec::new() }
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
    /// A task to which nothing has happened since its decision.
    pub fn decided(case: Case<'a>, decision: Decision) -> Self {
        Self {
            case,
            decision,
            right: true,
            state: State::Stable,
            human: None,
            released: false,
            channels: EnumSet::empty(),
            recorded: false,
            sent_unrecorded: false,
            released_while_halted: false,
        }
    }

    /// A case that stands alone, to which no human answers.
    pub fn alone(policy: &Policy, case: Case<'a>, decision: Decision) -> Self {
        let mut run = RunState::NONE;
        run.handle_decision(&decision);
        let mut seen = Self { state: run.state, ..Self::decided(case, decision) };
        seen.follow(&Life::undisturbed(policy, &decision, None));
        Self { sent_unrecorded: !seen.recorded && !seen.channels.is_empty(), ..seen }
    }

    /// Takes the outcome of the task's life so far.
    pub fn follow(&mut self, life: &Life) {
        (self.human, self.released) = (life.verdict(), life.is_released());
        (self.channels, self.recorded) = (life.reached(), life.is_recorded());
    }

    /// Any task, from which to learn a field's type.
    pub(super) fn sample() -> Self {
        Self::decided(Case::NEUTRAL, crate::pipeline::REFUSED)
    }
}
