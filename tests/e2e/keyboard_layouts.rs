//! Commands under layouts that have no Latin letters.

use crate::diffs::review;
use crate::support::*;

#[test]
fn control_and_alt_keys_go_by_their_place() {
    let project = Project::new();
    let terminal = project.open(&[], []);
    // Ctrl with the key of C in Russian, with its base key too, and in Greek and Hebrew.
    for (index, keys) in ["1089", "1089::99", "968", "1489"].iter().enumerate() {
        terminal.paste(&format!("marmot {index}"));
        terminal.expect(&format!("marmot {index}"));
        terminal.press(format!("\x1b[{keys};5u"));
        terminal.expect_gone("marmot");
    }
    terminal.paste("один два");
    terminal.expect("один два");
    terminal.press("\x1bи");
    terminal.paste("и ");
    terminal.expect("один и два");
}

#[test]
fn the_locale_tells_one_cyrillic_layout_from_another() {
    for (locale, on_key_of_c) in [("sr_RS.UTF-8", 'ц'), ("bg_BG.UTF-8", 'ъ')] {
        let mut project = Project::new();
        project.set("LANG", locale);
        let terminal = project.open(&[], []);
        terminal.paste("marmot one");
        terminal.expect("marmot one");
        terminal.press(format!("\x1b[{};5u", u32::from(on_key_of_c)));
        terminal.expect_gone("marmot");
    }
}

#[test]
fn a_letter_is_a_command_in_a_view_and_text_in_a_word() {
    let project = Project::new();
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

#[test]
fn the_letter_that_is_yes_or_no_by_the_layout_is_asked_for_twice() {
    let project = Project::new();
    let terminal = project.open(&["--mode", "ask", "go"], [write("a.txt", "one")]);
    terminal.expect("y apply");
    terminal.press("н");
    terminal.expect("Press it again for yes");
    assert!(!project.has("a.txt"));
    terminal.press("н");
    terminal.expect("Done.");
    assert!(project.has("a.txt"));
}
