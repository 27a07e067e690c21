//! GitHub and GitLab, reached through the user's own `gh` or `glab`, so that Reins holds no token.
//!
//! All that comes back is outside text. Nothing here decides what starts work.

mod api;
mod github;
mod gitlab;
mod project;
mod runner;

use async_trait::async_trait;

use self::api::Api;
use self::github::GitHub;
use self::gitlab::GitLab;
use self::project::Kind;
pub use self::project::Project;
pub use self::runner::Runner;
use crate::protocol::{Ci, Problem, PullRequestState};

/// A pull request as its forge has it now.
pub struct Found {
    pub number: u64,
    pub url: String,
    pub state: PullRequestState,
    pub base: String,
    pub base_commit: Option<String>,
    pub head_commit: String,
}

pub struct NewPullRequest<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub description: &'a str,
    pub is_draft: bool,
}

pub struct CiJob {
    pub name: String,
    pub outcome: Ci,
    /// What the forge says of the job, beside its log.
    pub summary: String,
    /// `None` for a job of another service, whose log the forge does not have.
    pub log: Option<u64>,
}

#[derive(Clone)]
pub struct ReviewComment {
    /// Unique among all kinds of comments.
    pub id: String,
    pub author: Author,
    pub body: String,
    /// The file and the line that it is on.
    pub place: Option<String>,
    /// The thread that an answer belongs in.
    pub thread: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Author {
    pub name: String,
    pub id: u64,
}

#[async_trait]
pub trait Forge: Send + Sync {
    /// The branch's latest pull request, in any state.
    async fn find(&self, branch: &str) -> Result<Option<Found>, Problem>;
    async fn get(&self, number: u64) -> Result<Found, Problem>;
    /// Returns the number and the address.
    async fn open(&self, new: &NewPullRequest<'_>) -> Result<(u64, String), Problem>;
    async fn ci_jobs(&self, pull_request: &Found) -> Result<Vec<CiJob>, Problem>;
    async fn log(&self, job: u64) -> Result<String, Problem>;
    /// The comments that may ask for something, without approvals.
    async fn comments(&self, number: u64) -> Result<Vec<ReviewComment>, Problem>;
    async fn may_write(&self, author: &Author) -> Result<bool, Problem>;
    async fn comment(&self, number: u64, thread: Option<&str>, body: &str) -> Result<(), Problem>;
}

/// The forge of `project`, for branches in `source`, which differs for a fork. `None` if the
/// forge is unknown, or its program is not installed.
pub async fn connect(
    runner: &Runner,
    project: &Project,
    source: &Project,
) -> Option<Box<dyn Forge>> {
    let program = project.kind.program()?;
    runner.has(program).await.then_some(())?;
    let api = Api::new(runner.clone(), program, project.host.clone());
    let (path, source) = (project.path.clone(), source.path.clone());
    Some(match project.kind {
        Kind::GitLab => Box::new(GitLab::new(api, path, source)),
        _ => Box::new(GitHub::new(api, path, source)),
    })
}

fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn place(path: Option<String>, line: Option<u64>) -> Option<String> {
    path.map(|path| line.map_or(path.clone(), |line| format!("{path}:{line}")))
}
