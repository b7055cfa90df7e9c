//! Blocklists. Every node holds them in memory, and the store holds each change as a document.

use crate::intake::invalid;
use crate::{Code, Engine, Refusal, Scope, bulk};
use foldhash::HashMap;
use hongyan_core::consent::BlockScope;
use hongyan_core::{Class, Name, Number};
use hongyan_sheets::{Cell, Export, Format, Wanted, read_list};
use hongyan_store::Document;
use parking_lot::RwLock;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::File;
use std::io::Seek;
use std::sync::Arc;

/// The owner of the list that holds for all tenants. No tenant can have this name.
pub(crate) const EVERYONE: &str = "*";
const MOST_ENTRIES: usize = 20_000_000;
/// Numbers in one commit of an import, and in one look at a list by an export.
const SLICE: usize = 4096;
const MOST_REJECTED_SHOWN: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edit {
    Set(BlockScope),
    /// Blocks marketing, and leaves a wider block as it is.
    OptOut,
    Remove,
}

const MARKS: [(char, Edit); 4] = [
    ('m', Edit::Set(BlockScope::Marketing)),
    ('a', Edit::Set(BlockScope::All)),
    ('o', Edit::OptOut),
    ('-', Edit::Remove),
];

impl Edit {
    /// Its body is a JSON string: the edit's mark, then the numbers.
    pub(crate) fn document(self, owner: &str, numbers: &[Number]) -> Document {
        let mut body =
            String::from_iter(MARKS.iter().filter(|(_, edit)| *edit == self).flat_map(|(mark, _)| ['"', *mark]));
        numbers.iter().for_each(|number| _ = write!(body, " {}", number.digits()));
        Document { name: format!("block/{owner}/{:016x}", fastrand::u64(..)), body: Some(body + "\"") }
    }
}

#[derive(Default)]
pub(crate) struct Blocklists(RwLock<HashMap<Name, BTreeMap<u64, BlockScope>>>);

impl Blocklists {
    /// Documents may be applied again, as long as all later ones follow.
    pub(crate) fn apply(&self, owner: &str, body: &str) {
        let (mut lists, body) = (self.0.write(), body.trim_matches('"'));
        let Some((_, edit)) = MARKS.iter().find(|(mark, _)| body.starts_with(*mark)) else {
            return;
        };
        let list = lists.entry(owner.into()).or_default();
        for number in body.split(' ').filter_map(|digits| digits.parse().ok()) {
            match *edit {
                Edit::Set(scope) => _ = list.insert(number, scope),
                Edit::OptOut => _ = list.entry(number).or_insert(BlockScope::Marketing),
                Edit::Remove => _ = list.remove(&number),
            }
        }
    }

    pub(crate) fn get(&self, owner: &str, number: Number) -> Option<BlockScope> {
        self.0.read().get(owner)?.get(&number.digits()).copied()
    }

    /// The edit that records an opt-out, unless the list has the number already.
    pub(crate) fn opt_out(&self, owner: &str, number: Number) -> Option<Document> {
        self.get(owner, number).is_none().then(|| Edit::OptOut.document(owner, &[number]))
    }

    pub(crate) fn blocks(&self, tenant: &str, to: Number, class: Class) -> bool {
        let lists = self.0.read();
        [tenant, EVERYONE]
            .iter()
            .filter_map(|owner| lists.get(*owner)?.get(&to.digits()))
            .any(|scope| scope.covers(class))
    }

    pub(crate) fn check(&self, tenant: &str, to: Number, class: Class) -> Result<(), Refusal> {
        let refusal = || Refusal::of_field(Code::Blocked, "to", format!("is on a blocklist for {class} messages"));
        (!self.blocks(tenant, to, class)).then_some(()).ok_or_else(refusal)
    }

    fn page(&self, owner: &str, first: u64, limit: usize) -> Vec<(Number, BlockScope)> {
        let lists = self.0.read();
        let entries = lists.get(owner).into_iter().flat_map(|list| list.range(first..)).take(limit);
        entries.map(|(&digits, &scope)| (Number::from_digits(digits), scope)).collect()
    }
}

#[derive(Default)]
pub struct BlocklistImport {
    pub total: u32,
    /// Rows that changed the list. A number that comes twice may count twice.
    pub added: u32,
    pub unchanged: u32,
    pub invalid: u32,
    /// The first invalid rows: sheet, row and reason.
    pub rejected: Vec<(String, u32, String)>,
}

/// Reads up to the first row, and goes back to the start.
fn has_columns(mut file: &File, wanted: &Wanted) -> Result<bool, hongyan_sheets::Error> {
    let reaches_a_row =
        matches!(read_list::<Option<hongyan_sheets::Error>>(file.try_clone()?, wanted, |_| Err(None)), Err(None));
    Ok(file.rewind().map(|()| reaches_a_row)?)
}

