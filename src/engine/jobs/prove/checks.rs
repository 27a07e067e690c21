//! The checks that judge the session's work, and which of them may be run on a guess.

use crate::engine::checks::has_effects;
use crate::engine::gates::users_checks;
use crate::engine::halt::Halt;
use crate::engine::services::Executor;
use crate::text;

#[derive(Clone, Default, PartialEq)]
pub struct Checks {
    pub safe: Vec<String>,
    /// The checks that need a resource, or that run outside the sandbox.
    with_effects: Vec<String>,
}

impl Checks {
    pub async fn find(exec: &Executor) -> Result<Self, Halt> {
        let log = exec.log().session();
        let planned = log.state(|state| state.tasks.checks.clone());
        let mut checks = Self::default();
        for command in [users_checks(exec.setup(), log), planned].concat() {
            let is_known = checks.safe.contains(&command) || checks.with_effects.contains(&command);
            if is_known || command.trim().is_empty() {
                continue;
            } else if has_effects(exec, &command).await? {
                checks.with_effects.push(command);
            } else {
                checks.safe.push(command);
            }
        }
        Ok(checks)
    }

    pub fn is_empty(&self) -> bool {
        self.safe.is_empty() && self.with_effects.is_empty()
    }

    /// Why a function that no safe check holds may be held all the same.
    pub fn doubt(&self) -> Option<String> {
        let command = text::quote(self.with_effects.first()?);
        Some(format!("{command} has effects outside a worktree, so it was not run"))
    }
}
