//! Runs the main agent's jobs, one at a time.

use std::sync::Arc;

use tokio::task::JoinSet;

use crate::engine::halt::Interrupt;
use crate::engine::jobs::{self, Goal, Job, Services, tasks};
use crate::engine::state::QueuedMessage;
use crate::protocol::{
    Activity, EntryId, Event, Problem, PullRequestOptions, Status, SubagentSpec,
};

pub struct MainAgent {
    services: Arc<Services>,
    /// At most one job.
    job: JoinSet<Result<(), Problem>>,
    interrupt: Interrupt,
    /// The journal's last entry when the user asked, during the job, for the plan to resume.
    queued_resume: Option<EntryId>,
    queued_pull_request: Option<PullRequestOptions>,
    is_on_pull_request: bool,
}

impl MainAgent {
    pub fn new(services: Arc<Services>) -> Self {
        let (job, interrupt, queued_resume, queued_pull_request) = Default::default();
        Self {
            services,
            job,
            interrupt,
            queued_resume,
            queued_pull_request,
            is_on_pull_request: false,
        }
    }

    pub fn is_busy(&self) -> bool {
        !self.job.is_empty()
    }

    pub fn start(&mut self, job: Job) {
        let (services, spec) = (&self.services, SubagentSpec::default());
        self.interrupt = Interrupt::default();
        self.is_on_pull_request = matches!(job, Job::PullRequest(_));
        let background = services.running.start(&spec.agent, &self.interrupt);
        let exec = services.executor(
            &spec,
            services.user_dir.dir().clone(),
            self.interrupt.clone(),
            background,
        );
        exec.log().set_activity(Activity::Working);
        self.job.spawn(jobs::run(services.clone(), exec, job));
    }

    /// Has the plan's open tasks run: at once if their scheduler is at work, or else after the job.
    pub fn queue_resume(&mut self) {
        self.queued_resume = Some(self.services.log.state(|state| state.last));
        self.services.running.retried().notify_waiters();
    }

    /// Has a pull request follow the work. Returns false if the work is on one already.
    pub fn queue_pull_request(&mut self, options: PullRequestOptions) -> bool {
        if !self.is_on_pull_request {
            self.queued_pull_request = Some(options);
        }
        !self.is_on_pull_request
    }

    /// Waits for the job's end, and then starts what was queued too late to steer it.
    /// Returns false if the job has panicked. Safe to cancel.
    pub async fn job_end(&mut self) -> bool {
        let Some(ended) = self.job.join_next().await else { return std::future::pending().await };
        let Ok(outcome) = ended else { return false };
        match outcome.map(|()| self.next_job().or_else(|| self.next_pull_request())) {
            Ok(Some(next)) => self.start(next),
            outcome => self.become_idle(outcome.err()),
        }
        true
    }

    fn next_job(&mut self) -> Option<Job> {
        match self.services.log.main().state(|state| state.queue.front().cloned()) {
            Some(QueuedMessage { text, review: Some(focus), .. }) => {
                Some(Job::Review { text, focus })
            }
            Some(QueuedMessage { text, review: None, .. }) => {
                Some(Job::Turn { prompt: text, goal: Goal::Converse(None) })
            }
            None => {
                let asked_at = self.queued_resume.take()?;
                if let Some(job) = resume_workers(&self.services) {
                    // The plan's turn, if it is due too, comes after theirs.
                    self.queued_resume = (!self.interrupt.is_triggered()).then_some(asked_at);
                    return self.queued_resume.map(|_| job);
                }
                let is_due = self.services.log.state(|it| it.tasks.is_idle_since(asked_at));
                (is_due && !self.interrupt.is_triggered()).then(resume_plan)
            }
        }
    }

    fn next_pull_request(&mut self) -> Option<Job> {
        self.queued_pull_request.take_if(|_| !self.interrupt.is_triggered()).map(Job::PullRequest)
    }

    fn become_idle(&mut self, failure: Option<Problem>) {
        if let Some(problem) = failure {
            tracing::error!(error = problem.message, "job failed");
            self.services.log.bus().broadcast(&Event::Failed(problem));
        }
        if self.queued_pull_request.take().is_some() {
            self.services
                .log
                .bus()
                .broadcast(&Event::PullRequestEnded { stop: Some(Status::Interrupted) });
        }
        self.services.running.finish(self.services.log.main().id());
    }

    /// Interrupts every agent, and waits for the job to close its turn.
    pub async fn shut_down(mut self) {
        self.services.running.interrupt_all();
        if let Some(Ok(outcome)) = self.job.join_next().await {
            self.become_idle(outcome.err());
        }
    }
}

/// The job that runs the approved plan's open tasks.
pub fn resume_plan() -> Job {
    Job::Turn { prompt: "Go on with the plan.".into(), goal: Goal::RunTasks { note: None } }
}

/// The job that runs the spawned workers that the user has answered, if there are any.
pub fn resume_workers(services: &Services) -> Option<Job> {
    let workers = tasks::answered_workers(&services.log);
    let names: Vec<_> = workers.into_iter().map(|spec| spec.task.id).collect();
    let prompt = format!("Go on with {}.", names.join(", "));
    (!names.is_empty()).then_some(Job::Turn { prompt, goal: Goal::ResumeWorkers })
}
