//! Tells a case in one sentence: "A request in domain hr with GI 0.93 was reviewed, and is now approved."

use super::edits::Difference;
use super::judge::{Handling, Ruling, TaskStart};
use super::witness::Witness;
use crate::protocol::name::listed;
use crate::protocol::*;
use itertools::Itertools;

pub(super) fn sentence(difference: &Difference, Witness { task, case, .. }: &Witness) -> String {
    let rulings = difference.rulings(task, case);
    let facts = [scores(difference, case, &rulings), mishaps(case)].concat();
    let with = if facts.is_empty() { String::new() } else { format!(" with {}", with_and(&facts)) };
    let subject = format!("{}{with}", subject(difference, task.start, case));
    match rulings.map(|ruling| ruling.map(|ruling| ruling.handling)) {
        [Some(a), Some(b)] if a.outcome == b.outcome => {
            format!("{subject} is still {}, but {}.", fate(a.outcome), other_change(difference, &a, &b))
        }
        handlings => {
            let [before, now] = handlings.map(|handling| {
                handling.map_or("rejected as an unknown kind", |handling| fate(handling.outcome))
            });
            format!("{subject} was {before}, and is now {now}.")
        }
    }
}

/// What a decision means for the task.
pub(super) fn fate(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Ok => "approved",
        Outcome::NeedsHumanReview => "reviewed",
        Outcome::SafeStop => "stopped",
        Outcome::Blocked => "blocked",
        Outcome::Error => "dropped with an error",
        Outcome::Halted => "halted",
        Outcome::Refused => "refused",
    }
}

fn with_and(parts: &[String]) -> String {
    match parts {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => parts.concat(),
    }
}

/// What is as plain as it can be goes unsaid: the first kind, low risk, and an answer for the asker alone.
fn subject(difference: &Difference, start: TaskStart, case: &Case) -> String {
    let (prompt, kind, risk, tier, intent) = match start {
        TaskStart::Signal(Signal { severity, confidence }) => {
            return format!("A signal of {severity} severity and {confidence} confidence");
        }
        TaskStart::Request { prompt, kind, risk, tier, intent } => (prompt, kind, risk, tier, intent),
    };
    let b = difference.policies()[1];
    let plain_kind = b.kinds.name(Kind::General);
    let risk = risk.filter(|risk| prompt.is_some() || *risk != Risk::Low);
    let parts = [
        Some(risk.map_or("A request".into(), |risk| format!("A {risk}-risk request"))),
        kind.filter(|kind| prompt.is_some() || *kind != plain_kind).map(|kind| format!("of kind {kind}")),
        (intent != Intent::Research).then(|| format!("to {intent}")),
        tier.map(|tier| format!("for tier {tier}")),
        case.domain.map(|domain| format!("in domain {domain}")),
        prompt.map(|prompt| format!("that says \"{prompt}\"")),
    ];
    parts.into_iter().flatten().join(" ")
}

fn scores(difference: &Difference, case: &Case, rulings: &[Option<Ruling>; 2]) -> Vec<String> {
    let name = |seat: Engine| difference.seating.name(seat);
    let asked = rulings.iter().flatten().flat_map(|ruling| ruling.handling.asked).sorted().dedup();
    let (answered, failed): (Vec<Engine>, Vec<Engine>) =
        asked.partition(|seat| case.engines[*seat].is_some());
    let mut facts = Vec::new();
    for seat in failed {
        let how = if case.retries[seat].is_some() { "answering only on a retry" } else { "down" };
        facts.push(format!("{} {how}", name(seat)));
    }
    let given = answered.iter().filter_map(|seat| Some((name(*seat), case.engines[*seat]?)));
    if !given.clone().map(|(_, score)| score).all_equal() {
        facts.push(format!("scores ({})", listed(given.map(|(name, score)| format!("{name} {score}")))));
    }
    match rulings.iter().flatten().filter_map(|ruling| ruling.gi).dedup().collect_vec()[..] {
        [gi] if gi < Score::ONE => facts.push(format!("GI {gi}")),
        [before, now] => facts.push(format!("GI {before} (now {now})")),
        _ => {}
    }
    facts
}

fn mishaps(case: &Case) -> Vec<String> {
    let neutral = &Case::NEUTRAL;
    let integrity = |components: &Components| match components.values().all_equal_value() {
        Ok(score) => score.to_string(),
        Err(_) => {
            let low = components.iter().filter(|(_, score)| **score < Score::ONE);
            format!("({})", listed(low.map(|(component, score)| format!("{component} {score}"))))
        }
    };
    let usual_confidence = match case.origin {
        Origin::Signal(signal) => signal.confidence,
        Origin::Request(_) => neutral.confidence,
    };
    let points: u8 = case.signals.values().sum();
    let facts = [
        (points > 0).then(|| format!("agents' signals that sum to {points}")),
        (case.confidence != usual_confidence).then(|| format!("{} confidence", case.confidence)),
        (case.harm > Score::ZERO).then(|| format!("harm {}", case.harm)),
        (case.velocity > 0.0).then(|| format!("velocity {}", case.velocity)),
        (!case.patch).then(|| "no patch".into()),
        (case.mii != neutral.mii).then(|| format!("integrity (MII) {}", integrity(&case.mii))),
        (case.mii_after_reflection != case.mii)
            .then(|| format!("integrity {} if it is measured again", integrity(&case.mii_after_reflection))),
    ];
    let agents = case.agents_down.iter().map(|agent| format!("agent {agent} down"));
    let alerts = case.alerts.iter().map(|alert| format!("the alert {alert}"));
    agents.chain(alerts).chain(facts.into_iter().flatten()).collect()
}

/// The weightiest way in which two handlings with the same outcome differ.
fn other_change(difference: &Difference, a: &Handling, b: &Handling) -> String {
    let engines =
        |seats: &mut dyn Iterator<Item = Engine>| listed(seats.map(|seat| difference.seating.name(seat)));
    let facets = |handling: &Handling| {
        let switch = |is_on: bool| if is_on { "yes" } else { "no" }.to_owned();
        [
            ("whether the ledger records it", switch(handling.keeps_ledger)),
            ("whether a human is told", switch(handling.notifies)),
            ("its tier", listed(handling.tier)),
            ("where it goes once released", listed(handling.destinations)),
            ("its list of reasons", listed(handling.reasons)),
            (
                "its safe-stop",
                listed(handling.safe_stop.map(|stop| format!("{} ({})", stop.trigger, stop.action))),
            ),
            ("its action", handling.action.to_string()),
            ("its integrity band", listed(handling.band)),
            ("its list of flags", listed(handling.flags)),
            ("who is asked", engines(&mut handling.asked.iter())),
            ("who dissents", engines(&mut handling.dissenters.iter())),
            ("its primary engine", engines(&mut handling.primary.into_iter())),
        ]
    };
    let changed = facets(a).into_iter().zip(facets(b)).find(|(before, now)| before != now);
    changed.map_or("it is handled differently".into(), |((what, before), (_, now))| {
        format!("{what} changes from `{before}` to `{now}`")
    })
}
