//! The routes.

use super::books::task_number;
use super::broker::Broker;
use super::consensus::{Candidates, ConsensusReply};
use super::http::{HttpError, Json, bad_request, refusal};
use super::openapi::Routes;
use super::replies::*;
use super::requests::{Clock, Envelope, ReviewRequest};
use super::service::{Service, View, ledger_failure};
use crate::protocol::{Channel, Name};
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{MethodRouter, get, post};
use std::sync::Arc;

type Api = State<Arc<Service>>;
type JsonOrError<T> = Result<Json<T>, HttpError>;
/// The part of a path in braces. One that cannot be decoded names nothing, like any other unknown name.
type Segment = Result<Path<String>, PathRejection>;

const NO_LEDGER: (u16, &str) = (503, "The ledger cannot be written");

pub(super) fn router(service: Arc<Service>) -> axum::Router {
    let routes = [deciding, reviewing, describing, steering];
    routes.into_iter().fold(Routes::new(), |routes, add| add(routes)).finish().with_state(service)
}

fn deciding(routes: Routes<Arc<Service>>) -> Routes<Arc<Service>> {
    let refusals =
        &[(429, "Over the rate limit"), (503, "No engine answered, or the ledger cannot be written")];
    let classify = async |State(service): Api, Json(envelope)| {
        service.broker.classify(envelope).map(Json).map_err(bad_request)
    };
    let consensus = async |State(service): Api, Json(candidates)| {
        let verdict = service.broker.consensus(candidates, service.run(Service::standing));
        verdict.map(Json).map_err(bad_request)
    };
    routes
        .add::<Envelope, Classified>(
            "POST /v1/memt/classify",
            "A prompt's kind, risk and routing plan",
            &[],
            post(classify),
        )
        .add::<Envelope, Deliberation>(
            "POST /v1/memt/deliberate",
            "Decide one request",
            refusals,
            decide(Broker::deliberation),
        )
        .add::<Envelope, GeneralDeliberation>(
            "POST /v1/deliberate",
            "Decide one request, and reply as the real broker's general route does",
            refusals,
            decide(Broker::general_deliberation),
        )
        .add::<Envelope, Flow>(
            "POST /v1/flow",
            "One envelope through the universal flow",
            refusals,
            decide(Broker::flow),
        )
        .add::<Candidates, ConsensusReply>(
            "POST /v1/consensus",
            "The sentinels' verdict on engine outputs",
            &[],
            post(consensus),
        )
}

fn reviewing(routes: Routes<Arc<Service>>) -> Routes<Arc<Service>> {
    let pending = async |State(service): Api| Json(service.books().pending());
    let review = async |State(service): Api, id: Segment, Json(review)| {
        service.run(|service| service.review(&text(id), review)).map(Json)
    };
    let refusals = &[
        (404, "No such pending review"),
        (409, "The system is halted, or only `override` can release this"),
        NO_LEDGER,
    ];
    let (about, unknown) = ("What has become of a task", &[(404, "No such task")]);
    let wrapped = async |service, id| {
        report(service, id).await.map(|Json(data)| Json(WrappedReport { success: true, data }))
    };
    routes
        .add::<(), PendingList>("GET /v1/reviews", "Decisions that wait for a human", &[], get(pending))
        .add::<ReviewRequest, Reviewed>(
            "POST /v1/reviews/{taskId}",
            "Approve, edit, reject, override or rerun",
            refusals,
            post(review),
        )
        .add::<(), TaskReport>("GET /v1/tasks/{taskId}", about, unknown, get(report))
        .add::<(), TaskReport>("GET /v1/deliberate/{taskId}", about, unknown, get(report))
        .add::<(), WrappedReport>("GET /v1/deliberation/{taskId}", about, unknown, get(wrapped))
        .add::<(), Inbox>(
            "GET /v1/channels/{channel}",
            "What a mock channel received",
            &[(404, "No such channel")],
            get(inbox),
        )
}

