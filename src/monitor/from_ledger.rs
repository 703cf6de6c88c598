//! Audits from a ledger, with labels that it holds or that are joined to it by id.

use super::stream::*;
use crate::certificate::{Certificate, Combiner};
use crate::error::{Error, InFile, Result};
use crate::job::Watch;
use crate::replay::{self, Intactness, LedgerKind};
use crate::table::{Columns, Input, Labels};
use itertools::Itertools;
use std::path::Path;

pub(super) fn read(
    path: &Path,
    certificate: &Certificate,
    given: &Columns,
    watch: &Watch,
) -> Result<AuditStream> {
    let refuse = |cause: String, fix: &str| Err(Error::new(cause).fix(fix).in_file(path));
    let policy = match certificate.rule.combiner() {
        Combiner::Policy(policy) => Some(&**policy),
        _ if gi_can_stand_in(&certificate.rule) => None,
        _ => {
            let cause = format!(
                "the certificate is for {}, which a ledger does not record",
                certificate.rule.describe()
            );
            return refuse(cause, "give a table with those columns");
        }
    };
    if let Some(cluster) = &certificate.data.cluster_column {
        let cause =
            format!("the certificate's rows came in clusters by `{cluster}`, which a ledger does not record");
        return refuse(cause, "give a table with that column");
    }
    let mut ledger = replay::decisions(path, None, &policy.cloned().unwrap_or_default(), watch)?;
    if ledger.source.integrity == Intactness::Broken {
        return refuse("the ledger is damaged".into(), "see what is wrong with `dvasim replay`");
    }
    if let Some(id) = ledger.rows.iter().filter_map(|row| row.id.as_ref()).duplicates().next() {
        return refuse(
            format!("id `{id}` has several records, and one audit must not count twice"),
            "keep one of each",
        );
    }
    // Some services list their newest records first. In our own ledger, each run has a clock of its own.
    if replay::ledger_kind(path)? != Some(LedgerKind::Own)
        && ledger.rows.iter().all(|row| row.time_ms.is_some())
    {
        ledger.rows.sort_by_key(|row| row.time_ms);
    }
    let read_labels = |file: &Input| {
        let labels =
            Labels::read(file, &truth_to_read(file, certificate, &given.truth)?, &given.id.columns, watch)?;
        require_known_meaning(&labels.used, certificate).in_file(file.name()).map(|()| labels)
    };
    let labels = given.truth.file.as_ref().map(read_labels).transpose()?;

    let (mut sorter, mut joined) = (Sorter::new(certificate), 0);
    for record in ledger.rows {
        let audit = labels.as_ref().map_or(record.truth, |labels| labels.get(record.id.as_deref()?));
        joined += usize::from(audit.is_some());
        let decision = Scored { row: record.record as usize - 1, score: record.gi, audit };
        let logged =
            Logged { tier: record.tier, domain: record.domain, is_held: record.approved == Some(false) };
        match record.under_policy.filter(|_| policy.is_some()) {
            Some(again) => sorter.add_decided(
                &Logged { tier: again.tier, ..logged },
                Scored { score: again.ok_up_to, ..decision },
            ),
            None => sorter.add_logged(&logged, decision),
        }
    }
    let mut notes = Vec::from_iter(stand_in_note(&certificate.rule));
    match labels.as_ref().map(Labels::len) {
        Some(1..) if joined == 0 => {
            return refuse(
                "no id in --labels is a record's id".into(),
                "name the column of ids with --labels-id",
            );
        }
        Some(all) if joined < all => {
            notes.push(format!(
                "{} of the {all} labels have an id that the ledger lacks, so they were not used.",
                all - joined
            ));
        }
        _ => {}
    }
    Ok(AuditStream {
        name: path.display().to_string(),
        sha256: ledger.source.sha256,
        files: given.truth.file.iter().flat_map(Input::files).chain([path.into()]).collect(),
        columns: labels.map(|labels| labels.used),
        by_cutoff: sorter.finish(&mut notes),
        notes,
    })
}
