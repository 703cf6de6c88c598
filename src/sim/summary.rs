//! Counts and a digest over every decision of a simulation.

use super::task::{Event, Listener, Task, TaskId, engine_calls};
use super::{Merge, merge_fields};
use crate::life::Life;
use crate::protocol::*;
use crate::scenario::Scenario;
use enum_map::EnumMap;
use enumset::{EnumSet, EnumSetType};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// How often each member of a set of up to 16 occurred. Counting by the byte takes no branches.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SetCounts([Vec<u64>; 2]);

impl Default for SetCounts {
    fn default() -> Self {
        Self([vec![0; 256], vec![0; 256]])
    }
}

impl SetCounts {
    #[inline]
    pub fn add<T: EnumSetType>(&mut self, set: EnumSet<T>) {
        self.0
            .iter_mut()
            .zip(set.as_u16_truncated().to_le_bytes())
            .for_each(|(counts, byte)| counts[usize::from(byte)] += 1);
    }

    /// The members that occurred.
    pub fn by_member<T: Name + Ord>(&self) -> BTreeMap<T, u64> {
        let count = |bit: usize| {
            (self.0[bit / 8].iter().enumerate())
                .filter(|(byte, _)| byte >> (bit % 8) & 1 == 1)
                .map(|(_, count)| count)
                .sum()
        };
        T::ALL
            .iter()
            .enumerate()
            .map(|(bit, member)| (*member, count(bit)))
            .filter(|(_, count)| *count > 0)
            .collect()
    }
}

impl Merge for SetCounts {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }
}

/// The sum of every decision's own hash, which is the same in whatever order they are added.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Digest(u64);

impl Merge for Digest {
    #[inline]
    fn merge(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }
}

impl Digest {
    #[inline(always)]
    fn of(task: &Task, decision: &Decision) -> Self {
        let pair = |high: Score, low: Score| high.nanos() << 32 | low.nanos();
        let Decision { outcome, action, reasons, flags, destinations, notifies, .. } = *decision;
        // The outcome says which stages were reached, so one that was not needs no mark of its own.
        let (mut numbers, mut mii, mut names) = ([0; 2], Score::ZERO, [0; 4]);
        if let (Some(route), Some(tier), Some(integrity)) =
            (decision.route, decision.tier, decision.integrity)
        {
            mii = integrity.mii;
            names[0] = route.tier as u8 | (tier as u8) << 2 | (integrity.band as u8) << 4;
            names[1] = decision.confidence.map_or(0, |confidence| confidence as u8);
        }
        if let Some(Scoring { primary, consensus, gi, threshold }) = decision.scoring {
            numbers = [pair(consensus, gi), pair(threshold, Score::ZERO)];
            names[2] = primary as u8;
            names[3] =
                decision.safe_stop.map_or(u8::MAX, |stop| stop.trigger as u8 | (stop.action as u8) << 4);
        }
        let sets = reasons.as_u64_truncated() << 16
            | flags.as_u64_truncated() << 8
            | destinations.as_u64_truncated() << 2
            | u64::from(notifies) << 1
            | u64::from(task.id.is_rerun);
        let words = [
            numbers[0],
            numbers[1] | mii.nanos(),
            u64::from(u32::from_le_bytes(names)) << 32 | sets,
            // A simulation has under 2^40 runs, of under 2^17 steps.
            task.id.run << 24 | u64::from(task.id.step) << 7 | (action as u64) << 4 | outcome as u64,
        ];
        Self(xxhash_rust::xxh3::xxh3_64(words.map(u64::to_le_bytes).as_flattened()))
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// By effective tier, and last for none; then by outcome; then wrong and right.
    counts: [EnumMap<Outcome, [u64; 2]>; 5],
    reasons: SetCounts,
    digest: Digest,
    backoff_ms: u64,
    latency_ms: u64,
    engine_calls: u64,
    reruns: u64,
    /// Not released, released though wrong, and released and right.
    reviews: [u64; 3],
    review_wait_ms: u64,
    unanswered: u64,
    ledger_failures: u64,
}

merge_fields!(Tally: counts, reasons, digest, latency_ms, engine_calls, reruns, reviews, review_wait_ms, unanswered, ledger_failures);

impl Listener<'_> for Tally {
    #[inline(always)]
    fn decided(&mut self, task: &Task, _: State, decision: &Decision) {
        self.digest.merge(Digest::of(task, decision));
        if task.id.is_rerun {
            return self.reruns += 1;
        }
        self.counts[decision.tier.map_or(4, |tier| tier as usize)][decision.outcome]
            [usize::from(task.right)] += 1;
        self.reasons.add(decision.reasons);
        self.latency_ms += task.took_ms(decision, self.backoff_ms);
        self.engine_calls += engine_calls(decision);
    }

