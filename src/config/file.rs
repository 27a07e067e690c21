//! Reads TOML files with exact error messages, and changes them without losing a comment.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::de::DeserializeOwned;
use toml_edit::{DocumentMut, Item, Table, value};

use super::{Home, project_file, trust, write_atomically};
use crate::protocol::{IoContext, Problem};
use crate::text;

const SIZE_LIMIT: u64 = 1_000_000;

/// The text of a settings file in whatever encoding it was saved, or `None` if there is none.
pub fn read(path: &Path) -> Result<Option<String>, Problem> {
    let unreadable = |why: &dyn std::fmt::Display| {
        let message = format!("cannot read {}: {why}", path.display());
        Problem::config(message, "Make it a readable text file of at most 1 MB, or remove it.")
    };
    match fs::metadata(path) {
        Err(e) if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Ok(found) if !found.is_file() => Err(unreadable(&"it is not a regular file")),
        Ok(found) if found.len() > SIZE_LIMIT => Err(unreadable(&"it is too large")),
        Ok(_) | Err(_) => {
            let bytes = fs::read(path).map_err(|error| unreadable(&error))?;
            Ok(Some(text::unix_newlines(&text::decode_lossy(&bytes))))
        }
    }
}

pub fn parse<T: DeserializeOwned>(path: &Path, source: &str) -> Result<T, Problem> {
    toml::from_str(source).map_err(|error| {
        let before = text::head(source, error.span().map_or(0, |span| span.start));
        let line = before.matches('\n').count() + 1;
        let message = format!("{}, line {line}: {}", path.display(), error.message());
        Problem::config(
            message,
            hint(error.message(), source.lines().nth(line - 1).unwrap_or_default()),
        )
    })
}

/// Serde words a wrong name as: unknown field `x`, expected one of `a`, `b`.
fn hint(message: &str, line: &str) -> String {
    // These come with text from a web page or a word processor, and look like the real thing.
    if let Some(lookalike) = line.chars().find(|c| "\u{a0}\u{200b}“”‘’".contains(*c)) {
        let code = u32::from(lookalike);
        return format!("The line holds U+{code:04X}. Use a plain space or a straight quote.");
    }
    let mut quoted = message.split('`').skip(1).step_by(2);
    let wrong = quoted.next().filter(|_| message.starts_with("unknown "));
    match wrong.and_then(|wrong| text::nearest(wrong, quoted)) {
        Some(name) => format!("Did you mean `{name}`?"),
        None => "Correct or remove that line.".to_owned(),
    }
}

fn change(path: &Path, edit: impl FnOnce(&mut Table)) -> Result<String, Problem> {
    let source = read(path)?.unwrap_or_default();
    let mut document: DocumentMut = source.parse().map_err(|error: toml_edit::TomlError| {
        Problem::config(format!("{}: {}", path.display(), error.message()), "Correct that file.")
    })?;
    edit(document.as_table_mut());
    let changed = document.to_string();
    write_atomically(path, changed.as_bytes()).doing("write", path)?;
    Ok(changed)
}

/// Makes `provider/model` the user's model. `base_url` is for a provider that has no preset.
pub fn save_model(
    home: &Home,
    provider: &str,
    model: &str,
    base_url: Option<&str>,
) -> Result<(), Problem> {
    let saved = change(&home.config_file(), |root| {
        root["model"] = value(format!("{provider}/{model}"));
        let Some(base_url) = base_url else { return };
        let mut headerless = Table::new();
        headerless.set_implicit(true);
        let providers = root.entry("providers").or_insert(Item::Table(headerless));
        let entry = providers.as_table_like_mut().map(|all| all.entry(provider));
        let entry = entry.map(|entry| entry.or_insert(toml_edit::table()));
        if let Some(entry) = entry.and_then(Item::as_table_like_mut) {
            entry.insert("base_url", value(base_url));
        }
    });
    saved.map(drop)
}

/// Keys are filed under the URL they are for, so no other setting can send one elsewhere.
pub fn save_key(home: &Home, base_url: &str, key: &str) -> Result<(), Problem> {
    change(&home.keys_file(), |root| root[base_url] = value(key)).map(drop)
}

pub fn saved_key(home: &Home, base_url: &str) -> Result<Option<String>, Problem> {
    let path = home.keys_file();
    let mut keys: BTreeMap<String, String> = parse(&path, &read(&path)?.unwrap_or_default())?;
    Ok(keys.remove(base_url))
}

/// Makes `command` the project's check. It never blesses a file that the user has not trusted.
pub fn save_check(home: &Home, workspace: &Path, command: &str) -> Result<(), Problem> {
    let path = project_file(workspace);
    if read(&path)?.is_some_and(|text| !trust::covers(home, workspace, &text)) {
        let message = format!("{} is not trusted, so the check was not saved", path.display());
        return Err(Problem::config(message, "Read it, then run `reins trust`."));
    }
    let checks = toml_edit::Array::from_iter([command]);
    trust::remember(home, workspace, &change(&path, |root| root["checks"] = value(checks))?)
}
