use std::net::TcpListener;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use piton_connectors::mail::{Message, Server};
use piton_model::MailPriority;
use piton_system::Cancel;
use piton_testkit::smtp::{ReceivedMail, ReservedPort, SmtpListener, SmtpOptions, SmtpSecurity};

fn message() -> Message {
    Message {
        id: "run-1.step-2".into(),
        from: "etl@example.com".into(),
        to: vec!["ops@example.com".into()],
        subject: "Loaded 3 rows".into(),
        body: "one\n.\ntwo".into(),
        ..Message::default()
    }
}

/// Gives an error's message and help.
fn send(connection: &str, message: &Message) -> Result<(), String> {
    let sent = Server::parse(connection, &[]).unwrap().send(message, &Cancel::default());
    sent.map_err(|problem| format!("{problem}; {}", problem.help.as_deref().unwrap_or_default()))
}

fn receive(message: &Message) -> ReceivedMail {
    let listener = SmtpListener::start();
    send(&listener.url(), message).unwrap();
    let [mail] = listener.messages().try_into().unwrap();
    mail
}

fn with_login(security: SmtpSecurity) -> SmtpOptions {
    SmtpOptions { security, login: Some(("me".into(), "hunter2".into())), ..SmtpOptions::default() }
}

#[track_caller]
fn assert_fails(sent: Result<(), String>, parts: &[&str]) {
    let message = sent.unwrap_err();
    assert!(parts.iter().all(|part| message.contains(part)) && !message.contains("hunter"), "{message}");
}

#[test]
fn a_plain_mail() {
    let mail = receive(&message());
    assert_eq!((&mail.from[..], &mail.recipients[..]), ("etl@example.com", &["ops@example.com".to_owned()][..]));
    assert_eq!(mail.header("Message-ID").unwrap(), "<run-1.step-2@example.com>");
    assert_eq!(mail.header("Subject").unwrap(), "Loaded 3 rows");
    assert_eq!(mail.header("X-Priority"), None);
    assert_eq!(mail.body().trim_end(), "one\r\n.\r\ntwo");
}

#[test]
fn recipients_and_priority() {
    let mail = receive(&Message {
        id: "<given@host>".into(),
        to: vec!["Doe, Jo <jo@example.com>, b@example.com;\n\"a;b, \\\"c\\\"\" <c@example.com>;".into()],
        cc: vec!["d@example.com".into(), " ".into()],
        bcc: vec!["hidden@example.com".into()],
        priority: MailPriority::High,
        ..message()
    });
    assert_eq!(mail.recipients, ["jo", "b", "c", "d", "hidden"].map(|name| format!("{name}@example.com")));
    let encoded = |name: &str| format!("=?utf-8?b?{}?=", BASE64_STANDARD.encode(name));
    let (first, last) = (encoded("Doe, Jo"), encoded("a;b, \"c\""));
    assert_eq!(mail.header("To").unwrap(), format!("{first} <jo@example.com>, b@example.com, {last} <c@example.com>"));
    assert_eq!(mail.header("Cc").unwrap(), "d@example.com");
    assert!(!mail.data.contains("hidden"));
    assert_eq!(mail.header("Message-ID").unwrap(), "<given@host>");
    assert_eq!(mail.header("X-Priority").unwrap(), "1");
}

#[test]
fn text_stays_text() {
    let mail = receive(&Message {
        from: "Jo\r\nX-Name: 1 <etl@example.com>".into(),
        subject: "Failed\r\nBcc: other@example.com\n\nbody".into(),
        ..message()
    });
    assert_eq!(mail.header("Subject").unwrap(), "Failed Bcc: other@example.com body");
    assert_eq!((mail.header("Bcc"), mail.header("X-Name"), mail.recipients.len()), (None, None, 1));

    let mail = receive(&Message {
        to: vec!["Zoë <z@example.com>".into()],
        subject: "Größe".into(),
        body: "Größe".into(),
        ..message()
    });
    assert!(mail.data.is_ascii());
    assert_eq!(mail.header("Subject").unwrap(), format!("=?utf-8?b?{}?=", BASE64_STANDARD.encode("Größe")));
    assert!(mail.body().contains(&BASE64_STANDARD.encode("Größe")), "{}", mail.data);
}

#[test]
fn a_bad_message_is_not_sent() {
    let listener = SmtpListener::start();
    let to = |to: &str| Message { to: vec![to.into()], ..message() };
    for (message, cause) in [
        (to("ops@example.com\r\nBcc: other@example.com"), "is not a mail address"),
        (to("a@example.com Bo <b@example.com>"), "is not a mail address"),
        (to("ops; b@example.com"), "\"ops\" in `to`"),
        (to(";"), "no recipient"),
        (Message { from: String::new(), ..message() }, "`from`"),
        (Message { id: "a\r\nb".into(), ..message() }, "Message-ID"),
        (Message { attachments: vec!["no/such.csv".into()], ..message() }, "cannot attach no/such.csv"),
    ] {
        assert_fails(send(&listener.url(), &message), &[cause]);
    }
    assert!(listener.messages().is_empty());
}

