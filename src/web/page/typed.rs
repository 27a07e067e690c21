//! What the text of the main field asks for. No `/command` reaches the model by mistake.

use super::notice::Notice;
use crate::protocol::{AgentId, Command, MemoryCommand};
use crate::transcript::Report;
use crate::view_model::{Session, slash, status};
use crate::web::act::{Place, Tab};

const PAGE_COMMANDS: [&str; 7] =
    ["/agents", "/changes", "/help", "/new", "/plan", "/sessions", "/status"];

pub enum Typed {
    Command(Command),
    Go(Place),
    Show(Notice),
}

/// `None` for a message. An error says why the command cannot be run.
pub fn read(
    text: &str,
    session: &Session,
    verdict: Option<&Report>,
) -> Option<Result<Typed, String>> {
    if let Some(command) = text.strip_prefix('!').map(str::trim) {
        let shell =
            Typed::Command(Command::Shell { agent: AgentId::main(), command: command.to_owned() });
        return Some(if command.is_empty() {
            Err("Type a command after the !".into())
        } else {
            Ok(shell)
        });
    }
    let (name, argument) = slash::split(text)?;
    let is_engines =
        session.info().commands.iter().any(|it| name.strip_prefix('/') == Some(&it.name));
    match slash::parse(name, argument, session) {
        Some(Ok(Command::Memory(MemoryCommand::Edit))) => {
            Some(Err("/memory edit needs the terminal's editor.".into()))
        }
        Some(parsed) => Some(parsed.map(Typed::Command)),
        None => Some(Ok(match (name, argument) {
            ("/plan", "") => Typed::Go(Place::Tab(Tab::Plan)),
            ("/agents", "") => Typed::Go(Place::Tab(Tab::Agents)),
            ("/changes" | "/diff", "") => Typed::Go(Place::Tab(Tab::Changes)),
            ("/new" | "/clear" | "/sessions" | "/resume", "") => {
                Typed::Go(Place::Session(String::new()))
            }
            ("/status", "") => Typed::Show(Notice::report(&status::report(session, verdict, None))),
            ("/help", "") => Typed::Show(help(session)),
            _ if PAGE_COMMANDS.contains(&name) => {
                return Some(Err(format!("On the page, {}", slash::takes_nothing(name))));
            }
            _ if is_engines => {
                Typed::Command(Command::from_message(AgentId::main(), text.to_owned()))
            }
            _ => {
                let hint =
                    "/help lists those that do. To send it as a message, start with a space.";
                return Some(Err(format!("{name} is no command that works on the page. {hint}")));
            }
        })),
    }
}

fn help(session: &Session) -> Notice {
    let engines = session.info().commands.iter().map(|it| format!("/{} {}", it.name, it.usage));
    let mut all = Vec::from_iter(
        slash::USAGES.into_iter().chain(PAGE_COMMANDS).map(str::to_owned).chain(engines),
    );
    all.sort();
    Notice::report(&format!("{}\n!COMMAND", all.join("\n")))
}
