//! The protocol's vocabulary: scores, names, the case that goes in and the decision that comes out.

mod branchless;
mod case;
mod case_spec;
mod decision;
mod listed;
pub mod name;
mod rule;
mod score;
mod words;
mod written;

pub use branchless::{either, only_if, set_of};
pub use case::domain_name;
pub use case::{Case, Components, Origin, Request, Signal};
pub use case_spec::{Attempts, CaseSpec, Given, Reply, RequestSpec, SignalLevel, Velocity};
pub use decision::{Decision, Integrity, Panel, Route, SafeStop, Scoring};
pub use listed::{Engine, Kind, Listed, Names, same_name};
pub use name::Name;
pub use rule::Rule;
pub use score::Score;
pub use score::ScoreOr;
pub use words::*;
pub use written::{Named, Word};
