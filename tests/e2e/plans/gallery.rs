//! Twelve plans of different kinds, as their reader sees them.

use super::sample;
use crate::support::*;

const PLANS: [&str; 12] = [
    "one-line-fix",
    "web-feature",
    "cli-flag",
    "migration",
    "refactoring",
    "chinese",
    "retry-loop",
    "ci-change",
    "ui-redesign",
    "pipeline",
    "large-feature",
    "wrong",
];
const SIZES: [(u16, u16); 3] = [(80, 24), (160, 48), (100, 30)];

/// Between the tabs and the keys, once a frame of this size has been drawn.
fn body(terminal: &Terminal, (columns, rows): (u16, u16)) -> String {
    let screen = terminal.redrawn_at(columns, rows, "y approve");
    let lines: Vec<_> = screen.lines().map(str::trim_end).collect();
    lines[2..lines.len() - 1].join("\n").trim_end().to_owned()
}

#[test]
fn each_overview_fits_its_screen_in_about_150_words() {
    for name in PLANS {
        let (project, _) = sample(name);
        let terminal = project.open(&["--plan", "../plan.json"], []);
        terminal.expect("y approve");
        let screens = SIZES.map(|size| {
            let body = body(&terminal, size);
            let words =
                body.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).count();
            assert!(words <= 150 && !body.contains("more ↓"), "{name} has {words} words:\n{body}");
            format!("{}x{}, {words} words\n{body}\n", size.0, size.1)
        });
        insta::assert_snapshot!(name, screens.join("\n"));
    }
}

#[test]
fn each_layer_opens_in_full_and_pans() {
    let (project, _) = sample("large-feature");
    let terminal = project.open(&["--plan", "../plan.json"], []);
    terminal.expect("y approve");
    let layers = [
        ("1", "nests"),
        ("2", "Members"),
        ("3", "open a link"),
        ("4", "Role checks"),
        ("5", "5 Details"),
    ]
    .map(|(key, sign)| {
        terminal.press(key);
        terminal.expect(&format!("╭ {key} "));
        terminal.expect(sign);
        body(&terminal, (120, 40))
    });
    insta::assert_snapshot!(layers.join("\n"));

    terminal.redrawn_at(40, 12, "y approve");
    terminal.press("3");
    assert_lacks(terminal.expect("more ↓"), "log the visit");
    terminal.press(key::END);
    terminal.expect("log the visit");
    terminal.press("1");
    assert_lacks(terminal.expect("→ "), "Comment");
    terminal.press("j".repeat(21));
    terminal.expect("Comment");
    terminal.press(key::ESC);
    terminal.expect("Let teams share");
}
