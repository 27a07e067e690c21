//! One conversation on a connection: frames both ways, each after its length.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Join, ReadHalf, WriteHalf};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt};

/// The diff of the largest file, or all of a check's output, fits even when JSON escapes every byte.
const MAX_FRAME_BYTES: u32 = 256_000_000;

type Stream = Compat<yamux::Stream>;

pub struct Channel {
    pub reader: FrameReader,
    pub writer: FrameWriter,
}

pub struct FrameReader(ReadHalf<Stream>);

pub struct FrameWriter(WriteHalf<Stream>);

impl Channel {
    pub(super) fn new(stream: yamux::Stream) -> Self {
        let (reader, writer) = tokio::io::split(stream.compat());
        Self { reader: FrameReader(reader), writer: FrameWriter(writer) }
    }

    /// The bytes that follow the frames so far, for a tunnel.
    pub fn into_stream(self) -> Join<ReadHalf<Stream>, WriteHalf<Stream>> {
        tokio::io::join(self.reader.0, self.writer.0)
    }
}

impl FrameReader {
    /// Dropping the future halfway loses a part of the frame.
    pub async fn bytes(&mut self) -> io::Result<Vec<u8>> {
        let length = self.0.read_u32().await?;
        if length > MAX_FRAME_BYTES {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a message is too large"));
        }
        let mut frame = vec![0; length as usize];
        self.0.read_exact(&mut frame).await?;
        Ok(frame)
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.bytes().await?)?)
    }

    /// Returns once the other side has sent all that it will.
    pub async fn ended(&mut self) {
        while self.bytes().await.is_ok() {}
    }
}

impl FrameWriter {
    pub async fn bytes(&mut self, frame: &[u8]) -> io::Result<()> {
        let length = u32::try_from(frame.len()).map_err(io::Error::other)?;
        self.0.write_all(&[&length.to_be_bytes(), frame].concat()).await
    }

    pub async fn send(&mut self, message: &(impl Serialize + Sync)) -> io::Result<()> {
        self.bytes(&serde_json::to_vec(message)?).await
    }

    /// Tells the other side that nothing more comes.
    pub async fn end(&mut self) {
        let _ = self.0.shutdown().await;
    }
}
