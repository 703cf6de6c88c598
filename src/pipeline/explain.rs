//! Puts a decision into words, rule by rule. It reads the decision and decides nothing.

use super::safe_stop::Stops;
use super::{RunState, agents, engines, gate, integrity, routing};
use crate::policy::{Bar, Policy};
use crate::protocol::name::listed;
use crate::protocol::{Rule::*, *};
use enumset::EnumSet;
use serde::Serialize;

/// What one rule saw, the limit that it applied, and what followed.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Note {
    /// The rule's id.
    pub rule: Rule,
    /// The value seen.
    pub seen: String,
    /// The limit.
    pub limit: String,
    /// What followed.
    pub effect: String,
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}: {} ({})", self.rule, self.effect, self.seen, self.limit)
    }
}

pub(crate) struct Explained {
    /// The few rules that decided, or that changed the path to the decision.
    pub notes: Vec<Note>,
    /// Every rule that had an effect on this case.
    pub exercised: EnumSet<Rule>,
}

pub(crate) fn explain(policy: &Policy, case: &Case, run: &RunState, decision: &Decision) -> Explained {
    let found = Explained { notes: Vec::new(), exercised: H2 | O1 };
    let mut story = Story { policy, case, run, decision, found };
    story.tell();
    story.found
}

struct Story<'a> {
    policy: &'a Policy,
    case: &'a Case<'a>,
    run: &'a RunState,
    decision: &'a Decision,
    found: Explained,
}

