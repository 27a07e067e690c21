//! Runs checks on the real files. A result counts only for the files that were checked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::OptionFuture;

use super::checked::{CheckRun, Checked};
use super::doubt::Doubt;
use super::failures::{FailureLog, Files};
use super::trials::Trials;
use super::work::Work;
use crate::engine::blocking::blocking;
use crate::engine::folder::jobs::{AnyJobRuns, StopJobs};
use crate::engine::halt::Halt;
use crate::engine::services::{CHECK_TIMEOUT, Executor, no_snapshot};
use crate::plan::Task;
use crate::policy::Location;
use crate::protocol::{Activity, Entry, PlanAnswer, Record, live_branch};
use crate::runner::Runner;
use crate::text::quote;
use crate::workspace::{Stamps, check_command, project};

/// A run whose outcome is only news for the user gets little time, since the agent is waiting to hear of its failure.
const MIN_NEWS_TIMEOUT: Duration = Duration::from_secs(10);
const LOOPBACK: [&str; 4] = ["localhost", "127.0.0.1", "0.0.0.0", "::1"];

/// Runs the checks of one job, as often as the job needs.
pub struct CheckRunner {
    exec: Executor,
    trials: Arc<Trials>,
    failures: FailureLog,
    /// The checks of which the user has heard that they failed before.
    told: Vec<String>,
}

impl CheckRunner {
    pub fn new(exec: &Executor, trials: &Arc<Trials>) -> Self {
        let (exec, trials) = (exec.clone(), trials.clone());
        Self { exec, trials, failures: FailureLog::default(), told: Vec::new() }
    }

    /// If files change meanwhile, by a formatter among the checks or by the user's editor, the checks
    /// run once more.
    pub async fn run(&mut self, commands: &[String]) -> Result<Checked, Halt> {
        if commands.is_empty() {
            return Ok(Checked::default());
        }
        self.exec.log().set_activity(Activity::Checking);
        let mut checked = self.run_once(commands).await?;
        if checked.has_passed() && !checked.unsettled.is_empty() {
            checked = self.run_once(commands).await?;
        }
        if checked.has_passed() && self.failures.is_empty() {
            return Ok(checked);
        }
        let Some(files) = Files::now(&self.exec).await? else { return Ok(checked) };
        let known = self.failures.failed_on(&self.exec, &files).await;
        let (passed, failed): (Vec<_>, Vec<_>) =
            checked.runs.iter().map(|it| &it.run).partition(|it| it.ok);
        checked.is_repeat = failed.iter().all(|run| known.contains(&run.command));
        if let Some(run) = passed.iter().find(|run| known.contains(&run.command)) {
            checked.doubt = Some(Doubt::flaky(&run.command));
        }
        failed.iter().for_each(|run| self.failures.add(&files, &run.command));
        Ok(checked)
    }

    /// Tries each failed check without the work, and tells the user of those that fail alike there.
    /// A check that only looks at files is left out if it `is_goal`, since it is meant to fail before.
    pub async fn compare_failures(
        &mut self,
        checked: &mut Checked,
        is_goal: impl Fn(&str) -> bool,
    ) -> Result<(), Halt> {
        let is_only_failure = checked.failures().count() == 1;
        for check in checked.runs.iter_mut().filter(|it| !it.run.ok && !it.trial.has_timed_out) {
            let command = check.run.command.clone();
            if check_command::only_probes(&command) && is_goal(&command)
                || has_effects(&self.exec, &command).await?
            {
                continue;
            } else if checked.work.is_none() {
                checked.work = Work::load(&self.exec).await?.map(Arc::new);
            }
            let Some(work) = &checked.work else { return Ok(()) };
            let timeout = if is_goal(&command) {
                MIN_NEWS_TIMEOUT + 3 * check.elapsed
            } else {
                check.timeout()
            };
            let outcome = if work.is_empty() {
                Ok(Some(check.trial.clone()))
            } else {
                check.try_on(&self.exec, &self.trials, &work.before, timeout).await
            };
            check.before = match outcome {
                // Without a worktree, the failure counts as the work's.
                Err(Halt::Error(_)) => None,
                outcome => outcome?,
            };
            let is_in_verdict = is_only_failure && !is_goal(&command);
            if check.failed_alike_before() && !is_in_verdict && !self.told.contains(&command) {
                self.exec.log().notify(format!(
                    "{} failed in the same way before the work.",
                    quote(&command)
                ))?;
                self.told.push(command);
            }
        }
        Ok(())
    }

