//! Drafts a commit's message from a plan's goal and the outlines of its diffs, without a model.

use super::commit;
use crate::diff::CONTEXT_LINES;
use crate::engine::files::compare::kind;
use crate::engine::services::ChangeList;
use crate::plan::Change;
use crate::protocol::{Event, SymbolChangeKind};
use crate::text;

const MAX_SUBJECT_BYTES: usize = 72;
const MAX_IN_SUBJECT: usize = 4;
const MAX_DESCRIBED_FILES: usize = 20;

pub async fn commit_message(list: &mut ChangeList) -> Result<Event, String> {
    let (steps, remark) = commit::kept_since_head(list).await?;
    let (mut actions, mut body) = (Vec::new(), String::new());
    for step in steps.iter().take(MAX_DESCRIBED_FILES) {
        let symbols = list.diff(step, CONTEXT_LINES).await?.symbols;
        let of_symbols: Vec<_> = symbols
            .iter()
            .map(|symbol| format!("{} {}", verb(symbol.change), symbol.name))
            .collect();
        match kind(step) {
            Change::Added => actions.push(format!("add {}", step.path)),
            Change::Removed => actions.push(format!("remove {}", step.path)),
            Change::Modified if symbols.is_empty() => actions.push(format!("change {}", step.path)),
            Change::Modified => {
                body += &format!("\n{}: {}", step.path, text::fit(&of_symbols.join(", "), 200));
                actions.extend(of_symbols);
            }
        }
    }
    let paths: Vec<_> = steps.iter().map(|step| step.path.clone()).collect();
    let goal = list.user_dir().log().main().state(|it| it.plan.goal_of(&paths));
    let mut message = goal.unwrap_or_else(|| subject(&actions));
    if actions.len() > 1 && !body.is_empty() {
        message += &format!("\n{body}");
    }
    Ok(Event::CommitDraft { message, remark })
}

/// As many of the actions as fit, and at least the first.
fn subject(actions: &[String]) -> String {
    let mut subject = String::new();
    for count in (1..=actions.len().min(MAX_IN_SUBJECT)).rev() {
        subject =
            actions[..count].join(", ") + if count < actions.len() { " and more" } else { "" };
        if subject.len() <= MAX_SUBJECT_BYTES {
            break;
        }
    }
    text::capitalized(&subject)
}

fn verb(fate: SymbolChangeKind) -> &'static str {
    match fate {
        SymbolChangeKind::Added => "add",
        SymbolChangeKind::Removed => "remove",
        SymbolChangeKind::Modified => "change",
        SymbolChangeKind::Moved => "move",
        SymbolChangeKind::Renamed => "rename",
    }
}
