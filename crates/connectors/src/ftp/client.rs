//! A session with an FTP server.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use piton_system::{Cancel, OnCancel};
use suppaftp::types::{FileType, FormatControl};
use suppaftp::{FtpError, FtpStream, Mode};

use super::Server;

/// A connection attempt cannot be cancelled, so it never waits longer than this.
const LONGEST_CONNECT: Duration = Duration::from_secs(20);

pub struct Client {
    stream: FtpStream,
    /// The absolute folder where relative paths start.
    home: String,
    data: DataSocket,
    _on_cancel: OnCancel,
}

/// A second handle on the current transfer, by which it can be cancelled. It keeps the connection open.
#[derive(Clone, Default)]
struct DataSocket(Arc<Mutex<Option<TcpStream>>>);

impl DataSocket {
    fn release(&self) {
        *self.0.lock() = None;
    }
}

/// Stands after the last byte of an upload, whose end the server sees only when the connection closes.
impl Read for DataSocket {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.release();
        Ok(0)
    }
}

#[derive(Debug)]
pub struct Error {
    /// The server's own answer, after which the session can go on.
    code: Option<u32>,
    message: String,
}

impl Error {
    pub fn is_refusal(&self) -> bool {
        self.code.is_some()
    }
}

impl Client {
    pub fn connect(server: &Server, ascii: bool, cancel: &Cancel) -> Result<Client, Error> {
        let timeout = server.timeout;
        let mut control = Err(io::Error::other("the name has no address"));
        for address in (server.host.trim_matches(['[', ']']), server.port).to_socket_addrs()? {
            control = control.or_else(|_| open(address, timeout));
        }
        let control = control?;
        let peer = control.peer_addr()?;
        let data = DataSocket::default();
        let (held_control, held_data, opened) = (control.try_clone()?, data.clone(), data.clone());
        let on_cancel = cancel.on_cancel(move || {
            held_data.0.lock().iter().chain([&held_control]).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        });
        // The address that a server announces may be private or another host's, so only its port is taken.
        let mut stream = FtpStream::connect_with_stream(control)?.passive_stream_builder(move |announced| {
            let socket = open(SocketAddr::new(peer.ip(), announced.port()), timeout);
            let socket = socket.map_err(FtpError::ConnectionError)?;
            *opened.0.lock() = socket.try_clone().ok();
            Ok(socket)
        });
        if peer.is_ipv6() {
            stream.set_mode(Mode::ExtendedPassive);
        }
        stream.login(if server.user.is_empty() { "anonymous" } else { &server.user }, &server.password)?;
        stream.transfer_type(if ascii { FileType::Ascii(FormatControl::Default) } else { FileType::Binary })?;
        if !server.folder.is_empty() {
            stream.cwd(&server.folder)?;
        }
        Ok(Client { home: stream.pwd()?, stream, data, _on_cancel: on_cancel })
    }

    /// Makes later names refer to `folder`. Empty text is where the session began.
    pub fn enter(&mut self, folder: &str) -> Result<(), Error> {
        self.stream.cwd(&self.home)?;
        if !folder.is_empty() {
            self.stream.cwd(folder)?;
        }
        Ok(())
    }

    /// The names in the current folder, sorted. Some servers list folders among them.
    pub fn names(&mut self) -> Result<Vec<String>, Error> {
        let lines = match self.stream.nlst(None).map_err(Error::from) {
            // How some servers say that a folder is empty.
            Err(Error { code: Some(450 | 550), message }) if !message.to_lowercase().contains("denied") => Vec::new(),
            lines => lines?,
        };
        // A name becomes a local file's, so it must not lead to another folder.
        let names = lines.iter().filter_map(|line| line.rsplit(['/', '\\']).next());
        let mut names: Vec<_> = names.filter(|name| !matches!(*name, "" | "." | "..")).map(str::to_owned).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub fn is_folder(&mut self, name: &str) -> Result<bool, Error> {
        let here = self.stream.pwd()?;
        match self.stream.cwd(name).map_err(Error::from) {
            Ok(()) => Ok(self.stream.cwd(here).map(|()| true)?),
            Err(error) if error.is_refusal() => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Succeeds only once the server has confirmed that it sent the whole file.
    pub fn receive(&mut self, name: &str, into: &mut impl Write) -> Result<(), Error> {
        let mut transfer = self.stream.retr_as_stream(name)?;
        let copied = io::copy(&mut transfer, into);
        self.data.release();
        copied?;
        Ok(transfer.finish()?)
    }

    pub fn send(&mut self, name: &str, from: &mut impl Read) -> Result<(), Error> {
        Ok(self.stream.put_file(name, &mut from.chain(self.data.clone())).map(drop)?)
    }

    pub fn delete(&mut self, name: &str) -> Result<(), Error> {
        Ok(self.stream.rm(name)?)
    }

    pub fn make_folder(&mut self, path: &str) -> Result<(), Error> {
        Ok(self.stream.mkdir(path)?)
    }

    pub fn remove_folder(&mut self, path: &str) -> Result<(), Error> {
        Ok(self.stream.rmdir(path)?)
    }

    /// The work is done whether or not the server answers.
    pub fn quit(mut self) {
        let _ = self.stream.quit();
    }
}

fn open(address: SocketAddr, timeout: Option<Duration>) -> io::Result<TcpStream> {
    let socket = TcpStream::connect_timeout(&address, timeout.unwrap_or(LONGEST_CONNECT).min(LONGEST_CONNECT))?;
    socket.set_read_timeout(timeout)?;
    socket.set_write_timeout(timeout)?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let is_timeout = matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut);
        Error {
            code: None,
            message: if is_timeout { "the server did not answer in time".into() } else { error.to_string() },
        }
    }
}

impl From<FtpError> for Error {
    fn from(error: FtpError) -> Self {
        match error {
            FtpError::ConnectionError(error) => error.into(),
            FtpError::UnexpectedResponse(response) => Error {
                code: Some(response.status.code()),
                message: format!("the server says `{}`", String::from_utf8_lossy(&response.body).trim()),
            },
            other => Error { code: None, message: other.to_string() },
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
