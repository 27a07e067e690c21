//! The page's files, which are built into the binary.
//!
//! Scripts and styles have the build in their address, so a browser keeps them for good, and never
//! mixes those of two builds.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::Html;
use axum::routing::get;

const SCRIPT: &str = "text/javascript";
const INDEX: &str = include_str!("assets/index.html");

/// A file's name, its type and its content.
type File = (&'static str, &'static str, &'static [u8]);

/// A browser knows an installed page by these addresses, so they never change.
static FIXED: [File; 3] = [
    ("manifest.json", "application/manifest+json", include_bytes!("assets/manifest.json")),
    ("icon.png", "image/png", include_bytes!("assets/icon.png")),
    ("worker.js", SCRIPT, include_bytes!("assets/worker.js")),
];

static OF_BUILD: [File; 10] = [
    ("page.css", "text/css", include_bytes!("assets/page.css")),
    ("page.js", SCRIPT, include_bytes!("assets/page.js")),
    ("controls.js", SCRIPT, include_bytes!("assets/controls.js")),
    ("dom.js", SCRIPT, include_bytes!("assets/dom.js")),
    ("drafts.js", SCRIPT, include_bytes!("assets/drafts.js")),
    ("network.js", SCRIPT, include_bytes!("assets/network.js")),
    ("notifications.js", SCRIPT, include_bytes!("assets/notifications.js")),
    ("outbox.js", SCRIPT, include_bytes!("assets/outbox.js")),
    ("store.js", SCRIPT, include_bytes!("assets/store.js")),
    ("tray.js", SCRIPT, include_bytes!("assets/tray.js")),
];

/// Changes with the files. A page that hears of another build loads itself again.
pub static BUILD: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    (INDEX, &OF_BUILD).hash(&mut hasher);
    format!("{:x}", hasher.finish())
});

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let fixed = FIXED.iter().map(|file| (String::new(), "no-store", file));
    let kept = OF_BUILD
        .iter()
        .map(|file| (format!("{}/", *BUILD), "private, max-age=31536000, immutable", file));
    let index =
        Router::new().route("/{token}/", get(async || Html(INDEX.replace("BUILD", &BUILD))));
    fixed.chain(kept).fold(index, |router, (folder, keeping, &(name, kind, content))| {
        let file = async move || ([(CONTENT_TYPE, kind), (CACHE_CONTROL, keeping)], content);
        router.route(&format!("/{{token}}/{folder}{name}"), get(file))
    })
}
