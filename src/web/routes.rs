//! The requests that the page's script makes.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::act::{Act, Outcome};
use super::document::{Frame, Wanted};
use super::push::{Push, Subscription};
use super::receipts::Receipts;
use super::views::Views;
use super::{assets, guard};

/// A browser opens at most six connections to one server. Polls must leave some for acts.
const MAX_HELD_POLLS: usize = 4;
/// The page takes a poll that lasts much longer for a lost connection.
const HOLD_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a page pauses after a poll that could not be held.
const PAUSE_MS: u64 = 1_000;
/// An act that has not arrived by then would take its user by surprise.
const MAX_ACT_AGE_MS: u64 = 15 * 60 * 1_000;

pub struct App {
    views: Arc<Views>,
    receipts: Arc<Receipts>,
    push: Arc<Push>,
    held_polls: Semaphore,
}

#[derive(Deserialize)]
struct Poll {
    /// `None` for the list of sessions.
    session: Option<String>,
    wanted: Wanted,
    /// True if the user has touched the page since its last poll.
    #[serde(default)]
    is_active: bool,
}

#[derive(Serialize)]
struct Polled {
    #[serde(flatten)]
    frame: Frame,
    pause_ms: u64,
    build: &'static str,
}

#[derive(Deserialize)]
struct Leave {
    session: Option<String>,
}

pub fn all(views: Arc<Views>, receipts: Arc<Receipts>, push: Arc<Push>) -> Router {
    let app = App { views, receipts, push, held_polls: Semaphore::new(MAX_HELD_POLLS) };
    assets::routes()
        .route(
            "/{token}",
            get(async |Path(token): Path<String>| Redirect::to(&format!("/{token}/"))),
        )
        .route("/{token}/poll", post(poll))
        .route("/{token}/act", post(act))
        .route("/{token}/leave", post(leave))
        .route("/{token}/push", get(push_key).post(subscribe))
        .fallback(async || guard::bad_link(StatusCode::NOT_FOUND))
        .with_state(app.into())
}

/// Answers once any wanted slot differs from the page's, or after a while with nothing.
async fn poll(
    State(app): State<Arc<App>>,
    Json(poll): Json<Poll>,
) -> Result<Json<Polled>, StatusCode> {
    let view = app.views.open(poll.session).ok_or(StatusCode::TOO_MANY_REQUESTS)?;
    let permit = app.held_polls.try_acquire();
    let (hold, pause_ms) =
        if permit.is_ok() { (HOLD_TIMEOUT, 0) } else { (Duration::ZERO, PAUSE_MS) };
    let frame = view.poll(&poll.wanted, poll.is_active, hold).await;
    Ok(Json(Polled { frame, pause_ms, build: &assets::BUILD }))
}

async fn act(State(app): State<Arc<App>>, Json(act): Json<Act>) -> Json<Outcome> {
    let (id, views) = (act.id, app.views.clone());
    let perform = async move {
        if act.age_ms > MAX_ACT_AGE_MS {
            let reason = "This waited over 15 minutes for a connection, so it was not done.";
            return Outcome::Refused { reason: reason.into() };
        }
        views.perform(act).await
    };
    Json(app.receipts.once(id, perform).await)
}

async fn leave(State(app): State<Arc<App>>, Json(Leave { session }): Json<Leave>) -> Json<()> {
    app.views.leave(&session);
    Json(())
}

async fn push_key(State(app): State<Arc<App>>) -> Json<String> {
    Json(app.push.public_key())
}

async fn subscribe(
    State(app): State<Arc<App>>,
    Json(subscription): Json<Subscription>,
) -> Json<Outcome> {
    Json(app.push.subscribe(subscription).await.map_or_else(Outcome::from, |()| Outcome::DONE))
}
