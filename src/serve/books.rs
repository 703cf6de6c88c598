//! What the server remembers, and the rule that the ledger has it first.

use super::shapes::*;
use crate::error::{Error, Result};
use crate::ledger::{Batch, Writer};
use crate::protocol::*;
use enum_map::EnumMap;
use enumset::EnumSet;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use tokio::sync::oneshot;

const LISTED_MAX: usize = 1000;
const PENDING_BYTES_MAX: usize = 256 << 20;

pub(super) fn task_id(number: u64) -> String {
    ["memt_", itoa::Buffer::new().format(number)].concat()
}

pub(super) struct Pending {
    pub ask: Ask,
    pub decision: Decision,
    pub attempt: u32,
}

impl Pending {
    fn bytes(&self) -> usize {
        let optional =
            [&self.ask.domain, &self.ask.user_id].into_iter().flatten().map(String::len).sum::<usize>();
        2 * size_of::<Self>()
            + self.ask.prompt.0.len()
            + optional
            + self.ask.allowed_tools.as_ref().map_or(0, Vec::len)
    }
}

#[derive(Default)]
pub(super) struct Books {
    /// Decisions, those with a GI, and the sum of that.
    tiers: EnumMap<Tier, (u64, u64, u128)>,
    outcomes: EnumMap<Outcome, u64>,
    pending: BTreeMap<u64, Pending>,
    pending_bytes: usize,
    dropped: u64,
    /// How many each channel has received, and the newest of them.
    inboxes: EnumMap<Channel, (u64, VecDeque<Sent>)>,
}

/// A task's number, its decision, and the verdict that released it.
type Sent = (u64, Decision, Option<Verdict>);

impl Books {
    pub fn count(&mut self, decision: &Decision) {
        self.outcomes[decision.outcome] += 1;
        if let Some(tier) = decision.tier {
            let (decisions, scored, sum) = self.tiers[tier];
            self.tiers[tier] = (
                decisions + 1,
                scored + u64::from(decision.scoring.is_some()),
                sum + u128::from(decision.gi().unwrap_or_default().nanos()),
            );
        }
    }

    pub fn send(
        &mut self,
        channels: EnumSet<Channel>,
        number: u64,
        decision: &Decision,
        human: Option<Verdict>,
    ) {
        for channel in channels {
            let (total, newest) = &mut self.inboxes[channel];
            *total += 1;
            newest.push_back((number, *decision, human));
            newest.drain(..newest.len().saturating_sub(LISTED_MAX));
        }
    }

    pub fn hold(&mut self, number: u64, pending: Pending) {
        self.pending_bytes += pending.bytes();
        self.pending.insert(number, pending);
        while self.pending_bytes > PENDING_BYTES_MAX
            && let Some((_, oldest)) = self.pending.pop_first()
        {
            (self.pending_bytes, self.dropped) = (self.pending_bytes - oldest.bytes(), self.dropped + 1);
        }
    }

    pub fn peek(&self, number: u64) -> Option<&Pending> {
        self.pending.get(&number)
    }

    pub fn take(&mut self, number: u64) -> Option<Pending> {
        self.pending.remove(&number).inspect(|pending| self.pending_bytes -= pending.bytes())
    }

    pub fn stats(&self) -> Stats {
        let mean = |(_, scored, sum): &(u64, u64, u128)| {
            sum.checked_div((*scored).into()).map(|mean| Score::from_nanos(mean as u64))
        };
        Stats {
            total: self.outcomes.values().sum(),
            by_dva_tier: self.tiers.iter().map(|(tier, counts)| (tier.name(), counts.0)).collect(),
            avg_gi_by_tier: self.tiers.iter().map(|(tier, counts)| (tier.name(), mean(counts))).collect(),
            by_decision: self.outcomes.iter().map(|(outcome, count)| (outcome.name(), *count)).collect(),
            pending_reviews: self.pending.len(),
            dropped_reviews: self.dropped,
        }
    }

