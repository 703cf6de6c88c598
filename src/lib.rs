#![allow(dead_code, unused_imports)]
mod calibrate;
mod ledger;
mod replay;
mod error;
mod files;
mod layers;
mod parallel;
mod pipeline;
mod policy;
mod protocol;
mod scenario;
mod sim;
mod stats;
mod table;
pub use error::{Error, Result};
pub use policy::Policy;
pub use scenario::Scenario;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
