//! The workbench without a terminal or an engine, under input that no script would think of.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::backend::TestBackend;
use serde_json::json;

use super::app::{App, Effect};
use super::input::composer::Composer;
use super::input::keyboard::Input;
use super::theme::Theme;
use crate::protocol::{
    Activity, AgentId, Answer, Ask, AskId, ChangedFile, Command, Delta, Entry, Event, Kept,
    Question, Scope, TreeChange,
};

const TEXTS: [&str; 7] = [
    "",
    "漢字 👨‍👩‍👧 e\u{301}",
    "\x1b[2J\u{202e}\t\r",
    "```rust\nfn a() {\n",
    "|a|b|\n|-|-|\n|1|",
    "> - 1. x\n\n",
    "@/",
];

fn app(history: &tempfile::TempDir) -> App {
    App::new(
        Theme::default(),
        Composer::new(super::History::new(history.path().join("history"), Default::default())),
    )
}

/// All but the word that somebody is at the keys.
fn effects(app: &mut App) -> Vec<Effect> {
    app.take_effects().into_iter().filter(|it| *it != Effect::Send(Command::Here)).collect()
}

fn key(code: KeyCode) -> Input {
    Input::Key(code.into())
}

fn command(text: &str) -> Question {
    Question::Command { command: text.into(), sandboxed: true, reason: None, concern: None }
}

fn asked(id: u64, question: Question) -> Event {
    Event::Asked(Ask { id: AskId(id), agent: AgentId::main(), question, lapses_from: None })
}

#[test]
fn a_question_takes_the_keys_only_from_a_still_keyboard_and_an_empty_draft() {
    let history = tempfile::tempdir().unwrap();
    let mut app = app(&history);
    let later = Instant::now() + Duration::from_secs(3600);
    app.on_input(key(KeyCode::Char('x')));
    app.on_event(asked(1, command("ls")));
    assert_eq!(app.tick(later), None, "there is nothing to wake for");
    assert!(app.focused_card().is_none());

    app.on_input(key(KeyCode::Backspace));
    let typed = app.last_typed.unwrap();
    let due = app.tick(typed).unwrap();
    assert!(app.focused_card().is_none() && due > typed);
    app.tick(due);
    app.on_input(key(KeyCode::Char('y')));
    app.tick(later);
    assert_eq!(
        effects(&mut app),
        [Effect::Send(Command::Answer { id: AskId(1), answer: Answer::Yes })]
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
        assert_eq!((effects(&mut app).len(), app.composer.editor.text()), (answers, draft));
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

fn random_input(rng: &mut fastrand::Rng) -> Input {
    use KeyCode::*;
    use MouseEventKind::{Drag, ScrollDown, ScrollUp};
    let letters = "ynae1jk][/@!? fopwukbdt345cxsr".chars().map(Char);
    let others = [
        Enter, Esc, Tab, BackTab, Up, Down, Left, Right, Home, End, PageUp, PageDown, Backspace,
        Delete,
    ];
    let modifiers =
        [KeyModifiers::NONE, KeyModifiers::NONE, KeyModifiers::CONTROL, KeyModifiers::ALT];
    let left = MouseButton::Left;
    match rng.u8(..10) {
        0 => Input::Paste(rng.choice(TEXTS).unwrap().into()),
        1 | 2 => Input::Mouse(MouseEvent {
            kind: rng
                .choice([
                    MouseEventKind::Down(left),
                    MouseEventKind::Up(left),
                    Drag(left),
                    ScrollUp,
                    ScrollDown,
                ])
                .unwrap(),
            column: rng.u16(..60),
            row: rng.u16(..30),
            modifiers: KeyModifiers::NONE,
        }),
        _ => {
            let code = rng.choice(letters.chain(others).collect::<Vec<_>>()).unwrap();
            Input::Key(KeyEvent::new(code, rng.choice(modifiers).unwrap()))
        }
    }
}

fn random_event(rng: &mut fastrand::Rng, entries: &[Entry]) -> Event {
    let text = rng.choice(TEXTS).unwrap().repeat(rng.usize(1..4));
    let diff = crate::diff::compare("a.rs", Some(b"one two\n"), Some(text.as_bytes()));
    let live = |delta| Event::Live { agent: AgentId::main(), delta };
    let arguments = json!({"content": text}).to_string();
    let shown = TreeChange { path: text.clone(), old: None, new: None };
    let events = [
        live(Delta::Text(text.clone())),
        live(Delta::Reasoning(text.clone())),
        live(Delta::Call { index: rng.usize(..3), name: text.clone(), arguments }),
        live(Delta::Output(text.clone())),
        live(Delta::Discard),
        live(Delta::Call {
            index: 0,
            name: "propose_plan".into(),
            arguments: json!({"goal": text, "ui": text}).to_string(),
        }),
        Event::File { path: "cart.py".into(), content: Ok(text.clone()) },
        Event::Progress(Some(vec![text.clone()])),
        asked(1, Question::Plan),
        asked(1, command(&text)),
        asked(
            1,
            Question::Command {
                command: text.clone(),
                sandboxed: false,
                reason: Some(text.clone()),
                concern: Some(text.clone()),
            },
        ),
        asked(
            1,
            Question::Host {
                host: text.clone(),
                name: Some(text.clone()),
                command: text.clone(),
                waiting: true,
            },
        ),
        asked(1, Question::Grant { path: text.clone(), writable: true, command: text.clone() }),
        asked(
            1,
            Question::Trust {
                files: vec![(".mcp.json".into(), text.clone())],
                planted: vec![text.clone()],
            },
        ),
        asked(1, Question::Edit { diffs: vec![diff.clone()], draft: None }),
        asked(
            1,
            Question::Choice {
                question: text.clone(),
                options: vec![text.clone(); 2],
                recommended: 1,
            },
        ),
        Event::Answered(AskId(1)),
        Event::Answered(AskId(1)),
        Event::Activity { agent: AgentId::main(), activity: Activity::Thinking },
        Event::Changes {
            scope: Scope::Session,
            files: Ok(vec![
                ChangedFile {
                    stat: diff.stat.clone(),
                    shown: shown.clone(),
                    kept: Kept::Part
                };
                rng.usize(..9)
            ]),
        },
        Event::Diff { shown, diff: diff.into() },
        Event::Files { query: String::new(), paths: vec![text] },
    ];
    let recorded = Event::Recorded(rng.choice(entries).unwrap().clone());
    if rng.bool() { recorded } else { rng.choice(events).unwrap() }
}

#[test]
fn nothing_panics_or_escapes_at_any_size() {
    let sample = include_str!("../../tests/fixtures/journal-v1.jsonl").lines().skip(1);
    let entries: Vec<Entry> = sample.map(|line| serde_json::from_str(line).unwrap()).collect();
    let history = tempfile::tempdir().unwrap();
    for seed in 0..6 {
        let (mut rng, mut app) = (fastrand::Rng::with_seed(seed), app(&history));
        for _ in 0..200 {
            app.on_event(random_event(&mut rng, &entries));
            (0..rng.u8(..4)).for_each(|_| app.on_input(random_input(&mut rng)));
            app.tick(Instant::now() + Duration::from_secs(3600));
            let (width, height) = if rng.bool() {
                (rng.u16(1..12), rng.u16(1..8))
            } else {
                (rng.u16(1..110), rng.u16(1..30))
            };
            let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
            let frame = terminal.draw(|frame| app.draw(frame)).unwrap();
            let raw = frame
                .buffer
                .content
                .iter()
                .find(|cell| cell.symbol().contains(crate::text::is_unprintable));
            assert_eq!(raw, None, "seed {seed}");
        }
    }
}
