//! Where a mail server is, and how to talk to it.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use piton_model::Diagnostic;
use url::Url;

const FORMS: &str = "write smtp://[user:password@]host[:port], smtps://..., or SmtpServer=host;EnableSsl=True; \
    in a password, write @ / ? # and % as %40 %2F %3F %23 and %25";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tls {
    None,
    /// STARTTLS if the server offers it.
    Offered,
    /// STARTTLS, or no mail.
    Required,
    /// From the first byte.
    Implicit,
}

#[derive(Clone)]
pub struct Server {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) user: String,
    pub(super) password: String,
    /// Certificates to trust in place of the system's.
    pub(super) ca: Option<PathBuf>,
    /// The longest wait for a connection or a reply.
    pub(super) timeout: Duration,
    tls: Tls,
    /// The password as the URL spells it.
    encoded_password: String,
}

impl Server {
    /// Reads a URL or an SSIS connection string. `properties` replace its parts, by SSIS property name.
    ///
    /// No error repeats `value`: in one that is mistyped, any part may be the password.
    pub fn parse(value: &str, properties: &[(String, String)]) -> Result<Server, Diagnostic> {
        let mut server = Server {
            host: String::new(),
            port: 25,
            user: String::new(),
            password: String::new(),
            ca: None,
            timeout: Duration::from_secs(100),
            tls: Tls::Offered,
            encoded_password: String::new(),
        };
        let mut settings = Vec::new();
        if value.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('=')) {
            server.read_url(value.trim())?;
        } else {
            for part in value.split(';').filter(|part| !part.trim().is_empty()) {
                settings.push(part.split_once('=').ok_or_else(|| invalid("it is not a URL or a connection string"))?);
            }
        }
        settings.extend(properties.iter().map(|(name, value)| (&name[..], &value[..])));
        server.read_settings(&settings)?;
        match (&server.host[..], &server.user[..], &server.password[..]) {
            ("", ..) => Err(invalid("it names no server")),
            (_, "", password) if !password.is_empty() => Err(invalid("it has a password but no user")),
            _ => Ok(server),
        }
    }

    /// Makes a relative `ca` file start at `folder`.
    pub fn relative_to(mut self, folder: &Path) -> Server {
        self.ca = self.ca.map(|file| folder.join(file));
        self
    }

    /// The same for the same server, and free of passwords.
    pub fn identity(&self) -> String {
        format!("smtp://{}", self.host_and_port())
    }

    /// Text that must not be shown.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = vec![self.password.clone(), self.encoded_password.clone()];
        secrets.retain(|secret| !secret.is_empty());
        secrets.dedup();
        secrets
    }

    pub(super) fn host_and_port(&self) -> String {
        match self.host.contains(':') {
            true => format!("[{}]:{}", self.host, self.port),
            false => format!("{}:{}", self.host, self.port),
        }
    }

    /// A password does not cross a network in the clear unless `tls=none` says so.
    pub(super) fn tls(&self) -> Tls {
        let is_loopback = self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        match self.tls {
            Tls::Offered if self.ca.is_some() || !(self.password.is_empty() || is_loopback) => Tls::Required,
            tls => tls,
        }
    }

    fn read_url(&mut self, value: &str) -> Result<(), Diagnostic> {
        let url = Url::parse(value).map_err(invalid)?;
        match url.scheme() {
            "smtp" => {}
            "smtps" => (self.tls, self.port) = (Tls::Implicit, 465),
            _ => return Err(invalid("its URL does not start with smtp:// or smtps://")),
        }
        self.read_host(&url)?;
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        self.encoded_password = url.password().unwrap_or_default().to_owned();
        (self.user, self.password) = (decode(url.username()), decode(&self.encoded_password));

        for option in url.query().unwrap_or_default().split('&').filter(|option| !option.is_empty()) {
            match (option.split_once('='), self.tls) {
                (Some(("tls", "required")), Tls::Implicit) => {}
                (Some(("tls", "none")), Tls::Implicit) => return Err(invalid("smtps:// cannot have `tls=none`")),
                (Some(("tls", "required")), _) => self.tls = Tls::Required,
                (Some(("tls", "none")), _) => self.tls = Tls::None,
                (Some(("ca", file)), _) => self.ca = Some(decode(file).into()),
                (Some(("timeout", seconds)), _) if let Ok(seconds @ 1..) = seconds.parse::<u32>() => {
                    self.timeout = Duration::from_secs(seconds.into());
                }
                _ => {
                    return Err(invalid(
                        "it has an option other than tls=required, tls=none, ca=FILE or timeout=SECONDS",
                    ));
                }
            }
        }
        Ok(())
    }

    fn read_host(&mut self, url: &Url) -> Result<(), Diagnostic> {
        if !matches!(url.path(), "" | "/") || url.fragment().is_some() {
            return Err(invalid("it has text after the host and port"));
        }
        self.host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
        self.port = url.port().unwrap_or(self.port);
        Ok(())
    }

    /// Later settings replace earlier ones.
    fn read_settings(&mut self, settings: &[(&str, &str)]) -> Result<(), Diagnostic> {
        let unencrypted = if matches!(self.tls, Tls::Required) { Tls::Offered } else { self.tls };
        let mut uses_windows_login = false;
        for &(name, value) in settings {
            let flag = || match &value.trim().to_lowercase()[..] {
                "true" | "yes" | "1" | "-1" => Ok(true),
                "false" | "no" | "0" | "" => Ok(false),
                _ => Err(invalid(format!("its {} is not True or False", name.trim()))),
            };
            match &name.trim().to_lowercase()[..] {
                "smtpserver" | "servername" => {
                    self.read_host(&Url::parse(&format!("smtp://{}", value.trim())).map_err(invalid)?)?;
                }
                // In SSIS this means STARTTLS, whatever the port.
                "enablessl" if self.tls != Tls::Implicit => {
                    self.tls = if flag()? { Tls::Required } else { unencrypted }
                }
                "enablessl" => {}
                "usewindowsauthentication" => uses_windows_login = flag()?,
                "username" => self.user = value.to_owned(),
                "password" => self.password = value.to_owned(),
                "timeout" => {
                    let milliseconds =
                        value.trim().parse::<u32>().map_err(|_| invalid("its Timeout is not a number"))?;
                    self.timeout =
                        if milliseconds == 0 { self.timeout } else { Duration::from_millis(milliseconds.into()) };
                }
                _ => {
                    return Err(invalid(
                        "it has a setting other than SmtpServer, EnableSsl and UseWindowsAuthentication",
                    ));
                }
            }
        }
        if uses_windows_login {
            let help =
                format!("log in by password with --connection NAME=smtp://user:password@{}", self.host_and_port());
            return Err(Diagnostic::new("Windows authentication to a mail server is not supported").help(help));
        }
        Ok(())
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.identity())
    }
}

