//! Each kind of error as its Python exception, with the command's message.

use dvasim::{Error, ErrorKind};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::{PyErr, import_exception};

import_exception!(dvasim.errors, FileError);
import_exception!(dvasim.errors, InvalidInputError);
import_exception!(dvasim.errors, LimitError);
import_exception!(dvasim.errors, MissingFileError);
import_exception!(dvasim.errors, ProtectedFileError);

pub fn raised(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Io(std::io::ErrorKind::NotFound) => MissingFileError::new_err(message),
        ErrorKind::Io(_) => FileError::new_err(message),
        ErrorKind::Protected => ProtectedFileError::new_err(message),
        ErrorKind::Limit => LimitError::new_err(message),
        ErrorKind::Cancelled => PyKeyboardInterrupt::new_err(message),
        _ => InvalidInputError::new_err(message),
    }
}
