//! Draws what is above and below the layers: the goal, warnings, decisions and commands.

use super::prose::{Segment, one_to_a_row, paragraph};
use super::{Picture, PlanLayout, PlanStatus};
use crate::diagram::{Ink, Line, Point};
use crate::plan::{Decision, Estimate, Item};
use crate::text;

/// The width of the column of titles at the left.
pub const GUTTER: usize = 10;
const MAX_REVISED_NAMES: usize = 3;

/// Draws `body` beside its title. The `hidden` count goes below the title, or at the row's end.
pub fn labelled(title: &str, body: &Picture, hidden: usize, width: usize) -> Picture {
    let mut picture = Picture::default();
    if body.height > 0 {
        picture.add_row(1, Line::new(title, Ink::Accent), None);
        for y in 0..body.height {
            let bracket = match (y == 0, y + 1 == body.height) {
                (true, false) => "╭",
                (false, true) => "╰",
                (true, true) => "╶",
                (false, false) => "│",
            };
            picture.write(Point::new(GUTTER - 1, y), Line::new(bracket, Ink::Border), None);
        }
        picture.place(Point::new(GUTTER, 0), body);
    }
    let rest = Line::new(&format!("+{hidden} more"), Ink::Accent);
    match (hidden, body.height) {
        (0, _) => {}
        (_, 2..) if rest.width() < GUTTER - 1 => picture.write(Point::new(1, 1), rest, None),
        (_, rows) => {
            let fits = GUTTER + body.width + rest.width() < width;
            let rest = Line::new(if fits { " " } else { "… " }, Ink::Muted).then(rest);
            let at = Point::new(width.saturating_sub(rest.width()), rows.saturating_sub(1));
            picture.write(at, rest, None);
        }
    }
    picture
}

/// Draws the goal and warnings within a share of `height`, and says whether all warnings fit.
pub fn heading(layout: &PlanLayout, width: usize, height: Option<usize>) -> (Picture, bool) {
    let (columns, mut picture) = (width.saturating_sub(2).max(1), Picture::default());
    let share =
        |part: usize, min: usize| height.map_or(usize::MAX, |height| (height / part).max(min));
    let goal = Line::new(&layout.plan.goal.replace('\n', " "), Ink::Strong);
    // The layers show the tasks and files, so their counts are dropped rather than wrapped.
    let fits = |summary: &Line| height.is_some() && goal.width() + 2 + summary.width() <= columns;
    let summary =
        [true, false].map(|has_size| summary_line(layout, has_size)).into_iter().find(fits);
    let summary = summary.unwrap_or_else(|| summary_line(layout, true));
    let parts = vec![(goal, Some(Item::Goal)), (summary, None)];
    picture.place(Point::new(1, 0), &paragraph(parts, columns, share(7, 3)).0);
    picture.write(Point::default(), layout.marks().mark(&Item::Goal), None);
    if let Some(line) = revision_line(layout, height.is_some()) {
        picture.append(1, &paragraph(vec![(line, None)], columns, share(20, 2)).0);
    }
    let warnings = layout.current_warnings().into_iter();
    let warnings: Vec<_> =
        warnings.map(|text| (Line::new(&format!("! {text}"), Ink::Warning), None)).collect();
    let (block, hidden) = match height {
        Some(_) => paragraph(warnings, columns, share(4, 2)),
        None => (one_to_a_row(warnings, columns), 0),
    };
    picture.append(1, &block);
    if hidden > 0 {
        let rest = format!("! {}; 5 shows all", text::count(hidden, "more warning"));
        picture.add_row(1, Line::new(&rest, Ink::Warning).cut(columns), None);
    }
    (picture, hidden == 0)
}

pub fn summary_line(layout: &PlanLayout, has_size: bool) -> Line {
    let plan = layout.amendments.apply(&layout.plan);
    let size = |count: usize| if has_size { count } else { 0 };
    let counts = [
        (size(plan.tasks.len()), "task"),
        (size(plan.paths().len()), "file"),
        (layout.amendments.comments.len(), "comment"),
    ];
    let mut facts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| text::count(*count, noun))
        .collect();
    let dropped = layout.plan.tasks.len() - plan.tasks.len();
    facts.extend((dropped > 0).then(|| format!("{dropped} dropped")));
    facts.extend(layout.estimate.as_ref().map(Estimate::words));
    let standing = match &layout.standing {
        PlanStatus::Draft => Line::new("● being written", Ink::Accent),
        PlanStatus::Proposed => return Line::new(&facts.join(" · "), Ink::Muted),
        PlanStatus::Rejected => Line::new("✗ rejected", Ink::Bad),
        PlanStatus::SentBack => Line::new("↩ sent back for revision", Ink::Warning),
        PlanStatus::Approved(progress) => {
            let words = |(done, all)| format!("{done} of {}", text::count(all, "file"));
            facts = Vec::from_iter(layout.files_done().map(words));
            progress
                .ending
                .clone()
                .unwrap_or_else(|| Line::new("● approved, under way", Ink::Accent))
        }
    };
    facts.iter().fold(standing, |line, fact| line.with(&format!(" · {fact}"), Ink::Muted))
}

pub fn revision_line(layout: &PlanLayout, is_brief: bool) -> Option<Line> {
    let revision = layout.revision.as_ref()?;
    let max = if is_brief { MAX_REVISED_NAMES } else { usize::MAX };
    let differs: Vec<_> = revision.differs.iter().map(|item| layout.plan.describe(item)).collect();
    let line = Line::new("»", Ink::Highlight);
    let line = match differs[..] {
        [] if revision.gone.is_empty() => line.with(" The same as the last plan.", Ink::Plain),
        [] => line,
        _ => line.with(&format!(" Revised: {}.", text::some_of(&differs, max)), Ink::Plain),
    };
    let gone = (!revision.gone.is_empty())
        .then(|| format!(" Gone: {}", text::some_of(&revision.gone, max)));
    Some(line.with(&gone.unwrap_or_default(), Ink::Bad))
}

