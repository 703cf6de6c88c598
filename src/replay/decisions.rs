//! What other jobs need of recorded decisions.

use super::decoder::Decoder;
use super::finding::Finding;
use super::foreign::{RecordChecker, Stretch};
use super::formats::REPLIES;
use super::gather::AuditGatherer;
use super::gathered::Gathered;
use super::intake::{FileContent, FoundFile, Intake, recognise};
use super::map::LogMap;
use super::own::what_if::decide_again;
use super::own::{Entry, Ledger, OwnLedgers};
use super::source::Source;
use super::survey::{LoggedDecision, Survey, UnderPolicy};
use super::terms::AuditTerms;
use crate::error::{Error, Result};
use crate::job::Watch;
use crate::policy::Policy;
use crate::scenario::Overlay;
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LedgerKind {
    Own,
    Foreign,
}

/// Whose ledger a file is. `None` for anything else, such as a table, a scenario, a folder or a pipe.
pub(crate) fn ledger_kind(path: &Path) -> Result<Option<LedgerKind>> {
    if !path.is_file() {
        return Ok(None);
    }
    Ok(match recognise(&FoundFile::named(path))? {
        FileContent::OwnLedger => Some(LedgerKind::Own),
        FileContent::Records(..) => Some(LedgerKind::Foreign),
        _ => None,
    })
}

/// One file's records, and its audit.
pub(crate) struct LoggedDecisions {
    pub source: Source,
    /// In file order. Our own ledger's reruns are left out.
    pub rows: Vec<LoggedDecision>,
}

/// Reads a ledger, a service's file, or a log through its map.
pub(crate) fn decisions(
    path: &Path,
    map: Option<&Path>,
    policy: &Policy,
    watch: &Watch,
) -> Result<LoggedDecisions> {
    let intake = Intake::of(&[path.into()])?;
    let several = || Error::new("this is not one ledger").fix("name one file").in_file(path);
    let [file] = &intake.files[..] else { return Err(several()) };
    if matches!(recognise(file)?, FileContent::OwnLedger) {
        return own_decisions(&Ledger::of(file.clone())?, policy, watch);
    }
    let (terms, overlay) =
        (AuditTerms { policy: policy.clone(), keeps_ids: true, ..AuditTerms::default() }, Overlay::default());
    let (map, mut survey) = (map.map(|path| LogMap::load(path, policy)).transpose()?, Survey::default());
    survey.kept = Some(Vec::new());
    let own = OwnLedgers::new(&terms, &overlay, None, None);
    let mut gatherer =
        AuditGatherer { terms: &terms, map: map.as_ref(), watch, own, survey, found: Gathered::default() };
    gatherer.add_all(&intake.files)?;
    gatherer.found.check_across_files()?;
    Ok(LoggedDecisions {
        source: gatherer.found.sources.pop().ok_or_else(several)?,
        rows: gatherer.survey.kept.unwrap_or_default(),
    })
}

fn own_decisions(ledger: &Ledger, policy: &Policy, watch: &Watch) -> Result<LoggedDecisions> {
    let row = |record, entry: &Entry| {
        let Entry::Decided(decided) = entry else { return None };
        let again = decide_again(&ledger.context.as_ref().ok()?.policy, policy, decided).ok();
        (!decided.is_rerun).then(|| LoggedDecision {
            time_ms: decided.at_ms.map(|at_ms| crate::trace::timestamp(at_ms).as_millisecond()),
            record,
            id: Some(decided.id_text()),
            tier: decided.decision.tier,
            domain: decided.case.domain.map(Into::into),
            gi: decided.decision.gi(),
            approved: Some(decided.decision.is_approved()),
            truth: decided.truth,
            under_policy: again.map(|(_, again)| UnderPolicy { tier: again.tier, ok_up_to: again.ok_up_to }),
        })
    };
    let mut rows = Vec::new();
    let source = ledger.audit(row, |more| {
        rows.extend(more);
        watch.check()
    })?;
    Ok(LoggedDecisions { source, rows })
}

/// What one of a broker's replies shows.
pub(crate) struct AuditedReply {
    pub findings: Vec<Finding>,
    pub unchecked: Vec<&'static str>,
}

/// Audits a `{request, response}` object as `replay` would in a file.
pub(crate) fn audit_reply(policy: &Policy, exchange_json: &str) -> AuditedReply {
    let (terms, mut stretch) =
        (AuditTerms { policy: policy.clone(), ..AuditTerms::default() }, Stretch::default());
    RecordChecker { decoder: Decoder::Coded(&REPLIES), terms: &terms }
        .add_line(&mut stretch, exchange_json.as_bytes());
    let unchecked = stretch.lacks.iter().flat_map(|(lacks, _)| *lacks).map(|lack| lack.describe()).collect();
    AuditedReply { findings: stretch.findings, unchecked }
}
