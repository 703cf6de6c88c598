//! `dvasim serve`.

use super::Status;
use super::options::{Global, LedgerOptions};
use super::output::{self, complain};
use crate::error::{Error, InFile, Result};
use crate::ledger::Header;
use crate::protocol::{Engine, Name, StopMode, Tier};
use crate::serve::{BrokerSettings, serve};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::path::PathBuf;
use tokio::sync::Notify;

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
    /// The engines that are enabled; the others always fail [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    engines: Vec<Engine>,
    /// Answer 429 past this many decisions a second
    #[arg(long, value_name = "N")]
    rate_limit: Option<u32>,
    /// One safe-stop mode for every tier: auto, manual or strict
    #[arg(long, value_name = "MODE")]
    safe_stop_mode: Option<StopMode>,
    #[command(flatten)]
    ledger: LedgerOptions,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    static STOP: Notify = Notify::const_new();
    let mut overlay = global.overlay();
    overlay.settings.extend(
        args.safe_stop_mode.iter().flat_map(|mode| {
            Tier::ALL.iter().map(|tier| (format!("tiers.{tier}.safe_stop"), mode.to_string()))
        }),
    );
    let scenario = crate::Scenario::open(args.scenario.as_deref(), &overlay)?;
    let enabled_engines =
        if args.engines.is_empty() { Engine::ALL } else { &args.engines }.iter().copied().collect();
    let settings = BrokerSettings {
        enabled_engines,
        rate_limit_per_second: args.rate_limit,
        safe_stop_mode: args.safe_stop_mode,
    };

    let address = SocketAddr::new(args.host, args.port);
    let listener = TcpListener::bind(address)
        .map_err(|error| Error::new(error).fix("choose another with --port"))
        .in_file(address.to_string())?;
    let ledger = args.ledger.open(&global.guard(), &scenario, Header::for_requests)?;
    ctrlc::set_handler(|| STOP.notify_one()).map_err(Error::new)?;
    if !args.host.is_loopback() {
        complain("warning", &"anyone who can reach this address can approve reviews and halt the system");
    }
    let url = format!("http://{}", listener.local_addr()?);
    let text = || {
        vec![
            format!("Listening on {url}. The API is described at {url}/openapi.json"),
            output::overrides(&scenario.overrides()),
        ]
    };
    global.show(&serde_json::json!({"url": url, "overrides": scenario.overrides()}), text)?;
    serve(scenario, settings, ledger, listener, &STOP).map(|()| Status::Fine)
}
