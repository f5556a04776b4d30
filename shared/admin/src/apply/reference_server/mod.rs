//! This module converts the reference server's `server.yaml`, unchanged, into a configuration.

mod file;
mod shares;
mod tokens;

use anyhow::Result;

use self::file::ServerFile;
use self::shares::ShareImporter;
use self::tokens::import_tokens;
use crate::config::Configuration;
use crate::deployment::Deployment;
use crate::notice::ImportNotice;
use crate::plan::Step;

pub use file::is_server_file;

/// Returns the file as a configuration, and the steps that import its tokens. What the file cannot express, such as a
/// comment or an IP filter, stays as it is in `current`.
pub async fn read(deployment: &Deployment, text: &str, current: &Configuration) -> Result<(Configuration, Vec<Step>)> {
    let server = ServerFile::parse(text, |path| deployment.notify(ImportNotice::IgnoredKey { path }))?;
    let mut importer = ShareImporter::new(deployment, current);
    let mut shares = Vec::new();
    for share in &server.shares {
        shares.extend(importer.import_share(share).await?);
    }
    let (recipients, imports) =
        import_tokens(deployment, server.authorization.unwrap_or_default(), current, &shares).await?;
    let wanted = Configuration {
        tables: Some(importer.tables),
        shares: Some(shares),
        recipients: Some(recipients),
        ..Configuration::default()
    };
    Ok((wanted, imports))
}
