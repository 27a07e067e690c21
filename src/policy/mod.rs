//! Decides what may run, where, and what it may touch. All of it is a pure function of the
//! session's settings: no text from a model, a file or a tool can widen it.

mod git;
mod hosts;
mod imported;
mod input;
mod layout;
mod line;
mod masks;
mod rules;
pub mod secrets;
mod targets;

use std::collections::{BTreeSet, HashSet};

pub use hosts::{AddressScope, Destination, HostRule, address_scope};
pub use imported::{CommandRule, FileAction, ImportedRules, RuleFile};
pub use input::{END_OF_INPUT, INTERRUPT, InputRequest, Typing};
pub use layout::{Access, Grant, Layout};
pub use line::{ShellLine, is_default_shell, is_shell};
pub use masks::Masks;
pub use rules::Rules;
pub use targets::written_paths;

use serde::{Deserialize, Serialize};

use self::rules::RuleKind;
use crate::protocol::Mode;

const PLAN_FIRST: &str =
    "Refused: plan mode is read-only. Explore with read, grep and glob, then call propose_plan.";
const NOBODY_TO_ASK: &str = "Refused: ask mode needs the user's approval and nobody is there to \
                             give it. The user can run again with --mode auto.";
const NO_SANDBOX: &str = "Refused: this machine cannot enforce the sandbox, and nobody is there \
                          to approve a command. The user can allow commands with --no-sandbox. \
                          Go on with the file tools.";
const NOT_OUTSIDE: &str = "Refused: nobody is there to approve running outside the sandbox. The \
                           user can allow a command for good under `outside` in [commands]; such \
                           a rule covers that command alone, with nothing chained to it. Go on \
                           inside the sandbox, or say what is left to do.";

/// Whether commands run in a sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Confinement {
    Enforced,
    /// The kernel cannot enforce a sandbox.
    Unavailable,
    /// `--no-sandbox`: the user vouches for this machine's isolation.
    Waived,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PolicyDecision {
    Allow,
    /// The user must approve. Holds the reason, unless that is only the mode.
    Ask(Option<String>),
    /// Holds the reason, worded for the model.
    Deny(String),
}

/// Where a command runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Location {
    Sandbox,
    /// Outside an available sandbox, with the user's own access.
    Outside,
    /// There is no sandbox.
    Unconfined,
}

/// A command that the agent wants to run, with the facts that the policy needs.
#[derive(Clone, Copy)]
pub struct CommandRequest<'a> {
    pub text: &'a str,
    pub asks_to_leave: bool,
    /// Hooks or settings that commands wrote, which a command outside might run.
    pub planted: &'a [String],
    /// True if the command can change only a task's own repository, in which the user's work is committed.
    pub has_own_repository: bool,
    pub is_file: &'a (dyn Fn(&str) -> bool + Sync),
}

/// A call to an MCP server's tool.
#[derive(Clone, Copy)]
pub struct ToolUse<'a> {
    pub name: &'a str,
    /// The server claims that the tool is read-only.
    pub only_reads: bool,
    /// The server runs in the sandbox.
    pub is_sandboxed: bool,
    /// The server comes from the user's settings, not the project's.
    pub is_users: bool,
    /// The caller works in a worktree, and the server can reach the user's folder.
    pub bypasses_worktree: bool,
}

#[derive(Debug, Clone)]
pub struct Policy {
    mode: Mode,
    /// The mode that approving a plan returns to.
    working_mode: Mode,
    confinement: Confinement,
    /// Somebody is there to answer questions.
    attended: bool,
    rules: Rules,
    edits_allowed: bool,
    commands_allowed: HashSet<(String, Location)>,
    tools_allowed: HashSet<String>,
}

