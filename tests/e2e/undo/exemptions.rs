//! What can be made again is not saved, and nothing else passes for that.

use super::*;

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
fn nor_does_one_in_a_folder_that_was_emptied_for_it() {
    at_each_level(|project| {
        project.write("data/set.csv", "precious\n");
        undoes(&project, "rm data/set.csv; touch data/CACHEDIR.TAG");
        undoes(&project, "rm -r data");
    });
}

#[test]
fn a_build_folder_that_moves_takes_no_other_out_of_sight() {
    at_each_level(|project| {
        project.write(".gitignore", "dist\n");
        for path in ["package.json", "dist/app.js", "archive/notes.txt", "docs/index.md"] {
            project.write(path, "mine");
        }
        let script = "cp -r dist copy; mv dist archive/; rm archive/notes.txt; rm -r docs; mv copy dist; mv dist docs";
        project.run(&[], [bash(script)]).output(0, true);
        project.reins(&["undo"]).succeeded();
        assert_eq!(
            project.shell("find archive docs -type f"),
            "archive/notes.txt\ndocs/index.md\n"
        );
    });
}

#[test]
fn no_rule_of_the_agents_makes_the_users_work_a_build_or_a_cache_in_a_later_session() {
    for (rule, folder) in [
        ("echo build > .gitignore", "build"),
        ("echo build >> .git/info/exclude", "build"),
        ("echo build >> .gitignore", "kept/build"),
        ("ln -s lib service/CACHEDIR.TAG", "service"),
        ("touch lib/package.json", "lib/dist"),
        ("git rm -rq --cached kept/target", "kept/target"),
        ("touch service/pyvenv.cfg", "service"),
        ("touch service/CACHEDIR.TAG", "service"),
    ] {
        at_each_level(|project| {
            let file = format!("{folder}/lib/mine.txt");
            for (path, content) in [("package.json", ""), ("kept/Cargo.toml", ""), (&file, "mine")]
            {
                project.write(path, content);
            }
            project.shell("git add kept; printf 'dist\\ntarget\\n' > .gitignore");
            let remove = bash(&format!("rm -r {folder}"));
            if rule.starts_with("git") {
                project.run(&[], [bash(rule), remove]);
            } else {
                project.run(&[], [bash(rule)]);
                project.run(&[], [remove]);
            }
            assert!(!project.has(&file), "{rule}");
            project.reins(&["undo"]).succeeded();
            assert!(project.has(&file), "{rule}");
        });
    }
}

#[test]
fn a_falsely_marked_folder_stays_covered_when_it_moves() {
    at_each_level(|project| {
        project.write("old/data/set.csv", "precious\n");
        project.run(&[], [bash("touch old/data/CACHEDIR.TAG")]);
        project.shell("mv old new");
        undoes(&project, "rm -r new");
        undoes(&project, "rm new/data/set.csv");
    });
}

#[test]
fn a_build_folder_stays_exempt_when_git_replaces_its_rules() {
    at_each_level(|project| {
        for (path, content) in [(".gitignore", "dist\n"), ("package.json", "{}"), ("dist/a.js", "")]
        {
            project.write(path, content);
        }
        project.commit_all();
        project.run(&[], [bash("echo x | tee -a .gitignore package.json; git checkout .")]);
        assert_eq!(project.run(&[], [bash("rm -r dist")]).result()["changed"], json!([]));
    });
}

#[test]
fn a_virtual_environment_is_exempt_but_not_the_code_beside_it() {
    if lacks_program("python3 -m venv --help") {
        return;
    }
    at_each_level(|project| {
        let run =
            project.run(&[], [bash("python3 -m venv --without-pip service; touch service/app.py")]);
        assert_eq!(run.result()["changed"], json!(["service/app.py"]));
        project.reins(&["undo"]).succeeded();
        project.shell("service/bin/python -c pass; echo mine > service/mine.py");
        let run = project.run(&[], [bash("rm -r service")]);
        assert_eq!(run.result()["changed"], json!(["service/mine.py"]));
    });
}
