//! Copies text by the route that fits, and claims only what is known about the outcome.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::config::Environment;

const PATIENCE: Duration = Duration::from_secs(2);
/// Each program, after the variable that shows it has a clipboard to reach.
const PROGRAMS: [(&str, &[&str]); 5] = [
    ("WAYLAND_DISPLAY", &["wl-copy"]),
    ("DISPLAY", &["xclip", "-selection", "clipboard"]),
    ("DISPLAY", &["xsel", "--clipboard", "--input"]),
    ("WSL_DISTRO_NAME", &["clip.exe"]),
    ("PATH", &["pbcopy"]),
];

/// Returns what to tell the user.
pub async fn copy(text: String, environment: Environment) -> &'static str {
    // Over ssh, a program would fill the clipboard of the wrong machine.
    let local = !environment.has("SSH_CONNECTION") && !environment.has("SSH_TTY");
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
