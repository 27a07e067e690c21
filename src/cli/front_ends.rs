//! Gives the web page and editors access to sessions, which they never open themselves.

use std::path::Path;

use super::args::ServeArgs;
use super::launch::Launch;
use super::{engine_process, print};
use crate::acp::{Engines, OpenRequest};
use crate::journal::{self, control_socket};
use crate::protocol::{Entry, Link, Problem, SessionInfo, SessionSummary, SessionTarget};
use crate::web::{Options, Server, Sessions};

pub async fn serve(
    launch: Launch,
    ServeArgs { listen, url, new_token }: ServeArgs,
) -> Result<u8, Problem> {
    let server =
        Server::bind(Options { home: launch.home.clone(), listen, url, new_token }, launch).await?;
    print(&server.link_with_qr_code());
    server.run().await
}

impl Sessions for Launch {
    fn list(&self) -> Vec<SessionSummary> {
        journal::overview(&self.home, None, true)
    }

    fn join(&self, id: &str) -> Option<Link> {
        control_socket::join(&self.home, &journal::find(&self.home, &self.workspace, id).ok()?.id)
    }

    fn read(&self, id: &str) -> Result<(SessionInfo, Vec<Entry>), Problem> {
        let SessionSummary { id, workspace, .. } = journal::find(&self.home, &self.workspace, id)?;
        let entries = journal::read(&self.home, &id)?;
        Ok((SessionInfo { id, workspace, ..SessionInfo::default() }, entries))
    }

    fn resume(&self, id: &str) -> Result<Link, Problem> {
        engine_process::open(self, SessionTarget::Earlier(id.to_owned()))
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
