//! Takes a command of the agent's, or a check, through the boundary: where it runs, whether it
//! may, and what the model and the user need to hear afterwards.

use std::sync::atomic::Ordering;

use super::agent::{Agent, Halt};
use super::approval::{Consent, rejection};
use super::blocking;
use super::gate::Doorkeeper;
use crate::policy::{Place, Policy, Proposal, Verdict};
use crate::protocol::{Answer, CallResult, Mode, Question, preview};
use crate::sandbox::{Ended, Reach, Shell};
use crate::workspace::Workspace;

impl Agent {
    pub async fn judge(&self, command: &str, asks_to_leave: bool) -> (Place, Verdict) {
        self.judge_by(self.session.policy(|policy| policy.clone()), command, asks_to_leave).await
    }

    pub async fn judge_by(
        &self,
        mut policy: Policy,
        command: &str,
        asks_to_leave: bool,
    ) -> (Place, Verdict) {
        let (session, site, command) =
            (self.session.clone(), self.site.clone(), command.to_owned());
        if self.role.only_reads() {
            policy.set_mode(Mode::Plan);
        }
        blocking(move || {
            let workspace = &site.workspace;
            let mut planted = workspace.planted();
            // A worktree has copies of what was planted in the original.
            if workspace.worktree().is_some() {
                planted.extend(session.site.workspace.planted());
            }
            let is_file = |name: &str| !name.is_empty() && workspace.root().join(name).exists();
            policy.judge_command(Proposal {
                text: &command,
                asks_to_leave,
                planted: &planted,
                has_own_repository: site.has_base_commit.load(Ordering::Relaxed)
                    && !has_writable_folder_granted(workspace),
                is_file: &is_file,
            })
        })
        .await
    }

    /// `reason` is the agent's, for wanting to run outside.
    pub async fn consent_to_run(
        &self,
        command: &str,
        reason: Option<&str>,
    ) -> Result<(Place, Consent), Halt> {
        // A job may have written a hook since the last command.
        self.review_controls().await?;
        let (place, verdict) = self.judge(command, reason.is_some()).await;
        let concern = match verdict {
            Verdict::Allow => return Ok((place, Consent::Given)),
            Verdict::Deny(why) => return Ok((place, Consent::Withheld(CallResult::refused(why)))),
            Verdict::Ask(concern) => concern,
        };
        let sandboxed = place == Place::Sandbox;
        let reason = reason.filter(|_| place == Place::Outside).map(str::to_owned);
        let question =
            Question::Command { command: command.to_owned(), sandboxed, reason, concern };
        let answer = self.ask(question).await?;
        // The mode may have changed while the question was open.
        if let (_, Verdict::Deny(why)) = self.judge(command, place == Place::Outside).await {
            return Ok((place, Consent::Withheld(CallResult::refused(why))));
        }
        if answer == Answer::Always {
            self.session.policy(|policy| policy.allow_command(command, place));
        }
        let consent = match answer {
            Answer::Yes | Answer::Always => Consent::Given,
            other => Consent::Withheld(rejection("call", &other)),
        };
        Ok((place, consent))
    }

    pub fn doorkeeper(&self, command: &str) -> Doorkeeper {
        Doorkeeper {
            session: self.session.clone(),
            agent: self.id.clone(),
            command: command.to_owned(),
        }
    }

    pub async fn shell(&self, command: &str, place: Place) -> Shell {
        let session = self.session.clone();
        let withheld = session.withheld_variables();
        let reach = match (self.site.sandbox.clone(), place) {
            (Some(sandbox), Place::Sandbox) => {
                let read_only = self.mode() == Mode::Plan;
                Reach::confined(sandbox, read_only, self.doorkeeper(command))
            }
            (Some(sandbox), _) => {
                Reach::Free { withheld, path: blocking(move || sandbox.trusted_path()).await }
            }
            (None, _) => Reach::Free { withheld, path: None },
        };
        session.shell(&self.site, reach)
    }

    /// What to add to a command's `output`. If it `failed` for want of a grant, the user is asked.
    pub async fn aftermath(
        &self,
        command: &str,
        place: Place,
        output: &str,
        failed: bool,
    ) -> Result<String, Halt> {
        let planted = self.review_controls().await?;
        let Some(sandbox) = self.site.sandbox.clone() else { return Ok(String::new()) };
        if place != Place::Sandbox {
            sandbox.refresh_caches();
            return Ok(String::new());
        }
        let read_only = self.mode() == Mode::Plan;
        let (words, output) = (command.to_owned(), output.to_owned());
        let mut diagnosis = blocking(move || {
            sandbox.diagnose(Ended { command: &words, output: &output, failed, read_only })
        })
        .await;
        if let Some(remedy) = diagnosis.remedy.filter(|_| failed)
            && self.offer(&remedy, command).await?
        {
            diagnosis.remarks = vec![format!(
                "It was refused {remedy}, which the user has just allowed. Run the command again."
            )];
        }
        if let Some(notice) = planted {
            diagnosis.remarks.push(format!("The user was told: {notice}"));
        }
        Ok(preview::sandbox_remarks(diagnosis.remarks))
    }
}

fn has_writable_folder_granted(workspace: &Workspace) -> bool {
    workspace.boundary().grants().iter().any(|grant| grant.writable && grant.path.is_dir())
}
