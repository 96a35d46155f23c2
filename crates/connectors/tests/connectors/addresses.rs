//! Connection values: URLs, and SSIS's connection strings.

use std::path::Path;

use piton_connectors::database::Address;
use piton_connectors::redact;

use crate::support::*;

#[test]
fn spellings_of_one_database_have_one_identity() {
    let cases = [
        ("sqlite:w.db", "sqlite:/base/w.db"),
        (" SQLite:///data/w.db\n", "sqlite:/data/w.db"),
        ("Data Source=w.db;Version=3;", "sqlite:/base/w.db"),
        ("Driver={SQLite3 ODBC Driver};Database=my data", "sqlite:/base/my data"),
        ("postgres://u:p@DB.example:5432/sales", "postgres://db.example:5432/sales"),
        ("postgresql://u@[::1]:6000/my%20db?sslmode=require", "postgres://localhost:6000/my db"),
        ("Host=db.example;Port=6000;Database=sales;Username=u", "postgres://db.example:6000/sales"),
        ("Host=db.example:6000;Database=sales;Username=u", "postgres://db.example:6000/sales"),
        (
            "Provider=PGNP.1;Data Source=h;Port=1;Initial Catalog=d;User ID=u;Persist Security Info=True;",
            "postgres://h:1/d",
        ),
        ("Provider=PostgreSQL OLE DB Provider;Data Source=h;Port=1;Location=d;User ID=u", "postgres://h:1/d"),
        (
            "Provider=MSDASQL.1;Extended Properties=\"Driver={PostgreSQL ANSI};Server=h;Port=1;Database=d\"",
            "postgres://h:1/d",
        ),
        ("Host=h;Port=1;Database=d;Search Path=stage", "postgres://h:1/d?options=-c search_path=stage"),
    ];
    for (value, identity) in cases {
        assert_eq!(address(value).identity(), identity, "{value}");
    }
}

#[test]
fn properties_replace_parts_of_the_value() {
    let properties = [("ServerName", "new"), ("InitialCatalog", "other"), ("Password", "s3cret")];
    let properties = properties.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let changed = Address::parse("postgres://u:old@h:1/d", &properties, Path::new("/")).unwrap();
    assert_eq!(changed.identity(), "postgres://new:1/other");
    assert!(changed.secrets().contains(&"s3cret".to_owned()));
    assert!(!format!("{changed:?}").contains("s3cret"));
}

#[test]
fn addresses_are_equal_only_with_the_same_login() {
    assert_eq!(address("postgres://u:p@h:1/d"), address("postgresql://u:p@h:1/d"));
    assert_ne!(address("postgres://u:p@h:1/d"), address("postgres://v:p@h:1/d"));
}

#[test]
fn what_cannot_be_used_is_refused_by_name_and_without_its_password() {
    let cases = [
        (
            "Data Source=.;Initial Catalog=Sales;Provider=SQLNCLI11.1;Password=s3cret;AttachDbFilename=a.mdf",
            "after its password",
        ),
        ("Server=h;Failover Partner=g;User Id=u;Password=s3cret", "failoverpartner"),
        ("Server=h;Column Encryption Setting=Enabled;Password=s3cret", "columnencryptionsetting"),
        ("Server=h;Encrypt=s3cret", "`encrypt`"),
        ("Server=(localdb)\\MSSQLLocalDB;Password=s3cret", "piton uses TCP"),
        ("Server=h Password=s3cret", "server name"),
        ("sqlserver://u:s3cret/d", "port"),
        ("sqlserver:/u:s3cret@h/d", "`//`"),
        ("sqlserver://h:1;user=u;password=s3cret", "`;`"),
        ("sqlserver://u:s3cret@h/d?encript=true", "`encript`"),
        ("Provider=OraOLEDB.Oracle.1;Data Source=o;Password=s3cret", "OraOLEDB"),
        ("odbc:Server=h;pwd=s3cret", if cfg!(feature = "odbc") { "neither a data source" } else { "--features odbc" }),
        ("odbc://u:s3cret@h/d", "ODBC"),
        ("Provider=ASEOLEDB;Data Source=h:5000;Password=s3cret", "NAME=odbc:"),
        ("mysql://u:s3cret@h/d", "does not name a database"),
        ("postgres:/u:s3cret@h/d", "does not name a database"),
        ("u:s3cret@h/d", "does not name a database"),
        ("host=h dbname=d password=s3cret", "postgres://"),
        ("postgres://u:s3cret/d", "port"),
        ("postgres://u:s3cret@a,b/d", "several hosts"),
        ("postgres://u:s3cret@h/d?sslmod=require", "`sslmod`"),
        ("postgres://u@h/d?password=a&s3cret=b", "after its password"),
        ("postgres://u:s3cret@h/d?sslmode=yes", "unknown sslmode"),
        ("postgres://u:s3cret@h/d?channel_binding=require", "channel binding"),
        ("postgres://u:s3cret@h/d?sslcert=client.pem", "sslkey"),
        ("Host=h;Password=s3cret;Channel Binding=Require", "channel binding"),
        ("Host=h;ConnSettings=SET search_path TO x;Password=s3cret", "connsettings"),
        ("Host=h;Password=a;s3cret=b", "after its password"),
        ("Data Source=w.db;Read Only=True", "readonly"),
        ("Data Source=w.db;Password=s3cret", "password"),
        ("sqlite::memory:", "in memory"),
        ("sqlite:", "names no file"),
        ("sqlite:w.db?mode=ro", "no options"),
        ("Data Source=C:\\data\\w.db", "Windows path"),
    ];
    let mut wrong = Vec::new();
    for (value, cause) in cases {
        let outcome = Address::parse(value, &[], Path::new("/"));
        let all = format!("{outcome:?}");
        if outcome.is_ok() || !all.contains(cause) || all.contains("s3cret") {
            wrong.push(format!("{value}: {all}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn redacting_hides_each_password_and_nothing_else() {
    for (value, redacted) in [
        ("postgres://u:s3cret@h:1/d", "postgres://u:***@h:1/d"),
        ("postgres://u:s3@c/r#e?t@h/d", "postgres://u:***@h/d"),
        ("postgres://u@h/d?password=s3cret&sslmode=require", "postgres://u@h/d?password=***&sslmode=require"),
        ("postgres://u@h:1/d", "postgres://u@h:1/d"),
        ("Server=h;PWD={s3;cr}}et};UID=u", "Server=h;PWD=***;UID=u"),
        ("Password = 's3;cret' ;User ID=u", "Password = ***;User ID=u"),
        ("Provider=P;Extended Properties=\"DSN=d;PWD=s3cret\"", "Provider=P;Extended Properties=***"),
        ("postgres:/u:s3cret@h/d", "postgres:/u:***@h/d"),
        ("sqlite:w.db", "sqlite:w.db"),
    ] {
        assert_eq!(redact(value), redacted);
    }
}
