//! The main loop takes whatever has happened, draws once, and sleeps until something else does.

mod background;
mod effects;
mod start;

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;
use futures_util::FutureExt;
use rustix::process::Signal;
use tokio::task::JoinSet;

use self::background::{Background, Farewell};
pub use self::start::run;
use super::actions::Action;
use super::app::{App, Opening};
use super::input::keyboard::{Input, Keyboard, typed};
use super::keymap;
use super::system::clipboard::Clipboard;
use super::system::terminal::{self, Terminal};
use super::theme::{Theme, Themes};
use crate::config::Environment;
use crate::protocol::{Event, Link, Problem, SessionInfo, SessionOutcome, SessionTarget, Upload};
use crate::signals::Signals;

/// The shortest time between frames for events. Keys are drawn at once.
const FRAME_INTERVAL: Duration = Duration::from_millis(50);
const MIN_RECONNECT_DELAY: Duration = Duration::from_millis(250);
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(8);
/// An editor saves a file in several steps, so a theme is reloaded a moment later.
const THEME_RELOAD_DELAY: Duration = Duration::from_millis(40);

struct Workbench<Open> {
    app: App,
    link: Link,
    background: Background,
    farewell: Farewell,
    /// The wait before the next try to connect, while the link is down.
    reconnect_delay: Option<Duration>,
    themes: Themes,
    open: Open,
    terminal: Terminal,
    keyboard: Keyboard,
    clipboard: Clipboard,
    signals: Signals,
    jobs: JoinSet<JobResult>,
    environment: Environment,
    /// The engine's last event, if that was a failure. It explains a link that then closes.
    last_failure: Option<Problem>,
}