fn describing(routes: Routes<Arc<Service>>) -> Routes<Arc<Service>> {
    let stats = async |State(service): Api| Json(service.books().stats());
    let engines = async |State(service): Api| Json(EngineList { engines: service.broker.engine_profiles() });
    let engine = async |State(service): Api, id: Segment| {
        let id = text(id);
        let found =
            service.broker.engine_profiles().into_iter().find(|engine| engine.id.eq_ignore_ascii_case(&id));
        found
            .map(Json)
            .ok_or_else(|| refusal(StatusCode::NOT_FOUND, "no engine has this id: see /v1/memt/engines"))
    };
    let settings = async |State(service): Api| Json(service.settings.clone());
    let about = "Whether the server can decide";
    routes
        .add::<(), Health>("GET /health", about, &[NO_LEDGER], health(|_| "ok"))
        .add::<(), Health>("GET /healthz", about, &[NO_LEDGER], health(|_| "healthy"))
        .add::<(), Health>(
            "GET /v1/memt/health",
            about,
            &[NO_LEDGER],
            health(|engines| if engines < 2 { "degraded" } else { "healthy" }),
        )
        .add::<(), Stats>("GET /v1/memt/stats", "Decisions and mean GI by tier", &[], get(stats))
        .add::<(), EngineList>("GET /v1/memt/engines", "The policy's engines", &[], get(engines))
        .add::<(), EngineProfile>(
            "GET /v1/memt/engine/{id}",
            "One engine",
            &[(404, "No such engine")],
            get(engine),
        )
        .add::<(), BrokerSettings>("GET /v1/settings", "The broker's settings", &[], get(settings))
}

fn steering(routes: Routes<Arc<Service>>) -> Routes<Arc<Service>> {
    let state = async |State(service): Api| Json(service.run(Service::standing));
    let halt = async |State(service): Api| service.run(Service::halt).map(Json);
    let resume = async |State(service): Api| service.run(Service::resume).map(Json);
    let clock =
        async |State(service): Api, Json(clock)| Json(service.run(|service| service.set_clock(&clock)));
    routes
        .add::<(), Standing>("GET /v1/state", "Whether the system is halted, and its clock", &[], get(state))
        .add::<(), Standing>("POST /v1/admin/halt", "Halt the system", &[NO_LEDGER], post(halt))
        .add::<(), Standing>("POST /v1/admin/resume", "End a halt", &[NO_LEDGER], post(resume))
        .add::<Clock, Standing>(
            "POST /v1/admin/clock",
            "Move to a step or a time, where other faults hold",
            &[],
            post(clock),
        )
}

fn text(segment: Segment) -> String {
    segment.map(|Path(text)| text).unwrap_or_default()
}

fn decide<T: serde::Serialize + Send + 'static>(view: View<T>) -> MethodRouter<Arc<Service>> {
    post(async move |State(service): Api, Json(envelope)| {
        service.run(|service| service.decide(envelope, view)).map(Json)
    })
}

/// `word` gives the route's word for a working server with so many engines.
fn health(word: fn(usize) -> &'static str) -> MethodRouter<Arc<Service>> {
    get(async move |State(service): Api| {
        let (ledger, standing) = service.run(|service| (service.ledger_health(), service.standing()));
        let enabled_engines = service.settings.enabled_engines.clone();
        let (code, status) = match ledger {
            Ok(()) => (StatusCode::OK, word(enabled_engines.len())),
            Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "unhealthy"),
        };
        let health = Health {
            status,
            error: ledger.err().as_ref().map(ledger_failure),
            service: "dvasim",
            version: crate::VERSION,
            halted: standing.halted,
            enabled_engines,
            total_engines: service.broker.policy().engines.len(),
            timestamp: crate::trace::timestamp(standing.at.0).to_string(),
        };
        (code, Json(health))
    })
}

async fn report(State(service): Api, id: Segment) -> JsonOrError<TaskReport> {
    let report = task_number(&text(id))
        .and_then(|number| Some(service.books().task(number)?.report(service.broker.policy(), number)));
    let unknown = || refusal(StatusCode::NOT_FOUND, "no task has this id, or it was settled too long ago");
    report.map(Json).ok_or_else(unknown)
}

async fn inbox(State(service): Api, name: Segment) -> JsonOrError<Inbox> {
    let channel =
        Channel::parse(&text(name)).map_err(|error| refusal(StatusCode::NOT_FOUND, error.cause()))?;
    Ok(Json(service.books().inbox(channel)))
}
