//! Consent to type into a job, which can do all that a command can.

use crate::engine::folder::jobs::CheckInput;
use crate::engine::halt::Halt;
use crate::engine::services::{Consent, Executor};
use crate::policy::{INTERRUPT, InputRequest, Location, PolicyDecision};
use crate::protocol::{CallResult, Mode, Question};
use crate::{text, tools};

const STARTED_BEFORE_PLAN_MODE: &str =
    "Refused: plan mode is read-only, and this job is not. Start it again.";

/// Where the job runs, if `input` may be typed into it. The inner error is the call's result.
pub async fn consent(
    exec: &Executor,
    id: usize,
    input: &str,
) -> Result<Result<Location, CallResult>, Halt> {
    let (origin, typing) = match exec.perform(CheckInput { id, input: input.to_owned() }).await? {
        Ok(found) => found,
        Err(why) => return Ok(Err(CallResult::failed(why))),
    };
    if let Some(mask) = exec.log().session().masks().added("", input) {
        return Ok(Err(CallResult::refused(tools::masked(&mask))));
    } else if input == INTERRUPT {
        // Ctrl+C does no more than `stop`, which needs no approval.
        return Ok(Ok(origin.place));
    }
    exec.dir().report_tampering(exec.log()).await?;
    let (approver, location, commands) = (exec.approver(), origin.place, typing.commands());
    let request = InputRequest { job: &origin.command, location, typing: &typing };
    let judge = async || {
        if approver.mode() == Mode::Plan && location == Location::Sandbox && !origin.is_read_only {
            return PolicyDecision::Deny(STARTED_BEFORE_PLAN_MODE.into());
        }
        let mut as_commands = Vec::new();
        for command in &commands {
            as_commands.push(exec.judge(command, location == Location::Outside).await.1);
        }
        let mut policy = approver.permissions().policy(|policy| policy.clone());
        if approver.is_read_only() {
            policy.set_mode(Mode::Plan);
        }
        policy.judge_input(&request, as_commands)
    };
    let question = |concern: Option<String>| {
        let target = format!("this is typed into job {id}, `{}`", text::fit(&origin.command, 200));
        Question::Command {
            command: commands.first().cloned().unwrap_or_else(|| input.escape_debug().to_string()),
            sandboxed: location == Location::Sandbox,
            reason: (location == Location::Outside).then(|| "the job runs there".to_owned()),
            concern: Some(concern.map_or(target.clone(), |why| format!("{target}, and {why}"))),
        }
    };
    match approver.consent(judge().await, question, judge()).await? {
        Consent::Withheld(result) => return Ok(Err(result)),
        Consent::Always => approver.permissions().policy(|policy| policy.allow_input(&request)),
        Consent::Given | Consent::Amended(_) => {}
    }
    Ok(Ok(location))
}
