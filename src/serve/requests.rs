//! The bodies of requests. The OpenAPI document is made from these.

use crate::error::Result;
use crate::ledger::Signoff;
use crate::pipeline::review::is_high_risk_domain;
use crate::policy::Policy;
use crate::protocol::name::names;
use crate::protocol::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

names! {
    /// An envelope's priority.
    pub(crate) Priority "priority" { Low = "low", Normal = "normal", High = "high" }
}

/// Text that is not empty.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("minLength" = 1))]
pub(crate) struct Prompt(pub String);

impl TryFrom<String> for Prompt {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.is_empty() { Err("the prompt is empty") } else { Ok(Self(text)) }
    }
}

/// A request, or the universal flow's envelope. Other keys change nothing.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Envelope {
    pub prompt: Prompt,
    pub kind: Option<Word>,
    pub risk: Option<Risk>,
    #[serde(alias = "tier")]
    pub dva_tier: Option<Tier>,
    pub intent: Option<Intent>,
    pub domain: Option<String>,
    pub priority: Option<Priority>,
    pub allowed_tools: Option<Vec<String>>,
    pub user_id: Option<String>,
    /// Its `domain` and `userId` count as the request's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub context: Option<Box<Background>>,
    /// Read as `context` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub metadata: Option<Box<Background>>,
    /// Call only these engines. The others count as failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub override_engines: Option<Vec<Word>>,
    /// The reply then has no `ledgerTxId`. The decision is still recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_ledger: Option<bool>,
}

/// What we read of a value that may be anything: the specification sends text, and the real broker an object.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "Value", rename_all = "camelCase")]
pub(crate) struct Background {
    domain: Option<String>,
    user_id: Option<String>,
}

impl TryFrom<Value> for Background {
    type Error = String;

    fn try_from(sent: Value) -> Result<Self, String> {
        let text = |key| match &sent[key] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.clone())),
            Value::Number(number) => Ok(Some(number.to_string())),
            _ => Err(format!("its `{key}` is not text")),
        };
        Ok(Self { domain: text("domain")?, user_id: text("userId")? })
    }
}

impl Envelope {
    fn backgrounds(&self) -> impl Iterator<Item = &Background> + Clone {
        self.context.iter().chain(&self.metadata).map(Box::as_ref)
    }

    /// If it names several, a high-risk one counts, so that no field can hide another.
    pub fn domain(&self, policy: &Policy) -> Option<String> {
        let written = self.domain.iter().chain(self.backgrounds().flat_map(|more| &more.domain));
        let mut named = written.map(|domain| domain_name(domain)).filter(|domain| !domain.is_empty());
        named.clone().find(|domain| is_high_risk_domain(policy, domain)).or_else(|| named.next())
    }

    pub fn kind(&self, policy: &Policy) -> Result<Option<Kind>> {
        self.kind.map(|name| policy.kinds.parse(&name)).transpose()
    }

    pub fn requester(&self) -> Option<&str> {
        self.user_id.as_deref().or_else(|| self.backgrounds().find_map(|more| more.user_id.as_deref()))
    }

    /// Fails if it names a kind or an engine that the policy lacks.
    pub fn spec(&self, policy: &Policy) -> Result<CaseSpec> {
        self.kind(policy)?;
        for name in self.override_engines.iter().flatten() {
            policy.engines.parse(name)?;
        }
        let request = RequestSpec {
            prompt: Some(self.prompt.0.clone()),
            kind: self.kind,
            risk: self.risk,
            tier: self.dva_tier,
            intent: self.intent,
            domain: self.domain(policy),
        };
        Ok(CaseSpec { request: Some(request), ..CaseSpec::default() })
    }

    /// About how much memory its text takes.
    pub fn text_bytes(&self) -> usize {
        let more = self.backgrounds().flat_map(|more| more.domain.iter().chain(&more.user_id));
        let texts = [&self.prompt.0].into_iter().chain(&self.domain).chain(&self.user_id).chain(more);
        let engines = self.override_engines.as_deref().map_or(0, size_of_val);
        let texts = texts.chain(self.allowed_tools.iter().flatten());
        engines + texts.map(|text| size_of::<String>() + text.len()).sum::<usize>()
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ReviewRequest {
    pub action: Verdict,
    /// Who gave the verdict.
    #[serde(alias = "reviewerId", alias = "reviewer_id")]
    pub reviewer: Option<String>,
    /// For `edit`: the text to release.
    pub answer: Option<String>,
    /// For `rerun`: what to change.
    pub parameters: Option<Parameters>,
}

impl ReviewRequest {
    pub fn signoff(&self) -> Signoff {
        let answer = self.answer.clone().filter(|_| self.action == Verdict::Edit);
        Signoff { verdict: self.action, reviewer: self.reviewer.clone(), answer }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameters {
    pub prompt: Option<Prompt>,
    pub kind: Option<Word>,
    pub risk: Option<Risk>,
    pub dva_tier: Option<Tier>,
    pub intent: Option<Intent>,
}

impl Parameters {
    pub fn laid_over(self, envelope: Envelope) -> Envelope {
        Envelope {
            prompt: self.prompt.unwrap_or(envelope.prompt),
            kind: self.kind.or(envelope.kind),
            risk: self.risk.or(envelope.risk),
            dva_tier: self.dva_tier.or(envelope.dva_tier),
            intent: self.intent.or(envelope.intent),
            ..envelope
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Clock {
    #[schemars(range(max = 65535))]
    #[serde(default, deserialize_with = "whole_number")]
    pub step: Option<std::num::NonZeroU16>,
    /// Virtual seconds since the start.
    #[schemars(range(max = 4_294_967_295u32))]
    #[serde(default, deserialize_with = "whole_number")]
    pub at_seconds: Option<u32>,
}

/// To JSON Schema, `5.0` is an integer too.
fn whole_number<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    use serde::de::IntoDeserializer;
    let read = |number: f64| match number.fract() {
        0.0 => T::deserialize((number as i64).into_deserializer()),
        _ => T::deserialize(number.into_deserializer()),
    };
    Option::<f64>::deserialize(from)?.map(read).transpose()
}
