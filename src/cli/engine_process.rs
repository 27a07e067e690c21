//! Runs a session's engine as a second process of this binary, or joins one that is running.
//!
//! The first front end shares a socket pair with it, which carries a [`Launch`], then commands one
//! way and events the other.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use tokio::io::AsyncBufReadExt;
use tracing::error;

use super::launch::Launch;
use crate::config::Environment;
use crate::journal::control_socket;
use crate::protocol::{Link, Problem, SessionTarget, lines};
use crate::sandbox::helper;

pub const ARGUMENT: &str = "__engine";

pub fn open(launch: &Launch, target: SessionTarget) -> Result<Link, Problem> {
    let launch = launch.for_target(target)?;
    // A running session is joined only on request (`attach`, the session list), or if it is detached.
    let may_join = |id: &&String| {
        launch.joins
            || control_socket::status(&launch.home, id).is_some_and(|it| it.lifetime.is_detached())
    };
    match launch
        .resume
        .as_ref()
        .filter(may_join)
        .and_then(|id| control_socket::join(&launch.home, id))
    {
        Some(link) => Ok(link),
        None => spawn(&launch).map_err(|error| Problem::resources("start the engine", &error)),
    }
}

fn spawn(launch: &Launch) -> io::Result<Link> {
    let greeting = serde_json::to_string(launch)? + "\n";
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = helper(ARGUMENT, theirs.into())?;
    command.stderr(Stdio::piped());
    let child = tokio::process::Command::from(command).spawn()?;
    let (reader, writer) = lines::adopt(ours)?;
    Ok(lines::link(greeting, reader, writer, async {
        let output = child.wait_with_output().await.ok()?;
        if !output.status.success() {
            error!(status = %output.status, "the engine process failed");
        }
        let last_words = Some(output.stderr).filter(|it| !it.is_empty())?;
        let mut problem = Problem::engine_lost();
        problem.message += &format!(": {}", String::from_utf8_lossy(&last_words).trim());
        Some(problem)
    }))
}

/// The entry point of the engine process.
pub async fn main(environment: &Environment) -> Result<u8, Problem> {
    // Leave the terminal's session, so that Ctrl+Z stops the screen but not the work.
    let _ = rustix::process::setsid();
    let greet = async {
        let (mut reader, writer) = lines::adopt(io::stdin().as_fd().try_clone_to_owned()?.into())?;
        let mut greeting = String::new();
        reader.read_line(&mut greeting).await?;
        Ok((serde_json::from_str::<Launch>(&greeting)?, reader, writer))
    };
    let (launch, reader, writer) =
        greet.await.map_err(|e| Problem::resources("reach the workbench", &e))?;
    match launch.open_engine(environment, true) {
        Ok(engine) => {
            _ = tokio::join!(lines::serve(engine.connect(), reader, writer), engine.run())
        }
        Err(problem) => {
            error!(layer = ?problem.layer, "the session cannot open: {}", problem.message);
            lines::serve(Link::failed(problem), reader, writer).await;
        }
    }
    Ok(0)
}
