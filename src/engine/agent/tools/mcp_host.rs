//! Gives MCP servers their shell, and passes their messages and questions on to the user.

use std::sync::Arc;

use async_trait::async_trait;

use crate::config::Home;
use crate::engine::services::{CommandApprover, Permissions, UserDir};
use crate::extensions::mcp::{Host, McpServer};
use crate::policy::Location;
use crate::protocol::{AgentId, Answer, Question};
use crate::sandbox::{Isolation, Shell};

pub struct McpHost {
    pub user_dir: Arc<UserDir>,
    pub permissions: Arc<Permissions>,
}

#[async_trait]
impl Host for McpHost {
    fn shell(&self, server: &McpServer) -> Shell {
        let dir = self.user_dir.folder();
        let isolation = match (dir.sandbox().cloned(), server.place) {
            (Some(sandbox), Location::Sandbox) => {
                let (log, command) =
                    (self.user_dir.log().main(), format!("the MCP server {}", server.name));
                Isolation::confined(
                    sandbox,
                    false,
                    CommandApprover::new(&self.permissions, &log, &command),
                )
            }
            (sandbox, _) => Isolation::Unconfined {
                withheld: [self.permissions.withheld_variables(), server.config.withheld.clone()]
                    .concat(),
                path: sandbox.and_then(|it| it.trusted_path()),
            },
        };
        // Only the end of a server's errors is ever shown, so a noisy one need not fill a file.
        Shell { output_folder: "/dev/null".into(), ..dir.shell(isolation) }
    }

    fn tell(&self, text: String) {
        let _ = self.user_dir.log().main().notify(text);
    }

    async fn ask(&self, agent: &AgentId, question: Question) -> Option<Answer> {
        self.permissions.prompts().ask(agent, question).await
    }

    fn home(&self) -> &Home {
        self.user_dir.home()
    }
}
