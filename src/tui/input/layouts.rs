//! Makes commands work under keyboard layouts that have no Latin letters.
//!
//! A letter stands for the one on the same key of the US layout. A terminal can report that key, but
//! only for some presses, and crossterm drops it. So each script's standard layout is a table here.

use std::sync::LazyLock;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// Letters, and the keys that they are on.
const LAYOUTS: [(&str, &str); 7] = [
    ("йцукенгшщзхъфывапролджэячсмитьбюё", "qwertyuiop[]asdfghjkl;'zxcvbnm,.`"),
    // Ukrainian and Belarusian differ from Russian in these.
    ("іїєў", "s]'o"),
    ("ςερτυθιοπασδφγηξκλζχψωβνμ", "wertyuiopasdfghjklzxcvbnm"),
    ("קראטוןםפשדגכעיחלךףזסבהנמצתץ", "ertyuiopasdfghjkl;zxcvbnm,."),
    ("ضصثقفغعهخحجدشسيبلاتنمكطئءؤرىةوزظ", "qwertyuiop[]asdfghjkl;'zxcvnm,./"),
    ("ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡ", "qwertyuiopasdfghjklzxcvbnm"),
    ("ๆไำพะัีรนยบลฟหกดเ้่าสวงผปแอิืทมใฝ", "qwertyuiop[]asdfghjkl;'zxcvbnm,./"),
];

/// Languages whose Cyrillic letters are on other keys than in Russian.
const BY_LANGUAGE: [(&str, (&str, &str)); 3] = [
    ("sr", ("љњертзуиопшђасдфгхјклчћжѕџцвбнм", "qwertyuiop[]asdfghjkl;'zzxcvbnm")),
    ("mk", ("љњертѕуиопшѓасдфгхјклчќзџцвбнмж", "qwertyuiop[]asdfghjkl;'zxcvbnm\\")),
    ("bg", ("уеишщксдзцьяаожгтнвмчюйъэфхпрлб", "wertyuiop[asdfghjkl;'zxcvbnm,./")),
];

/// The layout that the user's locale suggests, if it is one of [`BY_LANGUAGE`].
static LOCAL: LazyLock<Option<(&str, &str)>> = LazyLock::new(|| {
    let mut locales = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().flat_map(std::env::var);
    let locale = locales.find(|it| !it.is_empty())?;
    let language = locale.split(['_', '.']).next()?;
    BY_LANGUAGE.into_iter().find(|(code, _)| *code == language).map(|(_, layout)| layout)
});

/// The Cyrillic letter that is on the key of Y in the standard layout, but of N in Serbian and
/// phonetic ones.
pub fn may_be_yes_or_no(letter: char) -> bool {
    letter == 'н'
}

pub fn latin(letter: char) -> char {
    let small = letter.to_lowercase().next().unwrap_or(letter);
    let mut pairs =
        LOCAL.iter().chain(&LAYOUTS).flat_map(|(letters, keys)| letters.chars().zip(keys.chars()));
    match pairs.find(|(own, _)| *own == small) {
        Some((_, key)) if small == letter => key,
        Some((_, key)) => key.to_ascii_uppercase(),
        None => letter,
    }
}

/// The key as a command reads it.
pub fn as_command(key: KeyEvent) -> KeyEvent {
    let KeyCode::Char(letter) = key.code else { return key };
    KeyEvent { code: KeyCode::Char(latin(letter)), ..key }
}

/// Translates a key that is held with Ctrl or Alt. Both together may be AltGr, which types.
pub fn with_latin_shortcut(key: KeyEvent) -> KeyEvent {
    let [control, alt] =
        [KeyModifiers::CONTROL, KeyModifiers::ALT].map(|it| key.modifiers.contains(it));
    if control == alt { key } else { as_command(key) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_letter_has_one_key() {
        for (letters, keys) in LAYOUTS {
            assert_eq!(letters.chars().map(latin).collect::<String>(), keys);
        }
        for (_, (letters, keys)) in BY_LANGUAGE {
            assert_eq!(letters.chars().count(), keys.len());
        }
        assert_eq!("сСψבؤㅊแcé".chars().map(latin).collect::<String>(), "cCccccccé");
    }
}
