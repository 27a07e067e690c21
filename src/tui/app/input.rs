//! Decides who gets a key: an overlay, then a report, the view, the focused question and the table of
//! actions. Any other key is typing, and typing always reaches the composer.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::perform::ActionRunner;
use super::sessions::SessionControl;
use super::toast::Toast;
use super::{App, EditTarget, Effect, notes};
use crate::protocol::{
    Answer, Command, MemoryCommand, PlanDecision, QuestionId, Scope, TimelineCommand, Upload,
};
use crate::transcript::NextStep;
use crate::tui::actions::Action;
use crate::tui::input::dropped;
use crate::tui::input::editor::Editor;
use crate::tui::input::keyboard::{Input, typed};
use crate::tui::input::layouts::{as_command, latin, non_latin_shortcut};
use crate::tui::input::typing::{HeldAction, HeldKey, Resolution};
use crate::tui::keymap;
use crate::tui::overlay::Overlay;
use crate::tui::views::question::Card;
use crate::tui::views::{Reaction, View, report};

impl App {
    pub fn on_input(&mut self, input: Input) {
        if let Input::Paste(keys) = &input
            && self.composer.is_vim_command(keys)
        {
            let keys = keys.chars().map(|key| Input::Key(KeyCode::Char(key).into()));
            return keys.for_each(|key| self.on_input(key));
        }
        if input != Input::Resize {
            self.report_presence();
        }
        if matches!(input, Input::Key(_) | Input::Paste(_)) {
            self.mouse.clear_selection();
            self.toast = Toast::default();
            self.is_edit_armed &= matches!(input, Input::Key(key) if keymap::in_composer(key) == Some(Action::Interrupt));
        }
        match self.typing.resolve(&input) {
            Resolution::Nothing => {}
            Resolution::Repeat => return,
            Resolution::Command { key, consumes_input: true } => return self.run_held_key(key),
            Resolution::Command { key, consumes_input: false } => self.run_held_key(key),
            Resolution::Text(letter) => {
                self.begin_typing();
                self.composer.insert(letter.encode_utf8(&mut [0; 4]));
            }
        }
        match input {
            Input::Key(key) => self.on_key(key),
            Input::Paste(text) => self.on_paste(&text),
            Input::Mouse(event) => {
                self.mouse.handle(event, &mut self.focus, &mut self.views, &self.theme)
            }
            Input::Resize | Input::Background { .. } => self.mouse.clear_selection(),
        }
        // On leaving the Timeline, a rewound prompt comes back, unless another has been started.
        if self.focus.view() != View::Timeline
            && let Some(prompt) = self.views.rewound_prompt.take()
            && self.composer.is_empty()
        {
            self.composer.set(prompt);
        }
    }

    /// Takes what the user's editor has made of `original`.
    pub fn on_edited(&mut self, target: EditTarget, original: &str, text: String) {
        match target {
            EditTarget::Draft => self.composer.set(text.trim_end().to_owned()),
            EditTarget::Answer(_) if text == original => {
                self.toast("Nothing changed, so the question is still open.")
            }
            EditTarget::Answer(id) => self.answer(id, Answer::Text(text)),
            EditTarget::Plan => {
                let reaction = self.views.plan.apply_edit(text);
                self.react(reaction);
            }
            EditTarget::Memory => {
                let command = MemoryCommand::Save { old: original.to_owned(), new: text };
                self.outbox.send(Command::Memory(command))
            }
            EditTarget::Notes => self
                .outbox
                .send(Command::Timeline(TimelineCommand::SetNotes(notes::from_text(&text)))),
        }
    }

    pub fn attach(&mut self, image: Upload) {
        self.focus.go_to_composer();
        self.composer.insert_word(&image.mention());
        self.views.first_images.extend((!self.session.has_begun()).then(|| image.clone()));
        self.outbox.send(Command::Upload(image));
    }

    pub fn insert_text(&mut self, text: &str) {
        self.composer.paste(text);
    }

