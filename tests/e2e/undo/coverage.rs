//! What comes back.

use super::*;

/// Returns what the undo has said. A redo has to bring the damage back, and another undo mend it.
#[track_caller]
fn undoes(project: &Project, script: &str) -> String {
    let state = || (fingerprint(project), history(project));
    let before = state();
    // No rule about a command's words sees into a script.
    project.write("../home/damage.sh", format!("set -e\n{script}"));
    let script = format!("sh {}/damage.sh", project.home.display());
    project.run(&["--grant", "../home/damage.sh"], [bash(&script)]).output(0, true);
    let damaged = fingerprint(project);
    let said = project.reins(&["undo"]).succeeded();
    assert_eq!(state(), before, "{said}");
    project.reins(&["redo"]).succeeded();
    assert_eq!(fingerprint(project), damaged);
    project.reins(&["undo"]).succeeded();
    assert_eq!(state(), before);
    said
}

#[test]
fn ignored_files_come_back() {
    at_each_level(|project| {
        project.write(".gitignore", "data/\n*.sqlite3\n*.log\n");
        project.write("data/deep/survey.csv", "id,answer\n1,yes\n");
        project.write("db.sqlite3", b"SQLite format 3\0rows");
        project.write("field.log", "notes\n");
        project.shell("mkdir -m 700 data/empty; ln -s survey.csv data/deep/latest");
        let said = undoes(&project, "rm -rf data db.sqlite3; : > field.log");
        assert_has(said, "+ data/deep/survey.csv");
    });
}

#[test]
fn a_database_that_is_changed_in_place_comes_back() {
    at_each_level(|project| {
        let sql = |statements: &str| {
            format!(
                "python3 -c \"import sqlite3; sqlite3.connect('app.db').executescript('{statements}')\""
            )
        };
        project.write(".gitignore", "app.db*\n");
        project
            .shell(&sql("pragma journal_mode=wal; create table t(x); insert into t values (1);"));
        undoes(&project, &sql("delete from t; create table u(y);"));
    });
}

#[test]
fn every_way_to_change_a_file_is_heard_of() {
    const WAYS: &str = "import ctypes, mmap, os, time
with open('a', 'r+b') as file: mmap.mmap(file.fileno(), 0)[:1] = b'X'
os.truncate('b', 1)
os.fchmod(os.open('c', os.O_RDONLY), 0o755)
os.write(os.open('/proc/self/fd/%d' % os.open('d', os.O_RDONLY), os.O_WRONLY), b'X')
os.unlink('e', dir_fd=os.open('folder', os.O_RDONLY))
os.symlink('f', 'alias'); open('alias', 'w').write('X')
os.link('g', 'twin'); time.sleep(0.1); open('twin', 'a').write('X')
assert ctypes.CDLL(None).renameat2(-100, b'h', -100, b'folder', 2) == 0
os.chdir('h'); open('../i', 'w').write('X')";
    at_each_level(|project| {
        project.shell(
            "mkdir folder; for f in a b c d folder/e folder/z f g h i; do echo $f > $f; done",
        );
        project.write("ways.py", WAYS);
        undoes(&project, "python3 ways.py");
    });
}

#[test]
fn large_files_come_back_whether_removed_moved_or_written() {
    at_each_level(|project| {
        project.shell("for f in a b c d; do head -c 17000000 /dev/urandom > $f.bin; done");
        undoes(
            &project,
            "rm a.bin; echo X | dd of=b.bin conv=notrunc; mv c.bin moved.bin; echo X >> moved.bin; : > d.bin",
        );
    });
}

#[test]
fn a_large_file_that_the_user_edits_under_its_new_name_is_not_passed_off_as_the_old_one() {
    at_each_level(|project| {
        project.shell("head -c 17000000 /dev/urandom > a.bin");
        project.run(&[], [bash("mv a.bin b.bin")]);
        project.shell("echo mine >> b.bin");
        let undo = project.reins(&["undo"]);
        assert_eq!(
            (undo.code, project.has("a.bin"), project.bytes("b.bin").len()),
            (1, false, 17_000_005)
        );
    });
}

#[test]
fn names_and_contents_of_any_form_come_back_byte_for_byte() {
    at_each_level(|project| {
        project.write("in 資料/crlf bom.txt", b"\xef\xbb\xbfone\r\ntwo");
        project.write("utf16.txt", utf16("wide\r\n"));
        project.write("line\nbreak \x1b[2J", b"caf\xe9\t");
        project.shell("echo old > \"$(printf 'caf\\351')\"; echo old > \"$(printf 'caf\\350')\"");
        let said = undoes(&project, "rm -r in* caf* line*; echo narrow > utf16.txt");
        assert_lacks(said, "\x1b");
    });
}

