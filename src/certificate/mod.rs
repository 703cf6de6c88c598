//! A certified rule, as a file.
