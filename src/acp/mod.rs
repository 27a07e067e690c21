//! `reins acp`: the front end for editors that speak the Agent Client Protocol.
//!
//! Each of the editor's sessions is an engine like any other, which `attach` and the page can join.
//! The agent works on the files on disk, in Reins' sandbox, and not through the editor.

mod form;
mod permission;
mod plan;
mod prompt;
mod render;
mod session;
mod transport;
mod updates;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, AuthMethod, AuthMethodAgent, AuthenticateRequest, AuthenticateResponse,
    CancelNotification, Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest,
    ListSessionsResponse, LoadSessionRequest, McpCapabilities, McpServer, NewSessionRequest,
    PromptCapabilities, PromptRequest, PromptResponse, SessionCapabilities, SessionId, SessionInfo,
    SessionListCapabilities, SetSessionModeRequest, SetSessionModeResponse,
};
use agent_client_protocol::{
    Agent, Client, Error, on_receive_notification, on_receive_request, v1,
};
use clap::ValueEnum;
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;

use self::session::{OpenResponder, Session, SessionCommand};
use crate::config::ServerConfig;
use crate::protocol::{Layer, Link, Mode, Problem, ProblemKind, SessionSummary};

const MAX_SESSIONS_LISTED: usize = 200;

type Editor = v1::ConnectionTo<Client>;

/// A session that the editor asks to open.
pub struct OpenRequest {
    pub workspace: PathBuf,
    /// `None` for a new session.
    pub session: Option<String>,
    pub servers: BTreeMap<String, ServerConfig>,
}

/// How an editor finds and opens the user's sessions.
pub trait Engines: Send + Sync + 'static {
    fn list(&self, workspace: Option<&Path>) -> Vec<SessionSummary>;
    fn open(&self, open: OpenRequest) -> Result<Link, Problem>;
}

struct Sessions {
    engines: Box<dyn Engines>,
    commands: Mutex<HashMap<SessionId, UnboundedSender<SessionCommand>>>,
    tasks: Mutex<JoinSet<()>>,
    /// True if the editor can show a form.
    has_forms: AtomicBool,
}

