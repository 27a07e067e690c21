//! Decodes files as people really save them, and only in a way that encodes back to the same bytes.
//!
//! A byte order mark decides first, then valid UTF-8, then what the project declares. Only the rest
//! is guessed, by `chardetng`.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, X_USER_DEFINED};

/// A byte that would not survive decoding is held as this private-use code point plus its value.
const RAW_BYTE_BASE: u32 = 0x10_fe00;
/// As in git, a zero byte this near the start makes a file binary.
const BINARY_PROBE_BYTES: usize = 8 * 1024;
/// Guessing is slow, and learns little from more text.
const MAX_GUESSED_BYTES: usize = 128 * 1024;
const MAX_CHARACTER_BYTES: usize = 4;
/// Names that iconv knows, and so git, but that the Encoding Standard lacks or reads otherwise.
const ALIASES: [(&str, &str); 9] = [
    ("ascii", "x-user-defined"),
    ("us-ascii", "x-user-defined"),
    ("cp874", "windows-874"),
    ("cp932", "shift_jis"),
    ("cp936", "gbk"),
    ("cp949", "euc-kr"),
    ("cp950", "big5"),
    ("eucjp", "euc-jp"),
    ("latin-1", "latin1"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Charset {
    pub encoding: &'static Encoding,
    bom: bool,
    is_guessed: bool,
    /// True if the text holds raw bytes, which are carried through unchanged.
    has_raw_bytes: bool,
}

/// The text in `bytes` and how it was stored, or `None` for a binary file.
pub fn decode(bytes: &[u8]) -> Option<(String, Charset)> {
    Some(Charset::of_file(bytes, None)?.decode(bytes))
}

/// Decodes text that is only read, never written back.
pub fn decode_lossy(bytes: &[u8]) -> String {
    let encoding = Charset::of_file(bytes, None).map_or(UTF_8, |charset| charset.encoding);
    encoding.decode(bytes).0.into_owned()
}

impl Charset {
    pub const fn of(encoding: &'static Encoding) -> Self {
        Self { encoding, bom: false, is_guessed: false, has_raw_bytes: false }
    }

    /// The charset that a project declares by this name. In one that Reins does not know, only ASCII
    /// can be written.
    pub fn named(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let bare = name.trim_end_matches("-bom");
        let label = ALIASES.iter().find(|(alias, _)| *alias == bare).map_or(bare, |(_, it)| it);
        let known = Encoding::for_label(label.as_bytes()).map(Self::of);
        match known.filter(|it| it.is_utf16() || it.encoding.is_ascii_compatible()) {
            Some(charset) => Self { bom: bare != name || bare == "utf-16", ..charset },
            None => Self::of(X_USER_DEFINED),
        }
    }

    pub fn with_bom(self) -> Self {
        Self { bom: true, ..self }
    }

    /// How a whole file is stored. `None` means binary.
    pub fn of_file(bytes: &[u8], declared: Option<Self>) -> Option<Self> {
        let marked = Encoding::for_bom(bytes).map(|(encoding, _)| Self::of(encoding).with_bom());
        let declared = declared.map(|it| Self { bom: it.bom && bytes.is_empty(), ..it });
        let probe = &bytes[..bytes.len().min(BINARY_PROBE_BYTES)];
        let is_utf8 = !probe.contains(&0) && str::from_utf8(bytes).is_ok();
        let charset = match marked.or(declared) {
            Some(it) if it.bom || !is_utf8 || bytes.is_empty() => it,
            // ASCII is the same in both, and new words go by what is declared.
            Some(it) if bytes.is_ascii() && !it.is_utf16() => it,
            _ if is_utf8 => Self::of(UTF_8),
            _ if probe.contains(&0) => return None,
            _ => Self::guess(bytes),
        };
        let unit: &[u8] = if charset.is_utf16() { &[0, 0] } else { &[0] };
        probe.chunks_exact(unit.len()).all(|it| it != unit).then_some(charset)
    }

    /// How a file that begins with `start` is stored. `None` means binary.
    pub fn of_start(start: &[u8], declared: Option<Self>) -> Option<Self> {
        let cut_character = str::from_utf8(start).err().filter(|it| it.error_len().is_none());
        Self::of_file(&start[..cut_character.map_or(start.len(), |it| it.valid_up_to())], declared)
    }

    fn guess(bytes: &[u8]) -> Self {
        let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + MAX_GUESSED_BYTES);
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&bytes[..end], end == bytes.len());
        Self { is_guessed: true, ..Self::of(detector.guess(None, Utf8Detection::Deny)) }
    }

    pub fn is_utf16(self) -> bool {
        self.encoding == UTF_16LE || self.encoding == UTF_16BE
    }

    pub fn is_known(self) -> bool {
        self.encoding != X_USER_DEFINED
    }

    pub fn is_guessed(self) -> bool {
        self.is_guessed
    }

    pub fn name(self) -> String {
        if !self.is_known() {
            return "an encoding that Reins knows only as ASCII".into();
        }
        format!("{}{}", self.encoding.name(), if self.bom { " with BOM" } else { "" })
    }

    /// Returns the text, and the charset that encodes it to `bytes` again.
    pub fn decode(self, bytes: &[u8]) -> (String, Self) {
        let mark = Encoding::for_bom(bytes).filter(|_| self.bom).map_or(0, |(_, length)| length);
        let body = &bytes[mark..];
        if let Some(text) = self.reversible(body) {
            return (text, Self { has_raw_bytes: false, ..self });
        }
        let mut text = String::with_capacity(body.len());
        // In all but UTF-16, a line feed is never part of a longer character.
        for line in body.split_inclusive(|byte| *byte == b'\n' && !self.is_utf16()) {
            match self.reversible(line).filter(|line| !line.contains(|c| raw_byte(c).is_some())) {
                Some(line) => text += &line,
                None => self.push_characters(line, &mut text),
            }
        }
        (text, Self { has_raw_bytes: true, ..self })
    }

    fn strictly(self, bytes: &[u8]) -> Option<String> {
        Some(self.encoding.decode_without_bom_handling_and_without_replacement(bytes)?.into())
    }

    fn reversible(self, bytes: &[u8]) -> Option<String> {
        self.strictly(bytes).filter(|text| self.encoding == UTF_8 || self.bytes_of(text) == bytes)
    }

    /// Keeps as raw bytes what is invalid, and what the encoding has a second code for.
    fn push_characters(self, mut bytes: &[u8], text: &mut String) {
        while !bytes.is_empty() {
            let mut lengths = 1..=bytes.len().min(MAX_CHARACTER_BYTES);
            let valid = lengths.find(|length| self.strictly(&bytes[..*length]).is_some());
            let length = valid.unwrap_or(bytes.len().min(1 + usize::from(self.is_utf16())));
            let (first, rest) = bytes.split_at(length);
            match self.reversible(first).filter(|it| !it.contains(|c| raw_byte(c).is_some())) {
                Some(character) => *text += &character,
                None => text.extend(
                    first.iter().filter_map(|it| char::from_u32(RAW_BYTE_BASE + u32::from(*it))),
                ),
            }
            bytes = rest;
        }
    }

    /// The bytes for `text`, or the first character that this encoding does not have.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, char> {
        let mut bytes = self.bytes_of(if self.bom { "\u{feff}" } else { "" });
        let raw = |c: char| raw_byte(c).filter(|_| self.has_raw_bytes);
        for piece in text.split_inclusive(|c| raw(c).is_some()) {
            let run = piece.trim_end_matches(|c| raw(c).is_some());
            bytes.extend(self.exactly(run).ok_or_else(|| {
                let is_missing = |c: &char| self.exactly(c.encode_utf8(&mut [0; 4])).is_none();
                run.chars().find(is_missing).unwrap_or(char::REPLACEMENT_CHARACTER)
            })?);
            bytes.extend(piece[run.len()..].chars().filter_map(raw));
        }
        Ok(bytes)
    }

    /// An encoder puts a likeness in place of a character that it lacks, such as `\` for `¥`.
    fn exactly(self, text: &str) -> Option<Vec<u8>> {
        let bytes = self.bytes_of(text);
        (self.encoding == UTF_8 || self.strictly(&bytes)? == text).then_some(bytes)
    }

    fn bytes_of(self, text: &str) -> Vec<u8> {
        if !self.is_utf16() {
            return self.encoding.encode(text).0.into_owned();
        }
        let order = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        text.encode_utf16().flat_map(order).collect()
    }
}

