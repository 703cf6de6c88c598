//! The `keygen` job: make a key for signing ledgers.

use crate::error::Result;
use crate::job::JobResult;
use serde::Serialize;
use std::path::{Path, PathBuf};

/// The two files that [`keygen`] wrote.
#[derive(Clone, Debug, Serialize)]
pub struct KeyFiles {
    /// The secret key, which only its owner can read.
    pub private_key: String,
    /// The key to give an auditor.
    pub public_key: String,
}

/// Writes a new private key to `file`, and its public key to `file.pub`. It replaces neither.
pub fn keygen(file: &Path) -> Result<KeyFiles> {
    let public = crate::ledger::generate_key(file)?;
    Ok(KeyFiles { private_key: file.display().to_string(), public_key: public.display().to_string() })
}

impl JobResult for KeyFiles {
    fn job(&self) -> &'static str {
        "keygen"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        vec![format!(
            "Wrote {}, which you keep secret, and {}, which you give to auditors.",
            self.private_key, self.public_key
        )]
    }

    fn inputs(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}
