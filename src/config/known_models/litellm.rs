//! Converts LiteLLM's catalog to our table. It is the only code that knows the catalog's form.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde_json::{Map, Value};

use super::name::ModelName;
use super::{Facts, Feature, Table, Thinking, is_usable};
use crate::config::{PriceTier, Prices, Wire};
use crate::protocol::Effort;

pub const CATALOG_URL: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";
const SOURCE: &str = "LiteLLM's catalog (MIT license, copyright Berri AI)";
const MAX_MODELS: usize = 3_000;
const MAX_TIERS: usize = 8;

/// The catalog's name for a provider, and the preset's. OpenRouter lists its own models.
const PROVIDERS: [(&str, &str); 11] = [
    ("anthropic", "anthropic"),
    ("azure", "azure"),
    ("dashscope", "qwen"),
    ("deepseek", "deepseek"),
    ("gemini", "google"),
    ("groq", "groq"),
    ("mistral", "mistral"),
    ("moonshot", "moonshot"),
    ("openai", "openai"),
    ("xai", "xai"),
    ("zai", "zai"),
];
/// A file without these presets' models is not the catalog.
const REQUIRED: [&str; 2] = ["anthropic", "openai"];
/// Words in the names of models that can call tools, but are made for other work or misnamed.
const NOT_FOR_CODE: [&str; 7] =
    ["audio", "realtime", "search", "computer-use", "robotics", "vox", "gemini-gemma"];

/// Models that the catalog does not list yet, each with the one whose figures its vendor's own
/// agent gives it, and that agent's effort. The catalog's own entry wins once there is one.
const NOT_YET_LISTED: [(&str, &str, Effort); 2] = [
    ("anthropic/claude-opus-5-6", "anthropic/claude-opus-5-5", Effort::Medium),
    ("anthropic/claude-sonnet-5-6", "anthropic/claude-sonnet-5-5", Effort::Medium),
];

/// Leaves out each entry that makes no sense. The error says why `catalog` is of no use at all.
pub fn convert(catalog: &str, today: Date) -> Result<Table, String> {
    let entries: Map<String, Value> = serde_json::from_str(catalog)
        .map_err(|error| format!("it is not a JSON object of models: {error}"))?;
    let mut models = BTreeMap::new();
    for (key, entry) in &entries {
        let Some((preset, id)) = identify(key, entry) else { continue };
        let (name, facts) = (format!("{preset}/{id}"), facts(preset, id, entry, today));
        if facts.context.is_some() && is_usable(&name, &facts) {
            models.insert(name, facts);
        }
    }
    if models.len() > MAX_MODELS {
        return Err(format!("it has over {MAX_MODELS} models for Reins' presets"));
    }
    give_azure_openais_efforts(&mut models);
    drop_snapshots(&mut models);
    for (name, like, effort) in NOT_YET_LISTED {
        if let Some(facts) = models.get(like).cloned() {
            let facts = Facts { default_effort: Some(effort), retired: false, ..facts };
            models.entry(name.to_owned()).or_insert(facts);
        }
    }
    let lacks = |preset: &&str| !models.keys().any(|name| name.split('/').next() == Some(preset));
    match REQUIRED.into_iter().find(lacks) {
        Some(preset) => Err(format!("it has no usable model of {preset}")),
        None => Ok(Table { source: SOURCE.to_owned(), date: today, models }),
    }
}

/// The preset and the server's id, for an entry that an agent can work with.
fn identify<'a>(key: &'a str, entry: &Value) -> Option<(&'static str, &'a str)> {
    let (provider, preset) = PROVIDERS.into_iter().find(|it| entry["litellm_provider"] == it.0)?;
    let id = key.strip_prefix(&format!("{provider}/")).unwrap_or(key);
    let is_regional = preset == "azure" && id.contains('/');
    let is_agent = (entry["mode"] == "chat" || entry["mode"] == "responses")
        && entry["supports_function_calling"] == true
        && !NOT_FOR_CODE.iter().any(|word| id.contains(word));
    (is_agent && !is_regional).then_some((preset, id))
}

