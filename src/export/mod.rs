//! Writes our ledger's decisions in the specification's record shapes.

mod shapes;

pub(crate) use shapes::Shape;

use crate::error::{Error, Result};
use crate::protocol::{CaseSpec, Decision, Verdict};
use crate::replay::Source;
use crate::replay::own::{Context, Entry, Ledger};
use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{SyncSender, sync_channel};

/// A decision joined with its review.
pub(crate) struct Row {
    pub id: String,
    pub record: u64,
    pub run: Option<u64>,
    pub at_ms: Option<u64>,
    pub truth: Option<bool>,
    pub spec: CaseSpec,
    pub decision: Decision,
    pub review: Option<(Verdict, Option<u64>)>,
    awaits_review: bool,
}

impl Row {
    pub fn human(&self) -> Option<Verdict> {
        self.review.map(|(verdict, _)| verdict)
    }

    pub fn case(&self, context: &Context) -> crate::protocol::Case<'_> {
        self.spec.standalone(&context.policy).expect("it was decided as it was read")
    }
}

enum Item {
    Row(Box<Row>),
    Settled { key: u64, review: Option<(Verdict, Option<u64>)> },
}

fn key_of(id: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(id.as_bytes())
}

/// Rows in ledger order, each held back until its review is known.
#[derive(Default)]
struct Window {
    rows: VecDeque<Row>,
    /// How many rows have left the front.
    gone: usize,
    awaiting: HashMap<u64, usize>,
    run: Option<u64>,
    /// Rows before this one belong to runs that have ended.
    settled: usize,
}

impl Window {
    fn take(&mut self, item: Item) {
        match item {
            Item::Row(row) => {
                let index = self.gone + self.rows.len();
                if std::mem::replace(&mut self.run, row.run) != row.run {
                    self.awaiting.clear();
                    self.settled = index;
                }
                if row.awaits_review {
                    self.awaiting.insert(key_of(&row.id), index);
                }
                self.rows.push_back(*row);
            }
            Item::Settled { key, review } => {
                if let Some(row) = self
                    .awaiting
                    .remove(&key)
                    .and_then(|index| self.rows.get_mut(index.checked_sub(self.gone)?))
                {
                    (row.review, row.awaits_review) = (review, false);
                }
            }
        }
    }

    fn ready(&mut self, least: usize, is_last: bool) -> Vec<Row> {
        let ended = self.settled.saturating_sub(self.gone);
        let open = self.rows.range(ended..).position(|row| row.awaits_review && !is_last);
        let count = open.map_or(self.rows.len(), |open| ended + open);
        let count = if count >= least || is_last { count } else { 0 };
        self.gone += count;
        self.rows.drain(..count).collect()
    }
}

/// Audits the ledger while handing its rows to `sink`. The caller must discard them if the audit finds anything.
pub(crate) fn rows(
    ledger: &Ledger,
    batch_rows: usize,
    mut sink: impl FnMut(&Context, &[Row]) -> Result<()> + Send,
) -> Result<Source> {
    let context = ledger.context.as_ref().map_err(Error::new)?;
    let reviews_follow_at_once = context.header.healthy.is_none();
    let extract = |record, entry: &Entry| {
        Some(match entry {
            Entry::Decided(found) => Item::Row(Box::new(Row {
                id: found.id_text(),
                record,
                run: found.run,
                at_ms: found.at_ms,
                truth: found.truth,
                spec: found.spec.clone(),
                decision: *found.decision,
                review: None,
                awaits_review: !found.decision.is_approved(),
            })),
            Entry::Reviewed { id, at_ms, signoff } => Item::Settled {
                key: key_of(&crate::replay::own::id_text(id)),
                review: Some((signoff.verdict, *at_ms)),
            },
            Entry::Unanswered { id } => {
                Item::Settled { key: key_of(&crate::replay::own::id_text(id)), review: None }
            }
            Entry::Undelivered { .. } | Entry::Halted | Entry::Resumed => return None,
        })
    };
    let audit = |ready: SyncSender<Vec<Row>>| {
        let send = |rows| ready.send(rows).map_err(|_| Error::new("the export has stopped"));
        let mut window = Window::default();
        let source = ledger.audit(extract, |items| {
            items.into_iter().for_each(|item| window.take(item));
            if reviews_follow_at_once {
                window.awaiting.retain(|_, index| *index + 1 == window.gone + window.rows.len());
                window.settled = (window.gone + window.rows.len()).saturating_sub(1);
            }
            Some(window.ready(batch_rows, false)).filter(|rows| !rows.is_empty()).map_or(Ok(()), send)
        })?;
        send(window.ready(0, true)).map(|()| source)
    };
    // The audit goes on while earlier rows are written.
    let (ready, batches) = sync_channel(1);
    std::thread::scope(|scope| {
        let auditor = scope.spawn(|| audit(ready));
        batches.into_iter().try_for_each(|rows| sink(context, &rows))?;
        auditor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
