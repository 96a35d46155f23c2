//! An SMTP server on loopback that keeps what it receives.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::NamedTempFile;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SmtpSecurity {
    #[default]
    Plain,
    StartTls,
    ImplicitTls,
}

#[derive(Clone, Debug, Default)]
pub struct SmtpOptions {
    /// 0 takes a free one.
    pub port: u16,
    pub security: SmtpSecurity,
    /// The user and password that a client must log in with.
    pub login: Option<(String, String)>,
    /// Offers AUTH LOGIN alone, without PLAIN.
    pub only_auth_login: bool,
    /// Addresses to answer with 550.
    pub unknown_recipients: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ReceivedMail {
    pub from: String,
    pub recipients: Vec<String>,
    /// The headers and body as sent, with CRLF line ends.
    pub data: String,
    pub user: Option<String>,
    pub encrypted: bool,
}

impl ReceivedMail {
    /// The header's value, unfolded but not decoded.
    pub fn header(&self, name: &str) -> Option<String> {
        let headers = self.data.split("\r\n\r\n").next()?.replace("\r\n ", " ").replace("\r\n\t", " ");
        let (_, value) =
            headers.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.trim().to_owned())
    }

    /// All after the headers, not decoded.
    pub fn body(&self) -> &str {
        self.data.split_once("\r\n\r\n").map_or("", |(_, body)| body)
    }
}

/// Stops listening when dropped.
pub struct SmtpListener {
    port: u16,
    shared: Arc<Shared>,
    certificate: NamedTempFile,
    acceptor: Option<JoinHandle<()>>,
}

struct Shared {
    options: SmtpOptions,
    tls: Arc<ServerConfig>,
    messages: Mutex<Vec<ReceivedMail>>,
    stopped: AtomicBool,
}

impl SmtpListener {
    /// Unencrypted, with no login, on a free port.
    pub fn start() -> SmtpListener {
        SmtpListener::with(SmtpOptions::default())
    }

    /// Unencrypted, with no login.
    pub fn on_port(port: u16) -> SmtpListener {
        SmtpListener::with(SmtpOptions { port, ..SmtpOptions::default() })
    }

    pub fn with(options: SmtpOptions) -> SmtpListener {
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned(), "127.0.0.1".to_owned()]).unwrap();
        let mut certificate = NamedTempFile::new().unwrap();
        certificate.write_all(identity.cert.pem().as_bytes()).unwrap();
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let chain = vec![identity.cert.der().clone()];
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which a test server does not need")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let tls = builder.with_no_client_auth().with_single_cert(chain, key.into()).unwrap();

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).expect("a free port for SMTP");
        let port = listener.local_addr().unwrap().port();
        let shared =
            Arc::new(Shared { options, tls: Arc::new(tls), messages: Mutex::default(), stopped: false.into() });
        let acceptor = thread::spawn({
            let shared = shared.clone();
            move || {
                for stream in listener.incoming().take_while(|_| !shared.stopped.load(Ordering::SeqCst)).flatten() {
                    let shared = shared.clone();
                    thread::spawn(move || serve(stream, &shared));
                }
            }
        });
        SmtpListener { port, shared, certificate, acceptor: Some(acceptor) }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// A URL that works: with the login, if it needs no escapes, and with the certificate.
    pub fn url(&self) -> String {
        let SmtpOptions { security, login, .. } = &self.shared.options;
        let scheme = if *security == SmtpSecurity::ImplicitTls { "smtps" } else { "smtp" };
        let login = login.as_ref().map(|(user, password)| format!("{user}:{password}@")).unwrap_or_default();
        let ca =
            if *security == SmtpSecurity::Plain { String::new() } else { format!("?ca={}", self.ca_file().display()) };
        format!("{scheme}://{login}127.0.0.1:{}{ca}", self.port)
    }

    /// The server's self-signed certificate, for `localhost` and `127.0.0.1`.
    pub fn ca_file(&self) -> &Path {
        self.certificate.path()
    }

    /// A message is here before its sender is told that it was accepted.
    pub fn messages(&self) -> Vec<ReceivedMail> {
        self.shared.messages.lock().unwrap().clone()
    }
}

impl Drop for SmtpListener {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        if TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok() {
            self.acceptor.take().map(JoinHandle::join);
        }
    }
}

/// A loopback port that refuses connections, and is not handed out as a free one while this is held.
pub struct ReservedPort(tokio::net::TcpSocket);

impl ReservedPort {
    pub fn new() -> ReservedPort {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        // This lets a listener bind to the port while it is reserved.
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        ReservedPort(socket)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    pub fn url(&self) -> String {
        format!("smtp://127.0.0.1:{}", self.port())
    }

    /// Starts an unencrypted server on the port.
    pub fn listen(self) -> SmtpListener {
        let port = self.port();
        // Only Linux lets two sockets share an address in this way.
        let _held = cfg!(target_os = "linux").then_some(self);
        SmtpListener::on_port(port)
    }
}

impl Default for ReservedPort {
    fn default() -> ReservedPort {
        ReservedPort::new()
    }
}

fn serve(mut stream: TcpStream, shared: &Shared) -> io::Result<()> {
    const GREETING: &str = "220 localhost ESMTP";
    let is_implicit = shared.options.security == SmtpSecurity::ImplicitTls;
    if !is_implicit && Session::new(&mut stream, shared, false).run(Some(GREETING))? == End::Closed {
        return Ok(());
    }
    let connection = ServerConnection::new(shared.tls.clone()).map_err(io::Error::other)?;
    Session::new(StreamOwned::new(connection, stream), shared, true).run(is_implicit.then_some(GREETING)).map(drop)
}

#[derive(PartialEq)]
enum End {
    Closed,
    StartTls,
}

struct Session<'a, S> {
    stream: BufReader<S>,
    shared: &'a Shared,
    encrypted: bool,
    user: Option<String>,
    mail: Option<ReceivedMail>,
}

