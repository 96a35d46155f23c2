//! Reaching a PostgreSQL server, and failing to.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};
use std::{fs, thread};

use piton_connectors::database::DbErrorKind;
use piton_system::Cancel;
use piton_testkit::smtp::ReservedPort;
use piton_testkit::{CommitProxy, Loss, Postgres};

use crate::support::*;

#[track_caller]
fn is_encrypted(url: &str) -> bool {
    query(&mut *try_connect(url).unwrap(), "SELECT 1 FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl", &[])
        == ["1"]
}

#[track_caller]
fn refusal(url: &str) -> String {
    let error = try_connect(url).err().expect(url);
    assert_eq!(error.kind, DbErrorKind::Unreachable);
    let all = format!("{error:?}");
    assert!(!all.contains("s3cret"), "{all}");
    all
}

#[test]
fn tls_is_used_and_checked_as_sslmode_says() {
    let oracle = Postgres::database();
    let (by_address, by_name) = (oracle.url(), oracle.url().replace("127.0.0.1", "localhost"));
    let root = format!("sslrootcert={}", Postgres::ca_file().display());
    assert!(is_encrypted(&by_address));
    assert!(is_encrypted(&format!("{by_address}?sslmode=require")));
    assert!(is_encrypted(&format!("{by_address}?sslmode=verify-ca&{root}")));
    assert!(is_encrypted(&format!("{by_name}?sslmode=verify-full&{root}")));
    assert!(!is_encrypted(&format!("{by_address}?sslmode=disable")));
    assert_has(&refusal(&format!("{by_address}?sslmode=verify-full&{root}")), "not valid for name");
    assert_has(&refusal(&format!("{by_name}?sslrootcert=system")), "UnknownIssuer");
    assert_has(&refusal(&format!("{by_name}?sslmode=verify-ca&sslrootcert=missing.pem")), "/base/missing.pem");
    let without_tls = CommitProxy::start(&oracle, 1, Loss::Reply);
    assert!(!is_encrypted(&without_tls.url()));
    assert_has(&refusal(&format!("{}?sslmode=require", without_tls.url())), "does not offer TLS");
}

#[test]
fn a_password_may_be_written_in_every_usual_way() {
    let oracle = Postgres::database();
    oracle.execute("CREATE ROLE jo LOGIN PASSWORD 's3cret@:/#; é?'");
    let (port, name) = (Postgres::port(), oracle.name());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "# logins\n*:*:*:other:no\n127.0.0.1:*:*:jo:s3cret@\\:/#; é?\n").unwrap();
    for value in [
        format!("postgres://jo:s3cret%40%3A%2F%23%3B%20%C3%A9%3F@127.0.0.1:{port}/{name}"),
        format!("postgresql://jo:s3cret@:/#; é?@127.0.0.1:{port}/{name}"),
        format!("postgres://127.0.0.1:{port}/{name}?user=jo&passfile={}", file.path().display()),
        format!("postgres://jo@:{port}/{name}?host={}", Postgres::socket_folder().display()),
        format!("Host=127.0.0.1;Port={port};Database={name};Username=jo;Password=\"s3cret@:/#; é?\""),
        format!(
            "Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={port};Database={name};Uid=jo;Pwd={{s3cret@:/#; é?}};"
        ),
    ] {
        assert_eq!(query(&mut *try_connect(&value).unwrap(), "SELECT current_user", &[]), ["jo"], "{value}");
    }
}

#[test]
fn older_password_methods_and_client_certificates_work() {
    let oracle = Postgres::database();
    oracle.execute(
        "SET password_encryption = md5; CREATE ROLE by_md5 LOGIN PASSWORD 's3cret';
         CREATE ROLE by_clear_text LOGIN PASSWORD 's3cret'; CREATE ROLE by_certificate LOGIN",
    );
    let url = |login: &str| format!("postgres://{login}@127.0.0.1:{}/{}", Postgres::port(), oracle.name());
    for user in ["by_md5", "by_clear_text"] {
        assert!(is_encrypted(&url(&format!("{user}:s3cret"))));
        assert_has(&refusal(&url(&format!("{user}:s3cret2"))), "password authentication failed");
    }
    let [certificate, key] = Postgres::client_files().map(|file| file.display().to_string());
    assert!(is_encrypted(&format!("{}?sslcert={certificate}&sslkey={key}", url("by_certificate"))));
    assert_has(&refusal(&format!("{}?sslmode=require", url("by_certificate"))), "client certificate");
}

#[test]
fn a_refused_login_names_the_server_and_the_cause() {
    let url = Postgres::database().url();
    let wrong = refusal(&url.replace(Postgres::PASSWORD, "s3cret-wrong"));
    assert_has(&wrong, &format!("127.0.0.1:{}: password authentication failed", Postgres::port()));
    assert_has(&refusal(&format!("{url}_missing")), "does not exist");
    let closed = ReservedPort::new();
    assert_has(&refusal(&format!("postgres://u:s3cret@127.0.0.1:{}/d", closed.port())), "that the server is running");
}

#[test]
fn a_silent_server_times_out_or_is_cancelled() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://u:s3cret@{}/d", silent.local_addr().unwrap());
    let began = Instant::now();
    assert_has(&refusal(&format!("{url}?connect_timeout=1")), "did not answer in time");
    let cancel = Cancel::default();
    let error = interrupted(|| cancel.cancel(), || address(&url).connect(&cancel)).err().unwrap();
    assert_eq!(error.kind, DbErrorKind::Cancelled);
    assert!(began.elapsed() < Duration::from_secs(10));
}

#[test]
fn a_server_of_another_kind_is_recognised() {
    for options in ["", "?sslmode=disable"] {
        let web = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("postgres://u:s3cret@{}/d{options}", web.local_addr().unwrap());
        thread::spawn(move || {
            let mut client = web.accept()?.0;
            client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")?;
            client.read_to_end(&mut Vec::new())
        });
        assert_has(&refusal(&url), "did not answer as PostgreSQL does");
    }
}
