//! The journal and the snapshot store.

use std::fs;

use rustix::process::Signal;

use crate::support::*;

const RESUME: &[&str] = &["--resume", "last"];

#[test]
fn sessions_are_listed_logged_and_resumed_by_id() {
    let project = Project::new();
    project.model.play([say("Noted: 42.")]);
    project.reins(&["run", "remember the number"]);
    project.reins(&["run", "-C", "../home", "elsewhere"]);

    let sessions = project.reins(&["sessions", "--json"]).lines();
    assert_eq!((sessions.len(), &sessions[0]["title"]), (1, &json!("remember the number")));
    assert_eq!(project.reins(&["sessions", "--all"]).stdout.lines().count(), 2);
    let id = sessions[0]["id"].as_str().unwrap();
    assert_has(project.reins(&["log", &id[..8]]).stdout, "› remember the number\n\nNoted: 42.");

    project.run(&["--resume", id, "-C", "../home"], []).assert_ends("error", 2);
    assert_eq!(project.run(&["--resume", id], []).lines()[0]["id"], id);
    assert_eq!(project.model.last().texts("user"), ["remember the number", "do the task"]);
    let entries = project.reins(&["log", "--json"]).lines();
    assert!(
        entries[0]["parent"].is_null()
            && entries.windows(2).all(|pair| pair[1]["parent"] == pair[0]["id"])
    );
}

#[test]
fn new_and_resume_switch_sessions_in_the_workbench() {
    let project = Project::new();
    let mut terminal = project.open(&["--mode", "ask", "first topic"], [say("About the first.")]);
    terminal.expect("○ answered");
    terminal.press(key::SHIFT_TAB.repeat(2));
    terminal.expect("· plan ·");
    terminal.send("/new");
    assert_has(terminal.expect_gone("first topic"), "· plan ·");
    terminal.quit();
    assert_eq!(
        project.reins(&["sessions"]).stdout.lines().count(),
        1,
        "an unused session is not kept"
    );

    let terminal = project.open(&["resume"], []);
    terminal.expect("▸ ○ shop    first topic");
    terminal.press(key::ENTER);
    assert_has(terminal.expect("About the first."), "· plan ·");
}

#[test]
fn a_second_process_cannot_write_to_an_open_session() {
    let project = Project::new();
    let mut terminal = project.open(&["hello"], []);
    terminal.expect("○ answered");
    let before = fs::read(project.journal()).unwrap();
    let run = project.run(RESUME, []);
    run.assert_ends("error", 1);
    assert_has(run.stderr, "open in another Reins process");
    assert_eq!(fs::read(project.journal()).unwrap(), before);
    assert_has(project.reins(&["log"]).stdout, "hello");

    terminal.quit();
    project.run(RESUME, []).assert_ends("unverified", 0);
}

#[test]
fn kill_9_in_a_command_leaves_no_process_and_runs_nothing_twice() {
    let project = Project::new();
    let both = [
        ("bash", json!({"command": "echo ran >> count; echo $$ > pid; sleep 600"})),
        ("bash", json!({"command": "touch second"})),
    ];
    project.model.play([calls(&both)]);
    let child = project.spawn(&["run", "do the task"]);
    let shell = project.pid("pid");
    signal(child.id(), Signal::KILL);
    Run::of(child);
    eventually("the command ended", || !is_alive(shell));

    project.run(RESUME, []).assert_ends("unverified", 0);
    let results = project.model.last().texts("tool");
    assert_has(&results[0], "outcome is unknown");
    assert_has(&results[1], "did not run");
    assert_eq!((&*project.text("count"), project.has("second")), ("ran\n", false));
}

