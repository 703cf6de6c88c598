//! `dvasim replay`.

use super::Status;
use super::options::Global;
use super::output::{self, list};
use crate::error::{Error, Result};
use crate::files::json::{Fields, Object, ToJson};
use crate::pipeline;
use crate::replay::finding::codes;
use crate::replay::own::{Entry, Ledger};
use crate::replay::recognise::{Recognised, recognise};
use crate::replay::{self, Audit, Settings, Tip};
use crate::report::audit as report;
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Ledgers, and folders of them; the format is recognised from the content
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// The public key that must have signed
    #[arg(long, value_name = "KEYFILE")]
    trust: Option<PathBuf>,
    /// A hash held elsewhere that the chain must contain, or the service's info file
    #[arg(long, value_name = "HASH")]
    tip: Option<String>,
    /// Write an HTML report, and the findings as CSV
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A file of kinds of finding that do not fail the audit, one a line, such as `fork` or `critical H1 laxer`
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
    /// With --policy, exit 1 unless that policy gives every decision of our own ledger too
    #[arg(long)]
    fail_if_changed: bool,
    /// Show one record, counted from 1
    #[arg(long, value_name = "N")]
    record: Option<u64>,
    /// With --record, give the rules that decided it
    #[arg(long, requires = "record")]
    explain: bool,
}

pub(super) fn run(mut args: Args, global: &Global) -> Result<Status> {
    if args.fail_if_changed && global.policy.is_none() {
        return Err(Error::new("--fail-if-changed needs --policy"));
    }
    let scenario = global.scenario(None)?;
    let accepted = args.accept.as_deref().map(read_accepted).transpose()?.unwrap_or_default();
    args.paths.extend(args.tip.take_if(|tip| Path::new(tip).is_file()).map(PathBuf::from));
    let settings = Settings {
        policy: scenario.policy().clone(),
        what_if: global.policy.clone(),
        trust: args.trust.as_deref().map(crate::ledger::read_public_key).transpose()?,
        tip: args.tip.clone().map(Tip::try_from).transpose().map_err(|error| error.in_file("--tip"))?,
        ..Settings::default()
    };
    let audit = replay::audit(&args.paths, &settings)?;
    // Our own ledger is judged by the policy that it holds, so the command's overrides do not touch it.
    let overrides = if audit.format() == replay::own::FORMAT { Vec::new() } else { scenario.overrides() };
    if let Some(out) = &args.out {
        report::bundle(&audit, settings.policy.gate.publish.to_f64(), &global.recipe(overrides.clone()))
            .write(out)?;
    }
    let is_new = |kind: &String| {
        !accepted.iter().any(|accepted| format!("{kind} ").starts_with(&format!("{accepted} ")))
    };
    let new: Vec<_> = audit.counts().keys().map(ToString::to_string).filter(is_new).collect();
    match args.record {
        Some(record) => show_record(&audit, record, args.explain, global)?,
        None => global.show(&audit.to_json(json!({"overrides": overrides, "new_kinds": new})), || {
            let tail = [
                output::overrides(&overrides),
                args.accept
                    .as_ref()
                    .map(|_| {
                        format!(
                            "Kinds of finding that are not accepted: {}",
                            crate::protocol::name::listed(&new)
                        )
                    })
                    .unwrap_or_default(),
                args.out
                    .as_ref()
                    .map(|out| format!("Report: {}", out.join("report.html").display()))
                    .unwrap_or_default(),
            ];
            paragraphs(&audit).into_iter().chain(tail).collect()
        })?,
    }
    let differs = audit.what_if.as_ref().is_some_and(|what_if| what_if.changed + what_if.undetermined > 0);
    Ok(Status::fine_if(new.is_empty() && !(args.fail_if_changed && differs)))
}

fn read_accepted(path: &Path) -> Result<Vec<String>> {
    let check = |(line, kind): (usize, String)| match kind
        .split(' ')
        .next()
        .filter(|code| !codes().any(|known| known == *code))
    {
        Some(code) => Err(Error::unknown("finding", code, codes()).at(format!("line {line}")).in_file(path)),
        None => Ok(kind),
    };
    crate::files::read_list(path)?.into_iter().map(check).collect()
}

