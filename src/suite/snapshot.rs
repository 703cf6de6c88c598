//! A scenario's behaviour as short, ordered text with reasons, and no timings or paths.

use crate::files::one_line;
use crate::protocol::name::listed;
use crate::protocol::*;
use crate::scenario::values::Millis;
use crate::sim::{Event, History, Played, Simulation, Summary, TaskId};
use itertools::Itertools;

/// Entries of the first run that are shown besides the scripted ones. The totals cover the rest.
const UNSCRIPTED_MAX: usize = 25;

/// A heading at the margin, and indented lines under it.
pub(super) struct SnapshotEntry {
    pub heading: String,
    pub lines: Vec<String>,
    pub task: Option<TaskId>,
    /// The last step that went the same way.
    through: u32,
    is_scripted: bool,
}

impl std::fmt::Display for SnapshotEntry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.task {
            Some(id) if self.through > id.step => write!(f, "steps {}-{}", id.step, self.through)?,
            Some(id) => write!(f, "step {}{}", id.step, if id.is_rerun { ", rerun" } else { "" })?,
            None => {}
        }
        writeln!(f, "{}", one_line(&self.heading))?;
        self.lines.iter().try_for_each(|line| writeln!(f, "  {}", one_line(line)))
    }
}

pub(super) fn entries(simulation: &Simulation, history: &History, summary: &Summary) -> Vec<SnapshotEntry> {
    let note =
        |heading: String, lines| SnapshotEntry { heading, lines, task: None, through: 0, is_scripted: false };
    let changes = history.events.iter().filter_map(|(at_ms, before, event)| match event {
        Event::Monitored { mii, state } => Some((
            *before,
            note(format!("at {}: M5 the monitor reads MII {mii}, so {state}", Millis(*at_ms)), vec![]),
        )),
        Event::Resumed => Some((*before, note(format!("at {}: M5 a human resumes", Millis(*at_ms)), vec![]))),
        _ => None,
    });
    let steps = history.tasks.iter().enumerate().map(|(before, played)| (before, step(simulation, played)));
    let in_order = changes.merge_by(steps, |change, step| change.0 <= step.0).map(|(_, entry)| entry);
    let repeats = |a: &SnapshotEntry, b: &SnapshotEntry| {
        a.task.zip(b.task).is_some_and(|(x, y)| !x.is_rerun && !y.is_rerun)
            && (&a.heading, &a.lines) == (&b.heading, &b.lines)
    };
    #[expect(clippy::result_large_err, reason = "this `Err` is how `coalesce` keeps both")]
    let joined = in_order.coalesce(|a, b| {
        if repeats(&a, &b) { Ok(SnapshotEntry { through: b.through, ..a }) } else { Err((a, b)) }
    });
    let mut unscripted = 0;
    let is_shown = |entry: &SnapshotEntry| {
        unscripted += usize::from(!entry.is_scripted);
        entry.is_scripted || unscripted <= UNSCRIPTED_MAX
    };
    let mut entries: Vec<_> = joined.filter(is_shown).collect();
    if unscripted > UNSCRIPTED_MAX || simulation.runs().end > 1 {
        entries.push(note(format!("totals of {} decisions", summary.decisions), totals(summary)));
    }
    entries
}

fn step(simulation: &Simulation, played: &Played) -> SnapshotEntry {
    let (id, seen, decision) = (played.task.id, &played.seen, &played.seen.decision);
    let scripted = simulation.world.scenario.step(id.step);
    let name =
        scripted.and_then(|step| step.name.as_ref()).map(|name| format!(": {name}")).unwrap_or_default();
    let mut lines = vec![crate::sim::headline(simulation.policy, &seen.case, decision)];
    lines.extend(played.explain(simulation).notes.iter().map(ToString::to_string));
    let integrity = decision.integrity.filter(|found| found.mii < Score::ONE);
    let facts = [
        (!played.task.faults.is_empty()).then(|| format!("faults {}", listed(played.task.faults))),
        integrity.map(|found| format!("MII {} ({})", found.mii, found.band)),
        decision
            .scoring
            .filter(|scoring| scoring.consensus != scoring.gi || !decision.is_approved())
            .map(|scoring| format!("consensus {}", scoring.consensus)),
        (!decision.flags.is_empty()).then(|| format!("flags {}", listed(decision.flags))),
        Some(format!("action {}", decision.action)),
        (!seen.recorded).then(|| "O3 not in the ledger".into()),
        seen.human.map(|verdict| format!("human {verdict}")),
        played
            .silence
            .filter(|silence| *silence != crate::sim::Silence::Absent)
            .map(|silence| format!("no review: {silence}")),
        seen.released.then(|| "released".into()),
        (!seen.channels.is_empty()).then(|| format!("sent to {}", listed(seen.channels))),
        (!played.missed.is_empty()).then(|| format!("missed {}", listed(played.missed))),
    ];
    lines.push(facts.into_iter().flatten().join("; "));
    SnapshotEntry { heading: name, lines, task: Some(id), through: id.step, is_scripted: scripted.is_some() }
}

fn totals(summary: &Summary) -> Vec<String> {
    let tiers = summary.tiers.iter().filter(|(_, tier)| tier.decisions > 0);
    let tiers = tiers.map(|(name, tier)| {
        format!(
            "{name}: {} decisions, {} approved, {} of them wrong",
            tier.decisions, tier.approved, tier.wrong_approved
        )
    });
    let outcomes = summary
        .outcomes
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(outcome, count)| format!("{outcome} {count}"));
    let reasons =
        summary.reasons.iter().map(|(reason, count)| format!("{} {reason}: {count}", reason.rule()));
    let reviews = format!(
        "reviewed {}, released {}, unanswered {}",
        summary.reviewed, summary.released_by_review, summary.unanswered
    );
    tiers
        .chain([format!("H2 {}", listed(outcomes))])
        .chain(reasons)
        .chain([reviews, format!("digest {}", summary.digest)])
        .collect()
}

pub(super) fn text(entries: &[SnapshotEntry]) -> String {
    entries.iter().join("")
}

/// One entry that is not as it was accepted.
pub(super) struct Mismatch {
    pub task: Option<TaskId>,
    /// Each line, marked `-` if it was accepted, `+` if it is new, and with a space if it is the same.
    pub lines: Vec<String>,
}

/// Where the text of a stored snapshot differs from these entries.
pub(super) fn mismatches(stored: &str, entries: &[SnapshotEntry]) -> Vec<Mismatch> {
    let lines = stored.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect_vec();
    let stored = lines.chunk_by(|_, next| next.starts_with(char::is_whitespace));
    let mut mismatches = Vec::new();
    for pair in stored.zip_longest(entries) {
        let (stored, entry) = pair.left_and_right();
        let now = entry.map(SnapshotEntry::to_string).unwrap_or_default();
        let (stored, now) = (stored.unwrap_or_default(), now.lines().map(str::trim_end).collect_vec());
        if stored != now {
            let diff = similar::TextDiff::from_slices(stored, &now);
            let lines = diff.iter_all_changes().map(|change| format!("{} {}", change.tag(), change.value()));
            mismatches.push(Mismatch { task: entry.and_then(|entry| entry.task), lines: lines.collect() });
        }
    }
    mismatches
}
