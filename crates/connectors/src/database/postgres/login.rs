//! From settings to a session that is ready for statements.

use std::io;
use std::net::ToSocketAddrs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use fallible_iterator::FallibleIterator;
use piton_system::Cancel;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use socket2::SockAddr;

use super::config::{Config, SslMode};
use super::link::{Link, TICK, is_wait};
use super::server_error::ServerError;
use super::tls;
use super::wire::{NOT_POSTGRES, Wire};
use crate::database::{DbError, DbErrorKind};

enum Refusal {
    /// It may go better with TLS switched the other way.
    OfThisWay(DbError),
    Final(DbError),
}

impl From<DbError> for Refusal {
    fn from(error: DbError) -> Self {
        Refusal::Final(error)
    }
}

pub fn log_in(config: &Config, interrupted: &Arc<AtomicBool>, cancel: &Cancel) -> Result<Wire, DbError> {
    let attempt = |encrypt| {
        let mut wire = open(config, interrupted, cancel)?;
        if encrypt {
            start_tls(&mut wire, config)?;
        }
        authenticate(&mut wire, config).map(|()| wire)
    };
    let mode = if config.is_socket() { SslMode::Disable } else { config.ssl_mode };
    let outcome = match attempt(mode >= SslMode::Prefer) {
        Err(Refusal::OfThisWay(_)) if matches!(mode, SslMode::Allow | SslMode::Prefer) => {
            attempt(mode == SslMode::Allow)
        }
        outcome => outcome,
    };
    outcome.map_err(|(Refusal::OfThisWay(error) | Refusal::Final(error))| unreachable(config, error))
}

pub fn unreachable(config: &Config, error: DbError) -> DbError {
    if error.kind == DbErrorKind::Cancelled {
        return error;
    }
    let message = format!("cannot connect to PostgreSQL at {}: {error}", config.server());
    DbError { kind: DbErrorKind::Unreachable, message, ..error }
}

/// Looking up a name and connecting cannot be interrupted, so they get a thread that can be left behind.
fn open(config: &Config, interrupted: &Arc<AtomicBool>, cancel: &Cancel) -> Result<Wire, DbError> {
    let (sender, receiver) = mpsc::channel();
    let settings = config.clone();
    thread::Builder::new().spawn(move || sender.send(dial(&settings)).is_ok()).map_err(failed)?;
    while !cancel.is_cancelled() && !interrupted.load(Ordering::SeqCst) {
        match receiver.recv_timeout(TICK) {
            Ok(link) => {
                let deadline = config.connect_timeout.map(|timeout| Instant::now() + timeout);
                let link = link
                    .map_err(|error| failed(error).help("check the host and port, and that the server is running"))?;
                return Ok(Wire::new(link, config.server(), interrupted.clone(), deadline));
            }
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(error) => return Err(failed(error)),
        }
    }
    Err(DbError::cancelled())
}

fn failed(cause: impl std::fmt::Display) -> DbError {
    DbError::other(cause.to_string())
}

fn dial(config: &Config) -> io::Result<Link> {
    let addresses = match config.is_socket() {
        true => vec![SockAddr::unix(Path::new(&config.host).join(format!(".s.PGSQL.{}", config.port)))?],
        false => (config.host.as_str(), config.port).to_socket_addrs()?.map(SockAddr::from).collect(),
    };
    let mut link = Err(io::Error::other("the host has no address"));
    for address in &addresses {
        link = link.or_else(|_| Link::open(address, config.connect_timeout, config.keepalive));
    }
    link
}

fn start_tls(wire: &mut Wire, config: &Config) -> Result<(), Refusal> {
    frontend::ssl_request(&mut wire.output);
    wire.send()?;
    // One byte only: whatever followed it would not be encrypted.
    let mut answer = [0];
    while let Err(error) = wire.link.read(&mut answer) {
        if is_wait(&error) { wire.watch()? } else { return Err(failed(error).into()) }
    }
    match &answer {
        b"S" => wire.link.tls = Some(tls::client(config).map_err(failed)?),
        b"N" if config.ssl_mode == SslMode::Prefer => return Ok(()),
        b"N" => return Err(failed("the server does not offer TLS, which sslmode asks for").into()),
        _ => return Err(failed(NOT_POSTGRES).into()),
    }
    loop {
        match wire.link.shake_hands() {
            Ok(true) => return Ok(()),
            Err(error) if !is_wait(&error) => return Err(Refusal::OfThisWay(failed(format!("TLS failed: {error}")))),
            _ => wire.watch()?,
        }
    }
}

fn authenticate(wire: &mut Wire, config: &Config) -> Result<(), Refusal> {
    let settings = [
        ("user", config.user.as_str()),
        ("database", &config.database),
        ("application_name", &config.application_name),
        ("client_encoding", "UTF8"),
    ];
    let options = config.options.as_deref().map(|options| ("options", options));
    wire.put(|output| frontend::startup_message(settings.into_iter().chain(options), output))?;
    let password = || {
        let missing = || {
            failed(format!("the server wants a password for `{}`", config.user))
                .help("put it in the URL, or set PGPASSWORD")
        };
        config.password.as_deref().map(str::as_bytes).ok_or_else(missing)
    };
    let out_of_turn = || failed("the server broke off its proof that it knows the password");
    let mut scram = None;
    loop {
        wire.send()?;
        match wire.receive()? {
            Message::AuthenticationCleartextPassword => {
                let password = password()?;
                wire.put(|output| frontend::password_message(password, output))?;
            }
            Message::AuthenticationMd5Password(challenge) => {
                let hash = md5_hash(config.user.as_bytes(), password()?, challenge.salt());
                wire.put(|output| frontend::password_message(hash.as_bytes(), output))?;
            }
            Message::AuthenticationSasl(offer)
                if offer.mechanisms().any(|name| Ok(name == SCRAM_SHA_256)).unwrap_or(false) =>
            {
                let scram = scram.insert(ScramSha256::new(password()?, ChannelBinding::unsupported()));
                wire.put(|output| frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), output))?;
            }
            Message::AuthenticationSaslContinue(challenge) => {
                let scram = scram.as_mut().ok_or_else(out_of_turn)?;
                scram.update(challenge.data()).map_err(failed)?;
                wire.put(|output| frontend::sasl_response(scram.message(), output))?;
            }
            Message::AuthenticationSaslFinal(proof) => {
                scram.take().ok_or_else(out_of_turn)?.finish(proof.data()).map_err(failed)?
            }
            Message::AuthenticationOk | Message::ReadyForQuery(_) if scram.is_some() => {
                return Err(out_of_turn().into());
            }
            Message::AuthenticationOk
            | Message::ParameterStatus(_)
            | Message::BackendKeyData(_)
            | Message::NoticeResponse(_) => {}
            Message::ReadyForQuery(_) => return Ok(()),
            Message::ErrorResponse(body) => {
                let error = ServerError::read(&body);
                // No line of pg_hba.conf allows a connection of this kind.
                let is_of_this_way =
                    error.code == "28000" && wire.link.tls.is_some() == (config.ssl_mode == SslMode::Prefer);
                return Err(if is_of_this_way {
                    Refusal::OfThisWay(error.into())
                } else {
                    Refusal::Final(error.into())
                });
            }
            _ => return Err(failed("the server wants a kind of login other than a password or a certificate").into()),
        }
    }
}
