//! A deterministic stand-in for the broker's HTTP API, with mock engines behind it.
//!
//! ```no_run
//! use dvasim::serve::{Options, Server};
//! let server = Server::bind(dvasim::Scenario::default(), &Options::default())?;
//! println!("{}", server.url());
//! server.run(&dvasim::Watch::default())?;
//! # Ok::<(), dvasim::Error>(())
//! ```

mod access;
mod api;
pub mod ask;
mod books;
mod broker;
mod connections;
mod consensus;
mod http;
mod openapi;
mod rate_limit;
mod replies;
mod requests;
mod restore;
mod service;
mod views;

use crate::error::{Error, InFile, Result};
use crate::files::Guard;
use crate::job::{JobResult, Watch};
use crate::ledger::{Header, Key, LedgerFile, LiveLedger};
use crate::replay::{LedgerKind, ledger_kind};
use crate::scenario::Scenario;
use access::Access;
use broker::Broker;
use connections::Acceptor;
use itertools::Itertools;
use replies::BrokerSettings;
use restore::Memory;
use service::Service;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// How to serve.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where to listen. Port 0 takes any free one.
    pub address: SocketAddr,
    /// The engines that are enabled, or none for all. The others always fail.
    pub engines: Vec<String>,
    /// The most decisions in one window, past which a request gets 429.
    pub rate_limit: Option<u32>,
    /// How long that window is.
    pub rate_window_seconds: NonZeroU32,
    /// The origins whose pages may call, such as `http://localhost:3000`, or `*` for any.
    pub allowed_origins: Vec<String>,
    /// How long a connection may stay silent.
    pub idle_timeout: Duration,
    /// Where to record every decision.
    pub ledger: Option<LedgerFile>,
    /// If the ledger exists, check it and go on from its end.
    pub continues_ledger: bool,
    /// Let a new ledger replace a file that is not an input, a key or a ledger.
    pub force: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 4005).into(),
            engines: Vec::new(),
            rate_limit: None,
            rate_window_seconds: NonZeroU32::MIN,
            allowed_origins: Vec::new(),
            idle_timeout: Duration::from_secs(10),
            ledger: None,
            continues_ledger: false,
            force: false,
        }
    }
}

/// A server that has its port and its ledger, and is ready to run.
pub struct Server {
    acceptor: Acceptor,
    service: Arc<Service>,
    url: String,
    warnings: Vec<String>,
}

/// What a server had done when it stopped.
#[derive(Debug, serde::Serialize)]
pub struct Served {
    /// Where it listened.
    pub url: String,
    /// How many requests were decided, those of a continued ledger included.
    pub decisions: u64,
    /// How many still wait for a human.
    pub pending_reviews: usize,
    /// The sealed ledger's last hash.
    pub ledger_tip: Option<String>,
}

/// Serves until `watch` is cancelled, and then seals the ledger.
pub fn serve(scenario: Scenario, options: &Options, watch: &Watch) -> Result<Served> {
    Server::bind(scenario, options)?.run(watch)
}

impl Server {
    /// Takes the port and opens the ledger. The scenario stays in memory for as long as the process lives.
    pub fn bind(scenario: Scenario, options: &Options) -> Result<Self> {
        let on_loopback = options.address.ip().to_canonical().is_loopback();
        let access = Arc::new(Access::new(&options.allowed_origins, on_loopback)?);
        let enabled_engines = match options.engines.as_slice() {
            [] => scenario.policy().engines.set(),
            names => names.iter().map(|name| scenario.policy().engines.parse(name)).try_collect()?,
        };
        let socket = TcpListener::bind(options.address)
            .map_err(|error| Error::from(error).fix("choose another with --port"))
            .in_file(options.address.to_string())?;
        let url = format!("http://{}", socket.local_addr()?);
        let (ledger, memory) = open_ledger(&scenario, options)?;
        let mut warnings = Vec::from_iter(options.ledger.as_ref().and_then(|file| file.warning(&scenario)));
        if !on_loopback {
            warnings.push("anyone who can reach this address can approve reviews and halt the system".into());
        }

        let broker = Broker::new(Box::leak(Box::new(scenario)), enabled_engines);
        let rate_window_seconds = options.rate_window_seconds.get().into();
        let settings = BrokerSettings {
            enabled_engines: broker.enabled_engine_names(),
            rate_limit: options.rate_limit,
            rate_window_seconds,
            rate_limit_per_second: options.rate_limit.filter(|_| rate_window_seconds == 1),
            safe_stop_mode: broker.policy().tiers.values().map(|tier| tier.safe_stop).all_equal_value().ok(),
        };
        let service = Arc::new(Service::new(broker, settings, ledger, memory));
        Ok(Self {
            acceptor: Acceptor { socket, access, idle_timeout: options.idle_timeout },
            service,
            url,
            warnings,
        })
    }

    /// Where it listens, such as `http://127.0.0.1:4005`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// What its user should know before relying on it.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Serves until `watch` is cancelled, and then seals the ledger.
    pub fn run(self, watch: &Watch) -> Result<Served> {
        let Self { acceptor, service, url, .. } = self;
        acceptor.serve_until(api::router(service.clone()), || watch.check().is_err())?;
        let sealed = service.seal();
        let stats = service.books().stats();
        let ledger_tip = sealed.map_err(|error| error.at("the ledger could not be sealed"))?;
        Ok(Served { url, decisions: stats.total, pending_reviews: stats.pending_reviews, ledger_tip })
    }
}

fn open_ledger(scenario: &Scenario, options: &Options) -> Result<(Option<LiveLedger>, Memory)> {
    let Some(file) = options.ledger.as_ref().filter(|_| scenario.policy().output.ledger) else {
        return Ok((None, Memory::blank()));
    };
    if options.continues_ledger && std::fs::metadata(&file.path).is_ok_and(|found| found.len() > 0) {
        let key = Key::new(file.key.as_deref(), scenario.spec.seed.0)?;
        return restore::continue_ledger(&file.path, scenario, key)
            .map(|(ledger, memory)| (Some(ledger), memory));
    }
    let writer = file.create(&Guard::new(options.force), scenario, Header::for_server).map_err(|error| {
        let is_ledger = matches!(ledger_kind(&file.path), Ok(Some(LedgerKind::Own)));
        if is_ledger {
            error.fix("go on from its end with --continue, or choose another name")
        } else {
            error
        }
    })?;
    Ok((writer.map(LiveLedger::new).transpose()?, Memory::blank()))
}

impl JobResult for Served {
    fn job(&self) -> &'static str {
        "serve"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        let sealed =
            self.ledger_tip.iter().map(|tip| format!(" The ledger is sealed. Its tip is {tip}")).join("");
        vec![format!(
            "Stopped. Decisions: {}. Pending reviews: {}.{sealed}",
            self.decisions, self.pending_reviews
        )]
    }

    fn inputs(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}
