//! The loop that sends a worker back until its work passes the gates, or a gate runs out of rounds.

use super::gate::{Evidence, Gate, Rejection, RejectionKind, Ruling, Verdict};
use super::worker::Worker;
use crate::engine::agent::{PlanOutcome, STOP_AT, Stop, Submission};
use crate::engine::halt::Halt;
use crate::protocol::{EndCause, Status};

/// How often one gate sends the work back before the work fails.
const MAX_ROUNDS: u32 = 3;
/// How often a worker that changes nothing is sent the same failure again.
const MAX_REPEATS: u32 = 1;

#[derive(Debug, PartialEq, Eq)]
pub enum End {
    Verdict(Verdict),
    /// The verdict on a worker that did not stop by itself, but whose edits no longer change anything.
    Stalled(Verdict),
    Plan(PlanOutcome),
}

pub async fn until_accepted(worker: &mut dyn Worker, gates: &mut Gates) -> Result<End, Halt> {
    loop {
        let work = match worker.work().await? {
            Stop::Finished(work) => work,
            Stop::Plan(plan) => return Ok(End::Plan(plan)),
            Stop::Blocked(why) => return Ok(End::Verdict(Verdict::new(Status::Blocked, why))),
        };
        if let Some(verdict) = gates.judge(&work, worker).await? {
            let verdict = if work.is_looping { on_looping(verdict) } else { verdict };
            return Ok(if work.is_stalled { End::Stalled(verdict) } else { End::Verdict(verdict) });
        }
    }
}

/// A looping worker never said that it was done, so only a proof settles its work.
fn on_looping(verdict: Verdict) -> Verdict {
    let lead = format!("the agent made the same call {STOP_AT} times, to no effect");
    match verdict.status {
        Status::Verified | Status::Failed => verdict.after(&lead),
        _ if verdict.cause.is_none() => Verdict::new(Status::Limit, lead),
        _ => Verdict { status: Status::Limit, ..verdict.after(&lead) },
    }
}

/// The gates of one job in order, with what they have found.
#[derive(Default)]
pub struct Gates {
    gates: Vec<(Box<dyn Gate>, Rounds)>,
    evidence: Evidence,
}

/// How often one gate has sent the work back. Each gate has its own count.
struct Rounds {
    used: u32,
    limit: u32,
    repeats: u32,
}

impl Gates {
    pub fn then(self, gate: impl Gate + 'static) -> Self {
        self.add(gate, MAX_ROUNDS)
    }

    /// Adds a gate whose first rejection fails the work.
    pub fn then_without_retry(self, gate: impl Gate + 'static) -> Self {
        self.add(gate, 0)
    }

    fn add(mut self, gate: impl Gate + 'static, limit: u32) -> Self {
        self.gates.push((Box::new(gate), Rounds { used: 0, limit, repeats: 0 }));
        self
    }

    pub fn into_evidence(self) -> Evidence {
        self.evidence
    }

    /// `None` if the worker is to go on.
    async fn judge(
        &mut self,
        work: &Submission,
        worker: &mut dyn Worker,
    ) -> Result<Option<Verdict>, Halt> {
        // An earlier round says nothing about the files as they are now.
        (self.evidence.verdict, self.evidence.checked, self.evidence.changes) = (None, None, None);
        for (gate, rounds) in &mut self.gates {
            if work.is_looping {
                rounds.limit = rounds.used;
            }
            match gate.judge(work, &mut self.evidence).await? {
                Ruling::Pass => {}
                Ruling::Reject(why) => {
                    let proof = self.evidence.verdict.take().map(|it| it.proof).unwrap_or_default();
                    return Ok(rounds
                        .spend(why, worker)
                        .await?
                        .map(|failed| Verdict { proof, ..failed }));
                }
                Ruling::Resume => return Ok(None),
                Ruling::Final(verdict) => return Ok(Some(verdict)),
            }
        }
        Ok(self.evidence.verdict.take().or_else(|| Some(Verdict::unverified("it has no check"))))
    }
}