/// The operator's list is the global one.
fn owner(scope: Scope) -> Name {
    scope.tenant().unwrap_or(Name::new_static(EVERYONE))
}

impl Engine {
    async fn edit_blocklist(&self, owner: &str, edit: Edit, numbers: &[Number]) -> Result<(), Refusal> {
        let size = self.desk.catalog().blocklists.0.read().get(owner).map_or(0, BTreeMap::len);
        if edit != Edit::Remove && size + numbers.len() > MOST_ENTRIES {
            return Err(invalid("number", format!("a blocklist may hold {MOST_ENTRIES} numbers")));
        }
        self.desk.put(vec![edit.document(owner, numbers)]).await
    }

    /// `None` takes the number off. Returns once every node knows.
    pub async fn block(&self, scope: Scope<'_>, number: Number, blocked: Option<BlockScope>) -> Result<(), Refusal> {
        // Another node may have changed the entry a moment ago, so the edit is stored even if it seems idle.
        self.edit_blocklist(&owner(scope), blocked.map_or(Edit::Remove, Edit::Set), &[number]).await?;
        self.desk.spread(Vec::new()).await
    }

    pub fn blocked(&self, scope: Scope, number: Number) -> Option<BlockScope> {
        self.desk.catalog().blocklists.get(&owner(scope), number)
    }

    /// In order of digits, from `first`.
    pub fn blocklist(&self, scope: Scope, first: u64, limit: usize) -> Vec<(Number, BlockScope)> {
        self.desk.catalog().blocklists.page(&owner(scope), first, limit)
    }

    /// It narrows no block. What was read before an error stays on the list.
    pub async fn import_blocklist(
        self: &Arc<Self>,
        scope: Scope<'_>,
        file: File,
        column: Option<String>,
        blocked: BlockScope,
    ) -> Result<BlocklistImport, Refusal> {
        let owner = owner(scope);
        let import = self.in_bulk(move |engine| {
            let (lists, mut import) = (engine.desk.catalog().blocklists.clone(), BlocklistImport::default());
            let mut wanted = Wanted {
                region: engine.desk.plan().settings.default_region,
                column: column.as_deref(),
                variables: &["scope"],
            };
            if !has_columns(&file, &wanted)? {
                wanted.variables = &[];
            }
            // In the order of the scopes.
            let (edits, mut slices) = ([Edit::OptOut, Edit::Set(BlockScope::All)], [Vec::new(), Vec::new()]);
            let store = |slices: &mut [Vec<Number>; 2], least| {
                let mut full = edits.into_iter().zip(slices).filter(|(_, numbers)| numbers.len() >= least);
                full.try_for_each(|(edit, numbers)| {
                    bulk::wait(engine.edit_blocklist(&owner, edit, &std::mem::take(numbers)))
                })
            };
            read_list(file, &wanted, |entry| {
                import.total += 1;
                let is_all =
                    entry.values.first().is_some_and(|scope| scope.eq_ignore_ascii_case(BlockScope::All.as_str()));
                let blocked = if is_all { BlockScope::All } else { blocked };
                match entry.number {
                    Ok(number) if lists.get(&owner, number) >= Some(blocked) => import.unchanged += 1,
                    Ok(number) => {
                        import.added += 1;
                        slices[blocked as usize].push(number);
                    }
                    Err(reason) => {
                        import.invalid += 1;
                        import.rejected.extend(
                            (import.rejected.len() < MOST_REJECTED_SHOWN)
                                .then(|| (entry.sheet.into(), entry.row, reason)),
                        );
                    }
                }
                store(&mut slices, SLICE)
            })?;
            store(&mut slices, 1).map(|()| import)
        });
        let import = import.await?;
        self.desk.spread(Vec::new()).await.map(|()| import)
    }

    pub async fn export_blocklist(self: &Arc<Self>, scope: Scope<'_>, format: Format) -> Result<File, Refusal> {
        let owner = owner(scope);
        self.in_bulk(move |engine| {
            let (mut export, mut first) = (Export::new(format, &["phone", "scope"])?, 0);
            loop {
                let page = engine.desk.catalog().blocklists.page(&owner, first, SLICE);
                page.iter()
                    .try_for_each(|(number, scope)| export.row(&[Cell::Phone(*number), Cell::Text(scope.as_str())]))?;
                match page.last() {
                    Some((last, _)) => first = last.digits() + 1,
                    None => return Ok(export.finish()?),
                }
            }
        })
        .await
    }
}
