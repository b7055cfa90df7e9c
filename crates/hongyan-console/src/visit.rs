//! One request: who makes it, what it says, and how things are written for them.

use crate::Console;
use crate::serve::{Answer, Failure, Outcome};
use crate::users::{Role, TOKEN};
use crate::view::{Cell, Field, Form, Page, Purpose, Tab, figure, select, text};
use crate::words::Language;
use hongyan_core::Time;
use hongyan_doors::{Problem, Upload};
use hongyan_engine::oversight::{Session, mask_numbers};
use hongyan_engine::{Engine, Scope, Tenant};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;

const MOST_TABS: usize = 8;
/// Rows on one page.
pub(crate) const PAGE: usize = 50;

pub(crate) struct Visit {
    pub console: Arc<Console>,
    pub engine: Arc<Engine>,
    pub session: Option<Session>,
    pub role: Role,
    pub from: IpAddr,
    pub is_https: bool,
    pub language: Language,
    /// Empty: the system's.
    pub theme: &'static str,
    pub zone: TimeZone,
    pub path: String,
    /// The path and query of our own page that led here.
    pub came_from: Option<String>,
    /// Of the path, the query and the form.
    pub fields: BTreeMap<String, String>,
    pub upload: Mutex<Option<Upload>>,
}

pub(crate) type V = Arc<Visit>;

pub(crate) fn now() -> Time {
    std::time::SystemTime::now().into()
}

pub(crate) fn link<'a>(path: &str, query: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = query.into_iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

pub(crate) fn scope(tenant: &Option<Arc<Tenant>>) -> Scope<'_> {
    tenant.as_deref().map_or(Scope::Operator, Scope::Tenant)
}

fn tone_of(state: &str) -> &'static str {
    match state {
        "delivered" | "up" | "finished" | "active" | "approved" | "enabled" | "accepted" => "good",
        "failed" | "undelivered" | "down" | "rejected" | "account_fault" | "failing" => "bad",
        "unknown" | "expired" | "paused" | "gray" | "pending" | "in_doubt" | "retry" | "throttled" => "warn",
        "queued" | "submitted" | "scheduled" | "running" | "connecting" => "busy",
        _ => "quiet",
    }
}

/// Reading the request.
impl Visit {
    /// Empty if it is absent.
    pub(crate) fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", |value| value.trim())
    }

    pub(crate) fn given(&self, name: &str) -> Option<String> {
        // Browsers send each line break as two characters, which would lengthen a text.
        Some(self.field(name).replace("\r\n", "\n")).filter(|value| !value.is_empty())
    }

    pub(crate) fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Failure> {
        Ok(self.given(name).map(|value| value.parse()).transpose().map_err(|error| Problem::invalid(name, error))?)
    }

    pub(crate) fn needed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Failure> {
        Ok(self.parsed(name)?.ok_or_else(|| Problem::invalid(name, "is missing"))?)
    }

    /// From a date or a time with no offset.
    pub(crate) fn moment(&self, name: &str) -> Result<Option<Time>, Failure> {
        let time = self.parsed::<DateTime>(name)?.map(|time| self.zone.to_timestamp(time)).transpose();
        Ok(time.map_err(|error| Problem::invalid(name, error))?.map(|time| Time(time.as_millisecond())))
    }

    pub(crate) fn before(&self) -> i64 {
        i64::from_str_radix(self.field("before"), 16).ok().filter(|&place| place > 0).unwrap_or(i64::MAX)
    }

    pub(crate) fn tenant(&self) -> Result<Option<Arc<Tenant>>, Failure> {
        let find = |name: String| self.engine.tenant(&name).ok_or_else(|| Problem::invalid("tenant", "is unknown"));
        Ok(self.given("tenant").map(find).transpose()?)
    }

    /// The first, unless one is named.
    pub(crate) fn one_tenant(&self) -> Result<Arc<Tenant>, Failure> {
        let tenant = self.tenant()?.or_else(|| self.engine.tenants().into_iter().next().map(Arc::new));
        Ok(tenant.ok_or_else(|| Problem::invalid("tenant", "is missing"))?)
    }

    pub(crate) fn file(&self) -> Result<File, Failure> {
        let file = self.upload.lock().as_ref().and_then(|upload| upload.file.try_clone().ok());
        Ok(file.ok_or_else(|| Problem::invalid("file", "is missing"))?)
    }

    pub(crate) fn may_change(&self) -> bool {
        self.role == Role::Operator
    }

    pub(crate) fn user(&self) -> &str {
        self.session.as_ref().map_or("", |session| &session.user)
    }

    pub(crate) fn csrf(&self) -> &str {
        self.session.as_ref().map_or("", |session| &session.csrf)
    }

    pub(crate) async fn audit(&self, action: &str, detail: impl Display) {
        self.engine.audit(self.user(), self.from, action, &detail.to_string()).await;
    }

    /// Puts a change in the audit log, and leads to a page that says `done-ACTION`.
    pub(crate) async fn done(&self, action: &str, detail: impl Display + Send, to: &str) -> Outcome {
        self.audit(action, detail.to_string()).await;
        let joint = if to.contains('?') { '&' } else { '?' };
        Ok(Answer::Go(format!("{to}{joint}done={}", action.replace('.', "-")), None))
    }
}

