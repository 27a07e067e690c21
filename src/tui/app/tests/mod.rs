//! The workbench without a terminal or an engine, under input that no script would think of.

mod coverage;
mod engine;
mod walk;

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;
use ratatui::backend::TestBackend;

use self::engine::FakeEngine;
use super::{App, Effect};
use crate::protocol::{
    AgentId, Answer, ChangedFile, Command, Event, Kept, Mode, Node, ObjectId, PendingQuestion,
    Question, QuestionId, Record, Scope, SessionInfo, TreeChange,
};
use crate::tui::History;
use crate::tui::actions::Action;
use crate::tui::input::composer::Composer;
use crate::tui::input::keyboard::Input;
use crate::tui::theme::Theme;
use crate::tui::views::View;

fn app(history: &tempfile::TempDir) -> App {
    let history = History::new(history.path().join("history"), Default::default());
    App::new(Theme::default(), Composer::new(history, false), None, true)
}

/// The app's effects, without heartbeats.
fn effects(app: &mut App) -> Vec<Effect> {
    app.take_effects().into_iter().filter(|it| *it != Effect::Send(Command::UserActive)).collect()
}

fn key(code: KeyCode) -> Input {
    Input::Key(code.into())
}

fn command(text: &str) -> Question {
    Question::Command { command: text.into(), sandboxed: true, reason: None, concern: None }
}

fn asked(id: u64, question: Question) -> Event {
    Event::Asked(PendingQuestion {
        id: QuestionId(id),
        agent: AgentId::main(),
        question,
        times_out_from: None,
    })
}

#[test]
fn a_question_takes_the_keys_only_from_a_still_keyboard_and_an_empty_draft() {
    let history = tempfile::tempdir().unwrap();
    let mut app = app(&history);
    let later = Instant::now() + Duration::from_secs(3600);
    app.on_input(key(KeyCode::Char('x')));
    app.on_event(asked(1, command("ls")));
    assert_eq!(app.tick(later), None, "there is nothing to wake for");
    assert!(app.focus.question().is_none());

    app.on_input(key(KeyCode::Backspace));
    let typed = app.typing.last_key_mut().unwrap();
    let due = app.tick(typed).unwrap();
    assert!(app.focus.question().is_none() && due > typed);
    app.tick(due);
    app.on_input(key(KeyCode::Char('y')));
    app.tick(later);
    assert_eq!(
        effects(&mut app),
        [Effect::Send(Command::Answer { id: QuestionId(1), answer: Answer::Yes })]
    );
}

#[test]
fn a_word_that_starts_with_an_answering_key_is_typing() {
    let history = tempfile::tempdir().unwrap();
    let later = Instant::now() + Duration::from_secs(3600);
    for (typed, draft, answers) in
        [("actually", "actually", 0), ("yes, but", "yes, but", 0), ("yy", "", 1)]
    {
        let mut app = app(&history);
        (1..=2).for_each(|id| app.on_event(asked(id, command("ls"))));
        app.tick(later);
        typed.chars().for_each(|letter| app.on_input(key(KeyCode::Char(letter))));
        app.tick(later);
        assert_eq!((effects(&mut app).len(), app.composer.text()), (answers, draft));
    }
}

#[test]
fn a_word_that_starts_with_a_key_of_the_changes_view_is_typing() {
    let history = tempfile::tempdir().unwrap();
    // "cwhy" is `c` followed by the comment "why".
    for typed in ["thanks", "show me", "ok now", "can you", "just so", "to do", "cwhy"] {
        let mut app = app(&history);
        let diff = crate::diff::compare("a.txt", None, Some(b"a line\n"));
        let new = Some(Node { mode: 0, id: ObjectId(String::new()) });
        let shown = TreeChange { path: "a.txt".into(), old: None, new };
        let file =
            ChangedFile { stat: diff.stat.clone(), shown: shown.clone(), kept: Kept::Nothing };
        app.focus.show(View::Changes, &mut app.views);
        for event in [
            Event::CaughtUp,
            Event::Changes { scope: Scope::Session, files: Ok(vec![file]) },
            Event::Diff { shown, diff: diff.into() },
        ] {
            app.on_event(event);
            effects(&mut app);
        }
        let mut terminal = ratatui::Terminal::new(TestBackend::new(80, 24)).unwrap();
        terminal.draw(|frame| app.draw(frame)).unwrap();
        let options = app.views.changes.options();
        typed.chars().for_each(|letter| app.on_input(key(KeyCode::Char(letter))));
        assert!(!effects(&mut app).iter().any(|it| matches!(it, Effect::OpenFile { .. })));
        let draft = if typed == "cwhy" { "" } else { typed };
        assert_eq!((app.composer.text(), app.views.changes.options()), (draft, options));
    }
}

