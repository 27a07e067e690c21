//! The list of sessions, with those that need the user first.

use jiff::tz::TimeZone;

use super::folders::FolderNames;
use crate::protocol::{SessionState, SessionSummary, Status};
use crate::web::node::{Element, el, span};
use crate::web::slots::Slots;

const MAX_SESSIONS: usize = 100;

pub fn draw(mut sessions: Vec<SessionSummary>, slots: &mut Slots) {
    let folders = FolderNames::of(&sessions);
    // A session that has ended stays where its time puts it.
    sessions.sort_by_key(|session| session.state.min(SessionState::Idle));
    let cards = sessions.iter().take(MAX_SESSIONS).map(|it| (it.id.as_str(), card(it, &folders)));
    let remark = match sessions.len() {
        0 => Some(
            "There are no sessions yet. On your computer, run `reins` in a project.".to_owned(),
        ),
        1..=MAX_SESSIONS => None,
        _ => {
            Some(format!("These are the latest {MAX_SESSIONS}. `reins sessions --all` lists all."))
        }
    };
    slots.set("sessions", cards.chain(remark.map(|text| ("", el("p", "empty").with(text)))));
    slots.fill("heading", Some(el("h1", "").with("Reins")));
}

fn card(session: &SessionSummary, folders: &FolderNames) -> Element {
    let when = session.updated.to_zoned_datetime(TimeZone::system()).strftime("%b %-d, %H:%M");
    let branch = session.branch.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let needs_user = session.state == SessionState::NeedsYou;
    let colour = match (session.state, session.status) {
        (SessionState::NeedsYou, _) => "warning",
        (SessionState::Working, _) => "busy",
        (_, Some(Status::Verified)) => "good",
        (_, Some(Status::Failed | Status::Error)) => "bad",
        (_, Some(Status::Blocked | Status::Planned | Status::Limit | Status::Interrupted)) => {
            "warning"
        }
        (_, Some(Status::Unchanged | Status::Unverified) | None) => "muted",
    };
    let standing = if needs_user { "needs you: " } else { "" }.to_owned() + &session.standing();
    el("a", if needs_user { "card session urgent" } else { "card session" })
        .with_link(&format!("#{}", session.id))
        .flag("data-needs-user", needs_user)
        .with(el("b", "").with(session.label()))
        .with(el("div", colour).with(standing))
        .with(span("aside", &format!("{}{branch} · {when}", folders.name(session.folder()))))
}
