//! OpenAI's side of Sign in with ChatGPT, in front of the scripted model. The rules are those of
//! <https://developers.openai.com/siwc/token-sharing-open-source>.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use url::form_urlencoded;

use crate::support::*;

const SCOPES: &str =
    "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct";
#[rustfmt::skip]
const UNSUPPORTED: [&str; 16] = [
    "background", "conversation", "max_output_tokens", "max_tool_calls", "metadata", "moderation",
    "multi_agent", "prompt", "prompt_cache_retention", "safety_identifier", "temperature",
    "top_logprobs", "top_p", "truncation", "user", "previous_response_id",
];

static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

pub type Form = HashMap<String, String>;

#[derive(Clone)]
pub struct OpenAi(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    issuer: String,
    /// Each authorization request. Its code is its index.
    pub authorizations: Vec<Form>,
    /// The tokens' number, for each client whose login is alive.
    logins: HashMap<String, usize>,
    issued: usize,
    pub refreshes: usize,
    /// Claims that replace the right ones in the next ID token.
    pub next_claims: Value,
    pub forges_signature: bool,
    pub granted_scopes: Option<&'static str>,
    pub refuses_access_tokens_up_to: usize,
    pub is_down: bool,
    /// Holds back the answer to a refresh, after the old token has been spent.
    pub refresh_latch: Option<Latch>,
}

pub fn error(status: u16, code: &str) -> Reply {
    Reply::plain(status, "", &json!({"error": {"code": code, "message": "No."}}).to_string())
}

fn ok(body: Value) -> Reply {
    Reply::plain(200, "content-type: application/json\r\n", &body.to_string())
}

fn form(encoded: &[u8]) -> Form {
    form_urlencoded::parse(encoded).into_owned().collect()
}

impl OpenAi {
    pub fn before(model: &Model) -> Self {
        let issuer = model.url.trim_end_matches("/v1").to_owned();
        let openai = Self(Arc::new(Mutex::new(State { issuer, ..State::default() })));
        let shared = openai.clone();
        model.put_behind(move |head, body| shared.state().answer(head, body));
        openai
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Plays the user who agrees on `page`. Returns where the browser is sent.
    pub fn authorize(&self, page: &str) -> String {
        let (address, query) = page.trim().split_once('?').unwrap();
        let (mut asked, mut state) = (form(query.as_bytes()), self.state());
        assert_eq!(address, format!("{}/api/accounts/authorize", state.issuer));
        assert_eq!(asked["resource"], format!("{}/v1", state.issuer));
        let fixed = ["response_type", "scope", "code_challenge_method"].map(|name| &*asked[name]);
        assert_eq!(fixed, ["code", SCOPES, "S256"]);
        assert!(asked["ext_agent_host_id"].starts_with("urn:uuid:"));
        let redirect = url::Url::parse(&asked["redirect_uri"]).unwrap();
        assert_eq!((redirect.host_str(), redirect.path()), (Some("127.0.0.1"), "/auth/callback"));
        let (code, is_new) =
            (state.authorizations.len(), asked["client_id"] == "dynamic_agent_client");
        assert_eq!(asked.get("agent_name_hint").map(String::as_str), is_new.then_some("Reins"));
        let mut back = format!("{redirect}?code={code}&state={}", asked["state"]);
        if is_new {
            asked.insert("client_id".into(), format!("oaiapp_{code}"));
            back += &format!("&client_id=oaiapp_{code}");
        }
        state.authorizations.push(asked);
        back
    }

    /// As when the user disconnects Reins in ChatGPT's settings.
    pub fn disconnect(&self) {
        self.state().logins.clear();
    }

    pub fn logins(&self) -> usize {
        self.state().logins.len()
    }
}

impl State {
    fn answer(&mut self, head: &mut String, body: &mut Vec<u8>) -> Option<Reply> {
        let issuer = &self.issuer;
        Some(match head.split(" HTTP/").next().unwrap() {
            "GET /.well-known/openid-configuration" => ok(json!({
                "issuer": issuer,
                "jwks_uri": format!("{issuer}/.well-known/jwks.json"),
                "revocation_endpoint": format!("{issuer}/api/accounts/oauth/revoke"),
            })),
            "GET /.well-known/jwks.json" => {
                let PublicKeyComponents::<Vec<u8>> { n, e } = KEY.public_key().into();
                let [n, e] = [n, e].map(|number| BASE64.encode(number));
                ok(json!({"keys": [{"kty": "RSA", "kid": "one", "alg": "RS256", "n": n, "e": e}]}))
            }
            route if route.starts_with("POST /api/") && self.is_down => {
                Reply::plain(503, "", "down")
            }
            "POST /api/accounts/oauth/token" => self.token(&form(body)),
            "POST /api/accounts/oauth/revoke" => {
                let asked = form(body);
                assert_eq!(asked["token_type_hint"], "refresh_token");
                self.logins.retain(|client, number| {
                    *client != asked["client_id"] || asked["token"] != refresh_token(*number)
                });
                Reply::plain(200, "", "")
            }
            _ => return self.admit(head, body),
        })
    }

