//! Decides when a response has stalled. A keep-alive shows that the connection works, but not that the
//! model does; and a model that thinks may show nothing for a long time.

use std::time::Duration;

use tokio::time::Instant;

use super::fault::{Fault, FaultBuilder};
use crate::text;

/// How many idle timeouts may pass with only keep-alives, or with thinking that the wire cannot show.
const WITHOUT_PROGRESS: u32 = 4;
/// How many may pass once the server has said that the model thinks.
const WHILE_THINKING: u32 = 12;

pub struct StallTimer {
    idle_timeout: Duration,
    may_think_unseen: bool,
    /// The item that the server has announced as reasoning.
    thinking: Option<u64>,
    has_begun: bool,
    last_bytes: Instant,
    last_progress: Instant,
}

impl StallTimer {
    /// `may_think_unseen` is for a server that may send nothing at all until the model has thought.
    pub fn start(idle_timeout: Duration, may_think_unseen: bool) -> Self {
        let now = Instant::now();
        Self {
            idle_timeout,
            may_think_unseen,
            thinking: None,
            has_begun: false,
            last_bytes: now,
            last_progress: now,
        }
    }

    /// Notes that bytes have arrived, and what they meant.
    pub fn note(&mut self, has_output: bool, thinking: Option<u64>) {
        self.last_bytes = Instant::now();
        if has_output || thinking != self.thinking {
            (self.last_progress, self.has_begun) = (self.last_bytes, true);
        }
        self.thinking = thinking;
    }

    /// Waits for `step`, unless the response stalls first.
    pub async fn bound<T>(
        &self,
        site: &FaultBuilder<'_>,
        step: impl Future<Output = T>,
    ) -> Result<T, Fault> {
        let [silence, standstill] = match self.thinking {
            Some(_) => [WHILE_THINKING; 2],
            None if self.may_think_unseen && !self.has_begun => [WITHOUT_PROGRESS; 2],
            None => [1, WITHOUT_PROGRESS],
        }
        .map(|factor| self.idle_timeout.saturating_mul(factor));
        let until_silent = silence.saturating_sub(self.last_bytes.elapsed());
        let until_still = standstill.saturating_sub(self.last_progress.elapsed());
        // A server that floods us with keep-alives would never let the timer fire.
        if !until_still.is_zero()
            && let Ok(outcome) = tokio::time::timeout(until_silent.min(until_still), step).await
        {
            return Ok(outcome);
        }
        let how = if until_still < until_silent {
            format!("made no progress for {}", text::duration(standstill))
        } else {
            format!("was silent for {}", text::duration(silence))
        };
        Err(if self.has_begun { site.cut(&how) } else { site.unanswered(&how) })
    }
}
