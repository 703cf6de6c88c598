//! Auditing whole folders, chains in pages, decision logs and the Mobius records.

mod chains;
mod folders;
mod logs;
mod own;
mod records;

use crate::support::items;
use serde_json::Value;

/// Each finding as its record's id, or else its number, and its code.
fn findings(audit: &Value) -> Vec<String> {
    let name = |finding: &Value| finding["id"].as_str().map_or(finding["record"].to_string(), Into::into);
    items(&audit["findings"])
        .iter()
        .map(|finding| format!("{} {}", name(finding), finding["code"].as_str().unwrap()))
        .collect()
}

fn sha256(text: &str) -> String {
    const_hex::encode(<sha2::Sha256 as sha2::Digest>::digest(text))
}
