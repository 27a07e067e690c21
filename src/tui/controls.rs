//! Decides who gets a key: an overlay, then a question that has the keys, then the table of
//! actions, then the view. Whatever is left is typing, and typing always reaches the composer.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::actions::Action;
use super::app::{App, Effect, Held, Overlay, Pick, SECOND_THOUGHTS, Subject, View};
use super::input::dropped;
use super::input::editor::Editor;
use super::input::keyboard::{Input, typed};
use super::keymap;
use super::selection::Selection;
use super::views::Reaction;
use super::views::question::Response;
use crate::protocol::{Answer, AskId, Command, Ruling, Target, Upload};

const WHEEL_ROWS: isize = 3;
const LONGEST_VIM_COMMAND: usize = 4;

impl App {
    pub fn on_input(&mut self, input: Input) {
        // Over a slow link, a short command of Vim's arrives as a paste would.
        if let Input::Paste(keys) = &input
            && self.composer.is_in_normal_mode()
            && keys.len() <= LONGEST_VIM_COMMAND
            && keys.chars().all(|c| c.is_ascii_graphic())
        {
            return keys
                .chars()
                .for_each(|key| self.on_input(Input::Key(KeyCode::Char(key).into())));
        } else if !matches!(input, Input::Resize) {
            self.show_presence();
        }
        if matches!(input, Input::Key(_) | Input::Paste(_)) {
            (self.selection, self.toast, self.last_typed) = (None, None, Some(Instant::now()));
            self.settle_held_reaction(&input);
            if self.settle_held_key(&input) {
                return;
            }
        }
        match input {
            Input::Key(key) => {
                let cancels = keymap::for_key(key) == Some(Action::Cancel) || is_end_of_input(key);
                if std::mem::take(&mut self.quit_armed) && cancels {
                    self.quit();
                } else if !self.overlay_key(key)
                    && !self.hold_key(key)
                    && !self.plan_key(key)
                    && !self.changes_key(key)
                    && !self.agents_key(key)
                    && !self.timeline_key(key)
                    && !self.away_key(key)
                    && !self.question_key(key)
                {
                    self.plain_key(key);
                }
            }
            Input::Paste(text) => self.paste(&text),
            Input::Mouse(mouse) => self.on_mouse(mouse),
            Input::Resize | Input::Background { .. } => self.selection = None,
        }
        self.return_prompt();
    }

    /// "actually…" starts with the key that allows the most, so such a key does not act at once.
    fn hold_key(&mut self, key: KeyEvent) -> bool {
        let card = self.session.cards.front_mut().filter(|card| card.focused);
        let Some((card, letter)) = card.zip(typed(key)) else { return false };
        let answers =
            if card.is_plan() { self.session.plan.holds(letter) } else { card.answers_to(letter) };
        card.held = answers.then(|| (letter, Instant::now() + SECOND_THOUGHTS));
        card.held.is_some()
    }

    /// The next input shows what a held key was. Returns whether that has used the input up.
    fn settle_held_key(&mut self, input: &Input) -> bool {
        let Some(card) = self.focused_card() else { return false };
        let Some((letter, _)) = card.held else { return false };
        let key = if let Input::Key(key) = input { Some(*key) } else { None };
        match (key.and_then(keymap::for_key), key.and_then(typed)) {
            (_, Some(again)) if again == letter => {}
            (Some(Action::Send), _) => self.release_held_key(),
            (Some(Action::Interrupt | Action::Cancel), _) => {
                card.held = None;
                return false;
            }
            (Some(_), _) => {
                self.release_held_key();
                return false;
            }
            (None, _) => {
                self.return_to_composer();
                self.composer.insert(letter.encode_utf8(&mut [0; 4]));
                return false;
            }
        }
        true
    }

    /// The same for a key that would revert a change, stop an agent or the like.
    fn settle_held_reaction(&mut self, input: &Input) {
        match (self.session.held.as_ref().map(|held| held.letter), input) {
            (None, _) => {}
            (Some(held), Input::Key(key)) if confirms(held, *key) => self.release_held_key(),
            (Some(letter), _) => {
                self.session.held = None;
                if !matches!(input, Input::Key(key) if typed(*key).is_none()) {
                    self.return_to_composer();
                    self.composer.insert(letter.encode_utf8(&mut [0; 4]));
                }
            }
        }
    }

