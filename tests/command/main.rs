//! The command, run as its users run it. One binary, so that polars is linked once.

mod audit;
mod bad_input;
mod calibrate;
mod compare;
mod conform;
mod docs;
mod explore;
mod guarantee;
mod guard;
mod label;
mod ledger;
mod monitor;
mod own_engines;
mod research;
mod scenarios;
mod seeded;
mod serve;
mod server;
mod services;
mod simulate;
mod support;
mod tables;
