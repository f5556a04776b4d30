//! The code in an activation link.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use headgate_model::Result;
use headgate_model::records::{Activation, Recipient};
use uuid::Uuid;

use crate::token_signer::{TokenBinding, TokenKind, TokenSigner};

/// The secret part of an activation link: the recipient's id and a signature of the stored nonce. The catalog's
/// contents alone are not enough to make one.
pub struct ActivationCode {
    pub recipient_id: Uuid,
    signature: String,
}

impl ActivationCode {
    pub fn parse(text: &str) -> Option<Self> {
        let (id, signature) = text.split_once('.')?;
        let recipient_id = Uuid::from_slice(&URL_SAFE_NO_PAD.decode(id).ok()?).ok()?;
        Some(Self { recipient_id, signature: signature.to_owned() })
    }

    /// Whether this code was made for this pending activation.
    pub fn is_for(&self, token_signer: &TokenSigner, activation: &Activation) -> Result<bool> {
        Ok(token_signer.derives(TokenKind::Activation, &binding(self.recipient_id, activation)?, &self.signature))
    }
}

fn binding(recipient_id: Uuid, activation: &Activation) -> Result<TokenBinding> {
    TokenBinding::new(&(recipient_id, &activation.nonce))
}

/// Returns the URL at which the recipient downloads its profile.
pub fn link(token_signer: &TokenSigner, recipient: &Recipient, activation: &Activation) -> Result<String> {
    let signature = token_signer.derive(TokenKind::Activation, &binding(recipient.id, activation)?);
    Ok(format!("{}/activation/{}.{signature}", activation.endpoint, URL_SAFE_NO_PAD.encode(recipient.id)))
}
