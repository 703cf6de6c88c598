//! `dvasim._native`: conversions between Python and the library's jobs. It holds no logic of its own.

#![deny(unsafe_code)]

mod certificate;
mod error;
mod job;
mod table;

use pyo3::prelude::*;
use std::ffi::OsString;
use std::io::Write;

/// Runs the command with these words, and returns its exit code.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| {
        let code = dvasim::cli::main(words);
        // Rust flushes its own buffer only when it is Rust that ends the process.
        drop(std::io::stdout().flush());
        code
    })
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        certificate::Certificate,
        job::{Finished, call, save},
        main,
        table::{Table, parquet_as_json},
    };

    #[pymodule_export]
    const VERSION: &str = dvasim::VERSION;
}
