//! One request, from either kind of gateway event, with the verdict on its token.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use headgate_model::{ApiError, ErrorKind, Name, Result};
use headgate_protocol::Client;
use headgate_protocol::limits::check_page_size;
use lambda_http::request::RequestContext as GatewayContext;
use lambda_http::{Request, RequestExt};
use percent_encoding::percent_decode_str;
use uuid::Uuid;

use crate::Endpoint;
use crate::access::{AccessDecision, Caller, ShareAccess, TableAccess};
use crate::credential::VerifiedCredential;
use crate::endpoint::ICEBERG_FOLDER;

/// A gateway's event, and what the access check made of its credential.
pub struct RequestContext {
    event: Request,
    id: String,
    endpoint: Endpoint,
    /// `None` until the check, and after it for a credential that belongs to nobody.
    pub(crate) decision: Option<AccessDecision>,
}

impl RequestContext {
    pub(crate) fn new(event: Request, endpoint: Endpoint) -> Self {
        let id = match event.request_context_ref() {
            Some(GatewayContext::ApiGatewayV1(context)) => context.request_id.clone(),
            Some(GatewayContext::ApiGatewayV2(context)) => context.request_id.clone(),
            _ => None,
        };
        Self { event, endpoint, id: id.unwrap_or_else(|| Uuid::new_v4().to_string()), decision: None }
    }

    pub(crate) fn authorization(&self, scheme: &str) -> Option<&str> {
        let (given, value) = self.header("authorization")?.trim().split_once(' ')?;
        given.eq_ignore_ascii_case(scheme).then(|| value.trim())
    }

    pub(crate) fn credential(&self) -> Result<&VerifiedCredential> {
        self.decision()?.credential()
    }

    fn decision(&self) -> Result<&AccessDecision> {
        let unknown = || ApiError::new(ErrorKind::Unauthenticated, "The bearer token is missing or incorrect.");
        self.decision.as_ref().ok_or_else(unknown)
    }

    pub fn caller(&self) -> Result<Caller> {
        self.decision()?.caller()
    }

    pub fn share(&self) -> Result<ShareAccess> {
        self.decision()?.share()
    }

    pub fn table(&self) -> Result<TableAccess> {
        self.decision()?.table()
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn endpoint(&self) -> Endpoint {
        self.endpoint
    }

    /// Also for a path under the catalog's that has no route.
    pub(crate) fn is_iceberg(&self) -> bool {
        let is_under_catalog = |path: String| path.split('/').next() == Some(ICEBERG_FOLDER);
        self.endpoint.is_iceberg() || self.path_parameter("proxy").is_some_and(is_under_catalog)
    }

    pub fn client(&self) -> Client {
        Client::from_user_agent(self.header("user-agent").unwrap_or_default())
    }

    /// A field of a form-encoded body.
    pub(crate) fn form_field(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.body()).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub fn streams(&self) -> bool {
        self.endpoint.streams()
    }

    /// Until Lambda ends this invocation. The local gateway states no true deadline.
    pub fn time_left(&self) -> Option<Duration> {
        self.event.lambda_context_ref()?.deadline().duration_since(SystemTime::now()).ok()
    }

    pub fn method(&self) -> &str {
        self.event.method().as_str()
    }

    pub fn body(&self) -> &[u8] {
        self.event.body()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(self.event.headers().get(name)?.as_bytes()).ok()
    }

    /// Both gateways leave path parameters percent-encoded.
    pub fn path_parameter(&self, name: &str) -> Option<String> {
        let encoded = self.event.path_parameters_ref()?.first(name)?;
        Some(percent_decode_str(encoded).decode_utf8_lossy().into_owned())
    }

    /// `None` also for a name that nothing could have been created under.
    pub(crate) fn name(&self, parameter: &str) -> Option<Name> {
        Name::new(&self.path_parameter(parameter)?).ok()
    }

    pub(crate) fn has_parameter(&self, name: &str) -> bool {
        self.event.query_string_parameters_ref().is_some_and(|parameters| parameters.first(name).is_some())
    }

    /// An empty value counts as none.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.event.query_string_parameters_ref()?.first(name).filter(|value| !value.is_empty())
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        self.parsed(name, "a whole number that is not negative")
    }

    /// `maxResults` and its like.
    pub fn page_size(&self, name: &str) -> Result<Option<u64>> {
        self.number(name)?.map(|size| check_page_size(name, size)).transpose()
    }

    /// Python spells it `True`.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.parsed(name, "true or false")?.unwrap_or(false))
    }

    fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            let invalid = |_| ApiError::invalid(format!("{name} must be {expected}, not {text:?}."));
            text.to_ascii_lowercase().parse().map_err(invalid)
        };
        self.parameter(name).map(parse).transpose()
    }

    /// The gateway's TCP peer. A header would be the caller's own claim.
    pub(crate) fn source_ip(&self) -> Option<&str> {
        match self.event.request_context_ref()? {
            GatewayContext::ApiGatewayV1(context) => context.identity.source_ip.as_deref(),
            GatewayContext::ApiGatewayV2(context) => context.http.source_ip.as_deref(),
            _ => None,
        }
    }
}
