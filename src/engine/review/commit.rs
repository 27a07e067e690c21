//! Commits what the user kept. The files stay as they are, and so does the index for all others.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use super::versions::unreadable;
use super::{Desk, Refusal};
use crate::engine::blocking;
use crate::protocol::{AgentId, CommandRun, Event, Kept, Record, Scope, TreeChange};
use crate::sandbox::Reach;
use crate::workspace::{LINK, Store};
use crate::{text, tools};

/// Hooks can run a test suite.
const PATIENCE: Duration = Duration::from_secs(600);
/// A commit of some files would end a merge with the rest left out, and replaces what is staged.
const PREAMBLE: &str = r#"set -e
for state in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD; do
  if git rev-parse -q --verify $state > /dev/null; then echo "Finish the work on $state first."; exit 1; fi
done
if [ -n "$(git ls-files -u :/)" ]; then echo "Resolve the conflicts first."; exit 1; fi
if [ -e "$(git rev-parse --git-path index.lock)" ]; then echo "Another git is at work. Try again."; exit 1; fi
prefix=$(git rev-parse --show-prefix)
plain() { git --literal-pathspecs "$@"; }
spare() {
  plain diff --cached --quiet -- "$1" || plain diff --quiet -- "$1" ||
    [ "$(git rev-parse -q --verify ":0:./$1")" = "$2" ] ||
    { printf '%s has a staged version that would be lost. Commit or unstage that first.\n' "$1"; exit 1; }
}
aside() { GIT_INDEX_FILE=$work/index git "$@"; }
if git rev-parse -q --verify HEAD > /dev/null; then aside read-tree HEAD; fi
"#;

impl Desk {
    /// It is the user's own command: their hooks run, and their key signs.
    pub async fn commit(&mut self, message: String) -> Event {
        match self.run_git(&message).await {
            Ok(()) => Event::Told("Committed.".into()),
            Err(remark) => Event::CommitDraft { message, remark },
        }
    }

    async fn run_git(&mut self, message: &str) -> Result<(), Refusal> {
        let session = self.session.clone();
        if session.is_busy(&AgentId::main()) {
            return Err("The agent is working. Wait, or interrupt it with esc.".into());
        }
        let (steps, _) = self.due_for_commit().await?;
        session
            .review_controls(&session.site, &AgentId::main())
            .await
            .map_err(|problem| problem.message)?;
        let (writer, message) = (session.clone(), message.to_owned());
        let (folder, path) = blocking(move || {
            if let Some(planted) = writer.site.workspace.planted().first() {
                return Err(format!(
                    "A command wrote {planted}, which git would run. Read it with /trust."
                ));
            }
            // No command in the sandbox can reach this folder.
            writer.reserve_store();
            let folder = tempfile::tempdir_in(writer.setup.home.snapshots()).map_err(unreadable)?;
            prepare(folder.path(), &writer.store, &steps, &message).map_err(unreadable)?;
            Ok((folder, writer.site.sandbox.as_ref().and_then(|sandbox| sandbox.trusted_path())))
        })
        .await?;
        let shell = session.shell(&session.site, Reach::Free { withheld: Vec::new(), path });
        let command =
            format!("sh {}", text::shell_word(&folder.path().join("commit").to_string_lossy()));
        let finished =
            tools::run_command(&shell, &command, Some(PATIENCE), &CancellationToken::new(), drop)
                .await;
        let result = session
            .jobs
            .conclude(finished.map_err(|error| format!("Cannot start git: {error}."))?)
            .await;
        let (ok, summary, output) = (result.ok(), result.summary, result.output);
        self.record(Record::Committed(CommandRun {
            command: "git commit".into(),
            ok,
            summary,
            output,
        }))?;
        if ok { Ok(()) } else { Err("Nothing was committed; git says why above.".into()) }
    }

    /// From HEAD to what was kept, and words about what that leaves out.
    pub async fn due_for_commit(&mut self) -> Result<(Vec<TreeChange>, String), Refusal> {
        let in_session = self.list(&Scope::Session, false).await?;
        let mut steps = Vec::new();
        let mut has_unkept = false;
        // A file whose changes of this session are kept, but not those from before it.
        let mut mixed = None;
        for item in self.items(&Scope::Head).await? {
            has_unkept |= !item.is_kept();
            match item.kept.filter(|kept| *kept != item.change.old) {
                Some(new) => {
                    steps.extend(item.origin.into_iter().chain([TreeChange { new, ..item.change }]))
                }
                None if in_session
                    .iter()
                    .any(|file| file.kept == Kept::All && file.shown.path == item.change.path) =>
                {
                    mixed = Some(item.change.path)
                }
                None => {}
            }
        }
        let count = text::count(steps.len(), "file");
        let remark = match (mixed, steps.is_empty()) {
            (Some(path), true) => {
                return Err(format!(
                    "{path} has earlier edits too. Keep it since HEAD: t in Changes."
                ));
            }
            (None, true) => {
                return Err(
                    "Nothing is kept yet. In Changes, y keeps a hunk and A all files.".into()
                );
            }
            (Some(path), false) => {
                format!("Enter commits {count}, but not {path}, which has earlier edits too.")
            }
            (None, false) if has_unkept => {
                format!("Enter commits what you kept in {count}. The rest stays.")
            }
            (None, false) => format!("Enter commits {count}."),
        };
        Ok((steps, remark))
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
    script += "aside commit --cleanup=whitespace -F \"$work/message\"\n\
               follow() { plain reset -q --pathspec-from-file=\"$work/paths\" --pathspec-file-nul; }\n\
               follow || { sleep 1; follow; } || echo 'Committed, but the index lags behind: git reset these files.'\n";
    fs::write(
        folder.join("paths"),
        steps.iter().map(|step| format!("{}\0", step.path)).collect::<String>(),
    )?;
    fs::write(folder.join("message"), message)?;
    fs::write(folder.join("commit"), script)
}
