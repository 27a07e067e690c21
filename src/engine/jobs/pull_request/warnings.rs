//! What a person has to weigh before a push. With nobody looking, each warning is a refusal.

use std::collections::BTreeSet;

use super::inert;
use super::occasion::Occasion;
use super::route::Route;
use super::work::{Work, about_files};
use crate::engine::blocking::blocking;
use crate::engine::checks::may_change;
use crate::engine::halt::Halt;
use crate::engine::jobs::services::Services;
use crate::engine::services::{Executor, UserGit};
use crate::plan::Pattern;
use crate::protocol::{Problem, PublishStep, Status};
use crate::text;
use crate::workspace::{Repository, project};

pub async fn find(
    services: &Services,
    exec: &Executor,
    git: &UserGit,
    (route, work, step): (&Route, &Work, PublishStep),
    occasion: Occasion,
) -> Result<Vec<String>, Halt> {
    let workspace = exec.users_folder().workspace();
    let changes = work.parts.iter().flat_map(|part| &part.changes);
    let mut paths = BTreeSet::from_iter(changes.map(|it| workspace.path_in_project(&it.path)));
    let mut warnings = Vec::from_iter(about_verdict(exec, step));
    warnings.extend(work.warnings.iter().cloned());
    match route.unpushed().next() {
        Some(first) if work.has_moved_refs() => {
            let start = format!("{}^", first.id);
            warnings
                .extend(about_agents_commits(services, exec, git, route, &start, &mut paths).await?)
        }
        _ => warnings.extend(about_users_commits(route, occasion)),
    }
    let ended = route.found.as_ref().filter(|it| !it.state.is_open());
    let ended = ended.filter(|found| route.earlier.iter().any(|it| it.id == found.head_commit));
    warnings.extend(ended.map(|it| {
        format!("The commits of pull request {}, which is over, would go along again.", it.number)
    }));

    let allowed = Vec::from_iter(
        may_change(exec).iter().map(|glob| Pattern::new(&workspace.path_in_project(glob))),
    );
    let of_ci = paths
        .into_iter()
        .filter(|path| project::is_ci(path) && !allowed.iter().any(|it| it.covers(path)));
    let of_lfs = work.touched.iter().filter(|path| text::file_name(path) == ".lfsconfig");
    warnings.extend(about_files(&[
        ("The agent has changed what CI runs, with the repository's secrets", of_ci.collect()),
        ("The agent has changed where Git LFS uploads to", of_lfs.cloned().collect()),
        ("The value of one of your secrets is in", with_secrets(exec, work).await),
    ]));
    if occasion != Occasion::Seen {
        warnings.extend(about_filters(exec, git).await);
    }
    let mut known = BTreeSet::new();
    warnings.retain(|warning| known.insert(warning.clone()));
    Ok(warnings)
}

/// Git runs a filter outside the sandbox, where one such as `python -m strip` takes the project's code.
pub async fn about_filters(exec: &Executor, git: &UserGit) -> Vec<String> {
    let top = exec.users_folder().workspace().project().to_owned();
    let mut in_use = Vec::new();
    for name in blocking(move || Repository::at(&top).config().filters()).await {
        let files = format!(":(top,attr:filter={name})");
        let listed = git
            .run(&["ls-files", "--cached", "--others", "--exclude-standard", "--", &files])
            .await;
        in_use.extend((!listed.is_ok_and(|files| files.is_empty())).then_some(name));
    }
    about_files(&[(
        "Git would run these filters outside the sandbox, on work that nobody has read",
        in_use,
    )])
}

pub fn refusal(warnings: &[String], hint: String) -> Problem {
    Problem::state(
        format!("nothing was pushed. {}", warnings.join(" ").trim_end_matches('.')),
        hint,
    )
}

/// Work that is only unverified may be opened as a draft, but not slipped into an open pull request.
fn about_verdict(exec: &Executor, step: PublishStep) -> Option<String> {
    let end = exec.log().state(|state| state.verdict.clone())?;
    let is_in_doubt = match end.status {
        Status::Unverified => end.is_unproven() && matches!(step, PublishStep::Comment(_)),
        status => !status.has_passed_checks(),
    };
    is_in_doubt
        .then(|| format!("The work is not verified: {}.", end.status.with_reason(&end.reason)))
}

/// Who asks for a pull request of their own branch means its commits too. Nobody has asked for these.
fn about_users_commits(route: &Route, occasion: Occasion) -> Vec<String> {
    let strays =
        route.unpushed().filter(|it| it.is_from_shared_branch || occasion == Occasion::Review);
    let subjects = strays.map(|commit| text::quote(&commit.subject)).collect();
    about_files(&[("Commits of yours that are not pushed yet would go along", subjects)])
}

/// The agent may have made any commit after `start`, so each has to pass as its work would. Adds their `paths`.
async fn about_agents_commits(
    services: &Services,
    exec: &Executor,
    git: &UserGit,
    route: &Route,
    start: &str,
    paths: &mut BTreeSet<String>,
) -> Result<Vec<String>, Halt> {
    let ids = Vec::from_iter(route.unpushed().map(|commit| commit.id.as_str()));
    let show = async |flags: &[&str]| {
        let plain = [
            "show",
            "--no-show-signature",
            "--no-ext-diff",
            "--no-textconv",
            "--no-renames",
            "--no-relative",
        ];
        git.run(&[&plain, flags, &ids].concat()).await
    };
    let listed = show(&["--format=", "--name-only", "-z"]).await?;
    let committed =
        BTreeSet::from_iter(listed.split('\0').filter(|it| !it.is_empty()).map(str::to_owned));
    let whole = Work::find(services, exec, Some(start)).await?;
    let own = whole.own_paths(exec.users_folder().workspace());
    let foreign = committed.difference(&own).cloned().collect();
    paths.extend(committed);

    let mut warnings = about_files(&[(
        "Commits that are not pushed yet hold changes that are not the agent's",
        foreign,
    )]);
    warnings.extend(whole.warnings);
    if inert::skips_ci(&show(&["--no-patch", "--format=%B"]).await?) {
        warnings.push("A commit's message would keep CI from running.".into());
    }
    let patches = show(&["--format=%B", "--text", "--unified=0"]).await?;
    if services.log.masks().current().text(&patches) != patches {
        warnings.push("The value of one of your secrets is in a commit.".into());
    }
    Ok(warnings)
}

async fn with_secrets(exec: &Executor, work: &Work) -> Vec<String> {
    let (store, masks) = (exec.tracker().store().clone(), exec.log().session().masks().current());
    let changes = Vec::from_iter(work.parts.iter().flat_map(|part| part.changes.clone()));
    blocking(move || {
        let has_secret = |node: &Option<_>| {
            let content = node.as_ref().and_then(|node| store.content(node).ok()?);
            content.is_some_and(|bytes| masks.bytes(&bytes) != bytes)
        };
        let leaking = changes.into_iter().filter(|it| has_secret(&it.new) && !has_secret(&it.old));
        leaking.map(|it| it.path).collect()
    })
    .await
}
