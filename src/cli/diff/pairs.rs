//! Finds the pairs of files that the arguments of `reins diff` stand for, and reads them.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::USAGE;
use crate::cli::print;
use crate::config::Environment;
use crate::diff::renames::{self, Fingerprint};
use crate::diff::{self, CONTEXT_LINES, FileComparison};
use crate::plan::Change;
use crate::protocol::{FileDiff, Problem};
use crate::text;
use crate::workspace::{LINK, declared_charset, real};

const MAX_FILE_BYTES: u64 = 200_000_000;
const DEV_NULL: &str = "/dev/null";

pub struct FilePairs {
    pub pairs: Vec<Pair>,
    /// True when comparing folders, or when called by git.
    pub is_one_of_many: bool,
}

pub struct Pair {
    pub name: String,
    from: Option<String>,
    /// `None` for a side that has no such file.
    paths: [Option<PathBuf>; 2],
    /// The modes that git passed, which replace those of its temporary files.
    modes: Option<[u32; 2]>,
    /// True if the pair was found in a folder, where a symlink is compared as a link.
    is_entry: bool,
}

impl FilePairs {
    pub fn of(words: &[OsString], environment: &Environment) -> Result<Self, Problem> {
        let shown = |word: &OsString| word.to_string_lossy().into_owned();
        let many = |pairs| Ok(Self { pairs, is_one_of_many: true });
        match words {
            [old, new] if Path::new(old).is_dir() && Path::new(new).is_dir() => {
                many(in_folders([old, new].map(Path::new)))
            }
            [old, new] => {
                Ok(Self { pairs: vec![of_files(old.into(), new.into())], is_one_of_many: false })
            }
            // Git passes seven arguments, and two more for a renamed file.
            [name, old, _, old_mode, new, _, new_mode, renamed @ ..]
                if matches!(renamed.len(), 0 | 2) =>
            {
                let modes =
                    [old_mode, new_mode].map(|mode| u32::from_str_radix(&shown(mode), 8).ok());
                many(vec![Pair {
                    name: shown(renamed.first().unwrap_or(name)),
                    from: renamed.first().filter(|to| *to != name).map(|_| shown(name)),
                    paths: [old, new].map(|path| side(path.as_ref())),
                    modes: Some(modes[0].zip(modes[1]).unwrap_or_default().into()),
                    is_entry: false,
                }])
            }
            [unmerged] if environment.has("GIT_DIFF_PATH_TOTAL") => {
                print(&format!("{} is not merged yet.\n", shown(unmerged)));
                many(Vec::new())
            }
            _ => {
                let count = text::count(words.len(), "argument");
                Err(Problem::config(format!("there is nothing to compare in {count}"), USAGE))
            }
        }
    }
}

fn side(path: &Path) -> Option<PathBuf> {
    (path != Path::new(DEV_NULL)).then(|| path.to_owned())
}

/// If one path is a folder, compares with its file of the other path's name.
fn of_files(mut old: PathBuf, mut new: PathBuf) -> Pair {
    if old.is_dir() {
        old.push(new.file_name().unwrap_or_default());
    } else if new.is_dir() {
        new.push(old.file_name().unwrap_or_default());
    }
    // A pipe or a backup has no name to tell the language by.
    let with_grammar =
        [&new, &old].into_iter().find(|path| diff::has_grammar(&path.to_string_lossy()));
    let existing = [&new, &old].into_iter().find(|path| side(path).is_some());
    let name = with_grammar.or(existing).unwrap_or(&new).to_string_lossy().into_owned();
    Pair { name, from: None, paths: [side(&old), side(&new)], modes: None, is_entry: false }
}

