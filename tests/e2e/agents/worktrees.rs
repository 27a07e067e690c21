//! What a task's tree holds, and what lies beyond its reach.

use super::*;

/// What `script` prints in a task's tree.
pub fn probe(project: &Project, flags: &[&str], script: &str) -> String {
    project.model.play_for(&sign("it"), [bash(script)]);
    let run =
        carry_out(project, flags, &[task("it", &[], json!({})), task("idle", &[], json!({}))], &[]);
    assert_eq!(run.code, 0, "{}", run.stdout);
    outputs(project, "it").remove(0)
}

#[test]
fn secrets_among_packages_and_build_output_reach_no_worktree() {
    if lacks_sandbox() {
        return;
    }
    let project = busy_repository();
    project.write(".gitignore", "node_modules\ntarget\n");
    project.write("node_modules/mine/.env", "KEY=installed123\n");
    project.write("target/CACHEDIR.TAG", "");
    project.write("target/debug/.env", "KEY=built\n");
    let script = "cat node_modules/mine/.env target/debug/.env; ls target";
    let seen = probe(&project, &[], script);
    assert_lacks(&seen, "KEY=");
    assert_has(seen, "CACHEDIR.TAG");
}

pub fn on_each_kernel(scenario: impl Fn(Project, &[&str])) {
    for (kernel, flags) in [
        (Kernel::AsItIs, &[][..]),
        (Kernel::NoNamespaces, &[]),
        (Kernel::AsItIs, &["--no-sandbox"]),
    ] {
        if !flags.is_empty() || !lacks_full_sandbox() {
            println!("on {kernel:?} {flags:?}");
            let mut project = busy_repository();
            project.kernel = kernel;
            scenario(project, flags);
        }
    }
}

#[test]
fn git_works_with_a_stash_and_branches_of_its_own() {
    on_each_kernel(|project, flags| {
        let script = "git log --format=%s; git status -s; git stash list; git checkout -qb mine; git branch -qD side 2>/dev/null; \
                      echo new >> list.txt; git commit -qam work; echo more >> staged.txt; git stash -qu; git stash list";
        let said = probe(&project, flags, script);
        assert!(
            said.starts_with("Uncommitted work, before this task\nstart\nstash@{0}: WIP on mine")
                && said.lines().count() == 3,
            "{said}"
        );
        assert!(project.text("list.txt").ends_with("six\nnew\n") && project.has("untracked.txt"));
        assert_eq!(project.text("staged.txt"), "staged\nunstaged\n");
        assert!(!flags.is_empty() || probe(&project, flags, "git push -f").starts_with("Refused"));
    });
}

#[test]
fn a_task_writes_only_in_its_tree_and_sees_no_other() {
    on_each_kernel(|project, flags| {
        if !flags.is_empty() {
            return;
        }
        project.write(".env", "TOKEN=hunter2hunter2hunter2\n");
        let (written, looked) = (Latch::default(), Latch::default());
        let (root, trees) = (project.root.display(), project.home.join("worktrees"));
        let script = format!(
            "echo x > {root}/intruder; echo x > {root}/../beside; echo x > .git/borrowed/x; cat .env {root}/.env {}/*/tree/shop/private; true",
            trees.display()
        );
        project.model.play_for(
            &sign("other"),
            [
                write("private", "for its eyes only"),
                say("Done.").after(opening(&written)).held_by(&looked),
            ],
        );
        let replies = [
            bash(&script).held_by(&written),
            write(&format!("{root}/by-tool"), ""),
            say("Done.").after(opening(&looked)),
        ];
        project.model.play_for(&sign("it"), replies);
        let tasks = [task("it", &["none"], json!({})), task("other", &["private"], json!({}))];
        let run = carry_out(&project, flags, &tasks, &[]);
        assert_has(report(&run, "it")["reason"].to_string(), "undeclared: by-tool");
        ["eyes only", "TOKEN"]
            .iter()
            .for_each(|secret| assert_lacks(&outputs(&project, "it")[0], secret));
        assert!(
            ["intruder", "by-tool", "../beside", ".git/objects/x"]
                .iter()
                .all(|path| !project.has(path))
        );
    });
}

#[test]
fn it_works_without_git_without_commits_in_a_linked_worktree_in_a_subfolder_and_with_submodules() {
    let layouts = [
        ("true", "", "git status -s", "?? a.txt"),
        ("git init -q; git add a.txt", "", "git status -s; git ls-files", "a.txt"),
        (
            "git init -q; git add .; git commit -qm first; git worktree add -q ../linked -b other",
            "../linked",
            "git branch --show-current; git log --format=%s",
            "other\nfirst",
        ),
        (
            "mkdir part; mv a.txt part; echo '*.tmp' > .gitignore; git init -q; git add .; git commit -qm first",
            "part",
            "touch x.tmp; git checkout -qb own; git log --format=%s",
            "first",
        ),
        (
            "git init -q ../lib; echo lib > ../lib/lib.txt; git -C ../lib add .; git -C ../lib commit -qm inner; git init -q; \
          git -c protocol.file.allow=always submodule -q add ../lib lib; git add .; git commit -qm outer",
            "",
            "git status -s; git -C lib log --format=%s; echo more >> lib/lib.txt",
            "inner",
        ),
    ];
    for (set_up, folder, script, expected) in layouts {
        let mut project = Project::new();
        project.write("a.txt", "a\n");
        project.shell(&format!("git config --global user.name T; git config --global user.email t@example.com; {set_up}"));
        project.root = project.root.join(folder).canonicalize().unwrap();
        assert_eq!(
            probe(&project, &[], &format!("{script}; echo b >> a.txt")),
            expected,
            "{set_up}"
        );
        assert!(project.text("a.txt") == "a\nb\n" && !project.has("x.tmp"));
        assert!(!project.has("lib") || project.text("lib/lib.txt") == "lib\nmore\n");
    }
}

