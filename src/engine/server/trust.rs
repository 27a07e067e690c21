//! Asks the user to trust a project's settings, and the hooks that commands have written.

use crate::config::{self, Config};
use crate::engine::blocking::blocking;
use crate::engine::services::{Prompts, UserDir};
use crate::protocol::{Answer, Event, Problem, Question};

/// Shows the user what is not trusted yet. They trust the very text that they were shown.
pub async fn review(user_dir: &UserDir, prompts: &Prompts, config: &Config) -> Result<(), Problem> {
    let (home, root, log) = (user_dir.home(), user_dir.workspace().root(), user_dir.log().main());
    let pending = config::trust::pending(home, root, config.imports())?;
    let (planted, changes_before) = find_untrusted(user_dir).await?;
    if pending.is_empty() && planted.is_empty() {
        return log.notify("There are no untrusted settings or hooks here.");
    }
    let files = pending.iter().map(|(file, text)| (file.name().to_owned(), text.clone()));
    let notes = pending.iter().flat_map(|(file, text)| file.variable_notes(config, root, text));
    let question = Question::Trust { files: files.collect(), planted, notes: notes.collect() };
    if prompts.ask(log.id(), question).await != Some(Answer::Yes) {
        return Ok(());
    } else if find_untrusted(user_dir).await?.1 != changes_before {
        return log
            .notify("A command changed more while you were reading, so nothing was trusted.");
    }
    crate::workspace::trust_planted(home, root)?;
    pending.iter().try_for_each(|(file, text)| file.accept(home, root, text))?;
    if !pending.is_empty() {
        log.session().bus().broadcast(&Event::SettingsChanged);
    }
    Ok(())
}

/// The hooks and settings that commands have written, and how often this session has found such a write.
async fn find_untrusted(user_dir: &UserDir) -> Result<(Vec<String>, usize), Problem> {
    user_dir.dir().report_tampering(&user_dir.log().main()).await?;
    let workspace = user_dir.workspace().clone();
    Ok(blocking(move || {
        let count = workspace.boundary().tamper_count();
        (workspace.untrusted_controls(), count)
    })
    .await)
}