/// Draws the decisions, and says whether all of them fit in full.
pub fn decisions(layout: &PlanLayout, width: usize, rows: usize) -> (Picture, bool) {
    let decisions = layout.amendments.apply(&layout.plan).decisions;
    let columns = width.saturating_sub(GUTTER + 2).max(1);
    let questions =
        decisions.iter().map(|decision| text::width(&decision.question)).max().unwrap_or(0);
    let options = decisions
        .iter()
        .map(|decision| options(decision).iter().map(|line| line.width() + 2).sum());
    let column = if questions + options.max().unwrap_or(0) <= columns { questions } else { 0 };
    let (mut body, mut shown) = (Picture::default(), 0);
    for decision in &decisions {
        let item = Item::Decision(decision.question.clone());
        let question =
            (Line::new(&decision.question, Ink::Plain).padded(column), Some(item.clone()));
        let (block, hidden) =
            with_options(question, self::options(decision), columns, rows.max(1) - body.height);
        if hidden > 0 && shown > 0 {
            break;
        }
        let top = body.height;
        body.write(Point::new(0, top), layout.marks().mark(&item), None);
        body.place(Point::new(1, top), &block);
        shown += usize::from(hidden == 0);
        if body.height >= rows || hidden > 0 {
            break;
        }
    }
    (labelled("Decide", &body, decisions.len() - shown, width), shown == decisions.len())
}

pub fn comments(layout: &PlanLayout, width: usize) -> Picture {
    let lines = layout.amendments.comments.iter().map(|(item, words)| {
        let subject = Line::new(&format!("{}: ", layout.plan.describe(item)), Ink::Muted);
        (subject.with(words, Ink::Plain), Some(item.clone()))
    });
    let body = one_to_a_row(lines, width.saturating_sub(GUTTER + 2));
    labelled("You say", &body.indented(), 0, width)
}

/// Draws the commands, and says whether all of them fit in full.
pub fn commands(layout: &PlanLayout, width: usize, rows: usize) -> (Picture, bool) {
    let (body, hidden) =
        paragraph(command_lines(layout), width.saturating_sub(GUTTER + 2).max(1), rows);
    (labelled("Runs", &body.indented(), hidden, width), hidden == 0)
}

/// Draws every command: one to a row, unless that takes more than `rows`.
pub fn all_commands(layout: &PlanLayout, width: usize, rows: usize) -> Picture {
    match one_to_a_row(command_lines(layout), width.saturating_sub(GUTTER + 2)) {
        body if body.height <= rows => labelled("Runs", &body.indented(), 0, width),
        _ => commands(layout, width, usize::MAX).0,
    }
}

pub fn command_lines(layout: &PlanLayout) -> Vec<Segment> {
    let planned = layout.amendments.apply(&layout.plan).all_checks();
    let own = layout.own_checks.iter().filter(|check| !planned.contains(check));
    if planned.is_empty()
        && layout.own_checks.is_empty()
        && !matches!(layout.standing, PlanStatus::Draft)
    {
        return vec![(Line::new("no check, so nothing verifies the work", Ink::Muted), None)];
    }
    let line = |check: &String, remark: &str| {
        let item = Item::Check(check.clone());
        let lead = match &layout.standing {
            PlanStatus::Approved(progress) => {
                progress.checks.get(check).map(|passed| sign_of_check(*passed))
            }
            PlanStatus::Draft
            | PlanStatus::Proposed
            | PlanStatus::Rejected
            | PlanStatus::SentBack => None,
        };
        let mark = Some(layout.marks().mark(&item))
            .filter(|mark| mark.spans().iter().any(|(text, _)| text != " "));
        let lead =
            mark.unwrap_or_default().then(lead.unwrap_or_else(|| Line::new("$ ", Ink::Accent)));
        (lead.with(check, Ink::Plain).with(remark, Ink::Muted), Some(item))
    };
    planned
        .iter()
        .map(|check| line(check, ""))
        .chain(own.map(|check| line(check, " (yours)")))
        .collect()
}

/// Puts the options on the question's row if they fit, or else all below it.
fn with_options(
    question: Segment,
    options: Vec<Line>,
    width: usize,
    rows: usize,
) -> (Picture, usize) {
    let options: Vec<_> = options.into_iter().map(|line| (line, None)).collect();
    let together = paragraph([std::slice::from_ref(&question), &options].concat(), width, rows);
    if together.0.height == 1 {
        return together;
    }
    let (mut picture, cut) = paragraph(vec![question], width, rows);
    let (below, hidden) = paragraph(options, width.saturating_sub(2), rows - picture.height);
    picture.append(2, &below);
    (picture, cut + hidden)
}

fn sign_of_check(passed: bool) -> Line {
    if passed { Line::new("✓ ", Ink::Good) } else { Line::new("✗ ", Ink::Bad) }
}

fn options(decision: &Decision) -> Vec<Line> {
    let option = |(index, option): (usize, &String)| match index == decision.recommended {
        true => Line::new("(•) ", Ink::Accent).with(option, Ink::Strong),
        false => Line::new("( ) ", Ink::Muted).with(option, Ink::Muted),
    };
    decision.options.iter().enumerate().map(option).collect()
}
