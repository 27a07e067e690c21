//! Replaces an account's tokens, once however many processes ask.
//!
//! A refresh token works once, so the answer to a refresh must reach the disk. A helper process
//! makes the request and saves the answer, and outlives a session that is interrupted or killed.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::auth_server::AuthServer;
use super::saved::{lock, signed_out};
use crate::config::chatgpt::{Account, AccountFile};
use crate::protocol::{Layer, Problem};
use crate::sandbox::helper;
use crate::signals::{self, Signals};

pub const ARGUMENT: &str = "__refresh";

/// The codes by which OpenAI says that a refresh token will never work again.
const UNUSABLE: [&str; 6] = [
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
];

#[derive(Serialize, Deserialize)]
struct Job {
    file: AccountFile,
    /// The access token to replace. If the file holds another, somebody else has done the job.
    stale: String,
}

pub(super) async fn in_helper(file: &AccountFile, stale: &str) -> Result<(), Problem> {
    let ask = async {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = tokio::process::Command::from(helper(ARGUMENT, theirs.into())?);
        let mut child = command.current_dir("/").spawn()?;
        // The command holds the helper's end of the socket, which would keep it from closing.
        drop(command);
        ours.set_nonblocking(true)?;
        let (mut socket, mut answer) = (tokio::net::UnixStream::from_std(ours)?, Vec::new());
        let job = Job { file: file.clone(), stale: stale.to_owned() };
        socket.write_all(&serde_json::to_vec(&job)?).await?;
        socket.shutdown().await?;
        socket.read_to_end(&mut answer).await?;
        let exit = child.wait().await?;
        serde_json::from_slice(&answer)
            .map_err(|_| io::Error::other(format!("its process ended ({exit})")))
    };
    ask.await.unwrap_or_else(|error: io::Error| Err(Problem::resources("renew the login", &error)))
}

pub fn main() -> io::Result<()> {
    // In a session of its own, the helper is out of reach of Ctrl+C and of a terminal that closes.
    let _ = rustix::process::setsid();
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let job: Job = serde_json::from_reader(io::BufReader::new(&socket))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let _ignored = Signals::listen(&signals::TERMINATING);
        refresh(&job).await
    });
    // A thread may still be waiting for the lock.
    runtime.shutdown_background();
    Ok(serde_json::to_writer(&socket, &outcome)?)
}

async fn refresh(Job { file, stale }: &Job) -> Result<(), Problem> {
    let _lock = lock(file).await?;
    let account = file.read()?.ok_or_else(|| signed_out(file, ""))?;
    let old = account.tokens.clone().ok_or_else(|| signed_out(file, ""))?;
    if old.access_token != *stale {
        return Ok(());
    }
    let token = old.refresh_token.ok_or_else(|| signed_out(file, ": its token has expired"))?;
    // A full or read-only disk has to show before the refresh token is spent.
    file.write(&account)?;
    let renew = async {
        AuthServer::of(&file.base_url)?.refresh(&account.client_id, &token, &old.scopes).await
    };
    let error = match renew.await {
        Ok(new) => return file.write(&Account { tokens: Some(new), ..account }),
        Err(error) => error,
    };
    let provider = &file.provider;
    let message = format!("{provider} cannot renew its login: {error}");
    Err(match error.code.as_deref() {
        _ if error.is_transient => {
            Problem::new(Layer::Network, message, "Try again in a moment; you are still signed in.")
        }
        Some(code) if UNUSABLE.contains(&code) => {
            file.write(&Account { tokens: None, ..account })?;
            signed_out(file, &format!(": its login was revoked or has expired ({code})"))
        }
        Some(_) | None => {
            let hint =
                format!("If this lasts, run `reins logout {provider} --forget`, and sign in.");
            Problem::new(Layer::Auth, message, hint)
        }
    })
}
