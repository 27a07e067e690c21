//! The vendors' agents that are installed, and whether each is signed in.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::screen::{Exit, Screen};
use crate::protocol::Problem;
use crate::provider::{ProviderRegistry, VendorAgent};
use crate::tui::views::menu::Choice;
use crate::tui::views::picker::Picker;

type Login = Result<String, Problem>;

pub struct InstalledAgents {
    /// Each with its login, once that is known.
    agents: Vec<(Arc<VendorAgent>, Option<Login>)>,
    checks: JoinSet<(usize, Login)>,
}

impl InstalledAgents {
    /// A program can take seconds to start, so the logins are checked while the list shows.
    pub fn find(registry: &ProviderRegistry) -> Self {
        let agents: Vec<_> = registry.installed_agents().into_iter().map(Arc::new).collect();
        let check = |(index, agent): (usize, Arc<VendorAgent>)| async move {
            (index, agent.check_login().await)
        };
        let checks = agents.iter().cloned().enumerate().map(check).collect();
        Self { agents: agents.into_iter().map(|agent| (agent, None)).collect(), checks }
    }

    /// `value` makes a choice's value from the agent's index.
    pub fn choices<T>(&self, value: impl Fn(usize) -> T) -> impl Iterator<Item = Choice<T>> {
        self.agents.iter().enumerate().map(move |(index, (agent, login))| {
            Choice::new(agent.provider(), &detail(agent, login), value(index))
        })
    }

    /// Like [`Screen::pick`], but fills in each login as it becomes known.
    pub async fn pick<T: Clone>(
        &mut self,
        screen: &mut Screen,
        intro: &str,
        picker: &mut Picker<T>,
    ) -> Result<(), Exit> {
        loop {
            tokio::select! {
                picked = screen.pick(intro, picker) => return picked,
                Some(Ok((index, checked))) = self.checks.join_next() => {
                    let (agent, login) = &mut self.agents[index];
                    *login = Some(checked);
                    picker.set_detail(agent.provider(), &detail(agent, login));
                }
            }
        }
    }

    /// Returns the provider's name if the agent is signed in. One that was not is asked again, since
    /// the user may have signed in meanwhile.
    pub async fn confirm(&mut self, screen: &mut Screen, index: usize) -> Result<String, Exit> {
        let (agent, login) = &mut self.agents[index];
        if !matches!(login, Some(Ok(_))) {
            let intro = format!("Starting {}…", agent.command_line());
            if let Err(problem) = login.insert(screen.wait(&intro, agent.check_login()).await?) {
                screen.report(problem.clone());
                return Err(Exit::Back);
            }
        }
        Ok(agent.provider().to_owned())
    }
}

fn detail(agent: &VendorAgent, login: &Option<Login>) -> String {
    match login {
        None => "installed; checking its login…".into(),
        Some(Ok(login)) => format!("✓ signed in {login}"),
        Some(Err(problem)) => problem.message.trim_start_matches(agent.provider()).trim().into(),
    }
}
