//! This module reads the environment variables, once.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;

use headgate_model::Settings;

/// The outputs of the CloudFormation stack, each with the variable that stands in for it on the local stack.
const STACK_OUTPUTS: [(&str, &str); 16] = [
    ("CatalogTable", "HEADGATE_CATALOG_TABLE"),
    ("TokensTable", "HEADGATE_TOKENS_TABLE"),
    ("AuditTable", "HEADGATE_AUDIT_TABLE"),
    ("JobsTable", "HEADGATE_JOBS_TABLE"),
    ("CacheTable", "HEADGATE_CACHE_TABLE"),
    ("UnaskedCopyGiB", "HEADGATE_COPY_LIMIT_GIB"),
    ("ReadableBuckets", "HEADGATE_DATA_BUCKETS"),
    ("StoreEndpoint", "HEADGATE_S3_ENDPOINT"),
    ("StoreSecret", "HEADGATE_S3_SECRET"),
    ("Endpoint", "HEADGATE_ENDPOINT"),
    ("WorkBucket", "HEADGATE_WORK_BUCKET"),
    ("IcebergFolders", "HEADGATE_ICEBERG_PREFIXES"),
    ("WorkersPerJob", "HEADGATE_JOB_WORKERS"),
    ("AuditBucket", "HEADGATE_AUDIT_BUCKET"),
    ("WorkerFunction", "HEADGATE_WORKER_FUNCTION"),
    ("SigningKey", "HEADGATE_SIGNING_KEY_ARN"),
];

/// An `Environment` holds what the command takes from its environment. An empty variable counts as not set.
pub struct Environment {
    /// The values of the variables that stand in for the stack's outputs, by the name of the output.
    pub local_outputs: HashMap<String, String>,
    /// Whether AWS keys are in the environment, where they win over a profile that is not named as an argument.
    pub has_access_key: bool,
    /// Whether the limit on copies is set in bytes, which wins over the stack's output.
    pub has_copy_limit_in_bytes: bool,
    pub login_name: Option<String>,
    pub home: Option<PathBuf>,
    /// The settings that the command shares with the functions, and that no output of the stack gives.
    pub settings: Settings,
}

impl Environment {
    pub fn read() -> anyhow::Result<Self> {
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let local_outputs =
            STACK_OUTPUTS.iter().filter_map(|(output, name)| Some((output.to_string(), variable(name)?)));
        Ok(Self {
            local_outputs: local_outputs.collect(),
            has_access_key: variable("AWS_ACCESS_KEY_ID").is_some(),
            has_copy_limit_in_bytes: variable("HEADGATE_COPY_LIMIT_BYTES").is_some(),
            login_name: variable("USER"),
            home: env::home_dir(),
            settings: Settings::read(env::var)?,
        })
    }

    /// Whether the variables describe a deployment, as they do after `. .local/env`.
    pub fn has_local_stack(&self) -> bool {
        self.local_outputs.contains_key("CatalogTable")
    }
}

/// Returns the name of the variable that stands in for an output of the stack.
pub fn variable_for(output: &str) -> &str {
    STACK_OUTPUTS.iter().find(|(known, _)| *known == output).map_or(output, |(_, variable)| variable)
}
