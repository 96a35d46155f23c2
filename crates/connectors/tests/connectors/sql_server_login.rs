//! Reaching a SQL Server, and failing to.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use piton_connectors::database::{DbError, DbErrorKind};
use piton_system::Cancel;
use piton_testkit::SqlServer;

use crate::support::*;

fn refusal(value: &str) -> DbError {
    let error = try_connect(value).err().expect("no session");
    assert_eq!(error.kind, DbErrorKind::Unreachable);
    assert!(!format!("{error:?}").contains("s3cret"), "{error:?}");
    error
}

#[test]
fn a_server_is_the_same_however_it_is_spelled() {
    for (value, identity) in [
        (
            "Data Source=.;Initial Catalog=Sales;Provider=SQLNCLI11.1;Integrated Security=SSPI;Auto Translate=False;",
            "localhost:1433/sales",
        ),
        ("Server=(LOCAL)\\MSSQLSERVER;Database=sales;Trusted_Connection=Yes;Packet Size=32767", "localhost:1433/sales"),
        ("Driver={ODBC Driver 17 for SQL Server};server=tcp:H, 31433;database=d;uid=u;pwd={a;b};app=x", "h:31433/d"),
        (
            "Provider=MSOLEDBSQL.1;Data Source=H\\Express;Initial File Name=\"\";Server SPN=\"\";Authentication=\"\"",
            "h\\express/",
        ),
        ("Data Source=h\\express,5;User ID=u;MultipleActiveResultSets=True;User Instance=False", "h:5/"),
        ("sqlserver://u:p%40@H:5/D", "h:5/d"),
        ("mssql://u:p@h%5CExpress/d?encrypt=false", "h\\express/d"),
        ("sqlserver://[::1]:5/d?access_token=t", "::1:5/d"),
    ] {
        assert_eq!(address(value).identity(), format!("sqlserver://{identity}"), "{value}");
    }
    assert_eq!(address("sqlserver://h/d?access_token=s3cret").secrets(), ["s3cret"]);
}

#[test]
fn a_login_that_cannot_work_says_what_to_do_before_any_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("Data Source=127.0.0.1,{}", listener.local_addr().unwrap().port());
    for (login, cause) in [
        ("Integrated Security=SSPI", "Windows authentication"),
        ("User ID=corp\\ann;Password=s3cret", "Windows authentication"),
        ("Authentication=ActiveDirectoryPassword;User ID=u;Password=s3cret", "Entra sign-in"),
        ("", "no login"),
    ] {
        let error = refusal(&format!("{server};{login}"));
        assert_has(&error.message, cause);
        assert_has(&error.help.unwrap(), "--connection");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn a_silent_server_is_given_up_in_time_or_when_cancelled() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("sqlserver://u:s3cret@{}/d", listener.local_addr().unwrap());
    assert_has(&refusal(&format!("{url}?connect_timeout=1")).message, "did not answer in time");
    let (cancel, began) = (Cancel::default(), Instant::now());
    let error = interrupted(|| cancel.cancel(), || address(&url).connect(&cancel).err().unwrap());
    assert_eq!(error.kind, DbErrorKind::Cancelled);
    assert!(began.elapsed() < Duration::from_secs(10));
}

#[test]
fn each_providers_string_logs_in() {
    on_sql_server("", |oracle, _| {
        let ((host, port), [user, password], name) = (SqlServer::address(), SqlServer::login(), oracle.name());
        let ole_db = format!("Data Source={host},{port};Initial Catalog={name};User ID={user};Password='{password}'");
        let odbc = format!("Server=tcp:{host},{port};Database={name};UID={user};PWD={{{password}}}");
        for value in [
            format!("{ole_db};Provider=SQLNCLI11.1;Auto Translate=False;Application Name=SSIS-{}", "x".repeat(200)),
            format!("{ole_db};Provider=MSOLEDBSQL19.1;Trust Server Certificate=True"),
            format!("{ole_db};Encrypt=True;TrustServerCertificate=True;Current Language=us_english"),
            format!("Driver={{ODBC Driver 17 for SQL Server}};{odbc}"),
        ] {
            assert_eq!(query(&mut *try_connect(&value).unwrap(), "SELECT DB_NAME()", &[]), [name.as_str()]);
        }
        let unknown =
            refusal(&format!("Driver={{ODBC Driver 18 for SQL Server}};{odbc};HostNameInCertificate=other.test"));
        assert_has(&unknown.message, "certificate");
        assert_has(&unknown.help.unwrap(), "trust_server_certificate");
        assert_has(&refusal(&format!("{ole_db};Password=s3cret")).message, &user);
        assert_has(&refusal(&format!("{ole_db};Initial Catalog=piton_none")).message, "piton_none");
    });
}
