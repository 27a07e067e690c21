//! Puts a question whose answer is typed to an editor that can show forms.

use agent_client_protocol::v1::schema::{
    CreateElicitationRequest, ElicitationAction, ElicitationContentValue, ElicitationFormMode,
    ElicitationSchema, ElicitationSessionScope, SessionId,
};

use super::Editor;
use crate::protocol::{Answer, Question};
use crate::text;

const FIELD: &str = "answer";

/// `None` for a question that needs no typing. Dropping the future withdraws the request.
pub fn ask(
    editor: &Editor,
    session: SessionId,
    question: &Question,
) -> Option<impl Future<Output = Answer> + use<>> {
    let (words, if_empty) = match question {
        Question::Server { words, options, marked, is_typed: true, .. } => {
            (words, marked.and_then(|index| Some((index, options.get(index)?))))
        }
        Question::Choice { question: words, .. } if question.is_open() => (words, None),
        _ => return None,
    };
    let note = if_empty.map(|(_, option)| format!("\nWith no answer: {option}"));
    let message = format!("{}: {words}{}", question.title(), note.unwrap_or_default());
    let schema = ElicitationSchema::new().string(FIELD, if_empty.is_none());
    let form = ElicitationFormMode::new(ElicitationSessionScope::new(session), schema);
    let sent = editor.send_request(CreateElicitationRequest::new(form, text::printable(&message)));
    let if_empty = if_empty.map(|(index, _)| Answer::Choose(index));
    Some(async move {
        let no = Answer::No { reason: String::new() };
        let Ok(ElicitationAction::Accept(it)) = sent.block_task().await.map(|it| it.action) else {
            return no;
        };
        match it.content.and_then(|mut fields| fields.remove(FIELD)) {
            Some(ElicitationContentValue::String(words)) if !words.trim().is_empty() => {
                Answer::Text(words)
            }
            _ => if_empty.unwrap_or(no),
        }
    })
}
