//! The page in real Chromium, 390 pixels wide.

use super::outside;
use crate::agents::{sign, task};
use crate::plans::{propose, sample};
use crate::remote::page::serve;
use crate::remote::{Detached, long_step};
use crate::report;
use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)> <script>alert(2)</script> [a link](javascript:alert(3)) ![far](http://127.0.0.2:9/a.png)";

pub struct Phone(Dialogue);

impl Phone {
    pub fn at(project: &Project, link: &str) -> Self {
        let mut phone = Self(Dialogue::start(
            project.command("node").current_dir(&project.home).arg(outside("phone.js")),
        ));
        phone.step(&["open", link]);
        phone
    }

    #[track_caller]
    pub fn step(&mut self, words: &[&str]) -> Value {
        self.0.say(json!(words));
        let outcome = self.0.json_with("\"step\"");
        assert!(
            outcome["failure"].is_null(),
            "{words:?}: {}",
            outcome["failure"].as_str().unwrap()
        );
        outcome["value"].clone()
    }

    #[track_caller]
    fn shows(&mut self, texts: &[&str]) {
        texts.iter().for_each(|text| drop(self.step(&["expect", text])));
        let overflow =
            "[document.documentElement, document.querySelector('main')].map(it => it.scrollWidth)";
        assert_eq!(self.step(&["evaluate", overflow]), json!([390, 390]), "{texts:?}");
    }
}

impl Drop for Phone {
    /// It takes Chromium with it only if it is let end.
    fn drop(&mut self) {
        self.0.ends_well();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_plan_is_approved_on_the_phone_and_the_terminal_moves_on() {
    let (project, mut plan) = sample("web-feature");
    let tasks =
        ["one", "two"].map(|id| task(id, &[id], json!({"checks": [format!("test -f {id}")]})));
    (plan["tasks"], plan["checks"]) = (json!(tasks), json!([]));
    project.model.play_for(&sign("one"), [write("one", "the first file\n")]);
    project
        .model
        .play_for(&sign("two"), [bash("touch two; until test -f ../on; do sleep 0.01; done")]);
    let run = Detached::start(
        &project,
        &["--mode", "plan"],
        [say(MARKUP).starting_with(json!({"content": "Look: "})), propose(&plan)],
    );
    run.reaches("closed");
    let terminal = Terminal::start(&project, BINARY, &["attach"]);
    let (_server, link) = serve(&project, &[]);
    terminal.expect("alert(2)");
    let mut phone = Phone::at(&project, &link);
    phone.step(&["tap", "do the task"]);
    phone.shows(&["<script>alert(2)</script>", "a link"]);
    assert_eq!(
        phone.step(&[
            "evaluate",
            "document.querySelectorAll('main img, main script, a[href^=javascript]').length"
        ]),
        0
    );

    phone.step(&["type", "Message", "Now plan it"]);
    phone.step(&["press", "Send"]);
    terminal.expect("y approve");
    phone.shows(&["Protect share links", "passphrase", "Download page", "Do two", "$ test -f one"]);
    let option = plan["decisions"][0]["options"][1].as_str().unwrap();
    phone.step(&["press", option]);
    // As after a lost connection, the page starts over.
    phone.step(&["evaluate", "dispatchEvent(new Event('online'))"]);
    let is_chosen = format!(
        "document.querySelector('[inert]') === null && [...document.querySelectorAll('main .chosen')].some(it => it.textContent === '{option}')"
    );
    eventually("the page was drawn anew", || {
        phone.step(&["account"])["requests"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it.as_str().unwrap().contains("/acts/"))
            .count()
            == 3
    });
    eventually("the choice was made again", || phone.step(&["evaluate", &is_chosen]) == true);
    phone.step(&["press", "Approve"]);
    terminal.expect_gone("y approve");
    terminal.expect("1 of 2");
    assert_has(project.model.requests_of(&sign("one"))[0].last("user"), &format!("→ {option}"));

    phone.step(&["press", "Agents"]);
    phone.step(&["tap", "Do two"]);
    phone.shows(&["touch two"]);
    phone.step(&["press", "Stop it"]);
    terminal.expect("stopped by the user");
    phone.step(&["press", "Changes"]);
    phone.step(&["tap", "+1"]);
    phone.shows(&["the first file"]);
    let account = phone.step(&["account"]);
    assert_eq!(account["faults"], json!([]));
    assert!(
        account["requests"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it.as_str().unwrap().starts_with(&link)),
        "{account}"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_steers_rejects_and_catches_up_after_a_lost_connection() {
    let project = Project::new();
    let outside = call("bash", json!({"command": "touch left", "outside": "to get out"}));
    let run = Detached::start(&project, &[], [long_step(), outside]);
    let (server, link) = serve(&project, &[]);
    let mut phone = Phone::at(&project, &format!("{link}#{}", run.id));
    phone.shows(&["echo run"]);
    phone.step(&["type", "Message", "Mind the tests"]);
    phone.step(&["press", "Send"]);
    eventually("the message arrived", || {
        std::fs::read_to_string(project.journal()).unwrap().contains("Mind the tests")
    });

    drop(server);
    phone.shows(&["The connection is lost"]);
    project.write("on", "");
    run.reaches("needs_you");
    let _server = serve(&project, &["--listen", link.split('/').nth(2).unwrap()]);
    phone.shows(&["Run this outside the sandbox", "touch left"]);
    phone.step(&["type", "Why not? (optional)", "Stay inside"]);
    phone.step(&["press", "Reject"]);
    phone.shows(&["Done."]);
    let request = project.model.last();
    assert!(
        request.last("user") == "Mind the tests"
            && request.last("tool").ends_with("Stay inside")
            && !project.has("left")
    );
    assert_eq!(phone.step(&["evaluate", "document.querySelectorAll('.prompt').length"]), 2);

    let other = Site::on("127.0.0.1");
    phone.step(&["open", &other.url()]);
    assert_eq!(
        phone.step(&[
            "evaluate",
            &format!("fetch('{link}sessions').then(it => it.text(), () => 'nothing')")
        ]),
        "nothing"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_fits_the_phone_and_its_button_asks_for_tests() {
    let Some(project) = report::priced() else { return };
    let flags = ["--prove", "--check", report::CHECK];
    let run = project.run(&flags, [report::new_price(), report::refund()]);
    let (_server, link) = serve(&project, &[]);
    let id = run.events("session")[0]["id"].as_str().unwrap().to_owned();
    let mut phone = Phone::at(&project, &format!("{link}#{id}"));
    phone.shows(&["Read first", "1 of 2 changed functions is held by no check", "To accept"]);
    project.model.play([say("I will write them.")]);
    phone.step(&["press", "Ask for tests"]);
    phone.shows(&["I will write them."]);
    assert_has(project.model.last().last("user"), "- refund (price.py:4)");
}
