//! A Parquet table, through polars.

use super::{Cell, Columns, Rows};
use crate::error::{Error, Result};
use itertools::Itertools;
use polars::prelude::*;
use std::io::Cursor;

pub(super) fn read<'a>(bytes: &[u8], columns: &'a Columns) -> Result<Rows<'a>> {
    let mut reader = ParquetReader::new(Cursor::new(bytes));
    let header: Vec<_> = reader.schema().map_err(Error::new)?.iter_names().map(ToString::to_string).collect();
    let wanted: Vec<_> =
        columns.positions(&header)?.into_iter().map(|position| header[position].clone()).collect();
    let frame =
        reader.with_columns(Some(wanted.iter().unique().cloned().collect())).finish().map_err(Error::new)?;
    let as_text = |name: &String| frame.column(name)?.cast(&DataType::String);
    let texts: Vec<_> = wanted.iter().map(as_text).try_collect().map_err(Error::new)?;
    let cells = |column: &'_ Column| PolarsResult::Ok(column.str()?.clone());
    let texts: Vec<_> = texts.iter().map(cells).try_collect().map_err(Error::new)?;
    let cells: Vec<Vec<&str>> =
        texts.iter().map(|column| column.iter().map(Option::unwrap_or_default).collect()).collect();

    let mut rows = Rows::new(columns);
    (0..frame.height()).try_for_each(|row| {
        rows.push(|column| Cell(cells[column][row].as_bytes().into()))
            .map_err(|error| error.at(format!("row {}", row + 1)))
    })?;
    Ok(rows)
}
