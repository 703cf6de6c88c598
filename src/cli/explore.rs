//! `dvasim explore`.

use super::Status;
use super::options::Global;
use super::output::{self, list, with_fields};
use crate::error::Result;
use crate::explore::{Finding, explore};
use crate::files;
use crate::protocol::name::listed;
use crate::report::numbers::count;
use itertools::Itertools;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario that gives the policy, the mocks and properties of your own [default: the built-in one]
    scenario: Option<PathBuf>,
    /// Write each finding as a scenario, and their ids as findings.txt
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A file of finding ids, one a line, that do not fail the run
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
    /// How many seeded runs over time to try
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = clap::value_parser!(u64).range(..=1_000_000))]
    swarm: u64,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    let scenario = global.scenario(args.scenario.as_deref())?;
    let accepted = args.accept.as_deref().map(files::read_list).transpose()?.unwrap_or_default();
    let found = explore(&scenario, args.swarm)?;
    if let Some(out) = &args.out {
        let scenarios = found.findings.iter().filter_map(|finding| {
            Some((out.join(format!("{}.toml", finding.id)), finding.scenario.clone()?))
        });
        let ids = found
            .findings
            .iter()
            .map(|finding| format!("{}  # {}\n", finding.id, files::one_line(&finding.message)))
            .join("");
        // The list of accepted findings is the user's own, even if it began as this file.
        let listing = Some((out.join("findings.txt"), ids))
            .filter(|(path, _)| super::options::check_apart(path, args.accept.as_deref()).is_ok());
        files::write_all(scenarios.chain(listing))?;
    }
    let is_accepted = |finding: &&Finding| accepted.iter().any(|(_, id)| *id == finding.id);
    let new = found.findings.iter().filter(|finding| !is_accepted(finding)).collect_vec();
    let json = with_fields(
        &found,
        serde_json::json!({"new": new.iter().map(|finding| &finding.id).collect_vec(), "overrides": scenario.overrides()}),
    );
    global.show(&json, || {
        let describe = |finding: &&Finding| {
            list(&finding.id, [finding.message.clone(), format!("Rules: {}", listed(finding.rules))])
        };
        let gone = accepted
            .iter()
            .map(|(_, id)| id)
            .filter(|id| found.findings.iter().all(|finding| finding.id != **id));
        let totals = format!(
            "{} findings, {} of them new, in {} cases and {} runs over time.",
            found.findings.len(),
            new.len(),
            count(found.cases),
            count(found.swarm_runs)
        );
        let rest = [
            list(
                "Rules that are idle, in every case searched:",
                found.idle_rules.iter().map(|idle| format!("{} {}", idle.rule, idle.message)),
            ),
            list("Accepted, and no longer found:", gone),
            output::overrides(&scenario.overrides()),
            totals
                + &args.out.as_ref().map_or(" Use --out DIR to get each as a scenario.".into(), |out| {
                    format!(" Their scenarios are in {}.", out.display())
                }),
        ];
        new.iter().map(describe).chain(rest).collect()
    })?;
    Ok(Status::fine_if(new.is_empty()))
}
