//! The report that ends a turn.

use super::controls::colour;
use crate::protocol::{ChangedTest, CheckEvidence};
use crate::text;
use crate::transcript::{Report, TaskRow, check_result, test_title};
use crate::web::node::{Element, el, span};

const MAX_ROWS: usize = 500;
const MAX_TEXT_BYTES: usize = 2_000;

pub fn render(report: &Report) -> Element {
    let (status, ink) = report.status();
    let verdict =
        el("p", "").with(el("b", colour(ink)).with(status)).with(span("muted", &report.details()));
    if report.is_brief() {
        let remarks = report.remarks().into_iter().map(|(text, _)| el("p", "aside").with(text));
        return el("div", "").with(verdict).with_all(remarks);
    }
    let proof = &report.end.proof;
    let files = report.untested().into_iter().map(|(path, names)| {
        el("p", "").with(span("path muted", &format!("○ {path} "))).with(names.join(", "))
    });
    let summary = report.proved.summary().map(|summary| el("p", "").with(summary));
    let has_untested = report.proved.untested().next().is_some();
    el("div", "card")
        .with(verdict.with(span("muted", &format!(" · {}", report.spent()))))
        .with_all(first(report.tasks.iter().map(|it| task(report, it))))
        .with_all(section("Checks", proof.checks.iter().map(check)))
        .with_all(section(
            if has_untested { "Read first" } else { "Functions" },
            summary.into_iter().chain(files),
        ))
        .with_all(section("To accept", proof.changed_tests.iter().map(changed_test)))
}

fn section(title: &str, rows: impl Iterator<Item = Element>) -> Option<Element> {
    let rows = first(rows);
    (!rows.is_empty()).then(|| el("div", "layer").with(el("h3", "").with(title)).with_all(rows))
}

/// The rows that are shown, and one that counts the rest.
fn first(mut rows: impl Iterator<Item = Element>) -> Vec<Element> {
    let mut shown: Vec<_> = rows.by_ref().take(MAX_ROWS).collect();
    let hidden = rows.count();
    shown.extend((hidden > 0).then(|| el("p", "muted").with(format!("… {hidden} more"))));
    shown
}

fn task(report: &Report, task: &TaskRow) -> Element {
    el("p", "")
        .with(span(colour(task.ink()), &format!("{} ", task.state.glyph())))
        .with(el("b", "").with(&task.id))
        .with(format!(" {} ", text::clip(&task.account(), MAX_TEXT_BYTES)))
        .with(span("aside", &report.evidence(task)))
}

fn check(check: &CheckEvidence) -> Element {
    let glyph = if check.ok { span("good", "✓ ") } else { span("bad", "✗ ") };
    el("p", "")
        .with(glyph)
        .with(el("code", "").with(text::fit(&check.command, 200)))
        .with(span("muted", &format!(" {}", check_result(check))))
}

fn changed_test(test: &ChangedTest) -> Element {
    let side = |class, sign: &str, lines: &[String]| {
        let line = |line: &String| {
            el("div", "line")
                .with(el("code", "").with(format!("{sign} {}", text::clip(line, MAX_TEXT_BYTES))))
        };
        el("div", class).with_all(first(lines.iter().map(line)))
    };
    let sides = match test.old.is_empty() && test.new.is_empty() {
        true => el("p", "muted").with("The Changes tab shows how it changed."),
        false => el("div", "diff sides")
            .with(side("removed", "-", &test.old))
            .with(side("added", "+", &test.new)),
    };
    el("div", "").with(el("p", "path").with(test_title(test))).with(sides)
}
