//! `reins login` and `reins logout`, and the set-up that may lead to a sign-in.

use super::browser::{RedirectListener, typed_line};
use super::launch::Launch;
use super::print;
use crate::config::chatgpt::AccountFile;
use crate::config::{self, Config, Environment};
use crate::policy::Masks;
use crate::protocol::{CHATGPT, Layer, Problem};
use crate::provider::chatgpt::{self, CALLBACK_PATH, SignIn, SignOut, USAGE_PAGE};
use crate::signals::{self, Signals};
use crate::text;
use crate::tui::{self, SetUp};

pub async fn login(
    launch: &Launch,
    provider: &str,
    environment: &Environment,
) -> Result<u8, Problem> {
    let config = launch.config()?;
    sign_in(launch, &config, provider, environment).await?;
    // A key in the environment is no choice of model, and must not be billed in the plan's place.
    let chosen = config.model_name(None, &Environment::default());
    let models = models(launch, config, provider, environment).await?;
    let names: Vec<_> = models.iter().map(|id| format!("{provider}/{id}")).collect();
    if chosen.is_none() {
        config::save_model(&launch.home, provider, &models[0], None)?;
    }
    let words = model_in_use(launch, &names)?;
    Ok(print(&format!("{words} With -m or /model, your plan has {}.\n", text::some_of(&names, 8))))
}

/// Says whether the settings, as they are now, choose one of the models that were just set up.
pub fn model_in_use(launch: &Launch, set_up: &[String]) -> Result<String, Problem> {
    let config = launch.config()?;
    let chosen = config.model_name(None, &Environment::default()).unwrap_or_default();
    let listed = config.routing.models();
    let list = text::some_of(listed, 8);
    Ok(match listed {
        [] if set_up.contains(&chosen) => format!("Reins will use {chosen}."),
        [] => format!("Your settings still choose {chosen}."),
        _ if listed.iter().any(|it| set_up.contains(it)) => {
            format!("Reins will choose from your routing list: {list}.")
        }
        _ => format!(
            "Your settings still choose {list}. To change that, add {} to `models` under [routing].",
            set_up.first().map_or("", String::as_str)
        ),
    })
}

pub async fn logout(launch: &Launch, provider: &str, forgets: bool) -> Result<u8, Problem> {
    let file = account(launch, &launch.config()?, provider)?;
    Ok(print(&match chatgpt::sign_out(&file, forgets).await? {
        SignOut::WasSignedOut => format!("You were not signed in to {provider}.\n"),
        SignOut::Revoked => format!("You are signed out of {provider}.\n"),
        SignOut::Unconfirmed(why) => format!(
            "You are signed out of {provider} here, but the revocation was not confirmed: {why}.\nDisconnect Reins at {USAGE_PAGE}\n"
        ),
    }))
}

/// Returns the model that was saved, or `None` if the user left.
pub async fn set_up(
    launch: &Launch,
    config: &Config,
    environment: &Environment,
) -> Result<Option<String>, Problem> {
    let masks = config.masks(&launch.home, environment);
    match tui::set_up(&launch.registry(config.clone(), masks, environment)?).await? {
        None => return Ok(None),
        Some(SetUp::Saved(model)) => return Ok(Some(model)),
        // The sign-in has the plain screen, from which its long address can be copied.
        Some(SetUp::ChatGpt) => {}
    }
    // The set-up's screen has replaced the signals' default actions for good.
    let mut signals = Signals::listen(&signals::TERMINATING);
    let connect = async {
        let is_first = sign_in(launch, config, CHATGPT, environment).await?;
        let models = models(launch, config.clone(), CHATGPT, environment).await?;
        config::save_model(&launch.home, CHATGPT, &models[0], None)?;
        if is_first {
            print("Got it? Press enter to go on.\n");
            typed_line().await;
        }
        Ok(Some(format!("{CHATGPT}/{}", models[0])))
    };
    tokio::select! {
        biased;
        _ = signals.next() => Ok(None),
        model = connect => model,
    }
}

fn account(launch: &Launch, config: &Config, provider: &str) -> Result<AccountFile, Problem> {
    AccountFile::of(provider, config, &launch.home)?.ok_or_else(|| {
        let hint = "Name chatgpt, or chatgpt:NAME for a further account. A vendor's agent signs in through its own program, `reins setup` takes a key, and `reins mcp login` is for MCP servers.";
        Problem::config(format!("Reins has no sign-in for {provider:?}"), hint)
    })
}

/// Returns whether this is the account's first sign-in.
async fn sign_in(
    launch: &Launch,
    config: &Config,
    provider: &str,
    environment: &Environment,
) -> Result<bool, Problem> {
    let file = account(launch, config, provider)?;
    if config.has_own_key(provider) {
        let message =
            format!("your settings give {provider} a key, which a login would not replace");
        let hint =
            "Rename that provider, or sign in under another name: `reins login chatgpt:plan`.";
        return Err(Problem::config(message, hint));
    }
    let listener = RedirectListener::bind(CALLBACK_PATH).await;
    let listener =
        listener.map_err(|error| Problem::resources("listen for the browser", &error))?;
    let attempt = SignIn::begin(file, listener.url.clone()).await?;
    print("Continue with ChatGPT\n\n");
    let redirect = listener.visit(attempt.page(), environment).await.map_err(|why| {
        let hint = format!("Run `reins login {provider}` again.");
        Problem::new(Layer::Auth, format!("cannot sign in with ChatGPT: {why}"), hint)
    })?;
    let signed_in = attempt.finish(&redirect).await?;
    let who = signed_in.email.map(|email| format!(" as {}", text::fit(&email, 100)));
    print(&format!("\nYou are signed in to {provider}{}.\n", who.unwrap_or_default()));
    if signed_in.is_first {
        print(&format!(
            "You're using your ChatGPT plan: requests to {provider} count against it.\nManage usage at {USAGE_PAGE}\n"
        ));
    }
    Ok(signed_in.is_first)
}

/// The plan's models, in OpenAI's order. There is at least one.
async fn models(
    launch: &Launch,
    config: Config,
    provider: &str,
    environment: &Environment,
) -> Result<Vec<String>, Problem> {
    let registry = launch.registry(config, Masks::default(), environment)?;
    let (models, problem) = registry.list_models(provider).await;
    let ids = models.iter().filter_map(|model| Some(model.name.split_once('/')?.1.to_owned()));
    match (Vec::from_iter(ids), problem) {
        (_, Some(problem)) => Err(problem),
        (ids, None) if ids.is_empty() => {
            let hint = format!("Check what Reins is allowed at {USAGE_PAGE}.");
            Err(Problem::new(Layer::Auth, "your ChatGPT plan offers Reins no model", hint))
        }
        (ids, None) => Ok(ids),
    }
}
