//! Moves stored objects and large files over a channel, in either direction.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use tokio::task::spawn_blocking;

use super::channel::Channel;
use crate::workspace::{Download, Store, Want, Workspace};

const CHUNK_BYTES: u64 = 1_000_000;

/// Asks the other side, which runs [`serve`], for all that `download` lacks. The inner error is one
/// of either store, and says nothing against the connection.
pub async fn fetch(mut channel: Channel, mut download: Download) -> io::Result<io::Result<()>> {
    while !download.wants().is_empty() {
        channel.writer.send(&download.wants()).await?;
        if let Err(why) = channel.reader.receive::<Result<(), String>>().await? {
            return Ok(Err(io::Error::other(why)));
        }
        let objects = channel.reader.bytes().await?;
        match spawn_blocking(move || download.accept(&objects).map(|()| download)).await? {
            Ok(rest) => download = rest,
            Err(error) => return Ok(Err(error)),
        }
    }
    Ok(spawn_blocking(move || download.finish()).await?)
}

pub async fn serve(mut channel: Channel, store: Store) -> io::Result<()> {
    loop {
        let (wants, store) = (channel.reader.receive::<Vec<Want>>().await?, store.clone());
        let objects = spawn_blocking(move || Want::export(&store, &wants)).await?;
        channel.writer.send(&objects.as_ref().map(drop).map_err(ToString::to_string)).await?;
        channel.writer.bytes(&objects?).await?;
    }
}

/// `None` for a secret, and for what is no regular file. Blocks.
pub fn open_file(workspace: &Workspace, path: &str) -> Option<File> {
    let (path, bounds) = (workspace.root().join(path), workspace.bounds());
    let file = bounds.open(&path).ok().filter(|_| !bounds.access(&path).is_hidden())?;
    file.metadata().ok()?.is_file().then_some(file)
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FileHead {
    pub mode: u32,
    pub size: u64,
}

/// Sends a [`FileHead`] if there is a file. Then come its chunks, an empty one, and the hash of them all.
pub async fn send_file(mut channel: Channel, file: Option<File>) -> io::Result<()> {
    let found = file.as_ref().map(File::metadata).transpose()?;
    let head = found.map(|found| FileHead { mode: found.mode(), size: found.len() });
    channel.writer.send(&head).await?;
    let Some((file, head)) = file.zip(head) else { return Ok(()) };
    let (mut file, mut hash) = (file.take(head.size), Sha1::new());
    loop {
        let mut chunk = Vec::new();
        (file, chunk, hash) = spawn_blocking(move || {
            file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            hash.update(&chunk);
            io::Result::Ok((file, chunk, hash))
        })
        .await??;
        channel.writer.bytes(&chunk).await?;
        if chunk.is_empty() {
            return channel.writer.bytes(&hash.finalize()).await;
        }
    }
}

/// Takes what follows the head, which has promised `size` bytes.
pub async fn receive_file(mut channel: Channel, mut file: File, mut size: u64) -> io::Result<()> {
    let (mut hash, damaged) = (Sha1::new(), || io::Error::other("it arrived damaged"));
    loop {
        let chunk = channel.reader.bytes().await?;
        size = size.checked_sub(chunk.len() as u64).ok_or_else(damaged)?;
        if chunk.is_empty() {
            return (channel.reader.bytes().await? == hash.finalize()[..])
                .then_some(())
                .ok_or_else(damaged);
        }
        (file, hash) = spawn_blocking(move || {
            file.write_all(&chunk).map(|()| (file, hash.chain_update(&chunk)))
        })
        .await??;
    }
}