/// Azure runs OpenAI's models, but its entries often leave out their levels.
fn give_azure_openais_efforts(models: &mut BTreeMap<String, Facts>) {
    let all = models.clone();
    for (name, facts) in models.iter_mut().filter(|(_, facts)| facts.thinks()) {
        let original = name.strip_prefix("azure/").and_then(|id| all.get(&format!("openai/{id}")));
        let Some(original) = original.filter(|it| it.thinks()) else { continue };
        let missing = [&facts.missing_efforts[..], &original.missing_efforts].concat();
        facts.missing_efforts = all_efforts().filter(|it| missing.contains(it)).collect();
        facts.efforts =
            original.efforts.iter().copied().filter(|it| !missing.contains(it)).collect();
        facts.default_effort = facts.default_effort.and_then(|it| it.nearest(&facts.efforts));
    }
}

/// Drops a dated name whose window and prices the undated one has, since a lookup finds that one.
fn drop_snapshots(models: &mut BTreeMap<String, Facts>) {
    let all = models.clone();
    models.retain(|name, facts| {
        let mut stems = name.rmatch_indices('-').map(|(at, _)| &name[..at]);
        !stems.any(|stem| {
            all.get(stem).is_some_and(|it| (it.context, it.prices) == (facts.context, facts.prices))
                && ModelName::parse(stem) == ModelName::parse(name)
        })
    });
}

fn facts(preset: &str, id: &str, entry: &Value, today: Date) -> Facts {
    let (prices, price_tiers) = prices_and_tiers(entry);
    let retires = entry["deprecation_date"].as_str().and_then(|date| date.parse::<Date>().ok());
    let mut facts = Facts {
        context: tokens(&entry["max_input_tokens"]),
        max_output: tokens(&entry["max_output_tokens"]),
        prices,
        price_tiers,
        wire: (entry["mode"] == "responses").then_some(Wire::Responses),
        thinking: Some(Thinking::Never),
        retired: retires.is_some_and(|date| date <= today),
        ..Facts::default()
    };
    if preset == "anthropic" {
        facts.wire = Some(Wire::Anthropic);
        facts.features.push(Feature::CacheMarkers);
    }
    if entry["supports_reasoning"] == true {
        add_reasoning(&mut facts, preset, id, entry);
    }
    facts
}

/// The catalog says how a model differs from its vendor's others. What they share is here.
fn add_reasoning(facts: &mut Facts, preset: &str, id: &str, entry: &Value) {
    use Effort::{High, Low, Medium};
    let (name, usual) = (ModelName::parse(id), &[Low, Medium, High][..]);
    let (mut thinking, mut can_stop) = (Thinking::Effort, false);
    let (levels, default) = match (preset, name.brand()) {
        ("anthropic", _) => {
            if entry["supports_adaptive_thinking"] != true {
                thinking = Thinking::Budget;
            }
            can_stop = entry["thinking_always_on"] != true;
            (usual, Some(High))
        }
        ("openai" | "azure", brand) => {
            facts.wire = Some(Wire::Responses);
            if brand == Some("gpt") {
                facts.features.push(Feature::FreeFormPatch);
                // Most models of these two lines refuse any verbosity but their default.
                if !id.contains("codex") && !id.contains("chat") {
                    facts.features.push(Feature::Verbosity);
                }
            }
            if items(&entry["reasoning_contexts"]).any(|context| context == "all_turns") {
                facts.features.push(Feature::AllTurns);
            }
            (usual, Some(Medium))
        }
        ("google", Some(_)) if name.major() == Some(2) => {
            (thinking, can_stop) = (Thinking::Budget, id.contains("flash"));
            (usual, Some(Medium))
        }
        ("google", Some(_)) => (usual, Some(High)),
        // Grok's reasoning comes back only over Responses.
        ("xai", _) => {
            facts.wire = Some(Wire::Responses);
            (&[][..], None)
        }
        ("groq", Some("gpt")) => (usual, None),
        // Mistral's models do not think unless they are asked to.
        ("mistral", _) => (&[][..], Some(High)),
        _ => (&[][..], None),
    };
    facts.thinking = Some(thinking);
    facts.efforts = efforts(entry, levels, can_stop);
    facts.missing_efforts = missing_efforts(entry, preset, &facts.efforts);
    let stated = entry["default_reasoning_effort"].as_str().and_then(Effort::named);
    let default = stated.filter(|effort| *effort != Effort::None).or(default);
    facts.default_effort = default.and_then(|effort| effort.nearest(&facts.efforts));
}

