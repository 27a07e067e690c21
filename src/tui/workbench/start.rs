//! Starts and ends the workbench. The terminal is taken while the engine is still starting, so
//! that typing works from the first frame.

use rustix::process::Signal;
use tokio::task::JoinSet;

use super::Workbench;
use super::background::{Background, Farewell};
use crate::protocol::{Link, Problem, SessionTarget};
use crate::signals::{self, Signals};
use crate::tui::app::App;
use crate::tui::input::composer::Composer;
use crate::tui::input::keyboard::Keyboard;
use crate::tui::input::layouts;
use crate::tui::system::clipboard::Clipboard;
use crate::tui::system::terminal::{self, Terminal};
use crate::tui::{Ended, Options, Start, keymap};

/// `open` starts an engine.
pub async fn run(
    mut options: Options,
    open: impl Fn(SessionTarget) -> Result<Link, Problem>,
) -> Result<Ended, Problem> {
    options.keyboard_layout.as_deref().map_or(Ok(()), layouts::declare)?;
    keymap::rebind(&options.keys)?;
    let mut link = open(SessionTarget::AsLaunched)?;
    // ssh may need the terminal, to ask for a password.
    let greeting = if options.host.is_some() { Some(link.greeting().await?) } else { None };
    let (theme, theme_warning) = options.themes.load_or_default();
    options.themes.watch();
    let mut composer = Composer::new(options.history, options.vim);
    if let Some(mentions) = link.open_with(options.opening) {
        composer.set(mentions + " ");
    }
    if let Start::Draft(text) = &options.start {
        composer.set(text.clone());
    }
    let mut app = App::new(theme, composer, options.host, options.can_detach);
    match options.start {
        Start::Blank | Start::Draft(_) => {}
        Start::Toast(text) => app.toast(text),
        Start::Held(prompt) => app.sessions().offer_worktree(prompt),
        Start::Sessions => app.sessions().show_all(),
    }
    let signals = Signals::listen(&[&signals::TERMINATING[..], &[Signal::CONT]].concat());
    let terminal = Terminal::take(true).map_err(terminal::problem)?;
    // Lets a test see that the terminal is restored after a real panic.
    debug_assert!(!options.environment.has("REINS_TEST_PANIC"));
    let mut workbench = Workbench {
        app,
        link,
        background: Background::default(),
        farewell: Farewell::Quit,
        reconnect_delay: None,
        themes: options.themes,
        open,
        terminal,
        keyboard: Keyboard::default(),
        clipboard: Clipboard::new(&options.environment, options.helper),
        signals,
        jobs: JoinSet::new(),
        environment: options.environment,
        last_failure: None,
    };
    let result = workbench.start(greeting, options.warning.into_iter().chain(theme_warning)).await;

    let Workbench {
        mut app,
        link,
        background,
        farewell,
        terminal,
        mut keyboard,
        reconnect_delay,
        ..
    } = workbench;
    let kept_comments = app.keep_comments();
    keyboard.pause().await;
    drop(terminal);
    let (session, has_begun) = (app.session().info().id.clone(), app.session().has_begun());
    let (goes_on, others) = tokio::join!(link.leave(), background.close(farewell));
    // A session that never opened has no id to report.
    let is_still_running = (goes_on || reconnect_delay.is_some()) && !session.is_empty();
    Ok(Ended { code: result?, session, has_begun, is_still_running, kept_comments, others })
}
