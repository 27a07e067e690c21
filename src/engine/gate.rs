//! The questions that widen the boundary: a host, a folder, a project's own settings.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::agent::{Agent, Halt};
use super::blocking;
use super::session::Session;
use super::site::Site;
use crate::config;
use crate::policy::{Destination, Grant, HostRule};
use crate::protocol::{AgentId, Answer, Chooser, Event, Incident, Problem, Question, Record};
use crate::sandbox::{Gate, Permit, Remedy};
use crate::workspace::Unsaved;

/// Answers the proxy, and the recorder, for one command.
pub struct Doorkeeper {
    pub session: Arc<Session>,
    pub agent: AgentId,
    pub command: String,
}

impl Gate for Doorkeeper {
    fn ask<'a>(
        &'a self,
        host: &'a HostRule,
        name: Option<&'a Destination>,
    ) -> BoxFuture<'a, Permit> {
        Box::pin(async move {
            let (name, command) = (name.map(|name| name.host.to_string()), self.command.clone());
            let question = Question::Host { host: host.to_string(), name, command, waiting: true };
            let answer = self.session.ask(&self.agent, question).await;
            self.session.permit(&self.agent, host, answer).unwrap_or(Permit::Refused)
        })
    }

    fn may_lose<'a>(&'a self, Unsaved { name, reason }: &'a Unsaved) -> BoxFuture<'a, Permit> {
        Box::pin(async move {
            let (session, agent) = (&self.session, &self.agent);
            let (path, reason, command) = (name.clone(), reason.clone(), self.command.clone());
            let (permit, words) = match session
                .ask(agent, Question::Unsaved { path, reason, command })
                .await
            {
                Some(Answer::Yes) => (Permit::Once, "yes"),
                Some(Answer::Always) => (Permit::Session, "yes, and all else of this command's"),
                Some(Answer::Nobody) => {
                    let _ = session.refused(agent, format!("changing {name}, with no undo"));
                    return Permit::Refused;
                }
                _ => (Permit::Refused, "no"),
            };
            let _ = session.decided(agent, format!("Change {name}, with no undo?"), words);
            permit
        })
    }

    fn record_use(&self, variable: &str, to: &Destination) -> bool {
        let (variable, host, command) = (variable.to_owned(), to.to_string(), self.command.clone());
        self.session.record(&self.agent, Record::Credential { variable, host, command }).is_ok()
    }

    fn serving(&self, port: u16, machine_port: u16) {
        let _ = self.session.record(&self.agent, Record::Serving { port, machine_port });
    }
}

impl Session {
    fn permit(
        &self,
        agent: &AgentId,
        host: &HostRule,
        answer: Option<Answer>,
    ) -> Result<Permit, Problem> {
        let (permit, words) = match answer {
            Some(Answer::Yes) => (Permit::Once, "once"),
            Some(Answer::Always) => (Permit::Session, "this session"),
            Some(Answer::Forever) => (Permit::Session, "always"),
            Some(Answer::Nobody) => {
                self.refused(agent, format!("reaching {host}"))?;
                return Ok(Permit::Refused);
            }
            _ => (Permit::Refused, "no"),
        };
        self.decided(agent, format!("Reach {host}?"), words)?;
        if answer == Some(Answer::Forever)
            && let Err(problem) = config::save_host(&self.setup.home, host)
        {
            self.record(agent, Record::Error(problem))?;
        }
        Ok(permit)
    }

    /// For what nobody was there to allow.
    pub fn refused(&self, agent: &AgentId, what: String) -> Result<(), Problem> {
        self.record(agent, Record::Incident(Incident::refused(what)))
    }

    fn decided(&self, agent: &AgentId, question: String, answer: &str) -> Result<(), Problem> {
        self.record(
            agent,
            Record::Decision { question, answer: answer.to_owned(), by: Chooser::User },
        )
    }

    /// What is planted now, and how often this session has found something to be.
    async fn look_for_planted(&self) -> Result<(Vec<String>, usize), Problem> {
        self.review_controls(&self.site, &AgentId::main()).await?;
        let workspace = self.site.workspace.clone();
        Ok(blocking(move || {
            let plantings = workspace.boundary().plantings();
            (workspace.planted(), plantings)
        })
        .await)
    }

    /// Reports hooks and settings that changed while a confined command was running.
    pub async fn review_controls(
        &self,
        site: &Site,
        agent: &AgentId,
    ) -> Result<Option<String>, Problem> {
        let Some(sandbox) = site.sandbox.clone() else { return Ok(None) };
        let workspace = site.workspace.clone();
        let (notice, shortfall) =
            blocking(move || (sandbox.review(), workspace.boundary().shortfall())).await;
        for text in notice.iter().chain(&shortfall).cloned() {
            self.record(agent, Record::Notice { text })?;
        }
        Ok(notice)
    }

