//! Certifies a threshold for one judge's scores: `cargo run --example calibrate_table`.

use dvasim::calibrate::{Cases, Options, calibrate};
use dvasim::{JobResult, Watch, table::Input};

fn main() -> dvasim::Result<()> {
    let cases = Cases::of_score(Input::path("fixtures/scores.csv"), "judge_a");
    let options = Options { alphas: vec![(None, 0.05)], ..Options::default() };
    let calibration = calibrate(&cases, &options, &Watch::default())?;
    let found = &calibration.summaries()[0];
    match found.cutoff {
        Some(cutoff) => println!("Approve from {cutoff}: {} of {} rows.", found.approved, found.rows),
        None => println!("No threshold is certified: {}.", found.verdict),
    }
    calibration.save("calibration".as_ref(), false)
}