    async fn run_once(&self, commands: &[String]) -> Result<Checked, Halt> {
        let (exec, tracker, mut checked) = (&self.exec, self.exec.tracker(), Checked::default());
        if !commands.iter().all(|command| check_command::only_probes(command)) {
            checked.work = exec.interrupt().race(Work::load(exec)).await??.map(Arc::new);
            checked.doubt = checked.work.is_none().then(unknown_work);
            self.prepare(commands, &mut checked).await?;
        }
        let before = exec.interrupt().race(tracker.mark()).await??;
        let others_edits = watch_others_edits(exec);
        checked.had_jobs = exec.perform(AnyJobRuns).await?;
        checked.runs = self.run_where_needed(commands).await?;
        tracker.user_dir().check_exists()?;
        match tracker.changes_since(before).await? {
            Some(changes) => {
                checked.unsettled = exec.dir().by_products().sift(changes, checked.had_jobs)
            }
            None => checked.doubt = Some(unknown_work()),
        }
        if checked.has_passed() {
            checked.unsettled.extend(exec.interrupt().race(others_edits).await?);
        }
        Ok(checked)
    }

    /// A check that needs a runner's resource cannot pass here. A runner's checks run there together,
    /// since one may use what another builds.
    async fn run_where_needed(&self, commands: &[String]) -> Result<Vec<CheckRun>, Halt> {
        let (mut runs, mut remote) = (Vec::new(), BTreeMap::<_, (_, Vec<_>)>::new());
        for command in commands {
            match runner_of(&self.exec, command) {
                Some(runner) => remote
                    .entry(runner.name().to_owned())
                    .or_insert((runner, Vec::new()))
                    .1
                    .push(command.clone()),
                None => runs.push(CheckRun::new(&self.exec, command).await?),
            }
        }
        for (runner, commands) in remote.into_values() {
            runs.extend(Box::pin(self.run_on(runner, &commands)).await?);
        }
        Ok(runs)
    }

    async fn run_on(
        &self,
        runner: Arc<Runner>,
        commands: &[String],
    ) -> Result<Vec<CheckRun>, Halt> {
        let tree = self.exec.tracker().snapshot().await?;
        let tree = &tree.ok_or_else(no_snapshot)?;
        let check = |mirror: Executor| async move {
            let (copy, _) =
                self.trials.worktrees.create(&mirror, "check".into(), tree.clone()).await?;
            copy.log().set_activity(Activity::Checking);
            let mut runs = Vec::new();
            for command in commands {
                runs.push(CheckRun::new(&copy, command).await?);
            }
            Ok(runs)
        };
        self.trials.nodes.run(runner, &self.exec, tree, check).await
    }

