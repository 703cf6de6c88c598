//! How many labels each way of certifying a threshold needs.

fn main() {}
