//! The `decide` job: cases in, decisions out. Each case stands alone.

mod input;

use crate::error::{Error, Result};
use crate::files::Guard;
use crate::files::json::{Object, Serde};
use crate::job::{JobResult, Watch};
use crate::ledger::{Header, LedgerFile, RecordBatch, Recorded};
use crate::life::{Life, RunState};
use crate::parallel::map_in_order;
use crate::pipeline::{self, Note};
use crate::policy::Policy;
use crate::protocol::{Case, CaseSpec, Decision, State};
use crate::scenario::Scenario;
use input::InputPiece;
use serde::Serialize;
use serde_json::Value;
use std::io::Read;
use std::path::PathBuf;

/// What to give beside the decisions.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Add the rules that decided, each with the value seen and the limit.
    pub explain: bool,
    /// Record every decision here too.
    pub ledger: Option<LedgerFile>,
    /// Decides whether that ledger may be written.
    pub guard: Guard,
}

/// The result of [`decide`]: one JSON object for each case, in order.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Decisions(pub Vec<Value>);

/// Decides JSON cases under the scenario's policy, and keeps the decisions in memory.
pub fn decide(
    cases: impl Read + Send,
    scenario: &Scenario,
    options: &Options,
    watch: &Watch,
) -> Result<Decisions> {
    let mut all = Vec::new();
    stream(cases, scenario, options, watch, |lines| {
        let decisions = serde_json::Deserializer::from_slice(lines).into_iter::<Value>();
        all.extend(decisions.map(|decision| decision.expect("we wrote these lines")));
        Ok(())
    })?;
    Ok(Decisions(all))
}

/// As [`decide`] in flat memory: `sink` gets the decisions as JSON Lines, in order, up to the first bad case.
pub fn stream(
    cases: impl Read + Send,
    scenario: &Scenario,
    options: &Options,
    watch: &Watch,
    mut sink: impl FnMut(&[u8]) -> Result<()> + Send,
) -> Result<()> {
    let pieces = input::pieces(cases)?;
    let decider =
        Decider { policy: scenario.policy(), explain: options.explain, records: options.ledger.is_some() };
    let (mut ledger, mut total) = (None, 0);
    map_in_order(
        pieces,
        |piece| Ok(decider.decide(&piece?)),
        |decided| {
            // A ledger is never replaced, so none is begun for input that has no good case.
            if let Some(file) = options.ledger.as_ref().filter(|_| total == 0 && decided.cases > 0) {
                ledger = file.create(&options.guard, scenario, Header::new)?;
            }
            if let Some(ledger) = &mut ledger {
                ledger.append(&decided.records)?;
            }
            total += decided.cases;
            watch.advance(decided.cases);
            sink(&decided.lines)?;
            decided.fault.map_or_else(|| watch.check(), Err)
        },
    )?;
    if total == 0 {
        return Err(Error::new("there are no cases"));
    }
    ledger.map_or(Ok(()), |mut ledger| ledger.seal().map(drop))
}

struct Decider<'a> {
    policy: &'a Policy,
    explain: bool,
    records: bool,
}

/// The decisions of one piece, up to its first bad case.
#[derive(Default)]
struct DecidedPiece {
    lines: Vec<u8>,
    records: RecordBatch,
    cases: u64,
    fault: Option<Error>,
}

impl Decider<'_> {
    fn decide(&self, piece: &InputPiece) -> DecidedPiece {
        let mut decided =
            DecidedPiece { lines: Vec::with_capacity(2 * piece.bytes()), ..DecidedPiece::default() };
        let outcome = piece.try_for_each(|number, spec| {
            let case = spec.standalone(self.policy)?;
            let decision = pipeline::decide(self.policy, &case, &RunState::NONE);
            let mut object = Object::new(&mut decided.lines);
            decision.write_fields(self.policy, object.field("id", Serde(&spec.id)), spec.human);
            object.some("explain", self.explain.then(|| Serde(self.notes(spec, &case)))).close();
            decided.lines.push(b'\n');
            decided.cases += 1;
            if self.records {
                self.record(number, spec, &case, &decision, &mut decided.records);
            }
            Ok(())
        });
        DecidedPiece { fault: outcome.err(), ..decided }
    }

    fn notes(&self, spec: &CaseSpec, case: &Case) -> Vec<Note> {
        let classified = spec.request.iter().flat_map(|request| self.policy.explain_classification(request));
        classified.chain(pipeline::explain(self.policy, case, &RunState::NONE).notes).collect()
    }

    fn record(
        &self,
        number: u64,
        spec: &CaseSpec,
        case: &Case,
        decision: &Decision,
        records: &mut RecordBatch,
    ) {
        let (policy, id) = (self.policy, &Serde(spec.id.clone().unwrap_or_else(|| number.into())));
        let (met, truth) = (State::Stable, spec.truth);
        records.decision(Recorded {
            policy,
            id,
            run: None,
            at_ms: None,
            met,
            is_rerun: false,
            truth,
            case,
            decision,
        });
        let life = Life::undisturbed(policy, decision, spec.human);
        if let Some(verdict) = life.verdict() {
            records.review(id, None, verdict, life.is_released(), life.granted());
        }
    }
}

impl JobResult for Decisions {
    fn job(&self) -> &'static str {
        "decide"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        vec![itertools::join(&self.0, "\n")]
    }

    fn inputs(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}
