//! Reads the instruction files that one search is given, and follows their imports.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::{
    Found, Instructions, LOCAL, MANAGED, OTHERS, OVERRIDE, RULES, SHARED, Scope, markdown, rules,
};
use crate::config::other_agents::{InstructionNames, PassedOver};
use crate::text;
use crate::workspace::{Bounds, Store, Workspace, expand_home, real};

const MAX_FILE_BYTES: usize = 64_000;
const MAX_TOTAL_BYTES: usize = 256_000;
const MAX_FILES: usize = 300;
const MAX_HOPS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    User,
    Project,
}

pub struct Search<'a> {
    workspace: &'a Workspace,
    scope: &'a Scope,
    excluded: Vec<GlobMatcher>,
    visited: BTreeSet<String>,
    all: Vec<Instructions>,
    found: Found,
}

impl<'a> Search<'a> {
    pub fn new(workspace: &'a Workspace, scope: &'a Scope, excluded: &[String]) -> Self {
        let globs =
            excluded.iter().flat_map(|it| GlobBuilder::new(it).literal_separator(true).build());
        Self {
            excluded: globs.map(|glob| glob.compile_matcher()).collect(),
            workspace,
            scope,
            visited: BTreeSet::new(),
            all: Vec::new(),
            found: Found::default(),
        }
    }

    pub fn add_folder(&mut self, folder: &Path) {
        self.add_first(folder, &[OVERRIDE, SHARED], Origin::Project);
        OTHERS.iter().for_each(|name| self.add_file(&folder.join(name), Origin::Project));
        self.add_rules(&folder.join(RULES), folder, Origin::Project, true);
        self.add_file(&folder.join(LOCAL), Origin::Project);
    }

    /// Adds the first of `names` that is there and not empty.
    pub fn add_first(&mut self, folder: &Path, names: &[&str], origin: Origin) {
        let is_filled = |it: &PathBuf| {
            it.metadata().is_ok_and(|it| !it.is_dir() && (it.len() > 0 || !it.is_file()))
        };
        let mut files = names.iter().map(|name| folder.join(name)).filter(is_filled);
        let Some(first) = files.next() else { return };
        self.add_file(&first, origin);
        let why = format!("{} takes its place", self.workspace.name(&first));
        files.for_each(|file| self.pass_over(self.workspace.name(&file), &why));
    }

    pub fn add_file(&mut self, file: &Path, origin: Origin) {
        if file.exists() && !file.is_dir() && !self.visited.contains(&self.workspace.name(file)) {
            self.add(file, origin, self.load(file, origin), "");
        }
    }

    /// Adds the rules whose `paths`, from `base`, are met, and `with_general` those that have none.
    pub fn add_rules(&mut self, folder: &Path, base: &Path, origin: Origin, with_general: bool) {
        if origin == Origin::Project && !real(folder).starts_with(self.workspace.project()) {
            // Even the names of the files there are not the project's to tell.
            let why = "it links to a folder outside the project".to_owned();
            return if with_general {
                self.add(folder, origin, Err(why), "")
            };
        }
        let files: Vec<_> = self.scope.touched.iter().filter(|it| !it.is_dir()).cloned().collect();
        for file in rules::files_in(folder) {
            let name = self.workspace.name(&file);
            let source = match self.load(&file, origin) {
                Ok(source) => source,
                Err(why) => {
                    if with_general && file.parent().is_some_and(|it| self.is_inside(it, origin)) {
                        self.add(&file, origin, Err(why), "");
                    }
                    continue;
                }
            };
            let (globs, body) = rules::split(&source);

            if globs.is_empty() {
                if with_general {
                    self.add(&file, origin, Ok(body.into()), "");
                }
            } else if self.scope.known.contains_key(&name) || rules::match_any(&globs, base, &files)
            {
                self.add(&file, origin, Ok(body.into()), &format!(", for {}", globs.join(", ")));
            } else {
                self.found.waiting.push((name, globs.join(", ")));
            }
        }
    }

    fn is_inside(&self, path: &Path, origin: Origin) -> bool {
        origin == Origin::User || real(path).starts_with(self.workspace.project())
    }

    /// Adds the files in `folder` that have the names from other agents' settings.
    pub fn add_named(&mut self, folder: &Path, names: &InstructionNames) {
        let file = |name: &String| Some(folder.join(name)).filter(|it| it.is_file());
        let lacks_shared = [OVERRIDE, SHARED].iter().all(|name| !folder.join(name).is_file());
        let fallback = names.fallbacks.iter().find_map(file).filter(|_| lacks_shared);
        for file in fallback.into_iter().chain(names.more.iter().filter_map(file)) {
            let (file, source) = self.import(&file, Origin::Project);
            self.add(&file, Origin::Project, source, "");
        }
    }

    /// Adds the files that OpenCode's settings in `folder` list.
    pub fn add_listed(&mut self, folder: &Path) {
        for entry in rules::listed_by_opencode(folder) {
            let files = match &entry {
                url if url.contains("://") => {
                    self.pass_over(entry, "Reins fetches no instructions");
                    continue;
                }
                glob if glob.contains(['*', '?', '[', '{']) => {
                    rules::expand(glob, folder, self.workspace)
                }
                path => vec![folder.join(expand_home(path))],
            };
            for file in files.iter().filter(|file| file.is_file()) {
                let (file, source) = self.import(file, Origin::Project);
                self.add(&file, Origin::Project, source, "");
            }
        }
    }

