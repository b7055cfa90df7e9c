//! Aliyun: `SendSms`, `QuerySendDetails` and `GetSmsTemplate`, signed in either way.

use super::books::{Books, Order, Refusal, Sent, TemplateState};
use super::exchange::{Answer, Api, Inbound, Params, Push, Request, in_beijing, named_values, number};
use crate::Credentials;
use hongyan_core::Number;
use hongyan_wire::signing::{self, Signed};
use jiff::Timestamp;
use serde_json::{Value, json};

const TIME: &str = "%F %T";
const CLOCK_MINUTES: i64 = 15;
const BAD_NUMBER: &str = "isv.MOBILE_NUMBER_ILLEGAL";
const BAD_TEMPLATE: &str = "isv.SMS_TEMPLATE_ILLEGAL";

pub(super) struct Aliyun;

fn phone(number: Number) -> String {
    let digits = number.digits().to_string();
    digits.strip_prefix("86").unwrap_or(&digits).into()
}

fn err_code(is_delivered: bool) -> &'static str {
    if is_delivered { "DELIVERED" } else { "UNDELIV" }
}

/// Returns the action.
fn authenticate<'a>(request: &'a Request, params: &'a Params, books: &mut Books) -> Result<&'a str, &'static str> {
    let (Credentials { account, password }, method) = (request.credentials, request.head.method.as_str());
    let (key_id, is_signed, [action, version, time, nonce]) = if request.header("authorization").is_empty() {
        let others: Vec<_> = params.0.iter().filter(|param| param.0 != "Signature").cloned().collect();
        let is_signed =
            params.get("Signature") == signing::aliyun_rpc(password, method, &signing::canonical_query(&others));
        (
            params.get("AccessKeyId"),
            is_signed,
            ["Action", "Version", "Timestamp", "SignatureNonce"].map(|name| params.get(name)),
        )
    } else {
        let (headers, query) = (request.signed_headers(), signing::canonical_query(&request.query().0));
        let mut needed =
            request.head.headers.keys().filter(|name| *name == "host" || name.as_str().starts_with("x-acs-"));
        if !needed.all(|name| headers.iter().any(|signed| name == signed.0)) {
            return Err("IncompleteSignature");
        }
        let signed = Signed { method, canonical_query: &query, headers: &headers, body: request.body };
        let is_signed = request.header("authorization") == signed.by_aliyun_v3(account, password)
            && request.header("x-acs-content-sha256") == signing::sha256_hex(request.body);
        let names = ["x-acs-action", "x-acs-version", "x-acs-date", "x-acs-signature-nonce"];
        (request.authorization("Credential"), is_signed, names.map(|name| request.header(name)))
    };
    match () {
        () if key_id != account => Err("InvalidAccessKeyId.NotFound"),
        () if !is_signed => Err("SignatureDoesNotMatch"),
        () if version != "2017-05-25" => Err("InvalidVersion"),
        () if !time.parse().is_ok_and(|time| books.is_fresh(time, CLOCK_MINUTES)) => Err("InvalidTimeStamp.Expired"),
        () if nonce.is_empty() || !books.use_nonce(nonce) => Err("SignatureNonceUsed"),
        () => Ok(action),
    }
}

fn send(params: &Params, books: &mut Books) -> Result<Value, String> {
    let numbers: Vec<_> = params.get("PhoneNumbers").split(',').map(number).collect::<Option<_>>().ok_or(BAD_NUMBER)?;
    let required = |name, code| Some(params.get(name).to_owned()).filter(|value| !value.is_empty()).ok_or(code);
    let order = Order {
        from: params.get("SmsUpExtendCode").into(),
        template: required("TemplateCode", BAD_TEMPLATE)?,
        signature: required("SignName", "isv.SMS_SIGNATURE_ILLEGAL")?,
        params: named_values(params.get("TemplateParam")).ok_or("isv.INVALID_JSON_PARAM")?,
        reference: params.get("OutId").into(),
        callback_url: books.callback_url.clone(),
        ..Order::default()
    };
    let biz_id = format!("{}^0", books.next_serial());
    for to in numbers {
        books.take(to, order.clone(), |_| biz_id.clone()).map_err(|refusal| match refusal {
            Refusal::Template => BAD_TEMPLATE.into(),
            Refusal::Code(code) => code,
        })?;
    }
    Ok(json!({"BizId": biz_id}))
}

