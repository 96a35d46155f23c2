//! Tells a component's class in the packages that give it as a GUID.

use crate::dtsx::xml::Element;
use crate::id;
use crate::problems::Loaded;

/// Each class with its GUIDs in SQL Server 2005 and 2008.
const BEFORE_2012: &[(&str, &str)] = &[
    ("FlatFileSource", "90C7770B-DE7C-435E-880E-E718C92C0573 5ACD952A-F16A-41D8-A681-713640837664"),
    ("OLEDBSource", "2C0A8BE5-1EDC-4353-A0EF-B778599C65A0 BCEFE59B-6819-47F7-A125-63753B33ABB7"),
    ("ExcelSource", "B551FCA8-23BD-4719-896F-D8F352A5283C A4B1E1C8-17F3-46C8-AAD0-34F0C6FE42DE"),
    ("RawSource", "E2568105-9550-4F71-A638-B7FE42E66930 51DC0B24-7421-45C3-B4AB-9481A683D91D"),
    ("DerivedColumn", "9CF90BF0-5BCC-4C63-B91D-1F322DC12C26 2932025B-AB99-40F6-B5B8-783A73F80E24"),
    ("DataConvert", "C3BF62C8-7C5C-4F85-83C3-E0B6F6BE267C BD06A22E-BC69-4AF7-A69B-C44C2EF684BB"),
    ("ConditionalSplit", "3AE878C6-0D6C-4F48-8128-40E00E9C1B7D"),
    ("Lookup", "0FB4AABB-C027-4440-809A-1198049BF117 27648839-180F-45E6-838D-AFF53DF682D2"),
    ("FuzzyLookup", "9F4EB4D4-AD71-496D-B70B-31ECE1139884 5056651F-F227-4978-94DF-53CDF9E8CCB6"),
    ("RowCount", "150E6007-7C6A-4CC3-8FF3-FC73783A972E"),
    ("Multicast", "1ACA4459-ACE0-496F-814A-8611F9C27E23"),
    ("UnionAll", "4D9F9B7C-84D9-4335-ADB0-2542A7E35422"),
    ("Sort", "07127A7C-164B-422A-AD1F-24BE39B4DB38"),
    ("MergeJoin", "A18A4D58-7C7A-4448-8B98-AE2CEFE81B4C"),
    ("OLEDBCommand", "C60ACAD1-9BE8-46B3-87DA-70E59EADEA46 8E61C8F6-C91D-43B6-97EB-3423C06571CC"),
    ("FlatFileDestination", "A1DF9F6D-8EE4-4EF0-BB2E-D526130D7A7B D658C424-8CF0-441C-B3C4-955E183B7FBA"),
    ("OLEDBDestination", "E2568105-9550-4F71-A638-B7FE42E66922 5A0B62E8-D91D-49F5-94A5-7BE58DE508F0"),
    ("ExcelDestination", "4963CAED-CB38-4146-96F0-5910342FF3B9 C9269E28-EBDE-4DED-91EB-0BF42842F9F4"),
    ("SQLServerDestination", "5244B484-7C76-4026-9A01-00928EA81550 E4B61516-847B-4BDF-9CC6-1968A2D43E73"),
    ("RawDestination", "E2568105-9550-4F71-A638-B7FE42E66933 485E7329-8754-42B4-AA5B-29C5DA09CAD5"),
    ("RecordsetDestination", "167AF7E9-BA81-425F-B73D-E30C2DCC0F09"),
];

/// `known` has the designer's name and the classes of each component that piton knows.
pub fn class_of<'k>(component: Element, known: impl Iterator<Item = (&'k str, &'k str)> + Clone) -> Loaded<String> {
    let class = component.filled("UserComponentTypeName").map_or_else(|| component.require("componentClassID"), Ok)?;
    let Some(guid) = id::guid(&class.value) else { return Ok(class.value.into_owned()) };
    let bare = guid.trim_matches(['{', '}']);
    let listed = BEFORE_2012.iter().copied().find(|(_, guids)| guids.contains(bare));
    if listed.is_none() && known.clone().any(|(_, classes)| classes.contains(bare)) {
        return Ok(guid);
    }
    // Microsoft's own components begin their contact line with their name, unless it was translated.
    let contact = component.text("contactInfo").unwrap_or_default();
    let name = contact.split_once(';').filter(|(_, maker)| maker.trim_start().starts_with("Microsoft Corporation"));
    let named = || known.clone().find(|(usual, _)| name.is_some_and(|(name, _)| usual.eq_ignore_ascii_case(name)));
    let word = listed.map(|(word, _)| word).or_else(|| named()?.1.split(' ').next());
    Ok(word.map_or(guid.clone(), str::to_owned))
}
