//! What each action asks of the engine. All that the user chose or typed comes with the action.

use super::Page;
use super::controls::MESSAGE;
use super::notice::{self, Notice};
use super::questions;
use super::typed::{self, Typed};
use crate::plan::Item;
use crate::protocol::{
    Answer, ChangesCommand, Command, Intent, PendingQuestion, PlanDecision, Problem, Question,
    QuestionId, SessionCommand,
};
use crate::web::act::{Action, Fields, Place, Sequel, Tab};

const NO_TEXT: &str = "The field is empty, so nothing was done.";

#[derive(Default)]
pub struct Intention {
    pub commands: Vec<Command>,
    pub sequel: Sequel,
}

impl Intention {
    /// Commands whose effect shows in the transcript take the user there.
    fn of(command: Command) -> Self {
        let is_in_transcript = match &command {
            Command::Prompt { agent, .. } => agent.is_main(),
            Command::Answer { answer, .. } => {
                matches!(answer, Answer::Plan { decision: PlanDecision::Approve { .. }, .. })
            }
            Command::Timeline(_)
            | Command::Manage(SessionCommand::Worktree(_))
            | Command::Check { .. }
            | Command::Shell { .. }
            | Command::AskForTests => true,
            _ => false,
        };
        Self {
            commands: vec![command],
            sequel: Sequel {
                goes_to: is_in_transcript.then_some(Place::Tab(Tab::Session)),
                only_form: None,
            },
        }
    }
}

impl Page {
    /// An error tells the user why nothing was done.
    pub fn interpret(&mut self, action: Action, fields: &Fields) -> Result<Intention, String> {
        if !matches!(&action, Action::Run { command } if matches!(**command, Command::StopTimeout(_)))
        {
            self.close_notice();
        }
        self.is_stale = true;
        let text = |form: &str| fields.text(form).ok_or(NO_TEXT);
        if let Some(form) = action.main_form()
            && let Some(intention) = fields.text(form).and_then(|text| self.run_typed(text))
        {
            let Intention { commands, sequel } = intention?;
            return Ok(Intention {
                commands,
                sequel: Sequel { only_form: Some(form.to_owned()), ..sequel },
            });
        }
        Ok(Intention::of(match action {
            Action::Run { command } => *command,
            Action::Send { agent, form } => Command::from_message(agent, text(&form)?.to_owned()),
            Action::Reply { id } => {
                Command::Answer { id, answer: Answer::Text(text(MESSAGE)?.trim().to_owned()) }
            }
            Action::Answer { id, answer } => {
                return self.answer(id, answer, fields.text(&questions::form(id)));
            }
            Action::Decide { id, approves, note } => {
                let (mut amendments, own_form) = (self.plan.amendments(fields), self.plan.form());
                let typed = (note == MESSAGE).then(|| text(MESSAGE)).transpose()?;
                let words =
                    Vec::from_iter(fields.text(&own_form).into_iter().chain(typed).map(str::trim));
                let decision = match (approves, Some(words.join("\n")).filter(|it| !it.is_empty()))
                {
                    (false, reason) => PlanDecision::Reject { reason: reason.unwrap_or_default() },
                    (true, note) => {
                        amendments.comments.extend(note.map(|text| (Item::Goal, text)));
                        PlanDecision::Approve { fresh: false }
                    }
                };
                Command::Answer { id, answer: Answer::Plan { decision, amendments } }
            }
            Action::Comment { shown } => {
                return self.changes.add_comment(&shown, fields).map(|()| self.save_comments());
            }
            Action::RemoveComment { comment } => {
                self.changes.remove_comment(comment);
                return Ok(self.save_comments());
            }
            Action::SendComments { message } => self.changes.send_comments(message)?,
            Action::Commit { form } => {
                Command::Changes(ChangesCommand::Commit(Some(text(&form)?.to_owned())))
            }
            Action::Open | Action::Dismiss | Action::Start => return Ok(Intention::default()),
        }))
    }

    fn save_comments(&mut self) -> Intention {
        Intention {
            commands: Vec::from_iter(self.changes.take_unsaved()),
            sequel: Sequel::default(),
        }
    }

    /// `None` if `text` is no command.
    fn run_typed(&mut self, text: &str) -> Option<Result<Intention, String>> {
        let verdict = self.transcript.fold().report().map(|(_, report)| report);
        Some(typed::read(text, &self.session, verdict)?.map(|typed| match typed {
            Typed::Command(command) => Intention::of(command),
            Typed::Go(place) => Intention {
                commands: Vec::new(),
                sequel: Sequel { goes_to: Some(place), only_form: None },
            },
            Typed::Show(shown) => {
                notice::show(Some(shown), &mut self.slots);
                Intention::default()
            }
        }))
    }

    /// `text` is what the question's own field holds.
    fn answer(
        &mut self,
        id: QuestionId,
        answer: Answer,
        text: Option<&str>,
    ) -> Result<Intention, String> {
        let PendingQuestion { agent, question, .. } =
            self.questions.get(&id).ok_or_else(|| Problem::question_gone().sentence())?;
        let (answer, note) = match (question, answer, text) {
            (Question::PullRequest(draft), _, Some(edited))
                if edited != draft.to_editable().trim_end() =>
            {
                if !draft.wording.clone().update(edited) {
                    return Err(
                        "The wording has lost its headings, such as `=== Description`.".into()
                    );
                }
                let words = "Only your edit was taken. Read the result, then answer again.";
                notice::show(Some(Notice::words(words)), &mut self.slots);
                (Answer::Text(edited.to_owned()), None)
            }
            (Question::PullRequest(_), answer, _) => (answer, None),
            (_, Answer::No { .. }, reason) => {
                (Answer::No { reason: reason.unwrap_or_default().to_owned() }, None)
            }
            (_, yes, note) => (yes, note),
        };
        // The note is queued first, so that the agent has it with the call's result.
        let message = |text: &str| Command::Prompt {
            agent: agent.clone(),
            text: text.into(),
            intent: Intent::Work,
        };
        let commands =
            note.map(message).into_iter().chain([Command::Answer { id, answer }]).collect();
        Ok(Intention { commands, sequel: Sequel::default() })
    }
}
