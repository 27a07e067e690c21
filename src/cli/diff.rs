//! `reins diff`: two files, two folders, or the arguments that git gives an external diff.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::ColorChoice;
use serde_json::json;

use super::args::DiffArgs;
use crate::config::Environment;
use crate::diff::renames::{self, Print};
use crate::diff::{self, CONTEXT_LINES, Report};
use crate::headless::json_line;
use crate::plan::Change;
use crate::protocol::{FileDiff, Problem};
use crate::text;
use crate::tui::{Printer, Themes};
use crate::workspace::LINK;

const LARGEST_FILE: u64 = 200_000_000;
const NOTHING: &str = "/dev/null";
const USAGE: &str = "Give two files or two folders: reins diff OLD NEW";

struct Pair {
    name: String,
    /// Its name before it was renamed.
    from: Option<String>,
    /// `None` for a side that has no such file.
    paths: [Option<PathBuf>; 2],
    /// Git's own, in place of those of its temporary files.
    modes: Option<[u32; 2]>,
    /// It was found in a folder, where a link is compared as a link.
    is_entry: bool,
}

/// Returns the exit code, which is 0 whether or not they differ, as git needs it to be.
pub fn run(
    args: &DiffArgs,
    themes: impl FnOnce() -> Themes,
    environment: &Environment,
) -> Result<u8, Problem> {
    let has_colours = match args.color {
        ColorChoice::Always => true,
        ColorChoice::Never => false,
        ColorChoice::Auto => {
            !args.json
                && !environment.has("NO_COLOR")
                && (io::stdout().is_terminal() || environment.has("GIT_PAGER_IN_USE"))
        }
    };
    let mut printer = Printer::new(has_colours.then(themes), environment);
    printer
        .warning
        .iter()
        .for_each(|text| _ = writeln!(io::stderr(), "! {}", text::printable(text)));
    printer = if args.side_by_side { printer.side_by_side(environment) } else { printer };
    printer = if args.all { printer.unfolded() } else { printer };
    let (pairs, is_one_of_many) = pairs(&args.paths, environment)?;
    for pair in pairs {
        let report = match pair.compare(args.context) {
            Ok(report)
                if report.diff.hunks.is_empty()
                    && report.diff.notes.is_empty()
                    && pair.is_entry
                    && pair.from.is_none()
                    && report.diff.stat.change == Change::Modified =>
            {
                continue;
            }
            Ok(report) => report,
            // One file must not end git's diff of the others.
            Err(why) if is_one_of_many => Report::of(FileDiff {
                fallback: Some(why),
                ..FileDiff::without_hunks(&pair.name, Change::Modified)
            }),
            Err(why) => return Err(Problem::config(why, USAGE)),
        };
        let output = if args.json {
            as_json(&report)
        } else {
            printer.print(&report.diff) + if is_one_of_many { "\n" } else { "" }
        };
        match io::stdout().write_all(output.as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written.map_err(|error| {
                Problem::state(
                    format!("cannot write the diff: {error}"),
                    "Check where its output goes.",
                )
            })?,
        }
    }
    Ok(0)
}

fn pairs(words: &[OsString], environment: &Environment) -> Result<(Vec<Pair>, bool), Problem> {
    let side = |path: &Path| (path != Path::new(NOTHING)).then(|| path.to_owned());
    let shown = |word: &OsString| word.to_string_lossy().into_owned();
    match words {
        [old, new] => {
            let [mut old, mut new] = [old, new].map(PathBuf::from);
            match (old.is_dir(), new.is_dir()) {
                (true, true) => return Ok((in_folders([&old, &new]), true)),
                (true, false) => old.push(new.file_name().unwrap_or_default()),
                (false, true) => new.push(old.file_name().unwrap_or_default()),
                (false, false) => {}
            }
            // A pipe or a backup has no name to tell the language by.
            let named =
                [&new, &old].into_iter().find(|path| diff::has_grammar(&path.to_string_lossy()));
            let name = named
                .or([&new, &old].into_iter().find(|path| side(path).is_some()))
                .unwrap_or(&new)
                .to_string_lossy()
                .into_owned();
            Ok((
                vec![Pair {
                    name,
                    from: None,
                    paths: [side(&old), side(&new)],
                    modes: None,
                    is_entry: false,
                }],
                false,
            ))
        }
        [name, old, _, old_mode, new, _, new_mode, renamed @ ..]
            if matches!(renamed.len(), 0 | 2) =>
        {
            let modes = [old_mode, new_mode].map(|mode| u32::from_str_radix(&shown(mode), 8).ok());
            let from = renamed.first().filter(|to| *to != name).map(|_| shown(name));
            let paths = [old, new].map(|path| side(path.as_ref()));
            let pair = Pair {
                name: shown(renamed.first().unwrap_or(name)),
                from,
                paths,
                modes: Some(modes[0].zip(modes[1]).unwrap_or_default().into()),
                is_entry: false,
            };
            Ok((vec![pair], true))
        }
        [unmerged] if environment.has("GIT_DIFF_PATH_TOTAL") => {
            super::print(&format!("{} is not merged yet.\n", shown(unmerged)));
            Ok((Vec::new(), true))
        }
        _ => Err(Problem::config(
            format!("there is nothing to compare in {}", text::count(words.len(), "argument")),
            USAGE,
        )),
    }
}

