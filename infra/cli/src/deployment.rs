//! Finding the deployment to work on.

mod sso;

use std::collections::HashMap;
use std::error::Error;

use anyhow::{Context, Result, anyhow, bail};
use aws_config::default_provider::region::DefaultRegionChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::provider::error::CredentialsError;
use headgate_api::{ATTEMPTS, Sealer, load_aws_config, optional_setting};
use headgate_audit::Trail;
use headgate_catalog::audit::AuditRecord;
use headgate_catalog::{Catalog, Name, TableNames, describe_sdk_error};
use headgate_core::Store;
use headgate_core::iceberg::Homes;
use headgate_core::jobs::Jobs;
use headgate_core::registration::Inspector;
use tokio::sync::OnceCell;
use uuid::Uuid;

const DEFAULT_STACK: &str = "headgate";

#[derive(clap::Args)]
#[command(next_help_heading = "Deployment")]
pub struct Target {
    /// The CloudFormation stack [default: headgate, or the local stack after `. .local/env`]
    #[arg(long, global = true, env = "HEADGATE_STACK", value_name = "NAME")]
    stack: Option<String>,
    /// The stack's AWS region [default: from the AWS configuration]
    #[arg(long, global = true)]
    region: Option<String>,
    /// A profile in the AWS configuration, those of `aws login` and SSO included [default: AWS_PROFILE]
    #[arg(global = true, value_name = "NAME", id = "aws_profile", long = "profile")]
    profile: Option<String>,
}

pub struct Deployment {
    pub catalog: Catalog,
    pub inspector: Inspector,
    pub endpoint: String,
    pub homes: Homes,
    /// The buckets that the functions may read; `None` if they may read all.
    pub data_buckets: Option<Vec<String>>,
    /// The most workers that one job takes, if the deployment says.
    pub job_workers: Option<i32>,
    aws: SdkConfig,
    audit_bucket: String,
    worker: Option<String>,
    /// `None` on the local stack, which has the key in a variable.
    signing_key: Option<String>,
    sealer: OnceCell<Sealer>,
    operator: OnceCell<String>,
    /// Ties together the audit records of one command.
    run_id: Uuid,
}

impl Deployment {
    pub async fn sealer(&self) -> Result<&Sealer> {
        let sealer = self.sealer.get_or_try_init(|| Sealer::fetch(&self.aws, self.signing_key.as_deref())).await;
        sealer.map_err(|error| {
            anyhow!("cannot read the key that signs activation links: {}", error.cause.unwrap_or_default())
        })
    }

    pub fn jobs(&self) -> Result<Jobs> {
        let worker =
            self.worker.clone().context("the deployment names no worker function; deploy this release first")?;
        Ok(Jobs::new(self.catalog.clone(), self.aws.clone(), Some(worker)))
    }

    pub fn lambda(&self) -> aws_sdk_lambda::Client {
        aws_sdk_lambda::Client::new(&self.aws)
    }

    pub fn audit_trail(&self) -> Result<Trail> {
        Ok(Trail::new(self.catalog.clone(), &self.aws, &self.audit_bucket)?)
    }

    pub async fn operator_record(&self, action: &str, recipient: Option<&Name>) -> AuditRecord {
        AuditRecord {
            operator: Some(self.operator.get_or_init(|| operator(&self.aws)).await.clone()),
            recipient: recipient.map(Name::to_string),
            request_id: self.run_id.to_string(),
            user_agent: Some(concat!("headgate/", env!("CARGO_PKG_VERSION")).to_owned()),
            ..AuditRecord::of(action)
        }
    }
}

/// The caller's IAM identity or, where STS cannot say as on MinIO, the login name.
async fn operator(aws: &SdkConfig) -> String {
    let identity =
        aws_sdk_sts::Client::new(aws).get_caller_identity().send().await.ok().and_then(|identity| identity.arn);
    identity.unwrap_or_else(|| {
        let name = format!("local:{}", optional_setting("USER").as_deref().unwrap_or("operator"));
        if optional_setting("HEADGATE_CATALOG_TABLE").is_none() {
            crate::output::tell(&format!("warning: STS did not say who you are, so the audit trail has {name}"));
        }
        name
    })
}

