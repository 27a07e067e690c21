//! Connects to an MCP server: a URL, or a supervised program whose whole tree ends with it.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use tokio::io::AsyncRead;
use tokio::sync::RwLock;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::client::{Handler, McpClient, Service};
use super::elicitation::Elicitor;
use super::{Host, McpServer, login, root_cause};
use crate::config::{Home, ServerConfig};
use crate::sandbox::{Exit, Process};
use crate::workspace::{Store, expand_home};
use crate::{provider, text};

/// The SDK skips an overlong line, failing only that call. A line this long ends the connection.
pub const MAX_LINE_BYTES: u64 = 100_000_000;
/// How long a server gets to notice that its input has closed, or that its session is over.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(300);
const NO_SSE: &str =
    "Reins does not speak the older SSE transport. Try its address with /mcp in place of /sse.";

#[derive(Default)]
pub struct McpConnection {
    service: Option<Service>,
    process: Option<Process>,
    /// Cancelled when the server writes a line longer than [`MAX_LINE_BYTES`].
    pub line_too_long: CancellationToken,
}

enum ConnectError {
    /// The server answers, but does not know `initialize`.
    Handshake(String),
    Other(String),
}

impl From<String> for ConnectError {
    fn from(why: String) -> Self {
        Self::Other(why)
    }
}

impl McpConnection {
    /// Tries `initialize` first, since most servers still expect it and some hang on anything else.
    pub async fn open(
        &mut self,
        server: &Arc<McpServer>,
        config: &ServerConfig,
        host: &Arc<dyn Host>,
    ) -> Result<McpClient, String> {
        let first = match self.begin(server, config, host, ClientLifecycleMode::Initialize).await {
            Ok(client) => return Ok(client),
            Err(ConnectError::Other(why)) => return Err(why),
            Err(ConnectError::Handshake(why)) => why,
        };
        self.close().await;
        let discover =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        self.begin(server, config, host, discover).await.map_err(|_| first)
    }

    async fn begin(
        &mut self,
        server: &Arc<McpServer>,
        config: &ServerConfig,
        host: &Arc<dyn Host>,
        lifecycle: ClientLifecycleMode,
    ) -> Result<McpClient, ConnectError> {
        let elicitor = Arc::new(Elicitor::new(&server.name, host.clone()));
        let mut handler = Handler { elicitor, changes: Arc::default(), root: None };
        let Some(address) = &config.url else {
            let (folders, host, owned) =
                (host.home().servers_folder(), host.clone(), server.clone());
            let mut shell = tokio::task::spawn_blocking(move || host.shell(&owned))
                .await
                .map_err(|it| it.to_string())?;
            let mut config = config.clone();
            if server.starts_elsewhere() {
                // What a server keeps in its folder must not reach another project.
                let empty =
                    folders.join(Store::id_of(shell.folder.as_os_str().as_encoded_bytes()).0);
                Home::create_private(&empty)
                    .map_err(|error| format!("{} cannot be made: {error}", empty.display()))?;
                let workspace = std::mem::replace(&mut shell.folder, empty);
                config = config.anchored_in(&workspace);
                handler.root = Url::from_file_path(&workspace)
                    .ok()
                    .filter(|_| !names_folder(&config, &workspace));
            }
            shell.folder.extend(config.cwd.as_deref().map(expand_home));
            let started = shell.spawn_program(&config.command, &config.env).await;
            let (process, input, output) =
                started.map_err(|error| format!("it cannot start: {error}"))?;
            self.process = Some(process);
            let output = watch_lines(output, self.line_too_long.clone());
            return self.handshake(server, handler, (output, input), lifecycle).await;
        };
        let url =
            Url::parse(address).map_err(|error| format!("its `url` is not valid: {error}"))?;
        let client = provider::client(&url).map_err(|error| root_cause(&error))?;
        let header = |(name, value): (&String, &String)| {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            header.ok_or(format!("its header {name:?} cannot be sent"))
        };
        let headers: HashMap<_, _> = config.headers.iter().map(header).collect::<Result<_, _>>()?;
        let settings =
            StreamableHttpClientTransportConfig::with_uri(&**address).custom_headers(headers);
        match login::restore(host.home(), address).await? {
            Some(manager) => {
                let client = AuthClient::new(client, manager);
                let transport = StreamableHttpClientTransport::with_client(client, settings);
                self.handshake(server, handler, transport, lifecycle).await
            }
            None => {
                let transport = StreamableHttpClientTransport::with_client(client, settings);
                self.handshake(server, handler, transport, lifecycle).await
            }
        }
    }

