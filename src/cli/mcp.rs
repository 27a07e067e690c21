//! `reins mcp`: shows the servers' state, and signs in to one.

use super::args::McpCommand;
use super::browser::RedirectListener;
use super::launch::Launch;
use super::print;
use crate::config::{Environment, ServerConfig};
use crate::engine::Engine;
use crate::extensions::mcp::login::{self, Login};
use crate::protocol::{Command, Event, IoContext, Layer, Link, Problem};
use crate::text;

const CALLBACK: &str = "/callback";

pub async fn run(
    launch: &Launch,
    command: Option<McpCommand>,
    environment: &Environment,
) -> Result<u8, Problem> {
    let words = match command {
        None => {
            let engine = Engine::open(launch.without_model(environment)?)?;
            let warnings: String =
                launch.config()?.warnings.iter().map(|text| format!("! {text}\n")).collect();
            warnings + &tokio::join!(report(engine.connect()), engine.run()).0?
        }
        Some(McpCommand::Login { name }) => {
            let (url, config) = address(launch, &name, environment)?;
            let hint = "If the server registers no clients, set its `client_id`, or give it a token in `headers`.";
            let failed =
                |why| Problem::new(Layer::Auth, format!("cannot sign in to {name}: {why}"), hint);
            sign_in(launch, &url, &config, environment).await.map_err(failed)?;
            format!("You are signed in to {name}.")
        }
        Some(McpCommand::Logout { name }) => {
            let forgotten = login::forget(&launch.home, &address(launch, &name, environment)?.0);
            if forgotten.doing("remove a login from", &launch.home.logins())? {
                format!("Reins has forgotten your login to {name}.")
            } else {
                format!("You were not signed in to {name}.")
            }
        }
    };
    Ok(print(&(words + "\n")))
}

async fn report(mut link: Link) -> Result<String, Problem> {
    link.send(Command::ShowServers { waits: true });
    loop {
        if let Event::Servers(report) = link.events.recv().await.ok_or_else(Problem::engine_lost)? {
            return Ok(report);
        }
    }
}

fn address(
    launch: &Launch,
    name: &str,
    environment: &Environment,
) -> Result<(String, ServerConfig), Problem> {
    let servers = launch.config()?.mcp;
    let config = servers.get(name).ok_or_else(|| {
        let guess = text::nearest(name, servers.keys().map(String::as_str));
        let hint =
            guess.map_or("`reins mcp` lists them.".to_owned(), |it| format!("Did you mean {it}?"));
        Problem::config(format!("there is no MCP server {name:?}"), hint)
    })?;
    let unusable = |why: &str| {
        let hint = format!("Check [mcp.{name}] in your settings.");
        Problem::config(format!("{name} takes no login: {why}"), hint)
    };
    let config = config.resolved(environment).map_err(|why| unusable(&why))?;
    Ok((config.url.clone().ok_or_else(|| unusable("it has no `url`"))?, config))
}

async fn sign_in(
    launch: &Launch,
    url: &str,
    config: &ServerConfig,
    environment: &Environment,
) -> Result<(), String> {
    let listener = RedirectListener::bind(CALLBACK).await.map_err(|error| error.to_string())?;
    let (client_id, redirect) = (config.client_id.as_deref(), listener.url.as_str());
    let login = Login::begin(&launch.home, url, client_id, redirect).await?;
    login.finish(&listener.visit(login.page(), environment).await?).await
}
