//! What the engine does with each command of a front end. Nothing here waits.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::hub::WatcherId;
use super::presence::Away;
use super::turn::Work;
use super::{Engine, GLANCE, guidance, plan, queries};
use crate::protocol::{
    AgentId, Command, Event, LONGEST_PROMPT, Layer, Lifetime, Mode, Problem, Record,
    TimelineCommand,
};

impl Engine {
    pub(super) fn obey(&mut self, watcher: WatcherId, command: Command) -> Result<(), Problem> {
        let session = self.session.clone();
        if let Command::Prompt { .. } | Command::ReviewPlan { .. } = command {
            session.notice_key()?;
        }
        match command {
            Command::Prompt { text, .. } if text.len() > LONGEST_PROMPT => {
                return Err(Problem::long_prompt());
            }
            Command::Prompt { ref text, .. }
                if let Some(question) = guidance::argument_of(guidance::SIDE_QUESTION, text) =>
            {
                self.ask_aside(watcher, question.to_owned())?
            }
            Command::Prompt { agent, text } if session.is_busy(&agent) => {
                session.record(&agent, Record::Queued { text })?;
            }
            Command::Prompt { agent, text } if !agent.is_main() => {
                self.retry(&agent, Some(text), false)?
            }
            Command::Retry { agent, afresh } => self.retry(&agent, None, afresh)?,
            Command::Shell { agent, .. }
            | Command::Compact { agent }
            | Command::ReviewPlan { agent, .. }
                if !agent.is_main() || session.is_busy(&agent) =>
            {
                return Err(is_working());
            }
            Command::Prompt { text, .. } => match self.quest.take() {
                Some(quest) => self.start(Work::Explore(text, quest)),
                None => self.start(Work::Prompt(text)),
            },
            Command::Shell { command, .. } => self.start(Work::Shell(command)),
            Command::Interrupt { agent } if session.is_busy(&agent) => session.interrupt(&agent),
            // A job can ask while its agent is idle.
            Command::Interrupt { agent } => session.hub().dismiss(&agent),
            Command::Answer { id, answer } => {
                // Whoever answers is back, and what follows can ask them too.
                session.set_away(None)?;
                session.hub().answer(id, answer)
            }
            Command::Claim(id) => session.hub().claim(id),
            Command::Here => {
                session.review_alerts();
                session.notice_key()?
            }
            Command::Outlive(wanted) => self.outlive(wanted)?,
            Command::Dismiss => {
                let mut hub = session.hub();
                hub.lifetime = hub.lifetime.min(Lifetime::Working);
            }
            Command::SetAway(on) => session.set_away(on.then_some(Away::Declared))?,
            Command::SetDial(dial) => session.set_dial(dial)?,
            Command::Estimate(plan) => {
                tokio::spawn(async move {
                    let estimate = session.estimate(&plan).await;
                    session.hub().send(watcher, Event::Estimate { plan, estimate });
                });
            }
            Command::SetMode(mode) => {
                session.set_mode(mode)?;
                // A job could go on writing, which plan mode promises that nothing does.
                if mode == Mode::Plan {
                    tokio::spawn(async move { session.stop_jobs().await });
                }
            }
            Command::Compact { .. } => self.start(Work::Compact),
            Command::SetModel { name } => session.set_model(&name)?,
            Command::ListModels => session.list_models(watcher),
            Command::Upload(upload) => session.uploads.add(upload),
            Command::Pin { text } => session.pin(&text)?,
            Command::ShowContext { agent } => queries::answer(session, watcher, move |s| {
                Ok(Event::Context(s.context_use(&agent)))
            }),
            Command::ReviewPlan { plan, remarks, prompt, .. } => {
                self.start(Work::Plan { plan, remarks, prompt })
            }
            Command::ShowFile { path } => {
                queries::answer(session, watcher, |s| Ok(plan::files::show(s, path)))
            }
            Command::SavePlan { plan, path } => {
                queries::answer(session, watcher, move |s| Ok(plan::files::save(s, &plan, &path)))
            }
            Command::ShowProgress { agent } => queries::answer(session, watcher, move |s| {
                Ok(Event::Progress(plan::progress::changed(s, &agent)))
            }),
            Command::Timeline(command) => self.on_timeline(watcher, command)?,
            Command::ReviewTrust => self.review_trust(),
            Command::Review(command) => {
                let _ = self.desk.send((watcher, command));
            }
            Command::FindFiles { query } => {
                queries::answer(session, watcher, move |s| Ok(queries::files(s, query)))
            }
            Command::ListCommands => queries::answer(session, watcher, |s| {
                Ok(Event::Commands(guidance::commands(&s.library())))
            }),
            Command::ShowServers { waits } => self.show_servers(watcher, waits),
            Command::ListSessions => {
                queries::answer(session, watcher, |s| Ok(queries::sessions(s)))
            }
        }
        Ok(())
    }

