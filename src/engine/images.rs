//! Gets the images of a context ready for a request.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::agent::Agent;
use super::blocking;
use crate::protocol::{Attachment, Message, Problem, Record};

impl Agent {
    pub async fn load_images(&self) -> Result<(), Problem> {
        let unloaded: Vec<Attachment> = self.state(|state| {
            let all = state.messages.iter().filter_map(Message::attachment);
            all.filter(|shown| shown.data().is_empty()).cloned().collect()
        });
        if unloaded.is_empty() {
            return Ok(());
        }
        let store = self.session.store.clone();
        let load = move |Attachment { image, base64 }: Attachment| {
            let bytes = store.get(&image.content).map_err(|_| image.name)?;
            let _ = base64.set(BASE64_STANDARD.encode(bytes));
            Ok::<(), String>(())
        };
        match blocking(move || unloaded.into_iter().try_for_each(load)).await {
            Ok(()) => Ok(()),
            Err(name) => self
                .record(Record::ImagesDropped { reason: format!("the copy of {name} is gone.") }),
        }
    }
}
