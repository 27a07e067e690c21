//! A terminal's screen as SVG, still or moving. It has no script, so it shows in an `img` tag.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::Range;

use vt100::{Cell, Color, Screen};

const CELL: (usize, usize) = (9, 18);
const BASELINE: usize = 14;
const MARGIN: usize = 14;
const CAPTION_HEIGHT: usize = 38;
const BACKGROUND: &str = "#14161b";
const CAPTION_BACKGROUND: &str = "#232730";
const FOREGROUND: &str = "#dde1e8";

/// A screen's ink, in pieces small enough to outlast most frames.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    /// An element that lies under all others.
    Ground(String),
    /// A colour and a path. Fonts leave gaps between the rows of a box, so its lines are drawn.
    Line(String, String),
    /// A colour and an element.
    Words(String, String),
}

pub struct Frame<'a> {
    pub screen: &'a Screen,
    pub caption: &'a str,
}

pub fn still(screen: &Screen) -> String {
    let (width, height) = size(screen);
    format!("{}{}\n</svg>\n", opening(width, height), elements(&marks(screen)))
}

/// A loop of `frames`, each as long as the others. Whoever wants no motion sees frame `poster`.
pub fn moving(frames: &[Frame<'_>], seconds: f64, poster: usize) -> String {
    let (width, height) = size(frames[0].screen);
    let marked = frames.iter().map(|Frame { screen, caption }| {
        let (x, y) = (width / 2, height + 24);
        let text = format!("<text x='{x}' y='{y}' class='caption'>{}</text>", escaped(caption));
        marks(screen).into_iter().chain([Mark::Words(FOREGROUND.into(), text)]).collect()
    });
    let (mut keyframes, mut groups) = (String::new(), String::new());
    for (number, ((_, start, end), marks)) in by_lifetime(marked).iter().enumerate() {
        let percent = |frame: &usize| 100.0 * *frame as f64 / frames.len() as f64;
        let (start, end) = (percent(start), percent(end));
        writeln!(
            keyframes,
            "@keyframes k{number}{{{start:.1}%{{opacity:1}}{end:.1}%{{opacity:0}}}}"
        )
        .unwrap();
        writeln!(groups, "<g style='animation-name:k{number}'>{}</g>", elements(marks)).unwrap();
    }
    let delay = seconds * (poster as f64 + 0.5) / frames.len() as f64;
    format!(
        "{}<path d='M0 {height}h{width}v{side}q0 8-8 8H8q-8 0-8-8z' fill='{CAPTION_BACKGROUND}'/>\n\
         <style>\n\
         svg>g{{opacity:0;animation:{seconds:.1}s step-end infinite}}\n\
         @media(prefers-reduced-motion){{svg>g{{animation-delay:-{delay:.2}s;animation-play-state:paused}}}}\n\
         .caption{{font:16px system-ui,Helvetica,Arial,sans-serif;text-anchor:middle}}\n\
         {keyframes}</style>\n{groups}</svg>\n",
        opening(width, height + CAPTION_HEIGHT),
        side = CAPTION_HEIGHT - 8,
    )
}

/// Each mark is drawn once for as long as it stays. The keys are whether the marks lie above the
/// ground, their first frame, and the first without them.
fn by_lifetime(
    frames: impl Iterator<Item = BTreeSet<Mark>>,
) -> BTreeMap<(bool, usize, usize), BTreeSet<Mark>> {
    let (mut groups, mut shown) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::new());
    for (now, marks) in frames.chain([BTreeSet::new()]).enumerate() {
        for (mark, since) in shown.extract_if(.., |mark, _| !marks.contains(mark)) {
            let is_above = !matches!(mark, Mark::Ground(_));
            groups.entry((is_above, since, now)).or_default().insert(mark);
        }
        for mark in marks {
            shown.entry(mark).or_insert(now);
        }
    }
    groups
}

fn size(screen: &Screen) -> (usize, usize) {
    let (rows, columns) = (usize::from(screen.size().0.get()), usize::from(screen.size().1.get()));
    (columns * CELL.0 + 2 * MARGIN, rows * CELL.1 + 2 * MARGIN)
}

fn opening(width: usize, height: usize) -> String {
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' \
         font-size='15' font-family='Menlo, DejaVu Sans Mono, Consolas, monospace'>\n\
         <rect width='{width}' height='{height}' rx='8' fill='{BACKGROUND}'/>\n"
    )
}

fn elements(marks: &BTreeSet<Mark>) -> String {
    let mut svg = String::new();
    let (mut lines, mut words) = (BTreeMap::<_, String>::new(), BTreeMap::<_, String>::new());
    for mark in marks {
        match mark {
            Mark::Ground(element) => svg.push_str(element),
            Mark::Line(colour, path) => lines.entry(colour).or_default().push_str(path),
            Mark::Words(colour, element) => words.entry(colour).or_default().push_str(element),
        }
    }
    for (colour, path) in lines {
        write!(svg, "<path fill='none' stroke='{colour}' d='{path}'/>").unwrap();
    }
    for (colour, elements) in words {
        write!(svg, "<g fill='{colour}'>{elements}</g>").unwrap();
    }
    svg
}

