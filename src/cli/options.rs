//! Old paths of the shared options.

pub(super) use super::global::Global;
pub(super) use super::guarantee::Guarantee;
use crate::error::{Error, Result};
use std::path::Path;

/// Refuses to write over a file that is being read.
pub(super) fn check_apart(input: &Path, output: Option<&Path>) -> Result<()> {
    match output.filter(|output| {
        input.canonicalize().is_ok_and(|input| output.canonicalize().is_ok_and(|output| input == output))
    }) {
        Some(output) => Err(Error::new("this is also the input").fix("choose another name").in_file(output)),
        None => Ok(()),
    }
}
