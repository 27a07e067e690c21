//! Reads the terminal's events, and tells typing from pasting.
//!
//! Some terminals and multiplexers send a paste as bare keys. Nobody types that fast, so keys
//! that arrive together become one paste, which fires no shortcut and answers no question.

use std::io;
use std::time::{Duration, Instant};

use crossterm::event::{
    self, Event, EventStream, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEvent,
};
use futures_util::StreamExt;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;

use crate::text;

/// Keys closer together than this were not typed.
const BURST_GAP: Duration = Duration::from_millis(3);
/// A long paste comes in pieces, with longer gaps between them.
const PASTE_GAP: Duration = Duration::from_millis(20);
const LONGEST_TYPED_BURST: usize = 2;
/// Between the pieces of a terminal's answer, over a slow link.
const REPORT_GAP: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Input {
    Key(KeyEvent),
    Paste(String),
    Mouse(MouseEvent),
    Resize,
    /// The terminal has told its background.
    Background {
        is_light: bool,
    },
}

pub struct Keyboard {
    /// A task of its own, since crossterm's stream spins on a lock whenever it is polled in vain.
    /// There is none while another program has the terminal, so that we take none of its keys.
    reader: JoinSet<()>,
    sender: UnboundedSender<Input>,
    inputs: UnboundedReceiver<Input>,
}

impl Default for Keyboard {
    fn default() -> Self {
        let (sender, inputs) = mpsc::unbounded_channel();
        Self { reader: JoinSet::new(), sender, inputs }
    }
}

impl Keyboard {
    /// Leaves the terminal's input alone until the next call of `next`.
    pub async fn pause(&mut self) {
        self.reader.shutdown().await;
    }

    /// `None` once the terminal is gone. Nothing is lost if this future is dropped.
    pub async fn next(&mut self) -> Option<Input> {
        if self.reader.is_empty() {
            self.reader.spawn(read(self.sender.clone()));
        }
        tokio::select! {
            biased;
            input = self.inputs.recv() => input,
            _ = self.reader.join_next() => None,
        }
    }
}

async fn read(inputs: UnboundedSender<Input>) {
    let (mut stream, mut report) = (EventStream::new(), Report::default());
    while let Some(Ok(first)) = stream.next().await
        && let Ok(burst) = burst(first)
    {
        for input in interpret(burst, &mut report) {
            let _ = inputs.send(input);
        }
        // A flood of input must leave the screen its turn.
        tokio::task::yield_now().await;
    }
}

/// `first`, and the keys that come with it. It waits on this thread, for a few milliseconds: a
/// hop to another could take longer than the gap that tells a paste from typing.
fn burst(first: Event) -> io::Result<Vec<Event>> {
    let mut burst = vec![first];
    while matches!(burst[..], [.., Event::Key(last)] if pasted(last).is_some()) {
        let is_long =
            burst.len() > LONGEST_TYPED_BURST && !is_held_key(&burst[..=LONGEST_TYPED_BURST]);
        let half = if is_long { PASTE_GAP } else { BURST_GAP } / 2;
        // A poll that is preempted past its timeout returns without looking, so ask twice.
        if !(event::poll(half)? || event::poll(half)?) {
            break;
        }
        burst.push(event::read()?);
    }
    Ok(burst)
}

/// A key that repeats, and whose presses a slow link has bunched together.
fn is_held_key<T: PartialEq>(presses: &[T]) -> bool {
    presses.windows(2).all(|pair| pair[0] == pair[1])
}

/// The character that a key types, if it is that kind of key.
pub fn typed(key: KeyEvent) -> Option<char> {
    let KeyCode::Char(character) = key.code else { return None };
    let modifiers = key.modifiers - KeyModifiers::SHIFT;
    // Some terminals report AltGr as Ctrl with Alt.
    let alt_gr = modifiers == KeyModifiers::CONTROL | KeyModifiers::ALT
        && !character.is_ascii_alphanumeric();
    (modifiers.is_empty() || alt_gr).then_some(character)
}

/// The character that a key would stand for in a paste.
fn pasted(key: KeyEvent) -> Option<char> {
    match (key.code, key.modifiers) {
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        _ => typed(key),
    }
}

/// A terminal's answer to a query is `ESC ]`, some text, then `ESC \` or BEL. It arrives as keys.
#[derive(Default)]
struct Report(Option<(String, Instant)>);

impl Report {
    /// Whether the key is part of one. What a whole one says is added to `inputs`.
    fn takes(&mut self, key: KeyEvent, inputs: &mut Vec<Input>) -> bool {
        let so_far = self.0.take().filter(|(_, last)| last.elapsed() < REPORT_GAP);
        let text = match (so_far, typed(key)) {
            (Some((text, _)), Some(character)) => format!("{text}{character}"),
            (Some((text, _)), None) => {
                inputs.extend(is_light(&text).map(|is_light| Input::Background { is_light }));
                return true;
            }
            (None, _) if (key.code, key.modifiers) == (KeyCode::Char(']'), KeyModifiers::ALT) => {
                String::new()
            }
            (None, _) => return false,
        };
        self.0 = Some((text, Instant::now()));
        true
    }
}

/// For an answer such as `11;rgb:ffff/ffff/dddd`.
fn is_light(report: &str) -> Option<bool> {
    let part = |hex: &str| {
        Some(f64::from(u16::from_str_radix(hex, 16).ok()?) / 16_f64.powi(hex.len() as i32))
    };
    let mut parts = report.strip_prefix("11;rgb")?.split_once(':')?.1.split('/').map(part);
    Some(0.3 * parts.next()?? + 0.6 * parts.next()?? + 0.1 * parts.next()?? > 0.5)
}

fn interpret(burst: Vec<Event>, report: &mut Report) -> Vec<Input> {
    let (mut inputs, mut run) = (Vec::new(), Vec::new());
    for event in burst {
        let input = match event {
            Event::Key(key)
                if key.kind == KeyEventKind::Release || report.takes(key, &mut inputs) =>
            {
                continue;
            }
            Event::Key(key) if pasted(key).is_some() => {
                run.push(key);
                continue;
            }
            Event::Key(key) => Input::Key(key),
            Event::Paste(text) => Input::Paste(text::unix_newlines(&text)),
            Event::Mouse(mouse) => Input::Mouse(mouse),
            Event::Resize(..) => Input::Resize,
            Event::FocusGained | Event::FocusLost => continue,
        };
        inputs.extend(interpret_run(std::mem::take(&mut run)));
        inputs.push(input);
    }
    inputs.extend(interpret_run(run));
    inputs
}

/// One line and its Enter still sends: over a slow link, that is how typing arrives.
fn interpret_run(mut keys: Vec<KeyEvent>) -> Vec<Input> {
    let is_text = |keys: &[KeyEvent]| keys.iter().all(|key| typed(*key).is_some());
    let ends_line =
        keys.split_last().is_some_and(|(last, line)| is_text(line) && typed(*last).is_none());
    let last = keys.pop_if(|_| ends_line).map(Input::Key);
    if is_held_key(&keys) || keys.iter().all(|key| typed(*key).is_none()) {
        return keys.into_iter().map(Input::Key).chain(last).collect();
    }
    let text: String = keys.into_iter().filter_map(pasted).collect();
    [Input::Paste(text::unix_newlines(&text))].into_iter().chain(last).collect()
}
