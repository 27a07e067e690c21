//! `attach --ssh`: the screen here, the engine there, and the user's own `ssh` between them.
//!
//! What is wanted travels on standard input, so no name of a folder or a session meets a shell.

use std::path::PathBuf;
use std::process::Stdio;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::launch::Launch;
use super::{detached, engine_process};
use crate::config::{Environment, Home};
use crate::protocol::{Command, Event, Layer, Lifetime, Link, Problem, Target, lines};
use crate::text;
use crate::workspace::expand_home;

pub const ARGUMENT: &str = "__relay";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A command over ssh gets no login shell's PATH.
const FAR_SIDE: &str =
    r#"sh -c 'PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin" exec reins __relay'"#;
/// A connection that has gone silent is given up after three of these.
const OPTIONS: [&str; 5] = ["-T", "-o", "ServerAliveInterval=5", "-o", "ConnectTimeout=15"];

#[derive(Serialize, Deserialize)]
struct Wish {
    version: String,
    folder: Option<PathBuf>,
    session: Option<String>,
    target: Target,
}

pub struct Remote {
    pub host: String,
    /// As that machine names it.
    pub folder: Option<PathBuf>,
    pub session: Option<String>,
}

impl Remote {
    pub fn open(&self, target: Target, environment: &Environment) -> Result<Link, Problem> {
        let words = shlex::split(environment.get("REINS_SSH").unwrap_or("ssh")).unwrap_or_default();
        let mut command = tokio::process::Command::new(words.first().map_or("ssh", String::as_str));
        command.args(words.iter().skip(1)).args(OPTIONS);
        // From here on the screen is ours, and a prompt would scribble on it.
        if target != Target::AsLaunched {
            command.args(["-o", "BatchMode=yes"]);
        }
        command.args(["--", &self.host, FAR_SIDE]).kill_on_drop(true);
        let started =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let no_ssh = |why: String| {
            Problem::config(
                format!("cannot run ssh: {why}"),
                "Install it, or name it in REINS_SSH.",
            )
        };
        let mut child = started.map_err(|error| no_ssh(error.to_string()))?;
        let (input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
            .ok_or_else(|| no_ssh("it has no pipes".into()))?;
        let wish = Wish {
            version: VERSION.into(),
            folder: self.folder.clone(),
            session: self.session.clone(),
            target,
        };
        let greeting = serde_json::to_string(&wish)
            .map_err(|_| Problem::config("the folder's name is not UTF-8", "Rename it."))?;
        let host = self.host.clone();
        Ok(lines::link(greeting + "\n", BufReader::new(output), input, async move {
            let ended = child.wait_with_output().await.ok().filter(|it| !it.status.success())?;
            let said = text::fit_whole(
                text::tail(String::from_utf8_lossy(&ended.stderr).trim(), 300),
                300,
            );
            let hint = match ended.status.code() {
                Some(2 | 127) => {
                    "Install this version of Reins there, on its PATH or in ~/.cargo/bin."
                        .to_owned()
                }
                _ => format!(
                    "Check that `ssh {host}` works. To reconnect, it has to work without a prompt."
                ),
            };
            let said = if said.is_empty() { "the connection ended".to_owned() } else { said };
            Some(Problem::new(Layer::Network, format!("{host}: {said}"), hint))
        }))
    }
}

/// The far side. It ends with the connection, and the session does not.
pub async fn main(environment: &Environment) -> Result<u8, Problem> {
    let (mut reader, mut writer, mut greeting) =
        (BufReader::new(tokio::io::stdin()), tokio::io::stdout(), String::new());
    // A shell's profile may have begun a line.
    let _ = (writer.write_all(b"\n").await, reader.read_line(&mut greeting).await);
    let link = reach(&greeting, environment).await.unwrap_or_else(Link::failed);
    lines::serve(link, reader, writer).await;
    Ok(0)
}

async fn reach(greeting: &str, environment: &Environment) -> Result<Link, Problem> {
    let mismatch = || {
        Problem::config(
            format!("that machine has Reins {VERSION}, which differs too much"),
            "Install the same version on both.",
        )
    };
    let Wish { version, folder, session, target } =
        serde_json::from_str(greeting).map_err(|_| mismatch())?;
    let place = folder.as_ref().map_or(".".into(), |folder| expand_home(&folder.to_string_lossy()));
    let mut launch = Launch::plain(Home::locate(environment)?, place)?;
    launch.folder_named = folder.is_some();
    if target == Target::AsLaunched {
        // A folder that has had no session gets one.
        let aimed = detached::aim(&mut launch, session.as_deref());
        aimed.or_else(
            |problem| {
                if session.is_none() && folder.is_some() { Ok(0) } else { Err(problem) }
            },
        )?;
    }
    let (mut link, mut info) = engine_process::open(&launch, target)?.greeted().await?;
    link.send(Command::Outlive(Lifetime::Kept));
    info.is_detached = true;
    info.warnings.extend((version != VERSION).then(|| {
        format!(
            "That machine has Reins {VERSION} and this one {version}, so some things may not show."
        )
    }));
    let (relayed, events) = tokio::sync::mpsc::unbounded_channel();
    let _ = relayed.send(Event::Opened(info));
    tokio::spawn(async move {
        while let Some(event) = link.events.recv().await {
            let is_last = event == Event::GoesOn;
            if relayed.send(event).is_err() || is_last {
                break;
            }
        }
    });
    Ok(Link { commands: link.commands, events })
}
