//! A Parquet table.

use super::{Cell, Columns, Rows};
use crate::error::{Error, Result};
use itertools::Itertools;
use polars::prelude::{DataType, Series};
use polars_buffer::Buffer;
use polars_parquet::read::{self, BasicDecompressor, PageReader};
use std::io::Cursor;

pub(super) fn read<'a>(bytes: &[u8], columns: &'a Columns) -> Result<Rows<'a>> {
    let metadata = read::read_metadata(&mut Cursor::new(bytes)).map_err(Error::new)?;
    let schema = read::infer_schema(&metadata).map_err(Error::new)?;
    let header: Vec<_> = schema.iter_names().map(ToString::to_string).collect();
    let (positions, mut rows, mut number) = (columns.positions(&header)?, Rows::new(columns), 0);
    for group in &metadata.row_groups {
        let as_text = |position: &usize| {
            let field = schema.get_at_index(*position).expect("it is in the header").1;
            let chunks = group.columns_under_root_iter(&field.name).into_iter().flatten();
            let (pages, types) = chunks
                .map(|chunk| {
                    let range = chunk.byte_range();
                    let bytes = Buffer::from(bytes[range.start as usize..range.end as usize].to_vec());
                    let pages = PageReader::new(Cursor::new(bytes), chunk, vec![], usize::MAX);
                    (BasicDecompressor::new(pages, vec![]), &chunk.descriptor().descriptor.primitive_type)
                })
                .unzip();
            let (arrays, _) = read::column_iter_to_arrays(pages, types, field.clone(), None)?;
            Series::try_from((field, arrays))?.cast(&DataType::String)?.str().cloned()
        };
        let texts: Vec<_> = positions.iter().map(as_text).try_collect().map_err(Error::new)?;
        for row in 0..group.num_rows() {
            number += 1;
            rows.push(|column| Cell(texts[column].get(row).unwrap_or_default().as_bytes().into()))
                .map_err(|error| error.at(format!("row {number}")))?;
        }
    }
    Ok(rows)
}
