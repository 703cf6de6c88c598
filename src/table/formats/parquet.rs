//! Parquet, a row group at a time. Only the wanted columns are read, each by its own type.

use super::damage::{damaged, decode};
use super::{BatchTasks, arrow};
use crate::error::{Error, Result};
use crate::table::input::Seekable;
use crate::table::request::ColumnRequest;
use crate::table::scan::{ROWS_MAX, too_many_rows};
use itertools::Itertools;
use polars_arrow::array::Array;
use polars_arrow::datatypes::{ArrowDataType, Field};
use polars_parquet::read::schema::parquet_to_arrow_schema;
use polars_parquet::read::{
    BasicDecompressor, ColumnChunkMetadata, PageReader, ParquetType, PrimitiveLogicalType, RowGroupMetadata,
    column_iter_to_arrays, read_metadata,
};
use std::io::{Cursor, Read, SeekFrom};

const FORMAT: &str = "a Parquet file";
/// What the wanted columns of one row group may take up, unpacked.
const ROW_GROUP_BYTES_MAX: u64 = 1 << 30;

pub(super) fn open(mut file: Box<dyn Seekable>, request: &ColumnRequest) -> Result<BatchTasks> {
    let metadata = decode(FORMAT, || read_metadata(&mut file))?;
    let rows = metadata.row_groups.iter().map(RowGroupMetadata::num_rows).fold(0, usize::saturating_add);
    if rows != metadata.num_rows {
        return Err(damaged(FORMAT, "its row groups do not add up to its number of rows"));
    }
    if rows > ROWS_MAX {
        return Err(too_many_rows());
    }
    let columns = metadata.schema().fields();
    let names: Vec<_> = columns.iter().map(|column| column.name().to_owned()).collect();
    request.fit(&names)?;
    let taken = columns.iter().filter(|column| request.takes(column.name()));
    if let Some(name) = taken.clone().map(ParquetType::name).duplicates().next() {
        return Err(Error::new(format!("more than one column is called `{name}`")));
    }
    let fields: Vec<_> = decode(FORMAT, || Ok::<_, Error>(taken.filter_map(field).collect()))?;
    let names: Vec<_> = fields.iter().map(|field| field.name.to_string()).collect();
    let mut rows_before = 0;
    Ok(Box::new(metadata.row_groups.into_iter().flat_map(move |group| {
        let first_row = rows_before;
        rows_before += group.num_rows();
        match read_group(&mut *file, &group, &fields) {
            Ok(columns) => arrow::tasks(&names, columns, first_row, group.num_rows()),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    })))
}

/// A column's type, from Parquet's own schema. What a writer added about its own types is not needed.
fn field(column: &ParquetType) -> Option<Field> {
    let mut field = parquet_to_arrow_schema(std::slice::from_ref(column)).iter_values().next()?.clone();
    if let ParquetType::PrimitiveType(plain) = column
        && plain.logical_type == Some(PrimitiveLogicalType::Float16)
    {
        field.dtype = ArrowDataType::Float16;
    }
    Some(field)
}

fn read_group(
    file: &mut dyn Seekable,
    group: &RowGroupMetadata,
    fields: &[Field],
) -> Result<Vec<Box<dyn Array>>> {
    let chunks =
        |field: &Field| group.columns_under_root_iter(&field.name).into_iter().flatten().collect_vec();
    let size = |chunk: &ColumnChunkMetadata| {
        (chunk.uncompressed_size().unsigned_abs()).max(chunk.num_values().unsigned_abs().saturating_mul(8))
    };
    if fields.iter().flat_map(chunks).map(size).fold(0, u64::saturating_add) > ROW_GROUP_BYTES_MAX {
        return Err(crate::table::past_limit("a row group unpacks to more than the limit of 1 GiB")
            .fix("write the file with smaller row groups"));
    }
    let read = |field: &Field| {
        let array = decode(FORMAT, || read_column(file, &chunks(field), field))?;
        if array.len() != group.num_rows() {
            return Err(damaged(FORMAT, format!("column `{}` has the wrong number of rows", field.name)));
        }
        Ok(array)
    };
    fields.iter().map(read).collect()
}

fn read_column(
    file: &mut dyn Seekable,
    chunks: &[&ColumnChunkMetadata],
    field: &Field,
) -> Result<Box<dyn Array>> {
    let mut pages = Vec::new();
    for chunk in chunks {
        let (range, mut bytes) = (chunk.byte_range(), Vec::new());
        file.seek(SeekFrom::Start(range.start))?;
        file.take(range.end - range.start).read_to_end(&mut bytes)?;
        let page_bytes_max = bytes.len().saturating_mul(16).max(1 << 20);
        let reader = PageReader::new(Cursor::new(bytes.into()), chunk, Vec::new(), page_bytes_max);
        pages.push(BasicDecompressor::new(reader, Vec::new()));
    }
    let types = chunks.iter().map(|chunk| &chunk.descriptor().descriptor.primitive_type).collect();
    let (mut arrays, _) = column_iter_to_arrays(pages, types, field.clone(), None).map_err(Error::new)?;
    match arrays.len() {
        0 => Ok(polars_arrow::array::new_empty_array(field.dtype.clone())),
        1 => Ok(arrays.remove(0)),
        _ => polars_arrow::compute::concatenate::concatenate_unchecked(&arrays).map_err(Error::new),
    }
}
