//! Opens a session. Where its journal and this launch's flags both have a say, the flags win, and
//! the journal is told so.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Session, Shared};
use crate::engine::alerts::Alerts;
use crate::engine::hub::Hub;
use crate::engine::mentions::Uploads;
use crate::engine::models::Seat;
use crate::engine::presence::Away;
use crate::engine::queries::Caches;
use crate::engine::routing::Routing;
use crate::engine::site::Site;
use crate::engine::spending::Spending;
use crate::engine::state::State;
use crate::engine::{Setup, hooks};
use crate::extensions::mcp::Servers;
use crate::journal::Journal;
use crate::policy::{Confinement, Policy};
use crate::protocol::{AgentId, Enforcement, Lifetime, Problem, Record};
use crate::provider::Provider;
use crate::sandbox::{Enclosure, Network};
use crate::workspace::{Recorder, Store, Worktrees, real};

impl Session {
    pub fn open(mut setup: Setup) -> Result<Self, Problem> {
        let (journal, entries) = match &setup.resume {
            Some(id) => Journal::open(&setup.home, id)?,
            None => (Journal::create(&setup.home, &setup.workspace)?, Vec::new()),
        };
        let state = State::of(&entries);
        let lifetime = if setup.attended { Lifetime::Watched } else { Lifetime::Scripted };
        let hub = Hub::new(entries, lifetime);

        let provider = first_model(&mut setup, &state);
        let kept_dial = state.dial.filter(|_| setup.attended);
        let dial = setup.dial.or(kept_dial).or(setup.roster.config.routing.dial);
        let is_routed = !setup.listed.is_empty() && Arc::ptr_eq(&provider, &setup.provider);

        let Enclosure { workspace, sandbox, enforcement } =
            Enclosure::open(setup.workspace.clone(), &setup.home, &setup.boundary);
        let confinement = match enforcement {
            Enforcement::Full | Enforcement::Partial(_) => Confinement::Enforced,
            Enforcement::Unavailable(_) if !setup.vouched_for => Confinement::Unavailable,
            Enforcement::Unavailable(_) | Enforcement::Waived => Confinement::Waived,
        };
        let mode = setup.mode.or(state.mode.filter(|_| setup.keeps_mode)).unwrap_or_default();
        let policy = Policy::new(mode, confinement, setup.attended, setup.rules.clone());
        // Of all sessions, the agent may read only the long output of its own.
        let output_folder = real(&journal.output_folder());
        workspace.boundary().show(output_folder.clone());
        let network = match &sandbox {
            Some(sandbox) => sandbox.network.clone(),
            None => Network::new(&setup.boundary).into(),
        };

        let (config, environment) = (&setup.roster.config, &setup.roster.environment);
        let confined = (sandbox.is_some() && !config.mcp.is_empty())
            .then(|| environment.with(network.stand_ins()));
        let servers = Servers::new(&config.mcp, environment, confined.as_ref());
        setup.warnings.extend(hooks::warnings(&config.hooks));
        setup.warnings.extend(servers.warning());

        let store = Store::new(&setup.home);
        let recorder = Recorder::new(workspace.clone(), store.clone(), journal.write_log());
        sandbox.iter().for_each(|sandbox| sandbox.observe(recorder.clone()));
        let has_reports = sandbox.as_ref().is_some_and(|sandbox| sandbox.reports_writes());
        let session = Self {
            recorder,
            worktrees: Mutex::new(Worktrees::new(workspace.clone(), store.clone(), has_reports)),
            neighbours: Mutex::default(),
            reservation: Default::default(),
            servers,
            network,
            site: Site::users(workspace, sandbox, store.clone()).into(),
            enforcement,
            output_folder,
            declined: Mutex::default(),
            seat: Mutex::new(Seat::new(provider)),
            rate_limits: Mutex::default(),
            routing: Routing::new(is_routed.then(|| dial.unwrap_or_default())),
            spending: Spending::new(setup.max_cost, setup.max_time),
            presence: Mutex::default(),
            alerts: Alerts::default(),
            uploads: Uploads::default(),
            jobs: Arc::default(),
            landing: tokio::sync::Mutex::default(),
            stir: Notify::new(),
            is_retry_due: false.into(),
            caches: Caches::default(),
            shared: Mutex::new(Shared { journal, state, policy, hub, busy: HashMap::new() }),
            setup,
            store,
        };
        session.record_flags()?;
        Ok(session)
    }

    /// Those that differ from what the journal last said.
    fn record_flags(&self) -> Result<(), Problem> {
        let (setup, main) = (&self.setup, AgentId::main());
        if let Some(task) = setup.evaluation.clone() {
            self.record(&main, Record::Evaluation { task })?;
        }
        if setup.afk {
            self.set_away(Some(Away::Declared))?;
        } else if setup.attended && self.state(|state| state.is_away) {
            // What happened after they left is still to be shown to them.
            self.set_away(Some(Away::Noticed))?;
        }
        let mode = self.policy(|policy| policy.mode());
        if mode != self.state(|state| state.mode.unwrap_or_default()) {
            self.set_mode(mode)?;
        }
        let commands = &setup.required_checks;
        if !commands.is_empty() && self.state(|state| state.required_checks != *commands) {
            self.record(&main, Record::RequiredChecks { commands: commands.clone() })?;
        }
        if setup.measure.is_some() && self.state(|state| state.measure != setup.measure) {
            self.record(&main, Record::Measure { measure: setup.measure.clone() })?;
        }
        setup.pins.iter().try_for_each(|text| self.pin(text))
    }
}

/// A person goes on with the model that they last chose in this session.
fn first_model(setup: &mut Setup, state: &State) -> Arc<Provider> {
    let keeps_model = setup.attended && !setup.model_named && setup.dial.is_none();
    let Some(name) = state.model.as_deref().filter(|_| keeps_model) else {
        return setup.provider.clone();
    };
    match setup.roster.open(Some(name)) {
        Ok(provider) => provider.into(),
        Err(Problem { message, .. }) => {
            setup.warnings.push(format!("This session's own model cannot be used: {message}."));
            setup.provider.clone()
        }
    }
}
