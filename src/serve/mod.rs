//! The broker's HTTP API from both sides: a deterministic stand-in, and probes for someone else's.

mod api;
mod books;
pub(crate) mod broker;
pub(crate) mod conform;
mod routes;
mod shapes;

pub(crate) use api::serve;
pub(crate) use shapes::{Ask, BrokerSettings, Standing};