impl Rounds {
    /// Sends the work back, or gives the verdict `failed` if no round is left.
    async fn spend(
        &mut self,
        why: Rejection,
        worker: &mut dyn Worker,
    ) -> Result<Option<Verdict>, Halt> {
        tracing::debug!(kind = ?why.kind, why = why.summary, rounds_used = self.used, "work rejected");
        let is_flaw = matches!(why.kind, RejectionKind::Flaw | RejectionKind::FailedChecks);
        self.repeats = if why.is_repeat { self.repeats + 1 } else { 0 };
        // A stronger model gets rounds of its own.
        if is_flaw && worker.escalate(&why).await? {
            (self.used, self.repeats) = (0, 0);
        }
        if self.used == self.limit || self.repeats > MAX_REPEATS {
            let cause = (why.kind == RejectionKind::Conflict).then_some(EndCause::Conflict);
            return Ok(Some(Verdict { cause, ..Verdict::failed(why.summary) }));
        }
        self.used += 1;
        worker.send_back(&why, self.used, self.limit).map(|()| None)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{FakeWorker, Scripted, reject, run};
    use super::*;
    use RejectionKind::{Conflict, Flaw, Objection};

    fn verified() -> Verdict {
        Verdict::new(Status::Verified, "passed")
    }

    fn end(worker: &mut FakeWorker, mut gates: Gates) -> End {
        run(until_accepted(worker, &mut gates)).unwrap()
    }

    #[test]
    fn work_that_no_check_has_judged_is_not_verified() {
        let gates = Gates::default().then(Scripted::new([Ruling::Pass]));
        let expected = End::Verdict(Verdict::unverified("it has no check"));
        assert_eq!(end(&mut FakeWorker::default(), gates), expected);
    }

    #[test]
    fn a_gate_sends_work_back_three_times_and_later_gates_never_see_it() {
        let mut worker = FakeWorker::default();
        let first = Scripted::new([(); 4].map(|()| reject(Flaw, "lint")));
        let gates = Gates::default().then(first).then(Scripted::new([]));
        assert_eq!(end(&mut worker, gates), End::Verdict(Verdict::failed("lint")));
        assert_eq!(worker.sent_back, ["lint 1/3", "lint 2/3", "lint 3/3"]);
        assert_eq!(worker.runs, 4);
    }

    #[test]
    fn each_gate_keeps_its_own_count_and_every_round_starts_at_the_first_gate() {
        let mut worker = FakeWorker::default();
        let hook = || reject(Objection, "hook");
        let first = Scripted::new([hook(), hook(), Ruling::Pass, hook(), Ruling::Pass]);
        let second = Scripted::new([reject(Conflict, "merge"), Ruling::Final(verified())]);
        assert_eq!(
            end(&mut worker, Gates::default().then(first).then(second)),
            End::Verdict(verified())
        );
        assert_eq!(worker.sent_back, ["hook 1/3", "hook 2/3", "merge 1/3", "hook 3/3"]);
        assert_eq!(worker.flaws, 0, "neither kind counts against the model");
    }

    #[test]
    fn an_escalation_starts_the_count_again_even_in_the_last_round() {
        let mut worker = FakeWorker { escalates_at: Some(4), ..FakeWorker::default() };
        let gates = Gates::default().then(Scripted::new([(); 7].map(|()| reject(Flaw, "x"))));
        assert_eq!(end(&mut worker, gates), End::Verdict(Verdict::failed("x")));
        assert_eq!(worker.sent_back, ["x 1/3", "x 2/3", "x 3/3", "x 1/3", "x 2/3", "x 3/3"]);
    }

    #[test]
    fn a_gate_without_retry_fails_at_once_and_a_conflict_is_named_as_the_cause() {
        let mut worker = FakeWorker::default();
        let gates = Gates::default().then_without_retry(Scripted::new([reject(Conflict, "x")]));
        let expected = Verdict::failed("x").caused_by(EndCause::Conflict);
        assert_eq!(end(&mut worker, gates), End::Verdict(expected));
        assert!(worker.sent_back.is_empty());
    }

    #[test]
    fn a_queued_message_costs_no_round_and_an_earlier_pass_does_not_outlive_it() {
        let mut worker = FakeWorker::default();
        let checks = Scripted::new([Ruling::Pass, Ruling::Pass]).finding_once(verified());
        let merge = Scripted::new([Ruling::Resume, Ruling::Pass]);
        let expected = End::Verdict(Verdict::unverified("it has no check"));
        assert_eq!(end(&mut worker, Gates::default().then(checks).then(merge)), expected);
        assert_eq!((worker.runs, worker.sent_back.len()), (2, 0));
    }

    #[test]
    fn a_plan_is_not_judged_and_the_counts_outlast_it() {
        let stops = [Stop::Finished(Submission::default()), Stop::Plan(PlanOutcome::RunTasks)];
        let mut worker = FakeWorker { stops: stops.into(), ..FakeWorker::default() };
        let rulings = [reject(Flaw, "x"), reject(Flaw, "x"), Ruling::Final(verified())];
        let mut gates = Gates::default().then(Scripted::new(rulings));
        assert_eq!(
            run(until_accepted(&mut worker, &mut gates)).unwrap(),
            End::Plan(PlanOutcome::RunTasks)
        );
        assert_eq!(end(&mut worker, gates), End::Verdict(verified()));
        assert_eq!(worker.sent_back, ["x 1/3", "x 2/3"]);
    }

    #[test]
    fn a_stalled_worker_is_judged_and_the_caller_hears_that_it_stalled() {
        let stop = Stop::Finished(Submission { is_stalled: true, ..Submission::default() });
        let mut worker = FakeWorker { stops: [stop].into(), ..FakeWorker::default() };
        let gates = Gates::default().then(Scripted::new([Ruling::Pass]).finding_once(verified()));
        assert_eq!(end(&mut worker, gates), End::Stalled(verified()));
    }
}
