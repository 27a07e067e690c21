//! Runs the user's own `git`, `gh` or `glab` for its answer.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::protocol::{Layer, Problem};
use crate::sandbox::{Exit, Shell};
use crate::text;

const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 50_000_000;
const MAX_ERROR_COLUMNS: usize = 400;

#[derive(Clone)]
pub struct Runner(Arc<Shell>);

pub struct Output {
    pub exit: Exit,
    pub bytes: Vec<u8>,
    /// The standard error, in one line and with secrets masked.
    pub error: String,
}

impl Output {
    pub fn is_ok(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim_end().to_owned()
    }
}

impl Runner {
    pub fn new(shell: Shell) -> Self {
        Self(shell.into())
    }

    pub fn shell(&self) -> &Shell {
        &self.0
    }

    pub async fn has(&self, program: &str) -> bool {
        self.answer(&["command", "-v", program]).await.is_some()
    }

    /// The output of a command that succeeds and prints something.
    pub async fn answer(&self, words: &[&str]) -> Option<String> {
        let output = self.run(words, "").await.ok().filter(Output::is_ok)?;
        Some(output.text()).filter(|text| !text.is_empty())
    }

    /// Dropping the future ends the program.
    pub async fn run(&self, words: &[&str], input: &str) -> Result<Output, Problem> {
        let work = async {
            let (process, mut sender, receiver) =
                self.0.spawn_piped(&text::shell_words(words)).await?;
            let (mut bytes, mut receiver) = (Vec::new(), receiver.take(MAX_OUTPUT_BYTES));
            // A program that fails early reads none of its input, and its exit code tells of that.
            let write = async move { drop(sender.write_all(input.as_bytes()).await) };
            tokio::join!(write, receiver.read_to_end(&mut bytes)).1?;
            drop(receiver);
            let exit = process.exited().await;
            let error = text::fit_whole(&process.output.lock().take(), MAX_ERROR_COLUMNS);
            Ok::<_, std::io::Error>(Output { exit, bytes, error })
        };
        let program = words.first().unwrap_or(&"");
        match tokio::time::timeout(TIMEOUT, work).await {
            Ok(output) => output.map_err(|it| Problem::resources(&format!("run {program}"), &it)),
            Err(_) => Err(Problem::new(
                Layer::Network,
                format!("{program} gave no answer in {} s", TIMEOUT.as_secs()),
                "Check your connection, and try again.",
            )),
        }
    }
}
