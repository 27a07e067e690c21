//! Puts a server's requests for input to the user: a form field by field, or an address to visit.
//!
//! Nothing is sent before the user has seen all of it, and no address is ever opened for them.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction, JsonObject};
use serde_json::Value;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep};
use url::Url;

use super::Host;
use super::form::Field;
use crate::protocol::{AgentId, Answer, Question};
use crate::text;

const MAX_MESSAGE_BYTES: usize = 2_000;
const MAX_ADDRESS_BYTES: usize = 8_000;
const MAX_FIELDS: usize = 50;
const MAX_CHOICES: usize = 500;

/// Asks for one server, one request at a time.
pub struct Elicitor {
    server: String,
    host: Arc<dyn Host>,
    /// The agents that wait for the server. The protocol does not say whose call a request is for.
    callers: watch::Sender<Vec<AgentId>>,
    is_asking: watch::Sender<bool>,
    turn: Mutex<()>,
}

/// Why a request gets no answer.
enum Refusal {
    Declined,
    Dismissed,
    /// Reins declines it, for this reason.
    Unasked(&'static str),
}

/// Runs its function however a future ends.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Elicitor {
    pub fn new(server: &str, host: Arc<dyn Host>) -> Self {
        let (callers, is_asking, turn) = Default::default();
        Self { server: server.to_owned(), host, callers, is_asking, turn }
    }

    /// Runs a request of `agent`. Gives `None` after `limit`, in which the user's time does not count.
    pub async fn timed<T>(
        &self,
        agent: &AgentId,
        mut limit: Duration,
        request: impl Future<Output = T>,
    ) -> Option<T> {
        self.callers.send_modify(|all| all.push(agent.clone()));
        let _leave = OnDrop(|| {
            self.callers.send_modify(|all| {
                all.iter().position(|it| it == agent).map(|at| all.remove(at));
            })
        });
        let mut is_asking = self.is_asking.subscribe();
        let timer = async {
            loop {
                let _ = is_asking.wait_for(|it| !it).await;
                let since = Instant::now();
                tokio::select! {
                    () = sleep(limit) => return,
                    _ = is_asking.changed() => limit = limit.saturating_sub(since.elapsed()),
                }
            }
        };
        tokio::select! {
            biased;
            outcome = request => Some(outcome),
            () = timer => None,
        }
    }

    /// The question is withdrawn once no call waits for it any more.
    pub async fn answer(&self, request: ElicitRequestParams) -> ElicitResult {
        let caller = self.callers.borrow().last().cloned();
        let abandoned = async {
            let _ = self.callers.subscribe().wait_for(|it| caller.is_some() && it.is_empty()).await;
        };
        let asked = async {
            let _turn = self.turn.lock().await;
            self.is_asking.send_replace(true);
            let _done = OnDrop(|| _ = self.is_asking.send_replace(false));
            self.ask(caller.clone().unwrap_or_else(AgentId::main), request).await
        };
        tokio::select! {
            biased;
            () = abandoned => ElicitResult::new(ElicitationAction::Cancel),
            result = asked => result,
        }
    }

    async fn ask(&self, agent: AgentId, request: ElicitRequestParams) -> ElicitResult {
        let dialogue = |message: &str| Dialogue {
            elicitor: self,
            agent,
            message: text::clip(message.trim(), MAX_MESSAGE_BYTES),
        };
        let accepted = ElicitResult::new(ElicitationAction::Accept);
        let (outcome, subject) = match request {
            ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } => {
                let values = dialogue(&message).fill(Field::all(&requested_schema)).await;
                (values.map(|it| accepted.with_content(it.into())), message)
            }
            ElicitRequestParams::UrlElicitationParams { message, url, .. } => {
                (dialogue(&message).visit(&url).await.map(|()| accepted), message)
            }
            _ => (Err(Refusal::Unasked("its kind is unknown")), String::new()),
        };
        outcome.unwrap_or_else(|refusal| {
            if let Refusal::Unasked(why) = refusal {
                let (server, subject) = (&self.server, text::fit_whole(&subject, 200));
                self.host.tell(format!(
                    "A request of the MCP server {server} was declined, since {why}: {subject}"
                ));
            }
            ElicitResult::new(match refusal {
                Refusal::Declined | Refusal::Unasked(_) => ElicitationAction::Decline,
                Refusal::Dismissed => ElicitationAction::Cancel,
            })
        })
    }
}

/// The questions that one request comes to.
struct Dialogue<'a> {
    elicitor: &'a Elicitor,
    agent: AgentId,
    message: String,
}

enum Reply {
    Chosen(usize),
    Typed(String),
}

