//! Tencent: `SendSms`, `PullSmsSendStatusByPhoneNumber` and `DescribeSmsTemplateList`, for any app id.

use super::books::{Books, Order, Refusal, Sent, TemplateState};
use super::exchange::{Answer, Api, Inbound, Push, Request, in_beijing, number, split_number};
use crate::Credentials;
use hongyan_core::signature::is_mainland;
use hongyan_wire::signing::Signed;
use jiff::Timestamp;
use serde_json::{Value, json};

const CLOCK_MINUTES: i64 = 5;
const BAD_NUMBER: &str = "InvalidParameterValue.IncorrectPhoneNumber";
const MISSING: &str = "MissingParameter";
const INVALID: &str = "InvalidParameter";

pub(super) struct Tencent;

/// The status, and the carrier's code.
fn words(is_delivered: bool) -> (&'static str, &'static str) {
    if is_delivered { ("SUCCESS", "DELIVRD") } else { ("FAIL", "UNDELIV") }
}

fn authenticate(request: &Request, books: &Books) -> Result<(), &'static str> {
    let Credentials { account, password } = request.credentials;
    let time = request.header("x-tc-timestamp").parse().ok().and_then(|time| Timestamp::from_second(time).ok());
    let (time, headers) = (time.ok_or(MISSING)?, request.signed_headers());
    let signed =
        Signed { method: request.head.method.as_str(), canonical_query: "", headers: &headers, body: request.body };
    let is_signed = request.header("authorization") == signed.by_tencent(account, password, time)
        && ["content-type", "host"].iter().all(|name| headers.iter().any(|header| header.0 == *name));
    match () {
        () if request.authorization("Credential").split('/').next() != Some(account) => {
            Err("AuthFailure.SecretIdNotFound")
        }
        () if !is_signed => Err("AuthFailure.SignatureFailure"),
        () if !books.is_fresh(time, CLOCK_MINUTES) => Err("AuthFailure.SignatureExpire"),
        () if request.header("x-tc-version") != "2021-01-11" => Err("NoSuchVersion"),
        () if request.header("x-tc-region").is_empty() => Err(MISSING),
        () => Ok(()),
    }
}

fn send(body: &Value, books: &mut Books) -> Result<Value, &'static str> {
    let text = |name: &str| body[name].as_str().map(str::to_owned);
    text("SmsSdkAppId").ok_or(MISSING)?;
    let values = (1..).zip(body["TemplateParamSet"].as_array().into_iter().flatten());
    let params = values.map(|(place, value): (u32, _)| Some((place.to_string(), value.as_str()?.into())));
    let order = Order {
        from: text("SenderId").unwrap_or_default(),
        template: text("TemplateId").ok_or(MISSING)?,
        signature: text("SignName").unwrap_or_default(),
        params: params.collect::<Option<_>>().ok_or(INVALID)?,
        reference: text("SessionContext").unwrap_or_default(),
        callback_url: books.callback_url.clone(),
        ..Order::default()
    };
    let statuses = body["PhoneNumberSet"].as_array().ok_or(MISSING)?.iter().map(|written| {
        let to = written.as_str().and_then(number);
        let taken = match to {
            None => Err(BAD_NUMBER.into()),
            Some(to) if is_mainland(to) && order.signature.is_empty() => {
                Err("FailedOperation.SignatureIncorrectOrUnapproved".into())
            }
            Some(to) => {
                books.take(to, order.clone(), |serial| format!("2028:{serial}")).map_err(|refusal| match refusal {
                    Refusal::Template => "FailedOperation.TemplateIncorrectOrUnapproved".into(),
                    Refusal::Code(code) => code,
                })
            }
        };
        let (serial, code, message) = match taken {
            Ok(sent) => (sent.id, "Ok".into(), "send success".into()),
            // Real errors can echo the request, and a client must not pass that on.
            Err(code) => (String::new(), code, format!("refused: {written} {}", body["TemplateParamSet"])),
        };
        json!({
            "PhoneNumber": to.map_or(written.clone(), |to| to.to_string().into()), "SessionContext": order.reference,
            "Fee": u8::from(!serial.is_empty()), "SerialNo": serial, "Code": code, "Message": message, "IsoCode": "DEF",
        })
    });
    Ok(json!({"SendStatusSet": Value::from_iter(statuses)}))
}