    pub fn release_held_key(&mut self) {
        if let Some(held) = self.session.held.take() {
            self.session.changes.pass(&held.reaction);
            self.react(held.reaction);
        }
        if let Some((letter, _)) = self.session.cards.front_mut().and_then(|card| card.held.take())
        {
            let key = KeyCode::Char(letter).into();
            let _ = self.plan_key(key) || self.question_key(key);
        }
    }

    pub fn answer(&mut self, id: AskId, answer: Answer) {
        if self.connection.outage.is_some() {
            return self.tell("There is no connection, so the question still waits.");
        }
        self.session.cards.retain(|card| card.ask.id != id);
        if self.session.view != View::Agents {
            self.session.view = View::Session;
        } else if !self.session.cards.is_empty() {
            self.session.agents.let_go();
        }
        self.session.transcript.follow();
        self.send(Command::Answer { id, answer });
    }

    fn overlay_key(&mut self, key: KeyEvent) -> bool {
        let action = keymap::for_key(key);
        let Some(overlay) = self
            .overlay
            .as_mut()
            .filter(|_| !matches!(action, Some(Action::Suspend | Action::Detach)))
        else {
            return false;
        };
        match (overlay, action) {
            (_, Some(Action::Interrupt | Action::Cancel)) => self.overlay = None,
            (Overlay::Picker(picker), Some(Action::Send)) => {
                let pick = picker.menu.chosen().cloned();
                self.overlay = None;
                match pick {
                    Some(Pick::Action(action)) => self.perform(action),
                    Some(Pick::Session(id)) => self.leave_for(Target::Earlier(id)),
                    Some(Pick::Model(name)) => self.send(Command::SetModel { name }),
                    Some(Pick::Dial(dial)) => self.send(Command::SetDial(dial)),
                    Some(Pick::Theme(name)) => self.cause(Effect::SetTheme(Some(name))),
                    Some(Pick::Draft(start)) => self.compose(start),
                    Some(Pick::Nothing) | None => {}
                }
            }
            (Overlay::Picker(picker), _) => picker.key(key),
            (Overlay::Search { .. }, Some(Action::Send | Action::Search)) => {
                self.search(true, false)
            }
            (Overlay::Search { query, .. }, _) => match key.code {
                KeyCode::Up | KeyCode::Down => self.search(key.code == KeyCode::Up, false),
                _ if query.key(key) => self.search(true, true),
                _ => {}
            },
        }
        true
    }

    fn search(&mut self, backwards: bool, fresh: bool) {
        if let Some(Overlay::Search { query, miss }) = &mut self.overlay {
            let found = self.session.transcript.search(query.text(), backwards, fresh, &self.theme);
            *miss = (!found && !query.text().is_empty()).then_some(if fresh {
                "no match"
            } else {
                "no more matches"
            });
        }
    }

    /// The plan's question, if that has the keys.
    pub fn asked_plan(&self) -> Option<AskId> {
        self.session
            .cards
            .front()
            .filter(|card| card.focused && card.is_plan())
            .map(|card| card.ask.id)
    }

    fn plan_key(&mut self, key: KeyEvent) -> bool {
        let is_asked = self.asked_plan().is_some();
        self.session.view == View::Plan && {
            let reaction = self.session.plan.key(key, is_asked);
            if self.session.plan.is_half_answered() || matches!(reaction, Reaction::Edit(_)) {
                self.claim_question();
            }
            self.react(reaction)
        }
    }

    fn changes_key(&mut self, key: KeyEvent) -> bool {
        self.session.view == View::Changes && {
            let reaction = self.session.changes.key(key);
            self.react(reaction)
        }
    }

    fn timeline_key(&mut self, key: KeyEvent) -> bool {
        self.session.view == View::Timeline && {
            let reaction = self.session.timeline.key(key);
            self.react(reaction)
        }
    }

    fn away_key(&mut self, key: KeyEvent) -> bool {
        self.session.view == View::Away && {
            let reaction = self.session.away.key(key);
            self.react(reaction)
        }
    }