/// A crash at any moment leaves some prefix of the journal, whole lines or not.
#[test]
fn every_prefix_of_a_journal_resumes() {
    let project = Project::new();
    let step = calls(&[
        ("bash", json!({"command": "echo 漢 >> count"})),
        ("write", json!({"path": "a", "content": "x"})),
    ]);
    project.run(&["--check", "test -f b"], [step, say("Early."), write("b", "x")]);
    let (path, whole) = (project.journal(), fs::read(project.journal()).unwrap());
    let ends: Vec<_> = (1..=whole.len()).filter(|end| whole[end - 1] == b'\n').collect();
    assert!(ends.len() > 15);

    for cut in ends[3..].iter().flat_map(|end| [end - 1, *end, (end + 90).min(whole.len())]) {
        let resumed = Project::new();
        let copy = resumed.home.join(path.strip_prefix(&project.home).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(&copy, &whole[..cut]).unwrap();
        let id = copy.parent().unwrap().file_name().unwrap().to_str().unwrap();
        let run = resumed.run(&["--resume", id], []);
        assert!(
            run.code == 0
                && ["verified", "unchanged"].map(Value::from).contains(&run.result()["status"]),
            "{}",
            run.stdout
        );

        let kept = ends.iter().rfind(|end| **end <= cut + 1).unwrap();
        assert!(
            fs::read(&copy).unwrap().starts_with(&whole[..*kept]),
            "entries were lost at {cut}"
        );
        assert_eq!(resumed.reins(&["log", id]).code, 0);
        assert_eq!(project.text("count"), "漢\n");
    }
}

#[test]
fn a_damaged_or_newer_journal_is_refused_and_left_as_it_is() {
    let project = Project::new();
    project.run(&[], []);
    let good = fs::read_to_string(project.journal()).unwrap();
    let line = good.lines().position(|line| line.contains("\"reply\"")).unwrap() + 1;
    for (bad, message) in [
        (good.replace("\"reply\"", "\"rep"), &*format!("line {line},")),
        (good.replace("\"version\":1", "\"version\":2"), "Upgrade"),
    ] {
        fs::write(project.journal(), &bad).unwrap();
        let run = project.run(RESUME, []);
        run.assert_ends("error", 1);
        assert_has(run.stderr, message);
        assert_eq!(fs::read_to_string(project.journal()).unwrap(), bad);
    }
}

/// A sample stands for what users have stored: never edit one.
fn opened_whole(sample: &str) -> Project {
    let project = Project::new();
    fs::create_dir_all(project.home.join("sessions/sample")).unwrap();
    fs::write(project.home.join("sessions/sample/journal.jsonl"), sample).unwrap();
    let mut stored: Vec<Value> =
        sample.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    // The migration says by a field what the first release said only in a summary.
    for entry in
        stored.iter_mut().filter(|it| it["summary"] == "refused" || it["summary"] == "invalid")
    {
        entry["not_run"] = entry["summary"].clone();
    }
    assert_eq!(project.reins(&["log", "sample", "--json"]).lines(), stored);
    project
}

#[test]
fn a_journal_of_format_1_with_tasks_opens_whole_and_goes_on_although_its_worktrees_are_gone() {
    let project = opened_whole(include_str!("../fixtures/journal-v1-tasks.jsonl"));
    let run = project.run(&["--resume", "sample"], []);
    run.assert_ends("verified", 0);
    assert!(run.events("task").iter().all(|event| event["id"] == "last"));
    assert_has(project.model.last().last("user"), "Files: list.txt");
}

#[test]
fn a_journal_of_format_1_with_a_night_in_it_opens_whole_and_is_counted() {
    let project = opened_whole(include_str!("../fixtures/journal-v1-night.jsonl"));
    let stats = &project.reins(&["stats", "--json"]).lines()[0];
    assert_eq!((&stats["verified"], &stats["interruptions"]), (&json!(1), &json!(1)));
    assert_has(project.reins(&["handoff", "sample"]).succeeded(), "Which branch? → night");
}

#[test]
fn a_journal_of_format_1_with_extensions_opens_whole_and_goes_on_without_them() {
    let project = opened_whole(include_str!("../fixtures/journal-v1-extended.jsonl"));
    project.run(&["--resume", "sample"], []);
    let request = project.model.last().sent.to_string();
    ["store got", "doubles the total"].iter().for_each(|it| assert_has(&request, it));
    assert_lacks(request, "why so slow");
}

#[test]
fn a_journal_of_format_1_with_branches_opens_whole_and_goes_on_from_its_own() {
    let project = opened_whole(include_str!("../fixtures/journal-v1-tree.jsonl"));
    project.run(&["--resume", "sample"], []);
    let request = project.model.last();
    assert_has(request.texts("user").concat(), "I chose to use a formula");
    assert_lacks(request.texts("assistant").concat(), "Answered wrong");
}

#[test]
fn a_journal_of_format_1_opens_whole() {
    let sample = include_str!("../fixtures/journal-v1.jsonl");
    let project = opened_whole(sample);
    project.run(&["--resume", "sample"], []).assert_ends("verified", 0);
    assert_eq!(project.model.last().texts("tool").len(), sample.matches("\"call_result\"").count());
}

#[test]
fn what_changed_is_listed_and_stored_as_it_is_in_a_form_that_git_can_read() {
    let project = Project::new();
    project.write(".gitattributes", "* text eol=lf\n");
    project.write(".gitignore", "ignored\n");
    ["kept", "edited", "deleted", "swap", "a.b", "a/b"]
        .iter()
        .for_each(|name| drop(project.write(name, "x\r\n")));
    project.commit_all();
    project.shell("git init -q nested; echo staged >> kept; git add kept; echo unstaged >> kept");
    let repository = || project.shell("find .git -type f | sort | xargs cksum");
    let before = repository();
    let script = "printf 'y\\r\\n' > edited; rm deleted swap; mkdir swap; touch swap/in ignored nested/new; \
                  ln -s kept link; chmod 600 a/b; head -c 17000000 /dev/zero > huge";
    let run = project.run(&[], [bash(script)]);
    let changed = ["a/b", "deleted", "edited", "huge", "link", "nested/new", "swap", "swap/in"];
    assert_eq!((&run.result()["changed"], repository()), (&json!(changed), before));

    let written = project.reins(&["log", "--json"]).events("wrote").pop().unwrap()["files"].clone();
    let edited = written.as_array().unwrap().iter().find(|file| file["path"] == "edited").unwrap();
    let shown = project.shell(&format!(
        "GIT_OBJECT_DIRECTORY=$HOME/snapshots/objects git cat-file -p {}",
        edited["new"]["id"]
    ));
    assert_eq!(shown, "y\r\n");
}
