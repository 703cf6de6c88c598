//! The three record shapes of the specification.

use super::Row;
use crate::files::json::{Fields, List, Object, Plain, ToJson};
use crate::ledger::Key;
use crate::pipeline::engines::consensus_required;
use crate::protocol::name::{listed, names};
use crate::protocol::*;
use crate::replay::formats::{STORED_BYTES, civic_entry_message};
use crate::replay::own::Context;
use crate::trace;

names! {
    /// What `export` can write.
    pub(crate) Shape "export format" {
        Event = "event" | "dva-event" | "dva_event",
        Attestation = "attestation",
        Civic = "civic" | "civic-entry" | "civic_entry",
        Csv = "csv",
        Parquet = "parquet",
    }
}

impl Shape {
    /// Appends one JSON line. The table shapes are the report's to write.
    pub fn write(self, context: &Context, key: &Key, row: &Row, out: &mut Vec<u8>) {
        let record = Record { context, row, case: row.case(context), decision: &row.decision };
        match self {
            Self::Event => record.event(out),
            Self::Civic => record.civic_entry(key, out),
            _ => record.attestation(out),
        }
        out.push(b'\n');
    }
}

struct Record<'a> {
    context: &'a Context,
    row: &'a Row,
    case: Case<'a>,
    decision: &'a Decision,
}

struct Time(Option<u64>);

impl ToJson for Time {
    fn write(&self, out: &mut Vec<u8>) {
        std::io::Write::write_fmt(out, format_args!("\"{}\"", trace::timestamp(self.0.unwrap_or(0))))
            .expect("memory takes any write");
    }
}

/// Appends the hash of everything since `start`, and returns it.
fn append_hash(out: &mut Vec<u8>, start: usize) -> String {
    let hash = format!("sha256:{}", crate::files::sha256_hex(&out[start..]));
    [",\"hash\":\"", &hash, "\""].iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
    hash
}

