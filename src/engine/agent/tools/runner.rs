//! Runs the calls of one reply in order. Neighbours that only read, or that spawn agents, run side by
//! side. Every call gets exactly one result.

use std::sync::Arc;

use futures_util::future::try_join_all;

use super::delegate::{Delegate, PlanOutcome};
use super::effects::{Edited, SideEffects};
use super::loop_detector::LoopDetector;
use super::mcp::McpTools;
use super::web_search::Searcher;
use super::{request_files, simple};
use crate::engine::agent::context::ContextWindow;
use crate::engine::agent::model::{ModelClient, ModelSelector};
use crate::engine::folder::files::Look;
use crate::engine::halt::Halt;
use crate::engine::services::hooks::{Hooks, Offers};
use crate::engine::services::{Executor, grants};
use crate::policy::PolicyDecision;
use crate::protocol::{
    Activity, CallOutcome, CallResult, Problem, Record, SeenFiles, ToolCall, ToolSpec, WEB_SEARCH,
};
use crate::sandbox::Network;
use crate::text;
use crate::tools::{self, Invocation};

const MAX_PARALLEL_READS: usize = 16;
const AFTER_REJECTION: &str = "This call did not run, because the user rejected an earlier one.";
const AFTER_PLAN: &str =
    "This call did not run, because it was written before the plan was answered.";
const AFTER_BLOCKED: &str = "This call did not run, because an earlier one ended your work.";
const DO_NOT_REPEAT: &str =
    "Do not write it again. If the task is finished, tell the user so in plain words.";

pub struct ToolRunner {
    exec: Executor,
    /// The built-in tools that this agent may have. Its toolset can leave some out.
    built_in: Vec<ToolSpec>,
    mcp: McpTools,
    network: Arc<Network>,
    delegate: Option<Box<dyn Delegate>>,
    effects: SideEffects,
    loops: LoopDetector,
    offers: Offers,
    findings: Option<Vec<String>>,
}

/// What the calls of one reply came to.
#[derive(Default)]
pub struct CallsOutcome {
    /// The paths that the calls named.
    pub paths: Vec<String>,
    pub ending: Option<Ending>,
    /// The most times that one of the calls has now failed with nothing changed in between.
    pub repeats: u32,
    /// True if the agent's edits no longer change anything. Small models do that instead of stopping.
    pub is_stalled: bool,
}

/// Why no later call of a reply runs, and the agent stops.
pub enum Ending {
    Plan(PlanOutcome),
    Blocked(String),
}

/// What one call came to.
enum Ran {
    Result(CallResult),
    /// An edit that had nothing left to change, and why.
    NoOp(String),
    Last(CallResult, Ending),
}

/// A call, and what it asks for or else why it is invalid.
type Parsed<'a> = (&'a ToolCall, Result<Invocation, String>);

impl ToolRunner {
    pub fn new(
        exec: Executor,
        built_in: Vec<ToolSpec>,
        mcp: McpTools,
        network: Arc<Network>,
        delegate: Option<Box<dyn Delegate>>,
    ) -> Self {
        let (effects, loops) = (SideEffects::new(exec.clone()), LoopDetector::default());
        Self {
            exec,
            built_in,
            mcp,
            network,
            delegate,
            effects,
            loops,
            offers: Offers::default(),
            findings: None,
        }
    }