impl Story<'_> {
    fn note(&mut self, rule: Rule, effect: impl ToString, seen: impl ToString, limit: impl ToString) {
        self.found.exercised |= rule;
        let (seen, limit, effect) = (seen.to_string(), limit.to_string(), effect.to_string());
        self.found.notes.push(Note { rule, seen, limit, effect });
    }

    fn reason(&mut self, reason: Reason, seen: impl ToString, limit: impl ToString) {
        if self.decision.reasons.contains(reason) {
            self.note(reason.rule(), reason, seen, limit);
        }
    }

    fn exercise(&mut self, rule: Rule, had_effect: bool) {
        self.found.exercised |= crate::policy::set_of([(rule, had_effect)]);
    }

    fn flagged(&self, flag: Flag) -> bool {
        self.decision.flags.contains(flag)
    }

    fn tell(&mut self) -> Option<()> {
        self.exercise(O2, !self.decision.channels(None).is_empty());
        self.routing();
        let (route, tier) = (self.decision.route?, self.decision.tier?);
        self.exercise(R5, tier != route.tier);
        self.integrity(self.decision.integrity?);
        let confidence = self.decision.confidence?;
        let discount = self.attendance(route);
        let scoring = self.decision.scoring?;
        self.consensus(tier);
        self.gate(route, tier, discount, scoring);
        self.safe_stop(tier, confidence, scoring.gi);
        self.review(route);
        Some(())
    }

    fn routing(&mut self) {
        let Some(Request { kind, risk, tier, .. }) = self.case.origin.request() else {
            return self.exercise(R4, true);
        };
        let (usual, allowed) =
            (routing::usual_tier(self.policy, kind, risk), routing::allowed_tiers(self.policy, kind));
        let Some(tier) = tier else {
            return self
                .exercise(if usual == self.policy.routing.kinds[kind].default { R1 } else { R2 }, true);
        };
        let seen = format!("{kind} asked for {tier}");
        match self.decision.route {
            None if allowed.contains(tier) => {
                self.note(X3, Reason::TierNotAllowed, seen, format!("at least {usual}"))
            }
            None => self.reason(Reason::TierNotAllowed, seen, format!("allowed: {}", listed(allowed))),
            Some(_) if tier != usual => self.note(R3, "tier chosen", seen, format!("usually {usual}")),
            Some(_) => self.exercise(R3, true),
        }
    }

    fn integrity(&mut self, Integrity { mii, band, drift }: Integrity) {
        let rules = &self.policy.integrity;
        self.exercise(M1, mii < Score::ONE);
        self.exercise(M2, band != Band::Fast);
        self.exercise(M3, self.flagged(Flag::Reflected));
        if drift != Drift::Normal {
            let (fall, _) = integrity::drift(rules, &self.case.mii, &self.run.healthy);
            let limit = if drift == Drift::Warning { rules.drift_warning } else { rules.drift_critical };
            self.note(M6, format!("drift {drift}"), format!("fall {fall}"), format!("above {limit}"));
        }
        let seen =
            format!("MII {mii}{}", if self.flagged(Flag::Reflected) { " after reflection" } else { "" });
        self.reason(Reason::Arbitration, &seen, format!("under {}", rules.reflection_from));
        if band == Band::Halt {
            self.note(M5, Outcome::Halted, seen, format!("under {}", rules.arbitration_from));
        } else if self.run.state == State::Halted {
            self.note(M5, Outcome::Halted, "the run is HALTED", "until a human resumes");
        }
    }

    /// Returns the discount on the threshold.
    fn attendance(&mut self, route: Route) -> Score {
        let (policy, rules) = (self.policy, &self.policy.consensus);
        let roster = &policy.tiers[route.tier];
        let lattice = agents::convene(policy, route.tier, self.case);
        let down = format!("{} down", listed(roster.agents & self.case.agents_down));
        if self.flagged(Flag::PartialAnalysis) {
            self.note(
                A1,
                format!("confidence {}", lattice.confidence),
                &down,
                format!("{}'s agents", route.tier),
            );
        }
        self.reason(Reason::TooFewAgents, down, format!("{} must be up", roster.agents_min));
        self.reason(Reason::ZeusEscalation, "alert zeus_escalation", "any");

        let answers = engines::consult(policy, lattice.tier, self.case);
        let (replies, retried) = engines::replies(policy, lattice.tier, self.case);
        let failed = format!(
            "{} failed",
            listed(answers.panel.asked.iter().filter(|engine| replies[*engine].is_none()))
        );
        if retried {
            self.note(E1, Flag::Retried, "the first attempt failed", "one retry");
        }
        if answers.tier != lattice.tier {
            self.note(E3, "fell to ONE", &failed, format!("FULL needs {} answers", rules.full_answers_min));
        }
        let verified = "ONE needs its verifier";
        match answers.tier {
            _ if answers.joint.is_none() => self.note(E0, Outcome::Error, &failed, "one answer must count"),
            Tier::One if self.flagged(Flag::Degraded) => {
                self.note(E2, Flag::Degraded, &failed, "ONE's primary")
            }
            Tier::Full if answers.discount > Score::ZERO => {
                self.note(
                    E3,
                    format!("threshold lowered by {}", answers.discount),
                    &failed,
                    "FULL's primary",
                );
            }
            Tier::Full if self.flagged(Flag::Reweighted) => {
                self.note(E3, Flag::Reweighted, &failed, "any engine")
            }
            Tier::Hive if self.flagged(Flag::Reweighted) => {
                let effect = if answers.blocked { Outcome::Blocked.name() } else { Flag::Reweighted.name() };
                self.note(E4, effect, &failed, format!("HIVE needs {} answers", rules.hive_answers_min));
            }
            _ => {}
        }
        self.reason(Reason::Unverified, &failed, verified);
        self.reason(Reason::EngineFailed, &failed, "any engine");
        self.reason(Reason::Downgraded, "FULL fell to ONE", "any fall");
        self.exercise(X6, answers.joint.is_none() && self.decision.notifies);
        answers.discount
    }

    fn consensus(&mut self, tier: Tier) {
        let (rules, Panel { counted, dissenters, .. }) = (&self.policy.consensus, self.decision.panel);
        self.exercise(E0, true);
        if !dissenters.is_empty() && counted.len() > 1 {
            let scores = self.case.engines.map(|_, reply| reply.unwrap_or_default());
            let seen = listed(dissenters.iter().map(|engine| format!("{engine} {}", scores[engine])));
            let anchor = engines::dissent_anchor(self.policy, &self.case.engines, counted);
            let rule = if self.policy.hardening.absolute_dissent { X5 } else { E5 };
            self.note(rule, "dissent", seen, format!("more than {} from {anchor}", rules.dissent_gap));
        }
        let limit = match tier {
            Tier::Hive => format!("needs {}, from {} classes", rules.hive_agree_min, rules.hive_classes_min),
            _ => format!("needs more than half, of at least {}", rules.answers_min),
        };
        self.reason(
            Reason::NoConsensus,
            format!("{} of {} agree", (counted - dissenters).len(), counted.len()),
            limit,
        );
    }

    fn gate(
        &mut self,
        route: Route,
        tier: Tier,
        discount: Score,
        Scoring { consensus, gi, threshold, .. }: Scoring,
    ) {
        let (case, rules) = (self.case, &self.policy.gate);
        let failed: Vec<_> =
            case.sentinels.iter().filter(|(_, reply)| reply.is_none()).map(|(name, _)| name).collect();
        if failed.is_empty() {
            self.reason(
                Reason::Sentinel,
                format!("harm {}", case.harm),
                format!("from {}", rules.harm_review),
            );
        } else {
            self.reason(Reason::Sentinel, format!("{} failed", listed(failed)), "all three must answer");
        }
        self.exercise(G1, self.flagged(Flag::Flagged));

        let lattice = agents::lattice_gi(rules, &case.signals);
        let source = match case.sentinels.iter().find(|(_, reply)| **reply == Some(gi)) {
            _ if gi == consensus => "E0 consensus".into(),
            Some((sentinel, _)) => format!("G2 sentinel {sentinel}"),
            None => "A3 lattice".into(),
        };
        self.exercise(G2, gi < consensus);
        self.exercise(A3, gi < consensus && gi == lattice);
        self.exercise(N1, gi.distance(threshold) <= Score::STEP);

        let limits = gate::Limits::new(self.policy, tier, discount, route.intent, case.domain);
        let own = limits.tier == Bar::Review
            || limits.tier.score().map(|own| own.minus(discount)) == Some(threshold);
        self.exercise(R6, !own && limits.outward == threshold);
        let whose = match route.intent {
            _ if own => format!("{tier}'s threshold"),
            _ if limits.domain == threshold => "the domain's threshold".into(),
            Intent::Code => "the code gate".into(),
            _ => "the publish gate".into(),
        };
        let (seen, limit) = (format!("GI {gi} from {source}"), format!("{whose} {threshold}"));
        self.reason(Reason::ReviewAll, &seen, format!("{tier}'s threshold is \"review\""));
        self.reason(Reason::BelowThreshold, &seen, &limit);
        if self.decision.is_approved() {
            self.note(G3, "passes", seen, limit);
        }
    }

    fn safe_stop(&mut self, tier: Tier, confidence: Confidence, gi: Score) {
        let rules = &self.policy.safe_stop;
        let stops = Stops::new(self.policy, tier, self.case, confidence).with_floor(gi);
        let mode = self.policy.tiers[tier].safe_stop;
        self.exercise(S2, mode != StopMode::Auto && !stops.triggers.is_empty());
        self.exercise(S3, self.decision.reasons.contains(Reason::SafeStop));
        for trigger in stops.triggers {
            let (seen, limit) = match trigger {
                Trigger::GiFloor => (format!("GI {gi}"), format!("under {}", rules.gi_floor)),
                Trigger::NarrativeVelocity => {
                    (format!("velocity {}", self.case.velocity), format!("above {}", rules.velocity_max.0))
                }
                Trigger::ThinEvidenceHighStakes => (
                    format!("confidence {confidence}, risk {}", self.case.origin.risk()),
                    if mode == StopMode::Strict { "under high" } else { "low, with high stakes" }.into(),
                ),
                _ => (format!("alert {trigger}"), "any".into()),
            };
            self.note(S1, format!("{trigger}, {}", stops.action(trigger)), seen, limit);
        }
    }

    fn review(&mut self, route: Route) {
        let risk = self.case.origin.risk();
        let critical = if risk == Risk::Critical { "risk CRITICAL" } else { "kind CRITICAL_DECISION" };
        let always = "always reviewed";
        self.reason(Reason::Critical, critical, always);
        self.reason(Reason::HighRisk, format!("risk {risk} at {}", route.tier), always);
        let by_hardening = !self.policy.review.high_risk_tiers.contains(route.tier);
        self.exercise(X4, by_hardening && self.decision.reasons.contains(Reason::HighRisk));
        self.reason(
            Reason::HighRiskDomain,
            format!("domain {}", self.case.domain.unwrap_or_default()),
            always,
        );
        self.reason(Reason::Deploy, "intent deploy", always);
    }
}

/// The note that best says why one case was decided in two ways: one that only the stricter side has.
pub(crate) fn deciding_note<'a>(
    before: &'a [Note],
    after: &'a [Note],
    after_is_stricter: bool,
) -> Option<&'a Note> {
    let (strict, lax) = if after_is_stricter { (after, before) } else { (before, after) };
    let is_new =
        |note: &&Note| !lax.iter().any(|other| (other.rule, &other.effect) == (note.rule, &note.effect));
    let holds_it = |note: &&Note| {
        note.rule == S1 || Reason::find(&note.effect).is_some() || Outcome::find(&note.effect).is_some()
    };
    strict.iter().filter(is_new).find(holds_it).or_else(|| strict.iter().find(is_new))
}
