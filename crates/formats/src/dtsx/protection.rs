//! Protection levels: opens what a password protects, and explains what stays locked.

use std::sync::Arc;

use base64::Engine;
use cbc::cipher::block_padding::NoPadding;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use piton_model::{Diagnostic, Password, SourceFile};
use sha1::{Digest, Sha1};

use super::document::Document;
use super::xml::Element;
use crate::problems::Loaded;

const BLOCK: usize = 8;
/// How everything that Windows encrypts for a user begins, in base64. A project marks such a value in no other way.
const USER_KEY_START: &str = "AQAAANCMnd8BFdERjHoAwE/Cl+s";

/// Why a secret cannot be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lock {
    UserKey,
    Password,
    OtherCipher,
}

impl Lock {
    /// The lock on this element or on a part of it.
    pub fn within(element: Element) -> Option<Lock> {
        element.descendants().find_map(Lock::on)
    }

    fn on(element: Element) -> Option<Lock> {
        if element.is("EncryptedData") || element.has_attribute("Salt") {
            let cipher = element.child("EncryptionMethod").unwrap_or(element).text("Algorithm");
            let is_known = cipher.is_none_or(|cipher| cipher.ends_with("#tripledes-cbc"));
            return Some(if is_known { Lock::Password } else { Lock::OtherCipher });
        }
        let text = element.content().value;
        let is_marked = element.has_attribute("Encrypted") && element.read("Encrypted", true).unwrap_or(true);
        (is_marked && !text.trim().is_empty() || text.trim_start().starts_with(USER_KEY_START)).then_some(Lock::UserKey)
    }

    /// Follows "is".
    pub fn cause(self) -> &'static str {
        match self {
            Lock::UserKey => "encrypted with its author's Windows user key, which only that user can read",
            Lock::Password => "encrypted with a password, and --decrypt or PITON_DECRYPT did not give the right one",
            Lock::OtherCipher => "encrypted with AES, whose key piton cannot derive",
        }
    }
}

/// Refuses a file or manifest that is still encrypted whole.
pub fn require_open(root: Element, what: &str) -> Result<(), Diagnostic> {
    let Some(lock) = Lock::on(root) else { return Ok(()) };
    let problem = root.problem(format!("this {what} is {}", lock.cause()));
    Err(match lock {
        Lock::Password => problem,
        _ => problem.help("save it with the ProtectionLevel DontSaveSensitive, and give its secrets to the run"),
    })
}

/// The file with the plain XML in place of each element that the password opens.
pub fn decrypt(file: Arc<SourceFile>, password: Option<&Password>) -> Loaded<Arc<SourceFile>> {
    let Some(password) = password.filter(|_| file.text.contains("Salt")) else { return Ok(file) };
    let (key, document) = (derive_key(password), Document::parse(&file)?);
    let (mut text, mut done) = (String::new(), 0);
    for element in document.root().descendants().filter(|&element| Lock::on(element) == Some(Lock::Password)) {
        let range = element.range();
        let Some(plain) = (range.start >= done).then(|| open(element, &key)).flatten() else { continue };
        // Later lines keep their numbers.
        let lines = file.text[range.clone()].matches('\n').count().saturating_sub(plain.matches('\n').count());
        text.extend([&file.text[done..range.start], &plain, &"\n".repeat(lines)]);
        done = range.end;
    }
    text.push_str(&file.text[done..]);
    Ok(Arc::new(SourceFile { path: file.path.clone(), text }))
}

/// Windows's `CryptDeriveKey` for Triple DES from SHA-1, in which the salt has no part.
fn derive_key(password: &Password) -> Vec<u8> {
    let hash = Sha1::digest(password.expose());
    let stretched = |filler: u8| {
        let mut block = [filler; 64];
        block.iter_mut().zip(&hash).for_each(|(byte, hashed)| *byte ^= hashed);
        Sha1::digest(block)
    };
    stretched(0x36).into_iter().chain(stretched(0x5C)).take(24).collect()
}

/// None if the key is wrong or the ciphertext is damaged.
fn open(element: Element, key: &[u8]) -> Option<String> {
    let bytes =
        |text: &str| base64::engine::general_purpose::STANDARD.decode(text.split_whitespace().collect::<String>()).ok();
    // A package puts the initialisation vector before the ciphertext; a project has it only as an attribute.
    let mut data = match element.child("CipherData") {
        Some(data) => bytes(&data.child("CipherValue")?.content().value)?,
        None => [bytes(&element.text("IV")?)?, bytes(&element.content().value)?].concat(),
    };
    let (vector, ciphertext) = data.split_at_mut_checked(BLOCK)?;
    let cipher = cbc::Decryptor::<des::TdesEde3>::new_from_slices(key, vector).ok()?;
    let padded = cipher.decrypt_padded::<NoPadding>(ciphertext).ok()?;
    // Only the last byte of the padding means anything: the rest is random in a package.
    let padding = Some(usize::from(*padded.last()?)).filter(|length| (1..=BLOCK).contains(length))?;
    let plain = std::str::from_utf8(&padded[..padded.len() - padding]).ok()?.trim_start_matches('\u{FEFF}');
    (plain.starts_with('<') && plain.trim_end().ends_with('>')).then(|| plain.to_owned())
}
