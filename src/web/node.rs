//! What passes between the server and the page: elements one way, and what the user does the other.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::protocol::{AgentId, Answer, AskId, Mode};
use crate::text;

/// What a button or a form does. A form adds its `text`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Act {
    Send {
        agent: AgentId,
        text: String,
    },
    Answer {
        id: AskId,
        answer: Answer,
    },
    Reject {
        id: AskId,
        text: String,
    },
    /// An answer that is none of the options.
    Reply {
        id: AskId,
        text: String,
    },
    /// One of a plan's decisions.
    Choose {
        question: String,
        option: String,
    },
    Interrupt {
        agent: AgentId,
    },
    Retry {
        agent: AgentId,
    },
    Mode {
        mode: Mode,
    },
    /// Whether the changes are in sight.
    Follow {
        on: bool,
    },
    Show {
        path: String,
    },
    /// Starts an engine for a session that has none.
    Reopen,
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Box<Element>),
}

#[derive(Clone, Default, Serialize)]
pub struct Element {
    /// Always one of our own words.
    tag: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    class: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
    #[serde(skip_serializing_if = "Option::is_none")]
    act: Option<Act>,
    #[serde(skip_serializing_if = "Option::is_none")]
    href: Option<String>,
    /// What a field is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'static str>,
    /// Later patches fill it.
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<String>,
}

pub fn el(tag: &'static str, class: &'static str) -> Element {
    Element { tag, class, ..Element::default() }
}

pub fn span(class: &'static str, text: &str) -> Element {
    el("span", class).with(text)
}

pub fn button(class: &'static str, words: &str, act: Act) -> Element {
    el("button", class).with(words).doing(act)
}

/// A field and its button.
pub fn form(label: &'static str, class: &'static str, words: &str, act: Act) -> Element {
    let field = Element { label: Some(label), ..el("textarea", "") };
    el("form", "").with(field).with(el("button", class).with(words)).doing(act)
}

impl Element {
    pub fn with(self, child: impl Into<Node>) -> Self {
        self.with_all([child])
    }

    pub fn with_all(mut self, children: impl IntoIterator<Item = impl Into<Node>>) -> Self {
        self.children.extend(children.into_iter().map(Into::into));
        self
    }

    pub fn doing(self, act: Act) -> Self {
        Self { act: Some(act), ..self }
    }

    /// Any other scheme could run a script.
    pub fn linking(self, address: &str) -> Self {
        let is_safe = ["#", "http://", "https://"].iter().any(|start| address.starts_with(start));
        Self { href: is_safe.then(|| address.to_owned()), ..self }
    }

    pub fn holding(self, slot: String) -> Self {
        Self { slot: Some(slot), ..self }
    }
}

impl From<Element> for Node {
    fn from(element: Element) -> Self {
        Self::Element(element.into())
    }
}

/// Marks that turn the text's direction would disguise a command here as on a terminal.
impl From<&str> for Node {
    fn from(words: &str) -> Self {
        Self::Text(text::printable(words).to_string())
    }
}

impl From<&String> for Node {
    fn from(words: &String) -> Self {
        words.as_str().into()
    }
}

impl From<String> for Node {
    fn from(words: String) -> Self {
        words.as_str().into()
    }
}

/// A change to the page. A slot's elements stand in the order in which their keys were first put.
#[derive(Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Patch {
    /// The page starts over, and its acts go by this name.
    Begin {
        stream: String,
    },
    Put {
        slot: String,
        key: String,
        node: Node,
    },
    Append {
        slot: String,
        key: String,
        node: Node,
    },
    Drop {
        slot: String,
        key: String,
    },
    Clear {
        slot: String,
    },
    Tab {
        name: &'static str,
    },
    Toast {
        text: String,
    },
}

/// Those that wait to be sent.
#[derive(Default)]
pub struct Patches {
    all: Vec<Patch>,
    /// Where each key's last `Put` is, for a later one to take its place.
    places: HashMap<(String, String), usize>,
}

impl Patches {
    pub fn put(&mut self, slot: &str, key: &str, node: impl Into<Node>) {
        let (slot, key) = (slot.to_owned(), key.to_owned());
        let place = *self.places.entry((slot.clone(), key.clone())).or_insert(self.all.len());
        let patch = Patch::Put { slot, key, node: node.into() };
        match self.all.get_mut(place) {
            Some(earlier) => *earlier = patch,
            None => self.all.push(patch),
        }
    }

    /// For a slot of one element.
    pub fn fill(&mut self, slot: &str, node: impl Into<Node>) {
        self.put(slot, "", node);
    }

    pub fn drop(&mut self, slot: &str, key: &str) {
        self.places.remove(&(slot.to_owned(), key.to_owned()));
        self.all.push(Patch::Drop { slot: slot.to_owned(), key: key.to_owned() });
    }

    pub fn clear(&mut self, slot: &str) {
        self.places.retain(|(known, _), _| known != slot);
        self.all.push(Patch::Clear { slot: slot.to_owned() });
    }

    pub fn push(&mut self, patch: Patch) {
        self.all.push(patch);
    }

    pub fn take(&mut self) -> Vec<Patch> {
        std::mem::take(self).all
    }
}
