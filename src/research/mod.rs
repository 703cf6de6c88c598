//! The questions that follow a first calibration: mocks fitted to data, paired comparisons, sweeps,
//! and the protocol's learning update as a loop.

pub(crate) mod compare;
pub(crate) mod fit;
pub(crate) mod learn;
pub(crate) mod sweep;
