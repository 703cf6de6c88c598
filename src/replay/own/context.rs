//! Reads our ledger's header.

use crate::error::{Error, Result};
use crate::ledger::line::{Line, from_hex};
use crate::ledger::{Header, LedgerFormat};
use crate::pipeline::RunState;
use crate::policy::{Policy, sources};
use crate::protocol::State;
use ed25519_dalek::VerifyingKey;
use serde_json::Value;

/// What the header gives every other line.
pub(crate) struct Context {
    pub header: Header,
    pub policy: Policy,
    pub layers: crate::layers::Layers,
    pub key: Option<VerifyingKey>,
}

impl Context {
    /// An error if the ledger is sound but from a later release. Otherwise, what is wrong with its header.
    pub(super) fn find<'a>(mut lines: impl Iterator<Item = &'a [u8]>) -> Result<Result<Self, String>> {
        let Some(line) = lines.find(|line| line.starts_with(br#"{"type":"header""#)) else {
            return Ok(Err("the header is missing".into()));
        };
        let read = || -> Result<Self> {
            let header: Header = serde_json::from_slice(line).map_err(|error| Error::json(&error, 1))?;
            let mut layers = sources::defaults();
            layers.add(
                crate::layers::Document::parse(sources::RECORDED, &header.policy.to_string())?,
                &["policy"],
            );
            let key = from_hex(header.public_key.as_bytes())
                .and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok());
            Ok(Self { policy: sources::read_recorded(&layers)?, header, layers, key })
        };
        let is_later = |header: Value| header["dvasim_ledger"].as_u64() > Some(LedgerFormat::LATEST.into());
        match read() {
            Err(error)
                if serde_json::from_slice(line).is_ok_and(is_later)
                    && Line::split(line).is_some_and(|line| line.hash_holds()) =>
            {
                Err(error)
            }
            found => Ok(found.map_err(|error| format!("the header cannot be read ({})", error.cause()))),
        }
    }

    pub(super) fn run_state(&self, state: State) -> RunState {
        RunState { state, healthy: self.header.healthy.unwrap_or(RunState::NONE.healthy) }
    }
}