    pub fn sessions(&mut self) -> SessionControl<'_> {
        self.actions().into_sessions()
    }

    pub(super) fn actions(&mut self) -> ActionRunner<'_> {
        ActionRunner {
            session: &mut self.session,
            views: &mut self.views,
            focus: &mut self.focus,
            composer: &mut self.composer,
            mouse: &mut self.mouse,
            toast: &mut self.toast,
            outbox: &mut self.outbox,
            theme: &self.theme,
            can_detach: self.can_detach,
            is_quit_armed: &mut self.is_quit_armed,
            is_edit_armed: &mut self.is_edit_armed,
        }
    }

    fn report_presence(&mut self) {
        if self.focus.view() == View::Away && !self.views.away.is_seen() {
            self.views.away.mark_seen();
            if self.session.is_away() {
                self.outbox.send(Command::SetAway(false));
            }
        }
        self.outbox.send_heartbeat();
    }

    fn on_key(&mut self, key: KeyEvent) {
        let action = keymap::for_key(key);
        let cancels = action == Some(Action::Cancel) || is_end_of_input(key);
        if std::mem::take(&mut self.is_quit_armed) && cancels {
            return self.actions().perform(Action::Quit);
        }
        if let Some(letter) = non_latin_shortcut(key) {
            self.toast(format!("Reins cannot tell which key {letter} is on. Set keyboard_layout."));
        } else if let Some(overlay) = self.focus.overlay_mut() {
            if let Some(action @ (Action::Suspend | Action::Detach)) = action {
                self.actions().perform(action);
            } else if let Overlay::Sessions(view) = overlay {
                view.key(key).into_iter().for_each(|request| self.sessions().on_request(request));
            } else if let Some(choice) = overlay.key(key, &mut self.views.transcript, &self.theme) {
                self.focus.close_overlay();
                self.actions().choose(choice);
            }
        } else if !(self.hold_answer(key)
            || self.report_key(key)
            || self.guarded_view_key(key)
            || self.question_key(key))
        {
            self.global_key(key);
        }
    }

    /// Holds a key that answers the focused question, since "actually" starts with "always allow".
    fn hold_answer(&mut self, key: KeyEvent) -> bool {
        let card = self.focus.question().and_then(|id| self.views.questions.get(id));
        let Some((card, letter)) = card.zip(typed(key)) else { return false };
        let is_answer = match card.is_plan() {
            true => self.views.plan.is_answer_key(latin(letter)),
            false => card.is_answer_key(latin(letter)),
        };
        if is_answer {
            self.typing.hold(letter, HeldAction::Answer(card.ask().id));
        }
        is_answer
    }

    /// Returns whether the key is one of the latest report's.
    fn report_key(&mut self, key: KeyEvent) -> bool {
        let steps = self.focus.next_steps(&self.views, &self.session, &self.composer);
        let found = steps.into_iter().find(|(step, _)| report::is_key_of(step, as_command(key)));
        let found = found.filter(|_| !self.typing.is_typing(key));
        let Some(((step, label), (id, _))) = found.zip(self.views.transcript.report()) else {
            return false;
        };
        match typed(key) {
            Some(letter) => {
                self.toast(format!("{letter}: {label}… Type on for a message."));
                self.typing.hold(letter, HeldAction::Step(id, step));
            }
            None => self.take_step(step),
        }
        true
    }

    fn take_step(&mut self, step: NextStep) {
        self.toast = Toast::default();
        match step {
            _ if self.outbox.outage().is_some() => self.toast("There is no connection."),
            // Nothing is accepted unseen.
            NextStep::AcceptTests if self.views.transcript.unfold_tests() => {
                self.focus.go_to_composer();
                self.toast("Read them all, then press y again.");
            }
            NextStep::AcceptTests => {
                self.views.transcript.follow();
                self.outbox.send(Command::AcceptTests);
            }
            NextStep::AskForTests => {
                self.focus.go_to_composer();
                self.views.transcript.follow();
                self.outbox.send(Command::AskForTests);
            }
            NextStep::PullRequest => self.actions().perform(Action::PullRequest),
            NextStep::ReadUntested => {
                self.focus.show(View::Changes, &mut self.views);
                self.views.changes.next_untested();
            }
            NextStep::Answer(agent) => {
                self.focus.show(View::Agents, &mut self.views);
                self.views.agents.select_for_question(agent.clone());
                self.views.agents.open_field(agent);
            }
        }
    }

    pub(super) fn run_held_key(&mut self, HeldKey { letter, action }: HeldKey) {
        match action {
            HeldAction::React(reaction) => {
                self.views.changes.note_reaction(&reaction);
                self.react(reaction);
            }
            HeldAction::Answer(id) if self.focus.question() == Some(id) => {
                let key = KeyCode::Char(latin(letter)).into();
                if !(self.focus.view() == View::Plan && self.view_key(key)) {
                    self.question_key(key);
                }
            }
            HeldAction::Step(id, step)
                if self.views.transcript.report().is_some_and(|it| it.0 == id) =>
            {
                self.take_step(step)
            }
            HeldAction::Answer(_) | HeldAction::Step(..) => {}
        }
    }

    /// Gives the key to the view, and notes it in case a word follows. Returns whether it was used.
    fn guarded_view_key(&mut self, key: KeyEvent) -> bool {
        if self.open_field().is_none() {
            let options = self.views.changes.options();
            let is_handled = self.view_key(as_command(key));
            if is_handled {
                typed(key).into_iter().for_each(|letter| self.typing.hold_as(letter));
                self.typing.note_view_key(key, options);
            }
            is_handled
        } else if self.typing.note_field_key(key) {
            self.views.plan.close_field();
            self.views.changes.close_field();
            false
        } else {
            self.view_key(key)
        }
    }

    fn view_key(&mut self, key: KeyEvent) -> bool {
        let views = &mut self.views;
        let card = self.focus.question().and_then(|id| views.questions.get(id));
        let reaction = match self.focus.view() {
            View::Session => Reaction::Ignored,
            View::Plan => {
                let reaction = views.plan.key(key, card.is_some_and(Card::is_plan));
                if views.plan.is_half_answered() || matches!(reaction, Reaction::EditPlan(_)) {
                    self.claim_question();
                }
                reaction
            }
            View::Agents if card.is_some_and(Card::has_field) => Reaction::Ignored,
            View::Agents => {
                views.agents.key(key, self.session.subagents(), card.is_some(), &self.theme)
            }
            View::Changes => views.changes.key(key),
            View::Timeline => views.timeline.key(key),
            View::Away => views.away.key(key, self.session.absence()),
        };
        self.react(reaction)
    }

    fn question_key(&mut self, key: KeyEvent) -> bool {
        let reaction = self.focused_card().map_or(Reaction::Ignored, |card| {
            card.key(if card.has_field() { key } else { as_command(key) })
        });
        self.react(reaction)
    }

    fn global_key(&mut self, key: KeyEvent) {
        let is_composing = self.focus.is_composer();
        if is_composing && (self.composer.menu_key(key) || self.composer.vim_key(key)) {
            return;
        }
        let action = if is_composing { keymap::in_composer(key) } else { keymap::for_key(key) };
        match action {
            Some(Action::Send) => self.typing.note_send(),
            Some(Action::Cancel) | None if !self.composer.is_empty() => self.typing.note_edit(),
            _ => {}
        }
        match (action, typed(key)) {
            (Some(Action::Send), _) if !is_composing => {}
            (Some(action @ Action::Interrupt), _) if is_composing => {
                let is_second = std::mem::take(&mut self.is_edit_armed);
                self.actions().perform(action);
                self.actions().offer_edit(is_second);
            }
            (Some(action), _) => self.actions().perform(action),
            (None, Some('?')) if self.composer.is_empty() => self.actions().perform(Action::Help),
            (None, _) if self.composer.is_empty() && is_end_of_input(key) => {
                self.actions().perform(Action::Cancel)
            }
            (None, character) if is_composing || character.is_some() => {
                self.begin_typing();
                self.composer.key(key);
            }
            (None, _) => {}
        }
    }

    /// Goes to the composer. Letters that a view has just taken are undone, and typed instead.
    fn begin_typing(&mut self) {
        self.focus.go_to_composer();
        if let Some(prefix) = self.typing.take_prefix() {
            self.views.changes.set_options(prefix.options);
            self.composer.insert(&prefix.letters);
        }
    }

    fn on_paste(&mut self, text: &str) {
        if let Some(overlay) = self.focus.overlay_mut() {
            return overlay.paste(text, &mut self.views.transcript, &self.theme);
        }
        if let Some(field) = self.open_field() {
            return field.insert(text);
        }
        self.focus.go_to_composer();
        match dropped::images(text).filter(|_| !self.composer.text().starts_with('!')) {
            Some(paths) => self.outbox.push(Effect::DropImages { text: text.to_owned(), paths }),
            None => self.composer.paste(text),
        }
    }

    /// The text field of the view, or else of the focused question.
    fn open_field(&mut self) -> Option<&mut Editor> {
        let views = &mut self.views;
        let field = match self.focus.view() {
            View::Plan => views.plan.field_mut(),
            View::Agents => views.agents.field_mut(),
            View::Changes => views.changes.field_mut(),
            View::Session | View::Timeline | View::Away => None,
        };
        let card = self.focus.question().and_then(|id| views.questions.get_mut(id));
        field.or(card.and_then(Card::field_mut))
    }

    fn focused_card(&mut self) -> Option<&mut Card> {
        self.views.questions.get_mut(self.focus.question()?)
    }

    /// Does what a view or a question has made of a key. Returns whether the key was used.
    fn react(&mut self, reaction: Reaction) -> bool {
        match reaction {
            Reaction::Ignored => return false,
            Reaction::Handled => {}
            Reaction::Hold(letter, reaction) => {
                self.typing.hold(letter, HeldAction::React(*reaction))
            }
            Reaction::Toast(text) => self.toast(text),
            Reaction::Copy(text) => self.outbox.push(Effect::Copy(text)),
            Reaction::Send(command) => {
                if command.text().is_some() {
                    self.toast("Sent.");
                }
                self.outbox.send(command)
            }
            Reaction::Answer(answer) => {
                let is_for_plan = matches!(answer, Answer::Plan { .. });
                let is_edit =
                    matches!(answer, Answer::Plan { decision: PlanDecision::Edit(_), .. });
                if let Some(id) = self.focus.question()
                    && self.views.questions.is_plan(id) == is_for_plan
                {
                    self.answer(id, answer);
                }
                if is_edit {
                    self.focus.set_view(View::Plan);
                }
            }
            Reaction::Back => self.focus.go_to_composer(),
            Reaction::Compose(draft) => self.actions().compose(draft),
            Reaction::SelectAgent(agent) => self.focus.go_to_agent(agent, &mut self.views),
            Reaction::Steer(agent) => {
                // A message to the agent must not answer its question.
                self.focus.leave_question();
                self.views.agents.open_field(agent);
            }
            // Without a question, `!` starts a shell command as it does anywhere else.
            Reaction::NextQuestion if self.views.questions.is_empty() => return false,
            Reaction::NextQuestion => self.focus.go_to_next_question(&mut self.views),
            Reaction::ShowChangesOf(agent) => {
                self.views.changes.show(Scope::Agent(agent));
                self.focus.show(View::Changes, &mut self.views);
            }
            Reaction::PreviewRewind(point) => {
                self.views.timeline.preview_rewind(point);
                self.focus.show(View::Timeline, &mut self.views);
            }
            Reaction::DiscardGoneComments => self.views.changes.discard_gone_comments(),
            Reaction::ToggleMark => self.views.timeline.toggle_mark(),
            Reaction::OpenFile { .. } if self.is_remote() => {
                self.toast("That file is on the other machine.")
            }
            Reaction::OpenFile { path, line } => {
                let path = self.session.info().workspace.join(path);
                self.outbox.push(Effect::OpenFile { path, line })
            }
            Reaction::EditPlan(text) => {
                let (name, target) = ("plan.json".into(), EditTarget::Plan);
                self.outbox.push(Effect::Edit { name, text, target })
            }
            Reaction::EditAnswer { id, path: name, text } => {
                self.claim_question();
                self.outbox.push(Effect::Edit { name, text, target: EditTarget::Answer(id) })
            }
        }
        true
    }

    /// Stops the focused question from timing out, since the user has begun to answer it.
    fn claim_question(&mut self) {
        if let Some(id) = self.focus.question()
            && self.focused_card().is_some_and(Card::cancel_timeout)
        {
            self.outbox.send(Command::StopTimeout(id));
        }
    }

    fn answer(&mut self, id: QuestionId, answer: Answer) {
        if self.outbox.outage().is_some() {
            return self.toast("There is no connection, so the question still waits.");
        }
        if self.views.questions.get(id).is_some_and(Card::is_servers) {
            self.typing.note_form_step();
        }
        self.remove_question(id);
        if self.focus.view() != View::Agents {
            self.focus.set_view(View::Session);
        } else if !self.views.questions.is_empty() {
            self.views.agents.unpin();
        }
        self.views.transcript.follow();
        self.outbox.send(Command::Answer { id, answer });
    }
}

fn is_end_of_input(key: KeyEvent) -> bool {
    (key.code, key.modifiers) == (KeyCode::Char('d'), KeyModifiers::CONTROL)
}
