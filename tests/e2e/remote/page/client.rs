//! Speaks to `reins serve` as the page's script does, with everything unfolded.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use serde_json::Map;
use url::{Position, Url};

use crate::support::*;

#[rustfmt::skip]
const SLOTS: [&str; 19] = [
    "heading", "start", "sessions", "warnings", "earlier", "log main", "draft main", "live main", "next", "plan",
    "agents", "unlisted", "changes", "todo", "notice", "question", "ruling", "status", "bar",
];

/// The status, and all of the response. A `host` among the `headers` takes the place of the address's.
pub fn request(method: &str, address: &str, headers: &str, body: &str) -> (u16, String) {
    let url = Url::parse(address).unwrap();
    let (host, target) =
        (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..]);
    let named = if headers.contains("host:") { String::new() } else { format!("host: {host}\r\n") };
    let (mut stream, mut response) = (TcpStream::connect(host).unwrap(), String::new());
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    let length = body.len();
    write!(
        stream,
        "{method} {target} HTTP/1.0\r\n{named}{headers}content-length: {length}\r\n\r\n{body}"
    )
    .unwrap();
    let _ = stream.read_to_string(&mut response);
    (response.get(9..12).map_or(0, |status| status.parse().unwrap()), response)
}

#[track_caller]
pub fn post(link: &str, path: &str, message: &Value) -> Value {
    let (status, response) = request("POST", &format!("{link}{path}"), JSON, &message.to_string());
    assert_eq!(status, 200, "{response}");
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}

pub const JSON: &str = "content-type: application/json\r\n";

/// Sends `act` until it has an outcome.
#[track_caller]
pub fn deliver(link: &str, act: &Value) -> Value {
    let mut outcome = Value::Null;
    eventually("the act had an outcome", || {
        outcome = post(link, "act", act);
        outcome["state"] != "pending"
    });
    outcome
}

pub struct Page {
    pub link: String,
    session: Value,
    slots: BTreeMap<String, (u64, Map<String, Value>)>,
    seen: Value,
    /// What has been typed or chosen, by the field's name.
    drafts: Map<String, Value>,
}

impl Page {
    /// An empty `session` stands for the list.
    pub fn open(link: &str, session: &str) -> Self {
        let session = json!(Some(session).filter(|it| !it.is_empty()));
        Self {
            link: link.to_owned(),
            session,
            slots: BTreeMap::new(),
            seen: Value::Null,
            drafts: Map::new(),
        }
    }

    /// All elements and texts, in order.
    pub fn nodes(&self) -> Vec<&Value> {
        let rows =
            |slot: &str| self.slots.get(slot).into_iter().flat_map(|(_, rows)| rows.values());
        let (mut left, mut all) =
            (Vec::from_iter(SLOTS.into_iter().flat_map(rows).rev()), Vec::new());
        while let Some(node) = left.pop() {
            all.push(node);
            left.extend(node["children"].as_array().into_iter().flatten().rev());
            left.extend(node["attributes"]["data-slot"].as_str().into_iter().flat_map(rows).rev());
        }
        all
    }

    pub fn text(&self) -> String {
        self.nodes().into_iter().filter_map(Value::as_str).collect()
    }

    fn poll(&mut self) {
        let nested =
            self.nodes().into_iter().filter_map(|it| it["attributes"]["data-slot"].as_str());
        let version =
            |name: &str| (name.to_owned(), json!(self.slots.get(name).map_or(0, |it| it.0)));
        let wanted: Map<_, _> = SLOTS.into_iter().chain(nested).map(version).collect();
        let frame = post(&self.link, "poll", &json!({"session": self.session, "wanted": wanted}));
        for (name, update) in frame["slots"].as_object().unwrap() {
            let (version, rows) = self.slots.entry(name.clone()).or_default();
            *version = update["version"].as_u64().unwrap();
            let key = |key: &Value| key.as_str().unwrap().to_owned();
            rows.extend(
                update["rows"].as_array().unwrap().iter().map(|row| (key(&row[0]), row[1].clone())),
            );
            if let Some(keys) = update["keys"].as_array() {
                *rows = keys.iter().map(|it| (key(it), rows[&key(it)].clone())).collect();
            }
        }
        self.seen = frame["seen"].clone();
    }

