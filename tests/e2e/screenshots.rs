//! Draws the pictures in `screenshots/` from what the real program puts on a terminal.

use std::fmt::Write;

use vt100::{Cell, Color, Screen};

use crate::away::{night_project, rough_night};
use crate::outside::phone::Phone;
use crate::plans::{propose, sample};
use crate::remote::Detached;
use crate::remote::page::serve;
use crate::support::*;
use crate::timeline::{ask, attempts};

const CELL: (usize, usize) = (9, 18);
const MARGIN: usize = 14;
const BACKGROUND: &str = "#14161b";
const FOREGROUND: &str = "#dde1e8";

#[test]
#[ignore = "rewrites screenshots/"]
fn demo() {
    let mut project = Project::unconfigured();
    project.set("COLORTERM", "truecolor");
    let terminal = project.open(&["demo"], []);
    terminal.press(key::ENTER);
    terminal.expect("y approve");
    terminal.press("y");
    shoot(&terminal, "agents", "It needs the count.");
    terminal.expect("4 of 4 accepted");
    terminal.press(key::ESC);
    shoot(&terminal, "session", "shift+tab mode");
    terminal.click("Changes 6");
    terminal.expect("6 files  +");
    terminal.press("j");
    shoot(&terminal, "changes", "cart.sh · ");
}

#[test]
#[ignore = "rewrites screenshots/"]
fn plans() {
    let open = |name: &str, revise: fn(&mut Value)| {
        let (mut project, plan) = sample(name);
        let mut revised = plan.clone();
        revise(&mut revised);
        project.set("COLORTERM", "truecolor");
        project.configure(
            "models.'test/coder' = { context = 20000, prices = { input = 3, output = 15 } }",
        );
        let terminal = project.open(&["--mode", "plan", "go"], [propose(&plan), propose(&revised)]);
        terminal.expect("y approve");
        (project, terminal)
    };
    let (_project, terminal) = open("web-feature", |plan| {
        plan["data_model"]["entities"][1]["fields"][0] = json!({"name": "address", "type": "Ip"});
        plan["tasks"][1]["files"][0]["why"] = json!("5 for each address");
    });
    shoot(&terminal, "plan", "y approve");
    terminal.click("Attempt");
    terminal.press("c");
    terminal.expect("On entity");
    terminal.send("count by address, or anyone can lock a link");
    terminal.expect("» Revised");
    shoot(&terminal, "plan-revision", "y approve");

    let (_project, terminal) = open("large-feature", |_| {});
    terminal.press("3");
    shoot(&terminal, "plan-flow", "log the visit");
}

#[test]
#[ignore = "rewrites screenshots/"]
fn timeline() {
    let mut project = attempts::slow_program();
    project.set("COLORTERM", "truecolor");
    project.configure(
        "models.'test/coder' = { context = 20000, prices = { input = 30, output = 150 } }",
    );
    attempts::three_ways(&project);
    let terminal = project.open(&[attempts::CHECK, attempts::MEASURE].concat(), []);
    let usage = vec![read("sum.sh"), edit("sum.sh", "n=$1", "# Adds up 1 to N.\nn=$1")];
    ask(&project, &terminal, "Say what sum.sh does", usage);
    ask(&project, &terminal, "Take bigger steps", vec![edit("sum.sh", "seq $n", "seq 1 2 $n")]);
    terminal.send("/undo");
    terminal.expect("Went to");
    terminal.send(attempts::TRY);
    terminal.expect("the figure was");
    shoot(&terminal, "attempts", "attempt-2 · sum.sh");
    terminal.press(key::UP.repeat(4));
    shoot(&terminal, "timeline", "seq 1 2");
}

#[test]
#[ignore = "rewrites screenshots/"]
fn away() {
    let (mut project, site) = night_project().unwrap();
    project.set("COLORTERM", "truecolor");
    project.configure("models.'test/coder'.prices = { input = 30, output = 150 }");
    let terminal = project.open(&["--check", "test -f done.txt", "go"], rough_night(&site));
    terminal.expect("✓ verified");
    shoot(&terminal, "away", "While you were away");
}

#[test]
#[ignore = "rewrites screenshots/, and needs Chromium"]
fn phone() {
    let (project, plan) = sample("web-feature");
    project.configure("models.'test/coder'.prices = { input = 3, output = 15 }");
    let run = Detached::start(&project, &["--mode", "plan"], [propose(&plan)]);
    let (_server, link) = serve(&project, &[]);
    let mut phone = Phone::at(&project, &format!("{link}#{}", run.id));
    phone.step(&["expect", "Download page"]);
    phone.step(&["shoot", concat!(env!("CARGO_MANIFEST_DIR"), "/screenshots/phone.png")]);
}

fn shoot(terminal: &Terminal, name: &str, sign: &str) {
    let screen = terminal.until(sign, |screen| screen.contents().contains(sign));
    let path = format!("{}/screenshots/{name}.svg", env!("CARGO_MANIFEST_DIR"));
    std::fs::write(path, svg(&screen)).unwrap();
}

fn colour(colour: Color) -> Option<String> {
    if let Color::Rgb(r, g, b) = colour { Some(format!("#{r:02x}{g:02x}{b:02x}")) } else { None }
}

fn svg(screen: &Screen) -> String {
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let (width, height) =
        (usize::from(columns) * CELL.0 + 2 * MARGIN, usize::from(rows) * CELL.1 + 2 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' font-size='15' \
         font-family='Menlo, DejaVu Sans Mono, Consolas, monospace'>\n\
         <rect width='{width}' height='{height}' rx='8' fill='{BACKGROUND}'/>\n"
    );
    for row in 0..rows {
        let cells: Vec<_> = (0..columns).map(|column| screen.cell(row, column).unwrap()).collect();
        let y = MARGIN + usize::from(row) * CELL.1;
        for (x, run) in runs(&cells, |cell| cell.bgcolor()) {
            if let Some(fill) = colour(run[0].bgcolor()) {
                writeln!(
                    svg,
                    "<rect x='{x}' y='{y}' width='{}' height='{}' fill='{fill}'/>",
                    run.len() * CELL.0,
                    CELL.1
                )
                .unwrap();
            }
        }
        // Word by word, so that a font of another width cannot push the columns apart.
        for (x, run) in
            runs(&cells, |cell| (cell.contents().trim().is_empty(), cell.fgcolor(), cell.bold()))
        {
            let word: String = run.iter().map(|cell| cell.contents().trim()).collect();
            let word = word.replace('&', "&amp;").replace('<', "&lt;");
            let fill = colour(run[0].fgcolor()).unwrap_or_else(|| FOREGROUND.into());
            let bold = if run[0].bold() { " font-weight='bold'" } else { "" };
            if !word.is_empty() {
                write!(
                    svg,
                    "<text x='{x}' y='{}' textLength='{}' fill='{fill}'{bold}>{word}</text>",
                    y + 14,
                    run.len() * CELL.0
                )
                .unwrap();
            }
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

/// Neighbouring cells with the same `look`, and where each run starts.
fn runs<'a, T: PartialEq>(
    cells: &'a [&Cell],
    look: impl Fn(&Cell) -> T,
) -> Vec<(usize, &'a [&'a Cell])> {
    let mut x = MARGIN;
    let runs = cells.chunk_by(|a, b| look(a) == look(b)).map(|run| {
        x += run.len() * CELL.0;
        (x - run.len() * CELL.0, run)
    });
    runs.collect()
}
