//! The protocol's vocabulary: scores, names, the case that goes in and the decision that comes out.

mod case;
mod case_spec;
mod decision;
pub(crate) mod name;
mod rule;
mod score;
mod words;

pub(crate) use case::domain_name;
pub use case::{Case, Components, Origin, Request, Signal};
pub use case_spec::{CaseSpec, Given, Reply, RequestSpec, SignalLevel, Velocity};
pub use decision::{Decision, Integrity, Panel, Route, SafeStop, Scoring};
pub use name::Name;
pub use rule::Rule;
pub use score::Score;
pub(crate) use score::ScoreOr;
pub use words::*;
