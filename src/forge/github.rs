//! GitHub's REST API, and `gh pr create`.

use std::convert::identity;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::api::{Api, MAX_PAGES};
use super::{Author, CiJob, Forge, Found, NewPullRequest, ReviewComment, encoded, place};
use crate::protocol::{Ci, Layer, Problem, PullRequestState};

pub struct GitHub {
    api: Api,
    path: String,
    /// The repository with the branch.
    source: String,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    html_url: String,
    state: String,
    #[serde(default)]
    draft: bool,
    merged_at: Option<String>,
    base: Tip,
    head: Tip,
}

#[derive(Deserialize)]
struct Tip {
    #[serde(rename = "ref")]
    branch: String,
    sha: String,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    output: Option<CheckOutput>,
    app: Option<App>,
}

#[derive(Deserialize)]
struct CheckOutput {
    title: Option<String>,
    summary: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct Statuses {
    statuses: Vec<CommitStatus>,
}

#[derive(Deserialize)]
struct CommitStatus {
    context: String,
    state: String,
    description: Option<String>,
}

/// A comment on the pull request, a comment on a line, or a review.
#[derive(Deserialize)]
struct Comment {
    id: u64,
    /// `None` for an account that has been deleted.
    user: Option<User>,
    body: Option<String>,
    state: Option<String>,
    path: Option<String>,
    line: Option<u64>,
    original_line: Option<u64>,
    in_reply_to_id: Option<u64>,
}

#[derive(Deserialize)]
struct User {
    login: String,
    #[serde(default)]
    id: u64,
}

#[derive(Deserialize)]
struct Permission {
    permission: String,
}

impl GitHub {
    pub fn new(api: Api, path: String, source: String) -> Self {
        Self { api, path, source }
    }

    fn at(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.path)
    }

    /// The id of each resolved thread's first comment. Only the GraphQL API knows them.
    async fn resolved_threads(&self, number: u64) -> Result<Vec<String>, Problem> {
        let query = format!(
            "query($owner: String!, $name: String!, $after: String) {{ repository(owner: $owner, name: $name) {{ \
             pullRequest(number: {number}) {{ reviewThreads(first: 100, after: $after) {{ \
             nodes {{ isResolved comments(first: 1) {{ nodes {{ databaseId }} }} }} \
             pageInfo {{ hasNextPage endCursor }} }} }} }} }}"
        );
        let (owner, name) = self.path.split_once('/').unwrap_or_default();
        let (mut resolved, mut after) = (Vec::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let mut fields = vec![("query", query.as_str()), ("owner", owner), ("name", name)];
            fields.extend(after.as_deref().map(|cursor| ("after", cursor)));
            let page: Value = self.api.post("graphql", &fields).await?;
            let threads = &page["data"]["repository"]["pullRequest"]["reviewThreads"];
            let nodes = threads["nodes"].as_array().into_iter().flatten();
            let done = nodes.filter(|it| it["isResolved"] == true);
            resolved.extend(done.map(|it| it["comments"]["nodes"][0]["databaseId"].to_string()));
            if threads["pageInfo"]["hasNextPage"] != true {
                break;
            }
            after = threads["pageInfo"]["endCursor"].as_str().map(str::to_owned);
        }
        Ok(resolved)
    }

    fn with_owner(&self, branch: &str) -> String {
        format!("{}:{branch}", self.source.split('/').next().unwrap_or_default())
    }
}

#[async_trait]
impl Forge for GitHub {
    async fn find(&self, branch: &str) -> Result<Option<Found>, Problem> {
        let query = format!("pulls?state=all&head={}", encoded(&self.with_owner(branch)));
        let pulls: Vec<Pull> = self.api.get(&self.at(&query)).await?;
        Ok(pulls.into_iter().max_by_key(|it| (it.state == "open", it.number)).map(Found::from))
    }

    async fn get(&self, number: u64) -> Result<Found, Problem> {
        self.api.get::<Pull>(&self.at(&format!("pulls/{number}"))).await.map(Found::from)
    }

    async fn open(&self, new: &NewPullRequest<'_>) -> Result<(u64, String), Problem> {
        let repository = format!("{}/{}", self.api.host(), self.path);
        let is_fork = self.source != self.path;
        let head = if is_fork { self.with_owner(new.branch) } else { new.branch.to_owned() };
        let mut arguments = vec!["pr", "create", "--repo", &repository, "--head", &head];
        arguments.extend(["--base", new.base, "--title", new.title, "--body-file", "-"]);
        arguments.extend(new.is_draft.then_some("--draft"));
        let printed = self.api.command(&arguments, new.description).await?;
        let url = printed.lines().last().unwrap_or_default();
        let number = url.rsplit('/').next().and_then(|number| number.parse().ok());
        number.map(|number| (number, url.to_owned())).ok_or_else(|| {
            let hint = "`gh pr list` shows whether it was opened.";
            Problem::new(Layer::Protocol, "gh printed no address of a pull request", hint)
        })
    }

