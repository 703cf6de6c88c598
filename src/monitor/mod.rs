//! Whether a certified rule still holds.
