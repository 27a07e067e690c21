//! How each language writes a function that fails. Each is one row.
//!
//! The failure is put under a condition, before the body's own code. So every import and variable
//! stays in use, and no compiler finds unreachable code.

use crate::diff::structure::Language;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Braces,
    Python,
    Ruby,
}

/// In the templates, `IF` is a condition, `MARKER` a message, `CODE` code, and a tab one indentation.
pub struct Dialect {
    languages: &'static [&'static str],
    pub syntax: Syntax,
    /// A condition that holds and one that does not, which linters do not take for constants.
    pub conditions: [&'static str; 2],
    /// The statement that fails.
    pub failure: &'static str,
    /// The failure for a body that is one expression.
    pub expression: Option<&'static str>,
    /// A statement in which an old body is compiled, but not run.
    pub dead_code: Option<&'static str>,
}

const fn braces(
    languages: &'static [&'static str],
    failure: &'static str,
    dead_code: Option<&'static str>,
) -> Dialect {
    let conditions = ["true", "false"];
    Dialect { languages, syntax: Syntax::Braces, conditions, failure, expression: None, dead_code }
}

const DEAD_BLOCK: Option<&str> = Some("if (IF) CODE");

#[rustfmt::skip]
static DIALECTS: [Dialect; 10] = [
    braces(&["Rust"], "if IF {\n\tpanic!(\"MARKER\");\n}", Some("if IF { return CODE; }")),
    braces(&["Go"], "if IF {\n\tpanic(\"MARKER\")\n}", Some("if IF CODE")),
    braces(&["Java"], "if (IF) {\n\tthrow new IllegalStateException(\"MARKER\");\n}", DEAD_BLOCK),
    braces(&["PHP"], "if (IF) {\n\tthrow new \\RuntimeException('MARKER');\n}", None),
    braces(&["Bash"], "if IF; then\n\techo MARKER >&2\n\texit 70\nfi", None),
    // A builtin needs no header.
    Dialect { conditions: ["1", "0"], ..braces(&["C", "C++"], "if (IF) {\n\t__builtin_trap();\n}", DEAD_BLOCK) },
    Dialect {
        conditions: ["System.Math.Abs(1) > 0", "System.Math.Abs(1) < 0"],
        expression: Some("=> IF ? throw new System.Exception(\"MARKER\") : CODE"),
        ..braces(&["C#"], "if (IF)\n{\n\tthrow new System.Exception(\"MARKER\");\n}", DEAD_BLOCK)
    },
    Dialect {
        conditions: ["Math.PI > 0", "Math.PI < 0"],
        expression: Some("{ if (IF) { throw new Error(\"MARKER\"); } return CODE; }"),
        ..braces(&["JavaScript", "TypeScript", "TSX"], "if (IF) {\n\tthrow new Error(\"MARKER\");\n}", None)
    },
    Dialect {
        syntax: Syntax::Python,
        conditions: ["__name__", "not __name__"],
        ..braces(&["Python"], "if IF:\n\traise RuntimeError(\"MARKER\")", None)
    },
    Dialect {
        syntax: Syntax::Ruby,
        conditions: ["__method__", "__method__.nil?"],
        expression: Some("(::Kernel.raise 'MARKER' if IF; CODE)"),
        ..braces(&["Ruby"], "::Kernel.raise 'MARKER' if IF", None)
    },
];

impl Dialect {
    /// `None` for a language without functions.
    pub fn of(language: &Language) -> Option<&'static Self> {
        DIALECTS.iter().find(|dialect| dialect.languages.contains(&language.name))
    }
}
