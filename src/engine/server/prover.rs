//! Runs `prove` beside the main agent's jobs. It only ever runs while that agent is idle.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use crate::engine::halt::{Halt, Interrupt};
use crate::engine::jobs::Services;
use crate::engine::jobs::prove::{self, Findings, ProveJob, Trigger};
use crate::protocol::{Entry, Event, ProveBase, ProveReport, Record, SubagentSpec, live_branch};

/// How long the engine's end waits for the scratch worktree's removal: for a person, and for a script.
const CLEANUP_TIMEOUTS: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(10)];

pub struct Prover {
    services: Arc<Services>,
    /// The current search, and interrupted ones that are still cleaning up.
    searches: JoinSet<()>,
    interrupt: Interrupt,
    findings: Arc<Findings>,
    /// The base that the user has last asked for.
    base: ProveBase,
}

impl Prover {
    pub fn new(services: Arc<Services>) -> Self {
        let findings = Arc::new(Findings::new(services.user_dir.clone()));
        let (mut searches, interrupt) = (JoinSet::new(), Interrupt::default());
        // The files of a resumed session may have changed since its report.
        if services.setup.attended && !findings.is_empty() {
            findings.show();
            let (following, interrupt) = (findings.clone().follow_edits(), interrupt.clone());
            searches.spawn(async move { drop(interrupt.race(following).await) });
        }
        Self { services, searches, interrupt, findings, base: ProveBase::default() }
    }

    pub fn on_request(&mut self, base: ProveBase, max_time: Option<Duration>) {
        self.base = base;
        self.start(Trigger::User, max_time);
    }

    /// Call this whenever the main agent has become idle.
    pub fn on_idle(&mut self) {
        let Services { setup, log, .. } = &*self.services;
        let settles = |entry: &Entry| match &entry.record {
            Record::TurnEnd(end) if entry.agent.is_main() => Some(end.status.settles_work()),
            _ => None,
        };
        if setup.attended {
            let is_due = setup.config().prove.background.unwrap_or(true)
                && log.bus().history(|all| live_branch(all).filter_map(settles).last())
                    == Some(true);
            self.start(if is_due { Trigger::Verdict } else { Trigger::Idle }, None);
        }
    }

    /// Ends the search without waiting for it. What it has found stays on show.
    pub fn stop(&self) {
        self.interrupt.trigger();
    }

    pub async fn shut_down(&mut self) {
        self.stop();
        let timeout = CLEANUP_TIMEOUTS[usize::from(!self.services.setup.attended)];
        let _ = tokio::time::timeout(timeout, std::mem::take(&mut self.searches).join_all()).await;
    }

    fn start(&mut self, trigger: Trigger, max_time: Option<Duration>) {
        std::mem::take(&mut self.interrupt).trigger();
        while self.searches.try_join_next().is_some() {}
        let (services, findings) = (self.services.clone(), self.findings.clone());
        let max_time = max_time.unwrap_or(services.setup.config().prove.max_time());
        let job = ProveJob { base: self.base.clone(), max_time, trigger };
        let (dir, interrupt) = (services.user_dir.dir().clone(), self.interrupt.clone());
        let exec = services.executor(&SubagentSpec::default(), dir, interrupt, Arc::default());
        self.searches.spawn(async move {
            if let Err(Halt::Error(problem)) = prove::run(&services, &exec, job, &findings).await
                && !exec.interrupt().is_triggered()
            {
                let bus = services.log.bus();
                bus.broadcast(&match trigger {
                    Trigger::User => Event::Failed(problem),
                    _ => Event::Info(format!("No function was tried: {}.", problem.message)),
                });
                findings.set(ProveReport::default());
            }
        });
    }
}
