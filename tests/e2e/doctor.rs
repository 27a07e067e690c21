//! `reins doctor` stops at the first broken rung, and names the line to change.

use crate::routing::{asked, routed};
use crate::support::*;

pub fn healthy() -> [Reply; 3] {
    [
        say("One, two, three, four, five."),
        call("weather", json!({"city": "Oslo"})),
        say("It snows."),
    ]
}

/// The exit code, and the last rung that was tried.
fn examine(project: &Project, flags: &[&str]) -> (i32, Value) {
    let run = project.reins(&[&["doctor", "--json"], flags].concat());
    let mut rungs = run.lines();
    let last = rungs.pop().unwrap();
    assert!(rungs.iter().all(|rung| rung["ok"] == true), "{}", run.stdout);
    (run.code, last)
}

#[test]
fn a_healthy_set_up_passes_every_rung_on_every_wire_and_leaves_nothing() {
    for wire in WIRES {
        let project = Project::new();
        project.configure(&format!("providers.test.wire_api = '{wire}'\nchecks = ['true']"));
        project.model.play(healthy());
        let report = project.reins(&["doctor"]).succeeded();
        let rungs = [
            "configuration",
            "key",
            "connection",
            "request",
            "streaming",
            "tool call",
            "tool result",
            "window",
            "read",
            "search",
            "command",
            "edit",
            "sandbox",
            "checks",
        ];
        let glyph = |rung| match rung {
            "window" => '?',
            "sandbox" if level() != "full" => '!',
            _ => '✓',
        };
        assert!(
            rungs
                .map(|rung| report.find(&format!("{} {rung} ", glyph(rung))).expect(rung))
                .is_sorted(),
            "{report}"
        );
        assert_eq!(project.shell("ls -A"), "");
    }
}

#[test]
fn each_classic_mistake_is_named_with_the_line_to_change() {
    let missing = || Reply::plain(404, "", r#"{"error": "not found"}"#);
    let [words, _, _] = healthy();
    for (settings, flags, replies, step, code, advice) in [
        ("modle = 1", &[][..], vec![], "configuration", 2, "`model`"),
        ("providers.test.env_key = 'ABSENT'", &[], vec![], "key", 2, "Set ABSENT"),
        ("", &[], vec![missing(), words.clone()], "request", 2, "wire_api = \"responses\""),
        ("", &["-m", "test/org/codr"], vec![missing()], "request", 2, "model = \"test/org/coder\""),
        ("", &[], vec![Reply::plain(401, "", "bad key")], "request", 4, "No key was sent"),
        ("", &[], vec![words.clone()], "tool call", 4, "can call tools"),
        ("", &["--check", "echo broken; false"], healthy().into(), "checks", 3, "your own shell"),
    ] {
        let project = Project::new();
        project.configure(settings);
        project.model.play(replies);
        let (exit, last) = examine(&project, flags);
        assert_eq!(
            (exit, &last["step"], &last["ok"]),
            (code, &json!(step), &json!(false)),
            "{last}"
        );
        assert_has(last["hint"].as_str().unwrap(), advice);
    }
}

#[test]
fn a_doubled_version_and_a_dead_server_are_told_apart() {
    let project = Project::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let dead = format!("http://{}/v1", closed.local_addr().unwrap());
    std::thread::spawn(move || closed.incoming().for_each(drop));
    project.configure(&format!(
        "providers.twice.base_url = '{}/v1'\nproviders.dead.base_url = '{dead}'",
        project.model.url
    ));
    assert_eq!(
        examine(&project, &["-m", "twice/coder"]).1["hint"],
        format!("Under [providers.twice], set base_url = \"{}\"", project.model.url)
    );
    let (code, last) = examine(&project, &["-m", "dead/coder"]);
    assert_eq!((code, &last["step"]), (4, &json!("connection")));
}

#[test]
fn a_temporary_folder_that_cannot_be_made_is_a_broken_rung() {
    let mut project = Project::new();
    project.set("TMPDIR", project.root.join("absent").to_str().unwrap());
    project.model.play(healthy());
    let (code, last) = examine(&project, &[]);
    assert_eq!((code, &last["step"], &last["ok"]), (1, &json!("command"), &json!(false)));
    assert_has(last["hint"].as_str().unwrap(), "$TMPDIR");
}

#[test]
fn each_model_of_the_list_is_examined_unless_one_is_named() {
    let project = routed("");
    let wrong_key = Reply::plain(401, "", "bad key");
    project.model.play(healthy().into_iter().chain(healthy()).chain([wrong_key]));
    let (code, last) = examine(&project, &[]);
    assert_eq!((code, &last["step"]), (4, &json!("request")));
    // Its guesses at a remedy follow.
    assert_eq!(asked(&project.model.requests()[..7]), "small small small mid mid mid large");

    let project = routed("");
    project.model.play(healthy());
    assert_eq!(examine(&project, &["-m", "test/mid"]).0, 0);
    assert_eq!(asked(&project.model.requests()), "mid mid mid");
}
