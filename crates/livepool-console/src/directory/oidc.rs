//! OpenID Connect's code flow, with PKCE. Each call blocks.
//!
//! The console keeps nothing between the two steps, so they may reach different replicas. The page
//! keeps the state and the verifier in its tab, and the nonce is made from the verifier.

use std::time::Duration;

use livepool_messages::console::{OidcBeginning, OidcCode};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl,
    Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl,
    RequestTokenError, Scope, SyncHttpClient, TokenResponse, UserInfoClaims,
};
use rustls::pki_types::CertificateDer;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::Host;

use super::{OIDC, Person};
use crate::arguments::directory::OidcOptions;
use crate::error::{Error, Result};
use crate::input::{quoted, secret_from};
use crate::store;

const SECRET_VARIABLE: &str = "LIVEPOOL_CONSOLE_OIDC_SECRET";
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Oidc {
    pub valid_for: Duration,
    agent: Agent,
    issuer: IssuerUrl,
    client: (ClientId, Option<ClientSecret>),
    page: RedirectUrl,
    scopes: Vec<Scope>,
    groups_claim: String,
}

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// The claims that the standard does not define, of which the groups are one.
#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

impl Oidc {
    pub(super) fn new(
        options: OidcOptions,
        page: &str,
        roots: Option<&[CertificateDer<'_>]>,
    ) -> Result<Option<Self>, String> {
        let (Some(issuer), Some(client_id)) = (options.oidc_issuer, options.oidc_client_id) else {
            return Ok(None);
        };
        let issuer = IssuerUrl::new(issuer).map_err(|error| format!("--oidc-issuer: {error}"))?;
        let is_loopback = issuer.url().host().is_some_and(|host| match host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        });
        if issuer.url().scheme() != "https" && !is_loopback {
            return Err("--oidc-issuer must begin with https://".into());
        }
        let for_ureq = |it: &CertificateDer<'_>| Certificate::from_der(it).to_owned();
        let roots = roots.map_or(RootCerts::PlatformVerifier, |it| {
            it.iter().map(for_ureq).into()
        });
        // A redirect would take the secret to another host.
        let mut config = Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .https_only(!is_loopback)
            .timeout_global(Some(PATIENCE))
            .tls_config(TlsConfig::builder().root_certs(roots).build());
        if is_loopback {
            config = config.proxy(None);
        }
        let scopes = options
            .oidc_scopes
            .iter()
            .flat_map(|it| it.split_whitespace());
        Ok(Some(Self {
            valid_for: options.oidc_valid_for,
            agent: config.build().into(),
            issuer,
            client: (
                ClientId::new(client_id),
                secret_from(SECRET_VARIABLE).map(ClientSecret::new),
            ),
            page: RedirectUrl::new(page.into()).map_err(|error| error.to_string())?,
            scopes: scopes
                .filter(|it| *it != "openid")
                .map(|it| Scope::new(it.into()))
                .collect(),
            groups_claim: options.oidc_groups_claim,
        }))
    }

    /// The provider is asked for its endpoints and keys at each step, so a new key works at once.
    fn discover(&self) -> Result<Client> {
        let provider = CoreProviderMetadata::discover(&self.issuer, self)
            .map_err(failed("discover the provider"))?;
        let methods = provider.token_endpoint_auth_methods_supported();
        let auth_type =
            match methods.is_none_or(|it| it.contains(&CoreClientAuthMethod::ClientSecretBasic)) {
                true => AuthType::BasicAuth,
                false => AuthType::RequestBody,
            };
        let (id, secret) = self.client.clone();
        let client = CoreClient::from_provider_metadata(provider, id, secret);
        Ok(client
            .set_auth_type(auth_type)
            .set_redirect_uri(self.page.clone()))
    }

