//! Works out from a command's words and output what the sandbox kept from it.
//!
//! The kernel refuses without a reason, and a model that sees only "Read-only file system" tries
//! the next way around. Output is not trusted: it can only lead to a remark, or to a question.

use std::fmt;
use std::path::{Path, PathBuf};

use super::ports::LOOPBACK;
use super::{Sandbox, sockets};
use crate::policy::{Access, Destination, Grant, HostRule};
use crate::text;
use crate::workspace::{Bounds, TMP};

const READ_ONLY: [&str; 3] = ["read-only file system", "erofs", "resource busy"];
const NOT_PERMITTED: [&str; 3] = ["permission denied", "eacces", "operation not permitted"];
#[rustfmt::skip]
const NO_NETWORK: [&str; 8] = [
    "could not resolve", "name resolution", "network is unreachable", "eai_again", "enetunreach", "enotfound",
    "unknownhost", "socket creation failed",
];
const NO_SERVER: [&str; 4] =
    ["connection refused", "econnrefused", "failed to connect", "couldn't connect"];
const NO_LOGIN: [&str; 3] = ["failed to sign", "gh auth login", "could not read username"];
/// Some tools name the path a few lines before the error.
const LINES_BEFORE: usize = 4;
const MOST_WORDS: usize = 200;
const OUTSIDE: &str = "If the task needs that, call bash again with `outside` and your reason.";

#[derive(Default)]
pub struct Diagnosis {
    /// For the model.
    pub remarks: Vec<String>,
    /// The least that would let the command succeed, for the user to grant.
    pub remedy: Option<Remedy>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remedy {
    Path(Grant),
    Host(HostRule),
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(grant) => grant.path.display().fmt(f),
            Self::Host(host) => host.fmt(f),
        }
    }
}

impl Sandbox {
    /// Blocks.
    pub fn diagnose(&self, command: &str, output: &str, read_only: bool) -> Diagnosis {
        let bounds = self.workspace.bounds();
        let mut diagnosis = Diagnosis::default();
        let said = output.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
        let on_hidden =
            self.on_newly_hidden(&bounds).or_else(|| self.on_hidden(command, output, &bounds));
        if read_only && (says(&READ_ONLY) || says(&NOT_PERMITTED)) {
            diagnosis.remarks.push("In plan mode commands can write only to $TMPDIR.".into());
        } else if let Some(path) = self.refused_paths(output).find(|path| self.is_spared(path)) {
            let name = self.workspace.name(&path);
            diagnosis.remarks.push(format!(
                "{name} is read-only, since Reins cannot save it for an undo. {OUTSIDE}"
            ));
        } else if let Some((path, access)) = self.unwritable(output, &bounds) {
            let grant = self.workspace.remedy(&path, access, true);
            diagnosis.remarks.push(on_unwritable(
                &self.workspace.name(&path),
                access,
                grant.as_ref(),
            ));
            diagnosis.remedy = grant.map(Remedy::Path);
        }
        diagnosis.remarks.extend(on_hidden);
        diagnosis.remedy =
            diagnosis.remedy.or_else(|| self.own_secret(&format!("{command} {output}"), &bounds));
        if says(&NO_LOGIN) {
            diagnosis
                .remarks
                .push(format!("The user's keys and logins are hidden here. {OUTSIDE}"));
        }
        if says(&NO_NETWORK) {
            diagnosis.remarks.push(format!(
                "There is no DNS and no direct network, only the proxy in $HTTPS_PROXY. {OUTSIDE}"
            ));
        }
        if says(&NO_SERVER)
            && let Some(host) = self.closed_port(&format!("{output} {command}"))
        {
            diagnosis.remarks.push(format!("{host} is a server of the user's machine, and closed. The user can open it with --allow-host {host}"));
            diagnosis.remedy = diagnosis.remedy.or(Some(Remedy::Host(host)));
        }
        diagnosis
    }

    /// A program that loads its `.env` starts without it, and the model has to know why.
    fn on_newly_hidden(&self, bounds: &Bounds) -> Option<String> {
        if !self.means.namespaces {
            return None;
        }
        let hidden = bounds.hidden.iter().map(|secret| secret.path.clone());
        let mut disclosed = self.disclosed.lock();
        let new: Vec<_> = hidden.filter(|path| !disclosed.contains(path)).collect();
        let names: Vec<_> = new.iter().map(|path| self.workspace.name(path)).collect();
        disclosed.extend(new);
        (!names.is_empty()).then(|| {
            format!(
                "These hold secrets, so they read as empty and cannot be changed: {}. Don't add \
                 them to git. Keep throwaway keys in $TMPDIR.",
                text::some_of(&names, 10)
            )
        })
    }

