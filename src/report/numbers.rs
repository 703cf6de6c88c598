//! Numbers as people read them, the same in every locale.

pub(crate) use crate::words::{count, counted};

/// What stands where there is no value.
pub(crate) const NONE: &str = "-";

/// With two decimals under 10%, where they matter.
pub(crate) fn percent(share: impl Into<Option<f64>>) -> String {
    share.into().map_or(NONE.into(), |share| {
        format!("{:.*}%", if share.abs() < 0.09995 { 2 } else { 1 }, share * 100.0)
    })
}

pub(crate) fn percent_of(part: u64, whole: u64) -> String {
    percent(crate::stats::share(part, whole))
}

pub(crate) fn fixed(value: impl Into<Option<f64>>, places: usize) -> String {
    value.into().map_or(NONE.into(), |value| format!("{value:.places$}"))
}

pub(crate) fn or_none(value: Option<impl ToString>) -> String {
    value.map_or(NONE.into(), |value| value.to_string())
}

/// A share that the user chose, such as alpha, with no digit added or lost.
pub(crate) fn exact_percent(share: f64) -> String {
    format!("{}%", (share * 1e10).round() / 1e8)
}
