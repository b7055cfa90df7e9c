// An SMSC whose SMPP is not ours. It prints its address and then each part as a line of JSON,
// reports every part delivered, and after a text's last part sends the phone's reply.
import smpp from "smpp";

const [account, password, reply] = process.argv.slice(2);
const print = (value) => console.log(JSON.stringify(value));
let lastId = 0;

function submit(session, pdu) {
  const id = String(++lastId);
  const { udh, message } = pdu.short_message;
  const [reference, total, index] = udh ? udh[0].subarray(2) : [0, 1, 1];
  const back = { source_addr: pdu.destination_addr, destination_addr: pdu.source_addr };
  print({ from: pdu.source_addr, to: pdu.destination_addr, message, reference, total, index });
  session.send(pdu.response({ message_id: id }));
  session.deliver_sm({
    ...back,
    esm_class: smpp.ESM_CLASS.MC_DELIVERY_RECEIPT,
    short_message: `id:${id} sub:001 dlvrd:001 submit date:2701011200 done date:2701011200 stat:DELIVRD err:000 text:`,
  });
  if (index === total) session.deliver_sm({ ...back, short_message: reply });
}

const server = smpp.createServer((session) => {
  session.on("bind_transceiver", (pdu) => {
    const known = pdu.system_id === account && pdu.password === password;
    session.send(pdu.response({ command_status: known ? smpp.ESME_ROK : smpp.ESME_RINVPASWD }));
  });
  session.on("submit_sm", (pdu) => submit(session, pdu));
  session.on("deliver_sm_resp", (pdu) => print({ acknowledged: pdu.command_status }));
  session.on("enquire_link", (pdu) => session.send(pdu.response()));
  session.on("unbind", (pdu) => {
    print({ unbound: true });
    session.send(pdu.response());
  });
});
server.listen(0, "127.0.0.1", () => print({ listening: `127.0.0.1:${server.address().port}` }));
