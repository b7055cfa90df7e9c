//! Twilio's Programmable Messaging, version 2010-04-01.

use super::api::{Api, Message, Records};
use super::class::{Class, Table};
use super::client::{Answer, Client, Request};
use super::reading::{Format, Item, Report, called, code, date, id, list, text};
use super::settings::Account;
use crate::{Asked, Callback, CallbackError, Called, Question};
use hongyan_core::traffic::Outcome;
use hongyan_core::{Name, Time};
use hongyan_wire::signing::{self, HMAC_SHA1, HMAC_SHA256, escape};
use http::Method;
use secrecy::ExposeSecret;
use serde_json::Value;
use subtle::ConstantTimeEq;
use url::{Position, Url};

const LONGEST_VALIDITY_SECONDS: u64 = 36_000;
const PAGE: usize = 100;
/// Its times, and our measure of its clock, are each cut to the second.
const ROUNDING_SECONDS: i64 = 2;

const CLASSES: Table = &[
    (Class::Destination, "", "21211 21614"),
    (Class::OptedOut, "", "21610"),
    (Class::Sender, "", "21212 21603 21606"),
    (Class::Throttled, "", "20429 21611"),
    // Not found, when sending, can only mean the account.
    (Class::Account, "", "20003 20005 20404 21608"),
    (Class::InDoubt, "", "20500"),
];

pub(super) struct Twilio {
    pub account: Account,
}

fn report(status: &Value, error: &Value) -> Option<Report> {
    match status.as_str()? {
        "delivered" | "read" => Some(Report::new(true, [status])),
        "undelivered" | "failed" | "canceled" => Some(Report::new(false, [status, error])),
        _ => None,
    }
}

impl Twilio {
    fn get(&self, resource: &str) -> Request {
        let account = &self.account;
        Request {
            method: Method::GET,
            url: account.url_of(&format!("/2010-04-01/Accounts/{}/{resource}", escape(&account.id))),
            headers: vec![
                ("accept".into(), "application/json".into()),
                ("authorization".into(), signing::basic(&account.id, account.secret())),
            ],
            body: Vec::new(),
        }
    }

    fn is_signed(&self, call: &Callback) -> Option<bool> {
        let given = call.headers.get("x-twilio-signature")?.as_bytes();
        let (algorithm, secret) = match call.headers.get("x-twilio-webhooks-signature-settings") {
            None => (HMAC_SHA1, self.account.secret()),
            Some(settings) => (
                if settings.to_str().ok()?.contains("HMAC_SHA256") { HMAC_SHA256 } else { HMAC_SHA1 },
                self.account.callback_secret.as_ref()?.expose_secret(),
            ),
        };
        let form: Vec<_> = form_urlencoded::parse(call.body).collect();
        // It is not consistent about the port, and its own libraries try both ways.
        let base = Url::parse(self.account.public_url.as_ref()?).ok()?;
        let is_right = |port: String| {
            let (start, prefix) = (&base[..Position::AfterHost], base.path().trim_end_matches('/'));
            let url = format!("{start}{port}{prefix}{}", call.path_and_query);
            signing::twilio(algorithm, secret, &url, &form).as_bytes().ct_eq(given)
        };
        Some((is_right(String::new()) | is_right(format!(":{}", base.port_or_known_default()?))).into())
    }
}

impl Api for Twilio {
    fn takes_free_text(&self) -> bool {
        true
    }

    fn submit(&self, message: &Message) -> Result<Request, Outcome> {
        let validity = message.validity.as_secs().clamp(1, LONGEST_VALIDITY_SECONDS);
        let mut form = vec![("To", message.to.to_string()), ("ValidityPeriod", validity.to_string())];
        match message.from.as_deref().unwrap_or(&self.account.sender) {
            "" => {}
            // A sender's name has at most 11 characters.
            service if service.starts_with("MG") && service.len() > 11 => {
                form.push(("MessagingServiceSid", service.into()))
            }
            from => form.push(("From", from.into())),
        }
        match &message.content.template {
            Some(template) => {
                form.extend([
                    ("ContentSid", template.id.clone()),
                    ("ContentVariables", message.params_by_name().to_string()),
                ]);
            }
            None => form.push(("Body", message.content.text.clone())),
        }
        form.extend(self.account.callback_url().map(|url| ("StatusCallback", url)));
        let mut request =
            Request { method: Method::POST, body: signing::query(form).into(), ..self.get("Messages.json") };
        request.headers.push(("content-type".into(), "application/x-www-form-urlencoded".into()));
        Ok(request)
    }

