//! Turns a shell on a node into Reins, and first brings the binary there if the node has none that fits.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;

use super::pipe::{MARK, Pipe};
use crate::config::RunnerConfig;
use crate::text;
use crate::workspace::expand_home;

pub const NODE_ARGUMENT: &str = "__node";
/// Raise this with every change to what a node and its user's machine say to each other.
const WIRE: u32 = 1;
const SCRIPT: &str = include_str!("bootstrap.sh");
const CHUNK_BYTES: u64 = 1_000_000;
const CHUNK_TIMEOUT: Duration = Duration::from_secs(120);

/// What both sides have to agree on.
pub fn version() -> String {
    format!("{} wire {WIRE}", env!("CARGO_PKG_VERSION"))
}

/// On a node: says that all further bytes belong to the connection.
pub fn announce_ready() -> io::Result<()> {
    writeln!(io::stdout(), "\n{MARK}ready")?;
    io::stdout().flush()
}

pub enum BootError {
    /// The runner's command has ended, and may have said why.
    Ended,
    /// No binary of ours runs on the node. The text says why.
    NoBinary(String),
}

impl From<io::Error> for BootError {
    fn from(_: io::Error) -> Self {
        Self::Ended
    }
}

/// Lets one job at a time bring the binary to a host, since the others can then use it.
#[derive(Default)]
pub struct Uploads(Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>);

/// The file that a node gets, if it needs one.
struct Binary {
    file: File,
    size: u64,
    /// Differs between builds, without a hash of the whole file.
    name: String,
    /// True if the user has named the file, and so vouches for its system.
    is_named: bool,
}

impl Binary {
    fn open(config: &RunnerConfig) -> Result<Self, BootError> {
        // This path leads to the running program even if an upgrade has replaced its file.
        let live = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
        let named = config.binary.as_deref().map(expand_home);
        let path = named.or(live).or_else(|| std::env::current_exe().ok()).unwrap_or_default();
        let opened = File::open(&path).and_then(|file| Ok((file.metadata()?, file)));
        let (found, file) = opened.map_err(|error| {
            BootError::NoBinary(format!("cannot read {}: {error}", path.display()))
        })?;
        let name =
            format!("reins-{}-{:x}-{:x}", env!("CARGO_PKG_VERSION"), found.len(), found.mtime());
        Ok(Self { file, size: found.len(), name, is_named: config.binary.is_some() })
    }

    /// `system` is what `uname -sm` prints.
    fn runs_on(&self, system: &str) -> bool {
        let system = system.to_lowercase().replace("darwin", "macos").replace("arm64", "aarch64");
        self.is_named || system == format!("{} {}", std::env::consts::OS, std::env::consts::ARCH)
    }

    async fn send(self, pipe: &mut Pipe) -> io::Result<()> {
        let file = Arc::new(self.file);
        loop {
            let file = file.clone();
            let chunk = tokio::task::spawn_blocking(move || {
                let mut chunk = Vec::new();
                (&*file).take(CHUNK_BYTES).read_to_end(&mut chunk).map(|_| chunk)
            });
            match chunk.await?? {
                chunk if chunk.is_empty() => return Ok(()),
                chunk => {
                    tokio::time::timeout(CHUNK_TIMEOUT, pipe.input.write_all(&chunk)).await??
                }
            }
        }
    }
}

/// A node whose shell has answered.
pub struct Greeted {
    pub host: String,
    binary: Binary,
}

/// Sends the script, and waits for a node to run it. With Slurm, that is the wait in the queue.
pub async fn greet(pipe: &mut Pipe, config: &RunnerConfig) -> Result<Greeted, BootError> {
    let binary = Binary::open(config)?;
    let own_path = std::env::current_exe().unwrap_or_default();
    let arguments = text::shell_words(&[
        config.init.as_deref().unwrap_or_default(),
        config.folder.as_deref().unwrap_or_default(),
        &version(),
        &own_path.to_string_lossy(),
        &binary.name,
        &binary.size.to_string(),
        &config.timeout().as_secs().to_string(),
    ]);
    // A login shell finds the user's toolchains. Its profile can neither read the pipe nor write to it.
    pipe.send_line(&format!(
        r#"export HOME="${{HOME:-$(eval echo "~$(id -un)")}}"; exec bash -lc {} reins "$PATH" {arguments} 3<&0 4>&1 </dev/null >&2"#,
        text::shell_word(SCRIPT)
    ))
    .await?;
    let line = pipe.marked_line().await?;
    Ok(Greeted {
        host: text::fit(line.strip_prefix("host ").ok_or(BootError::Ended)?, 255),
        binary,
    })
}

impl Greeted {
    /// Returns once Reins runs on the node. `on_upload` hears if the binary has to be brought first.
    pub async fn boot(
        self,
        pipe: &mut Pipe,
        uploads: &Uploads,
        on_upload: impl FnOnce(),
    ) -> Result<(), BootError> {
        let mut line = pipe.marked_line().await?;
        if let Some(system) = line.strip_prefix("lacks ") {
            if !self.binary.runs_on(system) {
                let why = format!(
                    "{} lacks this version of Reins, and is another system ({system})",
                    self.host
                );
                return Err(BootError::NoBinary(why));
            }
            on_upload();
            let turn = uploads.0.lock().entry(self.host.clone()).or_default().clone();
            let _turn = turn.lock().await;
            pipe.send_line("").await?;
            line = pipe.marked_line().await?;
            if line == "send" {
                self.binary.send(pipe).await?;
                line = pipe.marked_line().await?;
            }
        }
        match &*line {
            "ready" => Ok(()),
            _ => Err(BootError::NoBinary(format!(
                "the binary that was sent does not run on {}",
                self.host
            ))),
        }
    }
}