impl Target {
    pub async fn connect(&self) -> Result<Deployment> {
        let mut loader = aws_config::from_env();
        let mut region = self.region.clone().map(Region::new);
        if let Some(profile) = &self.profile {
            // As in the AWS CLI, a profile that is named wins over keys in the environment.
            region = region.or(DefaultRegionChain::builder().profile_name(profile).build().region().await);
            let for_sts = ProviderConfig::default().with_region(region.clone());
            let credentials =
                ProfileFileCredentialsProvider::builder().configure(&for_sts).profile_name(profile).build();
            loader = loader.profile_name(profile).credentials_provider(credentials);
        }
        if let Some(region) = region {
            loader = loader.region(region);
        }
        let aws = load_aws_config(loader, ATTEMPTS).await;
        let region = aws
            .region()
            .context("no AWS region is set: pass --region, or run `. .local/env` for the local stack")?
            .to_string();

        if sso::has_login_ended(&aws, self.profile.as_deref()).await {
            bail!("the profile's SSO login has ended. Run `aws sso login`");
        }

        let outputs = match (&self.stack, optional_setting("HEADGATE_CATALOG_TABLE")) {
            (None, Some(_)) => None,
            (stack, _) => Some(stack_outputs(&aws, stack.as_deref().unwrap_or(DEFAULT_STACK)).await?),
        };
        let setting = |output: &str, variable: &str| match &outputs {
            Some(outputs) => outputs
                .get(output)
                .cloned()
                .with_context(|| format!("the stack has no output {output}: is it Headgate's?")),
            None => optional_setting(variable).with_context(|| format!("{variable} is not set")),
        };
        let tables = TableNames {
            catalog: setting("CatalogTable", "HEADGATE_CATALOG_TABLE")?,
            tokens: setting("TokensTable", "HEADGATE_TOKENS_TABLE")?,
            audit: setting("AuditTable", "HEADGATE_AUDIT_TABLE")?,
            jobs: setting("JobsTable", "HEADGATE_JOBS_TABLE")?,
        };
        let data_buckets = setting("ReadableBuckets", "HEADGATE_DATA_BUCKETS").ok();
        let store = Store::new(
            &aws,
            setting("StoreEndpoint", "HEADGATE_S3_ENDPOINT").ok(),
            setting("StoreSecret", "HEADGATE_S3_SECRET").ok(),
        );
        Ok(Deployment {
            catalog: Catalog::new(aws_sdk_dynamodb::Client::new(&aws), tables),
            inspector: Inspector::new(&aws, store),
            endpoint: setting("Endpoint", "HEADGATE_ENDPOINT")?,
            homes: Homes::new(
                setting("WorkBucket", "HEADGATE_WORK_BUCKET")?,
                &region,
                setting("IcebergFolders", "HEADGATE_ICEBERG_PREFIXES").ok(),
            )?,
            data_buckets: data_buckets.map(|names| names.split(',').map(str::to_owned).collect()),
            job_workers: setting("WorkersPerJob", "HEADGATE_JOB_WORKERS").ok().and_then(|text| text.parse().ok()),
            audit_bucket: setting("AuditBucket", "HEADGATE_AUDIT_BUCKET")?,
            worker: setting("WorkerFunction", "HEADGATE_WORKER_FUNCTION").ok(),
            signing_key: setting("SigningKey", "HEADGATE_SIGNING_KEY_ARN").ok(),
            sealer: OnceCell::new(),
            operator: OnceCell::new(),
            run_id: Uuid::new_v4(),
            aws,
        })
    }
}

async fn stack_outputs(aws: &SdkConfig, stack: &str) -> Result<HashMap<String, String>> {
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
    Ok(outputs.filter_map(|output| output.output_key.zip(output.output_value)).collect())
}
