//! From a new task to its pull request, through nginx and a connection that spoils two requests in three.
//! `REINS_TEST_SEED` spoils others.

use super::{Browser, address, nginx};
use crate::pull_requests::{clone_of, on_remote, wording};
use crate::remote::page::{Engines, entries, prompts, serve};
use crate::support::*;

fn proposal(title: &str) -> Reply {
    let files = json!([{"path": "tax.py", "change": "modified", "why": "the rate"}, "notes.txt"]);
    let plan = json!({
        "goal": "Raise the tax",
        "decisions": [{"question": "Rounding", "options": ["down", "to even"], "recommended": 0}],
        "tasks": [{"id": "rate", "title": title, "brief": title, "files": files}],
        "checks": ["grep -q 2 tax.py"],
    });
    call("propose_plan", plan)
}

fn whole_job(device: &str, seed: u32) {
    let seed = std::env::var("REINS_TEST_SEED").map_or(seed, |it| it.parse().unwrap());
    let project = clone_of("https://git.example.test/shop.git");
    project.write("notes.txt", format!("one\n{}two\n", "same\n".repeat(10)));
    project.shell("git commit -qam 'shop: notes'; git push -q origin main");
    project.run(&[], [say("Hello.")]);
    let (port, _engines) = (nginx::free_port(), Engines(&project));
    let (public, listen) =
        (format!("https://reins.test:{port}"), format!("127.0.0.1:{}", nginx::free_port()));
    let (_server, link) = serve(&project, &["--url", &public, "--listen", &listen]);
    let mut browser = Browser::start(&project, device);
    let _nginx =
        nginx::start(&project, port, address(&browser.proxy(&format!("http://{listen}/"), seed)));
    project.model.ignore_prefix();
    project.model.summarise_as([wording("shop: double the tax")]);
    project.model.play([
        proposal("Triple the rate"),
        proposal("Double the rate")
            .starting_with(json!({"content": "You are right: double is enough."})),
        bash("sed -i.old 's/return x/& * 2/; s/one/uno/; s/two/dos/' tax.py notes.txt; rm *.old"),
        say("The rate is doubled."),
        say("The law names no constant."),
    ]);

    browser.step(&["open", &link]);
    browser.tap("New task");
    browser.fill("What is to be done?", "Raise the tax");
    browser.evaluate("document.querySelector('[value=plan]').click()");
    browser.tap("In a worktree");
    browser.step(&["reload"]);
    browser.tap("New task");
    browser.audit("start", &["answered"]);
    browser.press("Start");

    browser.shows(&["rate: Triple the rate"]);
    let id = browser.evaluate("location.hash.slice(1).split('/')[0]").as_str().unwrap().to_owned();
    browser.tap("to even");
    browser.fill("Reason or note (optional)", "That is too much");
    browser.step(&["reload"]);
    browser.press("Send back");
    browser.audit("revision", &["double is enough", "Revised: task rate"]);
    assert_eq!(
        browser.evaluate("document.querySelector('[data-pane=plan] :checked').value"),
        "to even"
    );
    browser.fill("Reason or note (optional)", "Keep the name");
    browser.evaluate("document.querySelector('[data-to-read]').scrollIntoView()");
    browser.press("Approve");
    browser.audit("verdict", &["The rate is doubled.", "Merge into your folder"]);
    let approval = project.model.requests()[3].last("tool");
    ["chose \"to even\"", "Keep the name"].iter().for_each(|it| assert_has(&approval, it));

    browser.press("Review the changes");
    browser.step(&[
        "until",
        "[...document.querySelectorAll('.file')].map(it => it.open = true).length == 2",
    ]);
    browser.press("Revert hunk");
    browser.shows(&["Reverted a hunk of notes.txt."]);
    browser.step(&["expect no", "Revert hunk"]);
    browser.tap("return x * 2");
    browser.fill("Comment on tax.py", "Name the 2");
    browser.audit("changes", &["Before you took changes back: ✓ verified"]);
    browser.press("Add comment");
    browser.shows(&["✎ Name the 2"]);
    browser.press("Keep all");
    browser.shows(&["Commit what is kept"]);
    browser.press("Send 1 comment");
    browser.shows(&["The law names no constant."]);

    browser.step(&["until", "!document.querySelector('.busy')"]);
    browser.send("/undo");
    browser.press("Redo");
    browser.shows(&["The law names no constant."]);
    browser.tap("Menu: auto");
    browser.audit("menu", &["This session"]);
    browser.press("Pull request");
    browser.tap("Edit the wording");
    let edited = browser
        .step(&["value", "The pull request's wording"])
        .as_str()
        .unwrap()
        .replace("double", "raise");
    browser.fill("The pull request's wording", &edited);
    browser.press("Take my edit");
    browser.audit("pull-request", &["Only your edit was taken", "● shop: raise the tax"]);
    browser.press("Commit and push");
    browser.shows(&["Pushed "]);
    browser.settles();

    let branch = entries(&project, &id, "pull_request")[0]["branch"].as_str().unwrap().to_owned();
    assert_eq!(
        on_remote(&project, &format!("log --format=%s main..{branch}")),
        "shop: raise the tax\n"
    );
    let notes = on_remote(&project, &format!("show {branch}:notes.txt"));
    assert!(
        notes.starts_with("one")
            && notes.ends_with("dos\n")
            && !project.text("tax.py").contains('2')
    );
    assert_eq!(
        prompts(&project, &id),
        ["Raise the tax", "My comments on the changes:\n\ntax.py:2\n> return x * 2\nName the 2"]
    );
    let counts = ["plan_answered", "verdict", "rewind", "pull_request"]
        .map(|kind| entries(&project, &id, kind).len());
    assert_eq!(
        (counts, project.reins(&["sessions", "--all", "--json"]).lines().len()),
        ([2, 2, 2, 1], 2)
    );
    let account = browser.step(&["account"]);
    assert!(account["struck"].as_object().unwrap().len() >= 8, "{}", account["struck"]);
    assert!(
        account["requests"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it.as_str().unwrap().starts_with(&link))
    );
}

#[test]
#[ignore = "needs Chromium and nginx"]
fn on_a_phone() {
    whole_job("phone", 1)
}

#[test]
#[ignore = "needs Chromium and nginx"]
fn on_a_laptop() {
    whole_job("laptop", 2)
}
