//! A front end's end of the seam: how it greets an engine, gives it its first work, and leaves.

use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::{AgentId, Command, Event, Problem, SessionInfo, Upload};
use crate::plan::Plan;

/// How long the engine gets to end its commands.
const FAREWELL: Duration = Duration::from_secs(3);

/// A front end's connection to an engine, in this process or another. Dropping it leaves.
pub struct Link {
    pub commands: UnboundedSender<Command>,
    pub events: UnboundedReceiver<Event>,
}

impl Link {
    /// One to a session that could not be opened.
    pub fn failed(problem: Problem) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let _ = sender.send(Event::Failed(problem));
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

    /// Returns once the engine has let go of the session, or with `true` if it goes on.
    pub async fn leave(self) -> bool {
        let Self { commands, mut events } = self;
        drop(commands);
        let farewell = async {
            while events.recv().await? != Event::GoesOn {}
            Some(())
        };
        matches!(tokio::time::timeout(FAREWELL, farewell).await, Ok(Some(())))
    }

    /// A dead engine shows as the end of `events`, so a failed send needs no handling.
    pub fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }

    /// Without a prompt or a plan there is nothing to send, and the images' mentions come back.
    pub fn open_with(&self, Opening { prompt, images, plan }: Opening) -> Option<String> {
        let has_prompt = prompt.is_some();
        let words: Vec<_> = prompt.into_iter().chain(images.iter().map(Upload::mention)).collect();
        let text = (!words.is_empty()).then(|| words.join(" "));
        for image in images {
            self.send(Command::Upload(image));
        }
        let agent = AgentId::main();
        match (plan, text) {
            (Some((plan, remarks)), prompt) => {
                self.send(Command::ReviewPlan { agent, plan: plan.into(), remarks, prompt })
            }
            (None, Some(text)) if has_prompt => self.send(Command::Prompt { agent, text }),
            (None, mentions) => return mentions,
        }
        None
    }
}

/// What the command line gives a session to start from.
#[derive(Default)]
pub struct Opening {
    pub prompt: Option<String>,
    pub images: Vec<Upload>,
    /// With remarks on its file.
    pub plan: Option<(Plan, Vec<String>)>,
}
