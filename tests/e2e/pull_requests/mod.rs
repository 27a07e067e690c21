//! Pull requests, with the real `gh` against a mock of GitHub's API, and a real bare repository.

mod github;
mod gitlab;
mod opening;
mod reading;
mod watching;
mod work;

use crate::support::*;

const CODE: &str = "def tax(x):\n    return x\n";
const TAXED: &str = "def tax(x):\n    return x * 2\n";

/// A clone of `../remote.git`, which git takes to be at `url`.
pub fn clone_of(url: &str) -> Project {
    let project = Project::with_system_path();
    project.configure("prove.background = false");
    project.write("tax.py", CODE);
    project.write("notes.txt", "one\n\n\n\n\ntwo\n");
    project.commit_all();
    project.shell(&format!(
        "git commit -q --amend -m 'shop: start'; git clone -q --bare . ../remote.git
         git config --global url.$(dirname $PWD)/remote.git.insteadOf {url}; git remote add origin {url}
         git fetch -q origin"
    ));
    project
}

pub fn on_remote(project: &Project, arguments: &str) -> String {
    project.shell(&format!("git -C ../remote.git {arguments}"))
}

fn tax() -> Reply {
    bash(&format!("printf '{TAXED}' > tax.py"))
}

pub fn wording(subject: &str) -> Reply {
    say(&format!(
        "=== Branch\nfix/tax\n=== Commit 1\n{subject}\n=== Title\n{subject}\n=== Description\nTax was too low."
    ))
}
