//! The control socket, by which a running session is joined or asked for its status.
//!
//! Whoever connects can approve anything. So the socket lies in a private folder, and also wants a
//! key from a file there, which no sandbox lets a command read.

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt};
use tokio::net::UnixListener;

use crate::config::{Home, write_atomically};
use crate::protocol::lines::{self, Socket};
use crate::protocol::{Alert, Link, SessionStatus};
use crate::token::SecretToken;

const WATCH: &str = "watch";
const STATUS: &str = "vitals";
const CHANGED: &str = "changed";
/// This request is followed by the id of the session that sends it.
const NEIGHBOUR: &str = "neighbour ";
/// This request is followed by an [`Alert`] as JSON.
const ALERT: &str = "alert ";
/// `reins serve` listens under this name, followed by its process's id.
const SERVER: &str = "serve-";
/// The kernel takes a socket's path of only a little more than this.
const MAX_PATH_BYTES: usize = 100;
/// Bounds the wait for a status, so that an engine which a signal has stopped holds up no list.
const STATUS_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_REQUEST_BYTES: u64 = 4_000;

/// Dropping the listener removes its socket and key.
pub struct Listener {
    listener: UnixListener,
    key: SecretToken,
    path: PathBuf,
}

pub enum Connection {
    Watch(Socket),
    Status(Socket),
    /// The session of this id works in the same folder.
    Neighbour(String),
    /// Another session has a new status, or has ended.
    Changed,
    /// Only `reins serve` is sent this.
    Alert(Alert),
}

impl Listener {
    /// Listens for all sessions' alerts.
    pub fn for_server(home: &Home) -> io::Result<Self> {
        Self::open(home, &format!("{SERVER}{}", std::process::id()))
    }

    /// Only the process that holds the session's journal may call this.
    pub fn open(home: &Home, id: &str) -> io::Result<Self> {
        let path = socket(home, id);
        let key = SecretToken::random()?;
        write_atomically(&path.with_extension("key"), key.as_str().as_bytes())?;
        let _ = fs::remove_file(&path);
        Ok(Self { listener: at_short_path(&path, |path| UnixListener::bind(path))?, key, path })
    }

    /// Waits for a connection. The future that it returns waits for the connection's key.
    pub async fn next(&self) -> impl Future<Output = Option<Connection>> + use<> {
        let stream = loop {
            match self.listener.accept().await {
                Ok((stream, _)) => break stream,
                Err(_) => tokio::time::sleep(STATUS_TIMEOUT).await,
            }
        };
        let key = self.key.clone();
        let mut socket = lines::split(stream);
        async move {
            let mut request = String::new();
            let mut start = (&mut socket.0).take(MAX_REQUEST_BYTES);
            tokio::time::timeout(10 * STATUS_TIMEOUT, start.read_line(&mut request))
                .await
                .ok()?
                .ok()?;
            let (given, purpose) = request.trim_end().split_once(' ')?;
            if !key.matches(given) {
                return None;
            }
            match purpose {
                WATCH => Some(Connection::Watch(socket)),
                STATUS => Some(Connection::Status(socket)),
                CHANGED => Some(Connection::Changed),
                _ if let Some(json) = purpose.strip_prefix(ALERT) => {
                    serde_json::from_str(json).ok().map(Connection::Alert)
                }
                _ => purpose.strip_prefix(NEIGHBOUR).map(|id| Connection::Neighbour(id.to_owned())),
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

fn socket(home: &Home, id: &str) -> PathBuf {
    home.control_sockets().join(format!("{id}.sock"))
}

fn remove(socket: &Path) {
    let _ = fs::remove_file(socket);
    let _ = fs::remove_file(socket.with_extension("key"));
}

fn at_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    if path.as_os_str().len() > MAX_PATH_BYTES
        && let (Some(folder), Some(name)) = (path.parent(), path.file_name())
    {
        let folder = File::open(folder)?;
        return act(&Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name));
    }
    act(path)
}

fn request(home: &Home, id: &str, purpose: &str) -> io::Result<UnixStream> {
    let path = socket(home, id);
    let connected = at_short_path(&path, |path| UnixStream::connect(path));
    // A killed engine leaves its socket behind. A recent socket may be a new engine's, about to
    // listen.
    let is_old = || {
        path.metadata()
            .and_then(|it| it.modified())
            .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > 60 * STATUS_TIMEOUT))
    };
    if connected.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
        && is_old()
    {
        remove(&path);
    }
    let mut stream = connected?;
    let key = fs::read_to_string(path.with_extension("key"))?;
    stream.write_all(format!("{key} {purpose}\n").as_bytes())?;
    Ok(stream)
}

/// `None` if the session is not running.
pub fn join(home: &Home, id: &str) -> Option<Link> {
    let (reader, writer) = lines::adopt(request(home, id, WATCH).ok()?).ok()?;
    Some(lines::link(String::new(), reader, writer, async { None }))
}

/// `None` if the session is not running. Blocks.
pub fn status(home: &Home, id: &str) -> Option<SessionStatus> {
    let stream = request(home, id, STATUS).ok()?;
    let mut line = String::new();
    stream.set_read_timeout(Some(STATUS_TIMEOUT)).ok()?;
    io::BufReader::new(stream).read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

/// Tells the session `id` that `own` works in its folder. Blocks.
pub fn introduce(home: &Home, id: &str, own: &str) {
    let _ = request(home, id, &format!("{NEIGHBOUR}{own}"));
}

/// Tells all other sessions that the status of `own` has changed, so that none has to poll. Blocks.
pub fn announce_change(home: &Home, own: &str) {
    ids(home).filter(|id| id != own).for_each(|id| _ = request(home, &id, CHANGED));
}

/// Hands `alert` to one `reins serve`, if any is running. Blocks.
pub fn alert_server(home: &Home, alert: &Alert) {
    let purpose = format!("{ALERT}{}", serde_json::json!(alert));
    let mut servers = names(home).filter(|name| name.starts_with(SERVER));
    let _ = servers.find(|name| request(home, name, &purpose).is_ok());
}

/// The ids of the sessions that are running, and of some that were killed. Blocks.
pub fn ids(home: &Home) -> impl Iterator<Item = String> + use<> {
    names(home).filter(|name| !name.starts_with(SERVER))
}

fn names(home: &Home) -> impl Iterator<Item = String> + use<> {
    let names = home
        .control_sockets()
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    names.filter_map(|name| Some(name.to_str()?.strip_suffix(".sock")?.to_owned()))
}

/// Each session that is running, by its id. Blocks.
pub fn running(home: &Home) -> Vec<(String, SessionStatus)> {
    ids(home).filter_map(|id| status(home, &id).map(|status| (id, status))).collect()
}
