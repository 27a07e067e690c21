//! Runs the workbench's engine as a second process of this binary.
//!
//! The two share a socket pair, which has no name and so cannot be reached by anybody else. It
//! carries a [`Launch`], then commands one way and events the other.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;

use super::launch::Launch;
use crate::config::Environment;
use crate::engine::Engine;
use crate::protocol::{Event, Link, Problem, lines};
use crate::sandbox::helper;

pub const ARGUMENT: &str = "__engine";

pub fn spawn(launch: &Launch) -> Result<Link, Problem> {
    start(launch).map_err(|error| Problem::resources("start the engine", &error))
}

fn start(launch: &Launch) -> io::Result<Link> {
    let greeting = serde_json::to_string(launch)? + "\n";
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = helper(ARGUMENT, theirs.into())?;
    command.stderr(Stdio::piped());
    let child = tokio::process::Command::from(command).spawn()?;

    let (reader, mut writer) = split(ours)?;
    let (commands, outgoing) = mpsc::unbounded_channel();
    let (incoming, events) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        if writer.write_all(greeting.as_bytes()).await.is_ok() {
            lines::write(outgoing, writer).await;
        }
    });
    tokio::spawn(async move {
        let (_, ended) =
            tokio::join!(lines::read(reader, incoming.clone()), child.wait_with_output());
        if let Some(last_words) = ended.ok().map(|ended| ended.stderr).filter(|e| !e.is_empty()) {
            let mut problem = Problem::engine_lost();
            problem.message += &format!(": {}", String::from_utf8_lossy(&last_words).trim());
            let _ = incoming.send(Event::Failed(problem));
        }
    });
    Ok(Link { commands, events })
}

/// The engine's side. It ends when the socket closes.
pub async fn main(environment: &Environment) -> Result<u8, Problem> {
    // Out of the terminal's reach: Ctrl+Z stops the screen while the work goes on.
    let _ = rustix::process::setsid();
    let greet = async {
        let (mut reader, writer) = split(io::stdin().as_fd().try_clone_to_owned()?.into())?;
        let mut greeting = String::new();
        reader.read_line(&mut greeting).await?;
        Ok((serde_json::from_str::<Launch>(&greeting)?, reader, writer))
    };
    let (launch, reader, writer) =
        greet.await.map_err(|e| Problem::resources("reach the workbench", &e))?;
    match launch.setup(environment, true).and_then(Engine::open) {
        Ok(engine) => {
            let Link { commands, events } = engine.connect();
            tokio::spawn(lines::read(reader, commands));
            tokio::join!(engine.run(), lines::write(events, writer));
        }
        Err(problem) => {
            let (sender, events) = mpsc::unbounded_channel();
            let _ = sender.send(Event::Failed(problem));
            drop(sender);
            lines::write(events, writer).await;
        }
    }
    Ok(0)
}

fn split(socket: UnixStream) -> io::Result<(BufReader<OwnedReadHalf>, OwnedWriteHalf)> {
    socket.set_nonblocking(true)?;
    let (reader, writer) = tokio::net::UnixStream::from_std(socket)?.into_split();
    Ok((BufReader::new(reader), writer))
}
