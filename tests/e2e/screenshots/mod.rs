//! Draws the pictures in `screenshots/` from what the real program puts on a terminal.

mod recording;
mod svg;

use self::recording::Recording;
use crate::away::{night_project, rough_night};
use crate::outside::phone::Browser;
use crate::plans::{propose, sample};
use crate::remote::Detached;
use crate::remote::page::serve;
use crate::support::*;
use crate::timeline::{ask, attempts};

#[test]
#[ignore = "rewrites screenshots/"]
fn demo() {
    let mut project = Project::unconfigured();
    project.set("COLORTERM", "truecolor");
    let terminal = project.open(&["demo"], []);
    terminal.press(key::ENTER);
    terminal.expect("y approve");
    terminal.press("y");
    shoot(&terminal, "agents", "It needs the count.");
    terminal.expect("4 of 4 accepted");
    terminal.press(key::ESC);
    terminal.expect("held by");
    shoot(&terminal, "session", "shift+tab mode");
    terminal.click("Changes 6");
    terminal.expect("6 files  +");
    terminal.press("j");
    shoot(&terminal, "changes", "cart.sh · ");
}

#[test]
#[ignore = "rewrites screenshots/"]
fn demo_in_motion() {
    let mut project = Project::unconfigured();
    project.set("COLORTERM", "truecolor");
    let terminal = project.open(&["demo"], []);
    let mut film = Recording::of(&terminal);
    film.hold("Ask for a change.", "Press enter", 2.5);
    terminal.press(key::ENTER);
    film.follow("The agent reads the code and runs the tests, in a sandbox.", "The loop adds");
    film.linger(2.0);
    terminal.expect("[Plan");
    film.follow("It plans the work: data, interface, flow and files.", "y approve");
    film.hold("The whole plan fits on one screen. Approve it with y.", "y approve", 4.0);
    film.take_as_poster();
    terminal.press("y");
    terminal.expect("[Agents");
    let side_by_side = "Agents take the tasks side by side, each in a copy of its own.";
    film.follow(side_by_side, "It needs the count.");
    film.linger(1.0);
    film.follow(side_by_side, "Done. Everything");
    let checked = "A task is accepted when its checks pass, whatever its agent says.";
    film.follow(checked, "I spoke too soon");
    film.linger(2.0);
    film.follow(checked, "4 of 4");
    film.hold(
        "The work is merged and checked as a whole. One report says what shows it.",
        "held by",
        4.0,
    );
    terminal.click("Changes 6");
    terminal.expect("6 files  +");
    terminal.press("j");
    film.hold("Review the diff. Keep or revert each hunk.", "cart.sh · ", 4.0);
    terminal.press(key::ESC);
    film.hold("Verified means that Reins ran the checks, and they passed.", "shift+tab mode", 4.0);

    for folder in [&*std::env::temp_dir().to_string_lossy(), "reins-demo-"] {
        assert_lacks(film.text(), folder);
    }
    let svg = film.svg();
    save("demo", &svg);
    assert!(svg.len() < 300_000, "{} bytes are too many for a README", svg.len());
}

#[test]
#[ignore = "rewrites screenshots/"]
fn plans() {
    let open = |name: &str, revise: fn(&mut Value)| {
        let (mut project, plan) = sample(name);
        let mut revised = plan.clone();
        revise(&mut revised);
        project.set("COLORTERM", "truecolor");
        project.configure(
            "models.'test/coder' = { context = 20000, prices = { input = 3, output = 15 } }",
        );
        let terminal =
            project.open(&["--mode", "plan", "go"], [propose(&plan), propose(&revised).optional()]);
        terminal.expect("y approve");
        (project, terminal)
    };
    let (_project, terminal) = open("web-feature", |plan| {
        plan["data_model"]["entities"][1]["fields"][0] = json!({"name": "address", "type": "Ip"});
        plan["tasks"][1]["files"][0]["why"] = json!("5 for each address");
    });
    shoot(&terminal, "plan", "y approve");
    terminal.click("Attempt");
    terminal.press("c");
    terminal.expect("On entity");
    terminal.send("count by address, or anyone can lock a link");
    terminal.expect("» Revised");
    shoot(&terminal, "plan-revision", "y approve");

    let (_project, terminal) = open("large-feature", |_| {});
    terminal.press("3");
    shoot(&terminal, "plan-flow", "log the visit");
}

#[test]
#[ignore = "rewrites screenshots/"]
fn timeline() {
    let mut project = attempts::slow_program();
    project.set("COLORTERM", "truecolor");
    project.configure(
        "models.'test/coder' = { context = 20000, prices = { input = 30, output = 150 } }",
    );
    attempts::three_ways(&project);
    let terminal = project.open(&[attempts::CHECK, attempts::MEASURE].concat(), []);
    let usage = vec![read("sum.sh"), edit("sum.sh", "n=$1", "# Adds up 1 to N.\nn=$1")];
    ask(&project, &terminal, "Say what sum.sh does", usage);
    ask(&project, &terminal, "Take bigger steps", vec![edit("sum.sh", "seq $n", "seq 1 2 $n")]);
    terminal.send("/undo");
    terminal.expect("Went to");
    terminal.send(attempts::TRY);
    terminal.expect("the figure was");
    shoot(&terminal, "attempts", "attempt-2 · sum.sh");
    terminal.press(key::UP.repeat(4));
    shoot(&terminal, "timeline", "seq 1 2");
}

#[test]
#[ignore = "rewrites screenshots/"]
fn away() {
    let (mut project, site) = night_project().unwrap();
    project.set("COLORTERM", "truecolor");
    project.configure("models.'test/coder'.prices = { input = 30, output = 150 }");
    let terminal = project.open(&["--check", "test -f done.txt", "go"], rough_night(&site));
    terminal.expect("✓ verified");
    shoot(&terminal, "away", "While you were away");
}

#[test]
#[ignore = "rewrites screenshots/, and needs Chromium"]
fn phone() {
    let (project, plan) = sample("web-feature");
    project.configure("models.'test/coder'.prices = { input = 3, output = 15 }");
    let run = Detached::start(&project, &["--mode", "plan"], [propose(&plan)]);
    let (_server, link) = serve(&project, &[]);
    let mut phone = Browser::with_pictures(&project, "phone", Some("."));
    phone.step(&["open", &format!("{link}#{}", run.id)]);
    phone.step(&["expect", "Download page"]);
    phone.step(&["shoot", concat!(env!("CARGO_MANIFEST_DIR"), "/screenshots/phone.png")]);
}

fn shoot(terminal: &Terminal, name: &str, sign: &str) {
    let screen = terminal.until(sign, |screen| screen.contents().contains(sign));
    save(name, &svg::still(&screen));
}

fn save(name: &str, svg: &str) {
    std::fs::write(format!("{}/screenshots/{name}.svg", env!("CARGO_MANIFEST_DIR")), svg).unwrap();
}
