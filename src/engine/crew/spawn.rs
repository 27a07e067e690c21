//! `spawn_agent`: sub-agents without a plan. They cannot spawn others.

use super::Mandate;
use super::roll::Standing;
use crate::engine::agent::{Agent, Halt};
use crate::extensions::{Kind, Library, Profile, Text};
use crate::plan::{Task, TaskState};
use crate::protocol::{CallResult, Member, Mode, Outcome, Role, ToolCall};
use crate::text;
use crate::tools::Spawn;

const ONLY_EXPLORERS: &str =
    "Refused: plan mode is read-only. Spawn it with read_only, or call propose_plan.";

impl Agent {
    /// Side by side, with one result for each call.
    pub async fn spawn(&mut self, calls: Vec<(&ToolCall, Spawn)>) -> Result<Vec<CallResult>, Halt> {
        let is_named = |spawn: &Spawn| spawn.agent.as_deref().is_some_and(|name| !name.is_empty());
        let needs_library = calls.iter().any(|(_, spawn)| is_named(spawn));
        let library = if needs_library { self.library().await } else { Library::default() };
        let (mut objections, mut tasks) = (Vec::new(), Vec::new());
        for (call, spawn) in calls {
            match self.recruit(spawn, &library) {
                Ok(member) => {
                    if member.role == Role::Worker {
                        self.begin_side_effect(call).await?;
                    }
                    tasks.push(member);
                    objections.push(None);
                }
                Err(objection) => objections.push(Some(*objection)),
            }
        }
        let members = if tasks.is_empty() { Vec::new() } else { self.enlist(tasks)? };
        // What has landed is to be reported, whatever ended the rest. The next step meets that again.
        if let Err(Halt::Error(problem)) =
            self.drive(&members, &Mandate::default(), &mut Vec::new()).await
        {
            return Err(problem.into());
        }
        self.session.give_up_on(&members)?;
        let mut reports = members
            .iter()
            .map(|member| self.session.standing_of(&member.agent).as_ref().map(result));
        Ok(objections
            .into_iter()
            .filter_map(|objection| objection.or_else(|| reports.next()?))
            .collect())
    }

    fn recruit(&self, spawn: Spawn, library: &Library) -> Result<Member, Box<CallResult>> {
        let unknown = |name: &str| {
            let names: Vec<_> = library.all(Kind::Agent).map(|agent| agent.name.clone()).collect();
            let (name, names) = (text::fit(name, 80), text::some_of(&names, 40));
            CallResult::failed(format!(
                "There is no agent {name:?}. Leave `agent` out, or name one of the user's: [{names}]"
            ))
        };
        let named = spawn.agent.as_deref().filter(|name| !name.is_empty());
        let named = named
            .map(|name| library.get(Kind::Agent, name).ok_or_else(|| Box::new(unknown(name))))
            .transpose()?;
        let Profile { brief, model, tools, only_reads } =
            named.map(Text::profile).unwrap_or_default();
        if spawn.brief.trim().is_empty() {
            return Err(CallResult::failed("The brief is empty.").into());
        }
        let (role, id) = if spawn.only_reads() || only_reads {
            (Role::Explorer, "explorer")
        } else if self.mode() == Mode::Plan {
            return Err(CallResult::refused(ONLY_EXPLORERS).into());
        } else {
            (Role::Worker, "worker")
        };
        let task = Task {
            id: named.map_or(id, |agent| &agent.name).to_owned(),
            title: text::fit(spawn.brief.trim().lines().next().unwrap_or_default(), 60),
            brief: if brief.is_empty() {
                spawn.brief
            } else {
                format!("{brief}\n\n# Your task\n{}", spawn.brief)
            },
            ..Task::default()
        };
        let model = named.zip(model).and_then(|(agent, wanted)| self.model_for(agent, &wanted));
        Ok(Member { model, tools, ..Member::new(role, task) })
    }

    /// `None` leaves it the session's. A project's file cannot go beyond the user's list.
    fn model_for(&self, agent: &Text, wanted: &str) -> Option<String> {
        let roster = &self.session.setup.roster;
        let listed = roster.config.routing.models();
        let is_free = !agent.is_projects || listed.is_empty();
        let found = if wanted.contains('/') {
            (is_free || listed.iter().any(|it| it == wanted)).then(|| wanted.to_owned())
        } else {
            // Other agents say `sonnet` or `haiku`.
            let mut known = listed.iter().cloned().chain([self.session.provider().model_name()]);
            known.find(|it| it.contains(wanted))
        };
        let found = found.filter(|name| roster.open(Some(name)).is_ok());
        if found.is_none() {
            let _ = self.notify(format!(
                "The agent {} asks for {wanted}, which is none of your models, so it runs on the \
                 usual one.",
                agent.name
            ));
        }
        found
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
