//! Character Map.

use std::collections::HashMap;
use std::sync::LazyLock;

use piton_expr::{Column, ColumnBuilder, Computed, DataType, FaultKind, Locale, RowFault, cast};
use piton_model::CharacterMapping::{self, *};
use piton_model::{Diagnostic, Dispositions, MappedColumn, Output};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{compose, decompose_canonical};

use super::Transform;
use crate::pass::{BadRow, Flags, Outlet, codes};
use crate::plan::{Planner, Schema, Slot};
use crate::rows::Rows;

pub struct CharacterMap(Vec<Mapped>);

struct Mapped {
    from: usize,
    slot: Slot,
    faults: Dispositions,
    mappings: Vec<CharacterMapping>,
    /// `i` and `ı` are different letters.
    is_turkic: bool,
}

impl CharacterMap {
    pub fn plan(
        planner: &mut Planner,
        name: &str,
        columns: &[MappedColumn],
        schema: &mut Schema,
    ) -> Result<Self, Diagnostic> {
        let incoming = schema.clone();
        let mut mapped = Vec::new();
        for MappedColumn { from, column, mappings } in columns {
            let from = incoming.find(from)?;
            let data_type = column.data_type.unwrap_or(from.data_type);
            let refuse = |why: String| Err(Diagnostic::new(format!("column `{}`: {why}", column.name)));
            if let Some(other) = [from.data_type, data_type].into_iter().find(|found| !found.is_text()) {
                return refuse(format!("only text can be mapped, not {other}"));
            }
            let opposites = [[Lowercase, Uppercase], [Hiragana, Katakana], [HalfWidth, FullWidth]];
            if let Some([a, b]) = opposites.iter().find(|pair| pair.iter().all(|one| mappings.contains(one))) {
                return refuse(format!("{a:?} and {b:?} undo each other"));
            }
            let slot = planner.slots.add_from(name, column, data_type, &[from]);
            schema.put(slot.clone());
            let mut mappings = mappings.clone();
            mappings.sort();
            mappings.dedup();
            let is_turkic = mappings.contains(&LinguisticCasing) && is_turkic(planner.locale);
            mapped.push(Mapped { from: from.index, slot, faults: column.faults, mappings, is_turkic });
        }
        Ok(Self(mapped))
    }
}

/// The low ten bits of a locale's ID are its language: Turkish or Azerbaijani.
fn is_turkic(locale: Locale) -> bool {
    matches!(locale.0 & 0x3ff, 0x1f | 0x2c)
}

impl Transform for CharacterMap {
    fn reads(&self) -> Vec<usize> {
        self.0.iter().map(|mapped| mapped.from).collect()
    }

    fn apply(&self, mut rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let mut flags = Flags::default();
        for mapped in &self.0 {
            let Computed { column, faults } = mapped.column(rows.column(mapped.from));
            let fitted = cast(&column, mapped.slot.data_type, outlet.locale());
            flags.add(faults.into_iter().chain(fitted.faults), Some(&mapped.slot), mapped.faults, codes::GENERAL);
            rows.columns[mapped.slot.index] = Some(fitted.column);
        }
        let keep = outlet.dispose(&rows, flags)?;
        outlet.send(Output::Main, &rows, keep.as_ref())
    }
}

impl Mapped {
    fn column(&self, from: &Column) -> Computed {
        let (mut column, mut faults) = (ColumnBuilder::new(DataType::STRING, from.len()), Vec::new());
        let (mut text, mut next) = (String::new(), String::new());
        for (row, given) in from.texts().iter().enumerate() {
            let Some(given) = given else {
                column.push_null();
                continue;
            };
            given.clone_into(&mut text);
            let mapped = self.mappings.iter().try_for_each(|&mapping| {
                next.clear();
                self.map(mapping, &text, &mut next).map(|()| std::mem::swap(&mut text, &mut next))
            });
            if mapped.is_some() {
                column.push_text(&text);
            } else {
                column.push_null();
                let message = "with its bytes reversed it is not Unicode text".to_owned();
                faults.push(RowFault { row, kind: FaultKind::Error, message });
            }
        }
        Computed { column: column.finish(), faults }
    }

