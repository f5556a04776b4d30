//! The changes that lead from the catalog as it is to what a file says.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail};
use chrono::TimeDelta;
use headgate_catalog::{Name, OptionChange, RecipientSettings, Setting, SharingOptions};
use headgate_statements::{Change, Limits, Object, nearest};

use super::policies::{FunctionEntry, ViewEntry};
use super::{Configuration, RecipientEntry, ShareEntry, SharedEntry, TableEntry};

pub struct Step {
    pub change: Change,
    pub widens_access: bool,
}

/// What narrows access comes first, so that no state on the way gives more than both ends do.
#[derive(Default)]
pub struct Plan {
    /// Carried out with `--prune` only.
    pub removals: Vec<Change>,
    pub steps: Vec<Step>,
}

type ByName<'a, T> = BTreeMap<String, &'a T>;

pub(super) fn by_name<'a, T>(what: &str, entries: &'a [T], name: impl Fn(&T) -> String) -> Result<ByName<'a, T>> {
    let mut map = BTreeMap::new();
    for entry in entries {
        if map.insert(name(entry), entry).is_some() {
            bail!("the {what} {} is listed twice (letter case does not count)", name(entry));
        }
    }
    Ok(map)
}

pub(super) struct State<'a> {
    pub functions: ByName<'a, FunctionEntry>,
    pub views: ByName<'a, ViewEntry>,
    pub tables: ByName<'a, TableEntry>,
    shares: ByName<'a, ShareEntry>,
    recipients: ByName<'a, RecipientEntry>,
}

impl<'a> State<'a> {
    fn of(configuration: &'a Configuration) -> Result<Self> {
        by_name("location", configuration.tables(), |table| {
            table.location.path().to_owned() + " in " + table.location.bucket()
        })?;
        Ok(Self {
            tables: by_name("table", configuration.tables(), |table| table.name.folded())?,
            functions: by_name("function", configuration.functions.as_deref().unwrap_or_default(), |function| {
                function.name.folded()
            })?,
            views: by_name("view", configuration.views(), |view| view.name.folded())?,
            shares: by_name("share", configuration.shares(), |share| share.name.folded())?,
            recipients: by_name("recipient", configuration.recipients(), |recipient| recipient.name.folded())?,
        })
    }
}

impl Plan {
    pub fn new(current: &Configuration, wanted: &Configuration, prune: bool) -> Result<Self> {
        let (mut now, then) = (State::of(current)?, State::of(wanted)?);
        let mut plan = Self::default();
        let dropped_tables = plan.remove(&mut now, &then, wanted, prune)?;

        for (_, table) in then.tables.iter().filter(|(key, _)| !now.tables.contains_key(*key)) {
            if let Some(other) = now.tables.values().find(|other| other.location == table.location) {
                bail!("{} is registered as {}; use that name, or --prune to replace it", *table.location, *other.name);
            }
            table.check_apart_from(now.tables.values().chain(then.tables.values()).copied())?;
            let auxiliary = table.auxiliary_locations.iter().map(|location| location.0.clone()).collect();
            plan.step(
                Change::CreateTable { name: table.name.0.clone(), location: table.location.0.clone(), auxiliary },
                false,
            );
        }
        let lifts = plan.converge_policies(&now, &then, wanted)?;
        let has_policies = current.has_policies() || wanted.has_policies();
        for (key, recipient) in &then.recipients {
            plan.converge_recipient(now.recipients.get(key).copied(), recipient, prune, has_policies)
                .with_context(|| format!("recipient {}", *recipient.name))?;
        }
        let unmanaged = now.recipients.iter().filter(|(key, _)| !prune || !then.recipients.contains_key(*key));
        let granted: HashSet<_> = unmanaged
            .chain(&then.recipients)
            .flat_map(|(_, recipient)| &recipient.shares)
            .map(|share| share.folded())
            .collect();
        let views = HashSet::from_iter(
            now.views.keys().chain(then.views.keys()).filter(|key| !then.tables.contains_key(*key)).cloned(),
        );
        for (key, share) in &then.shares {
            for shared in share.tables.iter().filter(|shared| !views.contains(&shared.table.folded())) {
                require("table", &shared.table.folded(), &now.tables, &then.tables)?;
            }
            let before = now.shares.get(key).copied();
            plan.converge_share(before, share, granted.contains(key), &dropped_tables, &views, prune)
                .with_context(|| format!("share {}", *share.name))?;
        }
        for (key, recipient) in &then.recipients {
            for (share_key, share) in by_name("granted share", &recipient.shares, |share| share.folded())? {
                require("share", &share_key, &now.shares, &then.shares)?;
                if !now.recipients.get(key).is_some_and(|before| before.shares.contains(share)) {
                    plan.step(Change::Grant { share: share.0.clone(), recipient: recipient.name.0.clone() }, true);
                }
            }
        }
        if prune {
            lifts.into_iter().for_each(|lift| plan.step(lift, true));
        } else {
            plan.removals.extend(lifts);
        }
        // Stable, and nothing that a step depends on widens access by itself.
        plan.steps.sort_by_key(|step| step.widens_access);
        Ok(plan)
    }

