//! One task serves all commands of the Changes view in order, so that no decision overtakes another.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::counts::Counts;
use super::rebase::rebase;
use super::{commit, decisions, draft};
use crate::engine::blocking::blocking;
use crate::engine::files::compare::kind;
use crate::engine::services::{ChangeList, ClientId, Item, Permissions, Running, UserDir};
use crate::protocol::{
    AgentId, Answer, ChangeDecision, ChangedFile, ChangesCommand, EntryId, Event, FileDiff, Kept,
    Question, Scope,
};
use crate::workspace::FsWatcher;

/// An editor saves in several steps, which this delay joins into one.
const DEBOUNCE: Duration = Duration::from_millis(40);
/// After a list is made, this many times as long passes before a change is announced.
const BACKOFF_FACTOR: u32 = 4;
/// Files after this many are listed without counts of lines.
const MAX_COUNTED_FILES: usize = 2_000;

pub struct ChangesRequest {
    pub client: ClientId,
    pub command: ChangesCommand,
    /// The `id` and the `seen` of the `Request` that waits to hear how the command went.
    pub receipt: Option<(u64, Option<EntryId>)>,
}

struct ChangesService {
    list: ChangeList,
    counts: Counts,
    running: Arc<Running>,
    followers: HashSet<ClientId>,
    /// Watches the files while any client follows them.
    watcher: Option<FsWatcher>,
    next_announcement: Instant,
    /// The decisions whose undo has been refused.
    skipped: Vec<ChangeDecision>,
    permissions: Arc<Permissions>,
    /// The open question about a commit. The view is served meanwhile, so the user can look first.
    asking: JoinSet<AnsweredCommit>,
}

struct AnsweredCommit {
    client: ClientId,
    message: String,
    /// The question, if the answer was yes.
    confirmed: Option<Question>,
}

pub async fn serve(
    user_dir: Arc<UserDir>,
    permissions: Arc<Permissions>,
    running: Arc<Running>,
    mut requests: UnboundedReceiver<ChangesRequest>,
) {
    let mut service = ChangesService {
        list: ChangeList::new(&user_dir, &permissions),
        counts: Counts::new(user_dir.clone()),
        running,
        followers: HashSet::new(),
        watcher: None,
        next_announcement: Instant::now(),
        skipped: Vec::new(),
        permissions,
        asking: JoinSet::new(),
    };
    let mut announcement_due = None;
    loop {
        let change = async {
            match (announcement_due, &service.watcher) {
                (Some(due), _) => tokio::time::sleep_until(due).await,
                (None, Some(watcher)) => watcher.changed().await,
                (None, None) => std::future::pending().await,
            }
        };
        tokio::select! {
            request = requests.recv() => {
                let Some(ChangesRequest { client, mut command, receipt }) = request else { return };
                if let Some((_, seen)) = receipt {
                    command = rebase(&mut service.list, command, seen).await;
                    // A request means the last decision, even after its undo was refused.
                    service.skipped.clear();
                }
                let (answer, refusal) = match service.handle_command(client, command).await {
                    Ok(answer) => (answer, None),
                    Err(why) if receipt.is_some() => (None, Some(why)),
                    Err(why) => (Some(Event::Info(why)), None),
                };
                for event in answer.into_iter().chain(receipt.map(|(id, _)| Event::Receipt { id, refusal })) {
                    user_dir.log().bus().send(client, &event);
                }
            }
            Some(Ok(AnsweredCommit { client, message, confirmed })) = service.asking.join_next() => {
                let event = match confirmed {
                    Some(_) => service.commit(client, message, confirmed).await,
                    None => Some(Event::CommitDraft { message, remark: "Nothing was committed.".into() }),
                };
                service.announce_change();
                event.inspect(|event| user_dir.log().bus().send(client, event));
            }
            () = change => match announcement_due.take() {
                Some(_) => {
                    service.watch_new_folders().await;
                    service.announce_change();
                }
                None => announcement_due = Some(service.next_announcement.max(Instant::now() + DEBOUNCE)),
            },
        }
    }
}

