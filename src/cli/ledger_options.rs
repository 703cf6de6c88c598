//! The options of a command that writes a ledger.

use super::output::complain;
use crate::error::Result;
use crate::files::Guard;
use crate::ledger::{Header, Key, LedgerFile, Writer};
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
    pub fn file(&self) -> Option<LedgerFile> {
        self.ledger.clone().map(|path| LedgerFile { path, key: self.key.clone() })
    }

    pub fn open(
        &self,
        guard: &Guard,
        scenario: &Scenario,
        header: fn(&Scenario, &Key) -> Header,
    ) -> Result<Option<Writer>> {
        let Some(file) = self.file() else { return Ok(None) };
        let writer = file.create(guard, scenario, header)?;
        file.warning(scenario).iter().for_each(|warning| complain("warning", warning));
        Ok(writer)
    }
}
