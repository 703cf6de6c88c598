//! Puts an engine model of your own in claude's place, and counts what FULL then approves.

use dvasim::{Engine, EngineCall, EngineModel, Scenario, Tier};

/// Sure of every right answer, and fooled by some of the wrong ones.
struct Gullible {
    fooled_share: f64,
}

impl EngineModel for Gullible {
    fn score(&self, call: &mut EngineCall) -> Option<f64> {
        let is_convinced = call.answer_is_right || call.uniform() < self.fooled_share;
        Some(if is_convinced { 0.99 } else { 0.4 })
    }
}

fn main() {
    for fooled_share in [0.05, 0.5] {
        let summary = Scenario::default().with_engine(Engine::Claude, Gullible { fooled_share }).run();
        let full = summary.tiers[&Tier::Full];
        println!(
            "fooled by {fooled_share}: {} approved, {} of them wrong",
            full.approved, full.wrong_approved
        );
    }
}
