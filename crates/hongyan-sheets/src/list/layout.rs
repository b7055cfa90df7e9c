//! Finds, in the first rows of a sheet, its header, its numbers and where its data starts.

use super::Wanted;
use super::number::{is_attempt, is_meant, is_near_miss};
use crate::sheet::Row;
use crate::{Error, fold, names};

/// Headers that mean the number, folded.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "phone", "phoneno", "phonenumber", "mobile", "mobileno", "mobilenumber", "mobilephone", "cell", "cellphone",
    "tel", "telephone", "msisdn", "number", "to", "手机", "手机号", "手机号码", "号码", "电话", "电话号码",
    "联系电话", "移动电话", "接收号码", "手機", "手機號", "手機號碼", "號碼", "電話",
];
/// A header with one of these in it may mean the number too.
const HINTS: &[&str] = &["phone", "mobile", "msisdn", "手机", "号码", "电话", "联系方式", "手機", "號碼", "電話"];

pub(super) struct Layout {
    pub column: usize,
    pub variables: Vec<usize>,
    pub header: Option<Row>,
    /// The first row of data, as an index into the head.
    pub start: usize,
    /// Of the header, or else of most rows.
    pub width: usize,
    /// The column was asked for or has a known header, and was not just told from its cells.
    pub is_named: bool,
}

impl Layout {
    pub(super) fn find(sheet: &str, rows: &[Row], wanted: &Wanted) -> Result<Self, Error> {
        let head = Head { sheet, rows, wanted };
        let named = head.named_header();
        let column = head.column(named)?;
        let (header, start) = named.map_or_else(|| head.unnamed_header(column), |at| (Some(at), at + 1));
        let header = header.map(|at| &rows[at]);
        let variables = wanted.variables.iter().map(|name| head.variable(header, name)).collect::<Result<_, _>>()?;
        Ok(Self {
            column,
            variables,
            header: header.cloned(),
            start,
            width: header.map_or(0, Row::width).max(usual_width(&rows[start..])),
            is_named: named.is_some() || wanted.column.is_some(),
        })
    }

    /// As happens where files were joined, or pages printed.
    pub(super) fn repeats_header(&self, row: &Row) -> bool {
        self.header.as_ref().is_some_and(|header| header.cells().eq(row.cells()))
    }
}

fn usual_width(rows: &[Row]) -> usize {
    let mut widths: Vec<_> = rows.iter().map(Row::width).collect();
    widths.sort_unstable();
    widths.get(widths.len() / 2).copied().unwrap_or(0)
}

fn is_name(header: &str) -> bool {
    NAMES.contains(&&*names::stem(header))
}

fn is_hint(header: &str) -> bool {
    let folded = fold(header);
    is_name(header) || HINTS.iter().any(|hint| folded.contains(hint))
}

struct Head<'a> {
    sheet: &'a str,
    rows: &'a [Row],
    wanted: &'a Wanted<'a>,
}

