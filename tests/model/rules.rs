//! docs/rules.md, sentence by sentence, on plain JSON. It shares no code and no type with the product.

use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Scores are whole numbers of billionths (N1).
pub const ONE: i128 = 1_000_000_000;
pub const TIERS: [&str; 4] = ["LITE", "ONE", "FULL", "HIVE"];
pub const COMPONENTS: [&str; 5] = ["constitutional", "ethical", "memory", "reasoning", "substrate"];
pub const SENTINELS: [&str; 3] = ["atlas", "aurea", "eve"];

pub fn billionths(number: &Value) -> Option<i128> {
    number.as_f64().map(|number| (number * 1e9).round() as i128)
}

pub fn decimal(billionths: i128) -> Value {
    json!(billionths as f64 / 1e9)
}

fn score(number: &Value) -> i128 {
    billionths(number).unwrap_or_else(|| panic!("{number} is not a number"))
}

fn count(number: &Value) -> usize {
    number.as_u64().unwrap() as usize
}

fn word(text: &Value) -> &str {
    text.as_str().unwrap_or_else(|| panic!("{text} is not text"))
}

fn words(list: &Value) -> Vec<&str> {
    list.as_array().map_or(Vec::new(), |list| list.iter().map(word).collect())
}

fn has(list: &Value, wanted: &str) -> bool {
    words(list).contains(&wanted)
}

fn rank(tier: &str) -> usize {
    TIERS.iter().position(|known| *known == tier).unwrap()
}

/// The decision for a case that stands alone, in the form that `dvasim decide` prints.
pub fn decide(policy: &Value, case: &Value) -> Value {
    let fields = json!({
        "routed_tier": null, "tier": null, "primary": null, "consensus": null, "gi": null, "threshold": null,
        "mii": null, "mii_path": null, "confidence": null, "safe_stop": null,
    });
    let mut work =
        Work { policy, case, fields, intent: "", reasons: BTreeSet::new(), flags: BTreeSet::new() };
    let decision = work.procedure();
    work.output(decision)
}

struct Work<'a> {
    policy: &'a Value,
    case: &'a Value,
    fields: Value,
    intent: &'a str,
    reasons: BTreeSet<&'a str>,
    flags: BTreeSet<&'a str>,
}

/// An engine that answered, and its score.
type Answer<'a> = (&'a str, i128);

struct Panel<'a> {
    tier: &'a str,
    answers: Vec<Answer<'a>>,
    discount: i128,
}

