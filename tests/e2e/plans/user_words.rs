//! What the user has said reaches those who do the work, and a revision shows what became of it.

use super::propose;
use crate::agents::{save, sign, simple, task};
use crate::support::*;

const REQUEST: &str = "Add limits, and never touch billing";

#[test]
fn tasks_get_the_request_and_each_objection_and_the_revised_brief_marks_its_words() {
    let project = Project::new();
    let with_brief = |brief: &str| {
        let tasks = [task("a", &["a"], json!({"brief": brief})), task("b", &["b"], json!({}))];
        propose(&json!({"goal": "Limit the attempts", "tasks": tasks}))
    };
    let latch = Latch::default();
    let replies =
        [with_brief("Keep them on disk."), with_brief("Keep them in memory.").held_by(&latch)];
    ["a", "b"].iter().for_each(|id| drop(simple(&project, id, json!({}))));
    let terminal = project.open(&["--mode", "plan", REQUEST], replies);
    assert_has(terminal.expect("y approve"), "b briefs");
    terminal.press("n");
    terminal.expect("Why not?");
    terminal.send("nothing on disk");
    assert_lacks(terminal.expect("↩ plan"), "rejected");
    latch.open();
    terminal.expect("y approve");
    terminal.press("b");
    terminal.expect("Keep them [-on disk.-] {+in memory.+}");
    terminal.press("y");
    terminal.expect("2 files changed");
    for id in ["a", "b"] {
        let told = project.model.requests_of(&sign(id))[0].last("user");
        assert_has(&told, &format!("<user kind=\"message\">\n{REQUEST}\n</user>"));
        assert_has(&told, "<user kind=\"objection to an earlier plan\">\nnothing on disk\n</user>");
    }
}

#[test]
fn a_file_is_drift_unless_the_user_allowed_it() {
    for is_attended in [true, false] {
        let project = Project::new();
        let request = call("request_files", json!({"paths": ["extra"], "reason": "needed"}));
        project.model.play_for(&sign("a"), [request, write("extra", "x"), write("a", "a")]);
        let plan =
            save(&project, &[task("a", &["a"], json!({})), simple(&project, "b", json!({}))], &[]);
        if is_attended {
            let terminal = project.open(&["--plan", &plan], []);
            terminal.expect("y approve");
            terminal.press("y");
            terminal.expect("1-9 choose");
            terminal.press(key::ENTER);
            terminal.expect("3 files changed");
        } else {
            project.reins(&["run", "--plan", &plan]);
        }
        let log = project.reins(&["log"]).stdout;
        assert_eq!(log.contains("not in the plan: extra"), !is_attended, "{log}");
    }
}

#[test]
fn an_approved_edit_and_a_file_that_may_change_are_no_drift() {
    let project = Project::new();
    let plan = save(&project, &[task("a", &["a"], json!({}))], &[]);
    let replies = ["approved", "a", "unseen", "docs/free"].map(|path| write(path, "x"));
    let terminal =
        project.open(&["--mode", "ask", "--may-change", "docs/*", "--plan", &plan], replies);
    for (sign, key) in [("y approve", "y"), ("Create approved", "y"), ("Create a ", "a")] {
        terminal.expect(sign);
        terminal.expect(if sign == "y approve" { sign } else { "y apply" });
        terminal.press(key);
    }
    terminal.expect("4 files changed");
    assert_has(project.reins(&["log"]).stdout, "not in the plan: unseen\n");
}

#[test]
fn a_tasks_reviewer_gets_what_the_user_said_to_that_task() {
    let (project, review) = (Project::new(), "Review another agent's work");
    project.configure("routing.reviewer = 'test/judge'");
    let blocked = call("blocked", json!({"reason": "Which limit?"}));
    project.model.play_for(&sign("a"), [blocked, write("a", "a")]);
    project.model.play_for(review, [call("verdict", json!({"findings": []}))]);
    let tasks =
        [task("a", &["a"], json!({"difficulty": "hard"})), simple(&project, "b", json!({}))];
    project.reins(&["run", "--plan", &save(&project, &tasks, &[])]);
    project.reins(&["run", "--resume", "last", "Five at most"]).succeeded();
    let told = project.model.requests_of(review)[0].last("user");
    assert_has(told, "<user kind=\"message to this task\">\nFive at most\n</user>");
}

