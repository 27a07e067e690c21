//! Whether anybody is there, and what becomes of a question if not.
//!
//! Nobody's answer is never a yes to something that needs approval: it is an [`Answer::Nobody`],
//! which each asker turns into its recommendation or a refusal.

use std::time::Duration;

use jiff::Timestamp;

use super::session::Session;
use crate::clock;
use crate::protocol::{AgentId, Answer, AskId, Chooser, Event, Mode, Problem, Question, Record};

/// A longer gap between two keys is no attended time.
const LONGEST_GLANCE: Duration = Duration::from_secs(120);
/// Somebody who has pressed no key for this long may be looking elsewhere.
const DISTRACTION: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Away {
    /// With `/afk` or `--afk`. Keys do not end it, so that a prompt can still be typed.
    Declared,
    /// A question went unanswered. Any key ends it.
    Noticed,
}

pub struct Presence {
    away: Option<Away>,
    last_key: Timestamp,
    /// Not journaled yet.
    attended: Duration,
    /// A mere look at an old session is to leave its journal alone.
    has_worked: bool,
}

impl Default for Presence {
    fn default() -> Self {
        Self { away: None, last_key: clock::now(), attended: Duration::ZERO, has_worked: false }
    }
}

impl Session {
    /// Somebody is there to answer questions.
    pub fn is_attended(&self) -> bool {
        self.setup.attended && self.presence.lock().away.is_none()
    }

    /// Nobody would see an error for a long time. A script would, so `run` needs `--afk` for it.
    pub fn has_been_left(&self) -> bool {
        let patience = self.patience().filter(|_| self.setup.attended);
        self.presence.lock().away.is_some()
            || patience.is_some_and(|patience| self.stillness() >= patience)
    }

    /// Whether a signal would be news.
    pub fn is_unwatched(&self) -> bool {
        !self.is_attended() || self.stillness() >= DISTRACTION
    }

    pub fn patience(&self) -> Option<Duration> {
        self.setup.roster.config.away.patience()
    }

    fn last_key(&self) -> Timestamp {
        self.presence.lock().last_key
    }

    fn stillness(&self) -> Duration {
        clock::between(self.last_key(), clock::now())
    }

    pub fn notice_key(&self) -> Result<(), Problem> {
        let now = clock::now();
        let mut presence = self.presence.lock();
        let gap = clock::between(std::mem::replace(&mut presence.last_key, now), now);
        if gap <= LONGEST_GLANCE {
            presence.attended += gap;
        }
        let is_back = presence.away == Some(Away::Noticed);
        drop(presence);
        self.hub().set_seen(now);
        if is_back { self.set_away(None) } else { Ok(()) }
    }

    pub fn set_away(&self, away: Option<Away>) -> Result<(), Problem> {
        let by = if away == Some(Away::Noticed) { Chooser::Default } else { Chooser::User };
        if away == Some(Away::Declared) || self.state(|state| state.is_away) != away.is_some() {
            self.record(&AgentId::main(), Record::Away { on: away.is_some(), by })?;
        }
        self.presence.lock().away = away;
        let is_attended = self.is_attended();
        self.policy(|policy| policy.set_attended(is_attended));
        if away.is_some() {
            self.hub().answer_all(|ask| ask.lapses_from.is_some(), &Answer::Nobody);
        }
        Ok(())
    }

    /// `is_turn_over` is false as the session closes.
    pub fn record_attention(&self, is_turn_over: bool) -> Result<(), Problem> {
        let mut presence = self.presence.lock();
        presence.has_worked |= is_turn_over;
        let milliseconds = std::mem::take(&mut presence.attended).as_millis() as u64;
        let is_due = presence.has_worked && milliseconds > 0;
        drop(presence);
        if is_due {
            self.record(&AgentId::main(), Record::Attended { milliseconds })?;
        }
        Ok(())
    }

    /// Trust is only ever the user's to give. So is leave to work, in a mode that asks for it; and
    /// as no work could go on without that, the plan stays up for them.
    fn can_lapse(&self, question: &Question) -> bool {
        match question {
            Question::Trust { .. } => false,
            Question::Plan => self.policy(|policy| policy.mode()) == Mode::Auto,
            _ => true,
        }
    }

    /// Dropping the future withdraws the question.
    pub async fn ask(&self, agent: &AgentId, question: Question) -> Option<Answer> {
        let since = clock::now();
        let can_lapse = self.can_lapse(&question);
        if !self.setup.attended || can_lapse && !self.is_attended() {
            return Some(Answer::Nobody);
        }
        let gist = (!matches!(question, Question::Trust { .. })).then(|| question.gist());
        let (id, answer) = self.hub().ask(agent, question, can_lapse.then_some(since));
        let mut open = Open {
            session: self,
            agent,
            id,
            since: gist.as_ref().map(|_| since),
            is_answered: false,
        };
        let signal = async {
            if let Some(gist) = &gist {
                let delay = if self.is_attended() { DISTRACTION } else { Duration::ZERO };
                self.until_still(Timestamp::MIN, delay).await;
                self.alert_to_question(gist);
            }
        };
        let minding = async {
            tokio::join!(signal, self.let_lapse(id, since));
            std::future::pending().await
        };
        let answer = tokio::select! {
            biased;
            answer = answer => answer.ok(),
            never = minding => never,
        };
        open.is_answered = answer.as_ref().is_some_and(|answer| *answer != Answer::Nobody);
        answer
    }

    async fn let_lapse(&self, id: AskId, since: Timestamp) {
        let Some(patience) = self.patience().filter(|_| self.hub().can_lapse(id)) else { return };
        self.until_still(since, patience).await;
        if self.hub().can_lapse(id)
            && let Err(problem) = self.set_away(Some(Away::Noticed))
        {
            self.hub().broadcast(&Event::Failed(problem));
        }
    }

    /// Returns once no key has been pressed for this long, counting from `since` at the earliest.
    async fn until_still(&self, since: Timestamp, length: Duration) {
        let due = || clock::after(self.last_key().max(since), length);
        while clock::now() < due() {
            clock::sleep_until(due()).await;
        }
    }
}

/// A question that waits. However that ends, it is withdrawn and its time is counted.
struct Open<'a> {
    session: &'a Session,
    agent: &'a AgentId,
    id: AskId,
    /// `None` if it holds up no work.
    since: Option<Timestamp>,
    is_answered: bool,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.session.hub().withdraw(self.id);
        if let Some(since) = self.since {
            let milliseconds = clock::between(since, clock::now()).as_millis() as u64;
            // A journal that cannot be written stops the agent at its next entry.
            let _ = self
                .session
                .record(self.agent, Record::Waited { milliseconds, is_answered: self.is_answered });
        }
    }
}
