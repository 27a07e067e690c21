//! Gives the web page and editors access to sessions, which they never open themselves.

use std::convert::Infallible;
use std::path::Path;

use tokio::sync::mpsc::{self, UnboundedSender};

use super::args::ServeArgs;
use super::launch::Launch;
use super::{engine_process, print};
use crate::acp::{Engines, OpenRequest};
use crate::journal;
use crate::journal::control_socket::{self, Connection, Listener};
use crate::protocol::{
    Alert, Entry, Link, Mode, Problem, SessionInfo, SessionSummary, SessionTarget,
};
use crate::web::{Options, Server, Sessions};
use crate::workspace;

pub async fn serve(
    mut launch: Launch,
    ServeArgs { listen, url, new_token }: ServeArgs,
) -> Result<u8, Problem> {
    // The page opens a session for any act, such as an undo, which must start no task.
    launch.holds_crashed_plan = true;
    let listener = Listener::for_server(&launch.home);
    let server =
        Server::bind(Options { home: launch.home.clone(), listen, url, new_token }, launch).await?;
    print(&server.link_with_qr_code());
    let (sender, alerts) = mpsc::unbounded_channel();
    // Without the socket the page still works.
    let listener =
        listener.map_err(|error| print(&format!("It cannot notify you: {error}\n"))).ok();
    tokio::select! {
        ended = server.run(alerts) => ended,
        Some(never) = async { Some(receive_alerts(listener?, sender).await) } => match never {},
    }
}

async fn receive_alerts(listener: Listener, alerts: UnboundedSender<Alert>) -> Infallible {
    loop {
        let (connection, alerts) = (listener.next().await, alerts.clone());
        tokio::spawn(async move {
            if let Some(Connection::Alert(alert)) = connection.await {
                let _ = alerts.send(alert);
            }
        });
    }
}

impl Sessions for Launch {
    fn list(&self) -> Vec<SessionSummary> {
        journal::overview(&self.home, None, true)
    }

    fn find(&self, name: &str) -> Result<SessionSummary, Problem> {
        journal::find(&self.home, &self.workspace, name)
    }

    fn join(&self, id: &str) -> Option<Link> {
        control_socket::join(&self.home, id)
    }

    fn has_jobs(&self, id: &str) -> bool {
        control_socket::status(&self.home, id).is_some_and(|status| status.jobs > 0)
    }

    fn read(&self, session: SessionSummary) -> Result<(SessionInfo, Vec<Entry>), Problem> {
        let has_remote = workspace::has_remote(session.folder());
        let origin = session.origin.clone().filter(|_| session.has_worktree());
        let workspace =
            if origin.is_some() { &session.workspace } else { session.folder() }.to_owned();
        let SessionSummary { id, branch, .. } = session;
        let entries = journal::read(&self.home, &id)?;
        Ok((
            SessionInfo { id, workspace, origin, branch, has_remote, ..SessionInfo::default() },
            entries,
        ))
    }

    fn open(&self, target: SessionTarget) -> Result<Link, Problem> {
        engine_process::open(self, target)
    }

    fn mode(&self) -> Mode {
        self.mode.unwrap_or_default()
    }
}

impl Engines for Launch {
    fn list(&self, workspace: Option<&Path>) -> Vec<SessionSummary> {
        journal::list(&self.home, workspace)
    }

    fn open(
        &self,
        OpenRequest { workspace, session, servers }: OpenRequest,
    ) -> Result<Link, Problem> {
        let mut launch = self.clone();
        launch.workspace = Self::plain(self.home.clone(), workspace)?.workspace;
        launch.servers = servers;
        // The editor shows the folder that it has named.
        launch.wants_worktree = false;
        engine_process::open(
            &launch,
            session.map_or(SessionTarget::AsLaunched, SessionTarget::Earlier),
        )
    }
}
