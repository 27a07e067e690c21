//! Decides what may run. A pure function of the session's settings: no text from a model, a
//! file or a tool can change its answer.

use std::collections::HashSet;

use crate::protocol::Mode;

#[derive(Debug, Clone, Copy)]
pub enum Action<'a> {
    /// Changing files inside the workspace. Reading needs no permission.
    Edit,
    Command(&'a str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Ask,
    /// With the reason, in words for the model.
    Deny(&'static str),
}

#[derive(Debug, Clone, Default)]
pub struct Policy {
    mode: Mode,
    /// The mode that approving a plan returns to.
    working_mode: Mode,
    /// `--no-sandbox`: the user vouches for this machine's isolation.
    pub unconfined: bool,
    /// Somebody is there to answer questions.
    pub attended: bool,
    edits_allowed: bool,
    commands_allowed: HashSet<String>,
}

impl Policy {
    pub fn new(mode: Mode, unconfined: bool, attended: bool) -> Self {
        let mut policy = Self { unconfined, attended, ..Self::default() };
        policy.set_mode(mode);
        policy
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn working_mode(&self) -> Mode {
        self.working_mode
    }

    /// Whoever switches to `ask` wants to be asked, so that forgets every "always".
    pub fn set_mode(&mut self, mode: Mode) {
        if mode == Mode::Ask {
            self.edits_allowed = false;
            self.commands_allowed.clear();
        }
        if mode != Mode::Plan {
            self.working_mode = mode;
        }
        self.mode = mode;
    }

    pub fn allow_always(&mut self, action: Action<'_>) {
        match action {
            Action::Edit => self.edits_allowed = true,
            Action::Command(command) => drop(self.commands_allowed.insert(command.to_owned())),
        }
    }

    pub fn judge(&self, action: Action<'_>) -> Verdict {
        let allowed = match (action, self.mode) {
            (Action::Edit, Mode::Plan) => return Verdict::Deny(PLAN_FIRST),
            (Action::Edit, Mode::Auto) => true,
            (Action::Edit, Mode::Ask) => self.edits_allowed,
            // Nothing can hold a command to reading, so in plan mode a person has to judge it.
            (Action::Command(_), Mode::Plan) => false,
            (Action::Command(_), Mode::Auto) if self.unconfined => true,
            (Action::Command(command), Mode::Auto | Mode::Ask) => {
                self.commands_allowed.contains(command)
            }
        };
        match (allowed, self.attended, self.mode) {
            (true, _, _) => Verdict::Allow,
            (false, true, _) => Verdict::Ask,
            (false, false, Mode::Plan) => Verdict::Deny(PLAN_FIRST),
            (false, false, Mode::Ask) => Verdict::Deny(NOBODY_TO_ASK),
            (false, false, Mode::Auto) => Verdict::Deny(NO_SANDBOX),
        }
    }
}

const PLAN_FIRST: &str =
    "Refused: plan mode is read-only. Explore with read, grep and glob, then call propose_plan.";
const NOBODY_TO_ASK: &str = "Refused: ask mode needs the user's approval and nobody is there to give it. The user can run again with --mode auto.";
const NO_SANDBOX: &str = "Refused: there is no sandbox, and nobody is there to approve a command. The user can allow commands with --no-sandbox. Go on with the file tools.";

#[cfg(test)]
mod tests {
    use super::*;

    const LS: Action<'_> = Action::Command("ls");

    #[test]
    fn every_mode_has_its_verdicts() {
        use Verdict::{Allow, Ask, Deny};
        for (mode, unconfined, attended, edit, command) in [
            (Mode::Auto, false, true, Allow, Ask),
            (Mode::Auto, true, true, Allow, Allow),
            (Mode::Auto, false, false, Allow, Deny(NO_SANDBOX)),
            (Mode::Ask, true, true, Ask, Ask),
            (Mode::Ask, true, false, Deny(NOBODY_TO_ASK), Deny(NOBODY_TO_ASK)),
            (Mode::Plan, true, true, Deny(PLAN_FIRST), Ask),
            (Mode::Plan, true, false, Deny(PLAN_FIRST), Deny(PLAN_FIRST)),
        ] {
            let policy = Policy::new(mode, unconfined, attended);
            assert_eq!(
                (policy.judge(Action::Edit), policy.judge(LS)),
                (edit, command),
                "{policy:?}"
            );
        }
    }

    #[test]
    fn always_covers_one_exact_command_and_never_plan_mode() {
        let mut policy = Policy::new(Mode::Auto, false, true);
        policy.allow_always(LS);
        assert_eq!(policy.judge(LS), Verdict::Allow);
        assert_eq!(policy.judge(Action::Command("ls; rm x")), Verdict::Ask);
        policy.set_mode(Mode::Plan);
        assert_eq!(policy.judge(LS), Verdict::Ask);
    }
}
