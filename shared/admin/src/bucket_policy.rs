//! This module writes the S3 bucket policy statements with which an engine reads an Iceberg export.

use std::collections::BTreeMap;

use headgate_model::Prefix;
use headgate_model::records::Export;
use serde_json::{Value, json};

/// `BucketPolicies` maps the name of each bucket to the statements for its policy, in IAM's JSON.
pub type BucketPolicies<'a> = BTreeMap<&'a str, Vec<Value>>;

/// Returns the statements that let the export's principal read its Iceberg files and data files, but not the Delta log.
pub fn bucket_policies(export: &Export) -> BucketPolicies<'_> {
    let principal = export.principal.as_deref().unwrap_or("<the ARN of the recipient's role>");
    let partition = principal.split(':').nth(1).unwrap_or("aws");
    let statement = |name: &str, effect: &str, prefix: &Prefix, rest: &str| {
        let escape = |c: char| if "*?$".contains(c) { format!("${{{c}}}") } else { c.to_string() };
        json!({
            "Sid": format!("Headgate{name}{}", export.id.simple()),
            "Effect": effect,
            "Principal": {"AWS": principal},
            "Action": "s3:GetObject",
            "Resource": format!("arn:{partition}:s3:::{}/{}{rest}", prefix.bucket(), String::from_iter(prefix.path().chars().map(escape))),
        })
    };
    let folder = &export.folder.prefix;
    let mut policies = BTreeMap::from([(folder.bucket(), vec![statement("Iceberg", "Allow", folder, "*")])]);
    if let Some(root) = &export.source {
        let own = [statement("Data", "Allow", root, "*"), statement("Log", "Deny", root, "_delta_log/*")];
        policies.entry(root.bucket()).or_default().extend(own);
    }
    policies
}
