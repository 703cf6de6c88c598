//! Tables and ledgers as one thing: for each cutoff, the decisions in its scope, oldest first.

use crate::certificate::{Certificate, Combiner, Judge, ScoringRule, domains_of};
use crate::error::{Error, Result};
use crate::job::Watch;
use crate::protocol::{Name, Outcome, Score, Tier, domain_name};
use crate::replay::{self, Intactness, LedgerKind};
use crate::table::{self, Columns, Input, Labels, Need, Table, Truth, UsedColumns, Wanted, has_column};
use itertools::Itertools;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The column in which `replay --sample` and `--map` give a decision's score.
const GI: &str = "gi";
/// Fewer rows than this can be in order by chance.
const SORTED_ROWS_MIN: usize = 30;

/// One decision, as one cutoff sees it.
#[derive(Clone, Copy)]
pub(super) struct Scored {
    /// Its place in the file, from 0.
    pub row: usize,
    pub score: Option<Score>,
    /// Whether it was right, if it was audited.
    pub audit: Option<bool>,
}

pub(super) struct Decisions {
    pub name: String,
    pub sha256: String,
    pub files: Vec<PathBuf>,
    pub columns: Option<UsedColumns>,
    /// In the order of the certificate's cutoffs.
    pub by_cutoff: Vec<Vec<Scored>>,
    pub notes: Vec<String>,
}

/// What a log says of a decision beside its score.
#[derive(Default)]
struct Logged {
    tier: Option<Tier>,
    domain: Option<String>,
    is_held: bool,
}

impl Decisions {
    pub fn of_table(
        input: &Input,
        certificate: &Certificate,
        given: &Columns,
        watch: &Watch,
    ) -> Result<Self> {
        let has = |column: &str| has_column(input, column);
        let (mut columns, mut notes) = (columns_to_read(input, certificate, given)?, Vec::new());
        let judges = certificate.rule.judges();
        let lacks_judges = given.scores.is_empty()
            && given.long.is_none()
            && judges.first().map_or(Ok(true), |judge| has(&judge.column).map(|has| !has))?;
        let reads_gi = judges.is_empty() || lacks_judges && gi_can_stand_in(&certificate.rule) && has(GI)?;
        if reads_gi {
            notes.extend(stand_in_note(&certificate.rule));
            let scores = if given.scores.is_empty() { vec![GI.into()] } else { given.scores.clone() };
            columns = Columns { scores, scales: Vec::new(), group: None, ..columns };
        }
        let table = Table::read(input, &columns, watch)?;
        let audits = one_audit_a_cluster(&table, &mut notes);
        let mut by_cutoff = vec![Vec::new(); certificate.cutoffs.len()];
        let mut sorter = Sorter::new(certificate, &mut by_cutoff);
        let is_policy = matches!(certificate.rule.combiner(), Combiner::Policy(_));
        let has_tiers = certificate.cutoffs.iter().any(|cutoff| cutoff.tier.is_some());
        if reads_gi || has_tiers && !is_policy {
            let rule = if reads_gi { gi_rule() } else { certificate.rule.clone() };
            let scores = rule.scores(&table.scores);
            for (row, logged) in logged_columns(input, certificate, watch)?.iter().enumerate() {
                sorter.add_logged(logged, Scored { row, score: scores[row], audit: audits[row] });
            }
        } else {
            let domains = domains_of(&table);
            let domain_of = |row: usize| Some(domains[table.group.as_ref()?.of_row[row] as usize].as_str());
            for tier in certificate.cutoffs.iter().map(|cutoff| cutoff.tier).unique() {
                let scores = certificate.rule.scores_at(&table.scores, tier, domain_of);
                for (row, score) in scores.into_iter().enumerate() {
                    sorter.add(tier, domain_of(row), Scored { row, score, audit: audits[row] });
                }
            }
        }
        if let Some(key) = by_cutoff.iter().find_map(|decisions| sorted_by(decisions)) {
            notes.push(format!(
                "The rows are sorted by their {key}, not by time, so they were taken in a shuffled order. The alarm is then valid for one look only. To look again and again, keep the oldest rows first."
            ));
            let shuffled = |decision: &Scored| xxh3_64_with_seed(&(decision.row as u64).to_le_bytes(), 0);
            by_cutoff.iter_mut().for_each(|decisions| decisions.sort_by_cached_key(shuffled));
        }
        notes.extend(table.notes);
        let files = [input].into_iter().chain(&given.truth.file).flat_map(Input::files).collect();
        Ok(Self {
            name: input.name(),
            sha256: table.sha256,
            files,
            columns: Some(table.used),
            by_cutoff,
            notes,
        })
    }