    /// Starts the runs without the work where they cannot disturb the real ones, and stops jobs that could.
    async fn prepare(&self, commands: &[String], checked: &mut Checked) -> Result<(), Halt> {
        let (exec, Some(work)) = (&self.exec, &checked.work) else { return Ok(()) };
        let is_useful = Trials::can_overlap(exec) && !work.is_empty() && work.has_tests();
        for command in commands.iter().filter(|it| is_useful && check_command::is_test_runner(it)) {
            if !has_effects(exec, command).await? {
                let (exec, trials, work, command) =
                    (exec.clone(), self.trials.clone(), work.clone(), command.clone());
                checked.early.spawn(async move {
                    // An error comes again when the outcome is asked for.
                    let _ = trials.run(&exec, &work.reference, &command, CHECK_TIMEOUT).await;
                });
            }
        }
        // Without a network of its own, a worktree cannot show whether a job's server has answered.
        if !exec.dir().info().can_mount && exec.perform(AnyJobRuns).await? {
            let (work, commands) = (work.clone(), commands.to_vec());
            if blocking(move || may_call_a_server(&work, &commands)).await {
                exec.perform(StopJobs).await?;
                exec.log()
                    .notify("The background jobs were stopped, so that none can answer a check.")?;
            }
        }
        Ok(())
    }
}

fn unknown_work() -> Doubt {
    Doubt::inconclusive(
        "the checks passed, but Reins could not record which files they passed on".into(),
    )
}

/// Whether the check may change something outside the files, so that it must not run as an experiment.
pub async fn has_effects(exec: &Executor, command: &str) -> Result<bool, Halt> {
    // A plan's own checks cover all of its tasks, and so need the resources of each.
    let needs_resource = |entry: &Entry| match &entry.record {
        Record::PlanAnswered(PlanAnswer { approved: true, plan: Some(plan), .. }) => {
            let with_resources = plan.tasks.iter().filter(|it| !it.resource_names().is_empty());
            with_resources
                .flat_map(|it| it.checks.iter().chain(&plan.checks))
                .any(|it| it == command)
        }
        _ => false,
    };
    let uses_resource =
        exec.log().session().bus().history(|all| live_branch(all).any(needs_resource));
    Ok(uses_resource || exec.has_effects(command).await?)
}

/// For work on this machine: the runner that has the resources of the open plan's tasks whose check this is.
fn runner_of(exec: &Executor, command: &str) -> Option<Arc<Runner>> {
    let runners =
        Some(&exec.setup().runners).filter(|it| exec.dir().is_users() && !it.all().is_empty())?;
    exec.log().session().main().state(|state| {
        let plan = state.plan.open()?;
        let has_it = |task: &&Task| task.checks.iter().chain(&plan.checks).any(|it| it == command);
        let resources =
            plan.tasks.iter().filter(has_it).flat_map(|task| task.resources.clone()).collect();
        runners.for_resources(&Task { resources, ..Task::default() })
    })
}

/// Blocks.
fn may_call_a_server(work: &Work, commands: &[String]) -> bool {
    let tests = work.files.iter().filter(|(path, _)| project::is_test_path(path));
    let mut texts = tests.filter_map(|(_, node)| work.text(Some(node)));
    commands.iter().any(|command| work.check_mentions(command, &LOOPBACK))
        || texts.any(|text| LOOPBACK.iter().any(|host| text.contains(host)))
}

/// The files that others change from now until the future is awaited. Where snapshots are taken
/// around the checks, those show such edits already, and this gives none.
fn watch_others_edits(exec: &Executor) -> impl Future<Output = Vec<String>> + use<> {
    let (user_dir, start) = (exec.tracker().user_dir().clone(), SystemTime::now());
    let before =
        (exec.dir().is_users() && exec.unreported().are_reported(Location::Sandbox)).then(|| {
            let user_dir = user_dir.clone();
            user_dir.recorder().take_touched();
            tokio::task::spawn_blocking(move || Stamps::take(user_dir.workspace()))
        });
    async move {
        let Some(Ok(before)) = OptionFuture::from(before).await else { return Vec::new() };
        blocking(move || {
            let (workspace, own) = (user_dir.workspace(), user_dir.recorder().take_touched());
            let now = Stamps::take(workspace);
            let others = before.changed(start, &now).filter(|path| !own.contains(path));
            others.map(|path| workspace.name(&path)).filter(|it| !project::is_output(it)).collect()
        })
        .await
    }
}
