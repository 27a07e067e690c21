//! Each act happens exactly once, and as it was shown.

use super::client::{Page, deliver, refusal};
use super::{Engines, entries, id_of, prompts, serve};
use crate::extending::elicitation::{name_form, with_asking_server};
use crate::remote::{Detached, end_engines, long_step};
use crate::support::*;

#[test]
fn a_repeated_act_happens_once_even_after_the_server_and_the_engine_have_ended() {
    let project = Project::new();
    let (id, _engines) = (id_of(&project.run(&[], [say("First.")])), Engines(&project));
    let (server, link) = serve(&project, &[]);
    project.model.play([say("Second."), say("Elsewhere.")]);
    let (mut page, mut list) = (Page::open(&link, &id), Page::open(&link, ""));
    page.fill("Message", "again");
    let send = page.act_of("Send");
    std::thread::scope(|scope| {
        (0..4)
            .for_each(|_| drop(scope.spawn(|| assert_eq!(deliver(&link, &send)["state"], "done"))))
    });
    page.expect("Second.");
    for (field, value) in [
        ("start/text", "more"),
        ("start/project", project.root.to_str().unwrap()),
        ("start/mode", "ask"),
    ] {
        list.fill(field, value);
    }
    let start = list.act_of("Start");
    let started = deliver(&link, &start);
    Page::open(&link, started["goes_to"]["session"].as_str().unwrap()).expect("Elsewhere.");

    drop(server);
    end_engines(&project);
    let (_server, link) = serve(&project, &[]);
    assert_eq!(
        (&deliver(&link, &send)["state"], deliver(&link, &start)),
        (&json!("done"), started)
    );
    let (mut late, mut elsewhere) = (send.clone(), start.clone());
    (late["id"], late["age_ms"]) = (json!("1".repeat(32)), json!(16 * 60 * 1_000));
    assert_has(refusal(&link, &late), "waited over 15 minutes");
    (elsewhere["id"], elsewhere["fields"]["start/project"]) =
        (json!("2".repeat(32)), json!(project.top()));
    assert_has(refusal(&link, &elsewhere), "has no project");
    assert_eq!(prompts(&project, &id)[1..], ["again"]);
    assert_eq!(project.reins(&["sessions", "--all", "--json"]).lines().len(), 2);
}

#[test]
fn a_late_answer_fits_no_question_of_the_next_engine() {
    let project = Project::new();
    let run = Detached::start(
        &project,
        &["--mode", "ask"],
        [write("harmless", "x"), write("other", "x")],
    );
    let (_server, link) = serve(&project, &["--mode", "ask"]);
    let mut page = Page::open(&link, &run.id);
    let late = page.act_of("Apply");
    end_engines(&project);
    page.expect("This session died in the middle of its work");
    page.tap("Resume");
    page.expect("Create other");
    assert_has(refusal(&link, &late), "no longer open");

    page.fill("Reason or note (optional)", "and keep it short");
    page.tap("Apply");
    page.expect("Done.");
    assert_eq!(project.model.last().last("user"), "and keep it short");
    assert!(project.has("other") && !project.has("harmless"));
}

#[test]
fn a_late_stop_or_undo_does_not_hit_the_next_turn() {
    let project = Project::new();
    let replies = [
        bash("touch a; until test -f go; do sleep 0.01; done"),
        say("One."),
        long_step(),
        say("Two."),
    ];
    let run = Detached::start(&project, &[], replies);
    let (_server, link) = serve(&project, &[]);
    let mut page = Page::open(&link, &run.id);
    let stop = page.act_of("Stop");
    project.write("go", "");
    page.expect("Review the changes");
    let undo = page.act_of("Undo");
    page.send("next");
    page.expect("echo run");
    assert_has(refusal(&link, &stop), "had moved on");
    project.write("on", "");
    eventually("the turn ended", || entries(&project, &run.id, "turn_end").len() == 2);
    assert_has(refusal(&link, &undo), "had moved on");
    assert!(project.has("runs"));

    page.expect("Two.");
    page.expect("Review the changes");
    page.send("/undo");
    page.expect("Went to before “next”");
    assert!(project.has("a") && !project.has("runs"));
    page.tap("Redo");
    eventually("it was redone", || project.has("runs"));
}

#[test]
fn a_command_works_or_says_that_it_does_not_and_none_reaches_the_model() {
    let project = Project::new();
    project.write(".claude/commands/greet.md", "Say hello to $ARGUMENTS");
    let hook = json!({"hooks": [{"command": "! grep -q forbidden || exit 2"}]});
    project
        .write(".claude/settings.json", json!({"hooks": {"UserPromptSubmit": [hook]}}).to_string());
    project.reins(&["trust"]).succeeded();
    let (id, _engines) = (id_of(&project.run(&[], [say("First.")])), Engines(&project));
    let (_server, link) = serve(&project, &[]);
    let mut page = Page::open(&link, &id);
    let refusals = [
        ("/timeline", "no command that works on the page"),
        ("/undo it", "takes only --force"),
        ("/model", "Write it as /model NAME"),
        ("/changes main", "takes nothing after it"),
        (" \n", "is empty"),
        ("forbidden", "hook kept your message"),
    ];
    for (text, reason) in refusals {
        page.fill("Message", text);
        assert_has(page.tap_in_vain("Send"), reason);
    }
    let replies = [
        ("/help", "/greet"),
        ("/status", "Sandbox"),
        ("/context", "System prompt"),
        ("/undo", "nothing to undo"),
        ("/rename Tidy", "now called Tidy"),
        ("/pin Be brief", "Pinned: Be brief"),
        ("/jobs", "no background jobs"),
        ("!expr 20 + 22 + 9000", "9042"),
    ];
    for (text, reply) in replies {
        page.send(text);
        page.expect(reply);
    }
    assert_eq!(project.model.requests().len(), 1);
    page.expect_gone("working");
    for (text, seen) in [
        ("/greet Ann", "Say hello to Ann"),
        (" /undo", "/undo"),
        ("/etc/hosts is odd", "/etc/hosts is odd"),
    ] {
        project.model.play([say(&format!("Heard {seen}"))]);
        page.send(text);
        page.expect(&format!("Heard {seen}"));
        assert_has(project.model.last().last("user"), seen);
    }
}

#[test]
fn the_main_field_answers_a_question_and_an_empty_one_rejects_nothing() {
    let project = Project::new();
    let _mock = with_asking_server(&project);
    let question = json!({"question": "Its name?", "options": ["Store", "Mall"]});
    let run = Detached::start(&project, &[], [call("ask_user", question), name_form()]);
    let (_server, link) = serve(&project, &[]);
    let mut page = Page::open(&link, &run.id);
    for (sign, text) in [("Its name?", "Shop"), ("The MCP server crm asks", "Ann")] {
        page.expect(sign);
        page.fill("Your answer", "  ");
        assert_has(page.tap_in_vain("Answer"), "is empty");
        page.fill("Your answer", text);
        page.tap("Answer");
    }
    page.tap("Send these answers");
    page.expect("Done.");
    assert_eq!(project.model.requests()[1].last("tool"), "The user answered: Shop");
    assert_has(project.model.last().last("tool"), r#""content":{"name":"Ann"}"#);
}
