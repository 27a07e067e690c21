//! Sends events to every watcher, and holds the questions that wait for one of them.

use std::collections::{BTreeMap, HashMap};

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;

use crate::protocol::{
    Activity, AgentId, Answer, Ask, AskId, Entry, Event, Question, Record, SessionInfo, live_branch,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct WatcherId(u64);

#[derive(Default)]
pub struct Hub {
    watchers: HashMap<WatcherId, UnboundedSender<Event>>,
    history: Vec<Entry>,
    activities: HashMap<AgentId, Activity>,
    questions: BTreeMap<AskId, (Ask, oneshot::Sender<Answer>)>,
    serial: u64,
}

impl Hub {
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
            .chain(self.questions.values().map(|(ask, _)| Event::Asked(ask.clone())));
        catch_up.for_each(|event| drop(sender.send(event)));
        let id = WatcherId(self.next_serial());
        self.watchers.insert(id, sender);
        (id, events)
    }

    pub fn leave(&mut self, watcher: WatcherId) {
        self.watchers.remove(&watcher);
    }

    pub fn close(&mut self) {
        self.watchers.clear();
    }

    pub fn has_watchers(&self) -> bool {
        !self.watchers.is_empty()
    }

    pub fn send(&self, watcher: WatcherId, event: Event) {
        if let Some(watcher) = self.watchers.get(&watcher) {
            let _ = watcher.send(event);
        }
    }

    pub fn broadcast(&self, event: &Event) {
        self.watchers.values().for_each(|watcher| drop(watcher.send(event.clone())));
    }

    pub fn publish(&mut self, entry: Entry) {
        self.watchers
            .values()
            .for_each(|watcher| drop(watcher.send(Event::Recorded(entry.clone()))));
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

    pub fn ask(
        &mut self,
        agent: &AgentId,
        question: Question,
    ) -> (AskId, oneshot::Receiver<Answer>) {
        let ask = Ask { id: AskId(self.next_serial()), agent: agent.clone(), question };
        let (id, (sender, answer)) = (ask.id, oneshot::channel());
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

    /// For a yes that has come to cover them.
    pub fn approve_all(&mut self, is_covered: impl Fn(&Question) -> bool) {
        let open =
            self.questions.values().map(|(ask, _)| ask).filter(|ask| is_covered(&ask.question));
        open.map(|ask| ask.id)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|id| self.answer(id, Answer::Yes));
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
        let (id, mut answer) = hub.ask(&AgentId::main(), Question::Plan);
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
