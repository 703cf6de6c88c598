//! The options of a command that writes a ledger.

use crate::ledger::LedgerFile;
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
}
