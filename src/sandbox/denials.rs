//! Tells the model what the sandbox kept from a command.
//!
//! The kernel refuses without a reason, and a model that sees only "Read-only file system" tries
//! the next way around. A remark needs a fact: a call that was refused, or a path that is hidden.
//! The command's words and output only say whether that fact mattered.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ports::LOOPBACK;
use super::refusals::Refusals;
use super::{Sandbox, git, sockets};
use crate::policy::{Access, Destination, FileAction, Grant, HostRule};
use crate::text;
use crate::workspace::{Bounds, TMP};

const READ_ONLY: [&str; 3] = ["read-only file system", "erofs", "resource busy"];
const NOT_PERMITTED: [&str; 3] = ["permission denied", "eacces", "operation not permitted"];
#[rustfmt::skip]
const NO_NETWORK: [&str; 12] = [
    "resolve host", "name resolution", "name or service not known", "nodename nor servname", "no such host",
    "network is unreachable", "eai_again", "enetunreach", " enotfound", "unknownhost", "socket creation failed",
    "dial udp",
];
const MISSING: [&str; 8] = [
    "no such file",
    "not found",
    "enoent",
    "not exist",
    "cannot find",
    "can't open",
    "not a git repo",
    "failed to read",
];
const NO_SERVER: [&str; 4] =
    ["connection refused", "econnrefused", "failed to connect", "couldn't connect"];
const NO_LOGIN: [&str; 3] = ["failed to sign", "gh auth login", "could not read username"];
/// Some tools name the path a few lines before the error.
const LINES_BEFORE: usize = 4;
const MOST_WORDS: usize = 200;
/// Of the latest commands, whose refusals are kept. A job is asked about long after its start.
const MOST_ACCOUNTS: usize = 256;
const PLANNING: &str =
    "In plan mode commands can write only to $TMPDIR and to ignored build folders.";
const OUTSIDE: &str = "If the task needs that, call bash again with `outside` and your reason.";

#[derive(Default)]
pub struct Diagnosis {
    /// For the model.
    pub remarks: Vec<String>,
    /// The least that would let the command succeed, for the user to grant.
    pub remedy: Option<Remedy>,
}

impl Diagnosis {
    fn add(&mut self, more: Self) {
        self.remarks.extend(more.remarks);
        self.remedy = self.remedy.take().or(more.remedy);
    }

    /// The remark names the grant, if there is one that helps.
    fn of(remark: String, grant: Option<Grant>) -> Self {
        let offer =
            grant.as_ref().map(|grant| format!(" The user can open it with `--grant {grant}`."));
        Self { remarks: vec![remark + &offer.unwrap_or_default()], remedy: grant.map(Remedy::Path) }
    }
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
    /// Where the refusals of a new command are noted.
    pub(super) fn open_account(&self, command: String) -> Arc<Refusals> {
        let refusals = Arc::new(Refusals::new(self.warden.lock().undelivered()));
        let mut all = self.refusals.lock();
        all.truncate(MOST_ACCOUNTS - 1);
        all.push_front((command, refusals.clone()));
        refusals
    }

    /// `None` where the kernel does not tell.
    fn refusals_of(&self, command: &str) -> Option<Arc<Refusals>> {
        let all = self.refusals.lock();
        let latest = all.iter().find(|(text, _)| text == command);
        latest.filter(|_| self.means.notifications).map(|(_, refusals)| refusals.clone())
    }

