//! The options that state a guarantee.

use super::global::{pair, probability};
use crate::calibrate;
use crate::protocol::Tier;
use itertools::Itertools;

#[derive(clap::Args)]
pub(super) struct Guarantee {
    /// The highest error rate among auto-approved decisions: A for every tier, or TIER=A
    /// [default: 0.10, 0.07, 0.05 and 0.02 for LITE to HIVE; 0.05 for one score]
    #[arg(long = "alpha", value_name = "A", value_delimiter = ',', value_parser = tier_alpha)]
    alphas: Vec<(Option<Tier>, f64)>,
    /// The chance that the guarantee fails, for all thresholds together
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
        // A tier's own alpha wins over one for all, in whichever order they were given.
        let alphas = self.alphas.iter().copied().sorted_by_key(|(tier, _)| tier.is_some()).collect();
        calibrate::Options { alphas, delta: self.delta, ..Default::default() }
    }
}
