//! The options that state a guarantee, and how a table's rows bear on it.

use super::global::{Global, pair, probability};
use super::table_options::{Names, TableOptions, flat, names};
use crate::calibrate::{self, LowerIsBetter, ScoredTable};
use crate::error::Result;
use crate::protocol::Tier;
use crate::table::{Columns, Input};

#[derive(clap::Args)]
pub(super) struct Guarantee {
    /// The largest share of approved answers that may be wrong: A, or TIER=A; a score can have several
    /// [default: 0.05 for a score; 0.10, 0.07, 0.05 and 0.02 for LITE to HIVE]
    #[arg(long = "alpha", value_name = "A", value_delimiter = ',', value_parser = tier_alpha)]
    alphas: Vec<(Option<Tier>, f64)>,
    /// The chance that the guarantee fails, for all thresholds together; 0.05 is 95% confidence
    #[arg(long, value_name = "D", default_value_t = 0.05, value_parser = probability)]
    delta: f64,
}

fn tier_alpha(text: &str) -> Result<(Option<Tier>, f64), String> {
    let (tier, alpha) = if text.contains('=') {
        pair(text).map(|(tier, alpha)| (Some(tier), alpha))?
    } else {
        (None, text.into())
    };
    Ok((tier, probability(&alpha)?))
}

impl Guarantee {
    pub fn options(&self) -> calibrate::Options {
        calibrate::Options { alphas: self.alphas.clone(), delta: self.delta, ..Default::default() }
    }
}

#[derive(clap::Args)]
pub(super) struct Direction {
    /// A lower score means a better answer: in every score column, or only in those named after `=`
    #[arg(long, value_name = "COL", num_args = 0..=1, require_equals = true, value_parser = names)]
    lower_is_better: Option<Vec<Names>>,
}

impl Direction {
    pub fn given(&self) -> LowerIsBetter {
        match self.lower_is_better.as_deref() {
            Some([]) => LowerIsBetter::All,
            named => LowerIsBetter::Columns(flat(named.unwrap_or_default())),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "How the rows came about")]
pub(super) struct Sampling {
    /// Rows with the same value in this column, such as one prompt's, are not independent
    #[arg(long, value_name = "COL")]
    cluster: Option<String>,
    /// A column with each row's chance of having been labelled, if that was not the same for all
    #[arg(long, value_name = "COL")]
    label_chance: Option<String>,
    #[command(flatten)]
    direction: Direction,
}

impl Sampling {
    /// The table with its engines' columns, and then these others.
    pub fn table(
        &self,
        options: &TableOptions,
        input: Input,
        scores: &[String],
        global: &Global,
    ) -> Result<ScoredTable> {
        Ok(ScoredTable {
            input,
            columns: Columns { cluster: self.cluster.clone(), ..options.columns(scores, global)? },
            lower_is_better: self.direction.given(),
            map: None,
            cluster_max: None,
            label_chance: self.label_chance.clone(),
            setting: global.scenario(None)?,
        })
    }

    /// The options that were given, for a command to refuse those that it cannot use.
    pub fn given(&self) -> Vec<&'static str> {
        let flags = [
            ("--cluster", self.cluster.is_some()),
            ("--label-chance", self.label_chance.is_some()),
            ("--lower-is-better", self.direction.lower_is_better.is_some()),
        ];
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag)).collect()
    }
}
