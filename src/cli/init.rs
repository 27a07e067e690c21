//! `reins init`: finds a project's check and the hosts that it installs from, and offers them.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::launch::Launch;
use super::print;
use crate::config::{self, Environment};
use crate::policy::{Destination, HostRule};
use crate::protocol::Problem;
use crate::sandbox::{Enclosure, Gate, Permit, Reach, Sandbox, Settings, Shell};
use crate::tools::run_command;
use crate::workspace::project;

const PATIENCE: Duration = Duration::from_secs(20);

/// Each package manager is asked itself, so that a mirror is found as surely as the default. Its
/// probe prints URLs, or knocks at the closed proxy. A project can make these programs run its own
/// code, so they run in the sandbox or not at all.
struct Manager {
    name: &'static str,
    files: &'static [&'static str],
    probe: &'static str,
}

const MANAGERS: [Manager; 6] = [
    Manager {
        name: "cargo",
        files: &["Cargo.toml"],
        probe: r#"grep -ho '"dl": *"[^"]*' "${CARGO_HOME:-$HOME/.cargo}"/registry/index/*/config.json
            grep -hE '^ *(registry|index) *=' .cargo/config* "${CARGO_HOME:-$HOME/.cargo}"/config*
            env | grep '^CARGO_REGISTRIES_.*_INDEX='
            grep -ho 'source = "git+[^"]*' Cargo.lock
            cd "$TMPDIR" && CARGO_NET_RETRY=0 cargo info reins-probe >/dev/null"#,
    },
    Manager {
        name: "npm",
        files: &["package.json"],
        probe: r#"npm config get registry
            grep -hE '^(@[^:]*:)?registry|npmRegistryServer' .npmrc .yarnrc.yml "$npm_config_userconfig"
            grep -hoE 'resolved"?:? "?https?://[^/]*' package-lock.json yarn.lock | sort -u"#,
    },
    Manager {
        name: "pip",
        files: &["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"],
        probe: r#"python3 -m pip config list | grep index-url; echo "$UV_DEFAULT_INDEX $UV_INDEX"
            grep -hE '^ *(-i |--(extra-)?index-url)' requirements*.txt
            grep -hoE '(url|registry) = "https?://[^/"]*' uv.lock poetry.lock Pipfile | sort -u
            python3 -m pip config list | grep -q '[.]index-url' || python3 -c '
from pip._internal.models.index import PyPI as index
print(index.simple_url, "https://" + index.file_storage_domain)'"#,
    },
    Manager {
        name: "go",
        files: &["go.mod"],
        probe: r#"go env GOPROXY; go env GOSUMDB | grep -v '^off' | sed 's,^,https://,; s,+.*,,'"#,
    },
    Manager { name: "bundler", files: &["Gemfile"], probe: "grep -h '^source' Gemfile" },
    Manager {
        name: "maven",
        files: &["pom.xml"],
        probe: r#"mvn -q -Dmaven.repo.local="$TMPDIR/probe" reins:probe:0:probe >/dev/null"#,
    },
];

/// Notes each host, and lets none through.
struct Recorder(Arc<Mutex<Vec<HostRule>>>);

impl Gate for Recorder {
    fn ask<'a>(&'a self, host: &'a HostRule, _: Option<&'a Destination>) -> BoxFuture<'a, Permit> {
        self.0.lock().push(host.clone());
        Box::pin(async { Permit::Refused })
    }
}

pub async fn run(launch: &Launch, accept: bool, environment: &Environment) -> Result<u8, Problem> {
    let (config, root) = (launch.config()?, &launch.workspace);
    config::trust::require(&launch.home, root)?;
    let closed = Settings {
        waived: false,
        hosts: Vec::new(),
        credentials: Vec::new(),
        ..launch.boundary(&config, environment).0
    };
    let sandbox = Enclosure::open(root.clone(), &launch.home, &closed).sandbox;
    if sandbox.is_none() {
        print("There is no sandbox here, so no host needs allowing.\n");
    }
    let present =
        MANAGERS.iter().filter(|manager| manager.files.iter().any(|file| root.join(file).exists()));
    let probes = present.flat_map(|manager| {
        sandbox.iter().map(|sandbox| async { (manager.name, hosts(manager, sandbox, root).await) })
    });
    let found = join_all(probes).await;
    sandbox
        .iter()
        .flat_map(|sandbox| sandbox.review())
        .for_each(|notice| _ = print(&(notice + "\n")));

    let can_ask = !accept && io::stdin().is_terminal();
    let mut offers = 0;
    let mut agrees = |offer: String| {
        offers += 1;
        print(&format!("{offer}{}", if can_ask { " [Y/n] " } else { "\n" }));
        let mut answer = String::new();
        accept
            || can_ask
                && io::stdin().read_line(&mut answer).is_ok_and(|read| read > 0)
                && ["", "y", "yes"].contains(&&*answer.trim().to_lowercase())
    };
    let check = project::usual_check(root).filter(|_| config.checks().is_empty());
    let check = check.filter(|check| agrees(format!("Verify the agent's work with `{check}`")));
    let mut seen: BTreeSet<String> = config.network.allow.iter().map(HostRule::to_string).collect();
    let mut allowed = Vec::new();
    for (name, hosts) in found {
        let new = hosts.into_iter().filter(|host| seen.insert(host.to_string()));
        allowed.extend(new.filter(|host| agrees(format!("Let commands reach {host}, for {name}"))));
    }
    Ok(print(match (offers, check.is_some() || !allowed.is_empty()) {
        (0, _) => "There is no check or host to add.\n",
        (_, false) if can_ask => "Nothing was saved.\n",
        (_, false) => "Nothing was saved. `reins init --yes` takes all of these.\n",
        (_, true) => {
            config::save_project(&launch.home, root, check, &allowed)?;
            "Saved in .reins/config.toml, and trusted.\n"
        }
    }))
}

async fn hosts(manager: &Manager, sandbox: &Arc<Sandbox>, root: &Path) -> Vec<HostRule> {
    let knocked = Arc::default();
    let reach = Reach::confined(sandbox.clone(), true, Recorder(Arc::clone(&knocked)));
    let (output_folder, masks) = (sandbox.temp(), Default::default());
    let shell = Shell { folder: root.to_owned(), output_folder, masks, reach, rehoming: None };
    let (script, never) =
        (format!("exec 2>/dev/null\n{}", manager.probe), CancellationToken::new());
    let finished = run_command(&shell, &script, Some(PATIENCE), &never, drop).await;
    let Ok(mut finished) = finished else { return Vec::new() };
    finished.process.stop().await;
    let output = finished.process.output.lock().take();
    let words = output.split(|c: char| c.is_whitespace() || "\"',|=+".contains(c));
    let urls = words.filter(|word| word.starts_with("http")).flat_map(url::Url::parse);
    let named =
        urls.filter_map(|url| Destination::new(url.host_str()?, url.port_or_known_default()?));
    std::mem::take(&mut *knocked.lock()).into_iter().chain(named.map(|to| to.rule())).collect()
}
