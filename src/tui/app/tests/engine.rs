//! A fake engine, which plays the sample journals and plans with awkward text in every
//! field, and answers the workbench's queries, so that each view has something to show.

use std::collections::VecDeque;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::plan::{Plan, TaskState};
use crate::protocol::*;

pub const TEXTS: [&str; 10] = [
    "",
    "漢字 👨‍👩‍👧 e\u{301}",
    "\u{301}\u{200d}❤\u{fe0f}🇩🇪ｗﾞ",
    "\x1b[2J\u{202e}\t\r",
    "\x1b]0;a\x07\u{9b}1m\0\u{2066}\n漢",
    "```rust\nfn a() {\n",
    "|a|b|\n|-|-|\n|1|",
    "> - 1. x\n\n",
    "@/",
    "a_word_that_is_longer_than_a_narrow_terminal_is_wide/漢字漢字漢字漢字漢字漢字漢字漢字漢字",
];
const JOURNALS: [&str; 5] = [
    include_str!("../../../../tests/fixtures/journal-v1.jsonl"),
    include_str!("../../../../tests/fixtures/journal-v1-night.jsonl"),
    include_str!("../../../../tests/fixtures/journal-v1-tasks.jsonl"),
    include_str!("../../../../tests/fixtures/journal-v1-tree.jsonl"),
    include_str!("../../../../tests/fixtures/journal-v1-extended.jsonl"),
];
const PLANS: [&str; 4] = [
    include_str!("../../../../tests/fixtures/plans/web-feature.json"),
    include_str!("../../../../tests/fixtures/plans/chinese.json"),
    include_str!("../../../../tests/fixtures/plans/retry-loop.json"),
    include_str!("../../../../tests/fixtures/plans/one-line-fix.json"),
];
/// The fields whose text comes from a user, a model or a file.
const FREE_TEXT: &str = "after agent answer approach attempt changed checks command from goal hint \
                         id label message model name options output path question reason reasoning \
                         sketch summary task text title to why";

pub struct FakeEngine {
    rng: Rng,
    /// Appended to all free text in the journal and the plan alike, so that names still match.
    suffix: &'static str,
    future: VecDeque<Entry>,
    past_entries: Vec<Entry>,
    plan: Plan,
    agents: Vec<AgentId>,
    asked: u64,
}

fn add_suffix(value: &mut Value, is_free: bool, suffix: &str) {
    match value {
        Value::String(text) if is_free && !["main", "bash", "edit"].contains(&&**text) => {
            text.push_str(suffix)
        }
        Value::Array(items) => items.iter_mut().for_each(|it| add_suffix(it, is_free, suffix)),
        Value::Object(fields) => {
            for (name, field) in fields {
                add_suffix(field, FREE_TEXT.split(' ').any(|free| free == name), suffix);
            }
        }
        _ => {}
    }
}

fn with_suffix(json: &str, suffix: &str) -> Value {
    let mut value = serde_json::from_str(json).unwrap();
    add_suffix(&mut value, false, suffix);
    value
}

fn entries(journal: &str, suffix: &str) -> VecDeque<Entry> {
    let entry = |line| serde_json::from_value(with_suffix(line, suffix)).unwrap();
    journal.lines().skip(1).map(entry).collect()
}

