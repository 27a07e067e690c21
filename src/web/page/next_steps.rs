//! The buttons below the transcript, for what may follow its last report.

use super::agents::message_form;
use super::controls::{button, buttons, tab_button};
use super::scene::{Scene, Stage};
use crate::protocol::{
    AgentId, Command, PullRequestOptions, RewindTarget, SessionCommand, SessionInfo, Status,
    TimelineCommand, WorktreeCommand,
};
use crate::text;
use crate::transcript::{NextStep, Report};
use crate::web::act::Tab;
use crate::web::node::{Element, el};
use crate::web::slots::Slots;

pub fn draw(scene: &Scene<'_>, slots: &mut Slots) {
    let steps = match (scene.stage, scene.report()) {
        _ if scene.session.is_busy() => Vec::new(),
        _ if scene.has_died() => vec![resume()],
        (Stage::Undone { is_partial }, _) => {
            let forced =
                is_partial.then(|| rewind("Undo my own edits too", RewindTarget::ForcedUndo));
            forced.into_iter().chain([rewind("Redo", RewindTarget::Redo)]).collect()
        }
        (Stage::Redone, _) => {
            let (check, info) = (
                button("", "Run the checks", Command::Check { command: None }),
                scene.session.info(),
            );
            [check]
                .into_iter()
                .chain(pull_request(info))
                .chain(merge(info))
                .chain(review_or_undo())
                .collect()
        }
        (_, report) => {
            let plan = scene
                .has_unanswered_plan
                .then(|| tab_button("primary", "Review the plan", Tab::Plan));
            plan.into_iter()
                .chain(report.into_iter().flat_map(|it| after(it, scene.session.info())))
                .collect()
        }
    };
    let blocked = scene.report().into_iter().flat_map(Report::blocked);
    let answers =
        blocked.map(|task| (format!("answer {}", task.agent), message_form(&task.agent, "Answer")));
    let steps = el("div", "").with_all(buttons(steps));
    slots.set("next", answers.chain([("steps".to_owned(), steps)]));
}

fn after(report: &Report, info: &SessionInfo) -> Vec<Element> {
    let of_step = |(step, label): (NextStep, String)| {
        let label = text::capitalized(&label);
        match step {
            NextStep::AcceptTests => Some(button("primary", &label, Command::AcceptTests)),
            NextStep::ReadUntested => Some(tab_button("", &label, Tab::Changes)),
            NextStep::AskForTests => Some(button("", &label, Command::AskForTests)),
            NextStep::PullRequest => pull_request(info),
            // Each blocked task has a field of its own.
            NextStep::Answer(_) => None,
        }
    };
    let mut all = Vec::from_iter(report.next_steps().into_iter().filter_map(of_step));
    all.extend(
        matches!(report.end.status, Status::Interrupted | Status::Error | Status::Limit)
            .then(resume),
    );
    if !report.end.changed.is_empty() {
        all.extend(merge(info).filter(|_| report.end.status.settles_work()));
        all.extend(review_or_undo());
    }
    all
}

fn review_or_undo() -> [Element; 2] {
    [tab_button("", "Review the changes", Tab::Changes), rewind("Undo", RewindTarget::Undo)]
}

fn resume() -> Element {
    button(
        "primary",
        "Resume",
        Command::from_message(AgentId::main(), Command::CONTINUE_TEXT.into()),
    )
}

pub fn rewind(label: &str, target: RewindTarget) -> Element {
    button("", label, Command::Timeline(TimelineCommand::Go(target)))
}

pub fn pull_request(info: &SessionInfo) -> Option<Element> {
    info.has_remote
        .then(|| button("", "Pull request", Command::PullRequest(PullRequestOptions::default())))
}

pub fn merge(info: &SessionInfo) -> Option<Element> {
    let command =
        Command::Manage(SessionCommand::Worktree(WorktreeCommand::Merge { force: false }));
    info.origin.is_some().then(|| button("", "Merge into your folder", command))
}
