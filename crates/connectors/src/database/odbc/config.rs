//! A connection string, which goes to the driver manager nearly as it was written.

use piton_model::Diagnostic;
use xxhash_rust::xxh3::xxh3_64;

use crate::connection_string::pairs;
use crate::redact::{is_secret, secret_ranges};

/// The keys that say where the database is, and are safe to show.
const SHOWN: &[&str] = &["dsn", "filedsn", "driver", "server", "servername", "host", "port", "dbq", "database", "db"];

#[derive(Clone, PartialEq, Eq)]
pub struct Config(Vec<Setting>);

#[derive(Clone, PartialEq, Eq)]
struct Setting {
    /// In lower case, without spaces.
    key: String,
    value: String,
    /// `key=value`, for the driver.
    written: String,
}

impl Setting {
    fn new(key: &str, value: &str) -> Self {
        let is_plain = !value.contains([';', '{', '}', '=']) && value.trim() == value;
        let written =
            if is_plain { format!("{key}={value}") } else { format!("{key}={{{}}}", value.replace('}', "}}")) };
        Self { key: key.to_lowercase(), value: value.to_owned(), written }
    }

    fn is_secret(&self) -> bool {
        is_secret(&self.key) || !secret_ranges(&self.written).is_empty()
    }
}

fn settings(list: &str) -> Vec<Setting> {
    let pairs = pairs(list);
    let is_bridge = pairs.iter().any(|pair| pair.key == "provider" && pair.value.to_lowercase().contains("msdasql"));
    let mut all = Vec::new();
    for pair in pairs {
        match pair.key.as_str() {
            "extendedproperties" if is_bridge => all.extend(settings(&pair.value)),
            "provider" | "persistsecurityinfo" if is_bridge => {}
            "datasource" if is_bridge => all.push(Setting::new("DSN", &pair.value)),
            "userid" if is_bridge => all.push(Setting::new("UID", &pair.value)),
            "password" if is_bridge => all.push(Setting::new("PWD", &pair.value)),
            "initialcatalog" if is_bridge => all.push(Setting::new("DATABASE", &pair.value)),
            _ => {
                let name = list[..pair.range.start].rsplit(';').next().unwrap_or_default();
                let written =
                    format!("{}={}", name.trim().trim_end_matches('=').trim_end(), list[pair.range].trim_end());
                all.push(Setting { key: pair.key, value: pair.value, written });
            }
        }
    }
    all
}

impl Config {
    /// `properties` replace parts of the list, by their SSIS names.
    pub fn parse(list: &str, properties: &[(String, String)]) -> Result<Self, Diagnostic> {
        let mut all = settings(list);
        let has = |all: &[Setting], key: &str| all.iter().any(|setting| setting.key == key);
        if !["dsn", "filedsn", "driver"].iter().any(|key| has(&all, key)) {
            return Err(Diagnostic::new("the ODBC connection names neither a data source nor a driver").help(
                "write `odbc:DSN=NAME;UID=USER;PWD=PASSWORD`, or `odbc:Driver={NAME};` and that driver's settings",
            ));
        }
        for (name, value) in properties.iter().filter(|(_, value)| !value.is_empty()) {
            let (key, other_spelling) = match name.to_lowercase().as_str() {
                "servername" if has(&all, "dsn") => ("DSN", ""),
                "servername" => ("SERVER", "servername"),
                "initialcatalog" => ("DATABASE", "db"),
                "username" => ("UID", "user"),
                "password" => ("PWD", "password"),
                _ => continue,
            };
            let new = Setting::new(key, value);
            all.retain(|old| old.key != new.key && old.key != other_spelling);
            all.push(new);
        }
        let config = Self(all);
        // The driver manager would stop at a NUL, and takes the length as 16 bits.
        if config.text().contains('\0') || config.text().len() > 16_000 {
            return Err(Diagnostic::new("the ODBC connection has a NUL character, or more than 16,000 bytes"));
        }
        Ok(config)
    }

    pub fn with(&self, settings: &[(&str, &str)]) -> Self {
        let new: Vec<_> = settings.iter().map(|(key, value)| Setting::new(key, value)).collect();
        let kept = self.0.iter().filter(|old| new.iter().all(|new| new.key != old.key));
        Self(kept.chain(&new).cloned().collect())
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|setting| format!("{};", setting.written)).collect()
    }

    /// Any setting may choose the database, as the user does on Oracle, so those that are not shown count as a hash.
    pub fn identity(&self) -> String {
        let (mut shown, mut others) = (Vec::new(), Vec::new());
        for setting in self.0.iter().filter(|setting| !is_secret(&setting.key)) {
            let Setting { key, value, .. } = setting;
            // Oracle's `user/password@service`.
            let value = match value.rsplit_once('@').filter(|_| setting.is_secret()) {
                Some((login, service)) => format!("{}@{service}", login.split('/').next().unwrap_or_default()),
                None => value.clone(),
            };
            let is_shown = SHOWN.contains(&key.as_str()) && !setting.is_secret();
            if is_shown { &mut shown } else { &mut others }.push(format!("{key}={value}"));
        }
        shown.sort();
        others.sort();
        let hash = (!others.is_empty()).then(|| format!(" #{:08x}", xxh3_64(others.join(";").as_bytes()) as u32));
        format!("odbc:{}{}", shown.join(";"), hash.unwrap_or_default())
    }

    pub fn secrets(&self) -> Vec<String> {
        let secret = self.0.iter().filter(|setting| setting.is_secret() && !setting.value.is_empty());
        secret.map(|setting| setting.value.clone()).collect()
    }
}
