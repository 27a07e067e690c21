//! Runs the app's effects. The only one that blocks the main loop is the user's editor.

use std::io;
use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use rustix::process::Signal;

use super::background::Farewell;
use super::{JobResult, Workbench, greet};
use crate::picture;
use crate::protocol::{
    AgentId, Command, Lifetime, Link, Problem, SessionCommand, SessionTarget, Upload,
};
use crate::tui::app::{EditTarget, Effect, Opening};
use crate::tui::system::{external_editor, terminal};

impl<Open: Fn(SessionTarget) -> Result<Link, Problem>> Workbench<Open> {
    /// Returns false if the workbench should exit.
    pub(super) async fn run_effects(&mut self, effects: Vec<Effect>) -> io::Result<bool> {
        for effect in effects {
            match effect {
                Effect::Send(command) => self.link.send(command),
                Effect::OpenSession(_) if self.reconnect_delay.is_some() => {
                    self.app.toast("There is no connection.")
                }
                Effect::OpenSession(opening) => self.open_session(opening),
                Effect::Manage(id, command) => self.manage(id, command),
                Effect::Copy(text) => {
                    _ = self.jobs.spawn(self.clipboard.clone().copy(text).map(JobResult::Copied))
                }
                Effect::PasteImage => {
                    _ = self.jobs.spawn(self.clipboard.clone().image().map(JobResult::Pasted))
                }
                Effect::DropImages { text, paths } => self.drop_images(&text, &paths),
                Effect::Edit { name, text, target } => self.edit(&name, &text, target).await?,
                Effect::OpenFile { path, line } => self.open_file(&path, line).await?,
                Effect::CaptureMouse(on) => self.terminal.capture_mouse(on)?,
                Effect::Alert(text) => terminal::alert(&text)?,
                Effect::Redraw => self.terminal.reinitialize()?,
                Effect::Suspend => self.terminal.suspend()?,
                Effect::ListThemes => self.app.list_themes(&self.themes.names()),
                Effect::SetTheme(name) => {
                    let theme = self.themes.switch_to(&name);
                    self.set_theme(theme);
                    if self.themes.wants_background() {
                        terminal::ask_for_background()?;
                    }
                }
                Effect::Detach => {
                    self.farewell = Farewell::Detach;
                    return Ok(false);
                }
                Effect::Exit => return Ok(false),
            }
        }
        Ok(true)
    }

    pub(super) fn open_session(
        &mut self,
        Opening { target, commands, prompt, is_in_background }: Opening,
    ) {
        let link = (self.open)(target);
        if let Ok(link) = &link {
            let message = prompt.clone().map(|text| Command::from_message(AgentId::main(), text));
            commands.into_iter().chain(message).for_each(|command| link.send(command));
            // The work goes on even if the workbench ends before the session has opened.
            if is_in_background {
                link.send(Command::KeepAlive(Lifetime::Working));
            }
        }
        self.jobs.spawn(greet(link).map(move |greeted| match greeted {
            Ok((link, info)) if is_in_background => JobResult::Started(link, info),
            Ok((link, info)) => JobResult::Opened(link, info),
            Err(problem) => JobResult::NotOpened(problem, prompt),
        }));
    }

    /// The answer comes once the session is left, so that it can be opened again at once.
    fn manage(&mut self, id: String, command: SessionCommand) {
        let link = (self.open)(SessionTarget::Managed(id.clone()));
        let is_stop = command == SessionCommand::Stop;
        let outcome = async move {
            let (mut link, _) = greet(link).await?;
            let outcome = link.manage(command).await;
            link.leave().await;
            outcome
        };
        self.jobs.spawn(outcome.map(move |outcome| JobResult::Managed { id, is_stop, outcome }));
    }

    /// Reads the files at once, so that an Enter right after the paste sends the images too.
    fn drop_images(&mut self, pasted: &str, paths: &[PathBuf]) {
        let load = |path: &PathBuf| Some(Upload::new(path.to_str()?, &picture::load(path).ok()?));
        match paths.iter().map(load).collect::<Option<Vec<_>>>() {
            Some(images) => images.into_iter().for_each(|image| self.app.attach(image)),
            None => self.app.insert_text(pasted),
        }
    }

    async fn open_file(&mut self, path: &Path, line: usize) -> io::Result<()> {
        self.lend_terminal().await;
        if let Err(error) = external_editor::open_file(path, line, &self.environment).await {
            self.app.toast(format!("{error}. Check $EDITOR."));
        }
        self.take_terminal_back()
    }

    async fn edit(&mut self, name: &str, text: &str, target: EditTarget) -> io::Result<()> {
        self.lend_terminal().await;
        let edited = external_editor::edit(name, text, &self.environment).await;
        match edited {
            Ok(edited) => self.app.on_edited(target, text, edited),
            Err(error) => self.app.toast(format!("Nothing changed: {error}. Check $EDITOR.")),
        }
        self.take_terminal_back()
    }

    async fn lend_terminal(&mut self) {
        self.keyboard.pause().await;
        terminal::restore();
    }

    fn take_terminal_back(&mut self) -> io::Result<()> {
        // A Ctrl+C in the meantime was meant for the editor.
        self.signals.forget(Signal::INT);
        self.terminal.reinitialize()
    }
}
