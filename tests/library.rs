//! The light library, as a user with `default-features = false` has it.

use dvasim::{Engine, EngineCall, Scenario, Tier};
use std::path::Path;
use std::sync::{Arc, Mutex};

/// The snapshots hold digests, so this also pins what a seed produces, in debug and in release.
#[test]
fn every_scenario_holds_and_matches_its_snapshot_under_insta() {
    let files = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios"));
    let mut compared = 0;
    for path in files.into_iter().map(|entry| entry.unwrap().into_path()) {
        if path.extension().is_none_or(|extension| extension != "toml") {
            continue;
        }
        let scenario = Scenario::load(&path).unwrap();
        scenario.check().unwrap();
        if path.with_extension("snap").exists() {
            compared += 1;
            insta::with_settings!({snapshot_path => path.parent().unwrap(), prepend_module_to_snapshot => false}, {
                insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), scenario.snapshot());
            });
        }
    }
    assert!(compared > 20);
}

#[test]
fn a_failed_check_names_the_step_and_the_rule() {
    let text = "extends = 'builtin:quiet'\n[[steps]]\nname = 'sure'\nexpect.decision = 'ok'";
    let strict = Scenario::parse(text).unwrap().with("tiers.ONE.threshold", "0.995").unwrap();
    let message = strict.check().unwrap_err().to_string();
    assert!(message.contains("\"sure\" fails at run 1, step 1") && message.contains("G3 below_threshold"));
}

#[test]
fn a_plugged_in_engine_that_knows_the_truth_approves_nothing_wrong() {
    let oracle = |call: &mut EngineCall| Some(if call.answer_is_right { 1.0 } else { 0.0 });
    let scenario = Scenario::parse("decisions = 5000").unwrap();
    assert!(scenario.run().tiers[&Tier::Lite].wrong_approved > 0);
    let lite = scenario.with_engine(Engine::Deepseek, oracle).run().tiers[&Tier::Lite];
    assert!(lite.approved > 500 && lite.wrong_approved == 0);
}

#[test]
fn a_plugged_in_engine_draws_the_same_whatever_befalls_another() {
    let draws = |faults: &str| {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let model = move |call: &mut EngineCall| {
            let draw = call.uniform();
            log.lock().unwrap().extend((!call.is_retry).then_some((call.step, draw, call.shared_error)));
            Some(draw)
        };
        Scenario::parse(&format!("decisions = 200\n{faults}"))
            .unwrap()
            .with_engine(Engine::Echo, model)
            .run();
        seen.lock().unwrap().clone()
    };
    assert_eq!(draws("").len(), 200);
    assert_eq!(draws(""), draws("faults = [{ kind = 'crash', on = 'claude', probability = 0.5 }]"));
}
