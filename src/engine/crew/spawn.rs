//! `spawn_agent`: sub-agents without a plan. They cannot spawn others.

use super::Mandate;
use super::roll::Standing;
use crate::engine::agent::{Agent, Halt};
use crate::plan::{Task, TaskState};
use crate::protocol::{CallResult, Member, Mode, Outcome, Role, ToolCall};
use crate::text;
use crate::tools::Spawn;

const ONLY_EXPLORERS: &str =
    "Refused: plan mode is read-only. Spawn it with read_only, or call propose_plan.";

impl Agent {
    /// Side by side, with one result for each call.
    pub async fn spawn(&mut self, calls: Vec<(&ToolCall, Spawn)>) -> Result<Vec<CallResult>, Halt> {
        let is_planning = self.mode() == Mode::Plan;
        let objection = |spawn: &Spawn| match spawn.brief.trim() {
            "" => Some(CallResult::failed("The brief is empty.")),
            _ => (is_planning && !spawn.only_reads()).then(|| CallResult::refused(ONLY_EXPLORERS)),
        };
        let (objections, mut tasks) =
            (calls.iter().map(|(_, spawn)| objection(spawn)).collect::<Vec<_>>(), Vec::new());
        for (call, spawn) in calls.into_iter().filter(|(_, spawn)| objection(spawn).is_none()) {
            let (role, id) = if spawn.only_reads() {
                (Role::Explorer, "explorer")
            } else {
                (Role::Worker, "worker")
            };
            if role == Role::Worker {
                self.begin_side_effect(call).await?;
            }
            let title = text::fit(spawn.brief.trim().lines().next().unwrap_or_default(), 60);
            tasks.push(Member::new(
                role,
                Task { id: id.into(), title, brief: spawn.brief, ..Task::default() },
            ));
        }
        let members = if tasks.is_empty() { Vec::new() } else { self.enlist(tasks)? };
        // What has landed is to be reported, whatever ended the rest. The next step meets that again.
        if let Err(Halt::Error(problem)) =
            self.drive(&members, &Mandate::default(), &mut Vec::new()).await
        {
            return Err(problem.into());
        }
        self.session.give_up_on(&members)?;
        let mut reports = members.iter().map(|member| {
            self.session.state(|state| state.roll.members.get(&member.agent).map(result))
        });
        Ok(objections
            .into_iter()
            .filter_map(|objection| objection.or_else(|| reports.next()?))
            .collect())
    }
}

fn result(standing: &Standing) -> CallResult {
    let outcome =
        if standing.state == TaskState::Accepted { Outcome::Done } else { Outcome::Failed };
    let summary = standing
        .report
        .as_ref()
        .map_or(standing.state.to_string(), |report| report.cost_and_time());
    CallResult::new(outcome, summary, standing.report_text())
}
