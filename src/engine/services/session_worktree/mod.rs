//! Makes and removes a session's own worktree: a real one of the user's repository, on a branch of
//! its own. Everything here blocks, and leaves the user's files, index and branch as they are.

mod git;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;

use self::git::Git;
use super::branch_name;
pub use super::branch_name::Subject;
use crate::config::{FileLock, Home, SessionWorktree};
use crate::engine::files::line_endings;
use crate::engine::setup::Origin;
use crate::protocol::{IoContext, Problem, TreeChange};
use crate::text;
use crate::workspace::{
    self, PathRemap, Repository, SecretSettings, SeedSources, Snapshots, Store, Workspace, real,
};

const MAX_SUBMODULES: usize = 50;
const SHORT_ID: usize = 8;

/// Git in the user's repository, for one operation on a worktree.
pub struct Checkout<'a> {
    origin: &'a Origin,
    folder: Workspace,
    git: Git,
}

impl<'a> Checkout<'a> {
    pub fn new(origin: &'a Origin) -> Result<Self, Problem> {
        let folder = origin.workspace();
        if !folder.project().join(".git").exists() {
            return Err(Problem::config(
                format!(
                    "{} is in no git repository, so it has no worktrees",
                    origin.root.display()
                ),
                "Run `git init` there and commit the files, or work without a worktree.",
            ));
        }
        Ok(Self { git: Git::new(origin, &folder)?, folder, origin })
    }

    /// Returns the new tree, and what the user should know of it. On failure nothing is left.
    pub fn create(&self, subject: &Subject<'_>) -> Result<(SessionWorktree, Vec<String>), Problem> {
        let origin_top = self.folder.project();
        let commit = self.git.run(origin_top, &["rev-parse", "--revs-only", "HEAD^{commit}"])?;
        if commit.is_empty() {
            let message = "the repository has no commit that a worktree could start from";
            return Err(Problem::config(message, "Commit the files, or work without a worktree."));
        }
        let (trees, lock) = self.lock()?;
        let branch = branch_name::choose(subject, &Vec::from_iter(self.branches()?.lines()));
        // Some tools cannot cope with other letters in a path.
        let letters = branch_name::clean(&branch.replace(|it: char| !it.is_ascii(), ""), "");
        let folder = format!("{letters}-{:06x}", fastrand::u32(..1 << 24));
        let folder = trees.join(folder.trim_start_matches('-'));
        let mut tree = SessionWorktree {
            // Some tools name a project after its folder.
            top: folder.join(origin_top.file_name().unwrap_or("top".as_ref())),
            inside: self.origin.root.strip_prefix(origin_top).unwrap_or(Path::new("")).into(),
            origin_top: origin_top.into(),
            origin_branch: self.folder.branch(),
            folder,
            branch,
            commit,
            ..SessionWorktree::default()
        };
        tree.save()?;
        let (branch, commit) = (tree.branch.clone(), tree.commit.clone());
        let filled = self.fill(&mut tree, &["-b", &branch], &commit, lock);
        let (left_behind, mut remarks) = filled.inspect_err(|_| _ = self.remove(&tree))?;
        let mut lead =
            format!("This session works on the new branch {branch}, in {}.", tree.root().display());
        if !left_behind.is_empty() {
            lead += &format!(
                " It lacks your uncommitted changes to {}.",
                text::some_of(&left_behind, 3)
            );
        }
        remarks.insert(0, lead);
        Ok((tree, remarks))
    }

    /// Checks a tree that the user has deleted out again. Returns what they should know of it.
    pub fn restore(&self, tree: &mut SessionWorktree) -> Result<Vec<String>, Problem> {
        let (_, lock) = self.lock()?;
        let checkouts = Repository::at(&tree.origin_top).checkouts();
        let last = checkouts.iter().find(|it| it.top == tree.top).and_then(Repository::branch);
        let exists = |name: &String| self.commit_of(name).is_some();
        let branch = last.into_iter().chain([tree.branch.clone()]).find(exists);
        let kept = self.keep_commits(tree)?;
        self.unregister(tree);
        let (own, commit, start) = (tree.branch.clone(), tree.commit.clone(), tree.start.clone());
        // Merged work that was never committed is gone from the tree, and must not look reverted.
        (tree.base, tree.is_set_up) = (start, false);
        (tree.merges, tree.marked, tree.submodules) = Default::default();
        let filled = match &branch {
            Some(branch) => self.fill(tree, &[], branch, lock),
            None => self.fill(tree, &["-b", &own], &commit, lock),
        };
        let lead = format!(
            "This session's worktree was deleted, so it was made again from {}. What was not committed is gone.",
            branch.map_or("its first commit".to_owned(), |name| format!("the branch {name}"))
        );
        Ok([vec![lead], kept, filled?.1].concat())
    }

