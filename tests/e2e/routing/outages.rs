use super::*;

/// `test/first` is cheaper or free, and `other/second` is on a server of its own.
fn two_providers(settings: &str) -> (Project, Model) {
    let (mut project, other) = (Project::new(), Model::start());
    project.set("REINS_TEST_CLOCK", "1");
    project.configure(&format!(
        "providers.other.base_url = {:?}\nrouting.models = ['test/first', 'other/second']\nrouting.dial = 'cost'\n\
         models.'test/first'.prices = {{ input = 1.0, output = 1.0 }}\n\
         models.'other/second'.prices = {{ input = 9.0, output = 9.0 }}\n{settings}",
        other.url
    ));
    (project, other)
}

const CHECK: [&str; 2] = ["--check", "test -d ."];

#[test]
fn when_a_provider_fails_the_next_goes_on_where_it_was() {
    for (fault, times, said) in [
        (Reply::plain(503, "", "down"), 5, "Outage: test/first answered 503: down."),
        (
            Reply::plain(429, "retry-after: 300\r\n", "slow"),
            1,
            "Rate limit: test/first answered 429",
        ),
        (Reply::plain(402, "", "no credit"), 1, "Out of quota: test/first says that the credit"),
        (Reply::plain(401, "", "who?"), 1, "No access: test/first answered 401"),
    ] {
        let (project, other) = two_providers("");
        let run = project.run(&CHECK, [vec![write("a", "a")], vec![fault; times]].concat());
        run.assert_ends("verified", 0);
        assert_has(run.notices(), said);
        assert_has(run.notices(), "Reins goes on with other/second.");
        assert_eq!(
            (project.model.requests().len(), other.last().texts("tool").len()),
            (1 + times, 1)
        );
    }
}

#[test]
fn with_all_of_them_down_a_script_gets_its_error_unless_it_has_said_afk() {
    for (flags, status, code) in [(&[][..], "error", 4), (&["--afk"], "unverified", 0)] {
        let (project, other) = two_providers("");
        other.play([Reply::plain(500, "", "down too")]);
        let down = Reply::plain(503, "", "down");
        // Only a run that waits sees the outage end.
        let run = project.run(flags, vec![if code == 0 { down } else { down.optional() }; 12]);
        run.assert_ends(status, code);
        assert_eq!(run.notices().contains("Reins waits for it to pass"), code == 0);
        assert_lacks(asked(&project.model.requests()), "coder");
    }
}

#[test]
fn nobody_waits_for_a_wrong_key_or_for_more_than_a_night() {
    let mut project = Project::new();
    project.set("REINS_TEST_CLOCK", "1");
    for (fault, hint) in [
        (Reply::plain(401, "", "who?"), "No key was sent"),
        (Reply::plain(503, "", "down"), "past the 12 hours"),
    ] {
        project.model.play([fault]);
        let run = project.reins(&["run", "--json", "--afk", "hi"]);
        run.assert_ends("error", 4);
        assert_has(run.events("error")[0]["hint"].as_str().unwrap(), hint);
    }
}

#[test]
fn a_flat_rate_plan_is_free_until_all_sessions_together_have_used_it() {
    let (project, other) = two_providers(
        "routing.paid_fallback = true\nproviders.other.quota = { requests = 3, hours = 5 }",
    );
    other.play([write("a", "a"), say("Done."), write("b", "b")]);
    let first = project.run(&CHECK, []);
    assert_eq!(
        (&first.result()["cost"], &route(&first, "main")["reason"]),
        (&json!(0.0), &json!("dial at cost: its plan has quota left"))
    );
    assert_has(
        project.run(&CHECK, []).notices(),
        "other/second has used its 3 requests in 5.0 h. Reins goes on with test/first.",
    );
    assert_eq!(route(&project.run(&CHECK, []), "main")["model"], "test/first");
    assert_eq!((other.requests().len(), project.model.requests().len()), (3, 2));
}

#[test]
fn with_no_other_model_a_used_up_plan_is_waited_for() {
    let mut project = Project::new();
    project.configure("providers.test.quota = { requests = 1, hours = 5 }");
    let terminal = project.open(&["go"], [write("a", "a")]);
    terminal.expect("Reins waits until");
    terminal.expect("retry in 5.0 h (esc cancels)");
    drop(terminal);
    project.set("REINS_TEST_CLOCK", "1");
    project.run(&CHECK, [write("b", "b")]).assert_ends("verified", 0);
}
