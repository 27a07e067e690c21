//! Carries channels of messages over a byte stream, as one JSON value a line.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

const BATCH: usize = 256;

/// Writes messages until the channel or the stream ends, then closes the stream.
pub async fn write<T: Serialize>(
    mut messages: UnboundedReceiver<T>,
    mut stream: impl AsyncWrite + Unpin,
) {
    let mut batch = Vec::new();
    while messages.recv_many(&mut batch, BATCH).await > 0 {
        let mut bytes = Vec::new();
        for line in batch.drain(..).filter_map(|message| serde_json::to_vec(&message).ok()) {
            bytes.extend(line);
            bytes.push(b'\n');
        }
        if stream.write_all(&bytes).await.is_err() {
            break;
        }
    }
    let _ = stream.shutdown().await;
}

/// Reads messages until the stream ends. One from a newer peer that we don't know is skipped.
pub async fn read<T: DeserializeOwned>(
    stream: impl AsyncBufRead + Unpin,
    messages: UnboundedSender<T>,
) {
    let mut lines = stream.lines();
    while let Ok(Some(line)) = lines.next_line().await {
        if let Ok(message) = serde_json::from_str(&line)
            && messages.send(message).is_err()
        {
            break;
        }
    }
}
