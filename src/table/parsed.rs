//! Turns a batch of cells into scores, labels, ids and keys, and joins those of successive batches.

use super::columns::in_backticks;
use super::key::KeyBuilder;
use super::request::is_same_name;
use super::right::{label, majority};
use super::scan::Scan;
use super::{Batch, Columns, Input, Need, Scale, Wanted, id_hash};
use crate::error::{Error, Result};
use itertools::Itertools;
use std::ops::Range;

/// Truth columns that are found without being named. pandas calls a doubled column `correct.1`.
pub(super) const USUAL_LABELS: [&str; 5] = ["correct", "label", "truth", "is_correct", "correct.1"];
/// Beside one of these, a column called `label` or `truth` is most likely the true class, not a verdict.
const PREDICTIONS: [&str; 5] = ["pred", "prediction", "predicted", "y_pred", "predicted_label"];
/// Id columns that are found without being named, first choice first.
pub(super) const USUAL_IDS: [&str; 16] = [
    "id",
    "_id",
    "uid",
    "uuid",
    "row_id",
    "record_id",
    "item_id",
    "sample_id",
    "example_id",
    "doc_id",
    "task_id",
    "request_id",
    "trace_id",
    "question_id",
    "qid",
    "prompt_id",
];
/// Stands for a row with no id. No id is known to hash to it.
pub(super) const NO_ID: u64 = 0;

/// The columns to ask a table for, and which of them is what.
pub(super) struct ColumnPlan<'a> {
    pub columns: &'a Columns,
    pub wanted: Vec<Wanted>,
    scores: Range<usize>,
    /// Sets of columns, of which a table may have one.
    truths: Vec<Range<usize>>,
    /// Sets of columns, of which the first that a table has is taken.
    ids: Vec<Range<usize>>,
    pub id_need: Need,
    /// Columns that are not read, but whose presence says something about the truth.
    signs: Range<usize>,
    group: Option<usize>,
    cluster: Option<usize>,
    judge: Option<usize>,
}

/// What some rows hold.
#[derive(Default)]
pub(super) struct ParsedRows {
    pub rows: usize,
    pub scores: Vec<Vec<f64>>,
    pub truth: Vec<Option<bool>>,
    /// Rows on which the raters were evenly split.
    pub ties: usize,
    /// Empty as long as no row has had an id column.
    pub ids: Vec<u64>,
    pub group: KeyBuilder,
    pub cluster: KeyBuilder,
    pub judge: KeyBuilder,
    pub truth_names: Vec<String>,
    pub id_names: Vec<String>,
    /// A truth column of the table's own, which a table of labels overrules.
    pub overruled_truth: Option<String>,
}

impl<'a> ColumnPlan<'a> {
    /// `likely_id` is tried before the usual names of an id.
    pub fn new(columns: &'a Columns, likely_id: &[String]) -> Result<Self> {
        let Columns { scores, truth, id, group, cluster, long, .. } = columns;
        check(columns)?;
        let mut wanted = Vec::new();
        let mut add = |more: Vec<Wanted>| {
            let start = wanted.len();
            wanted.extend(more);
            start..wanted.len()
        };
        let all =
            |names: &[String], want: fn(String) -> Wanted| names.iter().cloned().map(want).collect_vec();
        let is_taken =
            |name: &str| scores.iter().chain(group).chain(cluster).any(|taken| is_same_name(taken, name));

        let score_columns = long.as_ref().map_or(&scores[..], |long| std::slice::from_ref(&long.score));
        let scores = add(all(score_columns, Wanted::required));
        let truths = match &truth.columns[..] {
            _ if truth.need == Need::Ignored || truth.file.is_some() => Vec::new(),
            [] => USUAL_LABELS
                .iter()
                .filter(|name| !is_taken(name))
                .map(|name| add(vec![Wanted::guessed(name)]))
                .collect(),
            // In a long table a rater may be one of the judges.
            named if long.is_some() || truth.need == Need::Optional => {
                vec![add(all(named, Wanted::optional))]
            }
            named => vec![add(all(named, Wanted::required))],
        };
        let signs: &[&str] = match truth.need {
            Need::Ignored => &[],
            _ if truth.file.is_some() => &USUAL_LABELS,
            _ if truth.columns.is_empty() => &PREDICTIONS,
            _ => &[],
        };
        let signs =
            add(signs.iter().filter(|name| !is_taken(name)).map(|name| Wanted::guessed(name)).collect());
        let id_need = if long.is_some() || truth.file.is_some() { Need::Required } else { id.need };
        let ids = match long.as_ref().map_or(&id.columns[..], |long| std::slice::from_ref(&long.id)) {
            _ if id_need == Need::Ignored => Vec::new(),
            [] => {
                let likely = (!likely_id.is_empty()).then(|| add(all(likely_id, Wanted::optional)));
                likely.into_iter().chain(USUAL_IDS.map(|name| add(vec![Wanted::optional(name)]))).collect()
            }
            named => vec![add(all(named, Wanted::required))],
        };
        let mut one = |name: Option<&String>| name.map(|name| add(vec![Wanted::required(name)]).start);
        let (group, cluster) = (one(group.as_ref()), one(cluster.as_ref()));
        let judge = one(long.as_ref().map(|long| &long.judge));
        Ok(Self { columns, wanted, scores, truths, ids, id_need, signs, group, cluster, judge })
    }

