//! Tells the model what the sandbox kept from a command.
//!
//! The kernel gives no reason, and a model that sees only "Read-only file system" tries to get
//! around it. Each remark rests on a fact: a refused call, or a hidden path. The command's text and
//! output only decide whether that fact mattered.

mod error_text;
mod files;

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use serde::{Deserialize, Serialize};

use self::error_text::{NO_LOGIN, NO_NETWORK, NO_SERVER, NOT_PERMITTED, mentions};
use self::files::FileDiagnoser;
use super::git;
use super::ipc::KernelFeatures;
use super::ports::Ports;
use super::refusals::{RefusalHistory, Refusals};
use crate::policy::{FileAction, Grant, HostRule};
use crate::text;
use crate::workspace::{Bounds, Workspace};

const OUTSIDE_HINT: &str =
    "If the task needs that, call bash again with `outside` and your reason.";

#[derive(Clone, Copy)]
pub struct DiagnosisInput<'a> {
    pub command: &'a str,
    pub output: &'a str,
    pub failed: bool,
    pub read_only: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Diagnosis {
    /// Explanations for the model.
    pub remarks: Vec<String>,
    /// The smallest grant that would let the command succeed.
    pub suggested_grant: Option<SuggestedGrant>,
}

impl Diagnosis {
    fn add(&mut self, more: Self) {
        self.remarks.extend(more.remarks);
        self.suggested_grant = self.suggested_grant.take().or(more.suggested_grant);
    }

    /// A diagnosis of one remark, which also names `grant` if there is one.
    fn of(remark: String, grant: Option<Grant>) -> Self {
        let offer =
            grant.as_ref().map(|grant| format!(" The user can open it with `--grant {grant}`."));
        Self {
            remarks: vec![remark + &offer.unwrap_or_default()],
            suggested_grant: grant.map(SuggestedGrant::Path),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum SuggestedGrant {
    Path(Grant),
    Host(HostRule),
}

impl fmt::Display for SuggestedGrant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(grant) => grant.path.display().fmt(f),
            Self::Host(host) => host.fmt(f),
        }
    }
}

pub struct Diagnoser {
    workspace: Workspace,
    features: KernelFeatures,
    ports: Arc<Ports>,
    history: RefusalHistory,
    /// The hidden files that the model has been told about.
    reported_hidden: Mutex<HashSet<PathBuf>>,
    has_noted_own_path: AtomicBool,
}

impl Diagnoser {
    pub fn new(workspace: Workspace, features: KernelFeatures, ports: Arc<Ports>) -> Self {
        let (history, reported_hidden, has_noted_own_path) = Default::default();
        Self { workspace, features, ports, history, reported_hidden, has_noted_own_path }
    }

    /// Starts the record of what `command` is refused.
    pub fn track(&self, command: String) -> Arc<Refusals> {
        self.history.open(command, self.ports.undelivered_packets())
    }

    pub fn diagnose(
        &self,
        finished: DiagnosisInput<'_>,
        unsavable: &BTreeSet<PathBuf>,
    ) -> Diagnosis {
        let (workspace, bounds) = (&self.workspace, self.workspace.bounds());
        let refusals = self.history.of(finished.command).filter(|_| self.features.notifications);
        let hides_in_workspace =
            self.features.namespaces || self.features.notifications || !cfg!(target_os = "linux");
        let files =
            FileDiagnoser { finished, workspace, bounds: &bounds, unsavable, hides_in_workspace };
        let mut diagnosis =
            files.explain_write(refusals.as_deref().map(Refusals::writes)).unwrap_or_default();
        if diagnosis.suggested_grant.is_none() {
            diagnosis.add(files.explain_read().unwrap_or_default());
        }
        diagnosis.remarks.extend(refusals.as_deref().and_then(Refusals::staged).map(|path| {
            format!(
                "Git was stopped from recording the hidden {} as empty. Name the files to add.",
                workspace.name(&path)
            )
        }));
        diagnosis.remarks.extend(files.explain_tracked_secret());
        let is_explained = !diagnosis.remarks.is_empty();
        diagnosis.suggested_grant = diagnosis.suggested_grant.or_else(|| files.generated_secret());
        diagnosis
            .remarks
            .splice(0..0, hides_in_workspace.then(|| self.explain_newly_hidden(&bounds)).flatten());
        diagnosis.remarks.extend(self.explain_hidden_keys(finished));
        diagnosis.add(self.explain_network(finished, refusals.as_deref(), is_explained));
        let is_untold = |_: &String| !self.has_noted_own_path.swap(true, Ordering::Relaxed);
        diagnosis.remarks.extend(files.explain_worktree_path().filter(is_untold));
        diagnosis
    }

    fn explain_hidden_keys(
        &self,
        DiagnosisInput { command, output, failed, .. }: DiagnosisInput<'_>,
    ) -> Option<String> {
        if failed && mentions(output, NO_LOGIN) {
            return Some(format!("The user's keys and logins are hidden here. {OUTSIDE_HINT}"));
        }
        (command.contains("git commit") && git::signs(&self.workspace)).then(|| {
            format!("Commits are not signed here, since the user's key is hidden. {OUTSIDE_HINT}")
        })
    }

    /// Explains failed connections that bypassed the proxy. The proxy explains its own refusals.
    fn explain_network(
        &self,
        finished: DiagnosisInput<'_>,
        refusals: Option<&Refusals>,
        is_explained: bool,
    ) -> Diagnosis {
        let (mut diagnosis, DiagnosisInput { command, output, failed, .. }) =
            (Diagnosis::default(), finished);
        let complains = mentions(output, NO_NETWORK);
        let may_matter = complains || failed && !is_explained && mentions(output, NOT_PERMITTED);
        let was_refused = |it: &Refusals| {
            it.has_network() || self.ports.undelivered_packets() > it.undelivered_before
        };
        if may_matter && refusals.map_or(complains, was_refused) {
            let remark = "There is no DNS and no direct network, only the proxy in $HTTPS_PROXY.";
            diagnosis.remarks.push(format!("{remark} {OUTSIDE_HINT}"));
        }
        if mentions(output, NO_SERVER)
            && let Some(host) = self.closed_port(&format!("{output} {command}"))
        {
            diagnosis.remarks.push(format!(
                "{host} is a server on the user's machine, which commands may not reach. The user can open it with --allow-host {host}"
            ));
            diagnosis.suggested_grant = Some(SuggestedGrant::Host(host));
        }
        diagnosis
    }

    /// Names each hidden file once, since a program may silently start without its `.env`.
    fn explain_newly_hidden(&self, bounds: &Bounds) -> Option<String> {
        let hidden = bounds.hidden.iter().map(|secret| secret.path.clone());
        let mut reported_hidden = self.reported_hidden.lock();
        let new: Vec<_> = hidden.filter(|path| !reported_hidden.contains(path)).collect();
        let by_rule = new
            .iter()
            .any(|path| bounds.imported.forbids(FileAction::Read, path, path.is_dir()).is_some());
        let why = if by_rule { "are hidden" } else { "hold secrets" };
        let names: Vec<_> = new.iter().map(|path| self.workspace.name(path)).collect();
        reported_hidden.extend(new);
        (!names.is_empty()).then(|| {
            format!(
                "These {why}, so they read as empty and cannot be changed: {}. If the work \
                 needs one, the user can open it with `--grant FILE`. Keep throwaway keys in $TMPDIR.",
                text::some_of(&names, 10)
            )
        })
    }

    fn closed_port(&self, text: &str) -> Option<HostRule> {
        let ports = text.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u16>);
        self.ports.first_closed(ports.filter(|port| *port > 255))
    }
}
