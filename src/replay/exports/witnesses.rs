//! Checks chains against what is held elsewhere: a manifest, the service's info file, or a bare tip.

use super::{ChainFile, Exports};
use crate::error::{Error, Result};
use crate::files;
use crate::ledger::line::{GENESIS, Hash, from_hex};
use crate::replay::finding::{Damage, Finding, Intactness};
use crate::replay::formats::{CIVIC, RESERVE};
use crate::replay::intake::{FoundFile, HashedFile};
use crate::replay::source::Source;
use itertools::Itertools;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

/// A SHA-256 in hex, with or without `sha256:`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Tip(pub Hash);

impl TryFrom<String> for Tip {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        from_hex(text.trim().to_lowercase().trim_start_matches("sha256:").as_bytes())
            .map(Self)
            .ok_or_else(|| Error::new("a hash has 64 hex digits"))
    }
}

#[derive(Deserialize)]
struct ManifestContent {
    total_blocks: u64,
    chain_tip_hash: Tip,
    files: BTreeMap<String, ListedFile>,
    /// The numbers of blocks that were left out of the export.
    #[serde(default)]
    known_gaps: BTreeSet<u64>,
}

#[derive(Deserialize)]
struct ListedFile {
    sha256: Tip,
    block_count: u64,
    range: Option<[u64; 2]>,
}

#[derive(Deserialize)]
struct ChainInfo {
    chain_length: usize,
    latest_hash: Tip,
    genesis_hash: Tip,
}

/// A file that holds no records and only vouches for others, with its content if that can be read.
fn witness<T: serde::de::DeserializeOwned>(
    file: &FoundFile,
    format: &'static str,
) -> Result<(Source, Option<T>)> {
    let mut source = Source::new(&file.name, format, Intactness::Intact);
    source.sha256 = HashedFile::open(file)?.sha256()?;
    let content = files::read_json(&file.path)
        .inspect_err(|error| source.report(Finding::damage(Damage::Unreadable, error.cause()).at(1, None)));
    Ok((source, content.ok()))
}

pub(super) fn block_numbers(first: u64, last: u64) -> String {
    if first == last { format!("block {first}") } else { format!("blocks {first} to {last}") }
}

/// The manifest of a folder of reserve blocks.
pub(crate) struct Manifest {
    file: FoundFile,
    source: Source,
    content: Option<ManifestContent>,
}

impl Manifest {
    pub fn read(file: &FoundFile) -> Result<Self> {
        let (source, content) = witness(file, "reserve_manifest")?;
        Ok(Self { file: file.clone(), source, content })
    }

    pub(super) fn covers(&self, source: &Source) -> bool {
        source.format == RESERVE.name && Path::new(&source.file).parent() == self.file.name.parent()
    }

    pub(super) fn declares(&self, numbers: Range<u64>) -> bool {
        let count = numbers.end - numbers.start;
        self.content.as_ref().is_some_and(|content| content.known_gaps.range(numbers).count() as u64 == count)
    }

    pub fn check(mut self, exports: &Exports, sources: &[Source]) -> Source {
        let Some(content) = self.content.take() else { return self.source };
        let present = exports.files.iter().filter(|file| self.covers(&sources[file.source])).collect_vec();
        let name_of = |file: &ChainFile| {
            Path::new(&sources[file.source].file).file_name().unwrap_or_default().to_string_lossy()
        };
        let mut findings = Vec::new();
        for file in present.iter().filter(|file| !content.files.contains_key(&*name_of(file))) {
            let message = format!("appended data: the manifest does not list {}", sources[file.source].file);
            findings.push(Finding::damage(Damage::Link, message));
        }
        let mut all_match = true;
        for (name, listed) in &content.files {
            let found =
                present.iter().find(|file| name_of(file) == *name).map(|file| (*file, &sources[file.source]));
            all_match &= found.is_some_and(|(_, source)| source.sha256 == const_hex::encode(listed.sha256.0));
            findings.extend(self.check_file(name, listed, found));
        }
        let last = present.iter().filter_map(|file| file.links().next_back()).max_by_key(|link| link.number);
        if last.is_some_and(|last| {
            last.hash != content.chain_tip_hash.0 && (all_match || last.number >= Some(content.total_blocks))
        }) {
            findings.push(Finding::damage(Damage::Hash, "the last block is not the manifest's tip"));
        }
        if all_match
            && present.iter().map(|file| sources[file.source].records).sum::<u64>() != content.total_blocks
        {
            let message = format!(
                "the manifest gives {} blocks in all, which is not what its files hold",
                content.total_blocks
            );
            findings.push(Finding::damage(Damage::Mismatch, message));
        }
        for gap in content.known_gaps.into_iter().collect_vec().chunk_by(|a, b| a + 1 == *b) {
            let message = format!(
                "a gap that the manifest declares: the export leaves out {}",
                block_numbers(gap[0], gap[gap.len() - 1])
            );
            findings.push(Finding::damage(Damage::Link, message).leaving(Intactness::Partial));
        }
        findings.into_iter().for_each(|finding| self.source.report(finding.at(1, None)));
        self.source
    }

