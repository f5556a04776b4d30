//! Changes as the text that plans and audit records show.

use std::fmt;

use headgate_model::{Authentication, OptionChange, Prefix, Setting, SharedName, TableName};
use headgate_protocol::timestamp;

use super::statement::{CatalogObject, Change, Limits, Rule};
use super::words::{format_duration, format_parameter, quoted, quoted_text};

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&match self {
            Self::CreateTable { name, location, auxiliary } => create_table(name, location, auxiliary.iter()),
            Self::RegisterTable(table) => create_table(
                &table.name,
                &table.location.prefix,
                table.auxiliary_locations.iter().map(|location| &location.prefix),
            ),
            Self::CreateShare { name, comment: None } => format!("CREATE SHARE {}", quoted(name)),
            Self::CreateShare { name, comment: Some(text) } => {
                format!("CREATE SHARE {} COMMENT {}", quoted(name), literal(text))
            }
            Self::CommentShare { name, comment } => {
                format!("ALTER SHARE {} SET COMMENT {}", quoted(name), literal(comment.as_deref().unwrap_or_default()))
            }
            Self::AddTable { share, table, name, options, limits, .. } => {
                let clauses = limit_clauses(limits) + &alias(table, name) + &option_clauses(options);
                format!("ALTER SHARE {} ADD TABLE {}{clauses}", quoted(share), table_name(table))
            }
            Self::AddView { share, view, name, options } => {
                format!(
                    "ALTER SHARE {} ADD VIEW {}{}{}",
                    quoted(share),
                    table_name(view),
                    alias(view, name),
                    option_clauses(options)
                )
            }
            Self::CreateFunction { function, replace } => {
                let parameters = list(function.parameters.iter().map(format_parameter));
                let returns =
                    function.returns.as_ref().map(|returns| format!(" RETURNS {returns}")).unwrap_or_default();
                format!(
                    "{} FUNCTION {}{parameters}{returns} RETURN {}",
                    create(*replace),
                    table_name(&function.name),
                    function.body
                )
            }
            Self::CreateView { name, query, replace } => {
                format!("{} VIEW {} AS {query}", create(*replace), table_name(name))
            }
            Self::SetRule { table, rule: rule @ Rule { masks: None, .. } } => {
                format!("ALTER TABLE {} SET ROW FILTER {rule}", table_name(table))
            }
            Self::SetRule { table, rule: rule @ Rule { masks: Some(column), .. } } => {
                format!("ALTER TABLE {} ALTER COLUMN {} SET MASK {rule}", table_name(table), quoted_text(column))
            }
            Self::DropRule { table, masks: None } => format!("ALTER TABLE {} DROP ROW FILTER", table_name(table)),
            Self::DropRule { table, masks: Some(column) } => {
                format!("ALTER TABLE {} ALTER COLUMN {} DROP MASK", table_name(table), quoted_text(column))
            }
            Self::AddSchema { share, catalog, schema, options } => {
                format!(
                    "ALTER SHARE {} ADD SCHEMA {}.{}{}",
                    quoted(share),
                    quoted(catalog),
                    quoted(schema),
                    option_clauses(options)
                )
            }
            Self::RemoveTable { share, name } => {
                format!("ALTER SHARE {} REMOVE TABLE {}", quoted(share), shared_name(name))
            }
            Self::CreateRecipient { name, settings } => {
                format!("CREATE RECIPIENT {}{}", quoted(name), setting_clauses(settings, ""))
            }
            Self::AlterRecipient { name, settings } => {
                format!("ALTER RECIPIENT {}{}", quoted(name), setting_clauses(settings, "SET "))
            }
            Self::RotateToken { recipient, overlap } if overlap.is_zero() => {
                format!("ALTER RECIPIENT {} ROTATE TOKEN", quoted(recipient))
            }
            Self::RotateToken { recipient, overlap } => {
                format!(
                    "ALTER RECIPIENT {} ROTATE TOKEN EXPIRE OLD IN '{}'",
                    quoted(recipient),
                    format_duration(*overlap)
                )
            }
            Self::ImportToken { recipient, expires_at, .. } => {
                let expiry =
                    expires_at.map_or("with no expiry".into(), |time| format!("until {}", timestamp::format(time)));
                format!("Keep the reference server's token for recipient {}, {expiry}", quoted(recipient))
            }
            Self::Grant { share, recipient } => {
                format!("GRANT SELECT ON SHARE {} TO RECIPIENT {}", quoted(share), quoted(recipient))
            }
            Self::Revoke { share, recipient } => {
                format!("REVOKE SELECT ON SHARE {} FROM RECIPIENT {}", quoted(share), quoted(recipient))
            }
            Self::Drop(CatalogObject::Table(name)) => format!("DROP TABLE {}", table_name(name)),
            Self::Drop(CatalogObject::View(name)) => format!("DROP VIEW {}", table_name(name)),
            Self::Drop(CatalogObject::Function(name)) => format!("DROP FUNCTION {}", table_name(name)),
            Self::Drop(CatalogObject::Share(name)) => format!("DROP SHARE {}", quoted(name)),
            Self::Drop(CatalogObject::Recipient(name)) => format!("DROP RECIPIENT {}", quoted(name)),
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = table_name(&self.function);
        match self.masks {
            None => write!(out, "{function} ON {}", columns(&self.columns)),
            Some(_) if self.columns.is_empty() => out.write_str(&function),
            Some(_) => write!(out, "{function} USING COLUMNS {}", columns(&self.columns)),
        }
    }
}

