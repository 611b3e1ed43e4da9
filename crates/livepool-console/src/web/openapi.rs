//! The OpenAPI file. A route's bodies come from the types in its handler's signature.

use std::any::type_name;
use std::collections::BTreeMap;

use axum::response::Response;
use axum::{Extension, Json};
use livepool_messages::console::Plan;
use livepool_messages::error::ErrorReply;
use livepool_messages::feed::Feed;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use super::extract::{JsonBody, Name, Policy, RawBody};
use super::query::Query;
use super::reply::{Planned, Polled};
use crate::error::Result;
use crate::rules::context::Context;
use crate::rules::identity::Need;

type Map<T> = BTreeMap<&'static str, T>;

#[derive(Serialize)]
pub struct OpenApi {
    openapi: &'static str,
    info: Map<&'static str>,
    paths: Map<BTreeMap<String, Operation>>,
    components: Components,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Components {
    security_schemes: Map<Map<&'static str>>,
    schemas: serde_json::Map<String, serde_json::Value>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    description: String,
    security: Vec<Map<[(); 0]>>,
    parameters: Vec<Parameter>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_body: Option<Body>,
    responses: Map<Body>,
}

#[derive(Serialize)]
struct Parameter {
    name: &'static str,
    r#in: &'static str,
    required: bool,
    schema: Schema,
}

#[derive(Serialize)]
struct Body {
    description: &'static str,
    content: Map<Map<Schema>>,
}

/// A `String` is sent as plain text, and any other type as JSON.
fn body<T: JsonSchema>(description: &'static str, schemas: &mut SchemaGenerator) -> Body {
    let is_text = type_name::<T>() == type_name::<String>();
    let media_type = if is_text {
        "text/plain"
    } else {
        "application/json"
    };
    let schema = Map::from([("schema", schemas.subschema_for::<T>())]);
    let content = Map::from([(media_type, schema)]);
    Body {
        description,
        content,
    }
}

impl Operation {
    fn answers<T: JsonSchema>(
        &mut self,
        status: &'static str,
        meaning: &'static str,
        schemas: &mut SchemaGenerator,
    ) {
        self.responses.insert(status, body::<T>(meaning, schemas));
    }
}

pub type Describe = fn(&mut Operation, &mut SchemaGenerator);

/// Each route is its policy, and the [`signature`] of its handler.
pub fn file(routes: impl Iterator<Item = (Policy, Describe)>) -> OpenApi {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let settings = settings.with(|it| it.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), Map::<BTreeMap<_, _>>::new());
    for (policy, describe) in routes {
        let (method, path) = (policy.method, policy.route);
        let in_path = (path.split('/')).filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
        let in_query = policy.parameters.iter().map(|name| ("query", *name));
        let parameters = in_path.map(|name| ("path", name)).chain(in_query);
        let parameters = parameters.map(|(place, name)| Parameter {
            name,
            r#in: place,
            required: place == "path",
            schema: schemas.subschema_for::<String>(),
        });
        let token = (policy.need != Need::Nothing).then(|| Map::from([("token", [])]));
        let mut operation = Operation {
            description: format!("Who may call it: {}.", policy.need.name()),
            security: Vec::from_iter(token),
            parameters: parameters.collect(),
            ..Operation::default()
        };
        operation.answers::<ErrorReply>("default", "The request was refused.", &mut schemas);
        describe(&mut operation, &mut schemas);
        (paths.entry(path).or_default()).insert(method.to_lowercase(), operation);
    }
    let bearer = Map::from([("type", "http"), ("scheme", "bearer")]);
    OpenApi {
        openapi: "3.1.0",
        info: Map::from([("title", "livepool console API"), ("version", "1")]),
        paths,
        components: Components {
            security_schemes: Map::from([("token", bearer)]),
            schemas: schemas.take_definitions(true),
        },
    }
}

/// What an extractor or a reply adds to its route's description.
pub trait Documented {
    fn describe(_: &mut Operation, _: &mut SchemaGenerator) {}
}

impl Documented for Context {}
impl Documented for Name {}
impl Documented for Query {}
impl Documented for Response {}

impl<T: JsonSchema> Documented for RawBody<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        operation.request_body = Some(body::<T>("", schemas));
    }
}

impl<T: JsonSchema> Documented for JsonBody<T> {
    fn describe(operation: &mut Operation, _: &mut SchemaGenerator) {
        // The shared schemas require each field that is written, but a request may leave some out.
        let as_read = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
        operation.request_body = Some(body::<T>("", &mut as_read.into_generator()));
    }
}

impl<T: Documented> Documented for Result<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        T::describe(operation, schemas);
    }
}

impl<Mark, T: Documented> Documented for (Extension<Mark>, T) {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        T::describe(operation, schemas);
    }
}

impl Documented for String {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        operation.answers::<Self>("200", "OK", schemas);
    }
}

impl<T: JsonSchema> Documented for Json<T> {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        operation.answers::<T>("200", "OK", schemas);
    }
}

impl Documented for Planned {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        operation.answers::<Plan>("200", "The change is in force, or was a dry run.", schemas);
        operation.answers::<Plan>("202", "The change is staged or awaits approval.", schemas);
    }
}

impl Documented for Polled {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
        operation.answers::<Feed>("200", "The feed's tag is not `seen`.", schemas);
        let (description, content) = ("The wait ended with no change.", Map::new());
        (operation.responses).insert(
            "204",
            Body {
                description,
                content,
            },
        );
    }
}

/// A handler whose arguments and reply are all [`Documented`].
pub trait Signature<Arguments>: Sized {
    fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator);
}

pub fn signature<H: Signature<Arguments>, Arguments>(_: H) -> Describe {
    H::describe
}

macro_rules! signatures {
    ($(($($argument:ident)*))*) => {$(
        impl<H, F, $($argument: Documented),*> Signature<($($argument,)*)> for H
        where
            H: Fn($($argument),*) -> F,
            F: Future<Output: Documented>,
        {
            fn describe(operation: &mut Operation, schemas: &mut SchemaGenerator) {
                $($argument::describe(operation, schemas);)*
                F::Output::describe(operation, schemas);
            }
        }
    )*};
}

signatures!(()(A)(A B)(A B C)(A B C D));
