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

#[test]
fn new_text_that_is_part_of_something_else_does_not_show_that_an_edit_has_been_made() {
    let project = Project::new();
    project.write("a.py", "import os\nimport requests\nimport sys\nimport xml.dom\n");
    project.write(
        "b.py",
        "retries = 100\n# check(user)\nif a:\n  return 2\nreturn 3\n\n\n\nlast = 1\n",
    );
    let run = project.run(
        &[],
        [
            edit("a.py", "import os", "import os\nimport re"),
            edit("a.py", "import sys", "import sys\nimport xml"),
            edit("b.py", "retries = 5", "retries = 10"),
            edit("b.py", "# chek(user)", "check(user)"),
            edit("b.py", "return 1", "return 2"),
            edit("b.py", "retries = 7", "last = 1"),
        ],
    );
    assert_eq!(
        project.text("a.py"),
        "import os\nimport re\nimport requests\nimport sys\nimport xml\nimport xml.dom\n"
    );
    assert_has(run.output(2, false), "old_string is not in b.py. The nearest lines");
    (3..6).for_each(|index| assert_has(run.output(index, false), "if that is the place"));
    assert_has(run.output(5, false), "9\tlast = 1");
    assert_lacks(run.output(5, false), "retries");
}

#[test]
fn a_hunk_counts_as_applied_only_at_its_own_place() {
    let project = Project::new();
    project.write("a.py", "class A:\n def a():\n  x()\n  log()\n def b():\n  x()\n");
    project.write("b.py", "def b():\n  pass\ndef c():\n  return 2\n");
    let hunk = "@@ class A:\n   x()\n+  log()";
    let run = project.run(
        &[],
        [
            patch(&format!("*** Update File: a.py\n{hunk}\n{hunk}")),
            patch("*** Update File: b.py\n@@ def b():\n-  return 1\n+  return 2"),
        ],
    );
    assert_has(run.output(0, true), "hunk 1 has been applied already");
    assert_eq!(project.text("a.py").matches("  x()\n  log()\n").count(), 2);
    assert_has(run.output(1, false), "does not match");
}

#[test]
fn text_that_an_earlier_edit_removes_does_not_show_that_a_later_one_has_been_made() {
    let project = Project::new();
    project.write("a.py", "a = 1\nb = 2\n");
    let edits = [("a = 1\nb = 2", "c = 3"), ("a = 0", "a = 1")]
        .map(|(old, new)| json!({"old_string": old, "new_string": new}));
    let run = project.run(&[], [call("edit", json!({"path": "a.py", "edits": edits}))]);
    assert_has(run.output(0, false), "Edit 2: old_string is not in a.py");
    assert_eq!(project.text("a.py"), "a = 1\nb = 2\n");
}
