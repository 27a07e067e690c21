//! What a rewind has to know of git's own files: how they merge, which belong together, and which
//! commits it takes off their branches. All of it blocks.

use std::collections::{BTreeMap, HashSet};

use gix_hash::Kind;

use super::NetChanges;
use crate::protocol::{GitFile, Node, TreeChange};
use crate::text;
use crate::workspace::{Index, Store};

/// The reflog's words for what makes a commit.
const COMMITTING: [&str; 7] = ["commit", "merge", "cherry-pick", "revert", "rebase", "am", "pull"];
const MOST_NAMED: usize = 8;
const SHORT_ID: usize = 10;

type Version = Option<Node>;

/// `ours` with `theirs` made to it. `None` if that cannot be done.
pub fn merge_index(store: &Store, ours: &Version, theirs: &TreeChange) -> Option<Version> {
    let all = [ours, &theirs.old, &theirs.new].map(|node| bytes(store, node));
    let merged = [Kind::Sha1, Kind::Sha256].into_iter().find_map(|hash| {
        let parse = |bytes: &Option<Vec<u8>>| match bytes.as_deref()? {
            [] => Some(Index::empty(hash)),
            bytes => Index::parse(bytes, hash),
        };
        let [own, base, other] = all.each_ref().map(parse);
        let (base, other) = (base?, other?);
        if base.stages_same(&other) { Some(None) } else { own?.merged(&base, &other).map(Some) }
    })?;
    merged.map_or(Some(ours.clone()), |bytes| stored(store, theirs, &bytes))
}

/// A reflog only grows, so the lines that they added follow ours.
pub fn merge_reflog(store: &Store, ours: &Version, theirs: &TreeChange) -> Option<Version> {
    let [own, base, other] = [ours, &theirs.old, &theirs.new].map(|node| bytes(store, node));
    stored(store, theirs, &[&own?[..], other?.strip_prefix(&base?[..])?].concat())
}

fn bytes(store: &Store, node: &Version) -> Option<Vec<u8>> {
    node.as_ref().map_or(Some(Vec::new()), |node| store.content(node).ok()?)
}

fn stored(store: &Store, like: &TreeChange, bytes: &[u8]) -> Option<Version> {
    Some(Some(Node { mode: like.new.as_ref()?.mode, id: store.put_file(bytes).ok()? }))
}

/// Takes out of `steps` what would harm git's history, and returns the refs that stay for that.
///
/// Objects stay, since the user's commits may need them. Where the user has moved a ref on from the
/// agent's, the repository stays as they have it, and only gets back what it lacks.
pub fn spare_users_history(net: &NetChanges<'_>, steps: &mut Vec<TreeChange>) -> Vec<String> {
    let is_contested = |(path, file): &(&String, &super::NetChange)| {
        file.without.has_conflict
            && matches!(GitFile::at(path), Some(GitFile::Ref | GitFile::Index))
    };
    let contested: Vec<_> = net.files.iter().filter(is_contested).map(|(path, _)| path).collect();
    let refs = contested.iter().filter(|path| GitFile::at(path) == Some(GitFile::Ref));
    let in_use: HashSet<_> = refs.filter_map(|path| GitFile::folder_of(path)).collect();
    let removed_whole: HashSet<_> = steps
        .iter()
        .filter(|step| step.new.is_none() && GitFile::folder_of(&step.path) == Some(&step.path))
        .map(|step| step.path.clone())
        .collect();
    steps.retain(|step| {
        let Some(folder) = GitFile::folder_of(&step.path) else { return true };
        let is_object = GitFile::at(&step.path) == Some(GitFile::Object);
        match (&step.old, &step.new) {
            (None, _) => true,
            (_, Some(_)) => is_object || !in_use.contains(folder),
            (_, None) => !in_use.contains(folder) && (!is_object || removed_whole.contains(folder)),
        }
    });
    contested.into_iter().cloned().collect()
}

/// Words on the commits that `steps` take off their branches, if there are any.
pub fn dropped_commits(store: &Store, steps: &[TreeChange]) -> Option<String> {
    let mut commits = BTreeMap::new();
    let text = |node: &Version| text::decode_lossy(&bytes(store, node).unwrap_or_default());
    let of_kind = |kind| steps.iter().filter(move |step| GitFile::at(&step.path) == Some(kind));
    for step in of_kind(GitFile::Reflog).filter(|step| !step.path.contains("/refs/remotes/")) {
        let (now, then) = (text(&step.old), text(&step.new));
        let stays: HashSet<_> = then.lines().collect();
        let made = now.lines().filter(|line| !stays.contains(line)).filter_map(commit_in);
        let made: Vec<_> = made.collect();
        let parents: HashSet<_> = made.iter().map(|(parent, _)| *parent).collect();
        let tips = made.iter().filter(|(_, commit)| !parents.contains(commit));
        commits.extend(tips.map(|(_, commit)| ((*commit).to_owned(), String::new())));
    }
    for step in of_kind(GitFile::Ref).filter(|step| !step.path.contains("/refs/remotes/")) {
        let (commit, name) = (text(&step.old).trim().to_owned(), ref_name(&step.path));
        if commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            commits.insert(commit, format!(" ({name})"));
        }
    }
    let short = |commit: &str| text::head(commit, SHORT_ID).to_owned();
    let names: Vec<_> = commits.iter().map(|(commit, name)| short(commit) + name).collect();
    let first = short(commits.keys().next()?);
    Some(format!(
        "Git's refs no longer point to {}. A redo brings that back, and so does `git branch saved {first}` \
         in a repository that stays.",
        text::some_of(&names, MOST_NAMED)
    ))
}

/// A reflog's line reads `old new name <address> time zone`, a tab, and what was done.
fn commit_in(line: &str) -> Option<(&str, &str)> {
    let (mut ids, action) = (line.split(' '), line.split_once('\t')?.1.split([' ', ':']).next()?);
    COMMITTING.contains(&action).then(|| ids.next().zip(ids.next()))?
}

fn ref_name(path: &str) -> &str {
    let name = path.split_once("/refs/").map_or("HEAD", |(_, name)| name);
    name.strip_prefix("heads/").unwrap_or(name)
}
