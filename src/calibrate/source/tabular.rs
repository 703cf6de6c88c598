//! Cases from a table of real scores.

use super::{Provenance, Ranking, Source};
use crate::calibrate::betting::PILOT_ONE_IN;
use crate::calibrate::evidence::{Evidence, Gatherer};
use crate::calibrate::plan::{Plan, Unit};
use crate::error::{Error, Result};
use crate::pipeline::{self, RunState};
use crate::policy::Policy;
use crate::protocol::name::{listed, names};
use crate::protocol::*;
use crate::sim::draws::{Dice, Purpose, below};
use crate::sim::{Merge, Worlds};
use crate::stats::auroc_and_brier;
use crate::table::{Key, Table};
use rayon::prelude::*;

const GROUPS_MAX: usize = 10_000;
/// One unit in this many is kept for fitting, when anything is fitted.
const FITTING_ONE_IN: u64 = 3;
const FITTING_ROWS_MAX: usize = 20_000;

names! {
    /// How several judges' scores become one.
    pub(crate) Combine "way to combine" { Mean = "mean", Min = "min" }
}

/// What the table's score columns stand for.
pub(crate) enum Scoring {
    Judges(Combine),
    /// The engine of each column.
    Engines(Vec<Engine>),
}

pub(crate) struct Tabular {
    name: String,
    table: Table,
    scoring: Scoring,
    seed: u64,
    group: Option<Key>,
    /// Each group's name as a domain, if groups are domains.
    domains: Vec<String>,
    cluster: Option<Key>,
    /// Labelled rows, with each cluster's together: those to certify on, then those to fit on.
    parts: [Vec<u32>; 2],
}

impl Tabular {
    /// The table's keys are the group's column, then the cluster's, where each was asked for.
    pub fn new(
        name: String,
        mut table: Table,
        scoring: Scoring,
        seed: u64,
        options: &crate::calibrate::Options,
    ) -> Result<Self> {
        let cluster = table.cluster.take();
        let group = table.group.take();
        let domains = group
            .iter()
            .filter(|_| options.per_domain)
            .flat_map(|group| &group.names)
            .map(|name| domain_name(name))
            .collect();
        let refuse = |cause: &str| Err(Error::new(cause).in_file(&name));
        match &group {
            _ if table.labelled().next().is_none() => return refuse("no row has a label"),
            Some(group) if group.names.len() > GROUPS_MAX => {
                return refuse("there are more groups than the limit of 10000");
            }
            None if options.per_domain => {
                return refuse("--per-domain needs --group, to name the column of domains");
            }
            _ if cluster.as_ref().is_some_and(|cluster| cluster.names.iter().any(String::is_empty)) => {
                return refuse("a row has a blank cluster, so it is not known what it is independent of");
            }
            _ => {}
        }
        let mut this =
            Self { name, table, scoring, seed, group, domains, cluster, parts: Default::default() };
        let mut rows: Vec<_> = this.table.labelled().map(|(row, _)| row as u32).collect();
        if let Some(cluster) = &this.cluster {
            rows.sort_by_key(|row| cluster.of_row[*row as usize]);
        }
        let (mut fitting, main): (Vec<_>, _) = rows
            .into_iter()
            .partition(|row| options.fit_weights && this.is_one_in(FITTING_ONE_IN, Purpose::Split, *row));
        let one_in = fitting.len().div_ceil(FITTING_ROWS_MAX).max(1);
        fitting = fitting.into_iter().step_by(one_in).collect();
        this.parts = [main, fitting];
        Ok(this)
    }

    /// A seeded hash of the row's cluster, or of the row.
    fn is_one_in(&self, count: u64, purpose: Purpose, row: u32) -> bool {
        let name = self.cluster.as_ref().map(|cluster| &cluster.names[cluster.of_row[row as usize] as usize]);
        let unit = name.map_or(row.into(), |name| xxhash_rust::xxh3::xxh3_64(name.as_bytes()));
        below(Dice::new(self.seed, Worlds::Main).rare(purpose, [unit, 0, 0]), count) == 0
    }

