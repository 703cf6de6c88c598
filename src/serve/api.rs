//! The endpoints.

use super::books::{Clerk, Pending, lock, task_id};
use super::broker::{Broker, Handled};
use super::routes::{Json, Refusal, Routes, refusal};
use super::shapes::*;
use crate::error::{Error, Result};
use crate::files::json::Plain;
use crate::ledger::{Recorded, Writer};
use crate::protocol::*;
use crate::scenario::Scenario;
use crate::scenario::values::Millis;
use crate::sim::{Moment, TaskId, deliver};
use crate::trace::engines::{SentinelVerdict, mock_answer};
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State as Shared};
use axum::http::StatusCode;
use axum::routing::{get, post};
use enumset::EnumSet;
use std::net::TcpListener;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// How long a shutdown waits for requests under way, before it seals the ledger without them.
const GRACE: Duration = Duration::from_secs(3);

struct Server {
    broker: Broker<'static>,
    clerk: Clerk,
    standing: Mutex<Standing>,
    tasks: AtomicU64,
    /// When the rate limit's second began, and the requests in it.
    window: Mutex<(Instant, u32)>,
}

type Api = Shared<&'static Server>;
type Reply<T> = Result<Json<T>, Refusal>;

/// Serves until `stop` is signalled, then seals the ledger.
pub(crate) fn serve(
    scenario: Scenario,
    settings: BrokerSettings,
    ledger: Option<Writer>,
    listener: TcpListener,
    stop: &'static tokio::sync::Notify,
) -> Result<()> {
    let server: &Server = Box::leak(Box::new(Server {
        broker: Broker::new(Box::leak(Box::new(scenario)), settings),
        clerk: Clerk::new(ledger),
        standing: Mutex::new(Standing::START),
        tasks: AtomicU64::new(1),
        window: Mutex::new((Instant::now(), 0)),
    }));
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(rayon::current_num_threads())
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let (stopping, stopped) = tokio::sync::oneshot::channel();
        let signal = async move {
            stop.notified().await;
            let _ = stopping.send(());
        };
        let serving = axum::serve(tokio::net::TcpListener::from_std(listener)?, routes().with_state(server))
            .with_graceful_shutdown(signal);
        tokio::select! {
            served = serving => served?,
            _ = async { stopped.await.ok().map(|()| tokio::time::sleep(GRACE))?.await; Some(()) } => {}
        }
        server.clerk.seal().await
    })
}

fn routes() -> axum::Router<&'static Server> {
    let deciding =
        &[(429, "Over the rate limit"), (503, "No engine answered, or the ledger could not be written")];
    let reviewing = &[
        (404, "No such pending review"),
        (409, "The system is halted, or only `override` can release this"),
        deciding[1],
    ];
    let health = async || Json(Health { status: "ok", version: crate::VERSION });
    let classify = async |Shared(server): Api, Json(ask)| Json(server.broker.classify(&ask));
    let deliberate = async |Shared(server): Api, Json(ask)| {
        server.admit()?.decide(ask, 0, Broker::deliberation).await.map(Json)
    };
    let flow =
        async |Shared(server): Api, Json(ask)| server.admit()?.decide(ask, 0, Broker::flow).await.map(Json);
    let consensus = async |Shared(server): Api, Json(candidates)| {
        Json(server.broker.consensus(&candidates, server.standing()))
    };
    Routes::new()
        .add::<(), Health>("GET /health", "Whether the server is up", &[], get(health))
        .add::<Ask, Classified>(
            "POST /v1/memt/classify",
            "A prompt's kind, risk and routing plan",
            &[],
            post(classify),
        )
        .add::<Ask, Deliberation>(
            "POST /v1/memt/deliberate",
            "Decide one request",
            deciding,
            post(deliberate),
        )
        .add::<(), Stats>(
            "GET /v1/memt/stats",
            "Decisions and mean GI by tier",
            &[],
            get(async |Shared(server): Api| Json(server.clerk.books().stats())),
        )
        .add::<Candidates, SentinelVerdict>(
            "POST /v1/consensus",
            "The sentinels' verdict on engine outputs",
            &[],
            post(consensus),
        )
        .add::<Ask, Flow>("POST /v1/flow", "One envelope through the universal flow", deciding, post(flow))
        .add::<(), PendingList>(
            "GET /v1/reviews",
            "Decisions that wait for a human",
            &[],
            get(async |Shared(server): Api| Json(server.clerk.books().pending())),
        )
        .add::<Review, Reviewed>(
            "POST /v1/reviews/{taskId}",
            "Approve, edit, reject, override or rerun",
            reviewing,
            post(review),
        )
        .add::<(), Inbox>(
            "GET /v1/channels/{channel}",
            "What a mock channel received",
            &[(404, "No such channel")],
            get(inbox),
        )
        .add::<(), BrokerSettings>(
            "GET /v1/settings",
            "The broker's settings",
            &[],
            get(async |Shared(server): Api| Json(server.broker.settings)),
        )
        .add::<(), Standing>(
            "GET /v1/state",
            "Whether the system is halted, and its clock",
            &[],
            get(async |Shared(server): Api| Json(server.standing())),
        )
        .add::<(), Standing>(
            "POST /v1/admin/halt",
            "Halt the system",
            &[],
            post(async |Shared(server): Api| Json(server.change(|standing| standing.halted = true))),
        )
        .add::<(), Standing>(
            "POST /v1/admin/resume",
            "End a halt",
            &deciding[1..],
            post(async |Shared(server): Api| server.resume().await.map(Json)),
        )
        .add::<Clock, Standing>(
            "POST /v1/admin/clock",
            "Move to a step or a time, where other faults hold",
            &[],
            post(set_clock),
        )
        .finish()
}

