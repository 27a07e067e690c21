//! The acts that have gone to the engine, until its events say what became of each.

use tokio::sync::oneshot;

use crate::protocol::{Activity, Command, EntryId, Event, Intent, Problem, Record, Request};
use crate::web::act::{Outcome, Sequel};

#[derive(Default)]
pub struct Requests {
    last_id: u64,
    open: Vec<OpenRequest>,
}

struct OpenRequest {
    id: u64,
    reply: oneshot::Sender<Outcome>,
    sequel: Sequel,
    /// False while its message is not in the journal. A hook may still refuse that, after the receipt.
    is_recorded: bool,
    has_receipt: bool,
    /// The last failure since the receipt, which says why if the message is never recorded.
    failure: Option<Problem>,
}

impl Requests {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Returns what the engine is to be sent.
    pub fn add(
        &mut self,
        commands: Vec<Command>,
        seen: Option<EntryId>,
        sequel: Sequel,
        reply: oneshot::Sender<Outcome>,
    ) -> Command {
        let is_recorded = !matches!(
            &commands[..],
            [Command::Prompt { agent, intent: Intent::Work | Intent::Continue | Intent::SecondOpinion { .. }, .. }] if agent.is_main()
        );
        self.last_id += 1;
        self.open.push(OpenRequest {
            id: self.last_id,
            reply,
            sequel,
            is_recorded,
            has_receipt: false,
            failure: None,
        });
        Command::Request(Request { id: self.last_id, commands, seen })
    }

    /// Returns whether `event` has refused an act.
    pub fn on_event(&mut self, event: &Event) -> bool {
        let mut has_refused = false;
        for mut request in std::mem::take(&mut self.open) {
            match request.on_event(event) {
                None => self.open.push(request),
                Some(outcome) => {
                    has_refused |= outcome.is_err();
                    let refused = |reason| Outcome::Refused { reason };
                    let _ = request
                        .reply
                        .send(outcome.map_or_else(refused, |()| Outcome::Done(request.sequel)));
                }
            }
        }
        has_refused
    }
}

impl OpenRequest {
    /// `None` while the outcome is still to come.
    fn on_event(&mut self, event: &Event) -> Option<Result<(), String>> {
        let not_taken = |why| Problem::state(why, "Try again.");
        match event {
            Event::Receipt { id, refusal: Some(reason) } if *id == self.id => {
                return Some(Err(reason.clone()));
            }
            Event::Receipt { id, .. } if *id == self.id => self.has_receipt = true,
            Event::Recorded(entry) => match &entry.record {
                Record::Prompt { .. } if self.has_receipt && entry.agent.is_main() => {
                    self.is_recorded = true
                }
                // The engine queues a message before its receipt.
                Record::Queued { .. } if !self.has_receipt => self.is_recorded = true,
                _ => {}
            },
            Event::Failed(problem) if self.has_receipt => self.failure = Some(problem.clone()),
            Event::Activity { agent, activity: Activity::Idle }
                if self.has_receipt && agent.is_main() =>
            {
                let failure = self
                    .failure
                    .take()
                    .unwrap_or_else(|| not_taken("the turn ended before it had your message"));
                return Some(Err(failure.sentence()));
            }
            Event::Closed => {
                return Some(Err(
                    not_taken("the session ended just before this arrived").sentence()
                ));
            }
            _ => {}
        }
        (self.has_receipt && self.is_recorded).then_some(Ok(()))
    }
}
