//! Attaches the files that a message mentions as `@path` or `@"path with spaces"`.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::Mutex;

use crate::engine::blocking::blocking;
use crate::engine::folder::files::{Locate, Look};
use crate::engine::services::Tracker;
use crate::picture;
use crate::policy::Access;
use crate::protocol::{Problem, Record, SeenFiles, Upload};
use crate::tools::{Read, ReadOnlyCall};
use crate::workspace::Workspace;

const MAX_FILES: usize = 20;

/// The latest images from front ends. A mention finds them before any file.
#[derive(Clone, Default)]
pub struct Uploads(Arc<Mutex<VecDeque<Upload>>>);

impl Uploads {
    pub fn add(&self, upload: Upload) {
        let mut all = self.0.lock();
        all.push_front(upload);
        all.truncate(2 * MAX_FILES);
    }

    fn has(&self, name: &str) -> bool {
        self.0.lock().iter().any(|upload| upload.name == name)
    }

    /// An upload that stands for a file is used only once, as the file may change before the next
    /// mention.
    fn bytes(&self, name: &str, is_file: bool) -> Option<Vec<u8>> {
        let mut all = self.0.lock();
        let bytes = BASE64_STANDARD.decode(&all.iter().find(|upload| upload.name == name)?.base64);
        all.retain(|upload| !is_file || upload.name != name);
        bytes.ok()
    }
}

pub struct Delivery {
    pub prompt: Record,
    pub paths: Vec<String>,
    /// Why the model does not get a file that the user meant it to see.
    pub warnings: Vec<String>,
}

/// Builds the prompt's record. `expansion` is the text of the user's command that it names, which
/// may mention files too. The mentions in `resources` name no file.
pub async fn prompt(
    text: String,
    expansion: String,
    tracker: &Tracker,
    uploads: &Uploads,
    resources: &[String],
) -> Result<Delivery, Problem> {
    let mut attached = expansion.clone();
    let mut seen = SeenFiles::default();
    let mut images = Vec::new();
    let (mut paths, mut warnings) = (Vec::new(), Vec::new());
    let all = mentions(&text).chain(mentions(&expansion)).take(10 * MAX_FILES);
    let all: Vec<_> = all.filter(|it| resources.iter().all(|resource| resource != it)).collect();
    for mention in all {
        let bare = without_punctuation(mention);
        let located = tracker.dir().perform(Locate(vec![mention.into(), bare.into()])).await?;
        let is_file =
            |raw: &str| located.get(usize::from(raw != mention)).is_some_and(|it| it.exists);
        let found = [mention, bare]
            .into_iter()
            .find(|raw| !raw.is_empty() && (uploads.has(raw) || is_file(raw)));
        let path = match found {
            Some(path) if paths.iter().any(|known| known == path) => continue,
            Some(path) if paths.len() < MAX_FILES => path,
            Some(path) => {
                warnings
                    .push(format!("{path} is not attached: a message takes {MAX_FILES} files."));
                continue;
            }
            None => {
                if picture::has_image_extension(Path::new(bare)) {
                    warnings.push(format!("There is no image {bare} to attach."));
                }
                continue;
            }
        };
        let result = match uploads.bytes(path, is_file(path)) {
            Some(bytes) => {
                let (files, name) = (tracker.user_dir().files(), path.to_owned());
                let shown = blocking(move || files.show_image(&name, &bytes)).await;
                shown.map_err(|why| format!("Cannot read {path}: {why}."))
            }
            None => {
                let call =
                    ReadOnlyCall::Read(Read { path: path.to_owned(), offset: None, limit: None });
                let result = tracker.dir().perform(Look { call, seen: tracker.seen() }).await?;
                if result.ok() { Ok(result) } else { Err(result.output) }
            }
        };
        let content = match result {
            Ok(result) => {
                seen.extend(&result.seen);
                images.extend(result.images);
                result.output
            }
            Err(reason) => {
                if picture::has_image_extension(Path::new(path)) {
                    warnings.push(reason.clone());
                }
                reason
            }
        };
        attached += &format!("\n\n<file path={path:?}>\n{}\n</file>", content.trim_end());
        paths.push(path.to_owned());
    }
    let prompt = Record::Prompt { text, attached, files: paths.clone(), seen, images };
    Ok(Delivery { prompt, paths, warnings })
}

/// Lets the agent read the files outside the workspace that the user has attached. Blocks.
pub fn open_named(text: &str, workspace: &Workspace) {
    let named = mentions(text).take(10 * MAX_FILES).flat_map(|it| [it, without_punctuation(it)]);
    let files = named.flat_map(|raw| workspace.locate(raw)).filter(|path| path.is_file());
    for path in files.filter(|path| !path.starts_with(workspace.root())) {
        let access = workspace.bounds().layout.access(&path);
        if access == Access::Closed && workspace.suggested_grant(&path, access, false).is_some() {
            workspace.boundary().show(path);
        }
    }
}

/// What follows a path usually belongs to the sentence.
pub fn without_punctuation(mention: &str) -> &str {
    mention.trim_end_matches(['.', ',', ';', ':', '!', '?', ')'])
}

pub fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let starts_word =
        |at: usize| text[..at].chars().next_back().is_none_or(|c| !c.is_ascii_alphanumeric());
    text.match_indices('@').filter(move |(at, _)| starts_word(*at)).filter_map(|(at, _)| {
        let rest = crate::text::head(&text[at + 1..], 4096);
        match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split(char::is_whitespace).next(),
        }
    })
}
