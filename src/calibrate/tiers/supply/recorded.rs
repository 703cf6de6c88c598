//! Cases from a recorded ledger, whose truth is in its records or joined to them by id.

use super::{Pass, RealRows, Supply};
use crate::calibrate::claim::Unit;
use crate::calibrate::result::Provenance;
use crate::calibrate::tiers::evidence::EvidenceBuilder;
use crate::calibrate::tiers::plan::{ClaimPlan, Nature, Outline};
use crate::certificate::NO_DOMAIN;
use crate::error::{Error, Result};
use crate::job::Watch;
use crate::policy::Policy;
use crate::protocol::{Case, Decision, Name, Score, Tier};
use crate::replay::own::what_if::decide_again;
use crate::replay::own::{Decided, Entry, Ledger};
use crate::replay::{self, Intactness};
use crate::sim::Worlds;
use crate::table::{Labels, id_hash};
use crate::words::count;
use itertools::Itertools;
use std::collections::BTreeSet;
use std::path::Path;

/// Past this many, the plan refuses the domains anyway.
const DOMAINS_KEPT_MAX: usize = 1000;

fn repeated_id(id: &str) -> Error {
    Error::new(format!("id `{id}` has several records, which are not independent")).fix("keep one of each")
}

fn provenance(
    source: &replay::Source,
    labels: Option<&Labels>,
    unlabelled: u64,
    labelled: u64,
    mut assumptions: Vec<String>,
) -> Result<Provenance> {
    let refuse = |cause: &str, fix: &str| Err(Error::new(cause).fix(fix).in_file(&source.file));
    let unmatched = labels.map_or(0, |labels| (labels.len() as u64).saturating_sub(labelled));
    let notes = (unmatched > 0)
        .then(|| format!("{} of the labels matched no record, and took no part.", count(unmatched)));
    if source.integrity == Intactness::Partial {
        assumptions
            .push("The ledger lacks its start or its end, and what was lost is like what remains.".into());
    }
    match source.integrity {
        Intactness::Broken => refuse("the ledger is damaged", "see what is wrong with `dvasim replay`"),
        _ if labelled == 0 => refuse("no record has a label", "join labels by id with --labels FILE"),
        _ => Ok(Provenance {
            name: source.file.clone(),
            sha256: source.sha256.clone(),
            seed: "none".into(),
            unlabelled,
            columns: labels.map(|labels| labels.used.clone()),
            assumptions,
            notes: notes.into_iter().collect(),
            ..Provenance::default()
        }),
    }
}

/// Our own ledger. Its cases are decided again on each pass.
pub(crate) struct OwnRecords {
    ledger: Ledger,
    labels: Option<Labels>,
    provenance: Provenance,
    domains: BTreeSet<String>,
    unit: Unit,
    seed: u64,
    watch: Watch,
}

fn truth(labels: Option<&Labels>, record: &Decided) -> Option<bool> {
    labels.map_or(record.truth, |labels| labels.get(&record.id_text()))
}

/// First attempts only: a rerun is outside calibration.
fn first_attempt<'e, 'a>(entry: &'e Entry<'a>) -> Option<&'e Decided<'a>> {
    if let Entry::Decided(record) = entry { Some(record).filter(|record| !record.is_rerun) } else { None }
}

impl OwnRecords {
    pub fn new(ledger: Ledger, labels: Option<Labels>, seed: u64, watch: &Watch) -> Result<Self> {
        let (mut counts, mut domains, mut ids) = ([0, 0], BTreeSet::new(), hashbrown::HashSet::new());
        let survey = |_, entry: &Entry| {
            let record = first_attempt(entry)?;
            let domain = record.case.domain.unwrap_or(NO_DOMAIN).to_owned();
            Some((record.id_text(), truth(labels.as_ref(), record).is_some(), domain))
        };
        let mut repeated = None;
        let source = ledger.audit(survey, |records| {
            for (id, is_labelled, domain) in records {
                counts[usize::from(is_labelled)] += 1;
                if domains.len() < DOMAINS_KEPT_MAX {
                    domains.insert(domain);
                }
                if !ids.insert(id_hash(&id)) {
                    repeated.get_or_insert(id);
                }
                watch.advance(1);
            }
            watch.check()
        })?;
        if let Some(id) = repeated {
            return Err(repeated_id(&id).in_file(&source.file));
        }
        let header = ledger.context.as_ref().ok().map(|context| &context.header);
        let steps_per_run = header.and_then(|header| header.steps_per_run);
        let assumption = match steps_per_run {
            None => "The recorded decisions are independent, and future cases are drawn as they were.",
            Some(_) => {
                "The recorded runs are independent and alike. They were simulated, so the result holds for real engines only as far as the scenario described them."
            }
        };
        let provenance = Provenance {
            real_rows: header.and_then(|header| header.real_rows),
            ..provenance(&source, labels.as_ref(), counts[0], counts[1], vec![assumption.into()])?
        };
        let unit = Unit::of_runs(steps_per_run.map_or(1, Into::into));
        Ok(Self { ledger, labels, provenance, domains, unit, seed, watch: watch.clone() })
    }
}

/// One record, decided again.
struct RecordDecidedAgain {
    number: u64,
    run: Option<u64>,
    truth: Option<bool>,
    domain: Option<String>,
    /// Its engines' answers and the decision, or why the record lacks what the policy needs.
    decided: Result<(Case<'static>, Decision), String>,
}

impl Supply for OwnRecords {
    fn outline(&self, _: &Policy) -> Outline {
        Outline {
            unit: self.unit,
            tiers: Tier::ALL.iter().copied().map(Some).collect(),
            domains: Some(self.domains.iter().cloned().collect()),
            groups: Vec::new(),
            nature: Nature::Decisions,
            seed: self.seed,
        }
    }