fn raw_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(RAW_BYTE_BASE)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_mark_decides_then_utf8_then_the_project_then_a_guess() {
        let japanese = "// これは日本語のコメントです\n";
        for (bytes, declared, text, name) in [
            (&b"\xef\xbb\xbfcaf\xc3\xa9"[..], Some("latin1"), "café", "UTF-8 with BOM"),
            (b"\xff\xfe\x22\x6f", None, "漢", "UTF-16LE with BOM"),
            (b"caf\xc3\xa9", Some("latin1"), "café", "UTF-8"),
            (b"cafe", Some("utf-16le"), "cafe", "UTF-8"),
            (b"cafe", Some("utf-8-bom"), "cafe", "UTF-8"),
            (b"cafe", Some("latin1"), "cafe", "windows-1252"),
            (b"caf\xe9", Some("CP1251"), "cafй", "windows-1251"),
            (b"c\0\xe9\0", Some("UTF-16LE"), "cé", "UTF-16LE"),
            (b"\xe6\xbc\xa2 \xe9", Some("utf-8"), "漢 \u{10fee9}", "UTF-8"),
            (b"un caf\xe9 cr\xe8me", None, "un café crème", "windows-1252"),
            (&encoding_rs::SHIFT_JIS.encode(japanese).0, None, japanese, "Shift_JIS"),
        ] {
            let charset = Charset::of_file(bytes, declared.map(Charset::named)).unwrap();
            assert_eq!((&*charset.decode(bytes).0, &*charset.name()), (text, name));
        }
    }

    #[test]
    fn binary_is_not_text_whatever_is_declared() {
        for declared in [None, Some("latin1"), Some("utf-16le")] {
            let bytes = b"\x7fELF\x02\x01\x01\0\0\0\0\0";
            assert_eq!(Charset::of_file(bytes, declared.map(Charset::named)), None);
        }
    }

    #[test]
    fn a_character_outside_the_encoding_is_named() {
        for (name, text, missing) in
            [("latin1", "é → è", '→'), ("cp932", "値 ¥5", '¥'), ("cp437", "a é", 'é')]
        {
            assert_eq!(Charset::named(name).encode(text), Err(missing));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_come_back_from_any_encoding(bytes in prop::collection::vec(any::<u8>(), 0..60)) {
            let names = "utf-8 utf-16le utf-16be cp932 eucjp gbk gb18030 big5 euc-kr cp1253 cp437";
            for name in names.split(' ') {
                let (text, charset) = Charset::named(name).decode(&bytes);
                prop_assert_eq!(charset.encode(&text), Ok(bytes.clone()), "{}", name);
            }
        }
    }
}
