//! What the benchmarks share.

use std::time::{Duration, Instant};

pub fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

pub fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort();
    times[times.len() * percent / 100]
}

pub fn median(times: Vec<Duration>) -> Duration {
    percentile(times, 50)
}
