//! Waits for a command: the agent's, a check, or the user's own.

use std::io;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use serde::{Deserialize, Serialize};

use crate::protocol::preview::sandbox_remarks;
use crate::sandbox::{Exit, Process, Shell};
use crate::text;

pub const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
const PREVIEW_INTERVAL: Duration = Duration::from_millis(50);
/// A longer gap between two polls means that Reins was suspended. The gap does not count towards
/// the timeout, since the command's writes were waiting for Reins.
const MAX_POLL_GAP: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommandEnd {
    Exited(Exit),
    TimedOut,
    Interrupted,
}

/// A command whose shell has ended. Dropping it ends any processes left in the background.
pub struct FinishedCommand {
    pub process: Process,
    pub ending: CommandEnd,
    pub(super) elapsed: Duration,
}

impl FinishedCommand {
    pub fn ok(&self) -> bool {
        self.ending == CommandEnd::Exited(Exit::Code(0))
    }

    /// Such as `exit 1 · 0.4 s`.
    pub fn summary(&self) -> String {
        let elapsed = text::duration(self.elapsed);
        match self.ending {
            CommandEnd::Exited(Exit::Code(0)) => elapsed,
            CommandEnd::Exited(exit) => format!("{exit} · {elapsed}"),
            CommandEnd::TimedOut => format!("timed out · {elapsed}"),
            CommandEnd::Interrupted => format!("interrupted · {elapsed}"),
        }
    }
}

/// Runs `script`, passing its latest output to `preview`. A timeout or `cancel` ends its tree.
pub async fn run_command(
    shell: &Shell,
    script: &str,
    timeout: Option<Duration>,
    cancel: &CancellationToken,
    mut preview: impl FnMut(String),
) -> io::Result<FinishedCommand> {
    let began = Instant::now();
    let mut process = shell.spawn(script).await?;
    let timeout = timeout.unwrap_or(MAX_TIMEOUT);
    let (mut shown, mut waited, mut last_poll) = (0, Duration::ZERO, began);
    let ending = loop {
        tokio::select! {
            exit = process.exited() => break CommandEnd::Exited(exit),
            () = cancel.cancelled() => break CommandEnd::Interrupted,
            () = tokio::time::sleep(PREVIEW_INTERVAL) => {}
        }
        let gap = std::mem::replace(&mut last_poll, Instant::now()).elapsed();
        waited += if gap < MAX_POLL_GAP { gap } else { PREVIEW_INTERVAL };
        if waited >= timeout {
            break CommandEnd::TimedOut;
        }
        let output = process.output.lock();
        if output.total() != shown {
            shown = output.total();
            preview(output.preview());
        }
    };
    if !matches!(ending, CommandEnd::Exited(_)) {
        process.stop().await;
    }
    Ok(FinishedCommand { process, ending, elapsed: began.elapsed() })
}

/// A time that a model has given. Zero means that it gave none.
pub(super) fn seconds(given: Option<f64>) -> Option<Duration> {
    let given = given.filter(|seconds| *seconds > 0.0)?;
    Some(Duration::try_from_secs_f64(given).map_or(MAX_TIMEOUT, |time| time.min(MAX_TIMEOUT)))
}

/// The process's new output, followed by `remark`.
pub(super) fn with_remark(process: &Process, remark: &str) -> String {
    let output = process.output.lock().take();
    let output = output.trim_end().to_owned() + &sandbox_remarks(process.take_notes());
    match (&*output, remark) {
        ("", "") => "[no output]".to_owned(),
        (only, "") | ("", only) => only.to_owned(),
        (output, remark) => format!("{output}\n{remark}"),
    }
}
