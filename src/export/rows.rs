//! Turns a ledger into rows, each held back until nothing more can happen to its decision.

use crate::error::Result;
use crate::ledger::Author;
use crate::replay::Source;
use crate::replay::own::{Context, Entry, Ledger, LifeStep};
use crate::report::decisions::{DecisionRow, RecordedReview};
use std::collections::VecDeque;

/// Rows, each with the number of its decision's record.
pub(super) type NumberedRows = Vec<(u64, Box<DecisionRow>)>;

enum Extracted {
    Decision(Box<DecisionRow>),
    Review(Box<RecordedReview>),
    Silence,
}

struct OpenRows {
    author: Author,
    rows: VecDeque<(u64, Box<DecisionRow>)>,
    /// How many rows at the front are known to be final.
    settled: usize,
}

impl OpenRows {
    fn take(&mut self, LifeStep { decision_record, life, value }: LifeStep<Extracted>) {
        let review = match value {
            Extracted::Decision(mut row) => {
                // No review reaches back past the start of a run, or past a case that stands alone.
                if self.author == Author::Decide
                    || self.rows.back().is_some_and(|(_, last)| last.run != row.run)
                {
                    self.settled = self.rows.len();
                }
                row.life = life;
                return self.rows.push_back((decision_record, row));
            }
            Extracted::Review(review) => Some(review),
            Extracted::Silence => None,
        };
        if let Ok(index) = self.rows.binary_search_by_key(&decision_record, |(record, _)| *record) {
            let (_, row) = &mut self.rows[index];
            (row.life, row.review) = (life, review);
        }
    }

    fn next_batch(&mut self, size: usize) -> Option<NumberedRows> {
        while self.rows.get(self.settled).is_some_and(|(_, row)| self.is_final(row)) {
            self.settled += 1;
        }
        self.settled = self.settled.checked_sub(size)?;
        Some(self.rows.drain(..size).collect())
    }

    fn is_final(&self, row: &DecisionRow) -> bool {
        let is_served = matches!(self.author, Author::Server | Author::ServerWithoutHalts);
        // A server takes no verdict on a decision that it does not list for review.
        !row.life.is_held() || row.life.silence().is_some() || is_served && !row.decision.awaits_review()
    }
}

/// Audits the ledger while handing its rows to `sink`. The caller must discard them if the audit finds anything.
pub(super) fn read(
    ledger: &Ledger,
    context: &Context,
    batch_size: usize,
    mut sink: impl FnMut(NumberedRows) -> Result<()> + Send,
) -> Result<Source> {
    let extract = |_, entry: &Entry| {
        Some(match entry {
            Entry::Decided(found) => {
                let mut row =
                    Box::new(DecisionRow::new(&context.policy, found.id_text(), found.case, found.decision));
                (row.run, row.at_ms, row.truth) = (found.run, found.at_ms, found.truth);
                row.requester = found.requester.map(Into::into);
                Extracted::Decision(row)
            }
            Entry::Reviewed { at_ms, signoff, .. } => {
                Extracted::Review(Box::new(RecordedReview { signoff: (*signoff).clone(), at_ms: *at_ms }))
            }
            Entry::Unanswered => Extracted::Silence,
        })
    };
    let mut open = OpenRows { author: context.header.author(), rows: VecDeque::new(), settled: 0 };
    let (source, _) = ledger.follow_lives(extract, |steps| {
        steps.into_iter().for_each(|step| open.take(step));
        std::iter::from_fn(|| open.next_batch(batch_size)).try_for_each(&mut sink)
    })?;
    while !open.rows.is_empty() {
        sink(open.rows.drain(..batch_size.min(open.rows.len())).collect())?;
    }
    Ok(source)
}
