//! What the workbench asks of the machine that the user sits at.

pub mod clipboard;
pub mod external_editor;
pub mod terminal;
