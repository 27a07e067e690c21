//! Edits by a model that does not know the file as it is: it has seen only a part, or forgets its own edit.

use crate::support::*;

fn lines(numbers: impl Iterator<Item = usize>) -> String {
    numbers.map(|number| format!("line {number}\n")).collect()
}

fn part(offset: usize, limit: usize) -> (&'static str, Value) {
    ("read", json!({"path": "long", "offset": offset, "limit": limit}))
}

fn patch(body: &str) -> Reply {
    call("apply_patch", json!({"patch": format!("*** Begin Patch\n{body}\n*** End Patch")}))
}

#[test]
fn a_write_drops_only_lines_that_were_shown() {
    let project = Project::new();
    project.write("long", lines(1..=3_000));
    let run = project.run(
        &[],
        [
            read("long"),
            write("long", &lines(1..=2_000)),
            edit("long", "line 5\n", "line 5\nnew\nnewer\n"),
            patch("*** Delete File: long\n*** Add File: long\n+short"),
        ],
    );
    assert_has(run.output(1, false), "not seen in full: 2001-3000.");
    assert_has(run.output(3, false), "not seen in full: 2003-3002.");
    assert_has(project.text("long"), "line 3000");

    let rest = calls(&[part(2_003, 500), part(2_503, 500)]);
    let run = project.run(&["--resume", "last"], [write("long", ""), rest, write("long", "short")]);
    run.output(0, false);
    assert_eq!(project.text("long"), "short");
}

#[test]
fn a_long_line_a_mention_and_a_read_in_the_same_reply_show_too_little() {
    let project = Project::new();
    project.write("long", format!("top\n{}\n", "x".repeat(3_000)));
    project.write("short", "mine\n");
    let blind =
        [("read", json!({"path": "short"})), ("write", json!({"path": "short", "content": ""}))];
    let steps =
        [write("long", "top\n"), calls(&blind), calls(&[part(2, 1)]), write("long", "top\n")];
    project.model.play(steps.into_iter().chain([say("Done.")]));
    let run = project.reins(&["run", "--json", "shorten @long"]);
    assert_has(run.output(0, false), "not seen in full: 2.");
    assert_has(run.output(2, false), "not seen in full: 1.");
    assert_eq!([project.text("long"), project.text("short")], ["top\n", "mine\n"]);
}

#[test]
fn what_is_cut_to_fit_the_window_has_not_been_seen() {
    let project = Project::new();
    project.configure("[models.'test/coder']\ncontext = 12000");
    project.write("long", lines(1..=1_900));
    let run = project.run(&[], [read("long"), write("long", "line 1\n")]);
    assert_has(run.output(0, true), "left out to fit your window");
    assert_has(run.output(1, false), "not seen in full");
}

#[test]
fn an_edit_or_a_patch_that_has_been_made_says_so_and_is_not_made_twice() {
    let before =
        "import os\n\ndef add(a, b):\n    return a - b\n\ndef unused():\n    pass\n# end\n";
    let hunks = |hunks: &str| patch(&format!("*** Update File: a.py\n{hunks}"));
    for repeated in [
        edit("a.py", "return a - b", "return a + b"),
        edit("a.py", "import os\n", "import os\nimport sys\n"),
        hunks("@@ def add(a, b):\n-    return a - b\n+    return a + b"),
        hunks("@@\n import os\n+import sys"),
        hunks("@@\n     return a - b\n-\n-def unused():\n-    pass\n # end"),
    ] {
        let project = Project::new();
        project.write("a.py", before);
        let run = project.run(&[], [repeated.clone(), bash("cp a.py once"), repeated]);
        assert_has(run.output(0, true), "Changed a.py");
        assert_has(run.output(2, true), " already in a.py");
        assert_eq!(project.text("a.py"), project.text("once"));
    }
}

#[test]
fn a_miss_is_not_taken_for_an_edit_that_has_been_made() {
    let project = Project::new();
    project.write("a.py", "retries = 3\n\nlimit  = 1\nwait = 2\n");
    let run = project.run(
        &[],
        [
            edit("a.py", "limit = 1", "retries = 3"),
            edit("a.py", "wait = 20", "retries = 3"),
            edit("a.py", "retries = 3\n\nlimits = 1\n", "retries = 3\n"),
            patch("*** Update File: a.py\n@@\n retries = 3\n-gone = 1"),
        ],
    );
    assert_has(run.output(0, false), "only in whitespace");
    assert_has(
        run.output(1, false),
        "new_string is there already, at line 1: if that is the place",
    );
    assert_has(run.output(2, false), "If you have removed that text already");
    assert_has(run.output(3, false), "does not match");
}
