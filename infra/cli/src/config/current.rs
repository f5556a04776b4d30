//! Between a file's entries and the catalog's own values.

use anyhow::{Result, anyhow, bail};
use chrono::TimeDelta;
use futures::{StreamExt, TryStreamExt, stream};
use headgate_catalog::records::{Share, SharedTable, Table};
use headgate_catalog::{Authentication, Catalog, IpFilter, Name, OptionChange, RecipientSettings, SharingOptions};
use headgate_core::policy::excerpt;
use headgate_statements::{Limits, check_partition};

use super::{Configuration, RecipientEntry, ShareEntry, SharedEntry, TableEntry, Written};

const SHARES_IN_FLIGHT: usize = 8;

impl Configuration {
    /// Everything in the catalog but its secrets.
    pub async fn current(catalog: &Catalog) -> Result<Self> {
        let read = async |share: Share| {
            let (tables, grants) = futures::try_join!(catalog.all_in_share(&share), catalog.grants_on(&share))?;
            let tables = tables.into_iter().map(SharedEntry::from).collect();
            anyhow::Ok((ShareEntry { name: Written(share.name), comment: share.comment, tables }, grants))
        };
        let (shares, grants): (Vec<_>, Vec<_>) =
            stream::iter(catalog.shares().await?).map(read).buffered(SHARES_IN_FLIGHT).try_collect().await?;
        let mut granted = std::collections::HashMap::<_, Vec<_>>::new();
        for grant in grants.into_iter().flatten() {
            granted.entry(grant.recipient_id).or_default().push(Written(grant.share));
        }
        let recipients = catalog.recipients().await?.into_iter().map(|recipient| RecipientEntry {
            shares: granted.remove(&recipient.id).unwrap_or_default(),
            ..RecipientEntry::new(recipient.name, recipient.settings)
        });
        let (functions, views) = futures::try_join!(catalog.functions(), catalog.views())?;
        Ok(Self {
            functions: (!functions.is_empty()).then(|| functions.into_iter().map(Into::into).collect()),
            views: (!views.is_empty()).then(|| views.into_iter().map(Into::into).collect()),
            recipients: Some(recipients.collect()),
            tables: Some(catalog.tables().await?.into_iter().map(TableEntry::from).collect()),
            shares: Some(shares),
        })
    }
}

impl From<Table> for TableEntry {
    fn from(table: Table) -> Self {
        let auxiliary_locations =
            table.auxiliary_locations.into_iter().map(|location| Written(location.prefix)).collect();
        Self { auxiliary_locations, ..Self::new(table.name, table.location.prefix) }.with_policy(&table.policy)
    }
}

impl From<SharedTable> for SharedEntry {
    fn from(shared: SharedTable) -> Self {
        let Limits { partitions, columns } = Limits::of(&shared.restriction);
        Self {
            partitions,
            columns,
            compatible_copies: shared.options.compatible_copies,
            iceberg: shared.options.iceberg,
            id: shared.public_id,
            history: shared.options.history_from.map(|_| true),
            from_version: shared.options.history_from.unwrap_or(0),
            change_data_feed: shared.options.change_data_feed,
            directory_access: shared.options.directory_access,
            ..Self::new(shared.table, shared.name)
        }
    }
}

impl SharedEntry {
    pub fn limits(&self) -> Limits {
        Limits { partitions: self.partitions.clone(), columns: self.columns.clone() }
    }

    /// For a file's entry only: a stored one may have a slip, and must still be replaced.
    pub fn check_partitions(&self) -> Result<()> {
        self.partitions.iter().try_for_each(|text| {
            check_partition(text).map_err(|error| anyhow!(error).context(format!("the partition {:?}", excerpt(text))))
        })
    }

    pub fn options(&self) -> Result<SharingOptions> {
        let history = self.history.unwrap_or(self.change_data_feed);
        if self.from_version > 0 && !history {
            bail!("fromVersion needs history: true");
        }
        Ok(SharingOptions::default().changed(&OptionChange {
            history_from: Some(history.then_some(self.from_version)),
            change_data_feed: Some(self.change_data_feed),
            directory_access: Some(self.directory_access),
            compatible_copies: Some(self.compatible_copies),
            iceberg: Some(self.iceberg),
            public_id: None,
        })?)
    }
}

impl RecipientEntry {
    pub fn new(name: Name, settings: RecipientSettings) -> Self {
        Self {
            name: Written(name),
            comment: settings.comment,
            authentication: Some(settings.authentication).filter(|kind| *kind != Authentication::default()),
            token_lifetime: settings.token_lifetime_seconds.and_then(TimeDelta::try_seconds).map(Written),
            ip_filter: (!settings.ip_filter.networks.is_empty())
                .then(|| settings.ip_filter.networks.into_iter().map(Written).collect()),
            ip_filter_api_only: settings.ip_filter.api_only,
            requests_per_minute: settings.requests_per_minute,
            properties: settings.properties,
            shares: Vec::new(),
        }
    }

    /// This entry, with whatever it leaves out as `before` has it.
    pub fn filled_from(&self, before: &Self) -> Self {
        let (own, before) = (self.clone(), before.clone());
        Self {
            comment: own.comment.or(before.comment),
            authentication: own.authentication.or(before.authentication),
            requests_per_minute: own.requests_per_minute.or(before.requests_per_minute),
            token_lifetime: own.token_lifetime.or(before.token_lifetime),
            ip_filter_api_only: own.ip_filter_api_only || (own.ip_filter.is_none() && before.ip_filter_api_only),
            ip_filter: own.ip_filter.or(before.ip_filter),
            properties: before.properties.into_iter().chain(own.properties).collect(),
            ..own
        }
    }

    pub fn settings(&self) -> Result<RecipientSettings> {
        let networks = self.ip_filter.iter().flatten().map(|network| network.0).collect();
        let settings = RecipientSettings {
            comment: self.comment.clone().filter(|comment| !comment.is_empty()),
            ip_filter: IpFilter { networks, api_only: self.ip_filter_api_only },
            properties: self.properties.clone(),
            token_lifetime_seconds: self.token_lifetime.as_ref().map(|lifetime| lifetime.num_seconds()),
            authentication: self.authentication.unwrap_or_default(),
            requests_per_minute: self.requests_per_minute,
        };
        // Changing nothing still checks the limits.
        Ok(settings.changed(&[])?)
    }
}
