//! Deterministic simulation of the Mobius DVA/MEMT protocol, which sends a request to several AI
//! engines, scores the result, and releases it or calls a human.
//!
//! A [`Scenario`] holds seeded mocks, a script, faults and a [`Policy`]. The same scenario always gives
//! the same result, so a snapshot of it guards a policy:
//!
//! ```
//! let scenario = dvasim::Scenario::parse(r#"
//!     extends = "builtin:quiet"
//!     [[steps]]
//!     case.engines = { openai = 0.92, claude = 0.93 }
//!     expect.reasons = ["below_threshold"]
//! "#)?;
//! scenario.check()?;
//! assert!(scenario.snapshot().contains("G3 below_threshold: GI 0.925"));
//! # Ok::<(), dvasim::Error>(())
//! ```
//!
//! Each command is a job here: a function that takes options and a [`Watch`], and returns a [`JobResult`].
//! The library never reads the environment, and prints nothing.
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | none | scenarios, `suite`, `compare`, `explore`, and CSV and JSON tables |
//! | `tables` | Parquet, Excel and polars frames |
//! | `reports` | `calibrate`, `label`, `monitor`, `fit`, `research`, `run`, `decide`, `merge`, `replay`, `export`, `keygen` |
//! | `http` | `serve` and `conform` |
//! | `cli` (the default) | the command |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod compare;
pub mod explore;
mod files;
mod job;
mod layers;
mod parallel;
mod policy;
mod scenario;
mod search;
mod sim;
mod stats;
pub mod suite;
pub mod table;
#[cfg(feature = "reports")]
mod trace;
mod words;

#[cfg(feature = "reports")]
pub mod calibrate;
#[cfg(feature = "reports")]
pub mod certificate;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "http")]
pub mod conform;
#[cfg(feature = "reports")]
pub mod decide;
#[cfg(feature = "reports")]
pub mod fit;
#[cfg(feature = "reports")]
pub mod keygen;
#[cfg(feature = "reports")]
pub mod label;
#[cfg(feature = "reports")]
pub mod merge;
#[cfg(feature = "reports")]
pub mod monitor;
#[cfg(feature = "reports")]
pub mod run;

#[cfg(feature = "reports")]
pub mod export;
#[cfg(feature = "reports")]
pub mod ledger;
#[cfg(feature = "reports")]
pub mod replay;
#[cfg(feature = "reports")]
pub mod report;
#[cfg(feature = "reports")]
pub mod research;
#[cfg(feature = "http")]
pub mod serve;

use dvasim_core::{error, life, pipeline, protocol};

pub use dvasim_core::life::{Life, Silence};
pub use dvasim_core::policy::Rulebook;
pub use error::{Error, ErrorKind, Result};
pub use files::Guard;
pub use job::{JobResult, ReportFiles, ToJsonText, Watch};
pub use pipeline::IntegrityEngine;
pub use policy::{Override, Policy};
pub use protocol::{
    Action, Band, Channel, Confidence, Decision, Drift, Engine, Flag, Integrity, Intent, Kind, Outcome,
    Panel, Reason, Risk, Route, Rule, SafeStop, Score, Scoring, State, StopAction, Tier, Trigger, Verdict,
};
pub use scenario::{EngineCall, EngineFailure, EngineModel, EngineReply, Overlay, Scenario};
pub use sim::{Summary, TaskId, TierSummary};

/// This release. The same version, scenario, policy and seed give the same bytes.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
