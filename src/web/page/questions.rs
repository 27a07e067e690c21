//! The questions that wait for the user.

use super::changes;
use crate::protocol::{PendingQuestion, Question};
use crate::web::node::{Action, Element, Patch, Patches, button, el, form};

pub fn show(ask: &PendingQuestion, patches: &mut Patches) {
    let key = ask.id.0.to_string();
    let asker = (!ask.agent.is_main()).then(|| format!("{}: ", ask.agent));
    let card = el("div", "card urgent")
        .with(el("h2", "").with(asker.unwrap_or_default() + &ask.question.title()));
    if ask.question != Question::Plan {
        return patches.put("asks", &key, card.with_all(subject(&ask.question)).with(answers(ask)));
    }
    // The buttons come after the commands that they would allow.
    patches.put("ruling", &key, el("div", "card urgent").with(answers(ask)));
    patches.put("asks", &key, el("button", "primary to-plan").with("A plan needs your approval"));
    patches.push(Patch::Tab { name: "plan" });
}

pub fn hide(ask: &PendingQuestion, patches: &mut Patches) {
    for slot in ["asks", "ruling"] {
        patches.drop(slot, &ask.id.0.to_string());
    }
    if ask.question == Question::Plan {
        patches.push(Patch::Tab { name: "session" });
    }
}

fn subject(question: &Question) -> Vec<Element> {
    if let Question::Edit { diffs, .. } | Question::Overrule { diffs } = question {
        return diffs.iter().map(changes::file_diff).collect();
    }
    let (subject, remarks) = question.details();
    let subject = subject.map(|text| el("pre", "wrap").with(text));
    let link = match question {
        Question::Server { address: Some(address), .. } => {
            Some(el("p", "").with(el("a", "").with_link(address).with("Open this address")))
        }
        _ => None,
    };
    let remarks = remarks.iter().map(|text| el("p", "words").with(text));
    subject.into_iter().chain(remarks).chain(link).collect()
}

fn answers(PendingQuestion { id, question, .. }: &PendingQuestion) -> Element {
    let (id, text) = (*id, String::new());
    let recommended = match question {
        Question::Choice { recommended, .. } => *recommended,
        Question::Server { marked, .. } => *marked,
        _ => Some(0),
    };
    let approval = |(index, (label, answer)): (usize, (String, _))| {
        button(
            if Some(index) == recommended { "primary" } else { "" },
            &label,
            Action::Answer { id, answer },
        )
    };
    let refusal = match question {
        Question::Choice { .. } if question.is_open() => {
            return form("Your answer", "primary", "Answer", Action::Reply { id, text });
        }
        Question::Choice { .. } => form("Another answer", "", "Answer", Action::Reply { id, text }),
        Question::Server { is_typed, .. } => {
            let reply = Action::Reply { id, text: String::new() };
            let decline = button("danger", "Decline", Action::Reject { id, text });
            el("div", "")
                .with_all(is_typed.then(|| form("Your answer", "", "Answer", reply)))
                .with(el("div", "buttons").with(decline))
        }
        _ if question.takes_reason() => {
            form("Why not? (optional)", "danger", "Reject", Action::Reject { id, text })
        }
        _ => el("div", "buttons").with(button("danger", "No", Action::Reject { id, text })),
    };
    el("div", "")
        .with(
            el("div", "buttons")
                .with_all(question.approvals().into_iter().enumerate().map(approval)),
        )
        .with(refusal)
}
