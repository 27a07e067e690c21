//! The packages outside the workspace that its manifests and links name.
//!
//! Each language writes paths differently, so any word that is a path out of the workspace counts.
//! The path must lead to a package, or a cloned project could open the user's documents.

use std::path::{Path, PathBuf};

use super::hidden::Indexes;
use super::is_suspect;
use crate::config::Environment;
use crate::text;
use crate::workspace::project::is_manifest;
use crate::workspace::walk::{self, entries};
use crate::workspace::{expand_home, nofollow, python, real};

const MAX_MANIFEST_BYTES: u64 = 1_000_000;
/// Files that list packages, but are not a package's own manifest.
#[rustfmt::skip]
const LISTS: [&str; 8] = [
    "go.work", "pnpm-workspace.yaml", "settings.gradle", "settings.gradle.kts", "tsconfig.json",
    "deno.json", "uv.toml", "pixi.toml",
];
const ARCHIVES: [&str; 5] = ["whl", "tgz", "jar", "gem", "nupkg"];
const SCHEMES: [&str; 4] = ["file://", "file:", "link:", "portal:"];
/// Files that tools look for in all parent folders. A tool fails if it finds one unreadable.
#[rustfmt::skip]
const INHERITED: [&str; 24] = [
    "Cargo.toml", ".cargo/config.toml", ".cargo/config", "rust-toolchain", "rust-toolchain.toml", "rustfmt.toml",
    ".tool-versions", "mise.toml", ".python-version", ".nvmrc", ".node-version", ".java-version", ".ruby-version",
    ".editorconfig", "package.json", "node_modules", "tsconfig.json", "pyproject.toml", "uv.toml", "setup.cfg",
    "pytest.ini", "go.work", "go.mod", "pom.xml",
];

pub fn may_name_dependencies(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    is_manifest(&name) || LISTS.contains(&&*name)
}

/// The packages outside `project` that these manifests and links refer to.
pub fn named_by(references: Vec<PathBuf>, project: &Path) -> Vec<PathBuf> {
    let is_outside = |path: &PathBuf| path.exists() && !real(path).starts_with(project);
    let (mut links, manifests): (Vec<_>, Vec<_>) =
        references.into_iter().partition(|lead| lead.is_symlink());
    links.retain(is_outside);
    // A link that came from neither a clone nor a package is the user's own, and may lead to data too.
    let mut indexes = Indexes::default();
    let mut is_users = |link: &Path| {
        let is_installed =
            link.iter().any(|part| part == "node_modules") && !link.ends_with("node_modules");
        link.starts_with(project)
            && project.join(".git").exists()
            && !is_installed
            && indexes.find(link).is_none()
    };
    links.retain(|link| {
        is_users(link) && !is_suspect(&real(link)) || package(link, project).is_some()
    });
    let named = manifests.iter().flat_map(|manifest| paths_in(manifest)).filter(is_outside);
    named.filter_map(|path| package(&path, project)).chain(links).collect()
}

fn paths_in(manifest: &Path) -> Vec<PathBuf> {
    let text = text::unix_newlines(&nofollow::small_text(manifest, MAX_MANIFEST_BYTES));
    let lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#') && !line.starts_with("//"));
    let fields = lines.flat_map(|line| line.split(['"', '\'', '<', '>']));
    let words = fields
        .flat_map(|field| field.split_whitespace().filter(move |it| *it != field).chain([field]));
    // In JSON an absolute path counts only with a scheme, since scripts and descriptions hold other paths.
    let is_json = manifest.extension().is_some_and(|end| end == "json");
    let paths = words.filter_map(|word| {
        let path = SCHEMES.iter().fold(word, |word, scheme| word.trim_start_matches(scheme));
        let is_whole = path.starts_with(['/', '~']) && (!is_json || path != word);
        (is_whole || path.trim_start_matches("./").starts_with("..")).then_some(path)
    });
    paths
        .map(|word| manifest.with_file_name("").join(expand_home(&word.replace('\\', "/"))))
        .collect()
}

/// The links and import hooks that installers leave in folders which the scanner skips.
pub fn installed(root: &Path, environment: &Environment) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| entries(folder).map(|entry| entry.path());

    let is_scope = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"))
    };
    let modules = root.join("node_modules");
    let links = inside(modules.clone()).filter(is_scope).chain([modules]).flat_map(walk::links);
    // Skip pnpm's links, which all lead to its `.pnpm` folder.
    let links = links.filter(|link| {
        link.read_link().is_ok_and(|it| !it.iter().take(2).any(|part| part == ".pnpm"))
    });
    let environments = python::environments(root, environment);
    let hooks = environments.iter().flat_map(|it| python::import_hooks(it, &["site-packages"]));
    links.chain(hooks).collect()
}

/// The settings in the folders above `folder`.
pub fn inherited(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let candidates =
        folder.ancestors().skip(1).flat_map(|above| INHERITED.map(|name| above.join(name)));
    candidates.filter(|path| path.exists())
}

/// The Cargo or pnpm workspace that `member` belongs to.
pub fn enclosing(member: &Path) -> Option<&Path> {
    let gathers = |folder: &&Path| {
        nofollow::small_text(&folder.join("Cargo.toml"), MAX_MANIFEST_BYTES).contains("[workspace")
            || folder.join("pnpm-workspace.yaml").exists()
    };
    member.ancestors().skip(1).find(gathers)
}

/// The package that `path` is, or whose manifest or source folder it is. A folder above `project`
/// never counts, since it holds all of the project's neighbours.
fn package(path: &Path, project: &Path) -> Option<PathBuf> {
    let target = real(path);
    let is_package = |folder: &&Path| {
        let mut names =
            entries(folder).map(|entry| entry.file_name().to_string_lossy().into_owned());
        names.any(|name| is_manifest(&name) && !name.ends_with(".txt"))
    };
    if target.is_file()
        && target.extension().is_some_and(|end| ARCHIVES.iter().any(|it| end == *it))
    {
        return Some(path.to_owned());
    }
    let user = std::env::home_dir().map(|home| real(&home)).unwrap_or_default();
    let near = target
        .ancestors()
        .take(3)
        .take_while(|folder| !user.starts_with(folder) && !project.starts_with(folder));
    let found = near.into_iter().find(is_package)?;
    Some(if found == target { path.to_owned() } else { found.to_owned() })
}
