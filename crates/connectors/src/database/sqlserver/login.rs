//! Finding the server, and logging in.

use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};
use tiberius::error::Error;
use tiberius::{AuthMethod, EncryptionLevel};

use super::config::{Config, DEFAULT_PORT, Encrypt, Login, Server};
use super::link::{Client, Socket, TICK, drive};
use crate::database::{DbError, DbErrorKind};

const BROWSER_PORT: u16 = 1434;
const BROWSER_TIME: Duration = Duration::from_secs(2);
/// For each of a host's addresses but the last.
const ADDRESS_TIME: Duration = Duration::from_secs(3);
/// The most that SQL Server allows with TLS, in whole sectors.
const PACKET_BYTES: u32 = 15_872;

pub fn unreachable(config: &Config, cause: impl std::fmt::Display) -> DbError {
    DbError::new(DbErrorKind::Unreachable, format!("cannot connect to {}: {cause}", config.identity()))
}

pub fn log_in(config: &Config, is_cancelled: &dyn Fn() -> bool) -> Result<Client, DbError> {
    let mut settings = driver_settings(config)?;
    let began = Instant::now();
    let gives_up = || is_cancelled() || config.connect_timeout.is_some_and(|limit| began.elapsed() > limit);
    let gave_up = || match is_cancelled() {
        true => DbError::cancelled(),
        false => unreachable(config, "the server did not answer in time"),
    };
    let (mut server, mut is_redirected) = (config.server.clone(), false);
    loop {
        let stream = open(&server, &gives_up).ok_or_else(gave_up)?.map_err(|cause| unreachable(config, cause))?;
        settings.host(&server.host);
        match drive(Client::connect(settings.clone(), Socket(stream)), gives_up).ok_or_else(gave_up)? {
            // Azure's gateway and an availability group's listener name the server that does the work.
            Err(Error::Routing { host, port }) if !is_redirected => {
                let host = host.split('\\').next().unwrap_or_default().to_owned();
                (server, is_redirected) = (Server { host, instance: None, port: Some(port) }, true);
            }
            outcome => return outcome.map_err(|error| explain(config, error)),
        }
    }
}

fn driver_settings(config: &Config) -> Result<tiberius::Config, DbError> {
    let mut settings = tiberius::Config::new();
    settings.authentication(match &config.login {
        Login::Password { user, password } => AuthMethod::sql_server(user, password),
        Login::Token(token) => AuthMethod::aad_token(token),
        Login::Unavailable(what) => {
            let cause = format!("the connection has {what}, and piton needs a SQL login or an Entra access token");
            return Err(unreachable(config, cause).help(
                "give one with --connection 'NAME=sqlserver://USER:PASSWORD@HOST/DATABASE', \
                 or with `?access_token=TOKEN` after the database",
            ));
        }
    });
    settings.encryption(match config.encrypt {
        Encrypt::Never => EncryptionLevel::NotSupported,
        Encrypt::Optional => EncryptionLevel::Off,
        Encrypt::Mandatory => EncryptionLevel::Required,
        Encrypt::Strict => EncryptionLevel::Strict,
    });
    match (&config.certificate, config.encrypt) {
        (Some(file), _) => settings.trust_cert_ca(file.display()),
        (None, Encrypt::Optional) => settings.trust_cert(),
        (None, Encrypt::Mandatory) if config.trusts_any_certificate => settings.trust_cert(),
        _ => {}
    }
    config.name_in_certificate.iter().for_each(|name| settings.hostname_in_certificate(name));
    config.database.iter().for_each(|name| settings.database(name));
    config.workstation.iter().for_each(|name| settings.client_name(name));
    // The login has room for 128 characters, and Visual Studio writes longer names.
    settings.application_name(config.application.chars().take(128).collect::<String>());
    settings.readonly(config.is_read_only);
    settings.packet_size(PACKET_BYTES);
    settings.handshake_timeout(None);
    settings.command_timeout(None);
    Ok(settings)
}

