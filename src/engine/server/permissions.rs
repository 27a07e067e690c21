//! `/permissions`: what the agent may do without asking, and on whose word.

use crate::engine::jobs::Services;
use crate::policy::Grant;
use crate::protocol::{Event, Mode};
use crate::text;

const MAX_LISTED: usize = 30;
const MAX_ITEM_COLUMNS: usize = 100;
const HOW_TO_CHANGE: &str =
    "Rules, hosts and paths are set under [commands], [network] and [sandbox] in the settings.";

/// Blocks.
pub fn report(Services { setup, log, permissions, user_dir, network, .. }: &Services) -> Event {
    let is_confined = user_dir.folder().sandbox().is_some();
    let mode = permissions.mode();
    let meaning = match mode {
        Mode::Auto if is_confined => "edits are applied, and commands run in the sandbox",
        Mode::Auto => "edits are applied, and commands have no sandbox",
        Mode::Plan => "nothing is changed until you approve a plan",
        Mode::Ask => "edits and commands need your approval",
    };
    let approvals = permissions.policy(|policy| policy.approvals());
    let forget = (!approvals.is_empty())
        .then_some("/permissions forget takes back what lasts until you quit.");
    let grant = |it: &Grant| {
        format!("{}{}", it.path.display(), if it.writable { " (writable)" } else { "" })
    };
    let mut grants = user_dir.workspace().boundary().grants().to_vec();
    // The folder with the session's long outputs is not the user's grant.
    grants.retain(|it| !it.path.starts_with(setup.home.sessions()));
    let grants = grants.iter().map(grant).collect();
    let [allow, ask, deny, outside] = setup.rules.texts();
    let imported = setup.rules.imported.files().iter().map(|it| it.path.display().to_string());
    let lists: [(&str, Vec<String>); 8] = [
        ("Allowed until you quit", approvals),
        ("Allowed by a rule", allow),
        ("Always asked about", ask),
        ("Denied", deny),
        ("Run outside the sandbox", outside),
        ("Denied by the rules in", imported.collect()),
        ("Paths granted", grants),
        ("Hosts allowed", network.rules().iter().map(ToString::to_string).collect()),
    ];
    let line = |(title, items): (&str, Vec<String>)| {
        let items: Vec<_> = items.iter().map(|it| text::fit_whole(it, MAX_ITEM_COLUMNS)).collect();
        (!items.is_empty()).then(|| format!("{title}: {}", text::some_of(&items, MAX_LISTED)))
    };
    let lines =
        [format!("Mode {mode}: {meaning}.")].into_iter().chain(lists.into_iter().filter_map(line));
    let lines = lines.chain(forget.into_iter().chain([HOW_TO_CHANGE]).map(str::to_owned));
    Event::Note(log.masks().current().text(&Vec::from_iter(lines).join("\n")))
}
