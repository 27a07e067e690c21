//! What each key does to a plan.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::code::Code;
use super::{Page, PlanView, Purpose};
use crate::diagram::Point;
use crate::plan::sheet::{Layer, Sheet, Standing};
use crate::plan::{Dial, Item, Plan};
use crate::protocol::{AgentId, Answer, Command, Ruling};
use crate::tui::input::editor::Editor;
use crate::tui::input::keyboard::typed;
use crate::tui::views::{Hints, Reaction};

const SELECT_A_TASK: &str = "Select a task or one of its files first; 4 lists them.";

pub const KEYS: [(&str, &str); 15] = [
    ("y", "Approve"),
    ("f", "Approve, and start the work in a fresh context"),
    ("n", "Reject, with a reason or none"),
    ("c", "Comment on what is selected"),
    ("space", "Take the decision's next option"),
    ("x", "Drop the selected task, or bring it back"),
    ("d", "Turn the selected task's own dial"),
    ("e", "Edit the plan in $EDITOR"),
    ("1-4", "Open a layer in full"),
    ("5", "All warnings, decisions, comments and commands"),
    ("arrows, j, k", "Select"),
    ("shift+arrows", "Pan; so do PgUp, PgDn, Home, End and the wheel"),
    ("enter", "Show the selected file's present code"),
    ("s", "Save as Markdown or JSON"),
    ("r", "Take up a plan that was rejected, or never answered"),
];

impl PlanView {
    /// Whether this key waits to see if it is the first letter of a word.
    pub fn holds(&self, letter: char) -> bool {
        self.field.is_none() && "yfes".contains(letter)
    }

    /// With `is_asked`, the plan waits for an answer.
    pub fn key(&mut self, key: KeyEvent, is_asked: bool) -> Reaction {
        if self.field.is_some() {
            return self.field_key(key);
        }
        // A reader who is early with a key is not starting a message.
        if self.draft.is_some() {
            return if typed(key).is_some_and(|c| "12345 ".contains(c)) {
                Reaction::Taken
            } else {
                Reaction::Ignored
            };
        }
        let Some(sheet) = &self.sheet else { return Reaction::Ignored };
        let is_open_to_review = !is_asked && !matches!(sheet.standing, Standing::Approved(_));
        match (typed(key), key.code) {
            (Some(letter @ ('y' | 'f')), _) if is_asked => return self.approve(letter == 'f'),
            (Some('n'), _) if is_asked => self.ask_for(Purpose::Reason, ""),
            (Some('c'), _) if is_asked => self.comment(),
            (Some('e'), _) if is_asked => return Reaction::Edit(self.text_to_edit()),
            (Some('x'), _) if is_asked => return self.toggle_task(),
            (Some('d'), _) if is_asked && (sheet.is_routed() || self.selected_task().is_some()) => {
                return self.turn_dial();
            }
            (Some(' '), _) if is_asked => self.choose(),
            (Some('s'), _) => self.ask_for(Purpose::FileName, "plan.md"),
            (Some('r'), _) if is_open_to_review => {
                let plan = sheet.plan.clone().into();
                let (agent, remarks) = (AgentId::main(), Vec::new());
                let review = Command::ReviewPlan { agent, plan, remarks, prompt: None };
                return Reaction::Hold('r', Reaction::Send(review).into());
            }
            (Some(digit @ '1'..='5'), _) => {
                let page = Layer::ALL
                    .get(digit as usize - '1' as usize)
                    .map_or(Page::Details, |layer| Page::Layer(*layer));
                self.turn_to(if self.page == page && self.code.is_none() {
                    Page::Overview
                } else {
                    page
                });
            }
            (_, KeyCode::Esc | KeyCode::Enter) if self.code.is_some() => self.code = None,
            (_, KeyCode::Esc) if self.page != Page::Overview => self.turn_to(Page::Overview),
            (_, KeyCode::Enter) if key.modifiers == KeyModifiers::NONE => return self.open(),
            _ if self.move_by(key) => {}
            _ => return Reaction::Ignored,
        }
        Reaction::Taken
    }

