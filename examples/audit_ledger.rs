//! Audits a ledger, and exits 1 if anything is wrong: `cargo run --example audit_ledger [LEDGER]`.

use dvasim::replay::{Options, replay};
use dvasim::{JobResult, Watch};
use std::process::ExitCode;

fn main() -> dvasim::Result<ExitCode> {
    let ledger = std::env::args().nth(1).unwrap_or("fixtures/format-1/ledger.jsonl".into());
    let audit = replay(&[ledger], &Options::default(), &Watch::default())?;
    println!("{} records: {}, {}", audit.records(), audit.integrity(), audit.conformance());
    for finding in audit.findings() {
        println!("record {}: {}", finding.record, finding.message);
    }
    Ok(if audit.is_fine() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