    /// Blocks.
    pub fn diagnose(
        &self,
        command: &str,
        output: &str,
        failed: bool,
        read_only: bool,
    ) -> Diagnosis {
        let (bounds, refusals) = (self.workspace.bounds(), self.refusals_of(command));
        let mut diagnosis = Diagnosis::default();
        let said = output.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
        let complains = says(&READ_ONLY) || says(&NOT_PERMITTED);
        let unwritable = match &refusals {
            Some(refusals) => {
                culprit(refusals.writes(), output, complains, failed.then_some(command))
            }
            None => self.unwritable(output, &bounds, read_only),
        };
        match unwritable {
            Some(_) if read_only => diagnosis.remarks.push(PLANNING.into()),
            Some((path, access)) => diagnosis = self.on_unwritable(&path, access),
            None => {}
        }
        let hidden = self.hidden_path(command, output, &bounds);
        if let Some(remark) = self.on_newly_hidden(&bounds) {
            diagnosis.remarks.push(remark);
        }
        if let Some((path, access)) = hidden.filter(|_| diagnosis.remedy.is_none()) {
            diagnosis.add(self.on_hidden(&path, access, &bounds));
        }
        diagnosis.remedy =
            diagnosis.remedy.or_else(|| self.own_secret(&format!("{command} {output}"), &bounds));
        if failed && says(&NO_LOGIN) {
            diagnosis
                .remarks
                .push(format!("The user's keys and logins are hidden here. {OUTSIDE}"));
        } else if command.contains("git commit") && git::signs(&self.workspace) {
            diagnosis.remarks.push(format!(
                "Commits are not signed here, since the user's key is hidden. {OUTSIDE}"
            ));
        }
        let lacked_network = |refusals: Arc<Refusals>| {
            refusals.has_network() || self.warden.lock().undelivered() > refusals.undelivered_before
        };
        if (says(&NO_NETWORK) || failed && says(&NOT_PERMITTED) && diagnosis.remarks.is_empty())
            && refusals.map_or(says(&NO_NETWORK), lacked_network)
        {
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
        if !self.hides_in_workspace() {
            return None;
        }
        let hidden = bounds.hidden.iter().map(|secret| secret.path.clone());
        let mut disclosed = self.disclosed.lock();
        let new: Vec<_> = hidden.filter(|path| !disclosed.contains(path)).collect();
        let names: Vec<_> = new.iter().map(|path| self.workspace.name(path)).collect();
        disclosed.extend(new);
        (!names.is_empty()).then(|| {
            format!(
                "These hold secrets, so they read as empty and cannot be changed: {}. If the work \
                 needs one, the user can open it with `--grant FILE`. Keep throwaway keys in $TMPDIR.",
                text::some_of(&names, 10)
            )
        })
    }

    fn hides_in_workspace(&self) -> bool {
        self.means.namespaces || self.means.notifications || !cfg!(target_os = "linux")
    }

    /// A file of the machine's that the command names, or says that it missed, and that is hidden.
    fn hidden_path(
        &self,
        command: &str,
        output: &str,
        bounds: &Bounds,
    ) -> Option<(PathBuf, Access)> {
        let is_complaint = |line: &&str| {
            let line = line.to_lowercase();
            MISSING.iter().chain(&NOT_PERMITTED).any(|sign| line.contains(sign))
                || line.contains(".sock")
        };
        let missed = output
            .lines()
            .filter(is_complaint)
            .flat_map(|line| paths_in(line).into_iter().chain(words(line)));
        let missed = missed.filter(|word| word.contains('/')).take(MOST_WORDS);
        missed.chain(words(command).take(MOST_WORDS)).find_map(|word| {
            let word = word.replace("$HOME/", "~/").replace("///", "/");
            let path = self
                .workspace
                .locate(word.strip_suffix('.').filter(|it| !it.ends_with('.')).unwrap_or(&word))
                .ok()?;
            let is_enforced = self.hides_in_workspace() || !path.starts_with(self.workspace.root());
            let is_ordinary =
                path.starts_with("/dev") && !word.contains("nvidia") || path == Path::new(TMP);
            // It only leads to the workspace, or to something else that is open.
            let is_on_the_way = || {
                bounds
                    .layout
                    .entries()
                    .any(|(it, access)| !access.is_hidden() && it.starts_with(&path))
            };
            let access = bounds.layout.access(&path);
            let is_kept = access.is_hidden()
                && is_enforced
                && !is_ordinary
                && path.exists()
                && !is_on_the_way();
            is_kept.then_some((path, access))
        })
    }

    fn on_hidden(&self, path: &Path, access: Access, bounds: &Bounds) -> Diagnosis {
        let name = self.workspace.name(path);
        let is_special = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
        match bounds.imported.forbids(FileAction::Read, path, path.is_dir()) {
            Some(file) => Diagnosis::of(
                format!("{name} is hidden, since {} forbids it.", self.workspace.name(file)),
                None,
            ),
            None if access == Access::Secret => Diagnosis::of(
                format!("{name} holds secrets, and is hidden. Don't look for another way to it."),
                None,
            ),
            None if is_special => {
                Diagnosis::of(format!("{name} is the machine's, and closed. {OUTSIDE}"), None)
            }
            None => Diagnosis::of(
                format!("{name} is outside the workspace, and closed."),
                self.workspace.remedy(path, access, false),
            ),
        }
    }

    fn on_unwritable(&self, path: &Path, access: Access) -> Diagnosis {
        let name = self.workspace.name(path);
        let is_spared = path.ancestors().any(|above| self.spared.lock().contains(above));
        let imported = self.workspace.bounds().imported;
        let remark = match (access, imported.forbids(FileAction::Edit, path, false)) {
            _ if is_spared => {
                format!("{name} is read-only, since Reins cannot save it for an undo. {OUTSIDE}")
            }
            (_, Some(file)) => format!(
                "{name} is read-only, since {} forbids changing it.",
                self.workspace.name(file)
            ),
            (Access::Protected, _) => format!(
                "{name} is read-only, since it can run code outside the sandbox later. {OUTSIDE}"
            ),
            (Access::Secret, _) => format!(
                "{name} counts as a secret, so it cannot be changed or deleted. If it is none, the user \
                 can exempt it with a `!` pattern in [sandbox] secrets."
            ),
            (Access::Read | Access::Closed | Access::Write, _) => {
                format!(
                    "{name} is outside the workspace, and read-only. Write in the workspace or $TMPDIR."
                )
            }
        };
        Diagnosis::of(remark, self.workspace.remedy(path, access, true))
    }

    /// Where refusals are not known: a path that an error message names, and that is read-only.
    fn unwritable(
        &self,
        output: &str,
        bounds: &Bounds,
        read_only: bool,
    ) -> Option<(PathBuf, Access)> {
        self.refused_paths(output).find_map(|path| {
            let access = bounds.layout.access(&path);
            let is_spared = path.ancestors().any(|above| self.spared.lock().contains(above));
            (access != Access::Write || is_spared || read_only).then_some((path, access))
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
        self.hides_in_workspace().then_some(Remedy::Path(Grant { path, writable: true }))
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

/// Of the `refused` writes, the one that the command minded. Programs try many that they do without.
fn culprit(
    refused: Vec<(PathBuf, Access)>,
    output: &str,
    complains: bool,
    failed_command: Option<&str>,
) -> Option<(PathBuf, Access)> {
    let named_in = |text: &str| {
        let names: HashSet<_> = words(text)
            .filter_map(|word| word.trim_matches(['‘', '’']).rsplit('/').next())
            .collect();
        refused.iter().find(|(path, _)| {
            path.file_name().and_then(|name| name.to_str()).is_some_and(|name| names.contains(name))
        })
    };
    let has_missed = || MISSING.iter().any(|sign| output.to_lowercase().contains(sign));
    let in_output = named_in(output).filter(|_| complains || has_missed());
    in_output
        .or_else(|| named_in(failed_command?))
        .or(refused.first().filter(|_| complains))
        .cloned()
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
