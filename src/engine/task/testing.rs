//! A fake worker and a scripted gate, for unit tests that need no model and no files.

use std::collections::VecDeque;

use async_trait::async_trait;

use super::gate::{Evidence, Gate, Rejection, RejectionKind, Ruling, Verdict};
use super::worker::Worker;
use crate::engine::agent::{Stop, Submission};
use crate::engine::halt::Halt;

pub fn run<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(test)
}

#[derive(Default)]
pub struct FakeWorker {
    /// How the worker stops at first. After these, it says that it is finished.
    pub stops: VecDeque<Stop>,
    /// The flaw, counted from 1, at which a stronger worker takes over.
    pub escalates_at: Option<u32>,
    pub runs: u32,
    pub flaws: u32,
    /// Each rejection that the worker heard, such as `lint 1/3`.
    pub sent_back: Vec<String>,
}

#[async_trait]
impl Worker for FakeWorker {
    async fn work(&mut self) -> Result<Stop, Halt> {
        self.runs += 1;
        tokio::task::yield_now().await;
        Ok(self.stops.pop_front().unwrap_or_else(|| Stop::Finished(Submission::default())))
    }

    async fn escalate(&mut self, _: &Rejection) -> Result<bool, Halt> {
        self.flaws += 1;
        Ok(self.escalates_at == Some(self.flaws))
    }

    fn send_back(&mut self, why: &Rejection, round: u32, rounds: u32) -> Result<(), Halt> {
        self.sent_back.push(format!("{} {round}/{rounds}", why.summary));
        Ok(())
    }
}

/// A gate that gives these rulings in order, and fails the test if it is asked once more.
pub struct Scripted {
    rulings: VecDeque<Ruling>,
    verdict: Option<Verdict>,
}

impl Scripted {
    pub fn new(rulings: impl Into<VecDeque<Ruling>>) -> Self {
        Self { rulings: rulings.into(), verdict: None }
    }

    /// Has the gate put `verdict` into the evidence, the first time that it judges.
    pub fn finding_once(self, verdict: Verdict) -> Self {
        Self { verdict: Some(verdict), ..self }
    }
}

#[async_trait]
impl Gate for Scripted {
    async fn judge(&mut self, _: &Submission, evidence: &mut Evidence) -> Result<Ruling, Halt> {
        evidence.verdict = self.verdict.take().or(evidence.verdict.take());
        Ok(self.rulings.pop_front().expect("the gate is asked more often than the test expects"))
    }
}

pub fn reject(kind: RejectionKind, summary: &str) -> Ruling {
    Ruling::Reject(Rejection::new(kind, summary, format!("Fix {summary}.")))
}
