//! Builds an engine's `Setup` from a launch. Mistakes are reported here, before any request.

use std::sync::Arc;

use super::trusted_path::trusted_path;
use super::{Launch, boundary, worktree};
use crate::cli::demo;
use crate::cli::manual::MANUAL;
use crate::config::{Config, Environment, SessionWorktree};
use crate::engine::Setup;
use crate::plan::Task;
use crate::policy::Masks;
use crate::protocol::{Mode, Problem};
use crate::provider::{Provider, ProviderContext, ProviderRegistry, Trace, VendorHost};
use crate::workspace::real;

pub fn provider_registry(
    launch: &Launch,
    config: Config,
    masks: Masks,
    environment: &Environment,
) -> Result<ProviderRegistry, Problem> {
    let trace = launch.trace.as_ref().map(|path| Trace::open(path, masks.clone()).map(Arc::new));
    let path = trusted_path(&launch.home, &launch.workspace, environment);
    let programs = boundary::for_programs(launch, &config, masks.clone(), environment);
    let (known_models, has_budget) = (config.known_models.clone(), launch.max_cost.is_some());
    let context = ProviderContext {
        vendors: Some(Arc::new(VendorHost::new(programs, path.clone(), known_models, has_budget))),
        masks,
        trace: trace.transpose()?,
        path,
        quotas: Some(launch.home.quotas()),
        ..ProviderContext::default()
    };
    Ok(ProviderRegistry {
        config,
        home: launch.home.clone(),
        environment: environment.clone(),
        context,
    })
}

/// Like [`build`], but also checks the flags that depend on the models.
pub fn checked(
    launch: &Launch,
    environment: &Environment,
    attended: bool,
) -> Result<Setup, Problem> {
    if launch.measure.is_some() && launch.best_of_n.is_none() && !attended {
        let message = "there are no attempts or rounds to rank";
        return Err(Problem::config(message, "Add --attempts or --loop."));
    }
    let is_only_read = launch.has_plan && (attended || launch.mode == Some(Mode::Plan));
    let mut setup = build(launch, environment, attended, !is_only_read)?;
    if launch.dial.is_some() && setup.listed.is_empty() {
        let hint = "List them under `models` in [routing], weakest first.";
        return Err(Problem::config("--dial has no models to choose from", hint));
    }
    let ways = launch.best_of_n.iter().flat_map(|best_of_n| &best_of_n.approaches);
    for model in ways.filter_map(|way| way.model.as_deref()) {
        let warning = setup.registry.open(Some(model))?.vendor().and_then(|it| it.take_warning());
        setup.warnings.extend(warning);
    }
    Ok(setup)
}

pub fn build(
    launch: &Launch,
    environment: &Environment,
    attended: bool,
    needs_model: bool,
) -> Result<Setup, Problem> {
    let config = launch.config()?;
    let (boundary, mut warnings) = launch.boundary(&config, environment);
    let runners = launch.runners(&config, environment)?;
    let is_for_main_agent =
        !launch.has_plan && launch.best_of_n.is_none() && launch.resume.is_none();
    if let Some(runner) = runners.choose(&Task::default(), None).filter(|_| is_for_main_agent) {
        warnings.push(format!(
            "The main agent works on this machine. Only a plan's tasks and attempts go to {}.",
            runner.name()
        ));
    }
    let mut rules = config.commands.clone();
    rules.imported = boundary.secret_settings.imported.clone();
    let lack = config.search.source(environment).err();
    warnings.extend(lack.map(|advice| format!("The agent cannot search the web: {advice}.")));
    let configured_checks = config.checks();
    let may_change = launch.may_change.iter().chain(config.may_change.iter().flatten());
    let may_change = may_change.map(|glob| glob.trim_start_matches("./").to_owned()).collect();
    let registry =
        provider_registry(launch, config, boundary.secret_settings.masks.clone(), environment)?;
    if launch.trace.as_ref().is_some_and(|trace| real(trace).starts_with(&launch.workspace)) {
        warnings.push(
            "The trace is in the workspace, so it counts as a change unless git ignores it.".into(),
        );
    }
    let listed = if launch.model.is_some() {
        Vec::new()
    } else {
        routed_providers(&registry, &mut warnings)
    };
    let provider: Arc<Provider> = if launch.demo {
        warnings.push(demo::notice(attended));
        demo::provider(attended).into()
    } else if let Some(weakest) = listed.iter().find(|it| it.model().is_some()) {
        weakest.clone()
    } else {
        match registry.open(launch.model.as_deref()) {
            Err(mut problem) if !needs_model => {
                problem.hint += " The plan is kept: after that, `reins -c` goes on with it.";
                Provider::Absent(problem).into()
            }
            opened => opened?.into(),
        }
    };
    let in_use = if listed.is_empty() { std::slice::from_ref(&provider) } else { &listed };
    warnings.extend(in_use.iter().filter_map(|provider| provider.vendor()?.take_warning()));
    let tree = SessionWorktree::around(&launch.home, &launch.workspace);
    let masks = &boundary.secret_settings.masks;
    let origin =
        tree.map(|_| worktree::origin_with_masks(launch, masks, environment)).transpose()?;
    Ok(Setup {
        origin,
        name: launch.name.clone(),
        home: launch.home.clone(),
        workspace: launch.workspace.clone(),
        provider,
        listed,
        dial: launch.dial,
        effort: launch.effort,
        model_named: launch.model.is_some(),
        registry,
        resume: launch.resume.clone(),
        mode: launch.mode,
        boundary,
        runners,
        rules,
        manual: MANUAL,
        is_demo: launch.demo && !attended,
        attended,
        afk: launch.afk,
        evaluation: None,
        required_checks: launch.checks.clone(),
        configured_checks,
        may_change,
        max_turns: launch.max_turns,
        jobs: launch.jobs.into(),
        keeps_mode: attended || !needs_model,
        resumes_crashed_plan: attended && !launch.holds_crashed_plan,
        max_rounds: launch.max_rounds,
        best_of_n: launch.best_of_n.clone(),
        measure: launch.measure.clone(),
        max_cost: launch.max_cost,
        max_time: launch.max_time,
        pins: launch.pins.clone(),
        save_plan: launch.save_plan.clone(),
        warnings: [launch.notes.clone(), warnings].concat(),
    })
}

/// Opens the routing list's models. One that is not set up is skipped with a warning, but a
/// subscription keeps its place among the others.
fn routed_providers(registry: &ProviderRegistry, warnings: &mut Vec<String>) -> Vec<Arc<Provider>> {
    let mut providers = Vec::new();
    for name in registry.config.routing.models() {
        match registry.open(Some(name)) {
            Ok(provider) => providers.push(Arc::new(provider)),
            Err(problem) => {
                warnings.push(format!("{name} is left out: {}.", problem.message));
                if registry.is_subscription(name) {
                    providers.push(Provider::unopened(name, problem).into());
                }
            }
        }
    }
    if providers.iter().all(|it| it.model().is_none()) {
        providers.clear();
    }
    providers
}
