//! `headgate iceberg location` exports a shared table and prints how an engine reads it.

use anyhow::Result;
use headgate_admin::access::parse_shared_table;
use headgate_admin::bucket_policy::bucket_policies;
use headgate_admin::escape::printable_json;
use headgate_admin::iceberg_export::{ExportedTable, export_table};
use headgate_catalog::ResourcePath;
use headgate_model::Name;
use serde_json::json;

use crate::connect::Connector;
use crate::output;
use crate::progress::FileProgress;
use crate::render::describe_bucket_policies;

const IAM_WARNING: &str = "These reads go by IAM: no token is checked, no IP filter applies, and Headgate's audit trail does \
    not see them. A revoke or a policy change stops the pointer; only removing the bucket policy ends the access.";

/// Serve Iceberg engines that cannot use the catalog
#[derive(clap::Subcommand)]
pub enum Arguments {
    /// Export a shared table to an engine that takes a metadata.json path, such as BigQuery or Athena
    #[command(after_help = format!("{IAM_WARNING}\n\nExample:\n  headgate iceberg location acme partners.sales.orders"))]
    Location {
        #[arg(value_parser = Name::new)]
        recipient: Name,

        #[arg(value_name = "SHARE.SCHEMA.TABLE", value_parser = parse_shared_table)]
        table: ResourcePath,

        /// The IAM role that the engine reads with, for the bucket policy
        #[arg(long, value_name = "ARN")]
        principal: Option<String>,

        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(
    connector: &Connector,
    Arguments::Location { recipient, table, principal, json }: Arguments,
) -> Result<()> {
    let deployment = connector.connect().await?;
    let bar = FileProgress::new()?;
    let ExportedTable { export, metadata_location, pointer } =
        export_table(&deployment, &recipient, &table, principal, |access, progress| bar.show(access, progress)).await?;
    drop(bar);
    let policies = bucket_policies(&export);
    if json {
        output::print(&printable_json(
            &json!({"metadata_location": metadata_location, "pointer": pointer, "bucket_policies": policies}),
        )?)?;
    } else {
        output::print(&format!("Current metadata: {metadata_location}\nFixed pointer:    {pointer}"))?;
        output::print("The pointer follows each commit if the stack has WarmOnCommit=true, and otherwise each hour.")?;
        output::print(&describe_bucket_policies("Add these statements to", &policies)?)?;
    }
    output::tell(IAM_WARNING);
    Ok(())
}