    /// Removes the tree, and its branch unless that has commits of its own. Returns what to tell the user.
    pub fn remove(&self, tree: &SessionWorktree) -> Result<String, Problem> {
        let kept = self.keep_commits(tree)?;
        remove_files(&self.origin.home, tree)?;
        self.unregister(tree);
        let git = |arguments: &[&str]| self.git.run(&tree.origin_top, arguments).is_ok();
        let branch = &tree.branch;
        let is_gone = self.commit_of(branch).is_none_or(|commit| {
            (commit == tree.commit || git(&["merge-base", "--is-ancestor", &commit, "HEAD"]))
                && git(&["branch", "-D", "--", branch])
        });
        let lead = match is_gone {
            true => format!("Removed the worktree and its branch {branch}."),
            false => format!("Removed the worktree. The branch {branch} stays, with its commits."),
        };
        Ok([vec![lead], kept].concat().join(" "))
    }

    /// Whether files of the tree that lie outside its workspace have uncommitted changes.
    pub fn has_changes_outside(&self, tree: &SessionWorktree) -> bool {
        self.status_outside(tree, false).ok().as_ref() != Some(&tree.outside)
    }

    pub fn has_commits(&self, tree: &SessionWorktree) -> bool {
        self.git.run(&tree.top, &["rev-parse", "HEAD"]).ok().as_ref() != Some(&tree.commit)
    }

    fn status_outside(&self, tree: &SessionWorktree, is_new: bool) -> Result<String, Problem> {
        if tree.root() == tree.top {
            return Ok(String::new());
        }
        let inside = format!(":(exclude,literal){}", tree.inside.display());
        let run = if is_new { Git::run } else { Git::run_unfiltered };
        run(
            &self.git,
            &tree.top,
            &["status", "--porcelain", "--ignore-submodules", "--", ".", &inside],
        )
    }

    /// Returns the folder of all trees. Git fails on a worktree that another git is half-way through adding.
    fn lock(&self) -> Result<(PathBuf, FileLock), Problem> {
        let trees = self.origin.home.session_worktrees();
        let lock = Home::create_private(&trees).and_then(|()| FileLock::on(File::open(&trees)?));
        let lock = lock.doing("create", &trees)?;
        let trees = Some(real(&trees)).filter(|it| it.to_str().is_some()).ok_or_else(|| {
            Problem::config("the path of Reins' data folder is not UTF-8", "Set REINS_HOME.")
        })?;
        Ok((trees, lock))
    }

    /// The local branches and those of the remotes, one a line.
    fn branches(&self) -> Result<String, Problem> {
        let list =
            |format, area| self.git.run(self.folder.project(), &["for-each-ref", format, area]);
        let local = list("--format=%(refname:lstrip=2)", "refs/heads")?;
        Ok(local + "\n" + &list("--format=%(refname:lstrip=3)", "refs/remotes")?)
    }

    fn commit_of(&self, branch: &str) -> Option<String> {
        let name = format!("refs/heads/{branch}");
        self.git.run(self.folder.project(), &["rev-parse", "--verify", "--quiet", &name]).ok()
    }

    /// Filters run only on `trusted`, a commit of the user's, and not on what `start` has changed since.
    fn add(
        &self,
        repository: &Path,
        flags: &[&str],
        top: &Path,
        (trusted, start): (Option<&str>, &str),
    ) -> Result<(), Problem> {
        // Git never prunes a locked worktree, as it would in a sandbox that hides the tree.
        let (add, path) = (["worktree", "add", "--quiet", "--lock"], top.to_string_lossy());
        let place = ["--", &path, start];
        if trusted == Some(start) {
            return self.git.run(repository, &[&add, flags, &place].concat()).map(drop);
        }
        self.git.run(repository, &[&add[..], &["--no-checkout"], flags, &place].concat())?;
        if let Some(commit) = trusted {
            self.git.run(top, &["read-tree", "-u", "--reset", commit])?;
        }
        self.git.run_unfiltered(top, &["reset", "--quiet", "--hard"]).map(drop)
    }

    /// Gives a branch to each commit that only a detached HEAD in the tree holds. Returns remarks.
    fn keep_commits(&self, tree: &SessionWorktree) -> Result<Vec<String>, Problem> {
        let mut remarks = Vec::new();
        for (original, top) in tree.repositories() {
            let git = |arguments: &[&str]| self.git.run(&original, arguments);
            let checkouts = Repository::at(&original).checkouts();
            let record = checkouts.iter().find(|it| it.top == top);
            let head = record.and_then(|it| it.own_folder().file_name()).and_then(|name| {
                git(&["rev-parse", "--verify", &format!("worktrees/{}/HEAD", name.display())]).ok()
            });
            let Some(head) = head else { continue };
            if git(&["merge-base", "--is-ancestor", &head, "HEAD"]).is_err()
                && git(&["for-each-ref", "--count=1", "--contains", &head])?.is_empty()
            {
                let branch = format!("{}-{}", tree.branch, text::head(&head, SHORT_ID));
                git(&["branch", "--", &branch, &head])?;
                let original = original.display();
                remarks.push(format!(
                    "Commits that were on no branch are now on {branch} in {original}."
                ));
            }
        }
        Ok(remarks)
    }

