//! Each fault of a connection, at the worst moment.

use super::{Browser, address};
use crate::remote::page::{Engines, Page, id_of, prompts, serve};
use crate::remote::{Detached, long_step};
use crate::support::*;

#[test]
#[ignore = "needs Chromium"]
fn a_message_arrives_once_and_nothing_typed_is_lost_or_misplaced() {
    let project = Project::new();
    let [other, id] = ["Elsewhere.", "Here."].map(|words| id_of(&project.run(&[], [say(words)])));
    let ((_server, link), _engines) = (serve(&project, &[]), Engines(&project));
    let mut phone = Browser::start(&project, "phone");
    let link = phone.proxy(&link, 0);
    project.model.play(["One.", "Two.", "Three.", "Four."].map(say));
    phone.step(&["open", &format!("{link}#{id}")]);

    phone.step(&["next act", "drop response"]);
    phone.send("first");
    phone.shows(&["One."]);
    phone.settles();
    phone.step(&["next act", "hold"]);
    phone.send("second");
    phone.fill("Message", "typed meanwhile");
    phone.audit("sending", &["Sending: second"]);
    phone.step(&["release"]);
    phone.shows(&["Two."]);
    phone.settles();
    phone.evaluate(&format!("location.hash = '{other}'"));
    phone.shows(&["Elsewhere."]);
    phone.step(&["connection", "down"]);
    assert_eq!(phone.step(&["value", "Message"]), "");
    phone.evaluate("history.back()");
    phone.shows(&["Two."]);
    phone.step(&["connection", "up"]);
    phone.step(&["reload"]);
    assert_eq!(phone.step(&["value", "Message"]), "typed meanwhile");

    phone.step(&["next act", "hold"]);
    phone.send("/theme dark");
    phone.fill("Message", "and more");
    phone.step(&["release"]);
    phone.audit("refused", &["no command that works on the page"]);
    assert_eq!(phone.step(&["value", "Message"]), "/theme dark\nand more");

    phone.step(&["until", "navigator.serviceWorker.controller"]);
    phone.step(&["connection", "down"]);
    phone.send("third");
    phone.fill("Message", "a draft");
    phone.step(&["reload"]);
    assert_eq!(phone.step(&["value", "Message"]), "a draft");
    phone.audit("offline", &["Sending: third", "No connection since"]);
    phone.step(&["connection", "up"]);
    phone.shows(&["Three."]);

    for _ in 0..7 {
        phone.step(&["new tab", &format!("{link}#{id}")]);
        phone.shows(&["Three."]);
    }
    phone.send("fourth");
    phone.shows(&["Four."]);
    assert_eq!(prompts(&project, &id)[1..], ["first", "second", "third", "fourth"]);
}

#[test]
#[ignore = "needs Chromium"]
fn an_approval_is_as_it_was_shown_and_a_reason_outlives_its_question() {
    let project = Project::new();
    let outside = call("bash", json!({"command": "touch left", "outside": "to get out"}));
    let ask = |question| call("ask_user", json!({"question": question, "options": ["A", "B"]}));
    let run = Detached::start(
        &project,
        &["--mode", "plan"],
        [plan("true"), ask("Which coin?"), ask("What name?"), outside],
    );
    let (_server, link) = serve(&project, &[]);
    let mut phone = Browser::start(&project, "phone");
    let through = phone.proxy(&link, 0);
    phone.step(&["open", &format!("{through}#{}", run.id)]);
    phone.step(&["next act", "hold"]);
    phone.tap("formal");
    phone.press("Approve");
    phone.shows(&["Sending: Approve"]);
    assert_eq!(
        phone.evaluate(
            "[...document.querySelectorAll('[type=radio]')].map(it => it.disabled && it.checked)"
        ),
        json!([true, false])
    );
    phone.step(&["release"]);
    phone.fill("Your answer", "Pounds");
    Page::open(&link, &run.id).tap("A");
    phone.shows(&["What name?", "Not sent · Your answer: Pounds"]);
    assert_eq!(phone.step(&["value", "Your answer"]), "");
    phone.fill("Your answer", "Ann");
    phone.press("Move to the message");
    assert_eq!(phone.step(&["value", "Your answer"]), "Pounds\nAnn");
    phone.fill("Your answer", "");
    phone.press("B");
    phone.shows(&["Run this outside the sandbox"]);
    assert_has(project.model.requests()[1].last("tool"), "chose \"formal\"");

    phone.fill("Reason or note (optional)", "Stay inside");
    Page::open(&link, &run.id).tap("Stop");
    phone.audit("unsent", &["Not sent"]);
    phone.press("Move to the message");
    assert_eq!(phone.step(&["value", "Message"]), "Stay inside");
    assert!(!project.has("left"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_reconnection_is_not_noticed_even_if_the_server_has_restarted() {
    let (project, latch) = (Project::new(), Latch::default());
    let long = bash("seq 1000 1200");
    let run = Detached::start(
        &project,
        &[],
        [long, write("a.txt", "added\n"), long_step(), say("From its start.").held_by(&latch)],
    );
    let (server, link) = serve(&project, &[]);
    let mut phone = Browser::start(&project, "phone");
    let through = phone.proxy(&link, 0);
    phone.step(&["open", &format!("{through}#{}", run.id)]);
    phone.shows(&["echo run"]);
    let stop =
        "JSON.stringify(document.querySelector('[data-slot=bar] button').getBoundingClientRect())";
    let place = phone.evaluate(stop);
    phone.tap("seq 1000");
    phone.shows(&["1199"]);
    phone.evaluate("document.querySelector('[data-pane=session]').scrollTop = 700");
    project.write("on", "");
    phone.shows(&["From its start."]);
    phone.press("Changes");
    phone.step(&[
        "until",
        "[...document.querySelectorAll('.file')].map(it => it.open = true).length == 2",
    ]);
    phone.shows(&["added"]);
    phone.fill("Message", "half a\nthought");
    let state = "[location.hash, document.querySelector('[data-pane=session]').scrollTop, document.activeElement.value,
        document.querySelectorAll('[open]').length, document.querySelector('[data-slot=\"draft main\"]').textContent]";
    let before = phone.evaluate(state);
    assert_eq!(
        before,
        json!([format!("#{}/changes", run.id), 700, "half a\nthought", 3, "From its start."])
    );
    let watch = "window.removed = []; new MutationObserver(all => removed.push(...all.flatMap(it => [...it.removedNodes]).filter(it => it.tagName).map(it => it.outerHTML)))
        .observe(document.body, {childList: true, subtree: true})";
    phone.evaluate(watch);

    drop(server);
    phone.shows(&["No connection since"]);
    let _server = serve(&project, &["--listen", address(&link)]);
    phone.step(&["expect no", "No connection since"]);
    Page::open(&link, &run.id).expect("a.txt+1-0Keep file");
    assert_eq!((phone.evaluate(state), phone.evaluate(stop)), (before, place));
    assert_eq!(phone.evaluate("removed"), json!([]));
    latch.open();
}
