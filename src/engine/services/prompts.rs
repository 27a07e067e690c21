//! Questions for the user, and what becomes of them when nobody is there.
//!
//! An unanswered question never becomes a yes. It gets [`Answer::Nobody`], which each asker turns
//! into its recommendation or a refusal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::mpsc::Receiver;
use tokio::sync::oneshot;

use super::alerts::Alerts;
use super::bus::ClientId;
use super::log::Log;
use super::presence::{Away, Presence};
use crate::clock;
use crate::engine::setup::Setup;
use crate::protocol::{
    AgentId, Answer, DecidedBy, Event, Mode, PendingQuestion, Problem, Question, QuestionId,
    Record, SessionInfo, Status, TurnEnd,
};

/// A user who has pressed no key for this long may be looking elsewhere, and gets alerts.
const ALERT_DELAY: Duration = Duration::from_secs(15);

pub struct Prompts {
    log: Arc<Log>,
    alerts: Alerts,
    has_screen: bool,
    /// How long a question waits for a key before the user counts as away.
    timeout: Option<Duration>,
    presence: Mutex<Presence>,
    open: Mutex<BTreeMap<QuestionId, (PendingQuestion, oneshot::Sender<Answer>)>>,
    next_id: AtomicU64,
}

impl Prompts {
    pub fn new(setup: &Setup, log: Arc<Log>, alerts: Alerts) -> Self {
        Self {
            log,
            alerts,
            has_screen: setup.attended,
            timeout: setup.config().away.question_timeout(),
            presence: Mutex::new(Presence::new()),
            open: Mutex::default(),
            // A late answer to an earlier engine's question must fit none of this one's. JavaScript holds 53 bits.
            next_id: AtomicU64::new(fastrand::u64(..1 << 52)),
        }
    }

    pub fn alerts(&self) -> &Alerts {
        &self.alerts
    }

    /// Subscribes a client to the bus, so that it hears of each open question exactly once.
    pub fn subscribe(&self, info: SessionInfo) -> (ClientId, Receiver<Event>) {
        let open = self.open.lock();
        self.log.bus().subscribe(info, open.values().map(|(asked, _)| asked.clone()))
    }

    /// True if somebody is there to answer questions.
    pub fn is_attended(&self) -> bool {
        self.has_screen && self.presence.lock().away.is_none()
    }

    /// True if nobody would see an error for a long time. A script would, so `run` needs `--afk`.
    pub fn is_abandoned(&self) -> bool {
        let presence = self.presence.lock();
        let has_timed_out = self.timeout.is_some_and(|timeout| presence.idle_time() >= timeout);
        presence.away.is_some() || self.has_screen && has_timed_out
    }

    pub fn note_key(&self) -> Result<(), Problem> {
        let now = clock::now();
        self.presence.lock().note_key(now);
        self.log.bus().set_last_input(now);
        // Clients need the time only for a question's countdown.
        if !self.open.lock().is_empty() {
            self.log.bus().broadcast(&Event::LastInput(now));
        }
        let is_back = self.presence.lock().away == Some(Away::Noticed);
        if is_back { self.set_away(None) } else { Ok(()) }
    }

    pub fn set_away(&self, away: Option<Away>) -> Result<(), Problem> {
        let by = if away == Some(Away::Noticed) { DecidedBy::Default } else { DecidedBy::User };
        if away == Some(Away::Declared) || self.log.state(|state| state.is_away) != away.is_some() {
            self.log.record(&AgentId::main(), Record::Away { on: away.is_some(), by })?;
        }
        self.presence.lock().away = away;
        if away.is_some() {
            self.answer_all(|asked| asked.times_out_from.is_some(), &Answer::Nobody);
        }
        Ok(())
    }

    /// Journals the user's time at the keys, and alerts them if they are not looking.
    pub fn announce_end(&self, end: &TurnEnd) -> Result<(), Problem> {
        self.record_attention(true)?;
        let is_looking = self.is_attended() && self.presence.lock().idle_time() < ALERT_DELAY;
        if end.status != Status::Interrupted && !is_looking {
            self.alerts.finished(end);
        }
        Ok(())
    }

    pub fn record_attention(&self, is_turn_end: bool) -> Result<(), Problem> {
        let Some(milliseconds) = self.presence.lock().take_attended(is_turn_end) else {
            return Ok(());
        };
        self.log.record(&AgentId::main(), Record::Attended { milliseconds })
    }

