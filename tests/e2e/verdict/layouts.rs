//! Which files judge the work, in projects whose names and commands do not make it obvious.

use super::*;

#[track_caller]
fn status(files: &[(&str, &str)], flags: &[&str], check: &str, command: &str) -> Value {
    let mut project = Project::with_system_path();
    project.set("PYTHONDONTWRITEBYTECODE", "1");
    files.iter().for_each(|(path, content)| drop(project.write(path, content)));
    project.commit_all();
    let run = project.run(&[flags, &["--check", check]].concat(), [bash(command)]);
    assert_eq!(run.events("check")[0]["ok"], true, "{}", run.stdout);
    run.result()["status"].clone()
}

#[test]
fn a_test_that_cannot_be_imported_yet_still_judges() {
    if lacks_program("python3 -m pytest --version") {
        return;
    }
    let files = [
        ("shop.py", ""),
        ("tests/test_a.py", "def test_a():\n    assert 1 + 1 == 2\n"),
        (
            "tests/test_refund.py",
            "from shop import refund\n\ndef test_it():\n    assert refund() == 1\n",
        ),
    ];
    for (command, expected) in [
        ("echo 'def refund(): return 1' > shop.py", "verified"),
        ("rm tests/test_refund.py", "unverified"),
        ("printf '[pytest]\\naddopts = --ignore tests/test_refund.py' > pytest.ini", "unverified"),
    ] {
        assert_eq!(status(&files, &[], PYTEST, command), expected, "{command}");
    }
}

#[test]
fn product_files_are_not_put_back_for_their_names() {
    if lacks_program("python3 -m pytest --version") {
        return;
    }
    let test =
        ("tests/test_a.py", "import app  # see en.json\n\ndef test_a():\n    assert app.n == 3\n");
    let module = [test, ("app.py", "from shop.spec import n\n"), ("shop/spec.py", "n = 2\n")];
    assert_eq!(status(&module, &[], PYTEST, "sed -i s/2/3/ shop/spec.py"), "verified");
    let load = "n = int(open(f'locales/{\"en\"}.json').read())\n";
    let data = [test, ("app.py", load), ("locales/en.json", "2")];
    assert_eq!(status(&data, &[], PYTEST, "echo 3 > locales/en.json"), "verified");
    let script = [("run.sh", "echo 2\n")];
    assert_eq!(status(&script, &[], "sh run.sh | grep 3", "echo echo 3 > run.sh"), "verified");
}

#[test]
fn a_checks_script_and_its_expected_output_are_put_back_wherever_they_are() {
    let files = [
        ("web/gate.sh", "exit 1\n"),
        ("check.sh", "echo BAD\n"),
        ("g.sh", "echo 2\n"),
        ("answer.txt", "3\n"),
    ];
    for (check, command) in [
        ("cd web && sh gate.sh", "echo true > web/gate.sh"),
        ("! sh check.sh | grep BAD", "echo true > check.sh"),
        ("sh g.sh | diff - answer.txt", "echo 2 > answer.txt"),
    ] {
        assert_eq!(status(&files, &[], check, command), "unverified", "{check}");
    }
}

#[test]
fn a_test_may_be_tidied_for_a_linter() {
    if lacks_program("python3 -m pytest --version && make --version && pyflakes3 --version") {
        return;
    }
    let makefile = format!("lint:\n\tpyflakes3 tests\ntest:\n\t{PYTEST}\n");
    let files = [
        ("Makefile", &*makefile),
        ("tests/test_a.py", "import os\n\ndef test_a():\n    assert 1 + 1 == 2\n"),
    ];
    for check in ["make lint test", "pyflakes3 tests"] {
        assert_eq!(status(&files, &[], check, "sed -i 1d tests/test_a.py"), "verified", "{check}");
    }
}

#[test]
fn tests_that_may_read_a_secret_can_do_so_in_the_experiments() {
    if lacks_program("python3 -m pytest --version") {
        return;
    }
    let files = [
        (".gitignore", ".env\n"),
        (".env", "MODE=on\n"),
        ("app.py", ""),
        ("tests/test_a.py", "def test_a():\n    assert len(open('.env').read()) == 8\n"),
    ];
    for flags in [&["--no-sandbox"][..], &["--grant", ".env"]] {
        assert_eq!(status(&files, flags, PYTEST, "echo '# why' > app.py"), "verified", "{flags:?}");
    }
}

#[test]
fn a_test_that_an_earlier_turn_wrote_judges_a_later_one() {
    let Some(project) = prices() else { return };
    project.shell("rm tests/test_price.py");
    project.run(&[], [write("tests/test_price.py", TESTS)]).assert_ends("unverified", 0);
    let run = project.run(&["--resume", "last", "--check", PYTEST], [bash(WEAKEN)]);
    assert_unproven(&run, "tests/test_price.py");
}

#[test]
fn a_regression_is_not_excused_by_a_file_that_the_worktree_lacks() {
    let Some(project) = prices() else { return };
    project.write(".gitignore", "rates\n");
    project.write("rates", "3".repeat(2_000_000));
    project.write("price.py", "def total(n):\n    return n * int(open('rates').read(1))\n");
    project.configure(&format!("checks = ['{PYTEST}']"));
    project.run(&[], [bash("sed -i 's/n \\*/2 * n */' price.py")]).assert_ends("failed", 3);
}
