//! Makes a free and valid name for a branch out of any words.

const MAX_CHARS: usize = 48;
const PROMPT_WORDS: usize = 4;

/// What a worktree's branch is named after.
pub enum Subject<'a> {
    Name(&'a str),
    Prompt(&'a str),
}

/// `taken` holds the names of the local branches and of the remotes'.
pub fn choose(subject: &Subject<'_>, taken: &[&str]) -> String {
    let mut name = match subject {
        Subject::Name(name) => {
            let parts = name.split('/').map(|part| clean(part, "_.")).filter(|it| !it.is_empty());
            parts.collect::<Vec<_>>().join("/")
        }
        Subject::Prompt(prompt) => {
            let words = prompt.split_whitespace().take(PROMPT_WORDS).collect::<Vec<_>>();
            clean(&words.join(" ").to_lowercase(), "")
        }
    };
    if name.is_empty() || name.eq_ignore_ascii_case("head") {
        name = format!("session-{:04x}", fastrand::u16(..));
    }
    // Names are files, also on a disk that ignores case, so none can be another's folder.
    let taken: Vec<_> = taken.iter().map(|it| it.to_lowercase() + "/").collect();
    let as_folder = |name: &str| name.to_lowercase() + "/";
    if taken.iter().any(|it| as_folder(&name).starts_with(it) && as_folder(&name) != *it) {
        name = name.replace('/', "-");
    }
    let numbered = (2..).map(|number: usize| format!("{name}-{number}"));
    let mut candidates = [name.clone()].into_iter().chain(numbered);
    candidates
        .find(|name| taken.iter().all(|it| !it.starts_with(&as_folder(name))))
        .unwrap_or_default()
}

/// The letters and digits of `words`, with a dash wherever anything else but `kept` was.
pub fn clean(words: &str, kept: &str) -> String {
    let words = words.replace("..", "-").replace(".lock", "-lock");
    let pieces = words.split(|it: char| !it.is_alphanumeric() && !kept.contains(it));
    let joined = pieces.filter(|it| !it.is_empty()).collect::<Vec<_>>().join("-");
    joined.chars().take(MAX_CHARS).collect::<String>().trim_matches(['-', '.']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::Subject::{Name, Prompt};
    use super::*;

    #[test]
    fn any_words_give_a_name_that_git_takes() {
        let taken = ["main", "Tax", "tax-2", "feat/old", "fix"];
        let cases = [
            (Name("feat/refunds"), "feat/refunds"),
            (Name("--force ~x^ a..b.lock/.c./"), "force-x-a-b-lock/c"),
            (Name("退款 流程"), "退款-流程"),
            (Name("tax"), "tax-3"),
            (Name("feat"), "feat-2"),
            (Name("fix/tax"), "fix-tax"),
            (Prompt("Fix the flaky src/login.py test, please"), "fix-the-flaky-src-login-py"),
        ];
        for (subject, name) in cases {
            assert_eq!(choose(&subject, &taken), name);
        }
        assert!(["?!", "HEAD"].iter().all(|it| choose(&Name(it), &taken).starts_with("session-")));
    }
}
