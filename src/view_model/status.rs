//! What `/status` and `/context` say.

use super::session::Session;
use crate::protocol::{ContextUse, Enforcement, UsageTotal};
use crate::text;
use crate::transcript::Report;

/// `host` is the engine's machine, if the engine is remote.
pub fn report(session: &Session, verdict: Option<&Report>, host: Option<&str>) -> String {
    let (info, total) = (session.info(), session.usage_total());
    let host = host.map(|host| format!("{host}:")).unwrap_or_default();
    let sandbox = match &info.sandbox {
        Enforcement::Full => "full".to_owned(),
        Enforcement::Partial(missing) => format!("partial. {missing}"),
        Enforcement::Unavailable(why) => format!("none: {why}"),
        Enforcement::Waived => "none, because of --no-sandbox".to_owned(),
    };
    let window = info.context.map_or("an unknown window".to_owned(), |it| it.to_string());
    let cost = total.cost().map(text::dollars);
    let cost =
        cost.or(total.has_unknown_price().then(|| "unknown, since a model has no price".into()));
    let rows = [
        ("Session", Some(info.id.clone())),
        ("Name", session.name().map(str::to_owned)),
        ("Folder", Some(format!("{host}{}", info.workspace.display()))),
        ("Worktree of", info.origin.as_ref().map(|origin| origin.display().to_string())),
        ("Branch", info.branch.clone()),
        ("Model", Some(info.model.clone())),
        ("Effort", info.effort.clone()),
        ("Dial", info.dial.map(|dial| dial.to_string())),
        ("Mode", Some(info.mode.to_string())),
        ("Sandbox", Some(sandbox)),
        ("Context", (total.context > 0).then(|| format!("{} tokens of {window}", total.context))),
        ("Cost", cost),
        ("Budget", info.max_cost.map(text::dollars)),
        ("Paid by", session.subscription()),
        ("Last verdict", verdict.map(|report| report.status().0 + &report.details())),
    ];
    let rows = rows.into_iter().filter_map(|(name, value)| Some(format!("\n{name:<14}{}", value?)));
    format!("Reins {}{}", env!("CARGO_PKG_VERSION"), String::from_iter(rows))
}

pub fn context(ContextUse { parts, window }: &ContextUse, usage_total: &UsageTotal) -> String {
    let total: usize = parts.iter().map(|(_, tokens)| tokens).sum();
    let window = window
        .map_or("; set `context` so that Reins can compact in time".to_owned(), |window| {
            format!(" of {window}")
        });
    let rows = parts.iter().map(|(name, tokens)| format!("\n{name:<14}{tokens:>8}"));
    let hits = usage_total.usage.cached.saturating_mul(100).checked_div(usage_total.usage.input);
    let hits = hits.map(|percent| format!("\n{percent}% of all input came from the cache."));
    format!("About {total} tokens{window}{}", rows.chain(hits).collect::<String>())
}