    #[inline]
    fn event(&mut self, _: u64, event: Event) {
        match event {
            Event::Reviewed { waited_ms, .. } => {
                self.review_wait_ms = self.review_wait_ms.wrapping_add(waited_ms);
            }
            Event::Unanswered(..) => self.unanswered += 1,
            Event::LedgerFailed(_) => self.ledger_failures += 1,
            _ => {}
        }
    }

    #[inline(always)]
    fn lived(&mut self, _: TaskId, right: bool, life: &Life) {
        if life.verdict().is_some() {
            self.reviews[usize::from(life.is_released()) + usize::from(life.is_released() & right)] += 1;
        }
    }
}

/// What a simulation came to. Reruns count in `reruns` and the digest only.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Tasks decided.
    pub decisions: u64,
    /// 64 bits, in hex, that change if any decision does.
    pub digest: String,
    /// By effective tier. A refused request has none.
    pub tiers: BTreeMap<Tier, TierSummary>,
    /// How often each decision was made.
    pub outcomes: BTreeMap<Outcome, u64>,
    /// How often each reason was given.
    pub reasons: BTreeMap<Reason, u64>,
    /// Held decisions that the reviewer answered.
    pub reviewed: u64,
    /// Those that the reviewer released.
    pub released_by_review: u64,
    /// Those among them that were wrong.
    pub wrong_released_by_review: u64,
    /// Held decisions that got no answer.
    pub unanswered: u64,
    /// Further attempts that the reviewer asked for.
    pub reruns: u64,
    /// Writes that the mock ledger refused.
    pub ledger_failures: u64,
    /// Engine calls in all.
    pub engine_calls: u64,
    /// The mean virtual time to a decision.
    pub mean_latency_ms: u64,
    /// The mean virtual time from a decision to its review.
    pub mean_review_wait_ms: u64,
}

/// One tier's decisions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TierSummary {
    /// Tasks decided at this tier.
    pub decisions: u64,
    /// Those released with no human.
    pub approved: u64,
    /// Those among them that were wrong.
    pub wrong_approved: u64,
}

impl Tally {
    pub fn new(scenario: &Scenario) -> Self {
        Self { backoff_ms: scenario.spec.mocks.retry_backoff.0, ..Self::default() }
    }

    pub fn summary(&self) -> Summary {
        let tier = |tier: Tier| {
            let (counts, [wrong, right]) =
                (&self.counts[tier as usize], self.counts[tier as usize][Outcome::Ok]);
            TierSummary {
                decisions: counts.values().flatten().sum(),
                approved: wrong + right,
                wrong_approved: wrong,
            }
        };
        let made =
            |outcome: &Outcome| (*outcome, self.counts.iter().flat_map(|counts| counts[*outcome]).sum());
        let outcomes: BTreeMap<_, u64> = Outcome::ALL.iter().map(made).collect();
        let (decisions, reviewed) = (outcomes.values().sum(), self.reviews.iter().sum());
        Summary {
            decisions,
            digest: format!("{:016x}", self.digest.0),
            tiers: Tier::ALL.iter().map(|name| (*name, tier(*name))).collect(),
            outcomes,
            reasons: self.reasons.by_member(),
            reviewed,
            released_by_review: self.reviews[1] + self.reviews[2],
            wrong_released_by_review: self.reviews[1],
            unanswered: self.unanswered,
            reruns: self.reruns,
            ledger_failures: self.ledger_failures,
            engine_calls: self.engine_calls,
            mean_latency_ms: self.latency_ms / u64::max(decisions, 1),
            mean_review_wait_ms: self.review_wait_ms / u64::max(reviewed, 1),
        }
    }
}
