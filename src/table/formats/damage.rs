//! The libraries that decode Parquet and workbooks may panic on a damaged file. Here that is an error.

use crate::error::{Error, Result};
use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a decoder, and turns its failure or its panic into an error that says the file is damaged.
pub(super) fn decode<T, E: Display>(format: &str, decoder: impl FnOnce() -> Result<T, E>) -> Result<T> {
    // A panic is printed before it can be caught, so the hook has to keep quiet about these.
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_DECODING.get() {
                earlier(info);
            }
        }));
    });
    IS_DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decoder));
    IS_DECODING.set(false);
    match outcome {
        Ok(decoded) => decoded.map_err(|error| damaged(format, error)),
        Err(_) => Err(damaged(format, "its data do not match its own description of them")),
    }
}

pub(super) fn damaged(format: &str, detail: impl Display) -> Error {
    let detail: String = detail.to_string().chars().take(200).collect();
    Error::new(format!("this is damaged, or is not {format}: {detail}")).fix("copy or write the file again")
}
