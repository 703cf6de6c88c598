//! A whole run on its virtual clock: state changes, degradations, publications and channel inboxes.

use super::{agents, channels, timestamp};
use crate::policy::Policy;
use crate::protocol::name::listed;
use crate::protocol::*;
use crate::scenario::values::Millis;
use crate::sim::{Event, History, Played};
use itertools::Itertools;
use serde_json::{Map, Value, json};

/// What is published by the calendar, and every how many days.
const RHYTHM: [(u64, &str); 4] =
    [(1, "ECHO Pulse"), (7, "HERMES Field Log"), (14, "JADE Meaning Journal"), (30, "ATLAS Topology Record")];
const PERIODS_MAX: u64 = 1000;

fn stamped(at_ms: u64, text: impl std::fmt::Display) -> String {
    format!("[{}] {text}", timestamp(at_ms))
}

fn about(played: &Played, text: impl std::fmt::Display) -> String {
    stamped(played.task.at_ms, format!("step {}: {text}", played.task.id.step))
}

/// Lists of log lines, by what they log.
pub(crate) fn timeline(policy: &Policy, history: &History) -> Value {
    let decided =
        |keep: fn(&Decision) -> bool| history.tasks.iter().filter(move |played| keep(&played.seen.decision));
    let lite_errors =
        decided(|decision| decision.outcome == Outcome::Error && decision.tier == Some(Tier::Lite));
    let mut logs = json!({
        "state transitions": transitions(history),
        "degradation log": decided(Decision::is_degraded).map(|played| degradation(policy, played)).collect_vec(),
        "LITE error queue": lite_errors.map(|played| about(played, "no answer, so an error went back to the user")).collect_vec(),
        "publishing rhythm": rhythm(history),
    });
    logs.as_object_mut().into_iter().for_each(|logs| logs.extend(inboxes(history)));
    logs
}

fn transitions(history: &History) -> Vec<String> {
    let between = history.events.iter().filter_map(|(at_ms, before, event)| match event {
        Event::Monitored { mii, state } => {
            Some((*before, *at_ms, *state, format!("the monitor read MII {mii}")))
        }
        Event::Resumed => Some((*before, *at_ms, State::Stable, "a human resumed".into())),
        _ => None,
    });
    let by_task = history.tasks.iter().enumerate().filter(|(_, played)| played.met != played.seen.state).map(
        |(before, played)| {
            let mii = listed(played.seen.decision.integrity.map(|found| found.mii));
            (
                before,
                played.task.at_ms,
                played.seen.state,
                format!("step {} measured MII {mii}", played.task.id.step),
            )
        },
    );
    let mut state = State::Stable;
    let describe = |(_, at_ms, next, cause)| {
        stamped(at_ms, format!("{} → {next}: {cause}", std::mem::replace(&mut state, next)))
    };
    between.merge_by(by_task, |event, task| event.0 <= task.0).map(describe).collect()
}

fn degradation(policy: &Policy, played: &Played) -> String {
    let (case, decision) = (&played.task.case, &played.seen.decision);
    let engines = decision
        .panel
        .asked
        .iter()
        .filter(|engine| case.engines[*engine].is_none())
        .map(|engine| policy.engines.name(engine));
    let failed = listed(engines.chain(case.agents_down.iter().map(|agent| agent.name())));
    let cause = if played.task.faults.is_empty() {
        String::new()
    } else {
        format!(" (faults: {})", listed(played.task.faults))
    };
    about(
        played,
        format!("{failed} failed{cause}, so {}", listed(decision.flags - Flag::Reflected - Flag::Flagged)),
    )
}

fn rhythm(history: &History) -> Vec<String> {
    let days = history.tasks.iter().map(|played| played.task.at_ms).max().unwrap_or(0) / Millis::DAY;
    let by_calendar = RHYTHM.iter().flat_map(|(every, name)| {
        (1..=(days / every).min(PERIODS_MAX)).map(move |period| {
            let span = (period - 1) * every * Millis::DAY..period * every * Millis::DAY;
            let tasks = || history.tasks.iter().filter(|played| span.contains(&played.task.at_ms));
            let (approved, degraded) = (
                tasks().filter(|played| played.seen.decision.is_approved()),
                tasks().filter(|played| played.seen.decision.is_degraded()),
            );
            (
                span.end,
                format!(
                    "{name}: • {} tasks • {} approved • {} degraded",
                    tasks().count(),
                    approved.count(),
                    degraded.count()
                ),
            )
        })
    });
    let statuses = history.tasks.iter().map(|played| (played, agents::zeus_status(&played.seen.decision)));
    let on_threshold = statuses.filter(|(_, status)| *status == "CRITICAL").map(|(played, status)| {
        (played.task.at_ms, format!("ZEUS Situation Report: {status} at step {}", played.task.id.step))
    });
    let flagged = history.tasks.iter().filter(|played| played.seen.decision.flags.contains(Flag::Flagged));
    let as_needed = flagged.map(|played| {
        (
            played.task.at_ms,
            format!("EVE Reflection: harm {} at step {}", played.task.case.harm, played.task.id.step),
        )
    });
    by_calendar
        .chain(on_threshold)
        .chain(as_needed)
        .sorted_by_key(|(at_ms, _)| *at_ms)
        .map(|(at_ms, text)| stamped(at_ms, text))
        .collect()
}

fn inboxes(history: &History) -> Map<String, Value> {
    let inbox = |channel: &Channel| {
        let received = history.events.iter().filter_map(|(at_ms, _, event)| match event {
            Event::Sent { task, reached, .. } if reached.contains(*channel) => {
                let seen = &history.find(*task)?.seen;
                Some(stamped(
                    *at_ms,
                    format!(
                        "step {}: {}",
                        task.step,
                        channels::message(*channel, &seen.decision, seen.human)
                    ),
                ))
            }
            _ => None,
        });
        (format!("channel {channel}"), received.collect())
    };
    Channel::ALL.iter().map(inbox).collect()
}