    fn same_cluster(&self, a: u32, b: u32) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| cluster.of_row[a as usize] == cluster.of_row[b as usize])
    }

    fn is_right(&self, row: u32) -> bool {
        self.table.truth[row as usize] == Some(true)
    }

    /// The judges that answered, as one score.
    #[inline]
    fn combined(&self, combine: Combine, row: u32) -> Option<Score> {
        let scores = (0..self.table.scores.len()).filter_map(|column| self.table.score(column, row as usize));
        if self.table.scores.len() == 1 || combine == Combine::Min {
            return scores.min();
        }
        let (sum, count) = scores.fold((0, 0), |(sum, count), score| (sum + score.nanos(), count + 1));
        sum.checked_div(count).map(Score::from_nanos)
    }

    /// A neutral case with the row's scores.
    fn case(&self, engines: &[Engine], row: u32) -> Case<'_> {
        let mut case = Case { domain: self.domain(row), ..Case::NEUTRAL };
        engines
            .iter()
            .zip(0..)
            .for_each(|(engine, column)| case.engines[*engine] = self.table.score(column, row as usize));
        case
    }

    #[inline]
    fn group_of(&self, row: u32) -> Option<u32> {
        self.group.as_ref().map(|group| group.of_row[row as usize])
    }

    #[inline]
    fn domain(&self, row: u32) -> Option<&str> {
        self.domains.get(self.group_of(row)? as usize).map(String::as_str).filter(|domain| !domain.is_empty())
    }

    #[inline]
    fn add_row(&self, gatherer: &mut Gatherer, plan: &Plan, policy: &Policy, row: u32) {
        let (right, group) = (self.is_right(row), self.group_of(row));
        match &self.scoring {
            Scoring::Judges(combine) => {
                gatherer.add_score(None, self.domain(row), self.combined(*combine, row), right, group)
            }
            Scoring::Engines(engines) => {
                let case = self.case(engines, row);
                for tier in plan.tiers.iter().flatten() {
                    gatherer.add_decision(*tier, &case, &decide_at(policy, &case, *tier), right, group);
                }
            }
        }
    }
}

pub(crate) fn decide_at(policy: &Policy, case: &Case, tier: Tier) -> Decision {
    pipeline::decide_routed(policy, case, &RunState::NONE, Route { tier, intent: Intent::Research })
}

impl Source for Tabular {
    fn gather(&self, plan: &Plan, policy: &Policy, worlds: Worlds) -> Result<Evidence> {
        let rows = &self.parts[usize::from(worlds == Worlds::Fitting)];
        let mut middle = rows.len() / 2;
        while middle > 0 && self.same_cluster(rows[middle - 1], rows[middle]) {
            middle -= 1;
        }
        let gather = |rows: &[u32]| {
            let mut gatherer = Gatherer::new(plan, policy);
            for unit in rows.chunk_by(|a, b| plan.unit == Unit::Row || self.same_cluster(*a, *b)) {
                unit.iter().for_each(|row| self.add_row(&mut gatherer, plan, policy, *row));
                if plan.unit != Unit::Row {
                    gatherer.end_run(self.is_one_in(PILOT_ONE_IN, Purpose::Pilot, unit[0]));
                }
            }
            gatherer
        };
        let (mut first, second) = rayon::join(|| gather(&rows[..middle]), || gather(&rows[middle..]));
        first.merge(second);
        Ok(first.finish())
    }

    fn unit(&self) -> Unit {
        let sizes = self
            .parts
            .iter()
            .filter(|_| self.cluster.is_some())
            .flat_map(|rows| rows.chunk_by(|a, b| self.same_cluster(*a, *b)));
        Unit::of_runs(sizes.map(|cluster| cluster.len() as u64).max().unwrap_or(1))
    }

