//! A model's Markdown as elements. HTML in it stays text, and an image is only named.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::web::node::{Element, Node, el, scroller};

/// A block nested deeper than this gets no element of its own.
const MAX_DEPTH: usize = 24;

pub fn render(source: &str) -> Element {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut current, mut parents, mut too_deep) = (el("div", "answer"), Vec::new(), 0_usize);
    for event in Parser::new_ext(source, options) {
        let child: Node = match event {
            Event::Start(_) if parents.len() == MAX_DEPTH => {
                too_deep += 1;
                continue;
            }
            Event::End(_) if too_deep > 0 => {
                too_deep -= 1;
                continue;
            }
            Event::Start(tag) => {
                parents.push(std::mem::replace(&mut current, element(&tag)));
                continue;
            }
            Event::End(_) => {
                let Some(parent) = parents.pop() else { continue };
                std::mem::replace(&mut current, parent).into()
            }
            Event::Code(text) | Event::InlineMath(text) | Event::DisplayMath(text) => {
                el("code", "").with(&*text).into()
            }
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::FootnoteReference(text) => (&*text).into(),
            Event::SoftBreak => " ".into(),
            Event::HardBreak => el("br", "").into(),
            Event::Rule => el("hr", "").into(),
            Event::TaskListMarker(is_done) => if is_done { "☑ " } else { "☐ " }.into(),
        };
        current.children.push(child);
    }
    current
}

fn element(tag: &Tag<'_>) -> Element {
    let name = match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if !dest_url.starts_with('#') => {
            return el("a", "").with_link(dest_url);
        }
        // A code block that is not indented cuts a list in two, and the second half counts on.
        Tag::List(Some(first)) => return el("ol", "").set("start", first.to_string()),
        Tag::CodeBlock(_) | Tag::HtmlBlock => return scroller("pre", ""),
        Tag::Table(_) => return scroller("table", ""),
        Tag::Paragraph => "p",
        Tag::Heading { .. } => "h3",
        Tag::BlockQuote(_) => "blockquote",
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell => "td",
        Tag::Emphasis => "i",
        Tag::Strong => "b",
        Tag::Strikethrough => "s",
        _ => "span",
    };
    el(name, "")
}

/// Plain text, in which each web address is a link.
pub fn with_links(text: &str) -> impl Iterator<Item = Node> {
    text.split_inclusive(' ').map(|word| {
        match word.starts_with("https://") || word.starts_with("http://") {
            true => el("a", "").with_link(word.trim_end()).with(word).into(),
            false => Node::from(word),
        }
    })
}
