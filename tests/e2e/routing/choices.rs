use super::*;
use crate::agents::{carry_out, report, save, sign, simple, task};

fn rated(project: &Project, id: &str, difficulty: Value, more: Value) -> Value {
    let mut task = simple(project, id, more);
    task["difficulty"] = difficulty;
    task
}

fn checked(id: &str) -> Value {
    json!({"checks": [format!("grep -q {id} {id}")]})
}

#[test]
fn with_no_history_each_task_starts_by_its_rating_its_checks_and_its_dial() {
    let project = Project::new();
    project.configure(&format!("routing.models = ['test/small', 'test/large']{MODELS}"));
    let tasks = [
        rated(&project, "easy", json!({"easy": 0.7, "medium": 0.2, "hard": 0.1}), json!({})),
        rated(&project, "tested", json!("medium"), checked("tested")),
        rated(&project, "untested", json!("medium"), json!({"checks": ["true"]})),
        rated(
            &project,
            "vital",
            json!("hard"),
            json!({"dial": "correct", "checks": ["test -f vital"]}),
        ),
    ];
    let run = carry_out(&project, &[], &tasks, &[]);
    assert_eq!(run.code, 0);
    for (id, models, reason) in [
        ("easy", "small small", "easy, balanced: the cheapest, with no history to go by"),
        ("tested", "small small", "medium, balanced: cheap first, as checks would catch a failure"),
        (
            "untested",
            "large large",
            "medium, balanced: no check would catch a weaker one's failure",
        ),
        ("vital", "large large", "hard, correct: the strongest, with no history to go by"),
    ] {
        assert_eq!(
            (&*asked(&project.model.requests_of(&sign(id))), &route(&run, id)["reason"]),
            (models, &json!(reason))
        );
    }
    let effort = |id| project.model.requests_of(&sign(id))[0].body["reasoning_effort"].clone();
    assert_eq!((effort("vital"), effort("easy")), (json!("high"), Value::Null));
}

#[test]
fn a_task_whose_check_keeps_failing_goes_up_the_list_with_all_that_was_learned() {
    let project = routed("");
    let tries = ["first", "second", "third", "fourth", "right"];
    project.model.play_for(
        &sign("it"),
        tries.into_iter().flat_map(|words| [write("it", words), say("Done.")]),
    );
    let check =
        json!({"difficulty": "easy", "checks": ["echo \"it says $(cat it)\"; grep -q right it"]});
    let run = carry_out(
        &project,
        &[],
        &[task("it", &["it"], check), simple(&project, "other", json!({}))],
        &[],
    );
    run.assert_ends("verified", 0);
    let requests = project.model.requests_of(&sign("it"));
    assert_eq!(asked(&requests), "small small small small mid mid mid mid large large");
    let told = requests[4].texts("user").concat();
    ["it says first", "it says second", "You take this task over"]
        .iter()
        .for_each(|it| assert_has(&told, it));
    let last = run.events("route").into_iter().rfind(|route| route["agent"] == "it").unwrap();
    assert_eq!((&last["from"], &last["model"]), (&json!("test/mid"), &json!("test/large")));
    assert_has(last["reason"].as_str().unwrap(), "did not pass");
    assert_eq!(report(&run, "it")["files"], json!(["it"]));
}

#[test]
fn a_prompt_escalates_too_and_ends_on_the_strongest_with_its_usual_rounds() {
    let project = routed("");
    let run = project.run(&["--dial", "cost", "--check", "test -f never"], []);
    run.assert_ends("failed", 3);
    assert_eq!(asked(&project.model.requests()), "small small mid mid large large");
    // What failed is not started from the bottom again.
    project.run(&["--resume", "last", "--max-turns", "1"], []);
    assert_eq!(project.model.last().body["model"], "large");
}

#[test]
fn a_model_that_goes_in_circles_is_relieved() {
    let project = routed("");
    let run = project.run(&["--dial", "cost", "--check", "test -d ."], vec![read("missing"); 5]);
    run.assert_ends("unchanged", 0);
    assert_eq!(asked(&project.model.requests()), "small small small small small mid");
}