/// The result of work that the loop does not wait for.
enum JobResult {
    Opened(Link, Box<SessionInfo>),
    /// A new session has opened in the background.
    Started(Link, Box<SessionInfo>),
    /// A session could not be opened, and so has not got this prompt.
    NotOpened(Problem, Option<String>),
    Managed {
        id: String,
        is_stop: bool,
        outcome: Result<SessionOutcome, Problem>,
    },
    Reconnect,
    ThemeSaved,
    Copied(&'static str),
    Pasted(Result<Vec<u8>, &'static str>),
}

async fn greet(link: Result<Link, Problem>) -> Result<(Link, Box<SessionInfo>), Problem> {
    link?.greeted().await.map(|(link, info)| (link, info.into()))
}

impl<Open: Fn(SessionTarget) -> Result<Link, Problem>> Workbench<Open> {
    /// Lets the user type until the session opens, then runs the main loop. Returns the exit code.
    async fn start(
        &mut self,
        mut greeting: Option<SessionInfo>,
        warnings: impl Iterator<Item = String>,
    ) -> Result<u8, Problem> {
        // From the first key that needs a session, all input waits for one, to keep its order.
        let mut deferred = Vec::new();
        let mut info = loop {
            if let Some(info) = greeting {
                break info;
            }
            self.terminal.draw(|frame| self.app.draw_startup(frame)).map_err(terminal::problem)?;
            tokio::select! {
                biased;
                signal = self.signals.next() => if let Some(code) = self.on_signal(signal)? {
                    return Ok(code);
                },
                info = self.link.greeting() => greeting = Some(info?),
                input = self.keyboard.next() => match input {
                    None => return Ok(1),
                    Some(Input::Key(key)) if keymap::for_key(key) == Some(Action::Cancel) => return Ok(130),
                    Some(input) if deferred.is_empty() && only_edits(&input) => self.app.on_input(input),
                    Some(input) => deferred.push(input),
                },
            }
        };
        // An earlier query could be answered after a failed start, and so land in the shell.
        if self.themes.wants_background() {
            terminal::ask_for_background().map_err(terminal::problem)?;
        }
        info.warnings.extend(warnings);
        self.app.on_event(Event::Opened(info));
        deferred.into_iter().for_each(|input| self.app.on_input(input));
        self.run().await
    }

    /// Returns the exit code.
    async fn run(&mut self) -> Result<u8, Problem> {
        loop {
            while let Ok(event) = self.link.events.try_recv() {
                self.on_event(event);
            }
            let wake = self.app.tick(Instant::now());
            self.terminal.draw(|frame| self.app.draw(frame)).map_err(terminal::problem)?;
            // Drawing can cause an effect too: a selection is copied from the frame.
            let effects = self.app.take_effects();
            if effects.is_empty() {
                if let Some(code) = self.wait(wake).await? {
                    return Ok(code);
                }
            } else if !self.run_effects(effects).await.map_err(terminal::problem)? {
                return Ok(0);
            }
        }
    }

    /// Returns when there is something to draw, or with an exit code.
    async fn wait(&mut self, mut wake: Option<Instant>) -> Result<Option<u8>, Problem> {
        let next_frame = Instant::now() + FRAME_INTERVAL;
        loop {
            tokio::select! {
                biased;
                signal = self.signals.next() => return self.on_signal(signal),
                input = self.keyboard.next() => match input {
                    Some(Input::Background { is_light }) if self.themes.set_background(is_light) => self.reload_theme(),
                    Some(Input::Background { .. }) => continue,
                    Some(input) => self.app.on_input(input),
                    None => return Ok(Some(1)),
                },
                Some(Ok(result)) = self.jobs.join_next() => self.on_job_result(result),
                Some(event) = self.background.news() => self.app.on_event(event),
                () = sleep_until(wake) => {}
                () = self.themes.saved() => {
                    self.jobs.spawn(tokio::time::sleep(THEME_RELOAD_DELAY).map(|()| JobResult::ThemeSaved));
                }
                event = self.link.events.recv(), if self.reconnect_delay.is_none() => {
                    let Some(event) = event else { return self.on_link_lost().map(|()| None) };
                    let is_urgent = is_urgent(&event);
                    self.on_event(event);
                    if !is_urgent {
                        if self.app.session().is_caught_up() {
                            wake = Some(wake.map_or(next_frame, |wake| wake.min(next_frame)));
                        }
                        continue;
                    }
                }
            }
            return Ok(None);
        }
    }

    /// Returns the exit code, if the signal ends the program.
    fn on_signal(&mut self, signal: Signal) -> Result<Option<u8>, Problem> {
        if signal == Signal::CONT {
            self.terminal.reinitialize().map_err(terminal::problem)?;
            return Ok(None);
        }
        Ok(Some(128 + signal.as_raw() as u8))
    }

    fn on_link_lost(&mut self) -> Result<(), Problem> {
        let problem = self.last_failure.take().unwrap_or_else(Problem::engine_lost);
        if !self.app.is_remote() {
            return Err(problem);
        }
        self.reconnect_later(problem);
        Ok(())
    }

    fn reconnect_later(&mut self, problem: Problem) {
        let delay = self
            .reconnect_delay
            .map_or(MIN_RECONNECT_DELAY, |last| MAX_RECONNECT_DELAY.min(2 * last));
        self.reconnect_delay = Some(delay);
        self.app.set_disconnected(problem.message);
        self.jobs.spawn(tokio::time::sleep(delay).map(|()| JobResult::Reconnect));
    }

    fn reload_theme(&mut self) {
        let loaded = self.themes.load();
        self.set_theme(loaded);
    }

    /// If the theme did not load, the current one stays.
    fn set_theme(&mut self, theme: Result<Theme, Problem>) {
        match theme {
            Ok(theme) => self.app.set_theme(theme),
            Err(problem) => self.app.warn(problem.sentence()),
        }
    }

    fn on_event(&mut self, event: Event) {
        self.last_failure =
            if let Event::Failed(problem) = &event { Some(problem.clone()) } else { None };
        self.app.on_event(event);
    }

    fn on_job_result(&mut self, result: JobResult) {
        match result {
            JobResult::Copied(message) => self.app.toast(message),
            JobResult::Pasted(Err(why)) => self.app.toast(why),
            JobResult::Pasted(Ok(bytes)) => self
                .app
                .attach(Upload::new(&format!("pasted-{:04x}.png", fastrand::u16(..)), &bytes)),
            JobResult::ThemeSaved => self.reload_theme(),
            JobResult::Reconnect => {
                let target = SessionTarget::Earlier(self.app.session().info().id.clone());
                self.open_session(Opening::of(target));
            }
            JobResult::NotOpened(problem, None) if self.reconnect_delay.is_some() => {
                self.reconnect_later(problem)
            }
            JobResult::NotOpened(problem, prompt) => {
                self.app.sessions().on_open_failed(problem, prompt)
            }
            JobResult::Opened(link, info) => {
                let (left, session) = (std::mem::replace(&mut self.link, link), self.app.session());
                self.background.release(&info.id);
                if self.reconnect_delay.take().is_none() && session.info().id != info.id {
                    self.background.take_left(session.info().id.clone(), left, session.is_busy());
                }
                self.app.on_event(Event::Opened(*info));
            }
            JobResult::Started(link, info) => {
                self.app.sessions().on_started(&info.id, &info.warnings);
                self.background.take_started(info.id, link);
            }
            JobResult::Managed { id, is_stop, outcome } => {
                if is_stop && outcome.is_ok() {
                    self.background.release(&id);
                }
                self.app.sessions().on_managed(&id, outcome);
            }
        }
    }
}

fn only_edits(input: &Input) -> bool {
    match input {
        Input::Key(key) => typed(*key).is_some() || key.code == KeyCode::Backspace,
        Input::Paste(_) | Input::Resize => true,
        Input::Mouse(_) | Input::Background { .. } => false,
    }
}

/// Whether to draw at once, because the user waits for this event. A stream can wait for a frame.
fn is_urgent(event: &Event) -> bool {
    matches!(
        event,
        Event::CaughtUp
            | Event::Diff { .. }
            | Event::Changes { .. }
            | Event::FilesChanged
            | Event::Sessions(_)
            | Event::Closed
    )
}

async fn sleep_until(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => std::future::pending().await,
    }
}
