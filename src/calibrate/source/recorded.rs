//! Cases from a recorded ledger, whose truth is in its records or joined to them by id.

use super::{Provenance, Source};
use crate::calibrate::betting::PILOT_ONE_IN;
use crate::calibrate::evidence::{Evidence, Gatherer};
use crate::calibrate::plan::{Plan, Unit};
use crate::error::{Error, Result};
use crate::pipeline;
use crate::policy::Policy;
use crate::protocol::{Name, Score, Tier};
use crate::replay::own::{Decided, Entry, Ledger};
use crate::replay::{self, Intactness};
use crate::sim::Worlds;
use crate::sim::draws::{Dice, Purpose, below};
use crate::table::Labels;
use itertools::Itertools;
use std::collections::BTreeSet;
use std::path::Path;

fn provenance(
    source: &replay::Source,
    unlabelled: u64,
    labelled: u64,
    mut assumptions: Vec<String>,
) -> Result<Provenance> {
    let refuse = |cause: &str, fix: &str| Err(Error::new(cause).fix(fix).in_file(&source.file));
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
            assumptions,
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
}

fn truth(labels: Option<&Labels>, record: &Decided) -> Option<bool> {
    labels.map_or(record.truth, |labels| labels.get(&record.id_text()))
}

/// First attempts only: a rerun is outside calibration.
fn first_attempt<'e, 'a>(entry: &'e Entry<'a>) -> Option<&'e Decided<'a>> {
    if let Entry::Decided(record) = entry { Some(record).filter(|record| !record.is_rerun) } else { None }
}

impl OwnRecords {
    pub fn new(ledger: Ledger, labels: Option<Labels>) -> Result<Self> {
        let (mut counts, mut domains) = ([0, 0], BTreeSet::new());
        let survey = |_, entry: &Entry| {
            first_attempt(entry).map(|record| {
                (truth(labels.as_ref(), record).is_some(), record.case.domain.map(String::from))
            })
        };
        let source = ledger.audit(survey, |records| {
            for (is_labelled, domain) in records {
                counts[usize::from(is_labelled)] += 1;
                domains.extend(domain.filter(|_| domains.len() < 1000));
            }
            Ok(())
        })?;
        let unit = Unit::of_runs(
            ledger
                .context
                .as_ref()
                .ok()
                .and_then(|context| context.header.steps_per_run)
                .map_or(1, Into::into),
        );
        let assumption = match unit {
            Unit::Row => "The recorded decisions are independent, and future cases are drawn as they were.",
            Unit::Run { .. } => {
                "The recorded runs are independent and alike. They were simulated, so this certifies the mock, not the world."
            }
        };
        Ok(Self {
            provenance: provenance(&source, counts[0], counts[1], vec![assumption.into()])?,
            ledger,
            labels,
            domains,
            unit,
        })
    }
}

impl Source for OwnRecords {
    fn gather(&self, plan: &Plan, policy: &Policy, worlds: Worlds) -> Result<Evidence> {
        if worlds == Worlds::Fitting {
            return Err(Error::new("--fit-weights needs a table or a scenario")
                .fix("write one with `dvasim export --format csv`"));
        }
        let extract = |number, entry: &Entry| {
            let record = first_attempt(entry)?;
            let decision = pipeline::decide(policy, record.case, &record.met);
            let is_known = replay::own::what_if::unrecorded(record.decision, &decision).is_none();
            Some((
                number,
                record.run,
                truth(self.labels.as_ref(), record)?,
                record.case.domain.map(String::from),
                record.case.engines,
                decision,
                is_known,
            ))
        };
        let is_pilot = |run: Option<u64>| {
            below(Dice::new(0, Worlds::Main).rare(Purpose::Pilot, [run.unwrap_or(0), 0, 0]), PILOT_ONE_IN)
                == 0
        };
        let (mut gatherer, mut open_run) = (Gatherer::new(plan, policy), None);
        self.ledger.audit(extract, |records| {
            for (number, run, right, domain, engines, decision, is_known) in records {
                if !is_known {
                    return Err(Error::new(
                        "under this policy the case needs an answer that was never asked for",
                    )
                    .at(format!("record {number}"))
                    .in_file(&self.provenance.name));
                }
                if let Some(ended) = open_run.replace(run).filter(|open| *open != run) {
                    gatherer.end_run(is_pilot(ended));
                }
                let case = crate::protocol::Case {
                    domain: domain.as_deref(),
                    engines,
                    ..crate::protocol::Case::NEUTRAL
                };
                decision
                    .tier
                    .into_iter()
                    .for_each(|tier| gatherer.add_decision(tier, &case, &decision, right, None));
            }
            Ok(())
        })?;
        gatherer.end_run(is_pilot(open_run.flatten()));
        Ok(gatherer.finish())
    }

