//! Which rows of a table count as evidence. Every choice here is seeded by content, never by row order.

use super::claim::{LabelPattern, LabelledShare, Unit, labels_follow_group};
use super::options::{LowerIsBetter, ScoredTable};
use super::result::Provenance;
use crate::certificate::{Judge, domains_of};
use crate::error::{Error, Result};
use crate::job::Watch;
use crate::replay::mapped_table;
use crate::table::{Key, Scale, Table};
use crate::words::{count, counted};
use itertools::Itertools;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const GROUPS_MAX: usize = 10_000;
/// In standard errors. A false alarm only costs labels, so it is set low.
const SIZE_BIAS_ERRORS: f64 = 2.0;

/// A table whose labelled rows, or clusters, are independent units.
pub(crate) struct SampledTable {
    pub name: String,
    pub table: Table,
    pub judges: Vec<Judge>,
    pub unit: Unit,
    pub seed: u64,
    /// What was done to the labels, for the list of assumptions.
    thinning: Option<String>,
}

pub(crate) struct Cluster {
    /// Seeded, and its own.
    pub draw: u64,
    size: u64,
    pub labelled: Vec<u32>,
}

impl SampledTable {
    pub fn read(given: &ScoredTable, watch: &Watch) -> Result<Self> {
        let mut columns = given.columns.clone();
        if let Some(chance) = &given.label_chance {
            if columns.long.is_some() {
                return Err(Error::new(
                    "--label-chance needs one row for each item, so it cannot go with --long",
                ));
            }
            if let [for_all] = columns.scales[..] {
                columns.scales = vec![for_all; columns.scores.len()];
            }
            columns.scales.resize(columns.scores.len() + 1, Scale::UNIT);
            columns.scores.push(chance.clone());
        }
        let mapped =
            given.map.as_ref().map(|map| mapped_table(&given.input, map, given.setting.policy(), watch));
        let table = Table::read(mapped.transpose()?.as_ref().unwrap_or(&given.input), &columns, watch)?;
        Self::new(given, table).map_err(|error| error.in_file(given.input.name()))
    }

    fn new(given: &ScoredTable, mut table: Table) -> Result<Self> {
        if table.labelled().next().is_none() {
            return Err(Error::new("no row has a label")
                .fix("`dvasim label` picks the rows that are worth labelling"));
        }
        if table.scores.iter().flatten().all(|score| score.is_nan()) {
            return Err(Error::new("every score is blank").fix("check that the right columns are named"));
        }
        if table.group.as_ref().is_some_and(|group| group.names.len() > GROUPS_MAX) {
            return Err(Error::new(format!("there are more groups than the limit of {GROUPS_MAX}")));
        }
        let chances = given.label_chance.as_ref().and_then(|_| {
            table.score_names.pop();
            table.used.scores.pop();
            table.scores.pop()
        });
        let mut this = Self::of_rows(given.input.name(), table, given.setting.spec.seed.0);
        this.judges = given.lower_is_better.judges(&this.table)?;
        this.unit = this.unit_with(given.cluster_max)?;
        if let Some((column, chances)) = given.label_chance.as_ref().zip(chances) {
            this.thin_labels(column, &chances)?;
        }
        Ok(this)
    }

    /// A table of independent rows, in which higher scores are better.
    pub fn of_rows(name: String, table: Table, seed: u64) -> Self {
        let judges = LowerIsBetter::unturned(&table);
        Self { name, table, judges, unit: Unit::Row, seed, thinning: None }
    }

    fn unit_with(&self, cluster_max: Option<u64>) -> Result<Unit> {
        let Some(cluster) = &self.table.cluster else {
            return match cluster_max {
                Some(_) => Err(Error::new("--cluster-max needs --cluster, to name the column of clusters")),
                None => Ok(Unit::Row),
            };
        };
        let sizes = sizes(cluster, 0..self.table.len());
        let largest = sizes.iter().position_max().unwrap_or(0);
        match cluster_max {
            Some(rows_max) if sizes[largest] > rows_max => Err(Error::new(format!(
                "cluster `{}` has {} rows, which is more than --cluster-max allows",
                cluster.names[largest], sizes[largest]
            ))),
            Some(rows_max) => Ok(Unit::of_runs(rows_max)),
            None => Ok(Unit::Cluster),
        }
    }

