use rustix::process::Signal;

use super::*;
use crate::away::branch_question;

fn attach(project: &Project, arguments: &[&str]) -> Terminal {
    Terminal::start(project, BINARY, &[&["attach"], arguments].concat())
}

#[test]
fn a_detached_run_waits_for_an_answer_which_the_first_of_two_watchers_gives() {
    let project = Project::new();
    let run = Detached::start(&project, &[], [read("."), branch_question()]);
    run.reaches("needs_you");
    let listed = project.reins(&["-C", "../home", "sessions"]).succeeded();
    ["needs you", "do the task", "! Which branch?"].iter().for_each(|it| assert_has(&listed, it));

    let mut watchers = [attach(&project, &[]), attach(&project, &[&run.id[..6]])];
    for terminal in &watchers {
        ["› do the task", "✓ read", "1-9 choose"].iter().for_each(|it| drop(terminal.expect(it)));
    }
    watchers[1].press("1");
    for terminal in &mut watchers {
        terminal.expect("Which branch? → main");
        terminal.expect("Done.");
    }
    watchers.iter_mut().for_each(Terminal::quit);
    run.reaches("closed");
    assert_eq!(project.model.requests().len(), 3);
    attach(&project, &[]).expect("Which branch? → main");
}

#[test]
fn with_afk_it_ends_by_itself_and_leaves_nothing_running() {
    let project = Project::new();
    assert_has(project.reins(&["attach"]).stderr, "no session is running");
    assert_eq!(project.reins(&["run", "--detach", "-m", "nobody/x", "go"]).code, 2);
    let run = Detached::start(
        &project,
        &["--afk", "--check", "test -f a"],
        [branch_question(), write("a", "x")],
    );
    run.reaches("closed");
    assert_has(project.reins(&["log", &run.id]).succeeded(), "✓ verified");
    eventually("its processes ended", || project.processes().is_empty());
    assert_eq!(project.home.join("live").read_dir().unwrap().count(), 0);
}

#[test]
fn a_key_detaches_and_from_then_on_the_work_outlives_every_terminal() {
    let mut project = Project::new();
    // Too long for a socket's address.
    let home = project.home.join("long".repeat(30));
    project.shell(&format!("mkdir {0}; cp ../home/config.toml {0}", home.display()));
    project.set("REINS_HOME", home.to_str().unwrap());
    let _ending = Detached { project: &project, id: String::new() };
    let mut first = project.open(&["go"], [long_step()]);
    eventually("the command began", || project.has("runs"));
    first.press(key::ctrl('q'));
    first.expect("The session is still running. Attach with: reins attach");
    assert_eq!(first.exit_code(), 0);

    let mut second = Terminal::start(&project, BINARY, &["-c"]);
    second.expect("still running, so it keeps its own flags");
    signal(second.pid(), Signal::KILL);
    second.exit_code();
    project.write("on", "");
    expect_state(&project, "", "idle");
    let mut third = attach(&project, &[]);
    third.expect("Done.");
    third.quit();
    third.expect("Continue with: reins resume");
    assert_eq!(
        (project.text("runs"), project.reins(&["sessions", "--json"]).lines()[0]["state"].clone()),
        ("run\n".into(), json!("closed"))
    );
}

#[test]
fn a_script_can_be_watched_and_ends_as_it_would_have() {
    let project = Project::new();
    project.model.play([long_step(), say("Done.")]);
    let script = project.spawn(&["run", "go"]);
    expect_state(&project, "", "working");
    let mut terminal = attach(&project, &[]);
    terminal.expect("● bash");
    project.write("on", "");
    assert_eq!((&*Run::of(script).succeeded(), terminal.exit_code()), ("Done.\n", 0));
}