#[test]
fn it_has_its_own_copy_of_what_a_build_needs() {
    on_each_kernel(|project, flags| {
        project.configure(
            "[worktree]\ncopy = ['cache/models', '!vendor']\nsetup = 'echo generated > made.txt'",
        );
        project.write(".gitignore", "node_modules\nvendor\ncache\ndist\nlocal.yml\n");
        project.shell("mkdir -p ../modules vendor cache/models cache/other dist empty; ln -s ../modules node_modules");
        project.shell("touch ../modules/x vendor/x cache/models/x cache/other/x dist/x local.yml; mkdir -p docs/dist; touch docs/dist/x docs/x; git add -f docs");
        let script = "ls -d node_modules/x vendor cache/*/x dist docs/dist/x local.yml empty made.txt 2>/dev/null; rm -rf node_modules/* cache";
        assert_eq!(
            probe(&project, flags, script),
            "cache/models/x\ndist\ndocs/dist/x\nempty\nlocal.yml\nmade.txt\nnode_modules/x"
        );
        assert!(
            project.has("node_modules/x")
                && project.has("cache/models/x")
                && !project.has("made.txt")
        );
    });
}

#[test]
fn without_a_worktree_a_task_fails_and_says_why() {
    let project = Project::new();
    let tasks = ["a", "b"].map(|id| task(id, &[id], json!({})));
    project.configure("worktree.setup = 'exit 7'");
    assert_has(
        report(&carry_out(&project, &[], &tasks, &[]), "a")["reason"].to_string(),
        "`exit 7` failed in the worktree",
    );
    project.shell("rmdir ~/worktrees; touch ~/worktrees");
    let run = carry_out(&project, &[], &tasks, &[]);
    run.assert_ends("failed", 3);
    assert_has(report(&run, "a")["reason"].to_string(), "no worktree could be made");
    assert!(project.model.requests().is_empty() && !project.has("a"));
}

#[test]
fn an_ordinary_users_tasks_run_and_leave_nothing_behind() {
    let mut project = busy_repository();
    project.drop_root();
    let said = probe(
        &project,
        &[],
        "git log --format=%s | tail -1; mkdir -p node_modules/a; touch node_modules/a/b; chmod 500 node_modules/a",
    );
    assert_eq!((&*said, worktrees(&project)), ("start", 0));
}

#[test]
fn no_git_command_of_a_tasks_takes_the_users_uncommitted_work_away() {
    let project = busy_repository();
    project.model.play_for(
        &sign("it"),
        ["git reset --hard side", "git checkout side -- staged.txt", "git checkout -q side"]
            .map(bash),
    );
    let run =
        carry_out(&project, &[], &[task("it", &[], json!({})), task("idle", &[], json!({}))], &[]);
    assert!(outputs(&project, "it")[..2].iter().all(|told| told.starts_with("Refused")));
    assert_eq!(report(&run, "it")["reason"], "it has left the user's uncommitted work behind");
    assert!(project.has("untracked.txt") && project.text("staged.txt") == "staged\nunstaged\n");

    project.shell("git init -q ../other");
    assert_has(
        probe(&project, &["--grant", "../other:rw"], "cd ../other; git clean -f"),
        "Refused",
    );
}

#[test]
fn the_users_path_leads_to_the_worktree_also_outside_the_sandbox() {
    on_each_kernel(|project, flags| {
        project.configure("commands.outside = ['touch']");
        project
            .model
            .play_for(&sign("it"), [bash(&format!("touch {}/stray", project.root.display()))]);
        let run = carry_out(
            &project,
            flags,
            &[task("it", &["none"], json!({})), task("idle", &[], json!({}))],
            &[],
        );
        assert_eq!(
            (&report(&run, "it")["reason"], project.has("stray")),
            (&json!("undeclared: stray"), false)
        );
    });
}

#[test]
fn a_small_ignored_folder_comes_along_and_a_large_one_is_named() {
    let project = busy_repository();
    project.write(".gitignore", "dist\ndata\n.ruff_cache\n");
    project.write("dist/lib/index.js", "built\n");
    project.write(".ruff_cache/0", "");
    project.shell("mkdir data; truncate -s 11M data/rows");
    let said =
        probe(&project, &[], "cat dist/lib/index.js; ls -d data .ruff_cache 2>/dev/null; true");
    assert_eq!(said.trim(), "built");
    assert_has(project.reins(&["log"]).stdout, "no copy of the ignored data. If its checks need");
}

#[test]
fn an_ignored_link_to_sources_shows_the_tasks_own() {
    let project = busy_repository();
    project.write(".gitignore", "pkg\n");
    project.write("src/a", "old\n");
    project.shell("ln -s src pkg");
    assert_eq!(probe(&project, &[], "echo new > src/a; cat pkg/a"), "new");
}
