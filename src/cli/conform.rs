//! `dvasim conform`.

use super::finished::{Finished, Status};
use super::global::{Global, Shared::*};
use super::output::{self, complain};
use crate::conform::{Options, conform, probes};
use crate::error::Result;
use itertools::Itertools;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The broker to probe
    #[arg(long, required_unless_present = "emit")]
    url: Option<String>,
    /// Send nothing, and write the probes as JSON Lines, to this file or to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    #[arg(conflicts_with_all = ["url", "headers", "ca", "timeout", "allow_skipped", "junit", "out"])]
    emit: Option<PathBuf>,
    /// A header to send, such as "Authorization: Bearer ..."
    #[arg(long = "header", value_name = "NAME: VALUE", value_parser = header)]
    headers: Vec<(String, String)>,
    /// Trust the certificate authorities in this PEM file, in place of the public ones
    #[arg(long, value_name = "FILE", alias = "cacert", alias = "ca-cert")]
    ca: Option<PathBuf>,
    /// Also probe intents such as publish and deploy, on which a real broker might act
    #[arg(long)]
    outward: bool,
    /// Let the broker write the probes to its ledger; without this, each asks it not to
    #[arg(long)]
    write_ledger: bool,
    /// Pass even if some replies give too little to judge
    #[arg(long)]
    allow_skipped: bool,
    /// How many seconds to wait for each reply [default: 120]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<NonZeroU16>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Save each request with its reply, in the form that `replay` reads
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    text.split_once(':')
        .map(|(name, value)| (name.trim().into(), value.trim().into()))
        .ok_or("expected NAME: VALUE")
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    let because = "`conform` sends the same probes every time, one after another";
    global.refuse(&[Seed, Threads], because)?;
    global.refuse_scenario_settings(because)?;
    let emit_file = args.emit.as_ref().filter(|path| *path != "-");
    if emit_file.is_none() && args.out.is_none() && args.junit.is_none() {
        global.refuse(&[Force], "no file is written")?;
    }
    let timeout = args.timeout.map(|seconds| Duration::from_secs(seconds.get().into()));
    let options = Options {
        headers: args.headers.clone(),
        ca: args.ca.clone(),
        timeout: timeout.unwrap_or(Options::default().timeout),
        outward: args.outward,
        write_ledger: args.write_ledger,
        allow_skipped: args.allow_skipped,
        out: args.out.clone(),
        junit: args.junit.clone(),
        force: global.force,
    };
    let scenario = global.scenario(None)?;
    let probes = probes(scenario.policy(), &options);
    if let Some(url) = &args.url {
        let count = probes.len();
        complain(
            "note",
            &format!("sending {count} requests to {url}. On a real broker each one costs engine calls."),
        );
        return Ok(Finished::job(conform(url, &scenario, &options, global.watch())?, None));
    }

    global.refuse(&[Json], "--emit always writes JSON Lines")?;
    let lines = probes.iter().map(|probe| format!("{}\n", serde_json::json!(probe))).join("");
    match emit_file {
        Some(path) => global.guard().reading(scenario.files()).write(path, lines)?,
        None => _ = output::write(lines.as_bytes())?,
    }
    Ok(Status::Fine.into())
}