/// Serves the editor until it closes the connection.
pub async fn run(engines: impl Engines) -> Result<u8, Problem> {
    let sessions = Arc::new(Sessions {
        engines: Box::new(engines),
        commands: Mutex::default(),
        tasks: Mutex::default(),
        has_forms: AtomicBool::new(false),
    });
    let [first, new, load, listing, prompt, mode, cancel] =
        std::array::from_fn(|_| sessions.clone());
    let served = Agent
        .v1()
        .name("reins")
        .on_receive_request(
            async move |request: InitializeRequest, responder, _| {
                let forms = request.client_capabilities.elicitation;
                first
                    .has_forms
                    .store(forms.is_some_and(|it| it.supports_form()), Ordering::Relaxed);
                responder.respond(capabilities())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            // The user signs in outside the editor, and the next session reads the settings anew.
            async move |_: AuthenticateRequest, responder, _| {
                responder.respond(AuthenticateResponse::new())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: NewSessionRequest, responder, editor| {
                let open = OpenRequest {
                    workspace: request.cwd,
                    session: None,
                    servers: servers(request.mcp_servers),
                };
                new.open_session(open, OpenResponder::New(responder), editor)
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: LoadSessionRequest, responder, editor| {
                let session = Some(request.session_id.to_string());
                let open = OpenRequest {
                    workspace: request.cwd,
                    session,
                    servers: servers(request.mcp_servers),
                };
                load.open_session(open, OpenResponder::Load(responder), editor)
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: ListSessionsRequest, responder, _| {
                responder.respond(list(&*listing.engines, request.cwd))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: PromptRequest, responder, _| prompt.prompt(request, responder),
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: SetSessionModeRequest, responder, _| {
                responder.respond_with_result(mode.set_mode(request))
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |notification: CancelNotification, _| {
                let _ = cancel.send(&notification.session_id, SessionCommand::Cancel);
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(transport::standard_streams())
        .await;
    sessions.commands.lock().clear();
    let tasks = std::mem::take(&mut *sessions.tasks.lock());
    tasks.join_all().await;
    served.map(|()| 0).map_err(|error| {
        Problem::new(
            Layer::Protocol,
            format!("the editor's connection failed: {error}"),
            "Start the agent again from the editor.",
        )
    })
}

impl Sessions {
    fn open_session(
        self: &Arc<Self>,
        open: OpenRequest,
        responder: OpenResponder,
        editor: Editor,
    ) -> Result<(), Error> {
        let link = self.engines.open(open);
        let sessions = self.clone();
        self.tasks.lock().spawn(async move {
            match async { link?.greeted().await }.await {
                Ok((link, info)) => {
                    let (sender, commands) = mpsc::unbounded_channel();
                    sessions.commands.lock().insert(SessionId::new(info.id.clone()), sender);
                    let has_forms = sessions.has_forms.load(Ordering::Relaxed);
                    Session::new(link, info, editor, has_forms, responder).run(commands).await;
                }
                Err(problem) => responder.refuse(rpc_error(problem)),
            }
        });
        Ok(())
    }

    /// Hands a prompt to its session, which responds when the turn is over.
    fn prompt(
        &self,
        request: PromptRequest,
        responder: v1::Responder<PromptResponse>,
    ) -> Result<(), Error> {
        let id = &request.session_id;
        match self.send(id, SessionCommand::Prompt(request.prompt, responder.into())) {
            Err(SessionCommand::Prompt(_, responder)) => responder.respond_with_error(not_open(id)),
            _ => Ok(()),
        }
    }

    fn set_mode(&self, request: SetSessionModeRequest) -> Result<SetSessionModeResponse, Error> {
        let (id, name) = (&request.session_id, request.mode_id.to_string());
        let mode = Mode::from_str(&name, true).map_err(|_| {
            rpc_error(Problem::config(
                format!("there is no mode {name}"),
                "The modes are auto, plan and ask.",
            ))
        })?;
        self.send(id, SessionCommand::SetMode(mode)).map_err(|_| not_open(id))?;
        Ok(SetSessionModeResponse::new())
    }

    /// Returns the command if there is no such session.
    fn send(&self, id: &SessionId, command: SessionCommand) -> Result<(), SessionCommand> {
        match self.commands.lock().get(id) {
            Some(commands) => commands.send(command).map_err(|unsent| unsent.0),
            None => Err(command),
        }
    }
}

fn capabilities() -> InitializeResponse {
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(SessionCapabilities::new().list(SessionListCapabilities::new()));
    let name = Implementation::new("reins", env!("CARGO_PKG_VERSION")).title("Reins");
    let setup = AuthMethodAgent::new("setup", "Continue after `reins setup`".to_owned())
        .description("Run `reins setup` in a terminal, to choose a model and give its key.");
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .auth_methods(vec![AuthMethod::Agent(setup)])
        .agent_info(name)
}

fn list(engines: &dyn Engines, folder: Option<PathBuf>) -> ListSessionsResponse {
    let folder = folder.map(|folder| folder.canonicalize().unwrap_or(folder));
    let sessions = engines.list(folder.as_deref()).into_iter().take(MAX_SESSIONS_LISTED);
    ListSessionsResponse::new(
        sessions
            .map(|it| {
                let title = it.label().to_owned();
                SessionInfo::new(it.id, it.workspace)
                    .title(title)
                    .updated_at(it.updated.to_string())
            })
            .collect(),
    )
}

/// Converts the editor's MCP servers, which are trusted like the user's own.
fn servers(offered: Vec<McpServer>) -> BTreeMap<String, ServerConfig> {
    let server = |server| match server {
        McpServer::Stdio(it) => {
            let command = [vec![it.command.to_string_lossy().into_owned()], it.args].concat();
            let env = it.env.into_iter().map(|it| (it.name, it.value)).collect();
            Some((it.name, ServerConfig { command, env, ..ServerConfig::default() }))
        }
        McpServer::Http(it) => {
            let headers = it.headers.into_iter().map(|it| (it.name, it.value)).collect();
            Some((it.name, ServerConfig { url: Some(it.url), headers, ..ServerConfig::default() }))
        }
        _ => None,
    };
    offered.into_iter().filter_map(server).collect()
}

/// Editors show only the message, so the hint is appended to it.
fn rpc_error(problem: Problem) -> Error {
    let mut error = match (problem.layer, problem.kind) {
        (Layer::Auth, _) | (_, Some(ProblemKind::NoLogin)) => Error::auth_required(),
        (Layer::Config, _) => Error::invalid_params(),
        _ => Error::internal_error(),
    };
    error.message = format!("{}: {}. {}", problem.label(), problem.message, problem.hint);
    error
}

fn not_open(id: &SessionId) -> Error {
    rpc_error(Problem::config(format!("session {id} is not open"), "Load it, or start a new one."))
}
