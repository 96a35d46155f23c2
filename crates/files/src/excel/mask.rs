//! Number formats that fill a whole number with zeros, such as those of postal codes and telephone numbers.

use crate::cells::Cell;

/// A format of which at least one section pads.
pub struct Mask(Vec<Section>);

#[derive(Default)]
struct Section {
    /// Such as `<=99999`.
    condition: Option<String>,
    signs: Vec<Sign>,
    /// It shows more than a whole number's digits, such as a fraction or a date.
    is_other: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Zero,
    Digit,
    Literal(char),
}

impl Mask {
    pub fn parse(format: &str) -> Option<Mask> {
        let (mut sections, mut section, mut rest) = (Vec::new(), Section::default(), format.chars());
        while let Some(sign) = rest.next() {
            match sign {
                ';' => sections.push(std::mem::take(&mut section)),
                '0' => section.signs.push(Sign::Zero),
                '#' => section.signs.push(Sign::Digit),
                '\\' => section.signs.extend(rest.next().map(Sign::Literal)),
                '"' => section.signs.extend(rest.by_ref().take_while(|&sign| sign != '"').map(Sign::Literal)),
                '-' | ' ' | '(' | ')' | '+' => section.signs.push(Sign::Literal(sign)),
                // These two only align.
                '_' | '*' => _ = rest.next(),
                '[' => {
                    let inside: String = rest.by_ref().take_while(|&sign| sign != ']').collect();
                    section.condition = inside.starts_with(['<', '>', '=']).then_some(inside).or(section.condition);
                }
                _ => section.is_other = true,
            }
        }
        sections.push(section);
        sections.iter().any(Section::pads).then_some(Mask(sections))
    }

    pub fn apply(&self, cell: Cell) -> Cell {
        match cell {
            Cell::Number(number) if number >= 0.0 && number.fract() == 0.0 => {
                let section = self.0.iter().find(|section| section.takes(number)).filter(|section| section.pads());
                section.map_or(cell, |section| Cell::Padded(number, section.show(number).into()))
            }
            other => other,
        }
    }
}

impl Section {
    fn pads(&self) -> bool {
        let from_zero = match self.signs.first() {
            Some(Sign::Literal('0')) => Some(0),
            _ => self.signs.iter().position(|&sign| sign == Sign::Zero),
        };
        !self.is_other && from_zero.is_some_and(|zero| self.signs[zero + 1..].iter().any(Sign::is_place))
    }

    fn takes(&self, number: f64) -> bool {
        let Some(condition) = &self.condition else { return true };
        let bound = condition.trim_start_matches(['<', '>', '=']);
        let order = bound.trim().parse().ok().and_then(|bound| number.partial_cmp(&bound));
        order.is_some_and(|order| condition.contains(['<', '=', '>'][(order as i8 + 1) as usize]))
    }

    fn show(&self, number: f64) -> String {
        let (mut digits, mut backwards) = (number.abs().to_string(), Vec::new());
        let first = self.signs.iter().position(Sign::is_place);
        for (at, sign) in self.signs.iter().enumerate().rev() {
            backwards.extend(match sign {
                Sign::Zero => digits.pop().or(Some('0')),
                Sign::Digit => digits.pop(),
                Sign::Literal(literal) => Some(*literal),
            });
            if Some(at) == first {
                backwards.extend(digits.drain(..).rev());
            }
        }
        backwards.into_iter().rev().collect()
    }
}

impl Sign {
    fn is_place(&self) -> bool {
        matches!(self, Sign::Zero | Sign::Digit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_that_pads_is_followed_and_any_other_is_not() {
        let zip = r"[<=99999]00000;00000\-0000";
        for (format, number, expected) in [
            ("00000", 501.0, "00501"),
            ("000", 12345.0, "12345"),
            ("00000;@", 501.0, "00501"),
            ("[Red]00000_)", 501.0, "00501"),
            (r"000\.000\-00", 1234.0, "000.012-34"),
            (r###"0#" "##" "##" "##" "##"###, 612_345_678.0, "06 12 34 56 78"),
            (r"\0##########", 7_123_456_789.0, "07123456789"),
            (r#""INV-"0000"#, 7.0, "INV-0007"),
            (r#""INV-"00"#, 123.0, "INV-123"),
            (zip, 501.0, "00501"),
            (zip, 5_011_234.0, "00501-1234"),
            ("00000", 1.5, "1.5"),
            ("00000", -5.0, "-5"),
            ("0.00", 5.0, "5"),
            ("#,##0", 5000.0, "5000"),
            ("00%", 5.0, "5"),
            ("00E+00", 5.0, "5"),
            (r#"0" of 100""#, 5.0, "5"),
        ] {
            let cell = Mask::parse(format).map_or(Cell::Number(number), |mask| mask.apply(Cell::Number(number)));
            assert_eq!(cell.shown(), expected, "{format}");
        }
    }
}
