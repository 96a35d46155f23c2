//! The ciphertexts were made with OpenSSL, under the password `sésame`.

use super::*;

const PARAMETER: &str =
    "cGl0b24taXb368o6GPZBDacktFzlTE13ZDyM/EyZQpSInLij5ge2fg/MGXHDtJbwI2DQLcUNbHHz8+WOe8D6PPptjNNfZldD";
const PROJECT_PARAMETER: &str =
    "+dnwxcWmM0hcoLTqydH+o49LzKKyvasxr03cTuVgYRCqlQ3InZCeH4H5ZuwoYBfic5gJQKflVZHnjQuCHfJwRQ==";
const LOGIN: &str = "fOc/H5jsUO7+osp/BHgtUGSv3vpFWI6bPRb/POZQW+0OZCpZyj8eo0sEOSt1aj+a81DY52+ory96zj9bGWbYEg==";
const WHOLE: &str = "cGl0b24taXYEVEPBcYe87qYjkZTw9F0ARgYBzMDYL5a8OCptpiO9V48zhabmyQ0yZJGFwcBn6yZS7plOr/9K6sTDSsY73Yq8F8VoNJgSb2pjWe5O1t40q1qscFCkMIB+9doH99IF0ODP9Nv/cglD3uj1SnsNmavre9MuGUnWh1fbZBW7udLs7ldShipDADAk";
const USER_KEY: &str = "AQAAANCMnd8BFdERjHoAwE/Cl+sBAAAA";
/// How a project marks what a password protects.
const MARKS: &str = r#"Sensitive="1" Salt="AAAAAAAAAA==" IV="cGl0b24taXY=""#;

fn encrypted(cipher: &str, text: &str) -> String {
    format!(
        r#"<EncryptedData Salt="AAAAAAAAAA==" IV="cGl0b24taXY=" xmlns="http://www.w3.org/2001/04/xmlenc#">
           <EncryptionMethod Algorithm="http://www.w3.org/2001/04/xmlenc#{cipher}-cbc"/>
           <CipherData><CipherValue>{text}</CipherValue></CipherData></EncryptedData>"#
    )
}

fn write_project_parameter(project: &Project, marks: &str, value: &str) {
    let properties =
        format!(r#"<Property Name="Sensitive">1</Property><Property Name="Value" {marks}>{value}</Property>"#);
    project
        .write("Project.params", format!(r#"<Parameters><Parameter Name="b">{properties}</Parameter></Parameters>"#));
}

#[test]
fn the_password_opens_parameters_and_neither_is_kept() {
    let mut project = project();
    let steps = [note("A", "$Package::a"), note("B", "$Project::b"), gate()];
    let text = package("p").listed(parameter("a", 8, "HERE").set("Sensitive", "True")).in_order(steps).to_string();
    project.write("p.dtsx", text.replace("HERE", &encrypted("tripledes", PARAMETER)));
    write_project_parameter(&project, MARKS, PROJECT_PARAMETER);
    for option in ["", "--decrypt wrong"] {
        let refused = project.piton(&format!("run p.dtsx {option}")).exits(5).ran(&[]);
        refused.says("`a` has no value: the saved one is encrypted with a password").says("`b` has no value");
    }
    project.piton("check p.dtsx").succeeds().prints("`a` has no value");
    let failed = project.piton("run p.dtsx --decrypt sésame").fails().ran(&["A", "B"]);
    assert_kept_nowhere(&project, failed, &["sésame", "hunter2", "swordfish"]);
    project.write("open", "");
    project.set_env("PITON_DECRYPT", "sésame");
    project.piton("resume p.dtsx").succeeds().ran(&["Gate"]);
    project.piton_plain("run --help").never_shows("sésame");
    assert_eq!(seen(&project), ["hunter2", "swordfish"]);
}

#[test]
fn a_package_that_is_encrypted_whole_opens_also_with_the_password_that_its_parent_has() {
    let project = project();
    project.write("child.dtsx", encrypted("tripledes", WHOLE));
    project.piton("run child.dtsx --decrypt wrong").exits(5).says("did not give the right one");
    project.piton("run child.dtsx --decrypt sésame").succeeds().ran(&["Inner"]);
    let caller = call("child.dtsx").data(|data| data.child(xml("PackagePassword").set("Sensitive", 1).text("sésame")));
    project.write("p.dtsx", package("p").with([caller]));
    assert!(project.piton("run p.dtsx").succeeds().named("succeeded").contains(&"Inner".to_owned()));
    project.write("child.dtsx", encrypted("aes256", WHOLE));
    project.piton("run child.dtsx --decrypt sésame").exits(5).says("AES");
}

#[test]
fn a_connections_password_is_decrypted_or_else_asked_for_by_name() {
    let project = project();
    let server = piton_testkit::Postgres::database();
    let write = |secret: &str| {
        let login =
            connection("pg", "OLEDB", "Host=127.0.0.1;Port=1;Database=d;Username=u").data(|data| data.text("HERE"));
        let query = sql("Query", "select 1").data(|data| data.set("Connection", "pg"));
        project.write("p.dtsx", package("p").listed(login).with([query]).to_string().replace("HERE", secret));
    };
    write(&format!(r#"<Password Name="Password" {MARKS}>{LOGIN}</Password>"#));
    project.piton("run p.dtsx").exits(5).says("connection `pg`: its password is encrypted with a password");
    let options =
        piton_model::LoadOptions { password: Some(piton_model::Password::new("sésame")), ..Default::default() };
    let opened = piton_formats::load(&project.path("p.dtsx"), &options, &[]).unwrap();
    assert_eq!(opened.connections[1].properties[0].1.fixed().unwrap(), "letmein");

    write(&encrypted("aes256", LOGIN));
    project.piton("run p.dtsx --decrypt sésame").exits(5).says("connection `pg`: its password is encrypted with AES");
    write(&format!(r#"<Password Name="Password" Sensitive="1" Encrypted="1">{USER_KEY}</Password>"#));
    project.piton("run p.dtsx").exits(5).says("Windows user key").says("PITON_CONNECTION_PG");
    project.piton("check p.dtsx").succeeds().prints("Windows user key");
    project.piton(&format!("run p.dtsx --connection pg={}", server.url())).succeeds();
}

#[test]
fn a_project_parameter_under_a_user_key_is_not_taken_for_its_value() {
    let project = project();
    project.write("p.dtsx", package("p").with([note("B", "$Project::b")]));
    write_project_parameter(&project, r#"Sensitive="1""#, USER_KEY);
    project.piton("run p.dtsx").exits(5).says("Windows user key").says("--set b=VALUE");
    project.piton("run p.dtsx --set b=given").succeeds();
    assert_eq!(seen(&project), ["given"]);
}
