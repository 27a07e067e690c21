//! `reins sessions`, `reins log`, `reins handoff` and `reins stats`.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::json;

use super::args::StatsArgs;
use super::launch::Launch;
use crate::headless::{self, Narrator, json_line};
use crate::journal;
use crate::protocol::{Entry, Problem, ProveReport, Record, Reply, SessionSummary};
use crate::stats::{JobHistory, StatsReport};
use crate::{clock, text};

pub fn sessions(launch: &Launch, all: bool, json: bool) -> String {
    let mut sessions = journal::overview(&launch.home, (!all).then_some(&launch.workspace), !json);
    if json {
        return sessions.iter().map(|session| json_line(&json!(session))).collect();
    }
    if sessions.is_empty() {
        return format!("There are no sessions{} yet.\n", if all { "" } else { " in this folder" });
    }
    sessions.sort_by_key(|session| session.state);
    let widest = sessions.iter().map(|session| session.state.words().len()).max().unwrap_or(0);
    let line = |session: &SessionSummary| {
        let updated =
            session.updated.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M");
        let state =
            if widest > 0 { text::pad(session.state.words(), widest + 2) } else { String::new() };
        let is_elsewhere = all || !session.belongs_to(&launch.workspace);
        let place =
            if is_elsewhere { format!("{}  ", session.folder().display()) } else { String::new() };
        let question = session.question.as_ref().map(|words| format!("            ! {words}\n"));
        let question = question.unwrap_or_default();
        let name = session.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let standing = Some(session.standing()).filter(|it| {
            session.question.is_none() && !it.is_empty() && it != session.state.words()
        });
        let facts: Vec<_> = session.branch.clone().into_iter().chain(standing).collect();
        let facts =
            if facts.is_empty() { String::new() } else { format!("  [{}]", facts.join(" · ")) };
        format!(
            "{}  {updated}  {state}{place}{name}{}{facts}\n{question}",
            session.id, session.title
        )
    };
    sessions.iter().map(line).collect()
}

pub fn log(launch: &Launch, id: Option<&str>, json: bool) -> Result<String, Problem> {
    let session = journal::find(&launch.home, &launch.workspace, id.unwrap_or("last"))?;
    let entries = journal::read(&launch.home, &session.id)?;
    if json {
        return Ok(entries.iter().map(|entry| json_line(&json!(entry))).collect());
    }
    let mut narrator = Narrator::default();
    let transcript: String = entries
        .iter()
        .enumerate()
        .map(|(at, entry)| {
            if let Some(proved) = proved_after(entry, &entries[at + 1..]) {
                return narrator.tell_with(entry, proved.clone());
            }
            let owner =
                if entry.agent.is_main() { String::new() } else { format!("[{}] ", entry.agent) };
            narrator.tell(entry)
                + &entry.record.reply().map(|reply| owner + &usage_line(reply)).unwrap_or_default()
        })
        .collect();
    Ok(format!("Session {} in {}\n{transcript}", session.id, session.workspace.display()))
}

/// What `prove` has found of the turn that `end` ends, if that is the end of one.
fn proved_after<'a>(end: &Entry, later: &'a [Entry]) -> Option<&'a ProveReport> {
    let is_end = matches!(end.record, Record::TurnEnd(_)) && end.agent.is_main();
    let is_idle = |it: &&Record| {
        is_end && !matches!(it, Record::Prompt { .. } | Record::Rewind(_) | Record::TurnEnd(_))
    };
    let idle = later.iter().map(|entry| &entry.record).take_while(is_idle);
    idle.filter_map(|it| if let Record::Proved(proved) = it { Some(proved) } else { None }).last()
}

pub fn handoff(launch: &Launch, id: Option<&str>) -> Result<String, Problem> {
    let session = journal::find(&launch.home, &launch.workspace, id.unwrap_or("last"))?;
    Ok(headless::handoff(&session, &journal::read(&launch.home, &session.id)?))
}

pub fn stats(launch: &Launch, args: &StatsArgs) -> String {
    let JobHistory { mut jobs, problems } = JobHistory::read(&launch.home);
    let now = clock::now();
    let span = args.days.map(|days| Duration::from_hours(u64::from(days) * 24));
    jobs.retain(|(workspace, job)| {
        (!args.here || *workspace == launch.workspace)
            && span.is_none_or(|span| clock::between(job.began, now) <= span)
    });
    let report = StatsReport::of(&jobs, launch.model.as_deref(), args.by);
    let left_out: Vec<_> = problems.into_iter().map(|problem| problem.message).collect();
    if args.json {
        let mut all = report.to_json();
        all["left_out"] = json!(left_out);
        return json_line(&all);
    }
    left_out
        .iter()
        .fold(report.to_text(), |all, why| all + &format!("\n! A session is left out: {why}\n"))
}

fn usage_line(reply: &Reply) -> String {
    let facts = [
        Some(reply.model.clone()),
        reply.usage.map(|usage| {
            let reasoning = match reply.reasoning_tokens {
                0 => String::new(),
                tokens => format!(" ({tokens} reasoning)"),
            };
            format!(
                "{} in ({} cached) · {} out{reasoning}",
                usage.input, usage.cached, usage.output
            )
        }),
        (reply.milliseconds > 0).then(|| text::duration(Duration::from_millis(reply.milliseconds))),
        (reply.retries > 0).then(|| {
            format!("{} retr{}", reply.retries, if reply.retries == 1 { "y" } else { "ies" })
        }),
        Some(reply.cost.map_or("price unknown".to_owned(), |cost| format!("${cost:.4}"))),
    ];
    format!("  [{}]\n", facts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
}