    pub fn scan<'s>(&'s self, input: &'s Input) -> Scan<'s> {
        Scan::new(input, &self.wanted)
    }

    pub fn scale(&self, score: usize) -> Scale {
        let scales = &self.columns.scales;
        scales.get(score).or(scales.first()).copied().unwrap_or_default()
    }

    pub fn read(&self, batch: &Batch) -> Result<ParsedRows> {
        let mut parsed = ParsedRows { rows: batch.len(), ..ParsedRows::default() };
        parsed.scores = match self.judge {
            Some(judge) => vec![self.long_values(batch, judge)?],
            None => {
                let read = |(index, column)| {
                    let scale = self.scale(index);
                    batch.read(column, |cell| cell.score(scale))
                };
                self.scores.clone().enumerate().map(read).try_collect()?
            }
        };
        self.read_truth(batch, &mut parsed)?;
        self.read_ids(batch, &mut parsed)?;
        if let Some(column) = self.group {
            batch.read(column, |cell| cell.name().map(|name| parsed.group.push(&name)))?;
        }
        if let Some(column) = self.cluster {
            batch.read(column, |cell| cell.cluster().map(|name| parsed.cluster.push(&name)))?;
        }
        if let Some(column) = self.judge {
            batch.read(column, |cell| cell.name().map(|name| parsed.judge.push(&name)))?;
        }
        Ok(parsed)
    }

    /// In a long table a row's value is a judge's score, a rater's vote of 1 or 0, or of no interest.
    fn long_values(&self, batch: &Batch, judge: usize) -> Result<Vec<f64>> {
        let Columns { scores: judges, truth, .. } = self.columns;
        let mut names = batch.read(judge, |cell| cell.name())?.into_iter();
        batch.read(self.scores.start, |cell| {
            let name = names.next().unwrap_or_default();
            if truth.columns.iter().any(|rater| is_same_name(rater, &name)) {
                return Ok(label(cell, truth.right.as_ref())?.map_or(f64::NAN, f64::from));
            }
            match judges.iter().position(|judge| is_same_name(judge, &name)) {
                None if !judges.is_empty() => Ok(f64::NAN),
                index => cell.score(self.scale(index.unwrap_or(0))),
            }
        })
    }

    fn read_truth(&self, batch: &Batch, parsed: &mut ParsedRows) -> Result<()> {
        let present =
            self.truths.iter().filter(|set| (*set).clone().any(|column| batch.has(column))).collect_vec();
        let raters = present.iter().flat_map(|set| (*set).clone()).collect_vec();
        parsed.truth_names = raters.iter().map(|column| batch.name(*column).into()).collect();
        if present.len() > 1 {
            return Err(ambiguous_truth(&parsed.truth_names).in_file(batch.file()));
        }
        let sign = self.signs.clone().find(|column| batch.has(*column)).map(|column| batch.name(column));
        match (sign, &parsed.truth_names[..]) {
            (Some(own), _) if self.columns.truth.file.is_some() => parsed.overruled_truth = Some(own.into()),
            (Some(prediction), [name]) if !name.to_lowercase().contains("correct") => {
                let cause = format!(
                    "beside `{prediction}`, the column `{name}` may hold the true class, and not whether the answer was right"
                );
                let fix = format!(
                    "name a column that says whether the answer was right with --label, or confirm with --label {name}"
                );
                return Err(Error::new(cause).fix(fix).in_file(batch.file()));
            }
            _ => {}
        }
        let right = self.columns.truth.right.as_ref();
        let mut votes: Vec<_> =
            raters.iter().map(|column| batch.read(*column, |cell| label(cell, right))).try_collect()?;
        parsed.truth = match votes.len() {
            0 => vec![None; batch.len()],
            1 => votes.remove(0),
            _ => (0..batch.len())
                .map(|row| majority(votes.iter().map(|rater| rater[row]), &mut parsed.ties))
                .collect(),
        };
        Ok(())
    }

