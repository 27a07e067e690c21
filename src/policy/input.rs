//! Judges what an agent types into a job. Any job may be a shell or an interpreter, so typed text is
//! judged as a command too, together with the unfinished line before it.

use serde::{Deserialize, Serialize};

use super::line::{ShellLine, is_shell, program};
use super::{Confinement, Location, NO_SANDBOX, NOBODY_TO_ASK, PLAN_FIRST, Policy, PolicyDecision};
use crate::protocol::Mode;

pub const INTERRUPT: &str = "\u{3}";
pub const END_OF_INPUT: char = '\u{4}';
/// How IPython, gdb, psql, SQLite, vi and Perl pass a line to a shell.
const SHELL_ESCAPES: [&str; 7] = ["!", "\\!", ":!", ".shell ", ".system ", "shell ", "system "];
const QUOTES: [char; 3] = ['\'', '"', '`'];
const NOT_OUTSIDE: &str = "Refused: this job runs outside the sandbox, so the user has to approve \
                           what is typed into it, and nobody is there. Say what is left to do.";

/// What has been typed into one job, as far as it bears on what is typed next.
#[derive(Clone, Serialize, Deserialize)]
pub struct Typing {
    /// The text since the last complete command.
    text: String,
    is_terminal: bool,
    has_shell: bool,
}

impl Typing {
    pub fn new(command: &str, is_terminal: bool) -> Self {
        Self { text: String::new(), is_terminal, has_shell: starts_shell(command) }
    }

    /// The state once `input` has been typed too.
    pub fn followed_by(&self, input: &str) -> Self {
        let is_complete = self.text.ends_with('\n')
            && !self.text.ends_with("\\\n")
            && shlex::split(&self.text).is_some();
        let mut text = if is_complete { String::new() } else { self.text.clone() };
        for key in input.replace("\r\n", "\n").chars() {
            match key {
                END_OF_INPUT | '\0' => {}
                '\r' => text.push('\n'),
                '\u{3}' if self.is_terminal || input == INTERRUPT => text.push('\n'),
                // After a key for a signal, a line editor may drop the line or go on with it.
                '\u{3}' | '\u{1a}' | '\u{1c}' => {
                    let is_in_line = !text.is_empty() && !text.ends_with('\n');
                    text.extend(is_in_line.then_some(key).into_iter().chain(['\n']));
                }
                _ => text.push(key),
            }
        }
        Self { has_shell: self.has_shell || starts_shell(&text), text, ..*self }
    }

    /// The commands that the job may take the text for: first the text as it was typed, then with its
    /// continued lines joined, and what an interpreter might run for either.
    pub fn commands(&self) -> Vec<String> {
        let mut commands = Vec::new();
        for whole in [self.text.clone(), self.text.replace("\\\n", "")] {
            for command in [whole.trim().to_owned(), inner_commands(whole.trim())] {
                if !command.is_empty() && !commands.contains(&command) {
                    commands.push(command);
                }
            }
        }
        commands
    }

    /// Whether a line editor would run something other than the text: by completion, by the history,
    /// or by keys that erase. Arrow keys alone are for a menu, unless there is a shell.
    fn is_edited(&self) -> bool {
        let is_edited = |line: &str| {
            let arrows = ["\u{1b}[A", "\u{1b}[B", "\u{1b}[C", "\u{1b}[D"];
            let words = arrows.iter().fold(line.to_owned(), |line, arrow| line.replace(arrow, ""));
            let has_words = words.contains(|c: char| !c.is_control() && c != ' ');
            // `bash -i` edits lines on a pipe too. To other programs on a pipe, a tab is data.
            let is_key =
                |c: char| c.is_control() && (c != '\t' || self.is_terminal || self.has_shell);
            let has_keys = line.trim_start_matches(['\t', ' ']).contains(is_key);
            let recalls = |rest: &str| rest.starts_with(|c| !" \t=(\"'".contains(c));
            let has_history = line.starts_with('^') || line.split('!').skip(1).any(recalls);
            let has_history = has_history || line.contains("!!");
            has_keys && has_words || self.has_shell && (has_keys || has_history)
        };
        self.text.lines().any(is_edited)
    }
}

/// What an interpreter might pass to a shell for this text, a command a line.
fn inner_commands(whole: &str) -> String {
    // An open quote may be only an apostrophe, which must not hide the lines after it.
    let is_split = whole.contains('\n') && shlex::split(whole).is_none();
    let inner = whole.lines().flat_map(|line| {
        let line = line.trim();
        let escaped = SHELL_ESCAPES.iter().find_map(|it| line.strip_prefix(it));
        let is_quoted = |it: &&str| it.trim_start_matches(['[', 'f', 'r']).starts_with(QUOTES);
        let arguments = line.split('(').skip(1).filter(is_quoted);
        let arguments =
            arguments.filter_map(|it| it.trim_start_matches(['f', 'r']).split(')').next());
        escaped.into_iter().chain(arguments).chain(is_split.then_some(line))
    });
    let inner = inner.map(|it| it.replace(QUOTES, "").replace(['[', ']', ','], " "));
    inner.collect::<Vec<_>>().join("\n")
}

