//! The `fetch` tool: a page as text, a part at a time.

use std::io;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::Files;
use crate::protocol::{CallResult, Outcome};
use crate::sandbox::{Download, Pass};
use crate::text;

const PART: usize = 30_000;
const COLUMNS: usize = 400;
/// Parsing takes time with the square of this, and browsers stop at 512.
const DEEPEST: usize = 1_000;
/// These need no end tag, so they say nothing of depth.
#[rustfmt::skip]
const UNCLOSED: [&str; 27] = [
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr", "p", "li",
    "dt", "dd", "tr", "td", "th", "option", "path", "circle", "rect", "line", "use", "stop",
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    pub url: String,
    offset: Option<usize>,
}

impl Fetch {
    pub async fn download(&self, pass: &Pass) -> Result<Download, Box<CallResult>> {
        let address = self.url.trim();
        let scheme = if address.contains("://") { "" } else { "https://" };
        let url = Url::parse(&format!("{scheme}{address}"))
            .map_err(|error| CallResult::failed(format!("That is no address: {error}.")))?;
        pass.get(url).await.map_err(|error| {
            Box::new(match error.kind() {
                io::ErrorKind::PermissionDenied => {
                    CallResult::refused(format!("Refused: {error}."))
                }
                _ => CallResult::failed(format!("Cannot fetch it: {error}.")),
            })
        })
    }

    /// Blocks.
    pub fn present(&self, download: &Download, files: &Files) -> Result<CallResult, String> {
        let Download { url, status, content_type, body } = download;
        if content_type.starts_with("image/") && !content_type.contains("svg") {
            return files
                .look_at(url.as_str(), body)
                .map_err(|why| format!("Cannot show it: {why}."));
        }
        let label = content_type
            .split_once("charset=")
            .map(|(_, label)| label.trim_matches(['"', ' ', ';']));
        let source =
            match label.and_then(|label| encoding_rs::Encoding::for_label(label.as_bytes())) {
                Some(encoding) => encoding.decode(body).0.into_owned(),
                None => text::decode_lossy(body),
            };
        if source.contains('\0') || source.starts_with("%PDF") {
            return Err(format!(
                "It is no text, but {} of {content_type:?}.",
                text::size(body.len() as u64)
            ));
        }
        let whole = if content_type.contains("html") { of_html(&source)? } else { source };
        // A cut through a secret would hide it from the masks.
        let whole = files.masks.current().text(&text::plain_output(whole.as_bytes()));
        let start = whole.floor_char_boundary(self.offset.unwrap_or(0));
        let part = text::head(&whole[start..], PART);
        let end = start + part.len();
        let rest = (end < whole.len()).then(|| {
            format!("\n[{} more. Go on with offset {end}.]", text::size((whole.len() - end) as u64))
        });
        let outcome = if (200..300).contains(status) { Outcome::Done } else { Outcome::Failed };
        let summary = format!("{status} · {}", text::size(whole.len() as u64));
        Ok(CallResult::new(
            outcome,
            summary,
            format!("[{status} from {url}]\n{part}{}", rest.unwrap_or_default()),
        ))
    }
}

fn of_html(source: &str) -> Result<String, String> {
    if depth(source) > DEEPEST {
        return Err(format!("Its HTML is nested over {DEEPEST} deep. Get it with curl instead."));
    }
    let reader = html2text::config::plain()
        .raw_mode(true)
        .allow_width_overflow()
        .no_link_wrapping()
        .link_footnotes(true);
    reader
        .string_from_read(source.as_bytes(), COLUMNS)
        .map_err(|error| format!("Cannot read its HTML: {error}."))
}

/// Roughly: an end tag closes all that was opened since its own start tag.
fn depth(html: &str) -> usize {
    let (mut open, mut deepest) = (Vec::<&str>::new(), 0);
    for tag in html.split('<').skip(1) {
        let name = tag
            .trim_start_matches('/')
            .split(|c: char| !c.is_ascii_alphanumeric())
            .next()
            .unwrap_or_default();
        if tag.starts_with('/') {
            open.truncate(
                open.iter().rposition(|it| it.eq_ignore_ascii_case(name)).unwrap_or(open.len()),
            );
        } else if name.starts_with(|c: char| c.is_ascii_alphabetic())
            && !UNCLOSED.iter().any(|it| it.eq_ignore_ascii_case(name))
            && !is_in_script(&open)
        {
            open.push(name);
        }
        deepest = deepest.max(open.len());
        if deepest > DEEPEST {
            break;
        }
    }
    deepest
}

fn is_in_script(open: &[&str]) -> bool {
    open.last().is_some_and(|name| name.eq_ignore_ascii_case("script"))
}
