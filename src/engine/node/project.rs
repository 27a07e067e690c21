//! On a node: brings the mirror of the user's folder up to date, and makes worktrees from it.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::messages::{Opened, Opening};
use super::premises::Premises;
use super::uplink::Uplink;
use crate::engine::blocking::blocking;
use crate::engine::files::checkout::is_unstored;
use crate::engine::folder::{Checkouts, Folder, NewCheckout};
use crate::protocol::ObjectId;
use crate::sandbox::SandboxSettings;
use crate::workspace::{CheckoutInfo, Mirror, Shipment, Store};

/// The project that this job works on.
pub struct Project {
    premises: Arc<Premises>,
    shipment: Shipment,
    settings: SandboxSettings,
    folder: Arc<Folder>,
    checkouts: Checkouts,
    /// The mirror stays locked while the set-up command runs in it.
    in_setup: Mutex<Option<Mirror>>,
}

impl Project {
    pub async fn open(
        premises: Arc<Premises>,
        uplink: &Uplink,
        opening: Opening,
    ) -> io::Result<(Self, Opened)> {
        let Opening { settings, shipment, home_paths } = opening;
        let (mirror, needs_setup) = update(&premises, uplink, &shipment).await?;
        blocking(move || {
            let settings = premises.sandbox_settings(settings, mirror.root());
            let checkout =
                CheckoutInfo { origin: Some(shipment.snapshot.clone()), ..CheckoutInfo::default() };
            let (folder, enforcement) =
                premises.open(mirror.root(), &settings, checkout).map_err(io::Error::other)?;
            let folder = Arc::new(folder.with_home_paths(home_paths));
            let checkouts =
                Checkouts::new(folder.clone(), premises.home.clone(), premises.job.clone());
            let (opened, in_setup) = (
                Opened { mirror: folder.info(), enforcement, needs_setup },
                needs_setup.then_some(mirror).into(),
            );
            Ok((Self { premises, shipment, settings, folder, checkouts, in_setup }, opened))
        })
        .await
    }

    /// The mirror, in which only the set-up command runs.
    pub fn folder(&self) -> &Arc<Folder> {
        &self.folder
    }

    pub fn snapshot(&self) -> &ObjectId {
        &self.shipment.snapshot
    }

    pub async fn finish_setup(self: Arc<Self>) -> io::Result<()> {
        let tree = self.folder.try_snapshot().await?;
        blocking(move || {
            let (store, mut mirror) =
                (&self.premises.store, self.in_setup.lock().take().ok_or(io::ErrorKind::NotFound)?);
            let mut prepared = store.compare(self.snapshot(), &tree)?;
            prepared.retain(|change| !is_unstored(change));
            mirror.note_setup(store, self.folder.left_out()?, prepared)?;
            mirror.seal(&self.shipment)
        })
        .await
    }

    /// Blocks.
    pub fn check_out(&self, number: u64, tree: &ObjectId) -> io::Result<NewCheckout> {
        let (store, mirror) =
            (&self.premises.store, Mirror::lock(&self.premises.projects(), &self.shipment, false)?);
        // The mirror has no ignored file that was not sent or built on purpose.
        let (tree, seeds) =
            (mirror.prepared(store, tree)?, (mirror.seeds(store)?, vec!["*".to_owned()]));
        self.checkouts
            .create(&number.to_string(), &tree, seeds, &self.settings)
            .map_err(io::Error::other)
    }
}

/// Returns the locked mirror, and whether the set-up command has to run in it.
async fn update(
    premises: &Premises,
    uplink: &Uplink,
    shipment: &Shipment,
) -> io::Result<(Mirror, bool)> {
    let lock = async |to_change| {
        let (projects, store, shipment) =
            (premises.projects(), premises.store.clone(), shipment.clone());
        blocking(move || {
            let mirror = Mirror::lock(&projects, &shipment, to_change)?;
            let held = mirror.shipment(&store).cloned();
            io::Result::Ok((mirror, held))
        })
        .await
    };
    // Jobs that find the mirror up to date need not take turns.
    if let (mirror, Some(held)) = lock(false).await?
        && held == *shipment
    {
        return Ok((mirror, false));
    }
    let (mut mirror, held) = lock(true).await?;
    uplink
        .fetch(
            vec![Store::folder(shipment.snapshot.clone())],
            held.as_ref().map(|it| it.snapshot.clone()),
        )
        .await?;
    let like = held.map_or(shipment.snapshot.clone(), |it| it.contents);
    uplink.fetch(vec![Store::folder(shipment.contents.clone())], Some(like)).await?;

    let (store, own) = (premises.store.clone(), shipment.clone());
    let (mut mirror, large) =
        blocking(move || mirror.update(&store, &own).map(|large| (mirror, large))).await?;
    for path in large {
        uplink.fetch_large_file(&path, &mirror).await?;
    }
    let (needs_setup, own) = (mirror.needs_setup(shipment), shipment.clone());
    blocking(move || {
        own.ignore_rules.iter().try_for_each(|rules| mirror.start_repository(rules))?;
        if !needs_setup {
            mirror.seal(&own)?;
        }
        Ok((mirror, needs_setup))
    })
    .await
}
