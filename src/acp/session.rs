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

use super::render::Renderer;
use super::{Editor, form, permission, prompt, rpc_error, updates};
use crate::protocol::{
    self, Activity, AgentId, Answer, Command, Entry, Event, Intent, Link, Mode, PendingQuestion,
    Problem, ProblemKind, Question, QuestionId, Record, SessionInfo, Status, live_branch,
};

pub enum SessionCommand {
    Prompt(Vec<ContentBlock>, Box<Responder<PromptResponse>>),
    SetMode(Mode),
    Cancel,
}

/// The editor's request to open a session, which is answered once the history has been replayed.
pub enum OpenResponder {
    New(Responder<NewSessionResponse>),
    Load(Responder<LoadSessionResponse>),
}

impl OpenResponder {
    pub fn refuse(self, error: Error) {
        let _ = match self {
            Self::New(responder) => responder.respond_with_error(error),
            Self::Load(responder) => responder.respond_with_error(error),
        };
    }
}

/// A prompt from the editor, which is answered when the agent is next idle.
struct Turn {
    responder: Responder<PromptResponse>,
    outcome: Option<Result<StopReason, Problem>>,
    is_cancelled: bool,
    /// A `/btw` prompt ends with its answer even while the agent is working.
    is_side_question: bool,
}

impl Turn {
    fn end(self, outcome: Option<Result<StopReason, Problem>>) {
        let outcome = outcome
            .or(self.outcome)
            .filter(|_| !self.is_cancelled)
            .unwrap_or(Ok(StopReason::Cancelled));
        let _ =
            self.responder.respond_with_result(outcome.map(PromptResponse::new).map_err(rpc_error));
    }
}

pub struct Session {
    link: Link,
    info: SessionInfo,
    editor: Editor,
    has_forms: bool,
    opening: Option<(OpenResponder, Vec<Entry>)>,
    renderer: Renderer,
    turns: Vec<Turn>,
    is_busy: bool,
    /// True if the main agent's last reply ran into the output limit.
    was_cut_short: bool,
    /// An editor shows a request only within a turn, so questions between turns wait here.
    waiting_questions: Vec<PendingQuestion>,
    open_questions: HashMap<QuestionId, AbortHandle>,
    /// A question comes back without an answer if the user wants to type one.
    answers: JoinSet<(PendingQuestion, Option<Answer>)>,
    /// The question that the next message answers, in an editor without forms.
    awaits_words: Option<QuestionId>,
}

impl Session {
    pub fn new(
        link: Link,
        info: SessionInfo,
        editor: Editor,
        has_forms: bool,
        responder: OpenResponder,
    ) -> Self {
        Self {
            renderer: Renderer::new(&info),
            link,
            info,
            editor,
            has_forms,
            was_cut_short: false,
            opening: Some((responder, Vec::new())),
            turns: Vec::new(),
            is_busy: false,
            waiting_questions: Vec::new(),
            open_questions: HashMap::new(),
            answers: JoinSet::new(),
            awaits_words: None,
        }
    }

    pub async fn run(mut self, mut commands: UnboundedReceiver<SessionCommand>) {
        loop {
            tokio::select! {
                event = self.link.events.recv() => match event {
                    Some(event) => self.on_event(event),
                    None => break,
                },
                command = commands.recv() => match command {
                    Some(command) => self.on_command(command),
                    None => break,
                },
                Some(answered) = self.answers.join_next() => if let Ok((ask, answer)) = answered {
                    self.on_answer(ask, answer);
                },
            }
        }
        self.end_turns(Some(Err(Problem::engine_lost())));
        if let Some((responder, _)) = self.opening {
            responder.refuse(rpc_error(Problem::engine_lost()));
        }
        self.link.leave().await;
    }

    fn on_answer(&mut self, mut ask: PendingQuestion, answer: Option<Answer>) {
        self.link.send(Command::UserActive);
        if let Some(answer) = answer {
            self.link.send(Command::Answer { id: ask.id, answer });
        } else if self.open_questions.remove(&ask.id).is_some() {
            let Question::Choice { options, .. } = &mut ask.question else {
                return self.ask_for_next_message(&ask);
            };
            options.clear();
            self.waiting_questions.push(ask);
            self.ask_waiting();
        }
    }

