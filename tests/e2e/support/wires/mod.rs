//! The scripted server's other three wires. A request is held to its own API's rules and then
//! turned into Chat Completions, so that one set of tests and objections serves all four.

mod requests;
mod streams;

pub use requests::as_chat;
pub use streams::stream;

pub const WIRES: [&str; 4] = ["chat", "responses", "anthropic", "gemini"];

/// Who is asking, and on which wire.
pub struct Caller {
    pub wire: &'static str,
    pub key: String,
    /// It has been told that its reasoning is no good, and may leave that out.
    pub excused: bool,
}

impl Caller {
    pub fn of(head: &str, excused: bool) -> Option<Self> {
        let routes = [
            ("/v1/chat/completions", "authorization: Bearer "),
            ("/v1/responses", "authorization: Bearer "),
            ("/v1/messages", "x-api-key: "),
            (":streamGenerateContent", "x-goog-api-key: "),
        ];
        let path = head.strip_prefix("POST ")?.split([' ', '?']).next()?;
        let (wire, (_, header)) = WIRES.into_iter().zip(routes).find(|(_, (route, _))| {
            path == *route
                || route.starts_with(':')
                    && path.starts_with("/v1/models/")
                    && path.ends_with(route)
        })?;
        let key = head.lines().find_map(|line| line.strip_prefix(header)).unwrap_or_default();
        Some(Self { wire, key: key.to_owned(), excused })
    }

    /// Starts the id of each call that it is sent.
    fn mark(&self) -> String {
        format!("{}-{}-", self.wire, self.key)
    }

    /// The signature of the reply whose first call has this id.
    fn seal(&self, id: &str) -> String {
        format!("sealed for {}: {id}", self.mark())
    }
}
