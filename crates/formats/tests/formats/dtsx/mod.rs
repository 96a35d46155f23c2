//! Most packages here leave out the `DTS:` prefix and whatever else is optional. `saved.dtsx` has it all.

mod control;
mod declarations;
mod errors;
pub mod flow;
mod tasks;

use piton_formats::{Secrets, convert};
use piton_model::Package;

use crate::support::{load_text, unsupported};

pub const SAVED: &str = include_str!("saved.dtsx");

pub fn connection(name: &str, class: &str, attributes: &str, inside: &str) -> String {
    format!(
        r#"<ConnectionManager ObjectName="{name}" CreationName="{class}">
             <ObjectData><ConnectionManager {attributes}>{inside}</ConnectionManager></ObjectData>
           </ConnectionManager>"#
    )
}

/// A package with the connections `db`, `net`, `file` and `mail`.
pub fn package(attributes: &str, inside: &str) -> String {
    let connections = [
        connection("db", "OLEDB", r#"ConnectionString="sqlite:a.db""#, ""),
        connection("net", "ADO.NET:System.Data.SqlClient.SqlConnection, System.Data", "", ""),
        connection("file", "FILE", r#"ConnectionString="a.txt""#, ""),
        connection("mail", "SMTP", r#"ConnectionString="SmtpServer=localhost;""#, ""),
    ];
    format!("<Executable {attributes}>{}{inside}</Executable>", connections.concat())
}

pub fn executable(name: &str, class: &str, attributes: &str, inside: &str) -> String {
    format!(r#"<Executable ObjectName="{name}" ExecutableType="{class}" {attributes}>{inside}</Executable>"#)
}

pub fn task(class: &str, data: &str) -> String {
    executable("Task", class, "", &format!("<ObjectData>{data}</ObjectData>"))
}

pub fn sql(name: &str, inside: &str) -> String {
    let data = r#"<ObjectData><SqlTaskData Connection="db" SqlStatementSource="select 1"/></ObjectData>"#;
    executable(name, "Microsoft.ExecuteSQLTask", "", &format!("{inside}{data}"))
}

pub fn load(inside: &str) -> Package {
    load_text("p.dtsx", &package("", inside)).unwrap()
}

/// Loads a package that has nothing unsupported, and checks that it has a YAML form or is refused for a known cause.
#[track_caller]
pub fn supported(inside: &str) -> Package {
    let package = load(inside);
    assert_eq!(unsupported(&package), [""; 0]);
    let secrets = Secrets { redact: str::to_owned, is_secret_name: |_| false };
    if let Err(problems) = convert(package.clone(), secrets) {
        let causes = ["operation is computed", "sends no row there", "to: no incoming column has the lineage ID"];
        assert!(causes.iter().any(|cause| problems[0].message.contains(cause)), "it does not convert: {problems:?}");
    }
    package
}

#[track_caller]
pub fn assert_refused(inside: &str, feature: &str) {
    assert_eq!(unsupported(&load(inside)), [feature]);
}
