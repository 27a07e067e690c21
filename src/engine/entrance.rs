//! Lets front ends in: the one that started the engine, and those that come by its door.

use std::sync::Arc;

use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::session::Session;
use super::{Mail, blocking};
use crate::extensions::Library;
use crate::journal::door::Visit;
use crate::protocol::{AgentId, Link, SessionState, Vitals, lines};

#[derive(Clone)]
pub struct Entrance {
    pub session: Arc<Session>,
    pub mailbox: UnboundedSender<Mail>,
}

impl Entrance {
    /// The link starts with the session so far.
    pub fn connect(&self, library: &Library) -> Link {
        let (watcher, events) = self.session.watch(library);
        let (commands, mut incoming) = mpsc::unbounded_channel();
        let mailbox = self.mailbox.clone();
        tokio::spawn(async move {
            while let Some(command) = incoming.recv().await {
                let _ = mailbox.send((watcher, Some(command)));
            }
            let _ = mailbox.send((watcher, None));
        });
        Link { commands, events }
    }

    pub async fn receive(self, visit: impl Future<Output = Option<Visit>>) {
        match visit.await {
            Some(Visit::Watch((reader, writer))) => {
                let session = self.session.clone();
                let library = blocking(move || session.library()).await;
                lines::serve(self.connect(&library), reader, writer).await
            }
            Some(Visit::Vitals((_, mut writer))) => {
                let line = format!("{}\n", serde_json::json!(self.vitals()));
                let _ = writer.write_all(line.as_bytes()).await;
            }
            Some(Visit::Neighbour(id)) => _ = self.session.meet(id),
            None => {}
        }
    }

    fn vitals(&self) -> Vitals {
        let session = &self.session;
        let question = session
            .hub()
            .first_question()
            .map(|question| crate::text::fit_whole(&question.gist(), 200));
        let state = match (&question, session.is_busy(&AgentId::main())) {
            (Some(_), _) => SessionState::NeedsYou,
            (None, true) => SessionState::Working,
            (None, false) => SessionState::Idle,
        };
        Vitals {
            workspace: session.setup.workspace.clone(),
            state,
            question,
            lifetime: session.hub().lifetime,
        }
    }
}