fn marks(screen: &Screen) -> BTreeSet<Mark> {
    let mut marks = BTreeSet::new();
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    for row in 0..rows {
        let cells: Vec<_> = (0..columns).map(|column| screen.cell(row, column).unwrap()).collect();
        let y = MARGIN + usize::from(row) * CELL.1;
        for (span, run) in runs(&cells, |a, b| a.bgcolor() == b.bgcolor()) {
            let (x, width, height) = (span.start, span.len(), CELL.1);
            marks.extend(colour(run[0].bgcolor()).map(|fill| {
                Mark::Ground(format!("<path d='M{x} {y}h{width}v{height}H{x}' fill='{fill}'/>"))
            }));
        }
        marks.extend(runs(&cells, belong_together).filter_map(|(span, run)| ink(run, span, y)));
    }
    if !screen.hide_cursor() {
        let (row, column) = screen.cursor_position();
        let (x, y) = (MARGIN + usize::from(column) * CELL.0, MARGIN + usize::from(row) * CELL.1);
        marks.insert(Mark::Line(FOREGROUND.into(), format!("M{x}.5 {y}v{}", CELL.1)));
    }
    marks
}

/// Plain words, or a stretch of line. Any other sign stands alone, since it may come from a font of
/// another width and would push its neighbours out of their columns.
fn belong_together(a: &Cell, b: &Cell) -> bool {
    let signs = [a.contents(), b.contents()];
    let is_plain = |sign: &&str| sign.len() == 1 && *sign != " ";
    (a.fgcolor(), a.bold()) == (b.fgcolor(), b.bold())
        && (signs.iter().all(is_plain) || signs == ["─"; 2])
}

fn ink(run: &[&Cell], span: Range<usize>, y: usize) -> Option<Mark> {
    let colour = colour(run[0].fgcolor()).unwrap_or_else(|| FOREGROUND.into());
    if let Some(path) = line(run[0].contents(), &span, y) {
        return Some(Mark::Line(colour, path));
    }
    let word: String = run.iter().map(|cell| cell.contents().trim()).collect();
    let length =
        if run.len() > 1 { format!(" textLength='{}'", span.len()) } else { String::new() };
    let bold = if run[0].bold() { " font-weight='bold'" } else { "" };
    let (x, y) = (span.start, y + BASELINE);
    let text = format!("<text x='{x}' y='{y}'{length}{bold}>{}</text>", escaped(&word));
    (!word.is_empty()).then_some(Mark::Words(colour, text))
}

/// The path of a box-drawing sign. Half a pixel keeps it sharp.
fn line(sign: &str, span: &Range<usize>, top: usize) -> Option<String> {
    let (left, right, bottom) = (span.start, span.end, top + CELL.1);
    let (x, y) = (format!("{}.5", left + CELL.0 / 2), format!("{}.5", top + CELL.1 / 2));
    let (across, upright) = (format!("M{left} {y}H{right}"), format!("M{x} {top}V{bottom}"));
    Some(match sign {
        "─" => across,
        "│" => upright,
        "┼" => across + &upright,
        "├" => format!("{upright}M{x} {y}H{right}"),
        "┤" => format!("{upright}M{x} {y}H{left}"),
        "┬" => format!("{across}M{x} {y}V{bottom}"),
        "┴" => format!("{across}M{x} {y}V{top}"),
        "╶" => format!("M{x} {y}H{right}"),
        "┌" => format!("M{right} {y}H{x}V{bottom}"),
        "┐" => format!("M{left} {y}H{x}V{bottom}"),
        "└" => format!("M{right} {y}H{x}V{top}"),
        "┘" => format!("M{left} {y}H{x}V{top}"),
        "╭" => format!("M{right} {y}q-4.5 0-4.5 4.5V{bottom}"),
        "╮" => format!("M{left} {y}q4.5 0 4.5 4.5V{bottom}"),
        "╰" => format!("M{right} {y}q-4.5 0-4.5-4.5V{top}"),
        "╯" => format!("M{left} {y}q4.5 0 4.5-4.5V{top}"),
        _ => return None,
    })
}

/// Neighbouring cells that go `together`, and the pixels that each run spans.
fn runs<'a>(
    cells: &'a [&'a Cell],
    together: fn(&Cell, &Cell) -> bool,
) -> impl Iterator<Item = (Range<usize>, &'a [&'a Cell])> {
    cells.chunk_by(move |a, b| together(a, b)).scan(MARGIN, |x, run| {
        let start = std::mem::replace(x, *x + run.len() * CELL.0);
        Some((start..*x, run))
    })
}

fn colour(colour: Color) -> Option<String> {
    if let Color::Rgb(r, g, b) = colour { Some(format!("#{r:02x}{g:02x}{b:02x}")) } else { None }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