    async fn ci_jobs(&self, pull_request: &Found) -> Result<Vec<CiJob>, Problem> {
        let commit = self.at(&format!("commits/{}", pull_request.head_commit));
        let (runs, statuses) = (format!("{commit}/check-runs"), format!("{commit}/status"));
        let runs = self.api.list(&runs, |page: CheckRuns| page.check_runs).await?;
        let statuses = self.api.list(&statuses, |page: Statuses| page.statuses).await?;
        let statuses = statuses.into_iter().map(|status| CiJob {
            name: status.context,
            outcome: outcome(Some(&status.state)),
            summary: status.description.unwrap_or_default(),
            log: None,
        });
        Ok(runs.into_iter().map(CiJob::from).chain(statuses).collect())
    }

    async fn log(&self, job: u64) -> Result<String, Problem> {
        let path = self.at(&format!("actions/jobs/{job}/logs"));
        // A recent `gh` prints a coloured log only with this flag, which an older one refuses.
        match self.api.text(&path, &["--allow-escape-sequences"]).await {
            Ok(log) => Ok(log),
            Err(_) => self.api.text(&path, &[]).await,
        }
    }

    async fn comments(&self, number: u64) -> Result<Vec<ReviewComment>, Problem> {
        let mut all = Vec::new();
        for (kind, path) in [
            ("review", format!("pulls/{number}/reviews")),
            ("line", format!("pulls/{number}/comments")),
            ("comment", format!("issues/{number}/comments")),
        ] {
            let comments: Vec<Comment> = self.api.list(&self.at(&path), identity).await?;
            all.extend(comments.into_iter().filter_map(|comment| comment.asking(kind)));
        }
        if all.iter().any(|comment| comment.thread.is_some()) {
            let resolved = self.resolved_threads(number).await?;
            all.retain(|comment| comment.thread.as_ref().is_none_or(|it| !resolved.contains(it)));
        }
        Ok(all)
    }

    async fn may_write(&self, author: &Author) -> Result<bool, Problem> {
        // GitHub tells permissions only to those who may write themselves, which a fork's author may not.
        if self.path.split('/').next().is_some_and(|owner| owner.eq_ignore_ascii_case(&author.name))
        {
            return Ok(true);
        }
        let path = self.at(&format!("collaborators/{}/permission", encoded(&author.name)));
        let found: Option<Permission> = self.api.look_up(&path).await?;
        // The roles `maintain` and `triage` are given as `write` and `read`.
        Ok(found.is_some_and(|it| matches!(&*it.permission, "admin" | "write")))
    }

    async fn comment(&self, number: u64, thread: Option<&str>, body: &str) -> Result<(), Problem> {
        let path = match thread {
            Some(thread) => format!("pulls/{number}/comments/{thread}/replies"),
            None => format!("issues/{number}/comments"),
        };
        self.api.post::<IgnoredAny>(&self.at(&path), &[("body", body)]).await.map(drop)
    }
}

impl Comment {
    fn asking(self, kind: &str) -> Option<ReviewComment> {
        let is_settled =
            matches!(self.state.as_deref(), Some("APPROVED" | "DISMISSED" | "PENDING"));
        let User { login: name, id } = self.user.filter(|_| !is_settled)?;
        let first = self.in_reply_to_id.unwrap_or(self.id);
        Some(ReviewComment {
            id: format!("{kind} {}", self.id),
            author: Author { name, id },
            body: self.body?,
            thread: self.path.is_some().then(|| first.to_string()),
            place: place(self.path, self.line.or(self.original_line)),
        })
    }
}

impl From<Pull> for Found {
    fn from(pull: Pull) -> Self {
        let state = match (&*pull.state, pull.merged_at, pull.draft) {
            ("open", _, true) => PullRequestState::Draft,
            ("open", _, false) => PullRequestState::Open,
            (_, Some(_), _) => PullRequestState::Merged,
            (_, None, _) => PullRequestState::Closed,
        };
        Self {
            number: pull.number,
            url: pull.html_url,
            state,
            base: pull.base.branch,
            base_commit: Some(pull.base.sha),
            head_commit: pull.head.sha,
        }
    }
}

impl From<CheckRun> for CiJob {
    fn from(run: CheckRun) -> Self {
        let is_action = run.app.and_then(|app| app.slug).is_some_and(|it| it == "github-actions");
        let words = run.output.into_iter().flat_map(|it| [it.title, it.summary]).flatten();
        Self {
            name: run.name,
            outcome: outcome(run.conclusion.as_deref()),
            summary: words.collect::<Vec<_>>().join("\n"),
            // A job of Actions has the id of its check run.
            log: is_action.then_some(run.id),
        }
    }
}

/// A job that was cancelled, or waits for somebody's approval, says nothing of the work yet.
fn outcome(conclusion: Option<&str>) -> Ci {
    match conclusion {
        Some("success" | "neutral" | "skipped") => Ci::Passed,
        Some("failure" | "error" | "timed_out" | "startup_failure") => Ci::Failed,
        _ => Ci::Pending,
    }
}