impl FakeEngine {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let suffix = rng.choice(TEXTS).unwrap();
        let plan = Plan::from_json(with_suffix(rng.choice(PLANS).unwrap(), suffix)).unwrap().0;
        let future = entries(JOURNALS[seed as usize % JOURNALS.len()], suffix);
        Self { rng, suffix, future, past_entries: Vec::new(), plan, agents: Vec::new(), asked: 0 }
    }

    /// Resumes a session, with the last few entries of its journal yet to happen.
    pub fn opening(&mut self) -> Vec<Event> {
        let info = SessionInfo {
            workspace: format!("/shop{}", self.suffix).into(),
            branch: Some(self.text()),
            model: self.text(),
            context: self.rng.choice([0, 1, 20_000]),
            question_timeout: Some(std::time::Duration::from_secs(600)),
            warnings: vec![self.text()],
            commands: vec![SlashCommand {
                name: self.text(),
                description: self.text(),
                usage: self.text(),
                needs_arguments: false,
            }],
            ..SessionInfo::default()
        };
        let past = self.future.len() - self.rng.usize(..6);
        let past: Vec<_> = (0..past).map(|_| self.next_entry()).collect();
        [vec![Event::Opened(info)], past, vec![Event::CaughtUp]].concat()
    }

    /// Events that no command has asked for.
    pub fn random_events(&mut self) -> Vec<Event> {
        let (agent, text) = (self.agent(), self.text());
        let event = match self.rng.u8(..21) {
            0..3 => self.next_entry(),
            3..7 => Event::Live { agent, delta: self.delta() },
            7..12 => {
                let kind = self.rng.u64(..);
                self.question(agent, kind)
            }
            12 => Event::Answered(QuestionId(self.asked)),
            13 => return self.proposal(),
            14 => return self.start_tasks(),
            15 => {
                use TaskState::*;
                let state =
                    self.rng.choice([Queued, Running, Accepted, Failed, Paused, Skipped]).unwrap();
                self.recorded(agent, Record::task(text, state))
            }
            16 => self.recorded(AgentId::main(), Record::queued(text)),
            17 => {
                let retrying = Activity::Retrying { reason: text.clone(), at: Timestamp::MAX };
                let all = [Activity::Idle, Activity::Thinking, Activity::Waiting(text), retrying];
                Event::Activity { agent, activity: self.rng.choice(all).unwrap() }
            }
            18 => Event::Rewound(
                self.past_entries[..self.rng.usize(..=self.past_entries.len())].to_vec(),
            ),
            19 => return self.verdict(),
            _ => {
                let failed = Event::Failed(Problem::state(&text, &text));
                self.rng.choice([failed, Event::Info(text.clone()), Event::Servers(text)]).unwrap()
            }
        };
        vec![event]
    }

    pub fn reply_to(&mut self, command: Command) -> Vec<Event> {
        let text = self.text();
        let event = match command {
            Command::Changes(ChangesCommand::Show { shown, .. }) => {
                Event::Diff { diff: self.diff(&shown.path).into(), shown }
            }
            Command::Changes(ChangesCommand::List(scope)) => self.changes(scope),
            Command::Changes(ChangesCommand::Follow(_)) => return Vec::new(),
            Command::Changes(_) => Event::FilesChanged,
            Command::Timeline(TimelineCommand::List) => self.timeline(),
            Command::Timeline(TimelineCommand::Show(request)) => {
                let diffs: Vec<_> = (0..self.rng.u8(..3)).map(|_| self.diff(&text)).collect();
                let files = diffs.len() + self.rng.usize(..2);
                Event::Preview { request, preview: Preview { diffs, files, remarks: vec![text] } }
            }
            Command::Answer {
                id,
                answer: Answer::Plan { decision: PlanDecision::Approve { .. }, .. },
            } => {
                let answer = PlanAnswer { approved: true, ..PlanAnswer::default() };
                let approval = self.recorded(AgentId::main(), Record::PlanAnswered(answer));
                return [vec![Event::Answered(id), approval], self.start_tasks()].concat();
            }
            Command::ReviewPlan { .. } => return self.proposal(),
            Command::ShowProgress { .. } => Event::Progress(Some(vec![text])),
            Command::ShowFile { path } => {
                Event::File { path, content: Ok(format!("{text}\n").repeat(30)) }
            }
            Command::FindFiles { query } => Event::Files { query, paths: self.texts() },
            Command::ListSessions => {
                let session = |title: String| SessionSummary {
                    id: "earlier".into(),
                    workspace: title.clone().into(),
                    branch: Some(title.clone()),
                    worktree: Some(crate::protocol::WorktreeState::Unmerged),
                    title,
                    ..SessionSummary::default()
                };
                Event::Sessions(self.texts().into_iter().map(session).collect())
            }
            Command::ListModels => {
                let offer = |name| ModelInfo { name, context: Some(9), prices: None };
                Event::Models {
                    offers: self.texts().into_iter().map(offer).collect(),
                    problem: None,
                }
            }
            Command::SetAway(on) => {
                let turn = self.recorded(AgentId::main(), Record::Away { on, by: DecidedBy::User });
                let (question, answer) = (text, self.text());
                let decision = Record::Decision { question, answer, by: DecidedBy::Default };
                return vec![turn, self.recorded(AgentId::main(), decision)];
            }
            Command::Prompt { agent, text, .. } => {
                let prompt = serde_json::from_value(json!({"type": "prompt", "text": text}));
                self.recorded(agent, prompt.unwrap())
            }
            _ => return Vec::new(),
        };
        vec![event]
    }

    /// Ends the turn with a blocked task, changed tests and an untested function.
    fn verdict(&mut self) -> Vec<Event> {
        let (agent, text) = (self.agent(), self.text());
        let test = json!({"path": text, "name": text, "old": self.texts(), "new": self.texts()});
        let check = json!({"command": text, "passed": 3, "failed_before": true});
        let proof = json!({"checks": [check], "changed_tests": [test]});
        let report = json!({"reason": text, "summary": text});
        let task = json!({"type": "task", "task": text, "state": "blocked", "report": report});
        let end = json!({"type": "turn_end", "status": "blocked", "reason": text, "proof": proof});
        let function = json!({"path": text, "symbol": text, "line": 1, "evidence": "untested"});
        let proved = json!({"functions": [function], "versions": {}, "runs": 1});
        vec![
            self.recorded(agent, serde_json::from_value(task).unwrap()),
            self.recorded(AgentId::main(), serde_json::from_value(end).unwrap()),
            Event::Activity { agent: AgentId::main(), activity: Activity::Idle },
            Event::Proved(serde_json::from_value(proved).unwrap()),
        ]
    }

    /// Streams part of a plan, and usually then proposes it.
    pub fn proposal(&mut self) -> Vec<Event> {
        let whole = self.plan.to_json_text();
        let arguments = crate::text::head(&whole, self.rng.usize(..whole.len())).to_owned();
        let delta = Delta::Call { index: 0, name: "propose_plan".into(), arguments };
        let mut events = vec![Event::Live { agent: AgentId::main(), delta }];
        if self.rng.u8(..8) > 0 {
            let (plan, warnings) = (self.plan.clone(), vec![self.text()]);
            let record = Record::Plan {
                plan,
                warnings,
                warned_paths: Vec::new(),
                own_checks: Vec::new(),
                estimate: None,
            };
            events.push(self.recorded(AgentId::main(), record));
            events.push(self.ask(AgentId::main(), Question::Plan));
        }
        events
    }

    /// Starts the plan's tasks, or sixteen like them. The first task asks a question.
    pub fn start_tasks(&mut self) -> Vec<Event> {
        let count = if self.rng.bool() { self.plan.tasks.len() } else { 16 };
        let (mut members, mut starts) = (Vec::new(), Vec::new());
        self.agents.clear();
        for task in self.plan.tasks.clone().into_iter().cycle().take(count) {
            let agent = AgentId::new(&task.id, |name| self.agents.contains(name));
            let start = Record::task(task.id.clone(), TaskState::Running);
            starts.push(self.recorded(agent.clone(), start));
            starts.push(Event::Live { agent: agent.clone(), delta: self.delta() });
            self.agents.push(agent.clone());
            members.push(SubagentSpec { agent, role: Role::Task, task, ..SubagentSpec::default() });
        }
        let (first, kind) = (self.agents[0].clone(), self.rng.u64(..));
        starts.push(self.question(first, kind));
        [vec![self.recorded(AgentId::main(), Record::Subagents { members })], starts].concat()
    }

    /// Nine consecutive values of `kind` give one question of each kind.
    pub fn question(&mut self, agent: AgentId, kind: u64) -> Event {
        let text = format!("{}\n", self.text()).repeat(self.rng.choice([1, 1, 40]).unwrap());
        let (a, b, some) = (text.clone(), self.text(), Some(self.text()));
        let question = match kind % 9 {
            0 => Question::Edit { diffs: vec![self.diff(&b)], draft: some },
            1 => Question::Overrule { diffs: vec![self.diff(&b), self.diff("a.py")] },
            2 => Question::Command { command: a, sandboxed: false, reason: some, concern: Some(b) },
            3 => Question::Host { host: a, name: some, command: b, waiting: true },
            4 => Question::Grant { path: a, writable: true, command: b },
            5 => Question::Tool { name: b, arguments: a, concern: some },
            6 => Question::Trust { files: vec![(b, a)], planted: self.texts(), notes: Vec::new() },
            7 if self.rng.bool() => Question::Server {
                server: b,
                words: a,
                options: self.texts(),
                marked: None,
                is_typed: false,
                address: some,
            },
            7 => Question::Choice { question: a, options: self.texts(), recommended: Some(1) },
            _ => Question::Check { command: a },
        };
        self.ask(agent, question)
    }

    pub fn agent(&mut self) -> AgentId {
        let sub_agent = self.rng.choice(&self.agents).filter(|_| self.rng.bool());
        sub_agent.cloned().unwrap_or_else(AgentId::main)
    }

    pub fn text(&mut self) -> String {
        (0..self.rng.u8(1..4)).filter_map(|_| self.rng.choice(TEXTS)).collect()
    }

    pub fn texts(&mut self) -> Vec<String> {
        (0..self.rng.u8(2..12)).map(|_| self.text()).collect()
    }

    fn ask(&mut self, agent: AgentId, question: Question) -> Event {
        self.asked += 1;
        let times_out_from = self.rng.choice([None, None, Some(Timestamp::UNIX_EPOCH)]).flatten();
        Event::Asked(PendingQuestion {
            id: QuestionId(self.asked),
            agent,
            question,
            times_out_from,
        })
    }

    /// Once the journal is used up, its entries come again in any order.
    fn next_entry(&mut self) -> Event {
        self.past_entries.extend(self.future.front().cloned());
        let entry =
            self.future.pop_front().or_else(|| self.rng.choice(&self.past_entries).cloned());
        Event::Recorded(entry.unwrap())
    }

    pub fn recorded(&mut self, agent: AgentId, record: Record) -> Event {
        let (id, at) = (EntryId(self.rng.u64(..20)), Timestamp::UNIX_EPOCH);
        Event::Recorded(Entry { id, parent: None, agent, at, record })
    }

    fn delta(&mut self) -> Delta {
        let text = self.text();
        match self.rng.u8(..8) {
            0 | 1 => Delta::Text(text),
            2 | 3 => Delta::Reasoning(text),
            4 => {
                let arguments = json!({"path": text, "content": text}).to_string();
                Delta::Call { index: self.rng.usize(..3), name: text, arguments }
            }
            5 => Delta::Started { command: text, check: self.rng.bool() },
            6 => Delta::Output(text),
            _ => Delta::Discard,
        }
    }

    fn diff(&mut self, path: &str) -> FileDiff {
        let old: Vec<_> = (0..30).map(|n| format!("def f{n}(): return '{n}'\n")).collect();
        let mut new = old.clone();
        for _ in 0..self.rng.u8(..5) {
            let (at, other) = (self.rng.usize(..new.len()), self.rng.usize(..new.len()));
            match self.rng.u8(..4) {
                0 => new.swap(at, other),
                1 => new[at] = new[at].replace(": ", ":   "),
                _ => new[at] = format!("def f{at}(): return '{}'\n", self.text()),
            }
        }
        let [old, new] = [old, new].map(|lines| (self.rng.u8(..8) > 0).then(|| lines.concat()));
        crate::diff::compare(
            path,
            old.as_deref().map(str::as_bytes),
            new.as_deref().map(str::as_bytes),
        )
    }

    fn changes(&mut self, scope: Scope) -> Event {
        let paths = ["Cargo.lock".to_owned(), format!("a{}.py", self.suffix), self.text()];
        let file = |path: String| {
            let stat = crate::diff::compare(&path, None, Some(b"\n")).stat;
            let new = Some(Node { mode: 0, id: ObjectId(String::new()) });
            let kept = self.rng.choice([Kept::Nothing, Kept::Part, Kept::All]).unwrap();
            ChangedFile { stat, shown: TreeChange { path, old: None, new }, kept }
        };
        let mut files = Vec::from(paths.map(file));
        files.drain(..self.rng.choice([0, 1, 1, 1, 2, 3]).unwrap());
        Event::Changes {
            scope,
            files: if self.rng.u8(..12) > 0 { Ok(files) } else { Err(self.text()) },
        }
    }

    fn timeline(&mut self) -> Event {
        let sample = JOURNALS[3].lines().find(|line| line.contains(r#""type":"trial""#)).unwrap();
        let attempt: AttemptResult =
            serde_json::from_value(with_suffix(sample, self.suffix)).unwrap();
        let count = self.rng.u64(1..20);
        let point = |id: u64| {
            let fault = self.rng.bool().then(|| self.text());
            let kinds = [
                RestorePointKind::Prompt,
                RestorePointKind::Step,
                RestorePointKind::Decision,
                RestorePointKind::Verdict(Status::Verified, Some(0.5)),
                RestorePointKind::Attempt(AttemptResult { fault, ..attempt.clone() }.into()),
            ];
            RestorePoint {
                id: EntryId(id),
                parent: id.checked_sub(self.rng.u64(1..4)).map(EntryId),
                kind: self.rng.choice(kinds).unwrap(),
                label: self.text(),
                span: Some((EntryId(id).previous().into(), EntryId(id).into())),
                is_live: self.rng.bool(),
            }
        };
        Event::Timeline {
            restore_points: (0..count).map(point).collect(),
            here: Some(EntryId(count - 1)),
        }
    }
}
