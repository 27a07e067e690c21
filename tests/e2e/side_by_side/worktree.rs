//! What a session's worktree has, what its agent can reach, and how it is removed.

use std::fs;
use std::path::PathBuf;

use super::{LINES, listed, repository, tree_of, work};
use crate::support::*;

#[test]
fn a_worktree_has_the_folders_settings_and_builds_but_not_its_secrets_or_edits() {
    let project = repository();
    project.write(".reins/config.toml", "worktree.setup = 'echo ready > prepared'\n");
    project.reins(&["trust"]).succeeded();
    project.reins(&["memory", "add", "Prices are in cents"]).succeeded();
    project.write("CLAUDE.local.md", "Call me Captain.");
    project.write("node_modules/left/index.js", "built\n");
    project.write(".env", "TOKEN=hunter2hunter2hunter2\n");
    project.write("a.txt", "my draft\n");
    let script = "cat prepared node_modules/left/index.js a.txt; wc -c < .env; echo new > b.txt";
    let run = work(&project, "feat/refunds", &["--check", "test -f b.txt"], script);
    run.assert_ends("verified", 0);
    assert_has(run.output(0, true), &format!("ready\nbuilt\n{LINES}0"));
    assert_has(run.notices(), "lacks your uncommitted changes to a.txt");
    let request = project.model.last().sent.to_string();
    ["Prices are in cents", "Call me Captain"].iter().for_each(|it| assert_has(&request, it));

    let row = listed(&project, "feat/refunds");
    assert_eq!([&row["branch"], &row["status"]], ["feat/refunds", "verified"]);
    assert_has(project.shell("git worktree list"), "[feat/refunds]");
    assert!(
        !project.has("b.txt")
            && fs::read(tree_of(&project, "feat/refunds").join(".env")).unwrap().is_empty()
    );
    assert_has(project.run(&["--resume", "last"], [bash("cat b.txt")]).output(0, true), "new");
    assert_has(project.reins(&["merge"]).succeeded(), "Merged 1 file");
    assert_eq!((project.has("prepared"), &*project.text("a.txt")), (false, "my draft\n"));
}

#[test]
fn the_agent_commits_on_its_branch_and_reaches_neither_the_users_checkout_nor_their_secrets() {
    if !lacks_full_sandbox() {
        [Kernel::AsItIs, Kernel::NoNamespaces].into_iter().for_each(commit_and_stray);
    }
}

fn commit_and_stray(kernel: Kernel) {
    let mut project = repository();
    project.kernel = kernel;
    project.write(".env", "TOKEN=hunter2hunter2hunter2\n");
    project.write("debug.log", "sent hunter2hunter2hunter2\n");
    project.write("payroll.csv", "salaries\n");
    project.commit_all();
    let rule = format!("Read(/{}/payroll.csv)", project.root.display());
    project.write(
        "../home/.claude/settings.json",
        json!({"permissions": {"deny": [rule]}}).to_string(),
    );
    let state =
        || project.shell("git rev-parse main; git symbolic-ref HEAD; git status -s; ls .git/hooks");
    let (before, root) = (state(), project.root.display());
    let script = format!(
        "echo new > b.txt; git add b.txt; git commit -qm mine && echo committed; cat {root}/.env debug.log payroll.csv; \
         echo x > {root}/a.txt; git rev-parse HEAD > {root}/.git/refs/heads/main; echo x > {root}/.git/index; \
         echo x > {root}/.git/hooks/pre-commit; true"
    );
    let output = work(&project, "tax", &[], &script).output(0, true);
    assert_has(&output, "committed");
    assert_has(&output, "sent [masked TOKEN]");
    ["hunter2", "salaries"].iter().for_each(|secret| assert_lacks(&output, secret));
    assert_eq!(state(), before);

    assert_has(project.reins(&["discard", "tax"]).stdout, "your folder lacks: b.txt");
    assert_has(project.reins(&["discard", "tax", "--force"]).succeeded(), "branch tax stays");
    assert_eq!(project.shell("git show tax:b.txt"), "new\n");
}

#[test]
fn a_subfolder_and_a_submodule_come_along() {
    let project = Project::new();
    project.write("app/a.txt", LINES);
    project.write("../lib/lib.txt", "shared\n");
    project.commit_all();
    project.shell(
        "cd ../lib; git init -q; git add .; git -c user.name=T -c user.email=t@example.com commit -qm lib; \
         cd ../shop; git -c protocol.file.allow=always submodule -q add ../lib app/lib; git commit -qm lib",
    );
    let run =
        project.run(&["--worktree", "-C", "app"], [bash("cat lib/lib.txt; echo six >> a.txt")]);
    assert_has(run.output(0, true), "shared");
    project.reins(&["merge", "-C", "app", "do-the-task"]).succeeded();
    assert_eq!(project.shell("git status -s"), " M app/a.txt\n");
    project.reins(&["discard", "-C", "app"]).succeeded();
    let left = project.shell("git worktree list; git -C app/lib worktree list; git branch");
    assert_eq!(left.lines().count(), 3, "{left}");

    let tree = untouched_tree(&project, "lib");
    let commit = "git -c user.name=T -c user.email=t@example.com commit -qm kept --allow-empty";
    project.shell(&format!("cd {}/lib; {commit}", tree.display()));
    assert_has(
        project.reins(&["discard", "-C", "app", "lib", "--force"]).succeeded(),
        "now on lib-",
    );
    assert_has(project.shell("git -C app/lib log --branches --format=%s"), "kept");
}

