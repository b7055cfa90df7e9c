"""tencent_client.py PORT ACCOUNT PASSWORD VALUE: sends and asks on loopback."""

import sys
import time

from tencentcloud.common.credential import Credential
from tencentcloud.common.profile.client_profile import ClientProfile
from tencentcloud.common.profile.http_profile import HttpProfile
from tencentcloud.sms.v20210111 import models
from tencentcloud.sms.v20210111.sms_client import SmsClient

APP = "1400000000"
PHONE = "+8613800000001"


def main(port, account, password, value):
    http = HttpProfile(protocol="http", endpoint=f"127.0.0.1:{port}")
    profile = ClientProfile(httpProfile=http, disable_region_breaker=True)
    client = SmsClient(Credential(account, password), "ap-guangzhou", profile)

    message = models.SendSmsRequest()
    message.SmsSdkAppId, message.SignName = APP, "鸿雁测试"
    message.TemplateId, message.TemplateParamSet = "1001", [value]
    message.PhoneNumberSet, message.SessionContext = [PHONE, "+1"], "ours"
    sent, refused = client.SendSms(message).SendStatusSet
    assert (sent.Code, sent.PhoneNumber) == ("Ok", PHONE), sent
    assert refused.Code == "InvalidParameterValue.IncorrectPhoneNumber", refused

    question = models.PullSmsSendStatusByPhoneNumberRequest()
    question.SmsSdkAppId, question.PhoneNumber = APP, PHONE
    question.BeginTime, question.Offset, question.Limit = int(time.time()) - 60, 0, 10
    [report] = client.PullSmsSendStatusByPhoneNumber(question).PullSmsSendStatusSet
    assert (report.SerialNo, report.ReportStatus) == (sent.SerialNo, "SUCCESS"), report

    question = models.DescribeSmsTemplateListRequest()
    question.International, question.TemplateIdSet = 0, [1001]
    [template] = client.DescribeSmsTemplateList(question).DescribeTemplateStatusSet
    assert (template.TemplateId, template.StatusCode) == (1001, 0), template


if __name__ == "__main__":
    main(*sys.argv[1:])
