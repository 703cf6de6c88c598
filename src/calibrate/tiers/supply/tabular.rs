//! Cases from a table with a column of real scores for each engine.

use super::{Pass, Supply};
use crate::calibrate::claim::{LabelPattern, Unit};
use crate::calibrate::options::Options;
use crate::calibrate::result::{Provenance, Ranking};
use crate::calibrate::sample::SampledTable;
use crate::calibrate::scored::{Ranked, ScoredRow};
use crate::calibrate::tiers::evidence::{Evidence, EvidenceBuilder};
use crate::calibrate::tiers::plan::{ClaimPlan, Nature, Outline};
use crate::certificate::{Combiner, Grid, Judge, NO_DOMAIN, ScoringRule, decide_at};
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::protocol::*;
use crate::sim::{Merge, Worlds};
use crate::words::count;
use itertools::Itertools;
use rayon::prelude::*;

/// One unit in this many is kept for fitting, when anything is fitted.
const FITTING_ONE_IN: u64 = 3;
const FITTING_ROWS_MAX: usize = 20_000;

pub(crate) struct EngineTable {
    pub sample: SampledTable,
    rule: ScoringRule,
    /// The engine of each score column.
    pub engines: Vec<Engine>,
    /// The policy's engines that have no column, in words.
    absent: Option<String>,
    /// Each group's name as a domain, if groups are domains.
    domains: Option<Vec<String>>,
    /// The rows to certify on.
    main: Vec<u32>,
    fitting: Vec<u32>,
    /// Among the main rows, one of each cluster in each domain.
    one_each: Option<Vec<u32>>,
}

impl EngineTable {
    pub fn new(
        mut sample: SampledTable,
        names: &[String],
        policy: &Policy,
        options: &Options,
    ) -> Result<Self> {
        if names.len() != sample.judges.len() {
            return Err(Error::new("each score column needs the name of its engine")
                .fix("give --engine NAME=COL for each"));
        }
        sample.judges.iter_mut().zip(names).for_each(|(judge, engine)| judge.engine = Some(engine.clone()));
        let own_engines =
            "name a team's own engines in a policy, with `engines = [...]`, and give it with --policy";
        let parse = |name: &String| policy.engines.parse(name).map_err(|error| error.fix(own_engines));
        let engines: Vec<_> = names.iter().map(parse).try_collect()?;
        let rule = ScoringRule::new(sample.judges.clone(), Combiner::Policy(Box::new(policy.clone())))?;
        let domains = options.per_domain.then(|| sample.domains()).transpose()?;
        let (mut main, mut fitting) = ((0..sample.table.len() as u32).collect_vec(), Vec::new());
        if options.fit_weights {
            let is_fitting = sample.fitting_rows(FITTING_ONE_IN);
            (fitting, main) = main.into_iter().partition(|row| is_fitting[*row as usize]);
            fitting.retain(|row| sample.table.truth[*row as usize].is_some());
            fitting.sort_by_cached_key(|row| sample.content(*row as usize));
            fitting.truncate(FITTING_ROWS_MAX);
        }
        let one_each = sample.table.cluster.as_ref().map(|_| match domains {
            Some(_) => {
                sample.by_group(&main).iter().flat_map(|rows| sample.one_of_each_cluster(rows)).collect()
            }
            None => sample.one_of_each_cluster(&main),
        });
        let absent = policy.engines.iter().filter(|engine| !engines.contains(engine));
        let absent = (engines.len() < policy.engines.len()).then(|| policy.engines.listed(absent));
        Ok(Self { sample, rule, engines, absent, domains, main, fitting, one_each })
    }

