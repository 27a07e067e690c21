//! Starts each task the moment that the schedule and its leases allow, and waits for them all.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::config::Home;
use crate::engine::blocking::blocking;
use crate::engine::halt::{Halt, Interrupt};
use crate::engine::services::{AgentLog, Executor};
use crate::plan::{Schedule, Task, TaskState};
use crate::protocol::{Activity, AgentId, Placement, Problem, SubagentSpec};
use crate::runner::Runner;
use crate::text;
use crate::workspace::Lease;

/// Another process does not say when it releases a lease.
const LEASE_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs a task, once the scheduler has chosen it.
#[async_trait]
pub trait Launcher: Send {
    /// `None` for a task that runs on this machine.
    fn runner_of(&self, _spec: &SubagentSpec) -> Option<Arc<Runner>> {
        None
    }

    /// False if [`Self::prepare`] has to run before this task can start.
    fn is_prepared_for(&self, spec: &SubagentSpec) -> bool;

    async fn prepare(&mut self) -> Result<(), Halt>;

    /// The future journals how the task ends. Its error is one that concerns more than this task.
    fn launch(&mut self, spec: &SubagentSpec) -> BoxFuture<'static, Result<(), Halt>>;

    /// Called whenever tasks have started or ended. The futures of `running` have not ended yet.
    fn note_progress(&mut self, schedule: &Schedule, running: &HashSet<AgentId>);
}

pub struct Scheduler<'a> {
    /// The log of the agent that the tasks work for.
    pub log: &'a AgentLog,
    pub interrupt: &'a Interrupt,
    /// Notified when the user has queued a task again.
    pub retried: &'a Notify,
    pub home: &'a Home,
    pub max_parallel: usize,
    pub specs: &'a [SubagentSpec],
}

/// How a run of tasks has ended. The journal has each task's own end.
#[derive(Default)]
pub struct RunEnd {
    /// Each task that a provider's fault has ended. The other tasks went on.
    pub faults: Vec<(AgentId, Problem)>,
    /// What kept further tasks from starting.
    pub halt: Option<Halt>,
}

impl RunEnd {
    pub fn check(&mut self) -> Result<(), Halt> {
        self.halt.take().map_or(Ok(()), Err)
    }
}

#[derive(Default)]
struct Started {
    futures: JoinSet<(AgentId, Result<(), Halt>)>,
    agents: HashSet<AgentId>,
}

