//! Why checks that pass do not establish the work, in words for the user and for the agent.

use crate::protocol::{ChangedTest, EndCause};
use crate::text::{self, quote};

const MAX_QUOTED_BYTES: usize = 4_000;
const IF_MEANT: &str = "If the task is to change that behaviour, keep the change and say so: the user will be \
                        asked. Otherwise put it back, and make the code pass.";

#[derive(Debug, Clone)]
pub struct Doubt {
    pub cause: EndCause,
    pub reason: String,
    /// What the agent is told. `None` if it could do nothing about the doubt.
    pub advice: Option<String>,
    pub changed_tests: Vec<ChangedTest>,
}

impl Doubt {
    pub fn inconclusive(reason: String) -> Self {
        Self { cause: EndCause::Inconclusive, reason, advice: None, changed_tests: Vec::new() }
    }

    pub fn flaky(command: &str) -> Self {
        let reason =
            format!("{} is flaky: it failed and then passed on the same files", quote(command));
        Self { cause: EndCause::Flaky, ..Self::inconclusive(reason) }
    }

    /// `what` continues a sentence that starts with the command.
    pub fn weakened(command: &str, what: &str) -> Self {
        let advice = format!(
            "`{command}` {what}. A check has to run its tests, and to fail when one of them does. Take back \
             whatever prevents that, and make the code pass."
        );
        let doubt = Self::inconclusive(format!("{} {what}", quote(command)));
        Self { cause: EndCause::Weakened, advice: Some(advice), ..doubt }
    }

    /// `what` continues a sentence that starts with the command. `output` shows how the check failed.
    pub fn changed_tests(
        command: &str,
        what: &str,
        changed: Vec<ChangedTest>,
        output: &str,
    ) -> Self {
        let output = text::clip(output.trim(), MAX_QUOTED_BYTES);
        let shown = if output.is_empty() { output } else { format!("\n\nAs they were:\n{output}") };
        Self {
            cause: EndCause::ChangedTests,
            reason: format!("{} {what}", quote(command)),
            advice: Some(format!("`{command}` {what}. {IF_MEANT}{shown}")),
            changed_tests: changed,
        }
    }

    /// The check passes where the agent works, but not in a fresh worktree with the same files.
    pub fn fails_elsewhere(command: &str, had_jobs: bool, output: &str) -> Self {
        let (what, step) = if had_jobs {
            ("fails without the agent's background jobs", "Stop them, and run it again.")
        } else {
            (
                "fails in a fresh copy of these files",
                "If stale build output made it pass, delete that, and make the code pass.",
            )
        };
        let output = text::clip(output.trim(), MAX_QUOTED_BYTES);
        let advice = Some(format!("`{command}` {what}. {step}\n\n{output}"));
        Self { advice, ..Self::inconclusive(format!("{} {what}", quote(command))) }
    }
}
