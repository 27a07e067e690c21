//! Three-way merges of a file's bytes, line by line.

use similar::TextMerge;

use crate::text::{self, Charset};

const MARKERS: [&str; 3] = ["<<<<<<<", "=======", ">>>>>>>"];

#[derive(Debug, PartialEq, Eq)]
pub enum Merged {
    Clean(Vec<u8>),
    Marked(Vec<u8>),
}

/// `None` for a binary file, or where the result has no encoding that both sides agree on.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Merged> {
    let sides = [base, ours, theirs];
    let mut charsets =
        sides.iter().filter(|side| !side.is_empty()).map(|s| Charset::of_file(s, None));
    let is_wide = charsets.try_fold(false, |is_wide, found| Some(is_wide || found?.is_utf16()))?;
    let (bytes, is_clean) = if is_wide {
        let [base, ours, theirs] = sides.map(text::decode);
        let (base, ours, theirs) = (base?, ours?, theirs?);
        let (text, is_clean) = lines([&base.0, &ours.0, &theirs.0]);
        (if ours.1 == base.1 { theirs.1 } else { ours.1 }.encode(&text).ok()?, is_clean)
    } else {
        // Other encodings end lines as ASCII does, so their bytes can be merged without decoding.
        let spelled = sides.map(|side| side.iter().copied().map(char::from).collect::<String>());
        let (text, is_clean) = lines(spelled.each_ref().map(String::as_str));
        (text.chars().map(|byte| byte as u8).collect(), is_clean)
    };
    Some(if is_clean { Merged::Clean(bytes) } else { Merged::Marked(bytes) })
}

fn lines([base, ours, theirs]: [&str; 3]) -> (String, bool) {
    let mut merge = TextMerge::from_lines(base, ours, theirs);
    merge.labels("before", "the workspace", "your change");
    (merge.to_string(), !merge.is_conflicted())
}

/// Whether `new` has more conflict markers than `old`. Unless the file `was_marked`, a row of
/// equals signs is taken for a heading's underline.
pub fn adds_markers(old: &[u8], new: &[u8], was_marked: bool) -> bool {
    let count = |bytes: &[u8]| {
        let is_marker = |line: &&str| {
            MARKERS.iter().any(|marker| match line.trim_end().strip_prefix(marker) {
                Some(rest) if *marker == MARKERS[1] => was_marked && rest.is_empty(),
                rest => rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')),
            })
        };
        text::decode_lossy(bytes).lines().filter(is_marker).count()
    };
    count(new) > count(old)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_to_other_lines_are_joined_however_the_file_is_saved() {
        let forms: [fn(&str) -> Vec<u8>; 5] = [
            |text| text.into(),
            |text| format!("\u{feff}{text}").replace('\n', "\r\n").into(),
            |text| text.trim_end().into(),
            |text| text.chars().map(|c| c as u8).collect(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ];
        for save in forms {
            let [base, ours, theirs, both, rival] =
                ["a\nb\nc\n", "à\nb\nc\n", "a\nb\nç\n", "à\nb\nç\n", "x\nb\nc\n"].map(save);
            assert_eq!(merge(&base, &ours, &theirs), Some(Merged::Clean(both)));
            let Some(Merged::Marked(marked)) = merge(&base, &ours, &rival) else { panic!() };
            assert!(adds_markers(&base, &marked, false) && !adds_markers(&marked, &marked, true));
        }
        assert_eq!(merge(b"\0\0a\n", b"\0\0b\n", b"\0\0a\nc\n"), None);
    }
}
