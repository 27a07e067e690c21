//! Copies text and pastes images by the route that fits, and claims only what is known.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::config::Environment;
use crate::picture;

const PATIENCE: Duration = Duration::from_secs(2);
/// Each program, after the variable that shows it has a clipboard to reach.
const PROGRAMS: [(&str, &[&str]); 5] = [
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
    ("WSL_DISTRO_NAME", &["clip.exe"]),
    ("PATH", &["pbcopy"]),
];

const IMAGE_PROGRAMS: [(&str, &[&str]); 3] = [
    ("WAYLAND_DISPLAY", &["wl-paste", "--type", "image/png"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard", "-target", "image/png", "-out"]),
    ("PATH", &["osascript", "-e", "the clipboard as «class PNGf»"]),
];

/// Over ssh, a program would reach the clipboard of the wrong machine.
fn is_local(environment: &Environment) -> bool {
    !environment.has("SSH_CONNECTION") && !environment.has("SSH_TTY")
}

/// A terminal pastes only text, so a program has to fetch it. The error is for the user.
pub async fn image(environment: Environment) -> Result<Vec<u8>, &'static str> {
    if !is_local(&environment) {
        return Err("The clipboard is out of reach over ssh. Copy the file here, and use @.");
    }
    let mut why = "Pasting an image needs wl-paste or xclip. Drop its file here, or use @.";
    for (_, program) in IMAGE_PROGRAMS.iter().filter(|(sign, _)| environment.has(sign)) {
        let mut command = Command::new(program[0]);
        let output = command.args(&program[1..]).stdin(Stdio::null()).kill_on_drop(true).output();
        let Ok(Ok(output)) = tokio::time::timeout(PATIENCE, output).await else { continue };
        let script = str::from_utf8(&output.stdout)
            .ok()
            .and_then(|text| text.trim().strip_prefix("«data PNGf")?.strip_suffix('»'));
        let bytes = script.and_then(|digits| hex::decode(digits).ok()).unwrap_or(output.stdout);
        if output.status.success() && picture::is_one(Path::new(""), &bytes) {
            return Ok(bytes);
        }
        why = "There is no image on the clipboard.";
    }
    Err(why)
}

/// Returns what to tell the user.
pub async fn copy(text: String, environment: Environment) -> &'static str {
    let local = is_local(&environment);
    for (_, program) in PROGRAMS.iter().filter(|(sign, _)| local && environment.has(sign)) {
        if feed(program, &text).await {
            return "Copied.";
        }
    }
    if environment.has("TMUX") && feed(&["tmux", "load-buffer", "-w", "-"], &text).await {
        return "Copied to tmux's buffer. f2 lets you select in the terminal.";
    }
    match crossterm::execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text)) {
        Ok(()) => "Sent to the terminal, which may ignore it. f2 lets you select there.",
        Err(_) => "Nothing could take the text. f2 lets you select in the terminal.",
    }
}

async fn feed(program: &[&str], text: &str) -> bool {
    let run = async {
        let mut command = Command::new(program.first()?);
        command
            .args(&program[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn().ok()?;
        child.stdin.take()?.write_all(text.as_bytes()).await.ok()?;
        child.wait().await.ok()
    };
    tokio::time::timeout(PATIENCE, run).await.ok().flatten().is_some_and(|status| status.success())
}
