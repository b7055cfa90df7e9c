//! What an operator can do. Many codes share one piece of advice.

/// In English and in Chinese.
pub(super) type Advice = (&'static str, &'static str);

pub(super) const NOTHING: Advice = ("Nothing needs to be done.", "无需处理。");
pub(super) const WAIT: Advice = ("Wait for the final receipt.", "请等待最终状态报告。");
pub(super) const SLOW: Advice = ("Lower the channel's rate to the agreed one.", "请将通道速率降至约定值。");
pub(super) const LATER: Advice = ("The cause should pass: send again later.", "属暂时性原因，可稍后重发。");
pub(super) const NUMBER: Advice = ("Check the number; sending again will not help.", "请核对号码，重发无效。");
pub(super) const PHONE: Advice = ("Reach the recipient in another way.", "请改用其他方式联系接收方。");
pub(super) const SENDER: Advice =
    ("Use a sender that the carrier has assigned to this account.", "请使用运营商分配给该账号的发送号码。");
pub(super) const LOGIN: Advice = ("Check the channel's account name and password.", "请核对通道的账号和密码。");
pub(super) const ADDRESS: Advice =
    ("Check the account name, and have the carrier allow this IP address.", "请核对账号，并请运营商放行本机 IP 地址。");
pub(super) const LINKS: Advice = (
    "Use fewer links, and look for another client on this account.",
    "请减少连接数，并检查是否有其他客户端在用该账号。",
);
pub(super) const SETTINGS: Advice =
    ("Compare the channel's settings with those the carrier gave.", "请对照运营商提供的参数检查通道配置。");
pub(super) const VERSION: Advice =
    ("Check that the channel's protocol and version are the carrier's.", "请确认通道的协议及版本与运营商一致。");
pub(super) const LENGTH: Advice =
    ("Shorten the text, or ask the carrier how it takes long texts.", "请缩短内容，或向运营商确认长短信的提交方式。");
pub(super) const VALIDITY: Advice =
    ("Check the clock, or stop sending a validity on this channel.", "请检查系统时间，或在该通道上不再发送有效期。");
pub(super) const REROUTE: Advice = ("Send it by another channel.", "请改用其他通道发送。");
pub(super) const HOLD: Advice =
    ("Wait until sending is allowed, or use another channel.", "请等待允许发送后再发，或改用其他通道。");
pub(super) const DOUBT: Advice =
    ("It may have arrived: sending again can duplicate it.", "短信可能已送达，重发可能造成重复。");
pub(super) const ASK: Advice = ("Ask the carrier, quoting the raw code.", "请将原始代码提供给运营商查询。");
pub(super) const CONTENT: Advice =
    ("Change the text or its values, and send it again.", "请修改短信内容或变量后重发。");
pub(super) const APPROVAL: Advice = (
    "Check in the provider's console that it is approved, and spelt the same here.",
    "请在服务商控制台确认已审核通过，且与此处填写的一致。",
);
pub(super) const TOP_UP: Advice = ("Top up the account, or use another channel.", "请为账号充值，或改用其他通道。");
pub(super) const ACCOUNT: Advice =
    ("Look at the account's state and limits in the provider's console.", "请在服务商控制台查看账号状态及限额。");
pub(super) const CLOCK: Advice = ("Set this machine's clock.", "请校准本机时间。");
pub(super) const OPTED_OUT: Advice =
    ("Only the recipient can lift it at the provider.", "只能由接收方本人在服务商处恢复接收。");
pub(super) const SIM: Advice = ("Check the SIM card, and the channel's `pin`.", "请检查 SIM 卡及通道的 pin 配置。");
pub(super) const SIGNAL: Advice = ("Check the antenna and the reception.", "请检查天线及信号。");
