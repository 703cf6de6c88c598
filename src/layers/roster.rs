//! A layer that names its own engines does not inherit settings for engines that it has dropped.

use crate::protocol::same_name;
use toml::{Table, Value};

/// Takes every mention of a dropped engine out of `policy`. The core fills what that leaves empty.
pub(super) fn forget_dropped_engines(policy: &mut Table, layer: &Table) {
    let Some(Value::Array(engines)) = layer.get("engines") else { return };
    let names = || engines.iter().filter_map(Value::as_str);
    if names().any(|name| name == super::INHERITED) {
        return;
    }
    let stays = |name: &str| names().any(|kept| same_name(kept, name));
    let all_stay =
        |roster: &Value| roster.as_array().into_iter().flatten().filter_map(Value::as_str).all(stays);

    let tiers = policy.get_mut("tiers").and_then(Value::as_table_mut).into_iter().flatten();
    for tier in tiers.filter_map(|(_, tier)| tier.as_table_mut()) {
        tier.retain(|key, value| key != "engines" || all_stay(value));
    }
    let Some(Value::Table(consensus)) = policy.get_mut("consensus") else { return };
    if let Some(Value::Table(classes)) = consensus.get_mut("classes") {
        classes.retain(|name, _| stays(name));
    }
    if let Some(Value::Table(weights)) = consensus.get_mut("weights") {
        // What is left of the inherited weights no longer sums to 1, so it can only complete new ones.
        let is_completed = layer.get("consensus").is_some_and(|given| given.get("weights").is_some());
        let are_whole = weights.keys().all(|name| stays(name));
        weights.retain(|name, _| stays(name) && (is_completed || are_whole));
    }
}