impl Policy {
    pub fn new(mode: Mode, confinement: Confinement, attended: bool, rules: Rules) -> Self {
        let mut policy = Self {
            mode,
            working_mode: Mode::default(),
            confinement,
            attended,
            rules,
            edits_allowed: false,
            commands_allowed: HashSet::new(),
            tools_allowed: HashSet::new(),
        };
        policy.set_mode(mode);
        policy
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn working_mode(&self) -> Mode {
        self.working_mode
    }

    /// Switching to `ask` forgets every "always" answer, since the user wants to be asked again.
    pub fn set_mode(&mut self, mode: Mode) {
        if mode == Mode::Ask {
            self.forget_approvals();
        }
        if mode != Mode::Plan {
            self.working_mode = mode;
        }
        self.mode = mode;
    }

    pub fn forget_approvals(&mut self) {
        self.edits_allowed = false;
        self.commands_allowed.clear();
        self.tools_allowed.clear();
    }

    /// What the user has approved until they quit, in words.
    pub fn approvals(&self) -> Vec<String> {
        let command = |(text, place): &(String, Location)| {
            let outside = if *place == Location::Outside { " outside the sandbox" } else { "" };
            match text.split_once('\0') {
                Some((job, input)) => format!("typing {input:?} into `{job}`{outside}"),
                None => format!("`{text}`{outside}"),
            }
        };
        let named = self.commands_allowed.iter().map(command).chain(self.tools_allowed.clone());
        let edits = self.edits_allowed.then(|| "all edits".to_owned());
        edits.into_iter().chain(BTreeSet::from_iter(named)).collect()
    }

    pub fn set_attended(&mut self, attended: bool) {
        self.attended = attended;
    }

    pub fn allow_edits(&mut self) {
        self.edits_allowed = true;
    }

    /// Allows exactly this command text for the rest of the session.
    pub fn allow_command(&mut self, text: &str, location: Location) {
        self.commands_allowed.insert((text.to_owned(), location));
    }

    /// Allows the tool with any arguments for the rest of the session.
    pub fn allow_tool(&mut self, name: &str) {
        self.tools_allowed.insert(name.to_owned());
    }

    pub fn judge_tool(&self, tool: ToolUse<'_>) -> PolicyDecision {
        if let Some((rule, file)) = self.rules.imported.denying_tool(tool.name) {
            return denied_by(rule, file);
        }
        let is_vouched_for =
            tool.is_users || tool.is_sandboxed || self.confinement == Confinement::Waived;
        let concern = match self.rules.for_tool(tool.name) {
            Some((RuleKind::Deny, rule)) => return denied(&rule.text),
            _ if self.mode == Mode::Plan && !tool.only_reads => {
                return PolicyDecision::Deny(PLAN_FIRST.into());
            }
            None if tool.bypasses_worktree && !tool.only_reads => {
                return PolicyDecision::Deny(format!(
                    "Refused: this tool could change the user's folder, and you work in a copy of it. \
                     Use your own tools, or say in your report that the user can add {:?} to `allow`.",
                    tool.name
                ));
            }
            _ if self.tools_allowed.contains(tool.name) => return PolicyDecision::Allow,
            Some((RuleKind::Ask, rule)) => format!("a rule asks about `{}`", rule.text),
            Some((RuleKind::Allow, _)) => return PolicyDecision::Allow,
            _ if !is_vouched_for => {
                "this server comes from the project, and runs outside the sandbox".into()
            }
            _ if self.working_mode == Mode::Ask => return self.ask(None, NOBODY_TO_ASK),
            _ => return PolicyDecision::Allow,
        };
        self.ask_about(concern)
    }

    /// Judges an edit that the layout allows. Reading needs no permission.
    pub fn judge_edit(&self) -> PolicyDecision {
        match self.mode {
            Mode::Plan => PolicyDecision::Deny(PLAN_FIRST.into()),
            Mode::Ask if !self.edits_allowed => self.ask(None, NOBODY_TO_ASK),
            Mode::Ask | Mode::Auto => PolicyDecision::Allow,
        }
    }

    pub fn judge_command(&self, request: CommandRequest<'_>) -> (Location, PolicyDecision) {
        let line = ShellLine::parse(request.text);
        let may_leave = self.mode != Mode::Plan
            && self.rules.allows_outside(request.text, &line, request.is_file);
        let location = match self.confinement {
            Confinement::Enforced if may_leave || request.asks_to_leave => Location::Outside,
            Confinement::Enforced => Location::Sandbox,
            Confinement::Unavailable | Confinement::Waived => Location::Unconfined,
        };
        (location, self.decide(request, &line, location, may_leave))
    }

    fn decide(
        &self,
        request: CommandRequest<'_>,
        line: &ShellLine,
        location: Location,
        may_leave: bool,
    ) -> PolicyDecision {
        if let Some(rule) = self.rules.denying(line) {
            return denied(&rule.text);
        } else if let Some((rule, file)) = self.rules.imported.denying(line) {
            return denied_by(rule, file);
        }
        let concern = self.concern(request, line, location);
        // Only the sandbox can keep a command read-only, so elsewhere the user judges each one.
        if self.mode == Mode::Plan && location != Location::Sandbox {
            return self.ask(concern, PLAN_FIRST);
        }
        let approved = self.commands_allowed.contains(&(request.text.to_owned(), location));
        let is_free = self.mode != Mode::Ask || self.rules.allows(line);
        match (concern, location, self.confinement) {
            _ if approved && (location != Location::Outside || request.planted.is_empty()) => {
                PolicyDecision::Allow
            }
            (Some(concern), ..) => self.ask_about(concern),
            (None, ..) if may_leave => PolicyDecision::Allow,
            (None, Location::Outside, _) => self.ask(None, NOT_OUTSIDE),
            (None, _, Confinement::Unavailable) if self.mode == Mode::Auto => {
                self.ask(None, NO_SANDBOX)
            }
            (None, _, Confinement::Enforced | Confinement::Waived) if is_free => {
                PolicyDecision::Allow
            }
            (None, ..) => self.ask(None, NOBODY_TO_ASK),
        }
    }

    /// Why a person should see this command in any mode.
    fn concern(
        &self,
        request: CommandRequest<'_>,
        line: &ShellLine,
        location: Location,
    ) -> Option<String> {
        let planted = (location == Location::Outside && !request.planted.is_empty()).then(|| {
            let names = crate::text::some_of(request.planted, 3);
            format!("a command wrote {names}, which could run with it until `reins trust`")
        });
        let by_rule =
            || self.rules.asking(line).map(|rule| format!("a rule asks about `{}`", rule.text));
        let folders = line.folders();
        let is_file = |name: &str| {
            !name.is_empty()
                && folders.iter().any(|folder| (request.is_file)(&format!("{folder}/{name}")))
        };
        let parts = line.all_parts().filter(|_| self.confinement != Confinement::Waived);
        let is_harmless = |part| {
            request.has_own_repository
                && location == Location::Sandbox
                && git::stays_at_head(part, &is_file)
        };
        let mut unaccepted =
            parts.filter(|part| !self.rules.accepts_danger(part) && !is_harmless(part));
        planted.or_else(by_rule).or_else(|| unaccepted.find_map(|part| git::danger(part, &is_file)))
    }

    fn ask_about(&self, concern: String) -> PolicyDecision {
        let refusal = format!(
            "Refused: {concern}, and nobody is there to approve it. Find another way, or leave it to \
             the user."
        );
        self.ask(Some(concern), &refusal)
    }

    fn ask(&self, concern: Option<String>, refusal: &str) -> PolicyDecision {
        if self.attended {
            PolicyDecision::Ask(concern)
        } else {
            PolicyDecision::Deny(refusal.to_owned())
        }
    }
}

fn denied(rule: &str) -> PolicyDecision {
    PolicyDecision::Deny(format!("Refused: the user's rules deny `{rule}`. Do without it."))
}

fn denied_by(rule: &str, file: &std::path::Path) -> PolicyDecision {
    PolicyDecision::Deny(format!("Refused: {} denies `{rule}`. Do without it.", file.display()))
}

#[cfg(test)]
mod tests {
    use super::Confinement::{Enforced, Unavailable, Waived};
    use super::*;

