//! Decides whether a member's work is taken: by its checks, its files and the linter, then by a
//! reviewer, and last by whether it merges. The member's own word counts for nothing.

use super::hold::MergeTarget;
use super::landing::Landing;
use super::work::Work;
use crate::engine::agent::{Agent, Halt};
use crate::engine::changes::Mark;
use crate::engine::verify::{self, Finding, REPAIR_ROUNDS, Setback};
use crate::plan::Task;
use crate::protocol::{Report, Role, Status, Topic};
use crate::text;

const BACK_TO_BASE: &str = "HEAD no longer descends from refs/reins/base, which holds the user's uncommitted \
    work, so your files would take that away from them. Check that commit out, and make your change on top of it.";
const MOST_NAMED: usize = 20;

/// What has happened in this run of a member that bears on its acceptance and its report.
#[derive(Default)]
pub struct Rounds {
    /// Its worktree has yet to get its first commit, which is made while the model thinks.
    pub is_newly_moved_in: bool,
    refusals: u32,
    conflicts: u32,
    pub(super) reviews: u32,
    pub(super) open_findings: Option<String>,
    /// What the linter finds without the member's work, and from when.
    pub(super) lint_before: Option<(Mark, Vec<String>)>,
    pub(super) landed: Vec<String>,
    pub(super) left_out: Vec<String>,
    /// For work in the user's folder: its start.
    pub(super) began_at: Option<Mark>,
    pub(super) merge_target: MergeTarget,
}

/// One reason not to accept the work.
pub struct Objection {
    /// A few words, for the user.
    pub gist: String,
    /// For the member.
    pub advice: String,
}

/// What the work is sent back for. Conflicts are not of the member's making, so they have rounds of
/// their own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ground {
    Work,
    Conflict,
}

impl Agent {
    /// The verdict, or `None` if the work has gone back to the member.
    pub async fn accept(&mut self) -> Result<Option<(Status, String)>, Halt> {
        if self.role.only_reads() {
            return Ok(Some((Status::Unverified, "it only read".into())));
        }
        self.wait_for_working_mode().await?;
        let task = self.task();
        let footing = self.session.state(|state| state.roll.footing(&self.id)).map(|(it, _)| it);
        let mut objections = Vec::from_iter(
            self.lint(footing.as_ref().map(|it| Mark::Snapshot(it.origin.clone()))).await?,
        );
        let (checks, withheld) = self.checks_of(&task).await?;
        if withheld {
            return Ok(Some((Status::Failed, "one of its checks was not allowed to run".into())));
        }
        let finding = self.examine(&checks).await?;
        objections.extend(on_checks(&finding));
        let verdict = match finding.verdict(&checks, false, true) {
            (status, _) if checks.is_empty() => (status, "it has no check".to_owned()),
            verdict => verdict,
        };
        let Some(footing) = footing else {
            return if objections.is_empty() {
                Ok(Some(verdict))
            } else {
                Ok(self.refuse(objections, Ground::Work)?.verdict())
            };
        };
        let Work { changes, objections: on_files, left_out, .. } =
            self.work_so_far(&footing).await?;
        self.rounds.left_out = left_out;
        objections.extend(on_files);
        if !changes.is_empty() && self.has_left_base_commit().await {
            objections.push(Objection {
                gist: "it has left the user's uncommitted work behind".into(),
                advice: BACK_TO_BASE.into(),
            });
        }
        if !objections.is_empty() {
            return Ok(self.refuse(objections, Ground::Work)?.verdict());
        } else if self.hears_second_opinion(&task, &changes).await? {
            return Ok(None);
        }
        if self.role == Role::Attempt {
            self.jobs.stop_all().await;
            return Ok(Some(verdict));
        }
        match self.land(&footing, changes).await? {
            Landing::Done => Ok(Some(verdict)),
            Landing::Steered => Ok(None),
            Landing::Refused(objection) => {
                Ok(self.refuse(vec![objection], Ground::Conflict)?.verdict())
            }
            Landing::Declined(reason) => Ok(Some((Status::Failed, reason))),
        }
    }

