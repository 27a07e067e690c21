//! Converts what an MCP server returns into the text and images that a model can take.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rmcp::model::{CallToolResult, ContentBlock, PromptMessage, ResourceContents, Role};
use serde_json::Value;

use crate::text;

#[derive(Default)]
pub struct ServerOutput {
    pub text: String,
    pub images: Vec<Vec<u8>>,
    pub has_failed: bool,
}

/// Collects one [`ServerOutput`].
pub struct Converter {
    /// The tool that reads the server's resources, if it has any.
    reader: Option<String>,
    parts: Vec<String>,
    images: Vec<Vec<u8>>,
}

impl Converter {
    pub fn new(reader: Option<String>) -> Self {
        Self { reader, parts: Vec::new(), images: Vec::new() }
    }

    pub fn result(mut self, result: CallToolResult) -> ServerOutput {
        let structured = result.structured_content.filter(|it| !repeats(it, &result.content));
        let mut structured = structured.map(|it| it.to_string());
        for block in result.content {
            if let (ContentBlock::Image(image), Some(json)) = (&block, &mut structured) {
                *json = json.replace(&format!("{:?}", image.data), "\"[the image]\"");
            }
            self.add_block(block);
        }
        self.parts.extend(structured);
        ServerOutput { has_failed: result.is_error == Some(true), ..self.finish() }
    }

    pub fn resource(mut self, contents: Vec<ResourceContents>) -> ServerOutput {
        let has_several = contents.len() > 1;
        contents.into_iter().for_each(|it| self.add_resource(it, has_several));
        self.finish()
    }

    /// A prompt becomes one message of the user's, so its speakers are named if it has two.
    pub fn prompt(mut self, messages: Vec<PromptMessage>) -> ServerOutput {
        let is_dialogue = messages.iter().any(|it| it.role != Role::User);
        for message in messages {
            let speaker = if message.role == Role::User { "[User]" } else { "[Assistant]" };
            self.parts.extend(is_dialogue.then(|| speaker.to_owned()));
            self.add_block(message.content);
        }
        self.finish()
    }

    fn finish(self) -> ServerOutput {
        ServerOutput { text: self.parts.join("\n"), images: self.images, has_failed: false }
    }

    fn add_block(&mut self, block: ContentBlock) {
        match block {
            ContentBlock::Text(it) => self.parts.push(it.text),
            ContentBlock::Image(it) => self.add_blob(&it.data, "image/"),
            ContentBlock::ResourceLink(it) => {
                let about = it.description.map(|it| format!(" ({it})")).unwrap_or_default();
                let how = self.reader.as_ref().map(|it| format!(", which {it} reads"));
                let (name, uri, how) = (it.name, it.uri, how.unwrap_or_default());
                self.parts.push(format!("[A link to {name}{about}: {uri}{how}]"));
            }
            ContentBlock::Resource(it) => self.add_resource(it.resource, true),
            _ => self.parts.push("[Content of a kind that cannot be shown, such as audio.]".into()),
        }
    }

    fn add_resource(&mut self, resource: ResourceContents, names_it: bool) {
        match resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                self.parts.extend(names_it.then(|| format!("[{uri}]")).into_iter().chain([text]));
            }
            ResourceContents::BlobResourceContents { uri, blob, mime_type, .. } => {
                self.parts.extend(names_it.then(|| format!("[{uri}]")));
                self.add_blob(&blob, mime_type.as_deref().unwrap_or("no known type"));
            }
            _ => self.parts.push("[A resource of a kind that cannot be shown.]".into()),
        }
    }

    fn add_blob(&mut self, base64: &str, media_type: &str) {
        match BASE64_STANDARD.decode(base64.trim()) {
            Err(_) => self.parts.push("[Content that is not valid Base64.]".into()),
            Ok(bytes) if media_type.starts_with("image/") => self.images.push(bytes),
            Ok(bytes) if media_type.starts_with("text/") => {
                self.parts.push(text::decode_lossy(&bytes))
            }
            Ok(bytes) => {
                let size = text::size(bytes.len() as u64);
                let words = String::from_utf8(bytes).ok().filter(|it| !it.contains('\0'));
                self.parts.push(words.unwrap_or_else(|| {
                    format!("[{size} of binary content ({media_type}), which cannot be shown.]")
                }));
            }
        }
    }
}

/// Whether the text says all that `structured` does. SDKs wrap a bare value in an object of one field.
fn repeats(structured: &Value, blocks: &[ContentBlock]) -> bool {
    let texts: Vec<_> = blocks.iter().filter_map(|it| Some(&*it.as_text()?.text)).collect();
    let is_said = |value: &Value, text: &&str| {
        value == text || serde_json::from_str(text).is_ok_and(|said: Value| said == *value)
    };
    let is_in_text = |value: &Value| {
        let items = value.as_array().filter(|it| it.len() == texts.len() && !it.is_empty());
        texts.iter().any(|text| is_said(value, text))
            || items.is_some_and(|it| it.iter().zip(&texts).all(|(item, text)| is_said(item, text)))
    };
    let wrapped = structured.as_object().filter(|it| it.len() == 1);
    is_in_text(structured) || wrapped.is_some_and(|it| it.values().all(is_in_text))
}

/// Sets a server's words apart in an element that they cannot close.
pub fn quote(element: &str, attributes: &str, words: &str) -> String {
    let words = words.trim().replace(&format!("</{element}"), &format!("<\\/{element}"));
    format!("\n\n<{element} {attributes}>\n{words}\n</{element}>")
}
