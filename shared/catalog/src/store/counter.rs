//! Counters that many functions increment at once.

use aws_sdk_dynamodb::operation::update_item::UpdateItemError;
use aws_sdk_dynamodb::types::{AttributeValue, ReturnValue};

use super::Store;
use super::item::Address;
use super::reads::dynamodb_error;
use crate::error::CatalogResult;

impl Store {
    /// Adds one and returns the count, or `None` if the count had already reached `most`. `expires_at` is in seconds
    /// since 1970.
    pub async fn increment(&self, address: &Address, most: u64, expires_at: i64) -> CatalogResult<Option<u64>> {
        let update = self
            .client
            .update_item()
            .table_name(self.table_name(address.table))
            .set_key(Some(address.attributes()))
            .update_expression("ADD tally :one SET expires_at = :expiry")
            .condition_expression("attribute_not_exists(tally) OR tally < :most")
            .expression_attribute_values(":one", AttributeValue::N("1".to_owned()))
            .expression_attribute_values(":most", AttributeValue::N(most.to_string()))
            .expression_attribute_values(":expiry", AttributeValue::N(expires_at.to_string()))
            .return_values(ReturnValue::UpdatedNew);
        match update.send().await {
            Ok(reply) => {
                let tally = || reply.attributes()?.get("tally")?.as_n().ok()?.parse().ok();
                Ok(Some(tally().unwrap_or(1)))
            }
            Err(error)
                if error.as_service_error().is_some_and(UpdateItemError::is_conditional_check_failed_exception) =>
            {
                Ok(None)
            }
            Err(error) => Err(dynamodb_error(error)),
        }
    }
}
