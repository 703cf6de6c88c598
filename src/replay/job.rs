//! The job: reads its options, audits every file, and then makes the checks that span files.

use super::audit::{Audit, Narrowing};
use super::exports::Tip;
use super::finding::codes;
use super::gather::AuditGatherer;
use super::gathered::Gathered;
use super::intake::Intake;
use super::map::{self, LogMap};
use super::own::{self, OwnLedgers};
use super::source::UNREAD;
use super::survey::Survey;
use super::survey::history::ReadingHistory;
use super::survey::sample::ApprovalSampler;
use super::terms::AuditTerms;
use super::times::{Period, Span, timestamp};
use crate::error::{Error, InFile, Result};
use crate::files;
use crate::job::Watch;
use crate::ledger::read_public_key;
use crate::scenario::{Overlay, Scenario};
use itertools::Itertools;
use std::path::{Path, PathBuf};

/// What an audit is asked to do. The default audits everything, under the documented protocol.
#[derive(Clone, Default)]
pub struct Options {
    /// The policy that is required, laid over the documented protocol. With settings and no policy file,
    /// our own ledger is asked what those settings would change in its own policy.
    pub overlay: Overlay,
    /// A map of a log's fields and words.
    pub map: Option<PathBuf>,
    /// Public keys, one of which must have signed each file.
    pub trust: Vec<PathBuf>,
    /// A hash held elsewhere that a chain must contain, or the Civic Ledger's info file.
    pub tip: Option<String>,
    /// The first date or time whose records are held to the rules.
    pub since: Option<String>,
    /// The last date or time whose records are held to the rules.
    pub until: Option<String>,
    /// How many approvals to draw for a person to label.
    pub sample: Option<usize>,
    /// The seed of that draw.
    pub seed: u64,
    /// A file of the kinds of finding that do not fail the audit.
    pub accept: Option<PathBuf>,
    /// Whether the audit fails if the other policy would change a decision of our own ledger.
    pub fail_if_changed: bool,
    /// One record to describe, counted from 1.
    pub record: Option<u64>,
    /// Whether to give the rules that decided that record.
    pub explain: bool,
    /// The command that repeats this audit, for the report.
    pub command: String,
}

/// Audits files, and everything in folders and archives. `-` is standard input.
///
/// A file that is named must be a ledger, or a log that the map fits. Whatever is wrong with the records
/// themselves is a finding, and no error.
pub fn replay(paths: &[impl AsRef<Path>], options: &Options, watch: &Watch) -> Result<Audit> {
    let mut paths = paths.iter().map(|path| path.as_ref().to_owned()).collect_vec();
    let (tip_file, tip) = options.tip.clone().map_or((None, None), |tip| {
        if Path::new(&tip).is_file() {
            (Some(PathBuf::from(tip)), None)
        } else {
            (None, Some(Tip::try_from(tip)))
        }
    });
    let tip = tip.transpose().in_file("--tip")?.map(|tip| tip.0);
    paths.extend(tip_file.clone());
    let accepted = options.accept.as_deref().map(read_accepted).transpose()?;
    // Settings may name what only a ledger's own policy has, so they can fail here and still be right.
    let required = match Scenario::open(None, &options.overlay) {
        Err(error) if !options.overlay.policies.is_empty() => return Err(error),
        required => required,
    };
    let terms = AuditTerms {
        policy: required.as_ref().map(|scenario| scenario.policy().clone()).unwrap_or_default(),
        trusted: options.trust.iter().map(|path| read_public_key(path)).try_collect()?,
        period: Period::parse(options.since.as_deref(), options.until.as_deref())?,
        keeps_ids: options.sample.is_some(),
    };
    let map = options.map.as_deref().map(|path| LogMap::load(path, &terms.policy)).transpose()?;
    let mut survey = Survey::default();
    survey.period = terms.period;
    survey.sampler = options.sample.map(|size| ApprovalSampler::new(size, options.seed));

    let intake = Intake::of(&paths)?;
    let own = OwnLedgers::new(&terms, &options.overlay, tip, options.record);
    let mut gatherer =
        AuditGatherer { terms: &terms, map: map.as_ref(), watch, own, survey, found: Gathered::default() };
    gatherer.add_all(&intake.files)?;
    let AuditGatherer { mut found, own, survey, .. } = gatherer;
    let comparisons = found.check_across_files()?;
    if let Some(tip) = tip.filter(|tip| !own.holds_tip && !found.exports.holds(tip)) {
        found.report_missing_tip(&tip)?;
    }
    if let Some(file) = tip_file.filter(|file| !found.has_witness(file)) {
        return Err(Error::new(
            "--tip needs a hash, or the info file of a Civic Ledger whose export is given",
        )
        .in_file(file));
    }
    found.finish(paths.first().map_or(Path::new(""), PathBuf::as_path))?;

    let has_foreign = found.sources.iter().any(|source| ![own::FORMAT, UNREAD].contains(&source.format));
    let overrides = if has_foreign { required?.overrides() } else { Vec::new() };
    refuse_idle_options(options, &found, &survey, own.what_if.is_some())?;
    let shown = options.record.map(|record| found.show(record, own.shown, options.explain)).transpose()?;
    let read =
        found.sources.iter().flat_map(|source| source.parts.keys().chain([&source.file])).map(PathBuf::from);
    let given =
        options.trust.iter().chain(&options.map).chain(&options.accept).chain(&options.overlay.policies);
    let outcomes = survey.outcomes();
    let history = |(format, readings)| Some((format, ReadingHistory::new(&terms.policy, readings)?));
    let histories = survey.readings.into_iter().filter_map(history).collect();
    Ok(Audit {
        inputs: read.chain(paths).chain(given.cloned()).collect(),
        sources: found.sources,
        skipped: found.skipped,
        comparisons,
        outcomes,
        gi: survey.gi.spread(),
        series: survey.series,
        histories,
        what_if: own.what_if,
        sample: survey.sampler.map(ApprovalSampler::finish),
        period: terms.period.is_narrowed().then_some(Narrowing {
            period: terms.period,
            outside: survey.outside_period,
            undated: survey.undated,
        }),
        overrides,
        accepted,
        fail_if_changed: options.fail_if_changed,
        shown,
        map: options.map.as_deref().map(file_and_hash).transpose()?,
        command: options.command.clone(),
    })
}

