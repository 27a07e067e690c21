//! Sends events to every watcher, and holds the questions that wait for one of them.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;

use crate::protocol::{
    Activity, AgentId, Answer, Ask, AskId, Entry, Event, Lifetime, Question, Record, SessionInfo,
    live_branch,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct WatcherId(u64);

#[derive(Default)]
pub struct Hub {
    watchers: HashMap<WatcherId, UnboundedSender<Event>>,
    history: Vec<Entry>,
    activities: HashMap<AgentId, Activity>,
    questions: BTreeMap<AskId, (Ask, oneshot::Sender<Answer>)>,
    /// When a key was last pressed, and when the plan's tasks should be done.
    seen: Option<Timestamp>,
    outlook: Option<Timestamp>,
    serial: u64,
    pub lifetime: Lifetime,
    /// The watcher that started the engine.
    founder: Option<WatcherId>,
    pub is_closing: bool,
}

impl Hub {
    pub fn new(history: Vec<Entry>, lifetime: Lifetime) -> Self {
        Self { history, lifetime, ..Self::default() }
    }

    /// A late watcher is brought up to date before it hears anything new.
    pub fn join(&mut self, info: SessionInfo) -> (WatcherId, UnboundedReceiver<Event>) {
        let (sender, events) = mpsc::unbounded_channel();
        let activities = self.activities.clone().into_iter();
        let catch_up = [Event::Opened(info)]
            .into_iter()
            .chain(self.history.iter().cloned().map(Event::Recorded))
            .chain(self.has_branched().then(|| self.retold()))
            .chain([Event::CaughtUp])
            .chain(activities.map(|(agent, activity)| Event::Activity { agent, activity }))
            .chain(self.seen.map(Event::Seen))
            .chain(self.outlook.map(|end| Event::Outlook(Some(end))))
            .chain(self.questions.values().map(|(ask, _)| Event::Asked(ask.clone())));
        for event in catch_up {
            let _ = sender.send(event);
        }
        let id = WatcherId(self.next_serial());
        self.founder.get_or_insert(id);
        if !self.is_closing {
            self.watchers.insert(id, sender);
        }
        (id, events)
    }

    /// `is_busy` says whether there is work under way.
    pub fn leave(&mut self, watcher: WatcherId, is_busy: bool) {
        let sender = self.watchers.remove(&watcher);
        // It is told that the work goes on, so that cannot hang on a phone's staying awake.
        if self.founder == Some(watcher)
            && self.lifetime == Lifetime::Watched
            && self.has_watchers()
        {
            self.lifetime = Lifetime::Working;
        }
        if let Some(sender) = sender
            && self.is_wanted(is_busy)
        {
            let _ = sender.send(Event::GoesOn);
        }
    }

    /// Whether the engine has a reason to go on.
    pub fn is_wanted(&self, is_busy: bool) -> bool {
        match self.lifetime {
            Lifetime::Scripted => self.founder.is_some_and(|it| self.watchers.contains_key(&it)),
            Lifetime::Watched => self.has_watchers(),
            Lifetime::Working => self.has_watchers() || is_busy,
            Lifetime::Kept => true,
        }
    }

    pub fn close(&mut self) {
        self.broadcast(&Event::Closed);
        self.watchers.clear();
    }

    pub fn has_watchers(&self) -> bool {
        !self.watchers.is_empty()
    }

    pub fn first_question(&self) -> Option<Question> {
        self.questions.values().next().map(|(ask, _)| ask.question.clone())
    }

    pub fn send(&self, watcher: WatcherId, event: Event) {
        if let Some(watcher) = self.watchers.get(&watcher) {
            let _ = watcher.send(event);
        }
    }

    pub fn broadcast(&self, event: &Event) {
        for watcher in self.watchers.values() {
            let _ = watcher.send(event.clone());
        }
    }

    pub fn publish(&mut self, entry: Entry) {
        for watcher in self.watchers.values() {
            let _ = watcher.send(Event::Recorded(entry.clone()));
        }
        self.history.push(entry);
    }

    pub fn history(&self) -> &[Entry] {
        &self.history
    }

    pub fn retell(&self) {
        self.broadcast(&self.retold());
    }

    fn retold(&self) -> Event {
        Event::Retold(live_branch(&self.history).cloned().collect())
    }

    fn has_branched(&self) -> bool {
        self.history
            .iter()
            .any(|entry| matches!(&entry.record, Record::Rewind(it) if it.moves_conversation()))
    }

    pub fn set_activity(&mut self, agent: &AgentId, activity: Activity) {
        if self.activities.insert(agent.clone(), activity.clone()).as_ref() != Some(&activity) {
            self.broadcast(&Event::Activity { agent: agent.clone(), activity });
        }
    }

    pub fn set_seen(&mut self, at: Timestamp) {
        self.seen = Some(at);
        if !self.questions.is_empty() {
            self.broadcast(&Event::Seen(at));
        }
    }

    pub fn set_outlook(&mut self, end: Option<Timestamp>) {
        if std::mem::replace(&mut self.outlook, end) != end {
            self.broadcast(&Event::Outlook(end));
        }
    }

    pub fn can_lapse(&self, id: AskId) -> bool {
        self.questions.get(&id).is_some_and(|(ask, _)| ask.lapses_from.is_some())
    }

    pub fn claim(&mut self, id: AskId) {
        if let Some((ask, _)) = self.questions.get_mut(&id) {
            ask.lapses_from = None;
        }
    }

    /// No plan that is up now will be approved in the user's place.
    pub fn claim_plans(&mut self) {
        let plans = self.questions.values_mut().filter(|(ask, _)| ask.question == Question::Plan);
        plans.for_each(|(ask, _)| ask.lapses_from = None);
    }

    pub fn ask(
        &mut self,
        agent: &AgentId,
        question: Question,
        lapses_from: Option<Timestamp>,
    ) -> (AskId, oneshot::Receiver<Answer>) {
        let ask =
            Ask { id: AskId(self.next_serial()), agent: agent.clone(), question, lapses_from };
        let id = ask.id;
        let (sender, answer) = oneshot::channel();
        self.broadcast(&Event::Asked(ask.clone()));
        self.questions.insert(id, (ask, sender));
        (id, answer)
    }

    /// The first answer wins; a later one finds no question.
    pub fn answer(&mut self, id: AskId, answer: Answer) {
        if let Some(asker) = self.withdraw(id) {
            let _ = asker.send(answer);
        }
    }

    pub fn answer_all(&mut self, is_covered: impl Fn(&Ask) -> bool, answer: &Answer) {
        let open = self.questions.values().map(|(ask, _)| ask).filter(|ask| is_covered(ask));
        let ids: Vec<_> = open.map(|ask| ask.id).collect();
        ids.into_iter().for_each(|id| self.answer(id, answer.clone()));
    }

    pub fn dismiss(&mut self, agent: &AgentId) {
        let open = self.questions.values().map(|(ask, _)| ask).find(|ask| ask.agent == *agent);
        if let Some(id) = open.map(|ask| ask.id) {
            self.withdraw(id);
        }
    }

    pub fn withdraw(&mut self, id: AskId) -> Option<oneshot::Sender<Answer>> {
        let (_, asker) = self.questions.remove(&id)?;
        self.broadcast(&Event::Answered(id));
        Some(asker)
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_watcher_sees_the_open_question_and_the_first_answer_wins() {
        let mut hub = Hub::default();
        let (_, mut early) = hub.join(SessionInfo::default());
        let (id, mut answer) = hub.ask(&AgentId::main(), Question::Plan, None);
        let (_, mut late) = hub.join(SessionInfo::default());
        hub.answer(id, Answer::Yes);
        hub.answer(id, Answer::Always);

        assert_eq!(answer.try_recv(), Ok(Answer::Yes));
        for watcher in [&mut early, &mut late] {
            let events: Vec<_> = std::iter::from_fn(|| watcher.try_recv().ok()).collect();
            assert!(matches!(
                events[..],
                [Event::Opened(_), Event::CaughtUp, Event::Asked(_), Event::Answered(_)]
            ));
        }
    }
}