#[test]
fn attachments_arrive_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let files = [("rejects.csv", b"a,b\n1,2\r\n".to_vec()), ("all bytes.bin", (0..=255).collect())];
    files.iter().for_each(|(name, content)| std::fs::write(folder.path().join(name), content).unwrap());
    let attachments = files.iter().map(|(name, _)| folder.path().join(name)).collect();
    let body = receive(&Message { attachments, ..message() }).body().replace("\r\n", "");
    for (name, content) in files {
        assert!(body.contains(&format!("filename=\"{name}\"")) && body.contains(&BASE64_STANDARD.encode(content)));
    }
}

#[test]
fn logs_in_over_each_kind_of_connection() {
    for security in [SmtpSecurity::Plain, SmtpSecurity::StartTls, SmtpSecurity::ImplicitTls] {
        for only_auth_login in [false, true] {
            let listener = SmtpListener::with(SmtpOptions { only_auth_login, ..with_login(security) });
            let wrong = listener.url().replace("hunter2", "hunter3");
            assert_fails(send(&wrong, &message()), &["logging in as me", "535", &listener.port().to_string()]);
            send(&listener.url(), &message()).unwrap();
            let [mail] = listener.messages().try_into().unwrap();
            assert_eq!((mail.user.as_deref(), mail.encrypted), (Some("me"), security != SmtpSecurity::Plain));
        }
    }
}

#[test]
fn an_untrusted_certificate_is_refused() {
    let other = SmtpListener::start();
    for security in [SmtpSecurity::StartTls, SmtpSecurity::ImplicitTls] {
        let listener = SmtpListener::with(with_login(security));
        let url = listener.url().split('?').next().unwrap().to_owned();
        assert_fails(send(&url, &message()), &["certificate", "?ca=FILE"]);
        assert_fails(send(&format!("{url}?ca={}", other.ca_file().display()), &message()), &["certificate"]);
        assert_fails(send(&format!("{url}?ca=missing.pem"), &message()), &["missing.pem"]);
        assert!(listener.messages().is_empty());
    }
}

#[test]
fn encryption_can_be_required_or_turned_off() {
    let plain = SmtpListener::start();
    let ssis = |ssl| format!("SmtpServer=127.0.0.1:{};UseWindowsAuthentication=False;EnableSsl={ssl};", plain.port());
    assert_fails(send(&format!("{}?tls=required", plain.url()), &message()), &["STARTTLS"]);
    assert_fails(send(&ssis("True"), &message()), &["STARTTLS"]);
    send(&ssis("False"), &message()).unwrap();
    assert_eq!(plain.messages().len(), 1);

    let offering = SmtpListener::with(SmtpOptions { security: SmtpSecurity::StartTls, ..SmtpOptions::default() });
    send(&format!("smtp://127.0.0.1:{}?tls=none", offering.port()), &message()).unwrap();
    assert!(!offering.messages()[0].encrypted);
}

#[test]
fn one_unknown_recipient_stops_the_mail_for_all() {
    let unknown_recipients = vec!["gone@example.com".into()];
    let listener = SmtpListener::with(SmtpOptions { unknown_recipients, ..SmtpOptions::default() });
    let message = Message { cc: vec!["gone@example.com".into()], ..message() };
    assert_fails(send(&listener.url(), &message), &["550 gone@example.com"]);
    assert!(listener.messages().is_empty());
}

#[test]
fn a_server_that_is_down_is_named() {
    let port = ReservedPort::new();
    let url = port.url();
    assert_fails(send(&url, &message()), &[&format!("127.0.0.1:{}", port.port()), "refused"]);
    let listener = port.listen();
    send(&url, &message()).unwrap();
    assert_eq!(listener.messages().len(), 1);
}

#[test]
fn a_silent_server_times_out_or_is_cancelled() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    std::thread::scope(|scope| {
        let cancel = Cancel::default();
        let server = Server::parse(&format!("smtp://{address}"), &[]).unwrap();
        let sending = scope.spawn({
            let cancel = cancel.clone();
            move || server.send(&message(), &cancel)
        });
        let _connection = silent.accept().unwrap();
        let start = Instant::now();
        cancel.cancel();
        assert!(sending.join().unwrap().unwrap_err().message.contains("cancelled"));
        assert!(start.elapsed() < Duration::from_secs(10));
    });
    for scheme in ["smtp", "smtps"] {
        assert_fails(send(&format!("{scheme}://{address}?timeout=1"), &message()), &["no answer within 1 second"]);
    }
}
