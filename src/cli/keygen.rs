//! `dvasim keygen`.

use super::Status;
use super::global::{Global, Shared::*};
use crate::error::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write the private key
    file: PathBuf,
}

pub(super) fn run(Args { file }: &Args, global: &Global) -> Result<Status> {
    global.refuse(&[Policy, Set, Seed, Decisions, Threads], "a key is drawn from the system's randomness")?;
    global.refuse(&[Force], "`keygen` replaces no file")?;
    let public = crate::ledger::generate_key(file)?;
    let text = || vec![format!("Wrote {}, which is secret, and {}.", file.display(), public.display())];
    let json =
        serde_json::json!({"private_key": file.to_string_lossy(), "public_key": public.to_string_lossy()});
    global.show(&json, text).map(|()| Status::Fine)
}