    /// Waits for the first answer, or gives `None` if the question is dismissed.
    /// Dropping the future withdraws the question.
    pub async fn ask(&self, agent: &AgentId, question: Question) -> Option<Answer> {
        let (since, can_time_out) = (clock::now(), self.can_time_out(&question));
        // `reins pr` asks in a terminal, without a screen.
        let can_be_asked = self.has_screen || matches!(question, Question::PullRequest(_));
        if !can_be_asked || can_time_out && !self.is_attended() {
            return Some(Answer::Nobody);
        }
        let summary = (!matches!(question, Question::Trust { .. })).then(|| question.summary());
        let id = QuestionId(self.next_id.fetch_add(1, Ordering::Relaxed));
        let times_out_from = can_time_out.then_some(since);
        let answer =
            self.open(PendingQuestion { id, agent: agent.clone(), question, times_out_from });
        let blocks_since = summary.as_ref().map(|_| since);
        let mut guard = OpenQuestion { prompts: self, agent, id, blocks_since, is_answered: false };
        let alert = async {
            if let Some(summary) = &summary {
                let delay = if self.is_attended() { ALERT_DELAY } else { Duration::ZERO };
                self.until_idle(Timestamp::MIN, delay).await;
                self.alerts.question(summary);
            }
        };
        let timers = async {
            tokio::join!(alert, self.time_out(id, since));
            std::future::pending().await
        };
        let answer = tokio::select! {
            biased;
            answer = answer => answer.ok(),
            never = timers => never,
        };
        guard.is_answered = answer.as_ref().is_some_and(|answer| *answer != Answer::Nobody);
        answer
    }

    /// Whether the question may time out while the user is away. Trust, a commit and a push never do. Nor
    /// does a plan in a mode that asks before work, since no work could go on without the user.
    fn can_time_out(&self, question: &Question) -> bool {
        match question {
            Question::Trust { .. } | Question::Commit { .. } | Question::PullRequest(_) => false,
            Question::Plan => self.log.state(|state| state.mode.unwrap_or_default()) == Mode::Auto,
            _ => true,
        }
    }

    fn open(&self, asked: PendingQuestion) -> oneshot::Receiver<Answer> {
        let (mut open, (sender, answer)) = (self.open.lock(), oneshot::channel());
        self.log.bus().broadcast(&Event::Asked(asked.clone()));
        open.insert(asked.id, (asked, sender));
        answer
    }

    async fn time_out(&self, id: QuestionId, since: Timestamp) {
        let is_timed = || !self.find(|it| it.id == id && it.times_out_from.is_some()).is_empty();
        let Some(timeout) = self.timeout.filter(|_| is_timed()) else { return };
        self.until_idle(since, timeout).await;
        if is_timed()
            && let Err(problem) = self.set_away(Some(Away::Noticed))
        {
            self.log.bus().broadcast(&Event::Failed(problem));
        }
    }

    /// Returns once no key has been pressed for `length`, counting from `since` at the earliest.
    async fn until_idle(&self, since: Timestamp, length: Duration) {
        let due = || clock::after(self.presence.lock().last_key().max(since), length);
        while clock::now() < due() {
            clock::sleep_until(due()).await;
        }
    }

    pub fn is_open(&self, id: QuestionId) -> bool {
        self.open.lock().contains_key(&id)
    }

    pub fn oldest_question(&self) -> Option<Question> {
        self.open.lock().values().next().map(|(asked, _)| asked.question.clone())
    }

    /// Keeps the matching questions open until the user answers them.
    pub fn stop_timeouts(&self, matches: impl Fn(&PendingQuestion) -> bool) {
        let mut open = self.open.lock();
        open.values_mut()
            .filter(|(it, _)| matches(it))
            .for_each(|(it, _)| it.times_out_from = None);
    }

    /// The first answer wins, since a later one finds no question.
    pub fn answer(&self, id: QuestionId, answer: Answer) {
        if let Some(asker) = self.withdraw(id) {
            let _ = asker.send(answer);
        }
    }

    pub fn answer_all(&self, matches: impl Fn(&PendingQuestion) -> bool, answer: &Answer) {
        self.find(matches).into_iter().for_each(|id| self.answer(id, answer.clone()));
    }

    /// Withdraws the agent's oldest question.
    pub fn dismiss(&self, agent: &AgentId) {
        if let Some(id) = self.find(|asked| asked.agent == *agent).first() {
            self.withdraw(*id);
        }
    }

    fn find(&self, matches: impl Fn(&PendingQuestion) -> bool) -> Vec<QuestionId> {
        self.open.lock().values().filter(|(it, _)| matches(it)).map(|(it, _)| it.id).collect()
    }

    fn withdraw(&self, id: QuestionId) -> Option<oneshot::Sender<Answer>> {
        let mut open = self.open.lock();
        let (_, asker) = open.remove(&id)?;
        self.log.bus().broadcast(&Event::Answered(id));
        Some(asker)
    }
}

/// Withdraws a question and journals its time, however the wait for it ends.
struct OpenQuestion<'a> {
    prompts: &'a Prompts,
    agent: &'a AgentId,
    id: QuestionId,
    /// `None` for a question that holds up no work.
    blocks_since: Option<Timestamp>,
    is_answered: bool,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.prompts.withdraw(self.id);
        if let Some(since) = self.blocks_since {
            let milliseconds = clock::between(since, clock::now()).as_millis() as u64;
            let waited = Record::Waited { milliseconds, is_answered: self.is_answered };
            // A journal that cannot be written stops the agent at its next entry.
            let _ = self.prompts.log.record(self.agent, waited);
        }
    }
}
