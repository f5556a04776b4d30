//! This module signs the link with which a recipient downloads its profile.

use anyhow::Result;
use chrono::{DateTime, Utc};
use headgate_api::{Sealer, activation};
use headgate_catalog::records::{Activation, Recipient};

/// An `ActivationLink` is the URL at which a recipient can download its profile once.
pub struct ActivationLink {
    pub url: String,
    pub expires_at: DateTime<Utc>,
}

impl ActivationLink {
    /// Signs the link of a pending activation. Returns `None` if there is none or it has expired.
    pub(super) fn sign(sealer: &Sealer, recipient: &Recipient, pending: Option<&Activation>) -> Result<Option<Self>> {
        let Some(pending) = pending.filter(|pending| pending.expires_at > Utc::now()) else { return Ok(None) };
        Ok(Some(Self { url: activation::link(sealer, recipient, pending)?, expires_at: pending.expires_at }))
    }
}
