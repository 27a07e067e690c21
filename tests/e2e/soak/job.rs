//! Work whose every step leaves a trace: an edit fills a slot, and a command adds a line to a ledger.

use std::path::Path;

use fastrand::Rng;
use tempfile::TempDir;

use crate::support::*;

/// The check needs it.
pub const LICENCE: &str = "LICENCE";

pub struct Job {
    /// One is the main agent's own work. Several are the tasks of a plan.
    pub parts: Vec<Part>,
    /// Outside the workspace and its disk, so that every run of a command shows.
    ledger: TempDir,
}

pub struct Part {
    pub id: String,
    pub steps: Vec<Step>,
    after: Vec<String>,
    resources: Vec<&'static str>,
}

pub struct Step {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Edit,
    Create,
    /// With what it does after it has signed the ledger.
    Command(&'static str),
}

const KINDS: [Kind; 6] = [
    Kind::Edit,
    Kind::Edit,
    Kind::Create,
    Kind::Command("true"),
    Kind::Command("sleep 0.03"),
    Kind::Command("setsid sleep 600 &"),
];

impl Job {
    pub fn random(rng: &mut Rng) -> Self {
        let count = if rng.bool() { 1 } else { rng.usize(2..=3) };
        let part = |number: usize| {
            let id = format!("t{number}");
            let mut kinds = vec![Kind::Edit];
            kinds.extend((0..rng.usize(1..7 - count)).map(|_| rng.choice(KINDS).unwrap()));
            rng.shuffle(&mut kinds);
            let step = |(at, kind)| Step { name: format!("{id}s{at}"), kind };
            Part {
                steps: kinds.into_iter().enumerate().map(step).collect(),
                after: (0..number).filter(|_| rng.u8(..4) == 0).map(|n| format!("t{n}")).collect(),
                resources: Vec::from_iter((rng.u8(..3) == 0).then_some("db")),
                id,
            }
        };
        Self { parts: (0..count).map(part).collect(), ledger: tempfile::tempdir().unwrap() }
    }

    pub fn lay_out(&self, project: &Project) {
        for part in &self.parts {
            project.write(&part.file(), part.slots("todo"));
        }
        project.write(LICENCE, "");
        project.commit_all();
    }

    pub fn ledger(&self) -> &Path {
        self.ledger.path()
    }

    pub fn check(&self) -> String {
        let checks: String = self.parts.iter().map(|part| part.check() + " && ").collect();
        format!("{checks}test -f {LICENCE}")
    }

    pub fn plan(&self) -> Reply {
        let task = |part: &Part| {
            json!({"id": part.id, "title": part.id, "files": [format!("{}/**", part.id)],
                "after": part.after, "resources": part.resources, "checks": [part.check()]})
        };
        let tasks: Vec<_> = self.parts.iter().map(task).collect();
        call("propose_plan", json!({"goal": "Fill in the slots", "tasks": tasks}))
    }
}

impl Part {
    /// The user edits this one too.
    pub fn file(&self) -> String {
        format!("{}/slots.txt", self.id)
    }

    pub fn file_of(&self, step: &Step) -> String {
        if step.kind == Kind::Create {
            format!("{}/{}.txt", self.id, step.name)
        } else {
            self.file()
        }
    }

    /// They are far enough from the file's end to merge with what the user adds there.
    pub fn slots(&self, state: &str) -> String {
        let edits = self.steps.iter().filter(|step| step.kind == Kind::Edit);
        edits.map(|step| format!("{} {state}\n", step.name)).collect::<String>() + "\nNotes\n\n"
    }

    fn check(&self) -> String {
        let writes = self.steps.iter().filter(|step| !matches!(step.kind, Kind::Command(_)));
        let greps = writes.map(|step| format!("grep -q '{}' {}", step.done(), self.file_of(step)));
        greps.collect::<Vec<_>>().join(" && ")
    }
}

impl Step {
    pub fn done(&self) -> String {
        format!("{} done", self.name)
    }
}
