"""aliyun_client.py PORT ACCOUNT PASSWORD VALUE SIGNING: sends and asks on loopback."""

import json
import sys
from datetime import datetime, timedelta, timezone

from alibabacloud_dysmsapi20170525 import models
from alibabacloud_dysmsapi20170525.client import Client
from alibabacloud_tea_openapi.models import Config

PHONE = "13800000001"


def today():
    return datetime.now(timezone(timedelta(hours=8))).strftime("%Y%m%d")


def main(port, account, password, value, signing):
    client = Client(
        Config(
            access_key_id=account,
            access_key_secret=password,
            endpoint=f"127.0.0.1:{port}",
            protocol="HTTP",
            signature_algorithm="v2" if signing == "rpc" else None,
        )
    )
    first_day = today()
    message = models.SendSmsRequest(
        phone_numbers=PHONE,
        sign_name="鸿雁测试",
        template_code="1001",
        template_param=json.dumps({"name": value}),
        out_id="ours",
    )
    sent = client.send_sms(message).body
    assert sent.code == "OK" and sent.request_id, sent

    records = []
    for day in {first_day, today()}:
        question = models.QuerySendDetailsRequest(
            phone_number=PHONE,
            biz_id=sent.biz_id,
            send_date=day,
            page_size=10,
            current_page=1,
        )
        found = client.query_send_details(question).body.sms_send_detail_dtos
        records += [(it.out_id, it.send_status) for it in found.sms_send_detail_dto]
    assert records == [("ours", 3)], records

    template = client.get_sms_template(models.GetSmsTemplateRequest("1001")).body
    assert template.template_status == "1", template


if __name__ == "__main__":
    main(*sys.argv[1:])
