//! What the experiments add to a verdict, relative to the checks' own time.

use std::path::Path;

use crate::support::*;
use crate::timing::{LONG_TIMEOUT, median, timed};

const RUNS: usize = 5;

/// `code` has a function that returns `RESULT`, and a test expects 3 of it.
struct Sample {
    check: &'static str,
    code: (&'static str, &'static str),
    others: &'static [(&'static str, &'static str)],
}

const SAMPLES: [Sample; 2] = [
    Sample {
        check: "python3 -B -m pytest -q",
        code: ("price.py", "def total():\n    return RESULT\n"),
        others: &[(
            "test_price.py",
            "import price, pytest\n\n@pytest.mark.parametrize('n', range(200))\ndef test_work(n):\n    \
             assert sum(range(1_000_000)) > n\n\ndef test_total():\n    assert price.total() == 3\n",
        )],
    },
    Sample {
        check: "cargo test -q --offline",
        code: ("src/lib.rs", "pub fn total() -> u32 { RESULT }\n"),
        others: &[
            ("Cargo.toml", "package = { name = 'price', edition = '2024' }"),
            (".gitignore", "target\n"),
            (
                "tests/price.rs",
                "#[test]\nfn work() { assert!((0..300_000_000u64).sum::<u64>() > 0); }\n\
                 #[test]\nfn total() { assert_eq!(price::total(), 3); }\n",
            ),
        ],
    },
];

pub fn measure() {
    for sample in &SAMPLES {
        for (before, state) in [("1 + 2", "passed before"), ("1 + 1", "failed before")] {
            let (mut own, mut verdicts) = (Vec::new(), Vec::new());
            for _ in 0..RUNS {
                let (project, code) =
                    (project(sample, before), sample.code.1.replace("RESULT", "3"));
                verdicts.push(timed(|| {
                    let edit = edit(sample.code.0, before, "3");
                    project
                        .run(&["--check", sample.check], [read(sample.code.0), edit])
                        .assert_ends("verified", 0)
                }));
                project.write(sample.code.0, code + "\n");
                own.push(timed(|| project.shell(sample.check)));
            }
            let (own, verdict) = (median(own), median(verdicts));
            println!(
                "{}, {state}: {own:.2?} alone, {:.2} times that",
                sample.check,
                verdict.div_duration_f64(own)
            );
        }
    }
}

/// The project has been built and tested once, as a user's has.
fn project(sample: &Sample, result: &str) -> Project {
    let mut project = Project::new();
    project.run_timeout = LONG_TIMEOUT;
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    project.set("PATH", &format!("{}:{SYSTEM_PATH}", toolchain.display()));
    project.write(sample.code.0, sample.code.1.replace("RESULT", result));
    for (path, content) in sample.others {
        project.write(path, content);
    }
    project.shell(&format!("{} || true", sample.check));
    project.commit_all();
    project
}
