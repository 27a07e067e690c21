//! Commits stored versions of files. The user's files stay as they are, and so does the index for all others.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::user_dir::UserDir;
use super::user_git::UserGit;
use crate::engine::blocking::blocking;
use crate::protocol::{CommandRun, Problem, TreeChange};
use crate::text;
use crate::tools::Jobs;
use crate::workspace::{LINK, Store};

/// Refuses where a partial commit would do harm: it would end a merge early, or replace what is
/// staged.
const PREAMBLE: &str = r#"set -e
if [ "$1" != hooks ]; then git() { command git -c core.hooksPath=/dev/null "$@"; }; fi
for state in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD; do
  if git rev-parse -q --verify $state > /dev/null; then echo "Finish the work on $state first."; exit 1; fi
done
if [ -n "$(git ls-files -u :/)" ]; then echo "Resolve the conflicts first."; exit 1; fi
if [ -e "$(git rev-parse --git-path index.lock)" ]; then echo "Another git is at work. Try again."; exit 1; fi
prefix=$(git rev-parse --show-prefix)
plain() { git --literal-pathspecs "$@"; }
is_same() { plain diff --quiet --no-ext-diff --no-textconv "$@"; }
spare() {
  is_same --cached -- "$1" || is_same -- "$1" ||
    [ "$(git rev-parse -q --verify ":0:./$1")" = "$2" ] ||
    { printf '%s has a staged version that would be lost. Commit or unstage that first.\n' "$1"; exit 1; }
}
aside() { GIT_INDEX_FILE=$work/index git "$@"; }
rm -f "$work/index"
if git rev-parse -q --verify HEAD > /dev/null; then aside read-tree HEAD; fi
"#;

pub struct PreparedCommit {
    script: String,
    _folder: TempDir,
}

impl PreparedCommit {
    /// Only the `new` side of each step counts.
    pub async fn new(
        user_dir: &Arc<UserDir>,
        steps: Vec<TreeChange>,
        message: String,
    ) -> Result<Self, Problem> {
        let user_dir = user_dir.clone();
        let folder = blocking(move || {
            user_dir.reserve_store();
            // No command in the sandbox can reach this folder.
            let folder = tempfile::tempdir_in(user_dir.home().snapshots())?;
            prepare(folder.path(), user_dir.store(), &steps, &message).map(|()| folder)
        });
        let folder = folder.await.map_err(|error| {
            Problem::state(format!("cannot prepare the commit: {error}"), "Nothing was committed.")
        })?;
        Ok(Self { script: folder.path().join("commit").to_string_lossy().into(), _folder: folder })
    }

    /// The id of the tree that would be committed. `None` if the commit would be refused.
    pub async fn tree(&self, git: &UserGit) -> Option<String> {
        git.runner().answer(&["sh", &self.script, "tree"]).await
    }

    /// This is never interrupted, which could leave the index behind the commit.
    pub async fn run(
        &self,
        git: &UserGit,
        with_hooks: bool,
        jobs: &Jobs,
    ) -> Result<CommandRun, Problem> {
        let words = ["sh", &self.script, if with_hooks { "hooks" } else { "no-hooks" }];
        git.run_shown("git commit", &words, jobs, &CancellationToken::new()).await
    }
}

/// Writes the contents, the message, and a script that commits them through an index of its own.
fn prepare(folder: &Path, store: &Store, steps: &[TreeChange], message: &str) -> io::Result<()> {
    let mut script = format!("work={}\n{PREAMBLE}", text::shell_word(&folder.to_string_lossy()));
    for (number, TreeChange { path, new, .. }) in steps.iter().enumerate() {
        let name = text::shell_word(path);
        let Some(node) = new else {
            let _ =
                writeln!(script, "spare {name} none\naside update-index --force-remove -- {name}");
            continue;
        };
        let content = store.content(node)?.ok_or_else(|| {
            io::Error::other(format!("{path} was too large to store; commit it with git"))
        })?;
        fs::write(folder.join(number.to_string()), content)?;
        let (mode, filters) = match node.mode {
            LINK => ("120000", "--no-filters".to_owned()),
            mode => (if mode & 0o100 == 0 { "100644" } else { "100755" }, format!("--path={name}")),
        };
        let _ = writeln!(script, "id=$(git hash-object -w {filters} \"$work/{number}\")");
        let _ = writeln!(
            script,
            "spare {name} $id\naside update-index --add --replace --cacheinfo {mode} $id \"$prefix\"{name}"
        );
    }
    script += "if [ \"$1\" = tree ]; then aside write-tree; exit; fi\n\
               aside commit --cleanup=whitespace -F \"$work/message\"\n\
               follow() { plain reset -q --pathspec-from-file=\"$work/paths\" --pathspec-file-nul; }\n\
               follow || { sleep 1; follow; } || echo 'Committed, but the index lags behind: git reset these files.'\n";
    fs::write(
        folder.join("paths"),
        steps.iter().map(|step| format!("{}\0", step.path)).collect::<String>(),
    )?;
    fs::write(folder.join("message"), message)?;
    fs::write(folder.join("commit"), script)
}
