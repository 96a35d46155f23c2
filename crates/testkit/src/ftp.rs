//! An FTP server on loopback that serves one folder, and can break or stall a transfer.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

pub const USER: &str = "etl";
pub const PASSWORD: &str = "s3cr@t/word";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// Half of the file is transferred, and then the server reports a failure.
    Break,
    /// The command takes effect, for half of a file, and is never answered.
    Stall,
}

/// It serves until the test process ends.
pub struct Server {
    pub port: u16,
    shared: Arc<Shared>,
}

struct Shared {
    root: PathBuf,
    trouble: Mutex<Option<(String, Trouble)>>,
    stalls: AtomicUsize,
}

struct Session<'a> {
    shared: &'a Shared,
    control: TcpStream,
    folder: Vec<String>,
    user: String,
    is_logged_in: bool,
    passive: Option<TcpListener>,
}

impl Server {
    pub fn start(root: &Path) -> Server {
        fs::create_dir_all(root).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared { root: root.to_owned(), trouble: Mutex::default(), stalls: 0.into() });
        let server = Server { port: listener.local_addr().unwrap().port(), shared: shared.clone() };
        thread::spawn(move || {
            for control in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || {
                    let (folder, user) = Default::default();
                    Session { shared: &shared, control, folder, user, is_logged_in: false, passive: None }.serve()
                });
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("ftp://{USER}:{}@127.0.0.1:{}", PASSWORD.replace('@', "%40").replace('/', "%2F"), self.port)
    }

    /// Troubles the next command that is exactly `line`, such as `RETR a.csv`.
    pub fn trouble(&self, line: &str, trouble: Trouble) {
        *self.shared.trouble.lock().unwrap() = Some((line.to_owned(), trouble));
    }

    pub fn is_stalling(&self) -> bool {
        self.shared.stalls.load(SeqCst) > 0
    }
}

impl Session<'_> {
    fn serve(&mut self) -> io::Result<()> {
        self.control.set_nodelay(true)?;
        self.reply("220 ready")?;
        for line in BufReader::new(self.control.try_clone()?).lines() {
            let line = line?;
            let trouble = self.shared.trouble.lock().unwrap().take_if(|(wanted, _)| *wanted == line).map(|t| t.1);
            let (verb, argument) = line.split_once(' ').unwrap_or((&line, ""));
            let answer = self.obey(verb, argument, trouble).unwrap_or_else(|error| format!("550 {}", error.kind()));
            match trouble {
                Some(Trouble::Stall) => {
                    self.shared.stalls.fetch_add(1, SeqCst);
                    let _ = io::copy(&mut self.control, &mut io::sink());
                }
                Some(Trouble::Break) => self.reply("426 transfer aborted")?,
                None => self.reply(&answer)?,
            }
        }
        Ok(())
    }

    fn obey(&mut self, verb: &str, argument: &str, trouble: Option<Trouble>) -> io::Result<String> {
        let mut parts = if argument.starts_with('/') { Vec::new() } else { self.folder.clone() };
        parts.extend(argument.split('/').filter(|part| !matches!(*part, "" | "." | "..")).map(str::to_owned));
        let path = self.shared.root.join(parts.join("/"));
        let kept = |bytes: &[u8]| bytes[..bytes.len() / if trouble.is_some() { 2 } else { 1 }].to_vec();
        let answer = match verb {
            "USER" => {
                self.user = argument.to_owned();
                "331 password please"
            }
            "PASS" if self.user == USER && argument == PASSWORD => {
                self.is_logged_in = true;
                "230 welcome"
            }
            "PASS" => return Ok(format!("530 {argument} is not the password")),
            "QUIT" => "221 bye",
            _ if !self.is_logged_in => "530 log in first",
            "TYPE" => "200 type set",
            "PWD" => return Ok(format!("257 \"/{}\"", self.folder.join("/"))),
            "CWD" => fs::read_dir(&path).map(|_| self.folder = parts).map(|()| "250 done")?,
            "MKD" => fs::create_dir(&path).map(|()| "257 made")?,
            "RMD" => fs::remove_dir(&path).map(|()| "250 done")?,
            "DELE" => fs::remove_file(&path).map(|()| "250 done")?,
            "PASV" => {
                let port = self.passive.insert(TcpListener::bind("127.0.0.1:0")?).local_addr()?.port();
                return Ok(format!("227 Entering Passive Mode (127,0,0,1,{},{})", port >> 8, port & 255));
            }
            "NLST" => {
                let names = fs::read_dir(&path)?.map(|entry| format!("{}\r\n", entry.unwrap().file_name().display()));
                self.data()?.write_all(names.collect::<String>().as_bytes()).map(|()| "226 done")?
            }
            "RETR" => {
                let bytes = kept(&fs::read(&path)?);
                self.data()?.write_all(&bytes).map(|()| "226 done")?
            }
            "STOR" => {
                let mut bytes = Vec::new();
                self.data()?.read_to_end(&mut bytes)?;
                fs::write(&path, kept(&bytes)).map(|()| "226 done")?
            }
            _ => "502 not implemented",
        };
        Ok(answer.to_owned())
    }

    fn data(&mut self) -> io::Result<TcpStream> {
        self.reply("150 opening")?;
        Ok(self.passive.take().ok_or(io::ErrorKind::NotConnected)?.accept()?.0)
    }

    fn reply(&mut self, line: &str) -> io::Result<()> {
        self.control.write_all(format!("{line}\r\n").as_bytes())
    }
}
