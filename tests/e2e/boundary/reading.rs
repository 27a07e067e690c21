//! What is open for reading beside the workspace, and how more is opened.

use super::at_both_levels;
use crate::support::*;

#[test]
fn other_folders_are_closed_to_every_file_tool_and_the_refusal_names_the_grant() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::new();
    project.write("../home/Documents/taxes.txt", "pelican");
    project.write("../client/src/a.rs", "pelican");
    project.write("../client/.env", "pelican");
    project.shell("git init -q ../client");
    let search = |tool, path| call(tool, json!({"pattern": "pel.can", "path": path}));
    let steps = [
        read("~/Documents/taxes.txt"),
        read("../client/src/a.rs"),
        read("../client/.env"),
        search("grep", "~"),
        search("glob", ".."),
    ];
    let run = project.run(&[], steps);
    let top = project.top().display();
    assert_has(run.output(0, false), &format!("--grant {top}/home/Documents/taxes.txt`"));
    assert_has(run.output(1, false), &format!("--grant {top}/client`"));
    (2..5).for_each(|index| assert_lacks(run.output(index, false), "--grant"));
    assert_lacks(&run.stdout, "pelican");

    let run = project.run(
        &["--grant", "../client"],
        [bash("cat ../client/src/a.rs ../client/.env"), read("../client/.env")],
    );
    assert_eq!(run.events("tool_result")[0]["output"].to_string().matches("pelican").count(), 1);
    assert_has(run.output(1, false), "secret");
}

#[test]
fn a_file_that_the_user_attaches_is_open_and_its_neighbours_are_not() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::new();
    project.write("../home/Downloads/log.txt", "stack trace");
    project.write("../home/Downloads/other.txt", "pelican");
    project.model.play([bash("cat ~/Downloads/*"), say("Done.")]);
    let run = project.reins(&["run", "--json", "see @~/Downloads/log.txt."]);
    assert_has(project.model.last().last("user"), "stack trace");
    assert_lacks(&run.stdout, "pelican");
}

#[test]
fn one_key_opens_a_folder_for_all_of_the_projects_sessions() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::new();
    project.write("../home/data/a.csv", "1,2");
    let look = || bash("ls ~/data");
    let mut terminal = project.open(&["go"], [look(), look()]);
    assert_has(terminal.expect("a always, in this project"), "Let the agent read here?");
    terminal.press("a");
    terminal.expect("Done.");
    terminal.quit();
    assert_eq!(project.text(".reins/config.toml"), "[sandbox]\ngrants = [\"~/data\"]\n");
    let run = project.run(&[], [look()]);
    assert_eq!(run.output(0, true), "a.csv");
    assert_lacks(run.notices(), "trust");
}

#[test]
fn what_manifests_and_links_name_is_open_with_what_that_names() {
    let manifests: [(&str, &[u8]); 9] = [
        ("Cargo.toml", b"[dependencies]\nlib = { path = \"../my lib\" }\n"),
        ("crates/a/Cargo.toml", b"\xef\xbb\xbf[dependencies.lib]\r\npath = '../../../my lib'"),
        ("package.json", br#"{"dependencies": {"lib": "file:../my lib"}}"#),
        (
            "pyproject.toml",
            b"# caf\xe9\n[tool.uv.sources]\nlib = { path = \"../my lib\", editable = true }",
        ),
        ("requirements-dev.txt", &utf16("-e ../\u{5e93}\r\n")),
        ("go.mod", "replace example.com/lib =>\t../\u{5e93}\n".as_bytes()),
        ("pom.xml", b"<relativePath>../my lib/package.json</relativePath>"),
        ("settings.gradle", b"includeBuild('../my lib')"),
        (".venv/lib/python3/site-packages/lib.pth", b"../../../../../my lib/src"),
    ];
    for (name, content) in manifests
        .map(|(name, content)| (name, Some(content)))
        .into_iter()
        .chain([("node_modules/@a/lib", None)])
    {
        for project in at_both_levels() {
            project
                .write("../my lib/package.json", r#"{"dependencies": {"deep": "link:../deep"}}"#);
            project.write("../my lib/src/a", "");
            project.write("../\u{5e93}/go.mod", "replace deep => ../deep");
            project.write("../deep/setup.py", "found");
            match content {
                Some(content) => drop(project.write(name, content)),
                None => drop(project.shell(
                    "mkdir -p node_modules/@a; ln -s '../../../my lib' node_modules/@a/lib",
                )),
            }
            assert_eq!(project.confined(&[], "cat ../deep/setup.py").stdout, "found", "{name}");
        }
    }
}

#[test]
fn toolchains_and_their_settings_are_open_wherever_a_manager_keeps_them() {
    for mut project in at_both_levels() {
        project.shell(
            r#"cd; program() { mkdir -p $(dirname $1); printf '#!/bin/sh\ncat %s\n' $2 > $1; chmod +x $1; }
            data() { mkdir -p $(dirname $1); echo $2 > $1; }
            program tools/node/bin/one ~/tools/node/lib/a; data tools/node/lib/a prefix
            mkdir -p state/shells; ln -s ~/tools/node state/shells/42
            program envs/two/bin/two ~/envs/two/pyvenv.cfg; data envs/two/pyvenv.cfg linked
            mkdir -p .local/bin; ln -s ~/envs/two/bin/two .local/bin
            program manager/shims/three ~/manager/versions/a; data manager/versions/a shim; mkdir manager/.git
            data jdk/release variable; data dotfiles/pip/pip.conf settings; mkdir .config; ln -s ../dotfiles/pip .config/pip
            data dotfiles/notes private; data tools/node/clients/a private"#,
        );
        let home = project.home.display().to_string();
        project.set(
            "PATH",
            &format!(
                "{home}/state/shells/42/bin:{home}/.local/bin:{home}/manager/shims:{SYSTEM_PATH}"
            ),
        );
        project.set("JAVA_HOME", &format!("{home}/jdk"));
        let run = project.confined(
            &[],
            "one; two; three; cat $JAVA_HOME/release ~/.config/pip/pip.conf ~/dotfiles/notes ~/tools/node/clients/a",
        );
        assert_eq!(run.stdout, "prefix\nlinked\nshim\nvariable\nsettings\n");
    }
}

#[test]
fn a_login_in_a_tools_settings_is_masked() {
    if lacks_sandbox() {
        return;
    }
    let project = Project::new();
    project.write(
        "../home/.m2/settings.xml",
        "<server><password>m4ven-0123456789</password></server>",
    );
    project.write(
        "../home/.gitconfig",
        "[url \"https://me:g1t-0123456789@example.com/\"]\ninsteadOf = gh:\n",
    );
    let run = project.run(&[], [bash("cat ~/.m2/settings.xml; git config -l")]);
    assert_eq!(run.output(0, true).matches("[masked login]").count(), 2);
    assert_lacks(&run.stdout, "0123456789");
}

#[test]
fn a_word_in_a_script_opens_no_folder_above_the_project() {
    for project in at_both_levels() {
        project.write("package.json", r#"{"scripts": {"all": "cd .. && make"}}"#);
        project.write("../package.json", "{}");
        project.write("../taxes/2025", "pelican");
        assert_eq!(project.confined(&[], "cat ../taxes/2025").stdout, "");
    }
}