fn unavailable(error: Error) -> Refusal {
    refusal(StatusCode::SERVICE_UNAVAILABLE, format!("the ledger could not be written: {}", error.cause()))
}

impl Server {
    fn standing(&self) -> Standing {
        *lock(&self.standing)
    }

    fn change(&self, change: impl FnOnce(&mut Standing)) -> Standing {
        let mut standing = lock(&self.standing);
        change(&mut standing);
        *standing
    }

    fn admit(&self) -> Result<&Self, Refusal> {
        let Some(limit) = self.broker.settings.rate_limit_per_second else { return Ok(self) };
        let mut window = lock(&self.window);
        if window.0.elapsed() >= Duration::from_secs(1) {
            *window = (Instant::now(), 0);
        }
        window.1 = window.1.saturating_add(1);
        if window.1 > limit {
            Err(refusal(
                StatusCode::TOO_MANY_REQUESTS,
                format!("over the limit of {limit} requests a second"),
            ))
        } else {
            Ok(self)
        }
    }

    async fn resume(&self) -> Result<Standing, Refusal> {
        if self.standing().halted {
            self.clerk
                .commit(self.clerk.draft(|batch| batch.resume(None, Some(self.standing().at.0))), |_| {})
                .await
                .map_err(unavailable)?;
        }
        Ok(self.change(|standing| standing.halted = false))
    }