#[test]
fn unsent_comments_and_choices_come_back_on_their_plan_after_a_quit() {
    let project = Project::new();
    let decisions = json!([{"question": "Where", "options": ["disk", "memory"], "recommended": 0}]);
    let plan =
        json!({"goal": "Limits", "decisions": decisions, "tasks": [task("a", &["a"], json!({}))]});
    let terminal = project.open(&["--mode", "plan", REQUEST], [propose(&plan)]);
    terminal.expect("y approve");
    terminal.press(" ");
    terminal.expect("(•) memory");
    terminal.press("c");
    terminal.expect("On decision Where ›");
    terminal.paste("it is faster");
    terminal.press(key::TAB);
    let draft = project.journal().with_file_name("plan-draft.json");
    eventually("it is saved", || {
        std::fs::read_to_string(&draft).is_ok_and(|it| it.contains("faster"))
    });
    drop(terminal);
    eventually("the engine has ended", || project.processes().is_empty());

    let terminal = project.open(&["resume", "last"], [say("I will revise it.")]);
    terminal.expect(REQUEST);
    terminal.send("/plan");
    assert_has(terminal.expect("✎"), "(•) memory");
    terminal.press("r");
    terminal.expect("n send back");
    terminal.press("n");
    terminal.expect("Why not?");
    terminal.press(key::ENTER);
    eventually("it is sent", || project.model.requests().len() == 2);
    assert_has(project.model.last().texts("user").concat(), "On decision Where: it is faster");
    eventually("it is no longer kept", || std::fs::read_to_string(&draft).unwrap() == "null");
}

#[test]
fn a_resumed_task_keeps_the_request_through_a_compaction() {
    let project = Project::new();
    project.configure("[models.'test/coder']\ncontext = 12000");
    let blocked = call("blocked", json!({"reason": "Which limit?"}));
    let chatter =
        |n| bash(&format!("echo {n}")).starting_with(json!({"content": "word ".repeat(1_500)}));
    let replies = [blocked].into_iter().chain((0..8).map(chatter)).chain([write("a", "a")]);
    project.model.play_for(&sign("a"), replies);
    let tasks = [task("a", &["a"], json!({})), simple(&project, "b", json!({}))];
    project.model.play([propose(&json!({"goal": "Limits", "tasks": tasks}))]);
    project.reins(&["run", "--json", REQUEST]).assert_ends("blocked", 6);
    project.reins(&["run", "--json", "--resume", "last", "Five"]).assert_ends("unverified", 0);
    let told = project.model.requests_of(&sign("a")).pop().unwrap().texts("user").concat();
    assert_has(&told, "was summarised");
    assert_has(told.split("The open request").nth(1).unwrap(), &format!("\n{REQUEST}\n</user>"));
}

#[test]
fn an_attached_file_is_not_among_the_users_words() {
    let project = Project::new();
    project.write("notes.txt", "ATTACHED");
    project.model.play([call("spawn_agent", json!({"brief": "Look around."})), say("Done.")]);
    project.model.play_for("Look around.", [say("Nothing.")]);
    project.reins(&["run", "/api/login fails, see @notes.txt"]).succeeded();
    let told = project.model.requests_of("Look around.").pop().unwrap().texts("user").concat();
    assert_has(&told, "/api/login fails");
    assert_lacks(&told, "ATTACHED");
}

#[test]
fn attempts_and_the_reviewer_get_the_request_too() {
    let project = Project::new();
    let (reviewer, attempt) = ("Review the uncommitted", "You are attempt 1 of 2");
    project.model.play_for(reviewer, [call("verdict", json!({"findings": []}))]);
    project.model.play_for(attempt, [write("b", "1")]);
    project.model.play_for("You are attempt 2 of 2", [write("b", "2")]);
    let terminal = project.open(&[REQUEST], [write("a", "a")]);
    terminal.expect("○ unverified");
    terminal.send("/review");
    terminal.expect("○ answered");
    terminal.send("/try 2 make it faster");
    terminal.expect("[Timeline]");
    for brief in [reviewer, attempt] {
        let told = project.model.requests_of(brief)[0].texts("user").concat();
        assert_has(told, &format!("<user kind=\"message\">\n{REQUEST}\n</user>"));
    }
}
