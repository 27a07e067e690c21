//! What the engine does with each command of a client. Nothing here waits.

use std::sync::Arc;

use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;

use super::branch::BranchAnnouncer;
use super::changes::ChangesRequest;
use super::clients::Clients;
use super::main_agent::{MainAgent, resume_plan, resume_workers};
use super::open::OpenRun;
use super::prover::Prover;
use super::queries::Queries;
use super::{changes, comments, manage, requests, timeline, trust};
use crate::engine::jobs::{Goal, Job, Services, prove, tasks};
use crate::engine::services::{Away, ClientId};
use crate::extensions::Library;
use crate::protocol::{
    AgentId, BestOfN, ChangesCommand, Command, EntryId, Event, Intent, Layer, MAX_PROMPT_BYTES,
    Mode, Problem, Record, Request, RewindTarget, Role, SessionCommand, SubagentSpec,
    TimelineCommand, WorktreeCommand,
};

pub struct Dispatcher {
    services: Arc<Services>,
    clients: Arc<Clients>,
    main_agent: MainAgent,
    prover: Prover,
    queries: Queries,
    branch: BranchAnnouncer,
    changes: UnboundedSender<ChangesRequest>,
    changes_task: JoinSet<()>,
    /// The open question about trust. Starting a job withdraws it.
    trust_review: JoinSet<()>,
    first_prompt: Option<FirstPrompt>,
}

/// What the command line has asked of the first prompt, in place of an ordinary turn.
enum FirstPrompt {
    BestOfN(BestOfN),
    /// A script resumes a plan's run, so its prompt goes to the tasks that are left.
    NoteForTasks,
}

impl Dispatcher {
    /// Also starts what is due without a command: a run that a crash cut short, or the question of trust.
    pub fn start(
        services: Arc<Services>,
        clients: Arc<Clients>,
        open_run: Option<OpenRun>,
    ) -> Self {
        let ((changes, requests), setup) = (mpsc::unbounded_channel(), services.setup.clone());
        let resumes = (open_run.is_some() && !setup.attended).then_some(FirstPrompt::NoteForTasks);
        let serve_changes = changes::serve(
            services.user_dir.clone(),
            services.permissions.clone(),
            services.running.clone(),
            requests,
        );
        let mut dispatcher = Self {
            main_agent: MainAgent::new(services.clone()),
            prover: Prover::new(services.clone()),
            queries: Queries::new(services.clone()),
            branch: BranchAnnouncer::new(services.user_dir.clone()),
            changes,
            changes_task: JoinSet::from_iter([serve_changes]),
            trust_review: JoinSet::new(),
            first_prompt: setup.best_of_n.clone().map(FirstPrompt::BestOfN).or(resumes),
            services,
            clients,
        };
        if setup.attended {
            dispatcher.branch.check();
        }
        // A run that the user interrupted waits for their word.
        if setup.resumes_crashed_plan && open_run == Some(OpenRun::Crashed) {
            dispatcher.start_job(resume_plan());
        } else if setup.attended && setup.config().imported.needs_trust {
            dispatcher.review_trust();
        }
        dispatcher
    }

    /// Waits for the end of the main agent's job. Returns false if it has panicked. Safe to cancel.
    pub async fn job_end(&mut self) -> bool {
        let is_sound = self.main_agent.job_end().await;
        if is_sound && !self.main_agent.is_busy() {
            self.prover.on_idle();
        }
        is_sound
    }

    pub async fn shut_down(mut self) {
        self.changes_task.abort_all();
        tokio::join!(self.main_agent.shut_down(), self.prover.shut_down());
        self.changes_task.shutdown().await;
    }

    /// `command` is `None` if the client has left.
    pub fn receive(&mut self, client: ClientId, command: Option<Command>) {
        let Some(command) = command else {
            self.ask_changes(client, ChangesCommand::Follow(false), None);
            return self.clients.leave(client);
        };
        if let Err(problem) = self.handle_command(client, command) {
            tracing::debug!(error = problem.message, "command refused");
            self.services.log.bus().send(client, &Event::Failed(problem));
        }
    }

