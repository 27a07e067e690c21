//! Films a terminal as it changes, with a caption and with pauses for reading.

use std::time::{Duration, Instant};

use vt100::Screen;

use super::svg::{self, Frame};
use crate::support::Terminal;

const TICK: Duration = Duration::from_millis(125);
/// A longer wait for the next frame is the machine's doing.
const LONGEST_WAIT: Duration = Duration::from_millis(800);

pub struct Recording<'a> {
    terminal: &'a Terminal,
    /// Each with its caption, and the time at which it appears.
    shots: Vec<(Screen, &'static str, Duration)>,
    length: Duration,
    poster: Duration,
}

impl<'a> Recording<'a> {
    pub fn of(terminal: &'a Terminal) -> Self {
        Self { terminal, shots: Vec::new(), length: Duration::ZERO, poster: Duration::ZERO }
    }

    /// Takes each frame at its own pace, up to the first with `sign`.
    pub fn follow(&mut self, caption: &'static str, sign: &str) {
        let mut shown = String::new();
        while !shown.contains(sign) {
            let since = Instant::now();
            let screen = self.terminal.until(sign, |screen| screen.contents() != shown);
            self.length += since.elapsed().min(LONGEST_WAIT);
            shown = screen.contents();
            self.shots.push((screen, caption, self.length));
        }
    }

    /// Cuts to the first frame with `sign`, and stays on it.
    pub fn hold(&mut self, caption: &'static str, sign: &str, seconds: f64) {
        let screen = self.terminal.until(sign, |screen| screen.contents().contains(sign));
        self.shots.push((screen, caption, self.length));
        self.linger(seconds);
    }

    /// Only the film waits.
    pub fn linger(&mut self, seconds: f64) {
        self.length += Duration::from_secs_f64(seconds);
    }

    /// The last frame so far is the one to show where nothing may move.
    pub fn take_as_poster(&mut self) {
        self.poster = self.length - TICK;
    }

    pub fn text(&self) -> String {
        self.shots.iter().map(|(screen, ..)| screen.contents()).collect()
    }

    pub fn svg(&self) -> String {
        let ticks = |time: Duration| time.div_duration_f64(TICK) as u32;
        let frame = |tick: u32| {
            let (screen, caption, _) = self.shots.iter().rfind(|shot| shot.2 <= TICK * tick)?;
            Some(Frame { screen, caption })
        };
        let frames: Vec<_> = (0..ticks(self.length)).filter_map(frame).collect();
        svg::moving(&frames, self.length.as_secs_f64(), ticks(self.poster) as usize)
    }
}
