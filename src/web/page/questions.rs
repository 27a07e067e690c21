//! The question that waits for the user. Its subject scrolls, and its buttons stay in view.

use super::controls::{button, buttons, holding, submit, tab_button, text_field};
use super::scene::Scene;
use super::{diff, markdown};
use crate::protocol::{
    Answer, PendingQuestion, PublishStep, PullRequestDraft, Question, QuestionId,
};
use crate::text;
use crate::web::act::{Action, Tab};
use crate::web::node::{Element, el, scroller};
use crate::web::slots::Slots;

/// The form of a question's own field.
pub fn form(id: QuestionId) -> String {
    format!("question {}", id.0)
}

pub fn draw(scene: &Scene<'_>, slots: &mut Slots) {
    let card = |ask: &PendingQuestion| {
        let element = match ask.question {
            Question::Plan => {
                tab_button("primary to-plan", "A plan needs your approval", Tab::Plan)
                    .set("data-opens", ask.id.0.to_string())
            }
            _ => card(ask, scene),
        };
        (ask.id.0, element.flag("data-needs-user", true))
    };
    slots.set("question", scene.question().map(card));
}

fn card(
    PendingQuestion { id, agent, question, times_out_from }: &PendingQuestion,
    scene: &Scene<'_>,
) -> Element {
    let asker = if agent.is_main() { String::new() } else { format!("{agent}: ") };
    let waiting = scene.questions.len() - 1;
    let timeout = scene.session.info().question_timeout.filter(|_| times_out_from.is_some());
    let remarks = [
        timeout.map(|time| {
            format!(
                "If you are gone for {}, the work goes on without you.",
                text::roughly(time.as_secs_f64())
            )
        }),
        (waiting > 0).then(|| format!("{} after this one.", text::count(waiting, "question"))),
    ];
    let remarks = remarks.into_iter().flatten().map(|text| el("p", "aside").with(text));
    let note = holding(*id, text_field(&form(*id), "Reason or note (optional)"));
    el("div", "card urgent question")
        .with(el("h2", "").with(asker + &question.title()))
        .with(scroller("div", "subject").with_all(subject(*id, question)).with_all(remarks))
        .with_all(
            question
                .takes_reason()
                .then_some(note)
                .filter(|_| !matches!(question, Question::Choice { .. })),
        )
        .with_all(buttons(answers(*id, question)))
}

fn subject(id: QuestionId, question: &Question) -> Vec<Element> {
    let (subject, remarks) = question.details();
    let remarks = remarks.iter().map(|text| el("p", "words").with(text));
    let parts = subject.map(|text| el("pre", "wrap").with(text)).into_iter().chain(remarks);
    match question {
        Question::Edit { diffs, .. } | Question::Overrule { diffs } => {
            diffs.iter().map(diff::with_title).collect()
        }
        Question::PullRequest(draft) => pull_request(id, draft),
        Question::Choice { question, .. } => vec![markdown::render(question)],
        Question::Server { address: Some(address), .. } => {
            parts.chain([el("a", "button").with_link(address).with("Open this address")]).collect()
        }
        _ => parts.collect(),
    }
}

/// What would be hardest to take back comes first. The description is shown as it is sent.
fn pull_request(id: QuestionId, draft: &PullRequestDraft) -> Vec<Element> {
    let warnings = draft.warnings.iter().map(|text| el("p", "warning").with(format!("! {text}")));
    let title = (draft.step == PublishStep::Open).then(|| el("h3", "").with(&draft.wording.title));
    let route =
        [draft.route()].into_iter().chain(draft.earlier()).map(|text| el("p", "aside").with(text));
    let commits = draft.commits().map(|(message, files)| {
        el("div", "")
            .with(el("p", "words").with(format!("● {message}")))
            .with(el("p", "aside").with(files))
    });
    let wording = text_field(&form(id), "The pull request's wording")
        .set("data-initial", draft.to_editable());
    let editor =
        el("details", "").with(el("summary", "accent").with("Edit the wording")).with(wording);
    let description = Some(&draft.wording.description)
        .filter(|it| !it.is_empty())
        .map(|it| el("pre", "wrap").with(it));
    warnings.chain(title).chain(route).chain(commits).chain(description).chain([editor]).collect()
}

fn answers(id: QuestionId, question: &Question) -> Vec<Element> {
    let answer = |class, label: &str, answer| {
        submit(class, label, Action::Answer { id, answer }, &[&form(id)])
    };
    let (recommended, no) = (recommended(question), Answer::No { reason: String::new() });
    let approvals = question.approvals().into_iter().enumerate();
    let mut all = Vec::from_iter(approvals.map(|(index, (label, yes))| {
        answer(if Some(index) == recommended { "primary" } else { "" }, &label, yes)
    }));
    match question {
        Question::Choice { .. } => {}
        Question::Server { .. } => all.push(answer("danger", "Decline", no)),
        Question::PullRequest(draft) => {
            // An edit is only taken, and then shown again.
            all.push(answer("primary for-edit", "Take my edit", Answer::Yes));
            let label = if draft.is_draft { "Ready for review" } else { "As a draft" };
            let toggle = answer("", label, Answer::Choose(PullRequestDraft::TOGGLE_DRAFT));
            all.extend((draft.step == PublishStep::Open).then_some(toggle));
            all.extend(
                (draft.files.len() > 1)
                    .then(|| answer("", "Squash", Answer::Choose(PullRequestDraft::SQUASH))),
            );
            all.push(button("danger", "Not now", Action::Answer { id, answer: no }));
        }
        _ => all.push(answer("danger", if question.takes_reason() { "Reject" } else { "No" }, no)),
    }
    all
}

fn recommended(question: &Question) -> Option<usize> {
    match question {
        Question::Choice { recommended, .. } => *recommended,
        Question::Server { marked, .. } => *marked,
        _ => Some(0),
    }
}
