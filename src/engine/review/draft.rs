//! Drafts a commit's message from a plan's goal and the outlines of its diffs, without a model.

use super::versions::kind;
use super::{Desk, Refusal};
use crate::diff::CONTEXT_LINES;
use crate::plan::Change;
use crate::protocol::{AgentId, Event, SymbolFate};
use crate::text;

const LONGEST_SUBJECT: usize = 72;
const MOST_IN_SUBJECT: usize = 4;
const MOST_DESCRIBED: usize = 20;

impl Desk {
    pub async fn draft_commit(&mut self) -> Result<Event, Refusal> {
        let (steps, remark) = self.due_for_commit().await?;
        let (mut deeds, mut body) = (Vec::new(), String::new());
        for step in steps.iter().take(MOST_DESCRIBED) {
            let symbols = self.compare(step, CONTEXT_LINES).await?.symbols;
            let of_symbols: Vec<_> = symbols
                .iter()
                .map(|symbol| format!("{} {}", verb(symbol.change), symbol.name))
                .collect();
            match kind(step) {
                Change::Added => deeds.push(format!("add {}", step.path)),
                Change::Removed => deeds.push(format!("remove {}", step.path)),
                Change::Modified if symbols.is_empty() => {
                    deeds.push(format!("change {}", step.path))
                }
                Change::Modified => {
                    body += &format!("\n{}: {}", step.path, text::fit(&of_symbols.join(", "), 200));
                    deeds.extend(of_symbols);
                }
            }
        }
        let paths: Vec<_> = steps.iter().map(|step| step.path.clone()).collect();
        let goal = self.session.agent_state(&AgentId::main(), |it| it.undertaking.goal_of(&paths));
        let mut message = goal.unwrap_or_else(|| subject(&deeds));
        if deeds.len() > 1 && !body.is_empty() {
            message += &format!("\n{body}");
        }
        Ok(Event::CommitDraft { message, remark })
    }
}

/// As many of the deeds as fit, and at least the first.
fn subject(deeds: &[String]) -> String {
    let mut subject = String::new();
    for count in (1..=deeds.len().min(MOST_IN_SUBJECT)).rev() {
        subject = deeds[..count].join(", ") + if count < deeds.len() { " and more" } else { "" };
        if subject.len() <= LONGEST_SUBJECT {
            break;
        }
    }
    if let Some(initial) = subject.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    subject
}

fn verb(fate: SymbolFate) -> &'static str {
    match fate {
        SymbolFate::Added => "add",
        SymbolFate::Removed => "remove",
        SymbolFate::Modified => "change",
        SymbolFate::Moved => "move",
        SymbolFate::Renamed => "rename",
    }
}
