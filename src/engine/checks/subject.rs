//! One check that has passed on one piece of work, with the means to try it on other files.

use std::io;
use std::sync::Arc;

use super::checked::CheckRun;
use super::trials::{Trials, Variant};
use super::work::Work;
use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::engine::services::{CHECK_TIMEOUT, Executor, Trial};
use crate::protocol::Problem;

pub struct Subject<'a> {
    pub exec: &'a Executor,
    pub trials: &'a Trials,
    pub work: &'a Arc<Work>,
    pub check: &'a CheckRun,
    /// True if a background job of the agent's ran beside the check.
    pub had_jobs: bool,
}

impl Subject<'_> {
    pub fn command(&self) -> &str {
        &self.check.run.command
    }

    pub async fn trial(&self, variant: &Variant) -> Result<Trial, Halt> {
        self.trials.run(self.exec, variant, self.command(), self.check.timeout()).await
    }

    /// For a variant that has to pass, and so gets all the time that the real run may take.
    pub async fn full_trial(&self, variant: &Variant) -> Result<Trial, Halt> {
        self.trials.run(self.exec, variant, self.command(), CHECK_TIMEOUT).await
    }

    /// Runs `job`, which reads and writes the store, beside the engine's thread.
    pub async fn prepare<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Work, &str) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let (work, command) = (self.work.clone(), self.command().to_owned());
        let outcome = blocking(move || job(&work, &command)).await;
        outcome.map_err(|error| {
            Problem::state(format!("the store failed: {error}"), "Free some disk space.")
        })
    }
}
