//! What the page of a long session costs a phone's connection.

use std::time::Duration;

use crate::support::*;
use crate::targets::{reading, repository, take_turns};
use crate::timing::timed;

/// Returns the frame, its compressed size and its time.
fn poll(project: &Project, link: &str, message: &Value) -> (Value, String, Duration) {
    let command = format!(
        "curl -s --compressed -o ../frame -w '%{{size_download}}' --json '{message}' {link}poll"
    );
    let mut bytes = String::new();
    let time = timed(|| bytes = project.shell(&command));
    (serde_json::from_str(&project.text("../frame")).unwrap(), bytes, time)
}

pub fn measure() {
    for turns in [500, 5_000] {
        let project = repository(50);
        take_turns(&project, "chat", turns, reading);
        let session = project.reins(&["sessions", "--json"]).lines()[0]["id"].clone();
        let mut server = Dialogue::start(project.command(BINARY).args(["serve", "--listen", "0"]));
        let link = server.line_with("://");
        let message =
            json!({"session": session, "wanted": {"log main": 0, "heading": 0, "bar": 0}});
        let (frame, bytes, time) = poll(&project, &link, &message);
        let rows = frame["slots"]["log main"]["rows"].as_array().unwrap().len();
        println!("{turns} turns, first frame: {rows} rows, {bytes} bytes in {time:.1?}");
    }
}
