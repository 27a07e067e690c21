//! Best of N: makes one batch of attempts and, if nobody is there to choose, adopts the best if it
//! beats the code before.

use std::sync::Arc;

use super::batch::Attempts;
use super::{measure, rounds};
use crate::engine::gates::verify_user_dir;
use crate::engine::halt::Halt;
use crate::engine::jobs::services::Services;
use crate::engine::services::Executor;
use crate::engine::task::Verdict;
use crate::protocol::{
    AttemptResult, BestOfN, DecidedBy, EndCause, EntryId, Mode, Record, Status, Topic,
};
use crate::text;

pub async fn run(
    services: &Arc<Services>,
    exec: &Executor,
    request: BestOfN,
) -> Result<Verdict, Halt> {
    if exec.approver().mode() == Mode::Plan {
        return Ok(Verdict::unverified("nothing is tried in plan mode"));
    }
    let attempts = Attempts::new(services, exec).await?;
    if request.in_rounds {
        return rounds::run(&attempts, request.approaches).await;
    }
    let start = attempts.start(request.from).await?;
    let results = attempts.run_batch(&attempts.brief, request.approaches, start).await?;
    exec.log().brief(Topic::Reports, report(&results))?;
    let passed = results.iter().filter(|(_, result)| result.fault.is_none()).count();
    let count = format!("{passed} of {} passed", text::count(results.len(), "attempt"));
    match results.iter().find(|(_, result)| result.is_best) {
        _ if services.prompts.is_attended() && passed > 0 => {
            Ok(Verdict::unverified(format!("{count}; none is adopted yet")))
        }
        None if passed > 0 => {
            Ok(Verdict::failed(format!("{count}, but only by changing what judges them")))
        }
        None => Ok(attempts.blocked(&results).unwrap_or_else(|| Verdict::failed(count))),
        Some((id, best)) => {
            if attempts.measure.as_ref().is_some_and(|it| !measure::is_improvement(best, it)) {
                let before = verify_user_dir(exec, &services.trials).await?;
                // The figure of code that fails its checks is not one to beat.
                if before.status != Status::Failed && before.cause != Some(EndCause::FailedBefore) {
                    return Ok(before.after("no attempt is better than before, so none is adopted"));
                }
            }
            if services.setup.attended {
                let (question, answer) = ("Adopt which attempt?".into(), best.attempt.to_string());
                exec.log().record(Record::Decision { question, answer, by: DecidedBy::Default })?;
            }
            attempts.adopt(*id).await?;
            Ok(verify_user_dir(exec, &services.trials)
                .await?
                .after(&format!("{} adopted", best.attempt)))
        }
    }
}

/// What the main agent is told of the attempts.
fn report(results: &[(EntryId, AttemptResult)]) -> String {
    let results = || results.iter().map(|(_, result)| result);
    let before = results()
        .find_map(|it| it.samples_before.words())
        .map(|figure| format!("Before: {figure}"));
    let objections =
        results().filter_map(|it| Some(format!("{}: {}", it.attempt, it.objection()?)));
    let rows: Vec<_> =
        AttemptResult::table(results()).into_iter().chain(before).chain(objections).collect();
    format!(
        "Sub-agents made these attempts. Only one that is adopted is in the workspace.\n\n{}",
        rows.join("\n")
    )
}