#[test]
fn of_several_the_one_that_needs_the_user_opens_and_a_list_has_the_others() {
    let project = Project::new();
    let working = Detached::start(&project, &[], [long_step()]);
    eventually("the command began", || project.has("runs"));
    let asking = Detached::start(&project, &[], [branch_question()]);
    asking.reaches("needs_you");
    let terminal = attach(&project, &[]);
    terminal.expect("/sessions lists 1 more session running.");
    terminal.expect("Which branch?");
    terminal.send("/resume");
    assert_has(terminal.expect("▸ ● shop"), &working.id);
    terminal.press(key::ENTER);
    terminal.expect("● bash");
    terminal.send("/resume");
    assert_has(terminal.expect("▸ ! shop    do the task"), "Which branch?");
}

#[test]
fn the_agent_gets_neither_the_socket_nor_its_key_and_without_that_nobody_gets_in() {
    use std::io::{Read, Write};
    let project = Project::new();
    let doors = project.home.join("live");
    let run = Detached::start(
        &project,
        &["--grant", project.top().to_str().unwrap()],
        [bash("cat ../home/live/*.key | wc -c"), branch_question()],
    );
    run.reaches("needs_you");
    assert!(lacks_sandbox() || project.model.last().last("tool").lines().any(|line| line == "0"));
    let (mut door, mut answer) = (
        std::os::unix::net::UnixStream::connect(doors.join(format!("{}.sock", run.id))).unwrap(),
        String::new(),
    );
    door.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    door.write_all(b" watch\n").unwrap();
    door.read_to_string(&mut answer).unwrap();
    assert_eq!(answer, "");
}

#[test]
fn over_ssh_a_lost_connection_is_made_anew_and_what_was_typed_is_kept() {
    let mut project = Project::new();
    let folder = std::path::Path::new(BINARY).parent().unwrap().display();
    // It stands in for ssh: the last argument is the command, and a profile chatters first.
    project.write("../ssh", format!("test -f ../down && {{ echo no route >&2; exit 255; }}\necho $$ > ../ssh.pid; printf Welcome; PATH={folder}:$PATH; eval \"exec ${{@: -1}}\""));
    project.set("REINS_SSH", "bash ../ssh");
    let _ending = Detached { project: &project, id: String::new() };
    project.model.play([long_step(), say("Done.")]);
    let mut terminal = attach(&project, &["--ssh", "box", "-C", project.root.to_str().unwrap()]);
    terminal.expect("box:shop");
    terminal.send("go");
    terminal.expect("● bash");

    project.write("../down", "");
    let relay = project.text("../ssh.pid").trim().parse().unwrap();
    signal(relay, Signal::STOP);
    terminal.paste("and this");
    terminal.expect("and this");
    terminal.press(key::ENTER);
    terminal.expect_gone("and this");
    signal(relay, Signal::KILL);
    terminal.expect("reconnecting… box: no route");
    project.write("on", "");
    expect_state(&project, "", "idle");
    project.shell("rm ../down");
    ["Done.", "is back in your draft", "› and this"]
        .iter()
        .for_each(|it| drop(terminal.expect(it)));
    terminal.press(key::ctrl('c'));
    terminal.expect("Cleared.");
    terminal.quit();
    expect_state(&project, "", "closed");
    assert_eq!(project.text("runs"), "run\n");
}

#[test]
fn typing_and_leaving_work_while_the_engine_has_yet_to_answer() {
    let project = Project::new();
    let first = project.open(&["go"], []);
    first.expect("answered");
    let id = project.reins(&["sessions", "--json"]).lines()[0]["id"].as_str().unwrap().to_owned();
    let engine = children(first.pid())[0];
    signal(engine, rustix::process::Signal::STOP);
    let mut late = Terminal::start(&project, BINARY, &["attach", &id]);
    late.expect("›");
    late.paste("early");
    assert_lacks(late.expect("› early"), "Session");
    late.press(key::UP);
    late.press(key::ctrl('c'));
    let code = late.exit_code();
    signal(engine, rustix::process::Signal::CONT);
    assert_eq!(code, 130);
}
