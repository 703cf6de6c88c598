//! `dvasim compare`.

use super::Status;
use super::options::Global;
use super::output::{list, with_fields, with_progress};
use crate::error::Result;
use crate::layers::Document;
use crate::protocol::name::listed;
use crate::report::numbers::{count, fixed};
use crate::report::{Sheet, row};
use crate::research::compare::{Difference, Metric, compare};
use crate::scenario::{self, Scenario};
use itertools::Itertools;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A policy or a scenario, such as builtin:default
    a: PathBuf,
    /// The policy or scenario to set against it
    b: PathBuf,
    /// The world in which policies are compared [default: the built-in scenario]
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// Exit 1 if B has more of these than A, beyond the interval: wrong_approvals (if none is named), reviews, latency_ms, engine_calls
    #[arg(long, value_name = "METRICS", num_args = 0..=1, require_equals = true, value_delimiter = ',', default_missing_value = "wrong_approvals")]
    fail_if_worse: Vec<Metric>,
}

fn side(path: &Path, args: &Args, global: &Global) -> Result<Scenario> {
    let is_policy = match path.exists() {
        true => Document::read(path).map(|document| {
            scenario::is_policy(&document) || document.table.keys().all(|key| key == "format")
        })?,
        false => !path.to_string_lossy().ends_with("quiet"),
    };
    if !is_policy {
        return global.scenario(Some(path));
    }
    let mut overlay = global.overlay();
    overlay.policies.push(path.into());
    Scenario::open(args.scenario.as_deref(), &overlay)
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    let (a, b) = (side(&args.a, args, global)?, side(&args.b, args, global)?);
    let found = with_progress(&a, None, || compare(&a, &b))?;
    let worse = found
        .metrics
        .iter()
        .filter(|(_, found)| found.interval.low > 0.0)
        .map(|(metric, _)| metric)
        .collect_vec();
    let json = with_fields(
        &found,
        serde_json::json!({"worse": worse, "overrides": {"a": a.overrides(), "b": b.overrides()}}),
    );
    global.show(&json, || {
        let line = |(metric, found): (Metric, &Difference)| {
            let (name, scale) = [
                ("Wrong approvals per 1,000", 1e3),
                ("Reviews per 1,000", 1e3),
                ("Latency, ms", 1.0),
                ("Engine calls per 1,000", 1e3),
            ][metric as usize];
            let signed = |value: f64| format!("{:+.2}", value * scale + 0.0);
            row![
                name,
                fixed(found.a * scale, 2),
                fixed(found.b * scale, 2),
                signed(found.difference),
                format!("{} to {}", signed(found.interval.low), signed(found.interval.high))
            ]
        };
        let head = [
            format!(
                "A is {} and B is {}, on the same {} tasks.",
                args.a.display(),
                args.b.display(),
                count(found.decisions)
            ),
            Sheet::new(&["", "A", "B", "B - A", "Paired 95% interval"], found.metrics.iter().map(line))
                .to_string(),
            format!("{} decisions flipped. B is worse in: {}.", count(found.flipped), listed(&worse)),
        ];
        let flips = found.flips.iter().map(|flip| {
            list(
                &format!("{} from {} to {}, such as:", count(flip.count), flip.from, flip.to),
                &flip.examples,
            )
        });
        head.into_iter()
            .chain(flips)
            .chain([list("Overrides in A:", a.overrides()), list("Overrides in B:", b.overrides())])
            .collect()
    })?;
    Ok(Status::fine_if(!args.fail_if_worse.iter().any(|metric| worse.contains(metric))))
}