    /// Keeps each label with the chance that leaves every row as likely to have one as the least likely.
    fn thin_labels(&mut self, column: &str, chances: &[f64]) -> Result<()> {
        if let Some(row) = chances.iter().position(|chance| chance.is_nan() || *chance == 0.0) {
            return Err(Error::new("every row needs a chance above 0 of having been labelled")
                .at(format!("row {}, column `{column}`", row + 1)));
        }
        let (least, before) = (chances.iter().copied().fold(1.0, f64::min), self.table.labelled().count());
        let draws = self.row_hashes().into_iter().map(|row| self.draw("thinning", row)).collect_vec();
        for ((truth, chance), draw) in self.table.truth.iter_mut().zip(chances).zip(draws) {
            truth.take_if(|_| draw as f64 / u64::MAX as f64 > least / chance);
        }
        self.thinning = Some(format!(
            "Each row was labelled with the chance in `{column}`. To make an even sample, {} of the {} labels were kept, as if every row had had the least chance, {}.",
            count(self.table.labelled().count()),
            count(before),
            least
        ));
        Ok(())
    }

    /// A seeded draw that belongs to one unit and one purpose.
    pub fn draw(&self, purpose: &str, unit_hash: u64) -> u64 {
        xxh3_64_with_seed(&unit_hash.to_le_bytes(), xxh3_64_with_seed(purpose.as_bytes(), self.seed))
    }

    /// A hash of what the row holds.
    pub fn content(&self, row: usize) -> u64 {
        let table = &self.table;
        let scores = table.scores.iter().map(|column| column[row]);
        let words = (scores.map(|score| if score.is_nan() { u64::MAX } else { (score + 0.0).to_bits() }))
            .chain(table.ids.as_ref().map(|ids| ids[row]))
            .chain([&table.group, &table.cluster].into_iter().flatten().map(|key| key.of_row[row].into()));
        let truth = table.truth[row].map_or(2, u64::from);
        words.fold(truth, |hash, word| xxh3_64_with_seed(&word.to_le_bytes(), hash))
    }

    /// A different hash for each row: of its content, and of its number among equal rows. Content alone
    /// would give equal rows one fate.
    fn row_hashes(&self) -> Vec<u64> {
        let mut hashes: Vec<_> = (0..self.table.len()).into_par_iter().map(|row| self.content(row)).collect();
        let mut seen = hashbrown::HashMap::<u64, u64>::new();
        for hash in &mut hashes {
            let number = seen.entry(*hash).or_default();
            *number += 1;
            *hash = xxh3_64_with_seed(&number.to_le_bytes(), *hash);
        }
        hashes
    }

    /// For each row, whether it is set aside for fitting, as one unit in so many is.
    pub fn fitting_rows(&self, one_in: u64) -> Vec<bool> {
        self.unit_hashes().into_iter().map(|unit| self.draw("fitting", unit).is_multiple_of(one_in)).collect()
    }

    /// For each row, a hash of its independent unit: its cluster, or else its id, or else the row itself.
    fn unit_hashes(&self) -> Vec<u64> {
        match (&self.table.cluster, &self.table.ids) {
            (Some(cluster), _) => (0..self.table.len()).map(|row| cluster_hash(cluster, row)).collect(),
            (None, Some(ids)) => ids.clone(),
            (None, None) => self.row_hashes(),
        }
    }

    /// These rows by cluster, in an order that the table's own does not change.
    pub fn clusters(&self, rows: &[u32]) -> Vec<Cluster> {
        let Some(cluster) = &self.table.cluster else { return Vec::new() };
        let key = |&row: &u32| (cluster.of_row[row as usize], self.content(row as usize), row);
        let mut keyed = rows.iter().map(key).collect_vec();
        keyed.par_sort_unstable();
        let members = |keyed: &[(u32, u64, u32)]| {
            let rows = keyed.iter().map(|(.., row)| *row);
            Cluster {
                draw: self.draw("cluster", cluster_hash(cluster, keyed[0].2 as usize)),
                size: keyed.len() as u64,
                labelled: rows.filter(|row| self.table.truth[*row as usize].is_some()).collect(),
            }
        };
        keyed.chunk_by(|a, b| a.0 == b.0).map(members).collect()
    }

    /// At most one labelled row of each cluster among these rows. They are independent whatever the sizes.
    pub fn one_of_each_cluster(&self, rows: &[u32]) -> Vec<u32> {
        let clusters = self.clusters(rows);
        // Labels that were drawn row by row are likelier to reach a large cluster. Drawing among all of its
        // rows, and keeping the draw only if it has a label, gives every size the same chance again.
        let among_all_rows = labels_favour_large(&clusters);
        let draw = |cluster: &Cluster| {
            let among = if among_all_rows { cluster.size } else { cluster.labelled.len() as u64 };
            cluster.labelled.get(cluster.draw.checked_rem(among)? as usize).copied()
        };
        clusters.iter().filter_map(draw).collect()
    }

