//! Rejects a task's work if the user's linter finds something in it that it did not find before.

use std::collections::HashMap;

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;

use super::subject::task_and_origin;
use crate::engine::agent::Submission;

use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Mark, Worktrees};
use crate::engine::task::{Evidence, Gate, Rejection, RejectionKind, Ruling};
use crate::protocol::{CommandRun, Record};
use crate::text;

const MAX_QUOTED_BYTES: usize = 6_000;

/// Matches a source location, such as `cart.py:8`, `8:30`, `cart.ts(8,30)` or `line 8`.
static LOCATION: LazyLock<Option<RegexMatcher>> =
    LazyLock::new(|| RegexMatcher::new(r"[\w)]:\d+|\(\d+,\d+\)|\bline \d+").ok());

pub struct Lint {
    exec: Executor,
    worktrees: Arc<Worktrees>,
    /// What the linter finds without the work, in the user's folder as it was at that mark.
    before: Option<(Mark, Vec<String>)>,
}

#[async_trait]
impl Gate for Lint {
    async fn judge(&mut self, work: &Submission, _: &mut Evidence) -> Result<Ruling, Halt> {
        let exec = self.exec.clone();
        let Some(command) = &exec.setup().config().lint else { return Ok(Ruling::Pass) };
        let Some((_, origin)) = task_and_origin(exec.tracker(), work).await? else {
            return Ok(Ruling::Pass);
        };
        let start = exec.interrupt().race(exec.tracker().mark()).await??;
        let (run, mut found) = findings(&exec, command).await?;
        // The linter's caches are no part of the task's work.
        let written = exec.tracker().changes_since(start).await?.unwrap_or_default();
        exec.dir().by_products().sift(written, false);
        if !found.is_empty() {
            found = without(found, &self.findings_before(command, origin).await?);
        }
        let ok = found.is_empty();
        let summary = if ok && !run.ok {
            format!("nothing new · {}", run.summary)
        } else {
            run.summary.clone()
        };
        exec.log().record(Record::Check(CommandRun { ok, summary, ..run.clone() }))?;
        let advice = format!(
            "`{command}` did not find these before your work:\n{}\nIts output:\n{}",
            text::clip(&found.join("\n"), MAX_QUOTED_BYTES),
            text::clip(&run.output, MAX_QUOTED_BYTES)
        );
        let rejection =
            Rejection::new(RejectionKind::Flaw, "the linter finds something new", advice);
        Ok(if ok { Ruling::Pass } else { Ruling::Reject(rejection) })
    }
}

impl Lint {
    pub fn new(exec: &Executor, worktrees: &Arc<Worktrees>) -> Self {
        Self { exec: exec.clone(), worktrees: worktrees.clone(), before: None }
    }

    /// Runs the linter in a second worktree, which is made only once the linter has found something.
    async fn findings_before(&mut self, command: &str, origin: Mark) -> Result<Vec<String>, Halt> {
        if let Some((_, found)) = self.before.as_ref().filter(|(mark, _)| *mark == origin) {
            return Ok(found.clone());
        }
        let Some(tree) = self.exec.tracker().tree_at(origin.clone()).await? else {
            return Ok(Vec::new());
        };
        let name = format!("{} before", self.exec.log().id());
        let (exec, _) = self.worktrees.create(&self.exec, name, tree).await?;
        let found = findings(&exec, command).await;
        self.worktrees.discard(exec).await;
        let (_, found) = found?;
        self.before = Some((origin, found.clone()));
        Ok(found)
    }
}

/// The output's lines that name a location. If a failure names none, all of its lines count.
async fn findings(exec: &Executor, command: &str) -> Result<(CommandRun, Vec<String>), Halt> {
    let (run, output) = exec.run_check(command).await?;
    let has_location =
        |line: &&str| LOCATION.as_ref().is_some_and(|it| it.is_match(line.as_bytes()) == Ok(true));
    let mut found: Vec<_> = output.lines().filter(has_location).map(str::to_owned).collect();
    if found.is_empty() && !run.ok {
        found.extend(output.lines().chain(["It failed."]).map(str::to_owned));
    }
    Ok((run, found))
}

/// Each of `earlier` excuses one line. Digits are ignored, since an edit moves the lines below it.
fn without(mut found: Vec<String>, earlier: &[String]) -> Vec<String> {
    let key = |line: &str| line.replace(|c: char| c.is_ascii_digit() || c.is_whitespace(), "");
    let mut excused: HashMap<String, usize> = HashMap::new();
    for line in earlier {
        *excused.entry(key(line)).or_default() += 1;
    }
    found.retain(|line| match excused.get_mut(&key(line)) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        Some(0) | None => true,
    });
    found
}