fn invalid(cause: impl fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("the mail connection is not valid: {cause}")).help(FORMS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(value: &str) -> (String, Tls) {
        let server = Server::parse(value, &[]).unwrap();
        (server.host_and_port(), server.tls())
    }

    #[test]
    fn a_password_needs_tls_except_on_loopback() {
        for (value, address, tls) in [
            ("smtp://Mail.example", "mail.example:25", Tls::Offered),
            ("smtp://u:p@mail.example:587", "mail.example:587", Tls::Required),
            ("smtp://u:p@localhost.example", "localhost.example:25", Tls::Required),
            ("smtp://u:p@mail.example?tls=none", "mail.example:25", Tls::None),
            ("smtp://u:p@localhost/", "localhost:25", Tls::Offered),
            ("smtp://u:p@[::1]:2525", "[::1]:2525", Tls::Offered),
            ("smtp://localhost?tls=required", "localhost:25", Tls::Required),
            ("smtp://localhost?ca=own.pem", "localhost:25", Tls::Required),
            ("smtps://mail.example", "mail.example:465", Tls::Implicit),
            ("SmtpServer=relay;UseWindowsAuthentication=False;EnableSsl=False;", "relay:25", Tls::Offered),
            ("smtpserver = relay:587; EnableSsl=True", "relay:587", Tls::Required),
        ] {
            assert_eq!(parse(value), (address.to_owned(), tls), "{value}");
        }
    }

    #[test]
    fn properties_replace_parts() {
        let properties =
            [("SmtpServer", "other:26"), ("EnableSsl", "False")].map(|(k, v)| (k.to_owned(), v.to_owned()));
        let server = Server::parse("SmtpServer=relay;EnableSsl=True;", &properties).unwrap();
        assert_eq!((&server.identity()[..], server.tls()), ("smtp://other:26", Tls::Offered));
    }

    #[test]
    fn the_password_is_decoded_and_never_shown() {
        let server = Server::parse("smtp://me%40example.com:hunter%2F2@mail.example", &[]).unwrap();
        assert_eq!((&server.user[..], &server.password[..]), ("me@example.com", "hunter/2"));
        assert_eq!(server.secrets(), ["hunter/2", "hunter%2F2"]);
        assert!(!format!("{server:?} {}", server.identity()).contains("hunter"));
    }

    #[test]
    fn mistakes_are_refused_without_the_password() {
        for value in [
            "",
            "me:hunter@mail.example",
            "http://me:hunter@mail.example",
            "smtp://me:hunter/2@mail.example",
            "smtp://me:2/hunter@mail.example",
            "smtp://me:2?hunter@mail.example",
            "smtp://me:2#hunter@mail.example",
            "smtp://:hunter@mail.example",
            "smtp://me:hunter@mail.example?tls=maybe",
            "smtp://me:hunter@mail.example?timeout=0",
            "smtps://me:hunter@mail.example?tls=none",
            "SmtpServer=relay;Password=a;hunter=2",
            "SmtpServer=relay;EnableSsl=perhaps",
        ] {
            let problem = Server::parse(value, &[]).unwrap_err();
            assert!(!format!("{problem:?}").contains("hunter"), "{problem}");
        }
        let problem = Server::parse("SmtpServer=relay;UseWindowsAuthentication=True;", &[]).unwrap_err();
        assert!(problem.message.contains("Windows") && problem.help.unwrap().contains("--connection"));
    }
}
