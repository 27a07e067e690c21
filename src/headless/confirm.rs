//! `reins pr` shows what it is about to push, and asks in the terminal.

use std::io;

use crate::protocol::{Answer, PullRequestDraft};

pub fn shown(draft: &PullRequestDraft) -> String {
    let warnings: String = draft.warnings.iter().map(|warning| format!("! {warning}\n")).collect();
    format!("\n{}\n\n{warnings}{} [y/N] ", draft.to_text(), draft.question())
}

/// Blocks.
pub fn answer() -> Answer {
    let mut line = String::new();
    match io::stdin().read_line(&mut line).map(|_| line.trim().to_lowercase()).as_deref() {
        Ok("y" | "yes") => Answer::Yes,
        _ => Answer::No { reason: String::new() },
    }
}
