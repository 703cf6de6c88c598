//! The simulator's curves, and the guarantee through the whole pipeline.

use super::Study;
use super::supply::{Simulated, Supply};
use crate::calibrate::Options;
use crate::calibrate::claim::Curve;
use crate::calibrate::known_truth::{DELTA, is_within_delta};
use crate::protocol::{Name, Score, Tier};
use crate::sim::Worlds;
use crate::{Scenario, Watch};
use rayon::prelude::*;

const STORMY: &str = r#"
    workload = { steps_per_run = 5, kinds = { CIVIC_POLICY = 1 }, risks = { LOW = 1 }, signal_rate = 0, tier_request_rate = 0, wrong_rate = 0.4, intents = { research = 1 }, tier_requests.CIVIC_POLICY.HIVE = 0 }
    mocks = { run_spread = 0.6, engines.claude.outage_rate = 0.4 }
    faults = [{ kind = "drift", amount = 0.8 }, { kind = "outage", on = ["openai", "echo"], probability = 0.2 }]
"#;

/// A tier's certified threshold, and its curve.
fn certify(scenario: &Scenario, tier: Tier, alpha: f64) -> (Option<Score>, Curve) {
    let options = Options { alphas: vec![(None, alpha)], ..Options::default() };
    let supply = Simulated::new(scenario, &Watch::default()).unwrap();
    let supplies = [&supply as &dyn Supply];
    let study = Study::new(&supplies, scenario.policy(), &options).unwrap();
    let passes = study.gather(&study.plan, scenario.policy(), Worlds::Main).unwrap();
    let scope = study.plan.slot(Some(tier)).unwrap();
    (
        study.claim(&passes, scope, DELTA).conclusion().threshold(),
        passes[0].all.scopes[scope].candidates.curve(),
    )
}

#[test]
fn the_guarantee_holds_through_the_pipeline_with_drift_and_outages() {
    let (trials, alpha, scenario) = (60, 0.3, Scenario::parse(STORMY).unwrap());
    let draw = |seed: u64, decisions: i64| {
        let sized = scenario.with_values([("seed", (seed as i64).into()), ("decisions", decisions.into())]);
        certify(&sized.unwrap(), Tier::Full, alpha)
    };
    let truth = draw(0, 1_000_000).1;
    let is_unsafe = |threshold: &Score| truth.at(*threshold).error_rate() > Some(alpha);
    assert!(is_unsafe(&Score::ZERO));
    let draws: Vec<_> = (1..=trials).into_par_iter().map(|seed| draw(seed, 16_000)).collect();
    let certified = draws.iter().filter_map(|(threshold, _)| *threshold);
    assert!(certified.clone().count() > 50);
    assert!(is_within_delta(certified.filter(is_unsafe).count(), trials));
    let naive = |(_, curve): &(_, Curve)| {
        curve.steps().iter().rfind(|step| step.passed.error_rate() <= Some(alpha)).map(|step| step.threshold)
    };
    assert!(!is_within_delta(draws.iter().filter_map(naive).filter(is_unsafe).count(), trials));
}

#[test]
fn the_one_pass_curve_is_what_a_run_at_each_threshold_approves() {
    let scenario =
        Scenario::default().with("decisions", "5000").unwrap().with("safe_stop.gi_floor", "0").unwrap();
    for tier in Tier::ALL {
        let curve = certify(&scenario, *tier, 0.1).1;
        for threshold in ["0.6", "0.94", "0.97", "0.9995"] {
            let plain =
                scenario.with(&format!("tiers.{tier}.threshold"), threshold).unwrap().run().tiers[tier];
            let passed = curve.at(threshold.parse().unwrap());
            assert_eq!(
                (passed.approved, passed.wrong),
                (plain.approved, plain.wrong_approved),
                "{tier} at {threshold}"
            );
        }
    }
}
