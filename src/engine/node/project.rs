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
    /// The mirror stays locked from its update, through the set-up command if that is due, until a
    /// worktree is made from it. Afterwards other jobs may change it.
    held: Mutex<Option<HeldMirror>>,
}

struct HeldMirror {
    mirror: Mirror,
    needs_setup: bool,
}

impl Project {
    pub async fn open(
        premises: Arc<Premises>,
        uplink: &Uplink,
        opening: Opening,
    ) -> io::Result<(Self, Opened)> {
        let Opening { settings, shipment, home_paths } = opening;
        let held = update(&premises, uplink, &shipment).await?;
        blocking(move || {
            let settings = premises.sandbox_settings(settings, held.mirror.root());
            let checkout =
                CheckoutInfo { origin: Some(shipment.snapshot.clone()), ..CheckoutInfo::default() };
            let (folder, enforcement) =
                premises.open(held.mirror.root(), &settings, checkout).map_err(io::Error::other)?;
            let folder = Arc::new(folder.with_home_paths(home_paths));
            let checkouts =
                Checkouts::new(folder.clone(), premises.home.clone(), premises.job.clone());
            let (opened, held) = (Opened { mirror: folder.info(), enforcement }, Some(held).into());
            Ok((Self { premises, shipment, settings, folder, checkouts, held }, opened))
        })
        .await
    }

    /// The mirror, in which only the set-up command runs.
    pub fn folder(&self) -> &Arc<Folder> {
        &self.folder
    }

    pub async fn finish_setup(self: Arc<Self>, has_passed: bool) -> io::Result<()> {
        let held = self.held.lock().take().filter(|_| has_passed);
        let Some(HeldMirror { mut mirror, .. }) = held else { return Ok(()) };
        let tree = self.folder.try_snapshot().await?;
        blocking(move || {
            let store = &self.premises.store;
            let mut prepared = store.compare(&self.shipment.snapshot, &tree)?;
            prepared.retain(|change| !is_unstored(change));
            mirror.note_setup(store, self.folder.left_out()?, prepared)?;
            mirror.seal(&self.shipment)?;
            *self.held.lock() = Some(HeldMirror { mirror, needs_setup: false });
            Ok(())
        })
        .await
    }

    /// `None` if the set-up command has to run first.
    pub async fn check_out(
        self: Arc<Self>,
        uplink: &Uplink,
        number: u64,
        tree: ObjectId,
    ) -> io::Result<Option<NewCheckout>> {
        uplink
            .fetch(vec![Store::folder(tree.clone())], Some(self.shipment.snapshot.clone()))
            .await?;
        let held = self.hold_mirror(uplink).await?;
        if held.needs_setup {
            *self.held.lock() = Some(held);
            return Ok(None);
        }
        blocking(move || {
            let (store, mirror) = (&self.premises.store, held.mirror);
            // The mirror has no ignored file that was not sent or built on purpose.
            let (tree, seeds) =
                (mirror.prepared(store, &tree)?, (mirror.seeds(store)?, vec!["*".to_owned()]));
            self.checkouts
                .create(&number.to_string(), &tree, seeds, &self.settings)
                .map(Some)
                .map_err(io::Error::other)
        })
        .await
    }

    /// Brings the mirror back to this job's shipment, if another job has changed what worktrees take from it.
    async fn hold_mirror(self: &Arc<Self>, uplink: &Uplink) -> io::Result<HeldMirror> {
        let this = self.clone();
        let serving = blocking(move || {
            if let Some(held) = this.held.lock().take() {
                return Ok(Some(held));
            }
            let mirror = Mirror::lock(&this.premises.projects(), &this.shipment, false)?;
            let serves = mirror.serves(&this.premises.store, &this.shipment);
            serves.map(|serves| serves.then_some(HeldMirror { mirror, needs_setup: false }))
        });
        match serving.await? {
            Some(held) => Ok(held),
            None => update(&self.premises, uplink, &self.shipment).await,
        }
    }
}

async fn update(
    premises: &Premises,
    uplink: &Uplink,
    shipment: &Shipment,
) -> io::Result<HeldMirror> {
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
        return Ok(HeldMirror { mirror, needs_setup: false });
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
        Ok(HeldMirror { mirror, needs_setup })
    })
    .await
}