impl<'a> Work<'a> {
    fn risk(&self) -> &'a str {
        self.case["request"]["risk"].as_str().unwrap_or_else(|| word(&self.case["signal"]["severity"]))
    }

    /// As G3 reads it.
    fn domain(&self) -> &'a str {
        self.case["request"]["domain"].as_str().unwrap_or("none")
    }

    fn hardened(&self, switch: &str) -> bool {
        self.policy["hardening"][switch] == true
    }

    fn is_outward(&self) -> bool {
        !has(&self.policy["routing"]["inward_intents"], self.intent)
    }

    fn reason(&mut self, reason: &'a str, holds: bool) {
        if holds {
            self.reasons.insert(reason);
        }
    }

    fn flag(&mut self, flag: &'a str, holds: bool) {
        if holds {
            self.flags.insert(flag);
        }
    }

    /// H2: the first decision that applies.
    fn procedure(&mut self) -> &'static str {
        let Some(routed) = self.route() else {
            self.reasons.insert("tier_not_allowed");
            return "refused";
        };
        (self.fields["routed_tier"], self.fields["tier"]) = (json!(routed), json!(routed));
        let band = self.integrity();
        if band == "halt" {
            return "halted";
        }
        self.reason("arbitration", band == "arbitration");
        let tier = self.agents(routed);
        let panel = self.engines(tier);
        self.fields["tier"] = json!(panel.tier);
        if panel.answers.is_empty() {
            // An early decision keeps its flags, and only `refused` has a reason.
            self.reasons.clear();
            return "error";
        }
        self.fields["primary"] = json!(panel.answers[0].0);
        let consensus = self.consensus(&panel);
        let gi = self.gate(&panel, consensus);
        let stop_action = self.safe_stop(panel.tier, gi);
        self.review(routed);

        if panel.tier == "HIVE" && panel.answers.len() < count(&self.policy["consensus"]["hive_answers_min"])
        {
            "blocked"
        } else if stop_action.is_some_and(|action| action != "escalate_human") {
            "safe_stop"
        } else if self.reasons.is_empty() {
            "ok"
        } else {
            "needs_human_review"
        }
    }

    /// R1 to R4, and X3.
    fn route(&mut self) -> Option<&'a str> {
        let (routing, request, signal) =
            (&self.policy["routing"], &self.case["request"], &self.case["signal"]);
        if request.is_null() {
            let tier = word(&routing["signals"][self.risk()][word(&signal["confidence"])]);
            self.intent = word(&routing["signal_intents"][tier]);
            return Some(tier);
        }
        self.intent = request["intent"].as_str().unwrap_or("research");
        let kind = &routing["kinds"][word(&request["kind"])];
        let mut allowed = words(&kind["allowed"]);
        allowed.push(word(&kind["default"]));
        let highest = *allowed.iter().max_by_key(|tier| rank(tier)).unwrap();
        let usual = if self.risk() == "CRITICAL" { highest } else { word(&kind["default"]) };
        match request["tier"].as_str() {
            None => Some(usual),
            Some(asked) if !allowed.contains(&asked) => None,
            Some(asked) if self.hardened("refuse_lower_tier") && rank(asked) < rank(usual) => None,
            Some(asked) => Some(asked),
        }
    }

    /// M1 to M3. A case that stands alone has no drift.
    fn integrity(&mut self) -> &'static str {
        let (rules, case) = (&self.policy["integrity"], self.case);
        let measure = |reflected: bool| {
            let mut sum = 0;
            for name in COMPONENTS {
                let first = billionths(&case["mii"][name]).unwrap_or(ONE);
                let second = billionths(&case["mii_after_reflection"][name]).unwrap_or(first);
                sum += score(&rules["weights"][name]) * if reflected { second } else { first };
            }
            sum / ONE
        };
        let band = |mii| {
            let bands = [
                ("fast", "fast_from"),
                ("reflection", "reflection_from"),
                ("arbitration", "arbitration_from"),
            ];
            bands.into_iter().find(|(_, from)| mii >= score(&rules[from])).map_or("halt", |(band, _)| band)
        };
        let first = band(measure(false));
        let alerted = words(&case["alerts"]).iter().any(|alert| has(&rules["reflect_alerts"], alert));
        let reflects =
            first != "halt" && (first != "fast" || has(&rules["reflect_risks"], self.risk()) || alerted);
        self.flag("reflected", reflects);
        let mii = measure(reflects);
        (self.fields["mii"], self.fields["mii_path"]) = (decimal(mii), json!(band(mii)));
        band(mii)
    }

    /// A1, A2 and A4. Returns the tier that is left.
    fn agents(&mut self, routed: &'a str) -> &'a str {
        let (tier, case) = (&self.policy["tiers"][routed], self.case);
        let agents = words(&tier["agents"]);
        let up = agents.iter().filter(|agent| !has(&case["agents_down"], agent)).count();
        let mut confidence =
            case["confidence"].as_str().or(case["signal"]["confidence"].as_str()).unwrap_or("high");
        if up < agents.len() {
            self.flags.insert("partial_analysis");
            confidence = if confidence == "high" { "medium" } else { "low" };
        }
        self.fields["confidence"] = json!(confidence);
        self.reason("zeus_escalation", has(&case["alerts"], "zeus_escalation"));
        if up >= count(&tier["agents_min"]) {
            return routed;
        }
        self.reasons.insert("too_few_agents");
        self.flag("downgraded", routed != "LITE");
        "LITE"
    }

    /// E1 to E4, X1 and X2.
    fn engines(&mut self, tier: &'a str) -> Panel<'a> {
        let (rules, roster) = (&self.policy["consensus"], words(&self.policy["tiers"][tier]["engines"]));
        let mut answers = Vec::new();
        for &engine in &roster {
            let given = &self.case["engines"][engine];
            let mut answer = billionths(if given.is_array() { &given[0] } else { given });
            if answer.is_none() && tier == "LITE" && rules["lite_retry"] == true {
                self.flags.insert("retried");
                answer = billionths(&given[1]);
            }
            answers.extend(answer.map(|score| (engine, score)));
        }
        let has_failed = |engine: &str| answers.iter().all(|(answered, _)| *answered != engine);
        let (any_failed, first_failed) = (answers.len() < roster.len(), has_failed(roster[0]));
        self.reason("engine_failed", any_failed && self.hardened("review_engine_failure"));
        let mut discount = 0;
        match tier {
            "ONE" => {
                let unverified = roster[1..].iter().any(|verifier| has_failed(verifier));
                self.flag("degraded", first_failed);
                self.flag("unverified", unverified);
                self.reason("unverified", unverified);
            }
            "FULL" if answers.len() < count(&rules["full_answers_min"]) => {
                self.flags.insert("downgraded");
                self.reason("downgraded", self.hardened("review_downgrade"));
                return self.engines("ONE");
            }
            "FULL" => {
                self.flag("reweighted", any_failed);
                self.flag("degraded", first_failed);
                discount = if first_failed { score(&rules["degraded_discount"]) } else { 0 };
            }
            "HIVE" => self.flag("reweighted", any_failed),
            _ => {}
        }
        Panel { tier, answers, discount }
    }

    /// E0, E5, E6 and X5.
    fn consensus(&mut self, Panel { tier, answers, .. }: &Panel) -> i128 {
        let rules = &self.policy["consensus"];
        let mut scores: Vec<_> = answers.iter().map(|(_, score)| *score).collect();
        scores.sort();
        let centre = if self.hardened("absolute_dissent") { ONE } else { scores[scores.len() / 2] };
        let agreeing: Vec<_> = answers
            .iter()
            .filter(|(_, given)| (given - centre).abs() <= score(&rules["dissent_gap"]))
            .collect();

        let is_required = has(&self.policy["tiers"][tier]["consensus_risks"], self.risk())
            && !(*tier == "FULL" && rules["full_required"] == false);
        let is_met = if *tier == "HIVE" {
            let classes: BTreeSet<_> =
                agreeing.iter().map(|(engine, _)| word(&rules["classes"][engine])).collect();
            agreeing.len() >= count(&rules["hive_agree_min"])
                && classes.len() >= count(&rules["hive_classes_min"])
        } else {
            answers.len() >= count(&rules["answers_min"]) && agreeing.len() > answers.len() - agreeing.len()
        };
        self.reason("no_consensus", is_required && !is_met);

        let (n, sum) = (scores.len() as i128, scores.iter().sum::<i128>());
        let consensus = match *tier {
            "FULL" => {
                let weight = |engine: &str| score(&rules["weights"][engine]);
                let weights: i128 = answers.iter().map(|(engine, _)| weight(engine)).sum();
                let weighted: i128 = answers.iter().map(|(engine, given)| weight(engine) * given).sum();
                let penalty = score(&rules["dissent_penalty"]) * (answers.len() - agreeing.len()) as i128;
                weighted.checked_div(weights).map_or(0, |mean| mean - penalty)
            }
            "HIVE" => {
                let share = score(&rules["hive_min_share"]);
                (share * scores[0] * n + (ONE - share) * sum) / (ONE * n)
            }
            _ => sum / n,
        };
        self.fields["consensus"] = decimal(consensus.max(0));
        consensus.max(0)
    }

    /// A3 and G1 to G3. Returns GI.
    fn gate(&mut self, panel: &Panel, consensus: i128) -> i128 {
        let (gate, case) = (&self.policy["gate"], self.case);
        let points: usize =
            case["domains"].as_object().map_or(0, |signals| signals.values().map(count).sum());
        let mut gi = consensus.min((ONE - score(&gate["lattice_step"]) * points as i128).max(0));
        for sentinel in SENTINELS {
            self.reason("sentinel", case["sentinels"][sentinel] == "fail");
            gi = gi.min(billionths(&case["sentinels"][sentinel]).unwrap_or(ONE));
        }
        let harm = billionths(&case["harm"]).unwrap_or(0);
        self.reason("sentinel", harm >= score(&gate["harm_review"]));
        self.flag("flagged", harm >= score(&gate["harm_flag"]));

        let tier = &self.policy["tiers"][panel.tier];
        let of_tier = tier["domains"].get(self.domain()).unwrap_or(&tier["threshold"]);
        let mut threshold = billionths(of_tier).map_or(ONE, |threshold| (threshold - panel.discount).max(0));
        threshold = threshold.max(billionths(&gate["domains"][self.domain()]).unwrap_or(0));
        if self.is_outward() {
            threshold = threshold.max(score(&gate[if self.intent == "code" { "code" } else { "publish" }]));
        }
        self.reason("review_all", of_tier == "review");
        self.reason("below_threshold", of_tier != "review" && gi < threshold);
        (self.fields["gi"], self.fields["threshold"]) = (decimal(gi), decimal(threshold));
        gi
    }

    /// S1 to S3. Returns the recorded action.
    fn safe_stop(&mut self, tier: &str, gi: i128) -> Option<&'a str> {
        let (rules, case) = (&self.policy["safe_stop"], self.case);
        let mode = word(&self.policy["tiers"][tier]["safe_stop"]);
        let confidence = word(&self.fields["confidence"]);
        let is_thin = match mode {
            "strict" => confidence != "high",
            _ => confidence == "low" && has(&rules["high_stakes"], self.risk()),
        };
        let triggers = [
            ("unverifiable_sources", has(&case["alerts"], "unverifiable_sources")),
            (
                "narrative_velocity",
                case["velocity"].as_f64().unwrap_or(0.0) > rules["velocity_max"].as_f64()?,
            ),
            ("identity_pressure", has(&case["alerts"], "identity_pressure")),
            ("engagement_loop", has(&case["alerts"], "engagement_loop")),
            ("thin_evidence_high_stakes", is_thin && rules["low_confidence_high_stakes"] == true),
            ("gi_floor", gi < score(&rules["gi_floor"])),
        ];
        let mut recorded = None;
        for (trigger, holds) in triggers {
            if holds && rules["enabled"] == true {
                let action =
                    if mode == "manual" { "escalate_human" } else { word(&rules["actions"][trigger]) };
                self.reason("safe_stop", action == "escalate_human" || mode == "strict");
                if recorded.is_none() {
                    recorded = Some(action);
                    self.fields["safe_stop"] = json!({"trigger": trigger, "action": action});
                }
            }
        }
        recorded
    }

    /// H1 and X4.
    fn review(&mut self, routed: &str) {
        let rules = &self.policy["review"];
        let is_critical = self.risk() == "CRITICAL" || self.case["request"]["kind"] == "CRITICAL_DECISION";
        self.reason("critical", is_critical && !(routed == "HIVE" && rules["hive_critical"] == false));
        let reviews_high_risk = has(&rules["high_risk_tiers"], routed)
            || routed == "HIVE" && self.hardened("review_high_risk_at_hive");
        self.reason("high_risk", self.risk() == "HIGH" && reviews_high_risk);
        let domain = self.case["request"]["domain"].as_str();
        self.reason(
            "high_risk_domain",
            domain.is_some_and(|domain| has(&rules["high_risk_domains"], domain)),
        );
        self.reason("deploy", self.intent == "deploy" && rules["deploy"] == true);
    }

    /// H3, O1, O2 and X6.
    fn output(self, decision: &str) -> Value {
        let released = matches!(
            (decision, self.case["human"].as_str()),
            ("ok", _)
                | ("needs_human_review", Some("approve" | "edit" | "override"))
                | ("safe_stop" | "blocked", Some("override"))
        );
        let is_sure = self.fields["confidence"] == "high";
        let action = match decision {
            _ if !self.fields["safe_stop"].is_null() => "safe_stop",
            "ok" if self.is_outward() && is_sure => "publish",
            "ok" if self.is_outward() => "publish_with_caveats",
            "needs_human_review" if is_sure => "warn",
            _ => "log_only",
        };
        let mut channels = BTreeSet::new();
        if released {
            let rules = &self.policy["output"];
            channels.extend(words(&rules["channels"][self.intent]));
            if score(&self.fields["gi"]) < score(&rules["substack_from"]) || self.flags.contains("flagged") {
                channels.remove("substack");
            }
            if self.case["patch"] == false {
                channels.remove("github");
            }
        }
        let tells_a_human = match decision {
            "halted" | "blocked" | "needs_human_review" => true,
            "safe_stop" => !self.reasons.is_empty(),
            "error" => self.hardened("notify_on_error"),
            _ => false,
        };
        channels.extend(tells_a_human.then_some("telegram"));

        let mut fields = self.fields;
        (fields["decision"], fields["action"], fields["released"]) =
            (json!(decision), json!(action), json!(released));
        (fields["reasons"], fields["flags"], fields["channels"]) =
            (json!(self.reasons), json!(self.flags), json!(channels));
        fields
    }
}
