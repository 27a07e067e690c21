//! The remote side of `attach --ssh`, which connects a session to its standard streams.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{RelayRequest, VERSION};
use crate::cli::launch::Launch;
use crate::cli::{detached, engine_process};
use crate::config::{Environment, Home};
use crate::protocol::{Command, Event, Lifetime, Link, Problem, SessionTarget, lines};
use crate::workspace::expand_home;

/// Relays until the connection ends. The session keeps running.
pub async fn main(environment: &Environment) -> Result<u8, Problem> {
    let (mut reader, mut writer) = (BufReader::new(tokio::io::stdin()), tokio::io::stdout());
    // A shell's profile may have printed an unfinished line.
    let _ = writer.write_all(b"\n").await;
    let mut greeting = String::new();
    let _ = reader.read_line(&mut greeting).await;
    let link = open_session(&greeting, environment).await.unwrap_or_else(Link::failed);
    lines::serve(link, reader, writer).await;
    Ok(0)
}

async fn open_session(greeting: &str, environment: &Environment) -> Result<Link, Problem> {
    let mismatch = || {
        let message = format!("that machine has Reins {VERSION}, which differs too much");
        Problem::config(message, "Install the same version on both.")
    };
    let RelayRequest { version, folder, session, target } =
        serde_json::from_str(greeting).map_err(|_| mismatch())?;
    let place = folder.as_ref().map_or(".".into(), |folder| expand_home(&folder.to_string_lossy()));
    let mut launch = Launch::plain(Home::locate(environment)?, place)?;
    launch.folder_named = folder.is_some();
    if target == SessionTarget::AsLaunched {
        let aimed = detached::select_session(&mut launch, session.as_deref());
        // If the folder has no session yet, a new one is started.
        if session.is_some() || folder.is_none() {
            aimed?;
        }
    }
    let is_kept = !matches!(target, SessionTarget::Managed(_));
    let (mut link, mut info) = engine_process::open(&launch, target)?.greeted().await?;
    if is_kept {
        link.send(Command::KeepAlive(Lifetime::Kept));
    }
    if version != VERSION {
        info.warnings.push(format!(
            "That machine has Reins {VERSION} and this one {version}, so some things may not show."
        ));
    }
    let (relayed, events) = Link::event_channel();
    let _ = relayed.try_send(Event::Opened(info));
    tokio::spawn(async move {
        while let Some(event) = link.events.recv().await {
            let is_last = event == Event::StillRunning;
            if relayed.send(event).await.is_err() || is_last {
                break;
            }
        }
    });
    Ok(Link { commands: link.commands, events })
}
