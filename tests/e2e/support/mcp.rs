//! An MCP server that runs inside the test. A line of bash connects a program's stdio to it.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::{Value, json, mcp_offers, picture};

const TOOLS_PER_PAGE: usize = 3;

#[derive(Clone, Default)]
pub struct Mock {
    port: u16,
    tools: Arc<Mutex<Vec<Value>>>,
    /// Set for a server that also has resources and prompts.
    instructions: Arc<Mutex<Option<String>>>,
    heard: Arc<Mutex<Vec<Value>>>,
    /// The server sends no answer while a test holds this lock.
    pub silence: Arc<Mutex<()>>,
}

pub fn tool(name: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    json!({"name": name, "description": format!("The {name} tool."), "inputSchema": schema, "annotations": {"readOnlyHint": name == "echo" || name == "give"}})
}

impl Mock {
    pub fn with_sample_tools() -> Self {
        Self::with(["echo", "store", "picture", "flood", "fail", "hang", "crash", "grow"].map(tool))
    }

    /// `give` returns its arguments as its result. The others ask for the input that their arguments
    /// describe, each in one of the protocol's ways, and return the answer.
    pub fn in_full(instructions: &str) -> Self {
        let mock = Self::with(["give", "ask", "ask_by_result", "ask_by_error"].map(tool));
        *mock.instructions.lock().unwrap() = Some(instructions.into());
        mock
    }

    pub fn with(tools: impl IntoIterator<Item = Value>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            port: listener.local_addr().unwrap().port(),
            tools: Mutex::new(Vec::from_iter(tools)).into(),
            ..Self::default()
        };
        let shared = mock.clone();
        thread::spawn(move || {
            for (stream, mock) in listener.incoming().flatten().zip(std::iter::repeat(shared)) {
                thread::spawn(move || mock.serve(&stream));
            }
        });
        mock
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The command that starts the server for Reins. It runs the bash code `first`, then connects.
    pub fn command(&self, first: &str) -> Value {
        json!([
            "bash",
            "-c",
            format!(
                "{first}\nexec 3<>/dev/tcp/127.0.0.1/{} 4<&0; cat <&4 >&3 & cat <&3",
                self.port
            )
        ])
    }

    pub fn setting(&self, name: &str) -> String {
        format!("mcp.{name}.command = {}\n", self.command(""))
    }

    /// The parameters of each message with this method that the server has received.
    pub fn heard(&self, method: &str) -> Vec<Value> {
        self.heard
            .lock()
            .unwrap()
            .iter()
            .filter(|it| it["method"] == method)
            .map(|it| it["params"].clone())
            .collect()
    }

    fn serve(&self, mut stream: &TcpStream) {
        // An answer is many small writes, and each would wait for the acknowledgement of the last.
        stream.set_nodelay(true).unwrap();
        for line in BufReader::new(stream).lines().map_while(Result::ok) {
            drop(self.silence.lock());
            let answer = self.answer(&line);
            match self.heard.lock().unwrap().last().unwrap()["params"]["name"].as_str() {
                Some("crash") => return,
                Some("grow") => {
                    _ = writeln!(
                        stream,
                        "{}",
                        json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
                    )
                }
                _ => {}
            }
            answer.inspect(|answer| _ = writeln!(stream, "{answer}"));
        }
    }

    pub fn over_http(&self, head: &str, body: &str) -> (String, String) {
        match head.starts_with("POST").then(|| self.answer(body)) {
            Some(Some(answer)) => {
                ("200 OK\r\ncontent-type: application/json".into(), answer.to_string())
            }
            Some(None) => ("202 Accepted".into(), String::new()),
            None => ("405 Method Not Allowed".into(), String::new()),
        }
    }

    fn answer(&self, line: &str) -> Option<Value> {
        let message: Value = serde_json::from_str(line).unwrap();
        self.heard.lock().unwrap().push(message.clone());
        let (asked, mut tools) = (&message["params"], self.tools.lock().unwrap());
        let words = |text: &str| json!({"content": [{"type": "text", "text": text}]});
        let respond = |id: &Value, outcome: Result<Value, Value>| {
            Some(match outcome {
                Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
                Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
            })
        };
        let Some(method) = message["method"].as_str() else {
            // Our request for input had the id of its call.
            return respond(&message["id"], Ok(words(&message["result"].to_string())));
        };
        if let Some(outcome) = mcp_offers::answer(method, asked) {
            return respond(&message["id"], outcome);
        }
        let result = match (method, asked["name"].as_str().unwrap_or_default()) {
            ("initialize", _) if let Some(instructions) = &*self.instructions.lock().unwrap() => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "resources": {}, "prompts": {}}, "serverInfo": {"name": "mock", "version": "1"}, "instructions": instructions})
            }
            ("initialize", _) => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {"listChanged": true}}, "serverInfo": {"name": "mock", "version": "1"}})
            }
            ("tools/list", _) => {
                let start = asked["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
                let next = (start + TOOLS_PER_PAGE < tools.len())
                    .then(|| (start + TOOLS_PER_PAGE).to_string());
                json!({"tools": tools[start..tools.len().min(start + TOOLS_PER_PAGE)], "nextCursor": next})
            }
            ("tools/call", "give") => asked["arguments"].clone(),
            ("tools/call", "ask") => {
                return Some(
                    json!({"jsonrpc": "2.0", "id": message["id"], "method": "elicitation/create", "params": asked["arguments"]}),
                );
            }
            ("tools/call", "ask_by_result") if asked["inputResponses"].is_null() => {
                json!({"resultType": "input_required", "inputRequests": {"one": {"method": "elicitation/create", "params": asked["arguments"]}}})
            }
            ("tools/call", "ask_by_result") => words(&asked["inputResponses"]["one"].to_string()),
            ("tools/call", "ask_by_error")
                if self.heard(method).iter().filter(|it| it["name"] == asked["name"]).count()
                    == 1 =>
            {
                let data = json!({"elicitations": [asked["arguments"]]});
                return respond(
                    &message["id"],
                    Err(json!({"code": -32042, "message": "sign in first", "data": data})),
                );
            }
            ("tools/call", "hang") => return None,
            ("tools/call", "flood") => words(&"\x1b[31ma line\n".repeat(100_000)),
            ("tools/call", "fail") => {
                json!({"content": [{"type": "text", "text": "no such page"}], "isError": true})
            }
            ("tools/call", "picture") => {
                let data = BASE64_STANDARD.encode(picture(8, 6, image::ImageFormat::Png));
                json!({"content": [{"type": "image", "mimeType": "image/png", "data": data}]})
            }
            ("tools/call", name) => {
                tools.extend((name == "grow").then(|| tool("sprout")));
                words(&format!("{name} got {}", asked["arguments"]))
            }
            _ => return None,
        };
        respond(&message["id"], Ok(result))
    }
}
