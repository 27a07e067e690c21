//! Many channels over one pipe, each with its own flow control. A connection whose other side stays
//! silent ends, since a machine that dies closes nothing.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio::time::MissedTickBehavior;
use tokio_util::compat::TokioAsyncReadCompatExt;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use yamux::Mode;

use super::channel::Channel;
use crate::text;

const HEARTBEATS_PER_TIMEOUT: u32 = 6;
/// One more would end the connection, so a node limits its tunnels to fewer.
const MAX_CHANNELS: usize = 4_096;

/// The channels that the other side opens. One whose first frame is empty is a heartbeat.
pub type Incoming = UnboundedReceiver<Channel>;

#[derive(Clone)]
pub struct Connection {
    wanted: UnboundedSender<oneshot::Sender<Channel>>,
    ended: CancellationToken,
    cause: Arc<OnceLock<String>>,
}

impl Connection {
    /// The side of the user's machine.
    pub(super) fn to_node(
        reader: impl AsyncRead + Unpin + Send + 'static,
        writer: impl AsyncWrite + Unpin + Send + 'static,
        timeout: Duration,
    ) -> (Self, Incoming) {
        Self::start(reader, writer, Mode::Client, timeout)
    }

    /// The node's side, on this process's standard streams.
    pub fn on_standard_streams(timeout: Duration) -> io::Result<(Self, Incoming)> {
        let own = |stream: BorrowedFd<'_>| -> io::Result<OwnedFd> {
            rustix::io::ioctl_fionbio(stream, true)?;
            stream.try_clone_to_owned()
        };
        // They need not be pipes: sshd may give sockets, and srun gives a terminal.
        let reader = pipe::Receiver::from_owned_fd_unchecked(own(io::stdin().as_fd())?)?;
        let writer = pipe::Sender::from_owned_fd_unchecked(own(io::stdout().as_fd())?)?;
        Ok(Self::start(reader, writer, Mode::Server, timeout))
    }

    fn start(
        reader: impl AsyncRead + Unpin + Send + 'static,
        writer: impl AsyncWrite + Unpin + Send + 'static,
        mode: Mode,
        timeout: Duration,
    ) -> (Self, Incoming) {
        let has_heard = Arc::new(AtomicBool::new(true));
        let heard = has_heard.clone();
        let reader = InspectReader::new(reader, move |_| heard.store(true, Ordering::Relaxed));
        let mut config = yamux::Config::default();
        config.set_max_num_streams(MAX_CHANNELS);
        let mux = yamux::Connection::new(tokio::io::join(reader, writer).compat(), config, mode);

        let ((wanted, wishes), (opened, incoming)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let connection = Self { wanted, ended: CancellationToken::new(), cause: Arc::default() };
        let own = connection.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = drive(mux, wishes, opened) => own.end("the connection ended"),
                () = own.until_silent(&has_heard, timeout) => {
                    own.end(format!("it was silent for {}", text::duration(timeout)))
                }
                () = own.ended() => {}
            }
        });
        (connection, incoming)
    }

    /// Beats are counted and not timed, so that a pause of this process is not taken for the other's.
    async fn until_silent(&self, has_heard: &AtomicBool, timeout: Duration) {
        let (mut beats, mut missed) = (tokio::time::interval(timeout / HEARTBEATS_PER_TIMEOUT), 0);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while missed < HEARTBEATS_PER_TIMEOUT {
            beats.tick().await;
            missed = if has_heard.swap(false, Ordering::Relaxed) { 0 } else { missed + 1 };
            let own = self.clone();
            tokio::spawn(async move { own.open().await?.writer.bytes(&[]).await });
        }
    }

    pub async fn open(&self) -> io::Result<Channel> {
        let (wish, channel) = oneshot::channel();
        let _ = self.wanted.send(wish);
        channel.await.map_err(|_| io::ErrorKind::NotConnected.into())
    }

    /// Closes the pipe, and with it every channel. The first cause stands.
    pub fn end(&self, cause: impl Into<String>) {
        let _ = self.cause.set(cause.into());
        self.ended.cancel();
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// Why the connection has ended, if it has.
    pub fn cause(&self) -> Option<&str> {
        self.cause.get().map(String::as_str)
    }
}

/// Moves frames and opens channels, until the pipe ends or fails.
async fn drive<T: futures_util::AsyncRead + futures_util::AsyncWrite + Unpin>(
    mut mux: yamux::Connection<T>,
    mut wishes: UnboundedReceiver<oneshot::Sender<Channel>>,
    opened: UnboundedSender<Channel>,
) {
    let mut wish = None;
    std::future::poll_fn(|context| {
        loop {
            if wish.is_none()
                && let Poll::Ready(next) = wishes.poll_recv(context)
            {
                wish = next;
            }
            if wish.is_some()
                && let Poll::Ready(stream) = mux.poll_new_outbound(context)
            {
                let Some((wish, stream)) = wish.take().zip(stream.ok()) else {
                    return Poll::Ready(());
                };
                let _ = wish.send(Channel::new(stream));
                continue;
            }
            match std::task::ready!(mux.poll_next_inbound(context)) {
                Some(Ok(stream)) => _ = opened.send(Channel::new(stream)),
                Some(Err(_)) | None => return Poll::Ready(()),
            }
        }
    })
    .await;
}