    pub(super) fn step(&mut self, change: Change, widens_access: bool) {
        self.steps.push(Step { change, widens_access });
    }

    /// With `prune`, takes what is removed out of `now`. Returns the tables that are dropped.
    fn remove(
        &mut self,
        now: &mut State<'_>,
        then: &State<'_>,
        wanted: &Configuration,
        prune: bool,
    ) -> Result<HashSet<String>> {
        for (key, recipient) in now.recipients.clone().into_iter().filter(|_| wanted.recipients.is_some()) {
            let name = &recipient.name.0;
            let Some(kept) = then.recipients.get(&key) else {
                self.removals.push(Change::Drop(Object::Recipient(name.clone())));
                now.recipients.retain(|own, _| !prune || *own != key);
                continue;
            };
            let revoked = recipient.shares.iter().filter(|share| !kept.shares.contains(share));
            self.removals
                .extend(revoked.map(|share| Change::Revoke { share: share.0.clone(), recipient: name.clone() }));
        }
        for (key, share) in now.shares.clone().into_iter().filter(|_| wanted.shares.is_some()) {
            let Some(kept) = then.shares.get(&key) else {
                self.removals.push(Change::Drop(Object::Share(share.name.0.clone())));
                now.shares.retain(|own, _| !prune || *own != key);
                continue;
            };
            let kept = by_name("shared table", &kept.tables, |shared| shared.name().folded())?;
            let gone = share
                .tables
                .iter()
                .filter(|shared| kept.get(&shared.name().folded()).is_none_or(|kept| kept.table != shared.table));
            self.removals
                .extend(gone.map(|shared| Change::RemoveTable { share: share.name.0.clone(), name: shared.name() }));
        }
        let (mut dropped, mut drops) = (HashSet::new(), Vec::new());
        for (key, table) in now.tables.clone().into_iter().filter(|_| wanted.tables.is_some()) {
            match then.tables.get(&key) {
                Some(kept)
                    if kept.location == table.location && kept.auxiliary_locations == table.auxiliary_locations =>
                {
                    continue;
                }
                Some(_) if !prune => {
                    bail!("table {} is registered with other locations; replacing it needs --prune", *table.name)
                }
                _ => drops.push(Change::Drop(Object::Table(table.name.0.clone()))),
            }
            if prune {
                now.tables.remove(&key);
                dropped.insert(key);
            }
        }
        for (key, view) in
            now.views.clone().into_iter().filter(|(key, _)| wanted.views.is_some() && !then.views.contains_key(key))
        {
            drops.push(Change::Drop(Object::View(view.name.0.clone())));
            if prune {
                now.views.remove(&key);
                dropped.insert(key);
            }
        }
        // A drop takes its table out of every share, also out of those that the file does not manage.
        for share in now.shares.values() {
            for shared in share.tables.iter().filter(|shared| dropped.contains(&shared.table.folded())) {
                let (share, name) = (share.name.0.clone(), shared.name());
                let is_this = |change: &Change| matches!(change, Change::RemoveTable { share: from, name: gone } if *from == share && *gone == name);
                if !self.removals.iter().any(is_this) {
                    self.removals.push(Change::RemoveTable { share, name });
                }
            }
        }
        self.removals.extend(drops);
        Ok(dropped)
    }

    fn converge_recipient(
        &mut self,
        before: Option<&RecipientEntry>,
        entry: &RecipientEntry,
        prune: bool,
        has_policies: bool,
    ) -> Result<()> {
        let (name, stated) = (entry.name.0.clone(), entry.settings()?);
        let Some(before) = before else {
            self.step(
                Change::CreateRecipient { name, settings: settings_between(&RecipientSettings::default(), &stated) },
                false,
            );
            return Ok(());
        };
        // Leaving a setting out, such as an IP filter, is a removal like any other.
        let wanted = if prune { stated.clone() } else { entry.filled_from(before).settings()? };
        if wanted != stated {
            self.removals
                .push(Change::AlterRecipient { name: name.clone(), settings: settings_between(&wanted, &stated) });
        }
        let before = before.settings()?;
        if before != wanted {
            let widens = wanted.ip_filter.is_wider_than(&before.ip_filter)
                || wanted.token_lifetime() > before.token_lifetime()
                || (has_policies && wanted.properties != before.properties);
            self.step(Change::AlterRecipient { name, settings: settings_between(&before, &wanted) }, widens);
        }
        Ok(())
    }