fn details(params: &Params, books: &mut Books) -> Result<Value, String> {
    books.counts.queries += 1;
    let to = number(params.get("PhoneNumber")).ok_or(BAD_NUMBER)?;
    let within = |name, most| params.get(name).parse().ok().filter(|n: &usize| (1..=most).contains(n));
    let (size, page) = within("PageSize", 50).zip(within("CurrentPage", 1 << 20)).ok_or("isv.INVALID_PARAMETERS")?;
    let is_asked_for = |sent: &&Sent| {
        ["", &sent.id].contains(&params.get("BizId")) && in_beijing(sent.at, "%Y%m%d") == params.get("SendDate")
    };
    let (found, now): (Vec<_>, _) = (books.sent_to(to).filter(is_asked_for).collect(), books.now());
    let records = found.iter().skip((page - 1) * size).take(size).map(|sent| {
        let fate = sent.fate(now);
        json!({
            "PhoneNum": phone(sent.to), "TemplateCode": sent.template, "OutId": sent.reference,
            "SendStatus": fate.map_or(1, |is_delivered| 2 + u8::from(is_delivered)),
            "ErrCode": fate.map_or("", err_code),
            "SendDate": in_beijing(sent.at, TIME),
            "ReceiveDate": fate.and(sent.shows_at).map(|at| in_beijing(at, TIME)).unwrap_or_default(),
        })
    });
    Ok(json!({"TotalCount": found.len(), "SmsSendDetailDTOs": {"SmsSendDetailDTO": Value::from_iter(records)}}))
}

fn template(id: &str, books: &Books) -> Result<Value, String> {
    let (status, reason) = match books.template(id) {
        TemplateState::Pending => ("0", ""),
        TemplateState::Approved | TemplateState::NotYetInEffect => ("1", ""),
        TemplateState::Rejected => ("2", "rejected by the simulator"),
        TemplateState::Missing => return Err(BAD_TEMPLATE.into()),
    };
    Ok(json!({"TemplateCode": id, "TemplateStatus": status, "AuditInfo": {"RejectInfo": reason}}))
}

impl Api for Aliyun {
    fn answer(&self, request: &Request, books: &mut Books) -> Answer {
        let params = request.params();
        let result = match authenticate(request, &params, books).inspect_err(|_| books.counts.unauthorized += 1) {
            Ok("SendSms") => send(&params, books),
            Ok("QuerySendDetails") => details(&params, books),
            Ok("GetSmsTemplate") => template(params.get("TemplateCode"), books),
            Ok(_) => Err("InvalidAction.NotFound".into()),
            Err(code) => Err(code.into()),
        };
        let (status, code, message, mut body) = match result {
            Ok(body) => (200, "OK".into(), "OK".into(), body),
            Err(code) => {
                let status = if code.starts_with("isv.") || code.starts_with("isp.") { 200 } else { 400 };
                // Real errors can echo the request, and a client must not pass that on.
                (
                    status,
                    code,
                    format!("refused: {} {}", params.get("PhoneNumbers"), params.get("TemplateParam")),
                    json!({}),
                )
            }
        };
        (body["Code"], body["Message"], body["RequestId"]) = (code.into(), message.into(), request.id.into());
        (status, body)
    }

    fn receipt(&self, sent: &Sent, url: &str, _: &Credentials) -> Push {
        let report = json!({
            "phone_number": phone(sent.to), "biz_id": sent.id, "out_id": sent.reference, "sms_size": "1",
            "success": sent.is_delivered, "err_code": err_code(sent.is_delivered), "err_msg": "simulated",
            "send_time": in_beijing(sent.at, TIME), "report_time": in_beijing(sent.shows_at.unwrap_or(sent.at), TIME),
        });
        Push::json(url, &json!([report]))
    }

    fn inbound(&self, text: &Inbound, url: &str, _: &Credentials) -> Push {
        let reply = json!({
            "phone_number": phone(text.from), "content": text.text, "dest_code": text.to, "sign_name": "",
            "sequence_id": text.serial, "send_time": in_beijing(Timestamp::now(), TIME),
        });
        Push::json(url, &json!([reply]))
    }
}
