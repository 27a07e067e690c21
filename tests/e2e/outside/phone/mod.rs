//! The page in real Chromium. With `REINS_TEST_PICTURES=DIR`, each screen that is audited is saved there.

mod calls;
mod connection;
mod nginx;
mod screens;
mod whole_job;

use super::outside;
use crate::support::*;

pub struct Browser(Dialogue);

impl Browser {
    /// `device` is `phone` or `laptop`.
    pub fn start(project: &Project, device: &str) -> Self {
        let pictures = std::env::var_os("REINS_TEST_PICTURES");
        Self::with_pictures(project, device, pictures.as_ref().and_then(|it| it.to_str()))
    }

    pub fn with_pictures(project: &Project, device: &str, folder: Option<&str>) -> Self {
        let mut node = project.command("node");
        Self(Dialogue::start(
            node.current_dir(project.top()).arg(outside("phone.js")).arg(device).args(folder),
        ))
    }

    #[track_caller]
    pub fn step(&mut self, words: &[&str]) -> Value {
        self.0.say(json!(words));
        let outcome = self.0.json_with("\"step\"");
        assert!(
            outcome["failure"].is_null(),
            "{words:?}: {}",
            outcome["failure"].as_str().unwrap()
        );
        outcome["value"].clone()
    }

    /// Puts the bad connection before the server at `link`, and returns the link that leads through it.
    fn proxy(&mut self, link: &str, seed: u32) -> String {
        let own = self.step(&["proxy", address(link), &seed.to_string()]);
        link.replace(address(link), own.as_str().unwrap())
    }

    #[track_caller]
    fn shows(&mut self, texts: &[&str]) {
        texts.iter().for_each(|text| drop(self.step(&["expect", text])));
    }

    /// Waits for `texts`, and checks the screen with axe and for the size and the place of its buttons.
    #[track_caller]
    fn audit(&mut self, screen: &str, texts: &[&str]) {
        self.shows(texts);
        assert_eq!(self.step(&["audit", screen]), json!([]), "{screen}");
    }

    #[track_caller]
    fn press(&mut self, label: &str) {
        self.step(&["press", label]);
    }

    #[track_caller]
    fn tap(&mut self, text: &str) {
        self.step(&["tap", text]);
    }

    #[track_caller]
    fn fill(&mut self, label: &str, text: &str) {
        self.step(&["type", label, text]);
    }

    #[track_caller]
    fn send(&mut self, text: &str) {
        self.fill("Message", text);
        self.press("Send");
    }

    #[track_caller]
    fn evaluate(&mut self, script: &str) -> Value {
        self.step(&["evaluate", script])
    }

    /// Waits until every act has its outcome.
    #[track_caller]
    fn settles(&mut self) {
        self.step(&["until", "!Object.keys(localStorage).some(it => it.startsWith('act '))"]);
    }
}

impl Drop for Browser {
    /// It takes Chromium with it only if it is let end.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.step(&["account"])["faults"], json!([]));
        }
        self.0.ends_well();
    }
}

/// The host and the port of `link`.
fn address(link: &str) -> &str {
    link.split('/').nth(2).unwrap()
}
