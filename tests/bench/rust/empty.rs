//! A function that builds the query function's AWS clients, and does nothing but make as many calls of each kind as its
//! request's body asks for.

use aws_sdk_dynamodb::types::AttributeValue;
use lambda_http::{Error, Request, service_fn};
use serde_json::Value;

#[tokio::main]
async fn main() -> Result<(), Error> {
    let aws = aws_config::load_from_env().await;
    let (dynamodb, sts) = (&aws_sdk_dynamodb::Client::new(&aws), &aws_sdk_sts::Client::new(&aws));
    let s3 = &aws_sdk_s3::Client::new(&aws);
    lambda_http::run(service_fn(move |request: Request| async move {
        let body: Value = serde_json::from_slice(request.body())?;
        let calls = |kind: &str| 0..body[kind].as_u64().unwrap_or(0);
        let name = |of: &str| body[of].as_str().map(str::to_owned);
        let key = || Some(["pk", "sk"].map(|part| (part.to_owned(), AttributeValue::S("empty".to_owned()))).into());
        for _ in calls("dynamodbReads") {
            dynamodb.get_item().set_table_name(name("table")).set_key(key()).consistent_read(true).send().await?;
        }
        for _ in calls("s3") {
            s3.list_objects_v2().set_bucket(name("bucket")).set_prefix(name("prefix")).send().await?;
        }
        for _ in calls("sts") {
            sts.assume_role().set_role_arn(name("role")).role_session_name("empty").send().await?;
        }
        for _ in calls("dynamodbWrites") {
            dynamodb.put_item().set_table_name(name("table")).set_item(key()).send().await?;
        }
        Ok::<_, Error>("")
    }))
    .await
}
