//! The `apply_patch` tool.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::edits::{saved_forms, write_saved_forms};
use crate::support::*;

fn patch(body: &str) -> Reply {
    call("apply_patch", json!({"patch": format!("*** Begin Patch\n{body}\n*** End Patch")}))
}

#[test]
fn one_patch_adds_updates_moves_and_deletes() {
    let project = Project::new();
    project.write("a.py", "def one():\n    return 0\n\ndef two():  \n    return 0\n");
    project.write("gone.txt", "x\n");
    let script = project.write("old.sh", "echo a\n");
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    let body = "*** Update File: a.py\n@@ def two():\n-    return 0\n+    return 2\n\n@@\n+# end\n\
                *** Add File: deep/new.txt\n+new\n\
                *** Update File: old.sh\n*** Move to: bin/new.sh\n-echo a\n+echo b\n\
                *** Delete File: gone.txt";
    project.run(&[], [patch(body)]).output(0, true);
    assert_eq!(
        project.text("a.py"),
        "def one():\n    return 0\n\ndef two():  \n    return 2\n# end\n"
    );
    assert_eq!((&*project.text("deep/new.txt"), &*project.shell("bin/new.sh")), ("new\n", "b\n"));
    assert!(!project.has("gone.txt") && !project.has("old.sh"));
}

#[test]
fn a_patch_keeps_every_way_of_saving_a_file() {
    let project = Project::new();
    let forms = write_saved_forms(&project, "old");
    let hunk = |name| {
        format!(
            "*** Update File: {name}\n@@\n un café crème\n-\told\n+\tnew\n fin\n*** End of File"
        )
    };
    project.run(&[], forms.iter().map(|(name, _)| patch(&hunk(name))));
    for (name, expected) in saved_forms("new") {
        assert_eq!(project.bytes(name), expected, "{name}");
    }
}

#[test]
fn all_of_a_patch_applies_or_none() {
    let project = Project::new();
    project.write("a.txt", "one\n");
    project.write("b.txt", "same\nother\nsame\n");
    for (rest, reason) in [
        ("*** Update File: b.txt\n-othre\n+x", "2\tother"),
        ("*** Update File: b.txt\n-same\n+x", "matches 2 places"),
        ("*** Update File: b.txt\n@@ nowhere\n+x", "not there"),
        ("*** Update File: b.txt\n*** Move to: a.txt", "it exists"),
        ("*** Add File: b.txt\n+x", "not read"),
        ("*** Add File: ../out\n+x", "outside the workspace"),
        ("*** Delete File: a.txt", "twice"),
        ("*** Delete File: absent", "no file"),
        ("nonsense", "Line 5 of the patch"),
        // Each is possible alone, so this one fails only while it is being saved.
        ("*** Add File: new/x/y\n+x\n*** Add File: new/x\n+x", "Nothing was changed"),
    ] {
        let run = project.run(&[], [patch(&format!("*** Update File: a.txt\n-one\n+two\n{rest}"))]);
        assert_has(run.output(0, false), reason);
        assert_eq!(project.shell("ls -A; cat a.txt"), "a.txt\nb.txt\none\n", "{rest}");
    }
}

#[test]
fn deleting_a_link_leaves_its_target() {
    let project = Project::new();
    symlink(project.write("target", "x"), project.root.join("link")).unwrap();
    project.run(&[], [patch("*** Delete File: link")]).output(0, true);
    assert_eq!(project.shell("ls"), "target\n");
}

#[test]
fn a_hunk_never_lands_in_another_function_than_it_names() {
    let project = Project::new();
    let source = "def a():\n    x = 1\n    x = 1\ndef b():\n    y = 2\ndef c():\n    x = 1\n";
    project.write("a.py", source);
    let hunk = |name, line| format!("@@ def {name}():\n-    {line}\n+    {line}0\n");
    let update = |hunks: [String; 2]| {
        patch(&format!("*** Update File: a.py\n{}", hunks.concat().trim_end()))
    };
    let run = project.run(
        &[],
        [
            update([hunk("b", "y = 2"), hunk("a", "x = 1")]),
            update([hunk("a", "x = 1"), hunk("a", "x = 1")]),
        ],
    );
    assert_has(run.output(0, false), "in the file's order");
    assert_eq!(project.text("a.py"), source.replacen("x = 1", "x = 10", 2));
}

#[test]
fn an_ignored_file_that_a_patch_deletes_comes_back_with_an_undo() {
    let project = Project::new();
    project.write(".gitignore", "local\n");
    project.write("local", "A=1\n");
    project.run(&[], [patch("*** Delete File: local")]).output(0, true);
    assert!(!project.has("local"));
    project.reins(&["undo"]).succeeded();
    assert_eq!(project.text("local"), "A=1\n");
}

#[test]
fn a_file_that_no_undo_reaches_is_not_deleted_unread() {
    let project = Project::new();
    let file = project.write("../granted/local", "A=1\n");
    let run =
        project.run(&["--grant", "../granted:rw"], [patch("*** Delete File: ../granted/local")]);
    assert_has(run.output(0, false), "Read it first");
    assert!(file.exists());
}
