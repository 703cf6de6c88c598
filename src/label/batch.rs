//! Batches: CSV files for a person to fill in, which come back however a spreadsheet saved them.

use super::plan::LabelPlan;
use crate::error::{Error, InFile, Result};
use crate::files::{self, Guard};
use crate::job::Watch;
use crate::table::{self, Input, Labels, TextRows, Truth, id_hash};
use itertools::Itertools;
use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

const ID: &str = "id";
/// Names a row in a batch whose ids a spreadsheet might change, as it does `007` or `3-4`.
const KEY: &str = "dvasim_key";
/// Excel spills a cell of more than 32,767 characters into the rows below.
const CELL_CHARS_MAX: usize = 32_000;
const EXTENSIONS: [&str; 10] =
    ["csv", "tsv", "txt", "xlsx", "xlsm", "xls", "ods", "parquet", "jsonl", "json"];

/// A row's name in the plan and in [`KEY`], from the hash of its id. No spreadsheet takes it for a number.
pub(super) fn key(id: u64) -> String {
    format!("k{id:016x}")
}

pub(super) fn id_of_key(key: &str) -> Option<u64> {
    u64::from_str_radix(key.strip_prefix('k')?, 16).ok()
}

pub(super) fn file_name(number: usize) -> String {
    format!("batch-{number:03}.csv")
}

/// The tables in the folder with "batch" in their names, so that "Copy of batch-001.xlsx" counts.
/// Spreadsheets' lock files do not.
pub(super) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder).in_file(folder)? {
        let path = entry.in_file(folder)?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if name.contains("batch")
            && !name.starts_with(['.', '~'])
            && EXTENSIONS.contains(&&*files::extension(&path))
        {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// One line of a batch that has come back.
pub(super) struct Returned {
    /// The row of the pool.
    pub row: usize,
    pub right: Option<bool>,
    pub place: String,
}

/// Reads a batch. `asked` gives the pool's row for the hash of each id that a batch has listed.
pub(super) fn read(
    path: &Path,
    truth: &Truth,
    asked: &HashMap<u64, usize>,
    watch: &Watch,
) -> Result<Vec<Returned>> {
    let input = Input::path(path);
    let has_keys = table::has_column(&input, KEY)?;
    let (column, rows) = match has_keys {
        true => (KEY, asked.iter().map(|(id, row)| (id_hash(&key(*id)), *row)).collect()),
        false => (ID, asked.clone()),
    };
    let mut returned = Vec::new();
    for (name, right, place) in
        Labels::read(&input, &Truth { file_id: vec![column.into()], ..truth.clone() }, &[], watch)?.iter()
    {
        let Some(row) = rows.get(&name) else {
            return Err(Error::new(format!(
                "no batch of this folder asked for the row with this `{column}`"
            ))
            .fix("restore it if it was changed, and give labels from elsewhere with --labels FILE")
            .at(place)
            .in_file(path));
        };
        returned.push(Returned { row: *row, right, place: place.to_string() });
    }
    Ok(returned)
}

/// A batch's text: `id`, the rows' other columns, and the truth columns, which `labels` may fill.
pub(super) fn to_csv(
    rows: &TextRows,
    id_columns: &[String],
    plan: &LabelPlan,
    labels: &[Option<bool>],
) -> Vec<u8> {
    let is_among = |name: &str, names: &[String]| names.iter().any(|other| other.eq_ignore_ascii_case(name));
    let is_shown = |name: &str| {
        let is_the_id = id_columns.len() == 1 && is_among(name, id_columns);
        !is_the_id && !is_among(name, &plan.label_columns)
    };
    let shown = rows.names.iter().positions(|name| is_shown(name)).collect_vec();
    let needs_keys = !rows.ids.iter().all(|id| survives_a_spreadsheet(id));

    let mut header = vec![ID.to_owned()];
    for name in shown.iter().map(|column| &rows.names[*column]) {
        let is_taken = [ID, KEY].iter().any(|ours| ours.eq_ignore_ascii_case(name));
        header.push(if is_taken { format!("pool_{name}") } else { inert(name) });
    }
    header.extend(needs_keys.then(|| KEY.to_owned()));
    header.extend(plan.label_columns.iter().cloned());

    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(&header).expect("memory takes any write");
    for (index, (id, cells)) in rows.ids.iter().zip(&rows.cells).enumerate() {
        let mut record = vec![inert(id)];
        record.extend(shown.iter().map(|column| inert(&cells[*column])));
        record.extend(needs_keys.then(|| key(id_hash(id))));
        let label =
            labels.get(index).copied().flatten().map_or(String::new(), |right| u8::from(right).to_string());
        record.resize(header.len(), label);
        csv.write_record(&record).expect("memory takes any write");
    }
    let bytes = csv.into_inner().expect("memory takes any write");
    // Without the mark, Excel reads UTF-8 as the local code page.
    if bytes.is_ascii() { bytes } else { ["\u{feff}".as_bytes(), &bytes].concat() }
}

/// Creates the file. One that exists may hold someone's work, so it is never replaced.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = Guard::new(false).create(path)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).in_file(path)
}

/// A cell that a spreadsheet shows and never runs. It keeps its line breaks, and a number stays a number.
fn inert(text: &str) -> String {
    if text.parse::<f64>().is_ok_and(f64::is_finite) {
        return text.into();
    }
    let mut lines = text.lines();
    let first = files::cell(lines.next().unwrap_or_default());
    let whole = std::iter::once(first).chain(lines.map(files::one_line)).join("\n");
    match whole.char_indices().nth(CELL_CHARS_MAX) {
        Some((cut, _)) => format!("{} [cut here: the pool has the rest]", &whole[..cut]),
        None => whole,
    }
}

/// True only of short whole numbers, and of plain words that are no date and no truth value.
fn survives_a_spreadsheet(id: &str) -> bool {
    const CHANGED: [&str; 18] = [
        "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec", "mai", "okt",
        "dez", "true", "false", "inf",
    ];
    let is_short_number = id.len() < 10 && id.parse::<u32>().is_ok_and(|number| number.to_string() == id);
    let is_plain_word = id.starts_with(|c: char| c.is_ascii_alphabetic())
        && id.len() < 200
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c))
        && !CHANGED.iter().any(|start| id.to_lowercase().starts_with(start));
    is_short_number || is_plain_word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_are_inert_and_readable() {
        assert_eq!(inert("=HYPERLINK(\"x\")"), "'=HYPERLINK(\"x\")");
        assert_eq!(inert("-0.25"), "-0.25");
        assert_eq!(inert("two\r\nlines\u{1b}"), "two\nlines\\u{1b}");
        assert!(inert(&"é".repeat(40_000)).chars().count() < 32_767);
    }

    #[test]
    fn ids_that_a_spreadsheet_would_change_are_known() {
        assert!(["7", "q-17", "row_0042"].into_iter().all(survives_a_spreadsheet));
        let changed =
            ["007", "1e5", "3-4", "SEPT2", "1234567890123456789", "=1", "+5", "True", "Zürich", "1.10"];
        assert!(!changed.into_iter().any(survives_a_spreadsheet));
    }
}
