//! Does what the workbench has asked for outside itself. Only the user's editor is waited for.

use std::io;
use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use rustix::process::Signal;

use super::{Errand, Workbench, greet};
use crate::picture;
use crate::protocol::{Answer, Command, Link, Problem, Target, Upload};
use crate::tui::app::{Effect, Subject};
use crate::tui::system::{clipboard, external_editor, terminal};

impl<Open: Fn(Target) -> Result<Link, Problem>> Workbench<Open> {
    /// Returns whether to go on.
    pub(super) async fn carry_out(&mut self, effects: Vec<Effect>) -> io::Result<bool> {
        for effect in effects {
            match effect {
                Effect::Send(command) => self.link.send(command),
                Effect::Open(_) if self.pause.is_some() => self.app.tell("There is no connection."),
                Effect::Open(target) => self.go_to(target),
                Effect::Copy(text) => {
                    self.errands
                        .spawn(clipboard::copy(text, self.environment.clone()).map(Errand::Copied));
                }
                Effect::PasteImage => {
                    self.errands
                        .spawn(clipboard::image(self.environment.clone()).map(Errand::Pasted));
                }
                Effect::DropImages { text, paths } => self.drop_images(&text, &paths),
                Effect::Edit { name, text, subject } => self.edit(&name, &text, subject).await?,
                Effect::Visit { path, line } => self.visit(&path, line).await?,
                Effect::CaptureMouse(on) => self.terminal.capture_mouse(on)?,
                Effect::Alert(words) => terminal::alert(&words)?,
                Effect::Redraw => self.terminal.retake()?,
                Effect::Suspend => self.terminal.suspend()?,
                Effect::SetTheme(None) => self.app.offer_themes(&self.themes.names()),
                Effect::SetTheme(Some(name)) => {
                    let theme = self.themes.switch_to(&name);
                    self.take_theme(theme);
                    if self.themes.wants_background() {
                        terminal::ask_for_background()?;
                    }
                }
                Effect::Leave => return Ok(false),
            }
        }
        Ok(true)
    }

    fn go_to(&mut self, target: Target) {
        let is_new = matches!(target, Target::New { .. });
        let model = self.app.session.chosen_model.clone().filter(|_| is_new);
        let link = (self.open)(target);
        if let (Ok(link), Some(name)) = (&link, model) {
            link.send(Command::SetModel { name });
        }
        self.errands.spawn(greet(link).map(Errand::Opened));
    }

    /// At once, so that an Enter right behind the paste sends the images too.
    fn drop_images(&mut self, pasted: &str, paths: &[PathBuf]) {
        let load = |path: &PathBuf| Some(Upload::new(path.to_str()?, &picture::load(path).ok()?));
        match paths.iter().map(load).collect::<Option<Vec<_>>>() {
            Some(images) => images.into_iter().for_each(|image| self.app.attach(image)),
            None => self.app.composer.insert(pasted),
        }
    }

    async fn visit(&mut self, path: &Path, line: usize) -> io::Result<()> {
        self.lend_terminal().await;
        if let Err(error) = external_editor::visit(path, line, &self.environment).await {
            self.app.tell(format!("{error}. Check $EDITOR."));
        }
        self.take_terminal_back()
    }

    async fn edit(&mut self, name: &str, text: &str, subject: Subject) -> io::Result<()> {
        self.lend_terminal().await;
        let edited = external_editor::edit(name, text, &self.environment).await;
        match (edited, subject) {
            (Err(error), _) => self.app.tell(format!("Nothing changed: {error}. Check $EDITOR.")),
            (Ok(draft), Subject::Plan) => {
                let reaction = self.app.session.plan.take_edit(draft);
                self.app.react(reaction);
            }
            (Ok(draft), Subject::Notes) => self.app.save_notes(&draft),
            (Ok(draft), Subject::Draft) => self.app.composer.set(draft.trim_end().to_owned()),
            (Ok(draft), Subject::File(_)) if draft == text => {
                self.app.tell("Nothing changed, so it still waits for you.")
            }
            (Ok(draft), Subject::File(id)) => self.app.answer(id, Answer::Text(draft)),
        }
        self.take_terminal_back()
    }

    async fn lend_terminal(&mut self) {
        self.keyboard.pause().await;
        terminal::give_back();
    }

    fn take_terminal_back(&mut self) -> io::Result<()> {
        // A Ctrl+C in the meantime was meant for the editor.
        self.signals.forget(Signal::INT);
        self.terminal.retake()
    }
}