    fn policy(mode: Mode, confinement: Confinement, attended: bool) -> Policy {
        let rules = "allow = ['make', 'git rebase']\nask = ['npm publish']\ndeny = ['rm']\noutside = ['git push']";
        Policy::new(mode, confinement, attended, toml::from_str(rules).unwrap())
    }

    /// One letter for each command: runs in the Sandbox, Outside or Unconfined, `?` asks, `-` is refused.
    fn decisions(policy: &Policy, commands: &[&str]) -> String {
        let letter = |text: &&str| {
            let asks_to_leave = text.starts_with("gh");
            match policy.judge_command(CommandRequest {
                text,
                asks_to_leave,
                planted: &[],
                has_own_repository: false,
                is_file: &|_| false,
            }) {
                (location, PolicyDecision::Allow) => format!("{location:?}").remove(0),
                (_, PolicyDecision::Ask(_)) => '?',
                (_, PolicyDecision::Deny(_)) => '-',
            }
        };
        commands.iter().map(letter).collect()
    }

    #[test]
    fn every_mode_has_its_decisions() {
        let commands = [
            "ls",
            "make",
            "npm publish",
            "rm x",
            "git stash",
            "git rebase x",
            "git push",
            "git push -f",
            "gh pr",
        ];
        for (mode, confinement, expected) in [
            (Mode::Auto, Enforced, "SS?-?SO??"),
            (Mode::Ask, Enforced, "?S?-?SO??"),
            (Mode::Plan, Enforced, "SS?-?SS??"),
            (Mode::Auto, Unavailable, "???-??U??"),
            (Mode::Auto, Waived, "UU?-UUUUU"),
            (Mode::Ask, Waived, "?U?-?UUU?"),
            (Mode::Plan, Waived, "???-?????"),
        ] {
            let [watched, alone] =
                [true, false].map(|attended| policy(mode, confinement, attended));
            assert_eq!(decisions(&watched, &commands), expected, "{watched:?}");
            assert_eq!(decisions(&alone, &commands), expected.replace('?', "-"), "{alone:?}");
        }
    }

    #[test]
    fn always_covers_one_exact_command_in_one_place_and_never_plan_mode() {
        let mut policy = policy(Mode::Auto, Enforced, true);
        policy.allow_command("gh pr", Location::Outside);
        policy.allow_command("gh api", Location::Sandbox);
        assert_eq!(decisions(&policy, &["gh pr", "gh pr; id", "gh api"]), "O??");
        policy.set_mode(Mode::Plan);
        assert_eq!(decisions(&policy, &["gh pr"]), "?");
    }
}
