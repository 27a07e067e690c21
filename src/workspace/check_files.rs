//! Recognizes by name the files, beside tests, that decide what a check does. A file that no name
//! gives away is left to the experiments.

use super::project::{is_code, is_manifest};
use crate::plan::is_lock_file;
use crate::text::file_name;

#[rustfmt::skip]
const BUILD_SCRIPTS: [&str; 8] = [
    "Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", "Rakefile", "CMakeLists.txt",
    "meson.build",
];
#[rustfmt::skip]
const SETTINGS: [&str; 12] = [
    "pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "noxfile.py", "sitecustomize.py",
    "usercustomize.py", "mypy.ini", "ruff.toml", "phpunit.xml", "go.work", "deno.json",
];
/// Hidden files and folders that no check reads.
const INERT: [&str; 7] =
    [".git", ".editorconfig", ".vscode", ".idea", ".travis", ".npmignore", ".env.example"];
const CHECK_WORDS: [&str; 7] = ["test", "tests", "check", "checks", "verify", "lint", "ci"];
const TOOL_WORDS: [&str; 5] = ["run", "runner", "scripts", "tools", "validate"];

/// A file that says how the project is built, and so may also say how it is tested.
pub fn is_build_file(path: &str) -> bool {
    is_manifest(path) || is_lock_file(path) || is_build_script(path)
}

pub fn is_build_script(path: &str) -> bool {
    BUILD_SCRIPTS.contains(&file_name(path)) || path.ends_with(".mk")
}

pub fn is_setting(path: &str) -> bool {
    let name = file_name(path);
    let is_hidden =
        |part: &str| part.starts_with('.') && !INERT.iter().any(|it| part.starts_with(it));
    // `vite.config.ts` configures a tool, but `src/app.config.ts` is a program's own.
    let is_tools = !path.contains("src/") && name.contains(".config.") || name.contains(".setup.");
    is_build_file(path)
        || SETTINGS.contains(&name)
        || is_tools
        || name.starts_with("tsconfig")
        || path.split('/').any(is_hidden)
}

pub fn is_named_like_a_check(path: &str) -> bool {
    has_word(path, &CHECK_WORDS)
}

/// Whether a script is named like a check, or like something that starts one.
pub fn is_named_like_a_tool(path: &str) -> bool {
    has_word(path, &CHECK_WORDS) || has_word(path, &TOOL_WORDS)
}

fn has_word(path: &str, words: &[&str]) -> bool {
    path.to_lowercase().split(['/', '.', '_', '-']).any(|word| words.contains(&word))
}

/// Whether code that is named like a test or like settings could be the product's, as `shop/spec.py` is.
pub fn may_be_misnamed(path: &str) -> bool {
    const CONVENTIONS: [&str; 9] =
        ["/test_", "_test.", ".test.", "_spec.", ".spec.", "tests/", "/test/", "__/", "/tests."];
    is_code(path) && !CONVENTIONS.iter().any(|sign| format!("/{path}").contains(sign))
}

/// Whether a line of `code` imports a module with the name of this file.
pub fn imports(code: &str, path: &str) -> bool {
    let name = file_name(path);
    let module = name.rsplit_once('.').map_or(name, |(module, _)| module);
    let is_import = |line: &&str| {
        ["import", "require", "from ", "mod ", "#include"].iter().any(|it| line.contains(it))
    };
    let has_module = |line: &str| {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
        let mut found = line.match_indices(module);
        found.any(|(at, _)| {
            !line[..at].ends_with(is_in_name) && !line[at + module.len()..].starts_with(is_in_name)
        })
    };
    // Rust declares its test modules beside the others.
    let is_for_tests = |line: &str| line.trim_start().starts_with("#[cfg(test)]");
    let lines = code.lines().zip(std::iter::once("").chain(code.lines()));
    let lines = lines.filter(|(line, above)| !is_for_tests(line) && above.trim() != "#[cfg(test)]");
    code.contains(module) && lines.map(|(line, _)| line).filter(is_import).any(has_module)
}

/// Whether `code` names the folder of a data file, as code does that picks a file at run time.
pub fn names_folder_of(code: &str, path: &str) -> bool {
    let Some(folder) = path.rsplit('/').nth(1).filter(|_| !is_code(path)) else { return false };
    [format!("{folder}/"), format!("'{folder}'"), format!("\"{folder}\"")]
        .iter()
        .any(|it| code.contains(it))
}

pub fn is_shell_script(path: &str) -> bool {
    let name = file_name(path);
    name.ends_with(".sh") || name.ends_with(".bash") || !name.contains('.')
}

pub fn is_prose(path: &str) -> bool {
    [".md", ".rst", ".adoc"].iter().any(|ending| path.ends_with(ending))
}

/// A text file of values, such as a table of test cases.
pub fn is_data(path: &str) -> bool {
    const ENDINGS: [&str; 8] =
        [".json", ".jsonl", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".txt"];
    ENDINGS.iter().any(|ending| path.ends_with(ending)) && !is_setting(path)
}

/// Whether `code` names the file: by its name, or as an import does, by its folder and stem.
pub fn names(code: &str, path: &str) -> bool {
    let name = file_name(path);
    let tail = path.rmatch_indices('/').nth(1).map_or(path, |(at, _)| &path[at + 1..]);
    let module = tail.rsplit_once('.').map_or(tail, |(module, _)| module);
    code.contains(name)
        || module.contains('/')
            && ["'", "\""].iter().any(|end| code.contains(&format!("{module}{end}")))
}

/// Whether code that is not named like a test is written against a test framework, and so supports
/// the tests. A framework's own plugin is not, and it usually lies in one of the product's folders.
pub fn supports_tests(path: &str, code: &str) -> bool {
    let signs: &[&str] = match path.rsplit('.').next() {
        Some("go") => &["\"testing\""],
        Some("py") => &["\nimport pytest", "\nfrom pytest ", "\nimport unittest"],
        Some("js" | "mjs" | "cjs" | "ts") => &[
            "node:assert",
            "'assert'",
            "\nexpect.",
            "\njest.",
            "\nbeforeEach(",
            "\nafterEach(",
            "'vitest'",
        ],
        _ => &[],
    };
    let is_products = !path.contains('/') || path.split('/').any(|it| ["src", "lib"].contains(&it));
    let code = format!("\n{code}");
    signs.iter().any(|sign| code.contains(sign)) && (!is_products || path.ends_with(".go"))
}
