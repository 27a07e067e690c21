//! Which checks are due, and whether each may run.

use std::collections::HashSet;

use crate::config;
use crate::engine::checks::{CheckRunner, Checked};
use crate::engine::halt::Halt;
use crate::engine::services::{Consent, Executor, Log};
use crate::engine::setup::Setup;
use crate::engine::state::State;
use crate::policy::PolicyDecision;
use crate::protocol::{Answer, DecidedBy, Question, Record};
use crate::workspace::project;

#[derive(Default)]
pub struct CheckList {
    pub commands: Vec<String>,
    /// True if there is another check, which was not allowed to run.
    pub has_withheld: bool,
    /// The checks that the work has to keep passing, but was not asked to make pass.
    pub standing: Vec<String>,
}

impl CheckList {
    /// Whether the work is meant to make this check pass, even if it failed before.
    pub fn is_goal(&self, command: &str) -> bool {
        !self.standing.iter().any(|check| check == command)
    }

    /// Runs the checks, and finds out which of those that fail did so before the work.
    pub async fn run(&self, runner: &mut CheckRunner) -> Result<Checked, Halt> {
        let mut checked = runner.run(&self.commands).await?;
        runner.compare_failures(&mut checked, |command| self.is_goal(command)).await?;
        Ok(checked)
    }

    /// The checks on work in the user's folder that has changed files.
    pub async fn after_changes(exec: &Executor) -> Result<Self, Halt> {
        Self::for_turn(exec, true, true).await
    }

    /// Those of `--check` always run. The plan's run if files changed or the plan is new, and the
    /// configured ones if files changed.
    pub(super) async fn for_turn(
        exec: &Executor,
        has_changed: bool,
        has_new_plan: bool,
    ) -> Result<Self, Halt> {
        let (setup, log) = (exec.setup(), exec.log());
        let (required, set) =
            log.session().state(|it| (it.required_checks.clone(), it.set_check.clone()));
        // The journal's copy serves only a resumed session, since it may have a secret masked.
        let is_from_flags = set.is_none() && !setup.required_checks.is_empty();
        let commands = if is_from_flags { setup.required_checks.clone() } else { required };
        let mut list = Self { commands, ..Self::default() };
        if has_changed || has_new_plan {
            list.commands.extend(log.state(|state| state.plan_checks.clone()));
            list.add_with_consent(exec, log.state(|state| state.withheld_checks.clone())).await?;
        }
        if has_changed {
            let named = log.state(|state| state.named_checks.in_force().to_vec());
            let standing = || {
                [log.session().state(|state| standing_checks(setup, state)), named.clone()].concat()
            };
            if list.commands.is_empty()
                && standing().is_empty()
                && !log.session().state(|state| state.check_offered)
            {
                offer_usual_check(exec).await?;
            }
            list.standing =
                standing().into_iter().filter(|it| !list.commands.contains(it)).collect();
            list.commands.extend_from_slice(&list.standing);
        }
        let mut seen = HashSet::new();
        list.commands.retain(|check| !check.trim().is_empty() && seen.insert(check.clone()));
        Ok(list)
    }

    /// Adds the checks that a plan's approval did not cover, each if the policy or the user allows it.
    pub(super) async fn add_with_consent(
        &mut self,
        exec: &Executor,
        commands: Vec<String>,
    ) -> Result<(), Halt> {
        for command in commands {
            match exec.consent_to_run(&command, None).await?.1 {
                Consent::Given | Consent::Always => self.commands.push(command),
                Consent::Amended(_) | Consent::Withheld(_) => self.has_withheld = true,
            }
        }
        Ok(())
    }
}

/// The user's own checks, which run beside a plan's.
pub fn users_checks(setup: &Setup, log: &Log) -> Vec<String> {
    let (mut checks, mut standing) =
        log.state(|it| (it.required_checks.clone(), standing_checks(setup, it)));
    standing.retain(|check| !checks.contains(check));
    checks.append(&mut standing);
    checks
}

/// The user's checks that run once files have changed.
fn standing_checks(setup: &Setup, state: &State) -> Vec<String> {
    match &state.set_check {
        Some(check) => vec![check.clone()],
        None => [&setup.configured_checks, state.accepted_check.as_slice()].concat(),
    }
}

/// Offers the check that such a project usually has, such as `cargo test`.
async fn offer_usual_check(exec: &Executor) -> Result<(), Halt> {
    let (setup, log) = (exec.setup(), exec.log());
    let Some(command) = &project::usual_check(&setup.workspace) else { return Ok(()) };
    if !setup.attended {
        return Ok(
            log.notify(format!("No check is set. To verify the work, add --check '{command}'."))?
        );
    }
    let answer = exec.approver().ask(Question::Check { command: command.to_owned() }).await?;
    match answer {
        // With nobody there, the check runs only if the agent could run it as a command of its own.
        Answer::Nobody
            if !matches!(exec.judge(command, false).await, (_, PolicyDecision::Allow)) =>
        {
            return Ok(());
        }
        Answer::Nobody => {
            let question = format!("Check the work with `{command}`?");
            log.record(Record::Decision {
                question,
                answer: "yes".into(),
                by: DecidedBy::Default,
            })?;
        }
        Answer::Always => config::save_project(&setup.home, &setup.workspace, Some(command), &[])
            .map(drop)
            .or_else(|problem| log.record(Record::Error(problem)))?,
        _ => {}
    }
    let accepted = matches!(answer, Answer::Yes | Answer::Always | Answer::Nobody);
    Ok(log.record(Record::CheckOffered { command: command.to_owned(), accepted })?)
}
