//! The runtime loop made visible: the specification's typed records, handoffs and channel messages.
//!
//! Every number in them comes from the case and its decision. Their prose is a stand-in.

mod agents;
pub(crate) mod channels;
pub(crate) mod engines;
mod steps;
mod timeline;

pub(crate) use agents::{Handoff, handoffs};
pub(crate) use steps::eleven_steps;
pub(crate) use timeline::timeline;

use crate::protocol::*;

/// Every run's virtual clock starts at 2026-01-01T00:00:00Z.
const EPOCH_MS: i64 = 1_767_225_600_000;

pub(crate) fn timestamp(at_ms: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(EPOCH_MS.saturating_add_unsigned(at_ms)).unwrap_or(jiff::Timestamp::MAX)
}

/// What a tier produces.
pub(crate) fn output_kind(tier: Tier) -> &'static str {
    match tier {
        Tier::Lite => "Pulse/Log",
        Tier::One => "Essay",
        Tier::Full => "Full Report",
        Tier::Hive => "Multi-attested",
    }
}
