//! Arrow arrays, from a frame in memory or from Parquet, read by their types.

use super::{BatchTasks, task};
use crate::error::{Error, Result};
use crate::table::batch::{Batch, Column, Place, Slot};
use crate::table::request::ColumnRequest;
use itertools::Itertools;
use polars::prelude::{CompatLevel, DataFrame};
use polars_arrow::array::*;
use polars_arrow::datatypes::{ArrowDataType as Type, IntegerType, TimeUnit};
use polars_arrow::offset::Offset;
use polars_arrow::types::{NativeType, i256};
use polars_utils::float16::pf16;
use serde_json::Value;

const BATCH_ROWS: usize = 1 << 14;

/// A table in memory: record batches, each with one array for each name.
pub(in crate::table) struct Arrays {
    names: Vec<String>,
    batches: Vec<Vec<Box<dyn Array>>>,
}

impl Arrays {
    pub fn new(names: Vec<String>, batches: Vec<Vec<Box<dyn Array>>>) -> Result<Self> {
        let is_even = |batch: &Vec<Box<dyn Array>>| {
            batch.len() == names.len() && batch.iter().map(|array| array.len()).all_equal()
        };
        if !batches.iter().all(is_even) {
            return Err(Error::new("the columns are not all of one length"));
        }
        Ok(Self { names, batches })
    }

    pub fn of_frame(frame: &DataFrame) -> Self {
        let names = frame.columns().iter().map(|column| column.name().to_string()).collect();
        Self { names, batches: vec![frame.rechunk_to_arrow(CompatLevel::newest())] }
    }

    pub(super) fn tasks(&self, request: &ColumnRequest) -> Result<BatchTasks> {
        request.fit(&self.names)?;
        let taken = self.names.iter().positions(|name| request.takes(name)).collect_vec();
        let names = taken.iter().map(|column| self.names[*column].clone()).collect_vec();
        let (mut all, mut first_row) = (Vec::new(), 0);
        for batch in &self.batches {
            let rows = batch.first().map_or(0, |array| array.len());
            all.push(tasks(
                &names,
                taken.iter().map(|column| batch[*column].clone()).collect(),
                first_row,
                rows,
            ));
            first_row += rows;
        }
        Ok(Box::new(all.into_iter().flatten()))
    }
}

/// Cuts arrays of `rows` values into batches. `first_row` rows of the table come before them.
pub(super) fn tasks(
    names: &[String],
    arrays: Vec<Box<dyn Array>>,
    first_row: usize,
    rows: usize,
) -> BatchTasks {
    let names = names.to_vec();
    Box::new((0..rows).step_by(BATCH_ROWS).map(move |start| {
        let length = BATCH_ROWS.min(rows - start);
        let slices =
            names.iter().cloned().zip(arrays.iter().map(|array| array.sliced(start, length))).collect_vec();
        task(move || {
            let places = (1..=length).map(|row| Place::Row((first_row + start + row) as u64)).collect();
            let mut batch = Batch { places, ..Batch::default() };
            for (name, array) in slices {
                let slots =
                    slots(&*array, &mut batch.text).map_err(|error| error.at(format!("column `{name}`")))?;
                batch.columns.push(Column { name, slots });
            }
            Ok(batch)
        })
    }))
}

