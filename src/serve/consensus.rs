//! `/v1/consensus`: the sentinels' verdict on engine outputs that came from elsewhere.

use super::broker::{Broker, Handled};
use super::replies::{Standing, summary};
use super::requests::Envelope;
use crate::error::{Error, Result};
use crate::pipeline::{self, routing};
use crate::policy::Policy;
use crate::protocol::*;
use crate::trace::engines::{SentinelVerdict, sentinel_verdict};
use enumset::EnumSet;
use schemars::JsonSchema;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The code agent and the real broker's own stub answer too, but have no vote.
const WITHOUT_A_VOTE: [&str; 2] = ["codex", "local"];
/// Our own `/v1/flow` lists these among an output's flags. The rules work them out again from the scores.
const NOT_RISKS: [&str; 2] = ["dissent", "retried"];

/// Engine outputs with their request: the specification's shapes, the real broker's, or a reply of `/v1/flow`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Candidates {
    /// Also called `engines`, `engine_outputs` or `candidates`. An engine's last output counts.
    #[serde(alias = "engines", alias = "engine_outputs", alias = "engineOutputs", alias = "candidates")]
    outputs: Option<Outputs>,
    /// The request. Its fields may also stand beside `outputs`.
    #[schemars(with = "Option<Envelope>")]
    envelope: Option<Map<String, Value>>,
    #[serde(alias = "routing_plan")]
    routing_plan: Option<StatedPlan>,
    /// The aggregate in a reply of `/v1/flow`, which then stands for the whole body.
    broker: Option<Box<Candidates>>,
    routed_tier: Option<Tier>,
    /// The specification's aggregate gives the risk and the intents under these names.
    risk_profile: Option<Risk>,
    task_type: Option<String>,
    #[serde(flatten)]
    beside: Map<String, Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
struct StatedPlan {
    kind: Option<Word>,
    risk: Option<Risk>,
    #[serde(alias = "dvaTier")]
    dva_tier: Option<Tier>,
}

/// A list of outputs, or an object with an output under each engine's name.
#[derive(JsonSchema)]
#[schemars(schema_with = "outputs_schema")]
struct Outputs(Vec<Candidate>);

#[derive(Deserialize, JsonSchema)]
struct Candidate {
    #[serde(alias = "engine_id", alias = "engineId")]
    engine: Option<String>,
    /// Only an output with no status, or with `ok`, is an answer.
    status: Option<String>,
    answer: Option<String>,
    /// The mock engine scores an output that has none.
    score: Option<Score>,
    /// Any flag, here or in `metadata`, calls for a human.
    #[serde(alias = "riskFlags")]
    risk_flags: Option<Vec<String>>,
    metadata: Option<Flags>,
}

#[derive(Deserialize, JsonSchema)]
struct Flags {
    #[serde(alias = "riskFlags")]
    risk_flags: Option<Vec<String>>,
}

/// The specification's verdict, and the fields that the real broker reads from a consensus service.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ConsensusReply {
    #[serde(flatten)]
    verdict: SentinelVerdict,
    /// `ok`, `needs_human_review` or `reject`.
    decision: &'static str,
    gi_score: Option<Score>,
    needs_human_review: bool,
    consensus_summary: String,
    /// Null unless the answer is approved.
    final_answer: Option<String>,
    #[serde(rename = "dvaTier")]
    dva_tier: Option<Tier>,
    #[schemars(with = "Vec<Reason>")]
    reasons: EnumSet<Reason>,
    /// The outputs' risk flags.
    flags: Vec<String>,
}

impl Candidate {
    fn risks(&self) -> impl Iterator<Item = &String> {
        let nested = self.metadata.iter().flat_map(|metadata| &metadata.risk_flags);
        self.risk_flags.iter().chain(nested).flatten().filter(|flag| !NOT_RISKS.contains(&flag.as_str()))
    }

    /// The engine whose vote this is, if it is one.
    fn voter(&self, policy: &Policy) -> Result<Option<Engine>> {
        let name =
            self.engine.as_deref().ok_or_else(|| Error::new("an output does not name its `engine`"))?;
        if policy.engines.find(name).is_none() && WITHOUT_A_VOTE.iter().any(|other| same_name(other, name)) {
            return Ok(None);
        }
        policy.engines.parse(name).map(Some)
    }

    fn has_answered(&self) -> bool {
        self.status.as_ref().is_none_or(|status| status.eq_ignore_ascii_case("ok"))
    }
}

