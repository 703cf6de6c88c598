//! `dvasim serve`.

use super::finished::{Finished, Status};
use super::global::{Global, Shared::*};
use super::ledger_options::LedgerOptions;
use super::output::{self, complain};
use crate::error::Result;
use crate::job::JobResult;
use crate::protocol::{Name, StopMode, Tier};
use crate::scenario::Scenario;
use crate::serve::{Options, Server};
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

/// The parts of a scenario that only a simulated run reads.
pub(super) const KEYS_OF_RUNS: [&str; 15] = [
    "decisions",
    "snapshot",
    "rates",
    "properties",
    "learn",
    "mocks.reviewer",
    "workload.arrival_gap",
    "workload.regular_arrivals",
    "workload.signal_rate",
    "workload.tier_request_rate",
    "workload.tier_requests",
    "workload.kinds",
    "workload.risks",
    "workload.intents",
    "workload.domains",
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario that sets the mocks, the faults and scripted prompts [default: the built-in one]
    scenario: Option<PathBuf>,
    /// The port; 0 takes any free one
    #[arg(long, default_value_t = 4005)]
    port: u16,
    /// The address to listen on; the API has no authentication
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
    /// Let pages from this origin call the API, such as http://localhost:3000, or * for any page
    #[arg(long = "allow-origin", value_name = "ORIGIN", value_delimiter = ',')]
    allowed_origins: Vec<String>,
    /// The engines that are enabled; the others always fail [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    engines: Vec<String>,
    /// Answer 429 past this many decisions in one window
    #[arg(long, value_name = "N")]
    rate_limit: Option<u32>,
    /// The length of the rate limit's window; the real broker allows 100 in 60 seconds [default: 1]
    #[arg(long, value_name = "SECONDS", requires = "rate_limit")]
    rate_window: Option<NonZeroU32>,
    /// Close a connection that is silent for this long [default: 10]
    #[arg(long, value_name = "SECONDS")]
    idle_timeout: Option<NonZeroU32>,
    /// One safe-stop mode for every tier: auto, manual or strict
    #[arg(long, value_name = "MODE")]
    safe_stop_mode: Option<StopMode>,
    #[command(flatten)]
    ledger: LedgerOptions,
    /// If the ledger exists, check it and go on from its end, with its pending reviews and any halt
    #[arg(long = "continue", requires = "ledger")]
    continues_ledger: bool,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    let because = "a server's tasks and verdicts come from its clients";
    global.refuse_settings(&KEYS_OF_RUNS, because)?;
    if args.ledger.ledger.is_none() {
        global.refuse(&[Force], "without --ledger the server writes no file")?;
    }
    let mut overlay = global.overlay();
    if let Some(mode) = args.safe_stop_mode {
        overlay
            .settings
            .extend(Tier::ALL.iter().map(|tier| (format!("tiers.{tier}.safe_stop"), mode.to_string())));
    }
    let scenario = Scenario::open(args.scenario.as_deref(), &overlay)?;
    let defaults = Options::default();
    let options = Options {
        address: (args.host, args.port).into(),
        engines: args.engines.clone(),
        rate_limit: args.rate_limit,
        rate_window_seconds: args.rate_window.unwrap_or(defaults.rate_window_seconds),
        allowed_origins: args.allowed_origins.clone(),
        idle_timeout: (args.idle_timeout)
            .map_or(defaults.idle_timeout, |seconds| Duration::from_secs(seconds.get().into())),
        ledger: args.ledger.file(),
        continues_ledger: args.continues_ledger,
        force: global.force,
    };
    let overrides = scenario.overrides();
    let server = Server::bind(scenario, &options)?;
    server.warnings().iter().for_each(|warning| complain("warning", warning));
    let url = server.url();
    if global.json {
        output::write(format!("{:#}\n", serde_json::json!({"url": url, "overrides": overrides})).as_bytes())?;
    } else {
        let listening = format!("Listening on {url}. The API is described at {url}/openapi.json");
        output::say(&[listening, crate::words::overrides(&overrides)])?;
    }
    // Standard output has had its one result, the address.
    server.run(global.watch())?.paragraphs().iter().for_each(|text| complain("note", text));
    Ok(Status::Fine.into())
}
