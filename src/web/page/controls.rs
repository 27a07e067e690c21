//! Buttons and fields. The script knows them only by the attributes that are set here.

use serde_json::json;

use crate::diagram::{Ink, Line};
use crate::protocol::{Command, QuestionId};
use crate::web::act::{Action, Fields, Tab};
use crate::web::node::{Element, el, span};

pub const MESSAGE: &str = Fields::MESSAGE;

pub fn button(class: &'static str, label: &str, action: impl Into<Action>) -> Element {
    el("button", class).with(label).set("data-action", json!(action.into()).to_string())
}

/// A button whose act carries the fields of `forms`, as they are when it is tapped.
pub fn submit(class: &'static str, label: &str, action: Action, forms: &[&str]) -> Element {
    button(class, label, action).set("data-takes", json!(forms).to_string())
}

/// Like [`submit`], but off while the first form has no text.
pub fn send(class: &'static str, label: &str, action: Action, forms: &[&str]) -> Element {
    let needs = Fields::name(forms.first().unwrap_or(&MESSAGE), Fields::TEXT);
    submit(class, label, action, forms).set("data-needs", needs)
}

pub fn tab_button(class: &'static str, label: &str, tab: Tab) -> Element {
    el("button", class).with(label).set("data-goes", tab.to_string())
}

/// Puts `text` into the main field.
pub fn edit_button(text: &str) -> Element {
    el("button", "").with("Edit and send again").set("data-fills", text)
}

/// `None` if there are no buttons.
pub fn buttons(all: impl IntoIterator<Item = Element>) -> Option<Element> {
    Some(el("div", "buttons").with_all(all)).filter(|row| !row.children.is_empty())
}

pub fn field(tag: &'static str, form: &str, name: &str) -> Element {
    el(tag, "").set("data-form", form).set("name", Fields::name(form, name))
}

/// The one field for text of `form`.
pub fn text_field(form: &str, label: &str) -> Element {
    named_text_field(form, Fields::TEXT, label)
}

pub fn named_text_field(form: &str, name: &str, label: &str) -> Element {
    let label = crate::text::printable_line(label);
    field("textarea", form, name)
        .set("rows", "1")
        .set("aria-label", &*label)
        .set("placeholder", label)
}

pub fn radio(form: &str, name: &str, value: &str, is_default: bool) -> Element {
    field("input", form, name).set("type", "radio").set("value", value).flag("checked", is_default)
}

pub fn checkbox(form: &str, name: &str, is_default: bool) -> Element {
    field("input", form, name).set("type", "checkbox").flag("checked", is_default)
}

pub fn labelled(input: Element, label: &str) -> Element {
    el("label", "option").with(input).with(span("", label))
}

/// Once the user has begun on `field`, the question waits for them.
pub fn holding(id: QuestionId, field: Element) -> Element {
    field.set("data-on-input", json!(Action::from(Command::StopTimeout(id))).to_string())
}

pub fn colour(ink: Ink) -> &'static str {
    match ink {
        Ink::Plain | Ink::Strong => "",
        Ink::Muted | Ink::Border | Ink::Struck => "muted",
        Ink::Accent => "accent",
        Ink::Highlight => "keyword",
        Ink::Good => "good",
        Ink::Warning => "warning",
        Ink::Bad => "bad",
    }
}

pub fn spans(line: &Line) -> impl Iterator<Item = Element> {
    line.spans().iter().map(|(text, ink)| span(colour(*ink), text))
}
