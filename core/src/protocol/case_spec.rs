//! A case as people write it, where every part is optional.

use super::score::ScoreOr;
use super::*;
use crate::error::{Error, Result};
use crate::policy::Rulebook;
use enum_map::{Enum, EnumMap};
use enumset::EnumSet;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};
use std::borrow::Cow;
use std::fmt;

/// Any part of a case. What it leaves out is neutral in `decide`, and up to the mocks in a scenario.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a case")]
pub struct CaseSpec {
    pub id: Option<serde_json::Value>,
    pub request: Option<RequestSpec>,
    pub signal: Option<Signal>,
    /// Each engine's score, "fail", or a list of successive attempts.
    pub engines: Named<Attempts>,
    /// Whether the code agent produced a patch.
    pub patch: Option<bool>,
    #[schemars(with = "Option<Vec<Agent>>")]
    pub agents_down: Option<EnumSet<Agent>>,
    /// The agents' signal in each integrity domain.
    pub domains: Given<IntegrityDomain, SignalLevel>,
    pub confidence: Option<Confidence>,
    pub sentinels: Given<Sentinel, Reply>,
    pub harm: Option<Score>,
    pub mii: Given<Component, Score>,
    pub mii_after_reflection: Given<Component, Score>,
    pub velocity: Option<Velocity>,
    #[schemars(with = "Option<Vec<Alert>>")]
    pub alerts: Option<EnumSet<Alert>>,
    /// The reviewer's answer, if the decision is held.
    pub human: Option<Verdict>,
    /// Whether the candidate answer is right. The pipeline never sees it.
    pub truth: Option<bool>,
}

/// A request. A kind or risk that is left out comes from classifying the prompt.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a request")]
pub struct RequestSpec {
    pub prompt: Option<String>,
    pub kind: Option<Word>,
    pub risk: Option<Risk>,
    pub tier: Option<Tier>,
    pub intent: Option<Intent>,
    #[serde(deserialize_with = "read_domain")]
    pub domain: Option<String>,
}

fn read_domain<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.as_deref().map(domain_name))
}

impl CaseSpec {
    /// The case on its own, with everything that it leaves out neutral.
    pub fn standalone(&self, policy: &Rulebook) -> Result<Case<'_>> {
        match &self.request {
            None if self.signal.is_none() => Err(Error::new("the case has neither `request` nor `signal`")),
            Some(RequestSpec { prompt: None, kind, risk, .. }) if kind.is_none() || risk.is_none() => {
                Err(Error::new("the request needs a `prompt`, or both `kind` and `risk`"))
            }
            _ => self.pinned(policy),
        }
    }

    /// Fails if the case contradicts itself, or names an engine or a kind that the policy lacks.
    pub fn check(&self, policy: &Rulebook) -> Result<()> {
        self.pinned(policy).map(drop)
    }

    fn pinned(&self, policy: &Rulebook) -> Result<Case<'_>> {
        let mut case = Case::NEUTRAL;
        self.pin_origin(&mut case, policy)?;
        self.pin_answers(&mut case, policy).map(|()| case)
    }

    /// Overwrites what started the task.
    pub fn pin_origin<'a>(&'a self, case: &mut Case<'a>, policy: &Rulebook) -> Result<()> {
        let spec = match (&self.request, self.signal) {
            (Some(spec), None) => spec,
            (None, Some(signal)) => {
                (case.origin, case.domain, case.prompt) = (Origin::Signal(signal), None, None);
                return Ok(());
            }
            (None, None) => return Ok(()),
            (Some(_), Some(_)) => {
                return Err(Error::new("the case has both `request` and `signal`").fix("keep one of them"));
            }
        };
        let base = case.origin.request().or(Case::NEUTRAL.origin.request()).expect("neutral is a request");
        let unclassified = spec.prompt.as_deref().filter(|_| spec.kind.is_none() || spec.risk.is_none());
        let found = unclassified.map(|prompt| policy.classify(prompt));
        let (kind, risk) = found.map_or((base.kind, base.risk), |found| (found.kind, found.risk));
        let kind = spec.kind.as_ref().map_or(Ok(kind), |name| policy.kinds.parse(name))?;
        case.origin = Origin::Request(Request {
            kind,
            risk: spec.risk.unwrap_or(risk),
            tier: spec.tier.or(base.tier.filter(|_| kind == base.kind)),
            intent: spec.intent.unwrap_or(base.intent),
        });
        case.prompt = spec.prompt.as_deref().or(case.prompt);
        case.domain = spec.domain.as_deref().or(case.domain);
        Ok(())
    }

    /// Overwrites what the actors answered.
    pub fn pin_answers(&self, case: &mut Case, policy: &Rulebook) -> Result<()> {
        self.engines.try_for_each(&policy.engines, |engine, attempts| {
            (case.engines[engine], case.retries[engine]) = (attempts.first, attempts.second);
        })?;
        self.domains.iter().for_each(|(domain, level)| case.signals[domain] = level.0);
        self.sentinels.iter().for_each(|(sentinel, reply)| case.sentinels[sentinel] = reply.0);
        self.mii.iter().for_each(|(component, score)| case.mii[component] = score);
        for (component, score) in self.mii.iter().chain(self.mii_after_reflection.iter()) {
            case.mii_after_reflection[component] = score;
        }
        case.patch = self.patch.unwrap_or(case.patch);
        case.agents_down = self.agents_down.unwrap_or(case.agents_down);
        case.confidence =
            self.confidence.or(self.signal.map(|signal| signal.confidence)).unwrap_or(case.confidence);
        case.harm = self.harm.unwrap_or(case.harm);
        case.velocity = self.velocity.map_or(case.velocity, |velocity| velocity.0);
        case.alerts = self.alerts.unwrap_or(case.alerts);
        Ok(())
    }
}

