//! Which columns of a table to read, and which were read.

use super::{Input, Right, Scale};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Which columns to read. Each is a name in any letter case or, if no column has that name, a JSONPath.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    /// Score columns or, in a long table, judges. There, none means every judge.
    pub scores: Vec<String>,
    /// None for 0..1, one for all the scores, or one for each.
    pub scales: Vec<Scale>,
    /// Where the labels are.
    pub truth: Truth,
    /// Where the ids are.
    pub id: Id,
    /// A column to break results down by.
    pub group: Option<String>,
    /// The column that names the independent unit, if rows are not independent.
    pub cluster: Option<String>,
    /// Set if the table has one row for each item and judge.
    pub long: Option<Long>,
}

/// Whether a table must have something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// It is an error if the table lacks it.
    Required,
    /// It is read if the table has it.
    Optional,
    /// It is not read.
    Ignored,
}

/// Where the labels are, which say whether each row's answer was right.
#[derive(Clone, Debug)]
pub struct Truth {
    /// With none, the one column that has a usual name. Several are raters, who vote.
    pub columns: Vec<String>,
    /// What counts as right, if not 1, true or yes.
    pub right: Option<Right>,
    /// Another table that holds those columns, joined by id.
    pub file: Option<Input>,
    /// That table's id columns, if they are not called what this table's are.
    pub file_id: Vec<String>,
    /// Required by default.
    pub need: Need,
}

impl Default for Truth {
    fn default() -> Self {
        Self { columns: Vec::new(), right: None, file: None, file_id: Vec::new(), need: Need::Required }
    }
}

/// Where the ids are. They show rows that repeat, and join labels from another table.
#[derive(Clone, Debug)]
pub struct Id {
    /// With none, the first column that has a usual name. Several make one id together.
    pub columns: Vec<String>,
    /// Optional by default. Where ids are required, no two rows may share one, even in a cluster.
    pub need: Need,
}

impl Default for Id {
    fn default() -> Self {
        Self { columns: Vec::new(), need: Need::Optional }
    }
}

/// The columns of a table with one row for each item and judge.
#[derive(Clone, Debug)]
pub struct Long {
    /// Names the item.
    pub id: String,
    /// Names the judge.
    pub judge: String,
    /// Holds the score that the judge gave the item.
    pub score: String,
}

/// The columns that a result rests on, as the table spells them. It displays as a sentence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UsedColumns {
    /// The score columns, or judges.
    pub scores: Vec<String>,
    /// The truth column, or the raters' columns.
    pub labels: Vec<String>,
    /// What counted as right, if not 1, true or yes.
    pub right: Option<Right>,
    /// The table that the labels were joined from.
    pub labels_file: Option<String>,
    /// That table's SHA-256.
    pub labels_sha256: Option<String>,
    /// The id columns.
    pub id: Vec<String>,
    /// The column of groups.
    pub group: Option<String>,
    /// The column of clusters.
    pub cluster: Option<String>,
}

impl UsedColumns {
    /// The truth column, or the raters' columns with commas between them.
    pub fn label_column(&self) -> Option<String> {
        (!self.labels.is_empty()).then(|| self.labels.join(","))
    }
}

pub(super) fn in_backticks<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).join(", ")
}

impl fmt::Display for UsedColumns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut truth = in_backticks(&self.labels);
        if self.labels.len() > 1 {
            truth.insert_str(0, "a vote of ");
        }
        truth.extend(self.labels_file.iter().map(|file| format!(" in {file}")));
        truth.extend(self.right.iter().map(|right| format!(" (right means {right})")));
        let parts = [
            ("scores", in_backticks(&self.scores)),
            ("labels", if self.labels.is_empty() { String::new() } else { truth }),
            ("ids", in_backticks(&self.id)),
            ("groups", in_backticks(&self.group)),
            ("clusters", in_backticks(&self.cluster)),
        ];
        let mut parts = parts
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(what, names)| format!("{what} from {names}"));
        write!(f, "We read {}.", parts.join("; "))
    }
}
