//! The `fetch` tool: a page as text, a part at a time.

use std::io;

use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{FileContext, html};
use crate::policy::ImportedRules;
use crate::protocol::{CallOutcome, CallResult};
use crate::sandbox::{Download, ProxySession};
use crate::text;

const PART_BYTES: usize = 30_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    pub url: String,
    /// In bytes
    offset: Option<usize>,
}

impl Fetch {
    pub async fn download(
        &self,
        pass: &ProxySession,
        imported: &ImportedRules,
    ) -> Result<Download, Box<CallResult>> {
        let address = self.url.trim();
        let scheme = if address.contains("://") { "" } else { "https://" };
        let url = Url::parse(&format!("{scheme}{address}"))
            .map_err(|error| CallResult::failed(format!("That is not a URL: {error}.")))?;
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        if let Some(file) = imported.forbids_host(host) {
            let reason =
                format!("Refused: {} forbids fetching from {host}. Do without it.", file.display());
            return Err(CallResult::refused(reason).into());
        }
        pass.get(url).await.map_err(|error| {
            Box::new(match error.kind() {
                io::ErrorKind::PermissionDenied => {
                    CallResult::refused(format!("Refused: {error}."))
                }
                _ => CallResult::failed(format!("Cannot fetch it: {error}.")),
            })
        })
    }

    /// Converts a download into the tool's result. Blocks.
    pub fn present(&self, download: &Download, files: &FileContext) -> Result<CallResult, String> {
        let Download { url, status, content_type, body } = download;
        if content_type.starts_with("image/") && !content_type.contains("svg") {
            return files
                .show_image(url.as_str(), body)
                .map_err(|why| format!("Cannot show it: {why}."));
        }
        let source = decode(body, content_type);
        if source.contains('\0') || source.starts_with("%PDF") {
            let size = text::size(body.len() as u64);
            return Err(format!("It is not text, but {size} of {content_type:?}."));
        }
        let whole = if content_type.contains("html") { html::to_text(&source) } else { source };
        // Mask first, since a cut through a secret would hide it from the masks.
        let whole = files.masks.current().text(&text::plain_output(whole.as_bytes()));
        if let Some(offset) = self.offset.filter(|it| *it > 0 && *it >= whole.len()) {
            return Err(format!("Offset {offset} is past the page's end, at {}.", whole.len()));
        }
        let start = whole.floor_char_boundary(self.offset.unwrap_or(0));
        let part = text::head(&whole[start..], PART_BYTES);
        let end = start + part.len();
        let mut output = format!("[{status} from {url}]\n{part}");
        if end < whole.len() {
            let rest = text::size((whole.len() - end) as u64);
            output += &format!("\n[{rest} more. Go on with offset {end}.]");
        }
        let outcome =
            if (200..300).contains(status) { CallOutcome::Done } else { CallOutcome::Failed };
        let summary = format!("{status} · {}", text::size(whole.len() as u64));
        Ok(CallResult::new(outcome, summary, output))
    }
}

/// Decodes by the charset that the server names, or else by a guess.
fn decode(body: &[u8], content_type: &str) -> String {
    let label = content_type.split_once("charset=").map_or("", |(_, label)| label);
    match Encoding::for_label(label.trim_matches(['"', ' ', ';']).as_bytes()) {
        Some(encoding) => encoding.decode(body).0.into_owned(),
        None => text::decode_lossy(body),
    }
}
