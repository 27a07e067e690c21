//! A front end's connection to an engine: how it opens, sends the first prompt, and leaves.

use std::time::Duration;

use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedSender};

use super::{
    AgentId, Command, Event, Problem, PullRequestOptions, SessionCommand, SessionInfo,
    SessionOutcome, Upload,
};
use crate::plan::Plan;

/// How long the engine gets to end its commands.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_PENDING_EVENTS: usize = 256;

/// A front end's connection to an engine, in this process or another. Dropping it disconnects.
pub struct Link {
    pub commands: UnboundedSender<Command>,
    pub events: Receiver<Event>,
}

impl Link {
    /// The channel is bounded, so that a front end which stalls holds back its sender.
    pub fn event_channel() -> (Sender<Event>, Receiver<Event>) {
        mpsc::channel(MAX_PENDING_EVENTS)
    }

    /// A link to a session that could not be opened.
    pub fn failed(problem: Problem) -> Self {
        let (sender, events) = Self::event_channel();
        let _ = sender.try_send(Event::Failed(problem));
        Self { commands: mpsc::unbounded_channel().0, events }
    }

    /// Waits to hear whether the session opened.
    pub async fn greeting(&mut self) -> Result<SessionInfo, Problem> {
        match self.events.recv().await {
            Some(Event::Failed(problem)) => Err(problem),
            Some(Event::Opened(info)) => Ok(info),
            Some(_) | None => Err(Problem::engine_lost()),
        }
    }

    pub async fn greeted(mut self) -> Result<(Self, SessionInfo), Problem> {
        let info = self.greeting().await?;
        Ok((self, info))
    }

    /// Sends `command`, and waits for its answer. Call after the greeting.
    pub async fn manage(&mut self, command: SessionCommand) -> Result<SessionOutcome, Problem> {
        self.send(Command::Manage(command));
        loop {
            if let Event::Managed(outcome) =
                self.events.recv().await.ok_or_else(Problem::engine_lost)?
            {
                return outcome;
            }
        }
    }

    /// Disconnects, and returns whether the session goes on without this front end.
    pub async fn leave(self) -> bool {
        let Self { commands, mut events } = self;
        drop(commands);
        let farewell = async {
            while events.recv().await? != Event::StillRunning {}
            Some(())
        };
        matches!(tokio::time::timeout(CLOSE_TIMEOUT, farewell).await, Ok(Some(())))
    }

    /// A dead engine shows as the end of `events`, so a failed send needs no handling.
    pub fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    /// Sends the command line's input. With only images there is no prompt, and their mentions are
    /// returned.
    pub fn open_with(
        &self,
        InitialInput { prompt, images, plan, pull_request }: InitialInput,
    ) -> Option<String> {
        let has_prompt = prompt.is_some();
        let words: Vec<_> = prompt.into_iter().chain(images.iter().map(Upload::mention)).collect();
        let text = (!words.is_empty()).then(|| words.join(" "));
        for image in images {
            self.send(Command::Upload(image));
        }
        let agent = AgentId::main();
        let mut mentions = None;
        match (plan, text) {
            (Some((plan, remarks)), prompt) => {
                self.send(Command::ReviewPlan { agent, plan: plan.into(), remarks, prompt })
            }
            (None, Some(text)) if has_prompt => self.send(Command::from_message(agent, text)),
            (None, text) => mentions = text,
        }
        pull_request.into_iter().for_each(|options| self.send(Command::PullRequest(options)));
        mentions
    }
}

/// What the command line gives a session to start from.
#[derive(Default)]
pub struct InitialInput {
    pub prompt: Option<String>,
    pub images: Vec<Upload>,
    /// A plan, with remarks on the file that it came from.
    pub plan: Option<(Plan, Vec<String>)>,
    /// What follows the work.
    pub pull_request: Option<PullRequestOptions>,
}
