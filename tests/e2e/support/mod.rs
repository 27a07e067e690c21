//! What the end-to-end tests and the benchmarks share: a throwaway project, a scripted model, a
//! pseudo-terminal and mock servers. Every wait on the product has a timeout.

mod cluster;
mod dialogue;
mod kernel;
pub mod mcp;
mod mcp_offers;
mod model;
pub mod prefix;
pub mod process;
mod project;
mod reply;
mod request;
mod requirements;
mod run;
mod script;
mod site;
mod terminal;
pub mod wires;

use std::io::Cursor;
use std::time::{Duration, Instant};

use image::{ImageFormat, Rgb, RgbImage};

pub use cluster::Cluster;
pub use dialogue::Dialogue;
pub use kernel::*;
pub use model::Model;
pub use process::{children, is_alive, ps, signal};
pub use project::{BINARY, Project, SYSTEM_PATH};
pub use reply::{Latch, Reply, call, calls, say};
pub use request::Request;
pub use requirements::*;
pub use run::Run;
pub use serde_json::{Value, json};
pub use site::{ELSEWHERE, Site};
pub use terminal::{Terminal, key};
pub use wires::WIRES;

/// The longest wait for one event. Only a failing test waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
/// The longest wait for a process to finish, which may be a run of hundreds of turns.
pub const RUN_TIMEOUT: Duration = Duration::from_secs(240);

/// Polls for something that sends no event, such as a file that appears or a process that ends.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in:\n{}", text.as_ref());
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, part: &str) {
    assert!(!text.as_ref().contains(part), "{part:?} is in:\n{}", text.as_ref());
}

/// Configures the project's model to use this wire and key.
pub fn speak(project: &mut Project, wire: &str, key: &str, settings: &str) {
    project.configure(&format!(
        "providers.test.wire_api = '{wire}'\nproviders.test.env_key = 'TEST_KEY'\n{settings}"
    ));
    project.set("TEST_KEY", key);
}

pub fn on_each_wire(settings: &str, scenario: impl Fn(&Project, &str)) {
    for wire in WIRES {
        println!("on {wire}");
        let mut project = Project::new();
        speak(&mut project, wire, "one", settings);
        scenario(&project, wire);
    }
}

pub fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

pub fn read(path: &str) -> Reply {
    call("read", json!({"path": path}))
}

pub fn write(path: &str, content: &str) -> Reply {
    call("write", json!({"path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Reply {
    call("edit", json!({"path": path, "old_string": old, "new_string": new}))
}

/// Proposes a small plan of one task, with this check.
pub fn plan(check: &str) -> Reply {
    let files =
        json!([{"path": "greeting.txt", "change": "modified", "why": "the words"}, "docs/**"]);
    call(
        "propose_plan",
        json!({
            "goal": "Greet the whole world",
            "ui": null,
            "data_model": {"entities": [{"name": "Greeting", "fields": [{"name": "audience", "type": "Text", "change": "added"}]}]},
            "flow": {"nodes": [{"id": "say", "label": "say hello"}]},
            "decisions": [{"question": "Tone", "options": ["formal", "warm"], "recommended": 1}],
            "tasks": [{"id": "words", "title": "Change the words", "difficulty": "easy", "files": files}],
            "checks": [check],
        }),
    )
}

pub fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_fn(width, height, |x, y| Rgb([x as u8, y as u8, 9]))
        .write_to(&mut bytes, format)
        .unwrap();
    bytes.into_inner()
}

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
