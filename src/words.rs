//! Pieces of the text in which jobs tell their results.

use crate::files::one_line;
use crate::policy::Override;
use itertools::Itertools;

/// A heading over a list, or nothing if the list is empty.
pub(crate) fn list(heading: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let items = items.into_iter().map(|item| format!("\n  {}", one_line(&item.to_string()))).join("");
    if items.is_empty() { items } else { format!("{heading}{items}") }
}

pub(crate) fn overrides(overrides: &[Override]) -> String {
    list("Overrides in force:", overrides)
}

pub(crate) fn count(value: impl ToString) -> String {
    let digits = value.to_string();
    itertools::join(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy), ",")
}

/// "1 record", or "2 records".
pub(crate) fn counted(value: impl ToString, noun: &str) -> String {
    let number = count(value);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// "a, b and 3 more", or "none".
pub(crate) fn first_few(items: impl IntoIterator<Item = impl std::fmt::Display>, shown: usize) -> String {
    let mut items = items.into_iter();
    let first = crate::protocol::name::listed(items.by_ref().take(shown));
    match items.count() {
        0 => first,
        more => format!("{first} and {} more", count(more)),
    }
}

/// A command to paste, after the variables that are in force.
pub(crate) fn command_line(
    variables: &[(String, String)],
    words: impl IntoIterator<Item = String>,
) -> String {
    let variables = variables.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
    variables.chain(["dvasim".into()]).chain(words.into_iter().map(|word| quoted(&word))).join(" ")
}

fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=./:,".contains(c));
    if is_plain { word.into() } else { shlex::try_quote(word).map_or_else(|_| word.into(), Into::into) }
}

/// "a", "a and b", or "a, b and c".
#[cfg(feature = "reports")]
pub(crate) fn in_a_sentence(items: impl IntoIterator<Item = impl ToString>) -> String {
    match items.into_iter().map(|item| item.to_string()).collect_vec().split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        Some((only, _)) => only.clone(),
        None => String::new(),
    }
}
