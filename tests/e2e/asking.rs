//! Questions that the user answers in their own words. `remote` has those for the page and editors.

use crate::support::*;

#[test]
fn an_open_question_takes_words_at_once_and_several_are_asked_in_turn() {
    let project = Project::new();
    let options = json!([{"label": "Red", "description": "warm"}, {"label": "Blue"}]);
    let questions =
        json!([{"question": "Its name?"}, {"question": "Its hue?", "options": options}]);
    let terminal =
        project.open(&["go"], [call("AskUserQuestion", json!({"questions": questions}))]);
    terminal.expect("Your answer");
    terminal.send("no 1 shop");
    assert_lacks(terminal.expect("1-9 choose"), "recommended");
    terminal.press("1");
    terminal.expect("Done.");
    assert_eq!(
        project.model.last().last("tool"),
        "Its name?\nThe user answered: no 1 shop\nIts hue?\nThe user answered: Red: warm"
    );
}

#[test]
fn run_invents_no_answer_and_reports_the_question() {
    let project = Project::new();
    let run = project.run(&[], [call("ask_user", json!({"question": "Its name?"}))]);
    assert_has(run.output(0, true), "has not answered");
    let decision = &run.events("decision")[0];
    assert_eq!([&decision["question"], &decision["by"]], ["Its name?", "default"]);
}
