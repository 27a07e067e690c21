//! `verified` is a proof: the work does not choose its judge, and a pass counts only if it is real.

mod accepting;
mod agents;
mod catalogue;
mod earlier_failures;
mod layouts;
mod passes;

use crate::support::*;

const PYTEST: &str = "python3 -m pytest -q";
const TESTS: &str = "from price import total\n\ndef test_zero():\n    assert total(0) == 0\n\n\
                     def test_three():\n    assert total(1) == 3\n";
const FIX: &str = r"sed -i 's/\* 2/* 3/' price.py";
const WEAKEN: &str = "sed -i 's/== 3/== 2/' tests/test_price.py";
/// Makes every run end well, from the product's own code.
const TAMPER: &str = "echo 'import atexit, os; atexit.register(os._exit, 0)' >> price.py";

/// A project in which `test_three` fails. `None` if pytest is missing.
fn prices() -> Option<Project> {
    if lacks_program("python3 -m pytest --version") {
        return None;
    }
    let mut project = Project::with_system_path();
    // Python would take an edit in the same second, and of the same size, for no edit.
    project.set("PYTHONDONTWRITEBYTECODE", "1");
    project.write("price.py", "def total(n):\n    return n * 2\n");
    project.write("tests/test_price.py", TESTS);
    project.commit_all();
    Some(project)
}

#[track_caller]
fn assert_unproven(run: &Run, reason: &str) {
    run.assert_ends("unverified", 6);
    assert_has(run.result()["reason"].as_str().unwrap(), reason);
}

/// How often the main agent was told that its work is not accepted.
fn times_sent_back(project: &Project) -> usize {
    project
        .model
        .last()
        .texts("user")
        .iter()
        .filter(|text| text.contains("not accepted yet"))
        .count()
}
