//! JSON bodies in and out, and refusals that name their cause.

use super::replies::Problem;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::error::Error as _;
use std::time::Duration;
use tower_http::timeout::TimeoutError;

const BODY_BYTES_MAX: usize = 1_000_000;

pub(super) struct HttpError {
    status: StatusCode,
    problem: Problem,
    retry_after_seconds: Option<u64>,
}

pub(super) fn refusal(status: StatusCode, error: impl ToString) -> HttpError {
    HttpError {
        status,
        problem: Problem { error: error.to_string(), task_id: None },
        retry_after_seconds: None,
    }
}

pub(super) fn bad_request(error: crate::Error) -> HttpError {
    refusal(StatusCode::BAD_REQUEST, error.cause())
}

impl HttpError {
    pub fn of_task(mut self, task_id: String) -> Self {
        self.problem.task_id = Some(task_id);
        self
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after_seconds: Some(wait.as_secs() + u64::from(wait.subsec_nanos() > 0)), ..self }
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.problem)).into_response();
        if let Some(seconds) = self.retry_after_seconds {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }
}

/// A JSON body whose refusals name the place and the cause, in JSON.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        let mut body = Vec::with_capacity(1024);
        serde_json::to_writer(&mut body, &self.0).expect("replies serialise");
        (
            [(header::CONTENT_TYPE, const { header::HeaderValue::from_static("application/json") })],
            axum::body::Body::from(body),
        )
            .into_response()
    }
}

fn unread(error: axum::Error) -> HttpError {
    if std::iter::successors(error.source(), |cause| (*cause).source())
        .any(|cause| cause.is::<TimeoutError>())
    {
        return refusal(StatusCode::REQUEST_TIMEOUT, "the rest of the body did not come in time");
    }
    refusal(StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 1 MB, or was cut off")
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, _: &S) -> Result<Self, HttpError> {
        let body: Bytes = axum::body::to_bytes(request.into_body(), BODY_BYTES_MAX).await.map_err(unread)?;
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        if !body.trim_ascii_start().starts_with(b"{") {
            return Err(refusal(StatusCode::BAD_REQUEST, "the body is not a JSON object"));
        }
        serde_json::from_slice(body).map(Self).map_err(|error| {
            // Tracking the path costs time, so it is done only once something is known to be wrong.
            let path =
                serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(body))
                    .err()
                    .map(|error| error.path().to_string());
            let place =
                path.filter(|path| path.len() > 1).map_or(String::new(), |path| format!("`{path}`: "));
            refusal(
                StatusCode::BAD_REQUEST,
                format!("{}{place}{error}", if error.is_data() { "" } else { "malformed JSON: " }),
            )
        })
    }
}
