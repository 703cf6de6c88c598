//! The questions that follow a first calibration: mocks fitted to data, sweeps,
//! and the protocol's learning update as a loop.

pub(crate) mod fit;
pub(crate) mod learn;
pub mod sweep;
