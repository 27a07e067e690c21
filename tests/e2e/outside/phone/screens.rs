//! The screens that the whole job does not come by.

use super::Browser;
use crate::agents::{sign, task};
use crate::plans::{propose, sample};
use crate::remote::page::{Engines, id_of, serve};
use crate::remote::{Detached, end_engines};
use crate::report;
use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)> <script>alert(2)</script> [a link](javascript:alert(3)) ![far](http://127.0.0.2:9/a.png)\n\n\
                      1. First\n\n```sh\ncargo test --workspace --all-features -- --include-ignored --nocapture\n```\n\n2. Second";

#[test]
#[ignore = "needs Chromium"]
fn a_plan_is_approved_on_the_phone_and_the_terminal_moves_on() {
    let (project, mut plan) = sample("web-feature");
    let tasks =
        ["one", "two"].map(|id| task(id, &[id], json!({"checks": [format!("test -f {id}")]})));
    let last = task("last", &["last"], json!({"after": ["one"]}));
    (plan["tasks"], plan["checks"]) = (json!([tasks[0], tasks[1], last]), json!([]));
    let question =
        json!({"question": "Which unit?", "options": ["bytes", "kilobytes"], "recommended": 0});
    project
        .model
        .play_for(&sign("one"), [call("ask_user", question), write("one", "the first file\n")]);
    project
        .model
        .play_for(&sign("two"), [bash("touch two; until test -f ../on; do sleep 0.01; done")]);
    let run = Detached::start(&project, &["--mode", "plan"], [say(MARKUP), propose(&plan)]);
    run.reaches("closed");
    let terminal = Terminal::start(&project, BINARY, &["attach"]);
    let (_server, link) = serve(&project, &[]);
    terminal.expect("alert(2)");
    let mut phone = Browser::start(&project, "phone");
    phone.step(&["open", &link]);
    phone.tap("do the task");
    phone.audit("answer", &["<script>alert(2)</script>", "a link"]);
    assert_eq!(
        phone.evaluate(
            "document.querySelectorAll('main img, main script, a[href^=javascript]').length"
        ),
        0
    );

    phone.send("Now plan it");
    terminal.expect("y approve");
    phone.step(&["until", "document.querySelector('.to-plan')"]);
    phone.press("Plan");
    phone.audit("plan", &["passphrase", "Download page", "Do two", "$ test -f one"]);
    phone.press("See what it runs ↓");
    let is_in_view = "document.querySelector('[data-to-read]').getBoundingClientRect().bottom < document.querySelector('footer').offsetTop";
    assert_eq!(phone.evaluate(is_in_view), true);
    phone.tap("one: Do one");
    phone.tap("Drop this task");
    let struck = "[...document.querySelectorAll('.struck')].map(it => (it.querySelector('b') ?? it).textContent)";
    assert_eq!(phone.evaluate(struck), json!(["one: Do one", "last: Do last", "$ test -f one"]));
    phone.audit("dropped", &[]);
    phone.tap("Drop this task");
    phone.evaluate("document.querySelector('[name$=\"drop last\"]').click()");
    let option = plan["decisions"][0]["options"][1].as_str().unwrap();
    phone.evaluate(&format!("document.querySelector('[type=radio][value=\"{option}\"]').click()"));
    phone.audit("decide", &[]);
    phone.press("Approve");
    terminal.expect_gone("y approve");

    phone.shows(&["Which unit?"]);
    assert_has(project.model.requests_of(&sign("one"))[0].last("user"), &format!("→ {option}"));
    phone.press("Agents");
    phone.audit("question", &["waiting for you", "bash touch two"]);
    phone.fill("Your answer", "Megabytes");
    phone.press("Answer");
    terminal.expect("1 of 2");
    phone.tap("Do two");
    phone.audit("agents", &["accepted", "Stop it"]);
    phone.press("Stop it");
    terminal.expect("stopped by the user");

    phone.step(&["open", &Site::on("127.0.0.1").url()]);
    assert_eq!(
        phone.evaluate(&format!("fetch('{link}push').then(it => it.text(), () => 'nothing')")),
        "nothing"
    );
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_fits_the_phone_and_no_button_is_below_a_long_diff() {
    let Some(project) = report::priced() else { return };
    let run = project
        .run(&["--prove", "--check", report::CHECK], [report::new_price(), report::refund()]);
    let ((_server, link), _engines) = (serve(&project, &["--mode", "ask"]), Engines(&project));
    let mut phone = Browser::start(&project, "phone");
    phone.step(&["open", &format!("{link}#{}", id_of(&run))]);
    phone.audit(
        "report",
        &["Read first", "1 of 2 changed functions is held by no check", "To accept"],
    );
    let tests: String = (0..150)
        .map(|it| format!("def test_{it}():\n    assert refund({it}) == \"{it}\"  # cents\n"))
        .collect();
    project.model.play([crate::todo::steps(1), write("test_refund.py", &tests)]);
    phone.press("Ask for tests");
    phone.audit("long-diff", &["Create test_refund.py", "Apply all edits"]);
    phone.step(&["size", "844", "390"]);
    phone.audit("sideways", &[]);
    phone.step(&["size", "390", "420"]);
    phone.fill("Reason or note (optional)", "Fewer");
    phone.audit("keyboard", &[]);
    phone.step(&["size", "390", "844"]);
    assert_has(project.model.last().last("user"), "- refund (price.py:4)");
    end_engines(&project);
    phone.audit("died", &["This session died", "Resume"]);
}