impl<'a, S: Read + Write> Session<'a, S> {
    fn new(stream: S, shared: &'a Shared, encrypted: bool) -> Self {
        Session { stream: BufReader::new(stream), shared, encrypted, user: None, mail: None }
    }

    fn run(mut self, greeting: Option<&str>) -> io::Result<End> {
        let options = &self.shared.options;
        let offers_tls = options.security == SmtpSecurity::StartTls && !self.encrypted;
        greeting.map(|greeting| self.reply(greeting)).transpose()?;
        loop {
            let line = self.read_line()?;
            let (verb, argument) = line.split_once(' ').unwrap_or((&line, ""));
            let address = argument.split(['<', '>']).nth(1).unwrap_or_default().to_owned();
            let reply = match (&verb.to_uppercase()[..], &mut self.mail) {
                ("EHLO", _) => {
                    let tls = if offers_tls { "250-STARTTLS\r\n" } else { "" };
                    let auth = match (&options.login, options.only_auth_login) {
                        (None, _) => "",
                        (Some(_), true) => "250-AUTH LOGIN\r\n",
                        (Some(_), false) => "250-AUTH PLAIN LOGIN\r\n",
                    };
                    &format!("250-localhost\r\n{tls}{auth}250-8BITMIME\r\n250 SMTPUTF8")
                }
                ("HELO" | "NOOP", _) => "250 ok",
                ("RSET", mail) => {
                    *mail = None;
                    "250 ok"
                }
                ("STARTTLS", _) if offers_tls => return self.reply("220 go ahead").map(|()| End::StartTls),
                ("AUTH", _) => self.log_in(argument)?,
                ("MAIL", _) if options.login.is_some() && self.user.is_none() => "530 authentication required",
                ("MAIL", mail @ None) => {
                    let (user, encrypted) = (self.user.clone(), self.encrypted);
                    *mail = Some(ReceivedMail { from: address, user, encrypted, ..ReceivedMail::default() });
                    "250 ok"
                }
                ("RCPT", Some(_)) if options.unknown_recipients.contains(&address) => {
                    &format!("550 {address} is unknown")
                }
                ("RCPT", Some(mail)) => {
                    mail.recipients.push(address);
                    "250 ok"
                }
                ("DATA", Some(mail)) if !mail.recipients.is_empty() => self.receive_data()?,
                ("MAIL" | "RCPT" | "DATA", _) => "503 bad sequence of commands",
                ("QUIT", _) => return self.reply("221 bye").map(|()| End::Closed),
                _ => "502 command not implemented",
            };
            self.reply(reply)?;
        }
    }

    fn log_in(&mut self, argument: &str) -> io::Result<&'static str> {
        let decode =
            |text: &str| String::from_utf8_lossy(&BASE64_STANDARD.decode(text).unwrap_or_default()).into_owned();
        let (mechanism, mut initial) = argument.split_once(' ').map_or((argument, None), |(a, b)| (a, Some(b)));
        let only_auth_login = self.shared.options.only_auth_login;
        let mut ask = |prompt: &str| match initial.take() {
            Some(answer) => Ok(decode(answer)),
            None => {
                self.reply(&format!("334 {}", BASE64_STANDARD.encode(prompt)))?;
                self.read_line().map(|answer| decode(&answer))
            }
        };
        let given = match &mechanism.to_uppercase()[..] {
            "LOGIN" => (ask("Username:")?, ask("Password:")?),
            "PLAIN" if !only_auth_login => match ask("")?.split('\0').collect::<Vec<_>>()[..] {
                [_, user, password] => (user.to_owned(), password.to_owned()),
                _ => return Ok("501 malformed login"),
            },
            _ => return Ok("504 unknown mechanism"),
        };
        if self.shared.options.login.as_ref() != Some(&given) {
            return Ok("535 wrong user or password");
        }
        self.user = Some(given.0);
        Ok("235 welcome")
    }

    fn receive_data(&mut self) -> io::Result<&'static str> {
        self.reply("354 go ahead")?;
        let mut mail = self.mail.take().unwrap_or_default();
        loop {
            let line = self.read_line()?;
            if line == "." {
                self.shared.messages.lock().unwrap().push(mail);
                return Ok("250 accepted");
            }
            mail.data.extend([line.strip_prefix('.').unwrap_or(&line), "\r\n"]);
        }
    }

    /// Like a strict server, hangs up on a line that does not end in CRLF.
    fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.stream.read_line(&mut line)?;
        line.strip_suffix("\r\n").map(str::to_owned).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    fn reply(&mut self, reply: &str) -> io::Result<()> {
        self.stream.get_mut().write_all(format!("{reply}\r\n").as_bytes())?;
        self.stream.get_mut().flush()
    }
}
