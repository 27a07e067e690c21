//! Opens text in the user's own editor.

use std::path::Path;
use std::{fs, io};

use tokio::process::Command;

use crate::config::Environment;
use crate::text;

/// The edited text. The file is called `name`, so that the editor knows its language.
pub async fn edit(name: &str, content: &str, environment: &Environment) -> io::Result<String> {
    let editor = environment.get("VISUAL").or(environment.get("EDITOR")).unwrap_or("vi");
    let folder = tempfile::Builder::new().prefix("reins-").tempdir()?;
    let path = folder.path().join(Path::new(name).file_name().unwrap_or("draft".as_ref()));
    fs::write(&path, content)?;
    // The variable may hold arguments, as git allows. The path is passed apart from it.
    let status = Command::new("sh")
        .arg("-c")
        .arg(format!("{editor} \"$1\""))
        .arg("sh")
        .arg(&path)
        .status()
        .await?;
    if !status.success() {
        return Err(io::Error::other(format!("`{editor}` ended with {status}")));
    }
    Ok(text::unix_newlines(&text::decode_lossy(&fs::read(&path)?)))
}
