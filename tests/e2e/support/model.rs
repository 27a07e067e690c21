//! A scripted model server. When it is dropped, it fails the test if a request was malformed, if a
//! request changed the prefix of its conversation, or if a scripted reply was never asked for.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, thread};

use serde_json::{Value, json};

use super::prefix::PrefixChecker;
use super::script::Script;
use super::wires::{self, Caller};
use super::{Reply, Request, say};

pub struct Model {
    pub url: String,
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

/// Sees each request's head and body first. It answers, or else may change them.
type Gateway = dyn Fn(&mut String, &mut Vec<u8>) -> Option<Reply> + Send + Sync;

#[derive(Default)]
struct State {
    gateway: Option<Arc<Gateway>>,
    script: Script,
    /// Each script serves the agents whose first message contains its key.
    agent_scripts: Vec<(String, Script)>,
    summaries: Script,
    requests: Vec<Request>,
    prefix: PrefixChecker,
    ignores_prefix: bool,
    faults: Vec<String>,
    required_key: Option<String>,
    /// The context window, in tokens of four bytes. The reply's limit counts too.
    window: Option<usize>,
    overlong_requests: usize,
    has_refused: bool,
    pages: HashMap<String, Value>,
    search_response: Option<Value>,
    searches: Vec<String>,
    is_closed: bool,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            let is_open = |_: &TcpStream| shared.lock().is_ok_and(|state| !state.is_closed);
            for stream in listener.incoming().flatten().take_while(is_open) {
                let state = shared.clone();
                thread::spawn(move || serve(stream, &state));
            }
        });
        Self { url: format!("http://{address}/v1"), address, state }
    }

    /// Sets the next replies. The last is repeated. Each must be asked for before the next `play`
    /// or the end of the test, unless it is [`Reply::optional`].
    #[track_caller]
    pub fn play(&self, replies: impl IntoIterator<Item = Reply>) {
        let (script, mut state) = (Script::new(replies), self.state());
        let old = mem::replace(&mut state.script, script);
        state.faults.extend(old.unused());
    }

    /// Like [`Self::play`], for the agents whose first message contains `brief`. "Done." follows.
    #[track_caller]
    pub fn play_for(&self, brief: &str, replies: impl IntoIterator<Item = Reply>) {
        let (script, mut state) = (Script::new(replies), self.state());
        if let Some(index) = state.agent_scripts.iter().position(|(known, _)| known == brief) {
            let (_, old) = state.agent_scripts.remove(index);
            state.faults.extend(old.unused());
        }
        state.agent_scripts.push((brief.to_owned(), script));
    }

    /// Like [`Self::play`], for summaries and side questions. "What happened." follows.
    #[track_caller]
    pub fn summarise_as(&self, replies: impl IntoIterator<Item = Reply>) {
        let (script, mut state) = (Script::new(replies), self.state());
        let old = mem::replace(&mut state.summaries, script);
        state.faults.extend(old.unused());
    }

    /// Lets the next request of each conversation change the prefix.
    pub fn expect_rewind(&self) {
        self.state().prefix = PrefixChecker::default();
    }

    /// Stops checking the prefix, for when a request of a killed process may still be on its way.
    pub fn ignore_prefix(&self) {
        self.state().ignores_prefix = true;
    }

    /// Refuses longer requests, as a model with this context window would.
    pub fn serve_at_most(&self, tokens: usize) {
        self.state().window = Some(tokens);
    }

    /// How many requests were refused as too long.
    pub fn refusals(&self) -> usize {
        self.state().overlong_requests
    }

    /// Answers a request for `path` with `page`.
    pub fn publish(&self, path: &str, page: Value) {
        self.state().pages.insert(path.to_owned(), page);
    }

    /// Answers each request for a web search, which alone does not stream, with `response`.
    pub fn answer_searches(&self, response: Value) {
        self.state().search_response = Some(response);
    }

    /// The head and body of each request for a web search.
    pub fn searches(&self) -> Vec<String> {
        self.state().searches.clone()
    }

    pub fn put_behind(
        &self,
        gateway: impl Fn(&mut String, &mut Vec<u8>) -> Option<Reply> + Send + Sync + 'static,
    ) {
        self.state().gateway = Some(Arc::new(gateway));
    }

    pub fn require_key(&self, key: &str) {
        self.state().required_key = Some(key.to_owned());
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    /// The requests of the agents whose first message contains `brief`.
    pub fn requests_of(&self, brief: &str) -> Vec<Request> {
        self.state().requests.iter().filter(|it| it.opens_with(brief)).cloned().collect()
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        let last = self.state().requests.last().cloned();
        last.expect("no request was made")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let state = mem::replace(&mut *self.state(), State { is_closed: true, ..State::default() });
        // Wakes the listener, so that it ends and frees its port.
        let _ = TcpStream::connect(self.address);
        let mut faults = state.faults;
        if thread::panicking() {
            // A fault here is often why the test failed.
            faults.iter().for_each(|fault| eprintln!("{fault}"));
            return;
        }
        let agent_scripts = state.agent_scripts.iter().map(|(_, script)| script);
        let scripts = agent_scripts.chain([&state.script, &state.summaries]);
        faults.extend(scripts.filter_map(Script::unused));
        faults.extend(self.state.is_poisoned().then(|| "the scripted model panicked".to_owned()));
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let mut head = String::new();
    while reader.read_line(&mut head)? > 2 {}
    // A client that was killed may leave half a head, which is no fault of its request.
    if !head.ends_with("\r\n\r\n") {
        return Ok(());
    }
    let length = head
        .lines()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;

    let gateway = state.lock().unwrap().gateway.clone();
    if let Some(reply) = gateway.and_then(|gateway| gateway(&mut head, &mut body)) {
        return reply.send(&mut stream, None, 0);
    }
    let caller = Caller::of(&head);
    let mut state = state.lock().unwrap();
    let reply = state.route(caller.as_ref(), head, &body);
    let serial = state.requests.len();
    drop(state);
    reply.send(&mut stream, caller, serial)
}

fn is_unstreamed(head: &str, body: &[u8]) -> bool {
    let sent = serde_json::from_slice::<Value>(body);
    !head.contains(":streamGenerateContent") && sent.is_ok_and(|sent| sent["stream"] != true)
}

fn error(status: u16, error: Value) -> Reply {
    Reply::plain(status, "", &json!({"error": error}).to_string())
}

impl State {
    fn route(&mut self, caller: Option<&Caller>, head: String, body: &[u8]) -> Reply {
        let path = head.split([' ', '?']).nth(1).unwrap_or_default();
        let lacks_key = |key: &String| !head.contains(&format!("Bearer {key}\r"));
        if self.required_key.as_ref().is_some_and(lacks_key) {
            error(401, json!({"message": "Incorrect API key"}))
        } else if let Some(page) = self.pages.get(path) {
            Reply::plain(200, "", &page.to_string())
        } else if head.starts_with("GET /v1/models ") {
            Reply::plain(200, "", r#"{"data": [{"id": "tiny"}, {"id": "org/coder"}]}"#)
        } else if let Some(response) =
            self.search_response.as_ref().filter(|_| is_unstreamed(&head, body))
        {
            self.searches.push(head + &String::from_utf8_lossy(body));
            Reply::plain(200, "", &response.to_string())
        } else if let Some(caller) = caller {
            self.answer(caller, head, body).unwrap_or_else(|reason| {
                self.faults.push(format!("a real {} server would refuse: {reason}", caller.wire));
                error(400, json!({"message": reason}))
            })
        } else {
            Reply::plain(404, "", "no such route")
        }
    }

    fn answer(&mut self, caller: &Caller, head: String, bytes: &[u8]) -> Result<Reply, String> {
        let sent: Value = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        if caller.is_vendor {
            let request = Request { body: wires::vendors::read(caller.wire, &sent), head, sent };
            let reply = self.next_reply(&request).for_request(&request);
            self.requests.push(request);
            return Ok(reply);
        }
        let request = Request { body: wires::validate(caller, &head, &sent)?, head, sent };
        let tokens = bytes.len() / 4 + request.sent["max_tokens"].as_u64().unwrap_or(500) as usize;
        if self.window.is_some_and(|window| tokens > window) {
            self.overlong_requests += 1;
            return Ok(error(400, json!({"code": "context_length_exceeded"})));
        }
        let reasons = caller.wire == "responses" && !request.model().starts_with("gpt-4");
        if reasons && request.sent["include"][0].is_null() && !self.has_refused {
            self.faults.push("the request does not ask for its reasoning back".to_owned());
        }
        if !self.ignores_prefix
            && let Err(change) = self.prefix.check(caller, &request)
        {
            self.faults
                .push(format!("request {} breaks the prefix: {change}", self.requests.len()));
        }
        let reply = self.next_reply(&request).for_request(&request);
        self.has_refused |= reply.is_refusal();
        self.prefix.record(caller, &request, reply.is_refusal());
        self.requests.push(request);
        Ok(reply)
    }

    fn next_reply(&mut self, request: &Request) -> Reply {
        if request.wants_summary() {
            return self.summaries.take().unwrap_or_else(|| say("What happened."));
        }
        let reply = match self.agent_scripts.iter_mut().find(|it| request.opens_with(&it.0)) {
            Some((_, script)) => script.take(),
            None => self.script.take_or_repeat_last(),
        };
        reply.unwrap_or_else(|| say("Done."))
    }
}