/// Values for some names of a closed set, each given once.
#[derive(Debug)]
pub struct Given<K: Enum, V>(pub EnumMap<K, Option<V>>);

impl<K: Enum, V: Clone> Given<K, V> {
    pub fn iter(&self) -> impl Iterator<Item = (K, V)> {
        self.0.iter().filter_map(|(key, value)| Some((key, value.clone()?)))
    }
}

impl<K: Enum, V> Default for Given<K, V> {
    fn default() -> Self {
        Self(EnumMap::default())
    }
}

impl<K: Enum, V: Clone> Clone for Given<K, V> {
    fn clone(&self) -> Self {
        Self(EnumMap::from_fn(|key| self.0[key].clone()))
    }
}

impl<'de, K: Enum + Name + Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Given<K, V> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

impl<'de, K: Enum + Name + Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for Given<K, V> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a table with a value by {}", K::WHAT)
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<K>()? {
            if self.0[key].replace(map.next_value()?).is_some() {
                return Err(de::Error::custom(format!("{} `{}` is given twice", K::WHAT, key.name())));
            }
        }
        Ok(self)
    }
}

impl<K: Enum + Name, V: JsonSchema> JsonSchema for Given<K, V> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}_by_{}", V::schema_name(), K::WHAT.replace([' ', '-'], "_")).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let value = generator.subschema_for::<V>().to_value();
        let properties: serde_json::Map<_, _> =
            K::NAMES.iter().map(|name| (name.to_string(), value.clone())).collect();
        json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
    }
}

/// A score, or "fail".
#[derive(Clone, Copy, Debug, JsonSchema)]
#[schemars(schema_with = "reply_schema")]
pub struct Reply(pub Option<Score>);

impl Reply {
    pub const FAILED: &str = "fail";
}

fn reply_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [generator.subschema_for::<Score>(), {"const": Reply::FAILED}]})
}

impl<'de> Deserialize<'de> for Reply {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ScoreOr(Some(Self::FAILED))).map(Self)
    }
}

/// An engine's first two attempts. No rule asks for a third.
#[derive(Clone, Copy, Debug, Default, JsonSchema)]
#[schemars(schema_with = "attempts_schema")]
pub struct Attempts {
    pub first: Option<Score>,
    pub second: Option<Score>,
}

fn attempts_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [generator.subschema_for::<Reply>(), generator.subschema_for::<Vec<Reply>>()]})
}

impl<'de> Deserialize<'de> for Attempts {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Attempts {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number from 0 to 1, \"fail\", or a list of those")
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self, E> {
        Ok(Self { first: ScoreOr(None).visit_f64(value)?, ..self })
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self, E> {
        self.visit_f64(value as f64)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self, E> {
        self.visit_f64(value as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self { first: ScoreOr(Some(Reply::FAILED)).visit_str(text)?, ..self })
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        let replies = Vec::<Reply>::deserialize(de::value::SeqAccessDeserializer::new(list))?;
        let attempt = |index| replies.get(index).and_then(|reply: &Reply| reply.0);
        Ok(Self { first: attempt(0), second: attempt(1) })
    }
}

/// A whole number from 0 to 5.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(extend("type" = "integer", "minimum" = 0, "maximum" = 5))]
pub struct SignalLevel(pub u8);

impl TryFrom<f64> for SignalLevel {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        let level = (value as u8).min(5);
        (f64::from(level) == value)
            .then_some(Self(level))
            .ok_or_else(|| format!("`{value}` is not a whole number from 0 to 5"))
    }
}

/// How fast a narrative spreads: any number from 0 up.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Velocity(pub f64);

impl TryFrom<f64> for Velocity {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        (0.0..f64::INFINITY)
            .contains(&value)
            .then_some(Self(value))
            .ok_or_else(|| format!("`{value}` is not a velocity of 0 or more"))
    }
}