    /// Has git forget the tree, whose files are gone.
    fn unregister(&self, tree: &SessionWorktree) {
        for (original, top) in tree.repositories() {
            let remove = ["worktree", "remove", "--force", "--force", &top.to_string_lossy()];
            let _ = self.git.run(&original, &remove);
        }
    }

    /// Checks `start` out. Returns the files in which the user's folder differs, and remarks.
    fn fill(
        &self,
        tree: &mut SessionWorktree,
        flags: &[&str],
        start: &str,
        lock: FileLock,
    ) -> Result<(Vec<String>, Vec<String>), Problem> {
        let (began, root, is_new) =
            (SystemTime::now(), tree.root(), tree.made == Timestamp::default());
        Home::create_private(&tree.folder).doing("create", &tree.folder)?;
        self.add(&tree.origin_top, flags, &tree.top, (Some(&tree.commit), start))?;
        let mut remarks = self.add_submodules(tree, start == tree.commit)?;
        drop(lock);
        if real(&root) != root {
            let message = format!("{} is a link in the last commit", tree.inside.display());
            return Err(Problem::config(message, "Commit the folder, or work without a worktree."));
        }
        fs::create_dir_all(&root).doing("create", &root)?;

        let Origin { home, boundary, wanted, .. } = self.origin;
        let store = Store::new(home);
        let _reserved = store.lock_against_pruning(home);
        let mut snapshots = Snapshots::new(self.folder.clone(), store.clone());
        let (left_out, theirs) = (snapshots.left_out().unwrap_or_default(), snapshots.take().ok());
        let remap = PathRemap::for_session(tree, &boundary.secret_settings.environment);
        let sources = SeedSources {
            left_out,
            wanted: wanted.clone(),
            shared_build: remap.shared_build.as_deref(),
        };
        self.folder.boundary().scan_packages();
        let added = workspace::add_untracked(tree, &self.folder.bounds(), &sources, began);
        remarks.extend(added.doing("fill", &root)?);

        let imported = boundary.secret_settings.imported.for_copy_of(&tree.origin_top, &tree.top);
        let settings = SecretSettings { imported, ..boundary.secret_settings.clone() };
        let ours =
            Snapshots::new(Workspace::new(root, home, None, &settings), store.clone()).take();
        if let Err(error) = &ours {
            remarks
                .push(format!("The worktree has no snapshot, so only git can merge it: {error}."));
        }
        let ours = ours.ok();
        if is_new {
            (tree.start, tree.base) = (ours.clone(), ours.clone());
        }
        (tree.made, tree.outside) = (Timestamp::now(), self.status_outside(tree, is_new)?);
        tree.save()?;
        let changes =
            ours.zip(theirs).and_then(|(ours, theirs)| store.compare(&ours, &theirs).ok());
        let differs = |it: &TreeChange| {
            let old = line_endings::like(&store, &it.new, it).map_or(it.old.clone(), |it| it.old);
            old.as_ref().map(|node| &node.id) != it.new.as_ref().map(|node| &node.id)
                && !it.old.as_ref().is_some_and(|node| node.is_opaque())
        };
        Ok((changes.into_iter().flatten().filter(differs).map(|it| it.path).collect(), remarks))
    }

    /// Makes each submodule that the user has checked out a worktree of theirs, so nothing is fetched.
    fn add_submodules(
        &self,
        tree: &mut SessionWorktree,
        is_trusted: bool,
    ) -> Result<Vec<String>, Problem> {
        let (mut pending, mut remarks) = (vec![PathBuf::new()], Vec::new());
        while let Some(outer) = pending.pop() {
            if !tree.top.join(&outer).join(".gitmodules").exists() {
                continue;
            }
            let index = self.git.run(&tree.top.join(&outer), &["ls-files", "--stage", "-z"])?;
            for line in index.split('\0').filter_map(|line| line.strip_prefix("160000 ")) {
                let Some((commit, path)) = line.split_once(" 0\t") else { continue };
                let (path, original) = (outer.join(path), tree.origin_top.join(&outer).join(path));
                let commits = (is_trusted.then_some(commit), commit);
                if !original.join(".git").exists() {
                    continue;
                } else if tree.submodules.len() < MAX_SUBMODULES
                    && self.add(&original, &["--detach"], &tree.top.join(&path), commits).is_ok()
                {
                    tree.submodules.push(path.clone());
                    // A tree that is left half-made is removed by this list.
                    tree.save()?;
                    pending.push(path);
                } else {
                    let path = path.display();
                    remarks.push(format!("The submodule {path} is empty in the worktree. `git submodule update --init` there fills it."));
                }
            }
        }
        Ok(remarks)
    }
}

/// Removes the tree and all that Reins keeps on it, and tells git nothing.
pub fn remove_files(home: &Home, tree: &SessionWorktree) -> Result<(), Problem> {
    workspace::remove_folder(&tree.folder).doing("remove", &tree.folder)?;
    workspace::forget(home, &tree.root());
    let _ = fs::remove_file(tree.file());
    Ok(())
}