    fn unit(&self) -> Unit {
        self.unit
    }

    fn provenance(&self) -> Provenance {
        self.provenance.clone()
    }

    fn domains(&self) -> Option<Vec<String>> {
        Some(self.domains.iter().cloned().collect())
    }
}

/// Another system's records, of which only the tier and GI are known.
pub(crate) struct ForeignRecords {
    rows: Vec<(Option<Tier>, Score, bool)>,
    provenance: Provenance,
}

impl ForeignRecords {
    pub fn new(path: &Path, labels: Option<Labels>) -> Result<Self> {
        let audit = replay::decisions(path, None, &Policy::default(), &crate::Watch::default())?;
        let scored =
            audit.rows.into_iter().filter_map(|row| Some((row.id?, row.tier, row.gi?))).collect_vec();
        if let Some(id) = scored.iter().map(|(id, ..)| id).duplicates().next() {
            return Err(Error::new(format!("id `{id}` has several records, which are not independent"))
                .fix("keep one of each")
                .in_file(path));
        }
        let has_tiers = scored.iter().any(|(_, tier, _)| tier.is_some());
        let usable = scored.iter().filter(|(_, tier, _)| tier.is_some() == has_tiers);
        let rows: Vec<_> = usable
            .clone()
            .filter_map(|(id, tier, gi)| Some((*tier, *gi, labels.as_ref()?.get(id)?)))
            .collect();
        let assumptions = vec![
            "The records are independent, and future cases are drawn as they were. A system that records only what passes its gate says nothing of lower scores.".into(),
            "The records give only a tier and a GI, so every record at or over a threshold counts as approved.".into(),
        ];
        Ok(Self {
            provenance: provenance(
                &audit.source,
                (usable.count() - rows.len()) as u64,
                rows.len() as u64,
                assumptions,
            )?,
            rows,
        })
    }
}

impl Source for ForeignRecords {
    fn gather(&self, plan: &Plan, policy: &Policy, worlds: Worlds) -> Result<Evidence> {
        if worlds == Worlds::Fitting {
            return Err(Error::new("--fit-weights needs each engine's score, and these records have none"));
        }
        let mut gatherer = Gatherer::new(plan, policy);
        self.rows
            .iter()
            .for_each(|(tier, gi, right)| gatherer.add_score(*tier, None, Some(*gi), *right, None));
        Ok(gatherer.finish())
    }

    fn unit(&self) -> Unit {
        Unit::Row
    }

    fn provenance(&self) -> Provenance {
        self.provenance.clone()
    }

    fn tiers(&self, _: &Policy) -> Vec<Option<Tier>> {
        Tier::ALL
            .iter()
            .copied()
            .map(Some)
            .chain([None])
            .filter(|tier| self.rows.iter().any(|row| row.0 == *tier))
            .collect()
    }

    fn domains(&self) -> Option<Vec<String>> {
        None
    }

    fn has_bare_scores(&self) -> bool {
        true
    }
}