    pub fn hints(&self, is_asked: bool) -> Hints {
        let Some(sheet) = self.sheet.as_ref().filter(|_| self.draft.is_none()) else {
            return Hints::new();
        };
        let on_file = matches!(self.selected, Some(Item::File { .. })) && self.code.is_none();
        let on_task = on_file || matches!(self.selected, Some(Item::Task(_)));
        let (is_open, has_comments) = (
            self.page != Page::Overview || self.code.is_some(),
            !sheet.amendments.comments.is_empty(),
        );
        let hints = [
            (is_asked, ("y", "approve")),
            (is_asked, ("n", if has_comments { "send back" } else { "reject" })),
            (is_asked, ("c", "comment")),
            (!is_asked && !matches!(sheet.standing, Standing::Approved(_)), ("r", "review")),
            (is_open, ("esc", "back")),
            (!is_open, ("1-4", "open")),
            (
                is_asked && !on_task && !is_open && !sheet.plan.decisions.is_empty(),
                ("space", "choose"),
            ),
            (on_file, ("enter", "code")),
            (is_asked && on_task, ("x", "drop task")),
            (is_asked && on_task && sheet.is_routed(), ("d", "dial")),
            (is_open || self.selected.is_none(), ("↑↓←→", "move")),
            (is_asked, ("e", "edit")),
            (true, ("?", "keys")),
            (is_asked, ("f", "fresh start")),
            (true, ("s", "save")),
        ];
        hints.into_iter().filter_map(|(works, hint)| works.then_some(hint)).collect()
    }

    /// What came back from the user's editor.
    pub fn take_edit(&mut self, text: String) -> Reaction {
        let outcome = Plan::from_text(&text).and_then(|(plan, unknown)| match unknown[..] {
            [] => Ok(plan),
            _ => Err(Plan::tell(&unknown)),
        });
        self.mistake = outcome.as_ref().err().map(|why| (text, why.clone()));
        match outcome {
            Err(_) => Reaction::Taken,
            Ok(plan) if Some(&plan) == self.amended().as_ref() => {
                Reaction::Tell("Nothing changed, so it still waits for you.".into())
            }
            Ok(plan) => {
                self.expects_edit = true;
                self.rule(Ruling::Edit(plan.into()))
            }
        }
    }

    fn amended(&self) -> Option<Plan> {
        self.sheet.as_ref().map(|sheet| sheet.amendments.apply(&sheet.plan))
    }

    fn text_to_edit(&self) -> String {
        let unfinished = self.mistake.as_ref().map(|(text, _)| text.clone());
        unfinished.or_else(|| Some(self.amended()?.to_json_text())).unwrap_or_default()
    }

    fn rule(&self, ruling: Ruling) -> Reaction {
        let amendments =
            self.sheet.as_ref().map(|sheet| sheet.amendments.clone()).unwrap_or_default();
        Reaction::Answer(Answer::Plan { ruling, amendments })
    }

    fn approve(&mut self, fresh: bool) -> Reaction {
        match self.page {
            _ if self.terms_seen => return self.rule(Ruling::Approve { fresh }),
            Page::Details if self.code.is_none() => self.origin = Point::new(0, self.rows_seen),
            Page::Details | Page::Overview | Page::Layer(_) => {
                self.turn_to(Page::Details);
                self.follows = false;
            }
        }
        Reaction::Tell(
            "Not all of its decisions and commands were in sight. Read on with y.".into(),
        )
    }

    fn ask_for(&mut self, purpose: Purpose, initial: &str) {
        self.field = Some((purpose, Editor::holding(initial.to_owned())));
    }

    fn comment(&mut self) {
        let item = self.selected.clone().unwrap_or(Item::Goal);
        let mut comments = self.sheet.iter().flat_map(|sheet| &sheet.amendments.comments);
        let earlier = comments.find(|(on, _)| *on == item).map(|(_, words)| words.clone());
        self.ask_for(Purpose::Comment(item), &earlier.unwrap_or_default());
    }

    fn field_key(&mut self, key: KeyEvent) -> Reaction {
        let Some((purpose, mut editor)) = self.field.take() else { return Reaction::Ignored };
        let words = editor.text().trim().to_owned();
        match (key.code, purpose) {
            (KeyCode::Esc, _) => {}
            (KeyCode::Enter, Purpose::Reason) => {
                return self.rule(Ruling::Reject { reason: words });
            }
            (KeyCode::Enter, Purpose::FileName) if !words.is_empty() => {
                return Reaction::Send(Command::SavePlan {
                    plan: self.amended().unwrap_or_default().into(),
                    path: words,
                });
            }
            (KeyCode::Enter | KeyCode::Tab, Purpose::Comment(item)) => {
                let sends = key.code == KeyCode::Enter && !words.is_empty();
                self.amend(|sheet| {
                    sheet.amendments.comments.retain(|(on, _)| *on != item);
                    sheet.amendments.comments.extend((!words.is_empty()).then_some((item, words)));
                });
                if sends {
                    return self.rule(Ruling::Reject { reason: String::new() });
                }
            }
            (_, purpose) => {
                let is_taken = editor.key(key) || matches!(key.code, KeyCode::Enter | KeyCode::Tab);
                self.field = Some((purpose, editor));
                return if is_taken { Reaction::Taken } else { Reaction::Ignored };
            }
        }
        Reaction::Taken
    }

