//! Git's configuration, from all the places where git looks for it.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_config::file::{Metadata, includes, init};
use gix_config::{File, Source};

use crate::workspace::{expand_home, nofollow, real};

const MAX_CONFIG_BYTES: u64 = 4_000_000;
/// A command can write files that include others without end.
const MAX_INCLUDES: usize = 1_000;
/// The system-wide settings of other common builds of git.
const SYSTEM_FILES: [&str; 2] = ["/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig"];
/// Sections that run nothing, and that editors and `git push -u` keep writing.
const INERT_SECTIONS: [&str; 2] = ["branch", "user"];

/// All settings that git could read. Conditional includes always count.
#[derive(Default)]
pub struct GitConfig {
    /// Each file that git is told to read, whether or not it exists.
    pub files: Vec<PathBuf>,
    parsed: Vec<File>,
}

impl GitConfig {
    /// Loads the system's and the user's files, then `local`, then the environment.
    pub fn load(local: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut config = Self::default();
        let mut pending: Vec<_> = global_files().into_iter().chain(local).collect();
        let max = pending.len() + MAX_INCLUDES;
        let overrides = overrides();
        pending.extend(included_by(&overrides, Path::new("/")));
        pending.reverse();
        let mut known = HashSet::new();
        while let Some(path) = pending.pop().filter(|_| known.len() < max) {
            if known.insert(real(&path)) {
                let file = parse(&path);
                pending.extend(included_by(&file, path.parent().unwrap_or(&path)));
                config.files.push(path);
                config.parsed.push(file);
            }
        }
        config.parsed.push(overrides);
        config
    }

    /// Loads one file without its includes, as git does for a repository's format.
    pub fn of_file(path: &Path) -> Self {
        Self { files: vec![path.to_owned()], parsed: vec![parse(path)] }
    }

    /// Every value that `key` is given anywhere, as a path.
    pub fn paths(&self, key: &str) -> Vec<PathBuf> {
        let values = self.parsed.iter().flat_map(|file| file.strings(key).unwrap_or_default());
        values.filter(|value| !value.is_empty()).map(|value| path(&value)).collect()
    }

    pub fn is_set_anywhere(&self, key: &str) -> bool {
        self.parsed.iter().any(|file| matches!(file.boolean(key), Ok(Some(true))))
    }

    pub fn has_remote(&self) -> bool {
        let mut remotes =
            self.parsed.iter().filter_map(|it| it.sections_by_name("remote")).flatten();
        remotes.any(|remote| remote.contains_value_name("url"))
    }

    /// The names of the filters that may run a project's code. Git LFS runs none.
    pub fn filters(&self) -> BTreeSet<String> {
        let sections = self.parsed.iter().filter_map(|it| it.sections_by_name("filter")).flatten();
        let others = sections.filter(|section| {
            let mut commands =
                ["clean", "smudge", "process"].iter().flat_map(|key| section.values(key));
            commands.any(|command| !command.starts_with(b"git-lfs "))
        });
        others.filter_map(|it| it.header().subsection_name().map(ToString::to_string)).collect()
    }

    /// The values that could be a login.
    pub fn values(&self) -> impl Iterator<Item = String> {
        let sections = self.parsed.iter().flat_map(File::sections);
        sections.flat_map(|section| {
            let values = section.body().into_iter().map(|(_, value)| value.to_string());
            values
                .chain(section.header().subsection_name().map(ToString::to_string))
                .collect::<Vec<_>>()
        })
    }
}

