//! Tencent Cloud's SMS, version 2021-01-11.

use super::api::{Api, Message, Records, now};
use super::class::{Class, Table};
use super::client::{Answer, Client, Request};
use super::reading::{Format, Item, Report, called, code, id, list, reason, text};
use super::settings::{Account, require_word};
use crate::{Approval, Asked, Callback, CallbackError, Called, Question, SettingsError};
use hongyan_core::signature::is_mainland;
use hongyan_core::time::{DAY, HOUR, MINUTE};
use hongyan_core::traffic::Outcome;
use hongyan_core::{Name, Number, Time};
use hongyan_wire::signing::Signed;
use http::Method;
use serde_json::{Value, json};

#[rustfmt::skip]
const CLASSES: Table = &[
    (Class::Destination, "FailedOperation.", "PhoneNumberParseFail"),
    (Class::Destination, "InvalidParameterValue.", "IncorrectPhoneNumber"),
    (Class::OptedOut, "FailedOperation.", "PhoneNumberInBlacklist"),
    (Class::Template, "FailedOperation.", "SignatureIncorrectOrUnapproved TemplateIncorrectOrUnapproved"),
    (Class::Template, "FailedOperation.", "TemplateUnapprovedOrNotExist"),
    (Class::Template, "UnauthorizedOperation.", "IndividualUserMarketingSmsPermissionDeny"),
    (Class::RecipientLimit, "LimitExceeded.", "PhoneNumberThirtySecondLimit PhoneNumberOneHourLimit"),
    (Class::RecipientLimit, "LimitExceeded.", "PhoneNumberDailyLimit PhoneNumberSameContentDailyLimit"),
    (Class::RecipientLimit, "LimitExceeded.", "DeliveryFrequencyLimit"),
    (Class::Throttled, "", "RequestLimitExceeded* LimitExceeded.GlobalSmsSendingRateLimit"),
    (Class::Account, "", "AuthFailure* FailedOperation.InsufficientBalanceInSmsPackage"),
    (Class::Account, "", "InvalidParameterValue.SdkAppIdNotExist InvalidParameter.AppidAndBizId"),
    (Class::Account, "UnauthorizedOperation.", "ServiceSuspendDueToArrears SdkAppIdIsDisabled SmsSdkAppIdVerifyFail"),
    (Class::Account, "UnauthorizedOperation.", "RequestIpNotInWhitelist RequestPermissionDeny"),
    (Class::Account, "LimitExceeded.", "AppDailyLimit AppMainlandChinaDailyLimit AppGlobalDailyLimit DailyLimit"),
    (Class::Account, "", "LimitExceeded.AppCountryOrRegionDailyLimit InternalError.RequestTimeException"),
    (Class::InDoubt, "", "InternalError*"),
];

pub(super) struct Tencent {
    account: Account,
    app_id: String,
    region: String,
}

impl Tencent {
    pub(super) fn new(account: Account, app_id: String, region: Option<String>) -> Result<Self, SettingsError> {
        let region = region.unwrap_or_else(|| "ap-guangzhou".into());
        require_word("app_id", &app_id, "the application's SdkAppId, such as \"1400000000\"")?;
        require_word("region", &region, "a region, such as \"ap-guangzhou\"")?;
        Ok(Self { account, app_id, region })
    }

    fn request(&self, action: &str, body: &Value) -> Request {
        let (account, body, time) = (&self.account, body.to_string(), jiff::Timestamp::now());
        let signed = [("content-type", "application/json"), ("host", account.host.as_str())];
        let authorization = Signed { method: "POST", canonical_query: "", headers: &signed, body: body.as_bytes() }
            .by_tencent(&account.id, account.secret(), time);
        let others = [
            ("authorization", authorization.as_str()),
            ("x-tc-action", action),
            ("x-tc-region", &self.region),
            ("x-tc-timestamp", &time.as_second().to_string()),
            ("x-tc-version", "2021-01-11"),
        ];
        let headers = signed.into_iter().chain(others).map(|(name, value)| (name.into(), value.into())).collect();
        Request { method: Method::POST, url: account.url.clone(), headers, body: body.into() }
    }

    /// The other way to pull reports hands each out only once, so a crash would lose it.
    fn pull(&self, to: Number, since: Time) -> Request {
        let begin = (since - 5 * MINUTE).max(now() - 7 * DAY + HOUR).0 / 1000;
        let body = json!({
            "SmsSdkAppId": self.app_id, "PhoneNumber": to.to_string(), "BeginTime": begin, "Offset": 0, "Limit": 100,
        });
        self.request("PullSmsSendStatusByPhoneNumber", &body)
    }
}

fn reports(answer: &Value) -> impl Iterator<Item = &Value> {
    list(&answer["Response"]["PullSmsSendStatusSet"]).iter()
}

fn report(status: &Value, code: &Value) -> Option<Report> {
    matches!(status.as_str()?, "SUCCESS" | "FAIL").then(|| Report::new(status == "SUCCESS", [code, status]))
}

