//! The three record shapes of the specification.

use crate::files::json::{Fields, List, Object, Plain, ToJson};
use crate::ledger::Key;
use crate::pipeline::engines::{consensus_met, consensus_required};
use crate::policy::Policy;
use crate::protocol::name::listed;
use crate::protocol::*;
use crate::replay::formats::{STORED_BYTES, civic_entry_message};
use crate::report::decisions::DecisionRow;
use crate::trace;
use enumset::EnumSet;
use sha2::{Digest, Sha256};
use std::io::Write;

/// One decision, ready to be written as a JSON object.
pub(super) struct Shaper<'a> {
    pub policy: &'a Policy,
    /// The number of the decision's record in the ledger.
    pub record: u64,
    pub row: &'a DecisionRow,
}

struct Agreement {
    is_required: bool,
    is_met: bool,
    /// The share of the answers that agree.
    rate: Score,
}

/// Formatted text of our own, which holds nothing to escape.
struct Formatted<'a>(std::fmt::Arguments<'a>);

impl ToJson for Formatted<'_> {
    fn write(&self, out: &mut Vec<u8>) {
        write!(out, "\"{}\"", self.0).expect("memory takes any write");
    }
}

struct Time(Option<u64>);

impl ToJson for Time {
    fn write(&self, out: &mut Vec<u8>) {
        Formatted(format_args!("{}", trace::timestamp(self.0.unwrap_or(0)))).write(out);
    }
}

/// Appends the hash of everything since `start`, and returns it.
fn append_hash(out: &mut Vec<u8>, start: usize) -> String {
    let hash =
        ["sha256:", const_hex::Buffer::<32>::new().format(&Sha256::digest(&out[start..]).into())].concat();
    [",\"hash\":\"", &hash, "\""].iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
    hash
}