    pub fn begin(&self) -> Result<OidcBeginning> {
        let (client, (challenge, verifier)) =
            (self.discover()?, PkceCodeChallenge::new_random_sha256());
        let nonce = nonce_of(verifier.secret());
        let request = client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            || nonce,
        );
        let (url, state, _) = request
            .add_scopes(self.scopes.clone())
            .set_pkce_challenge(challenge)
            .url();
        Ok(OidcBeginning {
            url: url.into(),
            state: state.into_secret(),
            verifier: verifier.into_secret(),
        })
    }

    pub fn finish(&self, OidcCode { code, verifier }: OidcCode) -> Result<Person> {
        let (client, nonce) = (self.discover()?, nonce_of(&verifier));
        let exchange = client
            .exchange_code(AuthorizationCode::new(code))
            .map_err(failed("use the code"))?;
        let tokens = exchange
            .set_pkce_verifier(PkceCodeVerifier::new(verifier))
            .request(self);
        let tokens = tokens.map_err(|error| match error {
            RequestTokenError::ServerResponse(it) => Error::Unauthenticated(format!(
                "the provider refused the sign-in with {}",
                quoted(it.error().as_ref())
            )),
            other => failed("use the code")(other),
        })?;
        // It is read again, with the claims that the library's own type drops.
        let text = tokens
            .id_token()
            .map(ToString::to_string)
            .unwrap_or_default();
        let id_token: IdToken<
            OtherClaims,
            CoreGenderClaim,
            CoreJweContentEncryptionAlgorithm,
            CoreJwsSigningAlgorithm,
        > = text.parse().map_err(failed("read the ID token"))?;
        let claims = id_token.into_claims(&client.id_token_verifier(), &nonce);
        let claims = claims.map_err(|error| {
            Error::Unauthenticated(format!("the provider's ID token is not valid: {error}"))
        })?;

        let subject = claims.subject();
        let mut name = (claims.preferred_username().map(|it| it.to_string()))
            .or(claims.email().map(|it| it.to_string()));
        let mut groups = self.groups_in(claims.additional_claims());
        // In the code flow, a provider may keep these claims for its UserInfo endpoint.
        if (name.is_none() || groups.is_none())
            && let Ok(request) =
                client.user_info(tokens.access_token().clone(), Some(subject.clone()))
        {
            let info: UserInfoClaims<OtherClaims, CoreGenderClaim> = request
                .request(self)
                .map_err(failed("ask for the user's claims"))?;
            name = name
                .or(info.preferred_username().map(|it| it.to_string()))
                .or(info.email().map(|it| it.to_string()));
            groups = groups.or(self.groups_in(info.additional_claims()));
        }
        Ok(Person {
            name: format!("{OIDC}{}", name.as_ref().unwrap_or(subject).to_lowercase()),
            subject: format!("{OIDC}{} {}", self.issuer.as_str(), subject.as_str()),
            groups: groups.unwrap_or_default(),
        })
    }

    fn groups_in(&self, OtherClaims { all }: &OtherClaims) -> Option<Vec<String>> {
        let mut path = self.groups_claim.split('.');
        let nested = all
            .get(path.next()?)
            .and_then(|top| path.try_fold(top, |it, key| it.get(key)));
        // A claim's own name may be a URL, with dots in it.
        let claim = all.get(&self.groups_claim).or(nested)?;
        let groups = claim
            .as_array()
            .map_or(std::slice::from_ref(claim), Vec::as_slice);
        Some(
            groups
                .iter()
                .filter_map(Value::as_str)
                .map(String::from)
                .collect(),
        )
    }
}

impl SyncHttpClient for Oidc {
    type Error = ureq::Error;

    fn call(&self, request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
        let (head, mut body) = self.agent.run(request)?.into_parts();
        Ok(HttpResponse::from_parts(head, body.read_to_vec()?))
    }
}

fn nonce_of(verifier: &str) -> Nonce {
    Nonce::new(store::hash(&format!("nonce {verifier}")))
}

/// The library's errors say little but for their sources.
fn failed<E: std::error::Error>(step: &'static str) -> impl Fn(E) -> Error {
    move |error| {
        let sources = std::iter::successors(error.source(), |it| it.source());
        let causes = String::from_iter(sources.map(|it| format!(": {it}")));
        Error::Directory(format!("OpenID Connect: cannot {step}: {error}{causes}"))
    }
}
