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
