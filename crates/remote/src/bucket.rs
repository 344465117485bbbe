//! A bucket, and the settings from the environment with which it is reached.
//!
//! Invariant: with no credentials given, requests are unsigned and no metadata service is asked, unless the user
//! opts in.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::str::FromStr;
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, resolve_bucket_region};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use tabgrid_core::{Error, Result};

use crate::object::{failure, root_cause};
use crate::session::{CONNECT_TIMEOUT, FIRST_PAUSE, RETRIES, SILENCE_TIMEOUT, session};

/// Set to `true` or `1`, it allows asking the machine's metadata service for credentials.
const INSTANCE_ROLE: &str = "TABGRID_INSTANCE_ROLE";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cloud {
    Amazon,
    Google,
    Azure,
}

impl Cloud {
    /// The start of its variables' names, in lower case.
    fn prefix(self) -> &'static str {
        match self {
            Self::Amazon => "aws_",
            Self::Google => "google_",
            Self::Azure => "azure_",
        }
    }

    /// Sets of settings, after the prefix, any one of which makes a credential.
    fn credentials(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Amazon => &[
                &["access_key_id"],
                &["secret_access_key"],
                &["web_identity_token_file", "role_arn"],
                &["container_credentials_relative_uri"],
                &["container_credentials_full_uri", "container_authorization_token_file"],
            ],
            Self::Google => &[
                &["application_credentials"],
                &["bearer_token"],
                &["service_account"],
                &["service_account_key"],
                &["service_account_path"],
            ],
            Self::Azure => &[
                &["storage_access_key"],
                &["storage_account_key"],
                &["storage_master_key"],
                &["storage_sas_key"],
                &["storage_sas_token"],
                &["storage_token"],
                &["storage_use_emulator"],
                &["use_azure_cli"],
                &["client_id", "client_secret", "tenant_id"],
                &["storage_client_id", "storage_client_secret", "storage_tenant_id"],
                &["client_id", "federated_token_file", "tenant_id"],
            ],
        }
    }

    fn sign_in(self) -> &'static str {
        match self {
            Self::Amazon => "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            Self::Google => "GOOGLE_APPLICATION_CREDENTIALS",
            Self::Azure => "AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN",
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Bucket {
    cloud: Cloud,
    name: String,
    /// The cloud's variables, by their names in lower case and without the prefix.
    settings: Arc<BTreeMap<String, String>>,
    is_signed: bool,
}

impl Bucket {
    /// The bucket of a URL, and the key in it. The key is taken as typed, with no `%` escapes.
    pub fn locate(url: &str) -> Result<(Self, Path)> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self::locate_in(url, std::env::vars_os().filter_map(text).collect())
    }

    fn locate_in(url: &str, environment: BTreeMap<String, String>) -> Result<(Self, Path)> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
        let cloud = match scheme.to_lowercase().as_str() {
            "s3" => Cloud::Amazon,
            "gs" => Cloud::Google,
            _ => Cloud::Azure,
        };
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._$".contains(&byte)) {
            return Err(Error::usage("the URL does not start with a bucket's name")
                .help(format!("write it as {scheme}://bucket/key, and give credentials in {}", cloud.sign_in())));
        }
        let is_role_allowed = environment.get(INSTANCE_ROLE).is_some_and(|value| is_on(value));
        let own = |(name, value): (String, String)| {
            Some((name.to_lowercase().strip_prefix(cloud.prefix())?.to_owned(), value))
        };
        let settings: BTreeMap<_, _> =
            environment.into_iter().filter(|(_, value)| !value.is_empty()).filter_map(own).collect();
        let is_given = |name: &&str| settings.get(*name).is_some_and(|value| !name.contains("use_") || is_on(value));
        let is_signed = is_role_allowed || cloud.credentials().iter().any(|names| names.iter().all(is_given));
        Ok((Self { cloud, name: name.to_owned(), settings: Arc::new(settings), is_signed }, key_path(key)?))
    }

    /// The settings that the library knows, the first two of which the user's own may override.
    fn config<Key: FromStr>(&self) -> Vec<(Key, String)> {
        let is_plain = |(name, value): (&String, &String)| {
            (name.contains("endpoint") || name == "base_url") && value.starts_with("http://")
        };
        let defaults = [("allow_http", self.settings.iter().any(is_plain)), ("skip_signature", !self.is_signed)];
        let defaults = defaults.into_iter().map(|(name, value)| (name, value.to_string()));
        // Turning the signature on must not be a way to the metadata service.
        let given = self.settings.iter().filter(|(name, _)| self.is_signed || *name != "skip_signature");
        let all = defaults.chain(given.map(|(name, value)| (name.as_str(), value.clone())));
        all.filter_map(|(name, value)| Some((format!("{}{name}", self.cloud.prefix()).parse().ok()?, value))).collect()
    }

    /// The client for this bucket, which keeps its connections for the rest of the process.
    pub async fn store(&self) -> Result<Arc<dyn ObjectStore>> {
        let stores = &session()?.stores;
        if let Some(store) = stores.lock().get(self) {
            return Ok(Arc::clone(store));
        }
        let store = self.connect().await.map_err(|error| self.explain(error))?;
        Ok(Arc::clone(stores.lock().entry(self.clone()).or_insert(store)))
    }

    async fn connect(&self) -> object_store::Result<Arc<dyn ObjectStore>> {
        let client = ClientOptions::new().with_timeout_disabled();
        let client = client.with_connect_timeout(CONNECT_TIMEOUT).with_read_timeout(SILENCE_TIMEOUT);
        let backoff = BackoffConfig { init_backoff: FIRST_PAUSE, base: 3.0, ..Default::default() };
        let retry = RetryConfig { backoff, max_retries: RETRIES as usize, ..Default::default() };
        Ok(match self.cloud {
            Cloud::Amazon => {
                let mut builder = AmazonS3Builder::new().with_client_options(client.clone()).with_retry(retry);
                // S3 does not redirect a request that reaches the wrong region.
                if !self.settings.keys().any(|name| name.ends_with("region") || name.starts_with("endpoint")) {
                    builder = builder.with_region(resolve_bucket_region(&self.name, &client).await?);
                }
                let builder =
                    self.config().into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value));
                Arc::new(builder.with_bucket_name(&self.name).build()?)
            }
            Cloud::Google => {
                let builder = GoogleCloudStorageBuilder::new().with_client_options(client).with_retry(retry);
                let builder =
                    self.config().into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value));
                Arc::new(builder.with_bucket_name(&self.name).build()?)
            }
            Cloud::Azure => {
                let builder = MicrosoftAzureBuilder::new().with_client_options(client).with_retry(retry);
                let builder =
                    self.config().into_iter().fold(builder, |builder, (key, value)| builder.with_config(key, value));
                Arc::new(builder.with_container_name(&self.name).build()?)
            }
        })
    }

    /// Words the library's error. A store's own explanation can quote the signed request, so only its code stays.
    pub fn explain(&self, error: object_store::Error) -> Error {
        use object_store::Error::{AlreadyExists, NotFound, PermissionDenied, Precondition, Unauthenticated};
        let text = root_cause(&error);
        let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
        let summary = text.split(['<', '{', '\n']).next().unwrap_or_default().trim_end_matches([':', ' ']);
        let mut cause = match summary.split_once("status code: ") {
            Some((_, status)) => format!("the store answered {}", status.split(':').next().unwrap_or(status)),
            None => format!("the request failed: {summary}"),
        };
        cause.extend(code.map(|code| format!(" ({code})")));
        let is_secret =
            |name: &str| ["key", "secret", "token"].iter().any(|word| name.contains(word)) && !name.ends_with("_file");
        for (_, secret) in self.settings.iter().filter(|(name, _)| is_secret(name)) {
            cause = cause.replace(secret, "***");
        }
        match error {
            NotFound { .. } => failure(ErrorKind::NotFound, cause),
            AlreadyExists { .. } | Precondition { .. } => tabgrid_storage::already_exists(),
            PermissionDenied { .. } | Unauthenticated { .. } if !self.is_signed => {
                failure(ErrorKind::PermissionDenied, cause).help(format!(
                    "the request was unsigned; set {}, or {INSTANCE_ROLE}=true to use this machine's role",
                    self.cloud.sign_in()
                ))
            }
            PermissionDenied { .. } | Unauthenticated { .. } => failure(ErrorKind::PermissionDenied, cause),
            _ => failure(ErrorKind::Other, cause),
        }
    }
}

