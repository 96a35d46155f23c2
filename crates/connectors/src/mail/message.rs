//! A mail, and its form on the wire.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use lettre::address::Envelope;
use lettre::message::header::{self, ContentTransferEncoding, ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Body, Mailbox, Mailboxes, MultiPart, SinglePart};
use piton_model::{Diagnostic, MailPriority};

/// Of all of a mail's attachments, which are held in memory. Few servers take a quarter of this.
const ATTACHMENT_LIMIT_BYTES: u64 = 150 << 20;

#[derive(Clone, Debug, Default)]
pub struct Message {
    /// The Message-ID, with or without `<>`. One with no `@` gets the sender's domain, and an empty one is made up.
    pub id: String,
    pub from: String,
    /// Each entry may list several addresses, split by `;` or `,`.
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub bcc: Vec<String>,
    pub subject: String,
    /// Plain text.
    pub body: String,
    pub priority: MailPriority,
    pub attachments: Vec<PathBuf>,
}

impl Message {
    pub(super) fn build(&self) -> Result<lettre::Message, Diagnostic> {
        let [from] = <[Mailbox; 1]>::try_from(mailboxes("from", std::slice::from_ref(&self.from))?)
            .map_err(|found| Diagnostic::new(format!("a mail needs one `from` address, and has {}", found.len())))?;
        let (to, cc, bcc) = (mailboxes("to", &self.to)?, mailboxes("cc", &self.cc)?, mailboxes("bcc", &self.bcc)?);
        let recipients = to.iter().chain(&cc).chain(&bcc).map(|mailbox| mailbox.email.clone()).collect();
        let envelope = Envelope::new(Some(from.email.clone()), recipients)
            .map_err(|_| Diagnostic::new("the mail has no recipient").help("give `to`, `cc` or `bcc` an address"))?;

        let mut builder = lettre::Message::builder()
            .message_id(self.message_id(from.email.domain())?)
            .from(from)
            .envelope(envelope)
            .subject(on_one_line(&self.subject));
        if !to.is_empty() {
            builder = builder.header(header::To::from(Mailboxes::from_iter(to)));
        }
        if !cc.is_empty() {
            builder = builder.header(header::Cc::from(Mailboxes::from_iter(cc)));
        }
        let priority_headers: &[_] = match self.priority {
            MailPriority::High => &[("X-Priority", "1"), ("Priority", "urgent"), ("Importance", "high")],
            MailPriority::Normal => &[],
            MailPriority::Low => &[("X-Priority", "5"), ("Priority", "non-urgent"), ("Importance", "low")],
        };
        for &(name, value) in priority_headers {
            builder = builder.raw_header(HeaderValue::new(HeaderName::new_from_ascii_str(name), value.to_owned()));
        }

        let text = SinglePart::plain(self.body.clone());
        let built = if self.attachments.is_empty() {
            builder.singlepart(text)
        } else {
            let mut room = ATTACHMENT_LIMIT_BYTES;
            let mut parts = MultiPart::mixed().singlepart(text);
            for path in &self.attachments {
                parts = parts.singlepart(attachment(path, &mut room)?);
            }
            builder.multipart(parts)
        };
        built.map_err(|error| Diagnostic::new(format!("the mail is not valid: {error}")))
    }

    fn message_id(&self, domain: &str) -> Result<Option<String>, Diagnostic> {
        match self.id.trim_matches(['<', '>']) {
            "" => Ok(None),
            id if !id.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Diagnostic::new(format!("{id:?} cannot be a Message-ID")))
            }
            id if id.contains('@') => Ok(Some(format!("<{id}>"))),
            id => Ok(Some(format!("<{id}@{}>", if domain.is_ascii() { domain } else { "localhost" }))),
        }
    }
}

fn on_one_line(text: &str) -> String {
    text.split(['\r', '\n']).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

fn mailboxes(setting: &str, lists: &[String]) -> Result<Vec<Mailbox>, Diagnostic> {
    let entries = lists.iter().flat_map(|list| split_list(list)).map(str::trim).filter(|entry| !entry.is_empty());
    let parse = |entry: &str| {
        mailbox(entry).ok_or_else(|| {
            Diagnostic::new(format!("{entry:?} in `{setting}` is not a mail address"))
                .help("write name@example.com or Name <name@example.com>, with ; between addresses")
        })
    };
    entries.map(parse).collect()
}

/// Splits outside quotes, at each `;` and at each `,` that follows an address, so `Doe, Jo <jo@x.org>` stays whole.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let (mut in_quotes, mut is_escaped, mut has_address) = (false, false, false);
    list.split(move |character| {
        let splits = !in_quotes && (character == ';' || character == ',' && has_address);
        has_address = !splits && (has_address || character == '@' && !in_quotes);
        in_quotes ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        splits
    })
}

fn mailbox(entry: &str) -> Option<Mailbox> {
    let Some((name, address)) = entry.strip_suffix('>').and_then(|entry| entry.rsplit_once('<')) else {
        return Some(Mailbox::new(None, entry.parse().ok()?));
    };
    let name = match name.trim().strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        Some(quoted) => quoted.replace("\\\"", "\"").replace("\\\\", "\\"),
        // A missing separator must not turn a recipient into part of the next one's name.
        None if name.contains('@') && name.trim() != address.trim() => return None,
        None => name.trim().to_owned(),
    };
    Some(Mailbox::new(Some(on_one_line(&name)).filter(|name| !name.is_empty()), address.trim().parse().ok()?))
}

fn attachment(path: &Path, room: &mut u64) -> Result<SinglePart, Diagnostic> {
    let refuse = |cause: &dyn std::fmt::Display| Diagnostic::new(format!("cannot attach {}: {cause}", path.display()));
    let mut content = Vec::new();
    File::open(path).and_then(|file| file.take(*room + 1).read_to_end(&mut content)).map_err(|error| refuse(&error))?;
    *room = room.checked_sub(content.len() as u64).ok_or_else(|| {
        refuse(&format_args!("a mail's attachments are limited to {} MiB in all", ATTACHMENT_LIMIT_BYTES >> 20))
    })?;
    // Base64, so that no server on the way changes the line ends.
    let body = Body::new_with_encoding(content, ContentTransferEncoding::Base64)
        .map_err(|_| refuse(&"it cannot be encoded"))?;
    let content_type = ContentType::parse("application/octet-stream").map_err(|error| refuse(&error))?;
    let name = on_one_line(&path.file_name().unwrap_or_default().to_string_lossy());
    Ok(Attachment::new(name).body(body, content_type))
}
