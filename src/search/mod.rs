//! What `explore` and `compare` both search with: the cases that a policy gives rise to, and a way to make
//! a case that was found as plain as it can be.

mod shrink;
mod space;

pub(crate) use shrink::{complexity, shrink};
pub(crate) use space::{answered_with, domain_settings, mishaps, origins, subsets};

use crate::pipeline::{self, RunState};
use crate::policy::Policy;
use crate::protocol::{Case, Decision};

/// The real rules, on a case that stands alone, as `dvasim decide` runs them.
pub(crate) fn decide(policy: &Policy, case: &Case) -> Decision {
    pipeline::decide(policy, case, &RunState::NONE)
}
