//! Builds the router and its OpenAPI document together, so that neither can drift from the other.

use super::shapes::Problem;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const BODY_BYTES_MAX: usize = 1_000_000;

pub(super) struct Refusal(pub StatusCode, pub Problem);

pub(super) fn refusal(status: StatusCode, error: impl ToString) -> Refusal {
    Refusal(status, Problem { error: error.to_string(), task_id: None })
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.0, Json(self.1)).into_response();
        if self.0 == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(header::RETRY_AFTER, 1.into());
        }
        response
    }
}

/// A JSON body whose refusals name the place and the cause, in JSON.
pub(super) struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        let mut body = Vec::with_capacity(768);
        serde_json::to_writer(&mut body, &self.0).expect("replies serialise");
        (
            [(header::CONTENT_TYPE, const { header::HeaderValue::from_static("application/json") })],
            axum::body::Body::from(body),
        )
            .into_response()
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let too_large =
            |_| refusal(StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 1 MB, or was cut off");
        let body: Bytes =
            axum::body::to_bytes(request.into_body(), BODY_BYTES_MAX).await.map_err(too_large)?;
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

pub(super) struct Routes<S> {
    router: Router<S>,
    schemas: SchemaGenerator,
    paths: Value,
}

impl<S: Clone + Send + Sync + 'static> Routes<S> {
    pub fn new() -> Self {
        let schemas = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into())
            .into_generator();
        Self { router: Router::new(), schemas, paths: json!({}) }
    }

    fn content<T: JsonSchema>(&mut self) -> Value {
        json!({"application/json": {"schema": self.schemas.subschema_for::<T>()}})
    }

    /// `line` is the method and the path. `Body` is `()` if there is none.
    pub fn add<Body: JsonSchema, Reply: JsonSchema>(
        mut self,
        line: &str,
        summary: &str,
        refusals: &[(u16, &str)],
        handler: MethodRouter<S>,
    ) -> Self {
        let (method, path) = line.split_once(' ').expect("a method and a path");
        let mut operation = json!({"summary": summary, "responses": {"200": {"description": "Done", "content": self.content::<Reply>()}}});
        let mut refusals = refusals.to_vec();
        if Body::schema_name() != <()>::schema_name() {
            operation["requestBody"] = json!({"required": true, "content": self.content::<Body>()});
            refusals.extend([
                (400, "Malformed JSON, a missing field or an unknown value"),
                (413, "A body over 1 MB"),
            ]);
        }
        for (status, description) in refusals {
            operation["responses"][status.to_string()] =
                json!({"description": description, "content": self.content::<Problem>()});
        }
        if let Some(name) = path.split(['{', '}']).nth(1) {
            let schema = if name == "channel" {
                self.schemas.subschema_for::<crate::protocol::Channel>()
            } else {
                self.schemas.subschema_for::<String>()
            };
            operation["parameters"] =
                json!([{"name": name, "in": "path", "required": true, "schema": schema}]);
        }
        self.paths[path][method.to_lowercase()] = operation;
        self.router = self.router.route(path, handler);
        self
    }

    pub fn finish(mut self) -> Router<S> {
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "dvasim broker", "version": crate::VERSION},
            "paths": self.paths,
            "components": {"schemas": self.schemas.take_definitions(true)},
        });
        let unknown = async || refusal(StatusCode::NOT_FOUND, "there is no such path: see /openapi.json");
        let wrong_method = async || {
            refusal(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method: see /openapi.json")
        };
        self.router
            .route("/openapi.json", axum::routing::get(async move || Json(document)))
            .fallback(unknown)
            .method_not_allowed_fallback(wrong_method)
    }
}
