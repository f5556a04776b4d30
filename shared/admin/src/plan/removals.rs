//! This module plans the removal of what the catalog has and the wanted configuration does not.

use std::collections::HashSet;

use anyhow::{Result, bail};
use headgate_sql::{CatalogObject, Change};

use super::state::{State, by_name};
use super::steps::Plan;

impl Plan {
    /// Lists the removals. With `prune`, it also takes what they remove out of `stored`, and returns the names of the
    /// tables and views that are dropped.
    pub(super) fn plan_removals(
        &mut self,
        stored: &mut State<'_>,
        wanted: &State<'_>,
        prune: bool,
    ) -> Result<HashSet<String>> {
        self.remove_recipients_and_grants(stored, wanted, prune);
        self.remove_shares_and_their_tables(stored, wanted, prune)?;
        self.drop_tables_and_views(stored, wanted, prune)
    }

    fn remove_recipients_and_grants(&mut self, stored: &mut State<'_>, wanted: &State<'_>, prune: bool) {
        for (key, recipient) in stored.recipients.clone().into_iter().filter(|_| wanted.manages.recipients) {
            let name = &recipient.name;
            let Some(kept) = wanted.recipients.get(&key) else {
                self.removals.push(Change::Drop(CatalogObject::Recipient(name.clone())));
                stored.recipients.retain(|own, _| !prune || *own != key);
                continue;
            };
            let revoked = recipient.shares.iter().filter(|share| !kept.shares.contains(share));
            self.removals.extend(revoked.map(|share| Change::Revoke { share: share.clone(), recipient: name.clone() }));
        }
    }

    fn remove_shares_and_their_tables(
        &mut self,
        stored: &mut State<'_>,
        wanted: &State<'_>,
        prune: bool,
    ) -> Result<()> {
        for (key, share) in stored.shares.clone().into_iter().filter(|_| wanted.manages.shares) {
            let Some(kept) = wanted.shares.get(&key) else {
                self.removals.push(Change::Drop(CatalogObject::Share(share.name.clone())));
                stored.shares.retain(|own, _| !prune || *own != key);
                continue;
            };
            let kept = by_name("shared table", &kept.tables, |shared| shared.name().folded())?;
            let gone = share
                .tables
                .iter()
                .filter(|shared| kept.get(&shared.name().folded()).is_none_or(|kept| kept.table != shared.table));
            self.removals
                .extend(gone.map(|shared| Change::RemoveTable { share: share.name.clone(), name: shared.name() }));
        }
        Ok(())
    }

    fn drop_tables_and_views(
        &mut self,
        stored: &mut State<'_>,
        wanted: &State<'_>,
        prune: bool,
    ) -> Result<HashSet<String>> {
        let mut dropped = HashSet::new();
        let mut drops = Vec::new();
        for (key, table) in stored.tables.clone().into_iter().filter(|_| wanted.manages.tables) {
            match wanted.tables.get(&key) {
                Some(kept)
                    if kept.location == table.location && kept.auxiliary_locations == table.auxiliary_locations =>
                {
                    continue;
                }
                Some(_) if !prune => {
                    bail!("table {} is registered with other locations; replacing it needs --prune", table.name)
                }
                _ => drops.push(Change::Drop(CatalogObject::Table(table.name.clone()))),
            }
            if prune {
                stored.tables.remove(&key);
                dropped.insert(key);
            }
        }
        for (key, view) in
            stored.views.clone().into_iter().filter(|(key, _)| wanted.manages.views && !wanted.views.contains_key(key))
        {
            drops.push(Change::Drop(CatalogObject::View(view.name.clone())));
            if prune {
                stored.views.remove(&key);
                dropped.insert(key);
            }
        }
        // A drop takes its table out of every share, also out of those that the file does not manage.
        for share in stored.shares.values() {
            for shared in share.tables.iter().filter(|shared| dropped.contains(&shared.table.folded())) {
                let name = shared.name();
                let share = share.name.clone();
                let is_this = |change: &Change| match change {
                    Change::RemoveTable { share: from, name: gone } => *from == share && *gone == name,
                    _ => false,
                };
                if !self.removals.iter().any(is_this) {
                    self.removals.push(Change::RemoveTable { share, name });
                }
            }
        }
        self.removals.extend(drops);
        Ok(dropped)
    }
}
