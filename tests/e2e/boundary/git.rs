//! Git's configuration is read as git reads it, and git records no hidden file.

use super::{SECRET, at_both_levels};
use crate::support::*;

#[test]
fn a_hooks_folder_is_protected_wherever_git_is_told_of_it() {
    const SETTING: &str = "\u{feff}[CORE] ; mine\r\n\r\thooksPath = \"my\\\r\n hooks\" # there\r\n";
    let ways: [(&str, &[(&str, &str)]); 7] = [
        ("xdg/git/config", &[("XDG_CONFIG_HOME", "~/xdg")]),
        ("global", &[("GIT_CONFIG_GLOBAL", "~/global")]),
        ("system", &[("GIT_CONFIG_SYSTEM", "~/system")]),
        (
            "included",
            &[
                ("GIT_CONFIG_COUNT", "1"),
                ("GIT_CONFIG_KEY_0", "include.path"),
                ("GIT_CONFIG_VALUE_0", "~/included"),
            ],
        ),
        (
            "unused",
            &[
                ("GIT_CONFIG_COUNT", "1"),
                ("GIT_CONFIG_KEY_0", "core.hooksPath"),
                ("GIT_CONFIG_VALUE_0", "my hooks"),
            ],
        ),
        ("unused", &[("GIT_CONFIG_PARAMETERS", "'core.hookspath'='my hooks'")]),
        ("conditional", &[]),
    ];
    for (file, variables) in ways {
        for mut project in at_both_levels() {
            project.write(&format!("../home/{file}"), SETTING);
            project
                .write("../home/.gitconfig", "[includeIf \"gitdir:shop/\"]\npath = conditional\n");
            let home = project.home.display().to_string();
            variables
                .iter()
                .for_each(|(name, value)| project.set(name, &value.replace('~', &home)));
            project.shell("git init -q; mkdir 'my hooks'");
            let run =
                project.confined(&[], "git config core.hooksPath; echo x > 'my hooks/pre-commit'");
            assert_eq!(
                (&*run.stdout, project.has("my hooks/pre-commit")),
                ("my hooks\n", false),
                "{variables:?}"
            );
        }
    }
}

#[test]
fn the_branch_is_known_where_refs_are_in_a_reftable() {
    let project = Project::new();
    let made =
        project.command("git").args(["init", "-qb", "main", "--ref-format=reftable"]).status();
    if lacks("git 2.45", made.unwrap().success()) {
        return;
    }
    project.shell("git -c user.name=T -c user.email=t@example.com commit -qm start --allow-empty; git switch -qc feature");
    project.open(&[], []).expect("feature");
}

#[test]
fn not_even_a_script_records_a_hidden_file_as_empty() {
    for project in at_both_levels() {
        project.configure("sandbox.secrets = ['prod.yml']");
        project.write("../home/.config/git/ignore", "*.mine");
        project.write("prod.yml", "password: hush\n");
        project.commit_all();
        [".env", "my [app]/.env.local", "a.mine", "a.txt"]
            .iter()
            .for_each(|name| drop(project.write(name, "A=1")));
        project.confined(&[], "git add -A && git commit -qam all").succeeded();
        assert_ne!(project.confined(&[], "git add -f .env").code, 0);
        assert_eq!(
            project.shell("git ls-files; git show HEAD:prod.yml"),
            "a.txt\nprod.yml\npassword: hush\n"
        );
        // A test's own repository has nothing to do with it.
        project.confined(&[], "cd $TMPDIR; git init -q; echo B=2 > .env; git add .env").succeeded();
    }
}

#[test]
fn a_setting_that_holds_a_secret_goes_whole_and_the_others_stay() {
    for mut project in at_both_levels() {
        let header = format!("Authorization: Bearer {SECRET}");
        let pairs = [("http.extraHeader", &*header), ("user.name", "Kept")];
        project.set("GIT_CONFIG_NOSYSTEM", "1");
        project.set("GIT_CONFIG_COUNT", "2");
        for (number, (key, value)) in pairs.into_iter().enumerate() {
            project.set(&format!("GIT_CONFIG_KEY_{number}"), key);
            project.set(&format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        assert_eq!(project.confined(&[], "git config -l").succeeded(), "user.name=Kept\n");
    }
}

#[test]
fn a_commit_passes_where_the_user_signs_and_the_model_hears_that_it_is_not_signed() {
    for project in at_both_levels() {
        project.commit_all();
        project.shell("git config --global commit.gpgsign true; git config --global gpg.format ssh; git config --global user.signingkey ~/.ssh/id");
        assert_has(
            project.run(&[], [bash("git commit -qm work --allow-empty")]).output(0, true),
            "not signed",
        );
    }
}

#[test]
fn git_is_stopped_where_it_would_lose_a_hidden_file_all_the_same() {
    for (hidden, act) in [
        ("filtered", "git commit -qam all"),
        ("vault", "git add -A; git commit -qm all"),
        ("moved/.env", "mv app moved; git add moved; git commit -qm all"),
    ] {
        for project in at_both_levels() {
            project.configure(&format!("sandbox.secrets = ['{hidden}']"));
            project.write(".gitattributes", "filtered filter=own");
            ["filtered", "vault/a"].iter().for_each(|name| drop(project.write(name, "hush")));
            project.commit_all();
            project.write("app/.env", "A=1");
            project.shell("git config filter.own.clean cat; touch -d 2020-01-01 filtered");
            let run = project.run(&[], [bash(act)]);
            assert_eq!(
                project
                    .shell("git ls-files; git cat-file blob :filtered; git rev-list --count HEAD"),
                ".gitattributes\nfiltered\nvault/a\nhush1\n"
            );
            assert!(
                project.kernel != Kernel::AsItIs
                    || run.output(0, false).contains(&format!("recording the hidden {hidden}"))
            );
        }
    }
}

#[test]
fn the_users_other_worktrees_do_not_look_gone() {
    for project in at_both_levels() {
        project.commit_all();
        project.shell("git worktree add -q ../linked");
        assert_lacks(project.confined(&[], "git worktree list").succeeded(), "prunable");
    }
}
