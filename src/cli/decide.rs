//! `dvasim decide`.

use super::Status;
use super::options::{Global, LedgerOptions, check_apart};
use super::output::{self, complain};
use crate::error::{Error, InFile, Result};
use crate::files::json::{Object, Serde};
use crate::files::{self, Block, Blocks};
use crate::ledger::{Batch, Header, Recorded};
use crate::life::Life;
use crate::parallel::map_in_order;
use crate::pipeline::{self, RunState};
use crate::policy::Policy;
use crate::protocol::{CaseSpec, State};
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Cases, one JSON object a line; - is standard input
    file: PathBuf,
    /// Add the rules that decided, each with the value seen and the limit
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    ledger: LedgerOptions,
}

/// The decisions of some cases, up to the first bad one.
#[derive(Default)]
struct Decided {
    text: Vec<u8>,
    records: Batch,
    cases: u64,
    fault: Option<Error>,
}

struct Decider<'a> {
    policy: &'a Policy,
    explain: bool,
    records: bool,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    let scenario = global.scenario(None)?;
    scenario.overrides().iter().for_each(|each| complain("override", each));
    check_apart(&args.file, args.ledger.ledger.as_deref())?;
    let mut input = BufReader::new(files::open_text(&args.file)?);
    // A first line that opens a list or an object and goes no further is one document, laid out by hand.
    let mut head = Vec::new();
    let mut start = input.by_ref().take(files::LINE_BYTES_MAX as u64);
    while head.trim_ascii().is_empty() && start.read_until(b'\n', &mut head).in_file(&args.file)? > 0 {}
    let (first_line, input) = (head.trim_ascii(), head.as_slice().chain(input));
    let is_document = first_line.starts_with(b"[")
        || serde_json::from_slice::<serde::de::IgnoredAny>(first_line).is_err_and(|error| error.is_eof());
    let blocks: Box<dyn Iterator<Item = _> + Send> =
        if is_document { Box::new([Block::whole(input)].into_iter()) } else { Box::new(Blocks::new(input)) };

    let mut ledger = args.ledger.open(&global.guard(), &scenario, Header::new)?;
    let decider = Decider { policy: scenario.policy(), explain: args.explain, records: ledger.is_some() };
    let (mut cases, mut is_read) = (0, true);
    let outcome = map_in_order(
        blocks,
        |block| Ok(decider.block(&block?, is_document)),
        |decided| {
            ledger.as_mut().map_or(Ok(()), |ledger| ledger.append(&decided.records))?;
            cases += decided.cases;
            is_read = is_read && output::write(&decided.text)?;
            decided
                .fault
                .or((!is_read && ledger.is_none()).then(|| Error::new("the reader has gone")))
                .map_or(Ok(()), Err)
        },
    );
    if !is_read && ledger.is_none() {
        return Ok(Status::Fine);
    }
    outcome
        .and_then(|()| if cases == 0 { Err(Error::new("there are no cases")) } else { Ok(()) })
        .in_file(&args.file)?;
    ledger.as_mut().map(|ledger| ledger.seal()).transpose().map(|_| Status::Fine)
}

impl Decider<'_> {
    fn block(&self, block: &Block, is_document: bool) -> Decided {
        let mut decided = Decided { text: Vec::with_capacity(2 * block.bytes.len()), ..Decided::default() };
        let outcome = if is_document {
            cases_of(&block.bytes).and_then(|cases| {
                (1..).zip(cases).try_for_each(|(number, spec)| {
                    self.case(&spec, number, &mut decided).map_err(|error| error.at(format!("case {number}")))
                })
            })
        } else {
            block.filled_lines().try_for_each(|(number, line)| {
                let at_line = |error: Error| error.at(format!("line {number}"));
                let text =
                    str::from_utf8(line).map_err(|_| at_line(Error::new("the line is not UTF-8 text")))?;
                self.case(
                    &serde_json::from_str(text).map_err(|error| Error::json(&error, number))?,
                    number,
                    &mut decided,
                )
                .map_err(at_line)
            })
        };
        Decided { fault: outcome.err(), ..decided }
    }

    fn case(&self, spec: &CaseSpec, number: u64, decided: &mut Decided) -> Result<()> {
        let case = spec.standalone(self.policy)?;
        let decision = pipeline::decide(self.policy, &case, &RunState::NONE);
        let mut object = Object::new(&mut decided.text);
        decision.write_fields(self.policy, object.field("id", Serde(&spec.id)), spec.human);
        object
            .some(
                "explain",
                self.explain.then(|| Serde(pipeline::explain(self.policy, &case, &RunState::NONE).notes)),
            )
            .close();
        decided.text.push(b'\n');
        decided.cases += 1;
        if self.records {
            let id = Serde(spec.id.clone().unwrap_or_else(|| number.into()));
            decided.records.decision(Recorded {
                policy: self.policy,
                id: &id,
                run: None,
                at_ms: None,
                met: State::Stable,
                is_rerun: false,
                truth: spec.truth,
                case: &case,
                decision: &decision,
            });
            let life = Life::undisturbed(self.policy, &decision, spec.human);
            if let Some(verdict) = life.verdict() {
                decided.records.review(&id, None, verdict, life.is_released(), life.granted());
            }
        }
        Ok(())
    }
}

/// A list of cases, or cases one after another.
fn cases_of(text: &[u8]) -> Result<Vec<CaseSpec>> {
    let is_list = text.trim_ascii_start().starts_with(b"[");
    let cases = if is_list {
        serde_json::from_slice(text)
    } else {
        serde_json::Deserializer::from_slice(text).into_iter().collect()
    };
    cases.map_err(|error| Error::json(&error, 1))
}
