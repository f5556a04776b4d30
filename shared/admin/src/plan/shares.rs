//! This module plans the creation of shares, and the tables and views that they hold.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use headgate_model::{Name, OptionChange, SharingOptions};
use headgate_sql::{Change, RestrictionClauses};

use super::state::{State, by_name, changed, require};
use super::steps::{Plan, Step};
use crate::config::{ShareEntry, SharedEntry};

impl Plan {
    /// Creates and fills shares. `dropped` names the tables and views that the plan's removals drop.
    pub(super) fn plan_shares(
        &mut self,
        stored: &State<'_>,
        wanted: &State<'_>,
        dropped: &HashSet<String>,
        prune: bool,
    ) -> Result<()> {
        let unmanaged = stored.recipients.iter().filter(|(key, _)| !prune || !wanted.recipients.contains_key(*key));
        let granted: HashSet<_> = unmanaged
            .chain(&wanted.recipients)
            .flat_map(|(_, recipient)| &recipient.shares)
            .map(|share| share.folded())
            .collect();
        let views = HashSet::from_iter(
            stored.views.keys().chain(wanted.views.keys()).filter(|key| !wanted.tables.contains_key(*key)).cloned(),
        );
        for (key, share) in &wanted.shares {
            for shared in share.tables.iter().filter(|shared| !views.contains(&shared.table.folded())) {
                require("table", &shared.table.folded(), &stored.tables, &wanted.tables)?;
            }
            let before = stored.shares.get(key).copied();
            self.plan_share(before, share, granted.contains(key), dropped, &views, prune)
                .with_context(|| format!("share {}", share.name))?;
        }
        Ok(())
    }

    fn plan_share(
        &mut self,
        before: Option<&ShareEntry>,
        entry: &ShareEntry,
        is_granted: bool,
        dropped: &HashSet<String>,
        views: &HashSet<String>,
        prune: bool,
    ) -> Result<()> {
        let share = &entry.name;
        let comment = entry.comment.clone().filter(|comment| !comment.is_empty());
        match before {
            None => self.push(Change::CreateShare { name: share.clone(), comment }, false),
            Some(before) if before.comment != comment => {
                self.push(Change::CommentShare { name: share.clone(), comment }, false)
            }
            Some(_) => {}
        }
        let present = by_name("shared table", before.map_or(&[], |before| &before.tables), |shared: &SharedEntry| {
            shared.name().folded()
        })?;
        for (key, shared) in by_name("shared table", &entry.tables, |shared| shared.name().folded())? {
            let before = match present.get(&key).copied().filter(|before| !dropped.contains(&before.table.folded())) {
                Some(other) if other.table != shared.table && !prune => {
                    bail!("{} is now the table {}; replacing it needs --prune", other.name(), other.table)
                }
                before => before.filter(|before| before.table == shared.table),
            };
            let is_view = views.contains(&shared.table.folded());
            self.plan_shared_table(share, before, shared, is_granted, is_view, prune).with_context(|| shared.name())?;
        }
        Ok(())
    }

    fn plan_shared_table(
        &mut self,
        share: &Name,
        mut before: Option<&SharedEntry>,
        entry: &SharedEntry,
        is_granted: bool,
        is_view: bool,
        prune: bool,
    ) -> Result<()> {
        let share = share.clone();
        let table = entry.table.clone();
        let name = entry.name();
        entry.check_partitions()?;
        let wanted = entry.options()?;
        let limits = entry.limits();
        if is_view && (limits != RestrictionClauses::default() || wanted.history_from.is_some()) {
            bail!("a view has no history, partitions or column list");
        }
        let lifts = |had: &[String], wanted: &[String]| !had.is_empty() && wanted.is_empty();
        if before.is_some_and(|had| lifts(&had.partitions, &limits.partitions) || lifts(&had.columns, &limits.columns))
        {
            // Only removing a table lifts its restrictions.
            let change = Change::RemoveTable { share: share.clone(), name: name.clone() };
            if prune {
                self.removals.push(change);
                before = None;
            } else {
                self.skipped_removals.push(Step { change, widens_access: is_granted });
            }
        }
        let had = before.map(SharedEntry::options).transpose()?.unwrap_or_default();
        let had_limits = before.map(SharedEntry::limits).unwrap_or_default();
        let mut options = options_between(&had, &wanted);
        let limits = limits.beyond(&had_limits);
        options.public_id = entry.id.clone().filter(|id| before.is_none_or(|before| before.id.as_ref() != Some(id)));
        if before.is_some() && options == OptionChange::default() && limits == RestrictionClauses::default() {
            return Ok(());
        }
        let replaces = |had: &[String], stated: &[String]| !had.is_empty() && !stated.is_empty();
        let may_show_more =
            replaces(&had_limits.partitions, &limits.partitions) || replaces(&had_limits.columns, &limits.columns);
        let widens = is_granted && (before.is_none() || shares_more(&wanted, &had) || may_show_more);
        self.push(
            if is_view {
                Change::AddView { share, view: table, name, options }
            } else {
                Change::AddTable { share, table, name, is_named: true, options, limits }
            },
            widens,
        );
        Ok(())
    }
}

/// Lists the options that turn `before` into `after`.
fn options_between(before: &SharingOptions, after: &SharingOptions) -> OptionChange {
    OptionChange {
        history_from: changed(&before.history_from, &after.history_from),
        change_data_feed: changed(&before.change_data_feed, &after.change_data_feed),
        directory_access: changed(&before.directory_access, &after.directory_access),
        compatible_copies: changed(&before.compatible_copies, &after.compatible_copies),
        iceberg: changed(&before.iceberg, &after.iceberg),
        public_id: None,
    }
}

/// Whether the new options share more history or open another way to read.
fn shares_more(after: &SharingOptions, before: &SharingOptions) -> bool {
    after.history_from.is_some_and(|from| before.history_from.is_none_or(|had| from < had))
        || (after.change_data_feed && !before.change_data_feed)
        || (after.directory_access && !before.directory_access)
        || (after.iceberg && !before.iceberg)
}
