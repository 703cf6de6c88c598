//! Prompts that two policies read differently, made from their own word lists.

use super::edits::{Difference, EditScope, stem};
use itertools::{Itertools, iproduct};
use toml::Value;

/// Texts for a prompt that holds no listed word. A policy may list one of them.
const WORDLESS: [&str; 2] = ["Hello", "qzx"];
/// A `*` matches any beginning or ending. The odd ones are for a policy that lists the plural as well.
const AFFIXES: [(&str, &str); 4] = [("", ""), ("", "s"), ("", "qzx"), ("qzx", "")];

/// Each changed word alone and beside each other sort of word, and the sorts of word in pairs.
pub(super) fn prompts(difference: &Difference) -> Vec<String> {
    let reading = |prompt: &String| {
        difference.policies().map(|policy| {
            let read = policy.classify(prompt);
            (policy.kinds.name(read.kind), read.risk)
        })
    };
    let is_read_differently = |prompt: &String| !reading(prompt).iter().all_equal();
    let mut stems = WORDLESS.map(String::from).to_vec();
    for policy in difference.policies() {
        collect_stems(&policy.tree()["classifier"], &mut stems);
    }
    let forms = |stem: &str| AFFIXES.map(|(before, after)| format!("{before}{stem}{after}"));
    let sorts = stems.iter().unique().flat_map(|stem| forms(stem)).unique_by(reading).collect_vec();
    // The filler keeps two words from joining into a listed phrase.
    let joined = |(first, second): (&String, &String)| format!("{first} and {second}");
    let with_each_sort = |words: &[String]| {
        let all = words.iter().cloned().chain(iproduct!(words, &sorts).map(joined));
        all.filter(is_read_differently).unique_by(reading).collect_vec()
    };
    let changed = difference.edits.iter().filter_map(|edit| match &edit.subject {
        EditScope::Word { stem, .. } => Some(forms(stem)),
        _ => None,
    });
    changed.flat_map(|forms| with_each_sort(&forms)).chain(with_each_sort(&sorts)).unique().collect()
}

/// Every text in every list under this value.
fn collect_stems(value: &Value, stems: &mut Vec<String>) {
    match value {
        Value::Table(table) => table.values().for_each(|value| collect_stems(value, stems)),
        Value::Array(list) => stems.extend(list.iter().filter_map(Value::as_str).map(stem)),
        _ => {}
    }
}