    pub fn of_ledger(path: &Path, certificate: &Certificate, given: &Columns, watch: &Watch) -> Result<Self> {
        let policy = match certificate.rule.combiner() {
            Combiner::Policy(policy) => Some(&**policy),
            _ if gi_can_stand_in(&certificate.rule) => None,
            _ => {
                let cause = format!(
                    "the certificate is for {}, which a ledger does not record",
                    certificate.rule.describe()
                );
                return Err(Error::new(cause).fix("give a table with those columns").in_file(path));
            }
        };
        let mut ledger = replay::decisions(path, None, &policy.cloned().unwrap_or_default(), watch)?;
        if ledger.source.integrity == Intactness::Broken {
            return Err(Error::new("the ledger is damaged")
                .fix("see what is wrong with `dvasim replay`")
                .in_file(path));
        }
        if let Some(id) = ledger.rows.iter().filter_map(|row| row.id.as_ref()).duplicates().next() {
            let cause = format!("id `{id}` has several records, and one audit must not count twice");
            return Err(Error::new(cause).fix("keep one of each").in_file(path));
        }
        // Some services list their newest records first. In our own ledger, each run has a clock of its own.
        if replay::ledger_kind(path)? != Some(LedgerKind::Own)
            && ledger.rows.iter().all(|row| row.time_ms.is_some())
        {
            ledger.rows.sort_by_key(|row| row.time_ms);
        }
        let labels = given
            .truth
            .file
            .as_ref()
            .map(|file| Labels::read(file, &given.truth, &given.id.columns, watch))
            .transpose()?;
        let mut by_cutoff = vec![Vec::new(); certificate.cutoffs.len()];
        let (mut sorter, mut joined) = (Sorter::new(certificate, &mut by_cutoff), 0);
        for record in ledger.rows {
            let row = record.record as usize - 1;
            let audit = labels.as_ref().map_or(record.truth, |labels| labels.get(record.id.as_deref()?));
            joined += usize::from(audit.is_some());
            match record.under_policy.filter(|_| policy.is_some()) {
                Some(again) => sorter.add(
                    again.tier,
                    record.domain.as_deref(),
                    Scored { row, score: again.ok_up_to, audit },
                ),
                None => {
                    let logged = Logged {
                        tier: record.tier,
                        domain: record.domain,
                        is_held: record.approved == Some(false),
                    };
                    sorter.add_logged(&logged, Scored { row, score: record.gi, audit });
                }
            }
        }
        let mut notes = Vec::from_iter(policy.is_none().then(|| stand_in_note(&certificate.rule)).flatten());
        match labels.as_ref().map(Labels::len) {
            Some(1..) if joined == 0 => {
                return Err(Error::new("no id in --labels is a record's id")
                    .fix("name the column of ids with --labels-id")
                    .in_file(path));
            }
            Some(all) if joined < all => {
                notes.push(format!(
                    "{} of the {all} labels have an id that the ledger lacks, so they were not used.",
                    all - joined
                ));
            }
            _ => {}
        }
        Ok(Self {
            name: path.display().to_string(),
            sha256: ledger.source.sha256,
            files: given.truth.file.iter().flat_map(Input::files).chain([path.into()]).collect(),
            columns: labels.map(|labels| labels.used),
            by_cutoff,
            notes,
        })
    }
}

/// Hands each decision to the cutoffs whose scope it is in: one for each alpha.
struct Sorter<'a> {
    certificate: &'a Certificate,
    alphas: Vec<f64>,
    by_cutoff: &'a mut [Vec<Scored>],
}

impl<'a> Sorter<'a> {
    fn new(certificate: &'a Certificate, by_cutoff: &'a mut [Vec<Scored>]) -> Self {
        let alphas = certificate.cutoffs.iter().map(|cutoff| cutoff.alpha);
        Self { certificate, alphas: alphas.unique_by(|alpha| alpha.to_bits()).collect(), by_cutoff }
    }

    fn add(&mut self, tier: Option<Tier>, domain: Option<&str>, decision: Scored) {
        for alpha in &self.alphas {
            if let Some(index) = self.certificate.cutoff_for(tier, domain, *alpha) {
                self.by_cutoff[index].push(decision);
            }
        }
    }

    /// A policy holds decisions for more than their score, so one that the log shows held stays held.
    fn add_logged(&mut self, logged: &Logged, decision: Scored) {
        let is_policy = matches!(self.certificate.rule.combiner(), Combiner::Policy(_));
        let has_tiers = self.certificate.cutoffs.iter().any(|cutoff| cutoff.tier.is_some());
        let score = decision.score.filter(|_| !(is_policy && logged.is_held));
        let domain = logged.domain.as_deref().map(domain_name);
        self.add(logged.tier.filter(|_| has_tiers), domain.as_deref(), Scored { score, ..decision });
    }
}