    pub fn pending(&self) -> PendingList {
        let entry = |(number, Pending { ask, decision, .. }): (&u64, &Pending)| PendingReview {
            task_id: task_id(*number),
            request: ask.clone(),
            decision: decision.outcome,
            gi_score: decision.gi(),
            reasons: decision.reasons,
        };
        PendingList {
            total: self.pending.len(),
            pending: self.pending.iter().take(LISTED_MAX).map(entry).collect(),
        }
    }

    pub fn inbox(&self, channel: Channel) -> Inbox {
        let (total, newest) = &self.inboxes[channel];
        let message = |(number, decision, human): &(u64, Decision, _)| Message {
            task_id: task_id(*number),
            text: crate::trace::channels::message(channel, decision, *human),
        };
        Inbox { total: *total, messages: newest.iter().map(message).collect() }
    }
}

type Effect = Box<dyn FnOnce(&mut Books) + Send>;

enum Order {
    Record(Batch, Effect, oneshot::Sender<Result<()>>),
    Seal(oneshot::Sender<Result<()>>),
}

/// Keeps the books and the ledger in step.
pub(super) struct Clerk {
    books: Arc<Mutex<Books>>,
    ledger: Option<mpsc::Sender<Order>>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Clerk {
    pub fn new(writer: Option<Writer>) -> Self {
        let books = Arc::<Mutex<Books>>::default();
        let ledger = writer.map(|writer| {
            let (books, (sender, orders)) = (books.clone(), mpsc::channel());
            std::thread::spawn(move || keep_ledger(writer, &books, &orders));
            sender
        });
        Self { books, ledger }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        lock(&self.books)
    }

    /// The records to write, if there is a ledger to take them.
    pub fn draft(&self, write: impl FnOnce(&mut Batch)) -> Batch {
        let mut batch = Batch::default();
        self.ledger.iter().zip([write]).for_each(|(_, write)| write(&mut batch));
        batch
    }

    /// Applies the effect once the records are on the disk, even if the client has gone by then.
    pub async fn commit(&self, batch: Batch, effect: impl FnOnce(&mut Books) + Send + 'static) -> Result<()> {
        match &self.ledger {
            Some(ledger) => send(ledger, |done| Order::Record(batch, Box::new(effect), done)).await,
            None => {
                effect(&mut self.books());
                Ok(())
            }
        }
    }

    pub async fn seal(&self) -> Result<()> {
        if let Some(ledger) = &self.ledger { send(ledger, Order::Seal).await } else { Ok(()) }
    }
}

async fn send(
    ledger: &mpsc::Sender<Order>,
    order: impl FnOnce(oneshot::Sender<Result<()>>) -> Order,
) -> Result<()> {
    let (done, outcome) = oneshot::channel();
    drop(ledger.send(order(done)));
    outcome.await.unwrap_or_else(|_| Err(Error::new("the ledger is closed")))
}

/// Everything that arrives during one sync shares the next. After a failed write nothing more is taken,
/// as the chain on the disk is no longer the one in memory.
fn keep_ledger(mut writer: Writer, books: &Mutex<Books>, orders: &mpsc::Receiver<Order>) {
    let mut health = Ok(());
    while let Ok(first) = orders.recv() {
        let (mut waiting, mut seal) = (Vec::new(), None);
        for order in [first].into_iter().chain(orders.try_iter().take(4096)) {
            match order {
                Order::Record(batch, effect, done) => {
                    health = health.and_then(|()| writer.append(&batch));
                    waiting.push((effect, done));
                }
                Order::Seal(done) => seal = Some(done),
            }
        }
        health = health
            .and_then(|()| seal.iter().try_for_each(|_| writer.seal().map(drop)))
            .and_then(|()| writer.sync());
        for (effect, done) in waiting {
            drop(done.send(health.clone().map(|()| effect(&mut lock(books)))));
        }
        if let Some(done) = seal {
            return drop(done.send(health));
        }
    }
}
