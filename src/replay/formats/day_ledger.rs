//! A day ledger: one Merkle root over a day's seed, echoes and seal, which lie in files beside it.
//! The service's export of a day holds all four under `files`.

use super::python_json::{PythonWriter, Style};
use crate::files::{self, sha256_hex};
use crate::replay::finding::{Damage, Finding, Intactness};
use crate::replay::source::Source;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::path::Path;

pub(crate) const NAME: &str = "day_ledger";
const CANNOT_PROVE: &str = "A day ledger has no key and no link to other days: it cannot prove who wrote it, or that no day was deleted or sealed again.";

pub(crate) fn recognises(document: &Value) -> bool {
    // An early seal quotes its day's root, and is no ledger.
    let is_ledger = |value: &Value| {
        value.get("day_root").is_some() && value.get("links").is_some() && value["type"] != "seal"
    };
    is_ledger(document) || document["files"].as_object().is_some_and(|files| files.values().any(is_ledger))
}

#[derive(Deserialize)]
struct DayLedger {
    date: Option<String>,
    day_root: String,
    counts: Option<DayCounts>,
    links: DayLinks,
}

#[derive(Deserialize)]
struct DayCounts {
    sweeps: usize,
}

#[derive(Deserialize)]
struct DayLinks {
    seed: String,
    echo: String,
    seal: String,
}

#[derive(Deserialize)]
struct DayExport {
    files: BTreeMap<String, Box<RawValue>>,
}

/// `path` is where the ledger can be read, and `name` is what to call it. Also gives its date.
pub(crate) fn audit(path: &Path, name: &Path) -> crate::Result<(Source, Option<i64>)> {
    let mut source = Source::new(name, NAME, Intactness::Intact);
    source.records = 1;
    source.cannot_prove.insert(CANNOT_PROVE);
    let text = files::read_text(path)?;
    let inside = serde_json::from_str::<DayExport>(&text).ok().map(|export| export.files);
    let held = inside.iter().flatten().find_map(|(_, file)| serde_json::from_str(file.get()).ok());
    let ledger: DayLedger = match held.map_or_else(|| serde_json::from_str(&text), Ok) {
        Ok(ledger) => ledger,
        Err(error) => {
            source.report(Finding::damage(Damage::Unreadable, error).at(1, None));
            return Ok((source, None));
        }
    };
    let mut parts = BTreeMap::new();
    let finding = ledger.check(|link| {
        if let Some(inside) = &inside {
            return inside
                .get(link)
                .map(|file| Ok(file.get().into()))
                .filter(|text| *text != Ok("null".into()));
        }
        // A link names a file beside the ledger, and never leads anywhere else.
        let beside =
            Some(path.with_file_name(Path::new(link).file_name()?)).filter(|beside| beside.is_file())?;
        let text = files::read_text(&beside).map_err(|error| error.cause().to_owned());
        if let (Ok(_), Ok(bytes)) = (&text, std::fs::read(&beside)) {
            parts.insert(name.with_file_name(beside.file_name()?).display().to_string(), sha256_hex(&bytes));
        }
        Some(text)
    });
    source.parts = parts;
    match finding {
        Ok(()) => {
            source.hashes.count(Some(true));
            source.weaken(Intactness::RecordsOnly);
        }
        Err(finding) => {
            source.hashes.count((finding.leaves == Intactness::Broken).then_some(false));
            source.report(finding.at(1, ledger.date.as_deref()));
        }
    }
    Ok((source, ledger.date.as_deref().and_then(crate::replay::times::iso_ms)))
}

impl DayLedger {
    /// `open` gives a linked file's text, or why it cannot be read, or `None` if it is missing.
    #[expect(clippy::result_large_err, reason = "it is called once for a file")]
    fn check(&self, mut open: impl FnMut(&str) -> Option<Result<String, String>>) -> Result<(), Finding> {
        let sealed_echoes = self.counts.as_ref().map(|counts| counts.sweeps);
        let DayLinks { seed, echo, seal } = &self.links;
        let (mut leaves, mut missing) = (Vec::new(), Vec::new());
        for link in [seed, echo, seal] {
            let unreadable =
                |why: &str| Finding::damage(Damage::Unreadable, format!("{link} cannot be read: {why}"));
            match open(link) {
                Some(Ok(text)) => {
                    leaves.extend(leaves_of(&text).ok_or_else(|| unreadable("it is not valid JSON"))?)
                }
                Some(Err(why)) => return Err(unreadable(&why)),
                // The service writes no echo file on a day without echoes.
                None if link == echo && sealed_echoes == Some(0) => {}
                None => missing.push(link.as_str()),
            }
        }
        if !missing.is_empty() {
            let message = format!(
                "the day is incomplete, so its root cannot be checked: {} is missing",
                missing.join(" and ")
            );
            return Err(Finding::damage(Damage::Truncated, message));
        }
        // The count matters even where the root holds, since a copy of an odd last leaf leaves it unchanged.
        let echoes = leaves.len().saturating_sub(2);
        if let Some(sealed) = sealed_echoes.filter(|sealed| *sealed != echoes) {
            let message = format!("the day was sealed with {sealed} echoes, and {echo} now has {echoes}");
            return Err(Finding::damage(Damage::Hash, message));
        }
        if merkle_root(leaves).is_none_or(|root| !root.eq_ignore_ascii_case(&self.day_root)) {
            return Err(Finding::damage(
                Damage::Hash,
                "an edit: the day's root is not that of its seed, echoes and seal",
            ));
        }
        Ok(())
    }
}

/// The hash of an object, or of each one in a list.
fn leaves_of(text: &str) -> Option<Vec<String>> {
    let objects = serde_json::from_str::<Vec<&RawValue>>(text)
        .or_else(|_| serde_json::from_str(text).map(|one| vec![one]));
    let leaf = |object: &RawValue| {
        let mut compact = Vec::new();
        PythonWriter { out: &mut compact, style: Style::Compact, respell: true }.value(object.get(), 0)?;
        Some(sha256_hex(&compact))
    };
    objects.ok()?.into_iter().map(leaf).collect()
}

/// Pairs of hex digests are joined and hashed until one is left. An odd last one pairs with itself.
fn merkle_root(mut layer: Vec<String>) -> Option<String> {
    while layer.len() > 1 {
        let join = |pair: &[String]| sha256_hex([&*pair[0], &*pair[pair.len() - 1]].concat().as_bytes());
        layer = layer.chunks(2).map(join).collect();
    }
    layer.pop()
}
