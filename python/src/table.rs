//! Frames and arrays as tables.

use crate::error::{InvalidInputError, raised};
use dvasim::Watch;
use dvasim::table::Input;
use polars_arrow::array::{Array, BooleanArray, PrimitiveArray, StructArray, Utf8Array};
use polars_arrow::datatypes::ArrowDataType;
use polars_arrow::ffi::{ArrowArrayStream, ArrowArrayStreamReader};
use polars_arrow::types::NativeType;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyCapsule;

/// A table in memory. A command's words refer to it by its name.
#[pyclass(frozen, module = "dvasim._native")]
pub struct Table(pub Input);

#[derive(FromPyObject)]
enum Column {
    /// A type such as `float64`, and the values' bytes.
    Packed(String, PyBackedBytes),
    Text(Vec<Option<PyBackedStr>>),
}

#[pymethods]
impl Table {
    /// From what a frame's `__arrow_c_stream__` returns. The data are shared, not copied.
    #[staticmethod]
    fn from_arrow(name: String, stream: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let (names, batches) = read_stream(stream)?;
        Input::arrow(name, names, batches).map(Self).map_err(raised)
    }

    #[staticmethod]
    fn from_columns(name: String, columns: Vec<(String, Column)>) -> PyResult<Self> {
        let arrays = columns.iter().map(|(_, column)| column.to_array()).collect::<PyResult<_>>()?;
        let names = columns.into_iter().map(|(name, _)| name).collect();
        Input::arrow(name, names, vec![arrays]).map(Self).map_err(raised)
    }

    #[staticmethod]
    fn from_bytes(name: String, content: &[u8]) -> Self {
        Self(Input::bytes(name, content))
    }
}

type Batches = Vec<Vec<Box<dyn Array>>>;

#[allow(unsafe_code)]
fn read_stream(capsule: &Bound<'_, PyCapsule>) -> PyResult<(Vec<String>, Batches)> {
    let unreadable = |error| InvalidInputError::new_err(format!("the frame cannot be read: {error}"));
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast::<ArrowArrayStream>();
    // SAFETY: by the Arrow PyCapsule interface, a capsule of this name holds a valid stream, which its
    // consumer may move out if it leaves a released one behind.
    let mut reader =
        unsafe { ArrowArrayStreamReader::try_new(Box::new(pointer.replace(ArrowArrayStream::empty()))) }
            .map_err(unreadable)?;
    let ArrowDataType::Struct(fields) = reader.field().dtype() else {
        return Err(PyTypeError::new_err("this is one column, and a table is needed"));
    };
    let (names, mut batches) = (fields.iter().map(|field| field.name.to_string()).collect(), Vec::new());
    // SAFETY: the same interface promises that the stream's arrays are valid and match its schema.
    while let Some(batch) = unsafe { reader.next() } {
        let batch = batch.map_err(unreadable)?;
        let columns = batch.as_any().downcast_ref::<StructArray>().expect("the schema is a struct's");
        batches.push(columns.values().to_vec());
    }
    Ok((names, batches))
}

impl Column {
    fn to_array(&self) -> PyResult<Box<dyn Array>> {
        let (kind, bytes) = match self {
            Self::Text(cells) => {
                return Ok(cells.iter().map(Option::as_deref).collect::<Utf8Array<i64>>().boxed());
            }
            Self::Packed(kind, bytes) => (kind, bytes),
        };
        Ok(match kind.as_str() {
            "bool" => BooleanArray::from_trusted_len_values_iter(bytes.iter().map(|byte| *byte != 0)).boxed(),
            "int64" => unpacked(bytes, i64::from_ne_bytes),
            "float32" => unpacked(bytes, f32::from_ne_bytes),
            "float64" => unpacked(bytes, f64::from_ne_bytes),
            _ => return Err(PyTypeError::new_err(format!("an array of {kind} cannot be read"))),
        })
    }
}

fn unpacked<T: NativeType, const SIZE: usize>(
    bytes: &[u8],
    value: impl Fn([u8; SIZE]) -> T,
) -> Box<dyn Array> {
    PrimitiveArray::from_vec(bytes.as_chunks().0.iter().copied().map(value).collect()).boxed()
}

/// A Parquet file's columns, as a JSON object of lists.
#[pyfunction]
pub fn parquet_as_json(content: &[u8]) -> PyResult<String> {
    let columns = dvasim::table::read_values(&Input::bytes("the report's data", content), &Watch::default());
    Ok(serde_json::Value::Object(columns.map_err(raised)?).to_string())
}
