//! Seeded policies, and cases that sit on and beside their boundaries.

use crate::rules::{COMPONENTS, ONE, SENTINELS, TIERS, billionths, decimal};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

const PROTOCOL_ENGINES: [&str; 5] = ["claude", "openai", "antigravity", "deepseek", "echo"];
const OWN_ENGINES: [&str; 8] = ["gpt-5", "llama", "mistral", "claude", "qwen", "phi", "echo", "gemma"];
const KINDS: [&str; 10] = [
    "GENERAL",
    "ARCHITECTURE",
    "ENGINEERING",
    "FRONTEND",
    "MATH_OPTIMIZATION",
    "MEMORY_RECALL",
    "CIVIC_POLICY",
    "CRITICAL_DECISION",
    "LENDING",
    "TRIAGE",
];
const RISKS: [&str; 4] = ["LOW", "MEDIUM", "HIGH", "CRITICAL"];
const CONFIDENCES: [&str; 3] = ["low", "medium", "high"];
const INTENTS: [&str; 6] = ["research", "code", "publish", "deploy", "reflect", "notify"];
const AGENTS: [&str; 6] = ["ECHO", "ZEUS", "HERMES", "ATLAS", "JADE", "EVE"];
const CLASSES: [&str; 5] = ["ACI", "ENI", "SXI", "OEI", "MSI"];
const DOMAINS: [&str; 4] = ["health", "finance", "science", "none"];
const SIGNALS: [&str; 3] = ["incentive_drift", "coercive_stability", "narrative_compensation"];
const CHANNELS: [&str; 5] = ["discord", "github", "labs", "livepatch", "substack"];
const VERDICTS: [&str; 5] = ["approve", "edit", "override", "reject", "rerun"];
const ALERTS: [&str; 7] = [
    "contradiction",
    "memory_conflict",
    "user_uncertain",
    "zeus_escalation",
    "unverifiable_sources",
    "identity_pressure",
    "engagement_loop",
];
const TRIGGERS: [&str; 6] = [
    "unverifiable_sources",
    "narrative_velocity",
    "identity_pressure",
    "engagement_loop",
    "thin_evidence_high_stakes",
    "gi_floor",
];
const STOP_ACTIONS: [&str; 5] = ["log_only", "defer", "request_atlas", "request_jade", "escalate_human"];
const SWITCHES: [&str; 6] = [
    "review_engine_failure",
    "review_downgrade",
    "refuse_lower_tier",
    "review_high_risk_at_hive",
    "absolute_dissent",
    "notify_on_error",
];