    #[track_caller]
    fn until<T>(&mut self, what: &str, find: impl Fn(&Self) -> Option<T>) -> T {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        loop {
            if let Some(found) = find(self) {
                return found;
            }
            assert!(Instant::now() < deadline, "{what} never came:\n{}", self.text());
            self.poll();
        }
    }

    #[track_caller]
    pub fn expect(&mut self, part: &str) {
        self.until(&format!("{part:?}"), |page| page.text().contains(part).then_some(()))
    }

    #[track_caller]
    pub fn expect_gone(&mut self, part: &str) {
        self.until(&format!("the end of {part:?}"), |page| {
            (!page.text().contains(part)).then_some(())
        })
    }

    /// The attributes of the last element that is wanted.
    #[track_caller]
    fn find(&mut self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        self.until(what, |page| {
            Some(page.nodes().into_iter().rfind(|it| is_wanted(it))?["attributes"].clone())
        })
    }

    /// Sets the field whose label is `label`, or whose name ends in that.
    #[track_caller]
    pub fn fill(&mut self, label: &str, value: &str) {
        let is_it = |it: &Value| {
            it["attributes"]["aria-label"] == label
                || it["attributes"]["name"].as_str().is_some_and(|it| it.ends_with(label))
        };
        let name = self.find(label, is_it)["name"].as_str().unwrap().to_owned();
        self.drafts.insert(name, value.into());
    }

    /// The act that a tap on the last button with these words makes, without sending it.
    #[track_caller]
    pub fn act_of(&mut self, words: &str) -> Value {
        self.acts_of(words).pop().unwrap()
    }

    #[track_caller]
    pub fn acts_of(&mut self, words: &str) -> Vec<Value> {
        let action = |it: &Value| {
            let (attributes, children) = (&it["attributes"], &it["children"]);
            let is_it = attributes["disabled"].is_null()
                && (children[0] == words || children[1]["children"][0] == words);
            serde_json::from_str::<Value>(attributes["data-action"].as_str().filter(|_| is_it)?)
                .ok()
        };
        let actions = self.until(words, |page| {
            Some(Vec::from_iter(page.nodes().into_iter().filter_map(action)))
                .filter(|it| !it.is_empty())
        });
        let fields = std::mem::take(&mut self.drafts);
        let act = |action| {
            let id = format!("{:032x}", fastrand::u128(..));
            json!({"id": id, "session": self.session, "seen": self.seen, "age_ms": 0, "action": action, "fields": fields})
        };
        actions.into_iter().map(act).collect()
    }

    /// Returns where the page is to go.
    #[track_caller]
    pub fn tap(&mut self, words: &str) -> Value {
        let outcome = deliver(&self.link.clone(), &self.act_of(words));
        assert_eq!(outcome["state"], "done", "{outcome}");
        outcome["goes_to"].clone()
    }

    /// Returns the reason.
    #[track_caller]
    pub fn tap_in_vain(&mut self, words: &str) -> String {
        refusal(&self.link.clone(), &self.act_of(words))
    }

    #[track_caller]
    pub fn send(&mut self, text: &str) {
        self.fill("message/text", text);
        self.tap("Send");
    }

    pub fn leave(self) {
        post(&self.link, "leave", &json!({"session": self.session}));
    }
}

#[track_caller]
pub fn refusal(link: &str, act: &Value) -> String {
    let outcome = deliver(link, act);
    outcome["reason"].as_str().unwrap_or_else(|| panic!("it was not refused: {outcome}")).to_owned()
}
