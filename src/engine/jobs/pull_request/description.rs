//! The part of a description that code writes from the journal: the verdict, the plan, the
//! decisions, the checks, and what no check holds.

use std::collections::HashSet;

use super::inert;
use super::work::Work;
use crate::engine::services::Executor;
use crate::plan::Plan;
use crate::plan::markdown::{self, code, prose};
use crate::protocol::{
    Entry, EntryId, Evidence, ProveReport, Record, ToolCall, TurnEnd, live_branch,
};
use crate::text;
use crate::transcript::{check_result, test_title};

/// GitHub takes 65,536 characters, and the model's summary needs some.
const MAX_BYTES: usize = 45_000;
const MAX_LISTED: usize = 40;

/// What stands before and after the model's summary.
pub struct Description {
    verdict: String,
    sections: String,
}

impl Description {
    pub fn new(exec: &Executor, work: &Work, proved: &ProveReport) -> Self {
        let log = exec.log();
        let since = log.session().state(|state| state.published.described_until);
        let (end, plan) =
            log.state(|it| (it.verdict.clone(), it.plan.approved_after(since).cloned()));
        // A plan whose work was undone has nothing to do with these files.
        let is_done = |plan: &Plan| {
            plan.paths().iter().any(|path| work.written.iter().any(|it| it.starts_with(path)))
        };
        let plan = plan.filter(is_done).unwrap_or_default();
        let mut sections = vec![(
            "Plan",
            if plan.goal.is_empty() { String::new() } else { prose(&plan.goal) + "\n" },
        )];
        sections.extend(markdown::layers(&plan));
        sections.extend([
            ("Decisions", markdown::decision_list(&plan) + &answers(exec, since)),
            ("Checks", end.as_ref().map(|end| checks(end, work)).unwrap_or_default()),
            ("What no check holds", untested(end.as_ref(), proved)),
        ]);
        // The evidence comes last, and is the last to be dropped.
        let (mut room, mut kept) = (MAX_BYTES, Vec::new());
        for (title, body) in sections.iter().rev().filter(|(_, body)| !body.is_empty()) {
            let fits = room.checked_sub(body.len()).map(|left| room = left).is_some();
            kept.push(format!(
                "### {title}\n\n{}",
                if fits { body.trim_end() } else { "This is too long to show." }
            ));
        }
        kept.reverse();
        let sections = inert::markdown(&kept.join("\n\n"));
        Self { verdict: verdict(end.as_ref()), sections }
    }

    /// The verdict is first, so that nothing which the model writes can pass for it.
    pub fn around(&self, summary: &str) -> String {
        let Self { verdict, sections } = self;
        let evidence = format!("---\n\n_Reins wrote the rest from its own records._\n\n{sections}");
        let parts = [verdict.clone(), inert::markdown(summary), evidence];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }
}

/// Such as ``**✓ verified** · `pytest` passed``.
pub fn verdict(end: Option<&TurnEnd>) -> String {
    let Some(end) = end else { return "**○ unverified** · the work was not judged".to_owned() };
    let reason =
        match end.status.settles_work() && !end.is_unproven() && end.proof.checks.is_empty() {
            true => "no check has run",
            false => &end.reason,
        };
    let lead = format!("**{} {}**", end.status.glyph(), end.status);
    if reason.is_empty() {
        lead
    } else {
        format!("{lead} · {}", inert::markdown(&text::fit_whole(reason, 500)))
    }
}

/// What the agents have asked, with the answers. Approvals are left out, since they name hosts and paths.
fn answers(exec: &Executor, since: EntryId) -> String {
    exec.log().session().bus().history(|all| {
        let (mut asked, mut lines) = (HashSet::new(), Vec::new());
        for Entry { record, .. } in live_branch(all).filter(|entry| entry.id > since) {
            match record {
                Record::Reply(reply) => {
                    let calls = reply.calls.iter().cloned().map(ToolCall::into_normal);
                    let arguments = calls
                        .filter(|call| call.name == "ask_user")
                        .filter_map(|it| it.parsed_arguments().ok());
                    asked.extend(
                        arguments.filter_map(|it| Some(it["question"].as_str()?.trim().to_owned())),
                    )
                }
                Record::Decision { question, answer, .. } if asked.remove(question.trim()) => {
                    lines.push(format!("{} → **{}**", prose(question), prose(answer.trim())))
                }
                _ => {}
            }
        }
        list(lines)
    })
}

fn checks(end: &TurnEnd, work: &Work) -> String {
    let runs =
        end.proof.checks.iter().map(|it| format!("{}: {}", code(&it.command), check_result(it)));
    let tests = end
        .proof
        .changed_tests
        .iter()
        .map(|it| format!("Nobody has accepted the change to {}.", code(&test_title(it))));
    let changed = end
        .tests_changed
        .iter()
        .map(|path| format!("An existing test was changed or deleted in {}.", code(path)));
    let beside = (!work.others.is_empty() && !end.proof.checks.is_empty()).then(|| {
        format!(
            "They ran beside changes to {} that are not included.",
            text::count(work.others.len(), "file")
        )
    });
    list(runs.chain(tests).chain(changed).chain(beside).collect())
}

fn untested(end: Option<&TurnEnd>, proved: &ProveReport) -> String {
    if end.is_none_or(|end| end.proof.checks.is_empty()) {
        return "All of it, since no check has run.".to_owned();
    }
    let Some(summary) = proved.summary() else {
        return "No changed function was tried.".to_owned();
    };
    let open = proved.functions.iter().filter_map(|it| {
        let place = format!("{} in {}", code(&it.symbol), code(&it.path));
        match it.evidence {
            Evidence::Held { .. } => None,
            Evidence::Untested => Some(place),
            Evidence::Unknown { .. } | Evidence::Pending => Some(format!("{place} (unknown)")),
        }
    });
    match list(open.collect()) {
        none if none.is_empty() => format!("Nothing: {summary}."),
        open => format!("{summary}.\n\n{open}"),
    }
}

fn list(mut lines: Vec<String>) -> String {
    let more = lines.split_off(lines.len().min(MAX_LISTED)).len();
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines.iter().map(|line| format!("- {line}\n")).collect()
}