/// Pairs all the files outside `.git`, detecting renames.
fn in_folders(folders: [&Path; 2]) -> Vec<Pair> {
    let [old, new] = folders.map(files_in);
    let removed: Vec<_> = old.difference(&new).collect();
    let added: Vec<_> = new.difference(&old).collect();
    let fingerprints = |folder: &Path, names: &[&PathBuf]| -> Vec<Fingerprint> {
        let bytes = |name: &PathBuf| read(&folder.join(name), true).unwrap_or_default().0;
        names.iter().map(|name| Fingerprint::of(&bytes(name))).collect()
    };
    let renames = if removed.is_empty() || added.is_empty() {
        Vec::new()
    } else {
        renames::pair(&fingerprints(folders[0], &removed), &fingerprints(folders[1], &added))
    };
    let origins: HashMap<_, _> =
        renames.into_iter().map(|(old, new)| (added[new], removed[old])).collect();
    let moved: BTreeSet<_> = origins.values().copied().collect();
    let pair = |name: &PathBuf| {
        let from = origins.get(name).copied();
        let paths = [
            from.or(old.get(name)).map(|name| folders[0].join(name)),
            new.get(name).map(|name| folders[1].join(name)),
        ];
        Pair {
            name: name.to_string_lossy().into_owned(),
            from: from.map(|from| from.to_string_lossy().into_owned()),
            paths,
            modes: None,
            is_entry: true,
        }
    };
    old.union(&new).filter(|name| !moved.contains(name)).map(pair).collect()
}

fn files_in(folder: &Path) -> BTreeSet<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let files = walk.flatten().filter(|entry| {
        entry.depth() > 0
            && entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink())
    });
    files.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned())).collect()
}

impl Pair {
    /// Whether both folders have this file, unchanged.
    pub fn is_untouched(&self, diff: &FileDiff) -> bool {
        self.is_entry
            && self.from.is_none()
            && diff.stat.change == Change::Modified
            && diff.hunks.is_empty()
            && diff.notes.is_empty()
    }

    pub fn compare(&self, context: usize) -> Result<FileComparison, String> {
        let [old, new] = self.paths.each_ref().map(|path| {
            let read = |path: &PathBuf| {
                read(path, self.is_entry)
                    .map_err(|error| format!("cannot read {}: {error}", path.display()))
            };
            path.as_ref().map(read).transpose()
        });
        let (old, new) = (old?, new?);
        let [before, after] = [&old, &new].map(|side| side.as_ref().map(|(bytes, _)| &bytes[..]));
        // Git's temporary copies lie outside the project, but it names them from the project's top.
        let places = self.paths.iter().rev().flatten().map(PathBuf::as_path);
        let declared = places
            .chain([Path::new(&self.name)])
            .find_map(|path| declared_charset(&real(&std::path::absolute(path).ok()?)));
        let mut report =
            diff::report(&self.name, before, after, context.max(CONTEXT_LINES), declared);
        let found = old
            .as_ref()
            .zip(new.as_ref())
            .map(|(old, new)| [old.1, new.1])
            .filter(|modes| !modes.contains(&0));
        if let Some([old, new]) = self.modes.or(found) {
            report.diff.note_modes(old, new);
        }
        report.diff.stat.from.clone_from(&self.from);
        Ok(report)
    }
}

/// Returns the file's bytes and its git mode, which is 0 for a pipe.
fn read(path: &Path, keeps_links: bool) -> io::Result<(Vec<u8>, u32)> {
    if keeps_links && path.is_symlink() && !is_in_difftool_folder(path) {
        return Ok((fs::read_link(path)?.into_os_string().into_encoded_bytes(), LINK));
    }
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    let metadata = file.metadata()?;
    if metadata.len() > MAX_FILE_BYTES
        || file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES
    {
        let limit = text::size(MAX_FILE_BYTES);
        return Err(io::Error::other(format!("it is over the limit of {limit}")));
    }
    let mode = if metadata.mode() & 0o100 == 0 { 0o100_644 } else { 0o100_755 };
    Ok((bytes, if metadata.is_file() { mode } else { 0 }))
}

/// In the folders of `git difftool -d`, a link stands for a file of the working tree. Git writes the
/// repository's own links there as plain files.
fn is_in_difftool_folder(path: &Path) -> bool {
    path.iter().any(|part| part.as_encoded_bytes().starts_with(b"git-difftool."))
}
