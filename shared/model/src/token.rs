//! Bearer tokens. Only their hashes are stored.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The start of every token, which lets secret scanners recognise a leaked token.
const PREFIX: &str = "hgt_";

/// A token in plain text, which `Debug` does not show.
#[derive(Clone, Debug)]
pub struct BearerToken(SecretString);

impl BearerToken {
    pub fn generate() -> Result<Self, getrandom::Error> {
        Ok(Self(format!("{PREFIX}{}", random_text()?).into()))
    }

    pub fn presented(text: &str) -> Self {
        Self(text.into())
    }

    /// Returns the hash under which the token is stored. A fast hash is enough: a token is 256 random bits, not a
    /// password.
    pub fn hash(&self) -> TokenHash {
        TokenHash(const_hex::encode(Sha256::digest(self.expose())))
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

/// The SHA-256 of a token, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TokenHash(String);

impl TokenHash {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub fn random_text() -> Result<String, getrandom::Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::BearerToken;

    #[test]
    fn debug_output_hides_the_token() {
        let token = BearerToken::generate().unwrap();
        assert!(!format!("{token:?}").contains(token.expose()));
    }
}
