//! Commands under layouts that have no Latin letters, or have them on other keys.

use crate::diffs::review;
use crate::support::*;

const RUSSIAN: &str = "keyboard_layout = 'йцукенгшщзхъ фывапролджэ ячсмитьбю'";
const PHONETIC: &str = "keyboard_layout = 'явертыуиопшщ асдфгхйкл зьцжбнм'";

#[test]
fn control_and_alt_keys_go_by_the_key_that_the_terminal_reports() {
    let project = Project::new();
    let terminal = project.open(&[], []);
    // The key of C in Russian and in a phonetic layout, and Dvorak's own c. Then without the base
    // key: in Russian, Greek and Hebrew.
    for (index, keys) in
        ["1089::99", "1094::99", "99::105", "1089", "968", "1489"].iter().enumerate()
    {
        terminal.paste(&format!("marmot {index}"));
        terminal.expect(&format!("marmot {index}"));
        terminal.press(format!("\x1b[{keys};5u"));
        terminal.expect_gone("marmot");
    }
    terminal.paste("один два");
    terminal.expect("один два");
    // Alt with the key of B in Russian.
    terminal.press("\x1b[1080::98;3u");
    terminal.paste("и ");
    terminal.expect("один и два");
    // None of these clears: the phonetic Ctrl+S, Dvorak's Ctrl+', bépo's Ctrl+é, and Ctrl+Shift+C.
    for sign in ["n new task", "[Session]"] {
        terminal.press("\x1b[1089::115;5u");
        terminal.expect(sign);
    }
    terminal.press("\x1b[39::99;5u\x1b[233::119;5u\x1b[1094:1062:99;6u");
    terminal.paste("ещё ");
    terminal.expect("один и ещё два");
}

#[test]
fn a_letter_on_an_unknown_key_runs_no_command() {
    let project = Project::new();
    let terminal = project.open(&["--mode", "ask", "go"], [write("a.txt", "one")]);
    terminal.expect("y apply");
    // The key of Y in the standard layout, but of N in a phonetic one.
    terminal.press("н");
    terminal.expect("› н");
    // Ctrl+W in the one, Ctrl+C in the other.
    terminal.press("\x1b[1094;5u");
    terminal.expect("which key ц is on");
    terminal.press("\x1bи");
    terminal.expect("which key и is on");
    terminal.paste("ет");
    terminal.expect("› нет");
    assert!(!project.has("a.txt"));
}

#[test]
fn the_setting_places_letters_that_the_terminal_does_not() {
    let project = Project::new();
    project.configure(PHONETIC);
    let terminal = project.open(&["--mode", "ask", "go"], [write("a.txt", "one")]);
    terminal.expect("y apply");
    terminal.press("ы");
    terminal.expect("Done.");
    assert!(project.has("a.txt"));
    terminal.paste("один два");
    terminal.expect("один два");
    // In this layout, that is Ctrl+S and no Ctrl+C.
    for sign in ["n new task", "[Session]"] {
        terminal.press("\x1b[1089;5u");
        terminal.expect(sign);
    }
    terminal.press("\x1bб");
    terminal.paste("и ");
    terminal.expect("один и два");
    terminal.press("\x1b[1094;5u");
    terminal.expect_gone("один");
}

#[test]
fn a_layout_that_does_not_fit_the_keyboard_is_refused() {
    for (layout, why) in [
        ("russian", "needs three rows"),
        ("йцукен фывапролджэ ячсмитьбю", "does not fit"),
        ("йцукенгшщзхъ фывапролджэ ячсмитьбй", "has й on two keys"),
    ] {
        let project = Project::new();
        project.configure(&format!("keyboard_layout = '{layout}'"));
        Terminal::start(&project, BINARY, &[]).expect(why);
    }
}

#[test]
fn a_letter_is_a_command_in_a_view_and_text_in_a_word() {
    let project = Project::new();
    project.configure(RUSSIAN);
    project.write("a.py", review::code([0; 3]));
    let terminal = review::after(&project, review::THREE_EDITS);
    terminal.expect("1 of 3");
    terminal.press("т");
    eventually("the revert", || project.text("a.py") == review::code([0, 7, 7]));
    terminal.expect("1 of 2");
    terminal.press("т");
    terminal.press("ок");
    terminal.expect("› ток");
    assert_eq!(project.text("a.py"), review::code([0, 7, 7]));
}
