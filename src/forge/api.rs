//! Requests through `gh api` or `glab api`, which take the same flags.

use serde::de::DeserializeOwned;

use super::runner::{Output, Runner};
use crate::protocol::{Layer, Problem};
use crate::sandbox::Exit;

const PAGE_ITEMS: usize = 100;
pub const MAX_PAGES: usize = 30;
/// `gh` exits with this if it has no login at all.
const NO_LOGIN: Exit = Exit::Code(4);

pub struct Api {
    runner: Runner,
    program: &'static str,
    host: String,
}

struct Response {
    /// `None` if the server was not reached.
    status: Option<u16>,
    body: String,
    output: Output,
}

impl Api {
    pub fn new(runner: Runner, program: &'static str, host: String) -> Self {
        Self { runner, program, host }
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Problem> {
        self.parse(&self.text(path, &[]).await?)
    }

    /// `None` if the server has no such thing, or does not show it to this user.
    pub async fn look_up<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Problem> {
        match self.send(path, &[]).await? {
            Response { status: Some(403 | 404), .. } => Ok(None),
            response => self.parse(&self.body_of(response)?).map(Some),
        }
    }

    /// All pages of a list. `items` takes them out of a page.
    pub async fn list<Page: DeserializeOwned, T>(
        &self,
        path: &str,
        items: impl Fn(Page) -> Vec<T>,
    ) -> Result<Vec<T>, Problem> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let page = format!("{path}?per_page={PAGE_ITEMS}&page={page}");
            let found = items(self.get(&page).await?);
            let is_last = found.len() < PAGE_ITEMS;
            all.extend(found);
            if is_last {
                break;
            }
        }
        Ok(all)
    }

    pub async fn text(&self, path: &str, flags: &[&str]) -> Result<String, Problem> {
        self.body_of(self.send(path, flags).await?)
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        fields: &[(&str, &str)],
    ) -> Result<T, Problem> {
        let fields = Vec::from_iter(
            fields.iter().map(|(name, value)| format!("--raw-field={name}={value}")),
        );
        self.parse(&self.text(path, &Vec::from_iter(fields.iter().map(String::as_str))).await?)
    }

    /// Runs another of the program's commands, and returns what it prints.
    pub async fn command(&self, arguments: &[&str], input: &str) -> Result<String, Problem> {
        let output = self.runner.run(&[&[self.program], arguments].concat(), input).await?;
        if output.is_ok() {
            return Ok(output.text());
        }
        // Only a request of our own shows a status, which tells a login's fault from any other.
        let status = self.send("user", &[]).await?.status;
        Err(self.failure(status, &output))
    }

    async fn send(&self, path: &str, flags: &[&str]) -> Result<Response, Problem> {
        let start = [self.program, "api", "--hostname", &self.host, "--include", path];
        let output = self.runner.run(&[&start, flags].concat(), "").await?;
        let text = output.text();
        let (head, body) = text.split_once("\n\r\n").unwrap_or((&text, ""));
        let status = head.split_whitespace().nth(1).and_then(|code| code.parse().ok());
        Ok(Response { status, body: body.to_owned(), output })
    }

    fn body_of(&self, Response { status, body, output }: Response) -> Result<String, Problem> {
        if output.is_ok() { Ok(body) } else { Err(self.failure(status, &output)) }
    }

    fn parse<T: DeserializeOwned>(&self, body: &str) -> Result<T, Problem> {
        serde_json::from_str(body).map_err(|error| {
            let message = format!("the answer of {} cannot be read: {error}", self.host);
            Problem::new(Layer::Protocol, message, format!("Update {}.", self.program))
        })
    }

    fn failure(&self, status: Option<u16>, output: &Output) -> Problem {
        let Self { program, host, .. } = self;
        let said = format!("{program} failed: {}", output.error);
        if status == Some(401) || output.exit == NO_LOGIN {
            let message = format!("{program} has no valid login for {host}");
            let hint = format!("Run `{program} auth login --hostname {host}`, and try again.");
            Problem::new(Layer::Auth, message, hint)
        } else if status.is_none_or(|status| status >= 500) {
            Problem::new(Layer::Network, said, "Check your connection, and try again.")
        } else {
            let hint = format!("`{program} auth status` shows what your login may do.");
            Problem::new(Layer::Command, said, hint)
        }
    }
}
