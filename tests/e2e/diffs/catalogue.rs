//! The cases in `tests/fixtures/diffs`, and what must hold however they are mangled.

use std::fs;
use std::path::Path;

use crate::support::*;

const SIGNS: [char; 4] = ['«', '»', '‹', '›'];

struct Case {
    title: String,
    file: String,
    marked: [String; 2],
    expects: Vec<String>,
}

fn cases() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/diffs");
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut cases = Vec::new();
    for path in paths.iter().filter(|path| path.extension().unwrap() == "txt") {
        let extension = path.file_stem().unwrap().to_str().unwrap();
        for case in
            format!("\n{}", fs::read_to_string(path).unwrap().trim_end()).split("\n== ").skip(1)
        {
            let (title, rest) = case.split_once('\n').unwrap();
            let (old, rest) = rest.split_once("\n--\n").unwrap();
            let mut parts = rest.split("\n= ");
            cases.push(Case {
                title: format!("{extension}: {title}"),
                file: format!("{:03}.{extension}", cases.len()),
                marked: [old, parts.next().unwrap()].map(|text| format!("{text}\n")),
                expects: parts.map(str::to_owned).collect(),
            });
        }
    }
    cases
}

/// One report for each pair, which must all differ and be in the order of their names.
fn compare<'a>(pairs: impl IntoIterator<Item = (&'a str, [String; 2])>) -> Vec<Value> {
    let project = Project::new();
    let written = pairs.into_iter().map(|(file, [old, new])| {
        project.write(&format!("old/{file}"), old);
        project.write(&format!("new/{file}"), new);
    });
    let count = written.count();
    let reports = project.reins(&["diff", "--json", "old", "new"]).lines();
    assert_eq!(reports.len(), count);
    reports
}

fn with_signs(text: &str, spans: &Value) -> String {
    let mut lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
    for span in spans.as_array().unwrap().iter().rev() {
        let number = |key: &str| span[key].as_u64().unwrap() as usize;
        let signs = if span["moved"] == true { &SIGNS[2..] } else { &SIGNS[..2] };
        lines[number("line") - 1].insert(number("end"), signs[1]);
        lines[number("line") - 1].insert(number("start"), signs[0]);
    }
    lines.concat()
}

#[test]
fn each_tricky_case_is_marked_as_its_file_says() {
    let cases = cases();
    let plain = |case: &Case| case.marked.clone().map(|text| text.replace(SIGNS, ""));
    let reports = compare(cases.iter().map(|case| (&*case.file, plain(case))));
    let mut wrong = Vec::new();
    for (case, report) in cases.iter().zip(&reports) {
        let [old, new] = plain(case);
        let marked = [with_signs(&old, &report["removed"]), with_signs(&new, &report["added"])];
        let symbols = report["symbols"].as_array().unwrap().iter();
        let outline: Vec<_> =
            symbols.map(|it| format!("{} {}", it["change"], it["name"]).replace('"', "")).collect();
        let has_outline = case.expects.iter().any(|line| line.starts_with("outline"));
        let found = [
            (report["format_only"] == true, "format only".to_owned()),
            (has_outline, format!("outline: {}", outline.join(", "))),
        ];
        let found: Vec<_> =
            found.into_iter().filter(|(holds, _)| *holds).map(|(_, line)| line).collect();
        if marked != case.marked || found != case.expects {
            wrong.push(format!("== {}\n{}--\n{}{found:?}", case.title, marked[0], marked[1]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let languages: std::collections::HashSet<_> =
        reports.iter().filter_map(|report| report["language"].as_str()).collect();
    assert_eq!(languages.len(), 18);
}

/// Cuts, copies, swaps and respaces at random, so that most results have syntax errors too.
fn mangle(text: &str, rng: &mut fastrand::Rng) -> String {
    let separator = if rng.bool() { '\n' } else { ' ' };
    let mut pieces: Vec<_> = text.split_inclusive(separator).collect();
    for _ in 0..rng.usize(1..5) {
        let (a, b) = (rng.usize(..pieces.len()), rng.usize(..pieces.len()));
        match rng.u8(..5) {
            0 => pieces[a] = "",
            1 => pieces.insert(a, pieces[b]),
            2 => pieces.swap(a, b),
            3 => pieces[a.min(b)..=a.max(b)].rotate_left(a.abs_diff(b) / 2),
            _ => pieces.insert(a, ["\n", "  ", "\t", "\"", "(", "}", "é中", "// ", "# "][b % 9]),
        }
    }
    pieces.concat()
}

#[test]
fn what_is_not_marked_is_the_same_on_both_sides_moves_apart() {
    let (cases, mut rng) = (cases(), fastrand::Rng::with_seed(6));
    let mut pairs = Vec::new();
    for number in 0..1_500 {
        let extension = cases[number % cases.len()].file.split_once('.').unwrap().1;
        let all = cases.iter().filter(|case| case.file.ends_with(&format!(".{extension}")));
        let old: String = all.map(|case| case.marked[rng.usize(..2)].replace(SIGNS, "")).collect();
        let new = mangle(&old, &mut rng);
        pairs.extend((old != new).then(|| (format!("{number:04}.{extension}"), [old, new])));
    }
    let reports = compare(pairs.iter().map(|(file, texts)| (&**file, texts.clone())));
    let mut moves = 0;
    for ((_, [old, new]), report) in pairs.iter().zip(reports) {
        let marked = [with_signs(old, &report["removed"]), with_signs(new, &report["added"])];
        let [before, after] = marked.each_ref().map(|text| {
            let (mut unmarked, mut moved, mut inside) = (String::new(), Vec::new(), '»');
            for character in text.chars().filter(|character| !character.is_ascii_whitespace()) {
                match inside {
                    _ if SIGNS.contains(&character) => inside = character,
                    '«' => {}
                    '‹' => moved.push(character),
                    _ => unmarked.push(character),
                }
            }
            moved.sort_unstable();
            // A formatter's last commas are the one thing that goes unmarked.
            (
                if report["format_only"] == true { unmarked.replace(',', "") } else { unmarked },
                moved,
            )
        });
        assert!(before == after, "{}\n{}--\n{}", report["path"], marked[0], marked[1]);
        moves += usize::from(!before.1.is_empty());
    }
    assert!(moves > 20, "only {moves} pairs had a move");
}