impl Api for Tencent {
    fn submit(&self, message: &Message) -> Result<Request, Outcome> {
        let mut body = json!({
            "SmsSdkAppId": self.app_id,
            "PhoneNumberSet": [message.to.to_string()],
            "TemplateId": message.template()?.id,
            "TemplateParamSet": message.params_in_order(),
            "SessionContext": message.id(),
        });
        let default = &self.account.sender;
        if is_mainland(message.to) {
            body["SignName"] = message.required_signature(default)?.into();
        } else {
            let from = message.from.as_deref().filter(|from| from != default);
            for (name, value) in [("SignName", message.signature(default)), ("SenderId", from)] {
                value.into_iter().for_each(|value| body[name] = value.into());
            }
        }
        Ok(self.request("SendSms", &body))
    }

    /// Errors come with HTTP 200, for the request or for its one number.
    fn verdict(&self, answer: &Answer) -> Option<Result<(), Name>> {
        let response = answer.body.get("Response").filter(|_| answer.status == 200)?;
        let of_number = || code(&response["SendStatusSet"][0]["Code"]).filter(|code| code != "Ok");
        Some(code(&response["Error"]["Code"]).or_else(of_number).map_or(Ok(()), Err))
    }

    fn class(&self, code: &str) -> Class {
        Class::look_up(CLASSES, code)
    }

    /// No status but 200 is the provider's own.
    fn class_of_status(&self, status: u16) -> Class {
        if status == 503 { Class::Retry } else { Class::InDoubt }
    }

    fn message_id(&self, answer: &Answer, _: &Message) -> Option<Name> {
        id(&answer.body["Response"]["SendStatusSet"][0]["SerialNo"])
    }

    fn request_id(&self, answer: &Answer) -> Option<Name> {
        id(&answer.body["Response"]["RequestId"])
    }

    fn records(&self) -> Option<&dyn Records> {
        Some(self)
    }

    fn approval<'a>(&'a self, client: &'a Client, template_id: &'a str) -> Asked<'a, Approval> {
        Box::pin(async move {
            let Ok(number) = template_id.parse::<u64>() else {
                return Ok(Approval::Rejected("Tencent's template ids are numbers".into()));
            };
            // An id does not tell which of the two lists it is in.
            for international in [0, 1] {
                let body = json!({"International": international, "TemplateIdSet": [number]});
                let answer = client.ask(self, self.request("DescribeSmsTemplateList", &body)).await?;
                let template = &answer["Response"]["DescribeTemplateStatusSet"][0];
                match &*text(&template["StatusCode"]) {
                    "" => {}
                    "0" => return Ok(Approval::Approved),
                    "1" | "2" => return Ok(Approval::Pending),
                    "-1" => return Ok(Approval::Rejected(reason(&template["ReviewReply"]))),
                    _ => return Err("the provider gave the template no known status".into()),
                }
            }
            Ok(Approval::Rejected("the provider has no such template".into()))
        })
    }

    fn callback(&self, call: &Callback) -> Result<Called, CallbackError> {
        let read = |entry: &Value| {
            let (country, mobile) = (id(&entry["nationcode"]), id(&entry["mobile"])?);
            let phone = country.map_or(mobile.clone(), |country| format!("+{country}{mobile}").into());
            if let Some(serial) = id(&entry["sid"]) {
                return Some(Item::Receipt(report(&entry["report_status"], &entry["errmsg"])?.receipt(serial, phone)));
            }
            let to = id(&entry["extend"]).unwrap_or_default();
            Some(Item::Text { from: phone, to, text: entry["text"].as_str()?.into(), id: None })
        };
        called(&Format::Json.read(call.body), read, "application/json", r#"{"result":0,"errmsg":"OK"}"#)
    }
}

impl Records for Tencent {
    fn probe(&self) -> Request {
        self.pull(Number::from_digits(8613800000000), now())
    }

    /// It shows only messages that a carrier has reported on, so one still on its way is missed.
    fn find<'a>(&'a self, client: &'a Client, message: &'a Message, since: Time) -> Asked<'a, Option<Name>> {
        Box::pin(async move {
            let (answer, ours) = (client.ask(self, self.pull(message.to, since)).await?, message.id());
            Ok(reports(&answer).find(|entry| entry["SessionContext"] == ours).and_then(|entry| id(&entry["SerialNo"])))
        })
    }

    fn report<'a>(&'a self, client: &'a Client, question: &'a Question) -> Asked<'a, Option<Report>> {
        Box::pin(async move {
            let answer = client.ask(self, self.pull(question.to, question.sent_at)).await?;
            let entry = reports(&answer).find(|entry| entry["SerialNo"] == *question.carrier_id);
            Ok(entry.and_then(|entry| report(&entry["ReportStatus"], &entry["Description"])))
        })
    }
}
