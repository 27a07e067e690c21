//! A scripted model server. It refuses what strict real servers refuse, so every test
//! also checks that the history stays valid and only grows at its end.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::PATIENCE;
use super::wires::{self, Caller};

#[derive(Clone, Default)]
pub struct Reply {
    deltas: Vec<Value>,
    finish: &'static str,
    /// In place of a stream: the status line's code, headers and body.
    plain: Option<(u16, &'static str, String)>,
    /// The share of its words that is sent before the connection drops.
    cut: Option<f64>,
    gate: Option<Gate>,
    before: Option<Arc<dyn Fn() + Send + Sync>>,
    chooser: Option<Arc<Chooser>>,
}

type Chooser = dyn Fn(&Request) -> Reply + Send + Sync;

/// Holds a reply back, after its words and before its end.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    fn pass(&self) {
        drop(self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), PATIENCE, |open| !*open));
    }
}

fn pieces(text: &str) -> Vec<String> {
    let size = 7.max(text.len() / 500);
    text.chars().collect::<Vec<_>>().chunks(size).map(String::from_iter).collect()
}

pub fn say(text: &str) -> Reply {
    let deltas = pieces(text).into_iter().map(|piece| json!({"content": piece})).collect();
    Reply { deltas, finish: "stop", ..Reply::default() }
}

/// Arguments that are a JSON string are sent as they are, valid or not.
pub fn call(name: &str, arguments: Value) -> Reply {
    calls(&[(name, arguments)])
}

/// Like llama.cpp, it gives the same ids in every reply.
pub fn calls(calls: &[(&str, Value)]) -> Reply {
    let mut deltas = Vec::new();
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        deltas.push(
            json!({"index": index, "id": format!("call_{index}"), "function": {"name": name}}),
        );
        deltas.extend(
            pieces(&arguments)
                .iter()
                .map(|p| json!({"index": index, "function": {"arguments": p}})),
        );
    }
    let deltas = deltas.into_iter().map(|delta| json!({"tool_calls": [delta]})).collect();
    Reply { deltas, finish: "tool_calls", ..Reply::default() }
}

impl Reply {
    pub fn plain(status: u16, headers: &'static str, body: &str) -> Self {
        Self { plain: Some((status, headers, body.to_owned())), ..Self::default() }
    }

    /// Words that come whole, with this count of the request's tokens.
    pub fn counting(tokens: u64) -> Self {
        let usage = json!({"prompt_tokens": tokens, "completion_tokens": 1});
        let whole = json!({"choices": [{"message": {"content": "Counted."}}], "usage": usage});
        Self::plain(200, "", &whole.to_string())
    }

    pub fn starting_with(mut self, delta: Value) -> Self {
        self.deltas.insert(0, delta);
        self
    }

    pub fn finishing(self, finish: &'static str) -> Self {
        Self { finish, ..self }
    }

    /// Drops the connection where the finish reason would come.
    pub fn cut(self) -> Self {
        self.cut_inside(1.0)
    }

    pub fn cut_inside(self, share: f64) -> Self {
        Self { cut: Some(share), ..self }
    }

    /// Stands for the reply that `chooser` gives once it has seen the request.
    pub fn chosen_by(chooser: impl Fn(&Request) -> Self + Send + Sync + 'static) -> Self {
        Self { chooser: Some(Arc::new(chooser)), ..Self::default() }
    }

