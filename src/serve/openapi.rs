//! Builds the router and its OpenAPI document together, so that neither can drift from the other.

use super::http::{Json, refusal};
use super::replies::Problem;
use axum::Router;
use axum::http::StatusCode;
use axum::routing::MethodRouter;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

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