fn pull(body: &Value, books: &mut Books) -> Result<Value, &'static str> {
    books.counts.queries += 1;
    let (to, now) = (body["PhoneNumber"].as_str().and_then(number).ok_or(BAD_NUMBER)?, books.now());
    let begin = body["BeginTime"].as_i64().filter(|begin| now.as_second() - 7 * 86_400 <= *begin).ok_or(INVALID)?;
    let limit = body["Limit"].as_u64().filter(|limit| *limit <= 100).ok_or(INVALID)?;
    let (country, subscriber) = split_number(to);
    let reports = books.sent_to(to).take_while(|sent| sent.at.as_second() >= begin).filter_map(|sent| {
        let (status, code) = words(sent.fate(now)?);
        Some(json!({
            "SerialNo": sent.id, "PhoneNumber": to.to_string(), "CountryCode": country, "SubscriberNumber": subscriber,
            "ReportStatus": status, "Description": code, "UserReceiveTime": sent.shows_at?.as_second(),
            "SessionContext": sent.reference,
        }))
    });
    Ok(json!({"PullSmsSendStatusSet": Value::from_iter(reports.take(limit as usize))}))
}

fn templates(body: &Value, books: &Books) -> Result<Value, &'static str> {
    let ids = body["TemplateIdSet"].as_array().filter(|ids| ids.iter().all(Value::is_u64)).ok_or(INVALID)?;
    let templates = ids.iter().filter_map(|id| {
        let (status, reply) = match books.template(&id.to_string()) {
            TemplateState::Approved | TemplateState::NotYetInEffect => (0, ""),
            TemplateState::Pending => (1, ""),
            TemplateState::Rejected => (-1, "rejected by the simulator"),
            TemplateState::Missing => return None,
        };
        Some(json!({"TemplateId": id, "International": body["International"], "StatusCode": status, "ReviewReply": reply}))
    });
    Ok(json!({"DescribeTemplateStatusSet": Value::from_iter(templates)}))
}

impl Api for Tencent {
    fn answer(&self, request: &Request, books: &mut Books) -> Answer {
        let result = authenticate(request, books).inspect_err(|_| books.counts.unauthorized += 1).and_then(|()| {
            let body = serde_json::from_slice(request.body).map_err(|_| INVALID)?;
            match request.header("x-tc-action") {
                "SendSms" => send(&body, books),
                "PullSmsSendStatusByPhoneNumber" => pull(&body, books),
                "DescribeSmsTemplateList" => templates(&body, books),
                _ => Err("InvalidAction"),
            }
        });
        let mut response = result.unwrap_or_else(|code| json!({"Error": {"Code": code, "Message": "refused"}}));
        response["RequestId"] = request.id.into();
        (200, json!({"Response": response}))
    }

    fn receipt(&self, sent: &Sent, url: &str, _: &Credentials) -> Push {
        let ((country, mobile), (status, code)) = (split_number(sent.to), words(sent.is_delivered));
        let report = json!({
            "sid": sent.id, "nationcode": country, "mobile": mobile, "report_status": status, "errmsg": code,
            "description": "simulated", "user_receive_time": in_beijing(sent.shows_at.unwrap_or(sent.at), "%F %T"),
        });
        Push::json(url, &json!([report]))
    }

    fn inbound(&self, text: &Inbound, url: &str, _: &Credentials) -> Push {
        let ((country, mobile), time) = (split_number(text.from), Timestamp::now().as_second());
        let reply = json!({"nationcode": country, "mobile": mobile, "sign": "", "text": text.text, "time": time, "extend": text.to});
        Push::json(url, &reply)
    }
}
