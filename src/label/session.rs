//! A pool, its plan and the labels so far: everything that one round of labelling works from.

use super::batch;
use super::forecast::{Ending, NextRows};
use super::plan::{FORMAT, IssuedBatch, LabelPlan};
use super::walk::{Shuffle, Walk};
use super::{LabelPool, Options};
use crate::certificate::{Combiner, Logistic, ScoringRule, one_of_each_cluster};
use crate::error::{Error, InFile, Result};
use crate::job::Watch;
use crate::protocol::Score;
use crate::table::{Table, TextRows, Truth};
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// A logistic rule is fitted to this many labels for each judge, within these limits.
const FITTING_LABELS_A_JUDGE: usize = 40;
const FITTING_LABELS: std::ops::RangeInclusive<usize> = 100..=400;

pub(super) struct Session<'a> {
    pub pool: &'a LabelPool,
    pub options: &'a Options,
    /// Its truth holds every label so far.
    pub table: Table,
    pub plan: LabelPlan,
    pub scores: Vec<Option<Score>>,
    /// Until a logistic rule is fitted, it has no rungs worth testing.
    pub walk: Walk,
    shuffle: Shuffle,
    fitting_labels: usize,
    /// The rows that some batch has asked for and that have no label, each with a file that still lists it.
    pub unanswered: BTreeMap<usize, Option<PathBuf>>,
    /// The batches that have at least one label.
    pub begun: HashSet<PathBuf>,
    pub batch_files: Vec<PathBuf>,
    watch: &'a Watch,
}

impl<'a> Session<'a> {
    pub fn open(pool: &'a LabelPool, options: &'a Options, watch: &'a Watch) -> Result<Self> {
        let table = pool.read(watch)?;
        let (rule, seed) = (pool.rule(&table)?, pool.setting.spec.seed.0);
        let mut plan = LabelPlan {
            format: FORMAT,
            pool_rows: table.len(),
            pool_fingerprint: table.fingerprint(),
            seed: seed.to_string(),
            walk: options.walk,
            tier: pool.tier(),
            label_columns: pool.label_columns(),
            right: pool.columns.truth.right.as_ref().map(ToString::to_string),
            awaits_fit: matches!(rule.combiner(), Combiner::Logistic(_)),
            rule,
            batches: Vec::new(),
        };
        let batch_files = options.folder.as_deref().map(batch::files_in).transpose()?.unwrap_or_default();
        if let Some(folder) = &options.folder {
            match LabelPlan::load(folder)? {
                Some(stored) => plan = stored.check_unchanged(&plan).in_file(folder).map(|()| stored)?,
                None if batch_files.is_empty() => {}
                None => {
                    return Err(Error::new(
                        "this folder has batches, but not the plan.json that they were drawn by",
                    )
                    .fix("restore plan.json, or choose another folder with --out")
                    .in_file(folder));
                }
            }
        }

        let scores = plan.rule.scores_at(&table.scores, plan.tier, |_| None);
        let ids = table.ids.as_deref().expect("a pool's ids are required");
        let units = one_of_each_cluster(&table, 0..table.len(), seed)
            .into_iter()
            .filter(|row| scores[*row].is_some())
            .collect_vec();
        if units.is_empty() {
            let cause = match plan.tier {
                Some(tier) => format!(
                    "at {tier} the policy holds every row whatever its score, or hands it to another tier"
                ),
                None => "no row has a score".into(),
            };
            return Err(Error::new(cause).in_file(pool.input.name()));
        }
        let fitting_labels = match plan.rule.combiner() {
            Combiner::Logistic(_) => (FITTING_LABELS_A_JUDGE * plan.rule.judges().len())
                .clamp(*FITTING_LABELS.start(), *FITTING_LABELS.end())
                .min(units.len().div_ceil(4)),
            _ => 0,
        };
        let shuffle =
            Shuffle::new(units.into_iter().map(|row| (row, ids[row])), seed, plan.walk.alpha, fitting_labels);
        let walk = Walk::new(&shuffle, &scores, &plan.rule, plan.walk);
        let (unanswered, begun) = Default::default();
        let mut session = Self {
            pool,
            options,
            table,
            plan,
            scores,
            walk,
            shuffle,
            fitting_labels,
            unanswered,
            begun,
            batch_files,
            watch,
        };
        session.read_batches()?;
        session.fit_if_ready()?;
        Ok(session)
    }

