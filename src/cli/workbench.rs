//! Opens the workbench on a session here or on another machine, and says how to get back to it.

use super::launch::Launch;
use super::remote::Remote;
use super::{engine_process, login, print, require_terminal};
use crate::config::{Config, Environment};
use crate::journal::control_socket;
use crate::protocol::{InitialInput, Problem};
use crate::text;
use crate::tui::{self, Ended, LeftSession, Start, Themes};
use crate::workspace::Repository;

pub async fn open(
    mut launch: Launch,
    mut start: Start,
    mut opening: InitialInput,
    environment: &Environment,
) -> Result<u8, Problem> {
    require_terminal()?;
    launch.set_subject(
        opening.prompt.as_deref().or(opening.plan.as_ref().map(|(plan, _)| &*plan.goal)),
    );
    let is_plain = opening.images.is_empty() && opening.plan.is_none() && !launch.has_attempts();
    // The prompt waits in the composer, where these signs would make it a command.
    let may_wait = |prompt: &mut String| {
        is_plain && !prompt.trim_start().starts_with(['/', '!']) && should_offer_worktree(&launch)
    };
    if let Some(prompt) = opening.prompt.take_if(may_wait) {
        start = Start::Held(prompt);
    }
    let config = launch.config()?;
    let is_running =
        launch.resume.as_ref().is_some_and(|id| control_socket::status(&launch.home, id).is_some());
    let needs_model = !launch.demo
        && !launch.has_plan
        && !is_running
        && config.model_name(launch.model.as_deref(), environment).is_none();
    if needs_model && login::set_up(&launch, &config, environment).await?.is_none() {
        return Ok(130);
    }
    let mut options = options(&launch, &config, start, opening, environment);
    options.can_detach = !launch.demo;
    options.warning = (is_running && !launch.joins)
        .then(|| "This session was still running, so it keeps its own flags and settings.".into());
    let ended = tui::run(options, |target| engine_process::open(&launch, target)).await?;
    mention_what_is_left(&ended, "reins attach");
    match ended {
        _ if launch.demo => {
            print("The demo is over. Next, run `reins` in a project of your own.\n")
        }
        Ended { is_still_running: true, .. } => print(&format!(
            "The session is still running. Attach with: reins attach {}\n",
            ended.session
        )),
        Ended { has_begun: true, .. } => {
            print(&format!("Continue with: reins resume {}\n", ended.session))
        }
        Ended { .. } => 0,
    };
    Ok(ended.code)
}

pub async fn open_remote(
    launch: &Launch,
    remote: &Remote,
    opening: InitialInput,
    environment: &Environment,
) -> Result<u8, Problem> {
    require_terminal()?;
    let mut options = options(launch, &launch.config()?, Start::Blank, opening, environment);
    options.host = Some(remote.host.clone());
    let ended = tui::run(options, |target| remote.open(target, environment)).await?;
    mention_what_is_left(&ended, &format!("reins attach --ssh {}", remote.host));
    if ended.is_still_running || ended.has_begun {
        let lead = if ended.is_still_running { "It goes on. Join it" } else { "Continue" };
        print(&format!("{lead} with: reins attach --ssh {} {}\n", remote.host, ended.session));
    }
    Ok(ended.code)
}

/// Whether a new session would share its repository's folder with one that is at work.
fn should_offer_worktree(launch: &Launch) -> bool {
    launch.resume.is_none()
        && !launch.wants_worktree
        && !launch.afk
        && Repository::top_around(&launch.workspace).is_some()
        && control_socket::running(&launch.home)
            .iter()
            .any(|(_, it)| it.is_busy_in(&launch.workspace))
}

/// `attach` is the command that joins a session, without its id.
fn mention_what_is_left(ended: &Ended, attach: &str) {
    for LeftSession { id, is_still_running, jobs } in &ended.others {
        if *is_still_running {
            print(&format!("Another session is still running. Attach with: {attach} {id}\n"));
        } else if *jobs > 0 {
            print(&format!("Stopped {} of session {id}.\n", text::count(*jobs, "background job")));
        }
    }
    if let Some(place) = ended.kept_comments {
        print(&format!("{place}\n"));
    }
}

fn options(
    launch: &Launch,
    config: &Config,
    start: Start,
    opening: InitialInput,
    environment: &Environment,
) -> tui::Options {
    tui::Options {
        start,
        opening,
        helper: crate::sandbox::helper,
        history: tui::History::new(
            launch.home.history_file(),
            config.masks(&launch.home, environment),
        ),
        themes: Themes::new(config.theme.as_deref(), Some(&launch.home), environment),
        keys: config.keys.clone(),
        keyboard_layout: config.keyboard_layout.clone(),
        vim: config.vim == Some(true),
        host: None,
        can_detach: true,
        warning: None,
        environment: environment.clone(),
    }
}
