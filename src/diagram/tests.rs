//! Random graphs are drawn, and then read back from their characters alone.

use std::collections::HashSet;

use fastrand::Rng;

use super::layout::{Edge, Layout, Style, lay_out};
use super::*;

const STYLES: [Style; 5] = [
    Style::Steps { beside: true },
    Style::Steps { beside: false },
    Style::BoxesDown,
    Style::BoxesRight,
    Style::Names,
];
const NODE: char = '#';
const LABEL: char = 'x';

fn random_graph(rng: &mut Rng, style: Style) -> (Vec<(usize, usize)>, Vec<Edge>) {
    let count = if rng.bool() { rng.usize(1..7) } else { rng.usize(1..25) };
    let height = |rng: &mut Rng| {
        if matches!(style, Style::Steps { .. } | Style::Names) { 1 } else { rng.usize(3..7) }
    };
    let sizes = (0..count).map(|_| (rng.usize(1..20), height(rng))).collect();
    let edge = |rng: &mut Rng| {
        let from = rng.usize(..count);
        let to =
            if rng.bool() { rng.usize(..count) } else { (from + rng.usize(1..4)).min(count - 1) };
        Edge { from, to, label: rng.usize(..9) * rng.usize(..2) }
    };
    (sizes, (0..rng.usize(..count * 3)).map(|_| edge(rng)).collect())
}

fn cells(area: Area) -> impl Iterator<Item = Point> {
    (area.y..area.bottom()).flat_map(move |y| (area.x..area.right()).map(move |x| Point::new(x, y)))
}

fn draw(layout: &Layout, edges: &[Edge]) -> String {
    let mut canvas = Canvas::<()>::default();
    for (route, edge) in layout.routes.iter().zip(edges) {
        canvas.arrow(
            route,
            Ink::Plain,
            Line::new(&LABEL.to_string().repeat(edge.label), Ink::Plain),
        );
    }
    let solid = layout.nodes.iter().flat_map(|area| cells(*area));
    solid.for_each(|at| canvas.write(at, Line::new(&NODE.to_string(), Ink::Plain), None));
    canvas.to_text()
}

/// As a reader does: straight on at a crossing or through a label, round each corner, and into
/// whatever the arrowhead points at. Returns the cells on the way, and that one.
fn follow(picture: &[Vec<char>], start: Point, first: Point) -> Option<(Vec<Point>, Point)> {
    let mut step = (first.x as isize - start.x as isize, first.y as isize - start.y as isize);
    let (mut at, mut path) = (first, Vec::new());
    loop {
        path.push(at);
        let glyph = *picture.get(at.y)?.get(at.x)?;
        step = match (glyph, step) {
            ('│', (0, _)) | ('─' | LABEL, (_, 0)) | ('┼', _) => step,
            ('▼', (0, 1)) | ('▲', (0, -1)) | ('▶', (1, 0)) | ('◀', (-1, 0)) => step,
            ('┌', (0, -1)) | ('└', (0, 1)) => (1, 0),
            ('┐', (0, -1)) | ('┘', (0, 1)) => (-1, 0),
            ('┌', (-1, 0)) | ('┐', (1, 0)) => (0, 1),
            ('└', (-1, 0)) | ('┘', (1, 0)) => (0, -1),
            _ => return None,
        };
        at = Point::new(at.x.checked_add_signed(step.0)?, at.y.checked_add_signed(step.1)?);
        if "▼▲▶◀".contains(glyph) {
            return Some((path, at));
        }
    }
}

#[test]
fn nothing_overlaps_and_every_edge_can_be_followed_from_its_source_to_its_target() {
    for (seed, style) in (0..1_500).zip(STYLES.into_iter().cycle()) {
        let (sizes, edges) = random_graph(&mut Rng::with_seed(seed), style);
        let layout = lay_out(&sizes, &edges, style);
        let text = draw(&layout, &edges);
        let picture: Vec<Vec<char>> = text.lines().map(|row| row.chars().collect()).collect();
        let case = format!("seed {seed}, {style:?}, {edges:?}\n{text}");

        let mut solid = HashSet::new();
        for (area, (width, height)) in layout.nodes.iter().zip(&sizes) {
            assert!(area.width >= *width && area.height >= *height, "{case}");
            assert!(cells(*area).all(|cell| solid.insert(cell)), "boxes overlap: {case}");
        }
        let drawn: Vec<_> =
            layout.routes.iter().zip(&edges).filter(|(_, edge)| edge.from != edge.to).collect();
        let label = |index: usize| {
            cells(Area::new(drawn[index].0.label.unwrap_or_default(), drawn[index].1.label, 1))
        };
        assert!(
            (0..drawn.len()).flat_map(label).all(|cell| solid.insert(cell)),
            "a label is covered: {case}"
        );

        let mut used = HashSet::new();
        for (index, (route, edge)) in drawn.iter().enumerate() {
            let start = route.points[0];
            let followed = follow(&picture, start, start.towards(route.points[1]));
            let (path, end) = followed.unwrap_or_else(|| panic!("{edge:?} breaks off: {case}"));
            assert!(
                layout.nodes[edge.from].contains(start) && layout.nodes[edge.to].contains(end),
                "{edge:?}: {case}"
            );
            let own: Vec<_> = label(index).collect();
            for cell in &path {
                assert!(
                    !solid.contains(cell) || own.contains(cell),
                    "{edge:?} runs over something: {case}"
                );
                assert!(
                    picture[cell.y][cell.x] == '┼' || used.insert(*cell),
                    "{edge:?} shares a line: {case}"
                );
            }
            let is_near = |at: &Point| {
                path.iter().any(|cell| cell.y == at.y && (cell.x == at.x || cell.x + 2 == at.x))
            };
            assert!(
                own.first().is_none_or(is_near)
                    && own.iter().all(|at| picture[at.y][at.x] == LABEL),
                "{edge:?} lost its label: {case}"
            );
        }
    }
}

#[test]
fn a_window_cuts_no_wide_character_in_half() {
    let mut canvas = Canvas::<()>::default();
    canvas.add_row(0, Line::new("漢字漢\x1b", Ink::Plain), None);
    let row = |x, width| canvas.rows(Area::new(Point::new(x, 0), width, 1)).remove(0);
    assert_eq!(row(1, 4), Line::new(" 字 ", Ink::Plain));
    assert_eq!(row(4, 4), Line::new("漢␛", Ink::Plain).padded(4));
    canvas.write(Point::new(1, 0), Line::new("ab", Ink::Plain), None);
    assert_eq!(canvas.to_text(), " ab 漢␛\n");
}
