//! Random keys, pastes, clicks, resizes and events, in every view. No frame may panic or hold a
//! control, and a screen that is left alone must come to rest.
//!
//! `REINS_TEST_WALKS=0..5000` takes the walks with those seeds, in place of the usual few.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use fastrand::Rng;
use ratatui::Frame;
use ratatui::backend::TestBackend;

use super::sights::sights;
use super::stage::{Stage, TEXTS};
use crate::protocol::{Activity, AgentId, Command, Event, Problem};
use crate::text::is_unprintable;
use crate::tui::actions;
use crate::tui::app::{App, Effect, Subject};
use crate::tui::input::editor::Editor;
use crate::tui::input::keyboard::Input;
use crate::tui::input::vim::Vim;
use crate::tui::setup::page;
use crate::tui::theme::Theme;
use crate::tui::views::View;
use crate::tui::views::menu::Choice;
use crate::tui::views::picker::Picker;

/// The usual walks go on until they have seen everything, which must not take more than this.
const MOST_WALKS: u64 = 64;
const HOUR: Duration = Duration::from_secs(3600);

/// A walk keeps to one place. It takes each way from there once, and wanders on at random.
#[derive(Clone, Copy)]
enum Place {
    Question,
    Palette,
    In(View),
}

/// Ways are keys: `⎋` is Esc, `⇞` and `⇟` are PgUp and PgDn, and `⌕` is Ctrl+F.
#[rustfmt::skip]
const PLACES: [(Place, &[&str]); 8] = [
    (Place::In(View::Session), &["@", "/", "x⎋0dw", "x\r", "⌕e\r", "⇞"]),
    (Place::In(View::Plan), &["1", "2", "3", "4j\r", "5", "cx", "s", "nx", "e", "yy", " x"]),
    (Place::In(View::Agents), &["z", "\t", "!", "ix", "d", "x", "R"]),
    (Place::In(View::Changes), &["j]", "ss", "z+", "cx\r", "⌕f9\r", "y", "N", "t", "⇟"]),
    (Place::In(View::Timeline), &["k", "kk", "\r", "mk", "a", "b", "X", "⇟"]),
    (Place::In(View::Away), &["\r", "⇟"]),
    (Place::Question, &["⇟", "⇟y", "nx", "nx\r", "a", "e", "1", "\t", "⎋"]),
    (Place::Palette, &["/help", "/model", "/dial", "/theme", "/resume", "/expand", "/copy"]),
];

struct Walk {
    app: App,
    stage: Stage,
    rng: Rng,
    size: (u16, u16),
    began: Instant,
    seen: BTreeSet<&'static str>,
    frames: usize,
}

fn key_for(letter: char) -> Input {
    Input::Key(match letter {
        '\r' => KeyCode::Enter.into(),
        '\t' => KeyCode::Tab.into(),
        '⎋' => KeyCode::Esc.into(),
        '⇞' => KeyCode::PageUp.into(),
        '⇟' => KeyCode::PageDown.into(),
        '⌕' => KeyEvent::new(KeyCode::Char('f'), KeyModifiers::CONTROL),
        letter => KeyCode::Char(letter).into(),
    })
}

fn any_key(rng: &mut Rng) -> KeyEvent {
    use KeyCode::*;
    const NONE: KeyModifiers = KeyModifiers::NONE;
    let named = [
        Enter,
        Esc,
        Tab,
        BackTab,
        Up,
        Down,
        Left,
        Right,
        Home,
        End,
        PageUp,
        PageDown,
        Backspace,
        Delete,
        F(1),
        F(2),
        Char('漢'),
        Char('\u{301}'),
    ];
    let code = if rng.bool() { Char(rng.char(' '..='~')) } else { rng.choice(named).unwrap() };
    let held = [NONE, NONE, NONE, KeyModifiers::CONTROL, KeyModifiers::ALT, KeyModifiers::SHIFT];
    KeyEvent::new(code, rng.choice(held).unwrap())
}

/// Too small in one direction at least. A terminal that does not know its size reports none.
fn cramped(rng: &mut Rng) -> (u16, u16) {
    match rng.u8(..4) {
        0 => (rng.u16(..160), rng.u16(..9)),
        1 => (rng.u16(..14), rng.u16(..40)),
        2 => (rng.u16(..40), rng.u16(..16)),
        _ => (rng.u16(..8), rng.u16(..8)),
    }
}

fn roomy(rng: &mut Rng) -> (u16, u16) {
    rng.choice([(80, 24), (100, 24), (150, 20)]).unwrap()
}

