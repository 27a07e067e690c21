//! Loads the theme: a built-in one, or the user's own file, which is reloaded when it is saved.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use ratatui::style::Color;
use serde::Deserialize;
use tokio::sync::Notify;

use super::{RoleStyles, Theme};
use crate::config::{self, Environment, Home};
use crate::protocol::Problem;

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../themes/", $name, ".toml")))),*] };
}

pub(super) const BUILT_IN: [(&str, &str); 6] =
    built_in!("dark", "light", "ember", "paper", "colorblind", "terminal");
/// The name that chooses `dark` or `light` to match the terminal.
const AUTO: &str = "auto";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ThemeFile {
    /// The built-in theme that supplies the roles that this file leaves out.
    base: Option<String>,
    ui: BTreeMap<String, super::RoleStyle>,
    diff: BTreeMap<String, super::RoleStyle>,
    syntax: BTreeMap<String, super::RoleStyle>,
}

pub struct Themes {
    name: String,
    home: Option<Home>,
    /// Whether the terminal's background is light, once the terminal or `COLORFGBG` has said.
    is_light: Option<bool>,
    has_true_colour: bool,
    has_no_colour: bool,
    revision: u32,
    watcher: Option<RecommendedWatcher>,
    saved: Arc<Notify>,
}

impl Themes {
    pub fn new(name: Option<&str>, home: Option<&Home>, environment: &Environment) -> Self {
        let background = environment.get("COLORFGBG").and_then(|pair| pair.rsplit(';').next());
        Self {
            name: name.unwrap_or(AUTO).to_owned(),
            home: home.cloned(),
            is_light: background.map(|colour| matches!(colour, "7" | "15")),
            has_true_colour: matches!(environment.get("COLORTERM"), Some("truecolor" | "24bit")),
            has_no_colour: environment.has("NO_COLOR"),
            revision: 0,
            watcher: None,
            saved: Arc::default(),
        }
    }

    /// Whether the terminal's background would make a difference.
    pub fn wants_background(&self) -> bool {
        !self.has_no_colour && BUILT_IN.iter().all(|(name, _)| *name != self.name)
    }

    /// Returns whether the theme must be loaded again.
    pub fn set_background(&mut self, is_light: bool) -> bool {
        self.is_light.replace(is_light).unwrap_or(false) != is_light
    }

    pub fn names(&self) -> Vec<String> {
        let files = self.home.iter().flat_map(|home| home.themes().read_dir()).flatten().flatten();
        let mut own: Vec<_> = files
            .filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
            .collect();
        own.retain(|name| BUILT_IN.iter().all(|(known, _)| known != name));
        own.sort();
        [AUTO]
            .into_iter()
            .chain(BUILT_IN.map(|(name, _)| name))
            .map(str::to_owned)
            .chain(own)
            .collect()
    }

    /// Loads the theme and, if that works, saves its name in the user's settings.
    pub fn switch_to(&mut self, name: &str) -> Result<Theme, Problem> {
        let earlier = std::mem::replace(&mut self.name, name.to_owned());
        let theme = self.load().inspect_err(|_| self.name = earlier)?;
        self.watch();
        if let Some(home) = &self.home {
            config::save_theme(home, name)?;
        }
        Ok(theme)
    }

    /// If the theme cannot be loaded, returns the default one and a warning.
    pub fn load_or_default(&mut self) -> (Theme, Option<String>) {
        match self.load() {
            Ok(theme) => (theme, None),
            Err(problem) => {
                (self.finish(&self.built_in(AUTO).unwrap_or_default()), Some(problem.sentence()))
            }
        }
    }

    pub fn load(&mut self) -> Result<Theme, Problem> {
        let own = self
            .file()
            .map(|path| config::read(&path).map(|text| text.zip(Some(path))))
            .transpose()?;
        let Some((source, path)) = own.flatten() else {
            return Ok(self.finish(&self.built_in(&self.name)?));
        };
        let ThemeFile { base, ui, diff, syntax } = config::parse(&path, &source)?;
        let mut styles = self.built_in(base.as_deref().unwrap_or(AUTO))?;
        for (group, roles) in [("ui", ui), ("diff", diff), ("syntax", syntax)] {
            let known = styles.entry(group.to_owned()).or_default();
            for (role, style) in roles {
                let invalid = |what: String, hint: String| {
                    Problem::config(format!("{}: {what}", path.display()), hint)
                };
                if !known.contains_key(&role) {
                    let roles = Vec::from_iter(known.keys().cloned()).join(", ");
                    return Err(invalid(
                        format!("[{group}] has no role `{role}`"),
                        format!("It has {roles}."),
                    ));
                } else if let Some(colour) = [&style.fg, &style.bg]
                    .into_iter()
                    .flatten()
                    .find(|it| it.parse::<Color>().is_err())
                {
                    return Err(invalid(
                        format!("{colour:?} is no colour"),
                        "Write it like \"#5b93e6\", \"blue\" or \"33\".".into(),
                    ));
                }
                known.insert(role, style);
            }
        }
        Ok(self.finish(&styles))
    }

    fn built_in(&self, name: &str) -> Result<RoleStyles, Problem> {
        let wanted =
            if name == AUTO { BUILT_IN[usize::from(self.is_light == Some(true))].0 } else { name };
        let found = BUILT_IN
            .iter()
            .find(|(known, _)| *known == wanted)
            .and_then(|(_, source)| toml::from_str(source).ok());
        found.ok_or_else(|| {
            Problem::config(
                format!("there is no theme {name:?}"),
                format!("The themes are {}.", self.names().join(", ")),
            )
        })
    }

    fn finish(&mut self, styles: &RoleStyles) -> Theme {
        self.revision += 1;
        let theme = if self.has_no_colour {
            Theme::colourless()
        } else {
            Theme::from_styles(styles, self.has_true_colour)
        };
        Theme { revision: self.revision, ..theme }
    }

    fn file(&self) -> Option<PathBuf> {
        Some(self.home.as_ref()?.themes().join(format!("{}.toml", self.name)))
    }

    /// Watches the theme's whole folder, since an editor saves by replacing the file.
    pub fn watch(&mut self) {
        let (saved, file) =
            (self.saved.clone(), self.file().and_then(|path| path.canonicalize().ok()));
        self.watcher = file.as_deref().and_then(|file| file.parent()).and_then(|folder| {
            let mut watcher =
                notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                    if event.is_ok_and(|event| !matches!(event.kind, EventKind::Access(_))) {
                        saved.notify_one();
                    }
                });
            watcher.as_mut().ok()?.watch(folder, RecursiveMode::NonRecursive).ok()?;
            watcher.ok()
        });
    }

    pub async fn saved(&self) {
        self.saved.notified().await;
    }
}
