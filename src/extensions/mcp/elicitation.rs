//! Takes a server's requests for input, and stops the timeouts of its calls while the user is asked.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep};

use super::Host;
use super::dialogue::{Dialogue, Refusal};
use super::form::Field;
use crate::protocol::AgentId;
use crate::text;

const MAX_MESSAGE_BYTES: usize = 2_000;

/// Asks for one server, one request at a time.
pub struct Elicitor {
    server: String,
    host: Arc<dyn Host>,
    /// The agents that wait for the server. The protocol does not say whose call a request is for.
    callers: watch::Sender<Vec<AgentId>>,
    is_asking: watch::Sender<bool>,
    turn: Mutex<()>,
}

/// Runs its function however a future ends.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Elicitor {
    pub fn new(server: &str, host: Arc<dyn Host>) -> Self {
        let (callers, is_asking, turn) = Default::default();
        Self { server: server.to_owned(), host, callers, is_asking, turn }
    }

    /// Runs a request of `agent`. Gives `None` after `limit`, in which the user's time does not count.
    pub async fn timed<T>(
        &self,
        agent: &AgentId,
        mut limit: Duration,
        request: impl Future<Output = T>,
    ) -> Option<T> {
        self.callers.send_modify(|all| all.push(agent.clone()));
        let _leave = OnDrop(|| {
            self.callers.send_modify(|all| {
                all.iter().position(|it| it == agent).map(|at| all.remove(at));
            })
        });
        let mut is_asking = self.is_asking.subscribe();
        let timer = async {
            loop {
                let _ = is_asking.wait_for(|it| !it).await;
                let since = Instant::now();
                tokio::select! {
                    () = sleep(limit) => return,
                    _ = is_asking.changed() => limit = limit.saturating_sub(since.elapsed()),
                }
            }
        };
        tokio::select! {
            biased;
            outcome = request => Some(outcome),
            () = timer => None,
        }
    }

    /// The question is withdrawn once no call waits for it any more.
    pub async fn answer(&self, request: ElicitRequestParams) -> ElicitResult {
        let caller = self.callers.borrow().last().cloned();
        let abandoned = async {
            let _ = self.callers.subscribe().wait_for(|it| caller.is_some() && it.is_empty()).await;
        };
        let asked = async {
            let _turn = self.turn.lock().await;
            self.is_asking.send_replace(true);
            let _done = OnDrop(|| _ = self.is_asking.send_replace(false));
            self.ask(caller.clone().unwrap_or_else(AgentId::main), request).await
        };
        tokio::select! {
            biased;
            () = abandoned => ElicitResult::new(ElicitationAction::Cancel),
            result = asked => result,
        }
    }

    async fn ask(&self, agent: AgentId, request: ElicitRequestParams) -> ElicitResult {
        let dialogue = |message: &str| Dialogue {
            server: &self.server,
            host: &*self.host,
            agent,
            message: text::clip(message.trim(), MAX_MESSAGE_BYTES),
        };
        let accepted = ElicitResult::new(ElicitationAction::Accept);
        let (outcome, subject) = match request {
            ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } => {
                let values = dialogue(&message).fill(Field::all(&requested_schema)).await;
                (values.map(|it| accepted.with_content(it.into())), message)
            }
            ElicitRequestParams::UrlElicitationParams { message, url, .. } => {
                (dialogue(&message).visit(&url).await.map(|()| accepted), message)
            }
            _ => (Err(Refusal::Unasked("its kind is unknown")), String::new()),
        };
        outcome.unwrap_or_else(|refusal| {
            if let Refusal::Unasked(why) = refusal {
                let (server, subject) = (&self.server, text::fit_whole(&subject, 200));
                self.host.tell(format!(
                    "A request of the MCP server {server} was declined, since {why}: {subject}"
                ));
            }
            ElicitResult::new(match refusal {
                Refusal::Declined | Refusal::Unasked(_) => ElicitationAction::Decline,
                Refusal::Dismissed => ElicitationAction::Cancel,
            })
        })
    }
}
