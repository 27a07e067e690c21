//! Carries a [`Link`] over a byte stream, as one JSON value a line.

use std::io;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, timeout_at};

use super::{Event, Link, Problem};

const BATCH: usize = 256;
/// A model's words come a few at a time. Sent together, they wake the front end far less often.
const GATHERING: Duration = Duration::from_millis(16);

pub type Socket = (BufReader<OwnedReadHalf>, OwnedWriteHalf);

pub fn split(socket: UnixStream) -> Socket {
    let (reader, writer) = socket.into_split();
    (BufReader::with_capacity(1 << 16, reader), writer)
}

pub fn adopt(socket: std::os::unix::net::UnixStream) -> io::Result<Socket> {
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket).map(split)
}

/// The front end's side. `greeting` goes first, and the events end with what `epilogue` gives.
pub fn link(
    greeting: String,
    reader: impl AsyncBufRead + Unpin + Send + 'static,
    mut writer: impl AsyncWrite + Unpin + Send + 'static,
    epilogue: impl Future<Output = Option<Problem>> + Send + 'static,
) -> Link {
    let (commands, outgoing) = mpsc::unbounded_channel();
    let (incoming, events) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        if writer.write_all(greeting.as_bytes()).await.is_ok() {
            write(outgoing, writer, |_| false).await;
        }
    });
    tokio::spawn(async move {
        let (_, problem) = tokio::join!(read(reader, incoming.clone()), epilogue);
        if let Some(problem) = problem {
            let _ = incoming.send(Event::Failed(problem));
        }
    });
    Link { commands, events }
}

/// The engine's side. It returns when the events end, or nobody takes them.
pub async fn serve(
    link: Link,
    reader: impl AsyncBufRead + Unpin + Send + 'static,
    writer: impl AsyncWrite + Unpin,
) {
    tokio::spawn(read(reader, link.commands));
    write(link.events, writer, |event| matches!(event, Event::Live { .. })).await;
}

/// Writes messages until the channel or the stream ends, then closes the stream.
async fn write<T: Serialize>(
    mut messages: UnboundedReceiver<T>,
    mut stream: impl AsyncWrite + Unpin,
    can_wait: fn(&T) -> bool,
) {
    let (mut batch, mut due) = (Vec::new(), Instant::now());
    while messages.recv_many(&mut batch, BATCH).await > 0 {
        while batch.len() < BATCH
            && batch.iter().all(can_wait)
            && let Ok(Some(message)) = timeout_at(due, messages.recv()).await
        {
            batch.push(message);
        }
        due = Instant::now() + GATHERING;
        let mut bytes = Vec::new();
        for line in batch.drain(..).filter_map(|message| serde_json::to_vec(&message).ok()) {
            bytes.extend(line);
            bytes.push(b'\n');
        }
        if stream.write_all(&bytes).await.is_err() || stream.flush().await.is_err() {
            break;
        }
    }
    let _ = stream.shutdown().await;
}

/// Reads messages until the stream ends. One from a newer peer that we don't know is skipped, as is
/// the chatter of a shell's profile.
async fn read<T: DeserializeOwned>(
    stream: impl AsyncBufRead + Unpin,
    messages: UnboundedSender<T>,
) {
    let mut lines = stream.split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        if let Ok(message) = serde_json::from_slice(&line)
            && messages.send(message).is_err()
        {
            break;
        }
    }
}
