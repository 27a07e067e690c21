//! One session between the editor and its engine: whose turn it is, and which questions are open.

use std::collections::HashMap;

use agent_client_protocol::Error;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    ContentBlock, LoadSessionResponse, NewSessionResponse, PromptResponse, SessionId,
    SessionNotification, SessionUpdate, StopReason,
};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{AbortHandle, JoinSet};

use super::updates::{self, Teller};
use super::{Editor, permission, prompt, refusal};
use crate::protocol::{
    Activity, AgentId, Answer, Ask, AskId, Command, Entry, Event, Link, Mode, Problem, Question,
    Record, SessionInfo, Status, live_branch,
};

pub enum Order {
    Prompt(Vec<ContentBlock>, Box<Responder<PromptResponse>>),
    SetMode(Mode),
    Cancel,
}

/// The request that is answered once the session has been told so far.
pub enum Opener {
    New(Responder<NewSessionResponse>),
    Load(Responder<LoadSessionResponse>),
}

impl Opener {
    pub fn refuse(self, error: Error) {
        let _ = match self {
            Self::New(responder) => responder.respond_with_error(error),
            Self::Load(responder) => responder.respond_with_error(error),
        };
    }
}

/// A prompt of the editor's, which is answered when the agent is next idle.
struct Turn {
    responder: Responder<PromptResponse>,
    outcome: Option<Result<StopReason, Problem>>,
    is_cancelled: bool,
    /// It is a `/btw`, which ends with its answer whatever the agent is doing.
    is_aside: bool,
}

impl Turn {
    fn end(self, outcome: Option<Result<StopReason, Problem>>) {
        let outcome = outcome
            .or(self.outcome)
            .filter(|_| !self.is_cancelled)
            .unwrap_or(Ok(StopReason::Cancelled));
        let _ =
            self.responder.respond_with_result(outcome.map(PromptResponse::new).map_err(refusal));
    }
}

pub struct Conversation {
    link: Link,
    info: SessionInfo,
    editor: Editor,
    opening: Option<(Opener, Vec<Entry>)>,
    teller: Teller,
    turns: Vec<Turn>,
    is_busy: bool,
    /// An editor shows a request only within a turn, so those that come outside one wait here.
    unasked: Vec<Ask>,
    asked: HashMap<AskId, AbortHandle>,
    answers: JoinSet<(AskId, Answer)>,
}

impl Conversation {
    pub fn new(link: Link, info: SessionInfo, editor: Editor, opener: Opener) -> Self {
        Self {
            teller: Teller::new(&info),
            link,
            info,
            editor,
            opening: Some((opener, Vec::new())),
            turns: Vec::new(),
            is_busy: false,
            unasked: Vec::new(),
            asked: HashMap::new(),
            answers: JoinSet::new(),
        }
    }

    pub async fn run(mut self, mut orders: UnboundedReceiver<Order>) {
        loop {
            tokio::select! {
                event = self.link.events.recv() => match event {
                    Some(event) => self.take_event(event),
                    None => break,
                },
                order = orders.recv() => match order {
                    Some(order) => self.take_order(order),
                    None => break,
                },
                Some(answered) = self.answers.join_next() => if let Ok((id, answer)) = answered {
                    self.link.send(Command::Here);
                    self.link.send(Command::Answer { id, answer });
                },
            }
        }
        self.end_turns(Some(Err(Problem::engine_lost())));
        if let Some((opener, _)) = self.opening {
            opener.refuse(refusal(Problem::engine_lost()));
        }
        self.link.leave().await;
    }

    fn take_order(&mut self, order: Order) {
        match order {
            Order::Prompt(blocks, responder) => {
                let (text, images) = prompt::read(blocks, &self.info.workspace);
                images.into_iter().for_each(|image| self.link.send(Command::Upload(image)));
                for warning in std::mem::take(&mut self.info.warnings) {
                    self.tell([updates::remark(&warning)]);
                }
                let is_aside = text.split_whitespace().next() == Some("/btw");
                self.teller.expect(&text);
                self.link.send(Command::Prompt { agent: AgentId::main(), text });
                self.turns.push(Turn {
                    responder: *responder,
                    outcome: None,
                    is_cancelled: false,
                    is_aside,
                });
                self.ask_all();
            }
            Order::SetMode(mode) => self.link.send(Command::SetMode(mode)),
            Order::Cancel => {
                self.turns.iter_mut().for_each(|turn| turn.is_cancelled = true);
                self.link.send(Command::Interrupt { agent: AgentId::main() });
                self.turns.extract_if(.., |turn| turn.is_aside).for_each(|turn| turn.end(None));
            }
        }
    }