fn starts_shell(text: &str) -> bool {
    // With a script as its argument, a shell does not take its commands from the terminal.
    let has_script = |part: &[Option<String>]| {
        let mut words = part[1..].iter().flatten();
        words.clone().any(|word| word == "-c" || word.ends_with(".sh"))
            && !words.any(|word| word == "-i" || word == "-s")
    };
    let line = ShellLine::parse(text);
    line.all_parts().any(|part| program(part).is_some_and(is_shell) && !has_script(part))
}

/// Input that the agent wants to type.
pub struct InputRequest<'a> {
    /// The job's command.
    pub job: &'a str,
    pub location: Location,
    /// The job's state with this input.
    pub typing: &'a Typing,
}

impl InputRequest<'_> {
    fn key(&self) -> (String, Location) {
        (format!("{}\0{}", self.job, self.typing.text), self.location)
    }
}

impl Policy {
    /// `as_commands` are the decisions for each of [`Typing::commands`]. They can only tighten: a rule
    /// that allows a command says nothing of what an interpreter makes of the same words.
    pub fn judge_input(
        &self,
        request: &InputRequest<'_>,
        as_commands: Vec<PolicyDecision>,
    ) -> PolicyDecision {
        let own = match (request.location, self.mode) {
            (Location::Outside | Location::Unconfined, Mode::Plan) => self.ask(None, PLAN_FIRST),
            (Location::Outside, _) => self.ask(None, NOT_OUTSIDE),
            (_, Mode::Ask) => self.ask(None, NOBODY_TO_ASK),
            _ if self.confinement == Confinement::Unavailable => self.ask(None, NO_SANDBOX),
            _ if request.typing.is_edited() => self.ask_about(
                "editing keys or the history can change this line, so no rule can judge it".into(),
            ),
            _ => PolicyDecision::Allow,
        };
        let is_approved = self.mode != Mode::Plan && self.commands_allowed.contains(&request.key());
        let strictness = |decision: &PolicyDecision| match decision {
            PolicyDecision::Allow => 0,
            PolicyDecision::Ask(concern) => 1 + usize::from(concern.is_some()),
            PolicyDecision::Deny(_) => 3,
        };
        match as_commands.into_iter().chain([own]).max_by_key(strictness) {
            Some(PolicyDecision::Ask(_)) if is_approved => PolicyDecision::Allow,
            strictest => strictest.unwrap_or(PolicyDecision::Allow),
        }
    }

    /// Allows exactly this text, for jobs with exactly this command, for the rest of the session.
    pub fn allow_input(&mut self, request: &InputRequest<'_>) {
        self.commands_allowed.insert(request.key());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(command: &str, inputs: &[&str]) -> Typing {
        inputs.iter().fold(Typing::new(command, true), |typing, input| typing.followed_by(input))
    }

    #[test]
    fn a_command_is_judged_whole_however_it_is_split() {
        for inputs in [
            &["ls\n", "npm pub", "lish\r"][..],
            &["npm \\\n", "publish\n"],
            &["npm pub\u{4}", "lish\n"],
        ] {
            assert_eq!(typed("bash", inputs).commands().last().unwrap(), "npm publish");
        }
        let after_apostrophe = typed("./ask", &["it's\n", "npm publish\n"]).commands();
        assert_eq!(after_apostrophe[1], "its\nnpm publish");
    }

    #[test]
    fn what_an_interpreter_would_run_is_judged_too() {
        for input in ["os.system(f'npm publish')", r#"run(["npm", "publish"])"#, r"\! npm publish"]
        {
            let commands = typed("python3", &[input]).commands();
            assert_eq!(Vec::from_iter(commands[1].split_whitespace()), ["npm", "publish"]);
        }
        assert_eq!(typed("bash", &["git commit -m 'npm publish'\n"]).commands().len(), 1);
    }

    #[test]
    fn keys_that_change_a_line_are_noticed_and_those_for_a_menu_are_not() {
        for (command, inputs, is_edited) in [
            ("bash", &["npm x\u{7f}publish\n"][..], true),
            ("python3", &["os.sys\t", "\n"], true),
            ("bash", &["npm pub", "\u{1a}"], true),
            ("bash", &["sleep 9\n", "\u{1a}"], false),
            ("bash --rcfile a.sh -i", &["!npm\n"], true),
            ("bash -i", &["\u{1b}[A\n"], true),
            ("./menu", &["zsh\n", "!npm\n"], true),
            ("bash", &["[ ! -f a ] && echo 'hi!'\n"], false),
            ("./menu", &["\u{1b}[B \u{1b}[B\n"], false),
            ("python3", &["if a != b:\n\tprint(f'{a!r}')\n"], false),
        ] {
            assert_eq!(typed(command, inputs).is_edited(), is_edited, "{inputs:?}");
        }
    }
}
