//! The session as a tree: rewinds, notes, attempts, loops and the handoff.

pub mod attempts;
mod loops;
mod notes;
mod rewinds;

use crate::agents::{busy_repository, git_state, worktrees};
use crate::support::*;

fn note(text: &str) -> Reply {
    call("note", json!({"text": text}))
}

/// Every file's path, mode and bytes, and every link's target.
fn files(project: &Project) -> String {
    project.shell(
        "find . -name .git -prune -o -type l -print -exec readlink {} ';' -o -type f -exec cksum {} + | sort; \
         find . -name .git -prune -o -type f -perm -u+x -print | sort",
    )
}

/// A section of the handoff.
fn handed_off(project: &Project, title: &str) -> String {
    let page = project.reins(&["handoff"]).succeeded();
    let section = page.split("\n## ").find_map(|section| section.strip_prefix(title));
    section.unwrap_or_else(|| panic!("no {title}: {page}")).trim().to_owned()
}

pub fn recorded(project: &Project, kind: &str) -> usize {
    let journal = std::fs::read_to_string(project.journal()).unwrap();
    journal.matches(&format!(r#""type":"{kind}""#)).count()
}

/// Sends a prompt, and waits for the end of its turn.
pub fn ask(project: &Project, terminal: &Terminal, prompt: &str, replies: Vec<Reply>) {
    let answer = format!("Answered {prompt}.");
    project.model.play(replies.into_iter().chain([say(&answer)]));
    terminal.send(prompt);
    terminal.until("the verdict", |screen| {
        let text = screen.contents();
        text.split_once(&answer).is_some_and(|(_, rest)| rest.contains("shift+tab mode"))
    });
    eventually("the turn's end", || recorded(project, "turn_end") >= recorded(project, "prompt"));
}

/// From any view but the Timeline.
pub fn preview_rewind(project: &Project, terminal: &Terminal, prompt: &str) {
    project.model.expect_rewind();
    terminal.send("/timeline");
    terminal.expect("Timeline · ");
    terminal.expect("enter rewind");
    terminal.click(&format!("› {prompt} "));
    terminal.press(key::ENTER);
    terminal.expect(&format!("Go to before “{prompt}”? · "));
}

/// Back to an empty composer, in which a rewind has left its prompt.
pub fn clear_draft(terminal: &Terminal) {
    terminal.press(key::ESC);
    terminal.expect("enter send");
    terminal.press(key::ctrl('c'));
    terminal.expect("Cleared.");
}
