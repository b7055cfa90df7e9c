//! What pages are made of. A page holds no markup: `templates/parts.html` escapes every string, and
//! masks for a viewer all but figures. A `&'static str` is the key of a sentence in `locales/`.

use crate::chart::Chart;
use crate::words::grouped;

#[derive(Default)]
pub(crate) struct Page {
    pub title: String,
    pub subtitle: String,
    pub badge: Option<Cell>,
    pub actions: Vec<Form>,
    pub tabs: Vec<Tab>,
    /// In place of too many tabs.
    pub chooser: Option<Form>,
    pub cards: Vec<Card>,
    /// The script fetches it again every few seconds.
    pub is_live: bool,
}

pub(crate) struct Tab {
    pub text: String,
    pub href: String,
    pub is_current: bool,
}

pub(crate) struct Card {
    /// Empty for none. It is also the card's id, and with `-hint` the key of what is said under it.
    pub title: &'static str,
    /// Of twelve columns.
    pub width: u8,
    pub blocks: Vec<Block>,
}

pub(crate) enum Block {
    /// A tone, a sentence, and what to do about it.
    Banner(&'static str, String, Vec<String>),
    Chart(Chart),
    Figures(Vec<(&'static str, Cell)>),
    Facts(Vec<(&'static str, Cell)>),
    Table(Table),
    Timeline(Vec<Moment>),
    /// A text, and the line under it.
    Bubble(String, String),
    Form(Form),
}

pub(crate) struct Table {
    /// One that ends in `>` is set to the right.
    pub heads: Vec<&'static str>,
    pub rows: Vec<Vec<Cell>>,
    pub empty: &'static str,
    pub next: Option<String>,
}

pub(crate) struct Moment {
    pub at: String,
    pub tone: &'static str,
    pub title: String,
    pub raw: String,
    pub lines: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Cell {
    pub class: &'static str,
    pub tone: &'static str,
    pub text: String,
    pub below: String,
    pub href: Option<String>,
    pub share: Option<f64>,
    pub forms: Vec<Form>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Filter,
    /// An export that a viewer may have, masked.
    Export,
    /// An export with whole numbers.
    Download,
    Change,
}

pub(crate) struct Form {
    pub purpose: Purpose,
    pub action: String,
    pub button: &'static str,
    pub class: &'static str,
    pub question: Option<&'static str>,
    pub fields: Vec<Field>,
}

#[derive(Default)]
pub(crate) struct Field {
    /// It is the key of its label too.
    pub name: &'static str,
    /// An input's type, `select` or `textarea`.
    pub kind: &'static str,
    pub value: String,
    pub hint: Option<&'static str>,
    pub is_required: bool,
    /// Values, and what they are called.
    pub options: Vec<(String, String)>,
}

impl Page {
    pub(crate) fn card(mut self, title: &'static str, width: u8, blocks: impl IntoIterator<Item = Block>) -> Self {
        self.cards.push(Card { title, width, blocks: blocks.into_iter().collect() });
        self
    }

    pub(crate) fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    /// Leaves out what a viewer cannot use, and the cards that are empty.
    pub(crate) fn for_role(mut self, may_change: bool) -> Self {
        let is_usable = |form: &Form| may_change || matches!(form.purpose, Purpose::Filter | Purpose::Export);
        self.actions.retain(is_usable);
        for card in &mut self.cards {
            card.blocks.retain_mut(|block| match block {
                Block::Form(form) => is_usable(form),
                Block::Table(table) => {
                    table.rows.iter_mut().flatten().for_each(|cell| cell.forms.retain(is_usable));
                    true
                }
                _ => true,
            });
        }
        self.cards.retain(|card| !card.blocks.is_empty());
        self
    }
}

impl Table {
    pub(crate) fn new<const N: usize>(heads: [&'static str; N], rows: impl IntoIterator<Item = [Cell; N]>) -> Self {
        Self { heads: heads.into(), rows: rows.into_iter().map(Vec::from).collect(), empty: "nothing-here", next: None }
    }

    pub(crate) fn or(self, empty: &'static str) -> Self {
        Self { empty, ..self }
    }

    pub(crate) fn then(self, next: Option<String>) -> Block {
        Block::Table(Self { next, ..self })
    }

    pub(crate) fn whole(self) -> Block {
        self.then(None)
    }

    /// Nothing at all if it has no rows.
    pub(crate) fn if_any(self) -> Option<Block> {
        (!self.rows.is_empty()).then(|| self.whole())
    }
}

pub(crate) fn text(text: impl ToString) -> Cell {
    Cell { text: text.to_string(), ..Cell::default() }
}

pub(crate) fn maybe(value: Option<impl ToString>) -> Cell {
    value.map_or_else(|| text("–").toned("quiet"), text)
}

pub(crate) fn code(value: impl ToString) -> Cell {
    text(value).classed("code")
}

/// What the gateway has counted or measured. It is never masked.
pub(crate) fn figure(value: impl ToString) -> Cell {
    text(value).classed("figure")
}

pub(crate) fn count(value: impl ToString) -> Cell {
    figure(grouped(value))
}

pub(crate) fn bar(share: f64, label: String) -> Cell {
    Cell { share: Some(if share.is_finite() { share.clamp(0.0, 1.0) } else { 0.0 }), ..figure(label) }
}

pub(crate) fn buttons(forms: impl IntoIterator<Item = Form>) -> Cell {
    Cell { forms: forms.into_iter().collect(), ..Cell::default() }
}

impl Cell {
    pub(crate) fn classed(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    pub(crate) fn toned(self, tone: &'static str) -> Self {
        Self { tone, ..self }
    }

    pub(crate) fn above(self, below: impl ToString) -> Self {
        Self { below: below.to_string(), ..self }
    }

    pub(crate) fn to(self, href: impl ToString) -> Self {
        Self { href: Some(href.to_string()), ..self }
    }
}

impl Form {
    pub(crate) fn new(purpose: Purpose, action: impl ToString, button: &'static str) -> Self {
        Self { purpose, action: action.to_string(), button, class: "", question: None, fields: Vec::new() }
    }

    pub(crate) fn change(action: impl ToString, button: &'static str) -> Self {
        Self::new(Purpose::Change, action, button)
    }

    pub(crate) fn with(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.fields.extend(fields);
        self
    }

    pub(crate) fn hiding(self, name: &'static str, value: impl ToString) -> Self {
        self.with([field(name, "hidden").holding(value)])
    }

    pub(crate) fn primary(self) -> Self {
        Self { class: "primary", ..self }
    }

    pub(crate) fn asking(self, question: &'static str) -> Self {
        Self { question: Some(question), ..self }
    }

    pub(crate) fn has_file(&self) -> bool {
        self.fields.iter().any(|field| field.kind == "file")
    }
}

pub(crate) fn field(name: &'static str, kind: &'static str) -> Field {
    Field { name, kind, ..Field::default() }
}

pub(crate) fn required(name: &'static str, kind: &'static str) -> Field {
    Field { is_required: true, ..field(name, kind) }
}

pub(crate) fn select(name: &'static str, options: impl IntoIterator<Item = (String, String)>) -> Field {
    Field { options: options.into_iter().collect(), ..field(name, "select") }
}

impl Field {
    pub(crate) fn holding(self, value: impl ToString) -> Self {
        Self { value: value.to_string(), ..self }
    }

    pub(crate) fn hinting(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }
}
