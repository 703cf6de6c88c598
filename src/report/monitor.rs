//! The report of `monitor`.