impl Shaper<'_> {
    fn names(&self, engines: EnumSet<Engine>) -> impl ToJson {
        List(engines.iter().map(|engine| self.policy.engines.name(engine)))
    }

    fn intent(&self) -> Option<Intent> {
        self.row.decision.route.map(|route| route.intent)
    }

    /// Whether the tier is one of the two that sit with a whole panel.
    fn has_panel(&self) -> bool {
        matches!(self.row.decision.tier, Some(Tier::Full | Tier::Hive))
    }

    /// What really happened, which a ledger or a channel that was down makes less than the rules allowed.
    fn outcome(&self, object: &mut Object) {
        let life = &self.row.life;
        object.field("recorded", life.is_recorded()).field("released", life.is_released());
        object.field("channels", life.reached()).field("missed_channels", life.missed());
    }

    fn human_review(&self) -> impl ToJson {
        let DecisionRow { decision, life, review, .. } = self.row;
        Fields(move |object: &mut Object| {
            object.field("required", decision.awaits_review()).field("completed", review.is_some());
            if let Some(review) = review {
                object
                    .some("reviewer_id", review.signoff.reviewer.as_ref())
                    .field("approved", life.is_released())
                    .field("notes", review.signoff.verdict)
                    .some("answer", review.signoff.answer.as_ref())
                    .field("timestamp", Time(review.at_ms));
            }
        })
    }

    fn agreement(&self) -> Option<Agreement> {
        let DecisionRow { case, decision, .. } = self.row;
        let tier = decision.tier.filter(|_| self.has_panel() && decision.scoring.is_some())?;
        let (counted, agreeing) =
            (decision.panel.counted, decision.panel.counted - decision.panel.dissenters);
        Some(Agreement {
            is_required: consensus_required(self.policy, tier, case.origin.risk()),
            is_met: consensus_met(&self.policy.consensus, tier, counted, agreeing),
            rate: Score::from_nanos(Score::SCALE * agreeing.len() as u64 / counted.len() as u64),
        })
    }

    fn actions(&self) -> impl Iterator<Item = Plain<'static>> + Clone {
        let (decision, reached) = (&self.row.decision, self.row.life.reached());
        let published = !reached.is_disjoint(self.row.life.granted());
        let stop = decision
            .safe_stop
            .map(|stop| stop.action)
            .filter(|action| !matches!(action, StopAction::LogOnly | StopAction::EscalateHuman));
        let by_condition = [
            (true, "log"),
            (published, "publish"),
            (decision.action == Action::Warn, "warn"),
            (decision.safe_stop.is_some(), "safe_stop"),
            (reached.contains(Channel::Telegram), "escalate_human"),
        ];
        by_condition
            .into_iter()
            .filter_map(|(holds, action)| holds.then_some(action))
            .chain(stop.map(StopAction::name))
            .map(Plain)
    }

    pub fn event(&self, out: &mut Vec<u8>) {
        let (row, decision, start) = (self.row, &self.row.decision, out.len());
        let confidence = decision.confidence.unwrap_or(self.row.case.confidence);
        let domains = Fields(|domains: &mut Object| {
            for (domain, signal) in self.row.case.signals {
                domains.field(
                    domain.name(),
                    Fields(|score: &mut Object| {
                        _ = score.field("signal", signal).field("confidence", confidence)
                    }),
                );
            }
        });
        let handoffs = trace::handoffs(self.policy, &self.row.case, decision).map(
            |trace::Handoff { from, to, reason }| {
                Fields(move |handoff: &mut Object| {
                    _ = handoff.field("from", from).field("to", to).field("reason", Plain(reason))
                })
            },
        );
        // The schema's triggers have no `gi_floor`, so that one goes in the notes.
        let stop = Fields(|stop: &mut Object| {
            stop.field("triggered", decision.safe_stop.is_some());
            match decision.safe_stop {
                Some(SafeStop { trigger: Trigger::GiFloor, action }) => {
                    stop.field("action_taken", action).field("resolution_notes", "GI was under the floor")
                }
                Some(SafeStop { trigger, action }) => {
                    stop.field("trigger_reason", trigger).field("action_taken", action)
                }
                None => stop,
            };
        });
        let consensus = self.agreement().map(|Agreement { is_required, is_met, rate }| {
            Fields(move |consensus: &mut Object| {
                _ = consensus
                    .field("required", is_required)
                    .field("achieved", is_met)
                    .field("agreement_rate", rate)
            })
        });
        Object::new(out)
            .field("event_id", Formatted(format_args!("dva_{:012}", self.record)))
            .field("timestamp", Time(row.at_ms))
            .field("cycle_id", Formatted(format_args!("C-{}", row.run.unwrap_or(1))))
            .field("agent_origin", Agent::Echo)
            .some("dva_tier", decision.tier)
            .field(
                "summary",
                Formatted(format_args!(
                    "{}. Reasons: {}.",
                    crate::sim::headline(self.policy, &self.row.case, decision),
                    listed(decision.reasons)
                )),
            )
            .field("integrity_domains", domains)
            .field("handoffs", List(handoffs))
            .field("actions", List(self.actions()))
            .field("safe_stop", stop)
            .some("gi_score", decision.gi())
            .some("consensus", consensus)
            .field("human_review", self.human_review());
        out.extend_from_slice(b",\"metadata\":");
        let mut metadata = Object::new(out);
        metadata
            .field("version", "1.0.0")
            .field("environment", "sim")
            .field("task_id", &row.id)
            .field("decision", decision.outcome)
            .some("intent", self.intent())
            .some("requester", row.requester.as_ref());
        self.outcome(&mut metadata);
        metadata.field("hash_of", Plain(STORED_BYTES));
        append_hash(out, start);
        out.extend_from_slice(b"}}");
    }

    /// LITE and ONE get the short form. FULL and HIVE get the full one.
    pub fn attestation(&self, out: &mut Vec<u8>) {
        let (decision, policy) = (&self.row.decision, self.policy);
        let engines = trace::engines::counted(policy, &self.row.case, decision).map(|(engine, role, _)| {
            let weight = self.has_panel().then_some(policy.consensus.weights[engine]);
            Fields(move |entry: &mut Object| {
                _ = entry
                    .field("id", policy.engines.name(engine))
                    .field("role", role)
                    .some("gi_contribution", weight)
            })
        });
        let consensus = self.agreement().map(|Agreement { is_met, rate, .. }| {
            Fields(move |consensus: &mut Object| {
                _ = consensus
                    .field("agreement_rate", rate)
                    .field("disagreements", self.names(decision.panel.dissenters))
                    .field("quorum_met", is_met)
            })
        });
        let mut attestation = Object::new(out);
        attestation
            .field("task_id", &self.row.id)
            .field("dva_tier", decision.tier)
            .field("gi_score", decision.gi())
            .field("engines", List(engines))
            .some("consensus", consensus)
            .some(
                "human_review",
                (self.has_panel() || self.row.review.is_some()).then(|| self.human_review()),
            )
            .field("decision", decision.outcome)
            .some(
                "routed_tier",
                decision.route.map(|route| route.tier).filter(|tier| Some(*tier) != decision.tier),
            )
            .some("kind", self.row.case.origin.kind().map(|kind| policy.kinds.name(kind)))
            .field("risk", self.row.case.origin.risk())
            .some("intent", self.intent())
            .some("requester", self.row.requester.as_ref());
        self.outcome(&mut attestation);
        attestation.close();
    }

    pub fn civic_entry(&self, key: &Key, out: &mut Vec<u8>) {
        let (decision, start) = (&self.row.decision, out.len());
        let sentinels = self
            .row
            .case
            .sentinels
            .iter()
            .filter(|(_, reply)| reply.is_some() && decision.scoring.is_some())
            .map(|(sentinel, _)| sentinel);
        let mut entry = Object::new(out);
        entry
            .field("id", &self.row.id)
            .field("timestamp", Time(self.row.at_ms))
            .some("userId", self.row.requester.as_ref())
            .field("engines", self.names(decision.panel.counted))
            .field("sentinels", sentinels.collect::<EnumSet<_>>())
            .field("gi", decision.gi())
            .field("intent", self.intent());
        self.outcome(&mut entry);
        entry
            .field("dva_tier", decision.tier)
            .field("decision", decision.outcome)
            .some("human_review", self.row.review.as_ref().map(|_| self.human_review()))
            .field("public_key", Plain(&key.public_hex()))
            .field("key_source", key.source)
            .field("hash_of", Plain(STORED_BYTES));
        let signature = key.sign_hex(civic_entry_message(&append_hash(out, start)).as_bytes());
        [",\"signature\":\"ed25519:", &signature, "\"}"]
            .iter()
            .for_each(|part| out.extend_from_slice(part.as_bytes()));
    }
}
