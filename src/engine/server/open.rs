//! Opens a session's services. Where its journal and this launch's flags both have a say, the flags
//! win, and the journal is told so.

use std::sync::Arc;

use crate::engine::agent::{McpHost, Uploads};
use crate::engine::checks::Trials;
use crate::engine::folder::{CommandOutput, Folder};
use crate::engine::jobs::{Services, tasks, turn_end};
use crate::engine::services::{
    AgentLog, Alerts, Away, Log, ModelPool, Neighbours, Nodes, Permissions, Prompts, Running,
    UserDir, Worktrees, hooks,
};
use crate::engine::setup::Setup;

use crate::config::SessionWorktree;
use crate::extensions::mcp::{Host, Servers};
use crate::journal::{self, Journal};
use crate::policy::{Confinement, Policy};
use crate::protocol::{Enforcement, Mode, Problem, Record, WorktreeState};
use crate::provider::Provider;
use crate::sandbox::{Network, SandboxedWorkspace};
use crate::tools::Jobs;
use crate::workspace::{PathRemap, Recorder, Store, real};

/// How a plan's run that has tasks left came to stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpenRun {
    Crashed,
    Interrupted,
}

pub fn services(mut setup: Setup) -> Result<(Services, Enforcement), Problem> {
    let (journal, entries) = match &setup.resume {
        Some(id) => Journal::open(&setup.home, id)?,
        None => (Journal::create(&setup.home, &setup.workspace)?, Vec::new()),
    };
    let (output_folder, write_log) = (real(&journal.output_folder()), journal.write_log());
    let log = Arc::new(Log::new(journal, entries, setup.boundary.secret_settings.masks.clone()));
    let (last_model, last_dial, last_mode) = log.state(|it| (it.model.clone(), it.dial, it.mode));
    let provider = first_model(&mut setup, last_model);
    let dial = setup.dial.or(last_dial.filter(|_| setup.attended)).or(setup.config().routing.dial);
    let is_routed = !setup.listed.is_empty() && Arc::ptr_eq(&provider, &setup.provider);

    let opened = SandboxedWorkspace::open(setup.workspace.clone(), &setup.home, &setup.boundary);
    let (workspace, sandbox, enforcement) =
        (&opened.workspace, &opened.sandbox, opened.enforcement.clone());
    let confinement = match enforcement {
        Enforcement::Full | Enforcement::Partial(_) => Confinement::Enforced,
        Enforcement::Unavailable(_) if !setup.is_demo => Confinement::Unavailable,
        Enforcement::Unavailable(_) | Enforcement::Waived => Confinement::Waived,
    };
    let mode = setup.mode.or(last_mode.filter(|_| setup.keeps_mode)).unwrap_or_default();
    let policy = Policy::new(mode, confinement, setup.attended, setup.rules.clone());
    // Of all sessions' long command output, the agent may read only its own.
    workspace.boundary().show(output_folder.clone());
    let network = match sandbox {
        Some(sandbox) => sandbox.network.clone(),
        None => Network::new(&setup.boundary).into(),
    };

    let (config, environment) = (&setup.registry.config, &setup.registry.environment);
    let confined = (sandbox.is_some() && !config.mcp.is_empty())
        .then(|| environment.with(network.stand_ins()));
    let mcp = Arc::new(Servers::new(&config.mcp, environment, confined.as_ref()));
    setup.warnings.extend(hooks::warnings(&config.hooks).into_iter().chain(mcp.warning()));

    let tree = SessionWorktree::around(&setup.home, &setup.workspace);
    let remap = tree.map(|tree| PathRemap::for_session(&tree, environment));
    if let Some(remap) = &remap {
        let checks = setup.required_checks.iter_mut().chain(&mut setup.configured_checks);
        checks.for_each(|check| *check = remap.apply(check));
    }

    let (store, setup) = (Store::new(&setup.home), Arc::new(setup));
    let recorder = Recorder::new(workspace.clone(), store.clone(), write_log);
    sandbox.iter().for_each(|sandbox| sandbox.observe(recorder.clone()));
    let output = CommandOutput { folder: output_folder, masks: log.masks().clone() };
    let folder = Folder::new(opened, store, output, None).with_path_remap(remap);
    let user_dir = Arc::new(UserDir::new(folder, recorder, log.clone(), setup.home.clone()));

    let dial = is_routed.then(|| dial.unwrap_or_default());
    let models = Arc::new(ModelPool::new(setup.clone(), log.clone(), provider, dial));
    let alerts = Alerts::new(setup.clone(), log.main(), models.clone());
    let prompts = Arc::new(Prompts::new(&setup, log.clone(), alerts));
    let worktrees = Arc::new(Worktrees::new(setup.clone(), user_dir.clone()));
    let nodes =
        Arc::new(Nodes::new(setup.clone(), user_dir.clone(), worktrees.clone(), network.clone()));
    let services = Services {
        permissions: Permissions::new(
            setup.clone(),
            log.main(),
            prompts.clone(),
            models.clone(),
            policy,
        )
        .into(),
        trials: Trials::new(worktrees.clone(), nodes.clone()).into(),
        nodes,
        worktrees,
        running: Running::new(log.bus().clone(), main_jobs(log.main(), setup.attended)).into(),
        neighbours: Neighbours::new(setup.clone(), log.main()).into(),
        uploads: Uploads::default(),
        setup,
        log,
        prompts,
        models,
        user_dir,
        mcp,
        network,
    };
    record_flags(&services)?;
    Ok((services, enforcement))
}