    fn handle_command(&mut self, client: ClientId, command: Command) -> Result<(), Problem> {
        let services = self.services.clone();
        let Services { log, prompts, permissions, models, running, .. } = &*services;
        if command.text().is_some() || matches!(command, Command::ReviewPlan { .. }) {
            prompts.note_key()?;
        }
        if command.text().is_some_and(|text| text.len() > MAX_PROMPT_BYTES) {
            return Err(Problem::long_prompt());
        }
        match command {
            Command::Prompt { agent, text, intent } => {
                self.handle_message(client, &agent, text, intent)?
            }
            Command::Retry { agent, from_start } => self.retry(&agent, None, from_start)?,
            Command::Shell { agent, command } => self.start_if_idle(&agent, Job::Shell(command))?,
            Command::Compact { agent } => self.start_if_idle(&agent, Job::Compact)?,
            Command::Check { command } => {
                self.start_if_idle(&AgentId::main(), Job::Check(command))?
            }
            Command::AcceptTests => self.start_if_idle(&AgentId::main(), Job::AcceptTests)?,
            Command::PullRequest(options) if self.main_agent.is_busy() => {
                if self.main_agent.queue_pull_request(options) {
                    log.bus().send(
                        client,
                        &Event::Info("The pull request follows once the agent is done.".into()),
                    )
                } else {
                    return Err(agent_is_working());
                }
            }
            Command::PullRequest(options) => self.start_job(Job::PullRequest(options)),
            Command::ReviewPlan { agent, plan, remarks, prompt } => {
                self.start_if_idle(&agent, Job::Plan { plan, remarks, prompt })?
            }
            Command::Interrupt { agent } if running.is_busy(&agent) => running.interrupt(&agent),
            // A background job can ask a question while its agent is idle.
            Command::Interrupt { agent } => {
                prompts.dismiss(&agent);
                tasks::give_up(log, &agent)?;
                running.retried().notify_waiters()
            }

            Command::Answer { id, answer } => {
                // Whoever answers is back, and can be asked what follows too.
                prompts.set_away(None)?;
                prompts.answer(id, answer)
            }
            Command::StopTimeout(id) => prompts.stop_timeouts(|asked| asked.id == id),
            Command::UserActive => {
                self.branch.check();
                prompts.alerts().report_failures();
                prompts.note_key()?
            }
            Command::SetAway(on) => prompts.set_away(on.then_some(Away::Declared))?,
            Command::KeepAlive(wanted) => self.clients.extend_lifetime(wanted)?,
            Command::Release => self.clients.release(),

            Command::SetDial(dial) => models.set_dial(dial)?,
            Command::SetEffort(effort) => models.set_effort(effort)?,
            Command::SetModel { name } => models.set_model(&name)?,
            Command::SetMode(mode) => {
                permissions.set_mode(mode)?;
                // A background job could go on writing, and plan mode promises that nothing does.
                if mode == Mode::Plan {
                    if !self.main_agent.is_busy() {
                        self.prover.on_idle();
                    }
                    let running = running.clone();
                    tokio::spawn(async move { running.stop_jobs().await });
                }
            }
            Command::Upload(upload) => services.uploads.add(upload),
            Command::Pin { text } => log.pin(text)?,
            Command::Prove { .. } if self.main_agent.is_busy() => return Err(agent_is_working()),
            Command::Prove { base, max_time } => self.prover.on_request(base, max_time),
            Command::AskForTests => {
                self.prompt(&AgentId::main(), prove::request_for_tests(&log.bus().proved())?)?
            }
            Command::StopJob { agent, id } => self.queries.stop_job(client, agent, id),
            Command::SaveComments { old, new } => comments::save_on_changes(&services, old, new)?,
            Command::SavePlanDraft { old, new } => comments::save_on_plan(&services, &old, *new)?,
            Command::ForgetApprovals => {
                permissions.policy(|policy| policy.forget_approvals());
                self.queries.permissions(client)
            }
            Command::ReviewTrust => self.review_trust(),
            Command::Changes(command) => self.ask_changes(client, command, None),
            Command::Timeline(command) => self.handle_timeline(client, command)?,
            Command::Manage(command) => self.manage(client, command),
            Command::Request(request) => self.handle_request(client, request),

            Command::Estimate(plan) => self.queries.estimate(client, plan),
            Command::ListModels => self.queries.models(client),
            Command::ShowContext { agent } => self.queries.context(client, agent),
            Command::ShowFile { path } => self.queries.file(client, path),
            Command::SavePlan { plan, path } => self.queries.save_plan(client, plan, path),
            Command::ShowProgress { .. } => self.queries.progress(client),
            Command::FindFiles { query } => self.queries.find_files(client, query),
            Command::Memory(command) => self.queries.memory(client, command),
            Command::ListJobs => self.queries.jobs(client),
            Command::ShowPermissions => self.queries.permissions(client),
            Command::Export { path } => self.queries.export(client, path),
            Command::ListCommands => self.queries.commands(client),
            Command::ShowServers { waits } => self.queries.servers(client, waits),
            Command::ListSessions => self.queries.sessions(client),
        }
        Ok(())
    }

