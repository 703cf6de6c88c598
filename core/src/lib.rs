//! The rules of the Mobius DVA/MEMT protocol, and the life of a decision.
//!
//! This crate has no files, threads, clock or randomness. The `dvasim` crate drives it from
//! simulations, tables, ledgers and HTTP requests.
//!
//! ```
//! use dvasim_core::life::{Effect, Life};
//! use dvasim_core::policy::Rulebook;
//!
//! let rules = Rulebook::default();
//! let decision = rules.decide(r#"{"request": {"kind": "GENERAL", "risk": "LOW", "intent": "notify"},
//!                                 "engines": {"openai": 0.99, "claude": 0.98}}"#)?;
//! let mut life = Life::begin(&rules, &decision);
//! assert_eq!(life.poll_effect(), Effect::Record);
//! life.handle_ledger(false);
//! assert!(decision.is_approved() && !life.is_released());
//! # Ok::<(), dvasim_core::error::Error>(())
//! ```

#![forbid(unsafe_code)]

pub mod error;
pub mod json;
pub mod life;
pub mod pipeline;
pub mod policy;
pub mod protocol;