    fn map(&self, mapping: CharacterMapping, text: &str, out: &mut String) -> Option<()> {
        let letters = text.chars();
        match mapping {
            LinguisticCasing => out.push_str(text),
            Lowercase => out.extend(letters.map(|letter| match letter {
                'I' if self.is_turkic => 'ı',
                'İ' if self.is_turkic => 'i',
                _ => single(letter.to_lowercase()).unwrap_or(letter),
            })),
            Uppercase => out.extend(letters.map(|letter| match letter {
                'i' if self.is_turkic => 'İ',
                _ => single(letter.to_uppercase()).unwrap_or(letter),
            })),
            Hiragana => out.extend(letters.map(|letter| match letter {
                'ァ'..='ヶ' | 'ヽ' | 'ヾ' => char::from_u32(u32::from(letter) - KANA_DISTANCE).unwrap_or(letter),
                _ => letter,
            })),
            Katakana => out.extend(letters.map(|letter| match letter {
                'ぁ'..='ゖ' | 'ゝ' | 'ゞ' => char::from_u32(u32::from(letter) + KANA_DISTANCE).unwrap_or(letter),
                _ => letter,
            })),
            FullWidth => letters.for_each(|letter| widen(letter, out)),
            HalfWidth => letters.for_each(|letter| narrow(letter, out)),
            ByteReversal => {
                for letter in char::decode_utf16(text.encode_utf16().map(u16::swap_bytes)) {
                    out.push(letter.ok()?);
                }
            }
        }
        Some(())
    }
}

const KANA_DISTANCE: u32 = 0x60;

fn single(mut letters: impl Iterator<Item = char>) -> Option<char> {
    letters.next().filter(|_| letters.next().is_none())
}

/// Each narrow character with its wide form.
fn width_pairs() -> impl Iterator<Item = (char, char)> {
    let plain = |form: char| single(std::iter::once(form).nfkc());
    let wide_forms = ('！'..='｠').chain('￠'..='￦').chain(['\u{3000}']);
    let narrow_forms = ('｡'..='ﾝ').chain('￨'..='￮');
    // Normalisation takes Hangul letters of both widths to one conjoining form.
    let hangul = ('\u{FFA0}'..='\u{FFDC}').filter_map(move |narrow| {
        Some((narrow, ('\u{3131}'..='\u{3164}').find(|&wide| plain(wide) == plain(narrow))?))
    });
    (wide_forms.filter_map(move |wide| Some((plain(wide)?, wide))))
        .chain(narrow_forms.filter_map(move |narrow| Some((narrow, plain(narrow)?))))
        .chain(hangul)
        .chain([('ﾞ', '゛'), ('ﾟ', '゜'), ('¯', '￣')])
}

/// Each narrow voicing mark, with the one that combines with a wide letter.
const VOICING: [(char, char); 2] = [('ﾞ', '\u{3099}'), ('ﾟ', '\u{309A}')];

fn widen(letter: char, out: &mut String) {
    static WIDE: LazyLock<HashMap<char, char>> = LazyLock::new(|| width_pairs().collect());
    let mark = VOICING.iter().find(|(narrow, _)| *narrow == letter);
    match mark.and_then(|&(_, mark)| compose(out.chars().next_back()?, mark)) {
        Some(voiced) => {
            out.pop();
            out.push(voiced);
        }
        None => out.push(*WIDE.get(&letter).unwrap_or(&letter)),
    }
}

fn narrow(letter: char, out: &mut String) {
    static NARROW: LazyLock<HashMap<char, String>> = LazyLock::new(|| {
        let mut table: HashMap<_, _> = width_pairs().map(|(narrow, wide)| (wide, narrow.to_string())).collect();
        for voiced in 'ァ'..='ヺ' {
            let mut parts = Vec::new();
            decompose_canonical(voiced, |part| parts.push(part));
            let mark = VOICING.iter().find(|(_, mark)| parts.last() == Some(mark));
            if let Some((base, (mark, _))) = table.get(&parts[0]).zip(mark) {
                table.insert(voiced, format!("{base}{mark}"));
            }
        }
        table
    });
    match NARROW.get(&letter) {
        Some(narrow) => out.push_str(narrow),
        None => out.push(letter),
    }
}
