//! Which carrier a number belongs to: by its prefix, unless it is listed as ported.

use super::Conditions;
use crate::number::Region;
use crate::{Name, Number};
use std::collections::BTreeMap;

/// Mainland prefixes. A reseller's numbers belong to the network that carries them.
const BUILT_IN: [(&str, &str); 4] = [
    (
        "china-mobile",
        "1340 1341 1342 1343 1344 1345 1346 1347 1348 135 136 137 138 139 147 148 1440 1441 150 151 152 157 158 159 172 178 \
         182 183 184 187 188 195 197 198 165 1703 1705 1706",
    ),
    ("china-unicom", "130 131 132 145 146 155 156 166 175 176 185 186 196 167 1704 1707 1708 1709 171"),
    (
        "china-telecom",
        "133 149 1410 153 173 177 180 181 189 190 191 193 199 1349 17400 17401 17402 17403 17404 17405 162 1700 1701 1702",
    ),
    ("china-broadnet", "192 1610"),
];
/// As lists from carriers and suppliers name them, in the order of `BUILT_IN`.
const CHINESE_NAMES: [&str; 4] = ["移动", "联通", "电信", "广电"];
const MOST_CARRIERS: usize = 256;
/// A title and a header, with room to spare.
const MOST_HEADINGS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Segments {
    carriers: Vec<Name>,
    /// The first digits of the E.164 form, and a place in `carriers`.
    prefixes: BTreeMap<u64, u8>,
    /// Sorted. Each is a number times 256 plus its carrier's place, so that millions fit in memory.
    ported: Vec<u64>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ListError {
    pub line: usize,
    pub problem: String,
}

/// Such as `#N/A`, which is no comment.
fn is_spreadsheet_error(cell: &str) -> bool {
    ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#DIV/0!"].contains(&cell)
}

fn carrier_name(written: &str) -> Name {
    let chinese = CHINESE_NAMES.iter().position(|name| written.trim_start_matches("中国") == *name);
    chinese.map_or_else(|| written.to_ascii_lowercase().replace([' ', '_'], "-").into(), |at| BUILT_IN[at].0.into())
}

impl Segments {
    pub fn built_in() -> Self {
        let mut segments = Self::default();
        for (place, (carrier, prefixes)) in (0..).zip(BUILT_IN) {
            segments.carriers.push(carrier.into());
            let international = |prefix| format!("86{prefix}").parse::<u64>().ok();
            segments.prefixes.extend(prefixes.split(' ').filter_map(international).map(|prefix| (prefix, place)));
        }
        segments
    }

    pub fn carriers(&self) -> &[Name] {
        &self.carriers
    }

    pub fn carrier(&self, number: Number) -> Option<&Name> {
        let digits = number.digits();
        let ported = self.ported.binary_search_by_key(&digits, |entry| entry >> 8).ok().map(|at| self.ported[at] as u8);
        let prefixes = std::iter::successors(Some(digits), |&prefix| (prefix >= 10).then_some(prefix / 10));
        let place = ported.or_else(|| prefixes.into_iter().find_map(|prefix| self.prefixes.get(&prefix).copied()))?;
        self.carriers.get(usize::from(place))
    }

    /// Replaces the prefixes with a list's. One without `+` is a mainland prefix.
    pub fn read_prefixes(&mut self, list: &str) -> Result<(), ListError> {
        // A spreadsheet drops the plus, and no mainland mobile prefix starts with anything but 1.
        let prefix = |cell: &str| Conditions::prefix(cell, "CN".parse().ok().filter(|_| cell.starts_with(['1', '１'])));
        let entries = self.read(list, |cell| prefix(cell).ok_or("expected a prefix such as 138 or +44770".into()))?;
        self.prefixes = entries.into_iter().map(|entry| (entry >> 8, entry as u8)).collect();
        Ok(())
    }

    pub fn read_ported(&mut self, list: &str, region: Option<Region>) -> Result<(), ListError> {
        self.ported =
            self.read(list, |cell| Number::parse(cell, region).map(Number::digits).map_err(|error| error.to_string()))?;
        Ok(())
    }

    /// Reads rows of digits and a carrier. Further cells, blank rows, comments and the headings
    /// above the first row are passed over. Returns them sorted, in the form of `ported`.
    fn read(&mut self, list: &str, digits: impl Fn(&str) -> Result<u64, String>) -> Result<Vec<u64>, ListError> {
        let (mut entries, mut last_line) = (Vec::new(), 0);
        let rows = list.lines().flat_map(|line| line.split('\r'));
        for (line, row) in (1..).zip(rows) {
            let fail = |problem: String| ListError { line, problem };
            let cells = row.split([',', ';', '\t', '|', '，', '；']);
            let mut cells =
                cells.map(|cell| cell.trim().trim_matches(['"', '\'', '=']).trim()).filter(|cell| !cell.is_empty());
            let Some(first) = cells.next().filter(|first| !first.starts_with('#') || is_spreadsheet_error(first))
            else {
                continue;
            };
            let looks_numeric =
                first.chars().all(|c| !c.is_alphabetic() || c == 'E') && first.contains(char::is_numeric);
            // A row that names a carrier is no heading, however damaged its digits are.
            let names_carrier = || cells.clone().next().is_some_and(|cell| self.carriers.contains(&carrier_name(cell)));
            if entries.is_empty() && line <= MOST_HEADINGS && !looks_numeric && !names_carrier() {
                last_line = line;
                continue;
            }
            let carrier = cells.next().ok_or_else(|| fail("expected two cells, as in 138,china-mobile".into()))?;
            let first = first.strip_suffix(".0").unwrap_or(first);
            entries.push((digits(first).map_err(fail)? << 8 | u64::from(self.place(carrier).map_err(fail)?), line));
        }
        // A header alone is a list of nothing, but an empty file is what a failed export leaves.
        if entries.is_empty() && last_line != 1 {
            return Err(ListError {
                line: last_line.max(1),
                problem: "no row starts with digits, as in 138,china-mobile".into(),
            });
        }
        entries.sort_unstable();
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 != pair[1].0 && pair[0].0 >> 8 == pair[1].0 >> 8) {
            let (earlier, line) = (pair[0].1.min(pair[1].1), pair[0].1.max(pair[1].1));
            return Err(ListError { line, problem: format!("line {earlier} gives the same digits another carrier") });
        }
        Ok(entries.into_iter().map(|(entry, _)| entry).collect())
    }

    fn place(&mut self, written: &str) -> Result<u8, String> {
        let name = carrier_name(written);
        if let Some(place) = self.carriers.iter().position(|known| *known == name) {
            return Ok(place as u8);
        }
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        if !is_plain || name.len() > 32 {
            return Err("expected a carrier such as china-mobile or 移动, in a file saved as UTF-8".into());
        }
        if self.carriers.len() == MOST_CARRIERS {
            return Err(format!("there may be {MOST_CARRIERS} carriers"));
        }
        self.carriers.push(name);
        Ok((self.carriers.len() - 1) as u8)
    }

    /// Differs if any number's carrier does.
    pub fn digest(&self) -> i64 {
        let prefixes = self.prefixes.iter().map(|(prefix, &place)| prefix << 8 | u64::from(place));
        let entry = |entry: u64| {
            crate::hash::stable_hash(&[&(entry >> 8).to_le_bytes(), self.carriers[entry as u8 as usize].as_bytes()])
        };
        prefixes.chain(self.ported.iter().copied()).map(entry).fold(0, i64::wrapping_add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn carrier(segments: &Segments, digits: u64) -> &str {
        segments.carrier(Number::from_digits(digits)).map_or("", |name| name)
    }

    #[test]
    fn the_longest_prefix_wins_and_a_ported_number_wins_over_it() {
        let mut segments = Segments::built_in();
        segments.read_ported("138 0000 0002,联通", "CN".parse().ok()).unwrap();
        for (digits, expected) in [
            (8_613_480_000_000, "china-mobile"),
            (8_613_490_000_000, "china-telecom"),
            (8_617_040_000_000, "china-unicom"),
            (8_617_050_000_000, "china-mobile"),
            (8_619_200_000_000, "china-broadnet"),
            (8_613_800_000_001, "china-mobile"),
            (8_613_800_000_002, "china-unicom"),
            (8_617_490_000_000, ""),
            (13_800_000_001, ""),
        ] {
            assert_eq!(carrier(&segments, digits), expected, "{digits}");
        }
    }

    #[test]
    fn a_list_as_people_save_it_reads_like_a_clean_one() {
        let read = |list| {
            let mut segments = Segments::built_in();
            segments.read_prefixes(list).map(|()| segments)
        };
        let clean = read("138,china-unicom\n+4477,o2").unwrap();
        assert_eq!(
            [8_613_800_000_001, 447_700_000_000, 8_613_900_000_001].map(|digits| carrier(&clean, digits)),
            ["china-unicom", "o2", ""]
        );
        for list in [
            "号段表 2027\r\n\r\n号段;运营商;省\r\n\"138\";\"中国联通\";北京\r\n;;\r\n4477;O2\r\n",
            "# ours\r１３８\tChina Unicom\r00 4477\to2\r138.0\tchina_unicom",
        ] {
            assert_eq!(read(list).unwrap().digest(), clean.digest(), "{list}");
        }
        for (list, line) in [
            ("138,a\n138,b", 2),
            ("138,a\nx,a", 2),
            ("138", 1),
            ("1.38E+10,a", 1),
            ("138,\u{fffd}", 1),
            ("a,138\nb,139", 2),
            ("prefix,carrier\n#N/A,联通\n139,a", 2),
            ("", 1),
        ] {
            assert_eq!(read(list).unwrap_err().line, line, "{list}");
        }
    }
}
