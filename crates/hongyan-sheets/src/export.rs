//! Writes a table to a temporary file, a row at a time. Nothing in it can run as a formula.
//!
//! In CSV, text that a spreadsheet would run or round begins with an apostrophe. That includes every
//! phone number. The readers of this crate take it off again.

use crate::{Error, literal};
use hongyan_core::Number;
use rust_xlsxwriter::{Workbook, Worksheet, XlsxError};
use serde::Deserialize;
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

const BYTE_ORDER_MARK: &str = "\u{feff}";
const SHEET_ROWS: u32 = 1 << 20;
const LONGEST_CELL: usize = 32_767;
const COLUMN_WIDTH: u8 = 20;
/// A spreadsheet keeps no more of a number.
const MOST_DIGITS: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csv,
    Xlsx,
}

impl Format {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Xlsx => "xlsx",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Text(&'a str),
    Phone(Number),
    Integer(i64),
    /// Such as `-0.045`. Anything else is written as text.
    Decimal(&'a str),
}

impl Cell<'_> {
    /// The text, and its value if a spreadsheet may take it for a number.
    fn written(&self) -> (Cow<'_, str>, Option<f64>) {
        let text: Cow<str> = match *self {
            Self::Text(text) => return (text.into(), None),
            Self::Phone(number) => return (number.to_string().into(), None),
            Self::Integer(number) => number.to_string().into(),
            Self::Decimal(text) => text.into(),
        };
        let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b'-');
        let fits = text.bytes().filter(u8::is_ascii_digit).count() <= MOST_DIGITS;
        let value = text.parse().ok().filter(|_| is_plain && fits);
        (text, value)
    }
}

pub struct Export(Writer);

enum Writer {
    Csv(Box<csv::Writer<File>>),
    Xlsx(Box<Book>),
}

impl Export {
    pub fn new(format: Format, headers: &[&str]) -> Result<Self, Error> {
        if format == Format::Xlsx {
            return Ok(Self(Writer::Xlsx(Book::new(headers).map_err(io::Error::other)?.into())));
        }
        let mut file = tempfile::tempfile()?;
        // Without it, Excel reads the file in the system's own code page.
        file.write_all(BYTE_ORDER_MARK.as_bytes())?;
        let writer = csv::WriterBuilder::new()
            .terminator(csv::Terminator::CRLF)
            // Where Excel splits at semicolons, one inside a bare cell would start a new cell, unmarked.
            .quote_style(csv::QuoteStyle::NonNumeric)
            .flexible(true)
            .from_writer(file);
        let mut export = Self(Writer::Csv(writer.into()));
        export.row(&headers.iter().copied().map(Cell::Text).collect::<Vec<_>>())?;
        Ok(export)
    }

    pub fn row(&mut self, cells: &[Cell]) -> Result<(), Error> {
        let field = |cell: &Cell| match cell.written() {
            (text, None) if literal::needs_mark(&text) => format!("'{text}"),
            (text, _) => text.into_owned(),
        };
        Ok(match &mut self.0 {
            Writer::Csv(writer) => writer.write_record(cells.iter().map(field)).map_err(io::Error::other),
            Writer::Xlsx(book) => book.row(cells).map_err(io::Error::other),
        }?)
    }

    /// The file has no name, and is at its start.
    pub fn finish(self) -> Result<File, Error> {
        let mut file = match self.0 {
            Writer::Csv(writer) => writer.into_inner().map_err(|error| error.into_error())?,
            Writer::Xlsx(book) => book.save()?,
        };
        file.rewind()?;
        Ok(file)
    }
}

struct Book {
    workbook: Workbook,
    sheet: Worksheet,
    headers: Vec<String>,
    next_row: u32,
}

impl Book {
    fn new(headers: &[&str]) -> Result<Self, XlsxError> {
        let (mut workbook, headers) = (Workbook::new(), Vec::from_iter(headers.iter().map(|&it| it.to_owned())));
        let sheet = Self::sheet(&mut workbook, &headers)?;
        Ok(Self { workbook, sheet, headers, next_row: 1 })
    }

    fn sheet(workbook: &mut Workbook, headers: &[String]) -> Result<Worksheet, XlsxError> {
        let mut sheet = workbook.new_worksheet_with_constant_memory()?;
        for (column, header) in (0..).zip(headers) {
            sheet.set_column_width(column, COLUMN_WIDTH)?.write_string(0, column, header)?;
        }
        sheet.set_freeze_panes(1, 0)?;
        Ok(sheet)
    }

    fn row(&mut self, cells: &[Cell]) -> Result<(), XlsxError> {
        if self.next_row == SHEET_ROWS {
            let next = Self::sheet(&mut self.workbook, &self.headers)?;
            self.workbook.push_worksheet(std::mem::replace(&mut self.sheet, next));
            self.next_row = 1;
        }
        for (column, cell) in (0..).zip(cells) {
            match cell.written() {
                (_, Some(value)) => self.sheet.write_number(self.next_row, column, value)?,
                (text, None) => self.sheet.write_string(self.next_row, column, within_cell(&text))?,
            };
        }
        self.next_row += 1;
        Ok(())
    }

    fn save(mut self) -> io::Result<File> {
        let mut file = BufWriter::new(tempfile::tempfile()?);
        self.workbook.push_worksheet(self.sheet);
        self.workbook.save_to_writer(&mut file).map_err(io::Error::other)?;
        Ok(file.into_inner()?)
    }
}

/// A rejected row can hold anything, and must not make the whole export fail.
fn within_cell(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_CELL)]
}
