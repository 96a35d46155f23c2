//! How the common Windows locales spell numbers and dates.

use serde::{Deserialize, Serialize};

/// A Windows locale ID, which governs how numbers and dates are spelled in text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locale(pub u32);

pub(crate) struct Conventions {
    pub decimal: char,
    /// A space stands for the no-break spaces too.
    pub group: char,
    /// The short date and the long time, as `chrono` patterns.
    pub date: &'static str,
    pub time: &'static str,
}

impl Conventions {
    /// `None` where the year comes first.
    pub fn day_first(&self) -> Option<bool> {
        (!self.date.starts_with("%Y")).then(|| self.date.find('d') < self.date.find('m'))
    }
}

impl Locale {
    pub const EN_US: Locale = Locale(1033);

    pub fn is_known(self) -> bool {
        self.conventions().is_some()
    }

    pub(crate) fn conventions(self) -> Option<Conventions> {
        const H12: &str = "%-I:%M:%S %p";
        const H24: &str = "%H:%M:%S";
        const H24_SHORT: &str = "%-H:%M:%S";
        // The bits above the low 16 choose a sort order.
        let (decimal, group, date, time) = match self.0 & 0xFFFF {
            1033 => ('.', ',', "%-m/%-d/%Y", H12),                    // United States
            0 | 127 => ('.', ',', "%m/%d/%Y", H24),                   // neutral, invariant
            2057 | 6153 => ('.', ',', "%d/%m/%Y", H24),               // United Kingdom, Ireland
            3081 | 5129 => ('.', ',', "%-d/%m/%Y", H12),              // Australia, New Zealand
            16393 | 1081 => ('.', ',', "%d-%m-%Y", H24),              // India
            2058 | 1037 => ('.', ',', "%d/%m/%Y", H24),               // Mexico, Israel
            4105 => ('.', ',', "%Y-%m-%d", H12),                      // Canada (English)
            1041 => ('.', ',', "%Y/%m/%d", H24_SHORT),                // Japan
            2052 => ('.', ',', "%Y/%-m/%-d", H24_SHORT),              // China
            2055 => ('.', '\'', "%d.%m.%Y", H24),                     // Switzerland (German)
            1031 | 3079 | 1055 | 1048 => (',', '.', "%d.%m.%Y", H24), // Germany, Austria, Turkey, Romania
            1046 | 1040 => (',', '.', "%d/%m/%Y", H24),               // Brazil, Italy
            3082 | 1034 => (',', '.', "%d/%m/%Y", H24_SHORT),         // Spain
            1043 => (',', '.', "%-d-%-m-%Y", H24),                    // Netherlands
            1030 => (',', '.', "%d-%m-%Y", H24),                      // Denmark
            1036 | 2070 => (',', ' ', "%d/%m/%Y", H24),               // France, Portugal
            1049 | 1058 | 1029 => (',', ' ', "%d.%m.%Y", H24_SHORT),  // Russia, Ukraine, Czechia
            1045 | 1044 => (',', ' ', "%d.%m.%Y", H24),               // Poland, Norway
            1060 => (',', '.', "%-d. %m. %Y", H24),                   // Slovenia
            2060 | 2067 => (',', '.', "%-d/%m/%Y", H24),              // Belgium
            1053 | 3084 => (',', ' ', "%Y-%m-%d", H24),               // Sweden, Canada (French)
            _ => return None,
        };
        Some(Conventions { decimal, group, date, time })
    }
}
