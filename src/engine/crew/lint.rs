//! Holds what the user's linter finds in a task's work against what it found before.

use std::collections::HashMap;
use std::io::Read;
use std::sync::LazyLock;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;

use super::acceptors::Objection;
use crate::engine::agent::{Agent, Halt};
use crate::engine::blocking;
use crate::engine::changes::Mark;
use crate::protocol::{CommandRun, Record};
use crate::text;

const LONGEST_OUTPUT: u64 = 20_000_000;
const LONGEST_ACCOUNT: usize = 6_000;

/// Such as `cart.py:8`, `8:30`, `cart.ts(8,30)` or `line 8`.
static PLACE: LazyLock<Option<RegexMatcher>> =
    LazyLock::new(|| RegexMatcher::new(r"[\w)]:\d+|\(\d+,\d+\)|\bline \d+").ok());

impl Agent {
    /// `origin` is the user's folder before the work.
    pub(super) async fn lint(&mut self, origin: Option<Mark>) -> Result<Option<Objection>, Halt> {
        let session = self.session.clone();
        let Some((command, origin)) = session.setup.roster.config.lint.as_ref().zip(origin) else {
            return Ok(None);
        };
        let before = self.unless_interrupted(self.mark()).await??;
        let (run, mut found) = self.findings(command).await?;
        // Its caches are no work of the task's.
        let written = self.changes_since(before).await?.unwrap_or_default();
        self.site.tracker.not_by_products(written, false);
        if !found.is_empty() {
            found = without(found, &self.findings_before(command, origin).await?);
        }
        let ok = found.is_empty();
        let summary = if ok && !run.ok {
            format!("nothing new · {}", run.summary)
        } else {
            run.summary.clone()
        };
        self.record(Record::Check(CommandRun { ok, summary, ..run.clone() }))?;
        Ok((!ok).then(|| Objection {
            gist: "the linter finds something new".into(),
            advice: format!(
                "`{command}` did not find these before your work:\n{}\nIts output:\n{}",
                text::clip(&found.join("\n"), LONGEST_ACCOUNT),
                text::clip(&run.output, LONGEST_ACCOUNT)
            ),
        }))
    }

    /// In a second worktree, which a linter that finds nothing never costs.
    async fn findings_before(&mut self, command: &str, origin: Mark) -> Result<Vec<String>, Halt> {
        if let Some((_, found)) = self.rounds.lint_before.as_ref().filter(|(of, _)| *of == origin) {
            return Ok(found.clone());
        }
        let Some(tree) = self.tree_at(origin.clone()).await? else { return Ok(Vec::new()) };
        let (site, _) = self.prepare(format!("{} before", self.id), tree).await?;
        let own = std::mem::replace(&mut self.site, site);
        let found = self.findings(command).await;
        self.session.discard(std::mem::replace(&mut self.site, own)).await;
        let (_, found) = found?;
        self.rounds.lint_before = Some((origin, found.clone()));
        Ok(found)
    }

    /// The lines that name a place. A failure without any counts with all of its lines.
    async fn findings(&self, command: &str) -> Result<(CommandRun, Vec<String>), Halt> {
        let (run, capture) = self.run_as_check(command).await?;
        let whole = blocking(move || {
            let log = capture.lock().long_output()?.0;
            let mut bytes = Vec::new();
            log.take(LONGEST_OUTPUT)
                .read_to_end(&mut bytes)
                .ok()
                .map(|_| text::plain_output(&bytes))
        });
        let roots = [self.site.workspace.root(), self.site.workspace.seen_root()];
        let output = whole.await.unwrap_or_else(|| run.output.clone());
        let output =
            roots.iter().fold(output, |text, root| text.replace(&*root.to_string_lossy(), "."));
        let names_place = |line: &&str| {
            PLACE.as_ref().is_some_and(|place| place.is_match(line.as_bytes()) == Ok(true))
        };
        let mut found: Vec<_> = output.lines().filter(names_place).map(str::to_owned).collect();
        if found.is_empty() && !run.ok {
            found.extend(output.lines().chain(["It failed."]).map(str::to_owned));
        }
        Ok((run, found))
    }
}

/// Each of `earlier` excuses one line. Numbers are left aside, since an edit moves the lines below it.
fn without(mut found: Vec<String>, earlier: &[String]) -> Vec<String> {
    let gist = |line: &str| {
        line.chars().filter(|c| !c.is_ascii_digit() && !c.is_whitespace()).collect::<String>()
    };
    let mut excused: HashMap<String, usize> = HashMap::new();
    for line in earlier {
        *excused.entry(gist(line)).or_default() += 1;
    }
    found.retain(|line| match excused.get_mut(&gist(line)) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        Some(0) | None => true,
    });
    found
}
