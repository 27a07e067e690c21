//! Speed and memory of the real binary, on Linux. `docs/performance.md` has the figures.
//!
//! `cargo bench` takes them all, and `cargo bench -- NAME…` those of [`MEASURES`] that it names.

mod agents;
mod builds;
mod diffs;
mod extensions;
mod pacer;
mod repositories;
mod sizes;
#[expect(dead_code, unused_imports, reason = "the tests use the rest of their harness")]
#[path = "../tests/e2e/support/mod.rs"]
mod support;
mod targets;
mod timing;
mod usage;

const MEASURES: [(&str, fn()); 17] = [
    ("start", targets::start),
    ("idle", targets::idle),
    ("markdown", targets::markdown),
    ("turns", targets::turns),
    ("history", targets::long_history),
    ("files", targets::many_files),
    ("repository", repositories::generated),
    ("linux", repositories::linux),
    ("builds", builds::measure),
    ("plans", sizes::plans),
    ("workspaces", sizes::workspaces),
    ("inputs", sizes::large_inputs),
    ("agents", agents::measure),
    ("extensions", extensions::measure),
    ("diffs", diffs::scaling),
    ("scrolling", diffs::scrolling),
    ("difftastic", diffs::beside_peers),
];

fn main() {
    let known = MEASURES.map(|(name, _)| name);
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    assert!(wanted.iter().all(|name| known.contains(&&**name)), "the measures are {known:?}");
    for (name, measure) in MEASURES {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            println!("\n# {name}");
            measure();
        }
    }
}
