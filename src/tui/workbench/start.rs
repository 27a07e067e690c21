//! Takes the terminal while the engine is still starting, so that typing works from the first frame.

use crossterm::event::KeyCode;
use rustix::process::Signal;
use tokio::task::JoinSet;

use super::Workbench;
use crate::protocol::{Command, Event, Link, Problem, SessionInfo, Target};
use crate::signals::{self, Signals};
use crate::tui::actions::Action;
use crate::tui::app::App;
use crate::tui::input::composer::Composer;
use crate::tui::input::keyboard::{Input, Keyboard, typed};
use crate::tui::input::vim::Vim;
use crate::tui::system::terminal::{self, Terminal};
use crate::tui::{Ended, Options, Start, keymap};

/// How the wait for the engine has ended.
enum Arrival {
    /// With the input from the first key that needed a session.
    Opened(Box<SessionInfo>, Vec<Input>),
    Left(u8),
}

/// `open` starts an engine.
pub async fn run(
    mut options: Options,
    open: impl Fn(Target) -> Result<Link, Problem>,
) -> Result<Ended, Problem> {
    keymap::rebind(&options.keys)?;
    let mut link = open(Target::AsLaunched)?;
    // ssh may need the terminal, to ask for a password.
    let greeting = if options.host.is_some() { Some(link.greeting().await?) } else { None };
    let (theme, fault) = options.themes.load_or_usual();
    options.themes.follow();
    let mut app = App::new(theme, Composer::new(options.history));
    app.composer.vim = options.vim.then(Vim::default);
    app.connection.host = options.host;
    app.can_detach = options.can_detach;
    if let Some(mentions) = link.open_with(options.opening) {
        app.composer.set(mentions + " ");
    }
    match options.start {
        Start::Blank => {}
        Start::Remark(text) => app.tell(text),
        Start::Draft(text) => app.composer.set(text),
        Start::Sessions => app.send(Command::ListSessions),
    }
    let signals = Signals::listen(&[&signals::ENDING[..], &[Signal::CONT]].concat());
    let terminal = Terminal::take(app.mouse_captured).map_err(terminal::lost)?;
    // Only in debug builds, so that a test can see the terminal restored after a real panic.
    debug_assert!(!options.environment.has("REINS_TEST_PANIC"));
    let mut workbench = Workbench {
        app,
        link,
        pause: None,
        themes: options.themes,
        open,
        terminal,
        keyboard: Keyboard::default(),
        signals,
        errands: JoinSet::new(),
        environment: options.environment,
        last_failure: None,
    };
    let outcome = workbench.start(greeting, options.warning.into_iter().chain(fault)).await;

    let Workbench { app, link, terminal, mut keyboard, pause, .. } = workbench;
    keyboard.pause().await;
    drop(terminal);
    let (session, has_begun) = (app.session.info.id, app.session.begun);
    // Of a session that never opened here, there is nothing to tell.
    let goes_on = (link.leave().await || pause.is_some()) && !session.is_empty();
    Ok(Ended { code: outcome?, session, has_begun, goes_on })
}

impl<Open: Fn(Target) -> Result<Link, Problem>> Workbench<Open> {
    /// Returns the exit code.
    async fn start(
        &mut self,
        greeting: Option<SessionInfo>,
        warnings: impl Iterator<Item = String>,
    ) -> Result<u8, Problem> {
        let (mut info, waiting) = match greeting {
            Some(info) => (info, Vec::new()),
            None => match self.type_ahead().await? {
                Arrival::Opened(info, waiting) => (*info, waiting),
                Arrival::Left(code) => return Ok(code),
            },
        };
        // Not before: after a failed start, the terminal's answer would land in the shell.
        if self.themes.wants_background() {
            terminal::ask_for_background().map_err(terminal::lost)?;
        }
        info.warnings.extend(warnings);
        self.app.on_event(Event::Opened(info));
        for input in waiting {
            self.app.on_input(input);
        }
        self.run().await
    }

    async fn type_ahead(&mut self) -> Result<Arrival, Problem> {
        let mut waiting = Vec::new();
        loop {
            self.terminal
                .draw(|frame| self.app.draw_composer_alone(frame))
                .map_err(terminal::lost)?;
            tokio::select! {
                biased;
                signal = self.signals.next() => if let Some(code) = self.take_signal(signal)? {
                    return Ok(Arrival::Left(code));
                },
                info = self.link.greeting() => return Ok(Arrival::Opened(info?.into(), waiting)),
                input = self.keyboard.next() => match input {
                    None => return Ok(Arrival::Left(1)),
                    Some(Input::Key(key)) if keymap::for_key(key) == Some(Action::Cancel) => {
                        return Ok(Arrival::Left(130));
                    }
                    Some(input) if waiting.is_empty() && is_writing(&input) => self.app.on_input(input),
                    Some(input) => waiting.push(input),
                },
            }
        }
    }
}

fn is_writing(input: &Input) -> bool {
    match input {
        Input::Key(key) => typed(*key).is_some() || key.code == KeyCode::Backspace,
        Input::Paste(_) | Input::Resize => true,
        Input::Mouse(_) | Input::Background { .. } => false,
    }
}