pub struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    fn up_to(&mut self, low: usize, high: usize) -> usize {
        self.0.random_range(low..=high)
    }

    fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.up_to(0, items.len() - 1)]
    }

    fn some_of<T: Copy>(&mut self, items: &[T], probability: f64) -> Vec<T> {
        items.iter().copied().filter(|_| self.chance(probability)).collect()
    }

    /// So many of the items, in any order.
    fn draw<T: Copy>(&mut self, items: &[T], count: usize) -> Vec<T> {
        let mut left = items.to_vec();
        (0..count).map(|_| left.swap_remove(self.up_to(0, left.len() - 1))).collect()
    }

    fn table(&mut self, keys: &[&str], mut value: impl FnMut(&mut Self) -> Value) -> Value {
        keys.iter().map(|key| (*key, value(self))).collect()
    }

    /// Between two whole percentages: a round number, or one with all nine places.
    fn percent(&mut self, low: usize, high: usize) -> Value {
        let places = if self.chance(0.6) { 1 } else { 10_000_000 };
        decimal((self.up_to(low * places, high * places) * (10_000_000 / places)) as i128)
    }

    fn threshold(&mut self) -> Value {
        if self.chance(0.04) { json!("review") } else { self.percent(80, 100) }
    }

    /// Weights above zero that sum to 1.
    fn weights(&mut self, names: &[&str]) -> Value {
        let parts: Vec<i128> = names.iter().map(|_| self.up_to(1, 20) as i128).collect();
        let mut weights: Vec<_> = parts.iter().map(|part| part * ONE / parts.iter().sum::<i128>()).collect();
        weights[0] += ONE - weights.iter().sum::<i128>();
        names.iter().copied().zip(weights.into_iter().map(decimal)).collect()
    }

    /// A policy with every key that a decision depends on.
    pub fn policy(&mut self) -> Value {
        let size = self.up_to(1, 8);
        let engines =
            if self.chance(0.2) { PROTOCOL_ENGINES.to_vec() } else { self.draw(&OWN_ENGINES, size) };
        let mut tiers = self.table(&TIERS, |dice| dice.tier(&engines));
        let consensus = self.consensus(&engines, &mut tiers);
        let kind =
            |dice: &mut Self| json!({"default": dice.one_of(&TIERS), "allowed": dice.some_of(&TIERS, 0.6)});
        let signals = |dice: &mut Self| dice.table(&CONFIDENCES, |dice| dice.one_of(&TIERS).into());
        let domains = self.some_of(&DOMAINS, 0.2);
        json!({
            "engines": engines,
            "routing": {
                "inward_intents": self.some_of(&INTENTS, 0.4),
                "signal_intents": self.table(&TIERS, |dice| dice.one_of(&INTENTS).into()),
                "kinds": self.table(&KINDS, kind),
                "signals": self.table(&RISKS, signals),
            },
            "integrity": {
                "weights": self.weights(&COMPONENTS),
                "fast_from": self.percent(90, 99),
                "reflection_from": self.percent(75, 90),
                "arbitration_from": self.percent(60, 75),
                "reflect_risks": self.some_of(&RISKS, 0.4),
                "reflect_alerts": self.some_of(&ALERTS, 0.4),
            },
            "tiers": tiers,
            "consensus": consensus,
            "gate": {
                "lattice_step": self.percent(0, 8),
                "harm_review": self.percent(30, 70),
                "harm_flag": self.percent(10, 30),
                "publish": self.percent(85, 99),
                "code": self.percent(85, 99),
                "domains": self.table(&domains, |dice| dice.percent(85, 100)),
            },
            "safe_stop": {
                "enabled": self.chance(0.85),
                "low_confidence_high_stakes": self.chance(0.8),
                "high_stakes": self.some_of(&RISKS, 0.5),
                "velocity_max": self.up_to(1, 2000),
                "gi_floor": self.percent(70, 92),
                "actions": self.table(&TRIGGERS, |dice| dice.one_of(&STOP_ACTIONS).into()),
            },
            "review": {
                "hive_critical": self.chance(0.5),
                "high_risk_tiers": self.some_of(&TIERS, 0.3),
                "high_risk_domains": self.some_of(&DOMAINS, 0.3),
                "deploy": self.chance(0.7),
            },
            "output": {
                "substack_from": self.percent(90, 100),
                "channels": self.table(&INTENTS, |dice| json!(dice.some_of(&CHANNELS, 0.4))),
            },
            "hardening": self.table(&SWITCHES, |dice| dice.chance(0.25).into()),
        })
    }

    fn tier(&mut self, engines: &[&str]) -> Value {
        let (roster_size, agent_count) = (self.up_to(1, engines.len()), self.up_to(1, AGENTS.len()));
        let domains = self.some_of(&DOMAINS, 0.2);
        json!({
            "threshold": self.threshold(),
            "domains": self.table(&domains, Self::threshold),
            "engines": self.draw(engines, roster_size),
            "agents": self.draw(&AGENTS, agent_count),
            "agents_min": self.up_to(1, agent_count),
            "consensus_risks": self.some_of(&RISKS, 0.6),
            "safe_stop": self.one_of(&["auto", "manual", "strict"]),
        })
    }

    /// Every quorum is one that its tier can reach, or the policy would not load.
    fn consensus(&mut self, engines: &[&str], tiers: &mut Value) -> Value {
        let classes = self.table(engines, |dice| dice.one_of(&CLASSES).into());
        let roster = |tier: &str| tiers[tier]["engines"].as_array().unwrap().clone();
        let (full, hive) = (roster("FULL"), roster("HIVE"));
        let is_at_hive = |class: &&str| hive.iter().any(|engine| classes[engine.as_str().unwrap()] == *class);
        let hive_classes = CLASSES.into_iter().filter(is_at_hive).count();
        let answers_min = self.up_to(1, full.len().min(3));
        for tier in ["LITE", "ONE"] {
            if tiers[tier]["engines"].as_array().unwrap().len() < answers_min {
                tiers[tier]["consensus_risks"] = json!([]);
            }
        }
        json!({
            "weights": self.weights(engines),
            "dissent_penalty": self.percent(0, 15),
            "hive_min_share": self.percent(0, 100),
            "lite_retry": self.chance(0.8),
            "full_answers_min": self.up_to(1, full.len()),
            "degraded_discount": self.percent(0, 5),
            "hive_answers_min": self.up_to(1, hive.len()),
            "dissent_gap": self.percent(0, 20),
            "answers_min": answers_min,
            "full_required": self.chance(0.8),
            "hive_agree_min": self.up_to(1, hive.len()),
            "hive_classes_min": self.up_to(1, hive_classes),
            "classes": classes,
        })
    }

    /// On the boundary, or one billionth to either side.
    fn beside(&mut self, boundary: i128) -> Value {
        decimal((boundary + self.one_of(&[-1, 0, 0, 1])).clamp(0, ONE))
    }

    fn beside_one_of(&mut self, rules: &Value, keys: &[&str]) -> Value {
        let boundary = billionths(&rules[self.one_of(keys)]).unwrap();
        self.beside(boundary)
    }

    /// A number that GI is compared with somewhere.
    fn gi_boundary(&mut self, policy: &Value) -> i128 {
        let (tier, domain, gate) =
            (&policy["tiers"][self.one_of(&TIERS)], self.one_of(&DOMAINS), &policy["gate"]);
        let boundary = self.one_of(&[
            &tier["threshold"],
            &tier["threshold"],
            &tier["domains"][domain],
            &gate["domains"][domain],
            &gate["publish"],
            &gate["code"],
            &policy["safe_stop"]["gi_floor"],
            &policy["output"]["substack_from"],
        ]);
        let discount = billionths(&policy["consensus"]["degraded_discount"]).unwrap();
        billionths(boundary).unwrap_or(ONE) - if self.chance(0.15) { discount } else { 0 }
    }

    pub fn case(&mut self, policy: &Value) -> Value {
        let mut case = json!({"engines": self.answers(policy)});
        if self.chance(0.15) {
            case["signal"] =
                json!({"severity": self.one_of(&RISKS), "confidence": self.one_of(&CONFIDENCES)});
        } else {
            let kinds: Vec<_> = policy["routing"]["kinds"].as_object().unwrap().keys().collect();
            case["request"] = json!({"kind": self.one_of(&kinds), "risk": self.one_of(&RISKS)});
            for (key, values, probability) in
                [("tier", &TIERS[..], 0.2), ("intent", &INTENTS, 0.6), ("domain", &DOMAINS, 0.4)]
            {
                if self.chance(probability) {
                    case["request"][key] = self.one_of(values).into();
                }
            }
        }
        let velocity = policy["safe_stop"]["velocity_max"].as_f64().unwrap() + self.one_of(&[-1.0, 0.0, 0.5]);
        let (boundary, sentinel) = (self.gi_boundary(policy), self.one_of(&SENTINELS));
        let troubles = [
            ("agents_down", json!(self.some_of(&AGENTS, 0.4))),
            ("alerts", json!(self.some_of(&ALERTS, 0.25))),
            ("domains", self.table(&SIGNALS, |dice| dice.up_to(0, 5).into())),
            ("confidence", self.one_of(&CONFIDENCES).into()),
            (
                "sentinels",
                json!({sentinel: if self.chance(0.3) { "fail".into() } else { self.beside(boundary) }}),
            ),
            ("harm", self.beside_one_of(&policy["gate"], &["harm_review", "harm_flag"])),
            ("velocity", velocity.into()),
            ("mii", self.components(policy)),
            ("mii_after_reflection", self.components(policy)),
            ("patch", false.into()),
        ];
        // Few at a time, or one reason would always hide another.
        let share = self.one_of(&[0.03, 0.1, 0.4]);
        for (key, value) in troubles {
            if self.chance(share) {
                case[key] = value;
            }
        }
        if self.chance(0.5) {
            case["human"] = self.one_of(&VERDICTS).into();
        }
        case
    }

    fn components(&mut self, policy: &Value) -> Value {
        if self.chance(0.3) {
            let named = self.some_of(&COMPONENTS, 0.5);
            return self.table(&named, |dice| dice.percent(40, 100));
        }
        let level =
            self.beside_one_of(&policy["integrity"], &["fast_from", "reflection_from", "arbitration_from"]);
        self.table(&COMPONENTS, |_| level.clone())
    }

    /// Most engines give one score, so that their consensus lands on the boundary too.
    fn answers(&mut self, policy: &Value) -> Value {
        let (boundary, gap) =
            (self.gi_boundary(policy), billionths(&policy["consensus"]["dissent_gap"]).unwrap());
        let common = self.beside(boundary);
        let (failing, straying) = (self.one_of(&[0.0, 0.0, 0.2, 0.6]), self.one_of(&[0.0, 0.0, 0.3, 1.0]));
        let engines: Vec<_> = policy["engines"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
        self.table(&engines, |dice| {
            let score = match (dice.chance(straying), dice.up_to(0, 3)) {
                (false, _) => common.clone(),
                (true, 0) => dice.beside(billionths(&common).unwrap() - gap),
                (true, 1) => dice.beside(ONE - gap),
                (true, 2) => dice.percent(90, 100),
                (true, _) => dice.percent(0, 100),
            };
            match (dice.chance(failing), dice.chance(0.5)) {
                (false, _) => score,
                (true, false) => "fail".into(),
                (true, true) => json!(["fail", score]),
            }
        })
    }
}
