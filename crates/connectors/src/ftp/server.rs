//! Where an FTP server is, and how to log in.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use piton_model::Diagnostic;
use url::Url;

const FORMS: &str = "write ftp://[user:password@]host[:port][/folder], or host[:port]; \
    in a password, write @ / ? # and % as %40 %2F %3F %23 and %25";

pub struct Server {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) user: String,
    pub(super) password: String,
    /// Where relative paths start, below the login's own folder.
    pub(super) folder: String,
    /// The longest wait for a connection, a reply or the next bytes of a file.
    pub(super) timeout: Option<Duration>,
    /// The password as the URL spells it.
    encoded_password: String,
}

impl Server {
    /// Reads a URL, or SSIS's `host:port`. `properties` replace its parts, by SSIS property name.
    ///
    /// No error repeats `value`: in one that is mistyped, any part may be the password.
    pub fn parse(value: &str, properties: &[(String, String)]) -> Result<Server, Diagnostic> {
        let property = |name: &str| properties.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str());
        let value = Some(value.trim()).filter(|value| !value.is_empty()).or(property("ServerName")).unwrap_or_default();
        let url = read_url(value)?;
        let named = property("ServerName").map(read_url).transpose()?;
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let mut timeout = property("Timeout").map(str::to_owned);
        for (option, value) in url.query_pairs() {
            if option != "timeout" {
                return Err(invalid("its only option is `timeout`"));
            }
            timeout.get_or_insert(value.into_owned());
        }
        let seconds = timeout.map_or(Ok(60), |seconds| seconds.trim().parse());
        let seconds = seconds.map_err(|_| invalid("its timeout is not a number of seconds"))?;
        let port = property("ServerPort").map(|port| port.trim().parse()).transpose();
        let port = port.map_err(|_| invalid("its port is not a number"))?;
        let encoded_password = url.password().unwrap_or_default().to_owned();
        Ok(Server {
            host: named.as_ref().unwrap_or(&url).host_str().unwrap_or_default().to_owned(),
            port: port.or(named.and_then(|named| named.port())).or(url.port()).unwrap_or(21),
            user: property("UserName").map_or_else(|| decoded(url.username()), str::to_owned),
            password: property("Password").map_or_else(|| decoded(&encoded_password), str::to_owned),
            folder: decoded(url.path().trim_start_matches('/')),
            timeout: (seconds > 0).then(|| Duration::from_secs(seconds)),
            encoded_password,
        })
    }

    /// The same for the same files, and free of passwords.
    pub fn identity(&self) -> String {
        let user = if self.user.is_empty() { String::new() } else { format!("{}@", self.user) };
        format!("ftp://{user}{}:{}/{}", self.host, self.port, self.folder)
    }

    /// Text that must not be shown.
    pub fn secrets(&self) -> [&str; 2] {
        [&self.password, &self.encoded_password]
    }
}

fn read_url(value: &str) -> Result<Url, Diagnostic> {
    let value = value.trim();
    let url = Url::parse(&if value.contains("://") { value.to_owned() } else { format!("ftp://{value}") });
    match url {
        _ if value.is_empty() => Err(invalid("it names no server")),
        Ok(url) if ["ftps", "ftpes", "sftp"].contains(&url.scheme()) => {
            Err(Diagnostic::new(format!("{} is not supported, only plain FTP", url.scheme().to_uppercase()))
                .help("run a program such as curl or sftp instead"))
        }
        // An `@` after the host means that a sign in the password has ended the login early.
        Ok(url) if url.scheme() == "ftp" && url.fragment().is_none() && !url.path().contains('@') => Ok(url),
        _ => Err(invalid("it is not a URL or a server's name")),
    }
}

fn invalid(cause: &str) -> Diagnostic {
    Diagnostic::new(format!("the FTP connection is not valid: {cause}")).help(FORMS)
}