    /// A hidden file reads as empty, and a closed socket is just not there.
    fn on_hidden(&self, command: &str, output: &str, bounds: &Bounds) -> Option<String> {
        let sockets = words(output)
            .filter(|word| word.contains(".sock"))
            .map(|word| word.trim_start_matches("//"));
        words(command).chain(sockets).take(MOST_WORDS).find_map(|word| {
            let path =
                self.workspace.locate(word.replace("$HOME/", "~/").trim_end_matches('.')).ok()?;
            let is_enforced = self.means.namespaces || !path.starts_with(self.workspace.root());
            let is_ordinary =
                path.starts_with("/dev") && !word.contains("nvidia") || path == Path::new(TMP);
            if !is_enforced || is_ordinary || !path.exists() {
                return None;
            }
            match bounds.layout.access(&path) {
                Access::Secret => Some(format!(
                    "{word} holds secrets, and is hidden. Don't look for another way to it."
                )),
                Access::Closed => Some(format!("{word} is the machine's, and closed. {OUTSIDE}")),
                Access::Write | Access::Read | Access::Protected => None,
            }
        })
    }

    fn is_spared(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.spared.lock().contains(above))
    }

    /// The path that an error message names, if the layout is why it could not be written.
    fn unwritable(&self, output: &str, bounds: &Bounds) -> Option<(PathBuf, Access)> {
        self.refused_paths(output).find_map(|path| {
            let access = bounds.layout.access(&path);
            (access != Access::Write).then_some((path, access))
        })
    }

    /// Those that the first complaint about a write may mean.
    fn refused_paths(&self, output: &str) -> impl Iterator<Item = PathBuf> {
        let lines: Vec<&str> = output.lines().collect();
        let is_refusal = |line: &&str| {
            let line = line.to_lowercase();
            let says = |signs: &[&str]| signs.iter().any(|sign| line.contains(sign));
            says(&READ_ONLY) || !self.means.namespaces && says(&NOT_PERMITTED)
        };
        let at = lines.iter().position(is_refusal);
        let nearby = at.map_or(&[][..], |at| &lines[at.saturating_sub(LINES_BEFORE)..=at]);
        let paths: Vec<_> = nearby.iter().rev().flat_map(|line| paths_in(line)).collect();
        paths.into_iter().take(MOST_WORDS).flat_map(|raw| self.workspace.locate(raw))
    }

    /// The user's secrets are never one key away, but one that a command made is.
    fn own_secret(&self, text: &str, bounds: &Bounds) -> Option<Remedy> {
        let is_named = |path: &PathBuf| {
            path.file_name().is_some_and(|name| text.contains(&*name.to_string_lossy()))
        };
        let generated = self.workspace.boundary().generated_secrets();
        let path = generated
            .into_iter()
            .find(|path| is_named(path) && bounds.layout.access(path).is_hidden())?;
        self.means.namespaces.then_some(Remedy::Path(Grant { path, writable: true }))
    }

    fn closed_port(&self, text: &str) -> Option<HostRule> {
        let listeners = sockets::listeners();
        let rules = self.network.rules();
        let ports = text.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u16>);
        let mut served = ports.filter(|port| {
            *port > 255
                && !self.is_own(*port)
                && listeners.iter().any(|listener| listener.port == *port)
        });
        let closed = served.find(|port| {
            !rules.iter().any(|rule| rule.covers(&Destination::at(LOOPBACK[0], *port)))
        });
        closed.map(|port| Destination::at(LOOPBACK[0], port).rule())
    }
}

fn on_unwritable(name: &str, access: Access, grant: Option<&Grant>) -> String {
    let offer = grant
        .map(|grant| format!(" The user can open it with `--grant {grant}`."))
        .unwrap_or_default();
    match access {
        Access::Protected => format!(
            "{name} is read-only, since it can run code outside the sandbox later. {OUTSIDE}"
        ),
        Access::Secret => format!(
            "{name} counts as a secret, so it cannot be changed or deleted. If it is none, the user \
             can exempt it with a `!` pattern in [sandbox] secrets."
        ),
        Access::Read | Access::Closed | Access::Write => {
            format!(
                "{name} is outside the workspace, and read-only. Write in the workspace or $TMPDIR.{offer}"
            )
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ";&|<>()'\"`=:,@".contains(c))
        .filter(|word| !word.is_empty())
}

/// The likeliest first: what is quoted, then whole fields, then words, each from the line's end.
/// The first field is the name of the program that complains.
fn paths_in(line: &str) -> Vec<&str> {
    let quoted: Vec<_> = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2).collect();
    let said = line.split_once(": ").map_or(line, |(_, rest)| rest);
    let fields = said.rsplit(": ").filter(|field| field.starts_with(['/', '.', '~']));
    let loose =
        said.split([' ', ':']).rev().filter(|word| !word.starts_with(['\'', '"', '`', '‘']));
    let all = quoted.into_iter().rev().chain(fields).chain(loose);
    all.filter(|word| word.contains('/') || word.starts_with('.') && word.len() > 2).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_found_in_the_words_of_common_tools() {
        for line in [
            "/usr/bin/bash: line 1: /srv/my data/a: Read-only file system",
            "cp: cannot create regular file '/srv/my data/a': Read-only file system",
            "mkdir: cannot create directory ‘/srv/my data/a’: Read-only file system",
            "OSError: [Errno 30] Read-only file system: '/srv/my data/a'",
            "error: failed to create directory `/srv/my data/a`",
            "Error: EROFS: read-only file system, open '/srv/my data/a'",
        ] {
            assert_eq!(paths_in(line)[0], "/srv/my data/a", "{line}");
        }
    }
}