/// The workspace of a new session in `app`, which has changed nothing.
fn untouched_tree(project: &Project, name: &str) -> PathBuf {
    work(project, name, &["-C", "app"], "true");
    let all = project.reins(&["sessions", "-C", "app", "--json"]).lines();
    all.iter().find(|it| it["name"] == name).unwrap()["workspace"].as_str().unwrap().into()
}

#[test]
fn the_tops_deny_rules_hold_in_a_subfolder_and_no_changed_filter_runs_outside_the_sandbox() {
    if lacks_full_sandbox() {
        return;
    }
    let project = Project::new();
    let rules = json!({"permissions": {"deny": ["Read(./ops/pay.csv)"]}});
    project.write(".claude/settings.json", rules.to_string());
    project.write("ops/pay.csv", "salaries\n");
    project.write("ops/b.dat", "data\n");
    project.write("app/filter.sh", "cat\n");
    project.write(".gitattributes", "*.dat filter=t\n");
    project.commit_all();
    project.shell("for way in clean smudge; do git config filter.t.$way 'sh app/filter.sh'; done");
    let tree = untouched_tree(&project, "tax");
    let script = "cat ../ops/*; echo gc=$(git config gc.auto)";
    let output = project.run(&["-C", "app", "--resume", "tax"], [bash(script)]).output(0, true);
    ["data", "gc=0"].iter().for_each(|it| assert_has(&output, it));
    assert_lacks(&output, "salaries");

    let (tree, mark) = (tree.display(), project.root.join("ran"));
    project.shell(&format!(
        "cd {tree}; echo 'touch {}; cat' > filter.sh; echo new > new.dat; \
         git -c filter.t.clean=cat add .; git -c filter.t.clean=cat commit -qm filter; cd ..; rm -r \"$PWD\"",
        mark.display()
    ));
    assert_has(project.reins(&["discard", "-C", "app"]).stdout, "lacks: filter.sh, new.dat.");
    project.shell(&format!("touch -t 200001010000 {tree}/../ops/b.dat"));
    project.reins(&["discard", "-C", "app", "--force"]).succeeded();
    assert!(!mark.exists());
}

#[test]
fn dropped_work_is_not_undone_in_the_folder_and_a_stranded_worktree_can_be_removed() {
    let project = repository();
    work(&project, "tax", &[], "echo same > a.txt; echo new > b.txt");
    project.reins(&["discard", "--force"]).succeeded();
    project.write("a.txt", "same\n");
    project.reins(&["undo"]);
    assert_eq!(project.text("a.txt"), "same\n");

    work(&project, "lost", &[], "true");
    project.shell("rm -r ../home/sessions/*");
    assert_has(project.reins(&["discard", "lost"]).stderr, "--force");
    assert_has(project.reins(&["discard", "lost", "--force"]).succeeded(), "and its branch lost");

    work(&project, "moved", &[], "true");
    project.shell("mv ../shop ../renamed; mkdir ../other");
    let mut discard = project.command(BINARY);
    discard.current_dir(project.top().join("other")).args(["discard", "moved", "--force"]);
    assert!(discard.status().unwrap().success());
    assert_eq!(fs::read_dir(project.home.join("trees")).unwrap().count(), 0);
}

#[test]
fn a_deleted_worktree_is_made_again_and_a_discarded_ones_session_goes_on_in_the_folder() {
    let project = repository();
    work(&project, "tax", &[], "echo new > b.txt");
    let tree = tree_of(&project, "tax");
    project.shell(&format!("cd {}; git add .; git commit -qm b; rm -r \"$PWD\"", tree.display()));
    assert_eq!(listed(&project, "tax")["worktree"], "unmerged");
    let run = project.run(&["--resume", "tax"], [bash("cat b.txt")]);
    assert_has(run.notices(), "made again from the branch tax");
    assert_has(run.output(0, true), "new");

    assert_eq!((project.reins(&["discard"]).code, tree.exists()), (1, true));
    project.reins(&["merge"]).succeeded();
    project.reins(&["discard"]).succeeded();
    assert!(!tree.exists() && project.has("b.txt"));
    let run = project.run(&["--resume", "last"], [bash("touch here")]);
    assert_has(run.notices(), "worktree was removed");
    assert!(project.has("here"));
}

#[test]
fn a_worktree_that_cannot_be_made_or_is_never_used_leaves_nothing() {
    let project = Project::new();
    assert_has(project.reins(&["run", "--worktree", "go"]).stderr, "git init");
    project.shell("git init -q");
    assert_has(project.reins(&["run", "--worktree", "go"]).stderr, "no commit");
    project.commit_all();
    assert_eq!(project.reins(&["run", "--worktree", "--name", " ", "go"]).code, 2);
    assert_eq!(project.reins(&["run", "--worktree", "-m", "none/such", "go"]).code, 2);
    assert_has(project.reins(&["merge"]).stderr, "has a worktree");
    let mut terminal = project.open(&["--worktree", "--name", "idea"], []);
    terminal.expect("shop (idea)");
    terminal.quit();
    let left = || project.shell("git worktree list; git branch; ls ../home/trees");
    eventually("the worktree is gone", || left().lines().count() == 2);
}

#[test]
fn ignored_work_is_not_discarded_unasked_but_packages_are() {
    let project = repository();
    project.shell("echo data >> .gitignore; git commit -qam data");
    work(
        &project,
        "tax",
        &[],
        "mkdir data node_modules; echo 1 | tee data/rows.csv node_modules/a.js",
    );
    let refused = project.reins(&["discard"]);
    assert_eq!(refused.code, 1);
    assert_has(refused.stdout, "work that your folder lacks: data.");
    std::fs::remove_dir_all(tree_of(&project, "tax").join("data")).unwrap();
    project.reins(&["discard"]).succeeded();
}