    fn provenance(&self) -> Provenance {
        let mut assumptions = vec![match self.unit() {
            Unit::Row => "Rows are independent, and future cases are drawn as they were.".into(),
            Unit::Run { rows_max } => format!(
                "Clusters are independent and alike, future ones included, and none has more than {rows_max} rows, the largest seen."
            ),
        }];
        if let Scoring::Engines(engines) = &self.scoring {
            assumptions.push("Each row went through each tier as a low-risk research request, with sentinels, agents and MII neutral.".into());
            let absent: Vec<_> = Engine::ALL.iter().filter(|engine| !engines.contains(engine)).collect();
            if !absent.is_empty() {
                assumptions.push(format!(
                    "The table has no column for {}, so the result holds only while they do not answer.",
                    listed(absent)
                ));
            }
        }
        let blanks = self.table.scores.iter().flatten().filter(|score| score.is_nan()).count();
        if blanks > 0 {
            assumptions.push(format!("The table has {blanks} blank scores. Each is a judge that did not answer, and a row with no answer is never approved."));
        }
        if !self.parts[1].is_empty() {
            assumptions.push(format!(
                "Weights were fitted on a third of the table. The other {} rows certify them.",
                self.parts[0].len()
            ));
        }
        let unlabelled = self.table.truth.iter().filter(|truth| truth.is_none()).count() as u64;
        Provenance {
            name: self.name.clone(),
            sha256: self.table.sha256.clone(),
            seed: self.seed.to_string(),
            unlabelled,
            assumptions,
        }
    }

    /// A tier applies if the table's engines, all sure of an answer, could get it approved there.
    fn tiers(&self, policy: &Policy) -> Vec<Option<Tier>> {
        let Scoring::Engines(engines) = &self.scoring else { return vec![None] };
        let case = Case {
            engines: enum_map::EnumMap::from_fn(|engine| engines.contains(&engine).then_some(Score::ONE)),
            ..Case::NEUTRAL
        };
        let applies = |tier: &Tier| {
            let decision = decide_at(policy, &case, *tier);
            decision.tier == Some(*tier) && decision.ok_up_to.is_some()
        };
        Tier::ALL.iter().copied().filter(applies).map(Some).collect()
    }

    fn domains(&self) -> Option<Vec<String>> {
        (!self.domains.is_empty())
            .then(|| self.domains.iter().filter(|domain| !domain.is_empty()).cloned().collect())
    }

    fn has_bare_scores(&self) -> bool {
        matches!(self.scoring, Scoring::Judges(_))
    }

    fn groups(&self) -> Vec<String> {
        self.group.as_ref().map(|group| group.names.clone()).unwrap_or_default()
    }

    /// The joint score first, then each column alone.
    fn rankings(&self, policy: &Policy) -> Vec<Ranking> {
        type Scorer<'a> = Box<dyn Fn(u32) -> Option<Score> + Send + Sync + 'a>;
        let mut scorers: Vec<(String, Scorer)> = Vec::new();
        let mut names = self.table.score_names.clone();
        match &self.scoring {
            Scoring::Judges(_) if names.len() == 1 => {}
            Scoring::Judges(combine) => scorers
                .push((format!("{combine} of the judges"), Box::new(|row| self.combined(*combine, row)))),
            Scoring::Engines(engines) => {
                names.iter_mut().zip(engines).for_each(|(name, engine)| *name = format!("{engine} ({name})"));
                for tier in self.tiers(policy).into_iter().flatten().filter(|tier| *tier > Tier::Lite) {
                    scorers.push((
                        format!("{tier} consensus"),
                        Box::new(move |row| decide_at(policy, &self.case(engines, row), tier).gi()),
                    ));
                }
            }
        }
        for (name, column) in names.into_iter().zip(0..) {
            scorers.push((name, Box::new(move |row| self.table.score(column, row as usize))));
        }
        let rank = |(name, score): &(String, Scorer)| {
            let (auroc, brier) = auroc_and_brier(
                self.parts[0].iter().filter_map(|row| Some((score(*row)?, self.is_right(*row)))),
            );
            Ranking { name: name.clone(), auroc, brier }
        };
        scorers.par_iter().map(rank).collect()
    }
}