/// The levels that the entry lists, else the `usual` ones with those that it adds or removes.
fn efforts(entry: &Value, usual: &[Effort], can_stop: bool) -> Vec<Effort> {
    let listed: Vec<_> = items(&entry["reasoning_effort_levels"])
        .filter_map(|it| Effort::named(it.as_str()?))
        .collect();
    let has = |level: &Effort| {
        let is_usual = usual.contains(level) || *level == Effort::None && can_stop;
        let stated = entry[format!("supports_{level}_reasoning_effort")].as_bool();
        if listed.is_empty() {
            !usual.is_empty() && stated.unwrap_or(is_usual)
        } else {
            listed.contains(level)
        }
    };
    all_efforts().filter(has).collect()
}

/// The levels outside `known` that the entry or the vendor's API rules out.
fn missing_efforts(entry: &Value, preset: &str, known: &[Effort]) -> Vec<Effort> {
    let is_list_complete = items(&entry["reasoning_effort_levels"]).next().is_some();
    let is_ruled_out = |level: &Effort| match (preset, level) {
        ("anthropic", Effort::None) | ("google", Effort::None | Effort::Xhigh | Effort::Max) => {
            true
        }
        _ => is_list_complete || entry[format!("supports_{level}_reasoning_effort")] == false,
    };
    all_efforts().filter(|level| !known.contains(level) && is_ruled_out(level)).collect()
}

fn all_efforts() -> impl Iterator<Item = Effort> {
    <Effort as clap::ValueEnum>::value_variants().iter().copied()
}

/// The catalog has tiers in two forms: a list of ranges, or fields that name their threshold.
fn prices_and_tiers(entry: &Value) -> (Option<Prices>, Vec<PriceTier>) {
    let ranges = items(&entry["tiered_pricing"]).filter_map(|range| {
        Some(PriceTier { above: tokens(&range["range"][0])?, prices: prices(range, "")? })
    });
    let fields = entry.as_object().into_iter().flat_map(Map::keys).filter_map(|field| {
        let suffix = field.strip_prefix("input_cost_per_token")?;
        let thousands: u32 =
            suffix.strip_prefix("_above_")?.strip_suffix("k_tokens")?.parse().ok()?;
        Some(PriceTier { above: u64::from(thousands) * 1_000, prices: prices(entry, suffix)? })
    });
    let (first, tiers): (Vec<_>, _) =
        ranges.chain(fields).take(MAX_TIERS).partition(|tier| tier.above == 0);
    (first.first().map(|tier| tier.prices).or(prices(entry, "")), tiers)
}

fn prices(entry: &Value, suffix: &str) -> Option<Prices> {
    // Rounded, since a million times 1e-7 is not exactly 0.1.
    let per_million =
        |field: &str| Some((entry[format!("{field}{suffix}")].as_f64()? * 1e12).round() / 1e6);
    Some(Prices {
        input: per_million("input_cost_per_token")?,
        cached: per_million("cache_read_input_token_cost"),
        // The catalog has zero where a write costs nothing extra.
        cache_write: per_million("cache_creation_input_token_cost").filter(|price| *price > 0.0),
        output: per_million("output_cost_per_token")?,
    })
}

/// The catalog writes some counts as `32000.0`.
fn tokens(value: &Value) -> Option<u64> {
    value.as_f64().map(|count| count as u64)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
