//! Checks chains against what is held elsewhere: a manifest, the service's info file, or a bare tip.

use super::copies::Export;
use super::finding::{Damage, Finding};
use super::formats::{CIVIC, RESERVE};
use super::source::{Conformance, Intactness, Source};
use crate::error::{Error, InFile, Result};
use crate::files;
use crate::ledger::line::{GENESIS, Hash, from_hex};
use serde::Deserialize;
use std::collections::{BTreeMap, HashSet};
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
struct Manifest {
    total_blocks: u64,
    chain_tip_hash: Tip,
    files: BTreeMap<String, Listed>,
}

#[derive(Deserialize)]
struct Listed {
    sha256: Tip,
    block_count: u64,
}

#[derive(Deserialize)]
struct ChainInfo {
    chain_length: usize,
    latest_hash: Tip,
    genesis_hash: Tip,
}

/// A file that holds no records and only vouches for others, with its content if that can be read.
fn witness<T: serde::de::DeserializeOwned>(path: &Path, format: &'static str) -> Result<(Source, Option<T>)> {
    let mut source = Source::new(path, format, Intactness::Intact);
    (source.sha256, source.conformance) =
        (files::sha256_hex(&std::fs::read(path).in_file(path)?), Conformance::Unverifiable);
    let content = files::read_json(path)
        .inspect_err(|error| source.report(Finding::damage(Damage::Unreadable, error.cause()).at(1, None)));
    Ok((source, content.ok()))
}

pub(super) fn check_manifest(path: &Path, exports: &[Export], sources: &mut Vec<Source>) -> Result<()> {
    let (mut own, manifest) = witness::<Manifest>(path, "reserve_manifest")?;
    let beside = |export: &&Export| {
        export.format == RESERVE.name
            && export.sources().any(|source| Path::new(&sources[source].file).parent() == path.parent())
    };
    let export = exports.iter().find(beside);
    let present: Vec<_> = export.iter().flat_map(|export| export.sources()).collect();
    let name_of = |source: &Source| {
        Path::new(&source.file).file_name().unwrap_or_default().to_string_lossy().into_owned()
    };
    let mut fault = |kind, message: String| own.report(Finding::damage(kind, message).at(1, None));
    if let Some(Manifest { total_blocks, chain_tip_hash, files: listed }) = manifest {
        for source in present
            .iter()
            .map(|source| &sources[*source])
            .filter(|source| !listed.contains_key(&name_of(source)))
        {
            fault(Damage::Link, format!("appended data: the manifest does not list {}", source.file));
        }
        let mut all_match = true;
        for (name, Listed { sha256, block_count }) in &listed {
            let expected = const_hex::encode(sha256.0);
            let found =
                present.iter().map(|source| &sources[*source]).find(|source| name_of(source) == *name);
            all_match &= found.is_some_and(|source| source.sha256 == expected);
            match found {
                None => fault(Damage::Truncated, format!("the manifest lists {name}, which is missing")),
                Some(source) if source.sha256 == expected => {}
                Some(source)
                    if files::read_text(source.file.as_ref()).is_ok_and(|text| {
                        files::sha256_hex(text.replace("\r\n", "\n").as_bytes()) == expected
                    }) =>
                {
                    fault(
                        Damage::Mismatch,
                        format!(
                            "{name} differs from the manifest only in its line ends or its byte-order mark"
                        ),
                    );
                }
                Some(source) if source.records < *block_count => fault(
                    Damage::Truncated,
                    format!("{name} has {} of its {block_count} blocks", source.records),
                ),
                Some(_) => {
                    fault(Damage::Hash, format!("{name} does not have the SHA-256 that the manifest gives"))
                }
            }
        }
        let last = export.and_then(|export| export.links().next_back());
        if last.is_some_and(|last| {
            last.hash != chain_tip_hash.0 && (all_match || last.number >= Some(total_blocks))
        }) {
            fault(Damage::Hash, "the last block is not the manifest's tip".into());
        }
        if all_match && present.iter().map(|source| sources[*source].records).sum::<u64>() != total_blocks {
            fault(
                Damage::Mismatch,
                format!("the manifest gives {total_blocks} blocks in all, which is not what its files hold"),
            );
        }
    }
    sources.push(own);
    Ok(())
}

/// Returns false if there is no Civic Ledger export for it to speak of.
pub(super) fn check_info(path: &Path, exports: &[Export], sources: &mut Vec<Source>) -> Result<bool> {
    let civic: Vec<_> = exports.iter().filter(|export| export.format == CIVIC.name).collect();
    if civic.is_empty() {
        return Ok(false);
    }
    let (mut own, info) = witness::<ChainInfo>(path, "civic_ledger_info")?;
    if let Some(ChainInfo { chain_length, latest_hash, genesis_hash }) = info {
        let held = |hash: &Tip| civic.iter().any(|export| export.holds(&hash.0));
        let events = || {
            civic.iter().flat_map(|export| export.links()).map(|link| link.hash).collect::<HashSet<_>>().len()
        };
        let has_a_start = civic.iter().any(|export| export.links().any(|link| link.previous == GENESIS));
        let fault = if has_a_start && !held(&genesis_hash) {
            Some((Damage::Diverged, "no export starts with the service's first event".into()))
        } else if !held(&latest_hash) {
            Some((
                Damage::Truncated,
                "a cut tail or a rewrite: no export holds the service's latest event".into(),
            ))
        } else {
            (has_a_start && events() < chain_length).then(|| {
                (
                    Damage::Truncated,
                    format!("the service has {chain_length} events, and the exports hold {}", events()),
                )
            })
        };
        fault
            .into_iter()
            .for_each(|(kind, message): (_, String)| own.report(Finding::damage(kind, message).at(1, None)));
    }
    sources.push(own);
    Ok(true)
}