fn slots(array: &dyn Array, text: &mut Vec<u8>) -> Result<Vec<Slot>> {
    match array.dtype().to_storage() {
        Type::Null => Ok(vec![Slot::Null; array.len()]),
        Type::Boolean => Ok(cast::<BooleanArray>(array)?
            .iter()
            .map(|value| value.map_or(Slot::Null, Slot::Bool))
            .collect()),
        Type::Int8 => integers::<i8>(array),
        Type::Int16 => integers::<i16>(array),
        Type::Int32 | Type::Time32(_) => integers::<i32>(array),
        Type::Int64 | Type::Time64(_) | Type::Duration(_) => integers::<i64>(array),
        Type::UInt8 => integers::<u8>(array),
        Type::UInt16 => integers::<u16>(array),
        Type::UInt32 => integers::<u32>(array),
        Type::UInt64
            if cast::<PrimitiveArray<u64>>(array)?.values_iter().all(|value| value.cast_signed() >= 0) =>
        {
            plain(array, |value: u64| Slot::Integer(value.cast_signed()))
        }
        Type::UInt64 => spelled(array, text, |value: u64| value.to_string()),
        Type::Int128 => spelled(array, text, |value: i128| value.to_string()),
        Type::Float16 => {
            plain(array, |half: pf16| as_written(half.into(), 0, |near| pf16::from(near) == half))
        }
        Type::Float32 => plain(array, |single: f32| {
            as_written(single.into(), if single.abs() <= 1.0 { 6 } else { 0 }, |near| near as f32 == single)
        }),
        Type::Float64 => plain(array, float),
        Type::Decimal(_, scale) => spelled(array, text, |value: i128| decimal(&value.to_string(), *scale)),
        Type::Decimal32(_, scale) => spelled(array, text, |value: i32| decimal(&value.to_string(), *scale)),
        Type::Decimal64(_, scale) => spelled(array, text, |value: i64| decimal(&value.to_string(), *scale)),
        Type::Decimal256(_, scale) => spelled(array, text, |value: i256| decimal(&value.to_string(), *scale)),
        Type::Date32 => spelled(array, text, |days: i32| date(i64::from(days) * 86_400)),
        Type::Date64 => spelled(array, text, |ms: i64| date(ms.div_euclid(1000))),
        Type::Timestamp(unit, zone) => spelled(array, text, |count| timestamp(count, *unit, zone.is_some())),
        Type::Utf8View => texts(cast::<Utf8ViewArray>(array)?.iter(), text),
        Type::Utf8 => texts(cast::<Utf8Array<i32>>(array)?.iter(), text),
        Type::LargeUtf8 => texts(cast::<Utf8Array<i64>>(array)?.iter(), text),
        Type::BinaryView => {
            texts(cast::<BinaryViewArray>(array)?.iter().map(|bytes| bytes.map(binary)), text)
        }
        Type::Binary => texts(cast::<BinaryArray<i32>>(array)?.iter().map(|bytes| bytes.map(binary)), text),
        Type::LargeBinary => {
            texts(cast::<BinaryArray<i64>>(array)?.iter().map(|bytes| bytes.map(binary)), text)
        }
        Type::FixedSizeBinary(_) => {
            texts(cast::<FixedSizeBinaryArray>(array)?.iter().map(|bytes| bytes.map(fixed)), text)
        }
        Type::Dictionary(keys, ..) => match keys {
            IntegerType::Int8 => dictionary::<i8>(array, text),
            IntegerType::Int16 => dictionary::<i16>(array, text),
            IntegerType::Int32 => dictionary::<i32>(array, text),
            IntegerType::UInt8 => dictionary::<u8>(array, text),
            IntegerType::UInt16 => dictionary::<u16>(array, text),
            IntegerType::UInt32 => dictionary::<u32>(array, text),
            IntegerType::UInt64 => dictionary::<u64>(array, text),
            _ => dictionary::<i64>(array, text),
        },
        Type::Struct(_) | Type::List(_) | Type::LargeList(_) | Type::FixedSizeList(..) | Type::Map(..) => {
            texts(values(array)?.into_iter().map(|value| (!value.is_null()).then(|| value.to_string())), text)
        }
        _ => Err(unreadable(array)),
    }
}

fn unreadable(array: &dyn Array) -> Error {
    Error::new(format!("its type, {:?}, cannot be read", array.dtype())).fix("turn it into numbers or text")
}

fn cast<T: 'static>(array: &dyn Array) -> Result<&T> {
    array.as_any().downcast_ref().ok_or_else(|| unreadable(array))
}

fn plain<T: NativeType>(array: &dyn Array, slot: impl Fn(T) -> Slot) -> Result<Vec<Slot>> {
    Ok(cast::<PrimitiveArray<T>>(array)?
        .iter()
        .map(|value| value.map_or(Slot::Null, |value| slot(*value)))
        .collect())
}

fn integers<T: NativeType + Into<i64>>(array: &dyn Array) -> Result<Vec<Slot>> {
    plain(array, |value: T| Slot::Integer(value.into()))
}

/// NaN is how numpy and pandas mark a missing number.
fn float(value: f64) -> Slot {
    if value.is_nan() { Slot::Null } else { Slot::Number(value) }
}

/// The shortest decimal that a narrow float stands for. Widened as it is, 0.95 would be 0.949999988,
/// and would fail a threshold of 0.95 that the same row passes in CSV.
fn as_written(wide: f64, places_min: i32, stands_for: impl Fn(f64) -> bool) -> Slot {
    let mut power = 10_f64.powi(places_min);
    for _ in places_min..=9 {
        let near = (((wide.abs() * power + 0.5) as i64) as f64 / power).copysign(wide);
        if stands_for(near) {
            return float(near);
        }
        power *= 10.0;
    }
    float(wide)
}