    fn provenance(&self) -> Provenance {
        self.provenance.clone()
    }

    fn real_rows(&self) -> &RealRows {
        if self.provenance.real_rows.is_some() { &RealRows::Missing } else { &RealRows::None }
    }

    fn gather(&self, plan: &ClaimPlan, policy: &Policy, worlds: Worlds) -> Result<Pass> {
        if worlds == Worlds::Fitting {
            return Err(Error::new("--fit-weights needs a table or a scenario")
                .fix("write one with `dvasim export --format csv`"));
        }
        let recorded = self.ledger.context.as_ref().map_or(policy, |context| &context.policy);
        let extract = |number, entry: &Entry| {
            let record = first_attempt(entry)?;
            let truth = truth(self.labels.as_ref(), record);
            // A case with no label only counts toward the share approved, for which its own decision will do.
            let as_recorded =
                |fault| if truth.is_none() { Ok((*record.case, *record.decision)) } else { Err(fault) };
            let decided = decide_again(recorded, policy, record).or_else(as_recorded);
            Some(RecordDecidedAgain {
                number,
                run: record.run,
                truth,
                domain: record.case.domain.map(String::from),
                decided: decided
                    .map(|(case, decision)| (Case { engines: case.engines, ..Case::NEUTRAL }, decision))
                    .map_err(|(_, cause)| cause),
            })
        };
        let (mut builder, mut open_run) = (EvidenceBuilder::new(plan, policy), None);
        self.ledger.audit(extract, |records| {
            for record in records {
                let (answers, decision) = match record.decided {
                    Ok(decided) => decided,
                    Err(cause) => {
                        return Err(Error::new(format!(
                            "the case cannot be decided under this policy: {cause}"
                        ))
                        .at(format!("record {}", record.number))
                        .in_file(&self.provenance.name));
                    }
                };
                if let Some(ended) =
                    std::mem::replace(&mut open_run, record.run).filter(|open| Some(*open) != record.run)
                {
                    builder.end_run(ended);
                }
                let case = Case { domain: record.domain.as_deref(), ..answers };
                if let Some(tier) = decision.tier {
                    builder.add_record(tier, &case, &decision, record.truth, None);
                }
            }
            self.watch.check()
        })?;
        builder.end_run(open_run.unwrap_or(0));
        Ok(builder.finish().into())
    }
}

/// Another system's records, of which only the tier and GI are known.
pub(crate) struct ForeignRecords {
    rows: Vec<ForeignRow>,
    provenance: Provenance,
    seed: u64,
}

struct ForeignRow {
    tier: Option<Tier>,
    /// With none, it was never approved.
    gi: Option<Score>,
    truth: Option<bool>,
}

impl ForeignRecords {
    pub fn new(path: &Path, labels: Option<&Labels>, seed: u64, watch: &Watch) -> Result<Self> {
        let logged = replay::decisions(path, None, &Policy::default(), watch)?;
        if let Some(id) = logged.rows.iter().filter_map(|row| row.id.as_ref()).duplicates().next() {
            return Err(repeated_id(id).in_file(path));
        }
        let has_tiers = logged.rows.iter().any(|row| row.tier.is_some());
        let mut rows = Vec::new();
        for row in &logged.rows {
            let truth = labels.zip(row.id.as_ref()).and_then(|(labels, id)| labels.get(id));
            if row.tier.is_some() == has_tiers {
                rows.push(ForeignRow { tier: row.tier, gi: row.gi, truth });
            } else if truth.is_some() {
                return Err(Error::new("this record has a label but no tier, while others have tiers")
                    .fix("give it its tier, or leave it out of the labels")
                    .at(format!("record {}", row.record))
                    .in_file(path));
            }
        }
        let labelled = rows.iter().filter(|row| row.truth.is_some()).count() as u64;
        let assumptions = vec![
            "The records are independent, and future cases are drawn as they were. A system that records only what passes its gate says nothing of lower scores.".into(),
            "The records give only a tier and a score (GI), so every record at or over a threshold counts as approved.".into(),
        ];
        let provenance =
            provenance(&logged.source, labels, rows.len() as u64 - labelled, labelled, assumptions)?;
        Ok(Self { rows, provenance, seed })
    }
}

impl Supply for ForeignRecords {
    fn outline(&self, _: &Policy) -> Outline {
        let has_records = |tier: &Option<Tier>| self.rows.iter().any(|row| row.tier == *tier);
        Outline {
            unit: Unit::Row,
            tiers: Tier::ALL.iter().copied().map(Some).chain([None]).filter(has_records).collect(),
            domains: None,
            groups: Vec::new(),
            nature: Nature::BareScores,
            seed: self.seed,
        }
    }

    fn provenance(&self) -> Provenance {
        self.provenance.clone()
    }

    fn gather(&self, plan: &ClaimPlan, policy: &Policy, worlds: Worlds) -> Result<Pass> {
        if worlds == Worlds::Fitting {
            return Err(Error::new("--fit-weights needs each engine's score, and these records have none"));
        }
        let mut builder = EvidenceBuilder::new(plan, policy);
        self.rows.iter().for_each(|row| builder.add_score(row.tier, row.gi, row.truth));
        Ok(builder.finish().into())
    }
}
