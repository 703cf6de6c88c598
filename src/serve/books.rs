//! What the server remembers: tasks, counts, and what each mock channel received.

use super::replies::*;
use super::requests::Envelope;
use crate::ledger::Signoff;
use crate::life::Life;
use crate::policy::Policy;
use crate::protocol::*;
use crate::trace::channels::message;
use crate::trace::engines::mock_answer;
use enum_map::EnumMap;
use std::collections::{BTreeMap, VecDeque};

const LISTED_MAX: usize = 1000;
/// A pending review is never dropped. Past this, a request that would add one is refused.
const PENDING_BYTES_MAX: usize = 256 << 20;
/// Past this, the status of the tasks that were settled longest ago is forgotten.
const SETTLED_BYTES_MAX: usize = 64 << 20;

pub(super) fn task_id(number: u64) -> String {
    ["memt_", itoa::Buffer::new().format(number)].concat()
}

pub(super) fn task_number(id: &str) -> Option<u64> {
    id.strip_prefix("memt_")?.parse().ok().filter(|number| task_id(*number) == id)
}

/// A request, its decision, and what has become of it.
#[derive(Clone)]
pub(super) struct KnownTask {
    pub envelope: Envelope,
    pub attempt: u32,
    pub decision: Decision,
    pub life: Life,
    pub signoff: Option<Signoff>,
}

impl KnownTask {
    fn is_pending(&self) -> bool {
        TaskStatus::of(&self.decision, &self.life) == TaskStatus::NeedsHumanReview
    }

    fn bytes(&self) -> usize {
        let texts = self.signoff.iter().flat_map(|signoff| signoff.reviewer.iter().chain(&signoff.answer));
        2 * size_of::<Self>() + self.envelope.text_bytes() + texts.map(String::len).sum::<usize>()
    }

    pub fn report(&self, policy: &Policy, number: u64) -> TaskReport {
        let Self { envelope, decision, life, signoff, .. } = self;
        let released = life.is_released();
        let drafted = || {
            let case = Case { prompt: Some(&envelope.prompt.0), ..Case::NEUTRAL };
            decision.scoring.map(|scoring| mock_answer(policy.engines.name(scoring.primary), &case))
        };
        let edited = signoff.as_ref().and_then(|signoff| signoff.answer.clone());
        TaskReport {
            task_id: task_id(number),
            status: TaskStatus::of(decision, life),
            decision: decision.outcome,
            dva_tier: decision.tier,
            gi_score: decision.gi(),
            reasons: decision.reasons,
            requester: envelope.requester().map(Into::into),
            action: life.verdict(),
            reviewer: signoff.as_ref().and_then(|signoff| signoff.reviewer.clone()),
            released,
            answer: edited.or_else(drafted).filter(|_| released),
            channels: life.reached(),
            missed_channels: life.missed(),
        }
    }
}

/// Tasks by number, and about how much memory they take.
#[derive(Default)]
struct Shelf {
    tasks: BTreeMap<u64, KnownTask>,
    bytes: usize,
}

impl Shelf {
    fn put(&mut self, number: u64, task: KnownTask) {
        self.bytes += task.bytes();
        self.tasks.insert(number, task);
    }

    fn take(&mut self, number: u64) {
        self.bytes -= self.tasks.remove(&number).map_or(0, |task| task.bytes());
    }
}

#[derive(Default)]
struct TierCounts {
    decisions: u64,
    with_gi: u64,
    gi_sum_nanos: u128,
}

struct Sent {
    number: u64,
    decision: Decision,
    human: Option<Verdict>,
}

#[derive(Default)]
struct Received {
    total: u64,
    newest: VecDeque<Sent>,
}

#[derive(Default)]
pub(super) struct Books {
    tiers: EnumMap<Tier, TierCounts>,
    outcomes: EnumMap<Outcome, u64>,
    pending: Shelf,
    settled: Shelf,
    settled_order: VecDeque<u64>,
    inboxes: EnumMap<Channel, Received>,
}

impl Books {
    /// Enters a new task, or a later state of a pending one, and tells the channels that it has newly reached.
    pub fn enter(&mut self, number: u64, task: KnownTask) {
        let told_before = self.pending.tasks.get(&number).map(|before| before.life.reached());
        if told_before.is_none() {
            self.count(&task.decision);
        }
        for channel in task.life.reached() - told_before.unwrap_or_default() {
            let Received { total, newest } = &mut self.inboxes[channel];
            *total += 1;
            newest.push_back(Sent { number, decision: task.decision, human: task.life.verdict() });
            newest.drain(..newest.len().saturating_sub(LISTED_MAX));
        }
        self.pending.take(number);
        if task.is_pending() {
            return self.pending.put(number, task);
        }
        self.settled.put(number, task);
        self.settled_order.push_back(number);
        while self.settled.bytes > SETTLED_BYTES_MAX
            && let Some(oldest) = self.settled_order.pop_front()
        {
            self.settled.take(oldest);
        }
    }

    fn count(&mut self, decision: &Decision) {
        self.outcomes[decision.outcome] += 1;
        let Some(tier) = decision.tier else { return };
        let counts = &mut self.tiers[tier];
        counts.decisions += 1;
        if let Some(gi) = decision.gi() {
            counts.with_gi += 1;
            counts.gi_sum_nanos += u128::from(gi.nanos());
        }
    }

    pub fn has_room_for_a_review(&self) -> bool {
        self.pending.bytes < PENDING_BYTES_MAX
    }

    pub fn pending_task(&self, number: u64) -> Option<&KnownTask> {
        self.pending.tasks.get(&number)
    }

    pub fn task(&self, number: u64) -> Option<&KnownTask> {
        self.pending_task(number).or_else(|| self.settled.tasks.get(&number))
    }

    pub fn stats(&self) -> Stats {
        let mean = |counts: &TierCounts| {
            counts.gi_sum_nanos.checked_div(counts.with_gi.into()).map(|mean| Score::from_nanos(mean as u64))
        };
        Stats {
            total: self.outcomes.values().sum(),
            by_dva_tier: self.tiers.iter().map(|(tier, counts)| (tier.name(), counts.decisions)).collect(),
            avg_gi_by_tier: self.tiers.iter().map(|(tier, counts)| (tier.name(), mean(counts))).collect(),
            by_decision: self.outcomes.iter().map(|(outcome, count)| (outcome.name(), *count)).collect(),
            pending_reviews: self.pending.tasks.len(),
        }
    }

    pub fn pending(&self) -> PendingList {
        let entry = |(number, KnownTask { envelope, decision, .. }): (&u64, &KnownTask)| PendingReview {
            task_id: task_id(*number),
            request: envelope.clone(),
            decision: decision.outcome,
            gi_score: decision.gi(),
            reasons: decision.reasons,
        };
        let tasks = &self.pending.tasks;
        PendingList { total: tasks.len(), pending: tasks.iter().take(LISTED_MAX).map(entry).collect() }
    }

    pub fn inbox(&self, channel: Channel) -> Inbox {
        let Received { total, newest } = &self.inboxes[channel];
        let message = |sent: &Sent| Message {
            task_id: task_id(sent.number),
            text: message(channel, &sent.decision, sent.human),
        };
        Inbox { total: *total, messages: newest.iter().map(message).collect() }
    }
}
