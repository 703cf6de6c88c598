//! The command, run as its users run it. One binary, so that polars is linked once.

mod bad_input;
mod calibrate;
mod docs;
mod explore;
mod ledger;
mod research;
mod scenarios;
mod seeded;
mod serve;
mod server;
mod services;
mod simulate;
mod support;
