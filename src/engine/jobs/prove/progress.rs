//! Adds up what each check has shown of each function, and tells the clients.

use std::sync::Arc;

use super::findings::Findings;
use super::subjects::{Subject, Subjects};
use crate::engine::halt::Interrupt;
use crate::protocol::{ChangedFunction, Evidence, ProveReport, ProveStop};
use crate::text;

pub struct Progress {
    findings: Arc<Findings>,
    interrupt: Interrupt,
    /// Its functions have the indexes of their subjects.
    report: ProveReport,
    /// For each function, why it cannot be called untested.
    doubts: Vec<Option<String>>,
    is_last_check: bool,
}

impl Progress {
    /// `earlier` is a report on the same inputs, to go on with. `doubt` applies to every function.
    pub fn new(
        findings: &Arc<Findings>,
        interrupt: &Interrupt,
        subjects: &Subjects,
        earlier: Option<ProveReport>,
        doubt: Option<String>,
    ) -> Self {
        let function = |Subject { path, target }: &Subject| {
            let (symbol, line, evidence) = match target {
                Some(target) => (target.name.clone(), target.lines.start, Evidence::Pending),
                None => {
                    let reason = "the file is too large to parse, or parsing it failed".into();
                    ("(all functions)".into(), 1, Evidence::Unknown { reason })
                }
            };
            ChangedFunction { path: path.clone(), symbol, line, evidence }
        };
        let earlier = earlier.filter(|it| it.functions.len() == subjects.all.len());
        let report = earlier.unwrap_or_else(|| ProveReport {
            functions: subjects.all.iter().map(function).collect(),
            versions: subjects
                .files
                .iter()
                .map(|(path, it)| (path.clone(), it.0.clone()))
                .collect(),
            tree: subjects.tree.clone(),
            ..ProveReport::default()
        });
        let doubts = vec![doubt; subjects.all.len()];
        let (findings, interrupt) = (findings.clone(), interrupt.clone());
        Self { findings, interrupt, report, doubts, is_last_check: false }
    }

    /// The functions that are still to be tried.
    pub fn open(&self) -> Vec<usize> {
        let functions = self.report.functions.iter().enumerate();
        functions.filter(|(_, it)| it.evidence == Evidence::Pending).map(|(at, _)| at).collect()
    }

    pub fn begin_check(&mut self, is_last: bool) {
        self.is_last_check = is_last;
    }

    pub fn is_held(&self, index: usize) -> bool {
        matches!(self.report.functions[index].evidence, Evidence::Held { .. })
    }

    /// Notes what the current check has shown of a function, in place of any earlier `held`.
    pub fn settle(&mut self, index: usize, evidence: Evidence) {
        match evidence {
            Evidence::Held { .. } => return self.report.functions[index].evidence = evidence,
            Evidence::Unknown { reason } => _ = self.doubts[index].get_or_insert(reason),
            Evidence::Untested | Evidence::Pending => {}
        }
        self.report.functions[index].evidence =
            if self.is_last_check { unheld(self.doubts[index].clone()) } else { Evidence::Pending };
    }

    pub fn count_run(&mut self) {
        self.report.runs += 1;
        self.publish();
    }

    /// An interrupted search stays silent, since the next one may have begun.
    pub fn publish(&self) {
        let mut report = self.report.clone();
        // A report with nothing pending is the last, but a `held` may yet be withdrawn.
        if report.pending() == 0 {
            let held = report
                .functions
                .iter_mut()
                .rfind(|it| matches!(it.evidence, Evidence::Held { .. }));
            held.into_iter().for_each(|it| it.evidence = Evidence::Pending);
        }
        if !self.interrupt.is_triggered() && report.pending() > 0 {
            self.findings.set(report);
        }
    }

    /// Publishes the last report, in which no function is pending.
    pub fn finish(mut self, stop: Option<ProveStop>) {
        let reason = stop.as_ref().map(|stop| match stop {
            ProveStop::OutOfTime => "the time ran out".to_owned(),
            ProveStop::CheckFails { command, .. } => {
                format!("{} fails in a worktree with nothing taken away", text::quote(command))
            }
        });
        for index in self.open() {
            self.report.functions[index].evidence =
                unheld(reason.clone().or(self.doubts[index].take()));
        }
        self.report.stop = stop.or(self.report.stop.take());
        self.findings.conclude(self.report);
    }
}

fn unheld(doubt: Option<String>) -> Evidence {
    doubt.map_or(Evidence::Untested, |reason| Evidence::Unknown { reason })
}
