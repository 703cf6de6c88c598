//! The one reader of tables: CSV, JSON, JSON Lines, gzip, Excel, Parquet, and frames in memory.
//!
//! An [`Input`] says where a table is. [`scan`] streams its cells in [`Batch`]es, whatever the format.
//! [`Table::read`] builds on that to give scores, truth and ids, and refuses a table whose rows could be
//! lost, misread or counted twice.

mod batch;
mod cell;
mod columns;
mod copies;
mod formats;
mod gather;
mod ids;
mod input;
mod key;
mod labels;
mod long;
mod parsed;
mod path;
mod read;
mod request;
mod right;
mod sample;
mod scale;
mod scan;
#[cfg(test)]
mod tests;

pub use batch::{Batch, Place};
pub use cell::{id_hash, is_blank, parse_score, parse_yes_or_no};
pub use columns::{Columns, Id, Long, Need, Truth, UsedColumns};
pub use input::Input;
pub use key::Key;
pub use labels::Labels;
pub use path::Selector;
pub use read::{Table, TextRows};
pub use request::Wanted;
pub use right::Right;
pub use sample::{Sample, SampleColumn, holds_rows, no_score_error, sample};
pub use scale::Scale;
pub use scan::{has_column, read_values, scan, scan_past_faults};

fn past_limit(cause: &str) -> crate::Error {
    crate::Error::new(cause).of_kind(crate::ErrorKind::Limit)
}
