//! The options of a command that writes a ledger.

use super::output::complain;
use crate::error::Result;
use crate::files::Guard;
use crate::ledger::{Header, Key, Writer};
use crate::scenario::Scenario;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct LedgerOptions {
    /// Record every decision in this ledger
    #[arg(long, value_name = "FILE")]
    pub ledger: Option<PathBuf>,
    /// Sign the ledger with this key; without one, the signatures prove nothing about the author
    #[arg(long, value_name = "FILE", requires = "ledger")]
    key: Option<PathBuf>,
}

impl LedgerOptions {
    pub fn open(
        &self,
        guard: &Guard,
        scenario: &Scenario,
        header: fn(&Scenario, &Key) -> Header,
    ) -> Result<Option<Writer>> {
        let Some(path) = &self.ledger else { return Ok(None) };
        if !scenario.policy().output.ledger {
            complain(
                "warning",
                &format!("the policy has the ledger switched off, so {} is not written", path.display()),
            );
            return Ok(None);
        }
        let key = Key::new(self.key.as_deref(), scenario.spec.seed.0)?;
        key.source.caveat().into_iter().for_each(|caveat| complain("note", &format!("{caveat} Use --key.")));
        Writer::create(
            path,
            &guard.clone().reading(scenario.files()).reading(&self.key),
            &header(scenario, &key),
            key,
        )
        .map(Some)
    }
}
