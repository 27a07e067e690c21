use super::*;

const LINES: [&str; 12] = [
    "fn a() {",
    "    one(1);",
    "        one(1);",
    "    two(\"é x\");",
    "}",
    "",
    "  ",
    "// a note",
    "let long_enough_to_move = compute(first, second);",
    "if x { y } else {",
    "call(",
    "a, b)",
];

fn sample(rng: &mut fastrand::Rng) -> [Vec<u8>; 2] {
    let line = |rng: &mut fastrand::Rng| match rng.usize(..2 * LINES.len()) {
        index if index < LINES.len() => LINES[index].to_owned(),
        _ => format!("const N{}: u8 = 1;", rng.u16(..)),
    };
    let old: Vec<_> = (0..rng.usize(..70)).map(|_| line(rng)).collect();
    let mut new = old.clone();
    for _ in 0..rng.usize(1..6) {
        let at = rng.usize(..=new.len());
        let cut: Vec<_> = new.drain(at..new.len().min(at + rng.usize(..3))).collect();
        let (put, to) =
            if rng.bool() { (cut, rng.usize(..=new.len())) } else { (vec![line(rng)], at) };
        new.splice(to..to, put);
    }
    let ending = if rng.u8(..4) == 0 { "\r\n" } else { "\n" };
    [old, new].map(|lines| (lines.join(ending) + if rng.u8(..5) == 0 { "" } else { ending }).into())
}

/// As in a review, the diff is recomputed after each hunk.
#[test]
fn reverting_all_hunks_in_any_order_restores_the_old_bytes_and_keeping_them_gives_the_new() {
    let mut rng = fastrand::Rng::with_seed(6);
    for round in 0..240 {
        let (path, is_revert) = (["a.rs", "a.py", "a.txt"][round % 3], round % 2 == 0);
        let first = sample(&mut rng);
        let [mut old, mut new] = first.clone();
        for step in 0.. {
            let diff = compare(path, Some(&old), Some(&new));
            let Some(hunk) = rng.choice(&diff.hunks) else { break };
            assert!(step < 20, "{:#?}", first.map(String::from_utf8));
            match is_revert {
                true => new = apply_hunk(hunk, &old, &new, true, None).unwrap(),
                false => old = apply_hunk(hunk, &new, &old, false, None).unwrap(),
            }
        }
        let has_only_notes = [&old, &new] == first.each_ref()
            && compare(path, Some(&old), Some(&new)).hunks.is_empty();
        assert!(old == new || has_only_notes, "{:#?}", [old, new].map(String::from_utf8));
    }
}
