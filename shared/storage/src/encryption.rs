//! Reading an object's KMS key from a reply, and asking for that key in a write.

use aws_sdk_s3::Client;
use aws_sdk_s3::operation::get_object::GetObjectOutput;
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use aws_sdk_s3::types::ServerSideEncryption;
use headgate_model::{ApiError, KmsKey, Result};

pub fn region_of(client: &Client) -> &str {
    client.config().region().map_or("", AsRef::as_ref)
}

/// Returns the KMS key of an object in a bucket of `region`, if it has one.
pub fn kms_key_of(reply: &GetObjectOutput, region: &str) -> Option<KmsKey> {
    let is_dual_layer = match reply.server_side_encryption.as_ref()? {
        ServerSideEncryption::AwsKms => false,
        ServerSideEncryption::AwsKmsDsse => true,
        _ => return None,
    };
    Some(KmsKey {
        id: reply.ssekms_key_id.clone(),
        region: region.to_owned(),
        is_dual_layer,
        uses_bucket_key: reply.bucket_key_enabled == Some(true),
    })
}

/// Has a write to a bucket of `region` encrypted under the key. Without a key, the bucket's default holds.
pub fn under_key(
    request: PutObjectFluentBuilder,
    key: Option<&KmsKey>,
    region: &str,
) -> Result<PutObjectFluentBuilder> {
    let Some(key) = key else { return Ok(request) };
    let KmsKey { id, is_dual_layer, uses_bucket_key, .. } = key.in_region(region)?;
    let kind = if is_dual_layer { ServerSideEncryption::AwsKmsDsse } else { ServerSideEncryption::AwsKms };
    Ok(request
        .server_side_encryption(kind)
        .set_ssekms_key_id(id)
        .set_bucket_key_enabled(uses_bucket_key.then_some(true)))
}

/// Adds the remedy to the cause of a write that was refused, if it was to be under a key.
pub fn with_key_remedy(error: ApiError, key: Option<&KmsKey>, region: &str) -> ApiError {
    let Some(key) = key.filter(|_| !error.kind.is_servers_fault()) else { return error };
    let cause = format!(
        "{}. The file must be under the KMS key {}. It must exist in {region}, be listed in DataKeys and allow this \
         account kms:GenerateDataKey. Another account's key aws/s3 cannot: encrypt the table with a customer managed key",
        error.cause.as_deref().unwrap_or_default().trim_end_matches('.'),
        key.in_region(region).ok().and_then(|key| key.id).unwrap_or_default(),
    );
    error.because(cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_object_under_kms_has_a_key() {
        let key = |kind, bucket_key| {
            let reply = GetObjectOutput::builder().set_server_side_encryption(kind).set_bucket_key_enabled(bucket_key);
            kms_key_of(&reply.ssekms_key_id("k").build(), "r").map(|key| (key.is_dual_layer, key.uses_bucket_key))
        };
        assert_eq!(key(None, None), None);
        assert_eq!(key(Some(ServerSideEncryption::Aes256), Some(true)), None);
        assert_eq!(key(Some(ServerSideEncryption::AwsKms), Some(true)), Some((false, true)));
        assert_eq!(key(Some(ServerSideEncryption::AwsKmsDsse), None), Some((true, false)));
    }
}
