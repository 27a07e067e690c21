//! What passes in the user's shell passes in the sandbox, and in a task.

use super::at_both_levels;
use crate::agents::{carry_out, outputs, sign, story, task};
use crate::support::*;

/// What `script` prints in a task, where it has to pass as its check too.
fn in_a_task(project: &Project, flags: &[&str], script: &str) -> String {
    project.model.play_for(&sign("it"), [bash(script), bash("echo x >> it")]);
    let tasks = [task("it", &["it"], json!({"checks": [script]})), task("idle", &[], json!({}))];
    let run = carry_out(project, flags, &tasks, &[]);
    assert!(story(&run).contains("it accepted"), "{}", run.stdout);
    outputs(project, "it").remove(0)
}

#[test]
fn a_script_that_asks_the_terminals_database_for_colours_passes() {
    for project in at_both_levels() {
        let script = "tput setaf 2 && echo ${NO_COLOR-unset}";
        assert_eq!(project.confined(&[], script).succeeded(), project.shell(script));
    }
}

#[test]
fn a_task_finds_granted_neighbours_dependencies_and_the_rest_of_its_repository() {
    for project in at_both_levels() {
        project.write("../granted/a", "granted ");
        project.write("../library/setup.py", "named ");
        project.write("app/requirements.txt", "../../library");
        project.write("common/a", "common");
        project.commit_all();
        let granted = project.top().join("granted");
        let flags = ["-C", "app", "--grant", granted.to_str().unwrap()];
        assert_eq!(
            in_a_task(
                &project,
                &flags,
                "git status -s -- .. ':!it'; cat ../../granted/a ../../library/setup.py ../common/a"
            ),
            "granted named common"
        );
    }
}

#[test]
fn a_task_finds_a_hidden_file_empty_and_a_granted_one_whole() {
    for project in at_both_levels() {
        project.write(".gitignore", "test.env");
        project.commit_all();
        [".env", "test.env"].iter().for_each(|name| drop(project.write(name, format!("A={name}"))));
        let said = in_a_task(
            &project,
            &["--grant", "test.env"],
            ". ./test.env && . ./.env && git add -n '*env' 2>/dev/null; echo $A",
        );
        assert!(said.starts_with("test.env\n[Sandbox: These hold secrets"), "{said}");
        assert_eq!(project.text(".env"), "A=.env");
    }
}

#[test]
fn a_task_imports_its_own_code_through_an_install_behind_a_version_managers_shims() {
    for mut project in at_both_levels() {
        let root = project.root.display().to_string();
        project.write(
            "../home/.pyenv/versions/3/lib/python3/site-packages/shop.pth",
            format!("{root}/src"),
        );
        project.write("src/shop.py", "own");
        project.set("PATH", &format!("{}/.pyenv/shims:{SYSTEM_PATH}", project.home.display()));
        let script = "cat ${PYTHONPATH:-$(cat ~/.pyenv/versions/3/lib/python3/site-packages/shop.pth)}/shop.py";
        assert_eq!(in_a_task(&project, &[], script), "own");
    }
}

#[test]
fn maven_and_go_are_led_to_the_users_packages_without_namespaces() {
    for project in at_both_levels().skip(1) {
        project.write("pom.xml", "");
        project.write("../home/.m2/repository/a/1/a-1.jar", "jar ");
        project.write("../home/go/pkg/mod/cache/download/a/@v/list", "module");
        let script = r#"maven=${JAVA_TOOL_OPTIONS#*repo.local=}; go=${GOPROXY#file://}
            cat "${maven%%\"*}/a/1/a-1.jar" "${go%%,*}/a/@v/list""#;
        assert_eq!(project.confined(&[], script).succeeded(), "jar module");
    }
}

#[test]
fn test_runners_pass_in_plan_mode_and_change_no_source() {
    if lacks_program("python3 -m pytest --version") {
        return;
    }
    for mut project in at_both_levels() {
        let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
        project.set("PATH", &format!("{}:/usr/bin:/bin", toolchain.display()));
        project.write("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'");
        project.write("src/lib.rs", "#[test] fn passes() {}");
        project.write(
            "test_it.py",
            "def test_it(cache):\n    cache.set('a', 1)\n    assert cache.get('a', 0) == 1",
        );
        project.write(".gitignore", "/target");
        project.shell("cargo generate-lockfile --offline");
        project.commit_all();
        let steps =
            ["cargo test --lib", "python3 -m pytest -W error", "cargo -V; echo >> src/lib.rs"];
        let run = project.run(&["--mode", "plan"], steps.map(bash));
        (0..2).for_each(|index| assert_has(run.output(index, true), "1 passed"));
        assert_has(run.output(2, false), "In plan mode");
        assert_eq!(project.shell("git status --porcelain"), "");
    }
}

#[test]
fn files_in_git_lfs_can_be_compared_and_checked_out() {
    if lacks_program("git lfs version") {
        return;
    }
    for project in at_both_levels() {
        project.write("logo.bin", "picture");
        project.shell("git init -q; git lfs install; git lfs track '*.bin'");
        project.commit_all();
        project.shell("touch -d 2020-01-01 logo.bin");
        assert_eq!(
            project.confined(&["--mode", "plan"], "git --no-optional-locks status -s").succeeded(),
            ""
        );
        assert_eq!(
            project
                .confined(&["--mode", "plan"], "git cat-file --filters HEAD:logo.bin")
                .succeeded(),
            "picture"
        );
        assert_eq!(
            in_a_task(&project, &[], "rm logo.bin; git restore logo.bin; cat logo.bin"),
            "picture"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_program_on_a_path_below_run_is_found() {
    if lacks_full_sandbox() || lacks_root() {
        return;
    }
    let project = Project::with_system_path();
    project.write("../home/node/bin/mynode", "#!/bin/sh\necho fine");
    // The `/run` is the test's own, in a mount namespace.
    let script = format!(
        "mount -t tmpfs none /run; mkdir -p /run/user/0/shells; ln -s ~/node /run/user/0/shells/1; chmod +x ~/node/bin/*
         PATH=/run/user/0/shells/1/bin:$PATH {BINARY} sandbox -- mynode"
    );
    assert_eq!(project.shell(&format!("unshare -m sh -ec '{script}'")), "fine\n");
}

#[test]
fn the_time_for_which_reins_was_suspended_does_not_count_against_a_command() {
    use rustix::process::Signal;
    let project = Project::new();
    let waits = "echo $$ > pid; until [ -f go ]; do sleep 0.01; done; echo ok > out";
    project.model.play([call("bash", json!({"command": waits, "timeout": 2})), say("Done.")]);
    let child = project.spawn(&["run", "--json", "go"]);
    project.pid("pid");
    signal(child.id(), Signal::STOP);
    // The event that is waited for is the timeout itself.
    std::thread::sleep(std::time::Duration::from_millis(2_100));
    project.write("go", "");
    signal(child.id(), Signal::CONT);
    Run::of(child).output(0, true);
}
