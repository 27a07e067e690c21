//! The settings of `web_search`: who searches, and with which key.

use conflate::{Merge, option};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::Environment;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Merge)]
#[serde(default, deny_unknown_fields)]
#[merge(strategy = option::overwrite_with_some)]
pub struct SearchConfig {
    /// Who searches the web; by default the model's provider, if it is known to have a search
    service: Option<Choice>,
    /// The service's address, which SearXNG needs
    url: Option<String>,
    /// The variable that holds the service's key; BRAVE_API_KEY or TAVILY_API_KEY by default
    env_key: Option<String>,
    /// Whether searches need no question. This opens no host to commands
    pub allow: Option<bool>,
    /// US dollars for each of a provider's searches, beside the tokens; by default its list price
    pub price: Option<f64>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Provider,
    Searxng,
    Brave,
    Tavily,
    Off,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SearchService {
    Searxng,
    Brave,
    Tavily,
}

pub enum SearchSource {
    Off,
    /// The model's provider. With `is_assured`, the user says that even a gateway can search.
    Provider {
        is_assured: bool,
    },
    Service(ServiceEndpoint),
}

/// Not `Debug`, so that the key cannot reach a log by accident.
pub struct ServiceEndpoint {
    pub service: SearchService,
    /// The address of the search itself.
    pub url: Url,
    pub key: Option<String>,
}

impl SearchConfig {
    /// The variable with the service's key, which no command may get.
    pub(super) fn key_variable(&self) -> Option<&str> {
        let usual = match self.service {
            Some(Choice::Brave) => Some("BRAVE_API_KEY"),
            Some(Choice::Tavily) => Some("TAVILY_API_KEY"),
            Some(Choice::Searxng | Choice::Provider | Choice::Off) | None => None,
        };
        self.env_key.as_deref().or(usual)
    }

    /// The error says what the settings lack.
    pub fn source(&self, environment: &Environment) -> Result<SearchSource, String> {
        if self.price.is_some_and(|price| !(0.0..f64::INFINITY).contains(&price)) {
            return Err("`price` under [search] must be 0 or more".into());
        }
        let (service, usual_url) = match self.service {
            // The queries were not meant for the provider.
            None if self.url.is_some() || self.env_key.is_some() => {
                return Err("set `service` under [search] to searxng, brave or tavily".into());
            }
            None => return Ok(SearchSource::Provider { is_assured: false }),
            Some(Choice::Provider) => return Ok(SearchSource::Provider { is_assured: true }),
            Some(Choice::Off) => return Ok(SearchSource::Off),
            Some(Choice::Searxng) => (SearchService::Searxng, ""),
            Some(Choice::Brave) => {
                (SearchService::Brave, "https://api.search.brave.com/res/v1/web")
            }
            Some(Choice::Tavily) => (SearchService::Tavily, "https://api.tavily.com"),
        };
        let url = search_url(self.url.as_deref().unwrap_or(usual_url)).ok_or(
            "set `url` under [search] to an address such as http://127.0.0.1:8888, with no password",
        )?;
        let key = self.key_variable().map(|name| {
            environment
                .get(name)
                .map(str::to_owned)
                .ok_or(format!("set {name} to the service's key"))
        });
        Ok(SearchSource::Service(ServiceEndpoint { service, url, key: key.transpose()? }))
    }
}

/// Each service has its search at `/search`, which the user may have written or not.
fn search_url(typed: &str) -> Option<Url> {
    let mut url = Url::parse(typed.trim()).ok()?;
    let base = url.path().trim_end_matches('/');
    let path = format!("{}/search", base.strip_suffix("/search").unwrap_or(base));
    url.set_path(&path);
    url.set_fragment(None);
    let has_login = !url.username().is_empty() || url.password().is_some();
    (["http", "https"].contains(&url.scheme()) && !has_login).then_some(url)
}