    fn on_timeline(&mut self, watcher: WatcherId, command: TimelineCommand) -> Result<(), Problem> {
        let session = self.session.clone();
        let main = AgentId::main();
        let answer = match command {
            TimelineCommand::Go(_) | TimelineCommand::Explore { .. } if session.is_busy(&main) => {
                return Err(is_working());
            }
            TimelineCommand::Go(journey) => {
                self.start(Work::Travel(journey));
                return Ok(());
            }
            TimelineCommand::Explore { brief, quest } => {
                self.start(Work::Explore(brief, quest));
                return Ok(());
            }
            TimelineCommand::SetMeasure(measure) => {
                return session.record(&main, Record::Measure { measure });
            }
            TimelineCommand::Show(sight) => {
                tokio::spawn(async move {
                    let preview = session.clone().preview(sight).await;
                    session.hub().send(watcher, preview);
                });
                return Ok(());
            }
            TimelineCommand::List => session.timeline(),
            TimelineCommand::CarryLesson => session.carry_lesson()?,
            TimelineCommand::Prune(waypoint) => session.prune(waypoint)?,
            TimelineCommand::ShowNotes => {
                Event::Notes { notes: session.notes(&main), refusal: None }
            }
            TimelineCommand::SetNotes(notes) => session.set_notes(notes)?,
        };
        session.hub().send(watcher, answer);
        Ok(())
    }

    fn show_servers(&self, watcher: WatcherId, waits: bool) {
        let session = self.session.clone();
        session.servers.all().iter().for_each(|server| server.revive());
        tokio::spawn(async move {
            let patience = if waits { Duration::MAX } else { GLANCE };
            let _ = tokio::time::timeout(patience, session.servers.settled()).await;
            let report = session.masks().current().text(&session.servers.report());
            session.hub().send(watcher, Event::Servers(report));
        });
    }

    fn outlive(&self, wanted: Lifetime) -> Result<(), Problem> {
        if let Err(why) = &self.door {
            let hint = "Set REINS_HOME to a folder on a local disk.";
            return Err(Problem::state(
                format!("this session cannot be detached, since it has no socket: {why}"),
                hint,
            ));
        }
        let mut hub = self.session.hub();
        if hub.lifetime != Lifetime::Scripted {
            hub.lifetime = hub.lifetime.max(wanted);
        }
        Ok(())
    }

    fn ask_aside(&self, watcher: WatcherId, question: String) -> Result<(), Problem> {
        let session = self.session.clone();
        if question.is_empty() || !session.setup.attended {
            return Err(Problem::config(
                "/btw needs a question, and a screen",
                "Type the question after it, in the workbench.",
            ));
        }
        session.hub().send(watcher, Event::Told("Asking on the side…".into()));
        tokio::spawn(async move {
            if let Err(problem) = session.answer_aside(question).await {
                session.hub().send(watcher, Event::Failed(problem));
            }
        });
        Ok(())
    }

    fn retry(
        &mut self,
        agent: &AgentId,
        words: Option<String>,
        afresh: bool,
    ) -> Result<(), Problem> {
        let session = &self.session;
        if !agent.is_main() {
            session.retry(agent, words, afresh)?;
        }
        if session.is_busy(&AgentId::main()) {
            if !session.state(|state| state.roll.has_running_crew()) {
                session.hub().broadcast(&Event::Told(
                    "The plan goes on once the main agent is done.".into(),
                ));
            }
            session.is_retry_due.store(true, Ordering::Relaxed);
        } else if session.state(|state| !state.roll.graph().is_empty()) {
            self.start(Work::Tasks);
        }
        Ok(())
    }
}

fn is_working() -> Problem {
    let hint = "Wait for it, or interrupt it, then run the command again.";
    Problem::new(Layer::Command, "the agent is working", hint)
}
