//! The requests to OpenAI's authorization server. Nothing here reads or writes a file.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
    BasicTokenType,
};
use oauth2::{
    AuthUrl, AuthorizationCode, ClientId, CsrfToken, EndpointNotSet, EndpointSet, ExtraTokenFields,
    HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken,
    RequestTokenError, Scope, StandardRevocableToken, StandardTokenResponse, TokenResponse,
    TokenUrl,
};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::PLAN_SCOPE;
use crate::config::chatgpt::{BASE_URL, Tokens};
use crate::provider::assembly::items;
use crate::provider::fault::{deepest_cause, own_words};
use crate::provider::http;
use crate::{clock, text};

const ISSUER: &str = "https://auth.openai.com";
const SCOPES: [&str; 6] =
    ["openid", "profile", "email", "offline_access", "resource.invoke", PLAN_SCOPE];
const USUAL_LIFETIME: Duration = Duration::from_secs(60 * 60);
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESPONSE_BYTES: usize = 500_000;

#[derive(Debug, Serialize, Deserialize)]
struct OpenIdFields {
    id_token: Option<String>,
}

impl ExtraTokenFields for OpenIdFields {}

type Grant = StandardTokenResponse<OpenIdFields, BasicTokenType>;
type OAuthClient = oauth2::Client<
    BasicErrorResponse,
    Grant,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;

#[derive(Debug)]
pub struct AuthError {
    /// OAuth's code for the error, such as `invalid_grant`.
    pub code: Option<String>,
    /// True if the same request may work later.
    pub is_transient: bool,
    words: String,
}

impl AuthError {
    fn lasting(words: impl Into<String>) -> Self {
        Self { code: None, is_transient: false, words: words.into() }
    }
}

impl From<reqwest::Error> for AuthError {
    fn from(error: reqwest::Error) -> Self {
        let words = format!("OpenAI cannot be reached: {}", deepest_cause(&error));
        Self { code: None, is_transient: !error.is_builder(), words }
    }
}

impl From<RequestTokenError<Self, BasicErrorResponse>> for AuthError {
    fn from(error: RequestTokenError<Self, BasicErrorResponse>) -> Self {
        match error {
            RequestTokenError::Request(error) => error,
            _ => Self::lasting("OpenAI's answer holds no tokens"),
        }
    }
}

impl fmt::Display for AuthError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}

impl std::error::Error for AuthError {}

/// The secrets of one attempt to sign in.
pub struct Attempt {
    pub page: Url,
    pub state: CsrfToken,
    nonce: CsrfToken,
    verifier: PkceCodeVerifier,
    redirect: RedirectUrl,
}

/// The claims of an ID token that has been verified.
#[derive(Clone, Deserialize)]
pub struct Identity {
    #[serde(rename = "sub")]
    pub subject: String,
    pub email: Option<String>,
    nonce: Option<String>,
}

pub struct AuthServer {
    issuer: Url,
    resource: Url,
    http: Client,
}

impl AuthServer {
    /// Any server but OpenAI's own API has to issue its tokens itself.
    pub fn of(base_url: &Url) -> Result<Self, AuthError> {
        let issuer = Url::parse(ISSUER).ok().filter(|_| base_url.as_str() == BASE_URL);
        let issuer = issuer.unwrap_or_else(|| base_url.clone());
        Ok(Self { http: http::client(&issuer)?, issuer, resource: base_url.clone() })
    }

    pub fn begin(&self, client_id: &str, redirect: Url, hints: &[(&str, &str)]) -> Attempt {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (nonce, redirect) = (CsrfToken::new_random(), RedirectUrl::from_url(redirect));
        let client = self.client(client_id).set_redirect_uri(redirect.clone());
        let request = client
            .authorize_url(CsrfToken::new_random)
            .add_scopes(SCOPES.map(|scope| Scope::new(scope.to_owned())))
            .set_pkce_challenge(challenge)
            .add_extra_param("resource", self.resource.as_str())
            .add_extra_param("nonce", nonce.secret().clone());
        let request = hints.iter().fold(request, |request, it| request.add_extra_param(it.0, it.1));
        let (page, state) = request.url();
        Attempt { page, state, nonce, verifier, redirect }
    }

    pub async fn exchange(
        &self,
        client_id: &str,
        code: &str,
        attempt: Attempt,
    ) -> Result<(Identity, Tokens), AuthError> {
        let client = self.client(client_id).set_redirect_uri(attempt.redirect);
        let grant = client
            .exchange_code(AuthorizationCode::new(code.to_owned()))
            .set_pkce_verifier(attempt.verifier)
            .add_extra_param("resource", self.resource.as_str())
            .request_async(&|request| self.post(request))
            .await?;
        let id_token = grant.extra_fields().id_token.as_deref().unwrap_or_default();
        let identity = self.verify(id_token, client_id).await?;
        if identity.nonce.as_ref() != Some(attempt.nonce.secret()) {
            return Err(AuthError::lasting("the ID token is not valid: it is another sign-in's"));
        }
        // OAuth lets a server leave out the scopes if it grants all that were asked for.
        Ok((identity, tokens(&grant, None, &SCOPES.map(str::to_owned))))
    }

