//! The main loop takes whatever has happened, draws once, and sleeps until something else does.

mod effects;
mod start;

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use rustix::process::Signal;
use tokio::task::JoinSet;

pub use self::start::run;
use super::app::App;
use super::input::keyboard::{Input, Keyboard};
use super::system::terminal::{self, Terminal};
use super::theme::{self, Theme, Themes};
use crate::config::Environment;
use crate::protocol::{Event, Link, Problem, SessionInfo, Target, Upload};
use crate::signals::Signals;

/// Events are drawn at most this often. Keys are drawn at once.
const FRAME: Duration = Duration::from_millis(50);
/// Between tries to reach another machine again: the first, and the longest.
const REDIAL: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(8));
/// An editor saves in several steps.
const SETTLING: Duration = Duration::from_millis(40);

struct Workbench<Open> {
    app: App,
    link: Link,
    /// While the link is lost: how long to wait before the next try.
    pause: Option<Duration>,
    themes: Themes,
    open: Open,
    terminal: Terminal,
    keyboard: Keyboard,
    signals: Signals,
    errands: JoinSet<Errand>,
    environment: Environment,
    /// If the engine's last words were a failure, that is why it ended.
    last_failure: Option<Problem>,
}

/// The outcome of work that the loop does not wait for.
enum Errand {
    Opened(Result<(Link, Box<SessionInfo>), Problem>),
    /// It is time to try the other machine again.
    Redial,
    ThemeSaved,
    Copied(&'static str),
    Pasted(Result<Vec<u8>, &'static str>),
}

async fn greet(link: Result<Link, Problem>) -> Result<(Link, Box<SessionInfo>), Problem> {
    link?.greeted().await.map(|(link, info)| (link, info.into()))
}

impl<Open: Fn(Target) -> Result<Link, Problem>> Workbench<Open> {
    /// Returns the exit code.
    async fn run(&mut self) -> Result<u8, Problem> {
        loop {
            while let Ok(event) = self.link.events.try_recv() {
                self.take_event(event);
            }
            let wake = self.app.tick(Instant::now());
            self.terminal.draw(|frame| self.app.draw(frame)).map_err(terminal::lost)?;
            // Drawing can cause an effect too: a selection is copied from the frame.
            let effects = self.app.take_effects();
            if effects.is_empty() {
                if let Some(code) = self.wait(wake).await? {
                    return Ok(code);
                }
            } else if !self.carry_out(effects).await.map_err(terminal::lost)? {
                return Ok(0);
            }
        }
    }

    /// Returns when there is something to draw, or with an exit code.
    async fn wait(&mut self, mut wake: Option<Instant>) -> Result<Option<u8>, Problem> {
        let next_frame = Instant::now() + FRAME;
        loop {
            tokio::select! {
                biased;
                signal = self.signals.next() => return self.take_signal(signal),
                input = self.keyboard.next() => match input {
                    Some(Input::Background { is_light }) if self.themes.set_background(is_light) => self.reload_theme(),
                    Some(Input::Background { .. }) => continue,
                    Some(input) => self.app.on_input(input),
                    None => return Ok(Some(1)),
                },
                Some(Ok(errand)) = self.errands.join_next() => self.take_errand(errand),
                () = sleep_until(wake) => {}
                () = self.themes.saved() => {
                    self.errands.spawn(tokio::time::sleep(SETTLING).map(|()| Errand::ThemeSaved));
                }
                event = self.link.events.recv(), if self.pause.is_none() => {
                    let Some(event) = event else { return self.lose_link().map(|()| None) };
                    let is_awaited = is_awaited(&event);
                    self.take_event(event);
                    if !is_awaited {
                        if self.app.session.caught_up {
                            wake = Some(wake.map_or(next_frame, |wake| wake.min(next_frame)));
                        }
                        continue;
                    }
                }
            }
            return Ok(None);
        }
    }

    /// Returns the exit code, if it is one that ends the program.
    fn take_signal(&mut self, signal: Signal) -> Result<Option<u8>, Problem> {
        if signal == Signal::CONT {
            self.terminal.retake().map_err(terminal::lost)?;
            return Ok(None);
        }
        Ok(Some(128 + signal.as_raw() as u8))
    }

    fn lose_link(&mut self) -> Result<(), Problem> {
        let problem = self.last_failure.take().unwrap_or_else(Problem::engine_lost);
        if self.app.connection.host.is_none() {
            return Err(problem);
        }
        self.redial_later(problem);
        Ok(())
    }

    fn redial_later(&mut self, problem: Problem) {
        let pause = self.pause.map_or(REDIAL.0, |last| REDIAL.1.min(2 * last));
        (self.pause, self.app.connection.outage) = (Some(pause), Some(problem.message));
        self.errands.spawn(tokio::time::sleep(pause).map(|()| Errand::Redial));
    }

    fn reload_theme(&mut self) {
        let loaded = self.themes.load();
        self.take_theme(loaded);
    }

    /// One that does not load leaves the last in its place.
    fn take_theme(&mut self, theme: Result<Theme, Problem>) {
        match theme {
            Ok(theme) => self.app.theme = theme,
            Err(problem) => self.app.warn(theme::warning(&problem)),
        }
    }

    fn take_event(&mut self, event: Event) {
        self.last_failure =
            if let Event::Failed(problem) = &event { Some(problem.clone()) } else { None };
        self.app.on_event(event);
    }

    fn take_errand(&mut self, errand: Errand) {
        match errand {
            Errand::Copied(outcome) => self.app.tell(outcome),
            Errand::Pasted(Err(why)) => self.app.tell(why),
            Errand::Pasted(Ok(bytes)) => self
                .app
                .attach(Upload::new(&format!("pasted-{:04x}.png", fastrand::u16(..)), &bytes)),
            Errand::ThemeSaved => self.reload_theme(),
            Errand::Redial => {
                let link = (self.open)(Target::Earlier(self.app.session.info.id.clone()));
                self.errands.spawn(greet(link).map(Errand::Opened));
            }
            Errand::Opened(Err(problem)) if self.pause.is_some() => self.redial_later(problem),
            Errand::Opened(Err(problem)) => self.app.on_event(Event::Failed(problem)),
            Errand::Opened(Ok((link, info))) => {
                (self.link, self.pause) = (link, None);
                self.app.on_event(Event::Opened(*info));
            }
        }
    }
}

/// A stream can wait for the next frame. The answer to a key cannot, and nor can the start.
fn is_awaited(event: &Event) -> bool {
    matches!(
        event,
        Event::CaughtUp
            | Event::Diff { .. }
            | Event::Changes { .. }
            | Event::FilesChanged
            | Event::Closed
    )
}

async fn sleep_until(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => std::future::pending().await,
    }
}
