//! Refuses a request that has come too late to do what its user saw.

use crate::engine::jobs::Services;
use crate::protocol::{Command, Entry, Problem, Request, entries_after};

pub fn check(Services { log, prompts, .. }: &Services, request: &Request) -> Result<(), Problem> {
    let Request { commands, seen, .. } = request;
    if commands.iter().any(|it| matches!(it, Command::Answer { id, .. } if !prompts.is_open(*id))) {
        return Err(Problem::question_gone());
    }
    let has_moved_on = |entries: &[Entry]| {
        let mut unseen = entries_after(entries, *seen).iter();
        unseen.any(|entry| commands.iter().any(|command| command.is_outdated_by(entry)))
    };
    if log.bus().history(has_moved_on) {
        let hint = "Look at where it stands now, then decide again.";
        return Err(Problem::state("the work had moved on, so nothing was done", hint));
    }
    Ok(())
}
