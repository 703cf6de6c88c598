mod formats;
mod meaning;

use super::*;
use crate::{Result, Watch};

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

fn scores(columns: &[&str]) -> Columns {
    Columns { scores: names(columns), ..Columns::default() }
}

fn labelled_by(raters: &[&str], right: Option<&str>) -> Truth {
    Truth { columns: names(raters), right: right.map(|right| right.parse().unwrap()), ..Truth::default() }
}

fn input(text: impl AsRef<[u8]>) -> Input {
    Input::bytes("table", text.as_ref())
}

fn read(input: &Input, columns: &Columns) -> Result<Table> {
    Table::read(input, columns, &Watch::default())
}

fn values(table: &Table, column: usize) -> Vec<Option<f64>> {
    (0..table.len()).map(|row| table.value(column, row)).collect()
}

#[track_caller]
fn assert_refused(input: &Input, columns: &Columns, parts: &[&str]) {
    let message = read(input, columns).err().expect("the table should be refused").to_string();
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}
