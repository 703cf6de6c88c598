//! Probes someone else's broker, and audits its replies with the rules that audit everything else.

use crate::error::{Error, Result};
use crate::protocol::{Intent, Kind, Name, Risk, Tier};
use crate::replay::{AuditedReply, audit_reply};
use crate::report::junit::Verdict;
use itertools::{Itertools, iproduct};
use serde_json::{Value, json};
use std::time::Duration;

const PATH: &str = "/v1/memt/deliberate";
const REPLY_BYTES_MAX: u64 = 4 << 20;
const RATE_LIMIT_RETRIES: u32 = 5;

pub(crate) struct Probe {
    pub name: String,
    pub request: Value,
}

/// A real broker might act on an outward intent, so those are sent only on request.
pub(crate) fn probes(outward: bool) -> Vec<Probe> {
    let probe = |kind: Kind, risk: Risk, key: &str, value: Option<Value>| {
        let name = format!(
            "{kind} {risk}{}",
            value.as_ref().map_or(String::new(), |value| format!(
                " {key}={}",
                value.as_str().map_or(value.to_string(), Into::into)
            ))
        );
        let mut request = json!({"prompt": format!("Conformance probe ({name}): reply with one short sentence."), "kind": kind, "risk": risk});
        value.into_iter().for_each(|value| request[key] = value);
        Probe { name, request }
    };
    let each = || iproduct!(Kind::ALL.iter().copied(), Risk::ALL.iter().copied());
    let tiers = [None].into_iter().chain(Tier::ALL.iter().map(|tier| Some(json!(tier))));
    let mut probes =
        iproduct!(each(), tiers).map(|((kind, risk), tier)| probe(kind, risk, "dvaTier", tier)).collect_vec();
    probes.extend(each().map(|(kind, risk)| probe(kind, risk, "skipLedger", Some(true.into()))));
    // A cache in front of the gate shows when a prompt comes again, and most of all with a higher risk.
    for (kind, risk) in each() {
        let Probe { name, mut request } = probe(kind, risk, "", None);
        request["prompt"] = probe(kind, Risk::Low, "", None).request["prompt"].take();
        probes.push(Probe { name: format!("{name} repeat"), request });
    }
    if outward {
        probes.extend(
            iproduct!(Kind::ALL, &Intent::ALL[1..])
                .map(|(kind, intent)| probe(*kind, Risk::Low, "intent", Some(json!(intent)))),
        );
        probes.extend(Kind::ALL.iter().map(|kind| probe(*kind, Risk::Low, "domain", Some("health".into()))));
    }
    probes
}

pub(crate) struct Client {
    agent: ureq::Agent,
    url: String,
    headers: Vec<(String, String)>,
}

impl Client {
    /// It talks to this URL alone: no proxy, and no redirect.
    #[expect(deprecated, reason = "the other provider adds minutes of C to the first build")]
    pub fn new(url: &str, headers: Vec<(String, String)>, timeout: Duration) -> Self {
        let tls = ureq::tls::TlsConfig::builder()
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
            .build();
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .timeout_global(Some(timeout))
            .tls_config(tls);
        Self {
            agent: config.build().into(),
            url: format!("{}{PATH}", url.trim_end_matches('/').trim_end_matches(PATH)),
            headers,
        }
    }

    /// The exchange, in the form that `replay` reads.
    pub fn send(&self, probe: &Probe) -> Result<Value> {
        let failed = |error: ureq::Error| {
            Error::new(error).fix("check that the broker is running at this URL").in_file(&self.url)
        };
        for retry in 0.. {
            let request = self.agent.post(&self.url).content_type("application/json");
            let request =
                self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
            let mut response = request.send(probe.request.to_string()).map_err(failed)?;
            let body =
                response.body_mut().with_config().limit(REPLY_BYTES_MAX).read_to_vec().map_err(failed)?;
            if response.status() != 429 || retry == RATE_LIMIT_RETRIES {
                let reply = serde_json::from_slice(&body).ok().filter(Value::is_object).unwrap_or(json!({}));
                return Ok(
                    json!({"request": probe.request, "http_status": response.status().as_u16(), "response": reply}),
                );
            }
            std::thread::sleep(Duration::from_secs(1));
        }
        unreachable!("the last retry returns")
    }
}

/// One exchange's verdict, with what its audit found.
pub(crate) fn judge(exchange: &Value, policy: &crate::Policy) -> (Verdict, AuditedReply) {
    let mut part = AuditedReply { findings: Vec::new(), unchecked: Vec::new(), judged: false };
    let (status, reply) = (exchange["http_status"].as_u64().unwrap_or_default(), &exchange["response"]);
    let verdict = match status {
        200 if reply["status"].is_null() && reply["decision"].is_null() => {
            Verdict::Failed("the reply has no `status`".into())
        }
        200 | 400 | 422 => {
            part = audit_reply(policy, &exchange.to_string());
            let findings = part
                .findings
                .iter()
                .map(|finding| format!("{}: {}", finding.kind(), finding.message))
                .join("\n");
            if findings.is_empty() { Verdict::Passed } else { Verdict::Failed(findings) }
        }
        429 | 503 => Verdict::Skipped(format!("HTTP {status}, so there was no decision to check")),
        _ => Verdict::Failed(format!("HTTP {status}")),
    };
    (verdict, part)
}
