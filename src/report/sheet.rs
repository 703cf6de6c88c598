//! A table of text that the terminal and the page both show.

use crate::files::one_line;
use comfy_table::{CellAlignment, Table, presets};
use maud::{Markup, Render, html};

pub(crate) struct Sheet {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

/// A row of anything that can be displayed.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}

pub(crate) use row;

impl Sheet {
    pub fn new(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let inert = |row: Vec<String>| row.iter().map(|cell| one_line(cell).into_owned()).collect();
        Self {
            header: inert(header.iter().map(ToString::to_string).collect()),
            rows: rows.into_iter().map(inert).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn numeric_columns(&self) -> Vec<bool> {
        let is_number = |cell: &String| {
            cell.len() < 30 && cell.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '+')
        };
        (0..self.header.len())
            .map(|column| {
                2 * self.rows.iter().filter_map(|row| row.get(column)).filter(|cell| is_number(cell)).count()
                    > self.rows.len()
            })
            .collect()
    }
}

impl std::fmt::Display for Sheet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(&self.header).add_rows(&self.rows);
        for (column, is_numeric) in table.column_iter_mut().zip(self.numeric_columns()) {
            column.set_padding((0, 2)).set_cell_alignment(if is_numeric {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        f.write_str(&table.trim_fmt())
    }
}

impl Render for Sheet {
    fn render(&self) -> Markup {
        let numeric = self.numeric_columns();
        html! {
            @if !self.is_empty() {
                div.scroll { table {
                    thead { tr { @for (cell, is_numeric) in self.header.iter().zip(&numeric) { th.n[*is_numeric] { (cell) } } } }
                    tbody { @for row in &self.rows { tr { @for (cell, is_numeric) in row.iter().zip(&numeric) { td.n[*is_numeric] { (cell) } } } } }
                } }
            }
        }
    }
}
