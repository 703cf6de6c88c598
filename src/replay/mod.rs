//! Audits recorded ledgers and decision logs, ours and other systems': are they intact, do their
//! decisions follow the rules, and what could not be checked.
//!
//! `intake` finds the files and tells what each holds. `own` reads our ledger, and `foreign` reads the rest
//! through a reader in `formats` or a `map`. `conformance` holds what a foreign record states to the rules,
//! `exports` joins chains across files, and `survey` sums up GI and decisions.

mod audit;
mod conformance;
mod decisions;
mod decoder;
mod exports;
pub(crate) mod finding;
mod foreign;
pub(crate) mod formats;
mod gather;
mod gathered;
mod intake;
mod job;
mod link;
mod map;
pub(crate) mod own;
mod record;
mod source;
pub(crate) mod survey;
mod terms;
pub(crate) mod times;

pub use audit::Audit;
pub(crate) use audit::{Narrowing, ShownRecord};
pub(crate) use decisions::{AuditedReply, LedgerKind, audit_reply, decisions, ledger_kind};
pub use finding::{Breach, Direction, Finding, Intactness};
pub use job::{Options, replay};
pub use map::mapped_table;
pub(crate) use source::UNREAD;
pub use source::{Conformance, HashCounts, Relation, SharedHistory, Signer, SigningKeyId, Skipped, Source};
pub use survey::gi::GiSpread;
pub use times::Span;
