//! The page's files, which are built into the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::Router;
use axum::http::header;
use axum::routing::get;

const SCRIPT: &str = "text/javascript";

/// Each file's name in the address, its type and its content.
#[rustfmt::skip]
static FILES: [(&str, &str, &[u8]); 13] = [
    ("", "text/html; charset=utf-8", include_bytes!("assets/index.html")),
    ("page.css", "text/css", include_bytes!("assets/page.css")),
    ("manifest.json", "application/manifest+json", include_bytes!("assets/manifest.json")),
    ("icon.png", "image/png", include_bytes!("assets/icon.png")),
    ("page.js", SCRIPT, include_bytes!("assets/page.js")),
    ("dom.js", SCRIPT, include_bytes!("assets/dom.js")),
    ("drafts.js", SCRIPT, include_bytes!("assets/drafts.js")),
    ("network.js", SCRIPT, include_bytes!("assets/network.js")),
    ("notifications.js", SCRIPT, include_bytes!("assets/notifications.js")),
    ("outbox.js", SCRIPT, include_bytes!("assets/outbox.js")),
    ("store.js", SCRIPT, include_bytes!("assets/store.js")),
    ("tray.js", SCRIPT, include_bytes!("assets/tray.js")),
    ("worker.js", SCRIPT, include_bytes!("assets/worker.js")),
];

/// Changes with the files, so that a page which has outlived an upgrade loads itself again.
pub static BUILD: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    format!("{:x}", hasher.finish())
});

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(name, kind, content)| {
        router.route(
            &format!("/{{token}}/{name}"),
            get(async move || ([(header::CONTENT_TYPE, kind)], content)),
        )
    })
}
