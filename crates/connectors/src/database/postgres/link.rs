//! Bytes to and from the server. No call blocks for longer than [`TICK`], so the caller can always be stopped.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use rustls::ClientConnection;
use socket2::{SockAddr, Socket, TcpKeepalive, Type};

use super::config::Keepalive;

pub const TICK: Duration = Duration::from_millis(50);

pub struct Link {
    socket: Socket,
    pub address: SockAddr,
    pub tls: Option<ClientConnection>,
}

/// Whether the call only ran out of time.
pub fn is_wait(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
        || cfg!(windows) && error.kind() == ErrorKind::TimedOut
}

impl Link {
    pub fn open(address: &SockAddr, timeout: Option<Duration>, keepalive: Option<Keepalive>) -> io::Result<Self> {
        let socket = Socket::new(address.domain(), Type::STREAM, None)?;
        match timeout.filter(|_| !address.is_unix()) {
            Some(timeout) => socket.connect_timeout(address, timeout)?,
            None => socket.connect(address)?,
        }
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(TICK))?;
        if address.is_unix() {
            // Room for the server to keep loading while the next rows are made ready. TCP grows its own buffers.
            socket.set_send_buffer_size(4 << 20)?;
        } else {
            socket.set_tcp_nodelay(true)?;
            if let Some(Keepalive { idle, interval, count }) = keepalive {
                let mut probes = TcpKeepalive::new();
                // Zero asks for the system's own figure.
                probes = if idle.is_zero() { probes } else { probes.with_time(idle) };
                probes = if interval.is_zero() { probes } else { probes.with_interval(interval) };
                socket.set_tcp_keepalive(&if count == 0 { probes } else { probes.with_retries(count) })?;
            }
        }
        Ok(Self { socket, address: address.clone(), tls: None })
    }

    /// Takes the TLS handshake further, and says whether it is done.
    pub fn shake_hands(&mut self) -> io::Result<bool> {
        let Some(tls) = &mut self.tls else { return Ok(true) };
        tls.complete_io(&mut self.socket).map(|_| !tls.is_handshaking())
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return self.socket.read(buffer) };
        loop {
            match tls.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(0),
                read => return read,
            }
            tls.read_tls(&mut self.socket)?;
            tls.process_new_packets().map_err(io::Error::other)?;
        }
    }

    /// Reads only what has already arrived.
    pub fn read_now(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.set_nonblocking(true)?;
        let read = self.read(buffer);
        self.socket.set_nonblocking(false).and(read)
    }

    /// Takes some of `bytes`. All that were taken before are on their way when this succeeds.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return if bytes.is_empty() { Ok(0) } else { self.socket.write(bytes) } };
        while tls.wants_write() {
            tls.write_tls(&mut self.socket)?;
        }
        tls.writer().write(bytes)
    }

    pub fn close(&self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
    }
}
