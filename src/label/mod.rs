//! Which rows to label.
