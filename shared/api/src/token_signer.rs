//! Signing and verifying page, refresh, query and access tokens and activation codes. Each is bound to the recipient
//! and the request that it was issued for.

use aws_config::SdkConfig;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use headgate_catalog::read_secret;
use headgate_model::{ApiError, Result, SigningKey};
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;

const TAG_BYTES: usize = 32;
const SHORTEST_KEY: usize = 32;

/// The purpose of a signed token. A token of one kind is never accepted as another.
#[derive(Clone, Copy, Debug)]
pub enum TokenKind {
    Listing,
    Page,
    Refresh,
    Query,
    Access,
    Activation,
}

impl TokenKind {
    /// The text that is signed with each token of this kind. Changing it would invalidate all that were issued.
    fn domain(self) -> &'static [u8] {
        match self {
            Self::Listing => b"listing's pageToken",
            Self::Page => b"pageToken",
            Self::Refresh => b"refreshToken",
            Self::Query => b"queryId",
            Self::Access => b"access token",
            Self::Activation => b"activation link",
        }
    }

    /// The name of this kind of token in an error message.
    fn name(self) -> &'static str {
        match self {
            Self::Listing => "listing's pageToken",
            Self::Page => "pageToken",
            Self::Refresh => "refreshToken",
            Self::Query => "queryId",
            Self::Access => "access token",
            Self::Activation => "activation link",
        }
    }

    /// Returns the error for a token of this kind that is not valid.
    pub fn refusal(self) -> ApiError {
        ApiError::invalid(format!(
            "The {} was not issued for this request, has expired, or the share has changed since. \
             Start again without it.",
            self.name()
        ))
    }
}

/// The facts that a token is valid for. They are signed but not carried in it.
#[derive(Clone, Debug)]
pub struct TokenBinding(String);

impl TokenBinding {
    pub(crate) fn new(facts: &impl Serialize) -> Result<Self> {
        serde_json::to_string(facts).map(Self).map_err(ApiError::internal)
    }

    /// Returns a narrower binding, which also includes these facts.
    pub fn and(&self, facts: &impl Serialize) -> Result<Self> {
        Self::new(&(&self.0, facts))
    }
}

/// Signs and verifies tokens with the deployment's one key.
pub struct TokenSigner(Hmac<Sha256>);

impl TokenSigner {
    pub async fn fetch(aws: &SdkConfig, key: &SigningKey) -> Result<Self> {
        match key {
            SigningKey::InSecret(secret) => Self::new(&read_secret(aws, secret).await?),
            SigningKey::Given(key) => Self::new(key.get()?),
        }
    }

    pub(crate) fn new(key: &str) -> Result<Self> {
        if key.len() < SHORTEST_KEY {
            return Err(ApiError::misconfigured(format!("the signing key is shorter than {SHORTEST_KEY} bytes")));
        }
        Hmac::new_from_slice(key.as_bytes()).map(Self).map_err(ApiError::internal)
    }

    /// Makes a token that carries `content`. It is base64url, because the Scala client puts it into a URL unescaped.
    pub fn sign(&self, kind: TokenKind, binding: &TokenBinding, content: &impl Serialize) -> Result<String> {
        let mut bytes = serde_json::to_vec(content).map_err(ApiError::internal)?;
        bytes.extend(self.mac(kind, binding, &bytes).finalize().into_bytes());
        Ok(URL_SAFE_NO_PAD.encode(bytes))
    }

    /// Returns the content of a token, if it was signed for this kind and this binding.
    pub fn verify<T: DeserializeOwned>(&self, kind: TokenKind, binding: &TokenBinding, token: &str) -> Result<T> {
        let verified = || {
            let bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
            let (content, tag) = bytes.split_last_chunk::<TAG_BYTES>()?;
            self.mac(kind, binding, content).verify_slice(tag).ok()?;
            serde_json::from_slice(content).ok()
        };
        verified().ok_or_else(|| kind.refusal())
    }

    /// Derives a name that is always the same for the same binding, and that nobody can guess without the key.
    pub fn derive(&self, kind: TokenKind, binding: &TokenBinding) -> String {
        URL_SAFE_NO_PAD.encode(self.mac(kind, binding, b"").finalize().into_bytes())
    }

    /// Whether `name` is what [`Self::derive`] gives for this binding. The comparison takes constant time.
    pub(crate) fn derives(&self, kind: TokenKind, binding: &TokenBinding, name: &str) -> bool {
        URL_SAFE_NO_PAD.decode(name).is_ok_and(|tag| self.mac(kind, binding, b"").verify_slice(&tag).is_ok())
    }

    fn mac(&self, kind: TokenKind, binding: &TokenBinding, content: &[u8]) -> Hmac<Sha256> {
        // JSON has no raw NUL, so the parts cannot run into each other.
        let parts = [kind.domain(), binding.0.as_bytes(), content];
        self.0.clone().chain_update(parts.join(&0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_verifies_only_unaltered_and_where_it_was_issued() {
        let token_signer = TokenSigner::new(&"k".repeat(32)).unwrap();
        let acme = TokenBinding::new(&"acme").unwrap();
        let token = token_signer.sign(TokenKind::Page, &acme, &7).unwrap();
        assert_eq!(token_signer.verify::<u8>(TokenKind::Page, &acme, &token).unwrap(), 7);

        assert!(token_signer.verify::<u8>(TokenKind::Refresh, &acme, &token).is_err());
        assert!(token_signer.verify::<u8>(TokenKind::Page, &TokenBinding::new(&"other").unwrap(), &token).is_err());
        assert!(TokenSigner::new(&"x".repeat(32)).unwrap().verify::<u8>(TokenKind::Page, &acme, &token).is_err());
        for at in 0..token.len() {
            let mut altered = token.clone();
            altered.replace_range(at..=at, if &token[at..=at] == "A" { "B" } else { "A" });
            assert!(token_signer.verify::<u8>(TokenKind::Page, &acme, &altered).is_err(), "{at}");
        }
    }
}