    fn take_event(&mut self, event: Event) {
        match event {
            Event::Recorded(entry) if let Some((_, entries)) = &mut self.opening => {
                entries.push(entry)
            }
            Event::CaughtUp => self.finish_opening(),
            Event::Recorded(entry) => {
                let updates = self.teller.entry(&entry);
                self.tell(updates);
                self.note_outcome(entry);
            }
            Event::Live { agent, delta } => {
                let update = self.teller.delta(&agent, delta);
                self.tell(update);
            }
            Event::Activity { agent, activity } if agent.is_main() => {
                self.is_busy = activity != Activity::Idle;
                if !self.is_busy {
                    self.end_turns(None);
                }
            }
            // Trust is given with `reins trust`, before the session that it is to count in.
            Event::Asked(Ask { question: Question::Trust { .. }, .. }) => {}
            Event::Asked(ask) => {
                let words = format!(
                    "Reins needs you: {}. Send any message to be asked.",
                    ask.question.gist().trim_end_matches('.')
                );
                self.tell(self.turns.is_empty().then(|| updates::remark(&words)));
                self.unasked.push(ask);
                self.ask_all();
            }
            Event::Answered(id) => {
                self.unasked.retain(|ask| ask.id != id);
                if let Some(request) = self.asked.remove(&id) {
                    request.abort();
                }
            }
            Event::Failed(problem) => self.fail(problem),
            Event::Model { context, .. } => self.teller.window = context,
            _ => {}
        }
    }

    /// It answers the prompt that it most likely belongs to, if there is one.
    fn fail(&mut self, problem: Problem) {
        if let Some(aside) = self.take_aside() {
            aside.end(Some(Err(problem)));
        } else if self.is_busy || self.turns.is_empty() {
            self.tell([updates::remark(&problem.to_string())]);
        } else {
            self.end_turns(Some(Err(problem)));
        }
    }

    fn finish_opening(&mut self) {
        let Some((opener, entries)) = self.opening.take() else { return };
        let modes = updates::modes(self.info.mode);
        let _ = match opener {
            Opener::New(responder) => {
                responder.respond(NewSessionResponse::new(self.id()).modes(modes))
            }
            Opener::Load(responder) => {
                for entry in live_branch(&entries)
                    .filter(|entry| !matches!(entry.record, Record::Mode { .. }))
                {
                    let updates = self.teller.entry(entry);
                    self.tell(updates);
                }
                responder.respond(LoadSessionResponse::new().modes(modes))
            }
        };
        self.tell([updates::commands(&self.info.commands)]);
    }

    fn note_outcome(&mut self, Entry { agent, record, .. }: Entry) {
        let outcome = match record {
            _ if !agent.is_main() => return,
            Record::SideAnswer { .. } => {
                if let Some(aside) = self.take_aside() {
                    aside.end(Some(Ok(StopReason::EndTurn)));
                }
                return;
            }
            Record::Error(problem) => Err(problem),
            Record::TurnEnd(end) => Ok(match end.status {
                Status::Error => return,
                Status::Interrupted => StopReason::Cancelled,
                Status::Limit => StopReason::MaxTurnRequests,
                Status::Verified | Status::Unverified | Status::Planned | Status::Failed => {
                    StopReason::EndTurn
                }
            }),
            _ => return,
        };
        for turn in self.turns.iter_mut().filter(|turn| !turn.is_aside) {
            turn.outcome = Some(outcome.clone());
        }
    }

    /// The oldest `/btw` that waits for its answer.
    fn take_aside(&mut self) -> Option<Turn> {
        let at = self.turns.iter().position(|turn| turn.is_aside)?;
        Some(self.turns.remove(at))
    }

    /// Those that have an outcome by now, or all of them with this one.
    fn end_turns(&mut self, outcome: Option<Result<StopReason, Problem>>) {
        let due = self.turns.extract_if(.., |turn| outcome.is_some() || turn.outcome.is_some());
        due.for_each(|turn| turn.end(outcome.clone()));
    }

    fn ask_all(&mut self) {
        if self.turns.is_empty() {
            return;
        }
        for ask in std::mem::take(&mut self.unasked) {
            let (call, answer) = permission::ask(&self.editor, self.id(), &ask, &self.teller);
            let (editor, session) = (self.editor.clone(), self.id());
            let answered = async move {
                let answer = answer.await;
                let _ = editor.send_notification(SessionNotification::new(session, call));
                (ask.id, answer)
            };
            self.asked.insert(ask.id, self.answers.spawn(answered));
        }
    }

    fn tell(&self, updates: impl IntoIterator<Item = SessionUpdate>) {
        for update in updates {
            let _ = self.editor.send_notification(SessionNotification::new(self.id(), update));
        }
    }

    fn id(&self) -> SessionId {
        SessionId::new(self.info.id.clone())
    }
}
