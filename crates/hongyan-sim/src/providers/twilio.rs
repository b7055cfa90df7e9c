//! Twilio: creating, fetching and listing messages, and signed callbacks.

use super::books::{Books, Order, Refusal, Sent};
use super::exchange::{Answer, Api, Inbound, Params, Push, Request, named_values, number};
use crate::Credentials;
use hongyan_wire::signing::{self, HMAC_SHA1};
use http::Method;
use serde_json::{Value, json};

const VERSION: &str = "2010-04-01";
const LONGEST_BODY: usize = 1600;
const UNREACHABLE: u32 = 30003;
const NOT_FOUND: u32 = 20404;

pub(super) struct Twilio;

fn sid(serial: u64) -> String {
    format!("SM{serial:032x}")
}

fn status(fate: Option<bool>) -> &'static str {
    fate.map_or("queued", |is_delivered| if is_delivered { "delivered" } else { "undelivered" })
}

fn resource(sent: &Sent, fate: Option<bool>, account: &str) -> Value {
    let date = sent.at.strftime("%a, %d %b %Y %T +0000").to_string();
    json!({
        "sid": sent.id, "account_sid": account, "api_version": VERSION, "direction": "outbound-api",
        "to": sent.to.to_string(), "from": sent.from, "body": sent.text, "num_segments": "1", "num_media": "0",
        "status": status(fate), "error_code": (fate == Some(false)).then_some(UNREACHABLE), "error_message": null,
        "date_created": date, "date_updated": date, "date_sent": fate.map(|_| &date),
        "messaging_service_sid": null, "price": null, "price_unit": "USD", "subresource_uris": {},
        "uri": format!("/{VERSION}/Accounts/{account}/Messages/{}.json", sent.id),
    })
}

fn create(params: &Params, books: &mut Books) -> Result<Sent, u32> {
    let given = |name| Some(params.get(name)).filter(|value| !value.is_empty());
    let to = given("To").ok_or(21604_u32)?;
    let to = number(to).filter(|_| to.starts_with('+')).ok_or(21211_u32)?;
    given("Body").or(given("ContentSid")).ok_or(21602_u32)?;
    if params.get("Body").chars().count() > LONGEST_BODY {
        return Err(21617);
    }
    let order = Order {
        from: given("From").or(given("MessagingServiceSid")).ok_or(21603_u32)?.into(),
        text: params.get("Body").into(),
        template: params.get("ContentSid").into(),
        params: named_values(params.get("ContentVariables")).ok_or(21656_u32)?,
        callback_url: given("StatusCallback").map(Into::into),
        ..Order::default()
    };
    books.take(to, order, sid).map_err(|refusal| match refusal {
        Refusal::Template => 21655,
        Refusal::Code(code) => code.parse().unwrap_or_default(),
    })
}

fn list(params: &Params, books: &Books, account: &str) -> Value {
    let size = params.get("PageSize").parse().unwrap_or(50).min(1000);
    let found: Vec<_> = match number(params.get("To")) {
        Some(to) => books.sent_to(to).take(size).collect(),
        None => books.all().rev().take(size).collect(),
    };
    let messages = found.iter().map(|sent| resource(sent, sent.fate(books.now()), account));
    let uri = format!("/{VERSION}/Accounts/{account}/Messages.json");
    json!({
        "messages": Value::from_iter(messages), "page": 0, "page_size": size, "start": 0, "end": found.len().saturating_sub(1),
        "uri": uri, "first_page_uri": uri, "next_page_uri": null, "previous_page_uri": null,
    })
}

fn serve(request: &Request, params: &Params, books: &mut Books) -> Result<Answer, u32> {
    let Credentials { account, password } = request.credentials;
    if request.header("authorization") != signing::basic(account, password) {
        books.counts.unauthorized += 1;
        return Err(20003);
    }
    let path = request.head.uri.path().strip_prefix(&format!("/{VERSION}/Accounts/{account}/Messages"));
    books.counts.queries += u64::from(request.head.method == Method::GET);
    match (&request.head.method, path.and_then(|path| path.strip_suffix(".json")).ok_or(NOT_FOUND)?) {
        (&Method::POST, "") => Ok((201, resource(&create(params, books)?, None, account))),
        (&Method::GET, "") => Ok((200, list(params, books, account))),
        (&Method::GET, sid) => {
            let serial = sid.strip_prefix("/SM").and_then(|serial| u64::from_str_radix(serial, 16).ok());
            let sent = serial.and_then(|serial| books.get(serial)).ok_or(NOT_FOUND)?;
            Ok((200, resource(sent, sent.fate(books.now()), account)))
        }
        _ => Err(NOT_FOUND),
    }
}

fn signed(url: &str, sid: &str, fields: &[(&str, &str)], credentials: &Credentials) -> Push {
    let common = [("AccountSid", &*credentials.account), ("ApiVersion", VERSION), ("MessageSid", sid), ("SmsSid", sid)];
    let (form, url) = ([fields, &common].concat(), url.split('#').next().unwrap_or(url));
    let headers = vec![
        ("content-type", "application/x-www-form-urlencoded".into()),
        ("x-twilio-signature", signing::twilio(HMAC_SHA1, &credentials.password, url, &form)),
    ];
    Push { url: url.into(), headers, body: signing::query(form) }
}

impl Api for Twilio {
    fn answer(&self, request: &Request, books: &mut Books) -> Answer {
        let params = request.params();
        serve(request, &params, books).unwrap_or_else(|code| {
            let status = match code {
                20003 => 401,
                20404 | 20429 | 20500 | 20503 => (code - 20000) as u16,
                _ => 400,
            };
            // Real errors can echo the request, and a client must not pass that on.
            let message = format!("refused: {} {}", params.get("To"), params.get("Body"));
            (status, json!({"code": code, "message": message, "more_info": "", "status": status}))
        })
    }

    fn receipt(&self, sent: &Sent, url: &str, credentials: &Credentials) -> Push {
        let (status, to, error) = (status(Some(sent.is_delivered)), sent.to.to_string(), UNREACHABLE.to_string());
        let mut fields = vec![("MessageStatus", status), ("SmsStatus", status), ("To", &to), ("From", &sent.from)];
        fields.extend((!sent.is_delivered).then_some(("ErrorCode", error.as_str())));
        signed(url, &sent.id, &fields, credentials)
    }

    fn inbound(&self, text: &Inbound, url: &str, credentials: &Credentials) -> Push {
        let from = text.from.to_string();
        let fields =
            [("From", &*from), ("To", text.to), ("Body", text.text), ("SmsStatus", "received"), ("NumMedia", "0")];
        signed(url, &sid(text.serial), &fields, credentials)
    }
}
