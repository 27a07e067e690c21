//! `reins merge`: nothing of either side is lost.

use std::fs;

use super::{LINES, listed, repository, tree_of, work};
use crate::support::*;

#[test]
fn a_merge_keeps_the_users_edits_and_can_be_undone_and_repeated() {
    let project = repository();
    work(&project, "tax", &[], "sed -i.x s/one/ONE/ a.txt; rm a.txt.x; mkdir d; echo new > d/b");
    project.write("a.txt", LINES.replace("five", "mine"));
    project.shell("git add a.txt");
    let index = project.shell("git ls-files -s");
    assert_has(project.reins(&["merge", "tax"]).succeeded(), "Merged 2 files");
    assert_eq!(project.text("a.txt"), "ONE\ntwo\nthree\nfour\nmine\n");
    assert_eq!(project.shell("git ls-files -s"), index);
    assert_eq!(listed(&project, "tax")["worktree"], "merged");
    assert_has(project.reins(&["merge"]).succeeded(), "nothing to merge");

    project.write("a.txt", "ONE\ntwo\nlater\nfour\nmine\n");
    assert_has(project.reins(&["undo"]).succeeded(), "Took the merge of 2 files back");
    assert_eq!(
        (&*project.text("a.txt"), project.has("d")),
        ("one\ntwo\nlater\nfour\nmine\n", false)
    );
    project.reins(&["merge"]).succeeded();

    // What the user has done to merged work is not merged over.
    fs::remove_file(project.root.join("d/b")).unwrap();
    project.run(&["--resume", "last"], [bash("echo more > c")]);
    assert_has(project.reins(&["merge"]).succeeded(), "Merged 1 file");
    assert!(project.has("c") && !project.has("d/b"));

    // The worktree has the only copy of merged work that the folder has lost.
    project.shell("git reset -q --hard; git clean -qfd");
    assert_has(project.reins(&["discard"]).stdout, "lacks: a.txt, c, d/b.");
    assert_has(
        project.reins(&["merge"]).stdout,
        "no longer has what was merged into a.txt, c, d/b.",
    );
    assert_has(project.reins(&["merge", "--force"]).succeeded(), "Merged 3 files");

    project.shell(&format!("cd {}; git stash -qu", tree_of(&project, "tax").display()));
    assert_has(
        project.reins(&["merge"]).stdout,
        "back at its start in c (deleted), d/b (deleted), a.txt",
    );
    assert_eq!(project.shell("head -qn1 a.txt c d/b"), "ONE\nmore\nnew\n");
}

#[test]
fn every_kind_of_change_is_merged_but_a_secret_and_settings_are_only_named() {
    let project = repository();
    ["d/f", "f", "x.sh"].iter().for_each(|name| drop(project.write(name, "1\n")));
    project.commit_all();
    let script = "rm -r d f; echo D > d; mkdir f .reins; echo F > f/in; chmod +x x.sh; ln -s x.sh l; \
                  printf '\\0' > 'b é'; echo KEY=abcdefghijklmnop > .env; touch .reins/config.toml";
    work(&project, "all", &[], script);
    let run = project.reins(&["merge"]);
    assert_has(&run.stdout, "protected: .env, .reins/config.toml.");
    assert_eq!((run.code, project.has(".env"), project.has(".reins")), (1, false, false));
    assert_eq!(project.shell("test -x l; cat d f/in 'b é'"), "D\nF\n\0");
    assert_eq!(listed(&project, "all")["worktree"], "partly_merged");
    project.reins(&["undo"]).succeeded();
    assert_eq!(project.shell("git status -s"), "");
}

#[test]
fn the_checkouts_line_endings_are_no_edit() {
    let project = repository();
    project.write(".gitattributes", "*.txt text eol=crlf\n");
    project.commit_all();
    let run = work(&project, "tax", &[], "sed -i.x s/one/ONE/ a.txt; rm a.txt.x");
    assert_lacks(run.notices(), "uncommitted");
    project.reins(&["merge"]).succeeded();
    assert_eq!(project.text("a.txt"), LINES.replace("one", "ONE"));
}

#[test]
fn a_conflict_writes_nothing_and_the_agent_resolves_it_in_the_worktree() {
    let project = repository();
    work(&project, "tax", &[], "echo theirs > a.txt; echo new > b.txt");
    project.write("a.txt", "mine\n");
    project.write("notes.txt", "my notes\n");
    let held = project.reins(&["merge"]);
    assert_has(&held.stdout, "conflicting changes in a.txt");
    assert_has(&held.stdout, "--resolve");
    assert_eq!((held.code, project.reins(&["merge", "--force"]).code), (1, 1));
    assert_eq!((&*project.text("a.txt"), project.has("b.txt")), ("mine\n", false));

    project.model.play([say("I looked.")]);
    project.reins(&["merge", "--resolve"]).succeeded();
    assert_has(fs::read_to_string(tree_of(&project, "tax").join("a.txt")).unwrap(), "<<<<<<<");
    assert_has(project.reins(&["merge", "--force"]).stdout, "markers are left in a.txt");
    project.model.play([bash("echo both > a.txt"), say("Done.")]);
    project.reins(&["merge", "--resolve"]).succeeded();
    fs::remove_file(tree_of(&project, "tax").join("notes.txt")).unwrap();
    project.reins(&["merge"]).succeeded();
    assert_eq!((&*project.text("a.txt"), project.has("b.txt")), ("both\n", true));
    assert!(project.has("notes.txt"));
}

#[test]
fn work_that_the_checks_have_not_passed_as_it_stands_needs_force() {
    let project = repository();
    let held = |name: &str, why: &str| {
        let run = project.reins(&["merge", name]);
        assert_has(&run.stdout, why);
        assert_eq!((run.code, &*project.shell("git status -s")), (1, ""));
    };
    work(&project, "bad", &["--check", "false"], "echo x > bad").assert_ends("failed", 3);
    held("bad", "not verified: failed");

    work(&project, "good", &["--check", "test -f good"], "echo x > good")
        .assert_ends("verified", 0);
    project.shell("git switch -qc other");
    held("good", "on other, and the work began on main");
    project.shell("git switch -q main");
    fs::write(tree_of(&project, "good").join("good"), "by hand").unwrap();
    held("good", "files as they are now");
    assert_has(project.reins(&["merge", "good", "--force"]).succeeded(), "No check has run");
    assert_eq!(project.text("good"), "by hand");

    work(&project, "bad", &[], "echo x > worse");
    assert_has(project.reins(&["discard", "bad", "--force"]).stderr, "Give its id");
}
