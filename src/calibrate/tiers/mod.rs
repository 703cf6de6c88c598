//! Thresholds for a policy's tiers.
//!
//! A [`ClaimPlan`](plan::ClaimPlan) fixes the claims, one pass over a [`Supply`](supply::Supply) of cases gathers
//! evidence, a [`Study`] certifies on it, and the proposal is then tried on fresh cases.

pub(crate) mod evidence;
mod measure;
pub(crate) mod plan;
pub(crate) mod real_rows;
mod study;
pub(crate) mod supply;
#[cfg(test)]
mod tests;
mod weights;

pub(crate) use study::Study;
