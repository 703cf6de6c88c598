//! Fits FULL's consensus weights and the dissent gap, on cases that the certificate never sees.

use super::plan::ClaimPlan;
use super::supply::Supply;
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::protocol::{Engine, Score, Tier};
use crate::sim::Worlds;
use itertools::Itertools;
use rayon::prelude::*;

const GAPS: [f64; 7] = [0.02, 0.05, 0.1, 0.2, 0.35, 0.6, 1.0];
const MOVES: [f64; 3] = [0.2, 0.1, 0.05];

/// Climbs from the policy's own values, moving weight between two engines or changing the gap.
pub(super) fn fit(supply: &dyn Supply, plan: &ClaimPlan, policy: &Policy) -> Result<Policy> {
    let slot = (plan.slot(Some(Tier::Full)))
        .ok_or_else(|| Error::new("--fit-weights fits FULL's weights, so it needs a scenario, or a table with at least three engines"))?;
    let only_full = plan.narrowed_to(slot);
    let alpha = only_full.scopes[0].alpha;
    // Approvals at several error rates up to alpha, which is steadier than those at alpha alone.
    let merit = |policy: &Policy| -> Result<u64> {
        let curve = supply.gather(&only_full, policy, Worlds::Fitting)?.all.scopes[0].candidates.curve();
        let approved = |rate: f64| {
            curve
                .steps()
                .iter()
                .map(|step| step.passed)
                .rfind(|passed| passed.wrong as f64 + 1.0 <= rate * passed.approved as f64)
        };
        Ok([0.7, 0.8, 0.9, 1.0]
            .iter()
            .filter_map(|share| approved(alpha * share))
            .map(|passed| passed.approved)
            .sum())
    };
    let mut best = (merit(policy)?, policy.clone());
    for amount in MOVES.map(Score::clamped) {
        loop {
            let tried: Vec<_> = neighbours(&best.1, amount)
                .into_par_iter()
                .map(|policy| Ok((merit(&policy)?, policy)))
                .collect::<Result<_>>()?;
            match tried.into_iter().max_by_key(|(merit, _)| *merit) {
                Some(better) if better.0 > best.0 => best = better,
                _ => break,
            }
        }
    }
    Ok(best.1)
}

fn neighbours(policy: &Policy, amount: Score) -> Vec<Policy> {
    let with_gap = |gap: f64| {
        let mut changed = policy.clone();
        changed.consensus.dissent_gap = Score::clamped(gap);
        changed
    };
    let with_move = |(from, to): (Engine, Engine)| {
        let (mut changed, moved) = (policy.clone(), amount.min(policy.consensus.weights[from]));
        let weights = &mut changed.consensus.weights;
        (weights[from], weights[to]) = (weights[from].minus(moved), weights[to].plus(moved));
        changed
    };
    let moves = policy
        .engines
        .iter()
        .cartesian_product(policy.engines.iter())
        .filter(|(from, to)| from != to)
        .map(with_move);
    GAPS.into_iter()
        .map(with_gap)
        .chain(moves)
        .filter(|changed| changed.consensus != policy.consensus)
        .collect()
}