/// The certificate's columns, with the user's names in place of those that they gave.
fn columns_to_read(input: &Input, certificate: &Certificate, given: &Columns) -> Result<Columns> {
    let (mut columns, data) = (certificate.columns(), &certificate.data);
    if !given.scores.is_empty() && given.scores.len() != columns.scores.len().max(1) {
        let cause = format!(
            "--score must name one column for each that the certificate reads: {}",
            columns.scores.join(", ")
        );
        return Err(Error::new(cause));
    }
    if !given.scores.is_empty() {
        columns.scores.clone_from(&given.scores);
    }
    // Labels that are named, or given in a file, must be there. Otherwise rows may have none.
    let is_named = !given.truth.columns.is_empty() || given.truth.file.is_some();
    let mut truth =
        Truth { need: if is_named { Need::Required } else { Need::Optional }, ..given.truth.clone() };
    let labelled = given.truth.file.as_ref().unwrap_or(input);
    let has_the_same = data.label_columns.first().map_or(Ok(false), |column| has_column(labelled, column))?;
    if truth.columns.is_empty() && has_the_same {
        truth.columns.clone_from(&data.label_columns);
    }
    if truth.right.is_none() && truth.columns == data.label_columns {
        truth.right = data.right.as_deref().map(str::parse).transpose()?;
    }
    let cluster = match &data.cluster_column {
        Some(column) if given.cluster.is_none() && has_column(input, column)? => Some(column.clone()),
        _ => given.cluster.clone(),
    };
    Ok(Columns { truth, cluster, id: given.id.clone(), long: given.long.clone(), ..columns })
}

fn gi_rule() -> ScoringRule {
    ScoringRule::new(vec![Judge::new(GI)], Combiner::Mean).expect("one judge is a rule")
}

/// Whether a logged GI can be what the rule's thresholds are on: a policy's score, or one plain score.
fn gi_can_stand_in(rule: &ScoringRule) -> bool {
    match (rule.combiner(), rule.judges()) {
        (Combiner::Policy(_), _) => true,
        (Combiner::Mean | Combiner::Min, [only]) => *only == Judge::new(&only.column),
        _ => false,
    }
}

fn stand_in_note(rule: &ScoringRule) -> Option<String> {
    let is_other_score = !matches!(rule.combiner(), Combiner::Policy(_)) && rule.describe() != GI;
    is_other_score.then(|| {
        format!("Each decision's `gi` was taken for the certificate's score, `{}`.", rule.describe())
    })
}

/// The tier, domain and decision of each row of a log.
fn logged_columns(input: &Input, certificate: &Certificate, watch: &Watch) -> Result<Vec<Logged>> {
    let wanted =
        |name: &str, is_needed| if is_needed { Wanted::required(name) } else { Wanted::optional(name) };
    let has_tiers = certificate.cutoffs.iter().any(|cutoff| cutoff.tier.is_some());
    let has_domains = certificate.cutoffs.iter().any(|cutoff| cutoff.domain.is_some());
    let columns = [wanted("tier", has_tiers), wanted("domain", has_domains), wanted("decision", false)];
    let read = |batch: table::Batch| -> Result<Vec<Logged>> {
        let logged = |row| {
            let tier = batch.text(0, row).filter(|_| has_tiers).map(|name| Tier::parse(&name)).transpose();
            Ok(Logged {
                tier: tier.map_err(|error| error.at(batch.place(row)).in_file(batch.file()))?,
                domain: batch.text(1, row).map(String::from),
                is_held: batch
                    .text(2, row)
                    .and_then(|word| Outcome::find(&word))
                    .is_some_and(|outcome| outcome != Outcome::Ok),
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

/// The labels, less all but one of each cluster's, as audits of one cluster are not independent.
fn one_audit_a_cluster(table: &Table, notes: &mut Vec<String>) -> Vec<Option<bool>> {
    let Some((cluster, column)) = table.cluster.as_ref().zip(table.used.cluster.as_ref()) else {
        return table.truth.clone();
    };
    notes.push(format!(
        "Rows with the same `{column}` form a cluster, so one labelled row of each was drawn as its audit."
    ));
    let mut kept = HashMap::new();
    for (row, _) in table.labelled() {
        let draw =
            (xxh3_64_with_seed(&table.ids.as_ref().map_or(row as u64, |ids| ids[row]).to_le_bytes(), 0), row);
        let least = kept.entry(cluster.of_row[row]).or_insert(draw);
        *least = draw.min(*least);
    }
    let mut audits = vec![None; table.len()];
    kept.into_values().for_each(|(_, row)| audits[row] = table.truth[row]);
    audits
}

/// What the rows were evidently sorted by. Wrong rows that a sort put together would look like a break.
fn sorted_by(decisions: &[Scored]) -> Option<&'static str> {
    fn is_in_order<T: Ord>(values: &[T]) -> bool {
        values.len() >= SORTED_ROWS_MIN && (values.is_sorted() || values.iter().rev().is_sorted())
    }
    let labels = decisions.iter().filter_map(|decision| decision.audit).collect_vec();
    let scores = decisions.iter().filter_map(|decision| decision.score).collect_vec();
    let rarer_label =
        labels.iter().filter(|right| **right).count().min(labels.iter().filter(|right| !**right).count());
    if rarer_label >= 5 && is_in_order(&labels) {
        Some("label")
    } else {
        (scores.iter().dedup().nth(2).is_some() && is_in_order(&scores)).then_some("score")
    }
}
