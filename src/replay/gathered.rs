//! What was found in each file, and the checks that need all of them.

use super::audit::ShownRecord;
use super::exports::{Exports, Manifest, check_info};
use super::finding::{Damage, Finding};
use super::intake::FoundFile;
use super::own::{self, Ledger};
use super::source::{SharedHistory, Skipped, Source};
use crate::error::{Error, Result};
use itertools::Itertools;
use std::collections::HashSet;
use std::path::Path;

#[derive(Default)]
pub(super) struct Gathered {
    pub sources: Vec<Source>,
    pub skipped: Vec<Skipped>,
    pub exports: Exports,
    /// Each with its index among the sources.
    pub ledgers: Vec<(usize, Ledger)>,
    pub manifests: Vec<Manifest>,
    pub chain_infos: Vec<FoundFile>,
}

impl Gathered {
    pub fn check_across_files(&mut self) -> Result<Vec<SharedHistory>> {
        let mut comparisons = self.exports.check(&self.manifests, &mut self.sources);
        comparisons.extend(own::compare(&self.ledgers, &mut self.sources)?);
        for manifest in std::mem::take(&mut self.manifests) {
            self.sources.push(manifest.check(&self.exports, &self.sources));
        }
        for file in &self.chain_infos {
            match check_info(file, &self.exports, &self.sources)? {
                Some(source) => self.sources.push(source),
                None => self.skipped.push(Skipped {
                    file: file.label(),
                    why: "it describes a Civic Ledger, and no export of one was given",
                }),
            }
        }
        Ok(comparisons.into_iter().unique().collect())
    }

    pub fn has_witness(&self, path: &Path) -> bool {
        let is_it = |file: &str| same_file::is_same_file(file, path).unwrap_or(false);
        self.sources.iter().any(|source| source.records == 0 && is_it(&source.file))
    }

    pub fn report_missing_tip(&mut self, tip: &[u8; 32]) -> Result<()> {
        let last = self.sources.iter_mut().rfind(|source| source.tip.is_some() && !source.is_continued);
        let last = last.ok_or_else(|| Error::new("--tip needs a ledger that has a chain"))?;
        let message =
            format!("a cut tail or a rewrite: no record has the tip's hash {}", const_hex::encode(tip));
        last.report(Finding::damage(Damage::Truncated, message).at(last.records, None));
        Ok(())
    }

    pub fn finish(&mut self, first_path: &Path) -> Result<()> {
        let parts: HashSet<_> = self.sources.iter().flat_map(|source| source.parts.keys()).collect();
        self.skipped.retain(|skipped| !parts.contains(&skipped.file));
        if self.sources.iter().all(|source| source.records == 0 && source.findings.is_empty()) {
            let why = match (self.sources.first(), self.skipped.first()) {
                (Some(source), _) => format!("{} has no records", source.file),
                (None, Some(skipped)) => format!("of {}, {}", skipped.file, skipped.why),
                (None, None) => "there are no files".into(),
            };
            return Err(Error::new(format!("no ledger was found: {why}")).in_file(first_path));
        }
        self.sources.iter_mut().for_each(|source| source.findings.sort_by_key(|finding| finding.record));
        Ok(())
    }

    pub fn show(
        &self,
        record: u64,
        mut decision: Option<own::ShownDecision>,
        explains: bool,
    ) -> Result<ShownRecord> {
        let [source] = &self.sources[..] else { return Err(Error::new("--record needs exactly one file")) };
        if !(1..=source.records).contains(&record) {
            return Err(Error::new(format!("there is no record {record}: it has {}", source.records))
                .in_file(&source.file));
        }
        decision.iter_mut().filter(|_| !explains).for_each(|shown| shown.notes.clear());
        Ok(ShownRecord { record, decision })
    }
}
