//! Puts into words what the rules reported as they decided. It decides nothing.

use super::gate::{Binding, GiSource, Limits};
use super::trail::{Cause, Observer, Remark};
use super::{RunState, Trail, decide_with};
use crate::policy::Rulebook;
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
    /// Whether it is why the decision is not `ok`.
    #[serde(skip)]
    pub holds: bool,
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}: {} ({})", self.rule, self.effect, self.seen, self.limit)
    }
}

impl Note {
    pub fn new(rule: Rule, effect: impl ToString, seen: impl ToString, limit: impl ToString) -> Self {
        Self {
            rule,
            seen: seen.to_string(),
            limit: limit.to_string(),
            effect: effect.to_string(),
            holds: false,
        }
    }
}

pub struct Explained {
    /// The few rules that decided, or that changed the path to the decision.
    pub notes: Vec<Note>,
    /// Every rule that had an effect on this case.
    pub exercised: EnumSet<Rule>,
}

/// Decides the case with an observer, and tells what it heard.
pub fn explain(policy: &Rulebook, case: &Case, run: &RunState) -> Explained {
    let mut trail = Trail::heard_by(Minutes { heard: Vec::new(), used: H2 | O1 });
    let decision = decide_with(policy, case, run, &mut trail);
    let Minutes { heard, mut used } = trail.observer;
    used |= only_if(!decision.channels(None).is_empty(), O2);
    used |= only_if(decision.reasons.contains(Reason::SafeStop), S3);
    let in_words = |heard| match heard {
        Heard::Cause(cause) => cause_note(policy, case, cause).map(|note| Note { holds: true, ..note }),
        Heard::Remark(remark) => Some(Note { holds: remark.holds(), ..remark_note(policy, case, remark) }),
    };
    let notes: Vec<_> = heard.into_iter().filter_map(in_words).collect();
    Explained { exercised: used | notes.iter().map(|note| note.rule).collect::<EnumSet<_>>(), notes }
}

enum Heard {
    Cause(Cause),
    Remark(Remark),
}

struct Minutes {
    heard: Vec<Heard>,
    used: EnumSet<Rule>,
}

impl Observer for Minutes {
    fn held(&mut self, cause: Cause) {
        self.heard.push(Heard::Cause(cause));
    }

    fn remarked(&mut self, remark: Remark) {
        self.heard.push(Heard::Remark(remark));
    }

    fn used(&mut self, rule: Rule) {
        self.used |= rule;
    }

    fn ended_early(&mut self) {
        self.heard.retain(|heard| matches!(heard, Heard::Remark(_)));
    }
}

fn cause_note(policy: &Rulebook, case: &Case, cause: Cause) -> Option<Note> {
    let (reason, consensus, always) = (cause.reason(), &policy.consensus, "always reviewed".to_owned());
    let (seen, limit) = match cause {
        Cause::TierNotAllowed { kind, asked, allowed } => {
            (asked_for(policy, kind, asked), format!("allowed: {}", listed(allowed)))
        }
        Cause::TierTooLow { kind, asked, usual } => {
            return Some(Note::new(X3, reason, asked_for(policy, kind, asked), format!("at least {usual}")));
        }
        Cause::Arbitration { mii, is_second } => {
            (measured(mii, is_second), format!("under {}", policy.integrity.reflection_from))
        }
        Cause::TooFewAgents { down, needed } => {
            (format!("{} down", listed(down)), format!("{needed} must be up"))
        }
        Cause::ZeusEscalation => ("alert zeus_escalation".into(), "any".into()),
        Cause::Unverified { failed } => (who_failed(policy, failed), "ONE needs its verifier".into()),
        Cause::EngineFailed { failed } => (who_failed(policy, failed), "any engine".into()),
        Cause::Downgraded => ("FULL fell to ONE".into(), "any fall".into()),
        Cause::NoConsensus { tier, agree, answered } => {
            let limit = match tier {
                Tier::Hive => {
                    format!("needs {}, from {} classes", consensus.hive_agree_min, consensus.hive_classes_min)
                }
                _ => format!("needs more than half, of at least {}", consensus.answers_min),
            };
            (format!("{agree} of {answered} agree"), limit)
        }
        Cause::Sentinel { failed, harm } if failed.is_empty() => {
            (format!("harm {harm}"), format!("from {}", policy.gate.harm_review))
        }
        Cause::Sentinel { failed, .. } => {
            (format!("{} failed", listed(failed)), "all three must answer".into())
        }
        Cause::ReviewAll { gi, source, tier } => {
            (gi_from(gi, source), format!("{tier}'s threshold is \"review\""))
        }
        Cause::BelowThreshold { gi, source, limits } => (gi_from(gi, source), threshold_of(limits)),
        Cause::SafeStop => return None,
        Cause::Critical { risk: Risk::Critical } => ("risk CRITICAL".into(), always),
        Cause::Critical { .. } => ("kind CRITICAL_DECISION".into(), always),
        Cause::HighRisk { routed } => (format!("risk HIGH at {routed}"), always),
        Cause::HighRiskDomain => (format!("domain {}", case.domain.unwrap_or_default()), always),
        Cause::Deploy => ("intent deploy".into(), always),
    };
    Some(Note::new(reason.rule(), reason, seen, limit))
}

