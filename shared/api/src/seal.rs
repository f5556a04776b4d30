//! Page, refresh, query and access tokens and activation codes: signed, and bound to whom and what they were issued for.

use aws_config::SdkConfig;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::Sha256;

use crate::{ApiError, Result, read_secret, setting};

const TAG_BYTES: usize = 32;
const SHORTEST_KEY: usize = 32;

#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Listing,
    Page,
    Refresh,
    Query,
    Access,
    Activation,
}

impl Purpose {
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
pub struct Binding(String);

impl Binding {
    pub(crate) fn new(facts: &impl Serialize) -> Result<Self> {
        serde_json::to_string(facts).map(Self).map_err(ApiError::internal)
    }

    pub fn and(&self, facts: &impl Serialize) -> Result<Self> {
        Self::new(&(&self.0, facts))
    }
}

pub struct Sealer(Hmac<Sha256>);

impl Sealer {
    /// Takes the key from `HEADGATE_SIGNING_KEY` if there is no `secret` in Secrets Manager.
    pub async fn fetch(aws: &SdkConfig, secret: Option<&str>) -> Result<Self> {
        let Some(secret) = secret else { return Self::new(&setting("HEADGATE_SIGNING_KEY")?) };
        Self::new(&read_secret(aws, secret).await?)
    }

    pub(crate) fn new(key: &str) -> Result<Self> {
        if key.len() < SHORTEST_KEY {
            return Err(ApiError::misconfigured(format!("the signing key is shorter than {SHORTEST_KEY} bytes")));
        }
        Hmac::new_from_slice(key.as_bytes()).map(Self).map_err(ApiError::internal)
    }

    /// The result is base64url: the Scala client puts it into a URL unescaped.
    pub fn seal(&self, purpose: Purpose, binding: &Binding, content: &impl Serialize) -> Result<String> {
        let mut bytes = serde_json::to_vec(content).map_err(ApiError::internal)?;
        bytes.extend(self.mac(purpose, binding, &bytes).finalize().into_bytes());
        Ok(URL_SAFE_NO_PAD.encode(bytes))
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: Purpose, binding: &Binding, token: &str) -> Result<T> {
        let open = || {
            let bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
            let (content, tag) = bytes.split_last_chunk::<TAG_BYTES>()?;
            self.mac(purpose, binding, content).verify_slice(tag).ok()?;
            serde_json::from_slice(content).ok()
        };
        open().ok_or_else(|| purpose.refusal())
    }

    /// A name that is the same for the same facts, and that nobody can guess.
    pub fn derive(&self, purpose: Purpose, binding: &Binding) -> String {
        URL_SAFE_NO_PAD.encode(self.mac(purpose, binding, b"").finalize().into_bytes())
    }

    /// Compares in constant time.
    pub(crate) fn derives(&self, purpose: Purpose, binding: &Binding, name: &str) -> bool {
        URL_SAFE_NO_PAD.decode(name).is_ok_and(|tag| self.mac(purpose, binding, b"").verify_slice(&tag).is_ok())
    }

    fn mac(&self, purpose: Purpose, binding: &Binding, content: &[u8]) -> Hmac<Sha256> {
        // JSON has no raw NUL, so the parts cannot run into each other.
        let parts = [purpose.name().as_bytes(), binding.0.as_bytes(), content];
        self.0.clone().chain_update(parts.join(&0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_opens_only_unaltered_and_where_it_was_issued() {
        let sealer = Sealer::new(&"k".repeat(32)).unwrap();
        let acme = Binding::new(&"acme").unwrap();
        let token = sealer.seal(Purpose::Page, &acme, &7).unwrap();
        assert_eq!(sealer.open::<u8>(Purpose::Page, &acme, &token).unwrap(), 7);

        assert!(sealer.open::<u8>(Purpose::Refresh, &acme, &token).is_err());
        assert!(sealer.open::<u8>(Purpose::Page, &Binding::new(&"other").unwrap(), &token).is_err());
        assert!(Sealer::new(&"x".repeat(32)).unwrap().open::<u8>(Purpose::Page, &acme, &token).is_err());
        for at in 0..token.len() {
            let mut altered = token.clone();
            altered.replace_range(at..=at, if &token[at..=at] == "A" { "B" } else { "A" });
            assert!(sealer.open::<u8>(Purpose::Page, &acme, &altered).is_err(), "{at}");
        }
    }
}