/// All their files but git's own, with renamed ones paired.
fn in_folders(folders: [&Path; 2]) -> Vec<Pair> {
    let [old, new] = folders.map(|folder| {
        let walk = ignore::WalkBuilder::new(folder)
            .standard_filters(false)
            .filter_entry(|entry| entry.file_name() != ".git")
            .build();
        let files = walk.flatten().filter(|entry| {
            entry.depth() > 0
                && entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink())
        });
        files
            .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()))
            .collect::<BTreeSet<_>>()
    });
    let (removed, added): (Vec<_>, Vec<_>) =
        (old.difference(&new).collect(), new.difference(&old).collect());
    let prints = |side: usize, names: &[&PathBuf]| {
        let print = |name: &&PathBuf| {
            Print::of(&read(&folders[side].join(name), true).unwrap_or_default().0)
        };
        names
            .iter()
            .filter(|_| !removed.is_empty() && !added.is_empty())
            .map(print)
            .collect::<Vec<_>>()
    };
    let renames = renames::pair(&prints(0, &removed), &prints(1, &added));
    let origins: std::collections::HashMap<_, _> =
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

impl Pair {
    fn compare(&self, context: usize) -> Result<Report, String> {
        let [old, new] = self.paths.each_ref().map(|path| {
            let read = |path: &PathBuf| {
                read(path, self.is_entry)
                    .map_err(|error| format!("cannot read {}: {error}", path.display()))
            };
            path.as_ref().map(read).transpose()
        });
        let (old, new) = (old?, new?);
        let [before, after] = [&old, &new].map(|side| side.as_ref().map(|(bytes, _)| &bytes[..]));
        let mut report = diff::report(&self.name, before, after, context.max(CONTEXT_LINES));
        let found = old
            .as_ref()
            .zip(new.as_ref())
            .map(|(old, new)| [old.1, new.1])
            .filter(|modes| !modes.contains(&0));
        self.modes.or(found).into_iter().for_each(|[old, new]| report.diff.note_modes(old, new));
        report.diff.stat.from.clone_from(&self.from);
        Ok(report)
    }
}

/// Its bytes, and its mode as git would have it: 0 for a pipe.
fn read(path: &Path, keeps_links: bool) -> io::Result<(Vec<u8>, u32)> {
    if keeps_links && path.is_symlink() {
        return Ok((fs::read_link(path)?.into_os_string().into_encoded_bytes(), LINK));
    }
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let metadata = file.metadata()?;
    if metadata.len() > LARGEST_FILE
        || file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE
    {
        return Err(io::Error::other(format!(
            "it is over the limit of {}",
            text::size(LARGEST_FILE)
        )));
    }
    let mode = if metadata.mode() & 0o100 == 0 { 0o100_644 } else { 0o100_755 };
    Ok((bytes, if metadata.is_file() { mode } else { 0 }))
}

fn as_json(Report { diff, spans: [removed, added], .. }: &Report) -> String {
    json_line(&json!({
        "path": diff.stat.path,
        "language": diff.language,
        "format_only": diff.stat.is_format,
        "fallback": diff.fallback,
        "removed": removed,
        "added": added,
        "symbols": diff.symbols,
        "change": diff.stat.change,
        "from": diff.stat.from,
        "fold": diff.stat.fold,
        "notes": diff.notes,
    }))
}