/// The effective value of each key for the repository in `git_folder`, as a path.
pub fn effective_paths<const N: usize>(
    git_folder: &Path,
    common_folder: &Path,
    keys: [&str; N],
) -> [Option<PathBuf>; N] {
    let local = common_folder.join("config");
    // `gix_config` reads an included file to its end, even a pipe.
    let is_fit = |path: &PathBuf| {
        path.metadata().ok().is_none_or(|it| it.is_file() && it.len() <= MAX_CONFIG_BYTES)
    };
    let follows = GitConfig::load([local.clone()]).files.iter().all(is_fit);
    let home = std::env::home_dir();
    let interpolation =
        gix_config::path::interpolate::Context { home_dir: home.as_deref(), ..Default::default() };
    let conditions =
        includes::conditional::Context { git_dir: Some(git_folder), branch_name: None };
    let options = init::Options {
        includes: includes::Options::follow(interpolation, conditions),
        ..Default::default()
    };
    let files =
        global_files().into_iter().chain([local]).map(|path| parse(&path)).chain([overrides()]);
    let mut files: Vec<_> = files.collect();
    if follows {
        for file in &mut files {
            let _ = file.resolve_includes(options);
        }
    }
    keys.map(|key| files.iter().rev().find_map(|file| file.string(key)).map(|value| path(&value)))
}

/// A settings file without its inert sections. A file that does not parse is returned whole.
pub fn what_runs(path: &Path) -> Vec<u8> {
    let bytes = read(path);
    let Ok(file) = File::from_bytes_no_includes(&bytes, Metadata::api(), Default::default()) else {
        return bytes;
    };
    let is_idle =
        |name: &[u8]| INERT_SECTIONS.iter().any(|idle| name.eq_ignore_ascii_case(idle.as_bytes()));
    let sections = file.sections().filter(|section| !is_idle(section.header().name()));
    sections.flat_map(|section| section.to_bstring().trim_ascii().to_vec()).collect()
}

/// A repository's settings without those that would lead git back to its own working tree.
pub fn for_another_tree(settings: &Path) -> Vec<u8> {
    let mut file = parse(settings);
    for id in file.section_ids().collect::<Vec<_>>() {
        let Some(mut section) = file.section_mut_by_id(id) else { continue };
        for name in ["worktree", "bare", "worktreeConfig", "fsmonitor"] {
            while section.remove(name).is_some() {}
        }
    }
    [file.to_bstring().to_vec(), b"\n".into()].concat()
}

fn global_files() -> Vec<PathBuf> {
    let locate = |source: Source| source.storage_location(&mut |name| std::env::var_os(name));
    let usual = [Source::System, Source::Git, Source::User].into_iter().filter_map(locate);
    SYSTEM_FILES.into_iter().map(PathBuf::from).chain(usual).collect()
}

/// `GIT_CONFIG_COUNT` with its pairs, and the `-c` options of a git that has started Reins.
fn overrides() -> File {
    let mut file = File::from_env(Default::default()).ok().flatten().unwrap_or_default();
    let options = std::env::var("GIT_CONFIG_PARAMETERS").ok().and_then(|text| shlex::split(&text));
    for (key, value) in options.iter().flatten().filter_map(|option| option.split_once('=')) {
        if gix_config::KeyRef::parse_unvalidated(key.into()).is_some() {
            let _ = file.set_raw_value(key, value);
        }
    }
    file
}

fn included_by(file: &File, folder: &Path) -> Vec<PathBuf> {
    let sections =
        ["include", "includeIf"].into_iter().filter_map(|name| file.sections_by_name(name));
    let values = sections.flatten().flat_map(|section| section.values("path"));
    values.filter(|value| !value.is_empty()).map(|value| folder.join(path(&value))).collect()
}

fn path(value: &[u8]) -> PathBuf {
    let value = value.strip_prefix(b":(optional)").unwrap_or(value);
    str::from_utf8(value).map_or_else(|_| OsStr::from_bytes(value).into(), expand_home)
}

/// Git does not run with a file that it cannot parse, so such a file sets nothing.
fn parse(path: &Path) -> File {
    let origin = Metadata::from(Source::Local).at(path);
    File::from_bytes_no_includes(&read(path), origin, Default::default()).unwrap_or_default()
}

fn read(path: &Path) -> Vec<u8> {
    let load = || nofollow::small_file(&real(path), MAX_CONFIG_BYTES);
    let mut bytes = path.is_file().then(load).flatten().unwrap_or_default();
    // Git treats a lone carriage return as a space, but `gix_config` rejects it.
    for at in 0..bytes.len() {
        if bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n') {
            bytes[at] = b' ';
        }
    }
    bytes
}