    fn agents_key(&mut self, key: KeyEvent) -> bool {
        let is_typing = self.focused_card().map(|card| card.words.is_some());
        self.session.view == View::Agents && is_typing != Some(true) && {
            let reaction = self.session.agents.key(key, is_typing.is_some(), &self.theme);
            self.react(reaction)
        }
    }

    /// Returns whether there was anything to react to.
    pub fn react(&mut self, reaction: Reaction) -> bool {
        match reaction {
            Reaction::Ignored => return false,
            Reaction::Taken => {}
            Reaction::Hold(letter, reaction) => {
                let due = Instant::now() + SECOND_THOUGHTS;
                self.session.held = Some(Held { letter, due, reaction: *reaction });
            }
            Reaction::Back => self.return_to_composer(),
            Reaction::Focus(agent) => self.focus_pane(agent),
            Reaction::Steer(agent) => {
                // A message to the agent is no answer to its question.
                self.session.cards.iter_mut().for_each(|card| card.focused = false);
                self.session.agents.field = Some((agent, Editor::default()));
            }
            // With none, it starts a shell command as it does anywhere.
            Reaction::NextQuestion if self.session.cards.is_empty() => return false,
            Reaction::NextQuestion => self.next_question(),
            Reaction::ChangesOf(agent) => {
                self.session.changes.show_work_of(agent);
                self.show(View::Changes);
            }
            Reaction::RewindTo(waypoint) => {
                self.session.timeline.propose(waypoint);
                self.show(View::Timeline);
            }
            Reaction::Mark => self.session.timeline.toggle_mark(),
            Reaction::Compose(draft) => self.compose(draft),
            Reaction::Tell(text) => self.tell(text),
            Reaction::Send(command) => {
                if matches!(command, Command::Prompt { .. }) {
                    self.tell("Sent.");
                }
                self.send(command)
            }
            Reaction::Visit { .. } if self.connection.host.is_some() => {
                self.tell("That file is on the other machine.")
            }
            Reaction::Visit { path, line } => {
                self.cause(Effect::Visit { path: self.session.info.workspace.join(path), line })
            }
            Reaction::Edit(text) => {
                self.cause(Effect::Edit { name: "plan.json".into(), text, subject: Subject::Plan })
            }
            Reaction::Answer(answer) => {
                let is_edit = matches!(answer, Answer::Plan { ruling: Ruling::Edit(_), .. });
                self.asked_plan().into_iter().for_each(|id| self.answer(id, answer.clone()));
                if is_edit {
                    self.session.view = View::Plan;
                }
            }
        }
        true
    }

    fn question_key(&mut self, key: KeyEvent) -> bool {
        let Some(card) = self.focused_card() else { return false };
        let id = card.ask.id;
        match card.key(key) {
            Response::Ignored => return false,
            Response::Taken => {}
            Response::Answer(answer) => self.answer(id, answer),
            Response::Amend { path, draft } => {
                self.claim_question();
                self.cause(Effect::Edit { name: path, text: draft, subject: Subject::File(id) })
            }
        }
        true
    }

    fn plain_key(&mut self, key: KeyEvent) {
        let composing = self.session.view == View::Session && self.focused_card().is_none();
        let viewed = composing && (self.composer.menu_key(key) || self.composer.vim_key(key));
        let action = if composing { keymap::in_composer(key) } else { keymap::for_key(key) };
        match (action, typed(key)) {
            _ if viewed => {}
            (Some(Action::Send), _) if !composing => {}
            (Some(action), _) => self.perform(action),
            (None, Some('?')) if self.composer.is_empty() => self.perform(Action::Help),
            (None, _) if self.composer.is_empty() && is_end_of_input(key) => {
                self.perform(Action::Cancel)
            }
            (None, character) if composing || character.is_some() => {
                self.return_to_composer();
                self.composer.key(key);
            }
            (None, _) => {}
        }
    }