    /// Shows the user what is not trusted yet. They trust the very text that they were shown.
    pub async fn review_trust(self: Arc<Self>) -> Result<(), Problem> {
        let home = &self.setup.home;
        let root = self.site.workspace.root();
        let agent = AgentId::main();
        let pending = config::trust::pending(home, root)?;
        let (planted, plantings) = self.look_for_planted().await?;
        let notify = |text: &str| self.record(&agent, Record::Notice { text: text.to_owned() });
        if pending.is_empty() && planted.is_empty() {
            return notify("Nothing here waits for your trust.");
        }
        let files = pending.iter().map(|(file, text)| (file.name().to_owned(), text.clone()));
        let question = Question::Trust { files: files.collect(), planted };
        if self.ask(&agent, question).await != Some(Answer::Yes) {
            return Ok(());
        }
        let (_, plantings_now) = self.look_for_planted().await?;
        if plantings_now != plantings {
            return notify(
                "A command changed more while you were reading, so nothing was trusted.",
            );
        }
        crate::workspace::trust_planted(home, root)?;
        pending.iter().try_for_each(|(file, text)| file.accept(home, root, text))?;
        if !pending.is_empty() {
            self.hub().broadcast(&Event::SettingsChanged);
        }
        Ok(())
    }
}

impl Agent {
    pub async fn review_controls(&self) -> Result<Option<String>, Problem> {
        self.session.review_controls(&self.site, &self.id).await
    }

    /// Returns whether the user granted it. They are asked about each thing only once.
    pub async fn offer(&self, remedy: &Remedy, wanted_by: &str) -> Result<bool, Halt> {
        let session = &self.session;
        if session.declined.lock().contains(remedy) {
            return Ok(false);
        } else if !session.is_attended() {
            session.refused(&self.id, format!("access to {remedy}"))?;
            return Ok(false);
        }
        let command = wanted_by.to_owned();
        let granted = match remedy {
            Remedy::Path(grant) => {
                let (path, writable) = (grant.path.display().to_string(), grant.writable);
                let question = format!("{} {path}?", if writable { "Write to" } else { "Read" });
                let answer = self.ask(Question::Grant { path, writable, command }).await?;
                if answer == Answer::Nobody {
                    session.refused(&self.id, format!("access to {remedy}"))?;
                    return Ok(false);
                }
                let words = match answer {
                    Answer::Yes => "this session",
                    Answer::Always => "this project",
                    _ => "no",
                };
                session.decided(&self.id, question, words)?;
                if answer == Answer::Always {
                    self.keep_grant(grant).await?;
                }
                matches!(answer, Answer::Yes | Answer::Always)
            }
            Remedy::Host(host) => {
                let question =
                    Question::Host { host: host.to_string(), name: None, command, waiting: false };
                let answer = self.ask(question).await?;
                session.permit(&self.id, host, Some(answer))? != Permit::Refused
            }
        };
        if granted {
            self.widen(remedy).await;
        } else if session.is_attended() {
            session.declined.lock().push(remedy.clone());
        }
        Ok(granted)
    }

    async fn keep_grant(&self, grant: &Grant) -> Result<(), Problem> {
        // The new settings must not be taken for a command's.
        self.session.review_controls(&self.session.site, &self.id).await?;
        let (home, root) = (&self.session.setup.home, self.session.site.workspace.root());
        config::save_grant(home, root, grant).or_else(|problem| self.record(Record::Error(problem)))
    }

    async fn widen(&self, remedy: &Remedy) {
        match remedy {
            Remedy::Path(grant) => {
                let mut sites = vec![self.site.clone()];
                // Later worktrees take their grants from the user's folder.
                let worktree = self.site.workspace.worktree();
                if worktree.is_some_and(|tree| !grant.path.starts_with(&tree.root)) {
                    sites.push(self.session.site.clone());
                }
                for site in sites {
                    let grant = grant.clone();
                    blocking(move || site.workspace.grant(grant)).await;
                }
            }
            Remedy::Host(host) => {
                if let Some(sandbox) = &self.site.sandbox {
                    sandbox.network.approve(host.clone());
                }
            }
        }
    }

    /// Before a file tool is refused one of these paths, the user gets the chance to open it.
    pub async fn offer_paths(
        &self,
        tool: &str,
        paths: Vec<String>,
        writing: bool,
    ) -> Result<(), Halt> {
        for raw in paths {
            if !self.session.is_attended() {
                continue;
            }
            let workspace = self.site.workspace.clone();
            let wanted_by = format!("{tool} {raw}");
            let denial = blocking(move || {
                let bounds = workspace.bounds();
                if writing {
                    workspace.resolve_writable(&raw, &bounds).err()
                } else {
                    workspace.resolve(&raw, &bounds).err()
                }
            });
            let denial = self.unless_interrupted(denial).await?;
            if let Some(grant) = denial.and_then(|denial| denial.remedy)
                && !self.offer(&Remedy::Path(grant), &wanted_by).await?
            {
                break;
            }
        }
        Ok(())
    }
}
