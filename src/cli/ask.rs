//! `dvasim ask`.

use super::Status;
use super::options::Global;
use super::output::{self, list, with_fields};
use crate::error::{Error, Result};
use crate::files::one_line;
use crate::protocol::name::listed;
use crate::protocol::*;
use crate::serve::broker::{Broker, Handled};
use crate::serve::{Ask, BrokerSettings, Standing};
use crate::trace::{self, channels::message};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    prompt: String,
    /// The task's kind [default: from the prompt]
    #[arg(long)]
    kind: Option<Kind>,
    /// The task's risk [default: from the prompt]
    #[arg(long)]
    risk: Option<Risk>,
    /// Ask for a tier
    #[arg(long)]
    tier: Option<Tier>,
    /// What to do with the answer [default: research]
    #[arg(long)]
    intent: Option<Intent>,
    /// The task's domain, such as finance
    #[arg(long)]
    domain: Option<String>,
    /// The scenario whose mocks answer [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
}

pub(super) fn run(args: Args, global: &Global) -> Result<Status> {
    let scenario = global.scenario(args.scenario.as_deref())?;
    let Args { prompt, kind, risk, tier, intent, domain, .. } = args;
    let ask = Ask {
        kind,
        risk,
        dva_tier: tier,
        intent,
        domain,
        ..Ask::new(prompt.try_into().map_err(Error::new)?)
    };
    let (broker, spec) = (Broker::new(&scenario, BrokerSettings::DEFAULT), ask.spec());
    let handled = broker.handle(&ask, &spec, Standing::START, 0);
    let json = with_fields(
        &broker.flow("memt_1".into(), &handled),
        serde_json::json!({"overrides": scenario.overrides()}),
    );
    global
        .show(&json, || [story(&broker, &handled), vec![output::overrides(&scenario.overrides())]].concat())
        .map(|()| Status::Fine)
}

fn story(broker: &Broker, handled: &Handled) -> Vec<String> {
    let Handled { task, decision, delivery, .. } = handled;
    let (case, risk) = (&task.case, task.case.origin.risk());
    let mut told = vec![format!(
        "\"{}\" is {} at {risk} risk.",
        one_line(case.prompt.unwrap_or_default()),
        listed(case.origin.kind())
    )];
    told.extend(decision.route.zip(decision.integrity).map(|(route, found)| {
        let reflected = if decision.flags.contains(Flag::Reflected) { " after a reflection" } else { "" };
        format!(
            "It goes to {}. The system's integrity is {:.3}{reflected}, on the {} path.",
            route.tier, found.mii, found.band
        )
    }));
    let outputs = trace::engines::outputs(broker.policy(), task, decision);
    let answers = outputs.iter().map(|output| {
        format!(
            "{} {}",
            output.engine,
            output.score.map_or(output.status.into(), |score| format!("{score:.3}"))
        )
    });
    told.extend(
        (!outputs.is_empty()).then(|| format!("The mock engines score the answer: {}.", listed(answers))),
    );
    told.extend(decision.scoring.map(|found| {
        format!(
            "Their consensus is {:.3}. After the sentinels GI is {:.3}, against a threshold of {}.",
            found.consensus, found.gi, found.threshold
        )
    }));
    let sent =
        delivery.reached.iter().map(|channel| format!("{channel}: {}", message(channel, decision, None)));
    let recorded = delivery.recorded.map_or("The ledger is off.", |written| {
        if written {
            "It is written to the mock ledger first."
        } else {
            "The ledger is down, so nothing goes out."
        }
    });
    vec![
        told.join("\n"),
        list(&format!("The decision is {}:", decision.outcome), broker.rules(handled)),
        if delivery.reached.is_empty() {
            format!("{recorded} No channel hears of it.")
        } else {
            list(&format!("{recorded} Then:"), sent)
        },
        format!("The hidden truth: the answer was {}.", if task.right { "right" } else { "wrong" }),
    ]
}
