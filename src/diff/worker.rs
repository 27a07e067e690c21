//! Runs the grammars in a separate process. They are C, and an odd file can make one abort or take
//! gigabytes. That costs the file its structural diff, but never crashes the session.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Child;

use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::FileComparison;
use super::mutation::MutationRequest;
use super::test_code::TestCodeRequest;
use crate::protocol::FileDiff;
use crate::sandbox::helper;

pub const ARGUMENT: &str = "__diff";
const MAX_MEMORY: u64 = 1_000_000_000;
/// A worker that has parsed more text holds too much memory to be reused.
const MAX_TEXT_BYTES_FOR_REUSE: usize = 500_000;

/// A worker kept for reuse, since starting one takes as long as a typical diff. It exits when its
/// socket closes.
static IDLE: Mutex<Option<Worker>> = Mutex::new(None);

#[derive(Serialize, Deserialize)]
pub struct DiffRequest<'a> {
    /// The file's header data, with no hunks yet.
    pub diff: FileDiff,
    pub texts: [Cow<'a, str>; 2],
    pub context: usize,
}

/// A job for the grammars. Its answer is JSON, of the type that the variant names.
#[derive(Serialize, Deserialize)]
pub enum Request<'a> {
    /// Gives a [`FileComparison`].
    Diff(DiffRequest<'a>),
    /// Gives a [`FileMutants`](super::mutation::FileMutants).
    Mutants(MutationRequest<'a>),
    /// Gives a [`TestCode`](super::test_code::TestCode).
    TestCode(TestCodeRequest<'a>),
}

impl Request<'_> {
    fn answer(&self, to: &mut impl Write) -> io::Result<()> {
        match self {
            Self::TestCode(job) => send(to, &job.answer()),
            Self::Diff(job) => send(to, &FileComparison::by_structure(job)),
            Self::Mutants(job) => send(to, &job.answer()),
        }
    }

    fn longest_text(&self) -> usize {
        match self {
            Self::TestCode(job) => job.text.len(),
            Self::Diff(job) => job.texts[0].len().max(job.texts[1].len()),
            Self::Mutants(job) => job.texts[0].len().max(job.texts[1].len()),
        }
    }
}

struct Worker {
    process: Child,
    socket: BufReader<UnixStream>,
}

/// `None` if the parser gave up or died.
pub fn run<T: DeserializeOwned>(job: &Request<'_>) -> Option<T> {
    // Unit tests have no binary to start.
    if cfg!(any(test, fuzzing)) {
        let mut answer = Vec::new();
        job.answer(&mut answer).ok()?;
        return receive(&mut &answer[..]).ok()?;
    }
    let kept = IDLE.lock().take();
    let start =
        || Worker::start().inspect_err(|error| warn!(%error, "cannot start the diff worker")).ok();
    // The idle worker may have been killed meanwhile.
    let (worker, report) = kept.and_then(|worker| worker.ask(job)).or_else(|| start()?.ask(job))?;
    if job.longest_text() <= MAX_TEXT_BYTES_FOR_REUSE {
        let _spare = IDLE.lock().replace(worker);
    }
    report
}

impl Worker {
    fn start() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let process = helper(ARGUMENT, theirs.into())?.current_dir("/").spawn()?;
        Ok(Self { process, socket: BufReader::new(ours) })
    }

    /// `None` if the worker died.
    fn ask<T: DeserializeOwned>(mut self, job: &Request<'_>) -> Option<(Self, Option<T>)> {
        let report = send(self.socket.get_mut(), job).and_then(|()| receive(&mut self.socket));
        let report = report.inspect_err(|error| warn!(%error, "the diff worker died")).ok()?;
        Some((self, report))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The entry point of the worker process.
pub fn main() -> io::Result<()> {
    for (resource, max) in [(Resource::Data, MAX_MEMORY), (Resource::Core, 0)] {
        let limit = getrlimit(resource);
        let current = Some(limit.current.map_or(max, |current| current.min(max)));
        let _ = setrlimit(resource, Rlimit { current, ..limit });
    }

    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut socket = BufReader::new(socket);
    while let Ok(job) = receive::<Request<'_>>(&mut socket) {
        job.answer(socket.get_mut())?;
    }
    Ok(())
}

fn send(socket: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

fn receive<T: DeserializeOwned>(socket: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    socket.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}
