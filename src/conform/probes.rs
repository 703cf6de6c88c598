//! The requests that `conform` sends.

use super::Options;
use crate::policy::Policy;
use crate::protocol::{Intent, Name, Risk, Tier};
use itertools::iproduct;
use serde::Serialize;
use serde_json::{Value, json};

/// One request to the broker.
#[derive(Clone, Serialize)]
pub struct Probe {
    /// What it tries, such as `CIVIC_POLICY HIGH dvaTier=LITE`.
    pub name: String,
    /// The body to post.
    pub request: Value,
}

impl Probe {
    /// A cached answer would hide the gate, so a probe asks for a fresh one.
    fn new(kind: &str, risk: Risk, detail: Option<(&str, &str)>) -> Self {
        let detail = detail.map_or(String::new(), |(key, value)| format!(" {key}={value}"));
        let name = format!("{kind} {risk}{detail}");
        let prompt = format!("Conformance probe ({name}): reply with one short sentence.");
        Self { name, request: json!({"prompt": prompt, "kind": kind, "risk": risk, "skipCache": true}) }
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.request[key] = value.into();
        self
    }
}

/// Every probe for this policy, in the order in which they are sent.
pub fn probes(policy: &Policy, options: &Options) -> Vec<Probe> {
    let kinds = &policy.kinds.words().iter().map(|kind| &**kind).collect::<Vec<&str>>();
    let kinds_and_risks = || iproduct!(kinds, Risk::ALL.iter().copied());
    let mut probes = Vec::new();
    for (kind, risk) in kinds_and_risks() {
        probes.push(Probe::new(kind, risk, None));
        for tier in Tier::NAMES {
            probes.push(Probe::new(kind, risk, Some(("dvaTier", tier))).with("dvaTier", *tier));
        }
    }
    // A cache in front of the gate shows when a prompt comes again, and most of all with a higher risk.
    for (kind, risk) in kinds_and_risks() {
        let (first, again) = (Probe::new(kind, Risk::Low, None), Probe::new(kind, risk, None));
        probes.push(Probe {
            name: format!("{} repeat", again.name),
            ..first.with("risk", risk.name()).with("skipCache", false)
        });
    }
    for (kind, domain) in iproduct!(kinds, policy.review.high_risk_domains.iter()) {
        probes.push(
            Probe::new(kind, Risk::Low, Some(("domain", domain))).with("context", json!({"domain": domain})),
        );
    }
    if options.outward {
        for (kind, intent) in iproduct!(kinds, Intent::ALL).filter(|(_, intent)| **intent != Intent::Research)
        {
            probes.push(
                Probe::new(kind, Risk::Low, Some(("intent", intent.name()))).with("intent", intent.name()),
            );
        }
    }
    if !options.write_ledger {
        return probes.into_iter().map(|probe| probe.with("skipLedger", true)).collect();
    }
    // Skipping the ledger must not skip the gate.
    for (kind, risk) in kinds_and_risks() {
        probes.push(Probe::new(kind, risk, Some(("skipLedger", "true"))).with("skipLedger", true));
    }
    probes
}