    fn converge_share(
        &mut self,
        before: Option<&ShareEntry>,
        entry: &ShareEntry,
        is_granted: bool,
        dropped: &HashSet<String>,
        views: &HashSet<String>,
        prune: bool,
    ) -> Result<()> {
        let (share, comment) = (&entry.name.0, entry.comment.clone().filter(|comment| !comment.is_empty()));
        match before {
            None => self.step(Change::CreateShare { name: share.clone(), comment }, false),
            Some(before) if before.comment != comment => {
                self.step(Change::CommentShare { name: share.clone(), comment }, false)
            }
            Some(_) => {}
        }
        let present = by_name("shared table", before.map_or(&[], |before| &before.tables), |shared: &SharedEntry| {
            shared.name().folded()
        })?;
        for (key, shared) in by_name("shared table", &entry.tables, |shared| shared.name().folded())? {
            let before = match present.get(&key).copied().filter(|before| !dropped.contains(&before.table.folded())) {
                Some(other) if other.table != shared.table && !prune => {
                    bail!("{} is now the table {}; replacing it needs --prune", other.name(), *other.table)
                }
                before => before.filter(|before| before.table == shared.table),
            };
            let is_view = views.contains(&shared.table.folded());
            self.converge_shared(share, before, shared, is_granted, is_view, prune).with_context(|| shared.name())?;
        }
        Ok(())
    }

    fn converge_shared(
        &mut self,
        share: &Name,
        mut before: Option<&SharedEntry>,
        entry: &SharedEntry,
        is_granted: bool,
        is_view: bool,
        prune: bool,
    ) -> Result<()> {
        let (share, table, name) = (share.clone(), entry.table.0.clone(), entry.name());
        entry.check_partitions()?;
        let (wanted, limits) = (entry.options()?, entry.limits());
        if is_view && (limits != Limits::default() || wanted.history_from.is_some()) {
            bail!("a view has no history, partitions or column list");
        }
        let lifts = |had: &[String], wanted: &[String]| !had.is_empty() && wanted.is_empty();
        if before.is_some_and(|had| lifts(&had.partitions, &limits.partitions) || lifts(&had.columns, &limits.columns))
        {
            // Only removing a table lifts its restrictions.
            self.removals.push(Change::RemoveTable { share: share.clone(), name: name.clone() });
            before = before.filter(|_| !prune);
        }
        let (had, had_limits) =
            before.map(|had| anyhow::Ok((had.options()?, had.limits()))).transpose()?.unwrap_or_default();
        let (mut options, limits) = (options_between(&had, &wanted), limits.beyond(&had_limits));
        options.public_id = entry.id.clone().filter(|id| before.is_none_or(|before| before.id.as_ref() != Some(id)));
        if before.is_some() && options == OptionChange::default() && limits == Limits::default() {
            return Ok(());
        }
        let replaces = |had: &[String], stated: &[String]| !had.is_empty() && !stated.is_empty();
        let may_show_more =
            replaces(&had_limits.partitions, &limits.partitions) || replaces(&had_limits.columns, &limits.columns);
        let widens = is_granted && (before.is_none() || offers_more(&wanted, &had) || may_show_more);
        self.step(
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

fn require<T>(what: &str, key: &str, now: &ByName<'_, T>, then: &ByName<'_, T>) -> Result<()> {
    if !now.contains_key(key) && !then.contains_key(key) {
        let hint = nearest(key, now.keys().chain(then.keys())).map(|name| format!(" Did you mean {name}?"));
        bail!("the file uses the {what} {key} but does not declare it.{}", hint.unwrap_or_default());
    }
    Ok(())
}

fn changed<T: PartialEq + Clone>(before: &T, after: &T) -> Option<T> {
    (before != after).then(|| after.clone())
}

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

fn offers_more(after: &SharingOptions, before: &SharingOptions) -> bool {
    after.history_from.is_some_and(|from| before.history_from.is_none_or(|had| from < had))
        || (after.change_data_feed && !before.change_data_feed)
        || (after.directory_access && !before.directory_access)
        || (after.iceberg && !before.iceberg)
}

fn settings_between(before: &RecipientSettings, after: &RecipientSettings) -> Vec<Setting> {
    let mut set = after.properties.clone();
    set.retain(|key, value| before.properties.get(key) != Some(value));
    let unset: Vec<_> = before.properties.keys().filter(|key| !after.properties.contains_key(*key)).cloned().collect();
    let lifetime = changed(&before.token_lifetime_seconds, &after.token_lifetime_seconds);
    let settings = [
        changed(&before.ip_filter, &after.ip_filter).map(Setting::IpFilter),
        changed(&before.comment, &after.comment).map(Setting::Comment),
        (!set.is_empty()).then_some(Setting::Properties(set)),
        (!unset.is_empty()).then_some(Setting::UnsetProperties(unset)),
        lifetime.map(|seconds| Setting::TokenLifetime(seconds.and_then(TimeDelta::try_seconds))),
        changed(&before.authentication, &after.authentication).map(Setting::Authentication),
        changed(&before.requests_per_minute, &after.requests_per_minute).map(Setting::RateLimit),
    ];
    settings.into_iter().flatten().collect()
}
