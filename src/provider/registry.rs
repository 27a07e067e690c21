//! All the models that the user's settings and keys can reach.

use std::collections::BTreeSet;

use super::vendor::DEFAULT_MODEL;
use super::{ModelServer, Provider, ProviderContext, VendorAgent};
use crate::config::{Config, Environment, Home, Model, ModelMetadata, Preset, VENDORS, chatgpt};
use crate::protocol::{ModelInfo, Problem, provider_of};

pub struct ProviderRegistry {
    pub config: Config,
    pub home: Home,
    pub environment: Environment,
    pub context: ProviderContext,
}

impl ProviderRegistry {
    pub fn resolve(&self, name: Option<&str>) -> Result<Model, Problem> {
        self.config.resolve_model(name, &self.home, &self.environment)
    }

    pub fn open(&self, name: Option<&str>) -> Result<Provider, Problem> {
        let model = self.resolve(name)?;
        Ok(match model.endpoint.program.clone().zip(self.context.vendors.clone()) {
            Some((program, host)) => {
                Provider::Vendor(VendorAgent::new(model, program, host)?.into())
            }
            None => Provider::Http(ModelServer::new(model, &self.context).into()),
        })
    }

    /// Whether a subscription pays for `model`, or would if the model could be opened.
    pub fn is_subscription(&self, model: &str) -> bool {
        self.config.is_subscription(provider_of(model), &self.home, &self.environment)
    }

    /// The vendors' agents whose programs are found, and those that the user has configured.
    pub fn installed_agents(&self) -> Vec<VendorAgent> {
        let vendors = VENDORS.iter().map(|vendor| vendor.name);
        let names: BTreeSet<_> = vendors.chain(self.config.provider_names()).collect();
        let open = |name| match self.open(Some(&format!("{name}/{DEFAULT_MODEL}"))) {
            Ok(Provider::Vendor(agent)) => Some(*agent),
            Ok(_) | Err(_) => None,
        };
        names.into_iter().filter_map(open).collect()
    }

    /// The providers that are set up. A local preset counts only once used, so no port is probed.
    pub fn providers(&self, in_use: &str) -> Vec<String> {
        let default = self.config.model_name(None, &self.environment).unwrap_or_default();
        let used = [in_use, &default].map(|model| model.split('/').next().unwrap_or_default());
        let mut names: Vec<String> = Vec::new();
        let accounts = chatgpt::signed_in(&self.home);
        let accounts = accounts.iter().map(|(name, _)| name.as_str());
        let vendors = VENDORS.iter().map(|vendor| vendor.name);
        for name in
            used.into_iter().chain(accounts).chain(self.config.provider_names()).chain(vendors)
        {
            let is_ready = || self.open(Some(&format!("{name}/{DEFAULT_MODEL}"))).is_ok();
            if !names.iter().any(|known| known == name) && is_ready() {
                names.push(name.to_owned());
            }
        }
        names
    }

    /// Lists a provider's models. If its server fails to, returns the known ones and the error.
    pub async fn list_models(&self, provider: &str) -> (Vec<ModelInfo>, Option<Problem>) {
        let endpoint = match self.config.endpoint(provider, &self.home, &self.environment) {
            Ok(endpoint) => endpoint,
            Err(problem) => return (Vec::new(), Some(problem)),
        };
        let model = |id: &str| self.config.model_at(provider, id, endpoint.clone());
        let offer = |id: &str, reported: ModelMetadata| {
            let mut model = model(id);
            model.learn(reported);
            let ModelMetadata { context, prices } = model.metadata();
            ModelInfo { name: model.name, context, prices: prices.map(|p| (p.input, p.output)) }
        };
        if endpoint.program.is_some() {
            return (vec![offer(DEFAULT_MODEL, ModelMetadata::default())], None);
        }
        match ModelServer::new(model(""), &self.context).list_models().await {
            Ok(listed) => {
                (listed.iter().map(|(id, reported)| offer(id, *reported)).collect(), None)
            }
            Err(problem) => {
                let preset = Preset::named(provider);
                let is_own = preset.is_some_and(|preset| preset.is_at(&endpoint.base_url));
                let known = self.config.known_models.served_by(provider).filter(|_| is_own);
                let ids: BTreeSet<_> =
                    known.chain(preset.and_then(|it| it.default_model)).collect();
                (ids.iter().map(|id| offer(id, ModelMetadata::default())).collect(), Some(problem))
            }
        }
    }
}
