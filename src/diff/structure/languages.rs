//! The languages that are compared by structure. Each is one row.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{ParseOptions, Parser, Tree};
use tree_sitter_language::LanguageFn;

use crate::text;

/// A parser's error recovery can take very long, and counts no steps, so time bounds it.
const PARSE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Language {
    pub name: &'static str,
    pub grammar: LanguageFn,
    /// Extensions, whole file names, and interpreters after `#!`.
    names: &'static str,
    /// The kinds of node that make up the outline, each as `kind=word`.
    symbols: &'static str,
    /// The kinds of node that indentation opens and closes.
    pub blocks: &'static [&'static str],
}

const fn language(
    name: &'static str,
    grammar: LanguageFn,
    names: &'static str,
    symbols: &'static str,
) -> Language {
    Language { name, grammar, names, symbols, blocks: &[] }
}

const SCRIPT: &str = "function_declaration=function generator_function_declaration=function method_definition=method \
    class_declaration=class abstract_class_declaration=class variable_declarator=const interface_declaration=interface \
    type_alias_declaration=type enum_declaration=enum internal_module=namespace";
const C_FAMILY: &str = "function_definition=fn struct_specifier=struct class_specifier=class union_specifier=union \
    enum_specifier=enum type_definition=typedef namespace_definition=namespace preproc_function_def=macro";
const JAVA_FAMILY: &str = "method_declaration=method constructor_declaration=constructor class_declaration=class \
    interface_declaration=interface enum_declaration=enum record_declaration=record struct_declaration=struct \
    trait_declaration=trait function_definition=function";

#[rustfmt::skip]
static LANGUAGES: [Language; 18] = [
    language("Rust", tree_sitter_rust::LANGUAGE, "rs",
        "function_item=fn function_signature_item=fn struct_item=struct enum_item=enum union_item=union trait_item=trait \
         impl_item=impl mod_item=mod type_item=type const_item=const static_item=static macro_definition=macro"),
    Language { blocks: &["block"], ..language("Python", tree_sitter_python::LANGUAGE, "py pyi pyw python python3",
        "function_definition=def class_definition=class") },
    language("JavaScript", tree_sitter_javascript::LANGUAGE, "js mjs cjs jsx node", SCRIPT),
    language("TypeScript", tree_sitter_typescript::LANGUAGE_TYPESCRIPT, "ts mts cts", SCRIPT),
    language("TSX", tree_sitter_typescript::LANGUAGE_TSX, "tsx", SCRIPT),
    language("Go", tree_sitter_go::LANGUAGE, "go", "function_declaration=func method_declaration=func type_spec=type"),
    language("Java", tree_sitter_java::LANGUAGE, "java", JAVA_FAMILY),
    language("C", tree_sitter_c::LANGUAGE, "c", C_FAMILY),
    // A `.h` file may be C or C++, and this grammar reads both.
    language("C++", tree_sitter_cpp::LANGUAGE, "cpp cc cxx h hpp hh hxx", C_FAMILY),
    language("C#", tree_sitter_c_sharp::LANGUAGE, "cs", JAVA_FAMILY),
    language("Ruby", tree_sitter_ruby::LANGUAGE, "rb rake gemspec Gemfile Rakefile ruby",
        "method=def singleton_method=def class=class module=module"),
    language("PHP", tree_sitter_php::LANGUAGE_PHP, "php", JAVA_FAMILY),
    language("Bash", tree_sitter_bash::LANGUAGE, "sh bash bashrc", "function_definition=function"),
    language("JSON", tree_sitter_json::LANGUAGE, "json jsonc", "pair=key"),
    Language { blocks: &["block_mapping", "block_sequence"], ..language("YAML", tree_sitter_yaml::LANGUAGE, "yaml yml",
        "block_mapping_pair=key") },
    language("TOML", tree_sitter_toml_ng::LANGUAGE, "toml", "table=table table_array_element=table"),
    language("HTML", tree_sitter_html::LANGUAGE, "html htm", ""),
    language("CSS", tree_sitter_css::LANGUAGE, "css", "rule_set=rule"),
];

impl Language {
    pub fn of(path: &str, text: &str) -> Option<&'static Self> {
        let name = text::file_name(path);
        let interpreter = || {
            text.strip_prefix("#!")?
                .lines()
                .next()?
                .split([' ', '/'])
                .rfind(|word| !word.is_empty() && !word.starts_with('-'))
        };
        let key = name
            .rsplit_once('.')
            .map(|(_, extension)| extension)
            .or_else(interpreter)
            .unwrap_or(name);
        // A program that is called `go` or `c` is not source code.
        let is_bare = key == name && !name.starts_with(char::is_uppercase);
        LANGUAGES.iter().find(|language| {
            !is_bare && language.names.split(' ').any(|known| known.eq_ignore_ascii_case(key))
        })
    }

    /// `None` if the parser gave up. Call this only in the [worker](crate::diff::worker).
    pub fn parse(&self, text: &str) -> Option<Tree> {
        let mut parser = Parser::new();
        parser.set_language(&self.grammar.into()).ok()?;
        let deadline = Instant::now() + PARSE_TIMEOUT;
        let mut on_time = |_: &_| {
            if Instant::now() < deadline {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let options = ParseOptions::new().progress_callback(&mut on_time);
        let mut read = |offset: usize, _| text.as_bytes().get(offset..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(options))
    }

    pub fn symbol(&self, kind: &str) -> Option<&'static str> {
        self.symbols
            .split_whitespace()
            .find_map(|entry| entry.strip_prefix(kind)?.strip_prefix('='))
    }
}