impl Scheduler<'_> {
    pub async fn run(&self, launcher: &mut dyn Launcher) -> RunEnd {
        let tasks: Vec<_> = self
            .specs
            .iter()
            .map(|spec| as_seen_here(spec, launcher.runner_of(spec).as_deref()))
            .collect();
        let schedule = blocking(move || Schedule::new(&tasks)).await;
        let (mut started, mut end) = (Started::default(), RunEnd::default());
        loop {
            let (retried, mut waits_for_lease) = (self.retried.notified(), false);
            if end.halt.is_none() {
                match self.start_all(&schedule, launcher, &mut started).await {
                    Ok(waits) => waits_for_lease = waits,
                    Err(halt) => end.halt = Some(halt),
                }
            }
            launcher.note_progress(&schedule, &started.agents);
            if started.agents.is_empty() && !waits_for_lease {
                return end;
            }
            tokio::select! {
                Some(ended) = started.futures.join_next() => {
                    let (agent, outcome) = ended.unwrap_or_else(|it| std::panic::resume_unwind(it.into_panic()));
                    started.agents.remove(&agent);
                    match outcome {
                        Ok(()) => {}
                        Err(Halt::Error(fault)) if fault.layer.is_provider() => end.faults.push((agent, fault)),
                        Err(halt) => end.halt = end.halt.or(Some(halt)),
                    }
                }
                () = retried => {}
                () = tokio::time::sleep(LEASE_POLL_INTERVAL), if waits_for_lease => {}
            }
        }
    }

    /// Returns whether a task waits for a lease that another process holds.
    async fn start_all(
        &self,
        schedule: &Schedule,
        launcher: &mut dyn Launcher,
        started: &mut Started,
    ) -> Result<bool, Halt> {
        self.interrupt.check()?;
        let (log, mut blocked) = (self.log.session(), Vec::new());
        loop {
            let mut states: Vec<_> =
                log.state(|it| self.specs.iter().map(|spec| it.tasks.state(&spec.agent)).collect());
            for task in schedule.update_skipped(&mut states) {
                log.set_task_state(&self.specs[task], states[task])?;
            }
            // A task that is queued again while its last run is still closing waits for that.
            let can_start = |task: &usize| {
                !blocked.contains(task) && !started.agents.contains(&self.specs[*task].agent)
            };
            let Some(next) = schedule.ready(&states, self.max_parallel).into_iter().find(can_start)
            else {
                let active = states.iter().filter(|state| state.is_active()).count();
                if active > 0 {
                    let or_queued =
                        if states.contains(&TaskState::Queued) { " or queued" } else { "" };
                    self.log.set_waiting(format!(
                        "{} at work{or_queued}",
                        text::count(active, "agent")
                    ));
                }
                return Ok(!blocked.is_empty());
            };
            let spec = &self.specs[next];
            let runner = launcher.runner_of(spec);
            match Lease::try_take(
                self.home,
                &as_seen_here(spec, runner.as_deref()).resource_names(),
            )? {
                Err(resource) => {
                    log.bus().set_activity(&spec.agent, waiting_for(&resource));
                    if started.agents.is_empty() {
                        self.log.set_activity(waiting_for(&resource));
                    }
                    blocked.push(next);
                }
                // Tasks may end while this waits, so the choice is made again afterwards.
                Ok(_) if !launcher.is_prepared_for(spec) => launcher.prepare().await?,
                Ok(lease) => {
                    match runner {
                        Some(runner) => log.place_task(spec, Placement::queued(runner.name()))?,
                        None => log.set_task_state(spec, TaskState::Running)?,
                    }
                    let (agent, work) = (spec.agent.clone(), launcher.launch(spec));
                    started.agents.insert(agent.clone());
                    started.futures.spawn(async move {
                        let outcome = work.await;
                        drop(lease);
                        (agent, outcome)
                    });
                }
            }
        }
    }
}

/// The task, with only the resources that are ours to hand out.
fn as_seen_here(spec: &SubagentSpec, runner: Option<&Runner>) -> Task {
    runner.map_or_else(|| spec.task.clone(), |runner| runner.without_own_resources(&spec.task))
}

/// Waits for the resources of a task that the agent of `exec` does itself.
pub async fn wait_for_lease(exec: &Executor, task: &Task) -> Result<Lease, Halt> {
    loop {
        match Lease::try_take(&exec.setup().home, &task.resource_names())? {
            Ok(lease) => return Ok(lease),
            Err(resource) => exec.log().set_activity(waiting_for(&resource)),
        }
        exec.interrupt().race(tokio::time::sleep(LEASE_POLL_INTERVAL)).await?;
    }
}