fn create(replace: bool) -> &'static str {
    if replace { "CREATE OR REPLACE" } else { "CREATE" }
}

fn columns(names: &[String]) -> String {
    list(names.iter().map(|name| quoted_text(name)))
}

fn alias(table: &TableName, name: &SharedName) -> String {
    if *name == table.last_two_parts() { String::new() } else { format!(" AS {}", shared_name(name)) }
}

fn limit_clauses(limits: &Limits) -> String {
    let listed = (!limits.columns.is_empty()).then(|| format!(" {}", columns(&limits.columns)));
    let partitions =
        (!limits.partitions.is_empty()).then(|| format!(" PARTITION ({})", limits.partitions.join("), (")));
    listed.into_iter().chain(partitions).collect()
}

fn literal(text: impl ToString) -> String {
    format!("'{}'", text.to_string().replace('\\', "\\\\").replace('\'', "''"))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("({})", items.collect::<Vec<_>>().join(", "))
}

fn shared_name(name: &SharedName) -> String {
    format!("{}.{}", quoted(&name.schema), quoted(&name.table))
}

fn table_name(name: &TableName) -> String {
    format!("{}.{}", quoted(&name.catalog), shared_name(&name.last_two_parts()))
}

fn create_table<'a>(
    name: &TableName,
    location: &Prefix,
    auxiliary: impl ExactSizeIterator<Item = &'a Prefix>,
) -> String {
    let more = if auxiliary.len() == 0 {
        String::new()
    } else {
        format!(" AUXILIARY LOCATIONS {}", list(auxiliary.map(literal)))
    };
    format!("CREATE TABLE {} USING DELTA LOCATION {}{more}", table_name(name), literal(location))
}

fn option_clauses(options: &OptionChange) -> String {
    let switch = |on: Option<bool>, what| on.map(|on| format!(" {} {what}", if on { "WITH" } else { "WITHOUT" }));
    let clauses = [
        switch(options.history_from.map(|from| from.is_some()), "HISTORY"),
        options.history_from.flatten().filter(|from| *from > 0).map(|from| format!(" FROM VERSION {from}")),
        switch(options.change_data_feed, "CHANGE DATA FEED"),
        switch(options.directory_access, "DIRECTORY ACCESS"),
        switch(options.compatible_copies, "COMPATIBLE COPIES"),
        switch(options.iceberg, "ICEBERG"),
        options.public_id.as_ref().map(|id| format!(" ID {}", literal(id))),
    ];
    clauses.into_iter().flatten().collect()
}

fn setting_clauses(settings: &[Setting], verb: &str) -> String {
    let clause = |setting: &Setting| match setting {
        Setting::Comment(comment) => format!(" {verb}COMMENT {}", literal(comment.as_deref().unwrap_or_default())),
        Setting::IpFilter(filter) => {
            format!(
                " {verb}IP FILTER {}{}",
                list(filter.networks.iter().map(literal)),
                if filter.api_only { " API ONLY" } else { "" }
            )
        }
        Setting::Properties(properties) => {
            format!(
                " {verb}PROPERTIES {}",
                list(properties.iter().map(|(key, value)| format!("{} = {}", literal(key), literal(value))))
            )
        }
        Setting::UnsetProperties(keys) => format!(" UNSET PROPERTIES {}", list(keys.iter().map(literal))),
        Setting::TokenLifetime(Some(lifetime)) => format!(" {verb}TOKEN LIFETIME '{}'", format_duration(*lifetime)),
        Setting::TokenLifetime(None) => format!(" {verb}TOKEN LIFETIME DEFAULT"),
        Setting::RateLimit(Some(limit)) => format!(" {verb}RATE LIMIT {limit} PER MINUTE"),
        Setting::RateLimit(None) => format!(" {verb}RATE LIMIT NONE"),
        Setting::Authentication(Authentication::Token) => format!(" {verb}AUTHENTICATION TOKEN"),
        Setting::Authentication(Authentication::Oauth) => format!(" {verb}AUTHENTICATION OAUTH"),
    };
    settings.iter().map(clause).collect()
}
