//! Totals over jobs, which `reins stats` and `reins eval` both show.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::job::ModelRun;
use super::{Cause, JobStats};
use crate::protocol::{Status, Usage};
use crate::text;

#[derive(Clone, Default)]
pub struct Figures {
    pub tasks: u32,
    pub verified: u32,
    failures: BTreeMap<Cause, u32>,
    escalations: u32,
    pub cost: f64,
    has_unknown_price: bool,
    usage: Usage,
    claims: u32,
    false_claims: u32,
    attended: f64,
    waited: f64,
    questions: u32,
    decisions: Vec<f64>,
    blocked: u32,
    saved: f64,
    time_ranges: RangeHits,
    cost_ranges: RangeHits,
}

/// How many plans had an estimated range, and how many of them fell within it.
#[derive(Clone, Copy, Default, Serialize)]
struct RangeHits {
    held: u32,
    of: u32,
}

impl RangeHits {
    fn add(&mut self, has_held: Option<bool>) {
        self.held += u32::from(has_held == Some(true));
        self.of += u32::from(has_held.is_some());
    }
}

type ReportRow = (&'static str, fn(&Figures) -> String);

pub const ROWS: [ReportRow; 13] = [
    ("Verified tasks", |it| share(it.verified, it.tasks)),
    ("Cost", |it| it.dollars(Some(it.cost))),
    ("Cost per verified task", |it| it.dollars(ratio(it.cost, it.verified))),
    ("Your attended time", |it| time(it.attended)),
    ("Waiting for you", |it| time(it.waited)),
    ("Interruptions per task", |it| {
        ratio(it.questions.into(), it.tasks).map_or("-".into(), |it| format!("{it:.1}"))
    }),
    ("Time to a decision", |it| it.median_decision_time().map_or("-".into(), time)),
    ("False claims of success", |it| share(it.false_claims, it.claims)),
    ("Blocked actions", |it| it.blocked.to_string()),
    ("Cache hits", |it| it.cache_hits().map_or("-".into(), |it| format!("{:.0}%", it * 100.0))),
    ("Saved by parallel work", |it| time(it.saved)),
    ("Time within the estimate", |it| share(it.time_ranges.held, it.time_ranges.of)),
    ("Cost within the estimate", |it| share(it.cost_ranges.held, it.cost_ranges.of)),
];

impl Figures {
    /// With a `model`, adds only that model's runs, and the job's other figures if it ran last.
    pub fn add(&mut self, job: &JobStats, model: Option<&str>) {
        let runs = job.summaries.iter().chain(&job.runs);
        for run in runs.filter(|it| model.is_none_or(|name| name == it.model)) {
            self.add_run(run);
        }
        if model.is_some() && model != job.model() {
            return;
        }
        if job.is_task || (job.is_attempt && model.is_some()) {
            let cause = job.cause.or(job.proved_wrong.then_some(Cause::Missed));
            if let Some(cause) = cause {
                *self.failures.entry(cause).or_default() += 1;
            }
            self.tasks += 1;
            self.verified += u32::from(job.status == Some(Status::Verified) && cause.is_none());
        }
        self.attended += job.attended;
        self.waited += job.waited;
        self.saved += job.saved;
        self.questions = self.questions.saturating_add(job.questions);
        self.blocked = self.blocked.saturating_add(job.blocked);
        self.decisions.extend(&job.decisions);
        let (time, cost) = job.within_estimate;
        self.time_ranges.add(time);
        self.cost_ranges.add(cost);
    }

    fn add_run(&mut self, run: &ModelRun) {
        self.usage.add(run.usage);
        self.cost += run.cost;
        self.has_unknown_price |= !run.is_cost_known();
        self.claims = self.claims.saturating_add(run.claims);
        self.false_claims = self.false_claims.saturating_add(run.false_claims);
        self.escalations += u32::from(run.was_escalated);
    }

    /// The causes of failure with their counts, the most frequent first.
    pub fn failures(&self) -> Vec<(Cause, u32)> {
        let mut failures = Vec::from_iter(self.failures.clone());
        failures.sort_by_key(|(_, count)| Reverse(*count));
        failures
    }

    /// The cells of one row in a table by project, model or period.
    pub fn cells(&self) -> [String; 4] {
        let per_verified = self.dollars(ratio(self.cost, self.verified));
        let false_claims = format!("{} of {}", self.false_claims, self.claims);
        [
            format!("{} of {}", self.verified, self.tasks),
            self.dollars(Some(self.cost)),
            per_verified,
            false_claims,
        ]
    }

    /// Scripts rely on these names: add fields, and change none.
    pub fn to_json(&self) -> Value {
        let cost = (!self.has_unknown_price).then_some(self.cost);
        let failure = |(cause, count): (Cause, u32)| {
            let (area, rule, advice) = cause.account();
            json!({"area": area, "cause": cause, "count": count, "rule": rule, "advice": advice})
        };
        json!({
            "tasks": self.tasks,
            "verified": self.verified,
            "failed": self.failures.values().sum::<u32>(),
            "escalations": self.escalations,
            "cost": cost,
            "cost_per_verified_task": cost.and_then(|cost| ratio(cost, self.verified)),
            "usage": self.usage,
            "cache_hits": self.cache_hits(),
            "attended_seconds": self.attended,
            "waiting_seconds": self.waited,
            "interruptions": self.questions,
            "interruptions_per_task": ratio(self.questions.into(), self.tasks),
            "seconds_to_a_decision": self.median_decision_time(),
            "claims": self.claims,
            "false_claims": self.false_claims,
            "blocked_actions": self.blocked,
            "parallel_seconds_saved": self.saved,
            "time_ranges": self.time_ranges,
            "cost_ranges": self.cost_ranges,
            "failures": Vec::from_iter(self.failures().into_iter().map(failure)),
        })
    }

    fn median_decision_time(&self) -> Option<f64> {
        let mut sorted = self.decisions.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.get(sorted.len() / 2).copied()
    }

    fn cache_hits(&self) -> Option<f64> {
        (self.usage.input > 0).then(|| self.usage.cached as f64 / self.usage.input as f64)
    }

    fn dollars(&self, amount: Option<f64>) -> String {
        match amount {
            None => "-".into(),
            Some(0.0) if self.has_unknown_price => "$?".into(),
            Some(amount) => text::dollars(amount) + if self.has_unknown_price { "+?" } else { "" },
        }
    }
}

fn ratio(amount: f64, count: u32) -> Option<f64> {
    (count > 0).then(|| amount / f64::from(count))
}

fn share(part: u32, whole: u32) -> String {
    let words = |share: f64| format!("{part} of {whole} ({:.0}%)", share * 100.0);
    ratio(part.into(), whole).map_or("-".into(), words)
}

fn time(seconds: f64) -> String {
    if seconds < 0.5 { "0 s".into() } else { text::roughly(seconds) }
}