/// The frame's text, once it is known to hold no control.
fn frame((columns, rows): (u16, u16), draw: impl FnOnce(&mut Frame<'_>)) -> String {
    let mut terminal = ratatui::Terminal::new(TestBackend::new(columns, rows)).unwrap();
    let mut frame = terminal.get_frame();
    draw(&mut frame);
    let mut screen = String::new();
    for row in frame.buffer_mut().content.chunks(columns.max(1).into()) {
        let start = screen.len();
        screen.extend(row.iter().map(|cell| cell.symbol()));
        assert!(!screen[start..].contains(is_unprintable), "{:?}", &screen[start..]);
        screen.push('\n');
    }
    screen
}

impl Walk {
    fn take(seed: u64) -> Self {
        let (history, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let (app, stage) = (super::app(&history), Stage::new(seed));
        let (size, began) = (roomy(&mut rng), Instant::now());
        let mut walk = Self { app, stage, rng, size, began, seen: BTreeSet::new(), frames: 0 };
        walk.hear(Stage::opening);
        let (round, (place, ways)) = (seed / 8, PLACES[seed as usize % 8]);
        for (leg, way) in ways.iter().enumerate() {
            walk.go_to(place, leg as u64 + round);
            match place {
                Place::Palette => walk.command(way),
                Place::Question | Place::In(_) => walk.press(way),
            }
            // Later rounds stray further.
            (0..3 + round % 16).for_each(|_| walk.wander());
        }
        walk.come_to_rest();
        walk
    }

    /// Clears away what the last leg has left open, and gives the place something to show.
    fn go_to(&mut self, place: Place, variant: u64) {
        self.app.tick(self.began + 2 * HOUR);
        let App { session, overlay, composer, .. } = &mut self.app;
        (*overlay, composer.vim) = (None, (self.rng.u8(..3) > 0).then(Vim::default));
        (session.plan.field, session.agents.field, session.changes.field) = (None, None, None);
        session.cards.clear();
        composer.set(String::new());
        self.size = roomy(&mut self.rng);
        self.app.show(if let Place::In(view) = place { view } else { View::Session });
        self.hear(|stage| match place {
            Place::Question => vec![stage.question(AgentId::main(), variant)],
            Place::In(View::Plan) => stage.proposal(),
            Place::In(View::Agents) => stage.crew(),
            Place::In(View::Away) => stage.reply_to(Command::SetAway(true)),
            Place::In(View::Changes) => vec![Event::FilesChanged],
            Place::In(View::Session | View::Timeline) | Place::Palette => stage.happening(),
        });
    }

    fn wander(&mut self) {
        match self.rng.u8(..20) {
            0..2 => {
                let (_, ways) = self.rng.choice(PLACES).unwrap();
                let way = self.rng.choice(ways).unwrap();
                self.press(way);
            }
            2..8 => {
                let key = any_key(&mut self.rng);
                self.give(Input::Key(key));
            }
            8 => {
                let text = self.stage.text();
                self.give(Input::Paste(text));
            }
            9..12 => self.use_mouse(),
            12..15 => {
                self.size = cramped(&mut self.rng);
                self.give(Input::Resize);
            }
            15 => {
                let (name, _) = self.rng.choice(Vec::from_iter(actions::commands())).unwrap();
                self.command(&name);
            }
            _ => self.hear(Stage::happening),
        }
    }

    fn press(&mut self, keys: &str) {
        keys.chars().for_each(|letter| self.give(key_for(letter)));
    }

    /// By way of the palette, which opens over any view and any draft.
    fn command(&mut self, name: &str) {
        self.app.on_input(Input::Key(KeyEvent::new(KeyCode::Char('p'), KeyModifiers::CONTROL)));
        self.give(Input::Paste(name.to_owned()));
        self.give(key_for('\r'));
    }

    fn use_mouse(&mut self) {
        use MouseEventKind::{Down, Drag, ScrollDown, ScrollUp, Up};
        const LEFT: MouseButton = MouseButton::Left;
        let gestures: [&[_]; 5] = [
            &[Down(LEFT), Up(LEFT)],
            &[Down(LEFT), Drag(LEFT), Up(LEFT)],
            &[Drag(LEFT)],
            &[ScrollUp],
            &[ScrollDown],
        ];
        // A drag can leave the window, and a click can be older than a resize.
        let (columns, rows) = (..self.size.0 + 3, ..self.size.1 + 3);
        let (mut column, mut row) = (self.rng.u16(columns), self.rng.u16(rows));
        for kind in self.rng.choice(gestures).unwrap().iter().copied() {
            if kind == Drag(LEFT) {
                (column, row) = (self.rng.u16(columns), self.rng.u16(rows));
            }
            self.give(Input::Mouse(MouseEvent {
                kind,
                column,
                row,
                modifiers: KeyModifiers::NONE,
            }));
        }
    }

    fn give(&mut self, input: Input) {
        self.app.on_input(input);
        self.turn();
    }

    fn hear(&mut self, events: impl FnOnce(&mut Stage) -> Vec<Event>) {
        // Long ago or this moment, so that the machine's speed cannot change the walk.
        self.app.last_typed = (self.rng.u8(..4) == 0).then(|| self.began + HOUR);
        events(&mut self.stage).into_iter().for_each(|event| self.app.on_event(event));
        self.turn();
    }

    /// What the main loop does before it sleeps. Mostly, time passes too.
    fn turn(&mut self) {
        self.app.tick(if self.rng.u8(..8) > 0 { self.began + 2 * HOUR } else { self.began });
        self.app.last_typed = self.app.last_typed.map(|_| self.began + HOUR);
        while self.carry_out_effects() {
            // The engine may be slower than a frame.
            if self.rng.u8(..4) == 0 {
                self.draw(self.size);
            }
        }
        let screen = self.draw(self.size);
        let here = sights(&self.app, &screen).into_iter().filter(|(_, is_here)| *is_here);
        if here.filter(|(name, _)| self.seen.insert(name)).count() > 0 {
            for size in [(1, 1), cramped(&mut self.rng), self.size] {
                self.draw(size);
            }
        }
    }

    /// Returns whether there were any.
    fn carry_out_effects(&mut self) -> bool {
        let effects = super::effects(&mut self.app);
        let are_any = !effects.is_empty();
        for effect in effects {
            match effect {
                Effect::Send(command) => {
                    let events = self.stage.reply_to(command);
                    events.into_iter().for_each(|event| self.app.on_event(event));
                }
                Effect::Edit { subject: Subject::Plan, .. } => {
                    let reaction = self.app.session.plan.take_edit(self.stage.text());
                    self.app.react(reaction);
                }
                Effect::SetTheme(None) => self.app.offer_themes(&self.stage.texts()),
                Effect::SetTheme(Some(_)) => self.app.theme.revision += 1,
                Effect::Copy(text) => {
                    let is_control = |c| is_unprintable(c) && c != '\n' && c != '\t';
                    assert!(!text.contains(is_control), "{text:?} was copied");
                }
                _ => {}
            }
        }
        are_any
    }

    fn draw(&mut self, size: (u16, u16)) -> String {
        self.frames += 1;
        frame(size, |frame| self.app.draw(frame))
    }

    /// With the engine idle and no countdown, nothing is left to wake for or to ask about.
    fn come_to_rest(&mut self) {
        self.app.session.info.patience = None;
        for _ in 0..3 {
            self.app.on_event(Event::Activity { agent: AgentId::main(), activity: Activity::Idle });
            self.app.tick(self.began + 2 * HOUR);
            while self.carry_out_effects() {}
        }
        assert_eq!(self.app.tick(self.began + 2 * HOUR), None);
        self.draw(self.size);
        assert_eq!(super::effects(&mut self.app), []);
    }
}

fn chosen_seeds() -> Option<Range<u64>> {
    let seeds = std::env::var("REINS_TEST_WALKS").ok()?;
    let (from, to) = seeds.split_once("..").expect("seeds such as 0..5000");
    Some(from.parse().unwrap()..to.parse().unwrap())
}

#[test]
fn no_view_panics_or_lets_a_control_through_at_any_size() {
    let history = tempfile::tempdir().unwrap();
    let all = sights(&super::app(&history), "").into_iter();
    let mut visits: BTreeMap<_, _> = all.map(|(name, _)| (name, 0)).collect();
    let (mut failed, mut frames, mut walks) = (Vec::new(), 0, 0);
    for seed in chosen_seeds().unwrap_or(0..MOST_WALKS) {
        walks += 1;
        let Ok(walk) = std::panic::catch_unwind(|| Walk::take(seed)) else {
            failed.push(seed);
            continue;
        };
        walk.seen.iter().for_each(|name| *visits.entry(name).or_default() += 1);
        frames += walk.frames;
        if chosen_seeds().is_none() && visits.values().all(|count| *count > 0) {
            break;
        }
    }
    println!("{walks} walks drew {frames} frames, and so many came to each sight: {visits:#?}");
    assert_eq!(failed, [0; 0], "the walks with these seeds failed");
    visits.retain(|_, count| *count == 0 && chosen_seeds().is_none());
    assert!(visits.is_empty(), "no walk came to {:?}", visits.keys());
}

#[test]
fn nor_does_the_set_up() {
    let theme = Theme::default();
    for seed in chosen_seeds().unwrap_or(0..4) {
        let mut rng = Rng::with_seed(seed);
        let mut picker = Picker::new("Model", TEXTS.map(|text| Choice::new(text, text, ())));
        let mut field = Editor::default();
        for turn in 0..30 {
            let (text, key) = (rng.choice(TEXTS).unwrap(), any_key(&mut rng));
            if rng.u8(..5) == 0 {
                picker.paste(text);
                field.insert(text);
            } else {
                picker.key(key);
                field.key(key);
            }
            let problem = rng.bool().then(|| Problem::config(text, text));
            let size = if turn < 3 { (1, 1) } else { cramped(&mut rng) };
            frame(size, |frame| {
                let room = page::draw(frame, text, problem.as_ref(), &theme);
                match turn % 3 {
                    0 => picker.draw(frame, room, &theme),
                    kind => page::draw_line(frame, room, &field, kind == 1, &theme),
                }
            });
        }
    }
}