#[test]
fn a_named_model_is_never_routed_and_a_planner_cannot_turn_the_dial() {
    let project = routed("");
    let run = project.run(&["-m", "test/small", "--check", "false"], []);
    assert_eq!(
        (&*asked(&project.model.requests()), run.events("route").len()),
        ("small small small", 0)
    );

    let greedy = |id| rated(&project, id, json!("easy"), json!({"dial": "correct"}));
    let run = project.run(
        &[],
        [call("propose_plan", json!({"goal": "g", "tasks": [greedy("a"), greedy("b")]}))],
    );
    assert_has(route(&run, "a")["reason"].as_str().unwrap(), "easy, balanced");
}

#[test]
fn searches_and_summaries_go_to_the_cheapest() {
    let project = routed("routing.dial = 'correct'");
    project.model.play_for("Find it", [say("In a.rs.")]);
    let mut terminal =
        project.open(&[], [call("spawn_agent", json!({"brief": "Find it", "read_only": true}))]);
    terminal.send("where is it?");
    terminal.expect("no files changed");
    terminal.expect("large (correct)");
    terminal.send("/compact");
    terminal.expect("was summarised");
    terminal.quit();
    assert_eq!(asked(&project.model.requests()), "large small large small");
    assert!(project.model.last().wants_summary());
}

#[test]
fn a_long_conversation_stays_on_the_model_that_has_it_cached() {
    let project = Project::new();
    let prices = |input: f64| {
        format!(
            "{{ prices = {{ input = {input}, cached = 0.1, output = 10.0 }}, context = 900000 }}"
        )
    };
    let models = format!("models.'test/a' = {}\nmodels.'test/b' = {}", prices(3.0), prices(4.0));
    project.configure(&format!("routing.models = ['test/a', 'test/b']\n{models}"));
    let lone = json!({"goal": "g", "tasks": [{"id": "t", "title": "t", "difficulty": "easy"}]});
    for (tokens, models) in [(400_000, "b b"), (2_000, "b a")] {
        project.run(&["--dial", "correct"], [Reply::counting(tokens)]);
        let before = project.model.requests().len() - 1;
        let file = project.write("../plan.json", lone.to_string());
        let run = project.run(&["--resume", "last", "--plan", file.to_str().unwrap()], []);
        assert_eq!(asked(&project.model.requests()[before..]), models);
        assert_eq!(
            route(&run, "main")["reason"].as_str().unwrap().contains("the cache"),
            tokens > 2_000
        );
    }
}

#[test]
fn a_planner_that_calls_everything_hard_is_soon_disbelieved_and_never_passes_the_budget() {
    let project = routed("");
    let plan = |round: usize, count: usize| -> Vec<_> {
        let ids = (0..count).map(|task| format!("t{round}x{task}"));
        ids.map(|id| rated(&project, &id, json!("hard"), checked(&id))).collect()
    };
    let models = |run: &Run| {
        Vec::from_iter(run.events("route").iter().map(|route| route["model"].to_string())).concat()
    };
    let poor = carry_out(&project, &["--dial", "correct", "--max-cost", "1"], &plan(0, 2), &[]);
    assert_lacks(models(&poor), "large");
    assert_has(route(&poor, "t0x0")["reason"].as_str().unwrap(), "the budget leaves $0.50 for it");

    let rounds: Vec<_> = (1..6)
        .map(|round| carry_out(&project, &["--dial", "correct"], &plan(round, 6), &[]))
        .collect();
    assert_eq!(route(&rounds[0], "t1x0")["model"], "test/large");
    assert_lacks(models(&rounds[4]), "large");
    assert_has(route(&rounds[4], "t5x0")["reason"].as_str().unwrap(), "likely to be right");
}

