//! Whose a change is: the agent's, or that of the user, of git or of another session.

use std::fs::File;
use std::io::Write;

use super::*;

#[test]
fn what_the_user_saves_during_a_command_or_the_checks_is_theirs() {
    for in_checks in [false, true] {
        at_each_level(|project| {
            let pause = Pause::new();
            let (wait, edit) = (pause.command(), "echo a > a.txt; sed -i s/one/ONE/ README.md");
            let (script, check) = if in_checks {
                (edit.to_owned(), &*wait)
            } else {
                (format!("{edit}; {wait}"), "true")
            };
            let child = start(&project, &[&pause.grant(), "--check", check], vec![bash(&script)]);
            pause.wait();
            wait_until_noted(&project, "README.md");
            project.write("mine.py", "my work\n");
            project.shell("echo seven >> README.md");
            pause.end();
            assert_eq!(Run::of(child).result()["changed"], json!(["README.md", "a.txt"]));
            project.reins(&["undo"]).succeeded();
            assert_eq!(
                project.shell("git status --short; git diff -U0 | tail -n 1"),
                " M README.md\n?? mine.py\n+seven\n"
            );
            assert!(project.text("README.md").starts_with("one\n"));
        });
    }
}

#[test]
fn a_save_while_the_command_has_the_file_open_is_not_undone() {
    at_each_level(|project| {
        let pause = Pause::new();
        let files = ["README.md", "new.txt", "replaced.txt", "still-open.txt", "own.txt"];
        let open = (3..).zip(files).map(|(at, file)| format!("exec {at}>>{file}; echo a >&{at}; "));
        let script =
            open.collect::<String>() + "python3 -c \"open('new.txt', 'x')\"; " + &pause.command();
        let script =
            script.replace("exec 3>>README.md;", "exec 9>>README.md 3>>draft; mv draft README.md;");
        let child = start(&project, &[&pause.grant()], vec![bash(&script)]);
        pause.wait();
        project.shell("echo mine | tee -a README.md new.txt; sed -i s/a/mine/ replaced.txt");
        let mut mine = File::options().append(true).open(project.root.join(files[3])).unwrap();
        mine.write_all(b"mine\n").unwrap();
        pause.end();
        let result = Run::of(child).result();
        assert_eq!(
            (&result["changed"], &result["doubtful"]),
            (&json!(files[4..]), &json!(files[..4]))
        );
        drop(mine);
        assert_eq!(project.reins(&["undo"]).code, 1);
        assert_eq!(project.shell("grep -l mine * | wc -l; ls | wc -l"), "4\n4\n");
    });
}

#[test]
fn files_that_a_command_writes_in_many_ways_at_once_are_not_doubted() {
    at_each_level(|project| {
        undoes(
            &project,
            "for n in 1 2 3; do (for i in $(seq 200); do echo $i > same; echo $i >> README.md; done) & done
             mkdir a; exec 3> a/f 4> g 5> gone; mv a b; mv g h; rm gone; sleep .05
             echo 1 >> b/f; echo 1 >> h; echo 1 > gone; ln h i; echo 2 >> i; exec 3>&- 4>&- 5>&-; wait",
        );
    });
}

#[test]
fn a_file_tool_is_no_other_writer_to_a_job() {
    at_each_level(|project| {
        let job = call("bash", json!({"command": "exec 3>>n.txt; sleep 600", "background": true}));
        let opened = bash("until test -f n.txt; do sleep .01; done");
        let replies = [job, opened, read("n.txt"), write("n.txt", "a\n"), bash("echo b >> n.txt")];
        assert_eq!(project.run(&[], replies).result()["changed"], json!(["n.txt"]));
        project.reins(&["undo"]).succeeded();
        assert!(!project.has("n.txt"));
    });
}

#[test]
fn a_pull_during_a_command_is_not_the_agents() {
    at_each_level(|project| {
        project.shell(
            "git clone -q . ../upstream; cd ../upstream; echo theirs > pulled.txt; git add .; \
             git -c user.name=T -c user.email=t@example.com commit -qm Theirs",
        );
        let pause = Pause::new();
        let script = format!("git status; echo a > a.txt; {}; git status", pause.command());
        let child = start(&project, &[&pause.grant()], vec![bash(&script)]);
        pause.wait();
        project.shell("git pull -q ../upstream main");
        let pulled = history(&project);
        pause.end();
        assert_eq!(Run::of(child).result()["changed"], json!(["a.txt"]));
        project.reins(&["undo"]).succeeded();
        assert_eq!((history(&project), project.shell("git status --short")), (pulled, "".into()));
    });
}

#[test]
fn what_a_background_job_writes_between_calls_is_the_agents() {
    at_each_level(|project| {
        let pause = std::sync::Arc::new(Pause::new());
        let script = format!("{}; echo late > late.txt; sleep 600", pause.command());
        let (job, late) = (pause.clone(), project.root.join("late.txt"));
        let once_written = move || {
            job.wait();
            job.end();
            eventually("the job's write", || late.metadata().is_ok_and(|file| file.len() > 0));
        };
        let in_background = call("bash", json!({"command": script, "background": true}));
        let run = project.run(&[&pause.grant()], [in_background, say("Done.").after(once_written)]);
        assert_eq!(run.result()["changed"], json!(["late.txt"]));
        project.reins(&["undo"]).succeeded();
        assert!(!project.has("late.txt"));
    });
}

