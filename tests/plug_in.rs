//! An engine model of the user's own, inside a simulation.

use dvasim::{Engine, EngineCall, EngineFailure, EngineReply, Scenario, Tier};
use rand::RngExt;
use std::time::Duration;

const QUIET: &str = "extends = 'builtin:quiet'\n[[steps]]\ncase.request.prompt = 'What is love?'";

fn with_openai(model: impl Fn(&mut EngineCall) -> EngineReply + Send + Sync + 'static) -> Scenario {
    Scenario::parse(QUIET).unwrap().with_engine(Engine::Openai, model)
}

#[test]
fn a_model_sees_the_task_and_sets_its_latency() {
    let scenario = with_openai(|call| {
        assert_eq!((call.id.text().as_str(), call.prompt), ("r1-s1", Some("What is love?")));
        EngineReply::scored(call.rng().random_range(0.98..1.0)).after(Duration::from_secs(7))
    });
    let summary = scenario.run();
    assert_eq!((summary.tiers[&Tier::One].approved, summary.mean_latency_ms), (1, 7000));
}

#[test]
fn a_models_failure_shows_by_its_kind_and_a_late_answer_is_none() {
    let limited = with_openai(|_| EngineReply::failed(EngineFailure::RateLimit)).snapshot();
    assert!(limited.contains("openai failed") && limited.contains("faults rate_limit"), "{limited}");
    assert_eq!(with_openai(|_| EngineReply::failed(EngineFailure::Timeout)).run().mean_latency_ms, 30_000);
    let late = with_openai(|_| EngineReply::scored(1.0).after(Duration::from_secs(31)));
    assert!(late.snapshot().contains("openai failed"));
}

#[test]
fn a_model_can_stand_in_for_an_engine_of_the_policys_own() {
    let scenario =
        Scenario::parse("decisions = 2000\npolicy.engines = ['phi', 'llama', 'qwen', 'mistral']").unwrap();
    assert!(scenario.run().tiers[&Tier::Lite].wrong_approved > 0);
    let phi = scenario.policy().engines.parse("phi").unwrap();
    let oracle = |call: &mut EngineCall| Some(f64::from(call.answer_is_right));
    assert_eq!(scenario.with_engine(phi, oracle).run().tiers[&Tier::Lite].wrong_approved, 0);
}
