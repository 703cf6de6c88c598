//! Columns of data, written as Parquet through polars and as CSV.

use crate::error::{Error, Result};
use crate::files::cell;
use polars::prelude::{Column, DataFrame, IntoColumn, NamedFrom, Series};
use std::borrow::Cow;

pub(super) enum Values {
    Text(Vec<Option<Cow<'static, str>>>),
    Count(Vec<Option<u64>>),
    Number(Vec<Option<f64>>),
    Switch(Vec<Option<bool>>),
}

impl Values {
    fn len(&self) -> usize {
        match self {
            Self::Text(values) => values.len(),
            Self::Count(values) => values.len(),
            Self::Number(values) => values.len(),
            Self::Switch(values) => values.len(),
        }
    }

    fn write(&self, row: usize, out: &mut Vec<u8>) {
        use crate::files::json::ToJson;
        match self {
            Self::Text(values) => {
                values[row].iter().for_each(|text| out.extend_from_slice(cell(text).as_bytes()))
            }
            Self::Count(values) => values[row].iter().for_each(|count| count.write(out)),
            Self::Number(values) => values[row].iter().for_each(|number| number.write(out)),
            Self::Switch(values) => values[row].iter().for_each(|switch| switch.write(out)),
        }
    }
}

/// Builds a frame one column at a time from a slice of rows.
pub(super) struct Columns<'a, R> {
    rows: &'a [R],
    frame: Frame,
}

impl<'a, R> Columns<'a, R> {
    pub fn of(rows: &'a [R]) -> Self {
        Self { rows, frame: Frame(Vec::new()) }
    }

    fn with<T>(
        mut self,
        name: &str,
        kind: fn(Vec<Option<T>>) -> Values,
        value: impl Fn(&R) -> Option<T>,
    ) -> Self {
        self.frame.0.push((name.into(), kind(self.rows.iter().map(value).collect())));
        self
    }

    pub fn text<T: Into<Cow<'static, str>>>(self, name: &str, value: impl Fn(&R) -> Option<T>) -> Self {
        self.with(name, Values::Text, |row| value(row).map(Into::into))
    }

    pub fn count<T: Into<Option<u64>>>(self, name: &str, value: impl Fn(&R) -> T) -> Self {
        self.with(name, Values::Count, |row| value(row).into())
    }

    pub fn number<T: Into<Option<f64>>>(self, name: &str, value: impl Fn(&R) -> T) -> Self {
        self.with(name, Values::Number, |row| value(row).into())
    }

    pub fn switch<T: Into<Option<bool>>>(self, name: &str, value: impl Fn(&R) -> T) -> Self {
        self.with(name, Values::Switch, |row| value(row).into())
    }

    pub fn finish(self) -> Frame {
        self.frame
    }
}

pub(crate) struct Frame(Vec<(String, Values)>);

impl Frame {
    pub fn csv(&self, with_header: bool) -> Vec<u8> {
        let (mut writer, mut record, mut field) =
            (csv::Writer::from_writer(Vec::new()), csv::ByteRecord::new(), Vec::new());
        let mut write =
            |record: &csv::ByteRecord| writer.write_byte_record(record).expect("memory takes any write");
        if with_header {
            write(&self.0.iter().map(|(name, _)| cell(name).into_owned()).collect());
        }
        for row in 0..self.height() {
            record.clear();
            for (_, values) in &self.0 {
                field.clear();
                values.write(row, &mut field);
                record.push_field(&field);
            }
            write(&record);
        }
        writer.into_inner().expect("memory takes any write")
    }

    fn height(&self) -> usize {
        self.0.first().map_or(0, |(_, values)| values.len())
    }

    pub(super) fn to_polars(&self) -> Result<DataFrame> {
        let column = |(name, values): &(String, Values)| -> Column {
            match values {
                Values::Text(values) => Series::new(name.into(), values),
                Values::Count(values) => Series::new(name.into(), values),
                Values::Number(values) => Series::new(name.into(), values),
                Values::Switch(values) => Series::new(name.into(), values),
            }
            .into_column()
        };
        DataFrame::new(self.height(), self.0.iter().map(column).collect()).map_err(Error::new)
    }

    pub fn parquet(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let frame = self.to_polars()?;
        let mut writer = super::decisions::Parquet::like(&mut bytes, &frame)?;
        writer.write_frame(&frame)?;
        writer.finish()?;
        Ok(bytes)
    }
}
