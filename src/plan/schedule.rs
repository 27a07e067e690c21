//! Decides which tasks may start. This is a pure function of the tasks' states, so a resumed run
//! decides like one that never stopped.

use std::cmp::{Ordering, Reverse};
use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Pattern, Task};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    #[default]
    Waiting,
    /// The task is started, and waits for a node of its runner.
    Queued,
    Running,
    /// The whole run was interrupted. The task can resume where it was.
    Paused,
    /// The agent cannot finish without the user's answer. The tasks that depend on it wait.
    Blocked,
    Accepted,
    Failed,
    /// The task depends on one that failed.
    Skipped,
}

impl TaskState {
    /// True from a task's start to its end, during which it can be steered and stopped.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// True if the task has yet to do its work, and nothing has stopped it.
    pub fn is_open(self) -> bool {
        self == Self::Waiting || self.is_active()
    }

    pub fn glyph(self) -> char {
        match self {
            Self::Waiting => '○',
            Self::Queued => '◌',
            Self::Running => '●',
            Self::Paused => '■',
            Self::Blocked => '!',
            Self::Accepted => '✓',
            Self::Failed => '✗',
            Self::Skipped => '-',
        }
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Tasks are named by their index.
pub struct Schedule {
    after: Vec<Vec<usize>>,
    /// For each task, the earlier tasks with overlapping files. They must end first, pass or fail.
    waits_for: Vec<Vec<usize>>,
    /// For each task, the tasks that share a file or a resource, and so cannot run alongside it.
    conflicts: Vec<Vec<usize>>,
    /// The tasks in the plan's order, except that each follows its dependencies.
    order: Vec<usize>,
    /// The tasks sorted by the longest path ahead of them.
    by_urgency: Vec<usize>,
}

impl Schedule {
    /// A task in a cycle never starts.
    pub fn new(tasks: &[Task]) -> Self {
        let index: HashMap<_, _> = tasks.iter().enumerate().map(|(at, t)| (&t.id, at)).collect();
        let needs =
            |task: &Task| task.after.iter().filter_map(|id| index.get(id).copied()).collect();
        let after: Vec<Vec<usize>> = tasks.iter().map(needs).collect();
        let order = topological_order(&after);

        let files = |task: &Task| task.files.iter().map(|file| Pattern::new(&file.path)).collect();
        let files: Vec<Vec<Pattern>> = tasks.iter().map(files).collect();
        let resources: Vec<_> = tasks.iter().map(Task::resource_names).collect();
        let (mut waits_for, mut conflicts) =
            (vec![Vec::new(); tasks.len()], vec![Vec::new(); tasks.len()]);
        for (place, &later) in order.iter().enumerate() {
            for &earlier in &order[..place] {
                let overlap =
                    files[earlier].iter().any(|a| files[later].iter().any(|b| a.overlaps(b)));
                waits_for[later].extend(overlap.then_some(earlier));
                if overlap || !resources[earlier].is_disjoint(&resources[later]) {
                    conflicts[earlier].push(later);
                    conflicts[later].push(earlier);
                }
            }
        }

        let mut ahead = vec![0; tasks.len()];
        for &task in order.iter().rev() {
            ahead[task] += tasks[task].effort();
            for &earlier in after[task].iter().chain(&waits_for[task]) {
                ahead[earlier] = ahead[earlier].max(ahead[task]);
            }
        }
        let mut by_urgency = order.clone();
        by_urgency.sort_by_key(|task| Reverse(ahead[*task]));
        Self { after, waits_for, conflicts, order, by_urgency }
    }

    /// The tasks that may start now, the most urgent first. Ask again after starting one.
    pub fn ready(&self, states: &[TaskState], jobs: usize) -> Vec<usize> {
        use TaskState::{Accepted, Paused, Waiting};
        let has_room = states.iter().filter(|state| state.is_active()).count() < jobs;
        let is_ready = |&task: &usize| {
            states[task] == Waiting
                && self.after[task].iter().all(|other| states[*other] == Accepted)
                && self.waits_for[task]
                    .iter()
                    .all(|other| !matches!(states[*other], Waiting | Paused))
                && self.conflicts[task].iter().all(|other| !states[*other].is_active())
        };
        self.by_urgency.iter().copied().filter(|task| has_room && is_ready(task)).collect()
    }

    pub fn total_seconds(&self, seconds: &[f64], jobs: usize) -> f64 {
        let (mut ends, mut slots) =
            (vec![0.0; seconds.len()], vec![0.0_f64; jobs.clamp(1, seconds.len().max(1))]);
        for &task in self.by_urgency.iter().filter(|task| seconds[**task] > 0.0) {
            let earlier = self.after[task].iter().chain(&self.conflicts[task]);
            let ready = earlier.map(|other| ends[*other]).fold(0.0, f64::max);
            // Pick the slot that starts the task soonest. Ties go to the slot that idled least.
            let fit = |free: &f64| (free.max(ready), -free);
            let order =
                |a: &&mut f64, b: &&mut f64| fit(a).partial_cmp(&fit(b)).unwrap_or(Ordering::Equal);
            if let Some(slot) = slots.iter_mut().min_by(order) {
                *slot = slot.max(ready) + seconds[task];
                ends[task] = *slot;
            }
        }
        slots.into_iter().fold(0.0, f64::max)
    }

    /// Skips the dependents of a failed task, and restores those of a retried one. Returns the
    /// tasks whose state changed.
    pub fn update_skipped(&self, states: &mut [TaskState]) -> Vec<usize> {
        use TaskState::{Failed, Skipped, Waiting};
        let mut changed = self.order.clone();
        changed.retain(|&task| {
            let needs_failed =
                self.after[task].iter().any(|at| matches!(states[*at], Failed | Skipped));
            let due = if needs_failed { Skipped } else { Waiting };
            matches!(states[task], Waiting | Skipped)
                && std::mem::replace(&mut states[task], due) != due
        });
        changed
    }
}

fn topological_order(after: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut is_placed) = (Vec::new(), vec![false; after.len()]);
    while let Some(next) = (0..after.len())
        .find(|&task| !is_placed[task] && after[task].iter().all(|other| is_placed[*other]))
    {
        is_placed[next] = true;
        order.push(next);
    }
    order
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::TaskState::{Accepted, Failed, Running, Skipped, Waiting};
    use super::*;

    const FILES: [&str; 6] = ["a/x.rs", "a/y.rs", "a/**", "b/z.rs", "b", "*.md"];

    fn task(id: usize, after: &[usize], files: &[&str], resources: &[&str]) -> Task {
        let after: Vec<_> = after.iter().map(usize::to_string).collect();
        let files: Vec<_> = files.iter().map(|path| json!({"path": path})).collect();
        let task = json!({"id": id.to_string(), "title": "", "after": after, "files": files, "resources": resources});
        serde_json::from_value(task).unwrap()
    }

    /// Dependencies point both ways in the plan's order, and never form a cycle.
    fn random_tasks(rng: &mut fastrand::Rng) -> Vec<Task> {
        let mut tasks: Vec<_> = (0..rng.usize(1..16))
            .map(|id| {
                let after: Vec<_> = (0..id).filter(|_| rng.u8(..6) == 0).collect();
                let files: Vec<_> = FILES.into_iter().filter(|_| rng.u8(..8) == 0).collect();
                let resources: Vec<_> =
                    ["gpu", "db", " DB"].into_iter().filter(|_| rng.u8(..6) == 0).collect();
                task(id, &after, &files, &resources)
            })
            .collect();
        rng.shuffle(&mut tasks);
        tasks
    }

    fn clash(a: &Task, b: &Task) -> bool {
        let covers =
            |task: &Task, path| task.files.iter().any(|file| Pattern::new(&file.path).covers(path));
        let same = |x: &String, y: &String| x.trim().eq_ignore_ascii_case(y.trim());
        ["a/x.rs", "a/y.rs", "a/n.md", "b/z.rs", "b/n.md"]
            .into_iter()
            .any(|path| covers(a, path) && covers(b, path))
            || a.resources.iter().any(|x| b.resources.iter().any(|y| same(x, y)))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1_000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn order_leases_and_the_limit_hold_and_the_run_ends(seed: u64, jobs in 1..6_usize) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let tasks = random_tasks(&mut rng);
            let (schedule, mut states, mut retries) = (Schedule::new(&tasks), vec![Waiting; tasks.len()], 3);
            let all = |states: &[TaskState], wanted| (0..states.len()).filter(|at| states[*at] == wanted).collect::<Vec<_>>();
            let needs = |task: usize| (0..tasks.len()).filter(|other| tasks[task].after.contains(&tasks[*other].id)).collect::<Vec<_>>();
            loop {
                schedule.update_skipped(&mut states);
                while let Some(&next) = schedule.ready(&states, jobs).first() {
                    prop_assert!(needs(next).iter().all(|other| states[*other] == Accepted));
                    prop_assert!(all(&states, Running).iter().all(|other| !clash(&tasks[next], &tasks[*other])));
                    states[next] = Running;
                }
                prop_assert!(all(&states, Running).len() <= jobs);
                let Some(ending) = rng.choice(all(&states, Running)) else { break };
                states[ending] = if rng.u8(..5) == 0 { Failed } else { Accepted };
                if let Some(failed) = rng.choice(all(&states, Failed)).filter(|_| retries > 0 && rng.u8(..4) == 0) {
                    (states[failed], retries) = (Waiting, retries - 1);
                }
            }
            for (task, state) in states.iter().enumerate() {
                let is_blocked = needs(task).iter().any(|other| states[*other] != Accepted);
                prop_assert!(if is_blocked { *state == Skipped } else { matches!(state, Accepted | Failed) }, "task {task} is {state}");
            }
        }
    }

    #[test]
    fn the_longest_path_starts_first_and_overlapping_files_keep_the_plans_order() {
        let tasks = [
            task(0, &[], &["docs/a.md"], &[]),
            task(1, &[], &["src/*.rs"], &[]),
            task(2, &[], &["src/a.rs"], &[]),
            task(3, &[2], &[], &[]),
            task(4, &[], &["src/*.css"], &[]),
        ];
        let schedule = Schedule::new(&tasks);
        assert_eq!(schedule.ready(&[Waiting; 5], 4), [1, 0, 4]);
        assert_eq!(schedule.ready(&[Waiting, Failed, Waiting, Waiting, Running], 4), [2, 0]);
    }
}
