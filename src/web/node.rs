//! The page's elements, as the server builds them and the script gets them.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::text;

#[derive(Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Box<Element>),
}

/// The names of tags and attributes are static, so that outside text can never become one.
#[derive(Clone, PartialEq, Serialize)]
pub struct Element {
    tag: &'static str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<&'static str, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
}

pub fn el(tag: &'static str, class: &'static str) -> Element {
    let attributes = BTreeMap::from_iter((!class.is_empty()).then(|| ("class", class.to_owned())));
    Element { tag, attributes, children: Vec::new() }
}

pub fn span(class: &'static str, text: &str) -> Element {
    el("span", class).with(text)
}

/// An element whose children are the rows of the slot `name`.
pub fn slot(class: &'static str, name: &str) -> Element {
    el("div", class).set("data-slot", name)
}

/// An element that may scroll, and so has to take the keyboard's focus.
pub fn scroller(tag: &'static str, class: &'static str) -> Element {
    el(tag, class).set("tabindex", "0")
}

impl Element {
    pub fn with(self, child: impl Into<Node>) -> Self {
        self.with_all([child])
    }

    pub fn with_all(mut self, children: impl IntoIterator<Item = impl Into<Node>>) -> Self {
        self.children.extend(children.into_iter().map(Into::into));
        self
    }

    /// For an address, use [`Self::with_link`].
    pub fn set(mut self, attribute: &'static str, value: impl Into<String>) -> Self {
        self.attributes.insert(attribute, value.into());
        self
    }

    pub fn is(&self, tag: &str) -> bool {
        self.tag == tag
    }

    pub fn flag(self, attribute: &'static str, is_on: bool) -> Self {
        if is_on { self.set(attribute, "") } else { self }
    }

    /// Allows only anchors and HTTP links, since another scheme could run a script.
    pub fn with_link(self, url: &str) -> Self {
        if url.starts_with('#') {
            self.set("href", url)
        } else if url.starts_with("http://") || url.starts_with("https://") {
            self.set("href", url).set("target", "_blank").set("rel", "noreferrer")
        } else {
            self
        }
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