fn remark_note(policy: &Rulebook, case: &Case, remark: Remark) -> Note {
    let (integrity, consensus) = (&policy.integrity, &policy.consensus);
    let who = |failed| who_failed(policy, failed);
    match remark {
        Remark::TierChosen { kind, asked, usual } => {
            Note::new(R3, "tier chosen", asked_for(policy, kind, asked), format!("usually {usual}"))
        }
        Remark::Drift { level, fall } => {
            let limit =
                if level == Drift::Warning { integrity.drift_warning } else { integrity.drift_critical };
            Note::new(M6, format!("drift {level}"), format!("fall {fall}"), format!("above {limit}"))
        }
        Remark::HaltedByMii { mii, is_second } => Note::new(
            M5,
            Outcome::Halted,
            measured(mii, is_second),
            format!("under {}", integrity.arbitration_from),
        ),
        Remark::HaltedAlready => Note::new(M5, Outcome::Halted, "the run is HALTED", "until a human resumes"),
        Remark::PartialAnalysis { routed, down, confidence } => Note::new(
            A1,
            format!("confidence {confidence}"),
            format!("{} down", listed(down)),
            format!("{routed}'s agents"),
        ),
        Remark::Retried => Note::new(E1, Flag::Retried, "the first attempt failed", "one retry"),
        Remark::FellToOne { failed } => Note::new(
            E3,
            "fell to ONE",
            who(failed),
            format!("FULL needs {} answers", consensus.full_answers_min),
        ),
        Remark::NoAnswer { failed } => Note::new(E0, Outcome::Error, who(failed), "one answer must count"),
        Remark::Degraded { failed } => Note::new(E2, Flag::Degraded, who(failed), "ONE's primary"),
        Remark::Discounted { failed, discount } => {
            Note::new(E3, format!("threshold lowered by {discount}"), who(failed), "FULL's primary")
        }
        Remark::Reweighted { failed } => Note::new(E3, Flag::Reweighted, who(failed), "any engine"),
        Remark::HiveShort { failed, is_blocked } => {
            let effect = if is_blocked { Outcome::Blocked.name() } else { Flag::Reweighted.name() };
            Note::new(E4, effect, who(failed), format!("HIVE needs {} answers", consensus.hive_answers_min))
        }
        Remark::Dissent { dissenters, scores, anchor } => {
            let said = |engine| format!("{} {}", policy.engines.name(engine), listed(scores[engine]));
            let rule = if policy.hardening.absolute_dissent { X5 } else { E5 };
            let limit = format!("more than {} from {anchor}", consensus.dissent_gap);
            Note::new(rule, "dissent", listed(dissenters.iter().map(said)), limit)
        }
        Remark::Triggered { stop: SafeStop { trigger, action }, mode, confidence, gi } => {
            let rules = &policy.safe_stop;
            let (seen, limit) = match trigger {
                Trigger::GiFloor => (format!("GI {gi}"), format!("under {}", rules.gi_floor)),
                Trigger::NarrativeVelocity => {
                    (format!("velocity {}", case.velocity), format!("above {}", rules.velocity_max.0))
                }
                Trigger::ThinEvidenceHighStakes => (
                    format!("confidence {confidence}, risk {}", case.origin.risk()),
                    if mode == StopMode::Strict { "under high" } else { "low, with high stakes" }.into(),
                ),
                Trigger::UnverifiableSources | Trigger::IdentityPressure | Trigger::EngagementLoop => {
                    (format!("alert {trigger}"), "any".into())
                }
            };
            Note::new(S1, format!("{trigger}, {action}"), seen, limit)
        }
        Remark::Passed { gi, source, limits } => {
            Note::new(G3, "passes", gi_from(gi, source), threshold_of(limits))
        }
    }
}

fn asked_for(policy: &Rulebook, kind: Kind, tier: Tier) -> String {
    format!("{} asked for {tier}", policy.kinds.name(kind))
}

fn measured(mii: Score, is_second: bool) -> String {
    format!("MII {mii}{}", if is_second { " after reflection" } else { "" })
}

fn who_failed(policy: &Rulebook, failed: EnumSet<Engine>) -> String {
    format!("{} failed", policy.engines.listed(failed))
}

fn gi_from(gi: Score, source: GiSource) -> String {
    match source {
        GiSource::Consensus => format!("GI {gi} from E0 consensus"),
        GiSource::Sentinel(sentinel) => format!("GI {gi} from G2 sentinel {sentinel}"),
        GiSource::Lattice => format!("GI {gi} from A3 lattice"),
    }
}

fn threshold_of(limits: Limits) -> String {
    let threshold = limits.threshold();
    match limits.binding() {
        Binding::Tier(tier) => format!("{tier}'s threshold {threshold}"),
        Binding::Domain => format!("the domain's threshold {threshold}"),
        Binding::CodeGate => format!("the code gate {threshold}"),
        Binding::PublishGate => format!("the publish gate {threshold}"),
    }
}

/// The note that best says why one case was decided in two ways: one that only the stricter side has.
pub fn deciding_note<'a>(before: &'a [Note], after: &'a [Note], after_is_stricter: bool) -> Option<&'a Note> {
    let (strict, lax) = if after_is_stricter { (after, before) } else { (before, after) };
    let is_new =
        |note: &&Note| !lax.iter().any(|other| (other.rule, &other.effect) == (note.rule, &note.effect));
    strict.iter().filter(is_new).find(|note| note.holds).or_else(|| strict.iter().find(is_new))
}