    /// Adds a file, and then what it imports, nearest first. `condition` says where it applies.
    fn add(
        &mut self,
        file: &Path,
        origin: Origin,
        source: Result<String, String>,
        condition: &str,
    ) {
        let is_claudes =
            file.iter().any(|part| part == ".claude" || part == "CLAUDE.md" || part == LOCAL);
        let mut pending = VecDeque::from([(file.to_owned(), origin, source, 0)]);
        while let Some((file, origin, source, hops)) = pending.pop_front() {
            let name = self.workspace.name(&file);
            if self.all.len() > MAX_FILES || !self.visited.insert(name.clone()) {
                continue;
            } else if is_claudes && self.is_excluded(&file) {
                self.pass_over(name, "`claudeMdExcludes` names it");
                continue;
            }
            let source =
                source.map(|it| if is_claudes { markdown::without_comments(&it) } else { it });
            let folder = real(&file).with_file_name("");
            let imports =
                source.as_deref().map(|it| markdown::imports(text::head(it, MAX_FILE_BYTES)));
            for written in imports.unwrap_or_default() {
                let target = folder.join(expand_home(&written));
                let subject = format!("@{written} in {name}");
                if !target.is_file() {
                    // Most such words name a person or a package.
                    if written.ends_with(".md") {
                        self.pass_over(subject, "there is no such file");
                    }
                } else if self.visited.contains(&self.workspace.name(&real(&target))) {
                    continue;
                } else if hops == MAX_HOPS {
                    self.pass_over(subject, &format!("imports nest at most {MAX_HOPS} deep"));
                } else if pending.len() < MAX_FILES {
                    let is_projects = real(&target).starts_with(self.workspace.project());
                    let origin = if is_projects { Origin::Project } else { origin };
                    let (target, source) = self.import(&target, origin);
                    pending.push_back((target, origin, source, hops + 1));
                }
            }
            self.keep(name, source, if hops == 0 { condition } else { "" });
        }
    }

    /// As in Claude Code, an administrator's file cannot be left out.
    fn is_excluded(&self, file: &Path) -> bool {
        self.excluded.iter().any(|glob| glob.is_match(file))
            && !MANAGED.iter().any(|managed| file == Path::new(managed))
    }

    fn keep(&mut self, path: String, source: Result<String, String>, condition: &str) {
        let total: usize = self.all.iter().map(|it| it.text.len()).sum();
        let source = match source {
            Ok(_) if total > MAX_TOTAL_BYTES || self.all.len() == MAX_FILES => Err(format!(
                "instructions take at most {} and {MAX_FILES} files",
                text::size(MAX_TOTAL_BYTES as u64)
            )),
            Ok(body) if body.trim().is_empty() => return self.pass_over(path, "it is empty"),
            source => source,
        };
        let (body, content, warning) = match source {
            Ok(body) => {
                let cut = (body.len() > MAX_FILE_BYTES).then(|| {
                    format!("the model gets only its first {}", text::size(MAX_FILE_BYTES as u64))
                });
                let body = text::clip(body.trim(), MAX_FILE_BYTES);
                (body.clone(), body + condition, cut)
            }
            Err(why) => (
                "(It could not be read.)".into(),
                path.clone(),
                Some(format!("left out, because {why}")),
            ),
        };
        let text = format!("Follow these instructions from {path}{condition}:\n\n{body}");
        self.all.push(Instructions {
            path,
            content: Store::id_of(content.as_bytes()),
            text,
            warning,
        });
    }

    fn load(&self, file: &Path, origin: Origin) -> Result<String, String> {
        let bytes = match origin {
            Origin::User => Bounds::default().load(&real(file)).map_err(|error| error.to_string()),
            Origin::Project => self.workspace.load_guidance(file),
        };
        Ok(text::unix_newlines(&text::decode_lossy(&bytes?.ok_or("it is a broken link")?)))
    }

    /// An imported file's path and text. One that is refused keeps the path that was written.
    fn import(&self, file: &Path, origin: Origin) -> (PathBuf, Result<String, String>) {
        let bytes = self.workspace.load_import(&real(file), origin == Origin::User);
        let source = bytes.map(|bytes| text::unix_newlines(&text::decode_lossy(&bytes)));
        match source {
            Ok(source) if source.contains('\0') => (real(file), Err("it is not text".into())),
            Ok(source) => (real(file), Ok(source)),
            Err(why) => (file.components().collect(), Err(why)),
        }
    }

    fn pass_over(&mut self, subject: String, why: &str) {
        self.found.passed_over.push(PassedOver { subject, why: why.to_owned() });
    }

    /// Drops what the model has already, under this name or under another.
    pub fn finish(mut self) -> Found {
        let known = &self.scope.known;
        let now = |path: &String| {
            self.all.iter().find(|it| it.path == *path).map(|it| it.content.clone())
        };
        let mut given = BTreeMap::new();
        for (path, content) in known {
            match now(path) {
                Some(content) => _ = given.insert(content.0, path.clone()),
                None if self.scope.has_top => self.found.gone.push(path.clone()),
                None => _ = given.insert(content.0.clone(), path.clone()),
            }
        }
        for file in std::mem::take(&mut self.all) {
            match (known.get(&file.path), given.get(&file.content.0)) {
                (Some(content), _) if *content == file.content => {}
                (None, Some(twin)) => {
                    self.pass_over(file.path, &format!("it has the same text as {twin}"))
                }
                _ => {
                    given.insert(file.content.0.clone(), file.path.clone());
                    self.found.new.push(file);
                }
            }
        }
        self.found
    }
}
