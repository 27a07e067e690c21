//! Configures git in the sandbox through variables, so that none of the user's files changes.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::command_env::write_temp_file;
use super::environment::Variables;
use crate::text;
use crate::workspace::{Bounds, Repository, Workspace, nofollow, real};

const COUNT: &str = "GIT_CONFIG_COUNT";
const SIGNING: [&str; 3] = ["commit.gpgSign", "tag.gpgSign", "tag.forceSignAnnotated"];
/// A filter that gives git the staged content of a hidden file, and fails for one that is not staged.
const FILTER: &str =
    "[filter \"hidden-by-reins\"]\n\tclean = git cat-file blob :%f\n\tsmudge = cat\n\trequired\n";
const MAX_PAIRS: usize = 10_000;
const MAX_LIST_BYTES: u64 = 1_000_000;

pub fn configure(variables: &mut Variables, key: &str, value: &str) {
    let count: usize = variables.get(COUNT).and_then(|count| count.parse().ok()).unwrap_or(0);
    variables.insert(format!("GIT_CONFIG_KEY_{count}"), key.to_owned());
    variables.insert(format!("GIT_CONFIG_VALUE_{count}"), value.to_owned());
    variables.insert(COUNT.to_owned(), (count + 1).to_string());
}

/// Renumbers `GIT_CONFIG_*`. Git refuses to run if half of a pair is missing, as after removing a secret.
pub fn drop_broken_pairs(variables: &mut Variables) {
    let count: usize = variables.remove(COUNT).and_then(|count| count.parse().ok()).unwrap_or(0);
    let numbers = 0..count.min(MAX_PAIRS);
    let mut take =
        |half: &str, number: usize| variables.remove(&format!("GIT_CONFIG_{half}_{number}"));
    let pairs: Vec<_> = numbers.filter_map(|it| take("KEY", it).zip(take("VALUE", it))).collect();
    pairs.iter().for_each(|(key, value)| configure(variables, key, value));
}

/// Whether git is set to sign commits or tags. Its key is hidden in the sandbox.
pub fn signs(workspace: &Workspace) -> bool {
    let config = Repository::at(workspace.project()).config();
    SIGNING.iter().any(|key| config.is_set_anywhere(key))
}

/// Turns signing off, or every test that commits would fail.
pub fn stop_signing(variables: &mut Variables) {
    SIGNING.iter().for_each(|key| configure(variables, key, "false"));
}

/// `git gc` fails on the protected branches of other worktrees, so git must not start it by itself.
pub fn stop_collecting(variables: &mut Variables, workspace: &Workspace) {
    if Repository::at(workspace.project()).common_folder().join("worktrees").is_dir() {
        configure(variables, "gc.auto", "0");
        configure(variables, "maintenance.auto", "false");
    }
}

/// Lets Git LFS work in a read-only repository. LFS stores each file that git compares, and also
/// looks for files beside each alternate object store.
pub fn keep_large_files_in_temp(variables: &mut Variables, workspace: &Workspace) {
    let repository = Repository::at(workspace.project());
    if repository.common_folder().join("lfs").is_dir() || workspace.worktree().is_some() {
        let temp = variables.get("TMPDIR").cloned().unwrap_or_default();
        configure(variables, "lfs.storage", &format!("{temp}/lfs"));
    }
    if repository.large_files().is_some() {
        let objects = workspace.seen(&repository.common_folder().join("objects"));
        variables.insert("GIT_ALTERNATE_OBJECT_DIRECTORIES".into(), objects.display().to_string());
    }
}

/// Keeps git from committing hidden files, which read as empty. `temp` is the real path of `$TMPDIR`.
pub fn exclude_hidden(
    variables: &mut Variables,
    workspace: &Workspace,
    bounds: &Bounds,
    temp: &Path,
) -> io::Result<()> {
    let seen_temp = PathBuf::from(variables.get("TMPDIR").cloned().unwrap_or_default());
    for (number, (top, patterns)) in hidden_by_repository(workspace, bounds).into_iter().enumerate()
    {
        let repository = Repository::at(top);
        let write = |kind: &str, content: &[u8]| {
            let name = format!(".reins-git-{number}-{kind}");
            write_temp_file(&temp.join(&name), content)
                .map(|()| seen_temp.join(name).display().to_string())
        };
        let mut settings = FILTER.to_owned();
        let attribute = |pattern: &String| {
            format!(
                "{0} filter=hidden-by-reins\n{1} filter=hidden-by-reins\n",
                quoted(pattern),
                quoted(&format!("{pattern}/**"))
            )
        };
        let lists = [
            ("excludesFile", "ignore", patterns.join("\n")),
            ("attributesFile", "attributes", patterns.iter().map(attribute).collect()),
        ];
        for ((key, kind, lines), users) in lists.into_iter().zip(repository.users_files()) {
            let users = real(&users);
            let is_open = !bounds.layout.access(&users).is_hidden();
            let users = nofollow::small_file(&users, MAX_LIST_BYTES)
                .filter(|_| is_open)
                .unwrap_or_default();
            let file = write(kind, &[&users[..], b"\n", lines.as_bytes()].concat())?;
            settings += &format!("[core]\n\t{key} = {}\n", quoted(&file));
        }
        let folder = text::glob_literal(&workspace.seen(repository.own_folder()).to_string_lossy());
        configure(
            variables,
            &format!("includeIf.gitdir:{folder}.path"),
            &write("config", settings.as_bytes())?,
        );
    }
    Ok(())
}

/// The top of each repository that has hidden files, with a pattern for each of them.
fn hidden_by_repository<'a>(
    workspace: &'a Workspace,
    bounds: &'a Bounds,
) -> BTreeMap<&'a Path, Vec<String>> {
    let mut repositories: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for path in bounds.hidden.iter().map(|secret| &secret.path) {
        // Without a repository, assume that the command is about to create one at the root.
        let top = path.parent().and_then(Repository::top_around).unwrap_or(workspace.root());
        if let Some(name) = path
            .strip_prefix(top)
            .ok()
            .and_then(Path::to_str)
            .filter(|_| !top.to_string_lossy().contains('\n'))
        {
            repositories
                .entry(top)
                .or_default()
                .push(format!("/{}", text::glob_literal(name).replace('\n', "?")));
        }
    }
    repositories
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}