    async fn handshake<E: Error + Send + Sync + 'static, A>(
        &mut self,
        server: &McpServer,
        handler: Handler,
        transport: impl IntoTransport<RoleClient, E, A>,
        lifecycle: ClientLifecycleMode,
    ) -> Result<McpClient, ConnectError> {
        match handler.clone().serve_with_lifecycle(transport, lifecycle).await {
            Ok(service) => {
                let (peer, service) = (service.peer().clone(), Arc::new(RwLock::new(service)));
                Ok(McpClient { peer, service: self.service.insert(service).clone(), handler })
            }
            Err(error) if error.is_authorization_required() => Err(format!(
                "it wants a login. Run `reins mcp login {}`, or check its `headers`.",
                server.name
            )
            .into()),
            Err(ClientInitializeError::JsonRpcError(error)) => Err(ConnectError::Handshake(
                format!("it refused to begin: {}", text::fit(&error.message, 200)),
            )),
            Err(error) => {
                let address = server.config.url.as_deref().unwrap_or_default();
                let why = match tokio::time::timeout(SHUTDOWN_TIMEOUT, self.exited()).await {
                    Ok(exit) => format!("it ended ({exit})"),
                    Err(_) if address.trim_end_matches('/').ends_with("/sse") => NO_SSE.into(),
                    Err(_) => root_cause(&error),
                };
                Err(why.into())
            }
        }
    }

    /// Waits for the server's process to exit. Never returns for a server over HTTP.
    pub async fn exited(&mut self) -> Exit {
        match &mut self.process {
            Some(process) => process.exited().await,
            None => std::future::pending().await,
        }
    }

    /// Returns the end of the server's stderr, formatted to follow an error message.
    pub async fn close(&mut self) -> String {
        if let Some(service) = self.service.take() {
            // This ends the requests that hold the service.
            service.read().await.cancellation_token().cancel();
            let close = async { service.write().await.close().await };
            let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, close).await;
        }
        let Some(mut process) = self.process.take() else { return String::new() };
        process.stop().await;
        let errors = process.output.lock().preview();
        let words =
            [text::tail(errors.trim(), 400).to_owned()].into_iter().chain(process.take_notes());
        words
            .filter(|it| !it.is_empty())
            .map(|it| format!("\n  {}", text::fit_whole(&it, 400)))
            .collect()
    }
}

/// Such a server is offered no root, since some would take it in place of the folders that they were given.
fn names_folder(config: &ServerConfig, workspace: &Path) -> bool {
    let words = config.command.iter().skip(1).flat_map(|word| word.splitn(2, '='));
    words.filter(|word| !word.is_empty()).any(|word| workspace.join(expand_home(word)).is_dir())
}

fn watch_lines(
    output: impl AsyncRead + Unpin,
    line_too_long: CancellationToken,
) -> impl AsyncRead + Unpin {
    let mut length = 0;
    InspectReader::new(output, move |bytes: &[u8]| {
        // A newline resets the count. The bytes after it in this read are too few to matter.
        length = if bytes.contains(&b'\n') { 0 } else { length + bytes.len() as u64 };
        if length > MAX_LINE_BYTES {
            line_too_long.cancel();
        }
    })
}
