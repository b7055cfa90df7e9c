//! Why a file cannot be used at all. What is wrong with one row of a list is that row's own matter.

use std::{fmt, io};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a temporary file could not be read or written: {0}")]
    Io(#[from] io::Error),
    #[error("the file is larger than 1 GiB; split it")]
    FileTooLarge,
    #[error("the file has more than 10,000,000 rows; split it")]
    TooManyRows,
    #[error("{0} is larger than 1 MiB; look for a quotation mark that is not closed, or for wrong line endings")]
    RowTooLarge(Place),
    #[error("the workbook {0}; save the rows as CSV")]
    WorkbookTooLarge(&'static str),
    #[error("this is an old .xls workbook, or one with a password; save it as .xlsx without a password, or as CSV")]
    OldWorkbook,
    #[error("the file is not a readable .xlsx workbook ({0}); save it again as .xlsx or CSV")]
    BrokenWorkbook(String),
    #[error("the file is neither text nor an .xlsx workbook; save it as CSV in UTF-8")]
    NotText,
    #[error("{0} opens a quotation mark that is never closed; remove it, or close it")]
    OpenQuote(Place),
    #[error("the file has no rows; check that it was saved")]
    Empty,
    #[error("no column holds phone numbers; head one \"phone\", and separate columns by commas, semicolons or tabs")]
    NoNumbers,
    #[error("{}no phone number is in the first rows, but {} has one; give `column`", within(&.0.sheet), .0)]
    LateNumbers(Place),
    #[error("{}{first} and {second} could both be the {what}; give `{field}` to choose one", within(sheet))]
    Ambiguous { field: &'static str, what: &'static str, sheet: String, first: String, second: String },
    #[error("{}there is no column {name:?}; give a header, a letter or a number from 1; {found}", within(sheet))]
    NoColumn { field: &'static str, sheet: String, name: String, found: String },
    #[error("{}no column fills the variable {name:?}; head one with that name; {found}", within(sheet))]
    NoVariable { sheet: String, name: String, found: String },
    #[error("no header is known as {0}; name the column; {1}")]
    NoKey(String, String),
}

impl Error {
    /// The field of the request that is at fault.
    pub fn field(&self) -> &'static str {
        match self {
            Self::Ambiguous { field, .. } | Self::NoColumn { field, .. } => field,
            Self::LateNumbers(_) => "column",
            _ => "file",
        }
    }

    pub fn is_too_large(&self) -> bool {
        matches!(self, Self::FileTooLarge | Self::TooManyRows | Self::RowTooLarge(_) | Self::WorkbookTooLarge(_))
    }

    /// The fault is this machine's, not the file's.
    pub fn is_io(&self) -> bool {
        matches!(self, Self::Io(_))
    }
}

fn within(sheet: &str) -> String {
    if sheet.is_empty() { String::new() } else { format!("in sheet {sheet:?}, ") }
}

/// A row, for a message.
#[derive(Debug)]
pub struct Place {
    sheet: String,
    row: u32,
}

impl Place {
    pub fn new(sheet: &str, row: u32) -> Self {
        Self { sheet: sheet.into(), row }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "row {}", self.row)?;
        if self.sheet.is_empty() { Ok(()) } else { write!(f, " of sheet {:?}", self.sheet) }
    }
}