#[test]
fn what_cannot_be_seen_cannot_be_approved() {
    let history = tempfile::tempdir().unwrap();
    let later = Instant::now() + Duration::from_secs(3600);
    for height in 1..20 {
        let mut app = app(&history);
        app.on_event(asked(1, command("rm this")));
        app.tick(later);
        let mut terminal = ratatui::Terminal::new(TestBackend::new(40, height)).unwrap();
        terminal.draw(|frame| app.draw(frame)).unwrap();
        let shown = terminal.backend().to_string().contains("rm this");
        app.on_input(key(KeyCode::Char('y')));
        app.tick(later);
        assert_eq!(
            (shown, effects(&mut app).len() == 1),
            (height >= 8, height >= 8),
            "{height} rows"
        );
    }
}

#[test]
fn the_echo_of_one_change_of_mode_does_not_take_the_next_back() {
    let history = tempfile::tempdir().unwrap();
    let (mut app, mut engine) = (app(&history), FakeEngine::new(0));
    app.on_event(Event::Opened(SessionInfo { mode: Mode::Ask, ..SessionInfo::default() }));
    app.actions().perform(Action::NextMode);
    app.actions().perform(Action::NextMode);
    for (mode, shown) in
        [(Mode::Auto, Mode::Plan), (Mode::Plan, Mode::Plan), (Mode::Ask, Mode::Ask)]
    {
        app.on_event(engine.recorded(AgentId::main(), Record::Mode { mode }));
        assert_eq!(app.session.info().mode, shown);
    }
}

#[test]
fn a_held_answer_reaches_no_question_but_the_one_that_it_was_pressed_for() {
    let history = tempfile::tempdir().unwrap();
    let (mut app, later) = (app(&history), Instant::now() + Duration::from_secs(3600));
    (1..=2).for_each(|id| app.on_event(asked(id, command("ls"))));
    app.tick(later);
    app.on_input(key(KeyCode::Char('y')));
    // Another client answers the first question, and the second gets the focus.
    app.on_event(Event::Answered(QuestionId(1)));
    app.focus.go_to_question(&mut app.views);
    app.tick(later);
    assert_eq!((effects(&mut app), app.focus.question()), (Vec::new(), Some(QuestionId(2))));
}

#[test]
fn a_closed_overlay_returns_the_keys_to_a_question_only_if_that_still_waits() {
    let history = tempfile::tempdir().unwrap();
    for is_answered in [false, true] {
        let mut app = app(&history);
        app.on_event(asked(1, command("ls")));
        app.tick(Instant::now());
        app.on_input(key(KeyCode::F(1)));
        assert!(app.focus.overlay().is_some());
        if is_answered {
            app.on_event(Event::Answered(QuestionId(1)));
        }
        app.on_input(key(KeyCode::Esc));
        assert_eq!(app.focus.is_composer(), is_answered);
        assert_eq!(app.focus.question(), (!is_answered).then_some(QuestionId(1)));
    }
}

#[test]
fn a_journal_is_neither_drawn_nor_asked_about_until_it_is_whole() {
    let history = tempfile::tempdir().unwrap();
    let (mut app, mut events) = (app(&history), FakeEngine::new(0).opening());
    let caught_up = events.pop().unwrap();
    let mut after = |events: Vec<Event>| {
        events.into_iter().for_each(|event| app.on_event(event));
        let mut terminal = ratatui::Terminal::new(TestBackend::new(80, 60)).unwrap();
        terminal.draw(|frame| app.draw(frame)).unwrap();
        (terminal.backend().to_string().contains('✓'), !effects(&mut app).is_empty())
    };
    assert_eq!(after(events), (false, false));
    assert_eq!(after(vec![caught_up]), (true, true));
}

#[test]
fn a_reports_key_acts_only_alone_and_not_while_the_user_is_editing() {
    let history = tempfile::tempdir().unwrap();
    let later = Instant::now() + Duration::from_secs(3600);
    // `<` is Backspace.
    let cases = [
        ("y", "", 1),
        ("y\r", "", 1),
        ("yes", "yes", 0),
        ("yk", "yk", 0),
        ("y<", "", 0),
        ("y<y", "y", 0),
        ("a<y", "y", 0),
        ("t", "t", 0),
    ];
    for (typed, draft, accepted) in cases {
        let mut app = app(&history);
        let end = serde_json::json!({
            "id": 1, "agent": "main", "at": "2026-01-01T00:00:00Z", "type": "turn_end",
            "status": "unverified", "reason": "", "proof": {"changed_tests": [{"path": "t.py"}]},
        });
        app.on_event(Event::Recorded(serde_json::from_value(end).unwrap()));
        for letter in typed.chars() {
            app.on_input(key(match letter {
                '<' => KeyCode::Backspace,
                '\r' => KeyCode::Enter,
                letter => KeyCode::Char(letter),
            }));
        }
        app.tick(later);
        let sent =
            effects(&mut app).into_iter().filter(|it| *it == Effect::Send(Command::AcceptTests));
        assert_eq!((app.composer.text(), sent.count()), (draft, accepted), "{typed:?}");
    }
}
