//! Lays a report out in rows, for the workbench and for text. Whatever is left out is counted.

use super::{MAX_NAMED_IN_REMARK, Report, TaskRow, check_result, test_title};
use crate::diagram::{Ink, Line};
use crate::plan::TaskState;
use crate::protocol::ChangedTest;
use crate::text;

const TEXT_COLUMNS: usize = 100;
const LABEL_COLUMNS: usize = 12;
const MAX_NAME_COLUMNS: usize = 20;
/// On a narrower screen, a test's old lines stand above its new ones.
const MIN_COLUMNS_SIDE_BY_SIDE: usize = 90;
/// A task's evidence is left out where its words would get less room than this.
const MIN_ACCOUNT_COLUMNS: usize = 30;
/// Changed tests that take no more lines than this are never folded.
const MAX_UNFOLDED_TEST_LINES: usize = 12;
const MAX_LINE_BYTES: usize = 2_000;

/// How much of each list is shown.
#[derive(Clone, Copy)]
struct Limits {
    tasks: usize,
    question_rows: usize,
    files: usize,
    /// The untested functions of one file.
    functions: usize,
    tests: usize,
    test_lines: usize,
}

const FOLDED: Limits =
    Limits { tasks: 8, question_rows: 4, files: 3, functions: 4, tests: 2, test_lines: 3 };
const UNFOLDED: Limits = Limits {
    tasks: 500,
    question_rows: 100,
    files: 500,
    functions: 500,
    tests: 500,
    test_lines: 500,
};

impl Report {
    /// The verdict, and below it the rest.
    pub fn lay_out(&self, columns: usize, is_unfolded: bool) -> Vec<Line> {
        let (status, ink) = self.status();
        let (glyph, word) = status.split_once(' ').unwrap_or_default();
        let details = text::clip(&self.details(), MAX_LINE_BYTES).replace('\n', " ");
        let verdict = Line::new(word, ink).with(&details, Ink::Muted);
        let mut rows = hang(Line::new(&format!("{glyph} "), ink), wrap(&verdict, columns, 2));
        if self.is_brief() {
            rows.extend(self.remark_rows(columns));
            return rows;
        }
        let spent = Line::new(&self.spent(), Ink::Muted);
        if let Some(last) = rows.pop_if(|last| last.width() + spent.width() + 2 <= columns) {
            rows.push(last.padded(columns - spent.width()).then(spent));
        }
        rows.extend(self.body(columns, if is_unfolded { UNFOLDED } else { FOLDED }));
        rows
    }

    /// The report as plain lines. The verdict comes last, where a script or a log's reader looks.
    pub fn to_text(&self) -> String {
        let verdict = self.status().0 + &self.details();
        let (rows, verdict) = match self.is_brief() {
            true if self.proved.untested().count() > MAX_NAMED_IN_REMARK => {
                let files = self.untested_rows(TEXT_COLUMNS, UNFOLDED);
                let files = hang(Line::new("  ", Ink::Plain), files);
                ([self.remark_rows(TEXT_COLUMNS), files].concat(), verdict)
            }
            true => (self.remark_rows(TEXT_COLUMNS), verdict),
            false => (self.body(TEXT_COLUMNS, UNFOLDED), format!("\n{verdict} · {}", self.spent())),
        };
        rows.into_iter().map(|row| row.trimmed().text() + "\n").collect::<String>() + &verdict
    }

    /// True if the folded report leaves out any line of a changed test.
    pub fn folds_tests(&self) -> bool {
        let tests = &self.end.proof.changed_tests;
        let is_long = |test: &ChangedTest| test.old.len().max(test.new.len()) > FOLDED.test_lines;
        let lines: usize = tests.iter().map(|test| 1 + test.old.len() + test.new.len()).sum();
        lines > MAX_UNFOLDED_TEST_LINES && (tests.len() > FOLDED.tests || tests.iter().any(is_long))
    }

    fn remark_rows(&self, columns: usize) -> Vec<Line> {
        let remarks = self.remarks().into_iter().map(|(text, ink)| Line::new(&text, ink));
        let joined = remarks.reduce(|all, next| all.with(" · ", Ink::Muted).then(next));
        joined.map_or(Vec::new(), |line| hang(Line::new("  ", Ink::Plain), wrap(&line, columns, 2)))
    }