#[test]
fn the_dial_is_turned_for_the_session_and_for_one_task() {
    let project = routed("");
    let tasks = ["one", "two"].map(|id| rated(&project, id, json!("hard"), checked(id)));
    let terminal = project.open(&["--dial", "cost", "--plan", &save(&project, &tasks, &[])], []);
    terminal.expect("y approve");
    terminal.press("4");
    terminal.expect("→ small · hard, cost");
    terminal.press(key::DOWN);
    for dial in ["cost", "speed", "balanced", "correct"] {
        terminal.press("d");
        terminal.expect(&format!("The dial of one is at {dial}."));
    }
    terminal.expect("→ large (high effort) · hard, correct");
    terminal.press("y");
    terminal.expect("✓ verified");
    assert_eq!(
        ["one", "two"].map(|id| asked(&project.model.requests_of(&sign(id)))),
        ["large large", "small small"]
    );

    for (command, header) in
        [("/model test/coder", "coder · auto"), ("/dial correct", "(correct) · auto")]
    {
        terminal.send(command);
        terminal.expect(header);
    }
    terminal.send("and now?");
    terminal.expect("Model: large");
}

#[test]
fn mistakes_in_the_list_are_named() {
    let project = Project::new();
    assert_has(
        project.reins(&["run", "--dial", "cost", "hi"]).stderr,
        "--dial has no models to choose from",
    );
    for (settings, words) in [
        ("routing.models = ['test/a', 'test/a']", "line 3: \"test/a\" is listed twice"),
        ("routing.dial = 'corect'", "Did you mean `correct`?"),
        ("providers.test.quota = { requests = 5, hours = -1 }", "a number from 0"),
        ("away.after_minutes = nan", "a number from 0"),
        ("routing.models = ['openai/gpt-5.5']", "OPENAI_API_KEY is not set"),
    ] {
        project.configure(settings);
        let run = project.reins(&["run", "hi"]);
        assert_has(run.stderr, words);
        assert_eq!(run.code, 2);
    }
    project.configure("routing.models = ['test/a', 'openai/gpt-5.5']");
    assert_has(project.run(&[], []).notices(), "openai/gpt-5.5 is left out");
    assert_eq!(asked(&project.model.requests()), "a");
}

#[test]
fn work_that_may_not_begin_does_not_escalate_and_a_budget_passes_over_a_model_without_a_price() {
    let project = routed("");
    project.run(&["--dial", "cost", "--mode", "ask", "--check", "test -f it"], [write("it", "x")]);
    assert_eq!(asked(&project.model.requests()), ["small"; 4].join(" "));

    project.configure(&format!("routing.models = ['test/unpriced', 'test/small']{MODELS}"));
    project
        .run(&["--dial", "cost", "--max-cost", "1", "--check", "true"], [read(".")])
        .assert_ends("unchanged", 0);
    assert_eq!(project.model.last().body["model"], "small");

    project.write("../one.toml", "model = 'test/large'");
    project.run(&["--config", "../one.toml"], []);
    assert_eq!(project.model.last().body["model"], "large");
}

#[test]
fn only_the_users_own_plan_names_a_tasks_model() {
    let project = Project::new();
    let on = |id: &str, model: &str| task(id, &[id], json!({"model": model}));
    for (tasks, cause) in [
        (vec![on("a", "test/large")], "name the model with -m"),
        (vec![on("a", "nowhere/large"), on("b", "test/large")], "task a cannot have its model"),
    ] {
        let refused = carry_out(&project, &[], &tasks, &[]);
        assert_has(refused.stdout + &refused.stderr, cause);
    }
    let tasks = |ids: [&str; 2]| ids.map(|id| simple(&project, id, json!({"model": "test/large"})));
    assert_has(carry_out(&project, &[], &tasks(["a", "b"]), &[]).stdout, "It runs a on test/large");
    project.run(&[], [call("propose_plan", json!({"goal": "More", "tasks": tasks(["c", "d"])}))]);
    let models = ["a", "c"].map(|id| asked(&project.model.requests_of(&sign(id))));
    assert_eq!(models, ["large large", "coder coder"]);
}