    async fn decide<T>(
        &self,
        ask: Ask,
        attempt: u32,
        reply: impl FnOnce(&Broker<'static>, String, &Handled) -> T,
    ) -> Result<T, Refusal> {
        if self.broker.cue(&ask).is_some_and(|step| step.resume) {
            self.resume().await?;
        }
        let (spec, number) = (ask.spec(), self.tasks.fetch_add(1, Ordering::Relaxed));
        let handled = self.broker.handle(&ask, &spec, self.standing(), attempt);
        let Handled { task, met, decision, delivery, is_scripted } = handled;
        if is_scripted && decision.outcome == Outcome::Halted {
            self.change(|standing| standing.halted = true);
        }
        let (id, at_ms) = (task_id(number), Some(task.at_ms));
        let batch = self.clerk.draft(|batch| {
            let (met, truth) = (met.state, Some(task.right));
            batch.decision(Recorded {
                id: Plain(&id),
                run: None,
                at_ms,
                met,
                is_rerun: attempt > 0,
                truth,
                case: &task.case,
                decision: &decision,
            });
            if !delivery.went_out() || !delivery.missed.is_empty() {
                batch.undelivered(Plain(&id), at_ms, delivery.missed);
            }
        });
        let failure = [
            (!delivery.went_out(), "the ledger is down, so nothing was released"),
            (decision.outcome == Outcome::Error, "no engine answered"),
        ];
        let reply = match failure.into_iter().find(|(holds, _)| *holds) {
            Some((_, error)) => Err(Refusal(
                StatusCode::SERVICE_UNAVAILABLE,
                Problem { error: error.into(), task_id: Some(id) },
            )),
            None => Ok(reply(&self.broker, id, &handled)),
        };
        let effect = move |books: &mut super::books::Books| {
            books.count(&decision);
            books.send(delivery.reached, number, &decision, None);
            if decision.awaits_review() && delivery.went_out() {
                books.hold(number, Pending { ask, decision, attempt });
            }
        };
        self.clerk.commit(batch, effect).await.map_err(unavailable)?;
        reply
    }

    /// Takes a review off the list, if this verdict can be given now.
    fn claim(
        &self,
        id: &str,
        verdict: Verdict,
        is_halted: bool,
        ledger_is_down: bool,
    ) -> Result<(u64, Pending), Refusal> {
        let missing = || refusal(StatusCode::NOT_FOUND, "no pending review has this task id");
        let number = id
            .strip_prefix("memt_")
            .and_then(|number| number.parse().ok())
            .filter(|number| task_id(*number) == id)
            .ok_or_else(missing)?;
        let mut books = self.clerk.books();
        let decision = books.peek(number).ok_or_else(missing)?.decision;
        match verdict {
            _ if is_halted => Err(refusal(StatusCode::CONFLICT, "the system is halted: resume it first")),
            _ if ledger_is_down => Err(refusal(
                StatusCode::SERVICE_UNAVAILABLE,
                "the ledger is down, so the review stays pending",
            )),
            Verdict::Approve | Verdict::Edit if !decision.released(Some(verdict)) => Err(refusal(
                StatusCode::CONFLICT,
                format!("only `override` releases a decision that is {}", decision.outcome),
            )),
            _ => Ok((number, books.take(number).ok_or_else(missing)?)),
        }
    }
}

async fn review(
    Shared(server): Api,
    id: Result<Path<String>, PathRejection>,
    Json(review): Json<Review>,
) -> Reply<Reviewed> {
    let (id, standing, verdict) =
        (id.map(|Path(id)| id).unwrap_or_default(), server.standing(), review.action);
    let down = server.broker.simulation.outlets_down(Moment {
        run: xxhash_rust::xxh3::xxh3_64(id.as_bytes()),
        step: standing.step,
        at_ms: standing.at.0,
    });
    let send = |channels| {
        deliver(
            server.broker.policy(),
            TaskId { run: 0, step: standing.step, is_rerun: false },
            channels,
            down,
        )
    };
    let (number, Pending { mut ask, decision, attempt }) =
        server.claim(&id, verdict, standing.halted, !send(EnumSet::empty()).went_out())?;
    let released = decision.released(Some(verdict));
    let channels = if released { decision.destinations } else { EnumSet::empty() };
    let reached = send(channels).reached;
    let batch = server
        .clerk
        .draft(|batch| batch.review(Plain(&id), Some(standing.at.0), verdict, released, channels));
    server
        .clerk
        .commit(batch, move |books| books.send(reached, number, &decision, Some(verdict)))
        .await
        .map_err(unavailable)?;

    let drafted = decision
        .scoring
        .map(|scoring| mock_answer(scoring.primary, &Case { prompt: Some(&ask.prompt.0), ..Case::NEUTRAL }));
    let answer = review.answer.filter(|_| verdict == Verdict::Edit).or(drafted).filter(|_| released);
    if let Some(Parameters { prompt, kind, risk, dva_tier, intent }) = review.parameters {
        ask = Ask {
            prompt: prompt.unwrap_or(ask.prompt),
            kind: kind.or(ask.kind),
            risk: risk.or(ask.risk),
            dva_tier: dva_tier.or(ask.dva_tier),
            intent: intent.or(ask.intent),
            ..ask
        };
    }
    let rerun = if verdict == Verdict::Rerun {
        Some(server.decide(ask, attempt + 1, Broker::deliberation).await?)
    } else {
        None
    };
    Ok(Json(Reviewed { task_id: id, action: verdict, released, answer, channels: reached, rerun }))
}

async fn inbox(Shared(server): Api, name: Result<Path<String>, PathRejection>) -> Reply<Inbox> {
    let channel = Channel::parse(&name.map(|Path(name)| name).unwrap_or_default())
        .map_err(|error| refusal(StatusCode::NOT_FOUND, error.cause()))?;
    Ok(Json(server.clerk.books().inbox(channel)))
}

async fn set_clock(Shared(server): Api, Json(clock): Json<Clock>) -> Json<Standing> {
    Json(server.change(|standing| {
        standing.step = clock.step.map_or(standing.step, |step| step.get().into());
        standing.at = clock.at_seconds.map_or(standing.at, |seconds| Millis(u64::from(seconds) * 1000));
    }))
}
