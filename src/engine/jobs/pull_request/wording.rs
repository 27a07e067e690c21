//! Has the model write the branch's name, the commits' messages, the title and a summary. It gets one
//! try, and what it leaves out is made from the user's request.

use super::inert;
use super::route::Route;
use super::work::Work;
use crate::diff;
use crate::engine::agent::{Purpose, Query};
use crate::engine::blocking::blocking;
use crate::engine::gates::readable_diffs;
use crate::engine::halt::Halt;
use crate::engine::jobs::services::Services;
use crate::engine::services::{Executor, UserGit};
use crate::protocol::{Entry, Message, PublishStep, Record, SubagentSpec, Wording, live_branch};
use crate::text;

const STYLE_COMMITS: &str = "-15";
const MAX_DIFF_BYTES: usize = 24_000;
const MAX_PART_BYTES: usize = 4_000;
const MAX_SUMMARY_BYTES: usize = 15_000;
const SUBJECT_COLUMNS: usize = 72;
const TEMPLATES: [&str; 5] = [
    ".github/pull_request_template.md",
    ".github/PULL_REQUEST_TEMPLATE.md",
    "docs/pull_request_template.md",
    "pull_request_template.md",
    ".gitlab/merge_request_templates/Default.md",
];
const TASK: &str = "Write the words for a pull request of the work below, and call no tool. Write the commits' \
    messages and the title in the style of this repository's latest commits, and follow its instructions. In the \
    description, tell a reviewer in a few sentences what changes and why. Say nothing of tests or checks there: Reins \
    adds what it has run. Reply with exactly these headings, each followed by your text in place of the draft:";

/// The description of the result is only the summary.
pub async fn write(
    services: &Services,
    exec: &Executor,
    git: &UserGit,
    (route, work, step): (&Route, &Work, PublishStep),
) -> Result<Wording, Halt> {
    let requests = requests(exec);
    let mut wording = plain(exec, route, work, &requests);
    let form = wording.to_text(route.is_new_branch, step == PublishStep::Open);
    let prompt = format!(
        "{TASK}\n\n{form}{}",
        material(services, exec, git, (route, work), &requests).await
    );
    // The system prompt has the repository's instructions, and the provider has it cached.
    let system =
        exec.log().state(|it| it.messages.first().filter(|_| it.has_system_prompt()).cloned());
    let messages = Vec::from_iter(
        system.into_iter().chain([Message::User(services.log.masks().current().text(&prompt))]),
    );
    let model = services.agent(&SubagentSpec::default(), exec, None)?.into_model();
    let query = Query {
        model: Some(model.selector().current()),
        ..Query::new(Purpose::SideQuestion, messages)
    };
    exec.log().set_waiting("writing the commit messages and the description");
    let failure = match model.complete(query, &mut model.failover()).await {
        Ok(Ok(reply)) => {
            if !wording.update(&reply.text) {
                wording.description.clone_from(&reply.text);
            }
            exec.log().record(Record::Summary(reply))?;
            None
        }
        Err(Halt::Interrupted) => return Err(Halt::Interrupted),
        Err(Halt::Limit(why)) => Some(why),
        Ok(Err(fault)) => Some(fault.problem.message),
        Err(Halt::Error(problem) | Halt::Held(problem)) => Some(problem.message),
    };
    if let Some(why) = failure {
        exec.log().notify(format!("The messages are made without the model: {why}."))?;
    }
    for message in wording.commits.iter_mut().chain([&mut wording.title]) {
        *message = inert::message(&text::clip(message, MAX_PART_BYTES));
    }
    wording.description = text::clip(&wording.description, MAX_SUMMARY_BYTES);
    Ok(wording)
}

/// The user's messages since the work was last described.
fn requests(exec: &Executor) -> Vec<String> {
    let session = exec.log().session();
    let since = session.state(|state| state.published.described_until);
    let request = |entry: &Entry| match &entry.record {
        Record::Prompt { text, .. } if entry.agent.is_main() && entry.id > since => {
            Some(text::clip(text, MAX_PART_BYTES))
        }
        _ => None,
    };
    session.bus().history(|all| live_branch(all).filter_map(request).collect())
}

fn plain(exec: &Executor, route: &Route, work: &Work, requests: &[String]) -> Wording {
    let paths = Vec::from_iter(work.changes.iter().map(|it| it.path.clone()));
    let goal = exec.log().state(|state| state.plan.goal_of(&paths));
    let of_commit = route.earlier.last().filter(|_| work.is_empty()).map(|it| it.subject.clone());
    let title = goal.or(of_commit).or(requests.first().cloned());
    let title = title.unwrap_or_else(|| format!("Change {}", text::some_of(&paths, 3)));
    let title = text::capitalized(&text::fit(title.trim(), SUBJECT_COLUMNS));
    let words = Vec::from_iter(title.split_whitespace().take(4));
    Wording {
        branch: words.join("-").to_lowercase().replace('/', "-"),
        commits: work.parts.iter().map(|part| part.task.clone().unwrap_or(title.clone())).collect(),
        title,
        description: String::new(),
    }
}

/// All that the model is shown of the repository and of the work.
async fn material(
    services: &Services,
    exec: &Executor,
    git: &UserGit,
    (route, work): (&Route, &Work),
    requests: &[String],
) -> String {
    let style = [
        "log",
        STYLE_COMMITS,
        "--no-merges",
        "--no-show-signature",
        "--encoding=UTF-8",
        "--format=%B---",
    ];
    let workspace = services.user_dir.workspace().clone();
    let template = blocking(move || {
        let found = TEMPLATES
            .iter()
            .find_map(|it| workspace.load_guidance(&workspace.project().join(it)).ok()?);
        found.map(|bytes| text::decode_lossy(&bytes))
    });
    let earlier = Vec::from_iter(route.earlier.iter().map(|it| it.subject.as_str()));
    let parts = [
        ("The repository's latest commits", git.answer(&style).await.unwrap_or_default()),
        ("Its template for a description. Tick no box in it", template.await.unwrap_or_default()),
        ("What the user asked for", requests.join("\n\n")),
        (
            "What the agent said last",
            exec.log().state(|it| it.last_words().unwrap_or_default().to_owned()),
        ),
        ("Commits that the pull request includes as they are", earlier.join("\n")),
    ];
    let parts = parts.iter().filter(|(_, text)| !text.is_empty());
    let mut material: String = parts
        .map(|(title, text)| format!("# {title}\n{}\n\n", text::clip(text, MAX_PART_BYTES)))
        .collect();
    for (number, part) in (1..).zip(&work.parts) {
        let paths = Vec::from_iter(part.changes.iter().map(|it| it.path.clone()));
        let diffs = readable_diffs(services.user_dir.store(), part.changes.clone()).await;
        let diff = text::clip(&diff::unified_all(&diffs), MAX_DIFF_BYTES / work.parts.len());
        material +=
            &format!("# The changes of commit {number}: {}\n{diff}\n\n", text::some_of(&paths, 30));
    }
    material
}
