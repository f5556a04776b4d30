//! Optimistic transactions: the writes commit only if nothing that was read has changed.
//!
//! A statement reads items, and commits its writes and its audit record in one transaction on the condition that no
//! revision has changed; otherwise it runs again.
//!
//! A `DROP` takes effect in its first transaction. What it sweeps up afterwards points at an id that no longer exists.
//! If the drop of a table that is in more than 25 shares is interrupted, some may go on listing its name until `REMOVE
//! TABLE`; it cannot be read.

use std::collections::HashMap;

use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{AttributeValue, ConditionCheck, Delete, Put, TransactWriteItem};

use super::Store;
use super::item::{Address, Item, Key, Record, decode, encode};
use super::reads::{back_off, build_error, dynamodb_error};
use crate::error::{CatalogError, CatalogResult};

/// The number of tries for a transaction. With their pauses, they outlast the lease of a writer that has died.
const ATTEMPTS: u32 = 80;

/// The reads and the pending writes of one optimistic transaction.
pub struct Transaction<'a> {
    store: &'a Store,
    /// The items that were read. `None` stands for one that was absent.
    read: HashMap<Address, Option<Item>>,
    /// The items to write. `None` stands for one to delete.
    written: HashMap<Address, Option<Item>>,
}

impl Store {
    pub fn begin(&self) -> Transaction<'_> {
        Transaction { store: self, read: HashMap::new(), written: HashMap::new() }
    }

    pub fn attempts(&self) -> Attempts<'_> {
        Attempts { store: self, made: 0 }
    }

    /// Runs `change` again for as long as other writers get in between.
    pub async fn transact<T>(
        &self,
        change: impl AsyncFn(&mut Transaction<'_>) -> CatalogResult<T>,
    ) -> CatalogResult<T> {
        let mut attempts = self.attempts();
        loop {
            let mut transaction = attempts.next().await?;
            // The future is boxed, because a change can itself run transactions.
            let result = match Box::pin(change(&mut transaction)).await {
                Ok(outcome) => transaction.commit().await.map(|()| outcome),
                Err(error) => Err(error),
            };
            if !matches!(result, Err(CatalogError::Contended)) {
                return result;
            }
        }
    }
}

/// The tries of one transaction, for a caller that writes the retry loop itself.
pub struct Attempts<'a> {
    store: &'a Store,
    made: u32,
}

impl<'a> Attempts<'a> {
    /// Begins the next try after a pause, or fails as contended if none is left.
    pub async fn next(&mut self) -> CatalogResult<Transaction<'a>> {
        match self.made {
            0 => {}
            ATTEMPTS.. => return Err(CatalogError::Contended),
            made => back_off(made - 1).await,
        }
        self.made += 1;
        Ok(self.store.begin())
    }
}

impl Transaction<'_> {
    /// Whether the transaction has anything to write.
    pub fn writes(&self) -> bool {
        !self.written.is_empty()
    }

    pub async fn get<R: Record>(&mut self, key: &Key<R>) -> CatalogResult<Option<R>> {
        let address = &key.address;
        if let Some(known) = self.written.get(address).or(self.read.get(address)) {
            return known.as_ref().map(decode).transpose();
        }
        let mut found = self.store.batch(vec![address]).await?;
        let record = found.get(key)?;
        self.read.insert(address.clone(), found.items.remove(address));
        Ok(record)
    }

    /// Reads in one call what `get` would read one by one.
    pub async fn prefetch(&mut self, addresses: Vec<Address>) -> CatalogResult<()> {
        let mut found = self.store.batch(addresses.iter().collect()).await?;
        for address in addresses {
            let item = found.items.remove(&address);
            self.read.entry(address).or_insert(item);
        }
        Ok(())
    }

    pub fn put<R: Record>(&mut self, record: &R) -> CatalogResult<()> {
        self.written.insert(record.key().address, Some(encode(record)?));
        Ok(())
    }

    pub fn delete<R>(&mut self, key: Key<R>) {
        self.written.insert(key.address, None);
    }

    /// Commits the writes, or fails with [`CatalogError::Contended`] if another writer came first.
    pub async fn commit(self) -> CatalogResult<()> {
        if !self.writes() {
            return Ok(());
        }
        let only_read = self.read.keys().filter(|address| !self.written.contains_key(address));
        let actions = self.written.keys().chain(only_read).map(|address| self.action(address));
        let actions = actions.collect::<CatalogResult<_>>()?;
        let request = self.store.client.transact_write_items().set_transact_items(Some(actions));
        match request.send().await {
            Ok(_) => Ok(()),
            Err(error) if error.as_service_error().is_some_and(lost_a_race) => Err(CatalogError::Contended),
            Err(error) => Err(dynamodb_error(error)),
        }
    }

    /// Makes the put, delete or check for one item, on the condition that the item is still as it was read.
    fn action(&self, address: &Address) -> CatalogResult<TransactWriteItem> {
        let (condition, values) = match self.read.get(address) {
            None => (None, None),
            Some(None) => (Some("attribute_not_exists(pk)".to_owned()), None),
            Some(Some(item)) => {
                let revision = AttributeValue::S(super::item::text(item, "revision").to_owned());
                (Some("revision = :revision".to_owned()), Some(Item::from([(":revision".to_owned(), revision)])))
            }
        };
        // The SDK's three builders have these methods in common, but no trait.
        macro_rules! guarded {
            ($builder:expr) => {
                $builder
                    .table_name(self.store.table_name(address.table))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values)
                    .build()
                    .map_err(build_error)?
            };
        }
        let key = Some(address.attributes());
        let action = TransactWriteItem::builder();
        let action = match self.written.get(address) {
            Some(Some(item)) => action.put(guarded!(Put::builder().set_item(Some(item.clone())))),
            Some(None) => action.delete(guarded!(Delete::builder().set_key(key))),
            None => action.condition_check(guarded!(ConditionCheck::builder().set_key(key))),
        };
        Ok(action.build())
    }
}

fn lost_a_race(error: &TransactWriteItemsError) -> bool {
    let TransactWriteItemsError::TransactionCanceledException(cancelled) = error else {
        return false;
    };
    cancelled.cancellation_reasons().iter().any(|reason| {
        matches!(reason.code(), Some("ConditionalCheckFailed" | "TransactionConflict" | "ThrottlingError"))
    })
}
