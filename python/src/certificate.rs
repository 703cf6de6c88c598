//! Loading a certificate, and applying it to new rows.

use crate::error::raised;
use crate::job::{Callbacks, Running};
use crate::table::Table;
use dvasim::certificate::CutoffChoice;
use dvasim::table::Input;
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(frozen, module = "dvasim._native")]
pub struct Certificate(dvasim::certificate::Certificate);

#[derive(FromPyObject)]
enum Rows<'py> {
    Memory(Bound<'py, Table>),
    File(PathBuf),
}

#[pymethods]
impl Certificate {
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        dvasim::certificate::Certificate::load(path).map(Self).map_err(raised)
    }

    #[staticmethod]
    fn parse(text: &str) -> PyResult<Self> {
        dvasim::certificate::Certificate::parse(text).map(Self).map_err(raised)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn approves(
        &self,
        py: Python<'_>,
        table: Rows<'_>,
        rows: Option<String>,
        tier: Option<&str>,
        alpha: Option<f64>,
    ) -> PyResult<Vec<bool>> {
        let input = match table {
            Rows::Memory(table) => table.get().0.clone(),
            Rows::File(path) => Input::path(path),
        };
        let choice = CutoffChoice { tier: tier.map(str::parse).transpose().map_err(raised)?, alpha };
        let running = Running::new();
        let (certificate, watch) = (self.0.clone(), running.watch.clone());
        running.run(py, &Callbacks::default(), move || {
            certificate.approves(&input.with_rows(rows), choice, &watch)
        })
    }
}
