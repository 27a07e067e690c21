//! Moves stored objects and large files over a channel, in either direction.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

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
        let objects = spawn_blocking(move || store.export(&wants)).await?;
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

/// Sends the file's mode if there is a file. Then come its chunks, an empty one, and the hash of them all.
pub async fn send_file(mut channel: Channel, file: Option<File>) -> io::Result<()> {
    channel
        .writer
        .send(&file.as_ref().map(File::metadata).transpose()?.map(|found| found.mode()))
        .await?;
    let Some(file) = file else { return Ok(()) };
    let (file, mut hash) = (Arc::new(file), Sha1::new());
    loop {
        let (file, mut chunk) = (file.clone(), Vec::new());
        (chunk, hash) = spawn_blocking(move || {
            (&*file).take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            hash.update(&chunk);
            io::Result::Ok((chunk, hash))
        })
        .await??;
        channel.writer.bytes(&chunk).await?;
        if chunk.is_empty() {
            return channel.writer.bytes(&hash.finalize()).await;
        }
    }
}

/// Takes what follows the mode.
pub async fn receive_file(mut channel: Channel, mut file: File) -> io::Result<()> {
    let mut hash = Sha1::new();
    loop {
        let chunk = channel.reader.bytes().await?;
        if chunk.is_empty() {
            let is_intact = channel.reader.bytes().await? == hash.finalize()[..];
            return if is_intact { Ok(()) } else { Err(io::Error::other("it arrived damaged")) };
        }
        (file, hash) = spawn_blocking(move || {
            file.write_all(&chunk).map(|()| (file, hash.chain_update(&chunk)))
        })
        .await??;
    }
}
