//! Probes someone else's broker, and audits its replies with the rules that audit everything else.

mod client;
mod judge;
mod probes;
mod report;

pub use judge::{ProbeOutcome, ReplyCounts};
pub use probes::{Probe, probes};
pub use report::{ConformReport, ProbeResult};

use crate::error::{Error, InFile, Result};
use crate::files::Guard;
use crate::job::Watch;
use crate::scenario::Scenario;
use client::{Client, HttpReply};
use serde_json::json;
use std::path::PathBuf;
use std::time::Duration;

/// After so many probes in a row with no reply, the broker is taken to be down.
const SILENT_IN_A_ROW_MAX: u32 = 3;

/// How to probe.
#[derive(Clone, Debug)]
pub struct Options {
    /// Headers to send, such as `Authorization`.
    pub headers: Vec<(String, String)>,
    /// A PEM file of the authorities to trust for TLS, in place of the public ones.
    pub ca: Option<PathBuf>,
    /// How long to wait for each reply. The real broker may take 75 seconds.
    pub timeout: Duration,
    /// Also probe the intents that a real broker might act on.
    pub outward: bool,
    /// Let the broker write the probes to its ledger.
    pub write_ledger: bool,
    /// Pass even if some replies give too little to judge.
    pub allow_skipped: bool,
    /// Where to save each request with its reply, in the form that `replay` reads.
    pub out: Option<PathBuf>,
    /// Where to write the results as JUnit XML.
    pub junit: Option<PathBuf>,
    /// Let those two replace files that dvasim did not write.
    pub force: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            headers: Vec::new(),
            ca: None,
            timeout: Duration::from_secs(120),
            outward: false,
            write_ledger: false,
            allow_skipped: false,
            out: None,
            junit: None,
            force: false,
        }
    }
}

/// Sends every one of [`probes`] to the broker at `url`, and judges the replies by the scenario's policy.
///
/// It is an error if the first probe finds no broker. The files are written even then, and when the job is cancelled.
pub fn conform(url: &str, scenario: &Scenario, options: &Options, watch: &Watch) -> Result<ConformReport> {
    let guard = Guard::new(options.force).reading(scenario.files()).reading(&options.ca);
    guard.check_all(options.out.iter().chain(&options.junit))?;
    let (client, probes) = (Client::new(url, options)?, probes(scenario.policy(), options));
    watch.expect(probes.len() as u64);

    let mut run =
        ProbeRun { scenario, report: ConformReport::new(url, scenario, options), exchanges: String::new() };
    let stop = run.send_all(&client, &probes, watch).err();
    let ProbeRun { mut report, exchanges, .. } = run;
    report.finish(&probes, stop.as_ref().map(|stop| stop.error().to_string()));
    if let Some(path) = &options.out {
        guard.write(path, exchanges)?;
    }
    if let Some(path) = &options.junit {
        guard.write(path, report.junit())?;
    }
    match stop {
        Some(EarlyStop::CouldNotRun(error)) => Err(error).in_file(url),
        Some(EarlyStop::BrokerFailed(_)) | None => Ok(report),
    }
}

/// Why some probes were not sent.
enum EarlyStop {
    /// Nothing was learned about any broker, or the user stopped the job.
    CouldNotRun(Error),
    BrokerFailed(Error),
}

impl EarlyStop {
    fn error(&self) -> &Error {
        let (Self::CouldNotRun(error) | Self::BrokerFailed(error)) = self;
        error
    }
}

struct ProbeRun<'a> {
    scenario: &'a Scenario,
    report: ConformReport,
    exchanges: String,
}

impl ProbeRun<'_> {
    fn send_all(&mut self, client: &Client, probes: &[Probe], watch: &Watch) -> Result<(), EarlyStop> {
        let mut silent_in_a_row = 0;
        for (index, probe) in probes.iter().enumerate() {
            let Some(sent) = client.send(&probe.request, watch) else {
                return watch.check().map_err(EarlyStop::CouldNotRun);
            };
            watch.advance(1);
            match sent {
                Ok(reply) => {
                    silent_in_a_row = 0;
                    self.take(probe, &reply);
                    if let Some(stop) = reason_to_stop(&reply, index == 0) {
                        return Err(stop);
                    }
                }
                Err(failure) => {
                    silent_in_a_row += 1;
                    self.report.add_unanswered(probe, failure.error.cause());
                    if index == 0 && !failure.is_slow {
                        return Err(EarlyStop::CouldNotRun(failure.error));
                    }
                    if silent_in_a_row == SILENT_IN_A_ROW_MAX {
                        return Err(EarlyStop::BrokerFailed(failure.error));
                    }
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, probe: &Probe, reply: &HttpReply) {
        let response = reply.body.clone().unwrap_or_else(|| json!({}));
        let exchange = json!({"request": probe.request, "http_status": reply.status, "response": response});
        self.exchanges += &format!("{exchange}\n");
        self.report.add(probe, judge::judge(self.scenario.policy(), reply, &exchange));
    }
}

/// The first probe is a plain one, so a broker that turns it away would turn them all away.
fn reason_to_stop(reply: &HttpReply, is_first: bool) -> Option<EarlyStop> {
    let turned_away = |fix| {
        EarlyStop::CouldNotRun(Error::new(format!("the first probe got {}", reply.describe())).fix(fix))
    };
    match reply.status {
        300..=399 if is_first => Some(turned_away("give the URL that it leads to")),
        401 | 403 if is_first => Some(turned_away("give the broker's key with --header")),
        404 | 405 if is_first => {
            Some(turned_away("give the URL under which the broker has /v1/memt/deliberate"))
        }
        _ if reply.asks_to_wait() => {
            let wait = reply
                .retry_after
                .map_or(String::new(), |wait| format!(", and asks for {} s more", wait.as_secs()));
            let cause =
                format!("we waited as long as we can, but the broker answers {}{wait}", reply.describe());
            Some(EarlyStop::BrokerFailed(
                Error::new(cause).fix("raise the broker's rate limit, or try again later"),
            ))
        }
        _ => None,
    }
}
