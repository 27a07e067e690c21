//! Gets a key from a command of the user's, such as a password manager's.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::ProviderContext;
use crate::protocol::{Layer, Problem};
use crate::sandbox::{Exit, Process, Shell};
use crate::text;

/// Long enough for a person to unlock a vault.
const KEY_COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 16_000;

/// Caches the keys that commands have printed, so that a session opens a vault only once.
#[derive(Default)]
pub struct Keyring {
    /// Keyed by the command.
    keys: HashMap<String, String>,
    /// Keeps what a command left running, such as `gpg-agent`, alive until the session ends.
    finished: Vec<Process>,
}

pub struct KeyCommand {
    script: String,
    shell: Shell,
    keyring: Arc<Mutex<Keyring>>,
}

impl KeyCommand {
    pub fn new(script: String, context: &ProviderContext) -> Self {
        let shell = context.users_shell(Vec::new());
        Self { script, shell, keyring: context.keyring.clone() }
    }

    pub fn known_key(&self) -> Option<String> {
        self.keyring.lock().keys.get(&self.script).cloned()
    }

    pub fn forget_key(&self) {
        self.keyring.lock().keys.remove(&self.script);
    }

    /// Returns the first line that the command prints, and masks it from now on.
    pub async fn run(&self) -> Result<String, Problem> {
        let failed = |why: String| {
            let hint = "Try it in your own shell. It runs in your home folder, without a terminal, and must print the key on its first line.";
            Problem::new(Layer::Auth, format!("key_command {why}"), hint)
        };
        let started = self.shell.spawn_with_private_output(&self.script).await;
        let (process, output) =
            started.map_err(|error| failed(format!("cannot start: {error}")))?;
        let exit = tokio::time::timeout(KEY_COMMAND_TIMEOUT, process.exited()).await;
        let exit =
            exit.map_err(|_| failed(format!("took over {}", text::duration(KEY_COMMAND_TIMEOUT))))?;
        // Read only what is buffered: a daemon may keep the pipe open.
        let waiting = rustix::io::ioctl_fionread(&output).unwrap_or(0).min(MAX_OUTPUT_BYTES);
        let mut printed = Vec::new();
        let _ = output.take(waiting).read_to_end(&mut printed);
        let printed = text::decode_lossy(&printed);
        let key = printed.trim().lines().next().unwrap_or_default().trim();
        self.shell.masks.learn([("key", key)]);
        if exit != Exit::Code(0) || key.is_empty() {
            let errors = self.shell.masks.current().text(&process.output.lock().take());
            return Err(failed(format!("gave no key ({exit}) {}", text::tail(errors.trim(), 400))));
        }
        let mut keyring = self.keyring.lock();
        keyring.finished.push(process);
        keyring.keys.insert(self.script.clone(), key.to_owned());
        Ok(key.to_owned())
    }
}