    /// Groups with thresholds of their own may be labelled at different rates.
    pub fn labelling(&self, per_domain: bool) -> LabelPattern {
        let clump = self.label_clump();
        let doubt = self.table.group.as_ref().filter(|_| !per_domain).and_then(|group| {
            let mut groups = vec![LabelledShare::default(); group.names.len()];
            for (place, truth) in group.of_row.iter().zip(&self.table.truth) {
                groups[*place as usize].rows += 1;
                groups[*place as usize].labels += u64::from(truth.is_some());
            }
            labels_follow_group(&group.names, &groups, clump)
        });
        LabelPattern { clump, doubt }
    }

    /// How many rows are labelled together, on average, or left unlabelled together if that is the rarer fate.
    fn label_clump(&self) -> f64 {
        let Some(cluster) = &self.table.cluster else { return 1.0 };
        let most_are_labelled = 2 * self.table.labelled().count() > self.table.len();
        let rarer = (0..self.table.len()).filter(|row| self.table.truth[*row].is_some() != most_are_labelled);
        let sizes = sizes(cluster, rarer);
        (sizes.iter().map(|size| size * size).sum::<u64>() as f64 / sizes.iter().sum::<u64>().max(1) as f64)
            .max(1.0)
    }

    /// These rows by group, in the order of the groups' names.
    pub fn by_group(&self, rows: &[u32]) -> Vec<Vec<u32>> {
        let Some(group) = &self.table.group else { return Vec::new() };
        let mut parts = vec![Vec::new(); group.names.len()];
        rows.iter().for_each(|row| parts[group.of_row[*row as usize] as usize].push(*row));
        parts
    }

    /// Each group's name as a policy knows it.
    pub fn domains(&self) -> Result<Vec<String>> {
        if self.table.group.is_none() {
            return Err(
                Error::new("--per-domain needs --group, to name the column of domains").in_file(&self.name)
            );
        }
        Ok(domains_of(&self.table))
    }

    pub fn provenance(&self) -> Provenance {
        let cluster = self.table.used.cluster.as_deref().unwrap_or_default();
        let independence = match self.unit {
            Unit::Row => "Rows are independent, and future cases are drawn as they were.".into(),
            Unit::Cluster => format!(
                "Rows with the same `{cluster}` form a cluster. Clusters are independent, and future ones are drawn as these were. The guarantee weights every cluster alike, whatever its size, as one row of each was tested."
            ),
            Unit::Run { rows_max } => format!(
                "Rows with the same `{cluster}` form a cluster. Clusters are independent, future ones are drawn as these were, and none ever has more than {rows_max} rows, as you stated."
            ),
        };
        let unlabelled = self.table.truth.iter().filter(|truth| truth.is_none()).count() as u64;
        let blanks = self.table.scores.iter().flatten().filter(|score| score.is_nan()).count();
        let about_blanks = (blanks > 0).then(|| {
            format!(
                "The table has {}. A blank is a judge that did not answer, and a row with no answer is never approved.",
                counted(blanks, "blank score")
            )
        });
        Provenance {
            name: self.name.clone(),
            sha256: self.table.sha256.clone(),
            seed: self.seed.to_string(),
            labelled: Some(self.table.len() as u64 - unlabelled),
            wrong: Some(self.table.labelled().filter(|(_, right)| !right).count() as u64),
            unlabelled,
            real_rows: None,
            columns: Some(self.table.used.clone()),
            assumptions: [independence]
                .into_iter()
                .chain(self.thinning.clone())
                .chain(about_blanks)
                .collect(),
            notes: self.table.notes.clone(),
        }
    }
}

/// Whether the clusters that have a label are larger than a random choice would be, by a lenient test.
fn labels_favour_large(clusters: &[Cluster]) -> bool {
    let log_size = |cluster: &Cluster| libm::log(cluster.size as f64);
    let with_label = clusters.iter().filter(|cluster| !cluster.labelled.is_empty());
    let (all, chosen) = (clusters.len() as f64, with_label.clone().count() as f64);
    if chosen == all || clusters.iter().map(|cluster| cluster.size).all_equal() {
        return false;
    }
    let mean = clusters.iter().map(log_size).sum::<f64>() / all;
    let variance =
        clusters.iter().map(|cluster| (log_size(cluster) - mean).powi(2)).sum::<f64>() / (all - 1.0);
    let excess = with_label.map(|cluster| log_size(cluster) - mean).sum::<f64>();
    excess > SIZE_BIAS_ERRORS * (variance * chosen * (1.0 - chosen / all)).sqrt()
}

fn cluster_hash(cluster: &Key, row: usize) -> u64 {
    crate::table::id_hash(&cluster.names[cluster.of_row[row] as usize].to_lowercase())
}

/// How many of these rows each cluster has.
fn sizes(cluster: &Key, rows: impl Iterator<Item = usize>) -> Vec<u64> {
    let mut sizes = vec![0; cluster.names.len()];
    rows.for_each(|row| sizes[cluster.of_row[row] as usize] += 1);
    sizes
}
