//! Gives a session's fresh checkout what git leaves out: build folders, local settings and local
//! instructions. Never a secret.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::copy::Copier;
use super::template::MAX_SEED_BYTES;
use super::{SeedSources, Worktree, seeds};
use crate::config::SessionWorktree;
use crate::text;
use crate::workspace::walk::entries;
use crate::workspace::{Bounds, Store, in_real_folder};

/// Agents' settings and instructions. They come as they are in the user's folder, committed or not.
#[rustfmt::skip]
const LOCAL: [&str; 15] = [
    ".reins", ".claude", ".codex", ".gemini", ".opencode", ".agents", ".cursor", ".mcp.json",
    "opencode.json", "opencode.jsonc", "AGENTS.md", "AGENTS.override.md", "CLAUDE.md",
    "CLAUDE.local.md", "GEMINI.md",
];
const MAX_LOCAL_FILES: usize = 5_000;
/// The packages that a workspace in a subfolder takes from the folders above it.
const SHARED_PACKAGES: [&str; 3] = ["node_modules", ".venv", "venv"];

/// A file, link or folder to copy.
struct Item {
    source: PathBuf,
    place: PathBuf,
    found: fs::Metadata,
}

/// `bounds` are those of the user's folder, and the checkout `began` at that time. Returns remarks
/// on what was left out. Blocks.
pub fn add_untracked(
    session: &mut SessionWorktree,
    bounds: &Bounds,
    sources: &SeedSources<'_>,
    began: SystemTime,
) -> io::Result<Vec<String>> {
    let tree = Worktree::of_session(session);
    let whole =
        Worktree { root: tree.top.clone(), original: tree.original_top.clone(), ..tree.clone() };
    let copier = Copier::new(&whole, bounds, began);
    let folders = tree.original.ancestors().zip(tree.root.ancestors());
    let folders: Vec<_> = folders.take_while(|(_, own)| own.starts_with(&tree.top)).collect();
    let named = |names: &'static [&str], folders: &[(&Path, &Path)]| -> Vec<(PathBuf, PathBuf)> {
        let pairs = |(source, own): &(&Path, &Path)| {
            Vec::from_iter(names.iter().map(|name| (source.join(name), own.join(name))))
        };
        folders.iter().flat_map(pairs).collect()
    };
    for (source, target) in named(&LOCAL, &folders) {
        copy_local(&copier, &source, &target, session)?;
    }

    let seeds = seeds::find(&Copier::new(&tree, bounds, began), sources);
    let disk = rustix::fs::statvfs(&tree.folder)?;
    let mut room = MAX_SEED_BYTES.min(disk.f_bavail.saturating_mul(disk.f_frsize) / 4);
    let mut too_large = seeds.too_large;
    for (source, target) in seeds.entries.into_iter().chain(named(&SHARED_PACKAGES, &folders[1..]))
    {
        if !is_free(&target) {
            continue;
        }
        let items = below(&copier, &source, &target);
        let bytes = items.iter().map(|item| item.found.len()).sum();
        match room.checked_sub(bytes) {
            Some(left) => room = left,
            None => {
                too_large.push(source.display().to_string());
                continue;
            }
        }
        items.iter().try_for_each(|item| copy(&copier, item))?;
    }
    tree.create_secret_placeholders(bounds);
    whole.link_neighbours(&bounds.layout);

    let secrets = bounds.hidden.iter().filter_map(|it| it.path.strip_prefix(&tree.original).ok());
    let secrets: Vec<_> = secrets
        .filter(|path| tree.root.join(path).metadata().is_ok_and(|it| it.len() == 0))
        .map(|path| path.display().to_string())
        .collect();
    let remarks = [
        (too_large, "The worktree has no copy of the ignored", "See `copy` under [worktree]."),
        (secrets, "The worktree has an empty file for the secret", "Secrets are never copied."),
    ];
    let remarks = remarks.into_iter().filter(|(names, ..)| !names.is_empty());
    Ok(remarks
        .map(|(names, lead, end)| format!("{lead} {}. {end}", text::some_of(&names, 3)))
        .collect())
}

/// Copies the files at and below `source` that differ from the committed ones, and notes them.
fn copy_local(
    copier: &Copier<'_>,
    source: &Path,
    target: &Path,
    session: &mut SessionWorktree,
) -> io::Result<()> {
    let content = |path: &Path| Bounds::default().load(path).ok().flatten();
    for item in below(copier, source, target).into_iter().take(MAX_LOCAL_FILES) {
        let place = &item.place;
        if !item.found.is_dir() && in_real_folder(place) == *place {
            let (committed, own) = (content(place), content(&item.source));
            if committed == own || own.is_none() {
                continue;
            }
            let _ = fs::remove_file(place);
            if let Ok(name) = place.strip_prefix(session.root()) {
                let id = committed.map(|bytes| Store::id_of(&bytes));
                session.copied.insert(name.to_string_lossy().into_owned(), id);
            }
        }
        if is_free(place) {
            copy(copier, &item)?;
        }
    }
    Ok(())
}

/// All that may be copied at and below `source`, each with its place. A folder comes before its files.
fn below(copier: &Copier<'_>, source: &Path, target: &Path) -> Vec<Item> {
    let (mut items, mut pending) = (Vec::new(), vec![(source.to_owned(), target.to_owned(), 0)]);
    while let Some((source, place, depth)) = pending.pop() {
        // Rust's incremental caches are over half of a build folder, and serve only code that is rebuilt.
        let is_spare = target.ends_with("target") && depth <= 3 && source.ends_with("incremental")
            || source.ends_with(".claude/worktrees");
        let found =
            source.symlink_metadata().ok().filter(|_| !is_spare && !copier.is_hidden(&source));
        let Some(found) = found else { continue };
        if found.is_dir() {
            pending.extend(
                entries(&source).map(|it| (it.path(), place.join(it.file_name()), depth + 1)),
            );
        }
        items.push(Item { source, place, found });
    }
    items
}

fn copy(copier: &Copier<'_>, Item { source, place, found }: &Item) -> io::Result<()> {
    if found.is_symlink() {
        copier.link(fs::read_link(source)?, place).map(drop)
    } else if found.is_dir() {
        fs::create_dir(place)
    } else {
        copier.file(source, place).map(drop)
    }
}

/// Whether nothing is at `place`, and its folder is there. A committed link could lead anywhere.
fn is_free(place: &Path) -> bool {
    place.symlink_metadata().is_err()
        && place.parent().is_some_and(Path::is_dir)
        && in_real_folder(place) == place
}