impl Dialogue<'_> {
    async fn visit(&self, address: &str) -> Result<(), Refusal> {
        let url = Url::parse(address).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let url = url.filter(|it| it.as_str().len() <= MAX_ADDRESS_BYTES);
        let url = url.ok_or(Refusal::Unasked("its address is no web page"))?;
        // The host is named alone, since a long address can hide it.
        let host = url.host_str().unwrap_or_default();
        let details = format!("If you trust {host}, open this in your browser:\n{url}");
        self.choose(&details, &["I have opened it"]).await.map(drop)
    }

    async fn fill(&self, fields: Vec<Field>) -> Result<JsonObject, Refusal> {
        if fields.len() > MAX_FIELDS || fields.iter().any(|it| it.choices().len() > MAX_CHOICES) {
            return Err(Refusal::Unasked("its form is too large"));
        } else if fields.is_empty() {
            return self.choose("", &["Accept"]).await.map(|_| JsonObject::new());
        }
        let mut values: Vec<_> = fields.iter().map(Field::default).collect();
        loop {
            for (index, (field, value)) in fields.iter().zip(&mut values).enumerate() {
                let place = format!("({} of {}) ", index + 1, fields.len());
                let label = if fields.len() > 1 { place + &field.label() } else { field.label() };
                *value = self.value_of(field, &label, value.take()).await?;
            }
            let given = || fields.iter().zip(&values).filter_map(|(f, v)| Some((f, v.as_ref()?)));
            let lines = given().map(|(it, value)| format!("{}: {}", it.title(), it.show(value)));
            let summary = Vec::from_iter(lines).join("\n");
            if self.choose(&summary, &["Send these answers", "Change them"]).await? == 0 {
                return Ok(given().map(|(it, value)| (it.name.clone(), value.clone())).collect());
            }
        }
    }

    /// Asks until the field has a valid value, or is left out. `value` is offered first.
    async fn value_of(
        &self,
        field: &Field,
        label: &str,
        mut value: Option<Value>,
    ) -> Result<Option<Value>, Refusal> {
        let mut complaint = String::new();
        loop {
            let (options, marked) = options(field, value.as_ref());
            let labels = options.iter().map(|(label, _)| label.clone()).collect();
            let checked = match self
                .ask(&format!("{label}{complaint}"), labels, marked, field.choices().is_empty())
                .await?
            {
                Reply::Typed(words) => field.parse(words.trim()),
                Reply::Chosen(index) => match options[index].1.clone() {
                    Step::Skip => return Ok(None),
                    Step::Take(taken) => field.check(taken),
                    Step::Mark(marked) => {
                        value = Some(marked.into());
                        continue;
                    }
                },
            };
            match checked {
                Ok(value) => return Ok(Some(value)),
                Err(why) => complaint = format!("\n{why}"),
            }
        }
    }

    /// No option is marked, so that a stray Enter sends nothing.
    async fn choose(&self, details: &str, options: &[&str]) -> Result<usize, Refusal> {
        let labels = options.iter().map(|it| (*it).to_owned()).collect();
        match self.ask(details, labels, None, false).await? {
            Reply::Chosen(index) => Ok(index),
            Reply::Typed(_) => Err(Refusal::Declined),
        }
    }

    async fn ask(
        &self,
        details: &str,
        options: Vec<String>,
        marked: Option<usize>,
        is_typed: bool,
    ) -> Result<Reply, Refusal> {
        let count = options.len();
        let question = Question::Server {
            server: self.elicitor.server.clone(),
            words: format!("{}\n\n{details}", self.message).trim().to_owned(),
            options,
            marked,
            is_typed,
        };
        match self.elicitor.host.ask(&self.agent, question).await.ok_or(Refusal::Dismissed)? {
            Answer::Choose(index) if index < count => Ok(Reply::Chosen(index)),
            Answer::Text(words) => Ok(Reply::Typed(words)),
            Answer::Nobody => Err(Refusal::Unasked("nobody is there to answer")),
            _ => Err(Refusal::Declined),
        }
    }
}

/// What choosing one of a field's options does.
#[derive(Clone)]
enum Step {
    Take(Value),
    Skip,
    /// These are now the marked values of a field that takes several.
    Mark(Vec<Value>),
}

/// A field's options, and which of them keeps its present `value`.
fn options(field: &Field, value: Option<&Value>) -> (Vec<(String, Step)>, Option<usize>) {
    let (choices, mut options) = (field.choices(), Vec::new());
    let mut keeper = choices.iter().position(|(_, it)| Some(it) == value);
    if field.takes_several() {
        let marked = value.and_then(Value::as_array).cloned().unwrap_or_default();
        for (label, choice) in choices {
            let mut then: Vec<_> = marked.iter().filter(|it| **it != choice).cloned().collect();
            let is_marked = then.len() < marked.len();
            then.extend((!is_marked).then_some(choice));
            options.push((
                format!("[{}] {label}", if is_marked { 'x' } else { ' ' }),
                Step::Mark(then),
            ));
        }
        keeper = (field.is_required || value.is_some()).then_some(options.len());
        options.push(("Done".into(), Step::Take(marked.into())));
    } else if let Some(value) = value.filter(|_| choices.is_empty()) {
        keeper = Some(0);
        options
            .push((text::clip(&field.show(value), MAX_MESSAGE_BYTES), Step::Take(value.clone())));
    } else {
        options.extend(choices.into_iter().map(|(label, it)| (label, Step::Take(it))));
    }
    if !field.is_required {
        keeper = keeper.or(value.is_none().then_some(options.len()));
        options.push(("Leave it out".into(), Step::Skip));
    }
    (options, keeper)
}