    fn read_batches(&mut self) -> Result<()> {
        let issued =
            self.plan.batches.iter().flat_map(|batch| batch.keys.split(' ')).filter_map(batch::id_of_key);
        let issued: hashbrown::HashSet<_> = issued.collect();
        let rows = self.table.ids.iter().flatten().copied().zip(0..);
        let asked: HashMap<_, _> = rows.filter(|(id, _)| issued.contains(id)).collect();
        self.unanswered = asked.values().map(|row| (*row, None)).collect();
        let truth = Truth { columns: self.plan.label_columns.clone(), ..self.pool.columns.truth.clone() };
        let (mut labelled_in, mut blanks) = (HashMap::new(), Vec::new());
        for path in &self.batch_files {
            for line in batch::read(path, &truth, &asked, self.watch)? {
                let Some(right) = line.right else {
                    blanks.push((line.row, path));
                    continue;
                };
                if self.table.truth[line.row].replace(right) == Some(!right) {
                    let other = labelled_in
                        .get(&line.row)
                        .map_or(self.pool.input.name(), |path: &&PathBuf| path.display().to_string());
                    return Err(Error::new(format!("this row has the opposite label in {other}"))
                        .fix("make the two agree, or move the outdated file away")
                        .at(line.place)
                        .in_file(path));
                }
                labelled_in.insert(line.row, path);
                self.begun.insert(path.clone());
            }
        }
        // Where a batch was copied before it was filled in, the copy is the one to finish.
        blanks.sort_by_key(|(_, path)| self.begun.contains(*path));
        self.unanswered.extend(blanks.into_iter().map(|(row, path)| (row, Some(path.clone()))));
        self.unanswered.retain(|row, _| self.table.truth[*row].is_none());
        Ok(())
    }

    /// How many of the rows set aside the fit needs labelled. It is more than planned while all are alike.
    fn fitting_rows_needed(&self) -> usize {
        let labels = self.shuffle.set_aside.iter().map_while(|row| self.table.truth[*row]).collect_vec();
        let first_unlike = labels.iter().position(|right| *right != labels[0]);
        let to_see_both = match first_unlike {
            Some(position) => position + 1,
            None if labels.len() < self.fitting_labels => 0,
            None => labels.len() + self.options.batch,
        };
        to_see_both.max(self.fitting_labels).min(self.shuffle.set_aside.len())
    }

    /// The fitting rows that have no label yet.
    pub fn fitting_rows_left(&self) -> Vec<usize> {
        let needed = if self.plan.awaits_fit { self.fitting_rows_needed() } else { 0 };
        self.shuffle.set_aside[..needed]
            .iter()
            .copied()
            .filter(|row| self.table.truth[*row].is_none())
            .collect()
    }

    /// The fitted rule goes into the plan, so that no later change to a fitting label can move it.
    pub fn fit_if_ready(&mut self) -> Result<()> {
        if !self.plan.awaits_fit || !self.fitting_rows_left().is_empty() {
            return Ok(());
        }
        let rows = self.shuffle.set_aside[..self.fitting_rows_needed()].iter();
        let rows = rows.filter_map(|row| Some((*row, self.table.truth[*row]?))).collect_vec();
        let judges = self.plan.rule.judges().to_vec();
        let fitted = Logistic::fit(&judges, &self.table.scores, &rows)?;
        (self.plan.rule, self.plan.awaits_fit) =
            (ScoringRule::new(judges, Combiner::Logistic(fitted))?, false);
        self.scores = self.plan.rule.scores(&self.table.scores);
        self.walk = Walk::new(&self.shuffle, &self.scores, &self.plan.rule, self.plan.walk);
        self.options.folder.iter().try_for_each(|folder| self.plan.save(folder))
    }

    pub fn labels_given(&self) -> usize {
        self.table.labelled().count()
    }

    /// The rows to label next, or why there are none.
    pub fn wanted(&mut self) -> Result<NextRows, Ending> {
        if let Some(ending) = (!self.plan.awaits_fit).then(|| self.walk.ending(&self.table.truth)).flatten() {
            return Err(ending);
        }
        let left =
            self.options.budget.map_or(usize::MAX, |budget| budget.saturating_sub(self.labels_given()));
        match left.min(self.options.batch) {
            0 => Err(Ending::BudgetSpent),
            count if self.plan.awaits_fit => Ok(NextRows {
                rows: self.fitting_rows_left().into_iter().take(count).collect(),
                ..NextRows::default()
            }),
            count => Ok(self.walk.next_rows(&self.table.truth, count)),
        }
    }

    pub fn text_of(&self, rows: &[usize]) -> Result<TextRows> {
        self.table.text_of(&self.pool.input, rows, self.watch)
    }

    /// Writes a new batch of these rows, with any labels that are known for them already.
    pub fn issue(&mut self, folder: &Path, rows: &[usize], text: &TextRows) -> Result<PathBuf> {
        let names = (self.plan.batches.len() + 1..).map(batch::file_name);
        let file = { names }
            .find(|name| folder.join(name).symlink_metadata().is_err())
            .expect("numbers do not run out");
        let keys =
            self.table.ids.iter().flat_map(|ids| rows.iter().map(|row| batch::key(ids[*row]))).join(" ");
        let labels = rows.iter().map(|row| self.table.truth[*row]).collect_vec();
        let (path, bytes) =
            (folder.join(&file), batch::to_csv(text, &self.table.used.id, &self.plan, &labels));
        // The plan goes first: a batch that it lists can be asked for again, and one that it lacks is refused.
        self.plan.batches.push(IssuedBatch { file, keys });
        self.plan.save(folder)?;
        batch::write(&path, &bytes)?;
        self.batch_files.push(path.clone());
        Ok(path)
    }
}
