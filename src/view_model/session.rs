//! What the engine's events say about one session. Nothing here depends on what the user has
//! opened, scrolled or typed.

use std::collections::{HashMap, VecDeque};
use std::mem::take;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::subagents::Subagents;
use crate::protocol::{
    Activity, AwaySummary, Effort, Entry, EntryId, Event, Mode, Quotas, Record, SessionInfo,
    SessionState, SessionStatus, TakenBack, TodoList, UsageTotal,
};

#[derive(Default)]
pub struct Session {
    info: SessionInfo,
    name: Option<String>,
    /// The other sessions that run.
    others: Vec<SessionStatus>,
    /// The model chosen with `/model`, which a new session keeps.
    chosen_model: Option<String>,
    chosen_effort: Option<Effort>,
    /// Changes of mode that were requested but are not yet recorded, oldest first.
    pending_modes: VecDeque<Mode>,
    subagents: Subagents,
    absence: AwaySummary,
    /// `None` until the user has been away for the first time.
    is_away: Option<bool>,
    /// When any client last reported a key press.
    last_seen: Option<Timestamp>,
    /// The entry of each attempt, by the attempt's name.
    attempts: HashMap<String, EntryId>,
    /// The messages that the main agent has got on this branch.
    prompts: Vec<(EntryId, String)>,
    queued: VecDeque<String>,
    todo: TodoList,
    activity: Activity,
    busy_since: Option<Instant>,
    usage_total: UsageTotal,
    quotas: Quotas,
    taken_back: TakenBack,
    has_begun: bool,
    is_caught_up: bool,
}

impl Session {
    pub fn new(info: SessionInfo) -> Self {
        Self { info, ..Self::default() }
    }