    /// The tasks and the evidence, each after an empty row.
    fn body(&self, columns: usize, limits: Limits) -> Vec<Line> {
        let inner = columns.saturating_sub(LABEL_COLUMNS).max(1);
        let has_untested = self.proved.untested().next().is_some();
        let sections = [
            ("Checks", self.check_rows(inner)),
            (
                if has_untested { "Read first" } else { "Functions" },
                self.function_rows(inner, limits),
            ),
            ("To accept", self.test_rows(inner, columns >= MIN_COLUMNS_SIDE_BY_SIDE, limits)),
        ];
        let labelled =
            |(label, rows)| hang(Line::new(label, Ink::Strong).padded(LABEL_COLUMNS), rows);
        let groups =
            [self.task_rows(columns, limits), sections.into_iter().flat_map(labelled).collect()];
        let groups = groups.into_iter().filter(|rows| !rows.is_empty());
        groups
            .flat_map(|rows| [vec![Line::default()], rows].concat())
            .map(|row| row.cut(columns))
            .collect()
    }

    fn task_rows(&self, columns: usize, limits: Limits) -> Vec<Line> {
        // What needs the user is the last to be left out.
        let mut shown: Vec<_> = self.tasks.iter().enumerate().collect();
        shown.sort_by_key(|(_, task)| match task.state {
            TaskState::Blocked => 0,
            TaskState::Failed => 1,
            _ => 2,
        });
        shown.truncate(limits.tasks);
        shown.sort_by_key(|(index, _)| *index);
        let name_columns = shown.iter().map(|(_, task)| text::width(&task.id)).max();
        let name_columns = name_columns.unwrap_or(0).min(MAX_NAME_COLUMNS);
        let rows = |(_, task): (usize, &TaskRow)| {
            let name = Line::new(&format!("{} ", task.state.glyph()), task.ink())
                .with(&text::fit(&task.id, name_columns), Ink::Strong)
                .padded(name_columns + 4);
            let room = columns.saturating_sub(name.width()).max(1);
            hang(name, self.account_rows(task, room, limits))
        };
        shown
            .into_iter()
            .flat_map(rows)
            .chain(more(self.tasks.len(), limits.tasks, "task"))
            .collect()
    }

    fn account_rows(&self, task: &TaskRow, columns: usize, limits: Limits) -> Vec<Line> {
        let account = text::fit_whole(&task.account(), MAX_LINE_BYTES);
        if task.state != TaskState::Accepted {
            return first(
                Line::new(&account, task.ink()).wrap(columns),
                limits.question_rows,
                "line",
            );
        }
        let (account, evidence) = (Line::new(&account, Ink::Plain), self.evidence(task));
        vec![match columns.saturating_sub(text::width(&evidence) + 2) {
            ..MIN_ACCOUNT_COLUMNS => account.cut(columns),
            room => account.cut(room).padded(room + 2).with(&evidence, Ink::Muted),
        }]
    }

    fn check_rows(&self, columns: usize) -> Vec<Line> {
        let checks = &self.end.proof.checks;
        let widest = checks.iter().map(|check| text::width(&check.command)).max();
        let width = widest.unwrap_or(0).min(columns / 2);
        let rows = checks.iter().flat_map(|check| {
            let (glyph, ink) = if check.ok { ("✓ ", Ink::Good) } else { ("✗ ", Ink::Bad) };
            let name = Line::new(glyph, ink).with(&text::fit(&check.command, width), Ink::Plain);
            let result = Line::new(&check_result(check), if check.ok { Ink::Muted } else { ink });
            hang(name.padded(width + 4), wrap(&result, columns, width + 4))
        });
        rows.collect()
    }

    fn function_rows(&self, columns: usize, limits: Limits) -> Vec<Line> {
        let Some(summary) = self.proved.summary() else { return Vec::new() };
        let files = self.untested_rows(columns, limits);
        let ink = if files.is_empty() { Ink::Muted } else { Ink::Warning };
        [Line::new(&summary, ink).wrap(columns), files].concat()
    }

