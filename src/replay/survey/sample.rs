//! A random sample of approvals, for a person to label.
//!
//! Each approval gets a seeded hash of what it says, and the lowest hashes win. So the sample does not
//! depend on the order of files or rows, and a copy of a decision gets no second chance.

use super::LoggedDecision;
use std::collections::BTreeMap;

pub(crate) struct ApprovalSampler {
    size: usize,
    seed: u64,
    approvals: u64,
    lowest: BTreeMap<u128, (LoggedDecision, String)>,
}

#[derive(serde::Serialize)]
pub(crate) struct ApprovalSample {
    pub seed: String,
    /// How many there were to draw from.
    pub approvals: u64,
    pub size: usize,
    /// Each with its file, oldest first.
    #[serde(skip)]
    pub rows: Vec<(LoggedDecision, String)>,
}

impl ApprovalSampler {
    pub fn new(size: usize, seed: u64) -> Self {
        Self { size, seed, approvals: 0, lowest: BTreeMap::new() }
    }

    pub fn offer(&mut self, file: &str, decision: LoggedDecision) {
        if decision.approved != Some(true) {
            return;
        }
        self.approvals += 1;
        let content = match &decision.id {
            Some(id) => serde_json::json!([id, decision.time_ms, decision.gi]),
            None => serde_json::json!([decision.record, decision.time_ms, decision.gi, decision.domain]),
        };
        let rank = xxhash_rust::xxh3::xxh3_128_with_seed(content.to_string().as_bytes(), self.seed);
        if self.lowest.len() < self.size || self.lowest.last_key_value().is_some_and(|(last, _)| rank < *last)
        {
            self.lowest.entry(rank).or_insert_with(|| (decision, file.into()));
            if self.lowest.len() > self.size {
                self.lowest.pop_last();
            }
        }
    }

    pub fn finish(self) -> ApprovalSample {
        let mut rows: Vec<_> = self.lowest.into_values().collect();
        rows.sort();
        ApprovalSample { seed: self.seed.to_string(), approvals: self.approvals, size: rows.len(), rows }
    }
}