    pub async fn refresh(
        &self,
        client_id: &str,
        refresh_token: &str,
        scopes: &[String],
    ) -> Result<Tokens, AuthError> {
        let (client, token) = (self.client(client_id), RefreshToken::new(refresh_token.to_owned()));
        let grant = client
            .exchange_refresh_token(&token)
            .add_extra_param("resource", self.resource.as_str())
            .request_async(&|request| self.post(request))
            .await?;
        Ok(tokens(&grant, Some(&token), scopes))
    }

    pub async fn revoke(&self, client_id: &str, refresh_token: &str) -> Result<(), AuthError> {
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("token", refresh_token)
            .append_pair("token_type_hint", "refresh_token")
            .append_pair("client_id", client_id)
            .finish();
        let request = self.http.post(self.discover("revocation_endpoint").await?).body(form);
        send(request.header(CONTENT_TYPE, "application/x-www-form-urlencoded")).await.map(drop)
    }

    async fn verify(&self, id_token: &str, client_id: &str) -> Result<Identity, AuthError> {
        let invalid = |why: &dyn fmt::Display| {
            AuthError::lasting(format!("the ID token is not valid: {why}"))
        };
        let header = jsonwebtoken::decode_header(id_token).map_err(|error| invalid(&error))?;
        let published = self.get(self.discover("jwks_uri").await?).await?;
        let key =
            items(&published["keys"]).find(|key| key["kid"].as_str() == header.kid.as_deref());
        let key = key.and_then(|key| DecodingKey::from_jwk(&Jwk::deserialize(key).ok()?).ok());
        let key = key.ok_or_else(|| invalid(&"OpenAI does not publish its key"))?;
        let mut rules = Validation::new(Algorithm::RS256);
        rules.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        rules.set_issuer(&[self.issuer.origin().ascii_serialization()]);
        rules.set_audience(&[client_id]);
        let verified = jsonwebtoken::decode(id_token, &key, &rules);
        verified.map(|token| token.claims).map_err(|error| invalid(&error))
    }

    /// An address from the server's OpenID configuration.
    async fn discover(&self, field: &str) -> Result<Url, AuthError> {
        let configuration = self.get(self.url("/.well-known/openid-configuration")).await?;
        let url = configuration[field].as_str().and_then(|url| Url::parse(url).ok());
        url.ok_or_else(|| AuthError::lasting(format!("OpenAI publishes no {field}")))
    }

    fn client(&self, id: &str) -> OAuthClient {
        oauth2::Client::new(ClientId::new(id.to_owned()))
            .set_auth_uri(AuthUrl::from_url(self.url("/api/accounts/authorize")))
            .set_token_uri(TokenUrl::from_url(self.url("/api/accounts/oauth/token")))
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.issuer.clone();
        url.set_path(path);
        url
    }

    async fn get(&self, url: Url) -> Result<Value, AuthError> {
        Ok(serde_json::from_slice(&send(self.http.get(url)).await?).unwrap_or_default())
    }

    async fn post(&self, request: HttpRequest) -> Result<HttpResponse, AuthError> {
        let (head, body) = request.into_parts();
        let request = self.http.post(head.uri.to_string()).headers(head.headers).body(body);
        send(request).await.map(HttpResponse::new)
    }
}

/// What `grant` leaves out stays as it was.
fn tokens(grant: &Grant, refresh_token: Option<&RefreshToken>, scopes: &[String]) -> Tokens {
    let granted = grant.scopes().map(|all| all.iter().map(|scope| scope.to_string()).collect());
    Tokens {
        access_token: grant.access_token().secret().clone(),
        refresh_token: grant.refresh_token().or(refresh_token).map(|it| it.secret().clone()),
        expires_at: clock::after(Timestamp::now(), grant.expires_in().unwrap_or(USUAL_LIFETIME)),
        scopes: granted.unwrap_or_else(|| scopes.to_vec()),
    }
}

/// Returns the body of a successful response.
async fn send(request: RequestBuilder) -> Result<Vec<u8>, AuthError> {
    let (mut response, mut body) = (request.timeout(REQUEST_TIMEOUT).send().await?, Vec::new());
    while body.len() < MAX_RESPONSE_BYTES
        && let Some(bytes) = response.chunk().await?
    {
        body.extend(bytes);
    }
    let status = response.status().as_u16();
    if response.status().is_success() {
        return Ok(body);
    }
    // The code comes in OAuth's shape, or in that of OpenAI's API.
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let code = json["error"].as_str().or(json["error"]["code"].as_str());
    let said = code.map_or_else(|| own_words(&String::from_utf8_lossy(&body)), str::to_owned);
    Err(AuthError {
        code: code.map(str::to_owned),
        is_transient: matches!(status, 408 | 429 | 500..),
        words: format!("OpenAI answered {status}: {}", text::fit(&said, 200)),
    })
}