impl Record<'_> {
    fn names(&self, engines: enumset::EnumSet<Engine>) -> impl ToJson {
        List(engines.iter().map(|engine| self.context.policy.engines.name(engine)))
    }

    fn released(&self) -> bool {
        self.decision.released(self.row.human())
    }

    fn intent(&self) -> Option<Intent> {
        self.decision.route.map(|route| route.intent)
    }

    fn human_review(&self) -> impl ToJson {
        Fields(|review: &mut Object| {
            review
                .field("required", self.decision.awaits_review())
                .field("completed", self.row.review.is_some());
            if let Some((verdict, at_ms)) = self.row.review {
                review
                    .field("approved", self.released())
                    .field("notes", verdict)
                    .field("timestamp", Time(at_ms));
            }
        })
    }

    /// Whether consensus was required, whether it held, and the share of answers that agree.
    fn consensus(&self) -> Option<(bool, bool, Score)> {
        let (tier, Panel { counted, dissenters, .. }) =
            (self.decision.tier.filter(|_| self.decision.scoring.is_some())?, self.decision.panel);
        let met = crate::pipeline::engines::consensus_met(
            &self.context.policy.consensus,
            tier,
            counted,
            counted - dissenters,
        );
        let rate =
            Score::from_nanos(Score::SCALE * (counted - dissenters).len() as u64 / counted.len() as u64);
        (tier >= Tier::Full).then_some((
            consensus_required(&self.context.policy, tier, self.case.origin.risk()),
            met,
            rate,
        ))
    }

    fn actions(&self) -> impl Iterator<Item = Plain<'static>> + Clone {
        let decision = self.decision;
        let published = self.released() && !decision.destinations.is_empty();
        let stop = decision
            .safe_stop
            .map(|stop| stop.action)
            .filter(|action| !matches!(action, StopAction::LogOnly | StopAction::EscalateHuman));
        let by_condition = [
            (true, "log"),
            (published, "publish"),
            (decision.action == Action::Warn, "warn"),
            (decision.safe_stop.is_some(), "safe_stop"),
            (decision.notifies, "escalate_human"),
        ];
        by_condition
            .into_iter()
            .filter_map(|(holds, action)| holds.then_some(action))
            .chain(stop.map(StopAction::name))
            .map(Plain)
    }

    fn event(&self, out: &mut Vec<u8>) {
        let (row, decision, start) = (self.row, self.decision, out.len());
        let confidence = decision.confidence.unwrap_or(self.case.confidence);
        let domains = Fields(|domains: &mut Object| {
            for (domain, signal) in self.case.signals {
                domains.field(
                    domain.name(),
                    Fields(|score: &mut Object| {
                        _ = score.field("signal", signal).field("confidence", confidence)
                    }),
                );
            }
        });
        let handoffs = trace::handoffs(&self.context.policy, &self.case, decision).map(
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
        let consensus = self.consensus().map(|(required, met, rate)| {
            Fields(move |consensus: &mut Object| {
                _ = consensus.field("required", required).field("achieved", met).field("agreement_rate", rate)
            })
        });
        Object::new(out)
            .field("event_id", Plain(&format!("dva_{:012}", row.record)))
            .field("timestamp", Time(row.at_ms))
            .field("cycle_id", Plain(&format!("C-{}", row.run.unwrap_or(1))))
            .field("agent_origin", Agent::Echo)
            .some("dva_tier", decision.tier)
            .field(
                "summary",
                Plain(&format!(
                    "{}. Reasons: {}.",
                    trace::headline(&self.context.policy, &self.case, decision),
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
        Object::new(out)
            .field("version", "1.0.0")
            .field("environment", "sim")
            .field("task_id", &row.id)
            .field("decision", decision.outcome)
            .some("intent", self.intent())
            .field("hash_of", Plain(STORED_BYTES));
        append_hash(out, start);
        out.extend_from_slice(b"}}");
    }

    /// LITE and ONE get the short form. FULL and HIVE get the full one.
    fn attestation(&self, out: &mut Vec<u8>) {
        let (decision, policy) = (self.decision, &self.context.policy);
        let engines = trace::engines::counted(policy, &self.case, decision).map(|(engine, role, _)| {
            let weight = (decision.tier >= Some(Tier::Full)).then_some(policy.consensus.weights[engine]);
            Fields(move |entry: &mut Object| {
                _ = entry
                    .field("id", policy.engines.name(engine))
                    .field("role", role)
                    .some("gi_contribution", weight)
            })
        });
        let consensus = self.consensus().map(|(_, met, rate)| {
            Fields(move |consensus: &mut Object| {
                _ = consensus
                    .field("agreement_rate", rate)
                    .field("disagreements", self.names(decision.panel.dissenters))
                    .field("quorum_met", met)
            })
        });
        Object::new(out)
            .field("task_id", &self.row.id)
            .field("dva_tier", decision.tier)
            .field("gi_score", decision.gi())
            .field("engines", List(engines))
            .some("consensus", consensus)
            .some(
                "human_review",
                (decision.tier >= Some(Tier::Full) || self.row.review.is_some()).then(|| self.human_review()),
            )
            .field("decision", decision.outcome)
            .some(
                "routed_tier",
                decision.route.map(|route| route.tier).filter(|tier| Some(*tier) != decision.tier),
            )
            .some("kind", self.case.origin.kind().map(|kind| policy.kinds.name(kind)))
            .field("risk", self.case.origin.risk())
            .some("intent", self.intent())
            .close();
    }

    fn civic_entry(&self, key: &Key, out: &mut Vec<u8>) {
        let (decision, start) = (self.decision, out.len());
        let sentinels = self
            .case
            .sentinels
            .iter()
            .filter(|(_, reply)| reply.is_some() && decision.scoring.is_some())
            .map(|(sentinel, _)| sentinel);
        Object::new(out)
            .field("id", &self.row.id)
            .field("timestamp", Time(self.row.at_ms))
            .field("engines", self.names(decision.panel.counted))
            .field("sentinels", sentinels.collect::<enumset::EnumSet<_>>())
            .field("gi", decision.gi())
            .field("intent", self.intent())
            .field("channels", decision.channels(self.row.human()))
            .field("dva_tier", decision.tier)
            .field("decision", decision.outcome)
            .some("human_review", self.row.review.map(|_| self.human_review()))
            .field("public_key", Plain(&key.public_hex()))
            .field("key_source", key.source)
            .field("hash_of", Plain(STORED_BYTES));
        let signature = key.sign_hex(civic_entry_message(&append_hash(out, start)).as_bytes());
        [",\"signature\":\"ed25519:", &signature, "\"}"]
            .iter()
            .for_each(|part| out.extend_from_slice(part.as_bytes()));
    }
}