    fn on_command(&mut self, command: SessionCommand) {
        match command {
            SessionCommand::Prompt(blocks, responder) => {
                let (text, images) = prompt::read(blocks, &self.info.workspace);
                images.into_iter().for_each(|image| self.link.send(Command::Upload(image)));
                for warning in std::mem::take(&mut self.info.warnings) {
                    self.notify([updates::notice(&warning)]);
                }
                let command = match self.awaits_words.take() {
                    Some(id) => Command::Answer { id, answer: Answer::Text(text) },
                    None => {
                        self.renderer.skip_own_prompt(&text);
                        Command::from_message(AgentId::main(), text)
                    }
                };
                let is_side_question =
                    matches!(command, Command::Prompt { intent: Intent::SideQuestion { .. }, .. });
                self.link.send(command);
                self.turns.push(Turn {
                    responder: *responder,
                    outcome: None,
                    is_cancelled: false,
                    is_side_question,
                });
                self.ask_waiting();
            }
            SessionCommand::SetMode(mode) => self.link.send(Command::SetMode(mode)),
            SessionCommand::Cancel => {
                self.turns.iter_mut().for_each(|turn| turn.is_cancelled = true);
                self.link.send(Command::Interrupt { agent: AgentId::main() });
                self.turns.extract_if(.., |it| it.is_side_question).for_each(|it| it.end(None));
            }
        }
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Recorded(entry) if let Some((_, entries)) = &mut self.opening => {
                entries.push(entry)
            }
            Event::CaughtUp => self.finish_opening(),
            Event::Recorded(entry) => {
                let updates = self.renderer.record(&entry);
                self.notify(updates);
                self.track_outcome(entry);
            }
            Event::Live { agent, delta } => {
                let updates = self.renderer.stream(&agent, delta);
                self.notify(updates);
            }
            Event::Activity { agent, activity } if agent.is_main() => {
                self.is_busy = activity != Activity::Idle;
                if !self.is_busy {
                    self.end_turns(None);
                }
            }
            // Trust is given with `reins trust`, before the session starts.
            Event::Asked(PendingQuestion { question: Question::Trust { .. }, .. }) => {}
            Event::Asked(ask) => {
                let text = format!(
                    "Reins needs you: {}. Send any message to be asked.",
                    ask.question.summary().trim_end_matches('.')
                );
                self.notify(self.turns.is_empty().then(|| updates::notice(&text)));
                self.waiting_questions.push(ask);
                self.ask_waiting();
            }
            Event::Answered(id) => {
                self.waiting_questions.retain(|ask| ask.id != id);
                self.awaits_words.take_if(|awaited| *awaited == id);
                if let Some(request) = self.open_questions.remove(&id) {
                    request.abort();
                }
            }
            Event::Commands(commands) if self.opening.is_some() => self.info.commands = commands,
            Event::Commands(commands) => self.notify([updates::commands(&commands)]),
            Event::Failed(problem) => self.fail(problem),
            Event::Model { context, .. } => self.renderer.set_context_window(context),
            _ => {}
        }
    }

    /// Fails the prompt that most likely caused the problem. Without one, shows it as a notice.
    fn fail(&mut self, problem: Problem) {
        if let Some(turn) = self.take_side_question() {
            turn.end(Some(Err(problem)));
        } else if self.is_busy || self.turns.is_empty() {
            self.notify([updates::notice(&problem.to_string())]);
            // A job that fails before its turn has begun journals no end.
            for turn in &mut self.turns {
                turn.outcome.get_or_insert(Err(problem.clone()));
            }
        } else {
            self.end_turns(Some(Err(problem)));
        }
    }

    fn finish_opening(&mut self) {
        let Some((responder, entries)) = self.opening.take() else { return };
        let modes = updates::modes(self.info.mode);
        let _ = match responder {
            OpenResponder::New(responder) => {
                responder.respond(NewSessionResponse::new(self.id()).modes(modes))
            }
            OpenResponder::Load(responder) => {
                for entry in live_branch(&entries)
                    .filter(|entry| !matches!(entry.record, Record::Mode { .. }))
                {
                    let updates = self.renderer.record(entry);
                    self.notify(updates);
                }
                responder.respond(LoadSessionResponse::new().modes(modes))
            }
        };
        self.notify([updates::commands(&self.info.commands)]);
    }

    fn track_outcome(&mut self, Entry { agent, record, .. }: Entry) {
        let outcome = match record {
            _ if !agent.is_main() => return,
            Record::SideAnswer { .. } => {
                if let Some(turn) = self.take_side_question() {
                    turn.end(Some(Ok(StopReason::EndTurn)));
                }
                return;
            }
            Record::Reply(reply) => {
                self.was_cut_short = reply.stop == protocol::StopReason::Length;
                return;
            }
            // The editor has been shown the error's words.
            Record::Error(Problem { kind: Some(ProblemKind::ContextOverflow), .. }) => {
                Ok(StopReason::MaxTokens)
            }
            Record::Error(Problem { kind: Some(ProblemKind::Refusal), .. }) => {
                Ok(StopReason::Refusal)
            }
            Record::Error(problem) => Err(problem),
            Record::TurnEnd(end) => Ok(match end.status {
                Status::Error => return,
                Status::Interrupted => StopReason::Cancelled,
                Status::Limit if self.was_cut_short => StopReason::MaxTokens,
                Status::Limit => StopReason::MaxTurnRequests,
                Status::Verified
                | Status::Unchanged
                | Status::Unverified
                | Status::Blocked
                | Status::Planned
                | Status::Failed => StopReason::EndTurn,
            }),
            _ => return,
        };
        for turn in self.turns.iter_mut().filter(|turn| !turn.is_side_question) {
            turn.outcome = Some(outcome.clone());
        }
    }

    /// The oldest `/btw` that waits for its answer.
    fn take_side_question(&mut self) -> Option<Turn> {
        let at = self.turns.iter().position(|turn| turn.is_side_question)?;
        Some(self.turns.remove(at))
    }

    /// Ends every turn with `outcome`. Given `None`, ends only the turns that have their own.
    fn end_turns(&mut self, outcome: Option<Result<StopReason, Problem>>) {
        let due = self.turns.extract_if(.., |turn| outcome.is_some() || turn.outcome.is_some());
        due.for_each(|turn| turn.end(outcome.clone()));
    }

    fn ask_waiting(&mut self) {
        while !self.turns.is_empty() && !self.waiting_questions.is_empty() {
            let ask = self.waiting_questions.remove(0);
            let id = ask.id;
            let form = self.has_forms.then(|| form::ask(&self.editor, self.id(), &ask.question));
            if let Some(answer) = form.flatten() {
                let answered = async move { (ask, Some(answer.await)) };
                self.open_questions.insert(id, self.answers.spawn(answered));
                continue;
            } else if ask.question.is_open() {
                return self.ask_for_next_message(&ask);
            }
            let (call, answer) = permission::ask(&self.editor, self.id(), &ask, &self.renderer);
            let (editor, session) = (self.editor.clone(), self.id());
            let answered = async move {
                let answer = answer.await;
                let _ = editor.send_notification(SessionNotification::new(session, call));
                (ask, answer)
            };
            self.open_questions.insert(id, self.answers.spawn(answered));
        }
    }

    /// Ends the editor's turn, since it lets the user type only between turns. The agent waits.
    fn ask_for_next_message(&mut self, ask: &PendingQuestion) {
        let asked = match &ask.question {
            Question::Server { .. } => format!("{}.", ask.question.title()),
            other => other.summary(),
        };
        let text = format!("{asked} Your next message is the answer.");
        self.notify([updates::notice(&text)]);
        self.link.send(Command::StopTimeout(ask.id));
        self.awaits_words = Some(ask.id);
        self.end_turns(Some(Ok(StopReason::EndTurn)));
    }

    fn notify(&self, updates: impl IntoIterator<Item = SessionUpdate>) {
        for update in updates {
            let _ = self.editor.send_notification(SessionNotification::new(self.id(), update));
        }
    }

    fn id(&self) -> SessionId {
        SessionId::new(self.info.id.clone())
    }
}
