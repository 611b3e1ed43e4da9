//! Each handler turns a request into the arguments of a rule, and decides nothing itself.

use std::time::Duration;

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use livepool_messages::alert::Handover;
use livepool_messages::console::*;
use livepool_messages::report::{Posted, ReportAnswer};

use super::extract::{JsonBody, Name, RawBody};
use super::query::Query;
use super::reply::{AnswersReport, Planned, Polled};
use crate::clock::DAY;
use crate::document;
use crate::error::{Error, Result};
use crate::rules::access::{outside, sessions, tokens, users};
use crate::rules::changes::{self, Change};
use crate::rules::context::Context;
use crate::rules::decisions::{self, Decision};
use crate::rules::hold::Seen;
use crate::rules::{
    alerts, apps, audit, feed, health, history, instances, overrides, pools, reports, versions,
};

const LONGEST_POLL: Duration = Duration::from_secs(60);

type Reply<T = Done> = Result<Json<T>>;

fn done((): ()) -> Json<Done> {
    Json(Done {})
}

pub async fn health(cx: Context) -> Reply<Healthy> {
    health::check(&cx.console).await?;
    Ok(Json(Healthy { healthy: true }))
}

pub async fn metrics(cx: Context) -> Response {
    let format = [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    (format, health::metrics(&cx.console)).into_response()
}

pub async fn sign_in(cx: Context, body: JsonBody<SignIn>) -> Reply<Session> {
    sessions::sign_in(&cx, body.0).await.map(Json)
}

pub async fn sign_in_methods(cx: Context) -> Json<SignInMethods> {
    Json(outside::methods(&cx))
}

pub async fn begin_oidc(cx: Context) -> Reply<OidcBeginning> {
    outside::begin_oidc(&cx).await.map(Json)
}

pub async fn finish_oidc(cx: Context, body: JsonBody<OidcCode>) -> Reply<Session> {
    outside::finish_oidc(&cx, body.0).await.map(Json)
}

pub async fn sign_out(cx: Context) -> Reply {
    sessions::sign_out(&cx).await.map(done)
}

pub async fn change_password(cx: Context, body: JsonBody<PasswordChange>) -> Reply {
    sessions::change_password(&cx, body.0).await.map(done)
}

pub async fn get_caller(cx: Context) -> Reply<Caller> {
    sessions::caller(&cx).await.map(Json)
}

pub async fn list_tokens(cx: Context) -> Reply<Tokens> {
    tokens::list(&cx).await.map(Json)
}

pub async fn create_token(cx: Context, body: JsonBody<TokenRequest>) -> Reply<NewToken> {
    tokens::create(&cx, body.0).await.map(Json)
}

pub async fn revoke_token(cx: Context, id: Name, query: Query) -> Reply {
    tokens::revoke(&cx, id.number(), &query.reason()?)
        .await
        .map(done)
}

pub async fn list_users(cx: Context) -> Reply<Users> {
    users::list(&cx).await.map(Json)
}

pub async fn put_user(cx: Context, Name(user): Name, body: JsonBody<UserChange>) -> Reply {
    users::put(&cx, &user, body.0).await.map(done)
}

pub async fn delete_user(cx: Context, Name(user): Name, query: Query) -> Reply {
    users::delete(&cx, &user, &query.reason()?).await.map(done)
}

pub async fn list_grants(cx: Context) -> Reply<Grants> {
    users::grants(&cx).await.map(Json)
}

pub async fn put_grant(
    cx: Context,
    Name(user): Name,
    query: Query,
    body: JsonBody<GrantChange>,
) -> Reply {
    users::grant(&cx, &user, body.0, &query.reason()?)
        .await
        .map(done)
}

pub async fn list_audit(cx: Context, query: Query) -> Reply<AuditLog> {
    audit::list(&cx, query.audit_filter()?, query.before()?)
        .await
        .map(Json)
}

pub async fn list_apps(cx: Context) -> Reply<Apps> {
    apps::list(&cx).await.map(Json)
}

pub async fn get_app(cx: Context) -> Reply<AppStatus> {
    apps::status(&cx).await.map(Json)
}

pub async fn put_app(cx: Context, body: JsonBody<AppChange>) -> Reply<AppStatus> {
    apps::put(&cx, body.0).await.map(Json)
}

pub async fn delete_app(cx: Context, query: Query) -> Reply {
    apps::delete(&cx, &query.reason()?).await.map(done)
}

pub async fn poll_feed(cx: Context, query: Query) -> Result<Polled> {
    let instance = query.instance()?.unwrap_or_default();
    let seen = Seen {
        tag: query.text("seen").map(String::from),
        stamp: query.number("stamp")?.and_then(|it| it.try_into().ok()),
    };
    let wait = query.duration("wait", Duration::ZERO..=LONGEST_POLL)?;
    let feed = feed::poll(&cx, &instance, seen, wait.unwrap_or_default());
    feed.await.map(Polled)
}

pub async fn post_report(
    cx: Context,
    query: Query,
    body: RawBody<Posted>,
) -> Result<(Extension<AnswersReport>, Json<ReportAnswer>)> {
    let missing = || Error::Malformed("a report needs the parameter instance".into());
    let instance = query.instance()?.ok_or_else(missing)?;
    let text = String::from_utf8(body.0.into())
        .unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into());
    let answer = reports::receive(&cx, instance, text).await?;
    Ok((Extension(AnswersReport), Json(answer)))
}

