//! Counting the requests of a recipient that has a rate limit.

use uuid::Uuid;

use crate::catalog::Catalog;
use crate::error::CatalogResult;
use crate::store::{Collection, DynamoTable};

impl Catalog {
    /// Counts one request in `minute`, which is counted from 1970. Returns the new count, or `None` if it had already
    /// reached `most`.
    pub async fn count_request(&self, recipient: Uuid, minute: i64, most: u64) -> CatalogResult<Option<u64>> {
        let key = Collection::<()>::new(DynamoTable::Jobs, format!("rate#{recipient}")).key(minute.to_string());
        self.store.increment(&key.address, most, (minute + 10) * 60).await
    }
}
