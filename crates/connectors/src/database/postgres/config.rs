//! Connection settings, as libpq reads them from a URL, the environment and the password file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use percent_encoding::percent_decode_str;
use piton_model::Diagnostic;

use super::driver_keys;
use crate::connection_string::{Pair, UrlParts};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Roots {
    File(PathBuf),
    System,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Config {
    /// A name, an address, or the folder of a socket.
    pub host: String,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: Option<String>,
    written_password: Option<String>,
    pub options: Option<String>,
    pub application_name: String,
    pub ssl_mode: SslMode,
    pub roots: Option<Roots>,
    /// The files of the certificate and of its key.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
    pub connect_timeout: Option<Duration>,
    pub keepalive: Option<Keepalive>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Keepalive {
    pub idle: Duration,
    pub interval: Duration,
    pub count: u32,
}

/// Each setting, with the environment variable that it falls back on.
const SETTINGS: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
];

type Settings = BTreeMap<&'static str, String>;

fn invalid(problem: &str) -> Diagnostic {
    Diagnostic::new(format!("the PostgreSQL connection {problem}"))
}

impl Config {
    /// `url` is what follows `://`. No message quotes from it, since a mistyped password could be anywhere in it.
    pub fn from_url(url: &str, properties: &[(String, String)], base: &Path) -> Result<Self, Diagnostic> {
        let UrlParts { user, password, server, database, options } = UrlParts::of(url);
        if server.contains(',') {
            return Err(invalid("names several hosts, and piton takes one"));
        }
        let (host, port) = server.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((server, ""));
        let host = host.trim_matches(['[', ']']);
        let mut parts =
            vec![("user", user), ("password", password), ("host", host), ("port", port), ("dbname", database)];
        for option in options.split('&').filter(|option| !option.is_empty()) {
            let (key, value) = option.split_once('=').ok_or_else(|| invalid("has an option without `=`"))?;
            let known = SETTINGS.iter().map(|(known, _)| *known);
            let unknown = || match parts
                .iter()
                .any(|(key, value)| *key == "password" && options.contains(&format!("{key}={value}&")))
            {
                true => invalid("has an unknown option after its password").help("write `&` in a password as %26"),
                false => invalid(&format!("has the option `{key}`, which piton does not support"))
                    .suggest(key, known.clone()),
            };
            parts.push((known.clone().find(|known| *known == key).ok_or_else(unknown)?, value));
        }
        let mut settings = Settings::new();
        for &(key, value) in &parts {
            let value = percent_decode_str(value).decode_utf8();
            let value = value.map_err(|_| {
                invalid(&format!("has a `%` escape in its {key} that is not UTF-8")).help("write `%` as %25")
            })?;
            settings.insert(key, value.into_owned());
        }
        let written_password = parts.iter().rfind(|(key, _)| *key == "password").map(|(_, value)| value.to_string());
        Ok(Self { written_password, ..Self::new(settings, properties, base)? })
    }

    /// From a connection string for ODBC, OLE DB or Npgsql.
    pub fn from_pairs(pairs: &[Pair], properties: &[(String, String)], base: &Path) -> Result<Self, Diagnostic> {
        Self::new(driver_keys::settings(pairs)?.into_iter().collect(), properties, base)
    }

    fn new(mut settings: Settings, properties: &[(String, String)], base: &Path) -> Result<Self, Diagnostic> {
        for (property, value) in properties {
            let keys =
                [("ServerName", "host"), ("InitialCatalog", "dbname"), ("UserName", "user"), ("Password", "password")];
            if let Some((_, key)) = keys.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(property)) {
                settings.insert(key, value.clone());
            }
        }
        for key in ["passfile", "sslrootcert", "sslcert", "sslkey"] {
            if let Some(path) = settings.get_mut(key).filter(|path| !matches!(path.as_str(), "" | "system")) {
                *path = base.join(&*path).display().to_string();
            }
        }
        settings.retain(|_, value| !value.is_empty());
        for (key, variable) in SETTINGS {
            if let Some(value) = env::var(variable).ok().filter(|value| !value.is_empty()) {
                settings.entry(key).or_insert(value);
            }
        }
        Self::from_settings(&settings)
    }

    fn from_settings(settings: &Settings) -> Result<Self, Diagnostic> {
        let text = |key: &str| settings.get(key).cloned();
        let number = |key: &str, default: u16| {
            let wrong = |_| invalid(&format!("has a {key} that is not a number from 0 to 65535"));
            settings.get(key).map_or(Ok(default), |value| value.parse().map_err(wrong))
        };
        let seconds = |key, default| number(key, default).map(|seconds| Duration::from_secs(seconds.into()));
        let file = |key, usual: &str| {
            text(key).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(usual)).filter(|path| path.exists()))
        };
        if text("channel_binding").is_some_and(|mode| mode == "require") {
            return Err(invalid("requires channel binding, which piton does not support")
                .help("use sslmode=verify-full in its place, which also proves who the server is"));
        }
        let client_certificate =
            file("sslcert", ".postgresql/postgresql.crt").zip(file("sslkey", ".postgresql/postgresql.key"));
        if client_certificate.is_none() && (settings.contains_key("sslcert") || settings.contains_key("sslkey")) {
            return Err(invalid("has only one of sslcert and sslkey, and needs both"));
        }
        let roots = file("sslrootcert", ".postgresql/root.crt")
            .map(|path| if path == Path::new("system") { Roots::System } else { Roots::File(path) });
        let user = text("user").or_else(|| whoami::username().ok()).ok_or_else(|| invalid("names no user"))?;
        let usual_folder =
            || if Path::new("/var/run/postgresql").is_dir() { "/var/run/postgresql" } else { "/tmp" }.to_owned();
        let keepalive = Keepalive {
            idle: seconds("keepalives_idle", 30)?,
            interval: seconds("keepalives_interval", 10)?,
            count: number("keepalives_count", 6)?.into(),
        };
        let mut config = Self {
            host: text("host").unwrap_or_else(usual_folder),
            port: number("port", 5432)?,
            database: text("dbname").unwrap_or_else(|| user.clone()),
            user,
            password: text("password"),
            written_password: None,
            options: text("options"),
            application_name: text("application_name").unwrap_or_else(|| "piton".to_owned()),
            ssl_mode: ssl_mode(text("sslmode").as_deref(), roots.as_ref())?,
            roots,
            client_certificate,
            connect_timeout: Some(seconds("connect_timeout", 15)?).filter(|timeout| !timeout.is_zero()),
            keepalive: (number("keepalives", 1)? != 0).then_some(keepalive),
        };
        if config.password.is_none() {
            config.password = file("passfile", ".pgpass").and_then(|path| config.filed_password(&path));
        }
        Ok(config)
    }

    /// The password on the first matching line of `host:port:database:user:password`.
    fn filed_password(&self, path: &Path) -> Option<String> {
        let port = self.port.to_string();
        let wanted = [&self.host, &port, &self.database, &self.user];
        fs::read_to_string(path).ok()?.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
            let mut fields = vec![String::new()];
            let mut chars = line.chars();
            while let Some(char) = chars.next() {
                match char {
                    ':' => fields.push(String::new()),
                    '\\' => fields.last_mut()?.extend(chars.next()),
                    _ => fields.last_mut()?.push(char),
                }
            }
            if fields[0] == "localhost" && self.is_socket() {
                fields[0].clone_from(&self.host);
            }
            let matches = wanted.iter().zip(&fields).all(|(wanted, field)| field == "*" || field == *wanted);
            fields.into_iter().nth(4).filter(|_| matches)
        })
    }

    pub fn is_socket(&self) -> bool {
        self.host.starts_with('/')
    }

    /// The host and port, for messages.
    pub fn server(&self) -> String {
        if self.host.contains(':') {
            format!("[{}]:{}", self.host, self.port)
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    /// `options` count, since they can set the search path and so which tables the names mean.
    pub fn identity(&self) -> String {
        let server = match self.host.as_str() {
            "127.0.0.1" | "::1" => format!("localhost:{}", self.port),
            _ if self.is_socket() => self.server(),
            _ => self.server().to_lowercase(),
        };
        let options = self.options.as_ref().map(|options| format!("?options={options}")).unwrap_or_default();
        format!("postgres://{server}/{}{options}", self.database)
    }

    pub fn secrets(&self) -> Vec<String> {
        let mut secrets: Vec<_> = self.password.iter().chain(&self.written_password).cloned().collect();
        secrets.retain(|secret| !secret.is_empty());
        secrets.dedup();
        secrets
    }
}

fn ssl_mode(name: Option<&str>, roots: Option<&Roots>) -> Result<SslMode, Diagnostic> {
    let is_system = matches!(roots, Some(Roots::System));
    let mode = match name {
        None if is_system => SslMode::VerifyFull,
        Some("disable") => SslMode::Disable,
        Some("allow") => SslMode::Allow,
        Some("prefer") | None => SslMode::Prefer,
        Some("require") => SslMode::Require,
        Some("verify-ca") => SslMode::VerifyCa,
        Some("verify-full") => SslMode::VerifyFull,
        Some(_) => {
            return Err(
                invalid("has an unknown sslmode").help("use disable, allow, prefer, require, verify-ca or verify-full")
            );
        }
    };
    if is_system && mode != SslMode::VerifyFull {
        return Err(invalid("trusts every public certificate, so it must check the host's name")
            .help("use sslmode=verify-full"));
    }
    if mode >= SslMode::VerifyCa && roots.is_none() {
        return Err(
            invalid("has no certificate to verify the server with").help("add sslrootcert=FILE, or sslrootcert=system")
        );
    }
    Ok(mode)
}