/// Closes what the last process left open, and starts the MCP servers.
/// Returns the plan's run that could go on, if there is one.
pub fn recover(services: &Services) -> Result<Option<OpenRun>, Problem> {
    let Services { setup, log, permissions, user_dir, mcp, .. } = services;
    let (unfinished, is_run_open) =
        log.state(|state| (state.unfinished_agents(), state.tasks.is_running));
    if setup.resume.is_some() {
        user_dir.recover_writes()?;
        note_removed_worktree(services)?;
    }
    let run = if unfinished.iter().any(|agent| agent.is_main()) {
        OpenRun::Crashed
    } else {
        OpenRun::Interrupted
    };
    unfinished.into_iter().try_for_each(|agent| turn_end::after_crash(&log.of(agent)))?;
    tasks::stop_orphans(log)?;
    let host: Arc<dyn Host> =
        Arc::new(McpHost { user_dir: user_dir.clone(), permissions: permissions.clone() });
    mcp.start(&host);
    Ok((is_run_open && permissions.mode() != Mode::Plan).then_some(run))
}

/// Another session may have removed this one's worktree, and then this journal does not say so yet.
fn note_removed_worktree(Services { setup, log, .. }: &Services) -> Result<(), Problem> {
    let is_news = setup.origin.is_none()
        && !log.state(|state| state.history.has_left_worktree)
        && journal::summarize(&setup.home, log.session_id()).is_some_and(|it| it.origin.is_some());
    if is_news {
        let text = "The worktree was removed.".to_owned();
        log.main().record(Record::SessionWorktree { state: WorktreeState::Removed, text })?;
    }
    Ok(())
}

/// Journals the flags that differ from what the journal last said.
fn record_flags(
    Services { setup, log, prompts, permissions, models, .. }: &Services,
) -> Result<(), Problem> {
    if let Some(task) = setup.evaluation.clone() {
        log.main().record(Record::Evaluation { task })?;
    }
    if let Some(name) = setup.name.clone().filter(|_| log.state(|it| it.name != setup.name)) {
        log.main().record(Record::Named { name })?;
    }
    if setup.afk {
        prompts.set_away(Some(Away::Declared))?;
    } else if setup.attended && log.state(|state| state.is_away) {
        // What happened after the user left is still to be shown to them.
        prompts.set_away(Some(Away::Noticed))?;
    }
    let (mode, commands) = (permissions.mode(), &setup.required_checks);
    if log.state(|state| state.mode.unwrap_or_default() != mode) {
        permissions.set_mode(mode)?;
    }
    if setup.effort.is_some() && log.state(|state| state.effort != setup.effort) {
        models.set_effort(setup.effort)?;
    }
    if !commands.is_empty() && log.state(|state| state.required_checks != *commands) {
        log.main().record(Record::RequiredChecks { commands: commands.clone() })?;
    }
    if setup.measure.is_some() && log.state(|state| state.measure != setup.measure) {
        log.main().record(Record::Measure { measure: setup.measure.clone() })?;
    }
    setup.pins.iter().try_for_each(|text| log.pin(text.clone()))
}

/// A person goes on with the model that they `last` chose in this session.
fn first_model(setup: &mut Setup, last: Option<String>) -> Arc<Provider> {
    let keeps_model = setup.attended && !setup.model_named && setup.dial.is_none();
    let Some(name) = last.filter(|_| keeps_model) else { return setup.provider.clone() };
    let problem = match setup.registry.open(Some(&name)) {
        Ok(provider) => return provider.into(),
        Err(problem) => problem,
    };
    setup.warnings.push(format!("This session's own model cannot be used: {}.", problem.message));
    // The usual model may cost money, so leaving a subscription is for the user to do.
    if setup.registry.is_subscription(&name) {
        return Provider::unopened(&name, problem).into();
    }
    setup.provider.clone()
}

/// A person hears at once of a job that fails, as a server may while the agent is idle.
fn main_jobs(log: AgentLog, is_attended: bool) -> Jobs {
    if is_attended {
        Jobs::announcing_failures(move |it| drop(log.notify(it)))
    } else {
        Jobs::default()
    }
}
