//! What passes between the server and the page: elements one way, and what the user does the other.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::protocol::{AgentId, Answer, Mode, QuestionId};
use crate::text;

/// What a button or a form does. A form adds its `text`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Action {
    Send {
        agent: AgentId,
        text: String,
    },
    Answer {
        id: QuestionId,
        answer: Answer,
    },
    Reject {
        id: QuestionId,
        text: String,
    },
    /// Answers a question with text, in place of one of its options.
    Reply {
        id: QuestionId,
        text: String,
    },
    /// Picks an option for one of a plan's decisions.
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
    AcceptTests,
    AskForTests,
    ReadUntested,
    /// Tells whether the Changes tab is open.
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
    /// Static, so that outside text can never become a tag.
    tag: &'static str,
    #[serde(skip_serializing_if = "str::is_empty")]
    class: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
    #[serde(rename = "act", skip_serializing_if = "Option::is_none")]
    action: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    href: Option<String>,
    /// A text field's placeholder.
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'static str>,
    /// The name by which later patches fill this element.
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<String>,
}

pub fn el(tag: &'static str, class: &'static str) -> Element {
    Element { tag, class, ..Element::default() }
}

pub fn span(class: &'static str, text: &str) -> Element {
    el("span", class).with(text)
}

pub fn button(class: &'static str, text: &str, action: Action) -> Element {
    el("button", class).with(text).with_action(action)
}

/// A text field with a submit button.
pub fn form(label: &'static str, class: &'static str, text: &str, action: Action) -> Element {
    let field = Element { label: Some(label), ..el("textarea", "") };
    el("form", "").with(field).with(el("button", class).with(text)).with_action(action)
}

impl Element {
    pub fn with(self, child: impl Into<Node>) -> Self {
        self.with_all([child])
    }

    pub fn with_all(mut self, children: impl IntoIterator<Item = impl Into<Node>>) -> Self {
        self.children.extend(children.into_iter().map(Into::into));
        self
    }

    pub fn with_action(self, action: Action) -> Self {
        Self { action: Some(action), ..self }
    }

    /// Allows only anchors and HTTP links, since another scheme could run a script.
    pub fn with_link(self, url: &str) -> Self {
        let is_safe = ["#", "http://", "https://"].iter().any(|start| url.starts_with(start));
        Self { href: is_safe.then(|| url.to_owned()), ..self }
    }

    pub fn with_slot(self, slot: String) -> Self {
        Self { slot: Some(slot), ..self }
    }
}

impl From<Element> for Node {
    fn from(element: Element) -> Self {
        Self::Element(element.into())
    }
}

/// Text is made printable because bidirectional marks can disguise a command in a browser too.
impl<T: AsRef<str>> From<T> for Node {
    fn from(text: T) -> Self {
        Self::Text(text::printable(text.as_ref()).to_string())
    }
}

/// A change to the page. A slot's elements stand in the order in which their keys were first put.
#[derive(Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Patch {
    /// Clears the page, which from then on posts its actions under this stream name.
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

/// The patches that wait to be sent.
#[derive(Default)]
pub struct Patches {
    pending: Vec<Patch>,
    /// The index of each key's pending `Put`, which a later `Put` overwrites.
    put_indexes: HashMap<(String, String), usize>,
}

impl Patches {
    pub fn put(&mut self, slot: &str, key: &str, node: impl Into<Node>) {
        let (slot, key) = (slot.to_owned(), key.to_owned());
        let index =
            *self.put_indexes.entry((slot.clone(), key.clone())).or_insert(self.pending.len());
        let patch = Patch::Put { slot, key, node: node.into() };
        match self.pending.get_mut(index) {
            Some(earlier) => *earlier = patch,
            None => self.pending.push(patch),
        }
    }

    /// Sets the content of a slot that holds one element.
    pub fn fill(&mut self, slot: &str, node: impl Into<Node>) {
        self.put(slot, "", node);
    }

    pub fn drop(&mut self, slot: &str, key: &str) {
        self.put_indexes.remove(&(slot.to_owned(), key.to_owned()));
        self.pending.push(Patch::Drop { slot: slot.to_owned(), key: key.to_owned() });
    }

    pub fn clear(&mut self, slot: &str) {
        self.put_indexes.retain(|(known, _), _| known != slot);
        self.pending.push(Patch::Clear { slot: slot.to_owned() });
    }

    pub fn push(&mut self, patch: Patch) {
        self.pending.push(patch);
    }

    pub fn take(&mut self) -> Vec<Patch> {
        std::mem::take(self).pending
    }
}