fn file_and_hash(path: &Path) -> Result<(String, String)> {
    Ok((path.display().to_string(), files::sha256_hex(&std::fs::read(path).in_file(path)?)))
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
    files::read_list(path)?.into_iter().map(check).collect()
}

/// An option that did nothing would let its user believe that something was checked.
fn refuse_idle_options(
    options: &Options,
    found: &Gathered,
    survey: &Survey,
    has_what_if: bool,
) -> Result<()> {
    let has_policy = !options.overlay.policies.is_empty() || !options.overlay.settings.is_empty();
    // What could not be read might have used the option, and its finding matters more.
    let all_read = found.sources.iter().all(|source| source.format != UNREAD)
        && found.ledgers.iter().all(|(_, ledger)| ledger.context.is_ok());
    let has_decisions = found.sources.iter().any(|source| source.decisions.is_some());
    let is_clean = found.sources.iter().all(|source| source.findings.is_empty());
    if has_decisions && is_clean && survey.outside_period > 0 && survey.outcomes().is_empty() {
        let dates = Span::over(found.sources.iter().filter_map(|source| source.dates));
        let fix = dates.map_or("a dvasim ledger's simulated clock starts on 2026-01-01".into(), |dates| {
            format!("the records run from {} to {}", timestamp(dates.first_ms), timestamp(dates.last_ms))
        });
        return Err(
            Error::new("no decision lies between --since and --until, so no rule would be checked").fix(fix)
        );
    }
    let idle = [
        (
            options.fail_if_changed && !has_policy,
            "--fail-if-changed",
            "there is no --policy or --set to compare with",
        ),
        (
            options.fail_if_changed && !has_what_if && all_read,
            "--fail-if-changed",
            "only a dvasim ledger can be decided again; other records fail on any breach of --policy",
        ),
        (
            options.map.is_some()
                && all_read
                && found.sources.iter().all(|source| source.format != map::MAPPED_LOG),
            "--map",
            "no file is a log that it fits",
        ),
        (
            survey.period.is_narrowed() && survey.dated == 0 && all_read,
            "--since or --until",
            "no record states its time",
        ),
        (options.sample.is_some() && !has_decisions && all_read, "--sample", "the records are not decisions"),
        (
            has_policy && !has_decisions && survey.gi.is_empty() && survey.outside_period == 0 && all_read,
            "--policy or --set",
            "the records have no decisions and no GI",
        ),
    ];
    match idle.into_iter().find(|(is_idle, ..)| *is_idle) {
        Some((_, option, because)) => {
            Err(Error::new(format!("{option} has no effect, because {because}")).fix("leave it out"))
        }
        None => Ok(()),
    }
}