    /// For a plan's lone task, which the main agent does in place, before its checks run: the linter.
    pub async fn lint_in_place(&mut self) -> Result<Option<Setback>, Halt> {
        let origin =
            self.task_in_place().and_then(|_| self.state(|state| state.undertaking.began_at()));
        let Some(objection) = self.lint(origin).await? else { return Ok(None) };
        self.refuse(vec![objection], Ground::Work).map(Some)
    }

    /// And after them, the reviewer. Returns whether findings have gone back to the agent.
    pub async fn review_in_place(&mut self) -> Result<bool, Halt> {
        let Some(task) = self.task_in_place() else { return Ok(false) };
        let origin = self.state(|state| state.undertaking.began_at());
        let changes = self.changes_since(origin).await?.unwrap_or_default();
        if self.hears_second_opinion(&task, &changes).await? {
            return Ok(true);
        }
        let report = Report { findings: self.rounds.open_findings.take(), ..Report::default() };
        report.warnings().into_iter().try_for_each(|warning| self.notify(warning))?;
        Ok(false)
    }

    pub fn task(&self) -> Task {
        let task =
            self.session.state(|state| Some(state.roll.members.get(&self.id)?.member.task.clone()));
        task.unwrap_or_default()
    }

    /// A repair's checks have run already, with whatever permission they needed.
    async fn checks_of(&self, task: &Task) -> Result<(Vec<String>, bool), Halt> {
        let needs_consent = self.session.state(|state| state.roll.withheld_checks.clone());
        let checks = task.checks.iter().filter(|check| !check.trim().is_empty()).cloned();
        let (asked, mut checks): (Vec<_>, Vec<_>) =
            checks.partition(|check| self.role == Role::Task && needs_consent.contains(check));
        let withheld = self.add_consented(asked, &mut checks).await?;
        Ok((checks, withheld))
    }

    fn refuse(&mut self, objections: Vec<Objection>, ground: Ground) -> Result<Setback, Halt> {
        let (gists, advice): (Vec<_>, Vec<_>) =
            objections.into_iter().map(|it| (it.gist, it.advice)).unzip();
        let gist = gists.join("; ");
        if ground == Ground::Work && self.strike(&format!("sent back twice: {gist}"))? {
            self.rounds.refusals = 0;
        }
        let rounds = match ground {
            Ground::Work => &mut self.rounds.refusals,
            Ground::Conflict => &mut self.rounds.conflicts,
        };
        // A loop gives the failure to a fresh context.
        if *rounds == REPAIR_ROUNDS || self.role == Role::Round {
            return Ok(Setback::Final(gist));
        }
        *rounds += 1;
        let text = format!(
            "Your work is not accepted yet.\n\n{}\n\nThis is round {rounds} of {REPAIR_ROUNDS}.",
            advice.join("\n\n")
        );
        self.brief(Topic::Refusal { gist }, text)?;
        Ok(Setback::SentBack)
    }
}

fn on_checks(finding: &Finding) -> Option<Objection> {
    match finding {
        Finding::Passed => None,
        Finding::Failed(failures) => Some(Objection {
            gist: verify::did_not_pass(failures),
            advice: format!(
                "These checks failed:\n{}\nFix the cause; do not weaken the checks or the tests.",
                verify::account(failures)
            ),
        }),
        Finding::Unsettled(paths) => objection(
            paths,
            "still changing",
            "These kept changing while the checks ran. Stop whatever writes them",
        ),
    }
}

/// `None` without any paths.
pub fn objection(paths: &[String], gist: &str, advice: &str) -> Option<Objection> {
    (!paths.is_empty()).then(|| Objection {
        gist: format!("{gist}: {}", text::some_of(paths, 3)),
        advice: format!("{advice}: {}.", text::some_of(paths, MOST_NAMED)),
    })
}
