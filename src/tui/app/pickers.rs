//! The rows of each picker.

use std::collections::HashSet;

use clap::ValueEnum;

use crate::plan::Dial;
use crate::protocol::{Effort, EntryId, JobInfo, ModelInfo, SessionInfo};
use crate::text;
use crate::tui::actions::{self, BINDINGS};
use crate::tui::input::composer::Composer;
use crate::tui::keymap;
use crate::tui::overlay::PickerAction;
use crate::tui::views::View;
use crate::tui::views::menu::Choice;
use crate::tui::views::picker::Picker;
use crate::view_model::slash::DEFAULT_EFFORT;

pub const MODELS_TITLE: &str = "Model";
const MAX_MESSAGE_COLUMNS: usize = 100;

pub fn commands(composer: &Composer) -> Picker<PickerAction> {
    let built_in = actions::commands().map(|(name, binding)| {
        let key = keymap::key_of(binding.action).map(|key| format!(" ({key})"));
        let detail = format!("{}{}", binding.help, key.unwrap_or_default());
        Choice::new(&name, &detail, PickerAction::Perform(binding.action))
    });
    let from_engine = composer
        .engine_commands()
        .map(|(name, help)| Choice::new(&name, help, PickerAction::Compose(format!("{name} "))));
    Picker::new("Commands", built_in.chain(from_engine))
}

pub fn keys(view: View) -> Picker<PickerAction> {
    let own = view.keys().iter().map(|(key, help)| Choice::new(key, help, PickerAction::Nothing));
    let global = BINDINGS.iter().filter_map(|binding| {
        let key = keymap::key_of(binding.action)?;
        Some(Choice::new(key, binding.help, PickerAction::Perform(binding.action)))
    });
    // The Session view's own keys work only after a verdict.
    match view {
        View::Session => Picker::new("Keys", global.chain(own)),
        _ => Picker::new("Keys", own.chain(global)),
    }
}

/// The newest first, each once.
pub fn history(composer: &mut Composer) -> Picker<PickerAction> {
    let mut seen = HashSet::new();
    let entries = composer.history().iter().rev().filter(|text| seen.insert(*text));
    let choices = entries.map(|text| message(text, PickerAction::Compose(text.clone())));
    Picker::new("History", choices)
        .with_placeholder("No earlier prompt matches.")
        .with_exact_search()
}

pub fn prompts(prompts: &[(EntryId, String)]) -> Picker<PickerAction> {
    let choices =
        prompts.iter().rev().map(|(id, text)| message(text, PickerAction::EditEarlier(*id)));
    Picker::new("Edit an earlier message", choices).with_exact_search()
}

fn message(text: &str, action: PickerAction) -> Choice<PickerAction> {
    Choice::new(&text::fit_whole(text, MAX_MESSAGE_COLUMNS), "", action).searched_by(text)
}

/// Choosing a job only drafts the command that stops it, so a second Enter too many stops nothing.
pub fn jobs(jobs: &[JobInfo]) -> Picker<PickerAction> {
    let choice = |JobInfo { agent, id, command, ending }: &JobInfo| {
        let id = if agent.is_main() { id.to_string() } else { format!("{agent} {id}") };
        let label = format!(
            "{id}  {}",
            text::fit_whole(command, 45_usize.saturating_sub(id.len()).max(20))
        );
        match ending {
            Some(ending) => Choice::new(&label, ending, PickerAction::Nothing),
            None => Choice::new(
                &label,
                "running; enter to stop",
                PickerAction::Compose(format!("/jobs stop {id}")),
            ),
        }
    };
    let (running, over): (Vec<_>, Vec<_>) = jobs.iter().rev().partition(|job| job.ending.is_none());
    Picker::new("Background jobs", running.into_iter().chain(over).map(choice))
}

pub fn themes(names: &[String]) -> Picker<PickerAction> {
    let choice = |name: &String| Choice::new(name, "", PickerAction::SetTheme(name.clone()));
    Picker::new("Themes", names.iter().map(choice))
}

pub fn efforts(info: &SessionInfo) -> Picker<PickerAction> {
    let current = info.effort.as_deref();
    let choice = |effort: &Effort| {
        let name = effort.to_string();
        let detail = if current == Some(&name) { "in use" } else { "" };
        Choice::new(&name, detail, PickerAction::SetEffort(Some(*effort)))
    };
    let detail = "as your settings, the router or the model has it";
    let default = Choice::new(DEFAULT_EFFORT, detail, PickerAction::SetEffort(None));
    let levels = Effort::value_variants().iter().filter(|it| !info.missing_efforts.contains(it));
    let mut picker =
        Picker::new("Reasoning effort", [default].into_iter().chain(levels.map(choice)));
    picker.select(current.unwrap_or(DEFAULT_EFFORT));
    picker
}

pub fn dial(current: Dial) -> Picker<PickerAction> {
    let choice = |dial: Dial| {
        let help = dial.to_possible_value().and_then(|value| Some(value.get_help()?.to_string()));
        Choice::new(&dial.to_string(), &help.unwrap_or_default(), PickerAction::SetDial(dial))
    };
    let mut picker = Picker::new("Dial", Dial::ALL.map(choice));
    picker.select(&current.to_string());
    picker
}

/// Where a first message is worked on, while another session is at work in the folder.
pub fn workplaces() -> Picker<PickerAction> {
    let choices = [
        Choice::new(
            "In a worktree",
            "on a new branch from the last commit; /merge brings it back",
            PickerAction::SendInWorktree,
        ),
        Choice::new(
            "In this folder",
            "each session sees the other's edits",
            PickerAction::SendHere,
        ),
    ];
    Picker::new("Another session is at work in this folder", choices)
}

/// The model picker starts empty. [`add_models`] fills it as each provider answers.
pub fn models() -> Picker<PickerAction> {
    Picker::new(MODELS_TITLE, []).with_placeholder("Asking your providers…").with_custom(|name| {
        let action = PickerAction::SetModel(name.to_owned());
        name.contains('/').then(|| Choice::new(name, "as typed", action))
    })
}

pub fn add_models(picker: &mut Picker<PickerAction>, offers: &[ModelInfo], current: &str) {
    let is_untouched = picker.chosen().is_none() && picker.filter().is_empty();
    let choice = |offer: &ModelInfo| {
        let detail = model_detail(offer, offer.name == current);
        Choice::new(&offer.name, &detail, PickerAction::SetModel(offer.name.clone()))
    };
    picker.extend(offers.iter().map(choice), "Type PROVIDER/MODEL, and press enter.");
    if is_untouched {
        picker.select(current);
    }
}

fn model_detail(offer: &ModelInfo, is_current: bool) -> String {
    let dollars = |price: f64| format!("${}", (price * 1e3).round() / 1e3);
    let prices = offer
        .prices
        .map(|(input, output)| format!("{} in, {} out", dollars(input), dollars(output)));
    let facts = [
        is_current.then(|| "in use".to_owned()),
        offer.context.map(|tokens| format!("{}k", tokens / 1_000)),
        prices.or(Some("price unknown".to_owned())),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