    fn handle_request(&mut self, client: ClientId, request: Request) {
        let (mut outcome, Request { id, commands, seen }) =
            (requests::check(&self.services, &request), request);
        if let (Ok(()), [Command::Changes(command)]) = (&outcome, &commands[..])
            && command.is_decision()
        {
            return self.ask_changes(client, command.clone(), Some((id, seen)));
        }
        outcome = outcome
            .and_then(|()| commands.into_iter().try_for_each(|it| self.handle_command(client, it)));
        let refusal = outcome.err().map(|problem| problem.sentence());
        self.services.log.bus().send(client, &Event::Receipt { id, refusal })
    }

    fn ask_changes(
        &self,
        client: ClientId,
        command: ChangesCommand,
        receipt: Option<(u64, Option<EntryId>)>,
    ) {
        let _ = self.changes.send(ChangesRequest { client, command, receipt });
    }

    fn handle_message(
        &mut self,
        client: ClientId,
        agent: &AgentId,
        text: String,
        intent: Intent,
    ) -> Result<(), Problem> {
        let (log, is_busy) = (&self.services.log, self.main_agent.is_busy());
        let may_run_tasks = self.services.permissions.mode() != Mode::Plan
            && !matches!(self.first_prompt, Some(FirstPrompt::BestOfN(_)));
        let blocked = tasks::awaiting_answer(log);
        match intent {
            Intent::Continue if may_run_tasks && !is_busy && tasks::requeue_last_run(log)? => {
                self.first_prompt = None;
                self.start_job(Job::Turn { prompt: text, goal: Goal::RunTasks { note: None } });
            }
            Intent::Work | Intent::Continue
                if may_run_tasks && agent.is_main() && !blocked.is_empty() =>
            {
                self.answer_blocked(&blocked, text)?
            }
            Intent::Work | Intent::Continue => self.prompt(agent, text)?,
            Intent::SecondOpinion { focus } if is_busy => self
                .queue(agent, Record::Queued { text, review: Some(focus), is_from_agent: false })?,
            Intent::SecondOpinion { focus } => self.start_job(Job::Review { text, focus }),
            Intent::Judge { name, command } => {
                let library =
                    Library::find(self.services.user_dir.workspace(), &self.services.setup.home);
                if library.offers().iter().any(|own| own.name == name) {
                    self.prompt(agent, text)?
                } else {
                    self.handle_command(client, *command)?
                }
            }
            Intent::SideQuestion { question } => self.queries.side_question(client, question)?,
        }
        Ok(())
    }

    fn handle_timeline(
        &mut self,
        client: ClientId,
        command: TimelineCommand,
    ) -> Result<(), Problem> {
        let log = self.services.log.main();
        let answer = match command {
            TimelineCommand::Go(RewindTarget::Undo)
                if log.session().state(|it| it.is_just_merged) =>
            {
                return self
                    .start_if_idle(log.id(), Job::Worktree(client, WorktreeCommand::UndoMerge));
            }
            TimelineCommand::Go(target) => {
                return self.start_if_idle(log.id(), Job::Rewind(target));
            }
            TimelineCommand::Explore { brief, best_of_n } => {
                return self.start_if_idle(
                    log.id(),
                    Job::Turn { prompt: brief, goal: Goal::BestOfN(best_of_n) },
                );
            }
            TimelineCommand::SetMeasure(measure) => return log.record(Record::Measure { measure }),
            TimelineCommand::Show(request) => {
                self.queries.preview(client, request);
                return Ok(());
            }
            TimelineCommand::List => timeline::list(&log),
            TimelineCommand::CarryLesson => timeline::carry_lesson(&log)?,
            TimelineCommand::Prune(point) => timeline::prune(&log, point)?,
            TimelineCommand::ShowNotes => timeline::show_notes(&log),
            TimelineCommand::SetNotes(notes) => timeline::set_notes(&log, notes)?,
        };
        log.session().bus().send(client, &answer);
        Ok(())
    }

