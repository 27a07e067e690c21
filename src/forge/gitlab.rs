//! GitLab's REST API, where a pull request is a merge request.

use std::convert::identity;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::Api;
use super::{Author, CiJob, Forge, Found, NewPullRequest, ReviewComment, encoded, place};
use crate::protocol::{Ci, Problem, PullRequestState};

/// The lowest role that may push.
const DEVELOPER: u32 = 30;

pub struct GitLab {
    api: Api,
    path: String,
    /// The project with the branch, in which its pipelines run.
    source: String,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    state: String,
    #[serde(default)]
    draft: bool,
    source_project_id: Option<u64>,
    target_branch: String,
    sha: Option<String>,
    diff_refs: Option<DiffRefs>,
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct DiffRefs {
    base_sha: Option<String>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    sha: String,
    #[serde(rename = "ref")]
    reference: String,
    status: String,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    status: String,
    #[serde(default)]
    allow_failure: bool,
    failure_reason: Option<String>,
}

#[derive(Deserialize)]
struct Discussion {
    id: String,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: String,
    author: User,
    #[serde(default)]
    system: bool,
    resolved: Option<bool>,
    position: Option<Position>,
}

#[derive(Deserialize)]
struct User {
    id: u64,
    username: String,
}

#[derive(Deserialize)]
struct Position {
    new_path: Option<String>,
    new_line: Option<u64>,
}

#[derive(Deserialize)]
struct Member {
    access_level: u32,
}

#[derive(Deserialize)]
struct Identified {
    id: u64,
}

impl GitLab {
    pub fn new(api: Api, path: String, source: String) -> Self {
        let [path, source] = [path, source].map(|path| format!("projects/{}", encoded(&path)));
        Self { api, path, source }
    }

    fn merge_request(&self, number: u64) -> String {
        format!("{}/merge_requests/{number}", self.path)
    }

    async fn id_of(&self, project: &str) -> Result<u64, Problem> {
        Ok(self.api.get::<Identified>(project).await?.id)
    }
}

#[async_trait]
impl Forge for GitLab {
    async fn find(&self, branch: &str) -> Result<Option<Found>, Problem> {
        let query = format!("{}/merge_requests?source_branch={}", self.path, encoded(branch));
        let all: Vec<MergeRequest> = self.api.get(&query).await?;
        // A stranger's fork may have a branch of the same name.
        let source = self.id_of(&self.source).await?;
        let own = all.into_iter().filter(|it| it.source_project_id == Some(source));
        Ok(own.max_by_key(|it| (it.state == "opened", it.iid)).map(Found::from))
    }

    async fn get(&self, number: u64) -> Result<Found, Problem> {
        self.api.get::<MergeRequest>(&self.merge_request(number)).await.map(Found::from)
    }

    async fn open(&self, new: &NewPullRequest<'_>) -> Result<(u64, String), Problem> {
        let title = format!("{}{}", if new.is_draft { "Draft: " } else { "" }, new.title);
        let fields = [
            ("source_branch", new.branch),
            ("target_branch", new.base),
            ("target_project_id", &self.id_of(&self.path).await?.to_string()),
            ("title", &title),
            ("description", new.description),
        ];
        let path = format!("{}/merge_requests", self.source);
        let opened: MergeRequest = self.api.post(&path, &fields).await?;
        Ok((opened.iid, opened.web_url))
    }

    async fn ci_jobs(&self, pull_request: &Found) -> Result<Vec<CiJob>, Problem> {
        let request: MergeRequest = self.api.get(&self.merge_request(pull_request.number)).await?;
        // A pipeline on the merged result has a commit of its own.
        let is_current =
            |it: &Pipeline| it.sha == pull_request.head_commit || it.reference.ends_with("/merge");
        let Some(pipeline) = request.head_pipeline.filter(is_current) else {
            return Ok(Vec::new());
        };
        let path = format!("{}/pipelines/{}/jobs", self.source, pipeline.id);
        let jobs: Vec<Job> = self.api.list(&path, identity).await?;
        let failed = jobs.into_iter().filter(|job| job.status == "failed" && !job.allow_failure);
        let mut jobs = Vec::from_iter(failed.map(|job| CiJob {
            name: job.name,
            outcome: Ci::Failed,
            summary: job.failure_reason.unwrap_or_default(),
            log: Some(job.id),
        }));
        if jobs.is_empty() {
            let outcome = match &*pipeline.status {
                "success" => Ci::Passed,
                "failed" => Ci::Failed,
                _ => Ci::Pending,
            };
            jobs.push(CiJob {
                name: "pipeline".into(),
                outcome,
                summary: String::new(),
                log: None,
            });
        }
        Ok(jobs)
    }

    async fn log(&self, job: u64) -> Result<String, Problem> {
        self.api.text(&format!("{}/jobs/{job}/trace", self.source), &[]).await
    }

    async fn comments(&self, number: u64) -> Result<Vec<ReviewComment>, Problem> {
        let path = format!("{}/discussions", self.merge_request(number));
        let discussions: Vec<Discussion> = self.api.list(&path, identity).await?;
        let of_discussion = |Discussion { id: thread, notes }| {
            let open = notes.into_iter().filter(|note| !note.system && note.resolved != Some(true));
            open.map(move |note| ReviewComment {
                id: format!("note {}", note.id),
                author: Author { name: note.author.username, id: note.author.id },
                body: note.body,
                place: note.position.and_then(|it| place(it.new_path, it.new_line)),
                thread: Some(encoded(&thread)),
            })
        };
        Ok(discussions.into_iter().flat_map(of_discussion).collect())
    }

    async fn may_write(&self, author: &Author) -> Result<bool, Problem> {
        let path = format!("{}/members/all/{}", self.path, author.id);
        Ok(self.api.look_up::<Member>(&path).await?.is_some_and(|it| it.access_level >= DEVELOPER))
    }

    async fn comment(&self, number: u64, thread: Option<&str>, body: &str) -> Result<(), Problem> {
        let within = thread.map(|thread| format!("/discussions/{thread}")).unwrap_or_default();
        let path = format!("{}{within}/notes", self.merge_request(number));
        self.api.post::<IgnoredAny>(&path, &[("body", body)]).await.map(drop)
    }
}

impl From<MergeRequest> for Found {
    fn from(request: MergeRequest) -> Self {
        let state = match (&*request.state, request.draft) {
            ("merged", _) => PullRequestState::Merged,
            ("closed", _) => PullRequestState::Closed,
            (_, true) => PullRequestState::Draft,
            (_, false) => PullRequestState::Open,
        };
        Self {
            number: request.iid,
            url: request.web_url,
            state,
            base: request.target_branch,
            base_commit: request.diff_refs.and_then(|refs| refs.base_sha),
            head_commit: request.sha.unwrap_or_default(),
        }
    }
}
