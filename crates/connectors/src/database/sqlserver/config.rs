//! Connection settings, from a URL or from a string for OLE DB, ADO.NET or ODBC.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use piton_model::Diagnostic;

use crate::connection_string::{Pair, UrlParts, refuse_key};

pub const DEFAULT_PORT: u16 = 1433;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encrypt {
    Never,
    /// The login only, unless the server wants more. The certificate is not checked.
    Optional,
    Mandatory,
    /// TLS before any TDS, with a certificate that is always checked.
    Strict,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Login {
    Password {
        user: String,
        password: String,
    },
    Token(String),
    /// What the connection asks for, and piton cannot do.
    Unavailable(String),
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Server {
    pub host: String,
    /// None if there is a port.
    pub instance: Option<String>,
    pub port: Option<u16>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Config {
    pub server: Server,
    pub database: Option<String>,
    pub login: Login,
    pub encrypt: Encrypt,
    pub trusts_any_certificate: bool,
    pub certificate: Option<PathBuf>,
    pub name_in_certificate: Option<String>,
    pub application: String,
    pub workstation: Option<String>,
    pub language: Option<String>,
    pub is_read_only: bool,
    pub connect_timeout: Option<Duration>,
    secrets: Vec<String>,
}

/// Each setting's keys, in lower case and without spaces or underscores.
const SERVER: &str = "datasource server address addr networkaddress";
const DATABASE: &str = "initialcatalog database";
const USER: &str = "userid uid user username";
const PASSWORD: &str = "password pwd";
const TOKEN: &str = "accesstoken";
const INTEGRATED: &str = "integratedsecurity trustedconnection";
const ENCRYPT: &str = "encrypt useencryptionfordata";
const APPLICATION: &str = "applicationname app";
const WORKSTATION: &str = "workstationid wsid";
const LANGUAGE: &str = "currentlanguage language";
const TIMEOUT: &str = "connecttimeout connectiontimeout timeout logintimeout";
const NETWORK: &str = "networklibrary network net";
const OTHERS: &str = "applicationintent authentication hostnameincertificate port servercertificate \
    trustservercertificate";
/// Those that only tune a driver, and so change nothing about which data is read or written.
const TUNING: &str = "asynchronousprocessing autotranslate connectionlifetime connectionreset connectretrycount \
    connectretryinterval datatypecompatibility description enlist failoverpartnerspn generaltimeout \
    loadbalancetimeout localeidentifier marsconn marsconnection maxpoolsize minpoolsize multipleactiveresultsets \
    multisubnetfailover oledbservices packetsize poolblockingperiod prompt serverspn tagwithcolumncollationwhenpossible \
    transparentnetworkipresolution typesystemversion usefmtonly useprocedureforprepare";
/// Those that piton has only in the state "off".
const OFF: &str = "columnencryption columnencryptionsetting contextconnection replication userinstance";

fn invalid(problem: &str) -> Diagnostic {
    Diagnostic::new(format!("the SQL Server connection {problem}"))
}

fn pair(key: &str, value: &str) -> Pair {
    Pair { key: key.to_lowercase(), value: value.to_owned(), range: 0..0 }
}

fn as_flag(value: &str) -> Option<bool> {
    match value.to_lowercase().as_str() {
        "true" | "yes" | "1" | "sspi" => Some(true),
        "false" | "no" | "0" | "disabled" => Some(false),
        _ => None,
    }
}

struct Settings(Vec<Pair>);

impl Settings {
    /// The last value under any of `keys`, unless it is blank.
    fn get(&self, keys: &str) -> Option<&str> {
        let found = self.0.iter().rfind(|pair| keys.split_whitespace().any(|key| key == pair.key));
        found.map(|pair| pair.value.as_str()).filter(|value| !value.is_empty())
    }

    /// No message quotes a value, since a mistyped password could be in any.
    fn read<T>(&self, keys: &str, wanted: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Diagnostic> {
        let name = keys.split(' ').next().unwrap_or_default();
        let wrong = || invalid(&format!("has a value for `{name}` that is not {wanted}"));
        self.get(keys).map(|value| read(&value.to_lowercase()).ok_or_else(wrong)).transpose()
    }

    fn flag(&self, keys: &str) -> Result<bool, Diagnostic> {
        Ok(self.read(keys, "true or false", as_flag)?.unwrap_or(false))
    }

    fn refuse_unknown(&self) -> Result<(), Diagnostic> {
        let known = [
            SERVER,
            DATABASE,
            USER,
            PASSWORD,
            TOKEN,
            INTEGRATED,
            ENCRYPT,
            APPLICATION,
            WORKSTATION,
            LANGUAGE,
            TIMEOUT,
            NETWORK,
            OTHERS,
            TUNING,
        ]
        .join(" ");
        let is_off = |pair: &Pair| OFF.split(' ').any(|key| key == pair.key) && as_flag(&pair.value) == Some(false);
        (0..self.0.len()).filter(|&at| !is_off(&self.0[at])).try_for_each(|at| refuse_key(&self.0, at, &known))
    }

    fn login(&self) -> Result<Login, Diagnostic> {
        let method = self.get("authentication").filter(|method| {
            !["sqlpassword", "notspecified"].contains(&method.replace(' ', "").to_lowercase().as_str())
        });
        let windows = || Login::Unavailable("Windows authentication (integrated security)".to_owned());
        Ok(match (self.get(TOKEN), self.get(USER)) {
            (Some(token), _) => Login::Token(token.to_owned()),
            _ if method.is_some() => Login::Unavailable("a Microsoft Entra sign-in".to_owned()),
            _ if self.flag(INTEGRATED)? => windows(),
            (None, None) => Login::Unavailable("no login".to_owned()),
            (None, Some(user)) if user.contains('\\') => windows(),
            (None, Some(user)) => {
                Login::Password { user: user.to_owned(), password: self.get(PASSWORD).unwrap_or_default().to_owned() }
            }
        })
    }
}

impl Config {
    /// What the connection has in place of a login that piton can use.
    pub fn unusable_login(&self) -> Option<&str> {
        match &self.login {
            Login::Unavailable(what) => Some(what),
            _ => None,
        }
    }
}

impl Server {
    /// Reads `host`, `tcp:host,port`, `host\instance`, `.` and `(local)`.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let text = text.trim().to_lowercase();
        if ["np:", "lpc:", "admin:", "(localdb)", "\\\\"].iter().any(|start| text.starts_with(start)) {
            return Err(invalid("uses named pipes, shared memory, LocalDB or the admin port, and piton uses TCP")
                .help("name the server as HOST, HOST,PORT or HOST\\INSTANCE"));
        }
        let text = text.strip_prefix("tcp:").unwrap_or(&text);
        let with_colon = || text.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
        let (rest, port) = text.split_once(',').or_else(with_colon).map_or((text, None), |(a, b)| (a, Some(b)));
        let port = port.map(|port| port.trim().parse().map_err(|_| invalid("has a port that is not a number")));
        let (host, instance) = rest.split_once('\\').unwrap_or((rest, ""));
        let host = match host.trim().trim_matches(['[', ']']) {
            "" | "." | "(local)" => "localhost",
            host if host.contains(['=', ' ']) => return Err(invalid("has a server name with `=` or a space in it")),
            host => host,
        };
        let instance = Some(instance.trim()).filter(|name| port.is_none() && !["", "mssqlserver"].contains(name));
        Ok(Self { host: host.to_owned(), instance: instance.map(str::to_owned), port: port.transpose()? })
    }
}

impl std::fmt::Display for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.instance {
            Some(instance) => write!(f, "{}\\{instance}", self.host),
            None => write!(f, "{}:{}", self.host, self.port.unwrap_or(DEFAULT_PORT)),
        }
    }
}

impl Config {
    /// `url` is what follows `://`.
    pub fn from_url(url: &str, properties: &[(String, String)], base: &Path) -> Result<Self, Diagnostic> {
        let UrlParts { user, password, server, database, options } = UrlParts::of(url);
        if server.contains(';') || database.contains(';') {
            return Err(
                invalid("is a URL with `;` in it").help("write `sqlserver://USER:PASSWORD@HOST/DATABASE?KEY=VALUE`")
            );
        }
        let mut parts = vec![("user", user), ("password", password), ("server", server), ("database", database)];
        for option in options.split('&').filter(|option| !option.is_empty()) {
            parts.push(option.split_once('=').ok_or_else(|| invalid("has an option without `=`"))?);
        }
        let decode = |&(key, value): &(&str, &str)| match percent_decode_str(value).decode_utf8() {
            Ok(value) => Ok(pair(key, &value)),
            Err(_) => Err(invalid("has a `%` escape that is not UTF-8").help("write `%` as %25")),
        };
        let mut config = Self::new(parts.iter().map(decode).collect::<Result<_, _>>()?, true, properties, base)?;
        config.secrets.extend((!password.is_empty()).then(|| password.to_owned()));
        Ok(config)
    }

    /// `provider` is the OLE DB provider or ODBC driver. Only the newest ones encrypt unasked.
    pub fn from_pairs(
        pairs: &[Pair],
        provider: Option<&str>,
        properties: &[(String, String)],
        base: &Path,
    ) -> Result<Self, Diagnostic> {
        let provider = provider.unwrap_or_default().to_lowercase();
        let version_after =
            |name: &str| -> Option<u32> { provider.split_once(name)?.1.split([' ', '.']).next()?.parse().ok() };
        let encrypts = version_after("msoledbsql") >= Some(19) || version_after("odbc driver ") >= Some(18);
        Self::new(pairs.iter().map(|each| pair(&each.key, &each.value)).collect(), encrypts, properties, base)
    }

    fn new(
        mut pairs: Vec<Pair>,
        encrypts: bool,
        properties: &[(String, String)],
        base: &Path,
    ) -> Result<Self, Diagnostic> {
        pairs.iter_mut().for_each(|pair| pair.key.retain(|char| char != '_'));
        for (property, value) in properties {
            let keys =
                [("ServerName", "server"), ("InitialCatalog", "database"), ("UserName", "user"), ("Password", "pwd")];
            let key = keys.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(property));
            pairs.extend(key.map(|(_, key)| pair(key, value)));
        }
        let settings = Settings(pairs);
        settings.refuse_unknown()?;
        settings.read(NETWORK, "TCP (dbmssocn)", |name| (name == "dbmssocn").then_some(()))?;
        let mut server = Server::parse(settings.get(SERVER).unwrap_or_default())?;
        if let Some(port) = settings.read("port", "a port number", |port| port.parse().ok())? {
            (server.instance, server.port) = (None, Some(port));
        }
        let encrypt = settings.read(ENCRYPT, "true, false, strict or disable", |value| match value {
            "disable" => Some(Encrypt::Never),
            "optional" => Some(Encrypt::Optional),
            "mandatory" => Some(Encrypt::Mandatory),
            "strict" => Some(Encrypt::Strict),
            _ => as_flag(value).map(|on| if on { Encrypt::Mandatory } else { Encrypt::Optional }),
        })?;
        let encrypts = encrypts || settings.get(TOKEN).or(settings.get("authentication")).is_some();
        let is_read_only = settings.read("applicationintent", "ReadOnly or ReadWrite", |intent| {
            ["readonly", "readwrite"].contains(&intent).then_some(intent == "readonly")
        })?;
        let seconds =
            settings.read(TIMEOUT, "a number of seconds", |seconds| seconds.parse::<u32>().ok())?.unwrap_or(15);
        let owned = |keys| settings.get(keys).map(str::to_owned);
        Ok(Self {
            server,
            database: owned(DATABASE),
            login: settings.login()?,
            encrypt: encrypt.unwrap_or(if encrypts { Encrypt::Mandatory } else { Encrypt::Optional }),
            trusts_any_certificate: settings.flag("trustservercertificate")?,
            certificate: settings.get("servercertificate").map(|path| base.join(path)),
            name_in_certificate: owned("hostnameincertificate"),
            application: owned(APPLICATION).unwrap_or_else(|| "piton".to_owned()),
            workstation: owned(WORKSTATION),
            language: owned(LANGUAGE),
            is_read_only: is_read_only.unwrap_or(false),
            connect_timeout: (seconds > 0).then(|| Duration::from_secs(seconds.into())),
            secrets: [PASSWORD, TOKEN].into_iter().filter_map(owned).collect(),
        })
    }

    pub fn identity(&self) -> String {
        format!("sqlserver://{}/{}", self.server, self.database.as_deref().unwrap_or_default().to_lowercase())
    }

    pub fn secrets(&self) -> Vec<String> {
        self.secrets.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connection_string::pairs;

    #[test]
    fn each_provider_has_its_own_default_for_encryption() {
        for (provider, settings, expected) in [
            ("SQLNCLI11.1", "", Encrypt::Optional),
            ("MSOLEDBSQL.1", "", Encrypt::Optional),
            ("MSOLEDBSQL.1", "Access Token=t", Encrypt::Mandatory),
            ("MSOLEDBSQL19.1", "", Encrypt::Mandatory),
            ("MSOLEDBSQL19.1", "Use Encryption for Data=Optional", Encrypt::Optional),
            ("ODBC Driver 17 for SQL Server", "", Encrypt::Optional),
            ("ODBC Driver 18 for SQL Server", "", Encrypt::Mandatory),
            ("", "", Encrypt::Optional),
            ("", "Encrypt=Strict", Encrypt::Strict),
        ] {
            let config = Config::from_pairs(&pairs(settings), Some(provider), &[], Path::new("/")).unwrap();
            assert_eq!(config.encrypt, expected, "{provider} {settings}");
        }
    }
}
