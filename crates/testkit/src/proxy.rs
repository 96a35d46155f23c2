//! A loopback proxy in front of the test server that breaks one connection at a `COMMIT`.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use crate::database::Backend;
use crate::{Odbc, Postgres, SqlServer, TestDatabase, mariadb};

/// What gets lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The server commits, and the client never hears.
    Reply,
    /// The server never sees the `COMMIT`, and rolls back.
    Request,
}

pub struct CommitProxy {
    port: u16,
    url: String,
    shared: Arc<Shared>,
}

/// Passes a client's messages to the server, in one protocol.
type Forward = fn(&Shared, &TcpStream, &TcpStream, &AtomicBool) -> io::Result<()>;

struct Shared {
    server: (String, u16),
    forward: Forward,
    nth: usize,
    loss: Loss,
    commits: AtomicUsize,
    outage: AtomicUsize,
    stopped: AtomicBool,
}

const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
const TERMINATE: [u8; 5] = [b'X', 0, 0, 0, 4];

impl CommitProxy {
    /// Breaks at the `nth` `COMMIT`, from 1, counted over all connections. The others pass.
    pub fn start(database: &TestDatabase, nth: usize, loss: Loss) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let port = listener.local_addr().expect("a bound port").port();
        let (name, local) = (database.name(), |port| ("127.0.0.1".to_owned(), port));
        let (server, url, forward): (_, _, Forward) = match database.backend {
            Backend::Sqlite { .. } => panic!("only a server has a connection to lose"),
            Backend::SqlServer(_) => (SqlServer::address(), SqlServer::plain_url(port, &name), Shared::forward_tds),
            Backend::MariaDb { .. } => (local(mariadb::port()), mariadb::url(port, &name), Shared::forward_mysql),
            Backend::Postgres { .. } => {
                let url = if database.is_odbc() { Odbc::postgres_url } else { Postgres::url };
                (local(Postgres::port()), url(port, &name), Shared::forward)
            }
        };
        let shared =
            Arc::new(Shared { server, forward, nth, loss, commits: 0.into(), outage: 0.into(), stopped: false.into() });
        let proxy = Self { port, url, shared: shared.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::SeqCst)) {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(&client));
            }
        });
        proxy
    }

    /// Turns away this many connections after the break, as a server that restarts does.
    pub fn then_turn_away(self, connections: usize) -> Self {
        self.shared.outage.store(connections, Ordering::SeqCst);
        self
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// How many it has seen, with the broken one.
    pub fn commits(&self) -> usize {
        self.shared.commits.load(Ordering::SeqCst)
    }
}

impl Drop for CommitProxy {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Shared {
    /// The client is let go only when the server has hung up, so by then the transaction has ended.
    fn serve(&self, client: &TcpStream) -> io::Result<()> {
        let has_broken = self.commits.load(Ordering::SeqCst) >= self.nth;
        if has_broken
            && self.outage.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_ok()
        {
            return Ok(());
        }
        let server = TcpStream::connect(&self.server)?;
        server.set_nodelay(true)?;
        client.set_nodelay(true)?;
        let muted = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = (self.forward)(self, client, &server, &muted);
                server.shutdown(Shutdown::Write)
            });
            let (mut from, mut to, mut buffer) = (&server, client, [0; 16 << 10]);
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                if !muted.load(Ordering::SeqCst) && to.write_all(&buffer[..length]).is_err() {
                    break;
                }
            }
            client.shutdown(Shutdown::Both)
        })
    }

    fn forward_tds(&self, mut client: &TcpStream, mut server: &TcpStream, muted: &AtomicBool) -> io::Result<()> {
        let commit: Vec<u8> = "= 1 COMMIT".encode_utf16().flat_map(u16::to_le_bytes).collect();
        loop {
            let mut packet = vec![0; 4];
            client.read_exact(&mut packet)?;
            packet.resize(usize::from(u16::from_be_bytes([packet[2], packet[3]])).max(4), 0);
            client.read_exact(&mut packet[4..])?;
            let is_commit = packet.windows(commit.len()).any(|bytes| bytes == commit);
            if is_commit && self.commits.fetch_add(1, Ordering::SeqCst) + 1 == self.nth {
                muted.store(true, Ordering::SeqCst);
                if self.loss == Loss::Reply {
                    server.write_all(&packet)?;
                    // SQL Server may drop the batch of a client that hangs up at once.
                    thread::sleep(std::time::Duration::from_millis(200));
                }
                return Ok(());
            }
            server.write_all(&packet)?;
        }
    }

    fn forward_mysql(&self, mut client: &TcpStream, mut server: &TcpStream, muted: &AtomicBool) -> io::Result<()> {
        loop {
            let mut packet = vec![0; 4];
            client.read_exact(&mut packet)?;
            packet.resize(4 + u32::from_le_bytes([packet[0], packet[1], packet[2], 0]) as usize, 0);
            client.read_exact(&mut packet[4..])?;
            if packet[4..].eq_ignore_ascii_case(b"\x03COMMIT")
                && self.commits.fetch_add(1, Ordering::SeqCst) + 1 == self.nth
            {
                muted.store(true, Ordering::SeqCst);
                return if self.loss == Loss::Reply { server.write_all(&packet) } else { Ok(()) };
            }
            server.write_all(&packet)?;
        }
    }

    fn forward(&self, mut client: &TcpStream, mut server: &TcpStream, muted: &AtomicBool) -> io::Result<()> {
        let mut startup = read_message(client, 0)?;
        if startup == SSL_REQUEST {
            client.write_all(b"N")?;
            startup = read_message(client, 0)?;
        }
        server.write_all(&startup)?;
        loop {
            let message = read_message(client, 1)?;
            let is_commit =
                message[0] == b'Q' && message[5..].trim_ascii_start().to_ascii_uppercase().starts_with(b"COMMIT");
            if is_commit && self.commits.fetch_add(1, Ordering::SeqCst) + 1 == self.nth {
                muted.store(true, Ordering::SeqCst);
                if self.loss == Loss::Reply {
                    server.write_all(&message)?;
                }
                return server.write_all(&TERMINATE);
            }
            server.write_all(&message)?;
        }
    }
}

/// A tag of `tag_length` bytes, a length that counts itself, and the body.
fn read_message(mut from: &TcpStream, tag_length: usize) -> io::Result<Vec<u8>> {
    let mut message = vec![0; tag_length + 4];
    from.read_exact(&mut message)?;
    let length = message[tag_length..].iter().fold(0, |length, &byte| length << 8 | usize::from(byte));
    message.resize(tag_length + length.max(4), 0);
    from.read_exact(&mut message[tag_length + 4..])?;
    Ok(message)
}