fn texts(cells: impl Iterator<Item = Option<impl AsRef<str>>>, text: &mut Vec<u8>) -> Result<Vec<Slot>> {
    cells
        .map(|cell| cell.map_or(Ok(Slot::Null), |cell| Slot::store(cell.as_ref().as_bytes(), text)))
        .collect()
}

fn spelled<T: NativeType>(
    array: &dyn Array,
    text: &mut Vec<u8>,
    spell: impl Fn(T) -> String,
) -> Result<Vec<Slot>> {
    texts(cast::<PrimitiveArray<T>>(array)?.iter().map(|value| value.copied().map(&spell)), text)
}

/// An integer's digits, with a point set `scale` places from the right.
fn decimal(integer: &str, scale: usize) -> String {
    let (sign, digits) = integer.split_at(usize::from(integer.starts_with('-')));
    let digits = format!("{digits:0>width$}", width = scale.min(100) + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale.min(100));
    if scale == 0 { integer.into() } else { format!("{sign}{whole}.{fraction}") }
}

fn date(seconds: i64) -> String {
    let moment = jiff::Timestamp::from_second(seconds);
    moment.map_or_else(
        |_| seconds.to_string(),
        |moment| jiff::tz::Offset::UTC.to_datetime(moment).date().to_string(),
    )
}

fn timestamp(count: i64, unit: TimeUnit, has_zone: bool) -> String {
    let nanoseconds: i128 = match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    };
    match jiff::Timestamp::from_nanosecond(i128::from(count) * nanoseconds) {
        Ok(moment) if has_zone => moment.to_string(),
        Ok(moment) => jiff::tz::Offset::UTC.to_datetime(moment).to_string(),
        Err(_) => count.to_string(),
    }
}

/// Some writers store text as plain bytes.
fn binary(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| const_hex::encode(bytes), Into::into)
}

/// Sixteen bytes are a UUID.
fn fixed(bytes: &[u8]) -> String {
    if bytes.len() != 16 {
        return binary(bytes);
    }
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| const_hex::encode(&bytes[part])).join("-")
}

fn dictionary<K: DictionaryKey>(array: &dyn Array, text: &mut Vec<u8>) -> Result<Vec<Slot>> {
    let array = cast::<DictionaryArray<K>>(array)?;
    let mut known = hashbrown::HashMap::new();
    let slot = |key: Option<usize>| match key.filter(|key| *key < array.values().len()) {
        None => Ok(Slot::Null),
        Some(key) if known.contains_key(&key) => Ok(known[&key]),
        Some(key) => Ok(*known.entry(key).or_insert(slots(&*array.values().sliced(key, 1), text)?[0])),
    };
    array.keys_iter().map(slot).collect()
}

/// An array's values as JSON, so that a path can be followed into structs and lists.
fn values(array: &dyn Array) -> Result<Vec<Value>> {
    let mut all: Vec<Value> = match array.dtype().to_storage() {
        Type::Struct(fields) => {
            let mut rows = vec![serde_json::Map::new(); array.len()];
            for (field, column) in fields.iter().zip(cast::<StructArray>(array)?.values()) {
                for (row, value) in rows.iter_mut().zip(values(&**column)?) {
                    row.insert(field.name.to_string(), value);
                }
            }
            rows.into_iter().map(Value::Object).collect()
        }
        Type::List(_) => lists::<i32>(array)?,
        Type::LargeList(_) => lists::<i64>(array)?,
        Type::FixedSizeList(..) => {
            cast::<FixedSizeListArray>(array)?.values_iter().map(list).try_collect()?
        }
        Type::Map(..) => cast::<MapArray>(array)?.values_iter().map(object).try_collect()?,
        _ => {
            let mut text = Vec::new();
            return Ok(slots(array, &mut text)?.into_iter().map(|slot| slot.cell(&text).to_json()).collect());
        }
    };
    (0..array.len()).filter(|row| array.is_null(*row)).for_each(|row| all[row] = Value::Null);
    Ok(all)
}

fn lists<O: Offset>(array: &dyn Array) -> Result<Vec<Value>> {
    cast::<ListArray<O>>(array)?.values_iter().map(list).collect()
}

fn list(items: Box<dyn Array>) -> Result<Value> {
    values(&*items).map(Value::Array)
}

/// A map's entries are structs of a key and a value.
fn object(entries: Box<dyn Array>) -> Result<Value> {
    let [keys, items] = cast::<StructArray>(&*entries)?.values() else { return Err(unreadable(&*entries)) };
    let name = |key: Value| key.as_str().map_or_else(|| key.to_string(), Into::into);
    Ok(Value::Object(values(&**keys)?.into_iter().map(name).zip(values(&**items)?).collect()))
}
