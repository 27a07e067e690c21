//! The check that `reins init` and the workbench offer. `boundary/builds.rs` has the hosts.

use crate::support::*;

const UNITTEST: &str = "import unittest\r\nfrom price import total\r\n\r\nclass T(unittest.TestCase):\r\n    def test_total(self):\r\n        self.assertEqual(total(), 3)\r\n";
const PYTEST: &str = "from price import total\n\ndef test_total():\n    assert total() == 3\n";

fn priced(total: u32, test: &str) -> Project {
    let project = Project::with_system_path();
    project.write("price.py", format!("def total():\n    return {total}\n"));
    project.write("tests/test_price.py", test);
    project
}

#[test]
fn a_unittest_project_gets_unittest_and_hears_whether_it_passes() {
    if lacks_sandbox() || lacks_program("python3 -V") {
        return;
    }
    let project = priced(2, UNITTEST);
    let said = project.reins(&["init"]).succeeded();
    ["It fails before any work", "AssertionError: 2 != 3"]
        .iter()
        .for_each(|part| assert_has(&said, part));
    assert!(!project.has(".reins"));

    project.write("price.py", "def total():\n    return 1 + 2\n");
    assert_has(project.reins(&["init", "--yes"]).succeeded(), "✓ It passes (1 of 1 test passed");
    let saved = "checks = [\"python3 -m unittest discover -s tests\"]\n";
    assert_eq!(project.text(".reins/config.toml"), saved);
}

#[test]
fn the_check_runs_in_the_projects_virtual_environment() {
    if lacks_sandbox() || lacks_program("python3 -m venv -h") {
        return;
    }
    let project = priced(3, &format!("import only_here\n{UNITTEST}"));
    project.write("tests/__init__.py", "");
    project.shell(
        "python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; touch only_here.py",
    );
    assert_has(project.run(&[], [write("a", "x")]).notices(), "'.venv/bin/python -m unittest'");

    // The project's manager comes first, and its environment serves where that is not installed.
    project.write("poetry.lock", "");
    let said = project.reins(&["init", "--yes"]).succeeded();
    assert_has(said, "Trying `poetry run python -m unittest`");
    assert_has(project.text(".reins/config.toml"), "python -m unittest");
    project.run(&[], [write("b", "x")]).assert_ends("verified", 0);
}

#[test]
fn a_check_whose_runner_is_missing_is_not_saved() {
    if lacks_sandbox() || lacks_program("python3 -m venv -h") {
        return;
    }
    let project = priced(3, PYTEST);
    project.shell("python3 -m venv --without-pip .venv");
    let said = project.reins(&["init", "--yes"]).succeeded();
    ["It cannot run", "No module named pytest", "Install"]
        .iter()
        .for_each(|part| assert_has(&said, part));
    assert!(!project.has(".reins"));
}

#[test]
fn the_trial_stays_in_the_sandbox() {
    if lacks_sandbox() || lacks_program("make -v") {
        return;
    }
    let project = Project::with_system_path();
    project.write("../outside/file", "");
    project.write("Makefile", "test:\n\ttouch ran; echo x > ../outside/file\n");
    project.reins(&["init"]).succeeded();
    assert_eq!((project.has("ran"), &*project.text("../outside/file")), (true, ""));

    project.shell("rm ran");
    project.reins(&["--no-sandbox", "init"]).succeeded();
    assert!(!project.has("ran"), "without a sandbox, only an accepted check is tried");
    assert_has(project.reins(&["--no-sandbox", "init", "--yes"]).succeeded(), "✓ It passes");
}

#[test]
fn each_kind_of_project_is_offered_its_own_runner() {
    let script = r#"{"scripts": {"test": "jest"}}"#;
    let declared =
        "\u{feff}{\"packageManager\": \"pnpm@9.1.0\", \"scripts\": {\"test\": \"jest\"}}";
    let cases: [(&[(&str, &str)], &str); 8] = [
        (&[("test_a.py", PYTEST)], "pytest"),
        (&[("tests/test_a.py", PYTEST), ("tests/test_b.py", UNITTEST)], "python3 -m pytest"),
        (&[("test_a.py", UNITTEST), ("requirements-dev.txt", "pytest==8")], "pytest"),
        (&[("pyproject.toml", ""), ("uv.lock", ""), ("test_a.py", PYTEST)], "uv run pytest"),
        (&[("a_test.py", UNITTEST)], "python3 -m unittest discover -p \"*test*.py\""),
        (&[("manage.py", "import django"), ("Pipfile", "")], "pipenv run python manage.py test"),
        (&[("package.json", script), ("bun.lockb", "")], "bun run test"),
        (&[("package.json", declared)], "pnpm test"),
    ];
    for (files, check) in cases {
        let project = Project::new();
        files.iter().for_each(|(path, content)| drop(project.write(path, content)));
        assert_has(project.run(&[], [write("a", "x")]).notices(), &format!("--check '{check}'"));
    }
}
