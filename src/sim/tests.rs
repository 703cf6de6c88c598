//! What a draw may depend on.

use super::{History, Simulation, Task};
use crate::protocol::{Case, Engine};
use crate::{Policy, Scenario};

fn tasks<'a>(simulation: &'a Simulation<'a>) -> Vec<Task<'a>> {
    let histories = simulation.runs().map(|run| History::of(simulation, run));
    histories.flat_map(|history| history.tasks).map(|played| played.task).collect()
}

#[test]
fn a_fault_on_one_engine_leaves_every_other_actors_draws_alone() {
    let others = "{ kind = 'crash', on = ['openai', 'deepseek', 'agent.EVE'], probability = 0.2 }";
    let calm = Scenario::parse(&format!("faults = [{others}]")).unwrap();
    for kind in ["crash", "timeout", "slow", "rate_limit", "flapping", "drift", "overconfidence", "collusion"]
    {
        let text = format!("faults = [{{ kind = '{kind}', on = 'claude', probability = 0.5 }}, {others}]");
        let troubled = Scenario::parse(&text).unwrap();
        let (before, after) = (Simulation::of(&calm, 1000), Simulation::of(&troubled, 1000));
        let mut changed = 0;
        for (before, mut after) in tasks(&before).into_iter().zip(tasks(&after)) {
            changed += usize::from(before.case.engines != after.case.engines);
            after.case.engines[Engine::Claude] = before.case.engines[Engine::Claude];
            after.case.retries[Engine::Claude] = before.case.retries[Engine::Claude];
            assert_eq!(before.case, after.case, "{kind}");
            assert_eq!(
                (before.at_ms, before.right, before.review.verdict),
                (after.at_ms, after.right, after.review.verdict)
            );
        }
        assert!(changed > 20, "{kind} did nothing");
    }
}

#[test]
fn two_policies_meet_the_same_world() {
    let documented = Scenario::default();
    let hardened = documented.clone().with_policy(Policy::load("builtin:hardened").unwrap());
    let (a, b) = (Simulation::of(&documented, 2000), Simulation::of(&hardened, 2000));
    fn cases<'a>(simulation: &'a Simulation<'a>) -> Vec<Case<'a>> {
        tasks(simulation).iter().map(|task| task.case).collect()
    }
    assert_eq!(cases(&a), cases(&b));
}

/// A fault that can never strike sends every task down the general path.
#[test]
fn the_short_path_for_plain_tasks_changes_no_decision() {
    let plain = Scenario::parse("decisions = 20000").unwrap();
    let general =
        Scenario::parse("decisions = 20000\nfaults = [{ kind = 'crash', on = 'echo', probability = 0 }]")
            .unwrap();
    assert_eq!(plain.run(), general.run());
}

#[test]
fn the_mocks_fail_and_err_as_often_as_the_scenario_says() {
    let text = "workload.wrong_rate = 0.3\nmocks.engines.echo = { failure_rate = 0.1, outage_rate = 0 }\nmocks.agents.failure_rate = 1";
    let scenario = Scenario::parse(text).unwrap();
    let simulation = Simulation::of(&scenario, 20_000);
    let tasks = tasks(&simulation);
    let share = |holds: fn(&Task) -> bool| tasks.iter().filter(|task| holds(task)).count() as f64 / 20_000.0;
    assert!((share(|task| !task.right) - 0.3).abs() < 0.015);
    assert!((share(|task| task.case.engines[Engine::Echo].is_none()) - 0.1).abs() < 0.01);
    assert!((share(|task| task.case.signals.as_slice()[2] == 0) - 0.85).abs() < 0.01);
    assert_eq!(share(|task| task.case.agents_down.len() == 6), 1.0);
}
