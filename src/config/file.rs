//! Reads TOML files with exact error messages, and changes them without losing a comment.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::{Home, Wire, project_file, read_regular, trust, write_atomically};
use crate::policy::{Grant, HostRule};
use crate::protocol::{IoContext, Problem};
use crate::text;

const MAX_FILE_BYTES: u64 = 1_000_000;

/// Reads a settings file in any encoding. `None` if the file does not exist.
pub fn read(path: &Path) -> Result<Option<String>, Problem> {
    match read_regular(path, MAX_FILE_BYTES) {
        Ok(bytes) => Ok(Some(text::unix_newlines(&text::decode_lossy(&bytes)))),
        Err(e) if matches!(e.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(Problem::config(
            format!("cannot read {}: {error}", path.display()),
            "Make it a readable text file of at most 1 MB, or remove it.",
        )),
    }
}

pub fn parse<T: DeserializeOwned>(path: &Path, source: &str) -> Result<T, Problem> {
    toml::from_str(source).map_err(|error| {
        let before = text::head(source, error.span().map_or(0, |span| span.start));
        let line = before.matches('\n').count() + 1;
        let message = format!("{}, line {line}: {}", path.display(), error.message());
        let text = source.lines().nth(line - 1).unwrap_or_default();
        Problem::config(message, hint(error.message(), text))
    })
}

/// Suggests a fix. Serde reports a typo as: unknown field `x`, expected one of `a`, `b`.
fn hint(message: &str, line: &str) -> String {
    // Text pasted from a web page or a word processor can hold look-alike characters.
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

fn edit_file(path: &Path, edit: impl FnOnce(&mut Table)) -> Result<String, Problem> {
    let source = read(path)?.unwrap_or_default();
    let mut document: DocumentMut = source.parse().map_err(|error: toml_edit::TomlError| {
        Problem::config(format!("{}: {}", path.display(), error.message()), "Correct that file.")
    })?;
    edit(document.as_table_mut());
    let changed = document.to_string();
    write_atomically(path, changed.as_bytes()).doing("write", path)?;
    Ok(changed)
}

/// Makes `provider/model` the user's model. `server` is for a provider that has no preset.
pub fn save_model(
    home: &Home,
    provider: &str,
    model: &str,
    server: Option<(&str, Option<Wire>)>,
) -> Result<(), Problem> {
    let saved = edit_file(&home.config_file(), |root| {
        root["model"] = value(format!("{provider}/{model}"));
        let Some((base_url, wire)) = server else { return };
        let mut headerless = Table::new();
        headerless.set_implicit(true);
        let providers = root.entry("providers").or_insert(Item::Table(headerless));
        let entry = providers.as_table_like_mut().map(|all| all.entry(provider));
        let entry = entry.map(|entry| entry.or_insert(toml_edit::table()));
        if let Some(entry) = entry.and_then(Item::as_table_like_mut) {
            entry.insert("base_url", value(base_url));
            match wire {
                Some(wire) => entry.insert("wire_api", value(wire.to_string())),
                None => entry.remove("wire_api"),
            };
        }
    });
    saved.map(drop)
}

pub fn save_theme(home: &Home, name: &str) -> Result<(), Problem> {
    edit_file(&home.config_file(), |root| root["theme"] = value(name)).map(drop)
}

pub fn save_paid_fallback(home: &Home) -> Result<(), Problem> {
    let saved = edit_file(&home.config_file(), |root| {
        if let Some(routing) =
            root.entry("routing").or_insert(toml_edit::table()).as_table_like_mut()
        {
            routing.insert("paid_fallback", value(true));
        }
    });
    saved.map(drop)
}

/// Keys are stored by base URL, so a change of settings cannot send one to another server.
pub fn save_key(home: &Home, base_url: &str, key: &str) -> Result<(), Problem> {
    edit_file(&home.keys_file(), |root| root[base_url] = value(key)).map(drop)
}

/// The saved keys, by base URL.
pub fn saved_keys(home: &Home) -> Result<BTreeMap<String, String>, Problem> {
    let path = home.keys_file();
    parse(&path, &read(&path)?.unwrap_or_default())
}

pub fn save_host(home: &Home, host: &HostRule) -> Result<(), Problem> {
    edit_file(&home.config_file(), |root| allow_host(root, host)).map(drop)
}

pub fn save_grant(home: &Home, workspace: &Path, grant: &Grant) -> Result<(), Problem> {
    // Saved relative to `~`, since others on the project have another home folder.
    let in_home = std::env::home_dir()
        .and_then(|user| Some(Path::new("~").join(grant.path.strip_prefix(user).ok()?)));
    let grant = Grant { path: in_home.unwrap_or_else(|| grant.path.clone()), ..*grant };
    edit_project_file(home, workspace, |root| {
        append_to_list(root, ["sandbox", "grants"], grant.to_string())
    })
}

/// Sets the project's check and adds hosts.
pub fn save_project(
    home: &Home,
    workspace: &Path,
    check: Option<&str>,
    hosts: &[HostRule],
) -> Result<(), Problem> {
    edit_project_file(home, workspace, |root| {
        if let Some(check) = check {
            root["checks"] = value(Array::from_iter([check]));
        }
        hosts.iter().for_each(|host| allow_host(root, host));
    })
}

/// Edits the project's settings and trusts the result. Refuses if they were untrusted before.
fn edit_project_file(
    home: &Home,
    workspace: &Path,
    edit: impl FnOnce(&mut Table),
) -> Result<(), Problem> {
    trust::require(home, workspace)?;
    let path = project_file(home, workspace);
    if path.is_symlink() || path.parent().is_some_and(Path::is_symlink) {
        let message =
            format!("{} is reached through a symlink, so nothing was saved", path.display());
        return Err(Problem::config(message, "Edit it yourself, then run `reins trust`."));
    }
    trust::SettingsFile::Project.accept(home, workspace, &edit_file(&path, edit)?)
}

fn allow_host(root: &mut Table, host: &HostRule) {
    append_to_list(root, ["network", "allow"], host.to_string());
}

fn append_to_list(root: &mut Table, [table, list]: [&str; 2], item: String) {
    let table = root.entry(table).or_insert(toml_edit::table()).as_table_like_mut();
    let list = table.map(|table| table.entry(list).or_insert(value(Array::new())));
    if let Some(list) = list.and_then(Item::as_array_mut) {
        list.push(item);
    }
}
