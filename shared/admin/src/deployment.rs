//! This module builds the clients through which every operation reaches a deployment.

use anyhow::{Context, Result, anyhow};
use aws_config::SdkConfig;
use headgate_api::Sealer;
use headgate_audit::Trail;
use headgate_catalog::audit::AuditRecord;
use headgate_catalog::{Catalog, Name, TableNames};
use headgate_core::Store;
use headgate_core::iceberg::Homes;
use headgate_core::jobs::Jobs;
use headgate_core::registration::Inspector;
use tokio::sync::OnceCell;
use uuid::Uuid;

use crate::notice::OperatorNotice;

/// `DeploymentSettings` names the resources of a deployment, as the outputs of its CloudFormation stack do.
pub struct DeploymentSettings {
    pub region: String,
    pub tables: TableNames,
    /// The base URL of the recipients' API.
    pub endpoint: String,
    pub work_bucket: String,
    pub audit_bucket: String,
    /// The stack's `IcebergPrefixes` parameter.
    pub iceberg_prefixes: Option<String>,
    /// The buckets that the functions may read; `None` if they may read all.
    pub data_buckets: Option<Vec<String>>,
    /// The endpoint of an S3-compatible store; `None` for S3 itself.
    pub s3_endpoint: Option<String>,
    /// The name of that store's access key in Secrets Manager.
    pub s3_secret: Option<String>,
    pub worker_function: Option<String>,
    /// The most workers that one job takes, if the deployment says.
    pub job_workers: Option<i32>,
    /// The secret that holds the signing key; `None` on the local stack, which has no Secrets Manager.
    pub signing_key_arn: Option<String>,
    /// The operator's login name, which audit records use if STS does not name the caller.
    pub login_name: Option<String>,
}

/// A `Deployment` is one operator's connection to a deployment, for the length of one command.
pub struct Deployment {
    pub(crate) catalog: Catalog,
    pub(crate) inspector: Inspector,
    pub(crate) homes: Homes,
    pub(crate) settings: DeploymentSettings,
    aws: SdkConfig,
    sealer: OnceCell<Sealer>,
    operator: OnceCell<String>,
    /// The request id that all audit records of this command share.
    run_id: Uuid,
    on_notice: Box<dyn Fn(OperatorNotice) + Send + Sync>,
}

impl Deployment {
    /// Builds the clients without calling AWS. `on_notice` receives each notice as it arises.
    pub fn new(
        aws: SdkConfig,
        settings: DeploymentSettings,
        on_notice: impl Fn(OperatorNotice) + Send + Sync + 'static,
    ) -> Result<Self> {
        let store = Store::new(&aws, settings.s3_endpoint.clone(), settings.s3_secret.clone());
        Ok(Self {
            catalog: Catalog::new(aws_sdk_dynamodb::Client::new(&aws), settings.tables.clone()),
            inspector: Inspector::new(&aws, store),
            homes: Homes::new(settings.work_bucket.clone(), &settings.region, settings.iceberg_prefixes.clone())?,
            settings,
            aws,
            sealer: OnceCell::new(),
            operator: OnceCell::new(),
            run_id: Uuid::new_v4(),
            on_notice: Box::new(on_notice),
        })
    }

    pub(crate) fn notify(&self, notice: impl Into<OperatorNotice>) {
        (self.on_notice)(notice.into());
    }

    /// Returns the signer of activation links. Its key is fetched on first use.
    pub(crate) async fn sealer(&self) -> Result<&Sealer> {
        let sealer =
            self.sealer.get_or_try_init(|| Sealer::fetch(&self.aws, self.settings.signing_key_arn.as_deref())).await;
        sealer.map_err(|error| {
            anyhow!("cannot read the key that signs activation links: {}", error.cause.unwrap_or_default())
        })
    }

    pub(crate) fn jobs(&self) -> Result<Jobs> {
        let worker = self
            .settings
            .worker_function
            .clone()
            .context("the deployment names no worker function; deploy this release first")?;
        Ok(Jobs::new(self.catalog.clone(), self.aws.clone(), Some(worker)))
    }

    pub(crate) fn lambda(&self) -> aws_sdk_lambda::Client {
        aws_sdk_lambda::Client::new(&self.aws)
    }

    pub(crate) fn audit_trail(&self) -> Result<Trail> {
        Ok(Trail::new(self.catalog.clone(), &self.aws, &self.settings.audit_bucket)?)
    }

    /// Starts an audit record of an action that this operator takes.
    pub(crate) async fn operator_record(&self, action: &str, recipient: Option<&Name>) -> AuditRecord {
        AuditRecord {
            operator: Some(self.operator.get_or_init(|| self.identify_operator()).await.clone()),
            recipient: recipient.map(Name::to_string),
            request_id: self.run_id.to_string(),
            user_agent: Some(concat!("headgate/", env!("CARGO_PKG_VERSION")).to_owned()),
            ..AuditRecord::of(action)
        }
    }

    /// Returns the caller's IAM identity, or the login name where STS cannot say, as on MinIO.
    async fn identify_operator(&self) -> String {
        let identity = aws_sdk_sts::Client::new(&self.aws).get_caller_identity().send().await;
        identity.ok().and_then(|identity| identity.arn).unwrap_or_else(|| {
            let name = format!("local:{}", self.settings.login_name.as_deref().unwrap_or("operator"));
            self.notify(OperatorNotice::UnknownIdentity { recorded_as: name.clone() });
            name
        })
    }
}
