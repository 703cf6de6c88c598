//! The report of `label`.
