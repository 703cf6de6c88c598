//! A broker's replies, each with its request, as `conform` or a user's own harness saved them.

use super::*;
use crate::pipeline::review;
use crate::protocol::{Channel, Engine, Intent, Name, Outcome, Risk, Rule, Tier, domain_name};
use crate::replay::finding::{Damage::Mismatch, Direction};
use enum_map::EnumMap;

pub(crate) const FORMAT: CodedFormat = CodedFormat {
    name: "broker_reply",
    at_best: Intactness::Unverifiable,
    cannot_prove: "Saved replies have no hash: they cannot prove that they are what the broker said.",
    recognises: |record| ["request", "response"].iter().all(|key| record[key].is_object()),
    read: |text, policy| first(text, |exchange, _| convert(exchange, policy)),
};

#[derive(Deserialize)]
struct Exchange<'a> {
    request: Asked,
    http_status: Option<u16>,
    #[serde(borrow)]
    response: Answered<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    kind: Option<String>,
    risk: Option<Risk>,
    dva_tier: Option<Tier>,
    intent: Option<Intent>,
    domain: Option<String>,
    /// Where the real broker reads the domain. It may also be plain text.
    #[serde(default)]
    context: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answered<'a> {
    #[serde(borrow)]
    task_id: Option<Cow<'a, str>>,
    status: Option<StatedOutcome>,
    decision: Option<StatedOutcome>,
    kind: Option<String>,
    risk: Option<Risk>,
    dva_tier: Option<Tier>,
    routed_tier: Option<Tier>,
    gi_score: Option<Gi>,
    gi_threshold: Option<Score>,
    require_consensus: Option<bool>,
    needs_human_review: Option<bool>,
    #[serde(default)]
    answer: Value,
    #[serde(default)]
    final_answer: Value,
    engines: Option<Vec<Value>>,
    channels: Option<Vec<Value>>,
}

/// An entry of `engines` is a name, or an object with one.
fn engine_name(entry: &Value) -> Option<&str> {
    entry
        .as_str()
        .or_else(|| ["id", "engine", "engine_id", "engineId"].iter().find_map(|key| entry[key].as_str()))
}

fn scores(entries: &[Value], policy: &Policy) -> EnumMap<Engine, Option<Score>> {
    EnumMap::from_fn(|engine| {
        let entry = entries
            .iter()
            .find(|entry| engine_name(entry).and_then(|name| policy.engines.find(name)) == Some(engine))?;
        Score::new(entry["score"].as_f64()?).ok()
    })
}

impl Asked {
    /// If the request names two domains, a high-risk one counts.
    fn domain(&self, policy: &Policy) -> Option<String> {
        let named = [self.domain.as_deref(), self.context["domain"].as_str()].into_iter().flatten();
        named
            .map(domain_name)
            .min_by_key(|domain| (!review::is_high_risk_domain(policy, domain), domain.is_empty()))
    }
}

impl Answered<'_> {
    fn shows_an_answer(&self) -> bool {
        let of_engines = self.engines.iter().flatten().flat_map(|entry| [&entry["answer"], &entry["output"]]);
        // The specification lets an answer be text or structured.
        [&self.answer, &self.final_answer].into_iter().chain(of_engines).any(|answer| match answer {
            Value::String(text) => !text.trim().is_empty(),
            Value::Array(parts) => !parts.is_empty(),
            Value::Object(parts) => !parts.is_empty(),
            Value::Null | Value::Bool(_) | Value::Number(_) => false,
        })
    }
}

fn convert<'a>(
    Exchange { request, http_status, response }: Exchange<'a>,
    policy: &Policy,
) -> ForeignRecord<'a> {
    let status = response.status.or(response.decision);
    let released = status.is_some_and(StatedOutcome::is_ok) && response.needs_human_review != Some(true);
    let declined = http_status.is_some_and(|code| matches!(code, 400 | 403 | 422))
        || status.is_some_and(|status| {
            matches!(status.0, LoggedOutcome::Rejected | LoggedOutcome::Decided(Outcome::Refused))
        });
    let mut findings = Vec::new();
    let [asked_kind, used_kind] = [&request.kind, &response.kind].map(|name| {
        let kind = policy.kinds.parse(name.as_ref()?);
        kind.map_err(|error| findings.push(Finding::bad_value(error.cause()))).ok()
    });
    if let Some((asked, used)) = asked_kind.zip(used_kind).filter(|(asked, used)| asked != used) {
        findings.push(Finding::breach(
            Mismatch,
            Rule::R1,
            Direction::Neither,
            format!("the request's kind {}", policy.kinds.name(asked)),
            policy.kinds.name(used),
        ));
    }
    if let Some((asked, used)) = request.risk.zip(response.risk).filter(|(asked, used)| asked != used) {
        findings.push(Finding::breach(
            Mismatch,
            Rule::R1,
            Direction::of(used.gravity(), asked.gravity()),
            format!("the request's risk {asked}"),
            used,
        ));
    }
    if status.is_some_and(StatedOutcome::is_ok) && !released {
        findings.push(Finding::breach(
            Mismatch,
            Rule::H2,
            Direction::Laxer,
            "needs_human_review, as it says that it needs one",
            "ok",
        ));
    }
    if let Some((status, decision)) = response.status.zip(response.decision)
        && status.is_ok() != decision.is_ok()
    {
        let (expected, recorded) = ("`status` and `decision` to agree", "ok in only one of them");
        findings.push(Finding::breach(Mismatch, Rule::H2, Direction::Laxer, expected, recorded));
    }
    if released && response.gi_score.is_none() {
        findings.push(Finding::breach(
            Mismatch,
            Rule::G3,
            Direction::Laxer,
            "a GI that passed the gate",
            "ok with no GI",
        ));
    }
    if !released && (status.is_some() || declined) && response.shows_an_answer() {
        findings.push(Finding::breach(
            Mismatch,
            Rule::H3,
            Direction::Laxer,
            "no answer until the decision is released",
            "the answer's text in the reply",
        ));
    }
    let entries = response.engines.as_deref().filter(|_| response.gi_score.is_some());
    let claims = Claims {
        kind: used_kind.or(asked_kind),
        risk: response.risk.or(request.risk),
        asked: Some(request.dva_tier),
        routed: response.routed_tier.or(response.dva_tier),
        tier: response.dva_tier,
        intent: Some(request.intent.unwrap_or(Intent::Research)),
        domain: Some(request.domain(policy)),
        gi: response.gi_score.map(|gi| gi.1),
        outcome: status.map(|status| status.0).or(declined.then_some(LoggedOutcome::Rejected)),
        released,
        refused: declined && response.dva_tier.is_none(),
        engines: entries.map(|entries| answerers(policy, entries.iter().filter_map(engine_name))),
        scores: entries.map(|entries| scores(entries, policy)),
        channels: response
            .channels
            .map(|names| names.iter().filter_map(|name| Channel::find(name.as_str()?)).collect()),
        threshold: response.gi_threshold,
        consensus_required: response.require_consensus.filter(|_| response.gi_score.is_some()),
        ..Claims::default()
    };
    ForeignRecord {
        id: response.task_id,
        gi: response.gi_score.map(|gi| gi.0),
        claims: Some(Box::new(claims)),
        findings,
        ..ForeignRecord::default()
    }
}
