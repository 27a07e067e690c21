//! A task asks for a file that the plan did not give it.

use crate::engine::folder::files::Locate;
use crate::engine::halt::Halt;
use crate::engine::services::Executor;
use crate::plan::{Pattern, Task};
use crate::protocol::{CallOutcome, CallResult, DecidedBy, Record};
use crate::text;
use crate::tools::{AskUser, RequestFiles};

const MAX_FILES: usize = 20;

/// With nobody to ask, a file is granted unless another task has yet to change it.
pub async fn run(
    exec: &Executor,
    RequestFiles { paths, reason }: RequestFiles,
) -> Result<CallResult, Halt> {
    let log = exec.log();
    let is_plain = |path: &String| !path.is_empty() && !Pattern::new(path).is_glob();
    let located = exec.dir().perform(Locate(paths)).await?.into_iter();
    let paths: Option<Vec<_>> = located.map(|it| it.inside.filter(is_plain)).collect();
    let Some(paths) = paths.filter(|paths| (1..=MAX_FILES).contains(&paths.len())) else {
        return Ok(CallResult::failed(format!(
            "Name 1 to {MAX_FILES} files inside the workspace, without globs."
        )));
    };
    let owner = log.session().state(|state| {
        let mut others =
            state.tasks.of_plan().filter(|it| it.spec.agent != *log.id() && it.state.is_open());
        let claims = |task: &Task| {
            task.files.iter().any(|file| {
                paths.iter().any(|path| Pattern::new(&file.path).overlaps(&Pattern::new(path)))
            })
        };
        others.find(|it| claims(&it.spec.task)).map(|it| it.spec.task.id.clone())
    });
    let owned =
        owner.as_ref().map(|id| format!(" Task {id} has yet to change it.")).unwrap_or_default();
    let question = format!(
        "Let {} also change {}?{owned} It says: {}",
        log.id(),
        text::some_of(&paths, MAX_FILES),
        text::fit(&reason, 200)
    );
    let options = vec!["allow".to_owned(), "refuse".to_owned()];
    // Reins recommends refusing if another task has a claim.
    let recommended = usize::from(owner.is_some());
    let (answer, by) =
        match exec.approver().choose(AskUser::choice(question, options, recommended)).await? {
            Ok(chosen) => chosen,
            Err(result) => return Ok(result),
        };
    Ok(match (&*answer, by) {
        ("allow", _) => {
            log.record(Record::FilesAllowed { paths, is_by_user: by == DecidedBy::User })?;
            CallResult::done("allowed", "You may change them.")
        }
        ("refuse", _) | (_, DecidedBy::Default) => CallResult::refused(format!(
            "Refused.{owned} Do without, and say in your report what is needed there."
        )),
        (words, DecidedBy::User) => CallResult::new(
            CallOutcome::Failed,
            "not granted",
            format!("Not granted. The user says: {words}"),
        ),
    })
}
