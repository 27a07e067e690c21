//! The page can be installed, and calls its user.

use super::{Browser, address};
use crate::remote::page::serve;
use crate::support::*;

const NOTIFICATIONS: &str = "navigator.serviceWorker.ready.then(it => it.getNotifications()).then(all => all.map(it => `${it.data} ${it.body}`))";

fn notifies(phone: &mut Browser, part: &str) {
    eventually(&format!("it notified of {part}"), || {
        phone.evaluate(NOTIFICATIONS).to_string().contains(part)
    });
}

#[test]
#[ignore = "needs Chromium"]
fn a_session_notifies_the_phone_until_its_link_is_replaced() {
    let project = Project::new();
    let (server, link) = serve(&project, &[]);
    let mut phone = Browser::start(&project, "phone");
    phone.step(&["open", &link]);
    phone.audit("empty", &["There are no sessions yet", "Notify me"]);
    assert_eq!(phone.step(&["install errors"]), json!([]));
    phone.step(&["push service"]);
    phone.press("Notify me");
    phone.shows(&["Notifications are on."]);
    notifies(&mut phone, "Reins will tell you");

    drop(server);
    let (server, _) = serve(&project, &["--listen", address(&link)]);
    let run =
        crate::remote::Detached::start(&project, &["--afk", "--mode", "plan"], [plan("true")]);
    notifies(
        &mut phone,
        &format!("{} Reins in shop needs you: a plan needs your approval", run.id),
    );
    phone.audit("list", &["needs you: a plan"]);
    assert_eq!(phone.evaluate("document.title"), "! Reins needs you");

    drop(server);
    let _server = serve(&project, &["--listen", address(&link), "--new-token"]);
    project.run(&[], [say("Done.")]);
    phone.shows(&["This link has been replaced"]);
    assert_lacks(phone.evaluate(NOTIFICATIONS).to_string(), "finished");
    phone.step(&["reload"]);
    phone.audit("bad-link", &["This link does not work"]);
}
