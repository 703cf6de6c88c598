//! One prompt through the whole flow, with no server.

use super::broker::{Broker, Handled};
use super::replies::{Flow, Standing};
use super::requests::Envelope;
use crate::error::{Error, Result};
use crate::files::one_line;
use crate::job::{JobResult, Watch};
use crate::policy::Override;
use crate::protocol::name::listed;
use crate::protocol::*;
use crate::scenario::Scenario;
use crate::trace::{self, channels::message};
use crate::words::{self, list};
use std::path::PathBuf;

/// What to ask.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The request's text.
    pub prompt: String,
    /// Its kind. If there is none, the prompt is classified.
    pub kind: Option<String>,
    /// Its risk. If there is none, the prompt is classified.
    pub risk: Option<Risk>,
    /// The tier to ask for.
    pub tier: Option<Tier>,
    /// What to do with the answer. The default is research.
    pub intent: Option<Intent>,
    /// Its domain, such as `finance`.
    pub domain: Option<String>,
}

/// What happened to a prompt. It serialises as the reply of `POST /v1/flow`.
#[derive(serde::Serialize)]
pub struct Asked {
    #[serde(flatten)]
    flow: Flow,
    /// Where the policy departs from the documented protocol.
    pub overrides: Vec<Override>,
    /// The decision.
    #[serde(skip)]
    pub decision: Decision,
    #[serde(skip)]
    story: Vec<String>,
    #[serde(skip)]
    inputs: Vec<PathBuf>,
}

/// Decides one prompt with the scenario's mocks, as its server would.
pub fn ask(scenario: &Scenario, options: &Options, watch: &Watch) -> Result<Asked> {
    watch.check()?;
    let envelope = Envelope {
        prompt: options.prompt.clone().try_into().map_err(Error::new)?,
        kind: options.kind.as_deref().map(str::parse).transpose()?,
        risk: options.risk,
        dva_tier: options.tier,
        intent: options.intent,
        domain: options.domain.clone(),
        ..Envelope::default()
    };
    let (broker, spec) =
        (Broker::new(scenario, scenario.policy().engines.set()), envelope.spec(scenario.policy())?);
    let handled = broker.handle(&envelope, &spec, Standing::START, 0);
    Ok(Asked {
        flow: broker.flow(super::books::task_id(1), &handled),
        overrides: scenario.overrides(),
        decision: handled.decision,
        story: vec![
            deliberation(&broker, &handled),
            list(&format!("The decision is {}:", handled.decision.outcome), broker.rules(&handled)),
            delivery(&broker, &handled),
            format!(
                "The mock answer was in fact {}, which the engines were not told.",
                if handled.task.right { "right" } else { "wrong" }
            ),
        ],
        inputs: scenario.files(),
    })
}

fn deliberation(broker: &Broker, Handled { envelope, task, decision, .. }: &Handled) -> String {
    let (kind, risk) = (broker.policy().kinds.listed(task.case.origin.kind()), task.case.origin.risk());
    let mut told = vec![format!("\"{}\" is {kind} at {risk} risk.", one_line(&envelope.prompt.0))];
    if let Some((route, found)) = decision.route.zip(decision.integrity) {
        let reflected = if decision.flags.contains(Flag::Reflected) { " after a reflection" } else { "" };
        told.push(format!(
            "It goes to tier {}. The system's own health (MII) is {:.3}{reflected}, in the {} band.",
            route.tier, found.mii, found.band
        ));
    }
    let outputs = trace::engines::outputs(broker.policy(), task, decision);
    if !outputs.is_empty() {
        let answers = outputs.iter().map(|output| match output.score {
            Some(score) => format!("{} {score:.3}", output.engine),
            None => format!("{} {}", output.engine, output.status),
        });
        told.push(format!("The mock engines score the answer: {}.", listed(answers)));
    }
    if let Some(found) = decision.scoring {
        told.push(format!(
            "Their joint score is {:.3}. After the sentinels' checks the final score (GI) is {:.3}, and it must reach {}.",
            found.consensus, found.gi, found.threshold
        ));
    }
    told.join("\n")
}

fn delivery(broker: &Broker, Handled { decision, life, .. }: &Handled) -> String {
    let recorded = if life.is_recorded() {
        "It is written to the mock ledger first."
    } else if broker.ledger_was_down(life) {
        "The ledger is down, so nothing goes out."
    } else {
        "The ledger is off."
    };
    let reached =
        life.reached().iter().map(|channel| format!("{channel}: {}", message(channel, decision, None)));
    let missed = life.missed().iter().map(|channel| format!("{channel} is down, and does not get it."));
    if (life.reached() | life.missed()).is_empty() {
        return format!("{recorded} No channel hears of it.");
    }
    list(&format!("{recorded} Then:"), reached.chain(missed))
}

impl JobResult for Asked {
    fn job(&self) -> &'static str {
        "ask"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        [self.story.clone(), vec![words::overrides(&self.overrides)]].concat()
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}
