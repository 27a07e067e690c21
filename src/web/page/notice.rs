//! The engine's last reply that is not in the journal. It stays until the user does something else.

use super::controls::{button, buttons, send, text_field};
use super::items;
use crate::protocol::{
    AgentId, ChangesCommand, Command, Event, FollowUp, JobInfo, MemoryAnswer, Record,
    SessionCommand, SessionOutcome,
};
use crate::text;
use crate::view_model::{Session, status};
use crate::web::act::Action;
use crate::web::node::{Element, el, scroller};
use crate::web::slots::Slots;

pub struct Notice {
    content: Element,
    buttons: Vec<Element>,
}

impl Notice {
    pub fn words(text: &str) -> Self {
        Self { content: el("p", "words").with(text), buttons: Vec::new() }
    }

    /// For text in columns.
    pub fn report(text: &str) -> Self {
        Self { content: el("pre", "wrap").with(text), buttons: Vec::new() }
    }
}

pub fn show(notice: Option<Notice>, slots: &mut Slots) {
    let card = |Notice { content, buttons: own }| {
        let class = if content.is("p") { "card notice brief" } else { "card notice" };
        let all = own.into_iter().chain([button("", "Close", Action::Dismiss)]);
        el("div", class).with(scroller("div", "subject").with(content)).with_all(buttons(all))
    };
    slots.fill("notice", notice.map(card));
}

/// After another decision, "Bring it back" would undo that one.
pub fn is_outdated_by(record: &Record) -> bool {
    matches!(
        record,
        Record::Prompt { .. }
            | Record::SideAnswer { .. }
            | Record::ChangeDecided(_)
            | Record::ChangeDecisionUndone { .. }
    )
}

/// `None` for an event that is no reply.
pub fn of_event(event: Event, session: &Session) -> Option<Notice> {
    Some(match event {
        Event::Info(text) => Notice::words(&text),
        Event::SettingsChanged => {
            Notice::words("Trusted. The settings take effect in the next session.")
        }
        Event::Note(text) | Event::Servers(text) | Event::Memory(MemoryAnswer::Report(text)) => {
            Notice::report(&text)
        }
        Event::Context(used) => Notice::report(&status::context(&used, session.usage_total())),
        Event::Failed(problem) | Event::Managed(Err(problem)) => {
            Notice { content: items::error(&problem), buttons: Vec::new() }
        }
        Event::Managed(Ok(SessionOutcome { words, next, .. })) => {
            Notice { buttons: Vec::from_iter(next.map(follow_up)), ..Notice::words(&words) }
        }
        Event::Reverted(subject) => {
            let undo = button("", "Bring it back", Command::Changes(ChangesCommand::Undo));
            Notice { buttons: vec![undo], ..Notice::words(&format!("Reverted {subject}.")) }
        }
        Event::CommitDraft { message, remark } => commit(message, &remark),
        Event::Jobs(all) => jobs(&all),
        _ => return None,
    })
}

fn follow_up(next: FollowUp) -> Element {
    match next {
        FollowUp::Offer(command) => button(
            "danger",
            &text::capitalized(command.label()),
            Command::Manage(SessionCommand::Worktree(command)),
        ),
        FollowUp::Prompt(text) => {
            button("primary", "Ask the agent", Command::from_message(AgentId::main(), text))
        }
    }
}

fn commit(message: String, remark: &str) -> Notice {
    let form = "commit";
    let field = text_field(form, "Commit message").set("data-initial", message);
    let content = el("div", "").with(el("p", "words").with(remark)).with(field);
    Notice {
        content,
        buttons: vec![send("primary", "Commit", Action::Commit { form: form.into() }, &[form])],
    }
}

fn jobs(all: &[JobInfo]) -> Notice {
    let row = |JobInfo { agent, id, command, ending }: &JobInfo| {
        let end = match ending {
            Some(ending) => el("span", "muted").with(ending),
            None => button("danger", "Stop it", Command::StopJob { agent: agent.clone(), id: *id }),
        };
        el("div", "row")
            .with(el("code", "grow").with(format!("{id}  {}", text::fit_whole(command, 200))))
            .with(end)
    };
    match all {
        [] => Notice::words("There are no background jobs."),
        _ => Notice {
            content: el("div", "").with_all(all.iter().rev().map(row)),
            buttons: Vec::new(),
        },
    }
}
