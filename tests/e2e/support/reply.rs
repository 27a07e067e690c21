//! The replies that a test scripts for the model.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};

use super::wires::{self, Caller};
use super::{Request, WAIT_TIMEOUT};

#[derive(Clone, Default)]
pub struct Reply {
    deltas: Vec<Value>,
    finish: &'static str,
    /// The status, headers and body of a response that is not a stream.
    plain: Option<(u16, &'static str, String)>,
    /// More headers of a stream.
    headers: &'static str,
    /// The share of the content that is sent before the connection drops.
    cut: Option<f64>,
    latch: Option<Latch>,
    before: Option<Arc<dyn Fn() + Send + Sync>>,
    chooser: Option<Arc<Chooser>>,
    is_optional: bool,
    /// Sent again and again after the content, in place of the end.
    keep_alive: Option<&'static str>,
}

type Chooser = dyn Fn(&Request) -> Reply + Send + Sync;

/// Pauses a reply between its content and its end, until the test opens the latch.
#[derive(Clone, Default)]
pub struct Latch(Arc<(Mutex<bool>, Condvar)>);

impl Latch {
    pub fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    pub fn wait(&self) {
        drop(self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), WAIT_TIMEOUT, |open| !*open));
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

/// On Chat Completions, every reply has the same call ids, as with llama.cpp.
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

    /// An unstreamed reply that reports this many input tokens.
    pub fn counting(tokens: u64) -> Self {
        let usage = json!({"prompt_tokens": tokens, "completion_tokens": 1});
        let whole = json!({"choices": [{"message": {"content": "Counted."}}], "usage": usage});
        Self::plain(200, "", &whole.to_string())
    }

    pub fn starting_with(mut self, delta: Value) -> Self {
        self.deltas.insert(0, delta);
        self
    }

    pub fn with_headers(self, headers: &'static str) -> Self {
        Self { headers, ..self }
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

    /// Never ends, but sends `line` until Reins hangs up.
    pub fn kept_alive_by(self, line: &'static str) -> Self {
        Self { keep_alive: Some(line), ..self }
    }

    /// A reply that `chooser` makes from the request.
    pub fn chosen_by(chooser: impl Fn(&Request) -> Self + Send + Sync + 'static) -> Self {
        Self { chooser: Some(Arc::new(chooser)), ..Self::default() }
    }

    pub fn held_by(self, latch: &Latch) -> Self {
        Self { latch: Some(latch.clone()), ..self }
    }

    /// Runs `event` when the request has arrived, before the reply is sent.
    pub fn after(self, event: impl Fn() + Send + Sync + 'static) -> Self {
        Self { before: Some(Arc::new(event)), ..self }
    }

    /// Lets the test pass even if no request asks for this reply.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    pub(super) fn is_optional(&self) -> bool {
        self.is_optional
    }

    pub(super) fn is_refusal(&self) -> bool {
        matches!(self.plain, Some((400, ..)))
    }

    pub(super) fn for_request(self, request: &Request) -> Self {
        self.chooser.clone().map_or(self, |choose| choose(request))
    }

    /// The start of the reply's content, to name it in a failure.
    pub(super) fn describe(&self) -> String {
        let pieces = self.deltas.iter().flat_map(|delta| {
            let function = &delta["tool_calls"][0]["function"];
            [&delta["content"], &function["name"], &function["arguments"]].map(wires::text)
        });
        let status = self.plain.as_ref().map(|(status, ..)| format!("HTTP {status}"));
        status.unwrap_or_else(|| pieces.flat_map(str::chars).take(60).collect())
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
        let mut events = wires::stream(&caller, serial, &self.deltas, self.finish);
        if caller.is_vendor {
            events = wires::vendors::complete(caller.wire, events);
        }
        let encode = |event: &Value| match event["type"].as_str().filter(|_| caller.is_vendor) {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let [words, end] = events.map(|events| events.iter().map(encode).collect::<String>());
        let words = &words.as_bytes()[..(words.len() as f64 * self.cut.unwrap_or(1.0)) as usize];
        let head = format!("HTTP/1.1 200 OK\r\n{}connection: close\r\n\r\n", self.headers);
        stream.write_all(&[head.as_bytes(), words].concat())?;
        self.latch.iter().for_each(Latch::wait);
        for line in self.keep_alive.iter().cycle() {
            write!(stream, "{line}\n\n")?;
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        let end = end + if caller.wire == "chat" { "data: [DONE]\n\n" } else { "" };
        stream.write_all(if self.cut.is_some() { b"" } else { end.as_bytes() })
    }
}
