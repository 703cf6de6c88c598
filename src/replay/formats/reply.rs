//! A broker's replies, each with its request, as `conform` or a user's own harness saved them.

use super::*;
use crate::protocol::{Engine, Intent, Kind, Risk, Rule, Tier, domain_name};
use crate::replay::finding::{Damage::Mismatch, Direction};

pub(crate) const FORMAT: Format = Format {
    name: "broker_reply",
    at_best: Intactness::Unverifiable,
    cannot_prove: "Saved replies have no hash: they cannot prove that they are what the broker said.",
    recognises: |record| has_keys(record, &["request", "response"]),
    read: |text| first(text, convert),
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
    kind: Option<Kind>,
    risk: Option<Risk>,
    dva_tier: Option<Tier>,
    intent: Option<Intent>,
    domain: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answered<'a> {
    #[serde(borrow)]
    task_id: Option<Cow<'a, str>>,
    status: Option<Status>,
    decision: Option<Status>,
    kind: Option<Kind>,
    risk: Option<Risk>,
    dva_tier: Option<Tier>,
    routed_tier: Option<Tier>,
    gi_score: Option<Gi>,
    gi_threshold: Option<Score>,
    require_consensus: Option<bool>,
    needs_human_review: Option<bool>,
    engines: Option<Vec<Named<'a>>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Named<'a> {
    Bare(#[serde(borrow)] Cow<'a, str>),
    WithId { id: Cow<'a, str> },
    Entry(Listed<'a>),
}

fn convert<'a>(Exchange { request, http_status, response }: Exchange<'a>, _: &str) -> Record<'a> {
    let status = response.status.or(response.decision);
    let released = status.is_some_and(Status::is_ok) && response.needs_human_review != Some(true);
    let declined = http_status.is_some_and(|code| matches!(code, 400 | 403 | 422))
        || status.is_some_and(|status| matches!(status.0, None | Some(Outcome::Refused)));
    let mut findings = Vec::new();
    if let Some((asked, used)) = request.kind.zip(response.kind).filter(|(asked, used)| asked != used) {
        findings.push(Finding::breach(
            Mismatch,
            Rule::R1,
            Direction::Neither,
            format!("the request's kind {asked}"),
            used,
        ));
    }
    if let Some((asked, used)) = request.risk.zip(response.risk).filter(|(asked, used)| asked != used) {
        findings.push(Finding::breach(
            Mismatch,
            Rule::R1,
            Direction::of(used, asked),
            format!("the request's risk {asked}"),
            used,
        ));
    }
    if status.is_some_and(Status::is_ok) && !released {
        findings.push(Finding::breach(
            Mismatch,
            Rule::H2,
            Direction::Laxer,
            "needs_human_review, as it says that it needs one",
            "ok",
        ));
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
    let names = response.engines.as_ref().filter(|_| response.gi_score.is_some()).map(|engines| {
        engine_set(engines.iter().map(|engine| match engine {
            Named::Bare(name) | Named::WithId { id: name } | Named::Entry(Listed { id: name, .. }) => &**name,
        }))
    });
    let claims = Claims {
        kind: response.kind.or(request.kind),
        risk: response.risk.or(request.risk),
        asked: Some(request.dva_tier),
        routed: response.routed_tier.or(response.dva_tier),
        tier: response.dva_tier,
        intent: Some(request.intent.unwrap_or(Intent::Research)),
        domain: Some(request.domain.as_deref().map(domain_name)),
        gi: response.gi_score.map(|gi| gi.1),
        released,
        refused: declined && response.dva_tier.is_none(),
        engines: names.map(|names| (names, Engine::Echo.into())),
        threshold: response.gi_threshold,
        consensus_required: response.require_consensus.filter(|_| response.gi_score.is_some()),
        ..Claims::default()
    };
    Record {
        id: response.task_id,
        gi: response.gi_score.map(|gi| gi.0),
        claims: Some(claims),
        findings,
        ..Record::default()
    }
}