impl Candidates {
    /// The request, from `envelope` and the fields beside it. With no prompt, the answers are classified.
    fn request(&mut self, outputs: &[Candidate]) -> Result<Envelope> {
        let mut fields = std::mem::take(&mut self.beside);
        fields.extend(self.envelope.take().into_iter().flatten().filter(|(_, value)| !value.is_null()));
        if fields.get("prompt").is_none_or(|prompt| prompt.is_null() || prompt == "") {
            let answers = itertools::join(outputs.iter().flat_map(|output| &output.answer), "\n");
            fields.insert("prompt".into(), if answers.is_empty() { "no answer" } else { &answers }.into());
        }
        serde_path_to_error::deserialize(Value::Object(fields)).map_err(Error::new)
    }

    /// Of several intents, as in "research+code", the one that needs most care.
    fn intent(&self) -> Option<Intent> {
        let named: EnumSet<Intent> = self.task_type.as_ref()?.split('+').filter_map(Intent::find).collect();
        let by_scrutiny = [Intent::Deploy, Intent::Publish, Intent::Code, Intent::Notify, Intent::Reflect];
        by_scrutiny.into_iter().find(|intent| named.contains(*intent))
    }
}

impl Broker<'_> {
    pub fn consensus(&self, mut sent: Candidates, standing: Standing) -> Result<ConsensusReply> {
        if let Some(aggregate) = sent.broker {
            return self.consensus(*aggregate, standing);
        }
        let Outputs(outputs) = sent.outputs.take().ok_or_else(|| {
            Error::new(
                "the body has no engine outputs: send them as `outputs`, `engines` or `engine_outputs`",
            )
        })?;
        let voters: Vec<_> =
            outputs.iter().map(|output| output.voter(self.policy())).collect::<Result<_>>()?;
        let given = |engine| {
            let last = voters.iter().zip(&outputs).rfind(|(voter, _)| **voter == Some(engine));
            last.map(|(_, output)| output).filter(|output| output.has_answered())
        };
        let (policy, envelope) = (self.policy(), sent.request(&outputs)?);
        let spec = envelope.spec(policy)?;
        let Handled { task, met, .. } = self.handle(&envelope, &spec, standing, 0);

        let mut case = task.case;
        let (plan, asked) = (sent.routing_plan.take().unwrap_or_default(), case.origin.request());
        let asked = asked.expect("the case was made from a request");
        let stated_risk = [envelope.risk, plan.risk, sent.risk_profile]
            .into_iter()
            .flatten()
            .max_by_key(|risk| risk.gravity());
        let request = Request {
            kind: plan.kind.map_or(Ok(asked.kind), |name| policy.kinds.parse(&name))?,
            risk: stated_risk.unwrap_or(asked.risk),
            tier: plan.dva_tier.or(asked.tier).or(sent.routed_tier),
            intent: envelope.intent.or(sent.intent()).unwrap_or(asked.intent),
        };
        case.origin = Origin::Request(request);
        case.engines = case.engines.map(|engine, mock| given(engine)?.score.or(mock));
        case.retries = Default::default();
        let flags: Vec<_> = outputs.iter().flat_map(Candidate::risks).cloned().collect();
        if !flags.is_empty() {
            case.harm = case.harm.max(policy.gate.harm_review);
        }
        let decision = match (request.tier, routing::route(policy, case.origin)) {
            // With no tier named, every output should count, which takes FULL at least.
            (None, Some(Route { tier: Tier::Lite | Tier::One, intent })) => {
                pipeline::decide_routed(policy, &case, &met, Route { tier: Tier::Full, intent })
            }
            _ => pipeline::decide(policy, &case, &met),
        };

        let chosen = decision.scoring.and_then(|scoring| given(scoring.primary)?.answer.clone());
        Ok(ConsensusReply {
            decision: match decision.outcome {
                Outcome::Ok => "ok",
                _ if decision.awaits_review() => "needs_human_review",
                _ => "reject",
            },
            gi_score: decision.gi(),
            needs_human_review: !decision.is_approved(),
            consensus_summary: summary(&decision),
            final_answer: chosen.clone().filter(|_| decision.is_approved()),
            dva_tier: decision.tier,
            reasons: decision.reasons,
            flags,
            verdict: SentinelVerdict { chosen_answer: chosen, ..sentinel_verdict(policy, &case, &decision) },
        })
    }
}

fn outputs_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let output = generator.subschema_for::<Candidate>();
    schemars::json_schema!({"anyOf": [
        {"type": "array", "items": output},
        {"type": "object", "additionalProperties": output},
    ]})
}

impl<'de> Deserialize<'de> for Outputs {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Outputs {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a list of outputs, or an object with an output for each engine")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut by_name: A) -> Result<Self, A::Error> {
        while let Some((name, output)) = by_name.next_entry::<String, Candidate>()? {
            self.0.push(Candidate { engine: Some(name), ..output });
        }
        Ok(self)
    }
}