fn is_on(value: &str) -> bool {
    value == "1" || value.eq_ignore_ascii_case("true")
}

pub fn key_path(key: &str) -> Result<Path> {
    Path::parse(key).map_err(|_| Error::usage("a key cannot have an empty, `.` or `..` part, or a control character"))
}

#[cfg(test)]
mod tests {
    use object_store::aws::AmazonS3ConfigKey;

    use super::*;

    fn bucket(url: &str, variables: &[(&str, &str)]) -> Bucket {
        Bucket::locate_in(url, variables.iter().map(|&(name, value)| (name.into(), value.into())).collect()).unwrap().0
    }

    #[test]
    fn requests_are_signed_only_with_whole_credentials_or_by_choice() {
        assert!(["s3://b/k", "gs://b/k", "az://b/k"].iter().all(|url| !bucket(url, &[]).is_signed));
        assert!(!bucket("s3://b", &[("AWS_ROLE_ARN", "r"), ("AWS_ACCESS_KEY_ID", "")]).is_signed);
        assert!(!bucket("az://b", &[("AZURE_CLIENT_ID", "c"), ("AZURE_USE_AZURE_CLI", "false")]).is_signed);
        assert!(!bucket("gs://b", &[("AWS_ACCESS_KEY_ID", "k")]).is_signed);
        assert!(bucket("s3://b", &[("AWS_ACCESS_KEY_ID", "k")]).is_signed);
        assert!(bucket("gs://b", &[(INSTANCE_ROLE, "1")]).is_signed);

        let config = bucket("s3://b", &[("AWS_SKIP_SIGNATURE", "false")]).config::<AmazonS3ConfigKey>();
        let last = config.into_iter().rfind(|(key, _)| *key == AmazonS3ConfigKey::SkipSignature);
        assert_eq!(last.unwrap().1, "true");
    }

    #[test]
    fn a_message_keeps_the_code_and_no_secret() {
        let bucket = bucket("s3://b", &[("AWS_SESSION_TOKEN", "hunter2")]);
        let explain =
            |text: &str| bucket.explain(object_store::Error::Generic { store: "S3", source: text.into() }).to_string();
        assert_eq!(
            explain("Server returned non-2xx status code: 400 Bad Request: <E><Code>Expired</Code><T>abc</T></E>"),
            "the store answered 400 Bad Request (Expired)"
        );
        assert_eq!(explain("bad hunter2 for (https://h/k?sig=1)"), "the request failed: bad *** for https://h/k");
    }
}
