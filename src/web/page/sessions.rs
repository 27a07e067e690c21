//! The list of sessions, with those that need the user first.

use jiff::tz::TimeZone;

use crate::protocol::{SessionState, SessionSummary};
use crate::web::node::{Node, el, span};

const MAX_SESSIONS: usize = 100;

pub fn session_list(mut sessions: Vec<SessionSummary>) -> Node {
    if sessions.is_empty() {
        return el("p", "empty")
            .with("There are no sessions yet. Start one with `reins`, or `reins run --detach`.")
            .into();
    }
    sessions.sort_by_key(|session| session.state);
    let card = |session: &SessionSummary| {
        let when = session.updated.to_zoned_datetime(TimeZone::system()).strftime("%b %-d, %H:%M");
        let folder = session.folder().file_name().unwrap_or_default().display();
        let branch = session.branch.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let (class, colour) = match session.state {
            SessionState::NeedsYou => ("card session urgent", "warning"),
            SessionState::Working => ("card session", "busy"),
            SessionState::Idle | SessionState::Closed => ("card session", "muted"),
        };
        let facts = el("div", "row")
            .with(span("grow muted", &format!("{folder}{branch} · {when}")))
            .with(span(colour, session.state.words()));
        let question = session.question.as_deref().map(|words| el("div", "warning").with(words));
        el("a", class)
            .with_link(&format!("#{}", session.id))
            .with(el("b", "").with(session.label()))
            .with(facts)
            .with_all(question)
    };
    el("div", "").with_all(sessions.iter().take(MAX_SESSIONS).map(card)).into()
}