pub async fn post_alerts(cx: Context, query: Query, body: JsonBody<Handover>) -> Reply {
    let missing = || Error::Malformed("alerts need the parameter instance".into());
    let instance = query.instance()?.ok_or_else(missing)?;
    alerts::receive(&cx, &instance, body.0).await.map(done)
}

pub async fn list_pools(cx: Context) -> Reply<FleetPools> {
    pools::list(&cx).await.map(Json)
}

pub async fn get_pool(cx: Context, Name(pool): Name) -> Reply<FleetPool> {
    pools::one(&cx, &pool).await.map(Json)
}

pub async fn list_samples(cx: Context, Name(pool): Name, query: Query) -> Reply<FleetSamples> {
    let within = query.duration("within", Duration::from_secs(1)..=30 * DAY)?;
    history::samples(&cx, pool, query.instance()?, within)
        .await
        .map(Json)
}

pub async fn list_workers(cx: Context, Name(pool): Name) -> Reply<FleetWorkers> {
    pools::workers(&cx, &pool).await.map(Json)
}

pub async fn list_instances(cx: Context) -> Reply<Instances> {
    instances::list(&cx).await.map(Json)
}

pub async fn get_instance(cx: Context, Name(instance): Name) -> Reply<InstanceDetail> {
    instances::one(&cx, &instance).await.map(Json)
}

pub async fn get_config(cx: Context) -> Result<String> {
    versions::released_text(&cx).await
}

pub async fn list_changes(cx: Context, query: Query) -> Reply<PoolChanges> {
    versions::changes(&cx, query.text("pool")).await.map(Json)
}

pub async fn list_versions(cx: Context, query: Query) -> Reply<Versions> {
    versions::list(&cx, query.before()?).await.map(Json)
}

pub async fn get_version(cx: Context, version: Name, query: Query) -> Reply<VersionWithText> {
    let against = query.number("against")?.map(|it| it as i64);
    let foresees = query.flag("warnings")?.unwrap_or(false);
    versions::one(&cx, version.number(), against, foresees)
        .await
        .map(Json)
}

async fn change(cx: &Context, query: &Query, change: Change) -> Result<Planned> {
    let (options, stage) = (query.options()?, query.stage(&cx.console)?);
    changes::make(cx, change, stage, options).await.map(Planned)
}

pub async fn put_config(cx: Context, query: Query, body: RawBody<String>) -> Result<Planned> {
    let text = document::decode(&cx.app, &body.0)?;
    change(&cx, &query, Change::Text(text)).await
}

pub async fn restage(cx: Context, version: Name, query: Query) -> Result<Planned> {
    let ((steps, watch), options) = (query.steps_and_watch(&cx.console)?, query.options()?);
    let plan = changes::restage(&cx, version.number(), steps, watch, options);
    plan.await.map(Planned)
}

pub async fn restore(cx: Context, version: Name, query: Query) -> Result<Planned> {
    change(&cx, &query, Change::Restore(version.number())).await
}

/// With `instance` this sets that instance's override, and otherwise it writes a new version.
pub async fn patch_pool(
    cx: Context,
    Name(pool): Name,
    query: Query,
    body: RawBody<SettingEdits>,
) -> Result<Planned> {
    let instance = query.instance()?;
    let edit = pools::read_edit(&cx, pool, &body.0, instance.as_deref()).await?;
    let is_staged = query.text("stage").or(query.text("watch")).is_some();
    let cause = match (instance, query.text("for")) {
        (None, None) => return change(&cx, &query, Change::Settings(edit)).await,
        (None, Some(_)) => "only one instance's override can expire; name the instance",
        (Some(_), _) if is_staged => "an override is for one instance, and cannot be staged",
        (Some(instance), lasting) => {
            let lasting = match lasting {
                Some("same") => None,
                _ => query.duration("for", Duration::from_millis(1)..=30 * DAY)?,
            };
            let plan = overrides::set(&cx, &instance, edit, lasting, query.options()?);
            return plan.await.map(Planned);
        }
    };
    Err(Error::Invalid(cause.into()))
}

pub async fn delete_override(cx: Context, Name(instance): Name, query: Query) -> Reply {
    let reason = query.reason()?;
    overrides::clear(&cx, &instance, &reason).await.map(done)
}

async fn decide(cx: Context, version: Name, query: Query, decision: Decision) -> Reply<Version> {
    let version = decisions::decide(&cx, version.number(), decision, &query.reason()?).await?;
    Ok(Json(version))
}

pub async fn approve(cx: Context, version: Name, query: Query) -> Reply<Version> {
    decide(cx, version, query, Decision::Approve).await
}

pub async fn reject(cx: Context, version: Name, query: Query) -> Reply<Version> {
    decide(cx, version, query, Decision::Reject).await
}

pub async fn continue_rollout(cx: Context, version: Name, query: Query) -> Reply<Version> {
    let step = query.number("step")?;
    decide(cx, version, query, Decision::Continue(step)).await
}

pub async fn promote(cx: Context, version: Name, query: Query) -> Reply<Version> {
    decide(cx, version, query, Decision::Promote).await
}

pub async fn abort(cx: Context, version: Name, query: Query) -> Reply<Version> {
    decide(cx, version, query, Decision::Abort).await
}
