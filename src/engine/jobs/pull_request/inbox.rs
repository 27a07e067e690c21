//! Picks out the failures of CI and the comments that are new, and that may start work.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::feedback::{self, Feedback};
use crate::engine::services::AgentLog;
use crate::forge::{Author, CiJob, Forge, Found};
use crate::protocol::{Ci, Problem};
use crate::text;

/// The rest wait for the next turn.
const MAX_PER_TURN: usize = 20;
const MAX_LOGS: usize = 3;
const MAX_NAMED: usize = 5;

pub struct Inbox<'a> {
    forge: &'a dyn Forge,
    log: &'a AgentLog,
    /// The comments that this watch has passed over. The next asks again who may write.
    passed_over: HashSet<String>,
}

impl<'a> Inbox<'a> {
    pub fn new(forge: &'a dyn Forge, log: &'a AgentLog) -> Self {
        Self { forge, log, passed_over: HashSet::new() }
    }

    pub async fn collect(&mut self, found: &Found, jobs: Vec<CiJob>) -> Result<Feedback, Problem> {
        let mut feedback = Feedback::default();
        for job in jobs.into_iter().filter(|job| job.outcome == Ci::Failed) {
            let id = format!("ci {} {}", found.head_commit, job.name);
            if self.is_new(&id) && feedback.failures.len() < MAX_PER_TURN {
                let log = match job.log.filter(|_| feedback.failures.len() < MAX_LOGS) {
                    Some(log) => self.forge.log(log).await,
                    None => Ok(String::new()),
                };
                let log = log.unwrap_or_else(|problem| format!("No log: {}.", problem.message));
                feedback.failures.push((id, job, log));
            }
        }
        let (mut writers, mut strangers) = (HashMap::<Author, bool>::new(), BTreeSet::new());
        let mut passed_over = Vec::new();
        for comment in self.forge.comments(found.number).await? {
            if !self.is_new(&comment.id) || comment.body.trim().is_empty() {
                continue;
            }
            let may_write = match writers.get(&comment.author) {
                Some(known) => *known,
                None => self.forge.may_write(&comment.author).await?,
            };
            writers.insert(comment.author.clone(), may_write);
            match feedback::answered_by(&comment) {
                // Another session may have answered those.
                Some(ids) => passed_over.extend(ids.filter(|_| may_write).map(str::to_owned)),
                None if may_write => {
                    feedback.comments.push(comment.clone());
                    continue;
                }
                None => _ = strangers.insert(comment.author.name.clone()),
            }
            passed_over.push(comment.id);
        }
        self.passed_over.extend(passed_over);
        feedback.comments.retain(|comment| self.is_new(&comment.id));
        feedback.comments.truncate(MAX_PER_TURN);
        if !strangers.is_empty() {
            let names = text::some_of(&Vec::from_iter(strangers), MAX_NAMED);
            self.log.notify(format!("What {names} wrote is left for you: only those who may write to the repository start work."))?;
        }
        Ok(feedback)
    }

    fn is_new(&self, id: &str) -> bool {
        !self.passed_over.contains(id)
            && self.log.session().state(|it| !it.published.handled.contains(id))
    }
}
