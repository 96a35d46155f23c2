//! The keys of connection strings for ODBC, OLE DB and Npgsql, as libpq's settings.

use piton_model::Diagnostic;

use crate::connection_string::{Pair, refuse_key};

/// Those that only tune a driver, and so change nothing about which data is read or written.
const TUNING: &str = "boolsaschar byteaaslongvarbinary commlog connectionidlelifetime connectionlifetime debug enlist \
    fetch includeerrordetail integratedsecurity maxlongvarcharsize maxpoolsize maxvarcharsize maximumpoolsize \
    minpoolsize minimumpoolsize showsystemtables textaslongvarchar trustservercertificate unknownsizes \
    usedeclarefetch useserversideprepare";

pub fn settings(pairs: &[Pair]) -> Result<Vec<(&'static str, String)>, Diagnostic> {
    let (mut settings, mut options) = (Vec::new(), Vec::new());
    for (index, Pair { key, value, .. }) in pairs.iter().enumerate() {
        let mut value = value.clone();
        let mut option = |name: &str| options.push(format!("-c {name}={}", value.replace(' ', "\\ ")));
        let setting = match key.as_str() {
            "password" | "pwd" => "password",
            "options" => {
                options.push(value);
                continue;
            }
            _ if value.contains('=') => {
                return Err(Diagnostic::new(format!("the connection's `{key}` has `=` in its value"))
                    .help("put `;` between settings, or write it as `postgres://USER@HOST/DATABASE`"));
            }
            "host" | "server" | "servername" | "datasource" => {
                if let Some((host, port)) = value.split_once([':', ',']).filter(|(_, port)| port.parse::<u16>().is_ok())
                {
                    settings.push(("port", port.to_owned()));
                    value = host.to_owned();
                }
                "host"
            }
            "port" => "port",
            "database" | "initialcatalog" | "location" => "dbname",
            "user" | "username" | "userid" | "uid" => "user",
            "passfile" => "passfile",
            "applicationname" => "application_name",
            "timeout" | "connecttimeout" => "connect_timeout",
            "keepalive" => "keepalives_idle",
            "rootcertificate" | "sslrootcert" => "sslrootcert",
            "sslcertificate" | "sslcert" => "sslcert",
            "sslkey" => "sslkey",
            "sslmode" => {
                value = value.to_lowercase().replace('-', "").replace("verify", "verify-");
                "sslmode"
            }
            "channelbinding" => {
                value.make_ascii_lowercase();
                "channel_binding"
            }
            "searchpath" | "timezone" => {
                option(if key == "timezone" { "timezone" } else { "search_path" });
                continue;
            }
            _ => {
                refuse_key(pairs, index, TUNING)?;
                continue;
            }
        };
        settings.push((setting, value));
    }
    settings.push(("options", options.join(" ")));
    Ok(settings)
}