impl ChangesService {
    /// The error tells the user why nothing was done.
    async fn handle_command(
        &mut self,
        client: ClientId,
        command: ChangesCommand,
    ) -> Result<Option<Event>, String> {
        let list = &mut self.list;
        let outcome = match command {
            ChangesCommand::Follow(true) => {
                self.followers.insert(client);
                self.watcher
                    .get_or_insert_with(|| FsWatcher::new(list.user_dir().workspace().clone()));
                self.watch_new_folders().await;
                return Ok(None);
            }
            ChangesCommand::Follow(false) => {
                list.forget_fetched();
                self.followers.remove(&client);
                self.watcher.take_if(|_| self.followers.is_empty());
                return Ok(None);
            }
            ChangesCommand::List(scope) => {
                let began = Instant::now();
                let files = self.files(&scope, self.followers.contains(&client)).await;
                self.next_announcement = Instant::now() + began.elapsed() * BACKOFF_FACTOR;
                return Ok(Some(Event::Changes { scope, files }));
            }
            ChangesCommand::Show { shown, context } => {
                let diff = list.diff(&shown, context).await?.into();
                return Ok(Some(Event::Diff { shown, diff }));
            }
            ChangesCommand::Commit(None) => return draft::commit_message(list).await.map(Some),
            ChangesCommand::Commit(Some(message)) => Ok(self.commit(client, message, None).await),
            ChangesCommand::Keep { scope: Scope::PullRequest(_), .. }
            | ChangesCommand::Revert { scope: Scope::PullRequest(_), .. } => {
                Err("A pull request can only be read here. t goes back to your own changes.".into())
            }
            ChangesCommand::Keep { scope, shown, hunk } => {
                decisions::keep(list, &scope, &shown, hunk).await.map(|()| None)
            }
            ChangesCommand::Revert { scope, shown, hunk } => {
                decisions::revert(list, &scope, &shown, hunk).await.map(Some)
            }
            ChangesCommand::Undo => {
                decisions::undo(list.user_dir(), &mut self.skipped).await.map(Some)
            }
        };
        self.announce_change();
        outcome
    }

    /// `None` while the user is asked. A yes holds only for the verdict that the question named.
    async fn commit(
        &mut self,
        client: ClientId,
        message: String,
        confirmed: Option<Question>,
    ) -> Option<Event> {
        self.asking.abort_all();
        let question =
            commit::question(self.permissions.setup(), &self.list.user_dir().log().main());
        let outcome = if self.running.is_busy(&AgentId::main()) {
            Err("The agent is working. Wait, or interrupt it.".into())
        } else if let Some(question) = question.filter(|it| confirmed.as_ref() != Some(it))
            && commit::kept_since_head(&mut self.list).await.is_ok()
        {
            let prompts = self.permissions.prompts().clone();
            self.asking.spawn(async move {
                let answer = prompts.ask(&AgentId::main(), question.clone()).await;
                let confirmed = (answer == Some(Answer::Yes)).then_some(question);
                AnsweredCommit { client, message, confirmed }
            });
            return None;
        } else {
            commit::run(&mut self.list, self.running.main_jobs(), &message).await
        };
        Some(outcome.map_or_else(
            |remark| Event::CommitDraft { message, remark },
            |()| Event::Info("Committed.".into()),
        ))
    }

    /// Counting lines takes a diff of each file, which a tab's label can do without.
    async fn files(
        &mut self,
        scope: &Scope,
        with_counts: bool,
    ) -> Result<Vec<ChangedFile>, String> {
        let items = self.list.items(scope).await?;
        if with_counts {
            self.counts
                .ask_for(items.iter().take(MAX_COUNTED_FILES).map(Item::shown).collect())
                .await;
        }
        let file = |item: Item| {
            let shown = item.shown();
            let uncounted = || FileDiff::without_hunks(&shown.path, kind(&shown)).stat;
            let mut stat = self.counts.of(&shown).unwrap_or_else(uncounted);
            stat.from = item.origin.as_ref().map(|origin| origin.path.clone());
            let kept = match item.kept {
                _ if item.is_kept() => Kept::All,
                Some(_) => Kept::Part,
                None => Kept::Nothing,
            };
            ChangedFile { stat, shown, kept }
        };
        Ok(items.into_iter().map(file).collect())
    }

    fn announce_change(&self) {
        self.list.user_dir().log().bus().broadcast(&Event::FilesChanged);
    }

    async fn watch_new_folders(&mut self) {
        if let Some(mut watcher) = self.watcher.take() {
            let widened = blocking(move || {
                watcher.watch_new_folders();
                watcher
            });
            self.watcher = Some(widened.await);
        }
    }
}