    fn verdict(&self, answer: &Answer) -> Option<Result<(), Name>> {
        let is_resource = answer.body["sid"].is_string() || answer.body["messages"].is_array();
        code(&answer.body["code"]).map(Err).or(is_resource.then_some(Ok(())))
    }

    fn class(&self, code: &str) -> Class {
        Class::look_up(CLASSES, code)
    }

    fn message_id(&self, answer: &Answer, _: &Message) -> Option<Name> {
        id(&answer.body["sid"])
    }

    fn request_id(&self, answer: &Answer) -> Option<Name> {
        id(&answer.headers.get("twilio-request-id")?.to_str().ok()?.into())
    }

    fn records(&self) -> Option<&dyn Records> {
        Some(self)
    }

    /// Unreachable, blocked by its owner, unknown, and a landline.
    fn recipient_codes(&self) -> &'static [&'static str] {
        &["30003", "30004", "30005", "30006"]
    }

    fn has_callbacks(&self) -> bool {
        self.account.public_url.is_some()
    }

    fn checks_callbacks(&self) -> bool {
        true
    }

    fn callback(&self, call: &Callback) -> Result<Called, CallbackError> {
        if self.is_signed(call) != Some(true) {
            return Err(CallbackError::Forbidden);
        }
        let read = |entry: &Value| {
            let (sid, to) = (id(&entry["MessageSid"])?, text(&entry["To"]).into());
            let status = entry.get("MessageStatus").unwrap_or(&entry["SmsStatus"]);
            if status.is_null() || status == "received" {
                let from = text(&entry["From"]).into();
                return Some(Item::Text { from, to, text: entry["Body"].as_str()?.into(), id: Some(sid) });
            }
            let report = report(status, &entry["ErrorCode"]).unwrap_or_else(|| Report::pending(status));
            Some(Item::Receipt(report.receipt(sid, to)))
        };
        called(&Format::Form.read(call.fields()), read, "text/xml", "<Response/>")
    }
}

impl Records for Twilio {
    fn probe(&self) -> Request {
        self.get("Messages.json?PageSize=1")
    }

    /// A message carries no id of ours, so it is known by its recipient, text and time.
    fn find<'a>(&'a self, client: &'a Client, message: &'a Message, since: Time) -> Asked<'a, Option<Name>> {
        Box::pin(async move {
            // Not filtered by date, which would hide what is still queued.
            let request = self.get(&format!("Messages.json?To={}&PageSize={PAGE}", escape(&message.to.to_string())));
            let answer = client.exchange(request, self).await?;
            let earliest = since.0 / 1000 - answer.clock_ahead().unwrap_or_default().as_secs() - ROUNDING_SECONDS;
            let page = answer.into_success(self)?;
            let is_recent =
                |entry: &&Value| date(&text(&entry["date_created"])).is_some_and(|at| at.as_second() >= earliest);
            let recent: Vec<_> = list(&page["messages"]).iter().filter(is_recent).collect();
            // Twilio words a template itself, so only its values are known to be there.
            let is_same = |body: &Value| match &message.content.template {
                Some(template) => template.params.iter().all(|(_, value)| text(body).contains(value)),
                None => *body == message.content.text,
            };
            match recent.iter().find(|entry| is_same(&entry["body"]) && entry["direction"] != "inbound") {
                None if recent.len() >= PAGE => Err("the number has too many messages to go through".into()),
                found => Ok(found.and_then(|entry| id(&entry["sid"]))),
            }
        })
    }

    fn report<'a>(&'a self, client: &'a Client, question: &'a Question) -> Asked<'a, Option<Report>> {
        Box::pin(async move {
            let message =
                client.ask(self, self.get(&format!("Messages/{}.json", escape(&question.carrier_id)))).await?;
            Ok(report(&message["status"], &message["error_code"]))
        })
    }
}