    pub fn held_by(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Something that happens in the world while the model thinks.
    pub fn after(self, event: impl Fn() + Send + Sync + 'static) -> Self {
        Self { before: Some(Arc::new(event)), ..self }
    }

    pub fn send(
        &self,
        stream: &mut impl Write,
        caller: Option<Caller>,
        serial: usize,
    ) -> io::Result<()> {
        self.before.iter().for_each(|event| event());
        if let Some((status, headers, body)) = &self.plain {
            let length = body.len();
            return write!(
                stream,
                "HTTP/1.1 {status} X\r\n{headers}connection: close\r\ncontent-length: {length}\r\n\r\n{body}"
            );
        }
        let caller = caller.unwrap();
        let events = wires::stream(&caller, serial, &self.deltas, self.finish);
        let [words, end] = events.map(|events| {
            events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>()
        });
        let words = &words.as_bytes()[..(words.len() as f64 * self.cut.unwrap_or(1.0)) as usize];
        stream.write_all(&[b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n", words].concat())?;
        self.gate.iter().for_each(Gate::pass);
        let end = end + if caller.wire == "chat" { "data: [DONE]\n\n" } else { "" };
        stream.write_all(if self.cut.is_some() { b"" } else { end.as_bytes() })
    }
}

#[derive(Clone)]
pub struct Request {
    pub head: String,
    /// As Chat Completions, whatever the wire.
    pub body: Value,
    pub sent: Value,
}

impl Request {
    pub fn wants_summary(&self) -> bool {
        let places =
            ["/tool_choice", "/tool_choice/type", "/toolConfig/functionCallingConfig/mode"];
        places
            .iter()
            .filter_map(|place| self.sent.pointer(place)?.as_str())
            .any(|choice| choice.eq_ignore_ascii_case("none"))
    }

    fn is_of(&self, sign: &str) -> bool {
        self.messages()
            .get(1)
            .is_some_and(|first| first["content"].as_str().is_some_and(|text| text.contains(sign)))
    }

    pub fn tools(&self) -> Vec<&str> {
        self.body["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }

    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    pub fn texts(&self, role: &str) -> Vec<String> {
        let messages = self.messages().iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
    }

    pub fn last(&self, role: &str) -> String {
        self.texts(role).pop().unwrap()
    }
}

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    /// Each for the agents whose first message holds its sign.
    parts: Vec<(String, VecDeque<Reply>)>,
    requests: Vec<Request>,
    faults: Vec<String>,
    key: Option<String>,
    has_refused: bool,
    /// In tokens of four bytes, with the reply's limit.
    window: Option<usize>,
    refusals: usize,
    rewound_at: usize,
    summaries: VecDeque<Reply>,
    pages: HashMap<String, Value>,
    is_closed: bool,
}

pub struct Model {
    pub url: String,
    address: SocketAddr,
    state: Arc<Mutex<State>>,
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

    /// The next replies, in order. The last is repeated.
    pub fn play(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state.lock().unwrap().script = replies.into_iter().collect();
    }

    /// The same for one sub-agent, which is told by a `sign` in its brief. "Done." follows them.
    pub fn play_for(&self, sign: &str, replies: impl IntoIterator<Item = Reply>) {
        let parts = &mut self.state.lock().unwrap().parts;
        parts.retain(|(known, _)| known != sign);
        parts.push((sign.to_owned(), replies.into_iter().collect()));
    }

    pub fn requests_of(&self, sign: &str) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.is_of(sign)).collect()
    }

    /// No later request need go on from the last: one of a killed process may still be on its way.
    pub fn excuse_rewinds(&self) {
        self.state.lock().unwrap().rewound_at = usize::MAX;
    }

    /// The next request need not go on from the last.
    pub fn expect_rewind(&self) {
        let mut state = self.state.lock().unwrap();
        state.rewound_at = state.requests.len();
    }

    pub fn serve_at_most(&self, tokens: usize) {
        self.state.lock().unwrap().window = Some(tokens);
    }

    /// How many requests were too long.
    pub fn refusals(&self) -> usize {
        self.state.lock().unwrap().refusals
    }

    /// The next summaries. They are no part of the script.
    pub fn summarise_as(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state.lock().unwrap().summaries = replies.into_iter().collect();
    }

    /// What a `GET` of this path gives.
    pub fn publish(&self, path: &str, page: Value) {
        self.state.lock().unwrap().pages.insert(path.to_owned(), page);
    }

    pub fn require_key(&self, key: &str) {
        self.state.lock().unwrap().key = Some(key.to_owned());
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn last(&self) -> Request {
        self.requests().pop().expect("no request was made")
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.state.lock().unwrap().is_closed = true;
            // Wakes the listener, so that a thousand projects leave no thousand ports.
            let _ = TcpStream::connect(self.address);
            assert_eq!(self.state.lock().unwrap().faults, [""; 0], "a real server would object");
        }
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let mut head = String::new();
    while reader.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;

    let mut state = state.lock().unwrap();
    // Signed reasoning is tied to its prefix, and making room changes that.
    let has_made_room = ["[Cleared to make room", "was summarised"]
        .iter()
        .any(|sign| state.window.is_some() && String::from_utf8_lossy(&body).contains(sign));
    let caller = Caller::of(&head, state.has_refused || has_made_room);
    let reply = if state.key.as_ref().is_some_and(|key| !head.contains(&format!("Bearer {key}\r")))
    {
        Reply::plain(401, "", r#"{"error": {"message": "Incorrect API key"}}"#)
    } else if let Some(page) = head.split([' ', '?']).nth(1).and_then(|path| state.pages.get(path))
    {
        Reply::plain(200, "", &page.to_string())
    } else if head.starts_with("GET /v1/models ") {
        Reply::plain(200, "", r#"{"data": [{"id": "tiny"}, {"id": "org/coder"}]}"#)
    } else if let Some(caller) = &caller {
        let sent: Value = serde_json::from_slice(&body)?;
        if state.window.is_some_and(|window| {
            body.len() / 4 + sent["max_tokens"].as_u64().unwrap_or(500) as usize > window
        }) {
            state.refusals += 1;
            return Reply::plain(400, "", r#"{"error": {"code": "context_length_exceeded"}}"#)
                .send(&mut stream, None, 0);
        }
        let body = wires::as_chat(caller, &head, &sent).unwrap_or_else(|fault| {
            state.faults.push(fault);
            json!({"messages": []})
        });
        let request = Request { head, body, sent };
        let on_same_wire =
            |earlier: &&Request| earlier.head.lines().next() == request.head.lines().next();
        let part = state.parts.iter().position(|(sign, _)| request.is_of(sign));
        let previous = state
            .requests
            .iter()
            .skip(state.rewound_at)
            .rfind(|earlier| part.is_none_or(|at| earlier.is_of(&state.parts[at].0)));
        let fault = objection(&request, previous.filter(on_same_wire), caller.excused);
        state.faults.extend(fault);
        let wants_summary = request.wants_summary();
        state.requests.push(request);
        let next = if wants_summary {
            state.summaries.pop_front().or(Some(say("What happened.")))
        } else if let Some(at) = part {
            state.parts[at].1.pop_front()
        } else if state.script.len() > 1 {
            state.script.pop_front()
        } else {
            state.script.front().cloned()
        };
        let next = next.unwrap_or_else(|| say("Done."));
        next.chooser.clone().map_or(next, |choose| choose(state.requests.last().unwrap()))
    } else {
        Reply::plain(404, "", "no such route")
    };
    state.has_refused |= matches!(reply.plain, Some((400, ..)));
    let serial = state.requests.len();
    drop(state);
    reply.send(&mut stream, caller, serial)
}

fn objection(request: &Request, previous: Option<&Request>, excused: bool) -> Option<String> {
    let messages = request.messages();
    let (mut open, mut ids) = (Vec::new(), HashSet::new());
    for pair in messages.windows(2) {
        let (earlier, message) = (pair[0]["role"].as_str()?, &pair[1]);
        let calls = message["tool_calls"].as_array().cloned().unwrap_or_default();
        match (earlier, message["role"].as_str()?) {
            (_, "tool") if open.first() == Some(&message["tool_call_id"]) => drop(open.remove(0)),
            (_, "tool") => return Some(format!("a result without its call: {message}")),
            _ if !open.is_empty() => return Some(format!("calls without results: {open:?}")),
            ("user", "user") | (_, "system") => {
                return Some(format!("after {earlier}: {message}"));
            }
            _ if message["content"] == "" && calls.is_empty() => {
                return Some("an empty message".into());
            }
            _ => {}
        }
        for call in calls {
            let arguments = serde_json::from_str::<Value>(call["function"]["arguments"].as_str()?);
            if !arguments.is_ok_and(|json| json.is_object()) || !ids.insert(call["id"].to_string())
            {
                return Some(format!("broken arguments or a repeated id: {call}"));
            }
            if request.head.contains("/chat/") && call["id"].as_str()?.len() > 40 {
                return Some(format!("too long an id: {call}"));
            }
            open.push(call["id"].clone());
        }
    }
    // A second message from the user joins an unanswered one, so the last may grow.
    let continued = previous
        .filter(|previous| messages.len() > 2 && previous.messages().get(1) == messages.get(1));
    let rewritten = continued.is_some_and(|previous| {
        let sent = previous.messages().split_last().unwrap().1;
        let is_kept = |(now, then): (&Value, &Value)| {
            let content = now["content"].as_str().unwrap_or_default();
            let without_image =
                content.replace("\n\n[That image is left out, so you cannot see it.]", "");
            // A refusal, or making room, changes the reasoning that a reply carries.
            let is_resealed = excused
                && now["role"] == "assistant"
                && now["tool_calls"][0]["id"] == then["tool_calls"][0]["id"];
            now == then
                || content == "[Cleared to make room.]"
                || then["content"] == without_image && (is_resealed || content != without_image)
        };
        let is_summary =
            messages[1]["content"].as_str().is_some_and(|text| text.contains("was summarised"));
        let is_prefix = messages.len() >= sent.len() && messages.iter().zip(sent).all(is_kept);
        previous.body["tools"] != request.body["tools"] || !is_prefix && !is_summary
    });
    (rewritten || !open.is_empty())
        .then(|| "the prefix changed, or the last calls have no results".into())
}