    fn token(&mut self, asked: &Form) -> Reply {
        assert_eq!(asked["resource"], format!("{}/v1", self.issuer));
        assert!(!asked.contains_key("scope") && !asked.contains_key("client_secret"));
        let (client, mut id_token, mut latch) = (&asked["client_id"], None, None);
        if asked["grant_type"] == "refresh_token" {
            self.refreshes += 1;
            // A spent token ends the whole login.
            match self.logins.remove(client) {
                None => return Reply::plain(400, "", r#"{"error": "invalid_grant"}"#),
                Some(number) if asked["refresh_token"] != refresh_token(number) => {
                    return error(401, "refresh_token_reused");
                }
                Some(_) => latch = self.refresh_latch.take(),
            }
        } else {
            let begun = self.authorizations[asked["code"].parse::<usize>().unwrap()].clone();
            let challenge = BASE64.encode(digest(&SHA256, asked["code_verifier"].as_bytes()));
            assert_eq!(
                [client, &asked["redirect_uri"], &challenge],
                ["client_id", "redirect_uri", "code_challenge"].map(|name| &begun[name])
            );
            id_token = Some(self.id_token(&begun));
        }
        self.issued += 1;
        self.logins.insert(client.clone(), self.issued);
        let grant = json!({
            "access_token": access_token(self.issued), "refresh_token": refresh_token(self.issued),
            "id_token": id_token, "token_type": "Bearer",
            "expires_in": 3600,
            "scope": self.granted_scopes.unwrap_or(SCOPES),
        });
        ok(grant).after(move || latch.iter().for_each(Latch::wait))
    }

    fn id_token(&mut self, begun: &Form) -> String {
        let mut claims = json!({
            "iss": self.issuer, "aud": [begun["client_id"]], "nonce": begun["nonce"], "sub": "user-1",
            "email": "ada@example.com", "exp": jiff::Timestamp::now().as_second() + 3600,
        });
        for (name, value) in self.next_claims.take().as_object().into_iter().flatten() {
            claims[name] = value.clone();
        }
        let parts = [json!({"alg": "RS256", "kid": "one"}), claims];
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        let mut signature = vec![0; KEY.public_modulus_len()];
        let random = aws_lc_rs::rand::SystemRandom::new();
        KEY.sign(&RSA_PKCS1_SHA256, &random, signed.as_bytes(), &mut signature).unwrap();
        signature[9] ^= u8::from(std::mem::take(&mut self.forges_signature));
        format!("{signed}.{}", BASE64.encode(signature))
    }

    /// Hands a valid request on to the model, with the client in place of its token.
    fn admit(&self, head: &mut String, body: &mut Vec<u8>) -> Option<Reply> {
        let login = self.logins.iter().find(|(_, number)| {
            **number > self.refuses_access_tokens_up_to
                && head.contains(&format!("Bearer {}\r", access_token(**number)))
        });
        let Some((client, number)) = login else {
            return Some(Reply::plain(401, "", r#"{"detail": "Unauthorized"}"#));
        };
        *head = head.replace(&access_token(*number), client);
        if head.starts_with("GET /v1/models ") {
            let model = |slug, visibility| json!({"slug": slug, "visibility": visibility, "context_window": 272_000});
            let models = [model("hidden", "hide"), model("sol", "list"), model("luna", "list")];
            return Some(ok(json!({"models": models})));
        }
        let request =
            serde_json::from_slice(body).ok().filter(|_| head.starts_with("POST /v1/responses "));
        let Some(request) = request else {
            return Some(error(403, "subscription_sharing_route_not_supported"));
        };
        let Some(plain) = without_namespace(request) else {
            return Some(error(400, "subscription_sharing_unsupported_capability"));
        };
        *body = plain.to_string().into();
        None
    }
}

/// `None` if a plan does not take the request.
fn without_namespace(mut request: Value) -> Option<Value> {
    let has_unsupported = UNSUPPORTED.iter().any(|field| request.get(field).is_some());
    if has_unsupported || request["stream"] != true {
        return None;
    }
    let mut name = None;
    if let Some(tools) = request.get_mut("tools") {
        let [namespace] = &tools.as_array()?[..] else { return None };
        (namespace["type"] == "namespace" && namespace["description"].is_string()).then_some(())?;
        name = Some(namespace["name"].clone());
        *tools = namespace["tools"].clone();
    }
    for item in request["input"].as_array_mut()? {
        let is_call = item["type"].as_str()?.ends_with("_call");
        let namespace = item.as_object_mut()?.shift_remove("namespace");
        (item["role"] != "system" && namespace == name.clone().filter(|_| is_call)).then_some(())?;
    }
    Some(request)
}

pub fn access_token(number: usize) -> String {
    format!("head.claims.access-signature-{number:04}")
}

pub fn refresh_token(number: usize) -> String {
    format!("refresh-token-{number:04}")
}
