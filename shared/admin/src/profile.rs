//! This module issues a recipient's profile, the file that holds its endpoint and token.

use anyhow::Result;
use chrono::TimeDelta;
use headgate_api::activation;
use headgate_catalog::CatalogError;
use headgate_model::Name;

use crate::deployment::Deployment;

/// Redeems the recipient's pending activation and returns the profile's text, or `None` if it was already redeemed.
pub async fn redeem(deployment: &Deployment, recipient: &Name, lifetime: Option<TimeDelta>) -> Result<Option<String>> {
    let record = deployment.operator_record("retrieveRecipientToken", Some(recipient)).await;
    match deployment.catalog.audited_as(record).redeem_activation(recipient, None, lifetime).await {
        Err(CatalogError::AlreadyActivated(_)) => Ok(None),
        issued => Ok(Some(activation::profile(&issued?, &deployment.settings.endpoint)?)),
    }
}
