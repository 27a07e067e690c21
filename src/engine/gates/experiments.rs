//! Puts checks that have passed to the experiments. The worker hears of a doubt once, and may mend it.

use std::sync::Arc;

use async_trait::async_trait;

use super::verdict;
use crate::engine::agent::Submission;
use crate::engine::checks::Trials;
use crate::engine::halt::Halt;
use crate::engine::services::Executor;
use crate::engine::task::{Evidence, Gate, Rejection, RejectionKind, Ruling, Verdict};
use crate::protocol::{EndCause, Status};

pub struct Experiments {
    exec: Executor,
    trials: Arc<Trials>,
    has_told: bool,
}

impl Experiments {
    pub fn new(exec: &Executor, trials: &Arc<Trials>) -> Self {
        Self { exec: exec.clone(), trials: trials.clone(), has_told: false }
    }
}

#[async_trait]
impl Gate for Experiments {
    async fn judge(&mut self, work: &Submission, evidence: &mut Evidence) -> Result<Ruling, Halt> {
        let (Some(checked), Some(passed)) = (evidence.checked.take(), evidence.verdict.clone())
        else {
            return Ok(Ruling::Pass);
        };
        let (verdict, advice) = verdict::prove(&self.exec, &self.trials, checked, passed).await?;
        // A worker that has only answered a question has heard of the doubt in an earlier turn.
        if let Some(advice) = advice.filter(|_| work.has_acted && !self.has_told) {
            self.has_told = true;
            return Ok(Ruling::Reject(Rejection::new(
                RejectionKind::ShortCut,
                verdict.reason,
                advice,
            )));
        }
        // Changed tests are merged, for the user to accept. Work that disables a check is not.
        if verdict.cause == Some(EndCause::Weakened) && !self.exec.dir().is_users() {
            return Ok(Ruling::Final(Verdict { status: Status::Failed, ..verdict }));
        }
        evidence.verdict = Some(verdict);
        Ok(Ruling::Pass)
    }
}
