//! A report's data as polars frames, and frames as CSV and Parquet.

use crate::error::{Error, Result};
use crate::files::cell;
use crate::files::json::ToJson;
use polars::prelude::{CompatLevel, DataFrame, IntoColumn, SchemaExt, Series};
use polars_arrow::array::{
    Array, BooleanArray, MutableBinaryViewArray, PrimitiveArray, StaticArray, Utf8ViewArray,
};
use polars_parquet::write::{
    CompressionOptions, Encoding, FileWriter, StatisticsOptions, Version, WriteOptions, row_group_iter,
};
use std::io::Write;

/// Builds a frame one column at a time from a slice of rows.
pub(super) struct Columns<'a, R> {
    rows: &'a [R],
    columns: Vec<Series>,
}

impl<'a, R> Columns<'a, R> {
    pub fn of(rows: &'a [R]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    /// Users name some columns, as they do engines. One that takes a name already in use gains a `_`.
    fn with(mut self, name: &str, values: impl Array) -> Self {
        let mut name = name.to_owned();
        while self.columns.iter().any(|column| column.name() == &name) {
            name.push('_');
        }
        self.columns.push(Series::from_arrow(name.into(), Box::new(values)).expect("polars has these types"));
        self
    }

    pub fn text<T: AsRef<str>>(self, name: &str, value: impl Fn(&'a R) -> Option<T>) -> Self {
        let mut values = MutableBinaryViewArray::<str>::with_capacity(self.rows.len());
        self.rows.iter().for_each(|row| values.push(value(row)));
        self.with(name, values.freeze())
    }

    pub fn count<T: Into<Option<u64>>>(self, name: &str, value: impl Fn(&R) -> T) -> Self {
        let values: PrimitiveArray<u64> = self.rows.iter().map(|row| value(row).into()).collect();
        self.with(name, values)
    }

    pub fn number<T: Into<Option<f64>>>(self, name: &str, value: impl Fn(&R) -> T) -> Self {
        let values: PrimitiveArray<f64> = self.rows.iter().map(|row| value(row).into()).collect();
        self.with(name, values)
    }

    pub fn switch<T: Into<Option<bool>>>(self, name: &str, value: impl Fn(&R) -> T) -> Self {
        let values: BooleanArray = self.rows.iter().map(|row| value(row).into()).collect();
        self.with(name, values)
    }

    pub fn finish(self) -> Frame {
        let columns = self.columns.into_iter().map(IntoColumn::into_column).collect();
        Frame(
            DataFrame::new(self.rows.len(), columns)
                .expect("the columns have one length, and names of their own"),
        )
    }
}

/// A polars frame that holds only the four types that [`Columns`] makes, and so can always be written.
pub(crate) struct Frame(DataFrame);

impl Frame {
    /// polars' own CSV writer would leave a user's text for a spreadsheet to run as a formula.
    pub fn csv(&self, with_header: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity((self.0.height() + 1) * self.0.width() * 8);
        if with_header {
            for column in self.0.columns() {
                write_text(column.name(), &mut out);
                out.push(b',');
            }
            end_line(&mut out);
        }
        let arrays = self.0.rechunk_to_arrow(CompatLevel::newest());
        let columns: Vec<_> = arrays.iter().map(|array| Values::of(&**array)).collect();
        for row in 0..self.0.height() {
            for values in &columns {
                values.write(row, &mut out);
                out.push(b',');
            }
            end_line(&mut out);
        }
        out
    }

    pub fn parquet(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut writer = ParquetWriter::new(&mut bytes, self)?;
        writer.write(self)?;
        writer.finish()?;
        Ok(bytes)
    }
}

enum Values<'a> {
    Text(&'a Utf8ViewArray),
    Count(&'a PrimitiveArray<u64>),
    Number(&'a PrimitiveArray<f64>),
    Switch(&'a BooleanArray),
}

impl<'a> Values<'a> {
    fn of(array: &'a dyn Array) -> Self {
        let any = array.as_any();
        (any.downcast_ref().map(Self::Text))
            .or(any.downcast_ref().map(Self::Count))
            .or(any.downcast_ref().map(Self::Number))
            .or(any.downcast_ref().map(Self::Switch))
            .expect("a frame has only these types")
    }

    #[inline]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Text(values) => values.get(row).into_iter().for_each(|text| write_text(text, out)),
            Self::Count(values) => values.get(row).iter().for_each(|count| count.write(out)),
            Self::Number(values) => values.get(row).iter().for_each(|number| number.write(out)),
            Self::Switch(values) => values.get(row).iter().for_each(|switch| switch.write(out)),
        }
    }
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if text.bytes().all(is_plain) {
        return out.extend_from_slice(text.as_bytes());
    }
    let text = cell(text);
    if text.contains([',', '"']) {
        out.extend_from_slice(format!("\"{}\"", text.replace('"', "\"\"")).as_bytes());
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}

/// Turns the comma after a row's last cell into a line end.
fn end_line(out: &mut Vec<u8>) {
    out.pop();
    out.push(b'\n');
}

/// Writes frames with the same columns as one Parquet file, a row group each.
pub(crate) struct ParquetWriter<W: Write>(FileWriter<W>);

impl<W: Write> ParquetWriter<W> {
    pub fn new(out: W, like: &Frame) -> Result<Self> {
        let options = WriteOptions {
            statistics: StatisticsOptions::empty(),
            version: Version::V1,
            compression: CompressionOptions::Snappy,
            data_page_size: None,
        };
        let schema = like.0.schema().to_arrow(CompatLevel::newest());
        FileWriter::try_new(out, schema, options).map(Self).map_err(Error::new)
    }

    pub fn write(&mut self, frame: &Frame) -> Result<()> {
        for batch in frame.0.iter_chunks(CompatLevel::newest(), false).filter(|batch| batch.height() > 0) {
            let (height, encodings) = (batch.height() as u64, vec![vec![Encoding::Plain]; batch.width()]);
            let types = self.0.parquet_schema().fields().to_vec();
            let columns = row_group_iter(batch, encodings.into(), types, self.0.options());
            self.0.write(height, columns).map_err(Error::new)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        // By default polars adds its own schema, whose `string_view` R and older pyarrow cannot read.
        self.0.end(Some(Vec::new())).map(drop).map_err(Error::new)
    }
}