    fn paste(&mut self, text: &str) {
        let card = self.session.cards.front_mut().filter(|card| card.focused);
        let field = self.session.plan.field.as_mut().filter(|_| self.session.view == View::Plan);
        let remark =
            self.session.changes.field.as_mut().filter(|_| self.session.view == View::Changes);
        let message =
            self.session.agents.field.as_mut().filter(|_| self.session.view == View::Agents);
        let words = field
            .map(|(_, editor)| editor)
            .or(remark.map(|(_, editor)| editor))
            .or(message.map(|(_, editor)| editor))
            .or(card.and_then(|card| card.words.as_mut()));
        match (&mut self.overlay, words) {
            (Some(Overlay::Picker(picker)), _) => picker.paste(text),
            (Some(Overlay::Search { query, .. }), _) => {
                query.insert(text.lines().next().unwrap_or_default());
                self.search(true, true);
            }
            (None, Some(words)) => words.insert(text),
            (None, None) => {
                self.return_to_composer();
                match dropped::images(text)
                    .filter(|_| !self.composer.editor.text().starts_with('!'))
                {
                    Some(paths) => self.cause(Effect::DropImages { text: text.to_owned(), paths }),
                    None => self.composer.insert(text),
                }
            }
        }
    }

    pub fn attach(&mut self, image: Upload) {
        self.return_to_composer();
        let is_apart =
            self.composer.editor.before_caret().chars().next_back().is_none_or(char::is_whitespace);
        self.composer.insert(&format!("{}{} ", if is_apart { "" } else { " " }, image.mention()));
        self.send(Command::Upload(image));
    }

    pub fn return_to_composer(&mut self) {
        self.session.view = View::Session;
        self.session.cards.iter_mut().for_each(|card| (card.focused, card.held) = (false, None));
    }

    fn on_mouse(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        match (mouse.kind, &mut self.selection) {
            (MouseEventKind::ScrollUp, _) => self.wheel(-WHEEL_ROWS, at),
            (MouseEventKind::ScrollDown, _) => self.wheel(WHEEL_ROWS, at),
            (MouseEventKind::Down(MouseButton::Left), _) => {
                self.selection = Some(Selection::new(at))
            }
            (MouseEventKind::Drag(MouseButton::Left), Some(selection)) => selection.extend(at),
            (MouseEventKind::Up(MouseButton::Left), Some(selection)) if !selection.is_click() => {
                selection.release()
            }
            (MouseEventKind::Up(MouseButton::Left), Some(_)) => {
                self.selection = None;
                self.click(at);
            }
            _ => {}
        }
    }

    fn wheel(&mut self, rows: isize, at: Position) {
        self.selection = None;
        let session = &mut self.session;
        match (session.view, session.cards.front_mut()) {
            (View::Session, Some(card)) if at.y >= self.transcript_area.bottom() => {
                card.pager.scroll(rows)
            }
            (View::Session, _) => session.transcript.scroll(rows, &self.theme),
            (View::Plan, _) => session.plan.pan(0, rows),
            (View::Agents, _) => session.agents.wheel(rows, at, &self.theme),
            (View::Changes, _) => session.changes.scroll(rows),
            (View::Timeline, _) => session.timeline.scroll(rows),
            (View::Away, _) => session.away.scroll(rows),
        }
    }

    fn click(&mut self, at: Position) {
        let tab = self.tabs.iter().find(|(area, _)| area.contains(at)).map(|(_, view)| *view);
        match (tab, self.session.view) {
            _ if self.overlay.is_some() => {}
            (Some(view), _) => self.show(view),
            (None, View::Session) if self.transcript_area.contains(at) => {
                self.session
                    .transcript
                    .toggle_at((at.y - self.transcript_area.y).into(), &self.theme);
            }
            (None, View::Agents) => {
                self.session.agents.at(at).into_iter().for_each(|agent| self.focus_pane(agent))
            }
            (None, View::Changes) => self.session.changes.click(at),
            (None, View::Timeline) => self.session.timeline.click(at),
            (None, View::Plan) => self.session.plan.click(at),
            (None, View::Session | View::Away) => {}
        }
    }
}

/// Whether this key, coming right after a held one, shows that one to be a command.
fn confirms(held: char, key: KeyEvent) -> bool {
    match typed(key) {
        Some(letter) => letter == held || "jk[]".contains(letter),
        None if matches!(key.code, KeyCode::Backspace | KeyCode::Delete) => false,
        None => !matches!(keymap::for_key(key), Some(Action::Interrupt | Action::Cancel)),
    }
}

fn is_end_of_input(key: KeyEvent) -> bool {
    (key.code, key.modifiers) == (KeyCode::Char('d'), KeyModifiers::CONTROL)
}