fn paragraphs(audit: &Audit) -> Vec<String> {
    let groups = report::groups(audit);
    let mut text = vec![
        report::summary(audit),
        report::answers(audit).to_string(),
        list("Limits of this audit:", audit.cannot_prove()),
        list("Recorded overrides:", audit.sources.iter().flat_map(|source| &source.overrides)),
        if groups.is_empty() { "No findings.".into() } else { groups.to_string() },
        list("Not checked:", audit.unchecked()),
    ];
    if let Some(history) = &audit.history {
        let (facts, bands) = report::history(history);
        text.extend([list(&format!("Hypothetical. {}", history.hypothetical), facts), bands.to_string()]);
    }
    if let Some(what_if) = &audit.what_if {
        let (summary, by_rule, changes) = report::what_if(what_if, 10);
        text.extend([summary, output::overrides(&what_if.overrides)]);
        text.extend(
            (!changes.is_empty())
                .then(|| format!("{by_rule}\n\nThe first of them; --json lists more:\n{changes}")),
        );
    }
    text.push(match &audit.sources[..] {
        [only] => format!("SHA-256 {}", only.sha256),
        _ => report::sources(audit, true).to_string(),
    });
    text.push(list(
        "Skipped:",
        audit.skipped.iter().map(|skipped| format!("{}: {}", skipped.file, skipped.why)),
    ));
    text
}

fn show_record(audit: &Audit, record: u64, explain: bool, global: &Global) -> Result<()> {
    let [source] = &audit.sources[..] else { return Err(Error::new("--record needs exactly one file")) };
    if !(1..=source.records).contains(&record) {
        return Err(Error::new(format!("there is no record {record}: it has {}", source.records))
            .in_file(&source.file));
    }
    let (path, mut decided) = (Path::new(&source.file), None);
    if let Recognised::OwnLedger = recognise(path)? {
        let ledger = Ledger::open(path)?;
        let describe = |number, entry: &Entry| match (entry, &ledger.context) {
            (Entry::Decided(found), Ok(context)) if number == record => {
                let notes = pipeline::explain(&context.policy, found.case, &found.met, found.decision).notes;
                let result =
                    Fields(|object: &mut Object| found.decision.write_fields(object, None)).to_value();
                let headline =
                    format!("{}: {}", found.id_text(), crate::trace::headline(found.case, found.decision));
                Some((
                    headline,
                    found.case.json(found.decision.panel.asked).to_value(),
                    result,
                    if explain { notes } else { Vec::new() },
                ))
            }
            _ => None,
        };
        ledger.audit(&Settings::default(), &mut Default::default(), describe, |found| {
            decided = decided.take().or(found.into_iter().next());
            Ok(())
        })?;
    }
    let findings: Vec<_> = audit.findings().filter(|finding| finding.record == record).collect();
    let change =
        audit.what_if.iter().flat_map(|what_if| &what_if.changes).find(|change| change.record == record);
    let (headline, case, result, notes) = decided.unwrap_or_else(|| {
        ("not a decision that can be made again from its record".into(), json!(null), json!(null), Vec::new())
    });
    let json = audit.to_json(json!({"record": record, "case": case, "decision": result, "explain": notes, "record_findings": findings, "change": change}));
    global.show(&json, || {
        vec![
            format!("Record {record} is {}", crate::files::one_line(&headline)),
            if case.is_null() {
                list("Not checked in this file:", audit.unchecked())
            } else {
                format!("Case: {case}\nThe rules give: {result}")
            },
            list("Rules that decided:", &notes),
            change
                .map(|change| {
                    format!(
                        "Under the other policy: {} ({})",
                        change.to.map_or("undetermined".into(), |to| to.to_string()),
                        change.why
                    )
                })
                .unwrap_or_default(),
            if findings.is_empty() {
                "It has no findings.".into()
            } else {
                list(
                    "Findings:",
                    findings.iter().map(|finding| format!("{}: {}", finding.kind(), finding.message)),
                )
            },
            format!("The file as a whole:\n{}", report::answers(audit)),
        ]
    })
}