    /// Applies any event but journal entries, which go to [`Self::record`].
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::CaughtUp => self.is_caught_up = true,
            Event::Activity { agent, activity } if agent.is_main() => {
                let is_busy = *activity != Activity::Idle;
                self.busy_since = is_busy.then(|| self.busy_since.unwrap_or_else(Instant::now));
                self.activity = activity.clone();
            }
            Event::Commands(commands) => self.info.commands.clone_from(commands),
            Event::Branch(branch) => self.info.branch.clone_from(branch),
            Event::OtherSessions(others) => {
                self.others = others.iter().map(|(_, it)| it.clone()).collect()
            }
            Event::LastInput(at) => self.last_seen = Some(*at),
            // A change of mode that failed is never recorded.
            Event::Failed(_) => self.pending_modes.clear(),
            Event::Model { name, context, effort, missing_efforts, is_on_chatgpt } => {
                self.info.is_on_chatgpt = *is_on_chatgpt;
                (self.info.model, self.info.context) = (name.clone(), *context);
                self.info.effort.clone_from(effort);
                self.info.missing_efforts.clone_from(missing_efforts);
            }
            _ => self.subagents.apply(event),
        }
    }

    pub fn record(&mut self, entry: &Entry) {
        self.subagents.record(entry);
        entry.record.reply().inspect(|reply| self.quotas.add(reply));
        match entry.record {
            Record::Away { on: true, .. } => {
                self.absence.begin(entry.at);
                self.is_away = Some(true);
            }
            Record::Away { on: false, .. } => {
                (self.is_away, self.absence.span.1) = (Some(false), Some(entry.at))
            }
            _ if self.is_away() => self.absence.apply(entry),
            _ => self.absence.follow(entry),
        }
        if entry.agent.is_main() {
            self.record_main(entry);
        }
        if let Some(reply) = entry.record.reply() {
            let context = self.usage_total.context;
            self.usage_total.add(reply);
            // Every reply costs money, but only the main agent's steps fill its window.
            if !entry.agent.is_main() || matches!(entry.record, Record::Summary(_)) {
                self.usage_total.context = context;
            }
        }
    }

    fn record_main(&mut self, Entry { id, record, .. }: &Entry) {
        self.has_begun |= record.begins_session();
        self.todo.apply(record);
        self.taken_back.apply(record);
        match record {
            Record::Cleared { .. } | Record::Compacted { .. } => self.usage_total.context = 0,
            Record::Mode { mode } => {
                // The record of an earlier key press must not undo a later one.
                self.pending_modes.pop_front_if(|pending| pending == mode);
                self.info.mode = *self.pending_modes.back().unwrap_or(mode);
            }
            Record::Model { name }
                if self.is_caught_up || *name == self.info.model && self.info.dial.is_none() =>
            {
                (self.chosen_model, self.info.dial) = (Some(name.clone()), None)
            }
            Record::Named { name } => self.name = Some(name.clone()),
            Record::Effort { effort } => self.chosen_effort = *effort,
            Record::Dial { dial } if self.is_caught_up => {
                (self.chosen_model, self.info.dial) = (None, Some(*dial))
            }
            // The footer's timer leaves out the time that a question waited.
            Record::Waited { milliseconds, .. } => {
                if let Some(since) = &mut self.busy_since {
                    *since += Duration::from_millis(*milliseconds).min(since.elapsed());
                }
            }
            Record::Attempt(attempt) => _ = self.attempts.insert(attempt.attempt.to_string(), *id),
            Record::Queued { text, .. } => self.queued.push_back(text.clone()),
            Record::Undelivered { text } => _ = self.queued.pop_front_if(|queued| queued == text),
            Record::Prompt { text, .. } => {
                self.queued.pop_front_if(|queued| queued == text);
                self.prompts.push((*id, text.clone()));
            }
            Record::TurnEnd(end) => {
                _ = self.queued.drain(..end.unsent.len().min(self.queued.len()))
            }
            _ => {}
        }
    }

    /// Prepares to record another branch from its start. Returns the state before, which goes to
    /// [`Self::end_replay`].
    pub fn begin_replay(&mut self) -> Self {
        let before = take(self);
        self.info = before.info.clone();
        before
    }

    /// Keeps only what belongs to the replayed branch. Money spent on other branches stays spent.
    pub fn end_replay(&mut self, before: Self) {
        let branch = std::mem::replace(self, before);
        (self.subagents, self.usage_total.context) = (branch.subagents, branch.usage_total.context);
        self.attempts.extend(branch.attempts);
        (self.todo, self.prompts) = (branch.todo, branch.prompts);
        self.has_begun |= branch.has_begun;
    }

    /// Shows `mode` before the engine confirms it, so that two quick presses go two steps.
    pub fn expect_mode(&mut self, mode: Mode) {
        self.info.mode = mode;
        self.pending_modes.push_back(mode);
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        take(&mut self.info.warnings)
    }

    pub fn info(&self) -> &SessionInfo {
        &self.info
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn count_others(&self, state: SessionState) -> usize {
        self.others.iter().filter(|it| it.state == state).count()
    }

    /// Whether the first message would start work beside another session's, in a repository.
    pub fn should_offer_worktree(&self) -> bool {
        !self.has_begun
            && !self.is_busy()
            && self.info.branch.is_some()
            && self.others.iter().any(|it| it.is_busy_in(&self.info.workspace))
    }

    pub fn chosen_effort(&self) -> Option<Effort> {
        self.chosen_effort
    }

    pub fn chosen_model(&self) -> Option<&str> {
        self.chosen_model.as_deref()
    }

    pub fn subagents(&self) -> &Subagents {
        &self.subagents
    }

    pub fn absence(&self) -> &AwaySummary {
        &self.absence
    }

    pub fn is_away(&self) -> bool {
        self.is_away == Some(true)
    }

    /// Whether anything has happened while the user was away.
    pub fn has_away_report(&self) -> bool {
        self.is_away.is_some() && !self.absence.is_empty()
    }

    pub fn last_seen(&self) -> Option<Timestamp> {
        self.last_seen
    }

    pub fn attempt(&self, name: &str) -> Option<EntryId> {
        self.attempts.get(name).copied()
    }

    /// The user's messages that wait for the agent's next step.
    pub fn queued(&self) -> &VecDeque<String> {
        &self.queued
    }

    pub fn prompts(&self) -> &[(EntryId, String)] {
        &self.prompts
    }

    pub fn todo(&self) -> &TodoList {
        &self.todo
    }

    pub fn activity(&self) -> &Activity {
        &self.activity
    }

    pub fn busy_since(&self) -> Option<Instant> {
        self.busy_since
    }

    pub fn is_busy(&self) -> bool {
        self.busy_since.is_some()
    }

    /// What is known of the subscription that pays for the main agent's model.
    pub fn subscription(&self) -> Option<String> {
        self.quotas.words(&self.info, crate::clock::now())
    }

    pub fn usage_total(&self) -> &UsageTotal {
        &self.usage_total
    }

    pub fn taken_back(&self) -> &TakenBack {
        &self.taken_back
    }

    /// Whether the session has a journal, and so can be resumed.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Whether all past entries have arrived, so that further ones are live.
    pub fn is_caught_up(&self) -> bool {
        self.is_caught_up
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::AgentId;

    #[test]
    fn the_timer_leaves_out_the_time_that_a_question_waited() {
        let began = Instant::now() - Duration::from_secs(60);
        let mut session = Session { busy_since: Some(began), ..Session::default() };
        let record = Record::Waited { milliseconds: 45_000, is_answered: true };
        let (id, agent, at) = (EntryId(1), AgentId::main(), Timestamp::UNIX_EPOCH);
        session.record(&Entry { id, parent: None, agent, at, record });
        assert_eq!(session.busy_since(), Some(began + Duration::from_secs(45)));
    }
}