    /// A neutral case with the row's scores.
    pub fn case(&self, row: u32) -> Case<'_> {
        let domain =
            self.domains.as_ref().zip(self.group_of(row)).map(|(names, group)| &*names[group as usize]);
        Case {
            domain: domain.filter(|name| *name != NO_DOMAIN),
            ..self.rule.case(&self.sample.table.scores, row as usize)
        }
    }

    #[inline]
    fn group_of(&self, row: u32) -> Option<u32> {
        self.sample.table.group.as_ref().map(|group| group.of_row[row as usize])
    }

    /// A tier applies if the table's engines, all sure of an answer, could get it approved there.
    pub fn tiers(&self, policy: &Policy) -> Vec<Tier> {
        let mut case = Case::NEUTRAL;
        self.engines.iter().for_each(|engine| case.engines[*engine] = Some(Score::ONE));
        let applies = |tier: &Tier| {
            let decision = decide_at(policy, &case, *tier);
            decision.tier == Some(*tier) && decision.ok_up_to.is_some()
        };
        Tier::ALL.iter().copied().filter(applies).collect()
    }

    #[inline]
    fn add_row(&self, builder: &mut EvidenceBuilder, plan: &ClaimPlan, policy: &Policy, row: u32) {
        let case = self.case(row);
        for &tier in plan.tiers.iter().flatten() {
            let truth = self.sample.table.truth[row as usize];
            builder.add_record(tier, &case, &decide_at(policy, &case, tier), truth, self.group_of(row));
        }
    }

    /// Rows that are taken as independent.
    pub fn gather_rows(&self, plan: &ClaimPlan, policy: &Policy, rows: &[u32]) -> Evidence {
        let plan = &plan.for_measuring();
        let gather = |rows: &[u32]| {
            let mut builder = EvidenceBuilder::new(plan, policy);
            rows.iter().for_each(|row| self.add_row(&mut builder, plan, policy, *row));
            builder.finish()
        };
        let parts = rows.par_chunks(rows.len().div_ceil(rayon::current_num_threads()).max(1)).map(gather);
        let joined = parts.reduce_with(|mut all, part| {
            all.merge(part);
            all
        });
        joined.unwrap_or_else(|| gather(&[]))
    }

    fn gather_clusters(&self, plan: &ClaimPlan, policy: &Policy) -> Evidence {
        let mut builder = EvidenceBuilder::new(plan, policy);
        for cluster in self.sample.clusters(&self.main) {
            cluster.labelled.into_iter().for_each(|row| self.add_row(&mut builder, plan, policy, row));
            builder.end_run(cluster.draw);
        }
        let unlabelled = self.main.iter().filter(|row| self.sample.table.truth[**row as usize].is_none());
        unlabelled.for_each(|row| self.add_row(&mut builder, plan, policy, *row));
        builder.finish()
    }
}

impl Supply for EngineTable {
    fn outline(&self, policy: &Policy) -> Outline {
        Outline {
            unit: self.sample.unit,
            tiers: self.tiers(policy).into_iter().map(Some).collect(),
            domains: self.domains.clone(),
            groups: self.sample.table.group.as_ref().map(|group| group.names.clone()).unwrap_or_default(),
            nature: Nature::Table,
            seed: self.sample.seed,
        }
    }

    fn provenance(&self) -> Provenance {
        let mut provenance = self.sample.provenance();
        let assumptions = &mut provenance.assumptions;
        assumptions.push("Each row went through each tier as a low-risk research request, in which nothing but the engines' scores could hold the answer. The guarantee is for such requests, and not for those that must pass a stricter gate too.".into());
        assumptions.extend(self.absent.as_ref().map(|absent| {
            format!(
                "The table has no column for {absent}, so the result holds only while they do not answer."
            )
        }));
        if !self.fitting.is_empty() {
            assumptions.push(format!(
                "Weights were fitted on a third of the table. The other {} rows certify them.",
                count(self.main.len())
            ));
        }
        provenance
    }

    fn gather(&self, plan: &ClaimPlan, policy: &Policy, worlds: Worlds) -> Result<Pass> {
        if worlds == Worlds::Fitting {
            return Ok(self.gather_rows(plan, policy, &self.fitting).into());
        }
        let all = match self.sample.unit {
            Unit::Row | Unit::Cluster => self.gather_rows(plan, policy, &self.main),
            Unit::Run { .. } => self.gather_clusters(plan, policy),
        };
        Ok(Pass { all, one_each: self.one_each.as_ref().map(|rows| self.gather_rows(plan, policy, rows)) })
    }

    fn judges(&self) -> Vec<Judge> {
        self.sample.judges.clone()
    }

    fn labelling(&self) -> LabelPattern {
        self.sample.labelling(self.domains.is_some())
    }

    /// Each tier's joint score first, then each column alone.
    fn rankings(&self, policy: &Policy) -> Vec<Ranking> {
        let rank = |name: String, score: &dyn Fn(&Case) -> Option<Score>| {
            let scored =
                |row: &u32| ScoredRow::new(score(&self.case(*row)), self.sample.table.truth[*row as usize]);
            Ranking::of(name, &Ranked::new(self.main.iter().map(scored).collect()), Grid::Unit)
        };
        let joint = self.tiers(policy).into_par_iter().filter(|tier| *tier != Tier::Lite);
        let joint =
            joint.map(|tier| rank(format!("{tier} consensus"), &|case| decide_at(policy, case, tier).gi()));
        let columns = self.engines.par_iter().zip(&self.sample.judges);
        let alone = columns.map(|(engine, judge)| Ranking {
            judge: Some(judge.clone()),
            ..rank(format!("{} ({})", policy.engines.name(*engine), judge.column), &|case| {
                case.engines[*engine]
            })
        });
        joint.chain(alone).collect()
    }
}
