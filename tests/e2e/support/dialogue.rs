//! A program that is spoken to a line at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use super::{PATIENCE, Value};

pub struct Dialogue {
    pub child: Child,
    lines: Receiver<String>,
    /// All that has been read so far.
    pub heard: String,
}

impl Dialogue {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::inherit())
            .spawn()
            .unwrap();
        let (output, (sender, lines)) =
            (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines, heard: String::new() }
    }

    pub fn say(&mut self, line: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// The next line that holds `part`.
    #[track_caller]
    pub fn line_with(&mut self, part: &str) -> String {
        loop {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                panic!("no {part:?} came after:\n{}", self.heard)
            };
            self.heard.extend([&line, "\n"]);
            if line.contains(part) {
                return line;
            }
        }
    }

    #[track_caller]
    pub fn json_with(&mut self, part: &str) -> Value {
        serde_json::from_str(&self.line_with(part)).unwrap()
    }

    /// Closes its input, and returns whether it then succeeds.
    pub fn ends_well(&mut self) -> bool {
        self.child.wait().unwrap().success()
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
