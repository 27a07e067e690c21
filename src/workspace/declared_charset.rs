//! The encoding that a project declares for a file, in `.gitattributes` or `.editorconfig`.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ec4rs::ConfigParser;
use gix_attributes::glob::pattern::Case;
use gix_attributes::glob::wildmatch::Mode;
use gix_attributes::parse::Kind;

use super::{Repository, nofollow, real};
use crate::text::{self, Charset};

const MAX_FILE_BYTES: u64 = 500_000;
/// `ec4rs` recurses on nested braces, and would overflow the stack on a huge pattern.
const MAX_SECTION_BYTES: usize = 1_024;
/// Git converts by the first, and its viewers show by the second.
const ATTRIBUTES: [&str; 2] = ["working-tree-encoding", "encoding"];

/// Git's attributes come first, since they usually single files out. `path` is absolute. Blocks.
pub fn declared_charset(path: &Path) -> Option<Charset> {
    by_attributes(path).or_else(|| by_editorconfig(path))
}

fn by_attributes(path: &Path) -> Option<Charset> {
    let repository = Repository::around(path.parent()?);
    let top = repository.as_ref().map_or(Path::new("/"), |it| &it.top);
    let private = repository.iter().map(|it| (top, it.common_folder().join("info/attributes")));
    let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let files = private.chain(folders.map(|folder| (folder, folder.join(".gitattributes"))));
    let files: Vec<_> = files.map(|(folder, file)| (folder, read(&file))).collect();
    let value = |name: &str| {
        let mut settings = files
            .iter()
            .filter_map(|(folder, lines)| attribute(lines, path.strip_prefix(folder).ok()?, name));
        settings.next().flatten()
    };
    ATTRIBUTES.into_iter().find_map(value).map(|name| Charset::named(&name))
}

/// What the last line that speaks of it says of the attribute. `Some(None)` if it has no value.
fn attribute(lines: &str, path: &Path, name: &str) -> Option<Option<String>> {
    let path = path.as_os_str().as_bytes();
    let name_start = path.iter().rposition(|byte| *byte == b'/').map(|slash| slash + 1);
    let matching = gix_attributes::parse(lines.as_bytes()).flatten().filter(|(kind, ..)| {
        matches!(kind, Kind::Pattern(pattern) if pattern.matches_repo_relative_path(
            path.into(),
            name_start,
            Some(false),
            Case::Sensitive,
            Mode::NO_MATCH_SLASH_LITERAL,
        ))
    });
    let assignments = matching.flat_map(|(_, assignments, _)| assignments.flatten());
    let last = assignments.filter(|it| it.name.as_str() == name).last()?;
    Some(last.state.as_bstr().filter(|value| !value.is_empty()).map(ToString::to_string))
}

fn by_editorconfig(path: &Path) -> Option<Charset> {
    for folder in path.ancestors().skip(1) {
        let (lines, inside) =
            (read(&folder.join(".editorconfig")), path.strip_prefix(folder).ok()?);
        if lines.lines().any(|it| it.len() > MAX_SECTION_BYTES && it.trim_start().starts_with('['))
        {
            continue;
        }
        let Ok(parser) = ConfigParser::new(lines.as_bytes()) else { continue };
        let is_root = parser.is_root;
        let sections = parser.map_while(Result::ok).filter(|section| section.applies_to(inside));
        let names = sections
            .filter_map(|it| Some(it.props().get_raw_for_key("charset").into_option()?.to_owned()));
        if let Some(value) = names.last() {
            // The format has no quotes and no comments after a value, but people write both.
            let name = value.split([' ', '"', '\'', ';', '#']).find(|word| !word.is_empty())?;
            // Editors ignore a name that they do not know, and save UTF-16 with its mark.
            let charset = Some(Charset::named(name)).filter(|it| it.is_known())?;
            return Some(if charset.is_utf16() { charset.with_bom() } else { charset });
        } else if is_root {
            break;
        }
    }
    None
}

fn read(file: &Path) -> String {
    let lines = file.is_file().then(|| nofollow::small_text(&real(file), MAX_FILE_BYTES));
    text::unix_newlines(&lines.unwrap_or_default())
}
