//! The operations on an agent's background jobs, which live where its commands run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::local::Folder;
use super::operation::{Caller, Operation};
use crate::policy::Typing;
use crate::protocol::{CallResult, JobInfo};
use crate::tools::{ConfinedJob, JobCall, JobOrigin};

/// The `job` tool. Its input has been approved.
#[derive(Serialize, Deserialize)]
pub struct UseJob(pub JobCall);

impl Operation for UseJob {
    type Output = (CallResult, Option<ConfinedJob>);
    const NAME: &'static str = "job";

    async fn run(self, _: Arc<Folder>, caller: Caller) -> Self::Output {
        caller.jobs.job(&self.0, &caller.cancel).await
    }
}

/// How the job began, and what it would have been typed with `input`. The error is for the model.
#[derive(Serialize, Deserialize)]
pub struct CheckInput {
    pub id: usize,
    pub input: String,
}

impl Operation for CheckInput {
    type Output = Result<(JobOrigin, Typing), String>;
    const NAME: &'static str = "check input";

    async fn run(self, _: Arc<Folder>, caller: Caller) -> Self::Output {
        caller.jobs.check_input(self.id, &self.input).await
    }
}

/// What the model has yet to hear of its jobs. `last_id` is the latest that it knows of.
#[derive(Serialize, Deserialize)]
pub struct JobNews {
    pub last_id: usize,
}

impl Operation for JobNews {
    type Output = String;
    const NAME: &'static str = "job news";

    async fn run(self, _: Arc<Folder>, caller: Caller) -> Self::Output {
        let mut news = caller.jobs.take_endings().await.join("\n");
        if caller.jobs.continue_after(self.last_id).await {
            news += "None of your earlier jobs is running any more.";
        }
        news
    }
}

#[derive(Serialize, Deserialize)]
pub struct AnyJobRuns;

impl Operation for AnyJobRuns {
    type Output = bool;
    const NAME: &'static str = "any job runs";

    async fn run(self, _: Arc<Folder>, caller: Caller) -> Self::Output {
        caller.jobs.any_running().await
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListJobs;

impl Operation for ListJobs {
    type Output = Vec<JobInfo>;
    const NAME: &'static str = "list jobs";

    async fn run(self, _: Arc<Folder>, caller: Caller) -> Self::Output {
        caller.jobs.list(&caller.agent).await
    }
}

/// Stops one job for the user, and says what came of that.
#[derive(Serialize, Deserialize)]
pub struct StopJob(pub usize);

impl Operation for StopJob {
    type Output = Result<String, String>;
    const NAME: &'static str = "stop job";

    async fn run(self, _: Arc<Folder>, caller: Caller) -> Self::Output {
        caller.jobs.stop_for_user(self.0).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct StopJobs;

impl Operation for StopJobs {
    type Output = ();
    const NAME: &'static str = "stop jobs";

    async fn run(self, _: Arc<Folder>, caller: Caller) -> Self::Output {
        caller.jobs.stop_all().await;
    }
}