    fn manage(&mut self, client: ClientId, command: SessionCommand) {
        let outcome = match command {
            SessionCommand::Rename(name) => manage::rename(&self.services, &name),
            SessionCommand::Stop => {
                return manage::stop(self.services.clone(), &self.clients, client);
            }
            SessionCommand::Worktree(_) if self.main_agent.is_busy() => Err(agent_is_working()),
            SessionCommand::Worktree(command) => {
                return self.start_job(Job::Worktree(client, command));
            }
        };
        self.services.log.bus().send(client, &Event::Managed(outcome));
    }

    /// Gives `text` to each of the `blocked` agents, and resumes the plan.
    fn answer_blocked(&mut self, blocked: &[SubagentSpec], text: String) -> Result<(), Problem> {
        let log = &self.services.log;
        blocked.iter().try_for_each(|it| {
            tasks::retry(log, &it.agent, Some(Record::queued(text.clone())), false)
        })?;
        self.first_prompt = None;
        if self.main_agent.is_busy() {
            let names: Vec<_> = blocked.iter().map(|spec| spec.task.id.clone()).collect();
            log.main().notify(format!("Your answer goes to {}.", names.join(", ")))?;
            self.main_agent.queue_resume();
        } else {
            self.start_job(Job::Turn { prompt: text, goal: Goal::RunTasks { note: None } });
        }
        Ok(())
    }

    /// Steers a busy agent, retries an idle sub-agent, or starts a turn.
    fn prompt(&mut self, agent: &AgentId, text: String) -> Result<(), Problem> {
        if self.services.running.is_busy(agent) {
            return self.queue(agent, Record::queued(text));
        } else if !agent.is_main() {
            return self.retry(agent, Some(text), false);
        }
        let goal = match self.first_prompt.take() {
            Some(FirstPrompt::BestOfN(request)) => Goal::BestOfN(request),
            Some(FirstPrompt::NoteForTasks) => Goal::RunTasks { note: Some(text.clone()) },
            None => Goal::Converse(None),
        };
        self.start_job(Job::Turn { prompt: text, goal });
        Ok(())
    }

    fn queue(&self, agent: &AgentId, message: Record) -> Result<(), Problem> {
        self.services.log.record(agent, message)?;
        self.services.running.queued().notify_waiters();
        Ok(())
    }

    /// For the main agent, this resumes the plan.
    fn retry(
        &mut self,
        agent: &AgentId,
        message: Option<String>,
        from_start: bool,
    ) -> Result<(), Problem> {
        let log = &self.services.log;
        if !agent.is_main() {
            tasks::retry(log, agent, message.map(Record::queued), from_start)?;
        }
        let is_worker = log.state(|state| state.tasks.status(agent).spec.role == Role::Worker);
        let workers = resume_workers(&self.services).filter(|_| is_worker);
        if self.main_agent.is_busy() {
            if workers.is_some() || !log.state(|state| state.tasks.has_running_task()) {
                let what = if workers.is_some() { "The worker" } else { "The plan" };
                log.bus().broadcast(&Event::Info(format!(
                    "{what} resumes once the main agent is done."
                )));
            }
            self.main_agent.queue_resume();
        } else if let Some(job) = workers {
            self.start_job(job);
        } else if log.state(|state| !state.tasks.plan_tasks().is_empty()) {
            self.start_job(resume_plan());
        }
        Ok(())
    }

    fn start_if_idle(&mut self, agent: &AgentId, job: Job) -> Result<(), Problem> {
        if !agent.is_main() || self.main_agent.is_busy() {
            return Err(agent_is_working());
        }
        self.start_job(job);
        Ok(())
    }

    fn start_job(&mut self, job: Job) {
        self.trust_review.abort_all();
        self.prover.stop();
        self.main_agent.start(job);
    }

    fn review_trust(&mut self) {
        let setup = self.services.setup.clone();
        let (user_dir, prompts) = (self.services.user_dir.clone(), self.services.prompts.clone());
        self.trust_review.abort_all();
        self.trust_review.spawn(async move {
            if let Err(problem) = trust::review(&user_dir, &prompts, setup.config()).await {
                user_dir.log().bus().broadcast(&Event::Failed(problem));
            }
        });
    }
}

fn agent_is_working() -> Problem {
    let hint = "Wait for it, or interrupt it, then run the command again.";
    Problem::new(Layer::Command, "the agent is working", hint)
}
