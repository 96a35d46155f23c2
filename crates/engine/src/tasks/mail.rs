//! Send Mail.

use piton_connectors::mail::Message;
use piton_model::{Diagnostic, MailTask, Setting};

use super::{Work, read_text};
use crate::control::Stop;

pub fn run(task: &MailTask, work: &Work) -> Result<(), Stop> {
    let view = &work.view;
    let texts = |settings: &[Setting<String>]| {
        settings.iter().map(|setting| view.setting(setting)).collect::<Result<Vec<_>, Diagnostic>>()
    };
    let server = view.mail_server(&task.connection)?;
    let attachments = texts(&task.attachments)?;
    let attachments =
        attachments.iter().flat_map(|list| list.split('|')).map(str::trim).filter(|path| !path.is_empty());
    let mut message = Message {
        id: String::new(),
        from: view.setting(&task.from)?,
        to: texts(&task.to)?,
        cc: texts(&task.cc)?,
        bcc: texts(&task.bcc)?,
        subject: view.setting(&task.subject)?,
        body: read_text(&task.body, view)?,
        priority: view.setting(&task.priority)?,
        attachments: attachments.map(|path| view.path(path)).collect::<Result<_, _>>()?,
    };
    // A second sending has the first one's ID, by which mail programs drop it.
    let ticket = work.begin("mail", false)?.started.ticket;
    message.id = format!("<{}.{ticket}@piton.invalid>", work.attempt.facts.id);
    server.send(&message, &work.cancel)?;
    work.touch(|footprint| footprint.acts = true);
    Ok(())
}