fn waiting_for(resource: &str) -> Activity {
    Activity::Waiting(format!("waiting for {resource}, which another session holds"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::services::Log;
    use crate::engine::task::testing::{FakeWorker, Scripted, reject, run};
    use crate::engine::task::{End, Gates, RejectionKind, Ruling, until_accepted};
    use crate::journal::Journal;
    use crate::protocol::{Layer, Record, Role};

    /// Runs each task on a fake worker. A task's id says how that goes.
    struct FakeLauncher {
        log: Arc<Log>,
        is_prepared: bool,
        /// Each start, with the number of tasks that were running then, and each preparation.
        seen: Vec<String>,
    }

    #[async_trait]
    impl Launcher for FakeLauncher {
        fn is_prepared_for(&self, _: &SubagentSpec) -> bool {
            self.is_prepared
        }

        async fn prepare(&mut self) -> Result<(), Halt> {
            self.is_prepared = true;
            self.seen.push("prepare".into());
            Ok(())
        }

        fn launch(&mut self, spec: &SubagentSpec) -> BoxFuture<'static, Result<(), Halt>> {
            let running = self
                .log
                .state(|it| it.tasks.of_plan().filter(|it| it.state == TaskState::Running).count());
            self.seen.push(format!("{} of {running}", spec.task.id));
            let (log, spec) = (self.log.clone(), spec.clone());
            Box::pin(async move {
                let is_good = !["wrong", "outage", "limit"].contains(&&*spec.task.id);
                let ruling = if is_good { Ruling::Pass } else { reject(RejectionKind::Flaw, "x") };
                let mut gates = Gates::default().then_without_retry(Scripted::new([ruling]));
                let end = until_accepted(&mut FakeWorker::default(), &mut gates).await?;
                let is_accepted = matches!(end, End::Verdict(it) if it.status.settles_work());
                log.set_task_state(
                    &spec,
                    if is_accepted { TaskState::Accepted } else { TaskState::Failed },
                )?;
                match &*spec.task.id {
                    "outage" => Err(Problem::new(Layer::Network, "down", "Wait.").into()),
                    "limit" => Err(Halt::Limit("no budget".into())),
                    _ => Ok(()),
                }
            })
        }

        fn note_progress(&mut self, _: &Schedule, _: &HashSet<AgentId>) {}
    }

    /// Each task is its id, followed by the ids that it comes after.
    fn schedule(tasks: &[&str], max_parallel: usize) -> (Vec<String>, Vec<TaskState>, RunEnd) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let log = Arc::new(Log::new(
            Journal::create(&home, folder.path()).unwrap(),
            Vec::new(),
            Default::default(),
        ));
        let spec = |words: &&str| {
            let mut words = words.split(' ').map(str::to_owned);
            let task =
                Task { id: words.next().unwrap(), after: words.collect(), ..Task::default() };
            SubagentSpec {
                agent: AgentId::new(&task.id, |_| false),
                ..SubagentSpec::new(Role::Task, task)
            }
        };
        let specs: Vec<_> = tasks.iter().map(spec).collect();
        log.main().record(Record::Subagents { members: specs.clone() }).unwrap();
        let mut launcher = FakeLauncher { log: log.clone(), is_prepared: false, seen: Vec::new() };
        let (main, interrupt, retried) = (log.main(), Interrupt::default(), Notify::new());
        let scheduler = Scheduler {
            log: &main,
            interrupt: &interrupt,
            retried: &retried,
            home: &home,
            max_parallel,
            specs: &specs,
        };
        let end = run(scheduler.run(&mut launcher));
        let states = log.state(|it| specs.iter().map(|spec| it.tasks.state(&spec.agent)).collect());
        (launcher.seen, states, end)
    }

    #[test]
    fn independent_tasks_run_together_and_a_dependent_one_after_them() {
        let (seen, states, end) = schedule(&["a", "b", "c a b"], 4);
        assert_eq!(seen, ["prepare", "a of 1", "b of 2", "c of 1"]);
        assert_eq!(states, [TaskState::Accepted; 3]);
        assert!(end.halt.is_none() && end.faults.is_empty());
    }

    #[test]
    fn no_more_tasks_run_at_once_than_are_allowed() {
        assert_eq!(schedule(&["a", "b", "c"], 1).0, ["prepare", "a of 1", "b of 1", "c of 1"]);
    }

    #[test]
    fn a_failed_task_skips_only_what_depends_on_it() {
        let (_, states, end) = schedule(&["wrong", "b wrong", "c"], 1);
        assert_eq!(states, [TaskState::Failed, TaskState::Skipped, TaskState::Accepted]);
        assert!(end.halt.is_none());
    }

    #[test]
    fn a_providers_fault_lets_the_others_start_and_a_limit_does_not() {
        let (_, states, end) = schedule(&["outage", "b"], 1);
        assert_eq!(
            (&states[..], end.faults.len()),
            (&[TaskState::Failed, TaskState::Accepted][..], 1)
        );
        let (_, states, end) = schedule(&["limit", "b"], 1);
        assert_eq!(states, [TaskState::Failed, TaskState::Waiting]);
        assert!(matches!(end.halt, Some(Halt::Limit(_))));
    }
}
