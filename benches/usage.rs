//! The resources that a process and its descendants have used so far, from Linux's `/proc`.

use std::fs;
use std::time::Duration;

use crate::support::children;

#[derive(Default)]
pub struct Usage {
    pub cpu: Duration,
    /// How often the kernel has scheduled any of their threads.
    pub wakeups: u64,
    /// The proportional set size.
    pub megabytes: f64,
}

impl Usage {
    pub fn of(top: u32) -> Self {
        let (mut usage, mut pending) = (Self::default(), vec![top]);
        while let Some(pid) = pending.pop() {
            pending.extend(children(pid));
            for thread in fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten() {
                let line = fs::read_to_string(thread.path().join("schedstat")).unwrap_or_default();
                if let [running, _, slices] = numbers(&line)[..] {
                    usage.cpu += Duration::from_nanos(running);
                    usage.wakeups += slices;
                }
            }
            usage.megabytes += megabytes(pid);
        }
        usage
    }

    /// Without the descendants and the wakeups, but with the threads that have ended.
    pub fn of_one(pid: u32) -> Self {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let ticks = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
        let ticks: u64 = ticks.map(|it| it.parse::<u64>().unwrap()).sum();
        Self { cpu: Duration::from_millis(10 * ticks), wakeups: 0, megabytes: megabytes(pid) }
    }
}

/// A process that has ended has none.
fn megabytes(pid: u32) -> f64 {
    let memory = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let kibibytes = memory.lines().find_map(|line| line.strip_prefix("Pss:")).unwrap_or("0");
    numbers(kibibytes)[0] as f64 * 1024.0 / 1e6
}

fn numbers(line: &str) -> Vec<u64> {
    line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}
