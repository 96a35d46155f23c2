//! The conversation with a mail server.

use std::error::Error as _;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, io, thread};

use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{Certificate, CertificateStore, SmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use piton_model::Diagnostic;
use piton_system::Cancel;

use super::server::Tls;
use super::{Message, Server};

impl Server {
    /// Returns once the server has accepted the mail for every recipient, or soon after a cancellation.
    pub fn send(&self, message: &Message, cancel: &Cancel) -> Result<(), Diagnostic> {
        let message = message.build()?;
        self.deliver_aside(message, cancel)
            .map_err(|problem| problem.context(format_args!("cannot send mail through {}", self.host_and_port())))
    }

    /// Name look-ups and socket reads cannot be interrupted, so they run on a thread that can be left behind.
    fn deliver_aside(&self, message: lettre::Message, cancel: &Cancel) -> Result<(), Diagnostic> {
        let (sender, outcome) = mpsc::channel();
        let (server, its_cancel) = (self.clone(), cancel.clone());
        thread::Builder::new()
            .spawn(move || sender.send(server.deliver(&message, &its_cancel)).is_ok())
            .map_err(|error| Diagnostic::new(error.to_string()))?;
        loop {
            match outcome.recv_timeout(Duration::from_millis(100)) {
                Ok(delivered) => return delivered,
                Err(RecvTimeoutError::Timeout) if cancel.is_cancelled() => return Err(cancelled()),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Diagnostic::new("the mail client stopped")),
            }
        }
    }

    fn deliver(&self, message: &lettre::Message, cancel: &Cancel) -> Result<(), Diagnostic> {
        let go_on = || if cancel.is_cancelled() { Err(cancelled()) } else { Ok(()) };
        go_on()?;
        let mut connection = self.connect()?;
        if !self.user.is_empty() {
            go_on()?;
            let credentials = Credentials::new(self.user.clone(), self.password.clone());
            connection.auth(&[Mechanism::Plain, Mechanism::Login], &credentials).map_err(|error| {
                let help = match error.is_client() {
                    true => "the server must offer AUTH PLAIN or LOGIN; if it needs no login, leave the user out",
                    false => "check the connection's user and password",
                };
                self.explain(&error).context(format_args!("logging in as {} failed", self.user)).help(help)
            })?;
        }
        go_on()?;
        connection.send(message.envelope(), &message.formatted()).map_err(|error| self.explain(&error))?;
        // The mail is accepted, whatever becomes of the goodbye.
        if connection.set_timeout(Some(Duration::from_millis(500))).is_ok() {
            connection.abort();
        }
        Ok(())
    }

    fn connect(&self) -> Result<SmtpConnection, Diagnostic> {
        let (tls, client) = (self.tls(), ClientId::default());
        let implicit_tls = (tls == Tls::Implicit).then(|| self.tls_parameters()).transpose()?;
        let address = (&self.host[..], self.port);
        let mut connection = SmtpConnection::connect(address, Some(self.timeout), &client, implicit_tls.as_ref(), None)
            .map_err(|error| {
                let problem = self.explain(&error);
                let help =
                    "check the host and port, that the server is running, and whether it needs smtp:// or smtps://";
                if problem.help.is_none() { problem.help(help) } else { problem }
            })?;
        match tls {
            Tls::Offered | Tls::Required if connection.can_starttls() => {
                connection.starttls(&self.tls_parameters()?, &client).map_err(|error| self.explain(&error))?;
            }
            Tls::Required => {
                connection.abort();
                let help =
                    "use a port that offers it, such as 587; or use an smtp:// URL with ?tls=none to go unencrypted";
                return Err(
                    Diagnostic::new("the server does not offer STARTTLS, and encryption is required").help(help)
                );
            }
            _ => {}
        }
        Ok(connection)
    }

    fn tls_parameters(&self) -> Result<TlsParameters, Diagnostic> {
        let mut builder = TlsParameters::builder(self.host.clone());
        if let Some(file) = &self.ca {
            let refuse = |cause: &dyn std::fmt::Display| {
                Diagnostic::new(format!("cannot read the `ca` file {}: {cause}", file.display()))
            };
            let pem = fs::read_to_string(file).map_err(|error| refuse(&error))?;
            if !pem.contains("BEGIN CERTIFICATE") {
                return Err(refuse(&"it holds no PEM certificate"));
            }
            let certificate = Certificate::from_pem(pem.as_bytes()).map_err(|error| refuse(&error))?;
            builder = builder.certificate_store(CertificateStore::None).add_root_certificate(certificate);
        }
        builder.build().map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &Error) -> Diagnostic {
        let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        // A server may repeat what it was sent.
        let cause = self.secrets().iter().fold(cause, |cause, secret| cause.replace(secret, "***"));
        // On Unix, a read that times out reports that it would block.
        let io_error = error.source().and_then(|source| source.downcast_ref::<io::Error>());
        let timed_out = error.is_timeout() || io_error.is_some_and(|error| error.kind() == io::ErrorKind::WouldBlock);
        match error.status() {
            Some(code) => Diagnostic::new(format!("the server answered {code} {cause}")),
            None if timed_out => {
                Diagnostic::new(format!("there was no answer within {} seconds", self.timeout.as_secs_f32()))
            }
            None if cause.contains("certificate") => Diagnostic::new(cause).help(
                "use the host name on the server's certificate; for a private authority, add ?ca=FILE to an smtp:// URL",
            ),
            None => Diagnostic::new(cause),
        }
    }
}

fn cancelled() -> Diagnostic {
    Diagnostic::new("it was cancelled")
}