/// Writing the page.
impl Visit {
    pub(crate) fn t(&self, key: &str) -> String {
        self.language.say(key, &[])
    }

    pub(crate) fn say(&self, key: &str, values: &[(&str, &str)]) -> String {
        self.language.say(key, values)
    }

    pub(crate) fn word(&self, family: &str, word: impl Display) -> String {
        self.t(&format!("{family}-{word}"))
    }

    pub(crate) fn hint(&self, key: &str) -> String {
        self.language.find(&format!("{key}-hint"), &[]).unwrap_or_default()
    }

    pub(crate) fn user_name(&self) -> String {
        if self.user() == TOKEN { self.t("admin-token") } else { self.user().into() }
    }

    pub(crate) fn shield(&self, text: &str) -> String {
        if self.may_change() { text.into() } else { mask_numbers(text) }
    }

    pub(crate) fn clock(&self, time: Time, format: &str) -> String {
        let time = Timestamp::from_millisecond(time.0).unwrap_or_default();
        self.zone.to_datetime(time).strftime(format).to_string()
    }

    pub(crate) fn time(&self, time: Time) -> String {
        self.clock(time, "%Y-%m-%d %H:%M:%S")
    }

    pub(crate) fn when(&self, time: Time) -> Cell {
        figure(self.time(time)).toned("quiet")
    }

    pub(crate) fn badge(&self, state: impl Display) -> Cell {
        text(self.word("is", &state)).classed("badge").toned(tone_of(&state.to_string()))
    }

    pub(crate) fn page(&self, title: &str) -> Page {
        Page { title: self.t(title), subtitle: self.hint(title), ..Page::default() }
    }

    /// This page with the same filters, from another place.
    pub(crate) fn older(&self, next: Option<i64>) -> Option<String> {
        let place = format!("{:x}", next?);
        let kept = self.fields.iter().filter(|(name, _)| !["before", "done", "n"].contains(&name.as_str()));
        Some(link(&self.path, kept.map(|(name, value)| (&**name, &**value)).chain([("before", &*place)])))
    }

    /// With `none`, the first choice is no tenant and is called that.
    pub(crate) fn tenants(&self, none: Option<&str>) -> Field {
        self.names("tenant", none, self.engine.tenants().into_iter().map(|tenant| tenant.name))
    }

    pub(crate) fn channels(&self, none: Option<&str>) -> Field {
        self.names("channel", none, self.engine.health().channels.into_iter().map(|channel| channel.name))
    }

    pub(crate) fn names(&self, name: &'static str, none: Option<&str>, all: impl Iterator<Item: Display>) -> Field {
        let options = all.map(|it| (it.to_string(), it.to_string()));
        select(name, none.map(|key| (String::new(), self.t(key))).into_iter().chain(options)).holding(self.field(name))
    }

    pub(crate) fn choice(&self, name: &'static str, none: Option<&str>, family: &str, words: &[&str]) -> Field {
        let mut field = self.names(name, none, words.iter());
        let named = field.options.iter_mut().filter(|(word, _)| !word.is_empty());
        named.for_each(|(word, label)| *label = self.word(family, word));
        field
    }

    /// A page of one tenant's, with a way to each other's: tabs for a few, and a list for many.
    pub(crate) fn tenants_page(&self, title: &str, current: &str, none: Option<&str>) -> Page {
        let (mut page, choice) = (self.page(title), self.tenants(none).holding(current));
        let tab = |(name, text): (String, String)| Tab {
            href: link(&self.path, [("tenant", &*name)]),
            is_current: name == current,
            text,
        };
        match choice.options.len() {
            0 | 1 => {}
            2..=MOST_TABS => page.tabs = choice.options.into_iter().map(tab).collect(),
            _ => page.chooser = Some(Form::new(Purpose::Filter, &self.path, "show").with([choice])),
        }
        page
    }

    /// Keys and paths.
    pub(crate) fn tabs(&self, all: &[(&str, &str)]) -> Vec<Tab> {
        let tab =
            |&(key, href): &(&str, &str)| Tab { text: self.t(key), href: href.into(), is_current: href == self.path };
        all.iter().map(tab).collect()
    }
}
