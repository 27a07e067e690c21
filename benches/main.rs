//! Speed and memory of the real binary, on Linux. `docs/performance.md` has the figures.
//!
//! `cargo bench` runs all of [`BENCHMARKS`], and `cargo bench -- NAME…` runs the named ones.

mod agents;
mod builds;
mod diffs;
mod extensions;
mod page;
mod repositories;
mod runners;
mod sessions;
mod sizes;
#[expect(dead_code, unused_imports, reason = "the tests use the rest of it")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;
mod targets;
mod timing;
mod timing_server;
mod usage;
mod verdicts;

const BENCHMARKS: [(&str, fn()); 23] = [
    ("start", targets::start),
    ("idle", targets::idle),
    ("markdown", targets::markdown),
    ("turns", targets::turns),
    ("history", targets::long_history),
    ("sessions", sessions::measure),
    ("page", page::measure),
    ("files", targets::many_files),
    ("repository", repositories::generated),
    ("linux", repositories::linux),
    ("builds", builds::measure),
    ("verdicts", verdicts::measure),
    ("plans", sizes::plans),
    ("workspaces", sizes::workspaces),
    ("inputs", sizes::large_inputs),
    ("agents", agents::measure),
    ("slurm", runners::warm_start),
    ("runners", runners::measure),
    ("coordinator", runners::coordinator),
    ("extensions", extensions::measure),
    ("diffs", diffs::scaling),
    ("scrolling", diffs::scrolling),
    ("difftastic", diffs::compare_with_other_tools),
];

fn main() {
    let known = BENCHMARKS.map(|(name, _)| name);
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    assert!(wanted.iter().all(|name| known.contains(&&**name)), "the benchmarks are {known:?}");
    for (name, benchmark) in BENCHMARKS {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            println!("\n# {name}");
            benchmark();
        }
    }
}
