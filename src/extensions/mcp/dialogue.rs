//! Puts one request of a server to the user: a form field by field, or an address to visit.
//!
//! Nothing is sent before the user has been shown all of it, and no address is ever opened for them.

use rmcp::model::JsonObject;
use serde_json::Value;
use url::Url;

use super::Host;
use super::form::Field;
use crate::protocol::{AgentId, Answer, Question};
use crate::text;

const MAX_SHOWN_BYTES: usize = 2_000;
const MAX_ADDRESS_BYTES: usize = 8_000;
const MAX_FIELDS: usize = 50;
const MAX_CHOICES: usize = 500;

/// Why a request gets no answer.
pub enum Refusal {
    Declined,
    Dismissed,
    /// Reins declines it, for this reason.
    Unasked(&'static str),
}

/// The questions that one request comes to.
pub struct Dialogue<'a> {
    pub server: &'a str,
    pub host: &'a dyn Host,
    pub agent: AgentId,
    pub message: String,
}

/// One question of a dialogue, as [`Question::Server`] describes it.
#[derive(Default)]
struct Step {
    details: String,
    options: Vec<String>,
    marked: Option<usize>,
    is_typed: bool,
    address: Option<String>,
}

enum Reply {
    Chosen(usize),
    Typed(String),
}

impl Dialogue<'_> {
    pub async fn visit(&self, address: &str) -> Result<(), Refusal> {
        let url = Url::parse(address).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let url = url.filter(|it| it.as_str().len() <= MAX_ADDRESS_BYTES);
        let url = url.ok_or(Refusal::Unasked("its address is no web page"))?;
        // The host is named alone, since a long address can hide it.
        let host = url.host_str().unwrap_or_default();
        let details = format!("If you trust {host}, open this in your browser:\n{url}");
        self.choose(details, &["I have opened it"], Some(url.into())).await.map(drop)
    }

    pub async fn fill(&self, fields: Vec<Field>) -> Result<JsonObject, Refusal> {
        if fields.len() > MAX_FIELDS || fields.iter().any(|it| it.choices().len() > MAX_CHOICES) {
            return Err(Refusal::Unasked("its form is too large"));
        } else if fields.is_empty() {
            return self.choose(String::new(), &["Accept"], None).await.map(|_| JsonObject::new());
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
            if self.choose(summary, &["Send these answers", "Change them"], None).await? == 0 {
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
            let step = Step {
                details: format!("{label}{complaint}"),
                options: options.iter().map(|(label, _)| label.clone()).collect(),
                marked,
                is_typed: field.choices().is_empty(),
                address: None,
            };
            let checked = match self.ask(step).await? {
                Reply::Typed(words) => field.parse(words.trim()),
                Reply::Chosen(index) => match options[index].1.clone() {
                    Effect::Skip => return Ok(None),
                    Effect::Take(taken) => field.check(taken),
                    Effect::Mark(marked) => {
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
    async fn choose(
        &self,
        details: String,
        options: &[&str],
        address: Option<String>,
    ) -> Result<usize, Refusal> {
        let options = options.iter().map(|it| (*it).to_owned()).collect();
        match self.ask(Step { details, options, address, ..Step::default() }).await? {
            Reply::Chosen(index) => Ok(index),
            Reply::Typed(_) => Err(Refusal::Declined),
        }
    }

    async fn ask(&self, step: Step) -> Result<Reply, Refusal> {
        let Step { details, options, marked, is_typed, address } = step;
        let (server, count) = (self.server.to_owned(), options.len());
        let words = format!("{}\n\n{details}", self.message).trim().to_owned();
        let question = Question::Server { server, words, options, marked, is_typed, address };
        match self.host.ask(&self.agent, question).await.ok_or(Refusal::Dismissed)? {
            Answer::Choose(index) if index < count => Ok(Reply::Chosen(index)),
            Answer::Text(words) => Ok(Reply::Typed(words)),
            Answer::Nobody => Err(Refusal::Unasked("nobody is there to answer")),
            _ => Err(Refusal::Declined),
        }
    }
}

/// What choosing one of a field's options does.
#[derive(Clone)]
enum Effect {
    Take(Value),
    Skip,
    /// These are now the marked values of a field that takes several.
    Mark(Vec<Value>),
}

/// A field's options, and which of them keeps its present `value`.
fn options(field: &Field, value: Option<&Value>) -> (Vec<(String, Effect)>, Option<usize>) {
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
                Effect::Mark(then),
            ));
        }
        keeper = (field.is_required || value.is_some()).then_some(options.len());
        options.push(("Done".into(), Effect::Take(marked.into())));
    } else if let Some(value) = value.filter(|_| choices.is_empty()) {
        keeper = Some(0);
        options
            .push((text::clip(&field.show(value), MAX_SHOWN_BYTES), Effect::Take(value.clone())));
    } else {
        options.extend(choices.into_iter().map(|(label, it)| (label, Effect::Take(it))));
    }
    if !field.is_required {
        keeper = keeper.or(value.is_none().then_some(options.len()));
        options.push(("Leave it out".into(), Effect::Skip));
    }
    (options, keeper)
}
