//! The questions that follow a first calibration: sweeps,
//! and the protocol's learning update as a loop.

pub mod learn;
pub mod sweep;
