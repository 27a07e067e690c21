//! Notifies the browsers that have asked for it, through their push services (RFC 8030 and 8292).
//! That reaches a phone whose page is closed.

mod encryption;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine as _};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;
use url::Url;

use crate::config::{Home, read_regular, write_atomically};
use crate::protocol::{Alert, IoContext, Layer, Problem};
use crate::provider;
use crate::token::SecretToken;

/// Beyond this, the oldest subscription is dropped.
const MAX_SUBSCRIPTIONS: usize = 20;
const MAX_FILE_BYTES: u64 = 1_000_000;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The pauses before each further try at a push service that has failed.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_secs(2), Duration::from_secs(20), Duration::from_secs(120)];
/// How long a push service keeps a notification for a phone that is off, and how long our signature holds.
const LIFETIME_SECONDS: i64 = 12 * 60 * 60;
/// Apple's service wants a contact. This one tells it nothing about the user.
const CONTACT: &str = "mailto:nobody@example.com";

pub struct Push {
    path: PathBuf,
    key: KeyPair,
    stored: Mutex<Stored>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The link's token. Browsers that had another one are told nothing.
    token: String,
    key: String,
    subscriptions: Vec<Subscription>,
}

/// As a browser's `PushSubscription` writes itself.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    endpoint: Url,
    keys: Keys,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Keys {
    p256dh: String,
    auth: String,
}

impl Push {
    pub fn open(home: &Home, token: &SecretToken) -> Result<Self, Problem> {
        let path = home.server_state().join("push.json");
        let stored = read_regular(&path, MAX_FILE_BYTES)
            .ok()
            .and_then(|it| serde_json::from_slice::<Stored>(&it).ok());
        let kept = stored
            .filter(|it| token.matches(&it.token))
            .and_then(|it| Some((KeyPair::from_pem(&it.key).ok()?, it)));
        if let Some((key, stored)) = kept {
            return Ok(Self { path, key, stored: stored.into() });
        }
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
            .map_err(std::io::Error::other)
            .doing("write", &path)?;
        let stored = Stored {
            token: token.as_str().into(),
            key: key.serialize_pem(),
            subscriptions: Vec::new(),
        };
        Ok(Self { path, key, stored: stored.into() })
    }

    pub fn public_key(&self) -> String {
        BASE64.encode(self.key.public_key_raw())
    }

    /// A new subscription is tried at once, so that the user hears now if it does not work.
    pub async fn subscribe(&self, subscription: Subscription) -> Result<(), Problem> {
        if self.stored.lock().subscriptions.contains(&subscription) {
            return Ok(());
        }
        let greeting = Alert {
            session: String::new(),
            message: "Reins will tell you when a session needs you.".into(),
        };
        let status = self.send(&subscription, &greeting).await?;
        if !status.is_success() {
            return Err(failure(format!("the push service answered {status}")));
        }
        self.change(|all| {
            all.retain(|old| old.endpoint != subscription.endpoint);
            all.push(subscription);
            all.drain(..all.len().saturating_sub(MAX_SUBSCRIPTIONS));
        })
    }

    /// Passes each alert on to every browser. A slow push service holds up no other.
    pub async fn forward(self: Arc<Self>, mut alerts: UnboundedReceiver<Alert>) {
        while let Some(alert) = alerts.recv().await {
            let (push, all) = (self.clone(), self.stored.lock().subscriptions.clone());
            tokio::spawn(async move {
                futures_util::future::join_all(all.iter().map(|it| push.deliver(it, &alert))).await
            });
        }
    }

    async fn deliver(&self, subscription: &Subscription, alert: &Alert) {
        for pause in [Duration::ZERO].into_iter().chain(RETRY_PAUSES) {
            tokio::time::sleep(pause).await;
            match self.send(subscription, alert).await {
                Ok(status) if status.is_success() => return,
                Ok(StatusCode::NOT_FOUND | StatusCode::GONE) => {
                    return drop(self.change(|all| all.retain(|it| it != subscription)));
                }
                Ok(status) => {
                    tracing::warn!(%status, "a push service refused a notification");
                    if !status.is_server_error() && status != StatusCode::TOO_MANY_REQUESTS {
                        return;
                    }
                }
                Err(problem) => {
                    tracing::warn!(error = problem.message, "a notification was not sent")
                }
            }
        }
    }

    async fn send(
        &self,
        Subscription { endpoint, keys }: &Subscription,
        alert: &Alert,
    ) -> Result<StatusCode, Problem> {
        let is_private = endpoint.scheme() == "https" || provider::is_loopback(endpoint);
        let body = BASE64
            .decode(&keys.p256dh)
            .ok()
            .zip(BASE64.decode(&keys.auth).ok())
            .filter(|_| is_private);
        let body = body.and_then(|(key, secret)| {
            encryption::encrypt(json!(alert).to_string().as_bytes(), &key, &secret).ok()
        });
        let body = body.ok_or_else(|| failure("the browser's subscription is not valid".into()))?;
        let expiry = jiff::Timestamp::now().as_second() + LIFETIME_SECONDS;
        let claims =
            json!({"aud": endpoint.origin().ascii_serialization(), "exp": expiry, "sub": CONTACT});
        let key = EncodingKey::from_ec_der(self.key.serialized_der());
        let signed = jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &key)
            .map_err(|error| failure(format!("a notification cannot be signed: {error}")))?;
        let response = async {
            provider::client(endpoint)?
                .post(endpoint.clone())
                .header("authorization", format!("vapid t={signed}, k={}", self.public_key()))
                .header("content-encoding", "aes128gcm")
                .header("ttl", LIFETIME_SECONDS)
                .header("urgency", "high")
                .timeout(REQUEST_TIMEOUT)
                .body(body)
                .send()
                .await
        };
        let host = endpoint.host_str().unwrap_or_default();
        response
            .await
            .map(|it| it.status())
            .map_err(|_| failure(format!("Reins cannot reach the push service at {host}")))
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Subscription>)) -> Result<(), Problem> {
        let mut stored = self.stored.lock();
        change(&mut stored.subscriptions);
        write_atomically(&self.path, json!(*stored).to_string().as_bytes())
            .doing("write", &self.path)
    }
}

fn failure(message: String) -> Problem {
    Problem::new(
        Layer::Network,
        message,
        "Try again, or have the `notify` setting call a service of yours.",
    )
}
