//! Which repository on which forge a git remote stands for.

use super::encoded;
use super::runner::Runner;

/// The hosts that an alias in the user's ssh settings may stand for.
const PUBLIC_HOSTS: [&str; 2] = ["github.com", "gitlab.com"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    pub host: String,
    /// Such as `acme/shop`.
    pub path: String,
    pub(super) kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    GitHub,
    GitLab,
    Bitbucket,
    Unknown,
}

impl Kind {
    pub(super) fn program(self) -> Option<&'static str> {
        match self {
            Self::GitHub => Some("gh"),
            Self::GitLab => Some("glab"),
            Self::Bitbucket | Self::Unknown => None,
        }
    }

    fn named_by(host: &str) -> Self {
        let names = [
            ("github", Self::GitHub),
            (".ghe.com", Self::GitHub),
            ("gitlab", Self::GitLab),
            ("bitbucket.org", Self::Bitbucket),
        ];
        names.into_iter().find(|(name, _)| host.contains(name)).map_or(Self::Unknown, |it| it.1)
    }
}

impl Project {
    /// The first of `urls` on a known forge, or else the first that has a host.
    pub async fn of(runner: &Runner, urls: &[String]) -> Option<Self> {
        let mut unknown = None;
        for (mut project, is_ssh) in urls.iter().filter_map(|url| Self::parse(url)) {
            if is_ssh && let Some(host) = public_host_behind(runner, &project.host).await {
                project.host = host.to_owned();
            }
            project.kind = match Kind::named_by(&project.host) {
                Kind::Unknown => kind_by_login(runner, &project.host).await,
                named => named,
            };
            if project.kind != Kind::Unknown {
                return Some(project);
            }
            unknown.get_or_insert(project);
        }
        Self::named_for_gh(runner).await.or(unknown)
    }

    /// `GH_REPO` tells `gh` the repository where no remote does. It is `[HOST/]OWNER/NAME`.
    async fn named_for_gh(runner: &Runner) -> Option<Self> {
        let named = runner.answer(&["printenv", "GH_REPO"]).await?;
        let (host, path) = match named.split_once('/').filter(|(_, rest)| rest.contains('/')) {
            Some((host, path)) => (host.to_owned(), path),
            None => (
                runner.answer(&["printenv", "GH_HOST"]).await.unwrap_or("github.com".into()),
                &*named,
            ),
        };
        Some(Self { kind: Kind::GitHub, ..Self::parse(&format!("https://{host}/{path}"))?.0 })
    }

    /// Also returns whether the URL is one for ssh. A password in it is left behind.
    fn parse(url: &str) -> Option<(Self, bool)> {
        let url = match url.split_once(':')? {
            (_, rest) if rest.starts_with("//") => url.to_owned(),
            (host, path) if !host.contains('/') => format!("ssh://{host}/{path}"),
            _ => return None,
        };
        let url = url::Url::parse(&url).ok()?;
        let is_web = url.scheme().starts_with("http");
        let port = url.port().filter(|_| is_web).map(|port| format!(":{port}"));
        let host = url.host_str()?.to_lowercase() + &port.unwrap_or_default();
        let path = url.path().trim_matches('/').trim_end_matches(".git").to_owned();
        let is_valid = path.contains('/') && !host.starts_with('-');
        is_valid.then_some((Self { host, path, kind: Kind::Unknown }, !is_web))
    }

    /// The page on which the user can open a pull request from the branch of `source`.
    pub fn link(&self, source: &Self, branch: &str, base: &str) -> String {
        let in_path = |name: &str| encoded(name).replace("%2F", "/");
        let (host, branch, base) = (&self.host, in_path(branch), in_path(base));
        match self.kind {
            Kind::GitLab => format!(
                "https://{host}/{}/-/merge_requests/new?merge_request%5Bsource_branch%5D={branch}\
                 &merge_request%5Btarget_branch%5D={base}",
                source.path
            ),
            Kind::Bitbucket => {
                format!(
                    "https://{host}/{}/pull-requests/new?source={branch}&dest={base}",
                    source.path
                )
            }
            // Gitea and Forgejo have GitHub's addresses.
            Kind::GitHub | Kind::Unknown => {
                let owner = source.path.split('/').next().filter(|_| source != self);
                let owner = owner.map(|owner| format!("{owner}:")).unwrap_or_default();
                format!("https://{host}/{}/compare/{base}...{owner}{branch}?expand=1", self.path)
            }
        }
    }
}

async fn public_host_behind(runner: &Runner, alias: &str) -> Option<&'static str> {
    let public = |name: &str| {
        let name = name.trim_start_matches("altssh.").trim_start_matches("ssh.");
        PUBLIC_HOSTS.into_iter().find(|host| *host == name)
    };
    if let Some(host) = public(alias) {
        return Some(host);
    }
    let settings = runner.answer(&["ssh", "-G", "--", alias]).await?;
    public(settings.lines().find_map(|line| line.strip_prefix("hostname "))?)
}

/// A company's own server may have any name, but the user's program knows it.
async fn kind_by_login(runner: &Runner, host: &str) -> Kind {
    let programs = [(Kind::GitHub, "gh", "GH_HOST"), (Kind::GitLab, "glab", "GITLAB_HOST")];
    for (kind, program, variable) in programs {
        let chosen = runner.answer(&["printenv", variable]).await.unwrap_or_default();
        if chosen.trim_end_matches('/').rsplit("//").next() == Some(host)
            || runner.answer(&[program, "config", "get", "user", "--host", host]).await.is_some()
        {
            return kind;
        }
    }
    Kind::Unknown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_url_gives_its_host_and_path_and_no_password() {
        for (url, expected) in [
            ("git@github.com:acme/shop.git", Some("github.com acme/shop")),
            ("ssh://git@gitlab.example:2222/a/b/shop.git/", Some("gitlab.example a/b/shop")),
            ("https://me:secret@GitHub.com/acme/shop", Some("github.com acme/shop")),
            ("https://git.example:8443/acme/shop.git", Some("git.example:8443 acme/shop")),
            ("/srv/git/shop.git", None),
            ("../a:b/shop.git", None),
            ("file:///srv/git/shop.git", None),
        ] {
            let found = Project::parse(url).map(|(it, _)| format!("{} {}", it.host, it.path));
            assert_eq!(found.as_deref(), expected, "{url}");
        }
    }
}