    /// The tools to list in a request. They never change within one context.
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.mcp.offered_with(&self.built_in)
    }

    /// The tools that a new context gets from the settings, and what its system prompt says of MCP.
    pub async fn first_listing(&self, model: &ModelClient) -> (Vec<ToolSpec>, String) {
        let (mcp_tools, about_mcp) = self.mcp.first_listing(model.tools()).await;
        let can_search =
            self.mcp.allows(WEB_SEARCH) && self.searcher(model.selector()).is_available();
        let search = self.built_in.iter().filter(|it| can_search && it.name == WEB_SEARCH);
        (search.cloned().chain(mcp_tools).collect(), about_mcp)
    }

    fn searcher<'a>(&'a self, selector: &'a ModelSelector) -> Searcher<'a> {
        Searcher { approver: self.exec.approver(), selector, network: &self.network }
    }

    pub fn effects(&self) -> &SideEffects {
        &self.effects
    }

    /// A reviewer's findings from all of its `verdict` calls. `None` until it has made one.
    pub fn findings(&self) -> Option<&[String]> {
        self.findings.as_deref()
    }

    pub fn may_edit(&self) -> bool {
        !matches!(self.effects.judge_edit(), PolicyDecision::Deny(_))
    }

    pub fn forget_repeats(&mut self) {
        self.loops = LoopDetector::default();
    }

    pub async fn run(
        &mut self,
        calls: &[ToolCall],
        window: &ContextWindow<'_>,
    ) -> Result<CallsOutcome, Halt> {
        if calls.is_empty() {
            return Ok(CallsOutcome::default());
        }
        let log = self.exec.log().clone();
        log.set_activity(Activity::Working);
        self.loops.begin_reply();
        for call in calls {
            self.record_own_result(call, window)?;
        }
        let ours = calls.iter().filter(|call| call.own_result.is_none());
        let calls: Vec<_> = ours.cloned().map(ToolCall::into_normal).collect();
        let parsed: Vec<Parsed> =
            calls.iter().map(|it| (it, tools::parse(it, window.tools()))).collect();
        let invocations = parsed.iter().flat_map(|(_, invocation)| invocation);
        let paths = invocations.flat_map(Invocation::paths).map(str::to_owned).collect();
        let before = log.session().state(|state| state.last);

        let ending = self.run_in_order(parsed, window).await;
        log.close_open_calls()?;
        // A merge or a command outside the sandbox has journaled its own changes.
        let has_changed = self.effects.record_changes().await?
            || self.exec.dir().is_users()
                && log.session().state(|it| !it.history.after(before).is_empty());
        let (repeats, is_stalled) = self.loops.end_reply(has_changed);
        Ok(CallsOutcome {
            paths,
            ending: ending?,
            repeats,
            is_stalled: is_stalled && self.effects.has_acted(),
        })
    }

    /// Journals what came of `call`, if a vendor's agent has made it with a tool of its own.
    fn record_own_result(
        &mut self,
        call: &ToolCall,
        window: &ContextWindow<'_>,
    ) -> Result<(), Problem> {
        let Some(own) = &call.own_result else { return Ok(()) };
        self.effects.note_action();
        // Different calls may be described alike, so none counts as a repeat.
        self.loops.note_call(call, false, false);
        let output = window.fit_output(own.output.clone());
        let result =
            if own.ok { CallResult::done("done", output) } else { CallResult::failed(output) };
        self.exec.log().record(Record::CallResult(CallResult { call: call.id.clone(), ..result }))
    }

    async fn run_in_order(
        &mut self,
        calls: Vec<Parsed<'_>>,
        window: &ContextWindow<'_>,
    ) -> Result<Option<Ending>, Halt> {
        // The files as the model knew them when it wrote this reply. A result in this reply has not
        // reached the model yet, so the later calls must not count on it.
        let mut seen = self.exec.tracker().seen();
        let (mut pending, mut ending, mut why_skipped) = (calls.into_iter().peekable(), None, None);
        while let Some(first) = pending.next() {
            self.exec.interrupt().check()?;
            let mut batch = vec![first];
            while let Some(next) = pending.next_if(|next| joins(&batch, next)) {
                batch.push(next);
            }
            let calls: Vec<_> = batch.iter().map(|(call, _)| *call).collect();
            let skipped =
                |why| Ran::Result(CallResult::new(CallOutcome::Cancelled, "not run", why));
            let results = match why_skipped {
                Some(why) => calls.iter().map(|_| skipped(why)).collect(),
                None => self.run_unless_hook_objects(batch, &mut seen, window.selector()).await?,
            };
            for (call, ran) in calls.into_iter().zip(results) {
                let is_no_op = matches!(ran, Ran::NoOp(_));
                let mut result = match ran {
                    Ran::Result(result) => result,
                    Ran::NoOp(why) => {
                        let output = format!("Nothing changed: {why} {DO_NOT_REPEAT}");
                        CallResult::done("no change", output)
                    }
                    Ran::Last(result, why) => {
                        let is_plan = matches!(why, Ending::Plan(_));
                        why_skipped = Some(if is_plan { AFTER_PLAN } else { AFTER_BLOCKED });
                        ending = Some(why);
                        result
                    }
                };
                if result.has_run() {
                    result.output.extend(call.remarks().iter().map(|it| format!("\n[{it}]")));
                }
                let hooks = Hooks { exec: &self.exec, has_acted: self.effects.has_acted() };
                hooks.after_tool(call, &mut result).await;
                if matches!(result.outcome, CallOutcome::Rejected | CallOutcome::SentBack) {
                    why_skipped = Some(AFTER_REJECTION);
                }
                self.loops.note_call(call, result.outcome == CallOutcome::Failed, is_no_op);
                tracing::debug!(agent = %self.exec.log().id(), tool = call.name, outcome = ?result.outcome, "call");
                let (call, output) = (call.id.clone(), window.fit_output(result.output.clone()));
                if output != result.output {
                    result.seen.forget_lines();
                }
                self.exec.log().record(Record::CallResult(CallResult {
                    call,
                    output,
                    ..result
                }))?;
            }
        }
        Ok(ending)
    }

    async fn run_unless_hook_objects(
        &mut self,
        batch: Vec<Parsed<'_>>,
        seen: &mut SeenFiles,
        selector: &ModelSelector,
    ) -> Result<Vec<Ran>, Halt> {
        let (mut objections, mut allowed) = (Vec::new(), Vec::new());
        for (call, invocation) in batch {
            let hooks = Hooks { exec: &self.exec, has_acted: self.effects.has_acted() };
            let objection = if invocation.is_ok() {
                hooks.before_tool(call, &mut self.offers).await?
            } else {
                None
            };
            allowed.extend(objection.is_none().then_some((call, invocation)));
            objections.push(objection.map(Ran::Result));
        }
        let mut results = self.run_batch(allowed, seen, selector).await?.into_iter();
        Ok(objections
            .into_iter()
            .filter_map(|objection| objection.or_else(|| results.next()))
            .collect())
    }

    /// A batch is one call, or several that only read, or several that spawn agents.
    async fn run_batch(
        &mut self,
        batch: Vec<Parsed<'_>>,
        seen: &mut SeenFiles,
        selector: &ModelSelector,
    ) -> Result<Vec<Ran>, Halt> {
        let exec = self.exec.clone();
        let (approver, mut reads, mut spawns) = (exec.approver(), Vec::new(), Vec::new());
        for (call, invocation) in batch {
            let result = match (invocation, &self.delegate) {
                (Ok(Invocation::ReadOnly(read)), _) => {
                    let paths = read.path().into_iter().map(str::to_owned).collect();
                    grants::offer_paths(approver, exec.tracker(), "read", paths, false).await?;
                    reads.push(simple::look(&exec, Look { call: read, seen: seen.clone() }));
                    continue;
                }
                (Ok(Invocation::Spawn(spawn)), Some(_)) => {
                    spawns.push((call, spawn));
                    continue;
                }
                (Ok(Invocation::ProposePlan(plan)), Some(delegate)) => {
                    match delegate.propose_plan(*plan).await? {
                        (result, Some(outcome)) => {
                            return Ok(vec![Ran::Last(result, Ending::Plan(outcome))]);
                        }
                        (result, None) => result,
                    }
                }
                (Ok(Invocation::Spawn(_) | Invocation::ProposePlan(_)), None) => {
                    CallResult::invalid("Only the main agent has this tool.")
                }
                (Ok(Invocation::Edit(edit)), _) => {
                    let result = match self.effects.edit(call, edit, seen).await? {
                        Edited::Result(result) => *result,
                        Edited::AlreadySo(why) => return Ok(vec![Ran::NoOp(why)]),
                    };
                    if result.ok() {
                        self.loops.note_change();
                    }
                    result
                }
                (Ok(Invocation::Bash(bash)), _) => {
                    let command = bash.command.clone();
                    let result = self.effects.bash(call, bash).await?;
                    if result.ok() {
                        self.loops.note_success(&command);
                    }
                    result
                }
                (Ok(Invocation::Job(job)), _) => self.effects.job(call, job).await?,
                (Ok(Invocation::RequestFiles(request)), _) => {
                    request_files::run(&exec, request).await?
                }
                (Ok(Invocation::Blocked(why)), _) => {
                    let result = CallResult::done("not done", "Reported.");
                    return Ok(vec![Ran::Last(result, Ending::Blocked(why))]);
                }
                (Ok(Invocation::Verdict(findings)), _) => {
                    let summary = text::count(findings.len(), "finding");
                    self.findings.get_or_insert_default().extend(findings);
                    CallResult::done(summary, "Reported.")
                }
                (Ok(Invocation::Note(note)), _) => simple::note(exec.log(), note)?,
                (Ok(Invocation::Remember(line)), _) => simple::remember(&exec, line).await?,
                (Ok(Invocation::Todo(list)), _) => simple::todo(exec.log(), list)?,
                (Ok(Invocation::AskUser(question)), _) => {
                    simple::ask_user(approver, question).await?
                }
                (Ok(Invocation::Fetch(fetch)), _) => {
                    simple::fetch(
                        approver,
                        self.network.clone(),
                        fetch,
                        exec.tracker().user_dir().files(),
                    )
                    .await?
                }
                (Ok(Invocation::WebSearch(search)), _) => {
                    self.searcher(selector).run(search).await?
                }
                (Ok(Invocation::Manual(it)), _) => {
                    simple::manual(exec.setup().manual, it.topic.as_deref())
                }
                (Ok(Invocation::FindTools(find)), _) => self.mcp.find(&find.query).await?,
                (Ok(Invocation::Server(wanted)), _) => {
                    self.mcp.call(call, wanted, &mut self.effects).await?
                }
                (Err(mistake), _) => CallResult::invalid(mistake),
            };
            return Ok(vec![Ran::Result(result)]);
        }
        let results = match &self.delegate {
            Some(delegate) if !spawns.is_empty() => {
                delegate.spawn(spawns, &mut self.effects).await?
            }
            _ => {
                let results = exec.interrupt().race(try_join_all(reads)).await??;
                for result in &results {
                    seen.note_versions(&result.seen);
                }
                // A search that was interrupted returns early, with only part of what there is.
                exec.interrupt().check()?;
                results
            }
        };
        Ok(results.into_iter().map(Ran::Result).collect())
    }
}

/// Whether `next` can run side by side with the calls of `batch`.
fn joins(batch: &[Parsed], (_, next): &Parsed) -> bool {
    match (batch.first(), next) {
        (Some((_, Ok(Invocation::ReadOnly(_)))), Ok(Invocation::ReadOnly(_))) => {
            batch.len() < MAX_PARALLEL_READS
        }
        (Some((_, Ok(Invocation::Spawn(_)))), Ok(Invocation::Spawn(_))) => true,
        _ => false,
    }
}
