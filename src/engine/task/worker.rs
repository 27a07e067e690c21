//! Anything that changes files when it is told to. A worker never judges its own work.

use async_trait::async_trait;

use super::gate::{Rejection, RejectionKind};
use crate::engine::agent::{Agent, Stop};
use crate::engine::halt::Halt;
use crate::protocol::Topic;

#[async_trait]
pub trait Worker: Send {
    /// Works until it believes that it is done, has a plan, or is blocked.
    async fn work(&mut self) -> Result<Stop, Halt>;

    /// Counts a flaw against the worker. Returns whether a stronger one has taken over.
    async fn escalate(&mut self, why: &Rejection) -> Result<bool, Halt>;

    /// Tells the worker what to fix when it next works. This is round `round` of `rounds`.
    fn send_back(&mut self, why: &Rejection, round: u32, rounds: u32) -> Result<(), Halt>;
}

#[async_trait]
impl Worker for Agent {
    async fn work(&mut self) -> Result<Stop, Halt> {
        self.run().await
    }

    async fn escalate(&mut self, why: &Rejection) -> Result<bool, Halt> {
        self.note_rejection(&format!("sent back twice: {}", why.summary)).await
    }

    fn send_back(&mut self, why: &Rejection, round: u32, rounds: u32) -> Result<(), Halt> {
        let topic = match why.kind {
            RejectionKind::FailedChecks => Topic::FailedChecks,
            RejectionKind::ShortCut => Topic::ShortCut { summary: why.summary.clone() },
            RejectionKind::Flaw | RejectionKind::Objection | RejectionKind::Conflict => {
                Topic::Rejection { summary: why.summary.clone() }
            }
        };
        let advice = &why.advice;
        let mut text = format!("Your work is not accepted yet.\n\n{advice}");
        if why.kind != RejectionKind::ShortCut {
            text += &format!("\n\nThis is round {round} of {rounds}.");
        }
        Ok(self.log().brief(topic, text)?)
    }
}