#[test]
fn an_undo_that_leaves_a_file_says_so_and_exits_with_1() {
    let project = Project::new();
    project.write("a.txt", "one\n");
    project.run(&[], [write("0.txt", "earlier\n")]);
    let edits = [read("a.txt"), write("a.txt", "two\n"), write("b.txt", "b\n")];
    project.run(&["--resume", "last"], edits);
    project.write("a.txt", "three\n");
    let undo = project.reins(&["undo"]);
    assert_eq!(
        (undo.code, project.text("a.txt"), project.has("b.txt")),
        (1, "three\n".into(), false)
    );
    assert_has(&undo.stdout, "- b.txt\nLeft as they are, since your own edits conflict: a.txt");
    project.write("b.txt", "mine\n");
    project.reins(&["undo", "--force"]).succeeded();
    assert_eq!(project.shell("cat *; rm b.txt"), "earlier\none\nmine\n");
    for (steps, files) in
        [(&["redo"][..], "earlier\nthree\n"), (&["redo", "undo --force"], "earlier\none\n")]
    {
        for step in steps {
            project.reins(&Vec::from_iter(step.split(' '))).succeeded();
        }
        assert_eq!(project.shell("cat *"), files, "after {steps:?}");
    }
}

#[test]
fn a_revert_spares_a_file_that_git_has_only_stopped_ignoring() {
    for flags in [&[][..], &["--no-sandbox"]] {
        let project = Project::new();
        project.write(".gitignore", "local.db\n");
        project.write("local.db", "precious\n");
        let terminal = project.open(flags, [bash(": > .gitignore")]);
        terminal.send("Tidy up");
        terminal.expect("unverified");
        terminal.send("/changes");
        assert_lacks(terminal.expect(".gitignore · 1 of 1"), "+ local.db");
        terminal.press("N");
        terminal.expect("No files have changed");
        assert_eq!(project.text("local.db"), "precious\n");
    }
}

#[test]
fn since_head_a_revert_does_not_delete_the_users_untracked_file() {
    let project = Project::new();
    project.commit_all();
    project.write("draft.txt", "mine\n");
    let terminal = project.open(&[], []);
    terminal.send("/changes");
    for (sign, key) in [("in this session", "t"), ("in this turn", "t"), ("+ mine", "N")] {
        terminal.expect(sign);
        terminal.press(key);
    }
    terminal.expect("draft.txt is not the agent's");
    assert!(project.has("draft.txt"));
}

#[test]
fn two_sessions_tell_of_each_other_and_each_undoes_only_its_own() {
    at_each_level(|project| {
        let pause = Pause::new();
        project.model.play_for("<<a>>", [write("a.txt", "a"), bash(&pause.command())]);
        project.model.play_for("<<b>>", [bash("echo b > b.txt")]);
        let first = project.spawn(&["run", "--json", &pause.grant(), "<<a>>"]);
        pause.wait();
        let second = project.reins(&["run", "--json", "--check", "test -f b.txt", "<<b>>"]);
        second.assert_ends("verified", 0);
        pause.end();
        let first = Run::of(first);
        [&first, &second].iter().for_each(|run| assert_has(run.notices(), "Another session"));
        assert_eq!(first.result()["changed"], json!(["a.txt"]));
        project.reins(&["undo", first.events("session")[0]["id"].as_str().unwrap()]).succeeded();
        assert_eq!((project.has("a.txt"), project.text("b.txt")), (false, "b\n".into()));
    });
}

#[test]
fn sessions_that_edit_one_file_lose_none_of_each_others_edits() {
    const EDITS: usize = 40;
    let (project, names) = (Project::new(), ["a", "b", "c"]);
    let lines = |name: &'static str| (0..EDITS).map(move |number| format!("<{name}{number}="));
    let block =
        |name| lines(name).map(|line| line + "old\n").collect::<String>() + &"-\n".repeat(20);
    project.write("f.txt", names.map(block).concat());
    let sessions = names.map(|name| {
        let edit = |line: String| {
            ("edit", json!({"path": "f.txt", "old_string": format!("{line}old"), "new_string": line + "new"}))
        };
        let edits: Vec<_> = lines(name).map(edit).collect();
        project.model.play_for(&format!("<<{name}>>"), [read("f.txt"), calls(&edits)]);
        project.spawn(&["run", "--json", &format!("<<{name}>>")])
    });
    let runs = sessions.map(Run::of);
    let mut acknowledged = 0;
    for (name, run) in names.into_iter().zip(runs) {
        for (line, result) in lines(name).zip(&run.events("tool_result")[1..]) {
            let has_worked = result["ok"] == true;
            assert_eq!(project.text("f.txt").contains(&(line + "new")), has_worked, "{result}");
            acknowledged += usize::from(has_worked);
        }
    }
    assert!(acknowledged > 0);
}

#[test]
fn a_workspace_that_is_renamed_or_deleted_stops_the_turn() {
    for is_renamed in [true, false] {
        let project = Project::new();
        let root = project.root.clone();
        let take_away = move || {
            let renamed = root.with_file_name("renamed");
            std::fs::rename(&root, &renamed).unwrap();
            assert!(is_renamed || std::fs::remove_dir_all(renamed).is_ok());
        };
        let replies = [write("a.txt", "a"), write("b.txt", "b").after(take_away)];
        let run = project.run(&["--check", "test -f b.txt"], replies);
        run.assert_ends("error", 1);
        assert_has(run.stdout, "renamed or deleted");
        assert!(!project.root.exists());
    }
}
