//! What the page says of sessions and agents is true.

use super::client::Page;
use super::{Engines, id_of, serve};
use crate::agents::{save, sign, task};
use crate::remote::{Detached, end_engines, expect_state, long_step};
use crate::support::*;

#[test]
fn a_closed_session_is_shown_without_being_locked_and_a_message_wakes_it() {
    let project = Project::new();
    let id = id_of(&project.run(&[], [say("The first answer.")]));
    let (_server, link) = serve(&project, &[]);
    let run = Detached { project: &project, id };
    let mut page = Page::open(&link, &run.id);
    page.expect("The first answer.");
    project.run(&["--resume", "last"], [say("From a script.")]).assert_ends("unverified", 0);
    page.expect("From a script.");
    page.expect("not running");

    project.model.play([long_step(), say("The last answer.")]);
    page.send("go on");
    page.expect("echo run");
    page.leave();
    project.write("on", "");
    run.reaches("closed");
    let mut page = Page::open(&link, &run.id);
    page.expect("The last answer.");
    let mut terminal = project.open(&["-c", "once more"], [say("From the terminal.")]);
    page.expect("From the terminal.");

    project.shell("rm on");
    project.model.play([long_step(), say("After both have left.")]);
    terminal.send("and again");
    page.expect("and again");
    terminal.quit();
    terminal.expect("The session is still running.");
    page.leave();
    project.write("on", "");
    run.reaches("closed");
    assert_has(project.reins(&["log"]).succeeded(), "After both have left.");
    Page::open(&link, "../..").expect("there is no session");
}

#[test]
fn the_list_tells_two_folders_of_one_name_apart_and_says_what_failed_or_died() {
    let project = Project::new();
    let twin = project.top().join("client").join("shop");
    std::fs::create_dir_all(&twin).unwrap();
    project.run(&["-C", twin.to_str().unwrap()], [Reply::plain(401, "", "no")]);
    let run = Detached::start(&project, &[], [long_step()]);
    let (_server, link) = serve(&project, &[]);
    let (mut list, mut page) = (Page::open(&link, ""), Page::open(&link, &run.id));
    let own = format!("{}/shop", project.top().file_name().unwrap().display());
    ["client/shop", &own, "error: ", "working"].iter().for_each(|it| list.expect(it));
    [&own, "echo run"].iter().for_each(|it| page.expect(it));
    page.send("and be quick");
    page.expect("Queued: and be quick");
    end_engines(&project);
    list.expect("Reins stopped in the middle of this turn");
    ["This session died", "cut off", "Not delivered: and be quick"]
        .iter()
        .for_each(|it| page.expect(it));
    assert_lacks(page.text(), "working");
}

#[test]
fn a_task_says_what_it_is_doing_and_that_it_waits_for_an_answer() {
    let project = Project::new();
    project.model.play_for(&sign("asks"), [call("ask_user", json!({"question": "Which unit?"}))]);
    project.model.play_for(&sign("works"), [bash("until test -f never; do sleep 0.01; done")]);
    let plan = save(&project, &["asks", "works"].map(|id| task(id, &[id], json!({}))), &[]);
    let run = Detached::start(&project, &["--plan", &plan], []);
    let (_server, link) = serve(&project, &[]);
    let mut page = Page::open(&link, &run.id);
    page.tap("Approve");
    ["Do askswaiting for you", "Do worksbash until test -f never", "asks: A question for you"]
        .iter()
        .for_each(|it| page.expect(it));
    end_engines(&project);
    page.expect("Do workscut off when the session died");

    let asked = project.model.requests().len();
    page.tap("Open it, and show its changes");
    ["Do workspaused", "Nothing has changed"].iter().for_each(|it| page.expect(it));
    assert_eq!(project.model.requests().len(), asked);
    ["asks", "works"].iter().for_each(|id| project.model.play_for(&sign(id), [write(id, "x")]));
    page.tap("Resume");
    page.expect("2 of 2 tasks accepted");
}

#[test]
fn a_client_that_joins_during_an_answer_has_its_start() {
    let (project, latch) = (Project::new(), Latch::default());
    let first = project.open(&["go"], [say("From the very start.").held_by(&latch)]);
    first.expect("From the very start.");
    let (_server, link) = serve(&project, &[]);
    let id = project.reins(&["sessions", "--json"]).lines()[0]["id"].clone();
    let mut page = Page::open(&link, id.as_str().unwrap());
    page.expect("From the very start.");
    Terminal::start(&project, BINARY, &["attach"]).expect("From the very start.");
    latch.open();
    page.expect("answered");
    assert_eq!(page.text().matches("From the very start.").count(), 1);
    end_engines(&project);
}

#[test]
fn the_to_do_list_is_on_the_page_while_the_agent_works() {
    let project = Project::new();
    let list =
        "1. One\n\n```sh\nls\n```\n\n2. Two <img src=x onerror=alert(1)> [a](javascript:alert(1))";
    let run = Detached::start(
        &project,
        &["--mode", "ask"],
        [crate::todo::steps(1), write("a", "x"), say(list)],
    );
    let (_server, link) = serve(&project, &[]);
    let mut page = Page::open(&link, &run.id);
    page.expect("To do1 of 3 done");
    page.tap("Apply");
    page.expect("2 to-do items left open");
    let elements = json!(page.nodes()).to_string();
    assert_has(&elements, r#""tag":"ol","attributes":{"start":"2"}"#);
    [r#""tag":"img""#, r#""href":"javascript"#].iter().for_each(|it| assert_lacks(&elements, it));
}

#[test]
fn a_page_that_leaves_ends_an_idle_engine_only_if_that_has_no_background_job() {
    let project = Project::new();
    let ids = ["Busy.", "Idle."].map(|words| id_of(&project.run(&[], [say(words)])));
    let ((_server, link), _engines) = (serve(&project, &[]), Engines(&project));
    project.model.ignore_prefix();
    project.model.play([
        call("bash", json!({"command": "sleep 600", "background": true})),
        say("Serving."),
        say("Nothing."),
    ]);
    for (id, answer) in ids.iter().zip(["Serving.", "Nothing."]) {
        let mut page = Page::open(&link, id);
        page.send("go");
        page.expect(answer);
        page.leave();
    }
    expect_state(&project, &ids[1], "closed");
    let mut page = Page::open(&link, &ids[0]);
    page.send("/jobs");
    page.expect("sleep 600Stop it");
}
