//! This module reads a deployment's settings from the outputs of its CloudFormation stack.

use std::collections::HashMap;
use std::error::Error;

use anyhow::{Context, Result, anyhow};
use aws_config::SdkConfig;
use aws_credential_types::provider::error::CredentialsError;
use headgate_admin::deployment::DeploymentSettings;
use headgate_catalog::{TableNames, describe_sdk_error};
use headgate_model::{SigningKey, StorageSettings};

use crate::environment::{Environment, variable_for};

/// `StackOutputs` holds the outputs of a CloudFormation stack, or the variables that stand in for them.
pub struct StackOutputs {
    values: HashMap<String, String>,
    is_local: bool,
}

impl StackOutputs {
    pub fn local(environment: &Environment) -> Self {
        Self { values: environment.local_outputs.clone(), is_local: true }
    }

    pub async fn fetch(aws: &SdkConfig, stack: &str) -> Result<Self> {
        let reply = aws_sdk_cloudformation::Client::new(aws).describe_stacks().stack_name(stack).send().await;
        let reply = reply.map_err(|error| {
            let mut causes = std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source());
            let why = describe_sdk_error(&error);
            match causes.any(|cause| cause.is::<CredentialsError>()) {
                true => anyhow!(
                    "there are no valid AWS credentials. Run `aws login`, or `aws sso login` for an SSO profile: {why}"
                ),
                false => anyhow!("cannot read the stack {stack} (choose one with --stack and --region): {why}"),
            }
        })?;
        let outputs = reply.stacks.into_iter().flatten().flat_map(|stack| stack.outputs).flatten();
        let values = outputs.filter_map(|output| output.output_key.zip(output.output_value)).collect();
        Ok(Self { values, is_local: false })
    }

    pub fn settings(&self, environment: &Environment) -> Result<DeploymentSettings> {
        Ok(DeploymentSettings {
            tables: TableNames {
                catalog: self.required("CatalogTable")?,
                tokens: self.required("TokensTable")?,
                audit: self.required("AuditTable")?,
                jobs: self.required("JobsTable")?,
            },
            cache_table: self.optional("CacheTable"),
            endpoint: self.required("Endpoint")?,
            work_bucket: self.required("WorkBucket")?,
            audit_bucket: self.required("AuditBucket")?,
            iceberg_prefixes: self.optional("IcebergFolders"),
            data_buckets: self.optional("ReadableBuckets").map(|names| names.split(',').map(str::to_owned).collect()),
            storage: StorageSettings {
                store_endpoint: self.optional("StoreEndpoint"),
                store_secret: self.optional("StoreSecret"),
                ..environment.settings.storage.clone()
            },
            view_bytes: environment.settings.jobs.view_bytes,
            copy_limit: self.copy_limit(environment)?,
            worker_function: self.optional("WorkerFunction"),
            job_workers: self.optional("WorkersPerJob").and_then(|text| text.parse().ok()),
            signing_key: self
                .optional("SigningKey")
                .map_or_else(|| environment.settings.signing_key.clone(), SigningKey::InSecret),
            login_name: environment.login_name.clone(),
        })
    }

    fn copy_limit(&self, environment: &Environment) -> Result<u64> {
        let Some(text) = self.optional("UnaskedCopyGiB").filter(|_| !environment.has_copy_limit_in_bytes) else {
            return Ok(environment.settings.copy_limit);
        };
        let gibibytes: u32 = text.parse().context("the stack's output UnaskedCopyGiB is not a whole number")?;
        Ok(u64::from(gibibytes) << 30)
    }

    fn optional(&self, output: &str) -> Option<String> {
        self.values.get(output).cloned()
    }

    fn required(&self, output: &str) -> Result<String> {
        self.optional(output).with_context(|| match self.is_local {
            true => format!("{} is not set", variable_for(output)),
            false => format!("the stack has no output {output}: is it Headgate's?"),
        })
    }
}
