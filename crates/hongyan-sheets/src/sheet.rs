//! Rows of text, whichever format they came from. Blank rows are left out, and cells are trimmed.

use crate::{Error, LARGEST_FILE, MOST_ROWS, text, xlsx};
use hongyan_core::number::Region;
use std::fs::File;
use std::io::{Read, Seek};

pub(crate) const LARGEST_ROW: usize = 1 << 20;
/// As in Excel.
pub(crate) const MOST_COLUMNS: usize = 16_384;

/// The first rows of a sheet are held, to find its header and its columns in.
const HEAD_ROWS: usize = 1000;
const HEAD_BYTES: usize = 4 << 20;

#[derive(Clone, Default)]
pub(crate) struct Row {
    /// From 1, as a spreadsheet shows it.
    pub number: u32,
    text: String,
    /// Of each cell in `text`, up to the last that is not empty.
    ends: Vec<usize>,
}

impl Row {
    pub(crate) fn start(&mut self, number: u32) {
        self.number = number;
        self.text.clear();
        self.ends.clear();
    }

    /// Cells are set from left to right.
    pub(crate) fn set(&mut self, column: usize, cell: &str) {
        // Files that were joined end to end have a byte-order mark in the middle.
        let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}'));
        if !cell.is_empty() {
            self.ends.resize(column.max(self.ends.len()), self.text.len());
            self.text.push_str(cell);
            self.ends.push(self.text.len());
        }
    }

    pub(crate) fn cell(&self, column: usize) -> &str {
        let start = || column.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.ends.get(column).map_or("", |&end| &self.text[start()..end])
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.width()).map(|column| self.cell(column))
    }

    pub(crate) fn width(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn size(&self) -> usize {
        self.text.len() + size_of_val(&*self.ends)
    }
}

pub(crate) trait Source {
    /// Fills `row` with the next one that is not blank. False at the end, and ever after.
    fn next(&mut self, row: &mut Row) -> Result<bool, Error>;
}

pub(crate) struct Sheet<'a> {
    /// Empty for a text file.
    pub name: &'a str,
    pub head: Vec<Row>,
    /// The head is all there is.
    pub is_short: bool,
    rest: &'a mut dyn Source,
}

impl<'a> Sheet<'a> {
    pub(crate) fn open(name: &'a str, rest: &'a mut dyn Source) -> Result<Self, Error> {
        let (mut head, mut size, mut row) = (Vec::new(), 0, Row::default());
        while head.len() < HEAD_ROWS && size < HEAD_BYTES {
            if !rest.next(&mut row)? {
                return Ok(Self { name, head, is_short: true, rest });
            }
            size += row.size();
            head.push(row.clone());
        }
        Ok(Self { name, head, is_short: false, rest })
    }

    /// Every row from this place in the head to the sheet's end.
    pub(crate) fn rows<E: From<Error>>(
        self,
        from: usize,
        count: &mut Count,
        mut each: impl FnMut(&Row) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut counted = |row: &Row| {
            count.0 += 1;
            if count.0 > MOST_ROWS { Err(Error::TooManyRows.into()) } else { each(row) }
        };
        self.head[from..].iter().try_for_each(&mut counted)?;
        let mut row = Row::default();
        while self.rest.next(&mut row)? {
            counted(&row)?;
        }
        Ok(())
    }
}

/// The rows read so far from all sheets.
#[derive(Default)]
pub(crate) struct Count(u32);

impl Count {
    pub(crate) fn is_started(&self) -> bool {
        self.0 > 0
    }
}

pub(crate) fn each_sheet<E: From<Error>>(
    mut file: File,
    region: Option<Region>,
    mut each: impl FnMut(Sheet) -> Result<(), E>,
) -> Result<(), E> {
    match &signature(&mut file)?[..] {
        b"PK\x03\x04" => xlsx::each_sheet(&file, each),
        b"\xd0\xcf\x11\xe0" => Err(Error::OldWorkbook.into()),
        _ => each(Sheet::open("", &mut text::open(&file, region)?)?),
    }
}

fn signature(file: &mut File) -> Result<Vec<u8>, Error> {
    if file.metadata()?.len() > LARGEST_FILE {
        return Err(Error::FileTooLarge);
    }
    let mut start = Vec::new();
    file.rewind()?;
    file.take(4).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(start)
}