    fn check_file(
        &self,
        name: &str,
        listed: &ListedFile,
        found: Option<(&ChainFile, &Source)>,
    ) -> Option<Finding> {
        let Some((file, source)) = found else {
            return Some(Finding::damage(
                Damage::Truncated,
                format!("the manifest lists {name}, which is missing"),
            ));
        };
        let expected = const_hex::encode(listed.sha256.0);
        let range = file.links().filter_map(|link| link.number).minmax().into_option().map(<[_; 2]>::from);
        let was_only_saved_again = || {
            let text = files::read_text(&self.file.path.with_file_name(name));
            text.is_ok_and(|text| files::sha256_hex(text.replace("\r\n", "\n").as_bytes()) == expected)
        };
        Some(if source.sha256 == expected {
            if source.records == listed.block_count && listed.range.is_none_or(|listed| Some(listed) == range)
            {
                return None;
            }
            Finding::damage(
                Damage::Mismatch,
                format!("{name} does not have the count or the range of blocks that the manifest gives"),
            )
        } else if was_only_saved_again() {
            Finding::damage(
                Damage::Mismatch,
                format!("{name} differs from the manifest only in its line ends or its byte-order mark"),
            )
        } else if source.records < listed.block_count {
            Finding::damage(
                Damage::Truncated,
                format!("{name} has {} of its {} blocks", source.records, listed.block_count),
            )
        } else {
            Finding::damage(Damage::Hash, format!("{name} does not have the SHA-256 that the manifest gives"))
        })
    }
}

/// `None` if there is no Civic Ledger export for it to speak of.
pub(crate) fn check_info(file: &FoundFile, exports: &Exports, sources: &[Source]) -> Result<Option<Source>> {
    let civic = exports.of_format(CIVIC.name, sources);
    if civic.is_empty() {
        return Ok(None);
    }
    let (mut own, info) = witness::<ChainInfo>(file, "civic_ledger_info")?;
    let Some(ChainInfo { chain_length, latest_hash, genesis_hash }) = info else { return Ok(Some(own)) };
    let held: hashbrown::HashSet<_> =
        civic.iter().flat_map(|file| file.links()).map(|link| &link.hash).collect();
    let has_a_start = civic.iter().any(|file| file.links().any(|link| link.previous == GENESIS));
    // One page of the newest events is knowingly a part. Several pages were meant to be the whole.
    let finding = if has_a_start && !held.contains(&genesis_hash.0) {
        Finding::damage(Damage::Diverged, "no export starts with the service's first event")
    } else if !held.contains(&latest_hash.0) {
        Finding::damage(
            Damage::Truncated,
            "a cut tail or a rewrite: no export holds the service's latest event",
        )
    } else if (has_a_start || civic.len() > 1) && held.len() < chain_length {
        Finding::damage(
            Damage::Truncated,
            format!("the service has {chain_length} events, and the exports hold {}", held.len()),
        )
    } else {
        return Ok(Some(own));
    };
    own.report(finding.at(1, None));
    Ok(Some(own))
}