    fn read_ids(&self, batch: &Batch, parsed: &mut ParsedRows) -> Result<()> {
        let Some(set) = self.ids.iter().find(|set| (*set).clone().all(|column| batch.has(column))) else {
            return Ok(());
        };
        parsed.id_names = set.clone().map(|column| batch.name(column).into()).collect();
        for column in set.clone() {
            parsed.ids = batch.read(column, |cell| match cell.id()? {
                None if self.id_need == Need::Required => Err(blank_id()),
                id => Ok(id.unwrap_or(NO_ID)),
            })?;
        }
        if set.len() > 1 {
            let id = |row| id_hash(&joint_id(set.clone().map(|column| batch.cell(column, row).text())));
            parsed.ids = (0..batch.len()).map(id).collect();
        }
        Ok(())
    }
}

pub(super) fn blank_id() -> Error {
    Error::new("the row has no id").fix("give every row an id, or name another column with --id")
}

/// The id that one or more columns make together.
pub(super) fn joint_id(parts: impl Iterator<Item = impl AsRef<str>>) -> String {
    parts.map(|part| super::cell::without_zero_fraction(part.as_ref().trim()).to_owned()).join("/")
}

fn check(columns: &Columns) -> Result<()> {
    let Columns { scores, scales, truth, .. } = columns;
    if scales.len() > 1 && scales.len() != scores.len() {
        return Err(Error::new(format!(
            "there are {} scales for {} score columns",
            scales.len(),
            scores.len()
        ))
        .fix("give one scale for all of them, or one for each"));
    }
    let raters = if truth.file.is_none() { &truth.columns[..] } else { &[] };
    if let Some(name) = scores.iter().find(|score| raters.iter().any(|rater| is_same_name(rater, score))) {
        return Err(Error::new(format!("column `{name}` cannot be both a score and the truth")));
    }
    match truth.columns.iter().duplicates_by(|name| name.to_lowercase()).next() {
        Some(name) => {
            Err(Error::new(format!("the truth column `{name}` is named twice, so it would vote twice")))
        }
        None => Ok(()),
    }
}

fn ambiguous_truth(names: &[String]) -> Error {
    Error::new(format!("more than one column could hold the truth: {}", in_backticks(names)))
        .fix("name the right one with --label")
}

impl ParsedRows {
    pub fn append(&mut self, next: Self) -> Result<()> {
        if !agree(&mut self.truth_names, &next.truth_names) {
            return Err(ambiguous_truth(&[&self.truth_names[..], &next.truth_names].concat()));
        }
        if !agree(&mut self.id_names, &next.id_names) {
            let (before, after) = (in_backticks(&self.id_names), in_backticks(&next.id_names));
            return Err(Error::new(format!("some rows have their id in {before}, and others in {after}"))
                .fix("name the right one with --id"));
        }
        self.scores.resize(next.scores.len(), Vec::new());
        self.scores.iter_mut().zip(&next.scores).for_each(|(all, more)| all.extend_from_slice(more));
        self.truth.extend_from_slice(&next.truth);
        if !self.id_names.is_empty() {
            self.ids.resize(self.rows, NO_ID);
            self.ids.extend_from_slice(&next.ids);
            self.ids.resize(self.rows + next.rows, NO_ID);
        }
        self.group.append(next.group);
        self.cluster.append(next.cluster);
        self.judge.append(next.judge);
        self.rows += next.rows;
        self.ties += next.ties;
        self.overruled_truth = self.overruled_truth.take().or(next.overruled_truth);
        Ok(())
    }
}

/// Whether later rows found the same columns as earlier ones, if both found any.
fn agree(earlier: &mut Vec<String>, later: &[String]) -> bool {
    if earlier.is_empty() {
        earlier.extend_from_slice(later);
    }
    earlier.iter().zip(later).all(|(a, b)| is_same_name(a, b))
}