    fn amend(&mut self, change: impl FnOnce(&mut Sheet)) {
        if let Some(sheet) = &mut self.sheet {
            change(sheet);
        }
        self.drawn = None;
    }

    /// Away from the decisions, the key only goes to them.
    fn choose(&mut self) {
        let decisions = self.amended().unwrap_or_default().decisions;
        let item = |question: &String| Some(Item::Decision(question.clone()));
        match decisions.iter().find(|decision| item(&decision.question) == self.selected) {
            Some(decision) => {
                let next = decision
                    .options
                    .iter()
                    .cycle()
                    .skip(decision.recommended)
                    .take(decision.options.len())
                    .find(|option| *option != decision.chosen());
                self.amend(|sheet| {
                    sheet
                        .amendments
                        .choices
                        .extend(next.map(|option| (decision.question.clone(), option.clone())))
                });
            }
            None if decisions.is_empty() => {}
            None => self.selected = item(&decisions[0].question),
        }
        if let (Page::Layer(_), Some(Item::Decision(_))) = (self.page, &self.selected) {
            self.turn_to(Page::Overview);
        }
    }

    fn selected_task(&self) -> Option<&String> {
        if let Item::Task(id) | Item::File { task: id, .. } = self.selected.as_ref()? {
            Some(id)
        } else {
            None
        }
    }

    fn turn_dial(&mut self) -> Reaction {
        let tasks = self.amended().unwrap_or_default().tasks;
        let Some(task) = tasks.into_iter().find(|task| Some(&task.id) == self.selected_task())
        else {
            return Reaction::Tell(SELECT_A_TASK.into());
        };
        if !self.sheet.as_ref().is_some_and(Sheet::is_routed) {
            return Reaction::Tell(
                "There is one model. List more under `models` in [routing].".into(),
            );
        }
        let dial = Dial::ALL.get(task.dial.map_or(0, |dial| dial as usize + 1)).copied();
        self.amend(|sheet| _ = sheet.amendments.dials.insert(task.id.clone(), dial));
        self.estimate_due = true;
        Reaction::Tell(format!(
            "The dial of {} is {}.",
            task.id,
            dial.map_or("the session's".into(), |it| format!("at {it}"))
        ))
    }

    fn toggle_task(&mut self) -> Reaction {
        let (Some(id), Some(sheet)) = (&self.selected_task().cloned(), &mut self.sheet) else {
            return Reaction::Tell(SELECT_A_TASK.into());
        };
        let amendments = &mut sheet.amendments;
        if amendments.all_dropped(&sheet.plan).contains(id) {
            amendments.dropped.remove(id);
            self.terms_seen = false;
        } else {
            amendments.dropped.insert(id.clone());
        }
        (self.drawn, self.estimate_due) = (None, true);
        let dropped = Vec::from_iter(amendments.all_dropped(&sheet.plan));
        Reaction::Tell(match dropped[..] {
            [] => "No task is dropped.".to_owned(),
            [_] => format!("Dropped: {}. x brings it back.", dropped[0]),
            _ => {
                format!("Dropped, with what depends on it: {}.", crate::text::some_of(&dropped, 4))
            }
        })
    }

    fn open(&mut self) -> Reaction {
        let page = match &self.selected {
            None => return Reaction::Taken,
            Some(Item::File { path, .. }) => {
                self.code = Some(Code::new(path));
                return Reaction::Send(Command::ShowFile { path: path.clone() });
            }
            Some(Item::Entity(_) | Item::Field { .. }) => Page::Layer(Layer::Data),
            Some(Item::Screen(_)) => Page::Layer(Layer::Ui),
            Some(Item::Step(_)) => Page::Layer(Layer::Flow),
            Some(Item::Task(_)) => Page::Layer(Layer::Files),
            Some(Item::Goal | Item::Decision(_) | Item::Check(_)) => Page::Details,
        };
        self.turn_to(page);
        Reaction::Taken
    }
}
