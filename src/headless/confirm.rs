//! `reins pr` shows what it is about to push, and asks in the terminal.

use std::io;

use crate::protocol::{Answer, PullRequestDraft};

pub fn shown(draft: &PullRequestDraft, is_confirmed: bool) -> String {
    let warnings: String = draft.warnings.iter().map(|warning| format!("! {warning}\n")).collect();
    let question =
        if is_confirmed { String::new() } else { format!("{} [y/N] ", draft.question()) };
    format!("\n{}\n\n{warnings}{question}", draft.to_text())
}

/// Blocks.
pub fn answer(is_confirmed: bool) -> Answer {
    let mut line = String::new();
    let is_yes = is_confirmed
        || io::stdin().read_line(&mut line).is_ok()
            && ["y", "yes"].contains(&&*line.trim().to_lowercase());
    if is_yes { Answer::Yes } else { Answer::No { reason: String::new() } }
}
