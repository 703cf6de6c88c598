//! `dvasim conform`.

use super::Status;
use super::options::Global;
use super::output::{self, list};
use crate::error::{Error, Result};
use crate::files;
use crate::replay::Source;
use crate::report::junit::{self, Verdict};
use crate::serve::conform::{Client, judge, probes};
use itertools::Itertools;
use serde_json::json;
use std::path::PathBuf;
use std::time::Duration;

const FAILURES_SHOWN_MAX: usize = 15;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The broker to probe
    #[arg(long, required_unless_present = "emit")]
    url: Option<String>,
    /// Send nothing, and write the probes as JSON Lines, to this file or to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-", conflicts_with = "url")]
    emit: Option<PathBuf>,
    /// A header to send, such as "Authorization: Bearer ..."
    #[arg(long = "header", value_name = "NAME: VALUE", value_parser = header)]
    headers: Vec<(String, String)>,
    /// Also probe outward intents and a high-risk domain; a real broker might publish the answers
    #[arg(long)]
    outward: bool,
    /// How many seconds to wait for each reply
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u16,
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

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    let probes = probes(args.outward);
    let Some(url) = &args.url else {
        let lines = probes
            .iter()
            .map(|probe| format!("{}\n", json!({"name": probe.name, "request": probe.request})))
            .join("");
        let to_file = args.emit.as_ref().filter(|path| *path != "-");
        return to_file
            .map_or_else(
                || output::write(lines.as_bytes()).map(drop),
                |path| files::write_whole(path, &lines),
            )
            .map(|()| Status::Fine);
    };
    let scenario = global.scenario(None)?;
    let client = Client::new(url, args.headers.clone(), Duration::from_secs(args.timeout.into()));
    let exchanges: Vec<_> = probes.iter().map(|probe| client.send(probe)).try_collect()?;
    args.out.iter().try_for_each(|out| {
        files::write_whole(out, exchanges.iter().map(|exchange| format!("{exchange}\n")).join(""))
    })?;
    if exchanges.iter().all(|exchange| exchange["http_status"] != 200) {
        let cause = format!("no probe was decided: the first got HTTP {}", exchanges[0]["http_status"]);
        return Err(Error::new(cause).fix("check the URL, and give any key with --header").in_file(url));
    }

    let mut source = Source::new(url.as_ref(), "broker_reply", crate::replay::Intactness::Unverifiable);
    let (verdicts, audits): (Vec<_>, Vec<_>) =
        exchanges.iter().map(|exchange| judge(exchange, scenario.policy())).unzip();
    for (record, audit) in (1..).zip(audits) {
        audit
            .findings
            .into_iter()
            .for_each(|finding| source.report(crate::replay::Finding { record, ..finding }));
        source.unchecked.extend(audit.unchecked.into_iter().map(|what| (what, 1)));
    }
    let named = || probes.iter().map(|probe| probe.name.as_str()).zip(&verdicts);
    args.junit.iter().try_for_each(|path| {
        files::write_whole(
            path,
            junit::xml("dvasim conform", named().map(|(name, verdict)| (name, verdict.clone()))),
        )
    })?;
    let failures = named()
        .filter_map(|(name, verdict)| {
            if let Verdict::Failed(why) = verdict {
                Some(format!("{name}: {}", why.replace('\n', "; ")))
            } else {
                None
            }
        })
        .collect_vec();
    let skipped = verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Skipped(_))).count();
    let (passed, unchecked) = (
        verdicts.len() - failures.len() - skipped,
        source.unchecked.keys().filter(|what| !what.starts_with("Integrity")).collect_vec(),
    );
    let json = json!({"passed": passed, "failed": failures.len(), "skipped": skipped, "failures": failures, "findings": source.findings, "unchecked": unchecked, "overrides": scenario.overrides()});
    global.show(&json, || {
        vec![
            list("Breaches:", source.counts.iter().map(|(kind, count)| format!("{count} x {kind}"))),
            list("The first probes that failed:", failures.iter().take(FAILURES_SHOWN_MAX)),
            list("What replies cannot show:", &unchecked),
            output::overrides(&scenario.overrides()),
            format!("{passed} passed, {} failed, {skipped} skipped", failures.len()),
        ]
    })?;
    Ok(Status::fine_if(failures.is_empty()))
}