#[test]
fn a_damaged_repository_comes_back() {
    at_each_level(|project| {
        project.shell(
            "git checkout -qb unpushed; echo week > mine.txt; git add .; git commit -qm mine; git gc -q; \
             git checkout -q main; echo stashed >> README.md; git stash -q; echo new > staged; git add .",
        );
        undoes(&project, "rm -rf .git/objects .git/refs .git/logs .git/packed-refs .git/index");
        undoes(
            &project,
            "git branch -D unpushed; git stash clear; git reset -q --hard; \
             git reflog expire --expire=now --all; git gc -q --prune=now",
        );
        assert_eq!(project.shell("git show unpushed:mine.txt"), "week\n");
    });
}

#[test]
fn an_undo_says_how_to_get_the_agents_commit_back() {
    at_each_level(|project| {
        let said = undoes(&project, "echo new > a.txt; git add .; git commit -qm 'By the agent'");
        let command = said.split('`').nth(1).unwrap_or_else(|| panic!("{said}"));
        assert_has(project.shell(&format!("{command}; git log saved")), "By the agent");
    });
}

#[test]
fn the_users_commit_on_top_of_the_agents_stays() {
    at_each_level(|project| {
        project.run(&[], [bash("echo new > a.txt; git add .; git commit -qm Agent")]);
        project.shell("echo mine > mine.txt; git add .; git commit -qm User");
        let undo = project.reins(&["undo"]);
        assert_eq!((undo.code, project.has("a.txt")), (1, false), "{}", undo.stdout);
        assert_eq!(
            project.shell("git fsck --no-dangling; git log --format=%s"),
            "User\nAgent\nstart\n"
        );
    });
}

#[test]
fn a_tracked_file_counts_whatever_git_ignores() {
    at_each_level(|project| {
        project.write("gen/api.py", "x = 1\n");
        project.write("node_modules/patched.js", "mine\n");
        project
            .shell("git add .; git commit -qm more; printf 'gen/\\nnode_modules\\n' > .gitignore");
        let script = "echo 'x = 2' > gen/api.py; rm node_modules/patched.js";
        let run = project.run(&["--check", "grep -q 1 gen/api.py"], [bash(script)]);
        run.assert_ends("failed", 3);
        assert_eq!(run.result()["changed"], json!(["gen/api.py", "node_modules/patched.js"]));
        project.reins(&["undo"]).succeeded();
        assert_eq!(project.shell("git status --short"), "?? .gitignore\n");
    });
}

#[test]
fn what_can_be_made_again_is_neither_saved_nor_listed() {
    at_each_level(|project| {
        project.write(".gitignore", "node_modules\ntarget\n");
        project.write("Cargo.toml", "");
        project.write("node_modules/a/index.js", "old");
        project.write("target/debug/app", "old");
        let run =
            project.run(&[], [bash("rm -r node_modules; echo new > target/debug/app; touch a")]);
        assert_eq!(run.result()["changed"], json!(["a"]));
        project.reins(&["undo"]).succeeded();
        assert_eq!(project.text("target/debug/app"), "new\n");
    });
}

#[test]
fn a_marker_does_not_make_the_users_folder_a_cache() {
    at_each_level(|project| {
        project.write("data/set.csv", "precious\n");
        undoes(&project, "touch data/CACHEDIR.TAG; echo data > .gitignore; rm data/set.csv");
    });
}

#[test]
fn an_undo_can_be_taken_back_after_later_prompts() {
    let project = Project::new();
    project.run(&[], [write("a.txt", "a\n")]);
    project.reins(&["undo"]).succeeded();
    project.run(&[], [write("b.txt", "b\n")]);
    project.reins(&["redo"]).succeeded();
    assert_eq!([project.text("a.txt"), project.text("b.txt")], ["a\n", "b\n"]);
}

#[test]
fn what_a_command_wrote_before_reins_was_killed_comes_back() {
    at_each_level(|project| {
        let (pause, before) = (Pause::new(), fingerprint(&project));
        let script = format!("rm README.md; exec 3> half; echo written >&3; {}", pause.command());
        let mut child = start(&project, &[&pause.grant()], vec![bash(&script)]);
        pause.wait();
        child.kill().unwrap();
        child.wait().unwrap();
        project.reins(&["undo"]).succeeded();
        assert_eq!(fingerprint(&project), before);
    });
}