fn explain(config: &Config, error: Error) -> DbError {
    const WITHOUT_TLS: &str = "a server that lacks TLS 1.2 can be reached unencrypted, with `encrypt=disable`";
    match error {
        Error::Server(report) => unreachable(config, report.message().trim_end_matches('.')),
        // What follows is advice to the driver's programmers.
        Error::Tls(ref cause) if let Some((cause, _)) = cause.split_once(" To connect anyway") => {
            unreachable(config, cause.trim_end_matches('.')).help(
                "name its issuer's certificate with `server_certificate=FILE`, \
                 or accept any with `trust_server_certificate=true`",
            )
        }
        Error::Protocol(cause) if cause.contains("encryption") => {
            unreachable(config, "the server does not offer encryption").help(WITHOUT_TLS)
        }
        Error::Io { message, .. } if config.encrypt != Encrypt::Never => unreachable(config, message).help(WITHOUT_TLS),
        other => unreachable(config, other),
    }
}

/// Looking a name up and connecting cannot be stopped, so they are left to a thread.
fn open(server: &Server, gives_up: &dyn Fn() -> bool) -> Option<io::Result<TcpStream>> {
    let (sender, opened) = mpsc::channel();
    let server = server.clone();
    std::thread::spawn(move || sender.send(connect(&server)));
    loop {
        match opened.recv_timeout(TICK) {
            Err(RecvTimeoutError::Timeout) if !gives_up() => {}
            outcome => return outcome.ok(),
        }
    }
}

fn connect(server: &Server) -> io::Result<TcpStream> {
    let addresses: Vec<_> = (server.host.as_str(), server.port.unwrap_or(DEFAULT_PORT)).to_socket_addrs()?.collect();
    let mut outcome = Err(io::Error::other("the host has no address"));
    for (index, mut address) in addresses.iter().copied().enumerate() {
        outcome = outcome.or_else(|_| {
            if let Some(instance) = &server.instance {
                address.set_port(ask_browser(SocketAddr::new(address.ip(), BROWSER_PORT), instance)?);
            }
            match index + 1 < addresses.len() {
                true => TcpStream::connect_timeout(&address, ADDRESS_TIME),
                false => TcpStream::connect(address),
            }
        });
    }
    let stream = outcome?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TICK))?;
    stream.set_write_timeout(Some(TICK))?;
    let probes = TcpKeepalive::new().with_time(Duration::from_secs(30)).with_interval(Duration::from_secs(5));
    SockRef::from(&stream).set_tcp_keepalive(&probes)?;
    Ok(stream)
}

/// The port of a named instance, by the SQL Server Resolution Protocol.
fn ask_browser(browser: SocketAddr, instance: &str) -> io::Result<u16> {
    const ONE_INSTANCE: u8 = 4;
    let ask = || -> io::Result<Option<u16>> {
        let socket = UdpSocket::bind(if browser.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
        socket.connect(browser)?;
        socket.set_read_timeout(Some(BROWSER_TIME))?;
        socket.send(&[&[ONE_INSTANCE], instance.as_bytes(), &[0]].concat())?;
        let mut answer = [0; 4096];
        let length = socket.recv(&mut answer)?;
        let text = String::from_utf8_lossy(answer.get(3..length).unwrap_or_default());
        let words: Vec<_> = text.split(';').collect();
        Ok(words.chunks_exact(2).find(|pair| pair[0] == "tcp").and_then(|pair| pair[1].parse().ok()))
    };
    ask().ok().flatten().ok_or_else(|| {
        io::Error::other(
            "SQL Server Browser gave no TCP port for that instance; start it, or write the server as HOST,PORT",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_browser_gives_an_instances_port() {
        let browser = UdpSocket::bind("127.0.0.1:0").unwrap();
        let address = browser.local_addr().unwrap();
        let answering = std::thread::spawn(move || {
            for protocols in ["np;\\\\H\\pipe\\q;tcp;50123;;", "np;\\\\H\\pipe\\q;;"] {
                let mut question = [0; 64];
                let (length, client) = browser.recv_from(&mut question).unwrap();
                assert_eq!(&question[..length], b"\x04tcp\0");
                let answer = format!("\x05\x50\0ServerName;H;InstanceName;tcp;IsClustered;No;Version;16.0;{protocols}");
                browser.send_to(answer.as_bytes(), client).unwrap();
            }
        });
        assert_eq!(ask_browser(address, "tcp").unwrap(), 50123);
        assert!(ask_browser(address, "tcp").unwrap_err().to_string().contains("HOST,PORT"));
        answering.join().unwrap();
    }
}
