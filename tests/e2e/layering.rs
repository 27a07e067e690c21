//! Dependencies point one way, and no type is spread over many files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

/// From the top. A module may import from its own row and from those below.
const ROWS: [&[&str]; 6] = [
    &["cli", "fuzzing"],
    &["tui", "headless", "web", "acp"],
    &["engine"],
    &["tools", "router", "stats", "extensions", "forge", "runner"],
    &["provider", "journal", "workspace", "sandbox", "diff", "signals"],
    &[
        "protocol",
        "plan",
        "policy",
        "config",
        "syntax",
        "test_report",
        "text",
        "picture",
        "diagram",
        "clock",
        "manual",
        "token",
        "transcript",
        "view_model",
    ],
];

/// The engine's layers, from the top. A layer may import only from itself and from those below.
const ENGINE_LAYERS: [&str; 14] = [
    "server", "jobs", "gates", "task", "checks", "agent", "services", "node", "folder", "files",
    "state", "setup", "halt", "blocking",
];

/// Each file's source, by its module's path, such as `engine::jobs::turn`.
fn files() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = ignore::Walk::new(&root).flatten().map(|entry| entry.into_path());
    let file = |path: PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_str()?.strip_suffix(".rs")?;
        Some((
            name.trim_end_matches("/mod").replace('/', "::"),
            std::fs::read_to_string(&path).unwrap(),
        ))
    };
    paths.filter_map(file).filter(|(name, _)| name != "lib" && name != "main").collect()
}

/// Each top-level module's source, all files together.
fn modules() -> BTreeMap<String, String> {
    let mut modules = BTreeMap::<String, String>::new();
    for (name, source) in files() {
        *modules.entry(name.split("::").next().unwrap().into()).or_default() += &source;
    }
    modules
}

fn assert_no_cycle(mut graph: BTreeMap<String, BTreeSet<String>>) {
    while let Some(leaf) =
        graph.iter().find(|(_, imports)| imports.iter().all(|i| !graph.contains_key(i)))
    {
        graph.remove(&leaf.0.clone());
    }
    assert!(graph.is_empty(), "these form a cycle, or lead to one: {graph:#?}");
}

/// Each of the engine's files, and the engine's files that its `use` lines name.
fn engine_imports() -> BTreeMap<String, BTreeSet<String>> {
    let mut files = files();
    files.retain(|name, _| name.starts_with("engine::") && name != "engine::fuzz");
    let statement = Regex::new(r"(?m)^(pub )?use ([\w:]+)(?:\{([^;]*)\})?[^;]*;").unwrap();
    let imports = |(name, source): (&String, &String)| {
        let mut found = BTreeSet::new();
        for parts in statement.captures_iter(source) {
            let parent = name.rsplit_once("::").unwrap().0;
            let start = match parts[2].split_once("::") {
                Some(("crate", rest)) => rest.to_owned(),
                Some(("super", rest)) => format!("{parent}::{rest}"),
                _ => format!("{name}::{}", &parts[2]),
            };
            for item in parts
                .get(3)
                .map_or("", |group| group.as_str())
                .trim_end()
                .trim_end_matches(',')
                .split(',')
            {
                let path = format!("{start}{}", item.trim());
                let prefixes =
                    std::iter::successors(Some(&*path), |it| Some(it.rsplit_once("::")?.0));
                found.extend(
                    prefixes.into_iter().find(|it| files.contains_key(*it)).map(str::to_owned),
                );
            }
        }
        found.remove(name);
        (name.clone(), found)
    };
    files.iter().map(imports).collect()
}

fn imports(name: &str, source: &str) -> BTreeSet<String> {
    let first_word = |path: &str| {
        path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().to_owned()
    };
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_word).filter(|import| import != name && !import.is_empty()).collect()
}

#[test]
fn no_module_imports_from_above_or_in_a_cycle() {
    let row = |name: &str| {
        ROWS.iter()
            .position(|row| row.contains(&name))
            .unwrap_or_else(|| panic!("{name} is in no row"))
    };
    let graph: BTreeMap<_, _> =
        modules().iter().map(|(name, source)| (name.clone(), imports(name, source))).collect();
    for (name, imports) in &graph {
        imports
            .iter()
            .for_each(|import| assert!(row(import) >= row(name), "{name} imports {import}"));
    }
    assert_no_cycle(graph);
}

#[test]
fn no_file_of_the_engine_imports_from_a_layer_above_or_in_a_cycle() {
    let layer = |name: &str| {
        let layer = name.split("::").nth(1).unwrap();
        ENGINE_LAYERS
            .iter()
            .position(|it| *it == layer)
            .unwrap_or_else(|| panic!("{name} is in no layer"))
    };
    let graph = engine_imports();
    assert!(
        graph["engine::jobs::turn"]
            .is_superset(&["engine::task", "engine::jobs::graph"].map(String::from).into())
    );
    for (name, imports) in &graph {
        imports
            .iter()
            .for_each(|import| assert!(layer(import) >= layer(name), "{name} imports {import}"));
    }
    assert_no_cycle(graph);
}

#[test]
fn no_type_is_implemented_in_more_than_two_files() {
    let block = Regex::new(r"(?m)^impl(?:<.*>)? (\w+)(?:<[\w', ]*>)? \{").unwrap();
    let mut places = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, source) in files() {
        for found in block.captures_iter(&source) {
            let module = name.split("::").next().unwrap();
            places.entry(format!("{module}: {}", &found[1])).or_default().insert(name.clone());
        }
    }
    assert!(places.contains_key("engine: Agent"));
    places.retain(|_, files| files.len() > 2);
    assert!(places.is_empty(), "{places:#?}");
}

#[test]
fn front_ends_stay_behind_the_seam_and_only_the_tui_knows_the_terminal() {
    for (name, source) in modules() {
        assert!(
            name == "tui" || !source.contains("ratatui") && !source.contains("crossterm"),
            "{name}"
        );
        for inner in ["engine", "tools", "workspace", "journal", "sandbox"] {
            assert!(
                !ROWS[1].contains(&&*name) || !imports(&name, &source).contains(inner),
                "{name} imports {inner}"
            );
        }
    }
}
