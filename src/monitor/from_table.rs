//! Audits from a table: of the certificate's own scores, or of a log's GI and tier.

use super::order;
use super::stream::*;
use crate::certificate::{Certificate, Combiner, Judge, ScoringRule, domains_of, one_of_each_cluster};
use crate::error::{Error, InFile, Result};
use crate::job::Watch;
use crate::protocol::{Name, Outcome, Tier};
use crate::table::{self, Columns, Input, Table, Wanted, has_column};
use itertools::Itertools;
use std::collections::HashSet;

pub(super) fn read(
    input: &Input,
    certificate: &Certificate,
    given: &Columns,
    watch: &Watch,
) -> Result<AuditStream> {
    let (mut columns, mut notes) =
        (columns_to_read(input, certificate, given).in_file(input.name())?, Vec::new());
    let reads_gi = match certificate.rule.judges().first() {
        None => true,
        Some(_) if !given.scores.is_empty() || given.long.is_some() => false,
        Some(judge) => {
            gi_can_stand_in(&certificate.rule) && !has_column(input, &judge.column)? && has_column(input, GI)?
        }
    };
    let mut rule = certificate.rule.clone();
    if reads_gi {
        notes.extend(stand_in_note(&rule));
        rule = ScoringRule::new(
            vec![Judge::new(given.scores.first().map_or(GI, String::as_str))],
            Combiner::Mean,
        )?;
        columns = Columns { scores: rule.columns().scores, scales: Vec::new(), group: None, ..columns };
    }
    let table = Table::read(input, &columns, watch)?;
    require_known_meaning(&table.used, certificate).in_file(input.name())?;

    let mut audits = vec![None; table.len()];
    for row in one_of_each_cluster(&table, first_stretches(&table), 0) {
        audits[row] = table.truth[row];
    }
    if audits.contains(&Some(true)) && !audits.contains(&Some(false)) && table.truth.contains(&None) {
        notes.push("No audit is marked wrong, and some rows are blank. A blank means not audited, so a wrong answer needs a 0.".into());
    }
    notes.extend(table.used.cluster.iter().map(|column| {
        format!("Rows with the same `{column}` form a cluster, so one row was drawn from where each first appears, and only that row's label counts.")
    }));

    let mut sorter = Sorter::new(certificate);
    if reads_gi || sorter.has_tiers() && !matches!(rule.combiner(), Combiner::Policy(_)) {
        let scores = rule.scores(&table.scores);
        for (row, logged) in logged_columns(input, certificate, sorter.has_tiers(), watch)?.iter().enumerate()
        {
            sorter.add_logged(logged, Scored { row, score: scores[row], audit: audits[row] });
        }
    } else {
        let domains = domains_of(&table);
        let domain_of = |row: usize| Some(domains[table.group.as_ref()?.of_row[row] as usize].as_str());
        for tier in certificate.cutoffs.iter().map(|cutoff| cutoff.tier).unique() {
            for (row, score) in rule.scores_at(&table.scores, tier, domain_of).into_iter().enumerate() {
                sorter.add(tier, domain_of(row), Scored { row, score, audit: audits[row] });
            }
        }
    }
    let mut by_cutoff = sorter.finish(&mut notes);
    notes.extend(
        order::oldest_first(&mut by_cutoff, certificate, input, &table.used.id, watch)
            .in_file(input.name())?,
    );
    notes.extend(table.notes);
    let files = [input].into_iter().chain(&given.truth.file).flat_map(Input::files).collect();
    Ok(AuditStream {
        name: input.name(),
        sha256: table.sha256,
        files,
        columns: Some(table.used),
        by_cutoff,
        notes,
    })
}

/// Each cluster's rows, up to the first row of another. A draw among these, labelled or not, is the same
/// however the file grows, and gives a large cluster no more chance of an audit than a small one.
fn first_stretches(table: &Table) -> impl Iterator<Item = usize> {
    let mut seen = HashSet::new();
    let mut is_first = true;
    (0..table.len()).filter(move |row| {
        let Some(cluster) = &table.cluster else { return true };
        if *row == 0 || cluster.of_row[*row] != cluster.of_row[row - 1] {
            is_first = seen.insert(cluster.of_row[*row]);
        }
        is_first
    })
}

/// The certificate's columns, with the user's names in place of those that they gave.
fn columns_to_read(input: &Input, certificate: &Certificate, given: &Columns) -> Result<Columns> {
    let mut columns = certificate.columns();
    if !given.scores.is_empty() {
        if given.scores.len() != columns.scores.len().max(1) {
            let wanted = columns.scores.join(", ");
            return Err(Error::new(format!(
                "--score must name one column for each that the certificate reads: {wanted}"
            )));
        }
        columns.scores.clone_from(&given.scores);
    }
    let cluster = given.cluster.clone().or(certificate.data.cluster_column.clone());
    if let Some(column) = cluster.as_ref().filter(|_| given.cluster.is_none())
        && !has_column(input, column)?
    {
        return Err(Error::new(format!(
            "the certificate's rows came in clusters by `{column}`, and this table has no such column"
        ))
        .fix("name its column of clusters with --cluster or, if every row stands alone, its column of ids"));
    }
    let truth = truth_to_read(given.truth.file.as_ref().unwrap_or(input), certificate, &given.truth)?;
    Ok(Columns { truth, cluster, id: given.id.clone(), long: given.long.clone(), ..columns })
}

/// The tier, domain and decision of each row of a log.
fn logged_columns(
    input: &Input,
    certificate: &Certificate,
    has_tiers: bool,
    watch: &Watch,
) -> Result<Vec<Logged>> {
    let wanted =
        |name: &str, is_needed| if is_needed { Wanted::required(name) } else { Wanted::optional(name) };
    let has_domains = certificate.cutoffs.iter().any(|cutoff| cutoff.domain.is_some());
    let columns = [wanted("tier", has_tiers), wanted("domain", has_domains), wanted("decision", false)];
    let read = |batch: table::Batch| -> Result<Vec<Logged>> {
        let logged = |row| {
            let tier = batch.text(0, row).filter(|_| has_tiers).map(|name| Tier::parse(&name)).transpose();
            let outcome = batch.text(2, row).and_then(|word| Outcome::find(&word));
            Ok(Logged {
                tier: tier.map_err(|error| error.at(batch.place(row)).in_file(batch.file()))?,
                domain: batch.text(1, row).map(String::from),
                is_held: outcome.is_some_and(|outcome| outcome != Outcome::Ok),
            })
        };
        (0..batch.len()).map(logged).collect()
    };
    let mut all = Vec::new();
    table::scan(input, &columns, watch, read, |some| {
        all.extend(some);
        Ok(())
    })?;
    Ok(all)
}
