//! The formats that are nothing but a map.

use super::LogMap;
use crate::layers::Document;
use crate::policy::Policy;
use serde::Deserialize;
use serde_json::Value;
use std::sync::LazyLock;

const OF_RECORDS: [&str; 4] = [
    include_str!("builtin/tier_attestation.toml"),
    include_str!("builtin/heartbeat.toml"),
    include_str!("builtin/aurea_close.toml"),
    include_str!("builtin/catalog_history.toml"),
];

/// What a built-in map has under `[format]`, beside what any map has.
#[derive(Deserialize)]
struct About {
    name: String,
    cannot_prove: String,
    /// A file has this format if it has every key of any of these lists.
    recognised_by: Vec<Vec<String>>,
}

fn parse(text: &str) -> (LogMap, Vec<Vec<String>>) {
    let mut document = Document::parse("a built-in map", text).expect("a built-in map is TOML");
    let about = document.table.remove("format").and_then(|about| about.try_into::<About>().ok());
    let About { name, cannot_prove, recognised_by } = about.expect("a built-in map says what it is");
    let map = LogMap::from_document(document, &Policy::default()).expect("a built-in map is valid");
    (LogMap { name: name.leak(), cannot_prove: cannot_prove.leak(), ..map }, recognised_by)
}

pub(crate) fn of_record(record: &Value) -> Option<&'static LogMap> {
    static MAPS: LazyLock<[(LogMap, Vec<Vec<String>>); 4]> = LazyLock::new(|| OF_RECORDS.map(parse));
    let has = |path: &String| path.split('.').try_fold(record, |value, key| value.get(key)).is_some();
    let (map, _) = MAPS.iter().find(|(_, lists)| lists.iter().any(|keys| keys.iter().all(has)))?;
    Some(map).filter(|map| !(map.is_of_readings() && super::holds_a_decision(record)))
}

/// The map of our own CSV and Parquet exports, if these are their columns.
pub(crate) fn of_table(columns: &[String], policy: &Policy) -> Option<LogMap> {
    static EXPORT: LazyLock<(LogMap, Vec<Vec<String>>)> =
        LazyLock::new(|| parse(include_str!("builtin/dvasim_export.toml")));
    let (map, lists) = &*EXPORT;
    let mut map =
        lists.iter().any(|keys| keys.iter().all(|key| columns.contains(key))).then(|| map.clone())?;
    // Each engine's score is in a column of its own name.
    for name in columns.iter().filter(|name| policy.engines.find(name).is_some()) {
        let column = map.add_column(name.clone(), false).ok()?;
        map.scores.push((name.clone(), column));
    }
    Some(map)
}
