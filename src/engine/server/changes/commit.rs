//! Commits what the user kept. The files stay as they are, and so does the index for all others.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use crate::engine::blocking::blocking;
use crate::engine::files::compare::unreadable;
use crate::engine::gates::doubtful_verdict;
use crate::engine::services::{AgentLog, ChangeList};
use crate::engine::setup::Setup;
use crate::protocol::{CommandRun, Question, Record, Scope, TreeChange};
use crate::sandbox::Isolation;
use crate::tools::Jobs;
use crate::workspace::{LINK, Store};
use crate::{text, tools};

/// The timeout is long, since git's hooks can run a test suite.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(600);
/// Refuses where a partial commit would do harm: it would end a merge early, or replace what is
/// staged.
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

/// What the user has to be asked before a commit. Work in a project without checks needs no question.
pub fn question(setup: &Setup, log: &AgentLog) -> Option<Question> {
    doubtful_verdict(setup, log)
        .map(|end| Question::Commit { status: end.status, reason: end.reason })
}

/// Runs git as the user's own command: their hooks run, and their key signs. The error is for the user.
pub async fn run(list: &mut ChangeList, jobs: &Jobs, message: &str) -> Result<(), String> {
    let (steps, _) = kept_since_head(list).await?;
    let (dir, log) = (list.user_dir().dir(), list.user_dir().log().main());
    dir.report_tampering(&log).await.map_err(|problem| problem.message)?;
    let (user_dir, message) = (list.user_dir().clone(), message.to_owned());
    let (folder, path) = blocking(move || {
        if let Some(planted) = user_dir.workspace().untrusted_controls().first() {
            return Err(format!(
                "A command wrote {planted}, which git would run. Read it with /trust."
            ));
        }
        // No command in the sandbox can reach this folder.
        user_dir.reserve_store();
        let folder = tempfile::tempdir_in(user_dir.home().snapshots()).map_err(unreadable)?;
        prepare(folder.path(), user_dir.store(), &steps, &message).map_err(unreadable)?;
        Ok((folder, user_dir.dir().sandbox().and_then(|sandbox| sandbox.trusted_path())))
    })
    .await?;
    let shell = dir.shell(Isolation::Unconfined { withheld: Vec::new(), path });
    let command =
        format!("sh {}", text::shell_word(&folder.path().join("commit").to_string_lossy()));
    let finished =
        tools::run_command(&shell, &command, Some(COMMIT_TIMEOUT), &CancellationToken::new(), drop)
            .await;
    let result =
        finished.map_err(|error| format!("Cannot start git: {error}."))?.conclude(jobs).await;
    let ok = result.ok();
    log.record(Record::Committed(CommandRun::of("git commit".into(), result)))
        .map_err(|it| it.message)?;
    if ok { Ok(()) } else { Err("Nothing was committed; git says why above.".into()) }
}

/// The changes from HEAD to what was kept, and a remark on what they leave out.
pub async fn kept_since_head(list: &mut ChangeList) -> Result<(Vec<TreeChange>, String), String> {
    let in_session = list.items(&Scope::Session).await?;
    let mut steps = Vec::new();
    let mut has_unkept = false;
    // A file whose changes of this session are kept, but not those from before it.
    let mut mixed = None;
    for item in list.items(&Scope::Head).await? {
        has_unkept |= !item.is_kept();
        match item.kept.filter(|kept| *kept != item.change.old) {
            Some(new) => {
                steps.extend(item.origin.into_iter().chain([TreeChange { new, ..item.change }]))
            }
            None if in_session
                .iter()
                .any(|file| file.is_kept() && file.change.path == item.change.path) =>
            {
                mixed = Some(item.change.path)
            }
            None => {}
        }
    }
    let count = text::count(steps.len(), "file");
    let remark = match (mixed, steps.is_empty()) {
        (Some(path), true) => {
            return Err(format!("{path} has earlier edits too. Keep it since HEAD: t in Changes."));
        }
        (None, true) => {
            return Err("Nothing is kept yet. In Changes, y keeps a hunk and A all files.".into());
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
