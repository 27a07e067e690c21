//! Tells the model what the sandbox kept from a command.
//!
//! The kernel refuses without a reason, and a model that sees only "Read-only file system" tries
//! the next way around. A remark needs a fact: a call that was refused, or a path that is hidden.
//! The command's words and output only say whether that fact mattered.

mod complaints;
mod files;

use std::fmt;
use std::sync::atomic::Ordering;

use self::complaints::{NO_LOGIN, NO_NETWORK, NO_SERVER, NOT_PERMITTED, says};
use self::files::Files;
use super::ports::LOOPBACK;
use super::refusals::Refusals;
use super::{Sandbox, git, sockets};
use crate::policy::{Destination, FileAction, Grant, HostRule};
use crate::text;
use crate::workspace::Bounds;

const OUTSIDE: &str = "If the task needs that, call bash again with `outside` and your reason.";

/// A command that has run.
#[derive(Clone, Copy)]
pub struct Ended<'a> {
    pub command: &'a str,
    pub output: &'a str,
    pub failed: bool,
    pub read_only: bool,
}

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
    /// Blocks.
    pub fn diagnose(&self, ended: Ended<'_>) -> Diagnosis {
        let (workspace, bounds, spared) =
            (&self.workspace, self.workspace.bounds(), self.spared.lock().clone());
        let refusals = self.accounts.of(ended.command).filter(|_| self.means.notifications);
        let hides_in_workspace =
            self.means.namespaces || self.means.notifications || !cfg!(target_os = "linux");
        let files =
            Files { ended, workspace, bounds: &bounds, spared: &spared, hides_in_workspace };
        let mut diagnosis =
            files.on_writing(refusals.as_deref().map(Refusals::writes)).unwrap_or_default();
        if diagnosis.remedy.is_none() {
            diagnosis.add(files.on_reading().unwrap_or_default());
        }
        diagnosis.remarks.extend(refusals.as_deref().and_then(Refusals::staged).map(|path| {
            format!(
                "Git was stopped from recording the hidden {} as empty. Name the files to add.",
                workspace.name(&path)
            )
        }));
        diagnosis.remarks.extend(files.on_tracked_secret());
        let is_explained = !diagnosis.remarks.is_empty();
        diagnosis.remedy = diagnosis.remedy.or_else(|| files.own_secret());
        diagnosis
            .remarks
            .splice(0..0, hides_in_workspace.then(|| self.on_newly_hidden(&bounds)).flatten());
        diagnosis.remarks.extend(self.on_keys(ended));
        diagnosis.add(self.on_network(ended, refusals.as_deref(), is_explained));
        let is_untold = |_: &String| !self.has_told_of_path.swap(true, Ordering::Relaxed);
        diagnosis.remarks.extend(files.on_own_path().filter(is_untold));
        diagnosis
    }

    fn on_keys(&self, Ended { command, output, failed, .. }: Ended<'_>) -> Option<String> {
        if failed && says(output, NO_LOGIN) {
            return Some(format!("The user's keys and logins are hidden here. {OUTSIDE}"));
        }
        (command.contains("git commit") && git::signs(&self.workspace)).then(|| {
            format!("Commits are not signed here, since the user's key is hidden. {OUTSIDE}")
        })
    }

    /// The proxy tells of its own refusals. These are of what went past it.
    fn on_network(
        &self,
        ended: Ended<'_>,
        refusals: Option<&Refusals>,
        is_explained: bool,
    ) -> Diagnosis {
        let (mut diagnosis, Ended { command, output, failed, .. }) = (Diagnosis::default(), ended);
        let complains = says(output, NO_NETWORK);
        let may_mind = complains || failed && !is_explained && says(output, NOT_PERMITTED);
        let was_refused = |it: &Refusals| {
            it.has_network() || self.warden.lock().undelivered() > it.undelivered_before
        };
        if may_mind && refusals.map_or(complains, was_refused) {
            let remark = "There is no DNS and no direct network, only the proxy in $HTTPS_PROXY.";
            diagnosis.remarks.push(format!("{remark} {OUTSIDE}"));
        }
        if says(output, NO_SERVER)
            && let Some(host) = self.closed_port(&format!("{output} {command}"))
        {
            diagnosis.remarks.push(format!(
                "{host} is a server of the user's machine, and closed. The user can open it with --allow-host {host}"
            ));
            diagnosis.remedy = Some(Remedy::Host(host));
        }
        diagnosis
    }

    /// A program that loads its `.env` starts without it, and the model has to know why.
    fn on_newly_hidden(&self, bounds: &Bounds) -> Option<String> {
        let hidden = bounds.hidden.iter().map(|secret| secret.path.clone());
        let mut disclosed = self.disclosed.lock();
        let new: Vec<_> = hidden.filter(|path| !disclosed.contains(path)).collect();
        let by_rule = new
            .iter()
            .any(|path| bounds.imported.forbids(FileAction::Read, path, path.is_dir()).is_some());
        let why = if by_rule { "are hidden" } else { "hold secrets" };
        let names: Vec<_> = new.iter().map(|path| self.workspace.name(path)).collect();
        disclosed.extend(new);
        (!names.is_empty()).then(|| {
            format!(
                "These {why}, so they read as empty and cannot be changed: {}. If the work \
                 needs one, the user can open it with `--grant FILE`. Keep throwaway keys in $TMPDIR.",
                text::some_of(&names, 10)
            )
        })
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