impl Head<'_> {
    fn holds_number(&self, cell: &str) -> bool {
        is_meant(cell, self.wanted.region)
    }

    fn asked(&self) -> Option<&str> {
        self.wanted.column.map(str::trim).filter(|name| !name.is_empty())
    }

    /// The row that names the number's column.
    fn named_header(&self) -> Option<usize> {
        let has_number = |row: &Row| row.cells().any(|cell| self.holds_number(cell));
        // A title may give one number, of whom to ask. With a second, the data has begun.
        let end = (0..self.rows.len()).filter(|&at| has_number(&self.rows[at])).nth(1).unwrap_or(self.rows.len());
        let names_it = |row: &Row| {
            let is_asked = self.asked().is_some_and(|name| !names::headed(row, name).is_empty());
            (is_asked || row.cells().any(is_name)) && !has_number(row)
        };
        let first = (0..end).find(|&at| names_it(&self.rows[at]))?;
        // A title may itself be such a word. The header is then the fullest of the rows before the data.
        let before_data = (first..end).take_while(|&at| !has_number(&self.rows[at]));
        let fullness = |&at: &usize| (self.rows[at].cells().filter(|it| !it.is_empty()).count(), std::cmp::Reverse(at));
        let at = before_data.filter(|&at| names_it(&self.rows[at])).max_by_key(fullness)?;
        // In `1380000,mobile` the word is a value, beside a bad number.
        let heads_numbers = |column| self.rows[at..].iter().any(|row| self.holds_number(row.cell(column)));
        let is_data = self.rows[at].cells().enumerate().any(|(column, cell)| is_attempt(cell) && heads_numbers(column));
        (!is_data).then_some(at)
    }

    fn column(&self, named: Option<usize>) -> Result<usize, Error> {
        let header = named.map(|at| &self.rows[at]);
        let data = &self.rows[named.map_or(0, |at| at + 1)..];
        let found = match self.asked() {
            Some(name) => self.asked_columns(header, name),
            None => self.likely_columns(header, data),
        };
        let header = header.or_else(|| Some(&self.rows[self.unnamed_header(self.any_column(&found)?).0?]));
        match (&found[..], self.asked()) {
            ([column], _) => Ok(*column),
            ([], None) => Err(Error::NoNumbers),
            ([], Some(name)) => Err(Error::NoColumn {
                field: "column",
                sheet: self.sheet.into(),
                name: name.into(),
                found: names::list(header),
            }),
            ([first, second, ..], _) => Err(Error::Ambiguous {
                field: "column",
                what: "number",
                sheet: self.sheet.into(),
                first: names::describe(header, *first),
                second: names::describe(header, *second),
            }),
        }
    }

    /// One to find the header by, for a message.
    fn any_column(&self, found: &[usize]) -> Option<usize> {
        found.first().copied().or_else(|| self.likely_columns(None, self.rows).first().copied())
    }

    fn asked_columns(&self, header: Option<&Row>, name: &str) -> Vec<usize> {
        let headed = header.map(|header| names::headed(header, name)).filter(|found| !found.is_empty());
        headed.unwrap_or_else(|| Vec::from_iter(names::position(&fold(name).to_uppercase(), self.rows)))
    }

    fn likely_columns(&self, header: Option<&Row>, data: &[Row]) -> Vec<usize> {
        let numbers = tally(data, |cell| self.holds_number(cell));
        let headed = |test: fn(&str) -> bool| {
            header.into_iter().flat_map(Row::cells).enumerate().filter(move |(_, it)| test(it)).map(|(at, _)| at)
        };
        let hinted: Vec<_> = headed(is_hint).filter(|&at| numbers.get(at).is_some_and(|&count| count > 0)).collect();
        // Ids and amounts can pass for numbers, so a header outweighs the cells of other columns.
        if !hinted.is_empty() {
            return hinted;
        }
        // `number` over 1, 2, 3 only counts the rows. `phone` over bad numbers leaves a doubt.
        let mut found = fullest(&numbers);
        let is_plain = |&at: &usize| header.is_some_and(|row| matches!(&*fold(row.cell(at)), "number" | "to"));
        let named: Vec<_> = headed(is_name).filter(|at| found.is_empty() || !is_plain(at)).collect();
        found.extend(named);
        found.sort_unstable();
        if found.is_empty() { fullest(&tally(data, is_near_miss)) } else { found }
    }

    /// The header, if there is one, and the first row of data, where no row names the number's column.
    fn unnamed_header(&self, column: usize) -> (Option<usize>, usize) {
        let is_data = |row: &Row| self.holds_number(row.cell(column)) || is_attempt(row.cell(column));
        let first = self.rows.iter().position(is_data).unwrap_or(self.rows.len());
        let (above, width) = (&self.rows[..first], usual_width(&self.rows[first..]));
        let names_variable = |row: &Row| self.wanted.variables.iter().any(|name| !names::headed(row, name).is_empty());
        // A title is narrower than the table. Below the header, a row without a number is a bad row.
        let is_wide = |row: &Row| row.width() >= width && row.width() > 1;
        let is_full = |row: &Row| is_wide(row) && !row.cell(column).is_empty() && !row.cells().any(is_attempt);
        let header = above
            .iter()
            .rposition(names_variable)
            .or_else(|| above.iter().position(|row| is_full(row) && is_hint(row.cell(column))))
            .or_else(|| above.iter().position(is_full))
            .or_else(|| first.checked_sub(1).filter(|_| width <= 1));
        let lacks_number = |row: &&Row| is_wide(row) && row.cell(column).is_empty();
        (header, header.map_or_else(|| first - above.iter().rev().take_while(lacks_number).count(), |at| at + 1))
    }

    fn variable(&self, header: Option<&Row>, name: &str) -> Result<usize, Error> {
        let headed = header.and_then(|header| names::headed(header, name).first().copied());
        headed.or_else(|| names::position(name, self.rows)).ok_or_else(|| Error::NoVariable {
            sheet: self.sheet.into(),
            name: name.into(),
            found: names::list(header),
        })
    }
}

/// How many cells of each column pass the test.
fn tally(rows: &[Row], test: impl Fn(&str) -> bool) -> Vec<usize> {
    let mut counts = vec![0; rows.iter().map(Row::width).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.cells().enumerate()) {
        counts[column] += usize::from(test(cell));
    }
    counts
}

/// The columns with the highest count, or near enough to raise a doubt.
fn fullest(counts: &[usize]) -> Vec<usize> {
    let most = counts.iter().copied().max().unwrap_or(0);
    (0..counts.len()).filter(|&column| counts[column] * 4 > most).collect()
}