    fn untested_rows(&self, columns: usize, limits: Limits) -> Vec<Line> {
        let rows = |(path, names): &(&str, Vec<String>)| {
            let names = text::some_of(names, limits.functions);
            let line = Line::new(&format!("{path}  "), Ink::Muted).with(&names, Ink::Plain);
            hang(Line::new("○ ", Ink::Muted), wrap(&line, columns, 2))
        };
        let files = self.untested();
        let shown = files.iter().take(limits.files).flat_map(rows);
        shown.chain(more(files.len(), limits.files, "file")).collect()
    }

    fn test_rows(&self, columns: usize, is_side_by_side: bool, limits: Limits) -> Vec<Line> {
        let tests = &self.end.proof.changed_tests;
        let limits = if self.folds_tests() { limits } else { UNFOLDED };
        let rows = |test: &ChangedTest| {
            let title = Line::new(&test_title(test), Ink::Plain).wrap(columns);
            [title, expectations(test, columns, is_side_by_side, limits.test_lines)].concat()
        };
        tests
            .iter()
            .take(limits.tests)
            .flat_map(rows)
            .chain(more(tests.len(), limits.tests, "test"))
            .collect()
    }
}

/// A test's old and new lines. They wrap, since the difference is often at a line's end.
fn expectations(
    test: &ChangedTest,
    columns: usize,
    is_side_by_side: bool,
    limit: usize,
) -> Vec<Line> {
    let width = if is_side_by_side { columns.saturating_sub(3) / 2 } else { columns };
    let lines = test.old.iter().chain(&test.new).filter(|line| !line.trim().is_empty());
    let indent = lines.map(|line| line.len() - line.trim_start_matches([' ', '\t']).len()).min();
    let side = |lines: &[String], sign: &str, ink: Ink, if_empty: &str| {
        let rows = |line: &String| {
            let line = line.get(indent.unwrap_or(0)..).unwrap_or_default().trim_end();
            let line = Line::new(&text::clip(line, MAX_LINE_BYTES).replace('\n', " "), ink);
            hang(Line::new(sign, ink), wrap(&line, width, 2))
        };
        let rows = lines.iter().take(limit).flat_map(rows).chain(more(lines.len(), limit, "line"));
        rows.chain(lines.is_empty().then(|| Line::new(if_empty, Ink::Muted))).collect::<Vec<_>>()
    };
    if test.old.is_empty() && test.new.is_empty() {
        return vec![Line::new("The Changes view shows how it changed.", Ink::Muted)];
    }
    let old = side(&test.old, "- ", Ink::Bad, "  (not there before)");
    let new = side(&test.new, "+ ", Ink::Good, "  (removed)");
    if !is_side_by_side {
        return [old, new].concat();
    }
    let row = |at: usize| {
        let [left, right] = [&old, &new].map(|rows| rows.get(at).cloned().unwrap_or_default());
        left.padded(width).with(" │ ", Ink::Border).then(right)
    };
    (0..old.len().max(new.len())).map(row).collect()
}

fn wrap(line: &Line, columns: usize, indent: usize) -> Vec<Line> {
    line.wrap(columns.saturating_sub(indent).max(1))
}

/// Puts `lead` before the first row, and as much space before the others.
fn hang(lead: Line, rows: Vec<Line>) -> Vec<Line> {
    let space = Line::default().padded(lead.width());
    let leads = std::iter::once(lead).chain(std::iter::repeat(space));
    leads.zip(rows).map(|(lead, row)| lead.then(row)).collect()
}

fn first(rows: Vec<Line>, limit: usize, noun: &str) -> Vec<Line> {
    let rest = more(rows.len(), limit, noun);
    rows.into_iter().take(limit).chain(rest).collect()
}

fn more(count: usize, limit: usize, noun: &str) -> Option<Line> {
    let hidden = count.checked_sub(limit).filter(|hidden| *hidden > 0)?;
    Some(Line::new(&format!("… {}", text::count(hidden, &format!("more {noun}"))), Ink::Muted))
}
